package eddyline.flink;

import java.util.List;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;

/**
 * What rules give. Each row has its own time as its timestamp, and watermarks follow the rows.
 *
 * @param <R> the form of a row
 */
public final class Results<R> {
    private final Job job;
    private final List<SingleOutputStreamOperator<R>> stages;
    private final DataStream<Event> late;

    Results(Job job, List<SingleOutputStreamOperator<R>> stages, DataStream<Event> late) {
        this.job = job;
        this.stages = stages;
        this.late = late;
    }

    /** The rows of all the outputs. Those of one key leave one task, in order. */
    public DataStream<R> rows() {
        return Topology.union(stages, stage -> stage);
    }

    /**
     * The events that were behind the watermark, or had a time outside the years 1 to 8999. The rules have not seen
     * them.
     */
    public DataStream<Event> late() {
        return late;
    }

    /** One line for each stage, with its key and its queries. */
    public List<String> stages() {
        return job.stages().stream().map(Job.Stage::description).toList();
    }

    /** Warnings about the rules, and which queries run in one task. They are logged too. */
    public List<String> notes() {
        return job.notes();
    }

    /** The name of an output, as its rows have it. */
    String output(String stream) {
        return Job.find(stream, job.outputs(), "output");
    }

    List<SingleOutputStreamOperator<R>> operators() {
        return stages;
    }
}
