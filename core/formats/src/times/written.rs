//! Dates and times of day as they are written, before a zone or an order of day and month gives them a meaning.
//!
//! `jiff` has to be told a format, and knows English names alone. Here one pass takes any of them.

use std::ops::Range;

use eddyline_types::time::{DAY, HOUR, MINUTE, SECOND};

use super::heading::is_in;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Date {
    Sure {
        year: u32,
        month: u32,
        day: u32,
    },
    /// Three numbers in an order that they do not show, such as 03/02/26. A year of four digits is the last.
    Unordered([u32; 3]),
    Yearless {
        month: u32,
        day: u32,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Offset {
    #[default]
    Local,
    /// Microseconds ahead of UTC.
    Fixed(i64),
    /// An abbreviation that several zones share, such as `CST`.
    Unclear,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Written {
    pub date: Option<Date>,
    /// Microseconds since midnight.
    pub clock: Option<i64>,
    pub offset: Offset,
}

/// In English, German, French, Spanish, Portuguese, Italian and Dutch. Any start of a name will do if only one month has it.
const MONTHS: [&str; 12] = [
    "january januar jänner janvier enero janeiro gennaio januari",
    "february februar février fevrier febrero fevereiro febbraio februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août aout agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dezembro dicembre",
];

const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const FILLERS: &str = "t at of st nd rd th de um uhr à 年 月 日";

/// Abbreviations with one meaning, in minutes ahead of UTC.
const ZONES: [(&str, i64); 27] = [
    ("z", 0),
    ("utc", 0),
    ("ut", 0),
    ("gmt", 0),
    ("wet", 0),
    ("west", 60),
    ("cet", 60),
    ("mez", 60),
    ("cest", 120),
    ("mesz", 120),
    ("eet", 120),
    ("eest", 180),
    ("msk", 180),
    ("sgt", 480),
    ("hkt", 480),
    ("jst", 540),
    ("kst", 540),
    ("aest", 600),
    ("aedt", 660),
    ("nzst", 720),
    ("nzdt", 780),
    ("edt", -240),
    ("est", -300),
    ("mdt", -360),
    ("mst", -420),
    ("pdt", -420),
    ("pst", -480),
];
const UNCLEAR_ZONES: &str = "cst cdt bst ist ast adt";

pub(super) fn full_year(year: u32) -> u32 {
    match year {
        0..69 => 2000 + year,
        69..100 => 1900 + year,
        _ => year,
    }
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a str,
    /// The date's numbers, each with how many digits it has.
    numbers: smallvec::SmallVec<[(u32, usize); 3]>,
    month: Option<u32>,
    written: Written,
    /// How much text was left after `HH:`, and after the whole time of day.
    left_at_minutes: Option<(usize, usize)>,
}

impl Written {
    /// Reads text that is no period. Also gives the place of what follows `HH:`, which is empty without a time of day.
    pub fn parse_instant(text: &str) -> Option<(Written, Range<usize>)> {
        let mut parser = Parser { rest: text.trim(), ..Parser::default() };
        let mut after_number = false;
        while let Some(c) = parser.rest.chars().next() {
            let before = parser.numbers.len();
            let signs_offset = parser.rest[c.len_utf8()..].starts_with(|c: char| c.is_ascii_digit())
                && parser.written.clock.is_some()
                && (!after_number || parser.has_date());
            match c {
                '0'..='9' => parser.number()?,
                '+' | '-' | '−' if signs_offset => parser.written.offset = Offset::Fixed(offset(&mut parser.rest)?),
                // JavaScript and Java add the zone's name after its offset.
                '(' | '[' if matches!(parser.written.offset, Offset::Fixed(_)) && parser.rest.ends_with([')', ']']) => {
                    break;
                }
                _ if c.is_alphabetic() => parser.word()?,
                _ if c.is_whitespace() || "-/.,:_[]".contains(c) => parser.rest = &parser.rest[c.len_utf8()..],
                _ => return None,
            }
            after_number = parser.numbers.len() > before
                || (parser.month.is_some()
                    && !parser.has_date()
                    && c.is_alphabetic()
                    && parser.written.offset == Offset::Local);
        }
        let end = text.trim_end().len();
        let minutes = parser.left_at_minutes.map_or(0..0, |(before, after)| end - before..end - after);
        Some((parser.finish()?, minutes))
    }

    /// What a word in lower case says about the offset.
    pub fn abbreviation(word: &str) -> Offset {
        match ZONES.iter().find(|(name, _)| word == *name) {
            Some((_, minutes)) => Offset::Fixed(minutes * MINUTE),
            None if is_in(UNCLEAR_ZONES, word) => Offset::Unclear,
            None => Offset::Local,
        }
    }
}

fn take_digits<'a>(rest: &mut &'a str, most: usize) -> &'a str {
    let (digits, after) = rest.split_at(rest.bytes().take(most).take_while(u8::is_ascii_digit).count());
    *rest = after;
    digits
}

/// A number of two digits below `limit`.
#[inline(always)]
pub(super) fn two_digits(limit: u8, tens: u8, ones: u8) -> Option<u8> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10 && tens * 10 + ones < limit).then(|| tens * 10 + ones)
}

