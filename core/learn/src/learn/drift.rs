//! How far a rule relies on a level staying where it was.
//!
//! A threshold just above this week's normal humidity fits this week, and fails in the next. So each threshold is moved
//! each way by as much as the level on that side has already moved between blocks of time, and the rule pays for the loss.

use super::model::{Model, thinned};
use super::rule::{Feature, Rule, Test};

const BLOCKS: usize = 8;
const SAMPLES: usize = 1024;
/// Block means differ by chance too. Up to this share of the variance is put down to that.
const CHANCE: f64 = 0.05;
/// The most that one threshold can add to a rule's cost.
const MOST_RISK: f64 = 2.0;

impl Model {
    /// In units of cost, each of which is worth `penalty` in loss.
    pub fn risk(&mut self, rule: &Rule, penalty: f64) -> f64 {
        let mut risk = 0.0;
        for (place, atom) in rule.atoms.iter().enumerate() {
            let Some(threshold) = atom.test.threshold().filter(|_| !self.features.is_truth(&atom.feature)) else {
                continue;
            };
            let [outside, inside] = [0, 1].map(|side| self.drift(&atom.feature, side));
            let (below, above) =
                if matches!(atom.test, Test::Above(_)) { (outside, inside) } else { (inside, outside) };
            if below + above > 0.0 {
                let [lower, same, higher] = [-below, 0.0, above].map(|shift| {
                    let mut shifted = rule.clone();
                    shifted.atoms[place].test = atom.test.at(threshold + shift);
                    self.loss(&shifted)
                });
                risk += ((lower.midpoint(higher) - same) / penalty).clamp(0.0, MOST_RISK);
            }
        }
        risk
    }

    /// The standard deviation, between blocks of time, of a feature's mean outside the incidents or inside them.
    fn drift(&mut self, feature: &Feature, side: usize) -> f64 {
        let (column, timeline) = (self.column(feature), self.timeline());
        let mut blocks: [Vec<f64>; BLOCKS] = Default::default();
        for sample in thinned(&self.sides[side], SAMPLES).into_iter().map(|sample| sample as usize) {
            let share = (timeline.times[sample] - timeline.span.start) as f64
                / (timeline.span.end - timeline.span.start) as f64;
            blocks[((share * BLOCKS as f64) as usize).min(BLOCKS - 1)]
                .extend(Some(column.values[sample]).filter(|x| !x.is_nan()));
        }
        let means: Vec<f64> = blocks.iter().filter(|block| !block.is_empty()).map(|block| mean(block)).collect();
        // A block has few incidents, and the samples of one are much alike.
        let chance =
            if side == 0 { CHANCE } else { CHANCE + means.len() as f64 / timeline.incidents.len() as f64 / 2.0 };
        let excess = variance(&means) - chance * variance(&blocks.concat());
        if excess.is_finite() { excess.max(0.0).sqrt() } else { 0.0 }
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn variance(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|x| (x - mean) * (x - mean)).sum::<f64>() / values.len() as f64
}
