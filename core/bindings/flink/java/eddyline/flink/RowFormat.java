package eddyline.flink;

import java.io.Serializable;
import java.util.function.ObjLongConsumer;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;

/**
 * The form in which a stage gives its rows.
 *
 * @param number its number in {@code tasks.rs}
 */
record RowFormat<R>(int number, TypeInformation<R> type, Reader<R> reader) implements Serializable {
    /** Gives each row of a message, with its time in microseconds. */
    interface Reader<R> extends Serializable {
        void read(byte[] message, ObjLongConsumer<R> take);
    }

    static final RowFormat<Event> EVENTS = new RowFormat<>(0, EventType.INSTANCE, Event::readAll);

    static final RowFormat<String> JSON = new RowFormat<>(1, Types.STRING, (message, take) -> {
        for (WireReader reader = new WireReader(message); reader.hasMore(); ) {
            long timeMicros = reader.number();
            take.accept(reader.inlineText(), timeMicros);
        }
    });

    /**
     * Many rows with their stamps at a time, for {@code eddyline flink} to merge. Nothing in Flink reads their time.
     */
    static final RowFormat<byte[]> FRAMES = new RowFormat<>(
            2, PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO, (frame, take) -> take.accept(frame, 0));
}
