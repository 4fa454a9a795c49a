package eddyline.flink;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The texts of a message. Every key of every event is looked up here, so a small table of recent ones comes first. */
final class TextList {
    private static final int RECENT = 1024;

    private final List<String> texts = new ArrayList<>();
    private final Map<String, Integer> positions = new HashMap<>();

    /** They stay at one slot until there are many texts, since most messages have few. */
    private String[] recent = new String[1];
    private int[] recentPositions = new int[1];

    /** A text that is new goes at the end. */
    int position(String text) {
        int slot = text.hashCode() & (recent.length - 1);
        return text.equals(recent[slot]) ? recentPositions[slot] : lookUp(text);
    }

    private int lookUp(String text) {
        Integer position = positions.putIfAbsent(text, texts.size());
        if (position == null) {
            position = texts.size();
            texts.add(text);
        }
        if (recent.length < RECENT && texts.size() > 8) {
            recent = new String[RECENT];
            recentPositions = new int[RECENT];
        }
        int slot = text.hashCode() & (recent.length - 1);
        recent[slot] = text;
        return recentPositions[slot] = position;
    }

    List<String> all() {
        return texts;
    }

    void clear() {
        texts.clear();
        positions.clear();
        Arrays.fill(recent, null);
    }
}
