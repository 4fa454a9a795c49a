//! A candidate as its steps and the stretch that each loop covers. Its members are walked on demand, never listed, so
//! that testing and comparing candidates costs little however long their repetitions are.

use std::cmp::Ordering;
use std::iter::successors;
use std::ops::Range;
use std::slice;

use eddyline_lang::plan::pattern::{Check, Negation, Scope, Selection};
use smallvec::{SmallVec, smallvec};

use super::View;
use crate::operator::pattern::Binding;

pub(super) type Steps = SmallVec<[u64; 4]>;

pub(super) struct Candidate {
    pub path: usize,
    pub steps: Steps,
    /// For each loop, the positions from where it opens to its last event.
    runs: SmallVec<[Range<u64>; 1]>,
}

/// A position and a role.
type Member = (u64, usize);

impl Candidate {
    /// With its loops not yet run.
    #[inline]
    pub fn new(path: usize, steps: &[u64]) -> Candidate {
        Candidate { path, steps: Steps::from_slice(steps), runs: SmallVec::new() }
    }

    fn last_of(&self, open: usize) -> Option<u64> {
        self.runs[open].clone().next_back()
    }

    pub fn last(&self) -> u64 {
        (0..self.runs.len()).filter_map(|open| self.last_of(open)).fold(self.steps[self.steps.len() - 1], u64::max)
    }
}

impl<'a> View<'a> {
    pub fn deadline(&self, candidate: &Candidate, scope: &Scope) -> i64 {
        self.trail.time(candidate.steps[scope.first]) + scope.us
    }

    /// Finds each loop's last event. Gives false if the loops leave out an event that `STRICT` does not let them.
    #[inline]
    pub fn run_loops(&self, candidate: &mut Candidate) -> bool {
        // The bounds have seen to the gaps without a loop.
        if self.path.loops.is_empty() {
            return true;
        }
        if !self.net.is_strict() {
            self.run_loops_before(self.trail.end(), candidate);
            return true;
        }
        let (len, first) = (candidate.steps.len(), candidate.steps[0]);
        let last = candidate.steps[len - 1];
        let misfit = self.track.intruders[len].and_then(|set| self.trail.sets[set].from(last + 1));
        let mut limit = misfit.unwrap_or(self.trail.end());
        // A loop's conditions can read the last event of another, so a shorter run has to be taken afresh.
        loop {
            candidate.runs.clear();
            self.run_loops_before(limit, candidate);
            let gap = self.members(candidate).zip(first..).find(|((event, _), expected)| event != expected);
            match gap {
                Some((_, gap)) if gap > last => limit = gap,
                _ => return gap.is_none(),
            }
        }
    }

    fn run_loops_before(&self, limit: u64, candidate: &mut Candidate) {
        for (position, open) in self.path.loops.iter().enumerate() {
            let ends = open.within.iter().map(|scope| self.trail.at(self.deadline(candidate, scope)));
            let end = ends.fold(open.before.map_or(limit, |step| candidate.steps[step]), u64::min);
            let (start, set) = (candidate.steps[open.after] + 1, &self.trail.sets[self.track.loops[position]]);
            candidate.runs.push(start..end);
            let mut fitting = successors(set.before(end), |&it| set.before(it)).take_while(|&it| it >= start);
            let last = fitting.find(|&it| self.taker(candidate, it) == Some(Err(position)));
            candidate.runs[position].end = last.map_or(start, |last| last + 1);
        }
    }

    /// The step that an event is at, or else the loop that takes it.
    fn taker(&self, candidate: &Candidate, event: u64) -> Option<Result<usize, usize>> {
        self.cx.env.touch(1);
        let takes = |&position: &usize| {
            let (open, values) = (&self.path.loops[position], self.trail.values(event));
            candidate.runs[position].contains(&event)
                && self.trail.sets[self.track.loops[position]].from(event) == Some(event)
                && (open.conditions.is_empty()
                    || self.binding(candidate, position).meets_with(open.role, values, &open.conditions, &self.cx.env))
        };
        candidate.steps.binary_search(&event).ok().map(Ok).or_else(|| (0..candidate.runs.len()).find(takes).map(Err))
    }

    /// The members from a position on, or those before it from the newest back.
    fn walk(&self, candidate: &Candidate, from: u64, backward: bool) -> impl Iterator<Item = Member> {
        let nearest = move |from: u64| {
            let place = candidate.steps.partition_point(|&step| step < from);
            let runs = candidate.runs.iter().zip(&self.track.loops).map(|(run, &set)| (run, &self.trail.sets[set]));
            if backward {
                let looped = runs.filter_map(|(run, set)| set.before(from.min(run.end)).filter(|it| run.contains(it)));
                looped.chain(candidate.steps[..place].last().copied()).max()
            } else {
                let looped = runs.filter_map(|(run, set)| set.from(from.max(run.start)).filter(|it| run.contains(it)));
                looped.chain(candidate.steps.get(place).copied()).min()
            }
        };
        let role = |taker| match taker {
            Ok(step) => self.path.steps[step],
            Err::<usize, usize>(open) => self.path.loops[open].role,
        };
        successors(nearest(from), move |&event| nearest(event + u64::from(!backward)))
            .filter_map(move |event| Some((event, role(self.taker(candidate, event)?))))
    }

