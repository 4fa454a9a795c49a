package eddyline.flink;

import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.typeutils.RowTypeInfo;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;

/**
 * Makes a Table of the rows of rules. It is apart from {@link Results} so that only its users need Flink's Table API.
 * In the other direction, {@link Eddyline#input} takes what {@code toDataStream} gives.
 */
public final class Tables {
    private Tables() {}

    /**
     * One output of rules as a Table. It has the columns of a row type, such as {@code Types.ROW_NAMED(new String[]
     * {"sensor", "mean"}, Types.STRING, Types.DOUBLE)}, and then {@code _time} with its watermark.
     */
    public static Table table(StreamTableEnvironment tables, Results<Event> results, String stream,
            TypeInformation<Row> columns) {
        if (!(columns instanceof RowTypeInfo type)) {
            throw new IllegalArgumentException("make the type of the columns with Types.ROW_NAMED");
        }
        String output = results.output(stream);
        String[] names = type.getFieldNames();
        TypeInformation<?>[] types = type.getFieldTypes();
        DataStream<Row> rows = results.rows().filter(row -> row.stream().equals(output)).map(event -> {
            Row row = new Row(names.length);
            for (int column = 0; column < names.length; column++) {
                row.setField(column, converted(event.get(names[column]), types[column], names[column]));
            }
            return row;
        }, type);
        Schema.Builder schema = Schema.newBuilder().columnByMetadata("_time", DataTypes.TIMESTAMP_LTZ(3), "rowtime");
        return tables.fromDataStream(rows, schema.watermark("_time", "SOURCE_WATERMARK()").build());
    }

    /** The type of a value comes from the data, so a whole number may be a Long in one row and a Double in the next. */
    private static Object converted(Object value, TypeInformation<?> type, String column) {
        if (value == null || type.getTypeClass().isInstance(value)) {
            return value;
        } else if (value instanceof Number number && type.equals(Types.DOUBLE)) {
            return number.doubleValue();
        } else if (value instanceof Number number && type.equals(Types.LONG)
                && number.longValue() == number.doubleValue()) {
            return number.longValue();
        } else if (value instanceof Number number && type.equals(Types.INT)
                && number.intValue() == number.doubleValue()) {
            return number.intValue();
        }
        throw new EddylineException("the column `" + column + "` is of the type " + type + ", and a row has the "
                + value.getClass().getSimpleName() + " " + value + " there; CAST it in the rules");
    }
}
