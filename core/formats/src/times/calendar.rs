//! Which written dates exist, and when they start.

use eddyline_types::time::{Count, SECOND};

use super::written::{Date, Written, full_year};
use crate::settings::DateOrder;

pub(super) const ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];

/// Whether a cell is a date, with or without a time of day. A bare number is not.
pub(crate) fn is_date(cell: &str) -> bool {
    let exists = |date: Date| match date {
        Date::Sure { year, month, day } => midnight(year, month, day).is_some(),
        Date::Unordered(parts) => ORDERS.into_iter().any(|order| midnight_in(order, parts).is_some()),
        Date::Yearless { month, day } => midnight(2000, month, day).is_some(),
    };
    Count::parse(cell).is_none() && Written::parse(cell).and_then(|written| written.date).is_some_and(exists)
}

/// Whether a cell is a time of day alone.
pub(crate) fn is_clock(cell: &str) -> bool {
    let is_iso = matches!(cell.as_bytes(), [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T', ..]);
    !is_iso && cell.contains(':') && Written::parse(cell).is_some_and(|written| written.date.is_none())
}

/// The start of a day in microseconds since 1970, with no zone applied. `None` if there is no such day.
pub(super) fn midnight(year: u32, month: u32, day: u32) -> Option<i64> {
    const EPOCH: jiff::civil::Date = jiff::civil::date(1970, 1, 1);
    let date = jiff::civil::Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(date.duration_since(EPOCH).as_secs() * SECOND)
}

pub(super) fn midnight_in(order: DateOrder, [a, b, c]: [u32; 3]) -> Option<i64> {
    match order {
        DateOrder::Dmy => midnight(full_year(c), b, a),
        DateOrder::Mdy => midnight(full_year(c), a, b),
        DateOrder::Ymd => midnight(full_year(a), b, c),
    }
}

/// Whether digits alone could be a date, as 20260113 and 20260113100000 could.
pub(crate) fn spells_date(cell: &str) -> bool {
    let date = || Written::parse(cell).and_then(|written| written.date);
    matches!(cell.len(), 8 | 12 | 14)
        && cell.bytes().all(|byte| byte.is_ascii_digit())
        && matches!(date(), Some(Date::Sure { year: 1970..2100, month: 1..=12, day: 1..=31 }))
}
