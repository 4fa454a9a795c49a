//! Instants and durations, as microseconds, and the one bundled time zone database.

mod count;
mod duration;

use std::fmt::{self, Write};
use std::ops::RangeInclusive;

use jiff::civil::DateTime;
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

pub use count::Count;
pub use duration::parse_duration;

pub const MILLISECOND: i64 = 1_000;
pub const SECOND: i64 = 1_000 * MILLISECOND;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
pub const WEEK: i64 = 7 * DAY;

/// The instants that an event may have: the years 1 to 8999. A deadline after any of them is still in the calendar.
pub const RANGE: RangeInclusive<i64> = -62_135_596_800 * SECOND..=221_845_392_000 * SECOND - 1;

/// The longest window, hold or scope: a hundred years.
pub const LONGEST: i64 = 36_525 * DAY;

/// Microseconds as the nearest number of seconds.
#[inline]
pub fn seconds(us: i64) -> f64 {
    us as f64 / SECOND as f64
}

/// The nearest whole microseconds to a float of them, if that fits.
pub fn round_micros(us: f64) -> Option<i64> {
    (us.abs() < i64::MAX as f64).then(|| libm::round(us) as i64)
}

/// Writes an instant as RFC 3339 in UTC, with no trailing zeros.
pub fn write_time(out: &mut impl Write, us: i64) -> fmt::Result {
    TimeWriter::default().write(out, us)
}

/// [`write_time`] for many instants, which mostly share their minute with the one before, or else their date.
#[derive(Clone, Debug)]
pub struct TimeWriter {
    /// The minute of the last instant, counted from the start of [`RANGE`].
    minute: i64,
    /// That minute as `2026-01-13T10:00:`.
    text: String,
}

impl Default for TimeWriter {
    fn default() -> TimeWriter {
        TimeWriter { minute: i64::MIN, text: String::new() }
    }
}

/// A number below 1,000 as three digits.
#[inline(always)]
fn digits(number: u32) -> &'static str {
    const BYTES: [u8; 3000] = {
        let (mut bytes, mut at) = ([0; 3000], 0);
        while at < bytes.len() {
            bytes[at] = b'0' + (at / 3 / [100, 10, 1][at % 3] % 10) as u8;
            at += 1;
        }
        bytes
    };
    const ALL: &str = match str::from_utf8(&BYTES) {
        Ok(all) => all,
        Err(_) => unreachable!(),
    };
    &ALL[number as usize * 3..][..3]
}

impl TimeWriter {
    #[inline(always)]
    pub fn write(&mut self, out: &mut impl Write, us: i64) -> fmt::Result {
        if !RANGE.contains(&us) {
            return write!(out, "{}", instant(us));
        }
        // The range starts on a minute, and unsigned division is the quicker.
        let since_start = (us - RANGE.start()) as u64;
        let (minute, of_minute) = ((since_start / MINUTE as u64) as i64, (since_start % MINUTE as u64) as u32);
        if minute != self.minute {
            self.turn_to(minute, us);
        }
        let (second, millis, micros) = (of_minute / 1_000_000, of_minute / 1000 % 1000, of_minute % 1000);
        out.write_str(&self.text)?;
        out.write_str(&digits(second)[1..])?;
        if millis != 0 || micros != 0 {
            out.write_char('.')?;
            if micros != 0 {
                out.write_str(digits(millis))?;
            }
            match digits(if micros != 0 { micros } else { millis }) {
                last if last.ends_with('0') => out.write_str(last.trim_end_matches('0'))?,
                last => out.write_str(last)?,
            }
        }
        out.write_char('Z')
    }

    #[inline(never)]
    fn turn_to(&mut self, minute: i64, us: i64) {
        const MINUTES_A_DAY: i64 = DAY / MINUTE;
        let two = |number: i64| &digits(number as u32)[1..];
        if minute / MINUTES_A_DAY != self.minute / MINUTES_A_DAY {
            let date = Offset::UTC.to_datetime(instant(us)).date();
            let [year, month, day] = [date.year().into(), date.month().into(), i64::from(date.day())];
            self.text.clear();
            self.text.reserve("2026-01-13T10:00:".len());
            self.text.extend([two(year / 100), two(year % 100), "-", two(month), "-", two(day), "T"]);
        }
        self.text.truncate("2026-01-13T".len());
        self.text.extend([two(minute % MINUTES_A_DAY / 60), ":", two(minute % 60), ":"]);
        self.minute = minute;
    }
}

/// Writes a duration as exact decimal seconds.
pub fn write_seconds(out: &mut impl Write, us: i64) -> fmt::Result {
    let sign = if us < 0 { "-" } else { "" };
    let (whole, mut fraction, mut width) = ((us / SECOND).abs(), (us % SECOND).abs(), 6);
    if fraction == 0 {
        return write!(out, "{sign}{whole}");
    }
    while fraction % 10 == 0 {
        (fraction, width) = (fraction / 10, width - 1);
    }
    write!(out, "{sign}{whole}.{fraction:0width$}")
}

fn instant(us: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_microsecond(us).unwrap_or(if us < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX })
}

/// A time zone. Its rules come from the bundled database, so they are the same on every runtime.
#[derive(Clone, Debug, PartialEq)]
pub struct Zone(TimeZone);

impl Default for Zone {
    fn default() -> Zone {
        Zone(TimeZone::UTC)
    }
}

impl Zone {
    /// The zone with an IANA name such as `Europe/Berlin`, or a fixed offset such as `+02:00` or `UTC+2`.
    pub fn named(name: &str) -> Option<Zone> {
        // POSIX reads `UTC+1` as an hour west, which nobody who writes it means, so its parser never sees that form.
        if let Some((sign, amount)) = after_utc(name) {
            let offset = Offset::from_seconds(sign * offset_seconds(amount)?).ok()?;
            return Some(Zone(TimeZone::fixed(offset)));
        }
        DateTimeParser::new().parse_time_zone_with(&TimeZoneDatabase::bundled(), name).ok().map(Zone)
    }

