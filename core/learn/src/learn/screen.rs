//! Finds the atoms that would most improve a condition, by looking at every feature.
//!
//! Each feature is cut into bins once, at a subset of the samples. The best threshold of a feature then follows from one
//! histogram, as in gradient-boosted trees. Only the measure by sample can be had so, which is why this only proposes.

use super::model::{Model, cuts, thinned};
use super::rule::{Atom, Feature, Rule, Test};
use crate::fit::correlation;

/// The samples that are screened, outside incidents and inside.
const SAMPLES: [usize; 2] = [12_000, 8_000];
const BINS: usize = 96;
const NULL_BIN: u8 = u8::MAX;
/// Of data with many fields, the features with windows that do least on their own are dropped.
const MOST_FEATURES: usize = 1600;
/// What a unit of cost must gain in correlation, when proposals are ranked.
const COST_WEIGHT: f64 = 0.005;

struct Binned {
    feature: Feature,
    /// Bin n has the values between edges n − 1 and n.
    edges: Vec<f64>,
    /// For each screened sample, outside incidents and inside.
    bins: [Vec<u8>; 2],
}

pub(super) struct Screen {
    samples: [Vec<u32>; 2],
    /// How many samples each screened one stands for.
    weights: [f64; 2],
    weekday_tests: Vec<Test>,
    features: Vec<Binned>,
}

/// What a proposed atom should be good at.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Aim {
    /// Improving the rule as a whole.
    Whole,
    /// Telling apart the samples that it decides, even if the rule then needs one more atom to gain by that.
    Rest,
}

/// What is known before an atom is added.
struct Context {
    /// The positions of the screened samples at which the atom decides whether the alarm is on.
    open: [Vec<u32>; 2],
    /// How many are flagged whatever it says.
    flagged: [f64; 2],
    /// How many count in all.
    all: [f64; 2],
}

impl Screen {
    /// `progress` is called with the share that is done.
    pub async fn new(model: &mut Model, progress: impl Fn(f64)) -> Screen {
        let samples = [0, 1].map(|side| thinned(&model.sides[side], SAMPLES[side]));
        let weights = [0, 1].map(|side| model.sides[side].len() as f64 / samples[side].len().max(1) as f64);
        let mut screen =
            Screen { samples, weights, weekday_tests: model.features.weekday_tests(), features: Vec::new() };
        let mut list = model.features.list();
        list.sort_by_key(|feature| feature.window().is_some());
        for (done, feature) in list.iter().enumerate() {
            // Even a search that is stopped at once has the plain fields to choose from.
            if !model.goes_on().await && feature.window().is_some() {
                break;
            }
            screen.add(feature, model);
            progress(done as f64 / list.len() as f64);
            if screen.features.len() >= MOST_FEATURES * 3 / 2 && feature.window().is_some() {
                screen.drop_weakest();
            }
        }
        screen
    }

    fn add(&mut self, feature: &Feature, model: &mut Model) {
        let column = model.compute(feature);
        let edges: Vec<f64> = match feature {
            Feature::Hour => (1..96).map(|quarter| f64::from(quarter) / 4.0 - 0.001).collect(),
            Feature::Weekday => (1..=7).map(|day| f64::from(day) - 0.5).collect(),
            _ if model.features.is_truth(feature) => vec![0.5],
            _ => {
                let cuts = cuts(&column.quantiles);
                let last = cuts.len().saturating_sub(1);
                if cuts.len() <= BINS { cuts } else { (0..BINS).map(|bin| cuts[bin * last / (BINS - 1)]).collect() }
            }
        };
        let bin = |&sample: &u32| match column.values[sample as usize] {
            x if x.is_nan() => NULL_BIN,
            x => edges.partition_point(|&edge| edge < x) as u8,
        };
        let bins = self.samples.each_ref().map(|samples| samples.iter().map(bin).collect::<Vec<_>>());
        model.worked(10 * (bins[0].len() + bins[1].len()));
        self.features.extend((!edges.is_empty()).then(|| Binned { feature: feature.clone(), edges, bins }));
    }