    pub fn members(&self, candidate: &Candidate) -> impl Iterator<Item = Member> {
        self.walk(candidate, 0, false)
    }

    /// Each source as its last event among the steps and the first few loops.
    pub fn binding(&self, candidate: &Candidate, loops: usize) -> Binding<'a> {
        let mut binding = Binding::new(&self.net.plan);
        let steps = || candidate.steps.iter().copied().zip(self.path.steps.iter().copied());
        steps().for_each(|(event, role)| _ = binding.bind(role, self.trail.values(event)));
        if loops > 0 {
            let mut newest: SmallVec<[u64; 8]> = smallvec![0; self.net.plan.roles.len()];
            let looped = (0..loops).filter_map(|open| Some((candidate.last_of(open)?, self.path.loops[open].role)));
            for (event, role) in steps().chain(looped) {
                newest[role] = newest[role].max(event);
                binding.bind(role, self.trail.values(newest[role]));
            }
        }
        binding
    }

    pub fn row(&self, candidate: &Candidate) -> Binding<'a> {
        let (mut row, trail) = (self.binding(candidate, candidate.runs.len()), self.trail);
        let members = || self.members(candidate).map(|(event, role)| (role, trail.values(event)));
        row.total(trail.time(candidate.steps[0]), self.now, members, &self.cx.env);
        row
    }

    pub fn meets(&self, candidate: &Candidate, check: &Check, row: &mut Binding<'a>) -> bool {
        let condition = slice::from_ref(&check.condition);
        let Some(step) = check.subject else { return row.meets(condition, &self.cx.env) };
        row.meets_with(self.path.steps[step], self.trail.values(candidate.steps[step]), condition, &self.cx.env)
    }

    /// Whether one of the `blockers` blocks it.
    pub fn is_blocked(
        &self,
        candidate: &Candidate,
        negation: &Negation,
        blockers: usize,
        row: &mut Binding<'a>,
    ) -> bool {
        let (View { trail, cx, .. }, steps) = (*self, &candidate.steps);
        let last =
            |step: usize| negation.behind.iter().filter_map(|&it| candidate.last_of(it)).fold(steps[step], u64::max);
        let since = negation.since.map(|scope| trail.at(trail.time(last(scope.last)) - scope.us + 1));
        let start = negation.after.map(|step| last(step) + 1).or(since).unwrap_or(0);
        let until = negation.until.map_or(trail.end(), |scope| trail.at(self.deadline(candidate, &scope)));
        let (end, set) = (negation.before.map_or(until, |step| until.min(steps[step])), &trail.sets[blockers]);
        successors(set.from(start), |&event| set.from(event + 1)).take_while(|&event| event < end).any(|event| {
            cx.env.touch(1);
            steps.binary_search(&event).is_err()
                && row.meets_with(negation.role, trail.values(event), &negation.conditions, &cx.env)
        })
    }

    /// `Less` if the policy prefers `a`, and `Equal` only if they are the same assignment.
    pub fn compare(&self, a: &Candidate, b: &Candidate) -> Ordering {
        self.contest(a, b).0
    }

    /// [`View::compare`], with the event that decides it: the first, as the policy reads, that only one of them has.
    pub fn contest(&self, a: &Candidate, b: &Candidate) -> (Ordering, Option<u64>) {
        let backward = self.net.plan.selection == Selection::Recent;
        let mut differing = (0..a.steps.len()).filter(|&step| a.path == b.path && a.steps[step] != b.steps[step]);
        let step = if backward { differing.next_back() } else { differing.next() };
        // Up to the first step that differs the members are the same, unless other steps decide what a loop takes.
        let ends_alike = !backward || a.runs.iter().zip(&b.runs).all(|(a, b)| a.end == b.end);
        let from = match step.filter(|&step| ends_alike && self.net.plan.paths[a.path].pruning[step].is_some()) {
            Some(step) if backward => a.steps[step].max(b.steps[step]) + 1,
            Some(step) => a.steps[step].min(b.steps[step]),
            None if backward => self.trail.end(),
            None => 0,
        };
        let (of_a, of_b) = (self.on(a.path), self.on(b.path));
        let (mut left, mut right) = (of_a.walk(a, from, backward), of_b.walk(b, from, backward));
        loop {
            match (left.next().map(|(event, _)| event), right.next().map(|(event, _)| event)) {
                (None, None) => break,
                (Some(one), Some(other)) if one == other => {}
                (Some(one), other) if other.is_none_or(|other| (one > other) == backward) => {
                    return (Ordering::Less, Some(one));
                }
                (_, other) => return (Ordering::Greater, other),
            }
        }
        let rank = |(_, role): Member| self.net.plan.roles[role].rank;
        (of_a.members(a).map(rank).cmp(of_b.members(b).map(rank)), None)
    }
}