/// The whole microseconds in the digits after a decimal mark, and what follows them.
#[inline(always)]
pub(super) fn fraction(mut rest: &[u8]) -> (i64, &[u8]) {
    if let [a @ b'0'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9', after @ ..] = rest
        && !after.first().is_some_and(u8::is_ascii_digit)
    {
        return ([a, b, c].into_iter().fold(0, |millis, digit| millis * 10 + i64::from(digit - b'0')) * 1000, after);
    }
    let mut micros = 0;
    for worth in [100_000, 10_000, 1_000, 100, 10, 1] {
        let [digit @ b'0'..=b'9', after @ ..] = rest else { return (micros, rest) };
        (micros, rest) = (micros + i64::from(digit - b'0') * worth, after);
    }
    (micros, &rest[rest.iter().take_while(|byte| byte.is_ascii_digit()).count()..])
}

/// Reads `+02:00`, `-0500` or `+2`.
pub(super) fn offset(rest: &mut &str) -> Option<i64> {
    let sign = if rest.starts_with('+') { 1 } else { -1 };
    *rest = rest.strip_prefix(['+', '-', '−'])?;
    let digits = take_digits(rest, 4);
    let (hours, mut minutes) = digits.split_at(if digits.len() > 2 { digits.len() - 2 } else { digits.len() });
    if let Some(after) = rest.strip_prefix(':').filter(|_| minutes.is_empty()) {
        *rest = after;
        minutes = Some(take_digits(rest, 2)).filter(|minutes| minutes.len() == 2)?;
    }
    let (hours, minutes) = (hours.parse::<i64>().ok()?, minutes.parse::<i64>().unwrap_or(0));
    (hours <= 18 && minutes < 60).then_some(sign * (hours * HOUR + minutes * MINUTE))
}

impl Parser<'_> {
    fn has_date(&self) -> bool {
        self.numbers.len() + usize::from(self.month.is_some()) == 3
    }

    fn number(&mut self) -> Option<()> {
        let length = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let fresh = self.numbers.is_empty() && self.month.is_none();
        // A camera writes 2026:01:13, and `ctime` puts the clock before the year.
        let before_colon = length <= 2 && self.rest[length..].starts_with(':') && (fresh || self.month.is_some());
        if self.written.clock.is_none() && (self.has_date() || before_colon) {
            return self.clock(length);
        }
        let widths: &[usize] = match length {
            8 | 12 | 14 if fresh => &[4, 2, 2],
            1 | 2 | 4 if !self.has_date() => &[length],
            _ => return None,
        };
        for &width in widths {
            self.numbers.push((take_digits(&mut self.rest, width).parse().ok()?, width));
        }
        Some(())
    }

    /// Reads a time of day that starts with a run of `length` digits.
    fn clock(&mut self, length: usize) -> Option<()> {
        let mut parts = [take_digits(&mut self.rest, 2).parse::<i64>().ok()?, 0, 0];
        let separator = self.rest.chars().next().filter(|c| length <= 2 && ":.-".contains(*c));
        let (mut count, after_hour) = (1, self.rest.len());
        while count < 3 {
            let mut rest = match separator.and_then(|separator| self.rest.strip_prefix(separator)) {
                Some(rest) => rest,
                None if length > 2 * count => self.rest,
                None => break,
            };
            let digits = take_digits(&mut rest, 2);
            if digits.len() < 2 && (separator != Some(':') || digits.is_empty()) {
                return None;
            }
            (parts[count], self.rest) = (digits.parse().ok()?, rest);
            count += 1;
        }
        let mut micros = 0;
        let digits =
            self.rest.strip_prefix(['.', ',', ':']).filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        if let Some(digits) = digits {
            self.rest = Some(digits).filter(|_| count == 3)?;
            (micros, _) = fraction(take_digits(&mut self.rest, usize::MAX).as_bytes());
        }
        self.left_at_minutes = (separator == Some(':') && count > 1).then(|| (after_hour - 1, self.rest.len()));
        let [hour, minute, second] = parts;
        // A leap second counts as the second before it.
        let clock = hour * HOUR + minute * MINUTE + second.min(59) * SECOND + micros;
        self.written.clock = Some(clock);
        (minute < 60 && second <= 60 && clock <= DAY && !self.rest.starts_with(|c: char| c.is_ascii_digit()))
            .then_some(())
    }

    fn word(&mut self) -> Option<()> {
        let dotted = ["a.m", "p.m", "a. m", "p. m"]
            .into_iter()
            .find(|word| self.rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word)));
        let length =
            dotted.map_or_else(|| self.rest.find(|c: char| !c.is_alphabetic()).unwrap_or(self.rest.len()), str::len);
        let word: eddyline_types::Text =
            self.rest[..length].chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase).collect();
        self.rest = &self.rest[length..];
        let starts = |names: &str| {
            word.len() >= 3
                && names.contains(word.as_str())
                && names.split(' ').any(|name| name.starts_with(word.as_str()))
        };
        // Weather stations write `11:50a`. Further on, `a` is Spanish for the `to` of a period.
        let is_short_half =
            (word == "a" || word == "p") && !self.rest.trim_start().starts_with(|c: char| c.is_ascii_digit());
        if word == "am" || word == "pm" || is_short_half {
            let clock = self.written.clock?;
            // `13:00 PM` is needless but clear; `13:00 AM` is neither.
            let afternoon = word.starts_with('p');
            self.written.clock = Some(clock % (12 * HOUR) + if afternoon { 12 * HOUR } else { 0 });
            return (clock < 13 * HOUR || (afternoon && clock < DAY)).then_some(());
        }
        if let offset @ (Offset::Fixed(_) | Offset::Unclear) = Written::abbreviation(&word) {
            if self.written.offset == Offset::Local {
                self.written.offset = offset;
            }
        } else if !is_in(FILLERS, &word) && !starts(WEEKDAYS) {
            let mut months = (1..).zip(MONTHS).filter(|(_, names)| starts(names));
            let (month, _) = months.next().filter(|_| self.month.is_none() && self.numbers.len() < 3)?;
            self.month = Some(month).filter(|_| months.next().is_none());
            self.month?;
        }
        Some(())
    }

    fn finish(self) -> Option<Written> {
        let date = match (self.month, &self.numbers[..]) {
            (None, []) => return self.written.clock.map(|_| self.written),
            (None, &[(year, 4), (month, 1 | 2), (day, 1 | 2)]) => Date::Sure { year, month, day },
            (None, &[(a, 1 | 2), (b, 1 | 2), (c, 2)]) => Date::Unordered([a, b, c]),
            (None, &[(a, 1 | 2), (b, 1 | 2), (c @ 100.., 4)]) => Date::Unordered([a, b, c]),
            (Some(month), &[(year, 4), (day, 1 | 2)] | &[(day, 1 | 2), (year, 4)]) => Date::Sure { year, month, day },
            (Some(month), &[(day, 1 | 2), (year, 2)]) => Date::Sure { year: full_year(year), month, day },
            (Some(month), &[(day, 1 | 2)]) if self.written.clock.is_some() => Date::Yearless { month, day },
            _ => return None,
        };
        Some(Written { date: Some(date), ..self.written })
    }
}
