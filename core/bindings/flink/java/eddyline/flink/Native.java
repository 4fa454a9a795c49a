package eddyline.flink;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** An intake or a worker in the native library. {@code tasks.rs} serves its requests. */
final class Native implements AutoCloseable {
    /** In the order of {@code tasks.rs}. */
    enum Request {
        COMPILE, DESCRIBE, OPEN_INTAKE, OPEN_WORKER, CLOSE, EVENTS, STORED_EVENTS, ANNOUNCE, PACKET, TABLE_ROW,
        COMPLETE_TABLES, ADVANCE, END, STEP, SAVE, TAKE_KEY_GROUP, PUT_KEY_GROUP, RESTORE
    }

    /** In the order of {@code reply.rs}. */
    enum Part { FAILURE, ANSWER, PACKET, ROWS, LATE, MORE }

    /** Takes the parts of a reply. Only a packet has a stage and a task. */
    interface Listener {
        void take(Part part, int stage, int task, byte[] bytes);
    }

    static final byte[] NOTHING = {};

    /** For the requests that are to no task. */
    static final Native LIBRARY = new Native(0);

    private static final Part[] PARTS = Part.values();
    private static boolean isLoaded;

    private final long handle;

    private Native(long handle) {
        this.handle = handle;
    }

    private static native byte[] call(long handle, int request, byte[] message);

    static Native open(Request request, byte[] message) {
        return new Native(LIBRARY.askLong(request, message));
    }

    /**
     * Each job has a class loader of its own, and the JVM lets only one of those load a file. So each loads a copy.
     * This is no static initialiser, whose failure would hide its reason from later calls.
     */
    private static synchronized void load() {
        if (isLoaded) {
            return;
        }
        String name = System.mapLibraryName("eddyline_flink");
        String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
        try (InputStream library = Native.class.getResourceAsStream("native/" + platform + "/" + name)) {
            if (library == null) {
                throw new EddylineException(
                        "this jar has no native library for " + platform + "; build it on such a machine");
            }
            Path folder = Files.createTempDirectory("eddyline");
            Path file = folder.resolve(name);
            try {
                Files.copy(library, file);
                System.load(file.toString());
            } finally {
                Files.deleteIfExists(file);
                Files.delete(folder);
            }
        } catch (IOException error) {
            throw new UncheckedIOException("cannot unpack Eddyline's native library", error);
        }
        isLoaded = true;
    }

    void send(Request request, byte[] message, Listener listener) {
        if (this == LIBRARY) {
            load();
        }
        byte[] bytes = call(handle, request.ordinal(), message);
        ByteBuffer reply = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
        while (reply.hasRemaining()) {
            Part part = PARTS[reply.getInt()];
            int stage = reply.getInt(), task = reply.getInt(), end = reply.getInt() + reply.position();
            byte[] content = Arrays.copyOfRange(bytes, reply.position(), end);
            reply.position(end);
            if (part == Part.FAILURE) {
                throw new EddylineException(new String(content, StandardCharsets.UTF_8));
            }
            listener.take(part, stage, task, content);
        }
    }

    /** Makes a request whose reply has at most an answer. */
    byte[] ask(Request request, byte[] message) {
        byte[][] answer = {NOTHING};
        send(request, message, (part, stage, task, bytes) -> answer[0] = bytes);
        return answer[0];
    }

    long askLong(Request request, byte[] message) {
        return ByteBuffer.wrap(ask(request, message)).order(ByteOrder.LITTLE_ENDIAN).getLong();
    }

    @Override
    public void close() {
        ask(Request.CLOSE, NOTHING);
    }
}
