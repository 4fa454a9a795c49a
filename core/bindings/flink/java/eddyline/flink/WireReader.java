package eddyline.flink;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Reads a message. See {@link Wire}. */
final class WireReader {
    private final byte[] message;
    private final String[] texts;
    private int position;

    WireReader(byte[] message) {
        this.message = message;
        texts = new String[count()];
        for (int text = 0; text < texts.length; text++) {
            texts[text] = inlineText();
        }
    }

    boolean hasMore() {
        return position < message.length;
    }

    byte tag() {
        return message[position++];
    }

    int count() {
        position += 4;
        return (int) Wire.INTS.get(message, position - 4);
    }

    long number() {
        position += 8;
        return (long) Wire.LONGS.get(message, position - 8);
    }

    String text() {
        return texts[count()];
    }

    /** A text that stands in the body itself, as bytes. */
    String inlineText() {
        int length = count();
        position += length;
        return new String(message, position - length, length, StandardCharsets.UTF_8);
    }

    long[] integers(int count) {
        long base = number();
        int shift = tag(), width = tag();
        long[] integers = new long[count];
        for (int at = 0, from = position; at < count; at++, from += width) {
            long offset = switch (width) {
                case 1 -> Byte.toUnsignedLong(message[from]);
                case 2 -> (char) Wire.CHARS.get(message, from);
                case 4 -> Integer.toUnsignedLong((int) Wire.INTS.get(message, from));
                default -> (long) Wire.LONGS.get(message, from);
            };
            integers[at] = base + (offset << shift);
        }
        position += width * count;
        return integers;
    }

    /** A {@code double[]} with NaN for null, or else an {@code Object[]}. */
    Object column(int count) {
        byte kind = tag();
        if (kind == Wire.FLOATS) {
            double[] floats = new double[count];
            ByteBuffer.wrap(message, position, 8 * count).order(ByteOrder.LITTLE_ENDIAN).asDoubleBuffer().get(floats);
            position += 8 * count;
            return floats;
        }
        Object[] values = new Object[count];
        long[] positions = kind == Wire.TEXTS ? integers(count) : null;
        for (int row = 0; row < count; row++) {
            values[row] = positions == null ? value() : texts[(int) positions[row]];
        }
        return values;
    }

    /** A value that is a list of texts. */
    List<String> texts() {
        return ((List<?>) value()).stream().map(String.class::cast).toList();
    }

    Object value() {
        byte tag = tag();
        return switch (tag) {
            case Wire.FLOAT -> Double.longBitsToDouble(number());
            case Wire.TEXT -> text();
            case Wire.NULL -> null;
            case Wire.FALSE, Wire.TRUE -> tag == Wire.TRUE;
            case Wire.INT -> number();
            case Wire.TIME -> Wire.instant(number());
            case Wire.INTERVAL -> Duration.of(number(), ChronoUnit.MICROS);
            case Wire.LIST -> list();
            case Wire.RECORD -> record();
            default -> throw new EddylineException("a value has the unknown tag " + tag);
        };
    }

    private List<Object> list() {
        List<Object> items = new ArrayList<>();
        for (int left = count(); left > 0; left--) {
            items.add(value());
        }
        return Collections.unmodifiableList(items);
    }

    private Map<String, Object> record() {
        Map<String, Object> fields = new LinkedHashMap<>();
        for (int left = count(); left > 0; left--) {
            fields.put(text(), value());
        }
        return Collections.unmodifiableMap(fields);
    }
}
