package eddyline.flink;

import java.lang.reflect.Array;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.util.Arrays;
import java.util.Collection;
import java.util.Date;
import java.util.Map;
import java.util.Set;
import org.apache.flink.types.Row;

/** Writes one message after another. See {@link Wire}. */
final class WireWriter {
    /** The largest magnitude up to which every integer is also a double. */
    private static final long EXACT_INTEGERS = 1L << 53;

    private static final int DEEPEST = 128;

    private final TextList texts = new TextList();
    private final boolean keepsIntegers;
    private byte[] body = new byte[64];
    private int length;

    /** Unless it keeps integers, they are typed as in a file: as a FLOAT, if that is exact. */
    WireWriter(boolean keepsIntegers) {
        this.keepsIntegers = keepsIntegers;
    }

    WireWriter() {
        this(false);
    }

    static boolean isExactAsDouble(long number) {
        return -EXACT_INTEGERS <= number && number <= EXACT_INTEGERS;
    }

    /** Makes room for some bytes, and gives their position. */
    private int grow(int more) {
        if (length + more > body.length) {
            body = Arrays.copyOf(body, Math.max(length + more, 2 * body.length));
        }
        length += more;
        return length - more;
    }

    WireWriter tag(int tag) {
        int position = grow(1);
        body[position] = (byte) tag;
        return this;
    }

    WireWriter count(int count) {
        int position = grow(4);
        Wire.INTS.set(body, position, count);
        return this;
    }

    WireWriter number(long number) {
        int position = grow(8);
        Wire.LONGS.set(body, position, number);
        return this;
    }

    WireWriter numbers(long[] numbers, int count) {
        int position = grow(8 * count);
        ByteBuffer.wrap(body, position, 8 * count).order(ByteOrder.LITTLE_ENDIAN).asLongBuffer().put(numbers, 0, count);
        return this;
    }

    /** They are not narrowed, since they cross no network. */
    WireWriter integers(long[] integers, int count) {
        return number(0).tag(0).tag(8).numbers(integers, count);
    }

    WireWriter raw(byte[] bytes) {
        int position = grow(bytes.length);
        System.arraycopy(bytes, 0, body, position, bytes.length);
        return this;
    }

    WireWriter bytes(byte[] bytes) {
        return count(bytes.length).raw(bytes);
    }

    WireWriter text(String text) {
        return count(positionOf(text));
    }

    int positionOf(String text) {
        return texts.position(text);
    }

    /** Takes out the body so far, for {@link #raw} to put back. Its texts stay. */
    byte[] takeBody() {
        byte[] taken = Arrays.copyOf(body, length);
        length = 0;
        return taken;
    }

    WireWriter value(double number) {
        return tag(Wire.FLOAT).number(Double.doubleToRawLongBits(number));
    }

    WireWriter value(long number) {
        return isExactAsDouble(number) && !keepsIntegers ? value((double) number) : tag(Wire.INT).number(number);
    }

    WireWriter value(String text) {
        return text == null ? tag(Wire.NULL) : tag(Wire.TEXT).text(text);
    }

    WireWriter value(Object value) {
        if (value instanceof Double number) {
            return value(number.doubleValue());
        }
        return value == null || value instanceof String ? value((String) value) : nested(value, 0);
    }

    private WireWriter nested(Object value, int depth) {
        if (depth > DEEPEST) {
            throw new EddylineException("a value is nested over " + DEEPEST + " deep, or holds itself");
        } else if (value instanceof Long || value instanceof Integer || value instanceof Short || value instanceof Byte
                || (value instanceof BigInteger big && big.bitLength() < Long.SIZE)) {
            return value(((Number) value).longValue());
        } else if (value instanceof Float number) {
            // Widened bit by bit, 0.1f would be above 0.1.
            return value(Double.parseDouble(number.toString()));
        } else if (value instanceof Number number) {
            return value(number.doubleValue());
        } else if (value instanceof Boolean truth) {
            return tag(truth ? Wire.TRUE : Wire.FALSE);
        } else if (instantOf(value) != null) {
            Instant time = instantOf(value);
            return tag(Wire.TIME).number(Wire.micros(time.getEpochSecond(), time.getNano()));
        } else if (value instanceof Duration duration) {
            return tag(Wire.INTERVAL).number(Wire.micros(duration.getSeconds(), duration.getNano()));
        } else if (value instanceof Map<?, ?> fields) {
            tag(Wire.RECORD).count(fields.size());
            fields.forEach((name, field) -> text(String.valueOf(name)).nested(field, depth + 1));
        } else if (value instanceof Row row && row.getFieldNames(true) != null) {
            Set<String> names = row.getFieldNames(true);
            tag(Wire.RECORD).count(names.size());
            names.forEach(name -> text(name).nested(row.getField(name), depth + 1));
        } else if (value instanceof Collection<?> items) {
            tag(Wire.LIST).count(items.size());
            items.forEach(item -> nested(item, depth + 1));
        } else if (value != null && value.getClass().isArray()) {
            tag(Wire.LIST).count(Array.getLength(value));
            for (int item = 0; item < Array.getLength(value); item++) {
                nested(Array.get(value, item), depth + 1);
            }
        } else {
            value(value == null ? null : value.toString());
        }
        return this;
    }

    private static Instant instantOf(Object value) {
        if (value instanceof Instant time) {
            return time;
        } else if (value instanceof OffsetDateTime time) {
            return time.toInstant();
        } else if (value instanceof ZonedDateTime time) {
            return time.toInstant();
        } else if (value instanceof java.sql.Timestamp time) {
            return time.toInstant();
        }
        // The dates and times of java.sql refuse toInstant.
        return value instanceof Date time ? Instant.ofEpochMilli(time.getTime()) : null;
    }

    /** Gives the message, and starts another. */
    byte[] finish() {
        int bodyLength = length;
        count(texts.all().size());
        texts.all().forEach(text -> bytes(text.getBytes(StandardCharsets.UTF_8)));
        // The list was written after the body, and goes before it.
        byte[] message = new byte[length];
        System.arraycopy(body, bodyLength, message, 0, length - bodyLength);
        System.arraycopy(body, 0, message, length - bodyLength, bodyLength);
        texts.clear();
        length = 0;
        return message;
    }
}
