//! Rules that compare the newest values of a number with a shape that the incidents have, which is autoCEP's idea.
//!
//! A shape is the mean of the values that lead up to each incident's start, middle or end. Labels are seldom placed
//! exactly, so each incident is then shifted to where it fits that mean best, and the mean is taken again.

use super::model::{Model, thinned};
use super::refine::Scored;
use super::rule::{Atom, Feature, Form, Rule, Test};
use super::signals::Kind;
use crate::numbers::{magnitude, round_to};

const LENGTHS: [usize; 4] = [6, 12, 24, 48];
const MOST_NUMBERS: usize = 12;
const MOST_EXAMPLES: usize = 64;
/// The shapes that are tried on the whole timeline.
const TRIED: usize = 8;

/// The values that end just before `end`, less their mean.
fn excerpt(values: &[f64], end: usize, length: usize) -> Option<Vec<f64>> {
    let excerpt = values.get(end.checked_sub(length)?..end)?;
    let mean = excerpt.iter().sum::<f64>() / length as f64;
    Some(excerpt.iter().map(|x| x - mean).collect())
}

fn mean_of(excerpts: &[Vec<f64>], length: usize) -> Vec<f64> {
    (0..length).map(|place| excerpts.iter().map(|it| it[place]).sum::<f64>() / excerpts.len() as f64).collect()
}

fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// The shape of the values before some places, and the share of their variance that it explains.
fn shape_at(values: &[f64], ends: &[usize], length: usize) -> Option<(f64, Vec<f64>)> {
    let mut excerpts: Vec<Vec<f64>> = ends.iter().filter_map(|&end| excerpt(values, end, length)).collect();
    for _ in 0..2 {
        let mean = mean_of(&excerpts, length);
        let shifted = |&end: &usize| {
            let shifts =
                (end.saturating_sub(length / 4)..=end + length / 4).filter_map(|end| excerpt(values, end, length));
            shifts.min_by(|a, b| squared_distance(a, &mean).total_cmp(&squared_distance(b, &mean)))
        };
        excerpts = ends.iter().filter_map(shifted).collect();
    }
    let (mean, flat) = (mean_of(&excerpts, length), vec![0.0; length]);
    let [left, all] = [&mean, &flat].map(|shape| excerpts.iter().map(|it| squared_distance(it, shape)).sum::<f64>());
    let power = magnitude(mean.iter().fold(0.0, |most: f64, x| most.max(x.abs()))) - 1;
    (all > 0.0 && all.is_finite()).then(|| (1.0 - left / all, mean.iter().map(|&x| round_to(x, 1.0, power)).collect()))
}

impl Model {
    /// The shapes that fit best, each as a rule with its threshold tuned.
    pub async fn shapes(&mut self) -> Vec<Scored> {
        let (marks, mut runs) = (&self.timeline().marks, Vec::new());
        for run in self.sides[1].chunk_by(|a, b| a + 1 == *b && marks[*b as usize] == Some(true)) {
            runs.push((run[0] as usize, run.len()));
        }
        // Among single wrong labels, the real incidents are the longer ones.
        if runs.iter().filter(|run| run.1 > 3).count() >= 4 {
            runs.retain(|run| run.1 > 3);
        }
        let examples = thinned(&(0..runs.len() as u32).collect::<Vec<_>>(), MOST_EXAMPLES);
        let mut shapes = Vec::new();
        for signal in self.features.of_kind(Kind::Number).take(MOST_NUMBERS).collect::<Vec<_>>() {
            let all = &self.features.signals[signal].values;
            let (samples, values): (Vec<usize>, Vec<f64>) =
                all.iter().copied().enumerate().filter(|(_, x)| !x.is_nan()).unzip();
            for (length, halves) in LENGTHS.into_iter().flat_map(|length| (0..3).map(move |halves| (length, halves))) {
                let end = |&run: &u32| {
                    samples.partition_point(|&sample| {
                        sample <= runs[run as usize].0 + (runs[run as usize].1 - 1) * halves / 2
                    })
                };
                let ends: Vec<usize> = examples.iter().map(end).collect();
                // A short shape explains much by chance.
                let found = shape_at(&values, &ends, length)
                    .map(|(share, shape)| (share - 2.0 / length as f64, Feature::Shape(signal, shape.into())));
                shapes.extend(found.filter(|(_, shape)| shapes.iter().all(|(_, other)| other != shape)));
                self.worked(10 * ends.len() * length * length);
                if !self.goes_on().await {
                    return Vec::new();
                }
            }
        }
        shapes.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut found = Vec::new();
        for (_, feature) in shapes.into_iter().take(TRIED) {
            let column = self.column(&feature);
            let mut distances: Vec<f64> = column.values.iter().copied().filter(|x| !x.is_nan()).collect();
            if distances.len() <= runs.len() || !self.goes_on().await {
                continue;
            }
            // The search starts with about one match for each incident.
            let threshold = *distances.select_nth_unstable_by(runs.len(), f64::total_cmp).1;
            let mut best = self.scored(Rule::new(Form::AnyGroup, vec![Atom::new(feature, Test::Below(threshold))]));
            self.tune_tests(&mut best).await;
            found.push(best);
        }
        found
    }
}
