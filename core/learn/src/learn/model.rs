//! A quick model of the engine: the alarms that a rule would raise on a timeline, from sets of samples as bits.

use std::collections::VecDeque;
use std::sync::Arc;

use super::features::Features;
use super::rule::{Atom, Feature, Form, Rule, Test};
use crate::fit::Fit;
use crate::search::Pace;
use crate::timeline::{Episode, Timeline};

/// The values of features that are kept, at most, though never fewer than a rule needs.
const CACHE_VALUES: usize = 4_000_000;
/// The samples from which a feature's thresholds are taken: this many of all, and this many inside incidents.
const LANDMARKS: usize = 768;

/// A set of samples.
#[derive(Clone)]
pub(super) struct Bits(Vec<u64>);

impl Bits {
    pub fn filled(samples: usize, is_set: bool) -> Bits {
        Bits(vec![if is_set { u64::MAX } else { 0 }; samples.div_ceil(64)])
    }

    pub fn passing(values: &[f64], test: Test) -> Bits {
        fn pack(values: &[f64], passes: impl Fn(f64) -> bool) -> Bits {
            let word = |values: &[f64]| {
                // Bytes first, which vectorises. The product then gathers the low bits of eight bytes into the top one.
                let mut bytes = [0_u8; 64];
                bytes.iter_mut().zip(values).for_each(|(byte, &x)| *byte = u8::from(passes(x)));
                let gather =
                    |eight: &[u8; 8]| (u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
                u64::from_le_bytes(std::array::from_fn(|place| gather(&bytes.as_chunks().0[place])))
            };
            Bits(values.chunks(64).map(word).collect())
        }
        match test {
            Test::Above(threshold) => pack(values, |x| x > threshold),
            Test::Below(threshold) => pack(values, |x| x < threshold),
            Test::During(from, to) if from <= to => pack(values, |x| (x >= from) & (x < to)),
            Test::During(from, to) => pack(values, |x| (x >= from) | (x < to)),
        }
    }

    pub fn has(&self, sample: usize) -> bool {
        self.0[sample / 64] >> (sample % 64) & 1 == 1
    }

    /// The first sample from `from` that is in the set, or is not; or else `end`.
    pub fn next(&self, from: usize, end: usize, is_set: bool) -> usize {
        let mut at = from;
        while at < end {
            let word = (if is_set { self.0[at / 64] } else { !self.0[at / 64] }) >> (at % 64);
            if word != 0 {
                return end.min(at + word.trailing_zeros() as usize);
            }
            at = (at / 64 + 1) * 64;
        }
        end
    }

    pub fn members(&self, samples: std::ops::Range<usize>) -> impl Iterator<Item = usize> {
        let next = move |from: usize| Some(self.next(from, samples.end, true)).filter(|&at| at < samples.end);
        std::iter::successors(next(samples.start), move |&at| next(at + 1))
    }

    fn combine(mut self, other: &Bits, is_and: bool) -> Bits {
        self.0.iter_mut().zip(&other.0).for_each(|(a, b)| *a = if is_and { *a & b } else { *a | b });
        self
    }
}

/// A feature's values.
pub(super) struct Column {
    pub values: Vec<f64>,
    /// Those at the landmarks, sorted. A place among them is much the same quantile for any feature.
    pub quantiles: Vec<f64>,
}

/// The thresholds that lie between sorted values.
pub(super) fn cuts(sorted: &[f64]) -> Vec<f64> {
    sorted
        .windows(2)
        .filter(|pair| pair[1] - pair[0] > 1e-11 * pair[1].abs())
        .map(|pair| pair[0].midpoint(pair[1]))
        .collect()
}

/// At most `most` of some items, evenly spread. Each is from a different place in its stretch, lest the data have that period.
pub(super) fn thinned(items: &[u32], most: usize) -> Vec<u32> {
    let pick = |number: usize| {
        items
            [((number as f64 + (number as f64 * 0.618_033_988_75).fract()) * items.len() as f64 / most as f64) as usize]
    };
    if items.len() <= most { items.to_vec() } else { (0..most).map(pick).collect() }
}

pub(super) struct Model {
    pub features: Features,
    /// The samples outside incidents, and those inside.
    pub sides: [Vec<u32>; 2],
    landmarks: Vec<u32>,
    /// The most recently used first.
    columns: VecDeque<(Feature, Arc<Column>)>,
    /// The atoms of the last rule. A search changes one at a time.
    passing: Vec<(Atom, bool, Arc<Bits>)>,
    pub pace: Arc<Pace>,
    work: usize,
}

impl Model {
    pub fn new(features: Features, pace: Arc<Pace>) -> Model {
        let marks = &features.timeline.marks;
        let sides = [false, true]
            .map(|side| (0..marks.len() as u32).filter(|&it| marks[it as usize] == Some(side)).collect::<Vec<_>>());
        let landmarks = sides.iter().flat_map(|side| thinned(side, LANDMARKS)).collect();
        Model { features, sides, landmarks, columns: VecDeque::new(), passing: Vec::new(), pace, work: 0 }
    }

    pub fn timeline(&self) -> &Timeline {
        &self.features.timeline
    }

    /// Ends the step if it has had its work. False if the search should end.
    pub async fn goes_on(&mut self) -> bool {
        self.pace.worked(std::mem::take(&mut self.work)).await;
        !self.pace.is_stopped()
    }

    pub fn worked(&mut self, amount: usize) {
        self.work += amount;
    }

