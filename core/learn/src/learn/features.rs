//! The features of a timeline: which there are, and their values.

use eddyline_types::time::{DAY, HOUR, MINUTE, SECOND, WEEK, Zone};

use super::durations;
use super::rule::{Feature, Stat, Test, Window};
use super::signals::{ANY, Kind, Signal};
use super::windows::windowed;
use crate::timeline::{PROBE, Timeline};

/// Pairs of numbers are compared only among this many.
const MOST_PAIRED: usize = 12;
/// The longest window that is tried, in usual gaps between events.
const LONGEST_GAPS: i64 = 3000;

pub(super) struct Features {
    pub timeline: Timeline,
    pub signals: Vec<Signal>,
    pub zone: Zone,
}

impl Features {
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = usize> + Clone {
        (0..self.signals.len()).filter(move |&signal| self.signals[signal].kind == kind)
    }

    /// The unit of time of rates and slopes.
    pub fn per_us(&self) -> i64 {
        [HOUR, MINUTE].into_iter().find(|unit_us| 4 * self.timeline.gap_us >= *unit_us).unwrap_or(SECOND)
    }

    /// Whether the time of day is the clock's, and not the newest event's. Rare events must not be judged again hours later.
    pub fn follows_clock(&self) -> bool {
        let Timeline { span, ranges, is_regular, is_sparse, .. } = &self.timeline;
        // The engine may look at the clock for each key and minute, which must not cost far more than the events do.
        let looks = ((span.end - span.start) / MINUTE).saturating_mul(ranges.len() as i64);
        (*is_regular || *is_sparse) && looks <= 16 * self.timeline.len() as i64
    }

    /// The longest window, hold or scope.
    pub fn longest_us(&self) -> i64 {
        let span_us = self.timeline.span.end - self.timeline.span.start;
        (span_us / 8)
            .min(self.timeline.gap_us.saturating_mul(LONGEST_GAPS))
            .max(2 * self.timeline.gap_us)
            .min(durations::LONGEST_US)
    }

    /// Round durations up to the longest, each about `factor` times the one before.
    pub fn durations(&self, shortest_us: i64, factor: f64) -> Vec<i64> {
        let lengths = std::iter::successors(Some(shortest_us.max(1) as f64), |us| Some(us * factor));
        let mut lengths: Vec<i64> =
            lengths.take_while(|&us| us <= self.longest_us() as f64).map(|us| durations::nearest(us as i64)).collect();
        lengths.dedup();
        lengths
    }

    /// Whether it is only ever 0 or 1.
    pub fn is_truth(&self, feature: &Feature) -> bool {
        matches!(feature, Feature::Latest(..))
            || matches!(feature, Feature::Value(signal) if self.signals[*signal].kind == Kind::Symbol)
    }

    /// A symbol that is true just where this one is false.
    pub fn opposite(&self, feature: &Feature) -> Option<Feature> {
        let &Feature::Value(signal) = feature else { return None };
        let is_opposite = |&other: &usize| {
            self.signals[other]
                .values
                .iter()
                .zip(&self.signals[signal].values)
                .all(|(a, b)| a + b == 1.0 || (a.is_nan() && b.is_nan()))
        };
        self.of_kind(Kind::Symbol).filter(|_| self.is_truth(feature)).find(is_opposite).map(Feature::Value)
    }

    /// All that are screened. Their windows are far apart, since each is tuned later.
    pub fn list(&self) -> Vec<Feature> {
        use Stat::*;
        let (mut list, is_regular) = (Vec::new(), self.timeline.is_regular);
        // A rise depends on the one value at the window's start, so only a window of nearly the right length shows it.
        let [fine, coarse] = [1.4, 2.0].map(|factor| self.durations(3 * self.timeline.gap_us, factor));
        let windows = |stat: Stat| if stat == Rise { &fine } else { &coarse };
        for (signal, kind) in self.signals.iter().map(|signal| signal.kind).enumerate() {
            let changes = [Feature::Change(signal), Feature::Jump(signal), Feature::Rate(signal)];
            let changes = changes.into_iter().take(if is_regular { 2 } else { 3 });
            let stats: &[Stat] = match kind {
                Kind::Number => {
                    list.extend(changes.chain([Feature::Value(signal)]));
                    &[Mean, Min, Max, Stddev, Range, Rise, Climb, Fall, Slope, Deviation, Zscore, AbsZscore, Sum]
                        [..13 - usize::from(is_regular)]
                }
                Kind::Counter => {
                    list.extend(changes);
                    &[Rise]
                }
                Kind::Symbol if signal == ANY => {
                    list.extend([Feature::Gap, Feature::Since(ANY)]);
                    &[Count]
                }
                Kind::Symbol => {
                    list.extend([Feature::Value(signal), Feature::Since(signal)]);
                    &[Count, Share]
                }
                Kind::Category => &[Distinct],
            };
            list.extend(stats.iter().flat_map(|&stat| {
                windows(stat).iter().map(move |&us| Feature::Windowed(stat, signal, Window::Time(us)))
            }));
        }
        let paired = || self.of_kind(Kind::Number).take(MOST_PAIRED);
        for (a, b) in paired().flat_map(|a| paired().filter(move |&b| b > a).map(move |b| (a, b))) {
            list.extend([Feature::Difference(a, b), Feature::Ratio(a, b)]);
        }
        // The time of day can only be told from the passing of time once it has come round again.
        if self.timeline.span.end - self.timeline.span.start >= 2 * DAY {
            list.extend([Feature::Hour, Feature::Weekday]);
        }
        list
    }

