package eddyline.flink;

import java.io.Serializable;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeutils.CompositeType;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.api.java.typeutils.PojoField;
import org.apache.flink.api.java.typeutils.PojoTypeInfo;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/**
 * The mapper that a DataStream's type gives: each field of a POJO, a record, a tuple, a Row, a Map or an {@link Event}.
 */
final class TypeMapper<T> implements EventMapper<T> {
    private static final long serialVersionUID = 1L;

    /** Reads one field of an element. */
    private interface Getter extends Serializable {
        Object get(Object element) throws ReflectiveOperationException;
    }

    private final String[] names;
    private final Getter[] getters;

    private TypeMapper(CompositeType<?> type) {
        names = type.getFieldNames();
        getters = new Getter[names.length];
        for (int position = 0; position < names.length; position++) {
            Getter getter = getter(type, position);
            // A nested POJO has no other way to list its fields.
            if (type.getTypeAt(position) instanceof PojoTypeInfo<?> inner) {
                TypeMapper<?> nested = new TypeMapper<>(inner);
                getters[position] = element -> nested.toMap(getter.get(element));
            } else {
                getters[position] = getter;
            }
        }
    }

    static <T> EventMapper<T> of(TypeInformation<T> type) {
        Class<T> elements = type.getTypeClass();
        if (type instanceof CompositeType<T> composite
                && (type instanceof PojoTypeInfo || Tuple.class.isAssignableFrom(elements) || elements == Row.class)) {
            return new TypeMapper<>(composite);
        } else if (elements == Row.class) {
            return (row, event) -> added((Row) row).getFieldNames(true)
                    .forEach(it -> event.set(it, ((Row) row).getField(it)));
        } else if (Map.class.isAssignableFrom(elements)) {
            return (map, event) -> ((Map<?, ?>) map).forEach((name, value) -> event.set(String.valueOf(name), value));
        } else if (elements == Event.class) {
            return (row, event) -> ((Event) row).fields().forEach(event.timeMicros(((Event) row).timeMicros())::set);
        }
        throw new IllegalArgumentException("the type " + type + " does not list its fields, so pass an EventMapper");
    }

    /** The fields that every event of a mapper has, or null if only the events can tell. */
    static List<String> fieldsOf(EventMapper<?> mapper) {
        return mapper instanceof TypeMapper<?> typed ? List.of(typed.names) : null;
    }

    private static Getter getter(CompositeType<?> type, int position) {
        if (type instanceof PojoTypeInfo<?> pojo) {
            PojoField own = pojo.getPojoFieldAt(position);
            // Flink makes even a private field accessible as it deserialises this.
            return element -> own.getField().get(element);
        } else if (type.getTypeClass() == Row.class) {
            String name = type.getFieldNames()[position];
            // A Row is filled either by name or by position, and cannot be read in the other way.
            return element -> {
                Row row = added((Row) element);
                return row.getFieldNames(false) == null ? row.getField(position) : row.getField(name);
            };
        }
        return element -> ((Tuple) element).getField(position);
    }

    private static Row added(Row row) {
        if (row.getKind() != RowKind.INSERT) {
            throw new EddylineException(
                    "an input has a row of the kind " + row.getKind() + ", and events can only be added");
        }
        return row;
    }

    private Map<String, Object> toMap(Object element) throws ReflectiveOperationException {
        if (element == null) {
            return null;
        }
        Map<String, Object> fields = new LinkedHashMap<>();
        for (int position = 0; position < names.length; position++) {
            fields.put(names[position], getters[position].get(element));
        }
        return fields;
    }

    @Override
    public void write(T element, EventWriter event) throws ReflectiveOperationException {
        for (int position = 0; position < names.length; position++) {
            event.set(names[position], getters[position].get(element));
        }
    }
}
