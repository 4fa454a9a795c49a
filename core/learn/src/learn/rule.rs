//! The rules that the search considers, as data, and how complex each is.

use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Window {
    Time(i64),
    Rows(i64),
}

/// A statistic of one signal over a sliding window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stat {
    Mean,
    Median,
    Sum,
    Min,
    Max,
    Stddev,
    /// The greatest value less the least.
    Range,
    /// The newest value less the oldest.
    Rise,
    /// The newest value less the least.
    Climb,
    /// The greatest value less the newest.
    Fall,
    Slope,
    /// The newest value less the mean.
    Deviation,
    Zscore,
    AbsZscore,
    /// How often a symbol is true.
    Count,
    /// The share of events of which a symbol is true.
    Share,
    Distinct,
}

/// A number for each sample. A `usize` is the position of a signal.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Feature {
    Value(usize),
    /// From the key's previous event.
    Change(usize),
    /// The size of that change.
    Jump(usize),
    /// That change over the time that it took.
    Rate(usize),
    Difference(usize, usize),
    Ratio(usize, usize),
    Windowed(Stat, usize, Window),
    /// The distance of the newest values from a shape.
    Shape(usize, Arc<[f64]>),
    /// Microseconds since a symbol was last true, and half a one, so that being above a duration is having reached it.
    Since(usize),
    /// 1 if the first symbol has been true since the second last was.
    Latest(usize, usize),
    /// The same since the key's previous event.
    Gap,
    /// The time of day, in hours.
    Hour,
    /// From Monday, which is 1.
    Weekday,
}

impl Feature {
    pub fn window(&self) -> Option<Window> {
        if let Feature::Windowed(_, _, window) = self { Some(*window) } else { None }
    }

    /// Whether the two differ in their windows at most.
    pub fn is_like(&self, other: &Feature) -> bool {
        match (self, other) {
            (Feature::Windowed(a, x, _), Feature::Windowed(b, y, _)) => (a, x) == (b, y),
            _ => self == other,
        }
    }

