//! Makes a tuned rule's numbers round, as far as that costs next to nothing.

use super::durations::{LADDER, in_units, oddness};
use super::grow::penalty;
use super::model::{Model, cuts};
use super::refine::{Descent, Length, Scored};
use super::rule::{Feature, Rule, Stat, Test, Window};
use crate::numbers::roundest;

impl Model {
    /// A rise in the loss that is too small to tell from chance, and so is accepted for a rounder number or a wider margin.
    fn tolerance(&self) -> f64 {
        (penalty(self.timeline().incidents.len()) / 8.0).max(0.002)
    }

    /// The first and last of the rungs around `at` for which `is_good` holds.
    fn plateau(&mut self, rungs: usize, at: usize, mut is_good: impl FnMut(&mut Model, usize) -> bool) -> [usize; 2] {
        [-1, 1].map(|direction: isize| {
            let (mut end, mut step, mut is_growing) = (at, 1, true);
            while step > 0 {
                let next = end.checked_add_signed(direction * step).filter(|&next| next < rungs && is_good(self, next));
                is_growing &= next.is_some();
                (end, step) = (next.unwrap_or(end), if is_growing { step * 2 } else { step / 2 });
            }
            end
        })
    }

    /// Gives each number the roundest value near the middle of those that do as well.
    pub async fn round(&mut self, mut best: Scored) -> Scored {
        let tolerance = self.tolerance();
        for length in Length::all_of(&best.rule) {
            let (ladder, at, make) = self.ladder(length, &best.rule);
            let is_good = |model: &mut Model, rung: usize| {
                model.with_length(&best.rule, length, make(ladder[rung])).loss <= best.loss + tolerance
            };
            let [low, high] = self.plateau(ladder.len(), at, is_good);
            let count =
                |rung: usize| if let Window::Time(us) = make(ladder[rung]) { in_units(us).0 } else { ladder[rung] };
            let choice = (low..=high)
                .min_by_key(|&rung| (oddness(count(rung)), rung.abs_diff(low.midpoint(high))))
                .unwrap_or(at);
            let rounded = self.with_length(&best.rule, length, make(ladder[choice]));
            best = if rounded.loss <= best.loss + tolerance { rounded } else { best };
            self.goes_on().await;
        }
        for place in 0..best.rule.atoms.len() {
            let (feature, test) = (best.rule.atoms[place].feature.clone(), best.rule.atoms[place].test);
            match test {
                Test::During(from, to) => {
                    let rounded = [(from.round() % 24.0, to.round()), (from.round() % 24.0, to), (from, to.round())];
                    let tests = rounded
                        .into_iter()
                        .filter(|(from, to)| from != to && *to > 0.0)
                        .map(|(from, to)| Test::During(from, to));
                    self.first_as_good(&mut best, tests, |rule, test| rule.atoms[place].test = test);
                }
                Test::Below(_) if let Some(opposite) = self.features.opposite(&feature) => {
                    (best.rule.atoms[place].feature, best.rule.atoms[place].test) = (opposite, Test::TRUE);
                }
                _ if self.features.is_truth(&feature) => {}
                Test::Above(from) | Test::Below(from) => {
                    self.round_threshold(&mut best, &feature, from, |rule, x| rule.atoms[place].test = test.at(x));
                    if let Some(release) = best.rule.release {
                        self.round_threshold(&mut best, &feature, release, |rule, x| rule.release = Some(x));
                    }
                }
            }
            self.goes_on().await;
        }
        best
    }

    fn first_as_good<T>(
        &mut self,
        best: &mut Scored,
        choices: impl IntoIterator<Item = T>,
        set: impl Fn(&mut Rule, T),
    ) {
        let tolerance = self.tolerance();
        let changed = |choice: T| {
            let mut rule = best.rule.clone();
            set(&mut rule, choice);
            self.scored(rule)
        };
        if let Some(found) = choices.into_iter().map(changed).find(|changed| changed.loss <= best.loss + tolerance) {
            *best = found;
        }
    }

    fn round_threshold(&mut self, best: &mut Scored, feature: &Feature, from: f64, set: impl Fn(&mut Rule, f64)) {
        let mut values: Vec<f64> = self.column(feature).values.iter().copied().filter(|x| !x.is_nan()).collect();
        values.sort_unstable_by(f64::total_cmp);
        self.worked(30 * values.len());
        let (ladder, mut found) = (cuts(&values), from);
        // The quantiles were a coarser ladder than this one, which has every threshold that makes a difference.
        let (mut descent, mut was_better) =
            (Descent::new(0..ladder.len(), ladder.partition_point(|&x| x < from), 32), false);
        while let Some(rung) = descent.next(was_better) {
            was_better = self.try_change(best, |rule| set(rule, ladder[rung]));
            found = if was_better { ladder[rung] } else { found };
        }
        let above = values.partition_point(|&x| x < found).min(values.len().saturating_sub(1));
        let Some(at) = ladder
            .len()
            .checked_sub(1)
            .map(|last| ladder.partition_point(|&x| x < values[above]).saturating_sub(1).min(last))
        else {
            return;
        };
        let ends = self.plateau(ladder.len(), at, |model, rung| {
            let mut rule = best.rule.clone();
            set(&mut rule, ladder[rung]);
            model.loss(&rule) <= best.loss + model.tolerance()
        });
        let [low, high] = [0, 1].map(|end| values[values.partition_point(|&x| x < ladder[ends[end]]) + end - 1]);
        let spread = values[values.len() * 99 / 100] - values[values.len() / 100];
        // A wide gap between the normal values and the others should leave a margin on both sides.
        let margin = if high - low > 0.05 * spread { (high - low) / 5.0 } else { 0.0 };
        let (low, high, middle) = (low + margin, high - margin, low.midpoint(high));
        let choices = match feature {
            Feature::Windowed(Stat::Count | Stat::Distinct, ..) => vec![middle.floor() + 0.5, found.floor() + 0.5],
            Feature::Since(_) | Feature::Gap => {
                let mut inside: Vec<i64> =
                    LADDER.iter().copied().filter(|&us| (low..=high).contains(&(us as f64))).collect();
                inside.sort_by_key(|&us| (oddness(in_units(us).0), us.abs_diff(middle as i64)));
                inside.into_iter().take(4).map(|us| us as f64).chain([roundest(low, high).round()]).collect()
            }
            _ => vec![
                roundest(low, high),
                roundest(low.midpoint(middle), middle.midpoint(high)),
                roundest(values[above.saturating_sub(1)].next_up(), values[above].next_down()),
            ],
        };
        self.first_as_good(best, choices, set);
    }
}
