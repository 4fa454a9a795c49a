//! Sequences and absences of events: their matches in the model, and the search for them.
//!
//! Every ordered pair of steps is screened in one pass over its events, as iCEP builds its patterns from pairs. The best
//! pairs are tuned, and then grown a step at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use super::model::{Bits, Model};
use super::refine::{Length, Scored};
use super::rule::{Atom, Feature, Form, Rule, Test};
use super::signals::{ANY, Kind, Source};
use crate::numbers::ratio;
use crate::timeline::{Episode, Timeline};

const MOST_STEPS: usize = 4;
/// The numbers whose extreme values can be steps, at most.
const MOST_NUMBERS: usize = 6;
/// The ratio of one screened scope to the one before.
const SCOPE_FACTOR: f64 = 1.5;
/// The pairs that are tuned, of each shape.
const TUNED: usize = 3;

/// An alarm for `stay_us` after each match. `steps` has the events of each atom, and `any` those of all.
pub(super) fn episodes(timeline: &Timeline, rule: &Rule, steps: &[Arc<Bits>], any: &Bits) -> Vec<Episode> {
    let mut episodes: Vec<Episode> = Vec::new();
    for (key, range) in timeline.ranges.iter().enumerate() {
        let events = any.members(range.clone()).map(|sample| (sample, timeline.times[sample]));
        let matched = |time_us: i64| {
            let end_us = time_us + rule.stay_us;
            match episodes.last_mut().filter(|last| last.key == key) {
                Some(last) if time_us <= last.end_us => {
                    (last.end_us, last.samples.end) =
                        (end_us, timeline.first_from(last.samples.end..range.end, end_us));
                }
                last => {
                    let first =
                        timeline.first_from(last.map_or(range.start, |last| last.samples.end)..range.end, time_us);
                    episodes.push(Episode {
                        key,
                        start_us: time_us,
                        end_us,
                        samples: first..timeline.first_from(first..range.end, end_us),
                    });
                }
            }
        };
        match &rule.atoms[..] {
            [_, last] if last.is_forbidden => absences(rule, steps, events, timeline.span.end - 1, matched),
            [first, _] if first.is_forbidden => unheralded(rule, steps, events, matched),
            _ => sequences(rule, steps, events, matched),
        }
    }
    episodes
}

/// `[d: A, !B]`.
fn absences(
    rule: &Rule,
    steps: &[Arc<Bits>],
    events: impl Iterator<Item = (usize, i64)>,
    end_us: i64,
    mut matched: impl FnMut(i64),
) {
    let mut deadlines = VecDeque::new();
    for (sample, time_us) in events {
        while let Some(due_us) = deadlines.pop_front_if(|due_us| *due_us <= time_us) {
            matched(due_us);
        }
        if steps[1].has(sample) {
            deadlines.clear();
        }
        deadlines.extend(steps[0].has(sample).then_some(time_us + rule.wait_us));
    }
    deadlines.into_iter().filter(|&due_us| due_us <= end_us).for_each(matched);
}

/// `[d: !A, B]`.
fn unheralded(
    rule: &Rule,
    steps: &[Arc<Bits>],
    events: impl Iterator<Item = (usize, i64)>,
    mut matched: impl FnMut(i64),
) {
    let mut blocked_until = i64::MIN;
    for (sample, time_us) in events {
        if steps[1].has(sample) && time_us >= blocked_until {
            matched(time_us);
        }
        blocked_until = if steps[0].has(sample) { time_us + rule.wait_us } else { blocked_until };
    }
}

/// `[d: A, B, …]`, perhaps with a forbidden step between two others.
fn sequences(
    rule: &Rule,
    steps: &[Arc<Bits>],
    events: impl Iterator<Item = (usize, i64)>,
    mut matched: impl FnMut(i64),
) {
    // The latest deadline of the partial matches that have come as far as each step.
    let (mut deadlines, last) = ([i64::MIN; MOST_STEPS], rule.atoms.len() - 1);
    for (sample, time_us) in events {
        // From the last step to the first, so that one event takes one step.
        for step in (0..=last).rev().filter(|&step| steps[step].has(sample)) {
            if rule.atoms[step].is_forbidden {
                deadlines[step - 1] = i64::MIN;
                continue;
            }
            let before = (0..step).rfind(|&before| !rule.atoms[before].is_forbidden);
            let due_us = before.map_or(time_us + rule.wait_us, |before| deadlines[before]);
            deadlines[step] = deadlines[step].max(due_us);
            if step == last && time_us < due_us {
                matched(time_us);
                if rule.form == (Form::Pattern { reuses_events: false }) {
                    deadlines.fill(i64::MIN);
                    break;
                }
            }
        }
    }
}

