package eddyline.flink;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.OnCheckpointRollingPolicy;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;

/**
 * Many packaged cases in one job: {@code CasesJob RUN CASE...}, where each argument is a folder.
 *
 * <p>The source gives a third of each case's events at a time. After third N it writes the file {@code reached-N} in
 * RUN, and waits for {@code open-N}. Each line in {@code RUN/rows} has the moment at which it came, its case's number
 * and its row.
 */
// Unlike a source of the newer kind, this one can wait without holding up checkpoints in a few lines.
@SuppressWarnings("deprecation")
public final class CasesJob {
    private static final int PARTS = 3;

    private CasesJob() {}

    public static void main(String[] arguments) throws Exception {
        List<String> cases = new ArrayList<>(List.of(arguments).subList(1, arguments.length));
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.getExecutionEnvironment();
        // The test asks for each checkpoint.
        flink.enableCheckpointing(3_600_000).getCheckpointConfig().setMinPauseBetweenCheckpoints(0);
        flink.getConfig().enableObjectReuse();
        DataStream<Tuple2<Integer, byte[]>> frames =
                flink.addSource(new Gated(arguments[0], cases), Shuffle.PACKETS).uid("source");
        List<DataStream<String>> lines = new ArrayList<>();
        for (int number = 0; number < cases.size(); number++) {
            int own = number;
            DataStream<byte[]> events = frames.filter(frame -> frame.f0 == own).setParallelism(1)
                    .map(frame -> frame.f1, PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO).setParallelism(1);
            Topology topology =
                    FileJob.topology(new org.apache.flink.core.fs.Path(cases.get(own)), "case-" + own, events);
            for (DataStream<String> rows : topology.addStages(RowFormat.JSON, Map.of()).operators()) {
                lines.add(rows.map(row -> System.nanoTime() + "\t" + own + "\t" + row)
                        .setParallelism(rows.getParallelism()));
            }
        }
        FileSink<String> files = FileSink.forRowFormat(new org.apache.flink.core.fs.Path(arguments[0], "rows"),
                new SimpleStringEncoder<String>())
                .withBucketAssigner(new BasePathBucketAssigner<>())
                .withRollingPolicy(OnCheckpointRollingPolicy.build())
                .build();
        Topology.union(lines, it -> it).sinkTo(files).uid("rows").setParallelism(1);
        flink.execute("cases");
    }

    private static final class Gated implements SourceFunction<Tuple2<Integer, byte[]>>, CheckpointedFunction {
        private static final long serialVersionUID = 1L;

        private final String run;
        private final String[] cases;
        private transient ListState<Integer> state;
        private transient int partsSent;
        private transient volatile boolean isCancelled;

        Gated(String run, List<String> cases) {
            this.run = run;
            this.cases = cases.toArray(String[]::new);
        }

        @Override
        public void run(SourceContext<Tuple2<Integer, byte[]>> context) throws Exception {
            while (partsSent < PARTS) {
                if (partsSent > 0) {
                    Files.writeString(Path.of(run, "reached-" + partsSent), "");
                    while (!Files.exists(Path.of(run, "open-" + partsSent))) {
                        if (isCancelled) {
                            return;
                        }
                        Thread.sleep(100);
                    }
                }
                synchronized (context.getCheckpointLock()) {
                    for (int number = 0; number < cases.length; number++) {
                        List<byte[]> frames = frames(cases[number]);
                        for (byte[] frame : frames.subList(end(frames, partsSent), end(frames, partsSent + 1))) {
                            context.collect(Tuple2.of(number, frame));
                        }
                    }
                    partsSent++;
                }
            }
        }

        private static int end(List<byte[]> frames, int parts) {
            return (frames.size() * parts + 1) / PARTS;
        }

        private static List<byte[]> frames(String folder) throws IOException {
            List<byte[]> frames = new ArrayList<>();
            try (InputStream file = Files.newInputStream(Path.of(folder, "events"))) {
                for (byte[] frame = FileJob.readFrame(file); frame != null; frame = FileJob.readFrame(file)) {
                    frames.add(frame);
                }
            }
            return frames;
        }

        @Override
        public void cancel() {
            isCancelled = true;
        }

        @Override
        public void initializeState(FunctionInitializationContext context) throws Exception {
            state = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("parts", Types.INT));
            state.get().forEach(parts -> partsSent = parts);
        }

        @Override
        public void snapshotState(FunctionSnapshotContext context) throws Exception {
            state.update(List.of(partsSent));
        }
    }
}
