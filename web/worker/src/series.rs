//! Values over time, downsampled for drawing.

/// Each bucket gives two points, so this is more points than a chart has pixels across.
const BUCKETS: usize = 400;

/// Ascending in time.
#[derive(Default)]
pub struct Series {
    pub times: Vec<i64>,
    pub values: Vec<f64>,
}

impl Series {
    pub fn push(&mut self, time_us: i64, value: f64) {
        self.times.push(time_us);
        self.values.push(value);
    }

    /// How many points there are up to a moment.
    pub fn count(&self, until_us: i64) -> usize {
        self.times.partition_point(|time| *time <= until_us)
    }

    /// The last value at or before a moment.
    pub fn at(&self, us: i64) -> Option<f64> {
        Some(self.values[self.count(us).checked_sub(1)?])
    }

    pub fn extent(&self) -> (f64, f64) {
        self.values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), y| (low.min(*y), high.max(*y)))
    }

    /// The points within a range as seconds and values. Where they are many, only the least and the greatest of each
    /// short stretch are kept, so that no spike is lost.
    pub fn thinned(&self, from_us: i64, to_us: i64) -> Vec<(f64, f64)> {
        let (first, end) = (self.count(from_us.saturating_sub(1)), self.count(to_us));
        let stride = if end.saturating_sub(first) <= 2 * BUCKETS { 1 } else { (end - first).div_ceil(BUCKETS) };
        let mut points: Vec<(f64, f64)> = Vec::new();
        for start in (first..end).step_by(stride) {
            let (mut least, mut most) = (start, start);
            for index in start..end.min(start + stride) {
                least = if self.values[index] < self.values[least] { index } else { least };
                most = if self.values[index] > self.values[most] { index } else { most };
            }
            for index in [least.min(most)].into_iter().chain((least != most).then_some(least.max(most))) {
                // A chart has one value for each x, so points with the same time are moved very slightly apart.
                let x = self.times[index] as f64 / 1e6;
                points.push((points.last().map_or(x, |last| x.max(last.0.next_up())), self.values[index]));
            }
        }
        points
    }
}
