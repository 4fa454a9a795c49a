//! A candidate, stored as the events at its steps and the range of positions that each loop covers.
//!
//! Its size is O(steps + loops), however long its repetitions are. Its members are walked on demand through the loops'
//! sets. A comparison stops at the first member that differs, and where the plan allows, starts at the first step that
//! does. An aggregate over the members walks them all, and so does the test of a `STRICT` loop.

use std::cmp::Ordering;
use std::iter::successors;
use std::ops::Range;
use std::slice;

use eddyline_lang::plan::pattern::{Check, Negation, Scope, Selection};
use smallvec::{SmallVec, smallvec};

use super::PathView;
use crate::operator::pattern::Binding;

/// The position of the event at each step.
pub(super) type Steps = SmallVec<[u64; 4]>;

pub(super) struct Candidate {
    /// The path's index in the plan.
    pub path: usize,
    pub steps: Steps,
    /// For each loop, the positions from where it opens to its last event.
    runs: SmallVec<[Range<u64>; 1]>,
}

/// A position and a role.
type Member = (u64, usize);

impl Candidate {
    /// A candidate whose loops have no range until [`PathView::run_loops`] is called.
    #[inline]
    pub fn new(path: usize, steps: &[u64]) -> Candidate {
        Candidate { path, steps: Steps::from_slice(steps), runs: SmallVec::new() }
    }

    /// The position of a loop's last event, if it took any.
    fn last_of(&self, loop_index: usize) -> Option<u64> {
        self.runs[loop_index].clone().next_back()
    }

    /// The position of its last member.
    pub fn last(&self) -> u64 {
        (0..self.runs.len())
            .filter_map(|loop_index| self.last_of(loop_index))
            .fold(self.steps[self.steps.len() - 1], u64::max)
    }
}

impl<'a> PathView<'a> {
    pub fn deadline(&self, candidate: &Candidate, scope: &Scope) -> i64 {
        self.buffer.time(candidate.steps[scope.first]) + scope.us
    }

    /// Finds each loop's last event. Gives false if the loops leave out an event that `STRICT` does not let them.
    #[inline]
    pub fn run_loops(&self, candidate: &mut Candidate) -> bool {
        // The solver has tested the gaps that have no loop.
        if self.path.loops.is_empty() {
            return true;
        }
        if !self.layout.is_strict() {
            self.run_loops_before(self.buffer.end(), candidate);
            return true;
        }
        let (len, first) = (candidate.steps.len(), candidate.steps[0]);
        let last = candidate.steps[len - 1];
        let interruption = self.path_sets.interruptions[len].and_then(|set| self.buffer.sets[set].first_from(last + 1));
        let mut limit = interruption.unwrap_or(self.buffer.end());
        // A loop's conditions can read the last event of another, so a shorter run has to be taken afresh.
        loop {
            candidate.runs.clear();
            self.run_loops_before(limit, candidate);
            let gap = self.members(candidate).zip(first..).find(|((event, _), expected)| event != expected);
            // A position that is no member ends the final loops if it is after the last step. Any earlier, it
            // interrupts the match.
            match gap {
                Some((_, gap)) if gap > last => limit = gap,
                _ => return gap.is_none(),
            }
        }
    }

    /// Sets the range of each loop, which takes no event from the position `limit` on.
    fn run_loops_before(&self, limit: u64, candidate: &mut Candidate) {
        for (loop_index, open) in self.path.loops.iter().enumerate() {
            let ends = open.within.iter().map(|scope| self.buffer.position_at(self.deadline(candidate, scope)));
            let end = ends.fold(open.before.map_or(limit, |step| candidate.steps[step]), u64::min);
            let (start, set) = (candidate.steps[open.after] + 1, &self.buffer.sets[self.path_sets.loops[loop_index]]);
            // `step_or_loop` reads this range, so it starts at its widest, and is then cut back to the loop's last
            // event.
            candidate.runs.push(start..end);
            let mut fitting = successors(set.last_before(end), |&it| set.last_before(it)).take_while(|&it| it >= start);
            let last = fitting.find(|&it| self.step_or_loop(candidate, it) == Some(Err(loop_index)));
            candidate.runs[loop_index].end = last.map_or(start, |last| last + 1);
        }
    }

    /// `Ok` with the step that an event is at, or `Err` with the first loop that takes it. `None` if it is not a
    /// member.
    fn step_or_loop(&self, candidate: &Candidate, event: u64) -> Option<Result<usize, usize>> {
        self.cx.env.touch(1);
        let takes = |&loop_index: &usize| {
            let (open, values) = (&self.path.loops[loop_index], self.buffer.values(event));
            candidate.runs[loop_index].contains(&event)
                && self.buffer.sets[self.path_sets.loops[loop_index]].first_from(event) == Some(event)
                && (open.conditions.is_empty()
                    || self.binding(candidate, loop_index).meets_with(
                        open.role,
                        values,
                        &open.conditions,
                        &self.cx.env,
                    ))
        };
        candidate.steps.binary_search(&event).ok().map(Ok).or_else(|| (0..candidate.runs.len()).find(takes).map(Err))
    }

