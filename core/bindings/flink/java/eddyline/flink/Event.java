package eddyline.flink;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.ObjLongConsumer;
import org.apache.flink.api.common.typeinfo.TypeInfo;

/**
 * A row that the rules have given, or an event that came too late. It is immutable.
 *
 * <p>A value is null, a Boolean, a Long, a Double, a String, an Instant, a Duration, a List or a Map. An alert's row
 * also has the field {@code _alert}, and a pattern's has {@code _start}.
 *
 * <p>It shares the memory of up to some thousands of rows until Flink serialises it. To keep a few rows of many in
 * state, keep their {@link #fields}.
 */
@TypeInfo(EventType.Factory.class)
public final class Event {
    /** What the rows of one query share. */
    private record Shape(String stream, String[] names) {}

    /** Rows of one shape, by column, as {@link WireReader#column} gives them. */
    private record Block(Shape shape, long[] timesMicros, Object[] columns) {}

    private final Block block;
    private final int row;

    private Event(Block block, int row) {
        this.block = block;
        this.row = row;
    }

    /** The name of its stream. */
    public String stream() {
        return block.shape.stream;
    }

    /** Its time. */
    public Instant time() {
        return Wire.instant(timeMicros());
    }

    /** Its time, in microseconds since 1970 UTC. */
    public long timeMicros() {
        return block.timesMicros[row];
    }

    /** A field by name, in any case; null if there is none. */
    public Object get(String field) {
        return valueIn(column(field));
    }

    /** A field that is a number, or NaN if it is none. */
    public double getDouble(String field) {
        Object column = column(field);
        if (column instanceof double[] floats) {
            return floats[row];
        }
        return valueIn(column) instanceof Number number ? number.doubleValue() : Double.NaN;
    }

    /** A copy of its fields, in order. */
    public Map<String, Object> fields() {
        Map<String, Object> fields = new LinkedHashMap<>();
        for (int position = 0; position < block.columns.length; position++) {
            fields.put(block.shape.names[position], valueIn(block.columns[position]));
        }
        return fields;
    }

    private Object column(String field) {
        String[] names = block.shape.names;
        // Callers name fields by literals, and those are the very strings of a shape.
        for (int position = 0; position < names.length; position++) {
            if (names[position] == field) {
                return block.columns[position];
            }
        }
        int found = Arrays.asList(names).indexOf(field);
        for (int position = 0; found < 0 && position < names.length; position++) {
            found = names[position].equalsIgnoreCase(field) ? position : found;
        }
        return found < 0 ? null : block.columns[found];
    }

    private Object valueIn(Object column) {
        if (column instanceof double[] floats) {
            return Double.isNaN(floats[row]) ? null : Double.valueOf(floats[row]);
        }
        return column == null ? null : ((Object[]) column)[row];
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Event event && timeMicros() == event.timeMicros() && stream().equals(event.stream())
                && fields().equals(event.fields());
    }

    @Override
    public int hashCode() {
        return Objects.hash(stream(), timeMicros(), fields());
    }

    @Override
    public String toString() {
        return stream() + " " + time() + " " + fields();
    }

    /** Reads the rows that {@code rows.rs} writes. */
    static void readAll(byte[] message, ObjLongConsumer<Event> take) {
        WireReader reader = new WireReader(message);
        List<Shape> shapes = new ArrayList<>();
        while (reader.hasMore()) {
            int number = reader.count();
            if (number == shapes.size()) {
                Shape shape = new Shape(reader.text(), new String[reader.count()]);
                Arrays.setAll(shape.names, position -> reader.text().intern());
                shapes.add(shape);
            }
            Shape shape = shapes.get(number);
            int rows = reader.count();
            Block block = new Block(shape, reader.integers(rows), new Object[shape.names.length]);
            Arrays.setAll(block.columns, position -> reader.column(rows));
            for (int row = 0; row < rows; row++) {
                take.accept(new Event(block, row), block.timesMicros[row]);
            }
        }
    }

    /** A message from which {@link #readAll} reads this one event. */
    byte[] toMessage() {
        WireWriter out = new WireWriter(true).count(0).text(stream()).count(block.columns.length);
        Arrays.stream(block.shape.names).forEach(out::text);
        out.count(1).integers(new long[] {timeMicros()}, 1);
        Arrays.stream(block.columns).forEach(column -> out.tag(Wire.VALUES).value(valueIn(column)));
        return out.finish();
    }
}
