package eddyline.flink;

import java.util.ArrayList;
import java.util.List;

/**
 * Compiled rules, as {@code planning.rs} describes them.
 *
 * @param bytes what native code needs in order to run them
 * @param notes warnings about the rules, and the stages that run in one task
 * @param stages each after the one that it reads
 */
record Job(byte[] bytes, List<String> inputs, List<String> tables, List<String> outputs, List<String> notes,
        List<Stage> stages) {
    /** What a stage reads if it reads no other stage. */
    static final int EVENTS = -1;

    record Stage(int number, String description, int upstream, boolean isSingle, List<String> tables) {}

    static Job of(byte[] bytes) {
        WireReader reader = new WireReader(Native.LIBRARY.ask(Native.Request.DESCRIBE, bytes));
        Job job = new Job(bytes, reader.texts(), reader.texts(), reader.texts(), reader.texts(), new ArrayList<>());
        for (int number = 0, count = reader.count(); number < count; number++) {
            job.stages.add(new Stage(number, reader.text(), (int) reader.number(), reader.tag() != 0, reader.texts()));
        }
        return job;
    }

    /** The one of some names that is this one, in any case. */
    static String find(String name, List<String> names, String kind) {
        return names.stream().filter(name::equalsIgnoreCase).findFirst().orElseThrow(() ->
                new IllegalArgumentException("the rules have no " + kind + " `" + name + "`; they have " + names));
    }
}