/// An event of a step.
struct Occurrence {
    sample: usize,
    key: usize,
    time_us: i64,
    /// Whether an alarm at this event would catch an incident.
    is_hit: bool,
    /// The same for an alarm at the end of each screened scope, as bits.
    later_hits: u64,
}

/// How many matches there are for each scope, and how many of them catch an incident.
type Counts = Vec<[f64; 2]>;

impl Model {
    /// The best patterns, tuned, and the conditions that go with them.
    pub async fn patterns(&mut self) -> Vec<Scored> {
        let (steps, mut found) = (self.steps(), Vec::new());
        for rule in self.pairs(&steps).await {
            let Some(tuned) = self.tuned_pattern(rule).await else { break };
            // An absence can also last until its event comes.
            if let [
                Atom { feature: Feature::Value(a), .. },
                Atom { feature: Feature::Value(b), is_forbidden: true, .. },
            ] = tuned.rule.atoms[..]
                && a != b
                && [a, b].iter().all(|&signal| self.features.signals[signal].kind == Kind::Symbol)
            {
                let is_plain = self.features.opposite(&Feature::Value(a)) == Some(Feature::Value(b));
                let state = if is_plain { Feature::Value(a) } else { Feature::Latest(a, b) };
                let waiting = Rule {
                    wait_us: tuned.rule.wait_us,
                    ..Rule::new(Form::AnyGroup, vec![Atom::new(state, Test::TRUE)])
                };
                let waiting = self.scored(waiting);
                found.push(self.refine(waiting).await);
            }
            found.push(tuned);
        }
        for length in 2..MOST_STEPS {
            found.sort_by(|a, b| a.loss.total_cmp(&b.loss));
            let is_sequence = |rule: &Rule| {
                rule.is_pattern()
                    && rule.atoms.len() == length
                    && !rule.atoms[0].is_forbidden
                    && !rule.atoms[length - 1].is_forbidden
            };
            let parents: Vec<Scored> =
                found.iter().filter(|it| is_sequence(&it.rule)).take(MOST_STEPS - length).cloned().collect();
            for parent in parents {
                for longer in self.longer(&parent, &steps).await {
                    found.extend(self.tuned_pattern(longer).await);
                }
            }
        }
        found
    }

