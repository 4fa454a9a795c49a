//! `+ - * / %` on numbers, times and intervals.

use eddyline_types::time;
use eddyline_types::value::{Number, Type, Value};

use super::Env;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

use Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};

impl Arithmetic {
    /// Not finite where the language gives null.
    #[inline(always)]
    pub fn on_floats(self, x: f64, y: f64) -> f64 {
        match self {
            Add => x + y,
            Subtract => x - y,
            Multiply => x * y,
            Divide => x / y,
            Remainder => libm::fmod(x, y),
        }
    }

    /// The result as an integer. `None` after an overflow, which is counted, and for a remainder by zero. Division gives
    /// a float, so it has none either.
    #[inline(always)]
    pub(super) fn checked(self, m: i64, n: i64, env: &Env<'_>) -> Option<i64> {
        let result = match self {
            Add => m.checked_add(n),
            Subtract => m.checked_sub(n),
            Multiply => m.checked_mul(n),
            Remainder if n != 0 => Some(m.wrapping_rem(n)),
            Remainder | Divide => return None,
        };
        if result.is_none() {
            env.count_overflow();
        }
        result
    }

    fn on_integers(self, m: i64, n: i64, wrap: fn(i64) -> Value, env: &Env<'_>) -> Value {
        match self {
            Divide => Value::float(m as f64 / n as f64),
            _ => self.checked(m, n, env).map_or(Value::Null, wrap).normalised(),
        }
    }

    pub fn apply(self, left: &Value, right: &Value, env: &Env<'_>) -> Value {
        use Value::{Interval, Text, Time};
        match (self, left, right) {
            (_, Value::Float(x), Value::Float(y)) => return Value::float(self.on_floats(*x, *y)),
            (Add | Subtract, Time(t), Interval(d)) | (Add, Interval(d), Time(t)) => {
                return self.on_integers(*t, *d, Time, env);
            }
            (Subtract, Time(a), Time(b)) | (Add | Subtract | Divide | Remainder, Interval(a), Interval(b)) => {
                return self.on_integers(*a, *b, Interval, env);
            }
            (Multiply, Interval(d), factor) | (Multiply, factor, Interval(d)) if !is_temporal(factor.kind()) => {
                return match factor.number() {
                    Some(Number::Int(n)) => self.on_integers(*d, n, Interval, env),
                    Some(Number::Float(x)) => env.fit(time::round_micros(*d as f64 * x).map(Interval)),
                    None => Value::Null,
                };
            }
            // Beside a time, text that spells one is one.
            (Add | Subtract, Text(text), Time(_) | Interval(_)) if let Some(us) = env.zone.parse(text) => {
                return self.apply(&Time(us), right, env);
            }
            (Subtract, Time(_), Text(text)) if let Some(us) = env.zone.parse(text) => {
                return self.apply(left, &Time(us), env);
            }
            _ => {}
        }
        match (left.number(), right.number()) {
            (Some(Number::Int(m)), Some(Number::Int(n))) => self.on_integers(m, n, Value::Int, env),
            (Some(x), Some(y)) => Value::float(self.on_floats(x.to_f64(), y.to_f64())),
            _ => Value::Null,
        }
    }

    /// The type of the result, where the operands' types settle it.
    pub fn kind(self, left: Type, right: Type) -> Type {
        use Type::{Float, Integer, Interval, Timestamp};
        match (self, left, right) {
            (Divide, ..) => Float,
            (Add | Subtract, Timestamp, Interval) | (Add, Interval, Timestamp) => Timestamp,
            (Subtract, Timestamp, Timestamp)
            | (Add | Subtract | Remainder, Interval, Interval)
            | (Multiply, Interval, Integer | Float)
            | (Multiply, Integer | Float, Interval) => Interval,
            (_, Integer, Integer) => Integer,
            (_, Integer | Float, Integer | Float) => Float,
            _ => Type::Any,
        }
    }
}

fn is_temporal(kind: Type) -> bool {
    matches!(kind, Type::Timestamp | Type::Interval)
}
