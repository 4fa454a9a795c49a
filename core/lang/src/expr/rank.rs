//! Which of several values `least`, `greatest`, `min` and `max` pick.

use std::cmp::Ordering;

use eddyline_types::value::Value;
use serde::{Deserialize, Serialize};

/// A value ordered so that the one to pick is greatest: numbers and times beat text, and then the larger or the smaller wins. Text that reads
/// as a number ranks as that number, unless it is ranked `AS_TEXT`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ranked<const MAX: bool, const AS_TEXT: bool>(pub Value);

impl<const MAX: bool, const AS_TEXT: bool> Ord for Ranked<MAX, AS_TEXT> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            // Neither is NaN or -0, so this is the usual order.
            (Value::Float(a), Value::Float(b)) => {
                if MAX {
                    a.total_cmp(b)
                } else {
                    b.total_cmp(a)
                }
            }
            _ => self.cmp_any(other),
        }
    }
}

impl<const MAX: bool, const AS_TEXT: bool> Ranked<MAX, AS_TEXT> {
    fn spelt_number(&self) -> Option<Value> {
        if let (Value::Text(_), false) = (&self.0, AS_TEXT) { self.0.number().map(Value::from) } else { None }
    }

    fn cmp_any(&self, other: &Self) -> Ordering {
        let numbers = (self.spelt_number(), other.spelt_number());
        let (a, b) = (numbers.0.as_ref().unwrap_or(&self.0), numbers.1.as_ref().unwrap_or(&other.0));
        let class = |value: &Value| match value {
            Value::Float(_) | Value::Int(_) | Value::Time(_) | Value::Interval(_) => 2,
            Value::Text(_) => 1,
            _ => 0,
        };
        class(a).cmp(&class(b)).then_with(|| if MAX { a.cmp(b) } else { b.cmp(a) })
    }
}

impl<const MAX: bool, const AS_TEXT: bool> PartialEq for Ranked<MAX, AS_TEXT> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<const MAX: bool, const AS_TEXT: bool> Eq for Ranked<MAX, AS_TEXT> {}

impl<const MAX: bool, const AS_TEXT: bool> PartialOrd for Ranked<MAX, AS_TEXT> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The largest or the smallest of the values that are not null.
pub fn extreme<const MAX: bool, const AS_TEXT: bool>(values: impl Iterator<Item = Value>) -> Value {
    values.filter(|value| !value.is_null()).map(Ranked::<MAX, AS_TEXT>).max().map(|best| best.0).unwrap_or_default()
}
