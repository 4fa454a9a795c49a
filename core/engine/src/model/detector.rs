//! The detector behind `anomaly`. It takes O(1) time for each sample.
//!
//! Each sample becomes a point, whose coordinates are its [features](Feature): the value, means over several lengths,
//! and so on. A [cover](super::boxes) of the earlier points says what is familiar. A sample's *novelty* is the distance
//! from its point to the nearest box, with each feature measured as a share of its own range. So neither the unit nor
//! the level of a series matters, and nothing is assumed of its distribution: spikes that come every day are familiar.
//!
//! A box can only grow. To forget, the detector starts a new cover, a *generation*, at fixed counts of samples, and
//! drops the oldest.

use std::array::from_fn;
use std::collections::VecDeque;

use eddyline_types::time::DAY;

use super::boxes::{Bounds, Cover, DIMENSIONS, Point};
use super::daily::DailyProfile;
use super::{LARGEST, Sample, limit, smooth};

/// One coordinate of a sample's point. Each number is the span of an exponential mean, in samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature {
    Value,
    Mean(f64),
    /// The mean size of the step from one sample to the next.
    Step(f64),
    /// The mean difference from the usual value for the time of day.
    TimeOfDay(f64),
}

const FEATURES: [Feature; DIMENSIONS] = [
    Feature::Value,
    Feature::Mean(3.0),
    Feature::Mean(9.0),
    Feature::Mean(27.0),
    Feature::Mean(81.0),
    Feature::Step(9.0),
    Feature::TimeOfDay(9.0),
];

/// The weight of the features that are differences, which are noisier than levels.
const DIFFERENCE_WEIGHT: f64 = 0.5;

pub(super) const GENERATIONS: usize = 3;
const GENERATION_SAMPLES: u64 = 2400;

/// A point is learnt this many samples late. Otherwise a gradual departure would stay next to what was just learnt.
pub(super) const DELAY: usize = 16;

/// The novelty that scores 0.5, from which a sample counts as an anomaly.
const ANOMALOUS: f64 = 0.1;

/// During an incident, a sample scores only if it is this many times as novel as the incident has been.
const ESCALATION: f64 = 3.0;

/// An incident starts to fade after this many samples without an anomaly, and fades over about as many.
const CALM_SAMPLES: u64 = 20;

/// A value counts as at most this many ranges outside the range, so that one wild reading cannot dwarf all later ones.
const MOST_RANGES: f64 = 10.0;

/// A range below this share of the values' size is rounding error.
const RESOLUTION: f64 = 1e-12;

#[derive(Clone)]
pub(super) struct Generation {
    /// The range of its points, with those that are yet to be learnt.
    pub range: Bounds,
    pub cover: Cover,
}

#[derive(Clone, Default)]
pub struct Detector {
    pub(super) count: u64,
    pub(super) first_us: i64,
    pub(super) last_us: i64,
    /// The points that are yet to be learnt, oldest first. The last is the newest sample's.
    pub(super) waiting: VecDeque<Point>,
    /// Newest first.
    pub(super) generations: Vec<Generation>,
    pub(super) daily: DailyProfile,
    /// The greatest novelty of the last incident, as it has faded since.
    pub(super) incident: f64,
    /// How many samples have come since the last anomalous one.
    pub(super) calm: u64,
    pub(super) score: f64,
}

/// What was unusual about a sample.
#[derive(Clone, Copy, Debug)]
pub struct Novelty {
    /// The feature that was furthest outside the nearest box, its value, and that box's bounds for it.
    pub feature: Feature,
    pub value: f64,
    pub nearest: (f64, f64),
    /// The feature's bounds over all the boxes.
    pub known: (f64, f64),
    /// Whether the score is 0 because the sample is part of an incident that has been scored already.
    pub is_repeat: bool,
}

impl Detector {
    /// The first sample that has a score.
    pub const FIRST_SCORED: u64 = 32;

    pub fn count(&self) -> u64 {
        self.count
    }

    /// The newest sample's, from 0 to 1.
    pub fn score(&self) -> Option<f64> {
        (self.count >= Detector::FIRST_SCORED).then_some(self.score)
    }

    /// Scores a sample and learns from it. Gives what was unusual, if anything was.
    pub fn add(&mut self, (x, time_us): Sample) -> Option<Novelty> {
        if self.count == 0 {
            (self.first_us, self.last_us) = (time_us, time_us);
        }
        self.count += 1;
        let earlier = self.generations.iter().map(|it| it.range).reduce(|all, range| all.union(&range));
        let point = self.point(self.bounded(x, earlier.as_ref()), time_us.max(self.last_us));
        let alone = Bounds::at(point);
        let scales = self.scales(&earlier.map_or(alone, |range| range.union(&alone)));
        let novelty = self.judge(&point, &scales);

        if self.generations.is_empty() || self.count.is_multiple_of(GENERATION_SAMPLES) {
            self.generations.truncate(GENERATIONS - 1);
            self.generations.insert(0, Generation { range: alone, cover: Cover::default() });
        }
        let newest = &mut self.generations[0];
        newest.range = newest.range.union(&alone);
        if self.waiting.len() == DELAY
            && let Some(due) = self.waiting.pop_front()
        {
            newest.cover.add(due, &scales);
        }
        self.waiting.push_back(point);
        // The point has the value as it was bounded, which nobody would recognise.
        novelty.map(|it| if it.feature == Feature::Value { Novelty { value: x, ..it } } else { it })
    }

