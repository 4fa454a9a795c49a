package eddyline.flink;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.transformations.PartitionTransformation;
import org.apache.flink.streaming.api.transformations.TwoInputTransformation;

/** Adds the operators of a job to Flink's graph: first an intake for each input, and then the stages. */
final class Topology {
    private final Job job;
    private final String name;
    private final List<SingleOutputStreamOperator<?>> intakes = new ArrayList<>();

    /** The name starts the uid of each operator, by which Flink finds its state in a savepoint. */
    Topology(Job job, String name) {
        this.job = job;
        this.name = name;
    }

    /** See {@link IntakeOperator} for a null mapper. */
    <T> void addInput(String stream, DataStream<T> events, EventMapper<T> mapper) {
        if (events.getExecutionEnvironment().getConfiguration().get(ExecutionOptions.RUNTIME_MODE)
                != RuntimeExecutionMode.STREAMING) {
            throw new IllegalStateException(
                    "Eddyline needs execution.runtime-mode STREAMING, which also takes bounded input");
        }
        int number = intakes.size();
        String title = (name + " input " + stream).trim();
        SingleOutputStreamOperator<Void> intake = events
                .transform(title, Types.VOID, new IntakeOperator<>(job, number, stream, mapper))
                .uid(name + "-input-" + (number + 1));
        // It is chained to its input, since a rebalancing would mix up the events of one instant.
        Transformation<T> source = events.getTransformation();
        if (source.getParallelism() > 0 && !(source instanceof PartitionTransformation)) {
            intake.getTransformation().setParallelism(source.getParallelism(), source.isParallelismConfigured());
        }
        intakes.add(intake);
    }

    /** {@code tables} has the rows of those that do not come with the job. */
    <R> Results<R> addStages(RowFormat<R> format, Map<String, DataStream<byte[]>> tables) {
        List<SingleOutputStreamOperator<R>> stages = new ArrayList<>();
        for (Job.Stage stage : job.stages()) {
            List<? extends SingleOutputStreamOperator<?>> senders =
                    stage.upstream() == Job.EVENTS ? intakes : List.of(stages.get(stage.upstream()));
            KeyedStream<Tuple2<Integer, byte[]>, Integer> packets =
                    union(senders, sender -> sender.getSideOutput(Shuffle.tag(stage.number())))
                    .keyBy(Shuffle.KEY, Types.INT);
            // A packet in flight could not be divided if the job were restored with another number of tasks.
            ((PartitionTransformation<?>) packets.getTransformation()).getPartitioner().disableUnalignedCheckpoints();

            List<DataStream<byte[]>> read = stage.tables().stream().map(tables::get).filter(Objects::nonNull).toList();
            StageOperator<R> operator = new StageOperator<>(job, stage.number(), format, !read.isEmpty());
            String title = name + " " + stage.description();
            SingleOutputStreamOperator<R> added;
            if (read.isEmpty()) {
                added = packets.transform(title, format.type(), operator);
            } else {
                added = packets.connect(union(read, rows -> rows).broadcast())
                        .transform(title, format.type(), operator);
                @SuppressWarnings("unchecked")
                var twoInputs = (TwoInputTransformation<Tuple2<Integer, byte[]>, byte[], R>) added.getTransformation();
                twoInputs.setStateKeySelectors(Shuffle.KEY, null);
                twoInputs.setStateKeyType(Types.INT);
            }
            added.uid(name + "-stage-" + (stage.number() + 1));
            stages.add(stage.isSingle() ? added.forceNonParallel() : added);
        }
        List<SingleOutputStreamOperator<?>> all = new ArrayList<>(intakes);
        all.addAll(stages);
        return new Results<>(job, stages, union(all, operator -> operator.getSideOutput(TaskOperator.LATE)));
    }

    @SuppressWarnings("unchecked")
    static <S, T> DataStream<T> union(List<S> sources, Function<S, DataStream<T>> stream) {
        return sources.stream().map(stream).reduce((first, second) -> first.union(second)).orElseThrow();
    }
}