    pub fn rules(&self) -> &TimeZone {
        &self.0
    }

    /// What the zone's clocks show at an instant.
    pub fn civil(&self, us: i64) -> DateTime {
        self.0.to_datetime(instant(us))
    }

    /// When the zone's clocks show `civil`: the first such moment, or just after the gap if they skip it.
    pub fn instant(&self, civil: DateTime) -> Option<i64> {
        self.0.to_timestamp(civil).ok().map(jiff::Timestamp::as_microsecond)
    }

    /// The next instant at which the zone's clocks show a whole number of a unit that divides the day, or are changed.
    pub fn next_edge(&self, us: i64, unit_us: i64) -> i64 {
        // Clocks are changed on a whole second.
        let second = instant(us - us.rem_euclid(SECOND));
        let local = us + i64::from(self.0.to_offset(second).seconds()) * SECOND;
        let change = self.0.following(second).next().map(|change| change.timestamp().as_microsecond());
        (us + unit_us - local.rem_euclid(unit_us)).min(change.filter(|&change| change > us).unwrap_or(i64::MAX))
    }

    /// Reads an ISO 8601 date or time. One without an offset is in this zone.
    pub fn parse(&self, text: &str) -> Option<i64> {
        let text = text.trim_ascii();
        if text.as_bytes().get(4) != Some(&b'-') {
            return None;
        }
        let pieces = Pieces::parse(text).ok()?;
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let us = match pieces.to_numeric_offset() {
            Some(offset) => offset.to_timestamp(civil).ok()?.as_microsecond(),
            None => self.instant(civil)?,
        };
        RANGE.contains(&us).then_some(us)
    }
}

/// The sign and the amount of a name such as `UTC+1` or `GMT -05:00`. A POSIX rule with a summer time is not one.
fn after_utc(name: &str) -> Option<(i32, &str)> {
    let name = name.trim();
    let (word, rest) = name.split_at(name.find(['+', '-', '−'])?);
    let is_utc = ["UTC", "GMT", "UT"].iter().any(|known| word.trim_end().eq_ignore_ascii_case(known));
    let amount = rest.strip_prefix(['+', '-', '−'])?.trim_start();
    (is_utc && !amount.contains(',')).then_some((if rest.starts_with('+') { 1 } else { -1 }, amount))
}

/// Reads `5`, `05`, `5:30`, `0530` or `05:30:00`.
fn offset_seconds(amount: &str) -> Option<i32> {
    let parts: Vec<&str> = match amount.len() {
        3 | 4 if amount.bytes().all(|byte| byte.is_ascii_digit()) => {
            <[_; 2]>::from(amount.split_at(amount.len() - 2)).into()
        }
        _ => amount.split(':').collect(),
    };
    let seconds = |(place, part): (usize, &str)| {
        let (unit, end, least_digits) = *[(3600, 24, 1), (60, 60, 2), (1, 60, 2)].get(place)?;
        let is_number = (least_digits..=2).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
        part.parse::<i32>().ok().filter(|&count| is_number && count < end).map(|count| count * unit)
    };
    parts.into_iter().enumerate().map(seconds).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;

    #[test]
    fn the_range_is_whole_years() {
        assert_eq!(Value::Time(*RANGE.start()).to_string(), "0001-01-01T00:00:00Z");
        assert_eq!(Value::Time(*RANGE.end()).to_string(), "8999-12-31T23:59:59.999999Z");
    }

    proptest::proptest! {
        #[test]
        fn times_print_as_the_calendar_library_prints_them(us in RANGE, step in 0u32..12) {
            let (mut writer, mut text, next) = (TimeWriter::default(), String::new(), us - us % 10i64.pow(step));
            writer.write(&mut text, us).and_then(|()| writer.write(&mut text, next)).unwrap();
            assert_eq!(text, format!("{}{}", instant(us), instant(next)));
        }
    }

    #[test]
    fn a_time_without_an_offset_is_local() {
        let berlin = Zone::named("Europe/Berlin").unwrap();
        assert_eq!(berlin.parse("1970-01-01 01:00"), Some(0));
        assert_eq!(berlin.parse("1970-01-01T00:00:01Z"), Some(SECOND));
        assert_eq!(Zone::named("+02:00").unwrap().parse("1970-01-02"), Some(22 * HOUR));
        assert_eq!(Zone::named("Mars/Olympus"), None);
    }

    #[test]
    fn an_offset_from_utc_counts_east() {
        let minutes_east = |name| Some(-Zone::named(name)?.parse("1970-01-01")? / MINUTE);
        for (name, minutes) in [
            ("UTC+1", 60),
            ("GMT-5", -300),
            ("utc+01:00", 60),
            ("GMT+0530", 330),
            ("UTC+545", 345),
            ("UTC -3:30", -210),
            ("UTC−8", -480),
            ("UTC+14", 840),
            // These are names in the database and rules of POSIX, which count west.
            ("Etc/GMT+5", -300),
            ("CET-1CEST,M3.5.0,M10.5.0/3", 60),
        ] {
            assert_eq!(minutes_east(name), Some(minutes), "{name}");
        }
        for name in ["UTC+", "UTC+24", "UTC+1:5", "UTC+5.5", "UTC+1:60", "GMT+-1", "UTC+1h", "UTC+1:00:00:00", "UTC+é1"]
        {
            assert_eq!(minutes_east(name), None, "{name}");
        }
        assert_eq!(Zone::named("GMT+0"), Some(Zone::default()));
    }
}
