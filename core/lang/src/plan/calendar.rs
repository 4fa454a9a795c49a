//! The boundaries of tumbling and hopping windows, which are the same for every group.

use eddyline_types::time::{self, Zone};
use jiff::ToSpan;
use jiff::civil::{Date, Time, Weekday, date};

/// The day on which ISO 8601's first week of 1970 begins, counted from the epoch: 29 December 1969.
const FIRST_MONDAY: i64 = -3;

#[derive(Clone, Debug, PartialEq)]
pub enum Calendar {
    /// Batches of this many microseconds, counted from the epoch.
    Every(i64),
    /// Batches of whole weeks, given in microseconds and counted from Monday 29 December 1969 in UTC.
    Weeks(i64),
    /// Batches of this many local days, which may have 23 or 25 hours. They are counted from 1 January 1970, or from
    /// that Monday if they make whole weeks.
    Days(i64, Zone),
    /// Batches of this many local months, counted from January 1970.
    Months(i64, Zone),
    /// `KEEP UNTIL`: each batch runs from one of these moments to the next.
    Moments(Vec<Moment>, Zone),
}

/// A time of day, on one day of the week or on all.
#[derive(Clone, Debug, PartialEq)]
pub struct Moment(Option<Weekday>, Time);

impl Calendar {
    pub fn every(us: i64, zone: &Zone) -> Calendar {
        match () {
            () if us % time::DAY == 0 && *zone != Zone::default() => Calendar::Days(us / time::DAY, zone.clone()),
            () if us % time::WEEK == 0 => Calendar::Weeks(us),
            () => Calendar::Every(us),
        }
    }

    /// The moments at which a hopping window reports. Only whole weeks follow the zone.
    pub fn hops(period_us: i64, zone: &Zone) -> Calendar {
        if period_us % time::WEEK == 0 { Calendar::every(period_us, zone) } else { Calendar::Every(period_us) }
    }

    /// The length of every batch, if they all have the same.
    pub fn length(&self) -> Option<i64> {
        if let Calendar::Every(us) | Calendar::Weeks(us) = self { Some(*us) } else { None }
    }

    /// Roughly how long a batch is.
    pub fn usual_length(&self) -> i64 {
        match self {
            Calendar::Every(us) | Calendar::Weeks(us) => *us,
            Calendar::Days(days, _) => days * time::DAY,
            Calendar::Months(months, _) => months * 30 * time::DAY,
            Calendar::Moments(moments, _) => time::DAY / moments.len().max(1) as i64,
        }
    }

    /// No batch is longer than this.
    pub fn longest_batch(&self) -> i64 {
        self.slack()
            + match self {
                Calendar::Moments(moments, _) if moments.iter().all(|moment| moment.0.is_some()) => time::WEEK,
                Calendar::Moments(..) => time::DAY,
                Calendar::Months(months, _) => months * 31 * time::DAY,
                _ => self.usual_length(),
            }
    }

    /// How much longer a span of local days can be than usual. No zone's daylight saving moves clocks by more.
    pub fn slack(&self) -> i64 {
        match self {
            Calendar::Days(_, zone) | Calendar::Months(_, zone) | Calendar::Moments(_, zone)
                if *zone != Zone::default() =>
            {
                time::DAY / 12
            }
            _ => 0,
        }
    }

    /// The start of a hop of this length that ends at one of the calendar's boundaries. In a calendar of local days, a
    /// length of whole days is counted in local days too.
    #[inline]
    pub fn before(&self, end: i64, length: i64) -> i64 {
        match self {
            Calendar::Days(_, zone) if length % time::DAY == 0 => {
                let day = zone.civil(end).date().saturating_sub((length / time::DAY).days());
                zone.instant(day.into()).unwrap_or(end - length)
            }
            _ => end - length,
        }
    }

    /// Reads moments such as `MON 17:00:00` and `17:00`. The error is the position of one that is neither.
    pub fn moments(texts: &[&str], zone: &Zone) -> Result<Calendar, usize> {
        let moments = texts.iter().enumerate().map(|(position, text)| Moment::parse(text).ok_or(position));
        Ok(Calendar::Moments(moments.collect::<Result<_, _>>()?, zone.clone()))
    }

