//! Reads a struct of numbers, truth values and text without writing it out. Each field has the value that its JSON has.

use eddyline_types::{Batch, Value};
use serde::ser::{self, Impossible, Serialize, SerializeStruct, Serializer};

/// The event is of another shape, or could not be serialised. Its JSON shows which.
#[derive(Debug, thiserror::Error)]
#[error("it is not a flat struct")]
pub(super) struct NotFlat;

impl ser::Error for NotFlat {
    fn custom<T>(_: T) -> NotFlat {
        NotFlat
    }
}

/// With a batch, it sets the fields of that batch's last event from a struct. Without, it gives the value of one field.
pub(super) struct Flat<'a>(pub Option<&'a mut Batch>);

impl Flat<'_> {
    #[inline(always)]
    fn field(self, value: Value) -> Result<Value, NotFlat> {
        if self.0.is_none() { Ok(value) } else { Err(NotFlat) }
    }
}

macro_rules! convert {
    ($($method:ident($($argument:ident: $type:ty),*) => $value:expr;)*) => {$(
        #[inline]
        fn $method(self, $($argument: $type),*) -> Result<Value, NotFlat> {
            self.field($value)
        }
    )*};
}

macro_rules! refuse {
    ($($method:ident($($type:ty),*) -> $result:ty;)*) => {$(
        fn $method(self, $(_: $type),*) -> Result<$result, NotFlat> {
            Err(NotFlat)
        }
    )*};
}

type Never = Impossible<Value, NotFlat>;
type Name = &'static str;

impl Serializer for Flat<'_> {
    type Ok = Value;
    type Error = NotFlat;
    type SerializeStruct = Self;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStructVariant = Never;

    convert! {
        serialize_bool(truth: bool) => Value::Bool(truth);
        serialize_i8(n: i8) => Value::whole(n.into());
        serialize_i16(n: i16) => Value::whole(n.into());
        serialize_i32(n: i32) => Value::whole(n.into());
        serialize_i64(n: i64) => Value::whole(n);
        serialize_u8(n: u8) => Value::whole(n.into());
        serialize_u16(n: u16) => Value::whole(n.into());
        serialize_u32(n: u32) => Value::whole(n.into());
        serialize_u64(n: u64) => Value::whole(n.try_into().map_err(|_| NotFlat)?);
        serialize_f32(x: f32) => Value::infer(zmij::Buffer::new().format(x));
        serialize_f64(x: f64) => Value::float(x);
        serialize_str(text: &str) => text.into();
        serialize_none() => Value::Null;
        serialize_unit() => Value::Null;
        serialize_unit_variant(_kind: Name, _position: u32, variant: Name) => variant.into();
    }

    refuse! {
        serialize_char(char) -> Value;
        serialize_bytes(&[u8]) -> Value;
        serialize_unit_struct(Name) -> Value;
        serialize_seq(Option<usize>) -> Never;
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(Name, usize) -> Never;
        serialize_tuple_variant(Name, u32, Name, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_struct_variant(Name, u32, Name, usize) -> Never;
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, inner: &T) -> Result<Value, NotFlat> {
        inner.serialize(self)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, inner: &T) -> Result<Value, NotFlat> {
        inner.serialize(self)
    }

    fn serialize_newtype_variant<T: ?Sized>(self, _: Name, _: u32, _: Name, _: &T) -> Result<Value, NotFlat> {
        Err(NotFlat)
    }

    /// `serde_json` marks raw JSON as a struct whose name starts with `$`.
    #[inline]
    fn serialize_struct(self, name: Name, _: usize) -> Result<Self, NotFlat> {
        if self.0.is_some() && !name.starts_with('$') { Ok(self) } else { Err(NotFlat) }
    }
}

impl SerializeStruct for Flat<'_> {
    type Ok = Value;
    type Error = NotFlat;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: Name, field: &T) -> Result<(), NotFlat> {
        self.0.as_mut().ok_or(NotFlat)?.set(name, field.serialize(Flat(None))?);
        Ok(())
    }

    #[inline]
    fn end(self) -> Result<Value, NotFlat> {
        Ok(Value::Null)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Single;
    use super::*;

    #[derive(serde::Serialize)]
    enum State {
        Idle,
    }

    #[derive(serde::Serialize)]
    struct Celsius(f32);

    #[derive(serde::Serialize)]
    struct Event<T> {
        first: &'static str,
        field: T,
    }

    /// Checks that the field has the value of its JSON, and gives whether it was read without that.
    fn is_flat(field: impl Serialize) -> bool {
        let (event, mut single) = (Event { first: "7", field }, Single::default());
        let json: serde_json::Value = serde_json::from_str(&serde_json::to_string(&event).unwrap()).unwrap();
        let fields = |batch: &Batch| format!("{:?}", Vec::from_iter(batch.fields(0)));
        assert_eq!(fields(single.write("", 0, &event).unwrap()), fields(single.write("", 0, &json).unwrap()));
        event.serialize(Flat(Some(Batch::new().event(0)))).is_ok()
    }

    #[test]
    fn a_field_has_the_value_of_its_json() {
        assert!([-0.0, 0.1, 1e16, 2e300, f64::NAN, f64::INFINITY].into_iter().all(is_flat));
        assert!([20.1, -0.0, 1e16, 3e38, 1e-45, f32::NAN].map(Celsius).into_iter().all(is_flat));
        assert!([-7, 1 << 53, (1 << 53) + 1, i64::MIN].into_iter().all(is_flat));
        assert!(is_flat(true) && is_flat(State::Idle) && is_flat(None::<u8>) && is_flat(Some("a \"b\"")));
        assert!(!is_flat(u64::MAX) && !is_flat([1, 2]) && !is_flat(Event { first: "", field: 'c' }));
    }
}
