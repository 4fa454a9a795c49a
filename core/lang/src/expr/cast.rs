//! `CAST`, which also brings a value into a declared field. What cannot be converted is null.

use eddyline_types::time;
use eddyline_types::value::{Number, Type, Value};

use super::Env;

pub fn cast(value: Value, to: Type, env: &Env<'_>) -> Value {
    if value.is_null() || value.kind() == to {
        return value;
    }
    let number = || value.as_bool().map(|truth| Number::Int(truth.into())).or_else(|| value.number());
    match to {
        Type::Any => value,
        Type::String => Value::Text(value.printed()),
        Type::Float => number().map(Number::to_f64).into(),
        Type::Integer => match number() {
            Some(Number::Float(x)) => env.fit(truncate(x).map(Value::Int)),
            other => other.into(),
        },
        Type::Boolean => {
            let word = value.as_str().and_then(|text| Value::infer(text.trim_ascii()).as_bool());
            word.or_else(|| value.as_f64().map(|x| x != 0.0)).into()
        }
        Type::Interval => value.as_f64().map_or(Value::Null, |seconds| {
            env.fit(time::round_micros(seconds * time::SECOND as f64).map(Value::Interval))
        }),
        Type::Timestamp => {
            let us = value.as_str().and_then(|text| env.zone.parse(text)).or_else(|| epoch(value.number()?));
            us.map_or(Value::Null, |us| Value::Time(us).normalised())
        }
        // Nothing converts to a list.
        _ => Value::Null,
    }
}

fn truncate(x: f64) -> Option<i64> {
    (i64::MIN as f64..i64::MAX as f64).contains(&x).then_some(x as i64)
}

/// Numbers below 10¹¹ are seconds since 1970; then come milliseconds, microseconds and nanoseconds, in steps of 1,000.
fn epoch(number: Number) -> Option<i64> {
    let x = number.to_f64();
    match (number, x.abs()) {
        (_, ..1e11) => time::round_micros(x * 1e6),
        (_, ..1e14) => time::round_micros(x * 1e3),
        (Number::Int(us), ..1e17) => Some(us),
        (_, ..1e17) => time::round_micros(x),
        (Number::Int(ns), _) => Some(ns.div_euclid(1_000)),
        _ => time::round_micros(x / 1e3),
    }
}
