package eddyline.flink;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.transformations.WithBoundedness;
import org.slf4j.LoggerFactory;

/**
 * Runs rules over DataStreams. A Table goes in through {@code toDataStream}, and comes out through {@link Tables}.
 *
 * <pre>{@code
 * Results<Event> results = Eddyline.rules("SELECT sensor FROM reading GROUP BY sensor ALERT WHEN temp > 8 FOR 10
 * MINUTES;")         .input("reading", readings)         .run(); results.rows().print(); }</pre>
 */
public final class Eddyline {
    private record Source<T>(String name, DataStream<T> elements, EventMapper<T> mapper) {
        void addTo(Topology topology) {
            topology.addInput(name, elements, mapper);
        }

        /** One task writes them, so that every task of a stage has them in the same order. */
        DataStream<byte[]> tableRows(String title) {
            String table = name;
            EventMapper<T> own = mapper;
            return elements.map(element -> {
                EventWriter row = new EventWriter(table);
                own.write(element, row);
                row.timeMicros(0).stream(table).end(Long.MIN_VALUE);
                return row.finish();
            }, PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO).name(title).uid(title).forceNonParallel();
        }
    }

    private final String text;
    private final Map<String, Object> parameters = new LinkedHashMap<>();
    private final Map<String, Long> limits = new LinkedHashMap<>();
    private final List<Source<?>> inputs = new ArrayList<>(), tables = new ArrayList<>();
    private String name = "eddyline", zone;

    private Eddyline(String text) {
        this.text = text;
    }

    /** Starts from the text of some rules. They are compiled by {@link #run}. */
    public static Eddyline rules(String text) {
        return new Eddyline(text);
    }

    /**
     * Names the operators and their state. Each set of rules in a job needs a name of its own. The default is
     * `eddyline`.
     */
    public Eddyline name(String name) {
        this.name = name;
        return this;
    }

    /** Gives a parameter a value. */
    public Eddyline parameter(String name, Object value) {
        parameters.put(name, value);
        return this;
    }

    /** Sets the zone of days and calendar windows, such as {@code Europe/Berlin}. The default is UTC. */
    public Eddyline zone(String zone) {
        this.zone = zone;
        return this;
    }

    /** Changes a limit, such as {@code keys} or {@code rows}. It counts for each task. */
    public Eddyline limit(String name, long value) {
        if (value < 0) {
            throw new IllegalArgumentException("the limit `" + name + "` cannot be negative");
        }
        limits.put(name, value);
        return this;
    }

    /** Feeds an input with the fields of POJOs, records, tuples, Rows, Maps or Events. */
    public <T> Eddyline input(String stream, DataStream<T> events) {
        return input(stream, events, TypeMapper.of(events.getType()));
    }

    /**
     * Feeds an input. The events need timestamps and watermarks. Of those with one time, the events of an earlier call
     * go first.
     */
    public <T> Eddyline input(String stream, DataStream<T> events, EventMapper<T> mapper) {
        inputs.add(new Source<>(stream, events, events.getExecutionEnvironment().clean(mapper)));
        return this;
    }

    /** Loads a table with the fields of POJOs, records, tuples, Rows, Maps or Events. */
    public <T> Eddyline table(String table, DataStream<T> rows) {
        return table(table, rows, TypeMapper.of(rows.getType()));
    }

    /**
     * Loads a table, which every task gets whole. The rows must be bounded, since the events wait until they have
     * ended.
     */
    public <T> Eddyline table(String table, DataStream<T> rows, EventMapper<T> mapper) {
        if (rows.getTransformation().getTransitivePredecessors().stream()
                .anyMatch(it -> it instanceof WithBoundedness from && from.getBoundedness() != Boundedness.BOUNDED)) {
            throw new IllegalArgumentException(
                    "the table `" + table + "` never ends; make it an input, and join it with KEEP LAST PER its key");
        }
        tables.add(new Source<>(table, rows, rows.getExecutionEnvironment().clean(mapper)));
        return this;
    }

    /**
     * Adds the rules to the job that their inputs are in.
     *
     * @throws EddylineException if they do not compile
     */
    public Results<Event> run() {
        return run(RowFormat.EVENTS);
    }

    /** As {@link #run}, with each row as the line of JSON that {@code eddyline run} prints. */
    public Results<String> runAsJson() {
        return run(RowFormat.JSON);
    }

    private <R> Results<R> run(RowFormat<R> format) {
        Job job = compile();
        if (inputs.isEmpty() || job.stages().isEmpty()) {
            throw new IllegalStateException("the rules need an input and an output; they read " + job.inputs());
        }
        job.notes().forEach(LoggerFactory.getLogger(Eddyline.class)::warn);
        Topology topology = new Topology(job, name);
        for (Source<?> input : inputs) {
            // Rules that read only ticks take events just to move the clock.
            if (!job.inputs().isEmpty()) {
                Job.find(input.name, job.inputs(), "input");
            }
            input.addTo(topology);
        }
        Map<String, DataStream<byte[]>> rows = new HashMap<>();
        for (Source<?> table : tables) {
            String known = Job.find(table.name, job.tables(), "table");
            if (rows.put(known, table.tableRows(name + "-table-" + known)) != null) {
                throw new IllegalArgumentException(
                        "the table `" + known + "` is given twice; pass the union of its rows");
            }
        }
        for (String table : job.tables()) {
            if (!rows.containsKey(table)) {
                throw new IllegalArgumentException("the table `" + table + "` has no rows; give it some with table(…)");
            }
        }
        return topology.addStages(format, rows);
    }

    /** Writes what {@code planning.rs} reads. */
    private Job compile() {
        WireWriter message = new WireWriter().text(text).value(zone).count(parameters.size());
        parameters.forEach((parameter, value) -> message.text(parameter).value(value));
        message.count(limits.size());
        limits.forEach((limit, value) -> message.text(limit).number(value));
        List<Source<?>> sources = new ArrayList<>(inputs);
        sources.addAll(tables);
        // With the fields of its only source, a stream's misspelt field is an error.
        List<Source<?>> listed = sources.stream().filter(source -> TypeMapper.fieldsOf(source.mapper) != null
                && sources.stream().filter(other -> other.name.equalsIgnoreCase(source.name)).count() == 1).toList();
        message.count(listed.size());
        for (Source<?> source : listed) {
            List<String> fields = TypeMapper.fieldsOf(source.mapper);
            message.text(source.name).count(fields.size());
            fields.forEach(message::text);
        }
        return Job.of(Native.LIBRARY.ask(Native.Request.COMPILE, message.finish()));
    }
}