    fn drop_weakest(&mut self) {
        let all = Context {
            open: self.samples.each_ref().map(|samples| (0..samples.len() as u32).collect()),
            flagged: [0.0; 2],
            all: self.samples.each_ref().map(|samples| samples.len() as f64),
        };
        let merit = |binned: &Binned| self.best_test(binned, &all).0 + f64::from(binned.feature.window().is_none());
        let merits: Vec<f64> = self.features.iter().map(merit).collect();
        let mut ranked: Vec<_> = merits.into_iter().zip(std::mem::take(&mut self.features)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.features = ranked.into_iter().take(MOST_FEATURES).map(|(_, binned)| binned).collect();
    }

    /// The rules with one more atom in a group, best first, each with its correlation less a little for its cost.
    pub async fn proposals(&self, rule: &Rule, group: usize, aim: Aim, model: &mut Model) -> Vec<(f64, Rule)> {
        let [if_false, if_true] = [false, true].map(|is_true| {
            let mut flagged = vec![false; model.timeline().len()];
            model
                .episodes(rule, Some((group, is_true)))
                .into_iter()
                .for_each(|episode| flagged[episode.samples].fill(true));
            flagged
        });
        let is_open = |sample: u32| if_true[sample as usize] && !if_false[sample as usize];
        let open: [Vec<u32>; 2] = self
            .samples
            .each_ref()
            .map(|samples| (0..samples.len() as u32).filter(|&it| is_open(samples[it as usize])).collect());
        let flagged = self
            .samples
            .each_ref()
            .map(|samples| samples.iter().filter(|&&sample| if_false[sample as usize]).count() as f64);
        let context = match aim {
            Aim::Whole => Context { open, flagged, all: self.samples.each_ref().map(|samples| samples.len() as f64) },
            Aim::Rest => Context { all: open.each_ref().map(|open| open.len() as f64), open, flagged: [0.0; 2] },
        };
        let mut best: Vec<(f64, Atom)> = Vec::new();
        for binned in &self.features {
            let (merit, test) = self.best_test(binned, &context);
            let atom = Atom { group, ..Atom::new(binned.feature.clone(), test) };
            match best.iter_mut().rev().find(|(_, other)| other.feature.is_like(&atom.feature)) {
                Some(known) if known.0 < merit => *known = (merit, atom),
                Some(_) => {}
                None => best.push((merit, atom)),
            }
            model.worked(context.open[0].len() + context.open[1].len() + 2000);
            model.goes_on().await;
        }
        let extended = |(merit, atom): (f64, Atom)| {
            let mut rule = rule.clone();
            rule.atoms.push(atom);
            (merit - COST_WEIGHT * merit * rule.cost(), rule)
        };
        let mut proposals: Vec<_> = best.into_iter().filter(|(merit, _)| *merit > 0.0).map(extended).collect();
        proposals.sort_by(|a, b| b.0.total_cmp(&a.0));
        proposals
    }

    fn best_test(&self, binned: &Binned, context: &Context) -> (f64, Test) {
        // How many of the open samples are in the bins before each.
        let before = [0, 1].map(|side| {
            let mut counts = [0_u32; 256];
            context.open[side].iter().for_each(|&place| counts[usize::from(binned.bins[side][place as usize])] += 1);
            let mut before = [0.0; BINS + 2];
            (0..=BINS).for_each(|bin| before[bin + 1] = before[bin] + f64::from(counts[bin]));
            before
        });
        let all = [0, 1].map(|side| context.all[side] * self.weights[side]);
        // The bins from one until before another, round the end if the first is greater.
        let merit = |from: usize, to: usize| {
            let passing = |side: usize| {
                before[side][to] - before[side][from] + if from > to { before[side][BINS + 1] } else { 0.0 }
            };
            correlation([0, 1].map(|side| (context.flagged[side] + passing(side)) * self.weights[side]), all)
        };
        let mut best = (f64::MIN, Test::TRUE);
        let mut consider = |from: usize, to: usize, test: Test| {
            let merit = merit(from, to);
            best = if merit > best.0 { (merit, test) } else { best };
        };
        match binned.feature {
            Feature::Hour => {
                for (from, to) in
                    (0..96).flat_map(|from| (1..=96).map(move |to| (from, to))).filter(|(from, to)| from != to)
                {
                    consider(from, to, Test::During(from as f64 / 4.0, to as f64 / 4.0));
                }
            }
            Feature::Weekday => {
                for &test in &self.weekday_tests {
                    if let Test::During(from, to) = test {
                        consider(from as usize, to as usize, test);
                    }
                }
            }
            _ => {
                for (bin, &edge) in binned.edges.iter().enumerate() {
                    consider(bin + 1, BINS + 1, Test::Above(edge));
                    consider(0, bin + 1, Test::Below(edge));
                }
            }
        }
        best
    }
}
