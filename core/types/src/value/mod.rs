//! The values that events carry and rules compute.

mod key;
mod packed;
mod print;
mod read;
mod setting;
mod text;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use packed::Packed;
pub(crate) use print::write_json_time;
pub use print::{Json, write_float, write_integer, write_json, write_json_string};
pub use read::{hex, is_plain_word, short_decimal, short_decimal_at, value_of_digits};
pub use setting::{Setting, Settings};
pub use text::Text;

use crate::time;

/// The largest magnitude up to which every integer is also a float.
pub const EXACT_INTEGERS: u64 = 1 << 53;

/// One field of an event or of a result.
///
/// `==`, ordering and hashing treat values as keys: `Int(1)` equals `Float(1.0)`, null equals null, and the order is
/// null, booleans, numbers, then text by code point. The rule language's `=` is a different, three-valued test.
///
/// It displays as it does in a row, but that text has no quotes. With serde it names its variant: `{"Float":1.5}`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Value {
    /// Missing or undefined.
    #[default]
    Null,
    /// `BOOLEAN`.
    Bool(bool),
    /// `INTEGER`.
    Int(i64),
    /// `FLOAT`. The engine reads NaN and the infinities as null, and -0 as 0.
    Float(f64),
    /// `STRING`.
    Text(Text),
    /// `TIMESTAMP`, in microseconds since 1970 UTC.
    Time(i64),
    /// `INTERVAL`, in microseconds.
    Interval(i64),
    /// A list, such as `collect` gives.
    List(Arc<[Value]>),
    /// A nested event: named values, in order.
    Record(Arc<[(Text, Value)]>),
}

/// A type that a schema can declare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Type {
    /// True or false.
    Boolean,
    /// A signed 64-bit integer.
    Integer,
    /// A finite 64-bit float.
    Float,
    /// Unicode text.
    String,
    /// An instant, to the microsecond.
    Timestamp,
    /// A length of time, to the microsecond.
    Interval,
    /// A list of values.
    List,
    /// Not known before the data arrives.
    Any,
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Type::Boolean => "BOOLEAN",
            Type::Integer => "INTEGER",
            Type::Float => "FLOAT",
            Type::String => "STRING",
            Type::Timestamp => "TIMESTAMP",
            Type::Interval => "INTERVAL",
            Type::List => "LIST",
            Type::Any => "ANY",
        })
    }
}

/// A value as arithmetic sees it. The float is finite.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Number {
    Int(i64),
    Float(f64),
}

impl Number {
    /// The nearest float.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Number::Int(n) => n as f64,
            Number::Float(x) => x,
        }
    }

    /// Compares without rounding either side.
    #[inline]
    pub fn compare(self, other: Number) -> Ordering {
        let floats = |x: f64, y: f64| x.partial_cmp(&y).unwrap_or(Ordering::Equal);
        // Rounding is monotonic, so only a tie between the floats can hide a difference, and then both are whole.
        let mixed = |n: i64, x: f64| floats(n as f64, x).then_with(|| i128::from(n).cmp(&(x as i128)));
        match (self, other) {
            (Number::Float(x), Number::Float(y)) => floats(x, y),
            (Number::Int(m), Number::Int(n)) => m.cmp(&n),
            (Number::Int(n), Number::Float(x)) => mixed(n, x),
            (Number::Float(x), Number::Int(n)) => mixed(n, x).reverse(),
        }
    }
}

impl Value {
    /// A `FLOAT`, or null for NaN and the infinities.
    #[inline]
    pub fn float(x: f64) -> Value {
        // Adding zero turns -0 into 0, so that equal floats print alike.
        if x.is_finite() { Value::Float(x + 0.0) } else { Value::Null }
    }

    /// Whether this is null.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// The value used as a number: text is read as one, and times count as seconds.
    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        self.number().map(Number::to_f64)
    }

    /// The text of a `STRING`.
    pub fn as_str(&self) -> Option<&str> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    /// The truth of a `BOOLEAN`.
    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(truth) = self { Some(*truth) } else { None }
    }

    #[inline]
    #[doc(hidden)]
    pub fn number(&self) -> Option<Number> {
        match self {
            Value::Float(x) => Some(Number::Float(*x)),
            Value::Int(n) => Some(Number::Int(*n)),
            Value::Text(text) => read::number(text),
            Value::Time(us) | Value::Interval(us) => Some(Number::Float(time::seconds(*us))),
            _ => None,
        }
    }

    #[doc(hidden)]
    pub fn kind(&self) -> Type {
        match self {
            Value::Bool(_) => Type::Boolean,
            Value::Int(_) => Type::Integer,
            Value::Float(_) => Type::Float,
            Value::Text(_) => Type::String,
            Value::Time(_) => Type::Timestamp,
            Value::Interval(_) => Type::Interval,
            Value::List(_) => Type::List,
            Value::Null | Value::Record(_) => Type::Any,
        }
    }

    /// The same value within the language's range: no NaN, infinity, -0 or time beyond the calendar, at any depth.
    #[inline(always)]
    #[doc(hidden)]
    pub fn normalised(self) -> Value {
        match self {
            Value::Float(x) => Value::float(x),
            Value::Text(_) => self,
            other => other.normalised_deeply(),
        }
    }

    fn normalised_deeply(self) -> Value {
        match self {
            _ if self.is_normal() => self,
            Value::List(items) => Value::List(items.iter().map(|item| item.clone().normalised()).collect()),
            Value::Record(fields) => {
                Value::Record(fields.iter().map(|(name, value)| (name.clone(), value.clone().normalised())).collect())
            }
            _ => Value::Null,
        }
    }

    fn is_normal(&self) -> bool {
        match self {
            Value::Float(x) => x.is_finite() && x.to_bits() != (-0f64).to_bits(),
            Value::Time(us) => time::RANGE.contains(us),
            Value::List(items) => items.iter().all(Value::is_normal),
            Value::Record(fields) => fields.iter().all(|(_, value)| value.is_normal()),
            _ => true,
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Value {
        Value::Bool(truth)
    }
}

impl From<i64> for Value {
    fn from(n: i64) -> Value {
        Value::Int(n)
    }
}

impl From<f64> for Value {
    #[inline]
    fn from(x: f64) -> Value {
        Value::float(x)
    }
}

impl From<&str> for Value {
    #[inline]
    fn from(text: &str) -> Value {
        Value::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Value {
        Value::Text(text.into())
    }
}

impl From<Number> for Value {
    #[inline]
    fn from(number: Number) -> Value {
        match number {
            Number::Int(n) => Value::Int(n),
            Number::Float(x) => Value::float(x),
        }
    }
}

impl From<Text> for Value {
    #[inline]
    fn from(text: Text) -> Value {
        Value::Text(text)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    #[inline]
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}
