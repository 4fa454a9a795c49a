package eddyline.flink;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.apache.flink.runtime.state.KeyGroupStatePartitionStreamProvider;
import org.apache.flink.runtime.state.KeyedStateCheckpointOutputStream;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.operators.BoundedMultiInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.TwoInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/**
 * One task of a stage. Its first input is packets. If it has a second, that is the rows of its tables, and its clock
 * waits until those have ended.
 *
 * <p>Its state lives in native code, and goes into a checkpoint as raw bytes for each key group. No state backend holds
 * it.
 */
final class StageOperator<R> extends TaskOperator<R>
        implements OneInputStreamOperator<Tuple2<Integer, byte[]>, R>,
                TwoInputStreamOperator<Tuple2<Integer, byte[]>, byte[], R>,
                BoundedMultiInput {
    private static final long serialVersionUID = 1L;

    private static final int TABLES = 2;

    private final int stage;
    private final RowFormat<R> format;
    private final boolean isRead;
    private boolean waitsForTables;

    private transient StreamRecord<R> record;
    private transient Watermark heldWatermark;
    private transient boolean hasMoreSteps;

    StageOperator(Job job, int stage, RowFormat<R> format, boolean hasTables) {
        super(job.bytes());
        this.stage = stage;
        this.format = format;
        isRead = job.stages().stream().anyMatch(other -> other.upstream() == stage);
        waitsForTables = hasTables;
    }

    @Override
    protected boolean isUsingCustomRawKeyedState() {
        return true;
    }

    @Override
    public void initializeState(StateInitializationContext context) throws Exception {
        record = new StreamRecord<>(null);
        TaskInfo info = getRuntimeContext().getTaskInfo();
        int keyGroups = info.getMaxNumberOfParallelSubtasks();
        KeyGroupRange own = KeyGroupRangeAssignment.computeKeyGroupRangeForOperatorIndex(
                keyGroups, info.getNumberOfParallelSubtasks(), info.getIndexOfThisSubtask());
        int first = own.getStartKeyGroup(), end = own.getEndKeyGroup() + 1;
        openTask(context, Native.Request.OPEN_WORKER, stage, first, end, keyGroups, format.number());
        for (KeyGroupStatePartitionStreamProvider keyGroup : context.getRawKeyedStateInputs()) {
            DataInputStream in = new DataInputStream(keyGroup.getStream());
            // Reading stops at the end of the stream, so the length in another operator's state takes no more memory.
            byte[] state = in.readNBytes(Math.max(0, in.readInt()));
            byte[] message = new WireWriter().count(keyGroup.getKeyGroupId()).bytes(state).finish();
            task.ask(Native.Request.PUT_KEY_GROUP, message);
        }
        task.ask(Native.Request.RESTORE, restoredState());
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpoint) {
        takeSteps();
    }

    @Override
    public void snapshotState(StateSnapshotContext context) throws Exception {
        save();
        KeyedStateCheckpointOutputStream raw = context.getRawKeyedOperatorStateOutput();
        DataOutputStream out = new DataOutputStream(raw);
        for (int keyGroup : raw.getKeyGroupList()) {
            byte[] state = task.ask(Native.Request.TAKE_KEY_GROUP, new WireWriter().count(keyGroup).finish());
            raw.startNewKeyGroup(keyGroup);
            out.writeInt(state.length);
            out.write(state);
        }
    }

    @Override
    public void processElement(StreamRecord<Tuple2<Integer, byte[]>> packet) {
        task.send(Native.Request.PACKET, packet.getValue().f1, this);
    }

    @Override
    public void processElement1(StreamRecord<Tuple2<Integer, byte[]>> packet) {
        processElement(packet);
    }

    @Override
    public void processElement2(StreamRecord<byte[]> row) {
        task.ask(Native.Request.TABLE_ROW, row.getValue());
    }

    @Override
    public void endInput(int input) throws Exception {
        if (input == TABLES) {
            task.ask(Native.Request.COMPLETE_TABLES, Native.NOTHING);
            waitsForTables = false;
            if (heldWatermark != null) {
                processWatermark(heldWatermark);
            }
        }
    }

    @Override
    public void processWatermark(Watermark watermark) throws Exception {
        // The greatest watermark is no time for the clock to run to. It is passed on once the input has really ended.
        if (watermark.getTimestamp() == Long.MAX_VALUE) {
            return;
        }
        heldWatermark = watermark;
        if (!waitsForTables) {
            advance(horizonMicros(watermark.getTimestamp()));
            takeSteps();
            super.processWatermark(watermark);
        }
    }

    @Override
    public void processWatermark1(Watermark watermark) throws Exception {
        processWatermark(watermark);
    }

    /** The rows of a table have no time. */
    @Override
    public void processWatermark2(Watermark watermark) {}

    /** A stage that reads this one must wait for all its tasks, or rows of one that wakes up would be late there. */
    @Override
    public void processWatermarkStatus(WatermarkStatus status) throws Exception {
        if (!isRead) {
            super.processWatermarkStatus(status);
        }
    }

    @Override
    protected void processWatermarkStatus(WatermarkStatus status, int indexFromZero) throws Exception {
        if (indexFromZero == 0) {
            processWatermarkStatus(status);
        }
    }

    @Override
    public void finish() throws Exception {
        task.ask(Native.Request.END, Native.NOTHING);
        takeSteps();
        super.processWatermark(Watermark.MAX_WATERMARK);
    }

    private void takeSteps() {
        do {
            hasMoreSteps = false;
            task.send(Native.Request.STEP, Native.NOTHING, this);
        } while (hasMoreSteps);
    }

    private void emit(R row, long timeMicros) {
        output.collect(record.replace(row, Math.floorDiv(timeMicros, 1000)));
    }

    @Override
    public void take(Native.Part part, int receivingStage, int receiver, byte[] bytes) {
        switch (part) {
            case ROWS -> format.reader().read(bytes, this::emit);
            case MORE -> hasMoreSteps = true;
            default -> super.take(part, receivingStage, receiver, bytes);
        }
    }
}
