package eddyline.flink;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.time.Instant;

/**
 * The encoding of the messages to and from native code, which {@code wire/mod.rs} describes: a list of texts, and a
 * body in which each text is its position in that list.
 */
final class Wire {
    static final byte NULL = 0, FALSE = 1, TRUE = 2, INT = 3, FLOAT = 4, TEXT = 5;
    static final byte TIME = 6, INTERVAL = 7, LIST = 8, RECORD = 9;

    /** The kinds of column. */
    static final byte FLOATS = 0, TEXTS = 1, VALUES = 2;

    static final VarHandle CHARS = MethodHandles.byteArrayViewVarHandle(char[].class, ByteOrder.LITTLE_ENDIAN);
    static final VarHandle INTS = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);
    static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    private Wire() {}

    /** A time that is too far for a long gives the nearest that is not. Native code refuses either. */
    static long micros(long millis) {
        return Math.max(Long.MIN_VALUE / 1000, Math.min(Long.MAX_VALUE / 1000, millis)) * 1000;
    }

    static long micros(long seconds, int nanos) {
        long most = Long.MAX_VALUE / 1_000_000 - 1;
        return Math.max(-most, Math.min(most, seconds)) * 1_000_000 + nanos / 1000;
    }

    static Instant instant(long micros) {
        return Instant.ofEpochSecond(Math.floorDiv(micros, 1_000_000), Math.floorMod(micros, 1_000_000) * 1000L);
    }
}
