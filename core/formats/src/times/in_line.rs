//! Finds a time among the words of a line of text.

use std::net::Ipv4Addr;
use std::ops::Range;

use eddyline_types::time::Count;
use smallvec::SmallVec;

use super::calendar::is_date;
use super::epoch::RECENT_US;
use super::parser::TimeParser;
use super::recent::HourCache;
use super::written::{Offset, Written};
use crate::settings::TimeUnit;

/// How many words of a line are looked at, and how many of them a date, or what follows a time of day, may take.
const WORDS: usize = 32;
const DATE_WORDS: usize = 4;
const SUFFIX_WORDS: usize = 3;

#[inline(always)]
fn is_break(c: char) -> bool {
    matches!(c, '\0'..=' ' | '[' | ']' | '(' | ')' | '<' | '>' | '"' | '\'' | '=' | '|' | ';')
        || (c > '~' && (c.is_whitespace() || c.is_control()))
}

fn words(line: &str) -> impl Iterator<Item = Range<usize>> + Clone {
    let mut at = 0;
    std::iter::from_fn(move || {
        let mut start = at + line[at..].find(|c| !is_break(c))?;
        // A terminal's colour ends in `m`, with nothing between that and the word.
        while line[at..start].bytes().any(|byte| byte == 0x1b) {
            at = start + line[start..].find('m')? + 1;
            start = at + line[at..].find(|c| !is_break(c))?;
        }
        at = line[start..].find(is_break).map_or(line.len(), |length| start + length);
        Some(start..at)
    })
    .take(WORDS)
}

/// Where the first time in a line is: one that is written as `--time-format` says, or else a date with a time of day, or
/// a count since 1970 that starts the line.
pub(crate) fn time_in_line(line: &str, clock: &TimeParser, cache: &mut HourCache) -> Option<Range<usize>> {
    match &clock.format {
        Some(format) => [0].into_iter().chain(words(line).map(|word| word.start)).find_map(|start| {
            let (_, length) = format.parse_start(&line[start..])?;
            Some(start..start + length).filter(|time| line.is_char_boundary(time.end))
        }),
        None => written_time(line, cache),
    }
}

/// How long the time is that a line starts with: 0 if there is none.
pub(crate) fn leading_time(line: &str, cache: &mut HourCache) -> usize {
    // Further on is the payload, which may well have a time of its own.
    let start = &line[..memchr::memchr2(b'{', b'[', line.as_bytes()).unwrap_or(line.len())];
    written_time(start, cache).filter(|time| time.start == 0).map_or(0, |time| time.end)
}

fn written_time(line: &str, cache: &mut HourCache) -> Option<Range<usize>> {
    // The time is mostly near the start, so words are cut only as they are needed.
    let (mut later, mut before) = (words(line), SmallVec::<[Range<usize>; WORDS]>::new());
    while let Some(place) = later.next() {
        let word = &line[place.clone()];
        before.push(place.clone());
        if !has_clock(word) {
            let count = word.trim_end_matches([':', ',']);
            if before.len() == 1 && is_recent_count(count) {
                return Some(place.start..place.start + count.len());
            }
            continue;
        }
        // `10.10.10.10:22` would do as a date and a time of day.
        if word.split(':').next().is_some_and(|host| host.parse::<Ipv4Addr>().is_ok()) {
            continue;
        }
        let suffixes = later.clone().take(SUFFIX_WORDS).take_while(|suffix| is_suffix(&line[suffix.clone()]));
        let ends: SmallVec<[usize; SUFFIX_WORDS + 1]> =
            [place.end].into_iter().chain(suffixes.map(|suffix| suffix.end)).collect();
        let starts = &before[before.len().saturating_sub(DATE_WORDS + 1)..];
        let mut spans = ends.iter().rev().flat_map(|&end| starts.iter().map(move |first| first.start..end));
        if let Some(span) = spans.find(|span| is_instant(&line[span.clone()], cache)) {
            return Some(span);
        }
    }
    None
}

fn is_recent_count(word: &str) -> bool {
    let count = Some(word).filter(|word| !word.starts_with(char::is_alphabetic)).and_then(Count::parse);
    count.and_then(|count| TimeUnit::of(count).micros(count)).is_some_and(|us| RECENT_US.contains(&us))
}

/// Whether text is a date that exists, and no period. The cache holds the last that was.
fn is_instant(text: &str, cache: &mut HourCache) -> bool {
    cache.recall(text).is_some()
        || (Written::parse_instant(text).is_some() && is_date(text) && cache.parse(text).is_some())
}

/// A time that was found in a line, and then the same without each further word at its end that could as well start the
/// message: a zone's name, a year, or a half of the day.
pub(crate) fn shortenings(time: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(time), |time| {
        let (rest, last) = time.rsplit_once(char::is_whitespace)?;
        (is_suffix(last) && !last.starts_with(['+', '-']) && rest.split_whitespace().any(has_clock))
            .then(|| rest.trim_end())
    })
}

fn has_clock(word: &str) -> bool {
    word.as_bytes().windows(4).any(|bytes| matches!(bytes, [b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9']))
}

/// Whether a word after a time of day belongs to it. A host named `west` and a reading of `-5` do not.
fn is_suffix(word: &str) -> bool {
    let word = word.trim_end_matches([':', ',']);
    match word.as_bytes() {
        [b'+' | b'-', b'0' | b'1', _, b'0'..=b'4', b'0' | b'5'] | [b'+' | b'-', _, _, b':', _, _] => true,
        [b'1', b'9', _, _] | [b'2', b'0', _, _] | [b'a' | b'p' | b'A' | b'P', b'm' | b'M'] => true,
        letters => {
            letters.len() > 1
                && letters.iter().all(u8::is_ascii_uppercase)
                && Written::abbreviation(&word.to_ascii_lowercase()) != Offset::Local
        }
    }
}
