//! Finds a time among the words of a line of text.

use std::net::Ipv4Addr;
use std::ops::Range;

use eddyline_types::time::Count;

use super::calendar::is_date;
use super::epoch::RECENT_US;
use super::parser::TimeParser;
use super::written::{Offset, Written};
use crate::settings::TimeUnit;

/// How many words of a line are looked at, and how many of them a date, or what follows a time of day, may take.
const WORDS: usize = 32;
const DATE_WORDS: usize = 4;
const SUFFIX_WORDS: usize = 3;

fn words(line: &str) -> impl Iterator<Item = Range<usize>> {
    let (mut at, is_break) = (0, |c: char| c.is_whitespace() || c.is_control() || "[]()<>\"'=|;".contains(c));
    std::iter::from_fn(move || {
        let mut start = at + line[at..].find(|c| !is_break(c))?;
        // A terminal's colour ends in `m`, with nothing between that and the word.
        while line[at..start].contains('\x1b') {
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
pub(crate) fn time_in_line(line: &str, clock: &TimeParser) -> Option<Range<usize>> {
    match &clock.format {
        Some(format) => [0].into_iter().chain(words(line).map(|word| word.start)).find_map(|start| {
            let (_, length) = format.parse_start(&line[start..])?;
            Some(start..start + length).filter(|time| line.is_char_boundary(time.end))
        }),
        None => written_time(line),
    }
}

/// How long the time is that a line starts with: 0 if there is none.
pub(crate) fn leading_time(line: &str) -> usize {
    // Further on is the payload, which may well have a time of its own.
    let start = &line[..line.find(['{', '[']).unwrap_or(line.len())];
    written_time(start).filter(|time| time.start == 0).map_or(0, |time| time.end)
}

fn written_time(line: &str) -> Option<Range<usize>> {
    let words: smallvec::SmallVec<[Range<usize>; WORDS]> = words(line).collect();
    let word = |place: usize| &line[words[place].clone()];
    let first = words.first()?.start..words[0].start + word(0).trim_end_matches([':', ',']).len();
    let count = Count::parse(&line[first.clone()]);
    if count.and_then(|count| TimeUnit::of(count).micros(count)).is_some_and(|us| RECENT_US.contains(&us)) {
        return Some(first);
    }
    // `10.10.10.10:22` would do as a date and a time of day.
    let is_address = |place: usize| word(place).split(':').next().is_some_and(|host| host.parse::<Ipv4Addr>().is_ok());
    (0..words.len()).filter(|&place| has_clock(word(place)) && !is_address(place)).find_map(|clock| {
        let suffixes = (clock + 1..words.len()).take(SUFFIX_WORDS).take_while(|&place| is_suffix(word(place))).count();
        let starts = |last: usize| (clock.saturating_sub(DATE_WORDS)..=clock).map(move |first| (first, last));
        let mut spans =
            (clock..=clock + suffixes).rev().flat_map(starts).map(|(first, last)| words[first].start..words[last].end);
        spans.find(|span| Written::parse_instant(&line[span.clone()]).is_some() && is_date(&line[span.clone()]))
    })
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
