//! Tunes the numbers of a rule, one after another.

use super::durations::{COUNTS, LADDER, in_units, oddness, rung};
use super::model::{Model, cuts};
use super::rule::{Feature, Rule, Test, Window};

/// A rule, with its loss in the model.
#[derive(Clone, Debug)]
pub(super) struct Scored {
    pub rule: Rule,
    pub loss: f64,
    /// What it costs beyond [`Rule::cost`] for relying on a level that drifts. It is set when the rule joins the pool.
    pub risk: f64,
}

/// One of a rule's durations, or counts of rows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Length {
    Wait,
    Stay,
    /// That of every atom which has this window.
    Window(Window),
    /// That of one atom.
    WindowOf(usize),
}

/// A search along a ladder in steps that halve, which goes on in a direction for as long as that helps.
pub(super) struct Descent {
    rungs: std::ops::Range<usize>,
    at: usize,
    step: usize,
    direction: isize,
    turns: u8,
    tried: Vec<usize>,
}

impl Descent {
    pub fn new(rungs: std::ops::Range<usize>, at: usize, step: usize) -> Descent {
        Descent { rungs, at, step, direction: 1, turns: 0, tried: vec![at] }
    }

    /// The next rung to try, given whether the last one was the best so far.
    pub fn next(&mut self, mut was_better: bool) -> Option<usize> {
        if was_better {
            (self.at, self.turns) = (*self.tried.last()?, 1);
        }
        while self.step > 0 && !self.rungs.is_empty() {
            if !std::mem::take(&mut was_better) {
                if self.turns == 2 {
                    (self.step, self.turns) = (self.step / 2, 0);
                }
                (self.direction, self.turns) = (-self.direction, self.turns + 1);
            }
            let next = self
                .at
                .saturating_add_signed(self.direction * self.step as isize)
                .clamp(self.rungs.start, self.rungs.end - 1);
            if !self.tried.contains(&next) {
                self.tried.push(next);
                return Some(next);
            }
        }
        None
    }
}

impl Length {
    fn get(self, rule: &Rule) -> Window {
        match self {
            Length::Wait => Window::Time(rule.wait_us),
            Length::Stay => Window::Time(rule.stay_us),
            Length::Window(window) => window,
            Length::WindowOf(place) => rule.atoms[place].feature.window().unwrap_or(Window::Time(0)),
        }
    }

    pub fn all_of(rule: &Rule) -> Vec<Length> {
        let mut lengths = Vec::new();
        for (place, window) in
            rule.atoms.iter().enumerate().filter_map(|(place, atom)| Some((place, atom.feature.window()?)))
        {
            let is_shared = rule.atoms.iter().filter(|other| other.feature.window() == Some(window)).count() > 1;
            let length = if is_shared { Length::Window(window) } else { Length::WindowOf(place) };
            lengths.extend((!lengths.contains(&length)).then_some(length));
        }
        lengths.extend(
            [(Length::Wait, rule.wait_us), (Length::Stay, rule.stay_us)].iter().filter(|it| it.1 > 0).map(|it| it.0),
        );
        lengths
    }
}

impl Model {
    pub fn scored(&mut self, rule: Rule) -> Scored {
        Scored { loss: self.loss(&rule), rule, risk: 0.0 }
    }

    /// Makes a change if it lowers the loss.
    pub fn try_change(&mut self, best: &mut Scored, change: impl FnOnce(&mut Rule)) -> bool {
        let mut rule = best.rule.clone();
        change(&mut rule);
        let changed = self.scored(rule);
        let is_better = changed.loss < best.loss;
        *best = if is_better { changed } else { best.clone() };
        is_better
    }

    fn descend(&mut self, best: &mut Scored, ladder: &[f64], from: f64, step: usize, set: impl Fn(&mut Rule, f64)) {
        let at = ladder.partition_point(|&x| x < from).min(ladder.len().saturating_sub(1));
        ladder
            .get(at)
            .filter(|&&x| x != from)
            .into_iter()
            .for_each(|&x| _ = self.try_change(best, |rule| set(rule, x)));
        let (mut descent, mut was_better) =
            (Descent::new(0..ladder.len(), at, step.min(ladder.len() / 4).max(2)), false);
        while let Some(rung) = descent.next(was_better) {
            was_better = self.try_change(best, |rule| set(rule, ladder[rung]));
        }
    }

    /// `step` is the first move, in places among the feature's quantiles.
    fn tune_test(&mut self, best: &mut Scored, place: usize, step: usize) {
        let (feature, test) = (best.rule.atoms[place].feature.clone(), best.rule.atoms[place].test);
        match test {
            Test::During(from, to) if feature == Feature::Hour => {
                let quarters: Vec<f64> = (0..=96).map(|quarter| f64::from(quarter) / 4.0).collect();
                self.descend(best, &quarters[..96], from, 4, |rule, from| {
                    rule.atoms[place].test = Test::During(from, to)
                });
                let Test::During(from, _) = best.rule.atoms[place].test else { return };
                self.descend(best, &quarters[1..], to, 4, |rule, to| rule.atoms[place].test = Test::During(from, to));
            }
            Test::Above(from) | Test::Below(from) if !self.features.is_truth(&feature) => {
                let ladder = cuts(&self.column(&feature).quantiles);
                self.descend(best, &ladder, from, step, |rule, x| rule.atoms[place].test = test.at(x));
                if let Some(release) = best.rule.release {
                    self.descend(best, &ladder, release, step, |rule, x| rule.release = Some(x));
                }
            }
            _ => {}
        }
    }