    /// The members from a position on, or those before it from the newest back.
    fn walk(&self, candidate: &Candidate, from: u64, backward: bool) -> impl Iterator<Item = Member> {
        let nearest = move |from: u64| {
            let place = candidate.steps.partition_point(|&step| step < from);
            let runs =
                candidate.runs.iter().zip(&self.path_sets.loops).map(|(run, &set)| (run, &self.buffer.sets[set]));
            if backward {
                let looped =
                    runs.filter_map(|(run, set)| set.last_before(from.min(run.end)).filter(|it| run.contains(it)));
                looped.chain(candidate.steps[..place].last().copied()).max()
            } else {
                let looped =
                    runs.filter_map(|(run, set)| set.first_from(from.max(run.start)).filter(|it| run.contains(it)));
                looped.chain(candidate.steps.get(place).copied()).min()
            }
        };
        let role = |step_or_loop| match step_or_loop {
            Ok(step) => self.path.steps[step],
            Err::<usize, usize>(loop_index) => self.path.loops[loop_index].role,
        };
        successors(nearest(from), move |&event| nearest(event + u64::from(!backward)))
            .filter_map(move |event| Some((event, role(self.step_or_loop(candidate, event)?))))
    }

    pub fn members(&self, candidate: &Candidate) -> impl Iterator<Item = Member> {
        self.walk(candidate, 0, false)
    }

    /// A row in which each source stands for its last event among the steps and the first `loops` loops.
    pub fn binding(&self, candidate: &Candidate, loops: usize) -> Binding<'a> {
        let mut binding = Binding::new(&self.layout.plan);
        let steps = || candidate.steps.iter().copied().zip(self.path.steps.iter().copied());
        steps().for_each(|(event, role)| _ = binding.bind(role, self.buffer.values(event)));
        if loops > 0 {
            let mut newest: SmallVec<[u64; 8]> = smallvec![0; self.layout.plan.roles.len()];
            let looped = (0..loops)
                .filter_map(|loop_index| Some((candidate.last_of(loop_index)?, self.path.loops[loop_index].role)));
            for (event, role) in steps().chain(looped) {
                newest[role] = newest[role].max(event);
                binding.bind(role, self.buffer.values(newest[role]));
            }
        }
        binding
    }

    /// The candidate's whole row, with its times and aggregates.
    pub fn row(&self, candidate: &Candidate) -> Binding<'a> {
        let (mut row, buffer) = (self.binding(candidate, candidate.runs.len()), self.buffer);
        let members = || self.members(candidate).map(|(event, role)| (role, buffer.values(event)));
        row.total(buffer.time(candidate.steps[0]), self.now, members, &self.cx.env);
        row
    }

    pub fn meets(&self, candidate: &Candidate, check: &Check, row: &mut Binding<'a>) -> bool {
        let condition = slice::from_ref(&check.condition);
        let Some(step) = check.subject else { return row.meets(condition, &self.cx.env) };
        row.meets_with(self.path.steps[step], self.buffer.values(candidate.steps[step]), condition, &self.cx.env)
    }

    /// Whether an event of the set `blockers` lies within the negation's bounds and meets its conditions.
    pub fn is_blocked(
        &self,
        candidate: &Candidate,
        negation: &Negation,
        blockers: usize,
        row: &mut Binding<'a>,
    ) -> bool {
        let (PathView { buffer, cx, .. }, steps) = (*self, &candidate.steps);
        let last =
            |step: usize| negation.behind.iter().filter_map(|&it| candidate.last_of(it)).fold(steps[step], u64::max);
        let since = negation.since.map(|scope| buffer.position_at(buffer.time(last(scope.last)) - scope.us + 1));
        let start = negation.after.map(|step| last(step) + 1).or(since).unwrap_or(0);
        let until = negation.until.map_or(buffer.end(), |scope| buffer.position_at(self.deadline(candidate, &scope)));
        let (end, set) = (negation.before.map_or(until, |step| until.min(steps[step])), &buffer.sets[blockers]);
        successors(set.first_from(start), |&event| set.first_from(event + 1)).take_while(|&event| event < end).any(
            |event| {
                cx.env.touch(1);
                steps.binary_search(&event).is_err()
                    && row.meets_with(negation.role, buffer.values(event), &negation.conditions, &cx.env)
            },
        )
    }

    /// `Less` if the policy prefers `a`, and `Equal` only if they are the same assignment.
    pub fn compare(&self, a: &Candidate, b: &Candidate) -> Ordering {
        self.compare_with_reason(a, b).0
    }

    /// [`PathView::compare`], with the event that decides it: the first, in the policy's direction, that only one of
    /// them has.
    pub fn compare_with_reason(&self, a: &Candidate, b: &Candidate) -> (Ordering, Option<u64>) {
        let backward = self.layout.plan.selection == Selection::Recent;
        let mut differing = (0..a.steps.len()).filter(|&step| a.path == b.path && a.steps[step] != b.steps[step]);
        let step = if backward { differing.next_back() } else { differing.next() };
        // Up to the first step that differs the members are the same, unless other steps decide what a loop takes.
        let ends_alike = !backward || a.runs.iter().zip(&b.runs).all(|(a, b)| a.end == b.end);
        let from = match step.filter(|&step| ends_alike && self.layout.plan.paths[a.path].pruning[step].is_some()) {
            Some(step) if backward => a.steps[step].max(b.steps[step]) + 1,
            Some(step) => a.steps[step].min(b.steps[step]),
            None if backward => self.buffer.end(),
            None => 0,
        };
        let (of_a, of_b) = (self.for_path(a.path), self.for_path(b.path));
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
        // They have the same events, so the one that gives them to sources written earlier wins.
        let rank = |(_, role): Member| self.layout.plan.roles[role].rank;
        (of_a.members(a).map(rank).cmp(of_b.members(b).map(rank)), None)
    }
}
