//! Values as keys: a total order, and a hash that agrees with it.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::{Number, Value};

impl Value {
    fn rank(&self) -> u8 {
        match self {
            Value::Null => 0,
            Value::Bool(_) => 1,
            Value::Int(_) | Value::Float(_) => 2,
            Value::Text(_) => 3,
            Value::Time(_) => 4,
            Value::Interval(_) => 5,
            Value::List(_) => 6,
            Value::Record(_) => 7,
        }
    }
}

impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Value) -> Ordering {
        match (self, other) {
            (Value::Float(x), Value::Float(y)) => Number::Float(*x).compare(Number::Float(*y)),
            (Value::Float(x), Value::Int(n)) => Number::Float(*x).compare(Number::Int(*n)),
            (Value::Int(n), Value::Float(x)) => Number::Int(*n).compare(Number::Float(*x)),
            (Value::Int(a), Value::Int(b))
            | (Value::Time(a), Value::Time(b))
            | (Value::Interval(a), Value::Interval(b)) => a.cmp(b),
            (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
            (Value::Text(a), Value::Text(b)) => a.cmp(b),
            (Value::List(a), Value::List(b)) => a.cmp(b),
            (Value::Record(a), Value::Record(b)) => a.cmp(b),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Value {
    #[inline]
    fn partial_cmp(&self, other: &Value) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Text(a), Value::Text(b)) => a == b,
            _ => self.cmp(other) == Ordering::Equal,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Null => state.write_u8(0),
            Value::Bool(truth) => state.write_u8(1 + u8::from(*truth)),
            // An integer that equals a float converts to it exactly.
            Value::Int(n) => state.write_u64((*n as f64).to_bits()),
            Value::Float(x) => state.write_u64((x + 0.0).to_bits()),
            Value::Text(text) => state.write(text.as_bytes()),
            Value::Time(us) | Value::Interval(us) => state.write_i64(*us),
            Value::List(items) => items.iter().for_each(|item| item.hash(state)),
            Value::Record(fields) => fields.iter().for_each(|(_, value)| value.hash(state)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_sort_null_booleans_numbers_then_text() {
        let sorted: [Value; 8] =
            [Value::Null, false.into(), true.into(), (-1.5).into(), 2.into(), "10".into(), "Z".into(), "a".into()];
        assert!(sorted.windows(2).all(|pair| pair[0] < pair[1]));
    }

    #[test]
    fn integers_and_floats_compare_exactly() {
        assert_eq!(Value::Int(1), Value::Float(1.0));
        assert!(Value::Int((1 << 53) + 1) > Value::Float((1u64 << 53) as f64));
        assert!(Value::Int(i64::MAX) < Value::Float(i64::MAX as f64));
    }
}
