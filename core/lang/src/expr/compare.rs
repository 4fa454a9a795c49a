//! Three-valued comparison between values of any types.

use std::cmp::Ordering;

use eddyline_types::time::{self, Zone};
use eddyline_types::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};

impl Comparison {
    #[inline(always)]
    pub fn between<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Equal => a == b,
            NotEqual => a != b,
            Less => a < b,
            LessOrEqual => a <= b,
            Greater => a > b,
            GreaterOrEqual => a >= b,
        }
    }

    pub fn apply(self, left: &Value, right: &Value, zone: &Zone) -> Option<bool> {
        // `'007'` and `'7'` are different identifiers, so only order looks at the numbers that texts spell.
        let order = match (left, right) {
            (Value::Text(_), Value::Text(_))
                if !self.is_equality()
                    && let Some(a) = left.number()
                    && let Some(b) = right.number() =>
            {
                a.compare(b)
            }
            _ => order_as_text(left, right, zone)?,
        };
        Some(self.between(order, Ordering::Equal))
    }

    #[inline]
    pub fn is_equality(self) -> bool {
        matches!(self, Equal | NotEqual)
    }

    /// Equality with a STRING literal.
    pub fn prints_as(value: &Value, literal: &Value, zone: &Zone) -> Option<bool> {
        match (value, literal) {
            (Value::Text(text), Value::Text(literal)) => Some(text == literal),
            (Value::Float(_) | Value::Int(_) | Value::Bool(_), Value::Text(literal)) => {
                Some(value.printed() == *literal)
            }
            _ => Equal.apply(value, literal, zone),
        }
    }

    /// The comparison that is true where this one is false.
    pub fn opposite(self) -> Comparison {
        match self {
            Equal => NotEqual,
            NotEqual => Equal,
            Less => GreaterOrEqual,
            LessOrEqual => Greater,
            Greater => LessOrEqual,
            GreaterOrEqual => Less,
        }
    }
}

/// The order of two values, with two texts by code point.
pub(super) fn order_as_text(left: &Value, right: &Value, zone: &Zone) -> Option<Ordering> {
    use Value::{Bool, Interval, List, Record, Text, Time};
    match (left, right) {
        (Text(_), Text(_))
        | (Bool(_), Bool(_))
        | (Time(_), Time(_))
        | (Interval(_), Interval(_))
        | (List(_), List(_))
        | (Record(_), Record(_)) => Some(left.cmp(right)),
        (Time(a), Text(text)) if let Some(b) = zone.parse(text) => Some(a.cmp(&b)),
        (Text(text), Time(b)) if let Some(a) = zone.parse(text) => Some(a.cmp(b)),
        _ => Some(left.number()?.compare(right.number()?)),
    }
}

/// A key that is the same for any two values that `=` finds equal, so that an index can narrow a search. Unequal values
/// may share one, as `'007'` and `'7'` do, so what the index finds must still be tested.
pub fn equality_class(value: Value, zone: &Zone) -> Value {
    match &value {
        Value::Text(text) if let Some(us) = zone.parse(text) => Value::float(time::seconds(us)),
        _ => value.number().map_or(value, Value::from),
    }
}
