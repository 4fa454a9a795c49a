package eddyline.flink;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Map;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.Encoder;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.SimpleStreamFormat;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.OnCheckpointRollingPolicy;

/**
 * The job that {@code eddyline flink} packages. Its argument is a folder that every machine of the cluster can reach.
 *
 * <p>The folder has the rules and their tables in {@code job}, and the decoded and sorted events in {@code events}. The
 * rows go into {@code rows}, as JSON Lines or, with a second argument {@code frames}, for the command to merge.
 */
public final class FileJob {
    private static final long CHECKPOINT_MILLIS = 30_000;

    private FileJob() {}

    /** Runs the job. */
    public static void main(String[] arguments) throws Exception {
        if (arguments.length == 0) {
            throw new IllegalArgumentException("name the folder that `eddyline flink --package` has made");
        }
        Path folder = new Path(arguments[0]);
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.getExecutionEnvironment();
        if (!flink.getCheckpointConfig().isCheckpointingEnabled()) {
            flink.enableCheckpointing(CHECKPOINT_MILLIS);
        }
        // Otherwise the job manager would keep checkpoints in its memory, and refuse a large one.
        if (flink.getConfiguration().getOptional(CheckpointingOptions.CHECKPOINTS_DIRECTORY).isEmpty()) {
            Path checkpoints = new Path(folder, "checkpoints").makeQualified(folder.getFileSystem());
            flink.configure(new Configuration()
                    .set(CheckpointingOptions.CHECKPOINTS_DIRECTORY, checkpoints.toString()));
        }

        FileSource<byte[]> file = FileSource.forRecordStreamFormat(new Frames(), new Path(folder, "events")).build();
        DataStream<byte[]> frames =
                flink.fromSource(file, WatermarkStrategy.noWatermarks(), "events").uid("events").setParallelism(1);
        Topology topology = topology(folder, "eddyline", frames);
        if (arguments.length > 1 && arguments[1].equals("frames")) {
            write(topology.addStages(RowFormat.FRAMES, Map.of()), folder, (frame, out) -> {
                new DataOutputStream(out).writeInt(frame.length);
                out.write(frame);
            });
        } else {
            write(topology.addStages(RowFormat.JSON, Map.of()), folder, new SimpleStringEncoder<>());
        }
        flink.execute("Eddyline");
    }

    /** The rules in a folder, with the frames of its events as their input. Those must come from one task. */
    static Topology topology(Path folder, String name, DataStream<byte[]> frames) throws IOException {
        try (InputStream job = folder.getFileSystem().open(new Path(folder, "job"))) {
            Topology topology = new Topology(Job.of(job.readAllBytes()), name);
            DataStream<byte[]> batches = frames
                    .assignTimestampsAndWatermarks(WatermarkStrategy.forGenerator(context -> new AfterEachFrame()))
                    .map(frame -> Arrays.copyOfRange(frame, Long.BYTES, frame.length), frames.getType())
                    .setParallelism(1);
            topology.addInput("", batches, null);
            return topology;
        }
    }

    /** Each task writes files of its own, so each file is in order. */
    private static <R> void write(Results<R> results, Path folder, Encoder<R> encoder) {
        for (DataStream<R> rows : results.operators()) {
            FileSink<R> files = FileSink.forRowFormat(new Path(folder, "rows"), encoder)
                    .withBucketAssigner(new BasePathBucketAssigner<>())
                    .withRollingPolicy(OnCheckpointRollingPolicy.build())
                    .build();
            Transformation<R> stage = rows.getTransformation();
            rows.sinkTo(files).name("rows").uid(stage.getUid() + "-rows").setParallelism(stage.getParallelism());
        }
    }

    /** Reads a frame: its length, the time of its last event, and a batch of events. Null at the end of the file. */
    static byte[] readFrame(InputStream file) throws IOException {
        byte[] length = file.readNBytes(Integer.BYTES);
        if (length.length == 0) {
            return null;
        }
        byte[] frame = new byte[ByteBuffer.wrap(length).getInt()];
        new DataInputStream(file).readFully(frame);
        return frame;
    }

    private static final class Frames extends SimpleStreamFormat<byte[]> {
        private static final long serialVersionUID = 1L;

        @Override
        public Reader<byte[]> createReader(Configuration settings, FSDataInputStream file) {
            return new Reader<>() {
                @Override
                public byte[] read() throws IOException {
                    return readFrame(file);
                }

                @Override
                public void close() throws IOException {
                    file.close();
                }
            };
        }

        @Override
        public TypeInformation<byte[]> getProducedType() {
            return PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO;
        }
    }

    /** The events are sorted, but the next frame may have more of the last millisecond. */
    private static final class AfterEachFrame implements WatermarkGenerator<byte[]> {
        @Override
        public void onEvent(byte[] frame, long timestamp, WatermarkOutput output) {
            output.emitWatermark(new Watermark(Math.floorDiv(ByteBuffer.wrap(frame).getLong(), 1000) - 1));
        }

        @Override
        public void onPeriodicEmit(WatermarkOutput output) {}
    }
}
