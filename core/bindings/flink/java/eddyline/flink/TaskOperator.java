package eddyline.flink;

import org.apache.flink.api.common.state.BroadcastState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.metrics.Counter;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.OutputTag;

/**
 * What an intake and a stage have in common: a task in native code, whose packets and late events go to side outputs.
 */
abstract class TaskOperator<R> extends AbstractStreamOperator<R> implements Native.Listener {
    private static final long serialVersionUID = 1L;

    static final OutputTag<Event> LATE = new OutputTag<>("eddyline-late", EventType.INSTANCE);

    private final byte[] job;
    private transient Shuffle shuffle;
    private transient Counter lateEvents;

    /**
     * Broadcast state, of which a new task gets a copy of some old task's. Union state would fail while tasks finish.
     */
    private transient BroadcastState<Boolean, byte[]> unkeyedState;

    transient Native task;

    TaskOperator(byte[] job) {
        this.job = job;
    }

    /** The time before which a watermark says that no event will come. */
    static long horizonMicros(long watermark) {
        return Wire.micros(watermark + 1);
    }

    final void openTask(StateInitializationContext context, Native.Request request, int... numbers) throws Exception {
        shuffle = new Shuffle(this, output);
        lateEvents = getMetricGroup().counter("numLateRecordsDropped");
        unkeyedState = context.getOperatorStateStore().getBroadcastState(new MapStateDescriptor<>(
                "eddyline", Types.BOOLEAN, PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO));
        task = shuffle.open(request, job, numbers);
    }

    /** What was saved that belongs to no key, or else no bytes. */
    final byte[] restoredState() throws Exception {
        return unkeyedState.contains(true) ? unkeyedState.get(true) : Native.NOTHING;
    }

    final void save() throws Exception {
        unkeyedState.put(true, task.ask(Native.Request.SAVE, Native.NOTHING));
    }

    final void advance(long horizonMicros) {
        task.ask(Native.Request.ADVANCE, new WireWriter().number(horizonMicros).finish());
    }

    @Override
    public void take(Native.Part part, int stage, int receiver, byte[] bytes) {
        if (part == Native.Part.PACKET) {
            shuffle.post(stage, receiver, bytes);
        } else if (part == Native.Part.LATE) {
            Event.readAll(bytes, (event, timeMicros) -> {
                if (lateEvents.getCount() == 0) {
                    LOG.warn("An event of {} is late, and goes to the side output, as will any more.", event.time());
                }
                lateEvents.inc();
                output.collect(LATE, new StreamRecord<>(event, Math.floorDiv(timeMicros, 1000)));
            });
        }
    }

    @Override
    public void close() throws Exception {
        try {
            super.close();
        } finally {
            if (task != null) {
                task.close();
            }
        }
    }
}
