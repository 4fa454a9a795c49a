//! Statistics over sliding windows, for a whole timeline at once and in plain floats.
//!
//! The search looks at a thousand of these, which the engine's exact sums would make too slow. They only guide it: the
//! rules that it ends with are judged by the engine.

use std::collections::VecDeque;

use super::rule::{Stat, Window};
use crate::timeline::{PROBE, Timeline};

/// The first sample in the window that ends with each. It is past that sample if the window is empty.
fn starts(timeline: &Timeline, window: Window) -> Vec<u32> {
    let mut starts = Vec::with_capacity(timeline.len());
    for range in &timeline.ranges {
        let (mut start, mut rows) = (range.start, 0);
        for sample in range.clone() {
            match window {
                Window::Time(length_us) => {
                    while start <= sample && timeline.times[start] <= timeline.times[sample] - length_us {
                        start += 1;
                    }
                }
                Window::Rows(most) => {
                    rows += i64::from(timeline.events[sample] != PROBE);
                    while rows > most {
                        rows -= i64::from(timeline.events[start] != PROBE);
                        start += 1;
                    }
                }
            }
            starts.push(start as u32);
        }
    }
    starts
}

/// `per_us` is the unit of time of a slope.
pub(super) fn windowed(stat: Stat, values: &[f64], window: Window, timeline: &Timeline, per_us: i64) -> Vec<f64> {
    let starts = &starts(timeline, window)[..];
    let least = || extreme(values, starts, |kept, new| kept < new);
    let greatest = || extreme(values, starts, |kept, new| kept > new);
    let less = |a: Vec<f64>, b: &[f64]| a.into_iter().zip(b).map(|(a, b)| a - b).collect();
    let moments = |read: fn(&Sums, f64) -> f64| sums::<false>(values, starts, &timeline.times, read);
    match stat {
        Stat::Min => least(),
        Stat::Max => greatest(),
        Stat::Range => less(greatest(), &least()),
        Stat::Climb => less(values.to_vec(), &least()),
        Stat::Fall => less(greatest(), values),
        Stat::Rise => less(values.to_vec(), &extreme(values, starts, |_, _| true)),
        Stat::Mean | Stat::Share => moments(|sums, _| sums.origin + sums.x / sums.count),
        Stat::Sum => moments(|sums, _| if sums.count > 0.0 { sums.origin * sums.count + sums.x } else { f64::NAN }),
        Stat::Count => moments(|sums, _| sums.origin * sums.count + sums.x),
        Stat::Stddev => moments(|sums, _| (sums.squared_deviations() / sums.count).sqrt()),
        Stat::Deviation => moments(|sums, x| x - sums.origin - sums.x / sums.count),
        Stat::Zscore => moments(zscore),
        Stat::AbsZscore => moments(|sums, x| zscore(sums, x).abs()),
        Stat::Slope => sums::<true>(values, starts, &timeline.times, |sums, _| {
            let spread = sums.tt * sums.count - sums.t * sums.t;
            if sums.count > 1.0 && spread > 0.0 {
                (sums.tx * sums.count - sums.t * sums.x) / spread * per_us as f64
            } else {
                f64::NAN
            }
        }),
        Stat::Median => median(values, starts),
        Stat::Distinct => distinct(values, starts),
    }
}

/// Sums of values and times, each less an origin that is near them so that little cancels.
#[derive(Clone, Copy, Default)]
struct Sums {
    origin: f64,
    origin_us: i64,
    count: f64,
    x: f64,
    xx: f64,
    t: f64,
    tt: f64,
    tx: f64,
}

impl Sums {
    /// A `weight` of -1 takes a value out.
    fn add<const TIMED: bool>(&mut self, x: f64, time_us: i64, weight: f64) {
        if !x.is_nan() {
            let x = x - self.origin;
            (self.count, self.x, self.xx) = (self.count + weight, self.x + weight * x, self.xx + weight * x * x);
            if TIMED {
                let t = (time_us - self.origin_us) as f64;
                (self.t, self.tt, self.tx) = (self.t + weight * t, self.tt + weight * t * t, self.tx + weight * t * x);
            }
        }
    }

    /// What is left of rounding errors counts as 0.
    fn squared_deviations(&self) -> f64 {
        let deviations = self.xx - self.x * self.x / self.count;
        if deviations < 1e-11 * self.xx.abs() + 1e-20 { 0.0 } else { deviations }
    }
}