    /// The complexity of a test of this feature. That of a field against a threshold is 1.
    pub fn cost(&self) -> f64 {
        match self {
            Feature::Weekday => 0.8,
            Feature::Value(_) => 1.0,
            Feature::Hour => 1.1,
            Feature::Change(_) | Feature::Gap => 1.3,
            Feature::Jump(_) | Feature::Rate(_) | Feature::Latest(..) => 1.4,
            Feature::Difference(..) | Feature::Since(_) => 1.7,
            Feature::Ratio(..) => 1.8,
            Feature::Windowed(stat, _, window) => {
                let is_plain = matches!(stat, Stat::Mean | Stat::Min | Stat::Max | Stat::Count);
                (if is_plain { 1.8 } else { 2.0 }) + if matches!(window, Window::Rows(_)) { 0.05 } else { 0.0 }
            }
            Feature::Shape(..) => 4.0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Test {
    Above(f64),
    Below(f64),
    /// From the first until before the second, round the clock or the week if the first is greater.
    During(f64, f64),
}

impl Test {
    /// That a symbol is true.
    pub const TRUE: Test = Test::Above(0.5);

    pub fn threshold(self) -> Option<f64> {
        if let Test::Above(threshold) | Test::Below(threshold) = self { Some(threshold) } else { None }
    }

    pub fn at(self, threshold: f64) -> Test {
        if matches!(self, Test::Above(_)) { Test::Above(threshold) } else { Test::Below(threshold) }
    }

    pub fn opposite_at(self, threshold: f64) -> Test {
        if matches!(self, Test::Above(_)) { Test::Below(threshold) } else { Test::Above(threshold) }
    }
}

/// A test of one feature.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Atom {
    pub feature: Feature,
    pub test: Test,
    /// In a condition, the atoms with the same number stand in one pair of brackets.
    pub group: usize,
    /// In a pattern, whether the step must not come.
    pub is_forbidden: bool,
}

impl Atom {
    pub fn new(feature: Feature, test: Test) -> Atom {
        Atom { feature, test, group: 0, is_forbidden: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    /// `(a AND b) OR c`.
    AnyGroup,
    /// `(a OR b) AND c`.
    AllGroups,
    /// The atoms are a pattern's steps. One that is forbidden is between two others, or else there are two in all.
    Pattern { reuses_events: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Rule {
    pub form: Form,
    pub atoms: Vec<Atom>,
    /// How long a condition must hold, or the scope of a pattern.
    pub wait_us: i64,
    /// How long the alert stays on once the condition is false, or after a match.
    pub stay_us: i64,
    /// For a single threshold, a second one at which the alert clears.
    pub release: Option<f64>,
}

impl Rule {
    pub fn new(form: Form, atoms: Vec<Atom>) -> Rule {
        Rule { form, atoms, wait_us: 0, stay_us: 0, release: None }
    }

    pub fn is_pattern(&self) -> bool {
        matches!(self.form, Form::Pattern { .. })
    }

    /// Roughly how many things it lets the search choose.
    pub fn cost(&self) -> f64 {
        let of_atom = |(place, atom): (usize, &Atom)| {
            let earlier = || self.atoms[..place].iter().map(|other| &other.feature);
            if let (Feature::Hour, Test::During(from, to)) = (&atom.feature, atom.test) {
                // A second stretch of the day, or one that leaves little out, is more likely to excuse a few mistakes.
                let is_odd = earlier().any(|other| *other == Feature::Hour) || (to - from).rem_euclid(24.0) > 20.0;
                atom.feature.cost() + f64::from(is_odd)
            } else if !self.is_pattern() && earlier().any(|other| *other == atom.feature) {
                0.8
            } else if atom.feature.window().is_some() && earlier().any(|other| other.window() == atom.feature.window())
            {
                atom.feature.cost() - 0.5
            } else {
                atom.feature.cost()
            }
        };
        let extras = match self.form {
            Form::Pattern { reuses_events } => 0.3 + 0.1 * f64::from(reuses_events),
            _ => {
                0.6 * f64::from(self.wait_us > 0)
                    + 0.7 * f64::from(self.stay_us > 0)
                    + 0.8 * f64::from(self.release.is_some())
            }
        };
        self.atoms.iter().enumerate().map(of_atom).sum::<f64>() + extras
    }

    /// The atoms' positions, by group.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let last = self.atoms.iter().map(|atom| atom.group).max().unwrap_or(0);
        let members =
            |group| (0..self.atoms.len()).filter(|&place| self.atoms[place].group == group).collect::<Vec<_>>();
        (0..=last).map(members).filter(|members| !members.is_empty()).collect()
    }

    /// Each place where a further atom can go: the same condition, perhaps in its other form, and a group of that.
    pub fn openings(&self) -> Vec<(Rule, usize)> {
        let mut forms = vec![Rule { release: None, ..self.clone() }];
        let count = self.groups().len();
        if self.atoms.len() > 1 && (count == 1 || count == self.atoms.len()) {
            let mut dual = forms[0].clone();
            dual.form = if self.form == Form::AnyGroup { Form::AllGroups } else { Form::AnyGroup };
            dual.atoms.iter_mut().enumerate().for_each(|(place, atom)| atom.group = if count == 1 { place } else { 0 });
            forms.push(dual);
        }
        let mut openings = Vec::new();
        for (number, rule) in forms.iter().enumerate() {
            let groups: Vec<usize> = rule.groups().iter().map(|members| rule.atoms[members[0]].group).collect();
            let new = groups.last().map_or(0, |last| last + 1);
            // Of the dual's places, one gives the same condition as one of the first form's.
            let (own, new) = if number == 0 {
                (&groups[..], Some(new))
            } else if count == 1 {
                (&groups[..], None)
            } else {
                (&[][..], Some(new))
            };
            openings.extend(own.iter().copied().chain(new).map(|group| (rule.clone(), group)));
        }
        openings
    }

    pub fn without(&self, place: usize) -> Rule {
        let mut rule = self.clone();
        rule.atoms.remove(place);
        rule
    }

    /// Whether the two differ only in their numbers, and in the order of a condition's atoms.
    pub fn is_like(&self, other: &Rule) -> bool {
        let is_like = |a: &Atom, b: &Atom| {
            let window = |atom: &Atom| atom.feature.window().map(|window| std::mem::discriminant(&window));
            a.feature.is_like(&b.feature)
                && window(a) == window(b)
                && a.test.at(0.0) == b.test.at(0.0)
                && a.is_forbidden == b.is_forbidden
        };
        let outline = |rule: &Rule| {
            let (atoms, groups) = (rule.atoms.len(), rule.groups().len());
            let ands = if rule.form == Form::AnyGroup { atoms - groups } else { groups.saturating_sub(1) };
            (
                atoms,
                ands,
                rule.wait_us > 0,
                rule.stay_us > 0,
                rule.release.is_some(),
                rule.is_pattern().then_some(rule.form),
            )
        };
        let is_within = |a: &Rule, b: &Rule| a.atoms.iter().all(|a| b.atoms.iter().any(|b| is_like(a, b)));
        outline(self) == outline(other)
            && if self.is_pattern() {
                self.atoms.iter().zip(&other.atoms).all(|(a, b)| is_like(a, b))
            } else {
                is_within(self, other) && is_within(other, self)
            }
    }
}
