package eddyline.flink;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.runtime.io.network.api.writer.ResultPartitionWriter;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.apache.flink.streaming.api.graph.NonChainedOutput;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.Output;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.OutputTag;

/**
 * Sends an operator's packets to the tasks of the stages that read it.
 *
 * <p>A packet has rows of many key groups, all of one task. It goes out on its stage's side output, under a key that
 * Flink hashes to that task. So Flink serialises one record for a batch of events.
 */
final class Shuffle {
    static final TypeInformation<Tuple2<Integer, byte[]>> PACKETS =
            Types.TUPLE(Types.INT, PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO);
    static final KeySelector<Tuple2<Integer, byte[]>, Integer> KEY = packet -> packet.f0;

    private static final String TAG = "eddyline-stage-";

    /** {@code keys} has a key for each task. */
    private record Receivers(OutputTag<Tuple2<Integer, byte[]>> tag, int keyGroups, int[] keys) {}

    private final Map<Integer, Receivers> byStage = new HashMap<>();
    private final Output<?> output;

    /** The numbers of tasks are those of the running job, since a scheduler may have changed those of its graph. */
    Shuffle(AbstractStreamOperator<?> operator, Output<?> output) {
        this.output = output;
        List<NonChainedOutput> edges = operator.getContainingTask().getConfiguration()
                .getVertexNonChainedOutputs(operator.getUserCodeClassloader());
        for (int edge = 0; edge < edges.size(); edge++) {
            OutputTag<?> tag = edges.get(edge).getOutputTag();
            boolean isOwn = edges.get(edge).getSourceNodeId() == operator.getOperatorConfig().getVertexID();
            if (isOwn && tag != null && tag.getId().startsWith(TAG)) {
                int stage = Integer.parseInt(tag.getId().substring(TAG.length()));
                ResultPartitionWriter writer = operator.getContainingTask().getEnvironment().getWriter(edge);
                int keyGroups = writer.getNumTargetKeyGroups();
                byStage.put(stage,
                        new Receivers(tag(stage), keyGroups, keys(writer.getNumberOfSubpartitions(), keyGroups)));
            }
        }
    }

    static OutputTag<Tuple2<Integer, byte[]>> tag(int stage) {
        return new OutputTag<>(TAG + stage, PACKETS);
    }

    private static int[] keys(int tasks, int keyGroups) {
        int[] keys = new int[tasks];
        Arrays.fill(keys, -1);
        for (int key = 0, missing = tasks; missing > 0; key++) {
            int task = KeyGroupRangeAssignment.assignKeyToParallelOperator(key, keyGroups, tasks);
            if (keys[task] < 0) {
                keys[task] = key;
                missing--;
            }
        }
        return keys;
    }

    /** Opens the native side of an operator. {@code tasks.rs} says what the five numbers are. */
    Native open(Native.Request request, byte[] job, int... numbers) {
        WireWriter message = new WireWriter().bytes(job);
        Arrays.stream(Arrays.copyOf(numbers, 5)).forEach(message::count);
        message.count(byStage.size());
        byStage.forEach((stage, to) -> message.count(stage).count(to.keys.length).count(to.keyGroups));
        return Native.open(request, message.finish());
    }

    void post(int stage, int task, byte[] packet) {
        Receivers to = byStage.get(stage);
        output.collect(to.tag, new StreamRecord<>(Tuple2.of(to.keys[task], packet)));
    }
}