fn zscore(sums: &Sums, x: f64) -> f64 {
    let mut others = *sums;
    others.add::<false>(x, 0, -1.0);
    let deviations = others.squared_deviations();
    let is_defined = others.count > 1.0 && deviations > 1e-11 * sums.xx;
    if is_defined {
        (x - others.origin - others.x / others.count) / (deviations / (others.count - 1.0)).sqrt()
    } else {
        f64::NAN
    }
}

fn sums<const TIMED: bool>(
    values: &[f64],
    starts: &[u32],
    times: &[i64],
    read: impl Fn(&Sums, f64) -> f64,
) -> Vec<f64> {
    let (mut sums, mut oldest, mut summed_at) = (Sums::default(), 0, 0);
    let step = |(sample, &start): (usize, &u32)| {
        let start = start as usize;
        // Once all that was summed has left, the sums are made anew. That is O(1) a sample, and errors cannot pile up.
        if start >= summed_at {
            let origin = values[start..sample + 1].iter().copied().find(|x| !x.is_nan()).unwrap_or(sums.origin);
            (sums, summed_at) = (Sums { origin, origin_us: times[sample], ..Sums::default() }, sample + 1);
            (start..=sample).for_each(|held| sums.add::<TIMED>(values[held], times[held], 1.0));
        } else {
            (oldest..start).for_each(|gone| sums.add::<TIMED>(values[gone], times[gone], -1.0));
            sums.add::<TIMED>(values[sample], times[sample], 1.0);
        }
        oldest = start;
        read(&sums, values[sample])
    };
    starts.iter().enumerate().map(step).collect()
}

/// The oldest of the values that `outlasts` every newer one, by a monotonic queue.
fn extreme(values: &[f64], starts: &[u32], outlasts: impl Fn(f64, f64) -> bool) -> Vec<f64> {
    let mut queue = VecDeque::new();
    let step = |(sample, (&x, &start)): (usize, (&f64, &u32))| {
        if !x.is_nan() {
            while queue.pop_back_if(|&mut (_, kept)| !outlasts(kept, x)).is_some() {}
            queue.push_back((sample, x));
        }
        while queue.pop_front_if(|&mut (held, _)| held < start as usize).is_some() {}
        queue.front().map_or(f64::NAN, |&(_, x)| x)
    };
    values.iter().zip(starts).enumerate().map(step).collect()
}

/// Calls `change` with each value as it enters and leaves, and `read` for each sample.
fn slide<S>(
    values: &[f64],
    starts: &[u32],
    mut state: S,
    change: impl Fn(&mut S, f64, bool),
    read: impl Fn(&S) -> f64,
) -> Vec<f64> {
    let mut oldest = 0;
    let step = |(&x, &start): (&f64, &u32)| {
        let leaving = values[oldest..start as usize].iter().map(|&x| (x, false));
        [(x, true)]
            .into_iter()
            .chain(leaving)
            .filter(|(x, _)| !x.is_nan())
            .for_each(|(x, enters)| change(&mut state, x, enters));
        oldest = start as usize;
        read(&state)
    };
    values.iter().zip(starts).map(step).collect()
}

fn median(values: &[f64], starts: &[u32]) -> Vec<f64> {
    let change = |sorted: &mut Vec<f64>, x: f64, enters: bool| {
        let place = sorted.partition_point(|&held| held < x);
        if enters { sorted.insert(place, x) } else { _ = sorted.remove(place) }
    };
    let read = |sorted: &Vec<f64>| {
        sorted.get(sorted.len() / 2).map_or(f64::NAN, |upper| upper.midpoint(sorted[(sorted.len() - 1) / 2]))
    };
    slide(values, starts, Vec::new(), change, read)
}

/// The values are small whole numbers.
fn distinct(values: &[f64], starts: &[u32]) -> Vec<f64> {
    let change = |(counts, different): &mut (Vec<i32>, i32), x: f64, enters: bool| {
        let count = &mut counts[x as usize];
        *different -= i32::from(*count > 0);
        *count += if enters { 1 } else { -1 };
        *different += i32::from(*count > 0);
    };
    let counts = vec![0; values.iter().fold(0.0, |most: f64, &x| most.max(x)) as usize + 1];
    slide(values, starts, (counts, 0), change, |(_, different)| f64::from(*different))
}
