package eddyline.flink;

import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/**
 * Gathers the events of one input into batches, for native code to share out among the stages. It has only side
 * outputs.
 *
 * <p>A watermark waits for the batch that it came in, so a source that gives one for each event still fills its
 * batches. A batch goes when it is full, after a short wait, and before each checkpoint, so no event is ever part of
 * this state.
 */
final class IntakeOperator<T> extends TaskOperator<Void> implements OneInputStreamOperator<T, Void> {
    private static final long serialVersionUID = 1L;

    private static final long WAIT_MILLIS = 20;

    private final int input;
    private final String stream;

    /** With null, each element is a batch that {@code eddyline flink} has stored. */
    private final EventMapper<T> mapper;

    private transient EventWriter batch;
    private transient long horizonMicros;
    private transient Watermark heldWatermark;
    private transient boolean hasTimer;

    IntakeOperator(Job job, int input, String stream, EventMapper<T> mapper) {
        super(job.bytes());
        this.input = input;
        this.stream = stream;
        this.mapper = mapper;
    }

    @Override
    public void initializeState(StateInitializationContext context) throws Exception {
        TaskInfo info = getRuntimeContext().getTaskInfo();
        openTask(context, Native.Request.OPEN_INTAKE, input, info.getIndexOfThisSubtask(),
                info.getNumberOfParallelSubtasks());
        byte[] restored = restoredState();
        horizonMicros = restored.length == 0 ? Long.MIN_VALUE : task.askLong(Native.Request.RESTORE, restored);
        batch = new EventWriter(stream);
    }

    @Override
    public void processElement(StreamRecord<T> record) throws Exception {
        if (mapper == null) {
            task.send(Native.Request.STORED_EVENTS, (byte[]) record.getValue(), this);
            return;
        }
        // A source without timestamps gives each record the smallest.
        if (record.getTimestamp() != Long.MIN_VALUE) {
            batch.timeMicros(Wire.micros(record.getTimestamp()));
        }
        mapper.write(record.getValue(), batch);
        batch.end(horizonMicros);
        if (batch.isFull()) {
            flush();
        } else {
            flushSoon();
        }
    }

    @Override
    public void processWatermark(Watermark watermark) throws Exception {
        if (watermark.getTimestamp() == Long.MAX_VALUE) {
            // It marks the end of the input, which is no reason for the clock to run on.
            flushAndAnnounce();
            super.processWatermark(watermark);
            return;
        }
        horizonMicros = Math.max(horizonMicros, horizonMicros(watermark.getTimestamp()));
        heldWatermark = watermark;
        if (mapper == null) {
            flush();
        } else {
            flushSoon();
        }
    }

    @Override
    public void processWatermarkStatus(WatermarkStatus status) throws Exception {
        flush();
        super.processWatermarkStatus(status);
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpoint) throws Exception {
        flushAndAnnounce();
    }

    @Override
    public void snapshotState(StateSnapshotContext context) throws Exception {
        save();
    }

    @Override
    public void finish() throws Exception {
        flushAndAnnounce();
    }

    private void flushSoon() {
        if (!hasTimer) {
            hasTimer = true;
            long due = getProcessingTimeService().getCurrentProcessingTime() + WAIT_MILLIS;
            getProcessingTimeService().registerTimer(due, time -> {
                hasTimer = false;
                flush();
            });
        }
    }

    private void flush() throws Exception {
        if (!batch.isEmpty()) {
            task.send(Native.Request.EVENTS, batch.finish(), this);
        }
        if (heldWatermark != null) {
            advance(horizonMicros);
            super.processWatermark(heldWatermark);
            heldWatermark = null;
        }
    }

    private void flushAndAnnounce() throws Exception {
        flush();
        task.send(Native.Request.ANNOUNCE, Native.NOTHING, this);
    }
}
