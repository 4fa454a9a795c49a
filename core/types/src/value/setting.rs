//! A parameter's value as files and links spell it: a bare number, truth or string.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Value;
use crate::value::EXACT_INTEGERS;

/// Values by name.
pub type Settings = BTreeMap<String, Setting>;

/// A [`Value`] that is stored as a plain JSON or TOML scalar. A whole number is stored without a fraction.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting(pub Value);

impl From<Value> for Setting {
    fn from(value: Value) -> Setting {
        Setting(value)
    }
}

impl From<f64> for Setting {
    fn from(x: f64) -> Setting {
        Setting(x.into())
    }
}

impl From<bool> for Setting {
    fn from(truth: bool) -> Setting {
        Setting(truth.into())
    }
}

impl From<&str> for Setting {
    fn from(text: &str) -> Setting {
        Setting(text.into())
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Setting {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => to.serialize_unit(),
            Value::Bool(truth) => to.serialize_bool(truth),
            Value::Int(n) => to.serialize_i64(n),
            Value::Float(x) if x.fract() == 0.0 && x.abs() < EXACT_INTEGERS as f64 => to.serialize_i64(x as i64),
            Value::Float(x) => to.serialize_f64(x),
            Value::Interval(us) => Setting::from(crate::time::seconds(us)).serialize(to),
            ref other => to.collect_str(other),
        }
    }
}

impl<'de> Deserialize<'de> for Setting {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Setting, D::Error> {
        from.deserialize_any(Scalar).map(Setting)
    }
}

struct Scalar;

impl Visitor<'_> for Scalar {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, true, false or a string")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_i64<E>(self, n: i64) -> Result<Value, E> {
        Ok(Value::whole(n))
    }

    fn visit_u64<E>(self, n: u64) -> Result<Value, E> {
        Ok(i64::try_from(n).map_or(Value::Float(n as f64), Value::whole))
    }

    /// TOML has no null, so `nan` stands for it, as in data.
    fn visit_f64<E>(self, x: f64) -> Result<Value, E> {
        Ok(x.into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }
}
