package eddyline.flink;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;

/** The Java API as a program uses it, against a cluster: {@code ApiChecks HOST PORT JAR}. A check that fails throws. */
public final class ApiChecks {
    public record Reading(long second, String sensor, double temp) {}

    public record Unit(String sensor, int limit_c) {}

    private static String[] cluster;

    private ApiChecks() {}

    public static void main(String[] arguments) throws Exception {
        cluster = arguments;
        mistakesAreToldBeforeTheJobStarts();
        aBadCallIsAnException();
        aTableIsBroadcastAndLateEventsAreKept();
        parallelSourcesAreMergedByTime();
        everyTypeGoesInAndComesOut();
        aFlinkTableGoesInAndComesOut();
    }

    private static StreamExecutionEnvironment flink() {
        return StreamExecutionEnvironment.createRemoteEnvironment(cluster[0], Integer.parseInt(cluster[1]), 2,
                cluster[2]);
    }

    private static void equal(Object got, Object want) {
        if (!Objects.equals(got, want)) {
            throw new AssertionError("got\n" + got + "\nin place of\n" + want);
        }
    }

    private static void refused(String reason, Runnable call) {
        try {
            call.run();
        } catch (EddylineException | IllegalArgumentException error) {
            if (error.getMessage().contains(reason)) {
                return;
            }
            throw error;
        }
        throw new AssertionError("nothing was refused for: " + reason);
    }

    private static <T> List<String> sorted(DataStream<T> rows) throws Exception {
        return rows.executeAndCollect(100_000).stream().map(String::valueOf).sorted().toList();
    }

    /** After each event, a watermark that lets the next be some seconds older. */
    private record Lagging(int seconds) implements WatermarkGenerator<Reading> {
        @Override
        public void onEvent(Reading reading, long millis, WatermarkOutput output) {
            output.emitWatermark(new Watermark(millis - 1000L * seconds - 1));
        }

        @Override
        public void onPeriodicEmit(WatermarkOutput output) {}
    }

    private static DataStream<Reading> timed(DataStream<Reading> readings, int lagSeconds) {
        WatermarkStrategy<Reading> watermarks = WatermarkStrategy.forGenerator(context -> new Lagging(lagSeconds));
        return readings.assignTimestampsAndWatermarks(
                watermarks.withTimestampAssigner((it, millis) -> it.second * 1000));
    }

    private static DataStream<Reading> readings(StreamExecutionEnvironment flink) {
        return timed(flink.fromData(new Reading(10, "a", 1), new Reading(13, "b", 9), new Reading(12, "a", 7),
                new Reading(20, "a", 2), new Reading(11, "a", 100), new Reading(21, "b", 3)), 2);
    }

    private static void mistakesAreToldBeforeTheJobStarts() {
        DataStream<Reading> readings = readings(flink());
        refused("did you mean `temp`?", () -> Eddyline.rules("SELECT tmep FROM r;").input("r", readings).run());
        refused("no input `s`", () -> Eddyline.rules("SELECT temp FROM r;").input("s", readings).run());
        refused("no limit named", () -> Eddyline.rules("SELECT temp FROM r;").limit("key", 1).input("r", readings)
                .run());
        refused("has no rows", () -> Eddyline.rules("CREATE TABLE t; SELECT t.x FROM r, t;").input("r", readings)
                .run());
        refused("pass an EventMapper", () -> Eddyline.rules("SELECT temp FROM r;")
                .input("r", readings.map(Reading::temp)));
    }

    private static void aBadCallIsAnException() {
        refused("damaged", () -> Native.LIBRARY.ask(Native.Request.DESCRIBE, new byte[] {1, 2, 3}));
        refused("damaged", () -> Native.open(Native.Request.OPEN_WORKER, new byte[] {-1, -1, -1, -1}));
        refused("closed", () -> Native.LIBRARY.ask(Native.Request.STEP, Native.NOTHING));
    }

    private static void aTableIsBroadcastAndLateEventsAreKept() throws Exception {
        StreamExecutionEnvironment flink = flink();
        Results<Event> results = Eddyline.rules("""
                CREATE PARAMETER margin = 0;
                CREATE TABLE unit;
                SELECT r.sensor, avg(r.temp) AS mean FROM reading r KEEP 2 ROWS JOIN unit u ON u.sensor = r.sensor
                GROUP BY r.sensor ALERT WHEN mean > u.limit_c + $margin;
                """)
                .parameter("margin", 1)
                .input("reading", readings(flink))
                .table("unit", flink.fromData(new Unit("a", 2), new Unit("b", 6)))
                .run();
        equal(results.stages(), List.of("by sensor: result"));
        equal(sorted(results.rows().union(results.late())), List.of(
                "reading 1970-01-01T00:00:11Z {second=11.0, sensor=a, temp=100.0}",
                "result 1970-01-01T00:00:12Z {_alert=firing, sensor=a, mean=4.0}",
                "result 1970-01-01T00:00:13Z {_alert=firing, sensor=b, mean=9.0}",
                "result 1970-01-01T00:00:21Z {_alert=resolved, sensor=b, mean=6.0}"));
    }

