//! Rules that say nearly the same as a given condition in another way, which the screen cannot propose.

use super::model::Model;
use super::refine::{Length, Scored};
use super::rule::{Atom, Feature, Rule, Stat, Test, Window};
use super::signals::{ANY, Kind};

/// Statistics that rise and fall together, so that the screen may have preferred the wrong one.
const RELATED: [&[Stat]; 3] = [
    &[Stat::Mean, Stat::Median],
    &[Stat::Stddev, Stat::Range],
    &[Stat::Rise, Stat::Climb, Stat::Slope, Stat::Deviation, Stat::Zscore],
];

/// An atom without its window, and the hold or the stay that takes the window's place.
fn unwindowed(atom: &Atom, gap_us: i64) -> Option<(Atom, Length, i64)> {
    let is_above = matches!(atom.test, Test::Above(_));
    let (signal, test, is_hold, us) = match atom.feature {
        Feature::Since(signal) if signal != ANY => {
            (signal, if is_above { Test::Below(0.5) } else { Test::TRUE }, is_above, atom.test.threshold()? as i64)
        }
        Feature::Windowed(stat, signal, window) if signal != ANY => {
            let us = match window {
                Window::Time(us) => us,
                Window::Rows(count) => count * gap_us,
            };
            match stat {
                Stat::Min | Stat::Max => (signal, atom.test, (stat == Stat::Min) == is_above, us),
                Stat::Mean | Stat::Median => (signal, atom.test, true, us / 2),
                Stat::Count | Stat::Share => (signal, atom.test.at(0.5), !is_above || stat == Stat::Share, us),
                _ => return None,
            }
        }
        _ => return None,
    };
    let plain = Atom { feature: Feature::Value(signal), test, ..atom.clone() };
    Some((
        plain,
        if is_hold { Length::Wait } else { Length::Stay },
        super::durations::nearest((us - gap_us).max(gap_us)),
    ))
}

impl Model {
    /// Each has had its thresholds tuned, and not yet its lengths.
    pub async fn variants(&mut self, rule: &Rule) -> Vec<Scored> {
        let (gap_us, mut rules) = (self.timeline().gap_us, Vec::new());
        // `min(x) > 8` over ten minutes is `x > 8 FOR 10 MINUTES`. That is tried for each atom, and for all together.
        let mut together = rule.clone();
        for (place, (atom, length, us)) in
            rule.atoms.iter().enumerate().filter_map(|(place, it)| Some((place, unwindowed(it, gap_us)?)))
        {
            let mut alone = rule.clone();
            for changed in [&mut alone, &mut together] {
                changed.atoms[place] = atom.clone();
                changed.release = None;
                *(if length == Length::Wait { &mut changed.wait_us } else { &mut changed.stay_us }) = us;
            }
            rules.push(alone);
        }
        rules.extend((together != *rule && !rules.contains(&together)).then_some(together));
        rules.extend((0..rule.atoms.len()).filter(|_| rule.atoms.len() > 1).map(|place| rule.without(place)));
        rules.extend((rule.wait_us > 0).then(|| Rule { wait_us: 0, ..rule.clone() }));
        rules.extend((rule.stay_us > 0).then(|| Rule { stay_us: 0, ..rule.clone() }));
        if let [only] = &rule.atoms[..]
            && rule.release.is_none()
            && !matches!(only.feature, Feature::Since(_) | Feature::Gap)
            && !self.features.is_truth(&only.feature)
        {
            rules.extend(only.test.threshold().map(|threshold| Rule {
                release: Some(threshold),
                stay_us: 0,
                ..rule.clone()
            }));
        }

        let mut variants = Vec::new();
        for rule in rules {
            let mut variant = self.scored(rule);
            self.tune_tests(&mut variant).await;
            if variant.rule.release.is_some() {
                // The two thresholds start out as one, and move apart in turns.
                self.tune_tests(&mut variant).await;
            }
            variants.push(variant);
        }
        for (length, us) in [(Length::Wait, rule.wait_us), (Length::Stay, rule.stay_us)] {
            if us == 0 {
                variants.extend(self.with_best_length(rule, length).await);
            }
        }
        for (place, feature) in self.other_features(rule) {
            variants.push(self.swap_feature(rule, place, feature));
            self.goes_on().await;
        }
        variants
    }

    /// The rule with the best of a few holds or stays that are far apart.
    pub async fn with_best_length(&mut self, rule: &Rule, length: Length) -> Option<Scored> {
        let (mut best, mut misses) = (None::<Scored>, 0);
        for us in self.features.durations(self.timeline().gap_us / 2, 2.0) {
            let changed = self.with_length(rule, length, Window::Time(us));
            misses = if best.as_ref().is_some_and(|best| changed.loss > best.loss + 0.01) { misses + 1 } else { 0 };
            best = best.filter(|best| best.loss <= changed.loss).or(Some(changed));
            if misses == 3 || !self.goes_on().await {
                break;
            }
        }
        best
    }

    /// For each atom with a window: a related statistic, a window of rows, or another atom's window.
    fn other_features(&self, rule: &Rule) -> Vec<(usize, Feature)> {
        let (timeline, mut others) = (self.timeline(), Vec::new());
        for (place, atom) in rule.atoms.iter().enumerate() {
            let Feature::Windowed(stat, signal, window) = atom.feature else { continue };
            let mut windows: Vec<Window> =
                rule.atoms.iter().filter_map(|it| it.feature.window()).filter(|&it| it != window).collect();
            if let Window::Time(us) = window
                && !timeline.is_regular
                && signal != ANY
            {
                // Where gaps are uneven, their mean is about one and a half times their median.
                windows.push(Window::Rows((us / timeline.gap_us * 3 / 4).clamp(2, 10_000)));
            }
            others.extend(windows.into_iter().map(|window| (place, Feature::Windowed(stat, signal, window))));
            let related = RELATED.iter().filter(|stats| stats.contains(&stat)).flat_map(|stats| stats.iter());
            let is_number = self.features.signals[signal].kind == Kind::Number;
            others.extend(
                related
                    .filter(|&&other| other != stat && is_number)
                    .map(|&other| (place, Feature::Windowed(other, signal, window))),
            );
        }
        others
    }
}
