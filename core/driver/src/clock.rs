//! The watermark of a run on brokers, which `--max-delay` and files beside them go by: it stands at the newest event, and
//! runs on from there at the pace of real time. It moves no key's clock.

use eddyline_formats::Timing;
use eddyline_types::time::{MILLISECOND, RANGE};

/// How long the clock waits after an event with a time of its own. A backlog comes in bursts, and the clock must not
/// overtake it between them.
const GRACE_US: i64 = 250 * MILLISECOND;

/// The present, as the caller has read it.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub wall_us: i64,
    /// By a monotonic clock, which is never set back.
    pub steady_us: i64,
}

pub struct RunningClock {
    timing: Timing,
    max_delay_us: i64,
    newest: Option<Newest>,
}

#[derive(Clone, Copy)]
struct Newest {
    time_us: i64,
    /// When it came, by the steady clock.
    came_us: i64,
    grace_us: i64,
}

impl RunningClock {
    /// `saved` is what [`RunningClock::save`] gave an earlier run. The clock has run on since.
    pub fn new(timing: Timing, max_delay_us: i64, saved: Option<(i64, i64)>, now: Moment) -> RunningClock {
        let newest = saved.map(|(time_us, wall_us)| Newest {
            time_us,
            came_us: now.steady_us - (now.wall_us - wall_us).max(0),
            grace_us: 0,
        });
        RunningClock { timing, max_delay_us, newest }
    }

    /// The newest event's time, and when it came by the wall clock.
    pub fn save(&self, now: Moment) -> Option<(i64, i64)> {
        self.newest.map(|newest| (newest.time_us, now.wall_us - (now.steady_us - newest.came_us)))
    }

    pub fn observe(&mut self, time_us: i64, stamped: bool, now: Moment) {
        if self.newest.is_none_or(|newest| time_us > newest.time_us) {
            let grace_us = if stamped { 0 } else { GRACE_US };
            self.newest = Some(Newest { time_us, came_us: now.steady_us, grace_us });
        }
    }

    fn reached(&self, now: Option<Moment>) -> Option<i64> {
        let newest = self.newest?;
        let since_us = now.filter(|_| self.timing != Timing::Events).map_or(0, |now| now.steady_us - newest.came_us);
        Some((newest.time_us + if since_us < newest.grace_us { 0 } else { since_us }).min(*RANGE.end()))
    }

    /// The time up to which no further event is waited for. Without a `now` the clock does not run on.
    pub fn watermark(&self, now: Option<Moment>) -> Option<i64> {
        self.reached(now).map(|time_us| time_us - self.max_delay_us)
    }

    /// How long it is until the watermark reaches a time, if the clock takes it there.
    pub fn until(&self, time_us: i64, now: Moment) -> Option<i64> {
        let newest = self.newest.filter(|_| self.timing != Timing::Events)?;
        Some((time_us + self.max_delay_us - newest.time_us).max(newest.grace_us) - (now.steady_us - newest.came_us))
    }
}

#[cfg(test)]
mod tests {
    use eddyline_types::time::SECOND;

    use super::*;

    const WALL_US: i64 = 1_000_000 * SECOND;

    fn at(ms: i64) -> Moment {
        Moment { wall_us: WALL_US + ms * MILLISECOND, steady_us: ms * MILLISECOND }
    }

    #[test]
    fn the_clock_runs_on_from_the_newest_event_whatever_its_date() {
        let mut clock = RunningClock::new(Timing::Running, SECOND, None, at(0));
        assert_eq!(clock.watermark(Some(at(5000))), None);
        clock.observe(10 * SECOND, false, at(0));
        clock.observe(7 * SECOND, false, at(100));
        assert_eq!([100, 3000].map(|ms| clock.watermark(Some(at(ms)))), [Some(9 * SECOND), Some(12 * SECOND)]);
        assert_eq!((clock.until(12 * SECOND, at(1000)), clock.watermark(None)), (Some(2 * SECOND), Some(9 * SECOND)));

        let restart = Moment { steady_us: 0, ..at(60_000) };
        let restarted = RunningClock::new(Timing::Running, SECOND, clock.save(at(4000)), restart);
        assert_eq!(restarted.watermark(Some(restart)), Some(69 * SECOND));
    }

    #[test]
    fn a_clock_of_events_stands_still() {
        let mut clock = RunningClock::new(Timing::Events, 0, None, at(0));
        clock.observe(SECOND, false, at(0));
        assert_eq!((clock.watermark(Some(at(9000))), clock.until(2 * SECOND, at(0))), (Some(SECOND), None));
    }
}