    /// The [start, end) of the batch that holds an instant.
    pub fn bounds(&self, us: i64) -> (i64, i64) {
        let near = |zone: &Zone, days: i64| zone.civil(us).date().saturating_add(days.days());
        match self {
            Calendar::Every(length) => (us - us.rem_euclid(*length), us - us.rem_euclid(*length) + length),
            Calendar::Weeks(length) => {
                let start = us - (us - FIRST_MONDAY * time::DAY).rem_euclid(*length);
                (start, start + length)
            }
            Calendar::Days(days, zone) => {
                let first = if days % 7 == 0 { FIRST_MONDAY } else { 0 };
                let today = date(1970, 1, 1).duration_until(near(zone, 0)).as_hours() / 24 - first;
                let starts = (-1..=2).map(|batch| near(zone, batch * days - today.rem_euclid(*days)));
                around(us, starts.filter_map(|day| zone.instant(day.into())))
            }
            Calendar::Months(months, zone) => {
                let today = near(zone, 0);
                let into = ((i64::from(today.year()) - 1970) * 12 + i64::from(today.month()) - 1).rem_euclid(*months);
                let starts =
                    (-1..=2).map(|batch| today.first_of_month().saturating_add((batch * months - into).months()));
                around(us, starts.filter_map(|day| zone.instant(day.into())))
            }
            Calendar::Moments(moments, zone) => {
                let on = |day: Date| moments.iter().filter_map(move |moment| moment.on(day, zone));
                around(us, (-8..=8).map(|days| near(zone, days)).flat_map(on))
            }
        }
    }
}

/// The latest of `edges` at or before `us`, and the earliest after it. The edges may be unsorted, because a change of
/// daylight saving time can reorder local times.
fn around(us: i64, edges: impl Iterator<Item = i64>) -> (i64, i64) {
    let widest = (us - time::LONGEST - time::DAY, us + time::LONGEST + time::DAY);
    edges.fold(widest, |(start, end), edge| if edge <= us { (start.max(edge), end) } else { (start, end.min(edge)) })
}

impl Moment {
    fn parse(text: &str) -> Option<Moment> {
        const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
        let text = text.trim().to_ascii_lowercase();
        let (weekday, clock) = match text.split_once(' ') {
            Some((day, clock)) => {
                let offset = DAYS.iter().position(|name| day.len() >= 3 && name.starts_with(day))?;
                (Some(Weekday::from_monday_zero_offset(offset as i8).ok()?), clock.trim())
            }
            None => (None, text.as_str()),
        };
        let time = match clock.split(':').map(|part| part.parse().ok()).collect::<Option<Vec<i8>>>()?[..] {
            [hour, minute] => Time::new(hour, minute, 0, 0),
            [hour, minute, second] => Time::new(hour, minute, second, 0),
            _ => return None,
        };
        Some(Moment(weekday, time.ok()?))
    }

    fn on(&self, day: Date, zone: &Zone) -> Option<i64> {
        self.0.is_none_or(|weekday| weekday == day.weekday()).then(|| zone.instant(day.to_datetime(self.1)))?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_day_can_have_25_hours() {
        let zone = Zone::named("Europe/Berlin").unwrap();
        let (start, end) = Calendar::every(time::DAY, &zone).bounds(zone.parse("2025-10-26 12:00").unwrap());
        assert_eq!((start, end - start), (zone.parse("2025-10-26").unwrap(), 25 * time::HOUR));
    }

    #[test]
    fn a_moment_starts_its_batch() {
        let zone = Zone::default();
        let at = |text| zone.parse(text).unwrap();
        let calendar = Calendar::moments(&["Mon 17:00", "friday 9:00:30"], &zone).unwrap();
        assert_eq!(calendar.bounds(at("2026-01-05 17:00")), (at("2026-01-05 17:00"), at("2026-01-09 09:00:30")));
        assert_eq!(Calendar::moments(&["17:00", "25:00"], &zone), Err(1));
    }
}
