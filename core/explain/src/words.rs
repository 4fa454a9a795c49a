//! Times, durations, counts and pieces of the rules as they stand in a sentence.

use eddyline_types::data::Stamp;
use eddyline_types::time::{self, Zone};

/// An instant on the zone's clocks, with its date unless that is the date of `near`.
pub(crate) fn instant(us: i64, near: Option<i64>, zone: &Zone) -> String {
    let civil = zone.civil(us);
    if near.is_some_and(|near| zone.civil(near).date() == civil.date()) {
        civil.time().to_string()
    } else {
        format!("{} {}", civil.date(), civil.time())
    }
}

/// Such as `1 h 30 s`.
pub(crate) fn duration(us: i64) -> String {
    let units = [(time::DAY, i64::MAX, "d"), (time::HOUR, time::DAY, "h"), (time::MINUTE, time::HOUR, "min")];
    let whole = units.into_iter().map(|(unit, within, name)| (us % within / unit, name));
    let mut parts: Vec<String> = whole.filter(|&(n, _)| n != 0).map(|(n, name)| format!("{n} {name}")).collect();
    if us % time::MINUTE != 0 || parts.is_empty() {
        parts.push(format!("{} s", eddyline_types::Value::Interval(us % time::MINUTE)));
    }
    parts.join(" ")
}

/// Such as `no rows`, `1 row` and `2 rows`.
pub(crate) fn count(n: u64, noun: &str) -> String {
    match n {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{n} {noun}s"),
    }
}

/// What a row is called: by its event, where one caused it.
pub(crate) fn row_name(stamp: Stamp) -> String {
    stamp.event_number().map_or_else(|| "the row".into(), |number| format!("event {number}"))
}

pub(crate) fn truth(value: Option<bool>) -> &'static str {
    value.map_or("null", |truth| if truth { "true" } else { "false" })
}

/// A piece of the rules on one line. Spaces within a line stay, since they may be part of a string.
pub(crate) fn one_line(text: &str) -> String {
    shortened(&text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" "))
}

pub(crate) fn shortened(text: &str) -> String {
    const MOST_CHARACTERS: usize = 200;
    text.char_indices().nth(MOST_CHARACTERS).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// Words that start with a plain one, as a sentence.
pub(crate) fn sentence(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().iter().map(char::to_ascii_uppercase).chain(letters).chain(['.']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_leave_out_empty_units() {
        let lengths = [0, 1_500, time::HOUR + 30 * time::SECOND, 400 * time::DAY + time::MINUTE];
        assert_eq!(lengths.map(duration), ["0 s", "0.0015 s", "1 h 30 s", "400 d 1 min"]);
    }

    #[test]
    fn an_instant_has_its_date_only_on_another_local_day() {
        let zone = Zone::named("+02:00").unwrap();
        assert_eq!(instant(500_000, Some(21 * time::HOUR), &zone), "02:00:00.5");
        assert_eq!(instant(0, Some(22 * time::HOUR), &zone), "1970-01-01 02:00:00");
    }
}