    /// Each symbol, and the highest and lowest values of some numbers.
    fn steps(&mut self) -> Vec<Atom> {
        let symbols = self.features.of_kind(Kind::Symbol).filter(|&signal| signal != ANY);
        let key = self.timeline().keys.field.as_ref().map(|field| field.spelt());
        let symbols = symbols.filter(
            |&it| !matches!(&self.features.signals[it].source, Source::Equals(field, _) if Some(field) == key.as_ref()),
        );
        let mut steps: Vec<Atom> = symbols.map(|signal| Atom::new(Feature::Value(signal), Test::TRUE)).collect();
        for signal in self.features.of_kind(Kind::Number).take(MOST_NUMBERS) {
            let mut values: Vec<f64> =
                self.features.signals[signal].values.iter().copied().filter(|x| !x.is_nan()).collect();
            let (tail, last) = (values.len() / 50, values.len() - 1);
            let [low, high] = [tail, last - tail].map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1);
            steps.extend([Test::Above(high), Test::Below(low)].map(|test| Atom::new(Feature::Value(signal), test)));
        }
        steps
    }

    /// Whether an alarm from a time on, for at most so long, would catch an incident. Among labels of which many are
    /// wrong, any long alarm does, so there only the first sample counts.
    fn is_hit(&self, key: usize, from: usize, time_us: i64, length_us: i64) -> bool {
        let timeline = self.timeline();
        let end = timeline.ranges[key].end;
        if 50 * timeline.incidents.len() > timeline.len() && !timeline.is_sparse {
            let next = timeline.first_from(from..end, time_us);
            return next < end && timeline.marks[next] == Some(true);
        }
        let mut is_hit = false;
        timeline.index.touched(Some(key), time_us, time_us + length_us, |_| is_hit = true);
        is_hit
    }

    fn occurrences(&mut self, step: &Atom, scopes: &[i64]) -> Vec<Occurrence> {
        let (bits, mut found) = (self.bits(step, true), Vec::new());
        for (key, range) in self.timeline().ranges.iter().enumerate() {
            found.extend(bits.members(range.clone()).map(|sample| {
                let time_us = self.timeline().times[sample];
                let hits =
                    scopes.iter().rev().map(|&scope_us| self.is_hit(key, sample, time_us + scope_us, scope_us / 2 + 1));
                let later_hits = hits.fold(0, |bits, is_hit| bits << 1 | u64::from(is_hit));
                Occurrence {
                    sample,
                    key,
                    time_us,
                    is_hit: self.is_hit(key, sample, time_us, self.timeline().gap_us),
                    later_hits,
                }
            }));
        }
        self.worked(20 * found.len() * scopes.len());
        found
    }

    /// The most promising `[d: A, B]`, `[d: !A, B]` and `[d: A, !B]`.
    async fn pairs(&mut self, steps: &[Atom]) -> Vec<Rule> {
        let mut scopes = self.features.durations(self.timeline().gap_us / 4, SCOPE_FACTOR);
        scopes.truncate(64);
        let mut events = Vec::new();
        for step in steps {
            if !self.goes_on().await {
                return Vec::new();
            }
            events.push(self.occurrences(step, &scopes));
        }
        let all = || events.iter().flatten();
        let share = |is_hit: &dyn Fn(&Occurrence) -> bool| {
            ratio(all().filter(|it| is_hit(it)).count() as f64, all().count() as f64)
        };
        let [outside, inside] = self.timeline().count(&(0..self.timeline().len()));
        let chances = [
            vec![ratio(inside, outside + inside); scopes.len()],
            (0..scopes.len()).map(|it| share(&|event| event.later_hits >> it & 1 == 1)).collect(),
        ];

        let (incidents, end_us) = (self.timeline().incidents.len() as f64, self.timeline().span.end);
        let mut ranked: [Vec<(f64, Rule)>; 3] = Default::default();
        for (a, b) in (0..steps.len()).flat_map(|a| (0..steps.len()).map(move |b| (a, b))) {
            let [after, without] = count_after(&events[a], &events[b], &scopes);
            for (shape, counts) in
                [after, without, count_absent(&events[a], &events[b], &scopes, end_us)].into_iter().enumerate()
            {
                // Roughly the geometric mean of precision and recall, beyond chance.
                let merit = |scope: usize| {
                    let ([matches, hits], chance) = (counts[scope], chances[shape / 2][scope]);
                    ratio(hits - matches * chance, (matches * (1.0 - chance) * incidents.max(hits)).sqrt())
                };
                let Some(scope) = (0..scopes.len()).rev().max_by(|&a, &b| merit(a).total_cmp(&merit(b))) else {
                    continue;
                };
                let mut atoms = vec![steps[a].clone(), steps[b].clone()];
                (atoms[0].is_forbidden, atoms[1].is_forbidden) = (shape == 1, shape == 2);
                ranked[shape].push((
                    merit(scope),
                    Rule { wait_us: scopes[scope], ..Rule::new(Form::Pattern { reuses_events: false }, atoms) },
                ));
            }
            self.worked(20 * (events[a].len() + events[b].len()));
            if !self.goes_on().await {
                return Vec::new();
            }
        }
        ranked.iter_mut().for_each(|ranked| ranked.sort_by(|a, b| b.0.total_cmp(&a.0)));
        let best = ranked.iter().flat_map(|ranked| ranked.first()).fold(0.0, |best: f64, it| best.max(it.0));
        ranked
            .into_iter()
            .flat_map(|ranked| ranked.into_iter().take(TUNED))
            .filter(|it| it.0 > best / 2.0)
            .map(|it| it.1)
            .collect()
    }

    /// `None` if the search should end.
    async fn tuned_pattern(&mut self, rule: Rule) -> Option<Scored> {
        let mut best = self.scored(Rule { stay_us: rule.stay_us.max(rule.wait_us), ..rule });
        for us in self.features.durations(self.timeline().gap_us / 8, 2.0) {
            self.try_change(&mut best, |rule| rule.stay_us = us);
        }
        if !self.goes_on().await {
            return None;
        }
        if best.rule.atoms.len() > 2 || best.rule.atoms.iter().all(|atom| !atom.is_forbidden) {
            best = self.refine(best).await;
            self.try_change(&mut best, |rule| {
                rule.form = Form::Pattern { reuses_events: rule.form == Form::Pattern { reuses_events: false } }
            });
        }
        let best = self.refine(best).await;
        let other_stay = self.with_best_length(&best.rule, Length::Stay).await.filter(|other| other.loss < best.loss);
        Some(match other_stay {
            Some(other) => self.refine(other).await,
            None => best,
        })
    }

    /// The best two sequences that have one step more, if they are any better.
    async fn longer(&mut self, parent: &Scored, steps: &[Atom]) -> Vec<Rule> {
        let (length, mut found) = (parent.rule.atoms.len(), Vec::new());
        let may_forbid = parent.rule.atoms.iter().all(|atom| !atom.is_forbidden);
        let places = (0..=length)
            .map(|place| (place, false))
            .chain((1..length).filter(|_| may_forbid).map(|place| (place, true)));
        for (step, (place, is_forbidden)) in
            places.flat_map(|place| steps.iter().map(move |step| (step, place))).collect::<Vec<_>>()
        {
            let mut rule = parent.rule.clone();
            rule.atoms.insert(place, Atom { is_forbidden, ..step.clone() });
            let mut longer = self.scored(rule);
            self.try_change(&mut longer, |rule| rule.wait_us = super::durations::nearest(2 * rule.wait_us));
            found.extend(Some(longer).filter(|longer| longer.loss < parent.loss));
            if !self.goes_on().await {
                break;
            }
        }
        found.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        found.into_iter().take(2).map(|it| it.rule).collect()
    }
}

