package eddyline.flink;

import java.util.Arrays;

/** One field of the events of a batch. */
final class FieldColumn {
    /**
     * The kinds of cell. A cell holds the bits of a double, or a position among the message's texts or in {@link
     * #others}.
     */
    static final byte FLOAT = 1, TEXT = 2, OTHER = 4;

    final String name;

    /** The field that was set after this one last time, and so most likely is again. */
    FieldColumn next;

    private long[] cells = new long[1];
    private byte[] kinds = new byte[1];
    private byte[][] others;
    private int length, count, kindsSeen;

    FieldColumn(String name) {
        this.name = name;
    }

    boolean isEmpty() {
        return count == 0;
    }

    /** Does nothing if the row has a value. Rows that are skipped are null. */
    void set(int row, byte kind, long cell) {
        if (row < length) {
            return;
        }
        if (row >= cells.length) {
            cells = Arrays.copyOf(cells, 2 * row);
            kinds = Arrays.copyOf(kinds, 2 * row);
        }
        cells[row] = cell;
        kinds[row] = kind;
        kindsSeen |= kind;
        length = row + 1;
        count++;
    }

    /** Sets a row to a value that is encoded already, since the object that it came from may be reused. */
    void set(int row, byte[] encoded) {
        if (row >= length) {
            set(row, OTHER, row);
            if (others == null || others.length <= row) {
                others = others == null ? new byte[cells.length][] : Arrays.copyOf(others, cells.length);
            }
            others[row] = encoded;
        }
    }

    /** Writes the column, and empties it. */
    void moveTo(WireWriter out, int rows) {
        if (count == rows && kindsSeen == FLOAT) {
            out.tag(Wire.FLOATS).numbers(cells, rows);
        } else if (count == rows && kindsSeen == TEXT) {
            out.tag(Wire.TEXTS).integers(cells, rows);
        } else {
            out.tag(Wire.VALUES);
            for (int row = 0; row < rows; row++) {
                switch (row < length ? kinds[row] : 0) {
                    case FLOAT -> out.tag(Wire.FLOAT).number(cells[row]);
                    case TEXT -> out.tag(Wire.TEXT).count((int) cells[row]);
                    case OTHER -> out.raw(others[row]);
                    default -> out.tag(Wire.NULL);
                }
            }
        }
        Arrays.fill(kinds, 0, length, (byte) 0);
        others = null;
        length = count = kindsSeen = 0;
    }
}