    pub fn compute(&mut self, feature: &Feature) -> Column {
        let values = self.features.values(feature);
        let mut quantiles: Vec<f64> =
            self.landmarks.iter().map(|&sample| values[sample as usize]).filter(|x| !x.is_nan()).collect();
        quantiles.sort_unstable_by(f64::total_cmp);
        self.work += 12 * values.len() + 20 * quantiles.len();
        Column { values, quantiles }
    }

    /// [`Model::compute`], through a cache.
    pub fn column(&mut self, feature: &Feature) -> Arc<Column> {
        let kept =
            self.columns.iter().position(|(known, _)| known == feature).and_then(|place| self.columns.remove(place));
        let column = kept.map_or_else(|| Arc::new(self.compute(feature)), |(_, column)| column);
        self.columns.push_front((feature.clone(), column.clone()));
        self.columns.truncate((CACHE_VALUES / column.values.len().max(1)).clamp(8, 64));
        column
    }

    /// The samples at which an atom is true. A pattern's step is true only of events that have its field.
    pub fn bits(&mut self, atom: &Atom, is_step: bool) -> Arc<Bits> {
        let is_same = |(known, was_step, _): &&(Atom, bool, _)| {
            known.test == atom.test && known.feature == atom.feature && *was_step == is_step
        };
        if let Some((.., bits)) = self.passing.iter().find(is_same) {
            return bits.clone();
        }
        self.work += self.timeline().len() / 2;
        Arc::new(match atom.feature {
            Feature::Value(signal) if is_step => Bits::passing(&self.features.signals[signal].values, atom.test),
            _ => Bits::passing(&self.column(&atom.feature).values, atom.test),
        })
    }

    pub fn fit(&mut self, rule: &Rule) -> Fit {
        let episodes = self.episodes(rule, None);
        Fit::of(self.timeline(), &episodes)
    }

    pub fn loss(&mut self, rule: &Rule) -> f64 {
        self.fit(rule).loss(self.timeline().incident_weight)
    }

    /// `extra` is a further atom of a condition, given by its group, that is always true or always false.
    pub fn episodes(&mut self, rule: &Rule, extra: Option<(usize, bool)>) -> Vec<Episode> {
        let bits: Vec<Arc<Bits>> = rule.atoms.iter().map(|atom| self.bits(atom, rule.is_pattern())).collect();
        self.passing =
            rule.atoms.iter().zip(&bits).map(|(atom, bits)| (atom.clone(), rule.is_pattern(), bits.clone())).collect();
        let samples = self.timeline().len();
        let episodes = if rule.is_pattern() {
            let any = bits.iter().fold(Bits::filled(samples, false), |any, bits| any.combine(bits, false));
            self.work += 10 * any.0.iter().map(|word| word.count_ones() as usize).sum::<usize>();
            super::patterns::episodes(self.timeline(), rule, &bits, &any)
        } else {
            let inner_and = rule.form == Form::AnyGroup;
            let constant = extra.map(|(group, is_true)| (group, Bits::filled(samples, is_true)));
            let all = rule
                .atoms
                .iter()
                .map(|atom| atom.group)
                .zip(bits.iter().map(|bits| &**bits))
                .chain(constant.iter().map(|it| (it.0, &it.1)));
            let mut on = Bits::filled(samples, !inner_and);
            for group in 0..=all.clone().map(|(group, _)| group).max().unwrap_or(0) {
                let mut members = all.clone().filter(|it| it.0 == group).map(|it| it.1);
                if let Some(first) = members.next() {
                    on = on.combine(
                        &members.fold(first.clone(), |so_far, bits| so_far.combine(bits, inner_and)),
                        !inner_and,
                    );
                }
            }
            let released = |release| {
                Bits::passing(&self.column(&rule.atoms[0].feature).values, rule.atoms[0].test.opposite_at(release))
            };
            let off = rule.release.map(released).unwrap_or_else(|| Bits(on.0.iter().map(|word| !word).collect()));
            alert(self.timeline(), rule, &on, &off)
        };
        self.work += samples / 8 + 60 * episodes.len() + 10 * self.timeline().ranges.len();
        episodes
    }
}

/// What `ALERT WHEN on FOR wait CLEAR WHEN off FOR stay` does.
fn alert(timeline: &Timeline, rule: &Rule, on: &Bits, off: &Bits) -> Vec<Episode> {
    let mut episodes = Vec::new();
    for (key, range) in timeline.ranges.iter().enumerate() {
        // The first time from a sample on that a condition has held for long enough, and the first sample not before it.
        let held = |condition: &Bits, mut from: usize, length_us: i64| loop {
            let start = Some(condition.next(from, range.end, true)).filter(|&start| start < range.end)?;
            if length_us == 0 {
                return Some((timeline.times[start], start));
            }
            let (end, due_us) = (condition.next(start, range.end, false), timeline.times[start] + length_us);
            if due_us <= if end < range.end { timeline.times[end] } else { timeline.span.end - 1 } {
                return Some((due_us, timeline.first_from(start..end, due_us)));
            }
            from = end;
        };
        let mut from = range.start;
        while let Some((start_us, first)) = held(on, from, rule.wait_us) {
            // With a release on the wrong side of the threshold, one sample could both fire and clear for ever.
            let is_on = first < range.end && on.has(first);
            let (end_us, end) = held(off, first + usize::from(is_on), rule.stay_us).unwrap_or((i64::MAX, range.end));
            episodes.push(Episode { key, start_us, end_us, samples: first..end });
            from = end;
        }
    }
    episodes
}