/// The events of `b` that have one of `a` within each scope before them, and those that have none.
fn count_after(a: &[Occurrence], b: &[Occurrence], scopes: &[i64]) -> [Counts; 2] {
    let (mut by_least_scope, mut earlier) = (vec![[0.0; 2]; scopes.len() + 1], 0);
    for event in b {
        while a.get(earlier).is_some_and(|it| it.sample < event.sample) {
            earlier += 1;
        }
        let since_us =
            a[..earlier].last().filter(|it| it.key == event.key).map_or(i64::MAX, |it| event.time_us - it.time_us);
        let [matches, hits] = &mut by_least_scope[scopes.partition_point(|&scope_us| scope_us <= since_us)];
        (*matches, *hits) = (*matches + 1.0, *hits + f64::from(event.is_hit));
    }
    let total = |counts: &[[f64; 2]]| [0, 1].map(|it| counts.iter().map(|count| count[it]).sum());
    let split = || (1..=scopes.len()).map(|scope| by_least_scope.split_at(scope));
    [split().map(|(within, _)| total(within)).collect(), split().map(|(_, beyond)| total(beyond)).collect()]
}

/// The events of `a` that have none of `b` within each scope after them.
fn count_absent(a: &[Occurrence], b: &[Occurrence], scopes: &[i64], end_us: i64) -> Counts {
    let (mut counts, mut later) = (vec![[0.0; 2]; scopes.len()], 0);
    for event in a {
        while b.get(later).is_some_and(|it| it.sample <= event.sample) {
            later += 1;
        }
        let wait_us = b.get(later).filter(|it| it.key == event.key).map_or(end_us, |it| it.time_us) - event.time_us;
        for (scope, [matches, hits]) in counts.iter_mut().enumerate().take_while(|(scope, _)| scopes[*scope] <= wait_us)
        {
            (*matches, *hits) = (*matches + 1.0, *hits + (event.later_hits >> scope & 1) as f64);
        }
    }
    counts
}
