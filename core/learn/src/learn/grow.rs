//! The beam search: each round adds an atom to the best conditions so far, or replaces one of theirs.

use super::model::Model;
use super::refine::Scored;
use super::rule::{Atom, Feature, Form, Rule};
use super::screen::{Aim, Screen};

const MOST_ATOMS: usize = 5;
/// The conditions that a round extends.
const BEAM: usize = 3;
/// Up to twice this many proposals have their thresholds tuned in a round, and a few of them are then refined in full.
const TRIED: usize = 24;
const REFINED: usize = 5;
/// An atom that costs no more than this has no window. Some of those are always tried, as they may turn out as good.
const PLAIN_COST: f64 = 1.45;

/// What one more unit of a rule's cost must take off the loss.
///
/// Few incidents are easy to fit by luck, so the first term falls as the Bayesian information criterion's does. The second
/// is about one of the mistakes that remain when 5% of the labels are wrong: some feature will always explain those.
pub(super) fn penalty(incidents: usize) -> f64 {
    let count = incidents as f64;
    0.002 + 1.5 * libm::log(count + 1.0) / (count + 10.0) + 2.0 / (0.12 * count + 10.0)
}

/// The search for one choice of key.
pub(super) struct Grower {
    pub model: Model,
    screen: Screen,
    /// The best of each kind of rule that has been tried, best first.
    pub pool: Vec<Scored>,
    extended: Vec<Rule>,
    refined: Vec<Rule>,
    varied: Vec<Rule>,
    penalty: f64,
}

impl Grower {
    pub fn new(model: Model, screen: Screen) -> Grower {
        let penalty = penalty(model.timeline().incidents.len());
        Grower {
            model,
            screen,
            pool: Vec::new(),
            extended: Vec::new(),
            refined: Vec::new(),
            varied: Vec::new(),
            penalty,
        }
    }

    /// Lower is better.
    fn rank(&self, scored: &Scored) -> f64 {
        scored.loss + self.penalty * cost(scored)
    }

    pub fn add(&mut self, rules: impl IntoIterator<Item = Scored>) {
        for mut scored in rules {
            scored.risk = self.model.risk(&scored.rule, self.penalty);
            if self.pool.iter().all(|known| !known.rule.is_like(&scored.rule) || self.rank(known) > self.rank(&scored))
            {
                self.pool.retain(|known| !known.rule.is_like(&scored.rule));
                self.pool.insert(self.pool.partition_point(|known| self.rank(known) <= self.rank(&scored)), scored);
            }
        }
    }

    pub fn cost(&mut self, rule: &Rule) -> f64 {
        rule.cost() + self.model.risk(rule, self.penalty)
    }

    fn conditions(&self) -> impl Iterator<Item = &Scored> {
        self.pool.iter().filter(|scored| !scored.rule.is_pattern())
    }

    /// Whether it found a better condition.
    pub async fn round(&mut self) -> bool {
        let before = self.conditions().next().map_or(f64::INFINITY, |best| self.rank(best));
        let mut proposals = Vec::new();
        for (place, parent) in self.parents().into_iter().enumerate() {
            for (rule, group) in parent.openings() {
                if self.model.goes_on().await || self.pool.is_empty() {
                    proposals.push(self.screen.proposals(&rule, group, Aim::Whole, &mut self.model).await);
                }
                // In `a OR (b AND c)`, neither `b` nor `c` is any gain alone. So the best rule also gets pairs of atoms.
                let is_new_group = rule.atoms.iter().all(|atom| atom.group != group);
                if place == 0
                    && is_new_group
                    && (1..MOST_ATOMS - 1).contains(&rule.atoms.len())
                    && self.model.goes_on().await
                {
                    let mut halves = self.screen.proposals(&rule, group, Aim::Rest, &mut self.model).await;
                    let plain = halves.iter().position(|(_, half)| is_plain(&half.atoms[rule.atoms.len()..]));
                    let plain = plain.filter(|&place| place > 0).map(|place| halves.remove(place));
                    halves.truncate(1);
                    halves.extend(plain);
                    for (_, half) in halves {
                        proposals.push(self.screen.proposals(&half, group, Aim::Whole, &mut self.model).await);
                    }
                }
            }
            self.extended.push(parent);
        }
        for rule in shortlist(proposals) {
            if self.model.goes_on().await || self.pool.len() < REFINED {
                let mut scored = self.model.scored(rule);
                self.model.tune_tests(&mut scored).await;
                let scored = self.pruned(scored);
                self.add([scored]);
            }
        }
        self.refine(REFINED).await;
        // A plain rule may be far down only for want of a hold.
        let is_new = |it: &&Scored| !self.varied.iter().any(|known| known.is_like(&it.rule));
        let plain = self.conditions().filter(is_new).filter(|it| is_plain(&it.rule.atoms)).take(1);
        let chosen: Vec<Rule> =
            self.conditions().take(2 * BEAM).filter(is_new).take(BEAM).chain(plain).map(|it| it.rule.clone()).collect();
        for rule in chosen {
            if !self.varied.contains(&rule) && self.model.goes_on().await {
                let variants = self.model.variants(&rule).await;
                self.add(variants);
                self.varied.push(rule);
            }
        }
        self.refine(BEAM).await;
        self.conditions().next().is_some_and(|best| self.rank(best) < before - self.penalty / 4.0)
    }