    pub async fn tune_tests(&mut self, best: &mut Scored) {
        for place in (0..best.rule.atoms.len()).rev() {
            self.tune_test(best, place, 128);
            self.goes_on().await;
        }
    }

    /// Gives an atom another feature, with a threshold at the same quantile or at the same value, whichever is better.
    pub fn swap_feature(&mut self, rule: &Rule, place: usize, feature: Feature) -> Scored {
        let (old, new, test) = (self.column(&rule.atoms[place].feature), self.column(&feature), rule.atoms[place].test);
        let mut swapped = rule.clone();
        swapped.atoms[place].feature = feature;
        let mut best = self.scored(swapped);
        let below = old.quantiles.partition_point(|&x| Some(x) < test.threshold());
        if let Some(&threshold) = new.quantiles.get(below * new.quantiles.len() / (old.quantiles.len() + 1)) {
            self.try_change(&mut best, |rule| rule.atoms[place].test = test.at(threshold));
        }
        self.tune_test(&mut best, place, 16);
        best
    }

    /// The rule with another length, and with the thresholds that suit that.
    pub fn with_length(&mut self, rule: &Rule, length: Length, new: Window) -> Scored {
        let mut changed = Scored { rule: rule.clone(), loss: f64::INFINITY, risk: 0.0 };
        if let (Length::Wait | Length::Stay, Window::Time(us)) = (length, new) {
            *(if length == Length::Wait { &mut changed.rule.wait_us } else { &mut changed.rule.stay_us }) = us;
            changed = self.scored(changed.rule);
            (0..rule.atoms.len().min(2)).for_each(|place| self.tune_test(&mut changed, place, 8));
        }
        for (place, atom) in rule.atoms.iter().enumerate() {
            if let Feature::Windowed(stat, signal, old) = atom.feature
                && [Length::Window(old), Length::WindowOf(place)].contains(&length)
            {
                changed = self.swap_feature(&changed.rule, place, Feature::Windowed(stat, signal, new));
            }
        }
        changed
    }

    /// The values that a length can have, where it stands among them, and how to make a window of one.
    pub fn ladder(&self, length: Length, rule: &Rule) -> (Vec<i64>, usize, fn(i64) -> Window) {
        let timeline = self.timeline();
        let (ladder, now, make): (Vec<i64>, _, fn(i64) -> Window) = match length.get(rule) {
            Window::Rows(count) => (COUNTS[1..].to_vec(), count, Window::Rows),
            Window::Time(us) => {
                // Among evenly spaced events, only whole numbers of gaps make different windows.
                let is_window = !matches!(length, Length::Wait | Length::Stay);
                let spacing_us =
                    if timeline.is_regular && is_window { super::durations::nearest(timeline.gap_us) } else { 1 };
                let is_whole =
                    |us: i64| us % spacing_us == 0 || us > 30 * spacing_us || oddness(in_units(spacing_us).0) > 1;
                let fits =
                    |&us: &i64| is_whole(us) && (timeline.gap_us / 16..=2 * self.features.longest_us()).contains(&us);
                (LADDER.iter().copied().filter(fits).chain([us]).collect(), us, Window::Time)
            }
        };
        let mut ladder = ladder;
        ladder.sort_unstable();
        ladder.dedup();
        let at = rung(&ladder, now);
        (ladder, at, make)
    }

    async fn tune_length(&mut self, best: &mut Scored, mut length: Length) {
        let (ladder, at, make) = self.ladder(length, &best.rule);
        let step = rung(&ladder, ladder[at] * 4 / 3).saturating_sub(at).max(2);
        let (mut descent, mut was_better) = (Descent::new(0..ladder.len(), at, step), false);
        while let Some(rung) = descent.next(was_better)
            && self.goes_on().await
        {
            let changed = self.with_length(&best.rule, length, make(ladder[rung]));
            was_better = changed.loss < best.loss;
            if was_better {
                *best = changed;
                length = if let Length::Window(_) = length { Length::Window(make(ladder[rung])) } else { length };
            }
        }
    }

    /// Tunes every number, and does so once more if that gained much.
    pub async fn refine(&mut self, mut best: Scored) -> Scored {
        for _ in 0..3 {
            let before = best.loss;
            self.tune_tests(&mut best).await;
            let lengths = Length::all_of(&best.rule);
            for &length in &lengths {
                self.tune_length(&mut best, length).await;
            }
            if before - best.loss < 0.03 || best.rule.atoms.len() + lengths.len() < 2 || !self.goes_on().await {
                break;
            }
        }
        best
    }
}
