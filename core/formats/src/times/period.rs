//! A period in one cell, as meters and markets write it. Its start is the row's time.

use std::ops::Range;

use eddyline_types::time::{DAY, HOUR, MINUTE};

use super::written::{Offset, Written};

/// What stands between a start and an end.
const BETWEEN: [&str; 11] = ["to", "bis", "tot", "à", " a ", "--", "-", "–", "—", "/", "~"];

impl Written {
    /// Reads a date or a time, or the start of a period.
    pub fn parse(text: &str) -> Option<Written> {
        Written::parse_with_minutes(text).map(|(written, _)| written)
    }

    /// Also gives the place of what follows `HH:` in the time of day, which is empty if there is none.
    pub fn parse_with_minutes(text: &str) -> Option<(Written, Range<usize>)> {
        const LONGEST: usize = 100;
        if text.len() > LONGEST {
            return None;
        }
        let is_period = |written: &Written| matches!(written.offset, Offset::Fixed(..0)) && ends_in_half(text);
        let instant = Written::parse_instant(text).filter(|(written, _)| !is_period(written));
        instant.or_else(|| Some((start(text)?, 0..0)))
    }
}

/// The start of `2026-10-19 00:00 to 2026-10-19 01:00`, `13.01.2026 10:00 - 10:15` or `2026-01-13T10:00Z/PT1H`.
fn start(text: &str) -> Option<Written> {
    // Any cell that is no time comes here, and most are too short or have too few digits to be two times.
    if text.len() < "1:00-2:00".len() || text.bytes().filter(u8::is_ascii_digit).count() < 6 {
        return None;
    }
    // Some exports name the zone, or its two seasons, after the end.
    let text = text.strip_suffix(')').and_then(|text| text.rsplit_once('(')).map_or(text, |(period, _)| period);
    let cuts = text.char_indices().filter(|&(_, c)| !c.is_ascii_digit() && !matches!(c, ':' | '.' | ',' | ';'));
    cuts.skip_while(|&(at, _)| at < 4).find_map(|(at, _)| {
        let between = *BETWEEN.iter().find(|between| text[at..].starts_with(**between))?;
        let (first, last) = (&text[..at], text[at + between.len()..].trim());
        let (start, _) = Written::parse_instant(first)?;
        if between == "/" && last.starts_with('P') && last.parse::<jiff::Span>().is_ok() {
            return Some(start);
        }
        let (end, _) = Written::parse_instant(last)?;
        let is_alike = start.clock.is_some() == end.clock.is_some() && (start.date.is_some() || end.date.is_none());
        let offset = if start.offset == Offset::Local { end.offset } else { start.offset };
        let clock = match (start.clock, end.clock) {
            // In `1:00 - 2:00 PM`, the half of the day is said once.
            (Some(start), Some(end)) if start < 13 * HOUR && names_half(last) && !names_half(first) => [0, 12 * HOUR]
                .map(|half| start % (12 * HOUR) + half)
                .into_iter()
                .min_by_key(|start| (end - start - 1).rem_euclid(DAY)),
            (start, _) => start,
        };
        is_alike.then_some(Written { clock, offset, ..start })
    })
}

fn names_half(text: &str) -> bool {
    let lower = text.to_ascii_lowercase().replace('.', "");
    lower.split(|c: char| !c.is_alphabetic()).any(|word| matches!(word, "a" | "p" | "am" | "pm"))
}

/// Whether a cell ends as `2:00-3:00 PM` does. No offset has a half of the day after it.
fn ends_in_half(text: &str) -> bool {
    text.rsplit_once('-').is_some_and(|(start, end)| start.contains(':') && end.contains(':') && names_half(end))
}

/// A cell such as `10:00-10:15` without its end, and that end. Alone, it could as well be a time and its offset.
pub(super) fn split_tight(cell: &str) -> Option<(&str, i64)> {
    let is_offset = |end: &str| matches!(end.as_bytes(), [b'0'..=b'9', .., b':', _, _]);
    let (start, end) = cell.rsplit_once('-').filter(|(start, end)| start.contains(':') && is_offset(end))?;
    Some((start, Written::parse_instant(end)?.0.clock?))
}

/// Whether a column's cells are such periods: each ends where the next may start, while an offset stays as it is. Or many an end
/// is the offset of no place.
pub(super) fn are_tight<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let span = |cell| {
        let (start, end) = split_tight(cell)?;
        Some((Written::parse_instant(start)?.0.clock?, end))
    };
    let spans: Vec<(i64, i64)> = cells.map_while(span).collect();
    let length = |&(start, end): &(i64, i64)| (end - start).rem_euclid(DAY);
    let steps = || spans.windows(2).filter(|pair| pair[0].1 != pair[1].1);
    let follows = |pair: &&[(i64, i64)]| pair[0].1 % DAY == pair[1].0 || length(&pair[0]) == length(&pair[1]);
    // The clocks change an offset once or twice, and never in most rows.
    let moves_throughout = steps().count() * 2 >= spans.windows(2).filter(|pair| pair[0].0 != pair[1].0).count();
    let is_offset = |end: i64| end < 12 * HOUR && end % (30 * MINUTE) == 0;
    let is_odd = spans.iter().filter(|&&(_, end)| !is_offset(end)).count() * 4 > spans.len();
    is_odd || (moves_throughout && steps().filter(follows).count() * 2 > steps().count())
}
