//! The usual value at each time of day: a mean for each hour, joined by straight lines.

use eddyline_types::time::{DAY, HOUR};

/// About how many days each mean covers.
const DAYS: f64 = 7.0;

#[derive(Clone, Default)]
pub(super) struct DailyProfile {
    /// By hour in UTC. The zone does not matter, since only the length of a day does.
    pub means: [f64; 24],
    /// How many hours of data are behind each mean. A whole day adds one to each.
    pub weights: [f64; 24],
}

/// The hours on each side of a time, and how far it is from the first to the second.
fn hours_around(time_us: i64) -> (usize, usize, f64) {
    let of_day = time_us.rem_euclid(DAY);
    let hour = (of_day / HOUR) as usize;
    (hour, (hour + 1) % 24, (of_day % HOUR) as f64 / HOUR as f64)
}

impl DailyProfile {
    pub const WORDS: u64 = 48;

    /// `otherwise` stands for an hour that has had no data.
    pub fn usual(&self, time_us: i64, otherwise: f64) -> f64 {
        let (before, after, share) = hours_around(time_us);
        let mean = |hour: usize| if self.weights[hour] > 0.0 { self.means[hour] } else { otherwise };
        mean(before) + (mean(after) - mean(before)) * share
    }

    /// A sample counts for the time since the one before, so the profile covers as many days at any rate of events.
    pub fn add(&mut self, x: f64, time_us: i64, elapsed_us: i64) {
        let (before, after, share) = hours_around(time_us);
        let hours = elapsed_us.min(HOUR) as f64 / HOUR as f64;
        for (hour, weight) in [(before, hours * (1.0 - share)), (after, hours * share)] {
            if weight > 0.0 {
                self.weights[hour] = (self.weights[hour] + weight).min(DAYS);
                self.means[hour] += (x - self.means[hour]) * (weight / self.weights[hour]);
            }
        }
    }
}
