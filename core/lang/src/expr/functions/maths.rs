//! Maths functions, through `libm` so that every runtime gives the same bits.

use eddyline_types::value::{EXACT_INTEGERS, Number, Type, Value};

use super::general::negate;
use super::{Function, function};
use crate::expr::{Arithmetic, Env};

const FLOAT: Option<Type> = Some(Type::Float);
const ANY: Option<Type> = Some(Type::Any);

#[rustfmt::skip]
pub(super) static TABLE: &[Function] = &[
    function("abs", "x", 1..=1, ANY, "The size of a number or an interval.", abs),
    function("sign", "x", 1..=1, Some(Type::Integer), "-1, 0 or 1.",
        |args, _| args[0].number().map(|x| x.compare(Number::Int(0)) as i64).into()),
    function("round", "x[, digits]", 1..=2, ANY, "The nearest number with so many decimals. Halves go away from zero.",
        |args, env| to_digits(args, env, libm::round, |rest, step| rest.abs() * 2 >= step)),
    function("trunc", "x[, digits]", 1..=2, ANY, "x cut to so many decimals, towards zero.",
        |args, env| to_digits(args, env, libm::trunc, |_, _| false)),
    function("floor", "x", 1..=1, ANY, "The greatest whole number that is not above x.", |args, _| to_whole(args, libm::floor)),
    function("ceil", "x", 1..=1, ANY, "The least whole number that is not below x.", |args, _| to_whole(args, libm::ceil)),
    function("mod", "x, y", 2..=2, ANY, "The remainder of x / y, with the sign of x.",
        |args, env| Arithmetic::Remainder.apply(&args[0], &args[1], env)),
    function("sqrt", "x", 1..=1, FLOAT, "The square root.", |args, _| unary(args, f64::sqrt)),
    function("power", "x, y", 2..=2, FLOAT, "x to the power of y.", |args, _| binary(args, libm::pow)),
    function("exp", "x", 1..=1, FLOAT, "e to the power of x.", |args, _| unary(args, libm::exp)),
    function("ln", "x", 1..=1, FLOAT, "The natural logarithm.", |args, _| unary(args, libm::log)),
    function("log10", "x", 1..=1, FLOAT, "The logarithm to base 10.", |args, _| unary(args, libm::log10)),
    function("log2", "x", 1..=1, FLOAT, "The logarithm to base 2.", |args, _| unary(args, libm::log2)),
    function("log", "x[, y]", 1..=2, FLOAT, "The logarithm of x to base 10, or that of y to base x.",
        |args, _| match args.len() {
            1 => unary(args, libm::log10),
            _ => binary(args, |base, x| if base > 0.0 { libm::log10(x) / libm::log10(base) } else { f64::NAN }),
        }),
    function("pi", "", 0..=0, FLOAT, "π.", |_, _| std::f64::consts::PI.into()),
    function("sin", "x", 1..=1, FLOAT, "The sine of x radians.", |args, _| unary(args, libm::sin)),
    function("cos", "x", 1..=1, FLOAT, "The cosine of x radians.", |args, _| unary(args, libm::cos)),
    function("tan", "x", 1..=1, FLOAT, "The tangent of x radians.", |args, _| unary(args, libm::tan)),
    function("asin", "x", 1..=1, FLOAT, "The arcsine, in radians.", |args, _| unary(args, libm::asin)),
    function("acos", "x", 1..=1, FLOAT, "The arccosine, in radians.", |args, _| unary(args, libm::acos)),
    function("atan", "x", 1..=1, FLOAT, "The arctangent, in radians.", |args, _| unary(args, libm::atan)),
    function("atan2", "y, x", 2..=2, FLOAT, "The angle of the point (x, y), in radians.", |args, _| binary(args, libm::atan2)),
    function("degrees", "x", 1..=1, FLOAT, "Radians as degrees.", |args, _| unary(args, f64::to_degrees)),
    function("radians", "x", 1..=1, FLOAT, "Degrees as radians.", |args, _| unary(args, f64::to_radians)),
];

fn unary(args: &[Value], f: fn(f64) -> f64) -> Value {
    args[0].as_f64().map(f).into()
}

fn binary(args: &[Value], f: fn(f64, f64) -> f64) -> Value {
    args[0].as_f64().zip(args[1].as_f64()).map(|(x, y)| f(x, y)).into()
}

fn abs(args: &[Value], env: &Env<'_>) -> Value {
    match (&args[0], args[0].number()) {
        (_, Some(x)) if x.to_f64() < 0.0 => negate(args, env),
        (Value::Interval(us), _) => Value::Interval(*us),
        (_, number) => number.into(),
    }
}

fn to_whole(args: &[Value], f: fn(f64) -> f64) -> Value {
    match args[0].number() {
        Some(Number::Float(x)) => f(x).into(),
        other => other.into(),
    }
}

/// `whole` rounds a float. For an integer, `away` says from the remainder and the step whether to move away from zero.
fn to_digits(args: &[Value], env: &Env<'_>, whole: fn(f64) -> f64, away: fn(i128, i128) -> bool) -> Value {
    let (Some(x), Some(digits)) = (args[0].number(), args.get(1).map_or(Some(0.0), Value::as_f64)) else {
        return Value::Null;
    };
    let digits = libm::trunc(digits).clamp(-308.0, 308.0);
    let scale = libm::pow(10.0, digits.abs());
    match x {
        Number::Int(n) if digits >= 0.0 => Value::Int(n),
        Number::Int(n) => {
            let (n, step) = (i128::from(n), 10_i128.pow(digits.abs().min(20.0) as u32));
            let rounded = n - n % step + if away(n % step, step) { n.signum() * step } else { 0 };
            env.fit(i64::try_from(rounded).ok().map(Value::Int))
        }
        Number::Float(x) if digits < 0.0 => (whole(x / scale) * scale).into(),
        // The float has no precision at that digit, or is already rounded to it.
        Number::Float(x) if (x * scale).abs() >= EXACT_INTEGERS as f64 || libm::round(x * scale) / scale == x => {
            x.into()
        }
        Number::Float(x) => (whole(x * scale) / scale).into(),
    }
}