    fn bounded(&self, x: f64, range: Option<&Bounds>) -> f64 {
        let x = limit(x, -LARGEST, LARGEST);
        match range.map(|range| (range.low[0], range.high[0])) {
            Some((low, high)) if low < high && self.count >= Detector::FIRST_SCORED => {
                limit(x, low - MOST_RANGES * (high - low), high + MOST_RANGES * (high - low))
            }
            _ => x,
        }
    }

    /// Moves the means on by one sample.
    fn point(&mut self, x: f64, time_us: i64) -> Point {
        let mut point = self.waiting.back().copied().unwrap_or_default();
        let step = if self.count > 1 { (x - point[0]).abs() } else { 0.0 };
        let unusual = x - self.daily.usual(time_us, x);
        self.daily.add(x, time_us, time_us - self.last_us);
        self.last_us = time_us;
        for (coordinate, feature) in point.iter_mut().zip(FEATURES) {
            match feature {
                Feature::Value => *coordinate = x,
                Feature::Mean(span) => smooth(coordinate, x, span, self.count),
                Feature::Step(span) => smooth(coordinate, step, span, self.count),
                Feature::TimeOfDay(span) => smooth(coordinate, unusual, span, self.count),
            }
        }
        point
    }

    /// What a distance along each axis is multiplied by: the feature's weight over its range.
    fn scales(&self, range: &Bounds) -> Point {
        let noise = (RESOLUTION * range.low[0].abs().max(range.high[0].abs())).max(1.0 / LARGEST);
        // The daily profile says nothing on the first day, and is trusted in full after three more.
        let daily_trust = limit((self.last_us - self.first_us - DAY) as f64 / (3 * DAY) as f64, 0.0, 1.0);
        from_fn(|at| {
            let weight = match FEATURES[at] {
                Feature::Value | Feature::Mean(_) => 1.0,
                Feature::Step(_) => DIFFERENCE_WEIGHT,
                Feature::TimeOfDay(_) => DIFFERENCE_WEIGHT * daily_trust,
            };
            let width = range.high[at] - range.low[at];
            if width > noise { weight / width } else { 0.0 }
        })
    }

    fn boxes(&self) -> impl Iterator<Item = &Bounds> {
        self.generations.iter().flat_map(|generation| &generation.cover.boxes)
    }

    /// The nearest box and the square of its distance, unless the point is inside one.
    fn nearest(&self, point: &Point, scales: &Point) -> Option<(Bounds, f64)> {
        if self.count < Detector::FIRST_SCORED || self.boxes().any(|bounds| bounds.contains(point)) {
            return None;
        }
        let square = |bounds: &Bounds| bounds.gaps(point, scales).iter().map(|gap| gap * gap).sum::<f64>();
        let (bounds, square) = self.boxes().map(|it| (it, square(it))).min_by(|a, b| a.1.total_cmp(&b.1))?;
        (square > 0.0).then_some((*bounds, square))
    }

    /// Sets the score.
    fn judge(&mut self, point: &Point, scales: &Point) -> Option<Novelty> {
        let nearest = self.nearest(point, scales);
        // In the first generation much that is ordinary has not been seen yet, so novelty is discounted.
        let maturity = (self.count as f64 / GENERATION_SAMPLES as f64).min(1.0);
        let novelty = nearest.map_or(0.0, |(_, square)| (square * maturity).sqrt());

        // The means carry one spike through many samples, so without this an incident would be scored again and again.
        self.calm += 1;
        if self.calm > CALM_SAMPLES {
            self.incident *= 1.0 - 1.0 / CALM_SAMPLES as f64;
            // It would otherwise fade into the subnormal floats, whose arithmetic is slow.
            if self.incident < ANOMALOUS / 100.0 {
                self.incident = 0.0;
            }
        }
        let is_repeat = novelty < ESCALATION * self.incident;
        self.score = if is_repeat { 0.0 } else { novelty / (novelty + ANOMALOUS) };
        if novelty > ANOMALOUS {
            (self.incident, self.calm) = (self.incident.max(novelty), 0);
        }

        let (bounds, _) = nearest?;
        let gaps = bounds.gaps(point, scales);
        // Of equal gaps the first is named, which is the simplest feature.
        let at = (0..DIMENSIONS).rev().max_by(|&a, &b| gaps[a].total_cmp(&gaps[b]))?;
        let widen = |(low, high): (f64, f64), other: &Bounds| (low.min(other.low[at]), high.max(other.high[at]));
        let nearest = (bounds.low[at], bounds.high[at]);
        let known = self.boxes().fold(nearest, widen);
        Some(Novelty { feature: FEATURES[at], value: point[at], nearest, known, is_repeat })
    }

    /// How many numbers it holds.
    pub(crate) fn words(&self) -> u64 {
        let points = self.waiting.len() + 2 * (self.generations.len() + self.boxes().count());
        6 + DailyProfile::WORDS + (points * DIMENSIONS) as u64
    }
}
