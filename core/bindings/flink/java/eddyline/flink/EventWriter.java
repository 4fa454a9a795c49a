package eddyline.flink;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Takes the fields of one event. It is valid only during the call of the {@link EventMapper} that it is given to.
 *
 * <p>Numbers are typed as they are in a file: a FLOAT, unless they are whole and beyond ±2⁵³, or the rules declare the
 * field.
 */
public final class EventWriter {
    private static final int BATCH_EVENTS = 8192, BATCH_CELLS = 1 << 18, BATCH_BYTES = 1 << 22;

    private final WireWriter out = new WireWriter();
    private final Map<String, FieldColumn> columns = new LinkedHashMap<>();
    private final List<Integer> late = new ArrayList<>();
    private final String stream;

    /** The stream of each event that names its own. It is null if none does. */
    private String[] streams;

    /** It comes before the first field of each event. */
    private final FieldColumn start = new FieldColumn(null);
    private FieldColumn last = start;
    private long[] times = new long[1];
    private int events;
    private long bytes;
    private boolean hasTime;

    EventWriter(String stream) {
        this.stream = stream;
    }

    /** Sets a field. NaN and the infinities are null. */
    public EventWriter set(String field, double value) {
        column(field).set(events, FieldColumn.FLOAT, Double.doubleToRawLongBits(value));
        return this;
    }

    /** Sets a field. */
    public EventWriter set(String field, long value) {
        return WireWriter.isExactAsDouble(value) ? set(field, (double) value) : set(field, (Object) value);
    }

    /** Sets a field to the number that the float prints as. */
    public EventWriter set(String field, float value) {
        return set(field, Double.parseDouble(Float.toString(value)));
    }

    /** Sets a field. */
    public EventWriter set(String field, String value) {
        if (value != null) {
            column(field).set(events, FieldColumn.TEXT, out.positionOf(value));
            bytes += value.length();
        }
        return this;
    }

    /**
     * Sets a field to null, a Boolean, a Number, an Instant or the like, a Duration, a Collection or an array, or a Map
     * or a Row as a nested event. Any other object is its {@code toString()}.
     */
    public EventWriter set(String field, Object value) {
        if (value instanceof Double number) {
            return set(field, number.doubleValue());
        } else if (value == null || value instanceof String) {
            return set(field, (String) value);
        } else if ((value instanceof Integer || value instanceof Long)
                && WireWriter.isExactAsDouble(((Number) value).longValue())) {
            return set(field, ((Number) value).doubleValue());
        }
        byte[] encoded = out.value(value).takeBody();
        column(field).set(events, encoded);
        bytes += encoded.length;
        return this;
    }

    /**
     * Gives the event a time in microseconds since 1970 UTC, in place of its record's timestamp. Watermarks must still
     * hold.
     */
    public EventWriter timeMicros(long micros) {
        times[events] = micros;
        hasTime = true;
        return this;
    }

    /** Sends the event to this input of the rules, in place of the one that its DataStream was given for. */
    public EventWriter stream(String name) {
        if (streams == null || streams.length < times.length) {
            streams = streams == null ? new String[times.length] : Arrays.copyOf(streams, times.length);
        }
        streams[events] = name;
        return this;
    }

    private FieldColumn column(String field) {
        FieldColumn next = last.next;
        if (next == null || !field.equals(next.name)) {
            next = last.next = columns.computeIfAbsent(field, FieldColumn::new);
        }
        return last = next;
    }

    /** Ends an event, which is late if it is before the horizon. */
    void end(long horizonMicros) {
        if (!hasTime) {
            throw new EddylineException(
                    "an event has no timestamp; give its DataStream a WatermarkStrategy that assigns one");
        }
        if (times[events] < horizonMicros) {
            late.add(events);
        }
        if (++events == times.length) {
            times = Arrays.copyOf(times, 2 * events);
        }
        last = start;
        hasTime = false;
    }

    boolean isEmpty() {
        return events == 0;
    }

    boolean isFull() {
        return events >= BATCH_EVENTS || (long) events * columns.size() >= BATCH_CELLS || bytes >= BATCH_BYTES;
    }

    /** Gives the message that {@code events.rs} reads, and starts another. */
    byte[] finish() {
        out.count(events);
        if (streams == null) {
            out.tag(0).text(stream);
        } else {
            out.tag(1).tag(Wire.VALUES);
            Arrays.stream(Arrays.copyOf(streams, events)).forEach(named -> out.value(named == null ? stream : named));
        }
        out.integers(times, events).count(late.size());
        late.forEach(out::count);
        // A field that has stopped coming would otherwise be sent for ever.
        if (columns.values().removeIf(FieldColumn::isEmpty)) {
            start.next = null;
            columns.values().forEach(column -> column.next = null);
        }
        out.count(columns.size());
        columns.forEach((name, column) -> column.moveTo(out.text(name), events));
        late.clear();
        streams = null;
        bytes = events = 0;
        return out.finish();
    }
}