    /// The runs of days that are tried. Until each day has come twice, they are only the working week and the weekend.
    pub fn weekday_tests(&self) -> Vec<Test> {
        let mut runs = vec![(1, 6), (6, 8)];
        if self.timeline.span.end - self.timeline.span.start >= 2 * WEEK {
            runs.extend(
                (1..=7)
                    .flat_map(|from| (2..=8).map(move |to| (from, to)))
                    .filter(|&(from, to)| from != to && to - from != 7),
            );
        }
        runs.into_iter().map(|(from, to)| Test::During(f64::from(from), f64::from(to))).collect()
    }

    /// The value at each sample. A null changes no alert, so the value before it stands.
    pub fn values(&self, feature: &Feature) -> Vec<f64> {
        let (timeline, of) = (&self.timeline, |signal: usize| &self.signals[signal].values[..]);
        let paired = |a, b, combine: fn(f64, f64) -> f64| {
            self.carried(of(a).to_vec())
                .into_iter()
                .zip(self.carried(of(b).to_vec()))
                .map(|(a, b)| combine(a, b))
                .collect()
        };
        self.carried(match *feature {
            Feature::Value(signal) => of(signal).to_vec(),
            Feature::Change(signal) => self.steps(of(signal), |change, _| change),
            Feature::Jump(signal) => self.steps(of(signal), |change, _| change.abs()),
            Feature::Rate(signal) => self.steps(of(signal), |change, gap_us| change / gap_us * self.per_us() as f64),
            Feature::Gap => self.steps(of(ANY), |_, gap_us| gap_us + 0.5),
            Feature::Difference(a, b) => paired(a, b, |a, b| a - b),
            Feature::Ratio(a, b) => paired(a, b, |a, b| a / b),
            Feature::Windowed(stat, signal, window) => {
                // Probes are placed by the labels, so they must not show in a statistic. Only a count has to follow the clock.
                let values = windowed(stat, of(signal), window, timeline, self.per_us());
                let at_event =
                    |(x, &event): (f64, &u32)| if event == PROBE && stat != Stat::Count { f64::NAN } else { x };
                values.into_iter().zip(&timeline.events).map(at_event).collect()
            }
            Feature::Shape(signal, ref shape) => self.distances(of(signal), shape),
            Feature::Since(signal) => self.scan(None, |last_us, sample| {
                *last_us = (of(signal)[sample] == 1.0).then_some(timeline.times[sample]).or(*last_us);
                last_us.map_or(f64::NAN, |last_us| (timeline.times[sample] - last_us) as f64 + 0.5)
            }),
            Feature::Latest(a, b) => self.scan((), |(), sample| match (of(a)[sample] == 1.0, of(b)[sample] == 1.0) {
                (false, false) => f64::NAN,
                (is_first, _) => f64::from(is_first),
            }),
            Feature::Hour | Feature::Weekday => self.scan((), |(), sample| {
                let civil = self.zone.civil(timeline.times[sample]);
                match feature {
                    _ if timeline.events[sample] == PROBE && !self.follows_clock() => f64::NAN,
                    Feature::Hour => f64::from(civil.hour()) + f64::from(civil.minute()) / 60.0,
                    _ => f64::from(civil.weekday().to_monday_one_offset()),
                }
            }),
        })
    }

    fn carried(&self, mut values: Vec<f64>) -> Vec<f64> {
        for range in &self.timeline.ranges {
            let mut known = f64::NAN;
            for x in &mut values[range.clone()] {
                known = if x.is_finite() { *x } else { known };
                *x = known;
            }
        }
        values
    }

    /// A value for each sample, with a state that starts afresh for each key.
    fn scan<S: Clone>(&self, start: S, mut step: impl FnMut(&mut S, usize) -> f64) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.timeline.len());
        for range in &self.timeline.ranges {
            let mut state = start.clone();
            values.extend(range.clone().map(|sample| step(&mut state, sample)));
        }
        values
    }

    /// `read` is given the change from the previous event, and the microseconds between the two.
    fn steps(&self, values: &[f64], read: impl Fn(f64, f64) -> f64) -> Vec<f64> {
        let Timeline { events, times, .. } = &self.timeline;
        self.scan(None, |previous: &mut Option<usize>, sample| {
            let before = if events[sample] == PROBE { None } else { previous.replace(sample) };
            before.map_or(f64::NAN, |before| {
                read(values[sample] - values[before], (times[sample] - times[before]) as f64)
            })
        })
    }

    /// As `shape_distance` defines it: the standard deviation of the differences between the newest values and the shape.
    fn distances(&self, values: &[f64], shape: &[f64]) -> Vec<f64> {
        self.scan(Vec::new(), |known: &mut Vec<f64>, sample| {
            known.extend(Some(values[sample]).filter(|x| !x.is_nan()));
            let Some(newest) = known.len().checked_sub(shape.len()).map(|start| &known[start..]) else {
                return f64::NAN;
            };
            let differences = newest.iter().zip(shape).map(|(x, s)| (x - s) - (newest[0] - shape[0]));
            let (sum, squares) = differences.fold((0.0, 0.0), |(sum, squares), d| (sum + d, squares + d * d));
            let count = shape.len() as f64;
            ((squares - sum * sum / count).max(0.0) / count).sqrt()
        })
    }
}
