package eddyline.flink;

import java.io.Serializable;

/**
 * Says which fields an event has, as in {@code (reading, event) -> event.set("temp", reading.temp)}.
 *
 * @param <T> the type of a DataStream's elements
 */
@FunctionalInterface
public interface EventMapper<T> extends Serializable {
    /** Writes one element as one event. */
    void write(T element, EventWriter event) throws Exception;
}