    /// Drops the atoms that do next to nothing, so that copies of the best rule do not fill the beam.
    fn pruned(&mut self, mut scored: Scored) -> Scored {
        for place in (0..scored.rule.atoms.len()).rev() {
            if scored.rule.atoms.len() > 1 {
                let shorter = self.model.scored(scored.rule.without(place));
                scored = if shorter.loss <= scored.loss + self.penalty / 4.0 { shorter } else { scored };
            }
        }
        scored
    }

    /// Refines those among the best conditions that are not refined yet.
    async fn refine(&mut self, most: usize) {
        let rough = self.conditions().take(3 * most).filter(|it| !self.refined.contains(&it.rule));
        for scored in rough.take(most).cloned().collect::<Vec<_>>() {
            if self.model.goes_on().await {
                let refined = self.model.refine(scored).await;
                self.refined.push(refined.rule.clone());
                self.pool.retain(|known| !known.rule.is_like(&refined.rule));
                let refined = self.pruned(refined);
                self.add([refined]);
            }
        }
    }

    /// The best conditions, the best plain and single ones, and the very best with each of its atoms left out.
    fn parents(&self) -> Vec<Rule> {
        if self.extended.is_empty() {
            return vec![Rule::new(Form::AnyGroup, Vec::new())];
        }
        let open = || self.conditions().map(|it| &it.rule).filter(|rule| rule.atoms.len() < MOST_ATOMS);
        let is_new = |rule: &&Rule| !self.extended.iter().any(|known| known.is_like(rule));
        let mut parents: Vec<Rule> = Vec::new();
        let plain = open().filter(|it| is_plain(&it.atoms)).take(BEAM).filter(is_new).take(2);
        // The best rules are often variations on one field. A field or an hour that says less alone may say more in a pair.
        let is_single =
            |rule: &&Rule| rule.atoms.len() == 1 && rule.wait_us + rule.stay_us == 0 && rule.release.is_none();
        let single =
            |wanted: fn(&Feature) -> bool| open().filter(is_single).filter(move |it| wanted(&it.atoms[0].feature));
        let singles = single(|it| matches!(it, Feature::Value(_))).take(BEAM).chain(single(|it| *it == Feature::Hour));
        for rule in open().take(2 * BEAM).filter(is_new).take(BEAM).chain(plain).chain(singles.filter(is_new)) {
            parents.extend((!parents.contains(rule)).then(|| rule.clone()));
        }
        if let Some(best) = self.conditions().next().filter(|best| best.rule.atoms.len() > 1) {
            parents.extend(
                (0..best.rule.atoms.len())
                    .map(|place| best.rule.without(place))
                    .filter(|rule| !self.extended.contains(rule)),
            );
        }
        parents
    }

    /// The rules for the engine to judge: the best few, and the best of those that beat all simpler ones.
    pub fn finalists(&self, most: usize) -> Vec<Scored> {
        let is_beaten = |it: &Scored| self.pool.iter().any(|other| cost(other) <= cost(it) && other.loss < it.loss);
        let is_simpler = |it: &Scored| cost(it) <= cost(&self.pool[0]);
        let chosen =
            self.pool.iter().enumerate().filter(|(place, it)| *place < most / 3 || (is_simpler(it) && !is_beaten(it)));
        chosen.take(most).map(|(_, scored)| scored.clone()).collect()
    }
}

fn cost(scored: &Scored) -> f64 {
    scored.rule.cost() + scored.risk
}

fn is_plain(atoms: &[Atom]) -> bool {
    atoms.iter().all(|atom| atom.feature.cost() <= PLAIN_COST)
}

/// The best proposal of each list, its best plain ones and its best of the calendar, and then the best of all the others.
///
/// The screen knows nothing of drift, from which the calendar is free, so that gets places of its own.
fn shortlist(lists: Vec<Vec<(f64, Rule)>>) -> Vec<Rule> {
    let plain_each = (TRIED / 2 / lists.len().max(1)).max(1);
    let (mut first, mut calendar, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for list in lists {
        let mut plain = 0;
        for (place, proposal) in list.into_iter().enumerate() {
            match proposal.1.atoms.last().map(|atom| &atom.feature) {
                _ if place == 0 => first.push(proposal),
                Some(Feature::Hour | Feature::Weekday) => calendar.push(proposal),
                Some(feature) if feature.cost() <= PLAIN_COST && plain < plain_each => {
                    plain += 1;
                    first.push(proposal);
                }
                _ => others.push(proposal),
            }
        }
    }
    let mut chosen: Vec<Rule> = Vec::new();
    for (mut proposals, places) in [(first, TRIED), (calendar, TRIED / 2), (others, TRIED / 2)] {
        let most = chosen.len() + places;
        proposals.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, rule) in proposals {
            if chosen.len() < most && !chosen.iter().any(|known| known.is_like(&rule)) {
                chosen.push(rule);
            }
        }
    }
    chosen
}
