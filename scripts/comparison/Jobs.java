import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** The experiments as Flink jobs. */
public final class Jobs {
    private static final KeySelector<Reading, String> SENSOR = reading -> reading.sensor;

    public static class Reading {
        public long time;
        public String sensor;
        public double value;
    }

    /** A row of up to three numbers. Those that a rule does not have are NaN. */
    public static class Result {
        public long time;
        public String sensor;
        public double first;
        public double second;
        public double third;

        static Result of(long time, String sensor, double first, double second, double third) {
            Result result = new Result();
            result.time = time;
            result.sensor = sensor;
            result.first = first;
            result.second = second;
            result.third = third;
            return result;
        }

        @Override
        public String toString() {
            String more = (Double.isNaN(second) ? "" : "," + second) + (Double.isNaN(third) ? "" : "," + third);
            return time + "," + sensor + "," + first + more;
        }
    }

    static DataStream<Result> named(String job, DataStream<Reading> readings) {
        return switch (job) {
            case "filter" -> readings.filter(reading -> reading.value > 90)
                    .map(reading -> Result.of(reading.time, reading.sensor, reading.value, Double.NaN, Double.NaN));
            case "rolling" -> readings.keyBy(SENSOR).map(new Rolling());
            // Experimental, and right only where the source is already split by key, as it is on one core.
            case "rolling-unshuffled" -> DataStreamUtils.reinterpretAsKeyedStream(readings, SENSOR).map(new Rolling());
            case "rolling-alert" -> named("rolling", readings).filter(row -> row.first > 52.6 || row.second > 900);
            case "sql-rolling" -> sql(readings, "ROWS BETWEEN 999");
            case "sql-timed" -> sql(readings, "RANGE BETWEEN INTERVAL '9.999' SECOND");
            case "sequence" -> sequence(readings);
            case "sequence-filtered" -> sequence(readings.filter(reading -> reading.value > 90 || reading.value < 10));
            case "sql-v-shape" -> vShape(readings);
            default -> throw new IllegalArgumentException("no job is called " + job);
        };
    }

    /** A sensor's last readings, with their mean and squared deviations kept up by Welford's method. */
    public static class Window {
        public double[] ring = new double[1000];
        public int next;
        public int count;
        public double mean;
        public double deviations;

        void add(double value) {
            double before = mean;
            if (count < ring.length) {
                mean += (value - mean) / ++count;
                deviations += (value - before) * (value - mean);
            } else {
                double old = ring[next];
                mean += (value - old) / count;
                deviations += (value - old) * (value - mean + old - before);
            }
            ring[next] = value;
            next = next + 1 == ring.length ? 0 : next + 1;
        }
    }

    private static final class Rolling extends RichMapFunction<Reading, Result> {
        private transient ValueState<Window> state;

        @Override
        public void open(OpenContext context) {
            state = getRuntimeContext().getState(new ValueStateDescriptor<>("window", Window.class));
        }

        @Override
        public Result map(Reading reading) throws Exception {
            Window window = state.value();
            if (window == null) {
                window = new Window();
            }
            window.add(reading.value);
            state.update(window);
            return Result.of(reading.time, reading.sensor, window.mean, window.deviations / window.count, Double.NaN);
        }
    }

    /** A watermark for each second of the data. By the wall clock, minutes of it would pile up in state. */
    private static final class EachSecond implements WatermarkGenerator<Reading> {
        private long due;

        @Override
        public void onEvent(Reading reading, long time, WatermarkOutput output) {
            if (time >= due) {
                output.emitWatermark(new Watermark(time - 1));
                due = time + 1000;
            }
        }

        @Override
        public void onPeriodicEmit(WatermarkOutput output) {}
    }

    static DataStream<Reading> inEventTime(DataStream<Reading> readings) {
        WatermarkStrategy<Reading> watermarks = WatermarkStrategy.forGenerator(context -> new EachSecond());
        // SQL drops a row at time 0 as late.
        return readings.assignTimestampsAndWatermarks(watermarks.withTimestampAssigner((reading, time) -> reading.time + 1));
    }

    /** Tables with the view `reading`. */
    private static StreamTableEnvironment tables(DataStream<Reading> readings) {
        StreamTableEnvironment tables = StreamTableEnvironment.create(readings.getExecutionEnvironment());
        Schema schema = Schema.newBuilder()
                .columnByMetadata("rowtime", "TIMESTAMP_LTZ(3)")
                .watermark("rowtime", "SOURCE_WATERMARK()")
                .build();
        tables.createTemporaryView("reading", inEventTime(readings), schema);
        return tables;
    }

    private static DataStream<Result> sql(DataStream<Reading> readings, String frame) {
        StreamTableEnvironment tables = tables(readings);
        String query = """
                SELECT `time`, sensor, AVG(`value`) OVER recent, VAR_POP(`value`) OVER recent
                FROM reading
                WINDOW recent AS (PARTITION BY sensor ORDER BY rowtime %s PRECEDING AND CURRENT ROW)
                """.formatted(frame);
        return tables.toDataStream(tables.sqlQuery(query))
                .map(row -> Result.of(row.getFieldAs(0), row.getFieldAs(1), row.getFieldAs(2), row.getFieldAs(3), Double.NaN));
    }

    /** Flink's PREV cannot reach another variable's row, so the conditions find the reading before with LAST. */
    private static DataStream<Result> vShape(DataStream<Reading> readings) {
        StreamTableEnvironment tables = tables(readings);
        String query = """
                SELECT ended, sensor, high, low, again
                FROM reading MATCH_RECOGNIZE (
                  PARTITION BY sensor
                  ORDER BY rowtime
                  MEASURES UP.`time` AS ended, TOP.`value` AS high, LAST(DOWN.`value`) AS low, UP.`value` AS again
                  AFTER MATCH SKIP PAST LAST ROW
                  PATTERN (TOP DOWN+ UP)
                  DEFINE
                    DOWN AS DOWN.`value` < COALESCE(LAST(DOWN.`value`, 1), TOP.`value`),
                    UP AS UP.`value` > LAST(DOWN.`value`)
                )
                """;
        return tables.toDataStream(tables.sqlQuery(query))
                .map(row -> Result.of(row.getFieldAs(0), row.getFieldAs(1), row.getFieldAs(2), row.getFieldAs(3), row.getFieldAs(4)));
    }

    private static DataStream<Result> sequence(DataStream<Reading> readings) {
        SimpleCondition<Reading> high = SimpleCondition.of(reading -> reading.value > 90);
        Pattern<Reading, ?> pattern = Pattern.<Reading>begin("high").where(high)
                .followedBy("low").where(SimpleCondition.of(reading -> reading.value < 10))
                .followedBy("again").where(high)
                .within(Duration.ofSeconds(2));
        return CEP.pattern(inEventTime(readings).keyBy(SENSOR), pattern).select(Jobs::match, Types.POJO(Result.class));
    }

    private static Result match(Map<String, List<Reading>> steps) {
        Reading high = steps.get("high").get(0), low = steps.get("low").get(0), again = steps.get("again").get(0);
        return Result.of(again.time, again.sensor, high.value, low.value, again.value);
    }
}
