//! Calendar functions, in the rules' time zone. An argument of another type is cast to a TIMESTAMP.

use eddyline_types::time;
use eddyline_types::value::{Type, Value};
use jiff::ToSpan;
use jiff::civil::DateTime;

use super::{Function, function};
use crate::expr::{Env, cast};

const INTEGER: Option<Type> = Some(Type::Integer);
const TIMESTAMP: Option<Type> = Some(Type::Timestamp);

/// What `date_trunc` takes as its unit.
pub(crate) const TRUNCATIONS: [&str; 7] = ["second", "minute", "hour", "day", "week", "month", "year"];

#[rustfmt::skip]
pub(super) static TABLE: &[Function] = &[
    function("year", "time", 1..=1, INTEGER, "The year.", |args, env| part(args, env, |t| t.year())),
    function("month", "time", 1..=1, INTEGER, "The month, 1 to 12.", |args, env| part(args, env, |t| t.month().into())),
    function("day", "time", 1..=1, INTEGER, "The day of the month.", |args, env| part(args, env, |t| t.day().into())),
    function("hour", "time", 1..=1, INTEGER, "The hour, 0 to 23.", |args, env| part(args, env, |t| t.hour().into())),
    function("minute", "time", 1..=1, INTEGER, "The minute, 0 to 59.", |args, env| part(args, env, |t| t.minute().into())),
    function("second", "time", 1..=1, INTEGER, "The whole second, 0 to 59.", |args, env| part(args, env, |t| t.second().into())),
    function("weekday", "time", 1..=1, INTEGER, "The day of the week, from 1 for Monday to 7 for Sunday.",
        |args, env| part(args, env, |t| t.weekday().to_monday_one_offset().into())),
    function("dayofweek", "time", 1..=1, INTEGER, "The day of the week, from 0 for Sunday to 6 for Saturday.",
        |args, env| part(args, env, |t| t.weekday().to_sunday_zero_offset().into())),
    function("dayofyear", "time", 1..=1, INTEGER, "The day of the year, from 1.", |args, env| part(args, env, |t| t.day_of_year())),
    function("week", "time", 1..=1, INTEGER, "The ISO 8601 week, 1 to 53.", |args, env| part(args, env, |t| t.iso_week_date().week().into())),
    function("date_trunc", "unit, time", 2..=2, TIMESTAMP,
        "The start of the time's 'second', 'minute', 'hour', 'day', 'week', 'month' or 'year'.",
        |args, env| truncate(args, env).map(Value::Time).unwrap_or_default().normalised()),
    function("epoch", "x", 1..=1, Some(Type::Float), "A time as seconds since 1970, or an interval as seconds.",
        |args, env| args[0].as_f64().or_else(|| instant(&args[0], env).map(time::seconds)).into()),
    function("to_timestamp", "x", 1..=1, TIMESTAMP, "ISO 8601 text or a number since 1970, as a time.",
        |args, env| cast(args[0].clone(), Type::Timestamp, env)),
];

pub(crate) fn instant(value: &Value, env: &Env<'_>) -> Option<i64> {
    if let Value::Time(us) = cast(value.clone(), Type::Timestamp, env) { Some(us) } else { None }
}

fn part(args: &[Value], env: &Env<'_>, of: fn(DateTime) -> i16) -> Value {
    instant(&args[0], env).map(|us| i64::from(of(env.zone.civil(us)))).into()
}

fn truncate(args: &[Value], env: &Env<'_>) -> Option<i64> {
    let us = instant(&args[1], env)?;
    let civil = env.zone.civil(us);
    // Within a day, step back from the instant, so that the two occurrences of a repeated hour stay distinct.
    let second = us - us.rem_euclid(time::SECOND);
    let minute = second - i64::from(civil.second()) * time::SECOND;
    let date = match args[0].as_str()?.to_ascii_lowercase().as_str() {
        "second" => return Some(second),
        "minute" => return Some(minute),
        "hour" => return Some(minute - i64::from(civil.minute()) * time::MINUTE),
        "day" => civil.date(),
        "week" => civil.date().checked_sub(civil.weekday().to_monday_zero_offset().days()).ok()?,
        "month" => civil.date().first_of_month(),
        "year" => civil.date().first_of_year(),
        _ => return None,
    };
    env.zone.instant(date.into())
}
