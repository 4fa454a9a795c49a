import eddyline.flink.Eddyline;
import eddyline.flink.Event;
import java.io.IOException;
import java.io.Writer;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * One runner of `race.py`: {@code Race FOLDER JOB} for one of Flink's own jobs, or {@code Race FOLDER eddyline
 * FIELD...}.
 *
 * <p>One task feeds the events of {@code events.csv} from memory again and again, at ever later times, and counts them
 * in the file {@code fed}. Two tasks run the rule, and write the rows of the first pass. Every runner takes and gives
 * the same POJOs.
 */
public final class Race {
    private static final int TASKS = 2;

    private Race() {}

    public static void main(String[] arguments) throws Exception {
        String folder = arguments[0];
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.getExecutionEnvironment().setParallelism(1);
        DataStream<Jobs.Reading> readings = flink.fromSequence(0, Long.MAX_VALUE / 2).map(new Source(folder));
        DataStream<Jobs.Result> results;
        if (arguments[1].equals("eddyline")) {
            readings = Jobs.inEventTime(readings);
            flink.setParallelism(TASKS);
            String first = arguments[2].intern(), second = arguments[3].intern();
            String third = arguments.length > 4 ? arguments[4].intern() : null;
            DataStream<Event> rows = Eddyline.rules(Files.readString(Path.of(folder, "rules.ccl")))
                    .input("reading", readings, (it, event) -> event.set("sensor", it.sensor).set("value", it.value))
                    .run()
                    .rows();
            // `inEventTime` puts each event a millisecond later.
            results = rows.map(row -> Jobs.Result.of(row.timeMicros() / 1000 - 1, (String) row.get("sensor"),
                    row.getDouble(first), row.getDouble(second), third == null ? Double.NaN : row.getDouble(third)),
                    Types.POJO(Jobs.Result.class));
        } else {
            results = Jobs.named(arguments[1], readings);
            results.getTransformation().setParallelism(TASKS);
        }
        results.sinkTo(new Recorder(folder, Files.readAllLines(Path.of(folder, "events.csv")).size()))
                .setParallelism(TASKS);
        flink.execute(arguments[1]);
    }

    /** Its file has a sensor and a value on each line, and the events are a millisecond apart. */
    private static final class Source extends RichMapFunction<Long, Jobs.Reading> {
        private final String folder;
        private transient String[] sensors;
        private transient double[] values;
        private transient MappedByteBuffer fed;
        private transient int row;

        Source(String folder) {
            this.folder = folder;
        }

        @Override
        public void open(OpenContext context) throws IOException {
            List<String> lines = Files.readAllLines(Path.of(folder, "events.csv"));
            sensors = lines.stream().map(line -> line.split(",")[0].intern()).toArray(String[]::new);
            values = lines.stream().mapToDouble(line -> Double.parseDouble(line.split(",")[1])).toArray();
            try (FileChannel file =
                    FileChannel.open(Path.of(folder, "fed"), StandardOpenOption.READ, StandardOpenOption.WRITE)) {
                fed = file.map(FileChannel.MapMode.READ_WRITE, 0, Long.BYTES);
            }
        }

        @Override
        public Jobs.Reading map(Long number) {
            row = row == values.length ? 0 : row;
            if (row % 1024 == 0) {
                fed.putLong(0, number);
            }
            Jobs.Reading reading = new Jobs.Reading();
            reading.time = number;
            reading.sensor = sensors[row];
            reading.value = values[row++];
            return reading;
        }
    }

    private record Recorder(String folder, long firstPassMillis) implements Sink<Jobs.Result> {
        @Override
        public SinkWriter<Jobs.Result> createWriter(WriterInitContext context) throws IOException {
            Writer rows = Files.newBufferedWriter(
                    Path.of(folder, "rows-" + context.getTaskInfo().getIndexOfThisSubtask()));
            return new SinkWriter<>() {
                /** Keeps the compiler from dropping the work. */
                private Jobs.Result last;

                @Override
                public void write(Jobs.Result result, Context context) throws IOException {
                    last = result;
                    if (result.time < firstPassMillis) {
                        rows.write(result + "\n");
                    }
                }

                @Override
                public void flush(boolean hasEnded) {}

                @Override
                public void close() throws IOException {
                    rows.close();
                }
            };
        }
    }
}
