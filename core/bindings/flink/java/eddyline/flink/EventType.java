package eddyline.flink;

import java.io.IOException;
import java.lang.reflect.Type;
import java.util.Map;
import org.apache.flink.api.common.serialization.SerializerConfig;
import org.apache.flink.api.common.typeinfo.TypeInfoFactory;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeutils.SimpleTypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.base.TypeSerializerSingleton;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/** Flink's description of {@link Event}, so that it never falls back on Kryo for one. */
public final class EventType extends TypeInformation<Event> {
    private static final long serialVersionUID = 1L;

    /** The only one that is needed. */
    public static final TypeInformation<Event> INSTANCE = new EventType();

    private EventType() {}

    @Override
    public boolean isBasicType() {
        return false;
    }

    @Override
    public boolean isTupleType() {
        return false;
    }

    @Override
    public int getArity() {
        return 1;
    }

    @Override
    public int getTotalFields() {
        return 1;
    }

    @Override
    public Class<Event> getTypeClass() {
        return Event.class;
    }

    @Override
    public boolean isKeyType() {
        return false;
    }

    @Override
    public TypeSerializer<Event> createSerializer(SerializerConfig config) {
        return new Serializer();
    }

    @Override
    public String toString() {
        return "Event";
    }

    @Override
    public boolean equals(Object other) {
        return canEqual(other);
    }

    @Override
    public int hashCode() {
        return toString().hashCode();
    }

    @Override
    public boolean canEqual(Object other) {
        return other instanceof EventType;
    }

    /** For Flink, which makes it by reflection. */
    public static final class Factory extends TypeInfoFactory<Event> {
        @Override
        public TypeInformation<Event> createTypeInfo(Type type, Map<String, TypeInformation<?>> parameters) {
            return INSTANCE;
        }
    }

    /** For Flink, which makes it by reflection. */
    public static final class Snapshot extends SimpleTypeSerializerSnapshot<Event> {
        /** Flink calls this when it reads a savepoint. */
        public Snapshot() {
            super(Serializer::new);
        }
    }

    private static final class Serializer extends TypeSerializerSingleton<Event> {
        private static final long serialVersionUID = 1L;

        @Override
        public boolean isImmutableType() {
            return true;
        }

        @Override
        public Event createInstance() {
            return null;
        }

        @Override
        public Event copy(Event from) {
            return from;
        }

        @Override
        public Event copy(Event from, Event reuse) {
            return from;
        }

        @Override
        public int getLength() {
            return -1;
        }

        @Override
        public void serialize(Event event, DataOutputView target) throws IOException {
            BytePrimitiveArraySerializer.INSTANCE.serialize(event.toMessage(), target);
        }

        @Override
        public Event deserialize(DataInputView source) throws IOException {
            Event[] read = new Event[1];
            byte[] message = BytePrimitiveArraySerializer.INSTANCE.deserialize(source);
            Event.readAll(message, (event, timeMicros) -> read[0] = event);
            return read[0];
        }

        @Override
        public Event deserialize(Event reuse, DataInputView source) throws IOException {
            return deserialize(source);
        }

        @Override
        public void copy(DataInputView source, DataOutputView target) throws IOException {
            BytePrimitiveArraySerializer.INSTANCE.copy(source, target);
        }

        @Override
        public TypeSerializerSnapshot<Event> snapshotConfiguration() {
            return new Snapshot();
        }
    }
}
