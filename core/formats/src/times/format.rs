//! `--time-format`: times that are written as the user says, in strftime's notation.

use std::borrow::Cow;

use eddyline_types::time::{HOUR, MINUTE, SECOND, Zone};
use eddyline_types::wording::quoted;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::TimeZone;

use super::written::{Date, Offset, Written};
use crate::error::ReadError;

#[derive(Debug)]
pub(super) struct TimeFormat {
    text: String,
    pub has_clock: bool,
}

impl TimeFormat {
    /// Refuses a format that could read no time, by trying it on one that it has written.
    pub fn new(text: &str) -> Result<TimeFormat, ReadError> {
        let afternoon = jiff::civil::date(2026, 1, 13).at(15, 0, 0, 0).to_zoned_datetime(TimeZone::UTC);
        let example = afternoon.and_then(|afternoon| strtime::format(text, &afternoon));
        let format = TimeFormat { text: text.into(), has_clock: false };
        let fault = match example.as_deref().map(|example| format.parse(example)) {
            Ok(Some(Written { date: None, .. })) => {
                "has no date; `--time Date,Time` joins two columns with a space".into()
            }
            Ok(Some(Written { clock: Some(clock), .. })) if clock == 3 * HOUR => "has `%I` and no `%p`".into(),
            Ok(Some(written)) => return Ok(TimeFormat { has_clock: written.clock.is_some(), ..format }),
            Ok(None) => "cannot be read back; a format is such as `%d.%m.%Y %H:%M:%S`".to_owned(),
            Err(error) => format!("is not in strftime's notation: {error}"),
        };
        Err(ReadError::settled_by("time-format", format!("`--time-format` {} {fault}", quoted(text))))
    }

    pub fn parse(&self, cell: &str) -> Option<Written> {
        let cell = &*self.padded(cell);
        self.parse_start(cell).filter(|&(_, length)| length == cell.len()).map(|(written, _)| written)
    }

    /// Loggers write a time of day such as `%H%M` as a number, so `130` is half past one, and not one in the afternoon.
    fn padded<'a>(&self, cell: &'a str) -> Cow<'a, str> {
        let width = [(" %H%M", 4), (" %H%M%S", 6)].into_iter().find(|(end, _)| self.text.ends_with(end));
        match (width, cell.rsplit_once(' ')) {
            (Some((_, width)), Some((date, clock))) if clock.len() < width => format!("{date} {clock:0>width$}").into(),
            _ => cell.into(),
        }
    }

    /// The time that some text starts with, and its length.
    pub fn parse_start(&self, text: &str) -> Option<(Written, usize)> {
        let (format, abbreviated) = self.with_abbreviation(text)?;
        let (mut parts, length) = BrokenDownTime::parse_prefix(&*format, text).ok()?;
        if let Some(instant) = parts.timestamp() {
            let nanoseconds = parts.subsec_nanosecond();
            parts = BrokenDownTime::from(&instant.to_zoned_datetime(TimeZone::UTC));
            parts.set_subsec_nanosecond(nanoseconds).ok()?;
        }
        let sure = |date: jiff::civil::Date| {
            Some(Date::Sure { year: date.year().try_into().ok()?, month: date.month() as u32, day: date.day() as u32 })
        };
        let date = match (parts.to_date(), parts.year(), parts.month(), parts.day()) {
            (Ok(date), ..) => Some(sure(date)?),
            (_, Some(year), Some(month), None) => Some(sure(jiff::civil::Date::new(year, month, 1).ok()?)?),
            (_, None, Some(month), Some(day)) => Some(Date::Yearless { month: month as u32, day: day as u32 }),
            (_, None, None, None) => None,
            _ => return None,
        };
        let clock = if parts.hour().or(parts.minute()).or(parts.second()).is_some() {
            let time = parts.to_time().ok()?;
            let whole = [(time.hour(), HOUR), (time.minute(), MINUTE), (time.second(), SECOND)];
            let micros = i64::from(time.subsec_nanosecond() / 1000);
            Some(whole.iter().map(|&(count, unit)| i64::from(count) * unit).sum::<i64>() + micros)
        } else {
            None
        };
        let offset = match (parts.offset(), parts.iana_time_zone()) {
            (Some(offset), _) => Some(offset),
            (None, Some(name)) => {
                Some(Zone::named(name)?.rules().to_zoned_datetime(parts.to_datetime().ok()?).ok()?.offset())
            }
            (None, None) => None,
        };
        let offset = offset.map_or(abbreviated, |offset| Offset::Fixed(i64::from(offset.seconds()) * SECOND));
        Some((Written { date, clock, offset }, length))
    }

    /// `jiff` does not parse `%Z`, so the abbreviation that the text has takes its place in the format.
    fn with_abbreviation(&self, text: &str) -> Option<(Cow<'_, str>, Offset)> {
        if !self.text.contains("%Z") {
            return Some((self.text.as_str().into(), Offset::Local));
        }
        let words = text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
        let mut zones = words.take(8).map(|word| (word, Written::abbreviation(&word.to_ascii_lowercase())));
        let (word, offset) = zones.find(|&(_, offset)| offset != Offset::Local)?;
        Some((self.text.replace("%Z", word).into(), offset))
    }
}