    /** Each task of the source has half of the time, so the events of the second wait for all those of the first. */
    private static void parallelSourcesAreMergedByTime() throws Exception {
        StreamExecutionEnvironment flink = flink();
        flink.enableCheckpointing(200).getCheckpointConfig().enableUnalignedCheckpoints();
        DataStream<Reading> sales = timed(flink.fromSequence(0, 29_999).map(n -> new Reading(n, "s" + n % 50, n)), 0);
        DataStream<Reading> payments =
                timed(flink.fromSequence(0, 29_999).map(n -> new Reading(n, "s" + n % 50, 2 * n)), 0);
        Results<String> results = Eddyline.rules("""
                INSERT INTO paid SELECT p.amount - s.temp AS gain, s.second % 2 AS odd
                FROM sale s KEEP 1 SECOND JOIN payment p ON p.account = s.sensor;
                SELECT odd, sum(gain) AS total FROM paid KEEP EVERY 1 DAY GROUP BY odd;
                """)
                .input("sale", sales)
                .input("payment", payments, (it, event) -> event.set("account", it.sensor).set("amount", it.temp))
                .runAsJson();
        equal(results.stages(), List.of("joined by sensor: paid", "by odd: result"));
        String row = "{\"_stream\":\"result\",\"_time\":\"1970-01-02T00:00:00Z\",\"odd\":%d,\"total\":%d}";
        equal(sorted(results.rows()), List.of(row.formatted(0, 14_999 * 15_000), row.formatted(1, 15_000 * 15_000)));
    }

    private static void everyTypeGoesInAndComesOut() throws Exception {
        Results<Event> results = Eddyline.rules("SELECT *, inner_.deep AS deep FROM r WHERE n = 10;")
                .input("r", readings(flink()), (reading, event) -> event.timeMicros(reading.second * 1_000_000 + 1)
                        .set("n", reading.second).set("big", Long.MAX_VALUE).set("single", 0.1f).set("none", Double.NaN)
                        .set("truth", true).set("text", "é😀").set("at", Instant.ofEpochSecond(-1, 5000))
                        .set("lasted", Duration.ofMillis(-1500)).set("list", new int[] {1, 2})
                        .set("inner_", Map.of("deep", "x")))
                .run();
        Event row = results.rows().executeAndCollect(9).get(0);
        equal(row.timeMicros(), 10_000_001L);
        equal(new ArrayList<>(row.fields().values()), Arrays.asList(10.0, Long.MAX_VALUE, 0.1, true, "é😀",
                Instant.ofEpochSecond(-1, 5000), Duration.ofMillis(-1500), List.of(1.0, 2.0), Map.of("deep", "x"),
                "x"));
    }

    private static void aFlinkTableGoesInAndComesOut() throws Exception {
        StreamExecutionEnvironment flink = flink();
        StreamTableEnvironment tables = StreamTableEnvironment.create(flink);
        Schema timed = Schema.newBuilder().columnByMetadata("rowtime", "TIMESTAMP_LTZ(3)")
                .watermark("rowtime", "SOURCE_WATERMARK()").build();
        Table readings = tables.fromDataStream(readings(flink), timed);
        Results<Event> results =
                Eddyline.rules("SELECT sensor, count(*) AS n FROM reading KEEP EVERY 1 MINUTE GROUP BY sensor;")
                .input("reading", tables.toDataStream(readings))
                .run();
        tables.createTemporaryView("counts",
                Tables.table(tables, results, "result",
                Types.ROW_NAMED(new String[] {"sensor", "n"}, Types.STRING, Types.INT)));
        DataStream<Row> rows = tables.toDataStream(tables.sqlQuery("SELECT UPPER(sensor), n + 1, _time FROM counts"));
        equal(sorted(rows), List.of("+I[A, 4, 1970-01-01T00:01:00Z]", "+I[B, 3, 1970-01-01T00:01:00Z]"));
    }
}
