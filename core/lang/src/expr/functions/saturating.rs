//! Arithmetic for the length of a hold, in which a result that is too large stays large.
//!
//! Elsewhere an overflow gives null. A hold of null length fires at once, which is the opposite of what a huge length asks.

use eddyline_types::time::SECOND;
use eddyline_types::value::{Type, Value};

use super::{Function, function};
use crate::expr::{Arithmetic, Env, Expr, cast};

/// In the order of [`Arithmetic`]. A remainder cannot overflow.
static OPERATORS: [Function; 4] = [
    function("saturating +", "", 2..=2, None, "", |args, env| apply(Arithmetic::Add, args, env)),
    function("saturating -", "", 2..=2, None, "", |args, env| apply(Arithmetic::Subtract, args, env)),
    function("saturating *", "", 2..=2, None, "", |args, env| apply(Arithmetic::Multiply, args, env)),
    function("saturating /", "", 2..=2, None, "", |args, env| apply(Arithmetic::Divide, args, env)),
];

static INTERVAL: Function = function("saturating interval", "", 1..=1, None, "", |args, env| {
    match cast(args[0].clone(), Type::Interval, &Env::new(env.zone)) {
        // The conversion to an integer saturates.
        Value::Null => args[0].as_f64().map(|seconds| Value::Interval((seconds * SECOND as f64) as i64)).into(),
        interval => interval,
    }
});

/// A result that does not fit its type becomes a float, which for an interval is in seconds.
fn apply(op: Arithmetic, args: &[Value], env: &Env<'_>) -> Value {
    match (op.apply(&args[0], &args[1], &Env::new(env.zone)), args[0].as_f64().zip(args[1].as_f64())) {
        (Value::Null, Some((x, y))) if y != 0.0 => Value::float(op.on_floats(x, y).clamp(f64::MIN, f64::MAX)),
        (result, _) => result,
    }
}

/// An expression for the same interval, which gives the longest one in place of an overflow.
pub(crate) fn saturating_interval(expr: Expr) -> Expr {
    Expr::Call(&INTERVAL, vec![saturating(expr)])
}

fn saturating(expr: Expr) -> Expr {
    match expr {
        Expr::Arithmetic(op, left, right) if op != Arithmetic::Remainder => {
            Expr::Call(&OPERATORS[op as usize], vec![saturating(*left), saturating(*right)])
        }
        Expr::Cast(inner, Type::Interval) => saturating_interval(*inner),
        Expr::Call(function, args) => Expr::Call(function, args.into_iter().map(saturating).collect()),
        Expr::Case(arms, otherwise) => {
            let arms = arms.into_iter().map(|(condition, result)| (condition, saturating(result)));
            Expr::Case(arms.collect(), saturating(*otherwise).into())
        }
        other => other,
    }
}
