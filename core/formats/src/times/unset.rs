//! Clocks that were not yet set. A device starts counting at one of a few dates, and has the true time some rows later.

use eddyline_types::time::DAY;

use super::epoch::RECENT_US;

/// The days since 1970 that such a clock shows, in any zone: Unix's first year, and a month from the first day of FAT
/// and GPS in 1980, and of most clock chips in 2000.
const UNSET_DAYS: [(i64, i64); 3] = [(-1, 365), (3651, 3688), (10_956, 10_988)];

/// How long a file has no row at all before its true times. A record of many decades passes through those days too.
const GAP_US: i64 = 5 * 365 * DAY;

/// What a file's times show of such a clock.
pub(crate) struct UnsetClock {
    /// The rows that it may have dated, and the latest of them.
    pub rows: u64,
    latest_us: i64,
    /// The earliest of all the others.
    earliest_true_us: i64,
}

impl Default for UnsetClock {
    fn default() -> UnsetClock {
        UnsetClock { rows: 0, latest_us: i64::MIN, earliest_true_us: i64::MAX }
    }
}

impl UnsetClock {
    #[inline]
    pub fn observe(&mut self, time_us: i64) {
        if self.has_true_time_by(time_us) {
            return;
        }
        if UNSET_DAYS.iter().any(|&(first, end)| (first * DAY..end * DAY).contains(&time_us)) {
            (self.rows, self.latest_us) = (self.rows + 1, self.latest_us.max(time_us));
        } else {
            self.earliest_true_us = time_us;
        }
    }

    #[inline]
    pub fn has_true_time_by(&self, time_us: i64) -> bool {
        time_us >= self.earliest_true_us
    }

    /// A midnight between the false times and the true ones, if the file has both.
    pub fn bound_us(&self) -> Option<i64> {
        let has_both = self.rows > 0 && RECENT_US.contains(&self.earliest_true_us);
        (has_both && self.earliest_true_us - self.latest_us > GAP_US)
            .then(|| (self.latest_us.div_euclid(DAY) + 2) * DAY)
    }
}
