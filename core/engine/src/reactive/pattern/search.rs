//! Finds a path's candidates in its sets, best first, by backtracking.
//!
//! The [`Solver`] gives a *solution*: an event for each step that meets the constraints of order and time. If every
//! condition reads one event, the first solution is usually the best candidate, and the search ends there. Other
//! conditions can reject a solution. The search then takes the next event at the step that caused the failure, and
//! solves for the steps after it. With a [`StepIndex`] it also skips the events that the comparisons rule out. At worst
//! it tries every choice of events, up to the limit `partial-matches` or the end of its [`Budget`].
//!
//! Steps are chosen from first to last, earliest event first. Under `RECENT` they are chosen from last to first, latest
//! event first. A step's *depth* is its place in that order, from 0.

use std::cmp::Ordering;

use eddyline_lang::plan::pattern::Selection;

use super::PathView;
use super::candidate::{Candidate, Steps};
use super::solver::{Goal, Solver};
use super::step_index::StepIndex;
use crate::operator::{Budget, LimitExceeded};

impl PathView<'_> {
    fn is_backward(&self) -> bool {
        self.layout.plan.selection == Selection::Recent
    }

    /// The step that is chosen at a depth.
    fn step_at(&self, depth: usize) -> usize {
        if self.is_backward() { self.path.steps.len() - 1 - depth } else { depth }
    }

    /// The depth at which a step is chosen. Reversing the order is its own inverse.
    #[inline(always)]
    fn depth_of(&self, step: usize) -> usize {
        self.step_at(step)
    }

    /// Whether to add the newest event to a step's set. False only if it extends no partial match there.
    pub fn extends(&self, step: usize) -> bool {
        // Where the work of a search is limited, it must be the same after a restore, which does not make this test.
        if self.cx.is_live && self.layout.may_backtrack {
            return true;
        }
        if step > 0 && self.step(step - 1).is_empty() {
            return false;
        }
        // If the event completes the path, the search that follows tests the constraints anyway.
        if !self.path_sets.is_constrained[step] || (step + 1 == self.path.steps.len() && self.path.waits.is_empty()) {
            return true;
        }
        // Hold the new event at its step, and solve backwards from the latest event of each step before it.
        let latest = (0..step).map(|earlier| self.step(earlier).last()).chain([Some(self.buffer.end() - 1)]);
        latest.collect::<Option<Steps>>().is_some_and(|mut at| {
            Solver { view: self, goal: Goal::Eventually, forward: false, fixed: step..step + 1, at: &mut at }.solve()
        })
    }

    /// For each step, the earliest event that a candidate can have from now on. That is the buffer's end if the event
    /// has yet to come.
    pub fn frontier(&self) -> Steps {
        let (PathView { layout, path, buffer, now, .. }, len) = (*self, self.path.steps.len());
        let mut at: Steps = (0..len).map(|step| self.step(step).first().unwrap_or(buffer.end())).collect();
        let mut solver = Solver { view: self, goal: Goal::Eventually, forward: true, fixed: 0..0, at: &mut at };
        // A first event that is exactly one scope old stays, because its deadline is now.
        solver.not_before(0, buffer.position_at(now - layout.plan.scope_us));
        // Without a wait, a candidate completes as its last event arrives, so earlier events there are of no use.
        if path.waits.is_empty() {
            solver.not_before(len - 1, buffer.end() - 1);
        }
        path.closing_scopes()
            .iter()
            .for_each(|scope| _ = solver.not_before(scope.first, buffer.position_at(now - scope.us)));
        solver.solve();
        at
    }

    /// Adds every candidate that the policy might pick. `frontier` has an event for each step.
    pub fn search(
        &self,
        goal: Goal,
        frontier: &Steps,
        (index, budget): (Option<&StepIndex>, Budget),
        found: &mut Vec<Candidate>,
    ) -> Result<(), LimitExceeded> {
        let (selection, len) = (self.layout.plan.selection, frontier.len());
        let latest = |step: usize| self.step(step).last().unwrap_or(frontier[step]);
        // `base` is the best solution that is left. When one step changes, the deeper ones start again from it.
        let mut base = if self.is_backward() { (0..len).map(latest).collect() } else { Steps::from_slice(frontier) };
        let index = match index {
            Some(index) => match index.bounds(self, goal) {
                Some(bounds) => Some((index, bounds)),
                None => return Ok(()),
            },
            None => None,
        };
        let skip =
            |solver: &mut Solver<'_, '_>| index.as_ref().is_none_or(|(index, bounds)| index.skip(solver, bounds));
        let mut solver = Solver { view: self, goal, forward: !self.is_backward(), fixed: 0..0, at: &mut base };
        if !(solver.solve() && skip(&mut solver) && self.meet_checks_with_last(&mut solver, budget)?) {
            return Ok(());
        }
        // At depths less than this, each choice gives a match of its own, so all are followed. At the others, the
        // choices compete for one match.
        let enumerated = match selection {
            Selection::Unrestricted => len,
            Selection::Next => 1,
            _ => 0,
        };
        let (mut at, found_before) = (Steps::from_slice(&base), found.len());
        // `changed` is the least depth that differs from the last solution. The current choices at depths less than
        // `succeeded` have led to a candidate.
        let (mut changed, mut succeeded, mut tried) = (0, 0, 0);
        loop {
            // Only the choices at depths less than this are worth changing.
            let tested = self.test_solution(goal, &at, changed);
            // After a candidate the next solution is often one too, and testing it is cheaper than asking the index.
            let has_failed = tested.is_err();
            let changeable = match tested {
                Err(depth) => depth + 1,
                Ok(candidate) => {
                    // Under `NEXT`, a candidate competes only with one that has the same first event.
                    let competes = enumerated == 0 || (enumerated < len && succeeded > 0);
                    let mut lost = None;
                    match found[found_before..].last_mut().filter(|_| competes) {
                        Some(best) => match self.compare_with_reason(&candidate, best) {
                            (Ordering::Less, _) => *best = candidate,
                            (_, lacks) => lost = lacks.and_then(|event| self.losing_depth(&at, succeeded, event)),
                        },
                        None => {
                            tried = 0;
                            found.push(candidate);
                        }
                    }
                    succeeded = len;
                    lost.unwrap_or(len)
                }
            };
            tried += 1;
            self.cx.check(LimitExceeded::PartialMatches, found.len().max(tried))?;
            budget.check(&self.cx.env)?;
            // Backtrack to the deepest step that has another solution. Skip a step whose choice has given a candidate,
            // if the plan says that no worse event there can beat it.
            let moved = (0..changeable).rfind(|&depth| {
                let is_pruned = || {
                    self.path.pruning[self.step_at(depth)]
                        .is_some_and(|it| self.buffer.roles(at[self.step_at(depth)]) & it == 0)
                };
                !((enumerated..succeeded).contains(&depth) && is_pruned())
                    && self
                        .next_solution(goal, &mut at, &base, depth)
                        .is_some_and(|mut it| !has_failed || skip(&mut it))
            });
            let Some(depth) = moved else { return Ok(()) };
            (changed, succeeded) = (depth, succeeded.min(depth));
            if depth == 0 {
                base.copy_from_slice(&at);
            }
        }
    }

    /// When an event completes the path, a check between it and one other step has the same result whatever the rest of
    /// the steps are. This moves such steps to their first events that pass, so that those which fail are tested once
    /// and not again for each choice at a lesser depth. Gives whether there is still a solution.
    fn meet_checks_with_last(&self, solver: &mut Solver<'_, '_>, budget: Budget) -> Result<bool, LimitExceeded> {
        let (checks, is_event) = (&self.path_sets.checks_with_last, matches!(solver.goal, Goal::Event));
        for &(check, step) in checks.iter().filter(|&&(_, step)| is_event && self.depth_of(step) > 0) {
            let passes = |it: Candidate| self.meets(&it, &self.path.checks[check], &mut self.binding(&it, 0));
            while !passes(Candidate::new(self.path_index, solver.at)) {
                budget.check(&self.cx.env)?;
                let at = solver.at[step];
                let moved = if solver.forward { solver.not_before(step, at + 1) } else { solver.before(step, at) };
                if moved.is_none() {
                    return Ok(false);
                }
            }
        }
        Ok(checks.is_empty() || solver.solve())
    }

    /// After a candidate has lost because it lacks `event`: the least depth at which the search has gone past that
    /// event, so that every further choice there loses too. Only depths from `succeeded` on count, since at those this
    /// candidate was the first and so the best.
    fn losing_depth(&self, at: &[u64], succeeded: usize, event: u64) -> Option<usize> {
        let is_passed = |step: usize| if self.is_backward() { event > at[step] } else { event < at[step] };
        (succeeded..at.len())
            .find(|&depth| self.path.pruning[self.step_at(depth)].is_some() && is_passed(self.step_at(depth)))
    }

    /// Moves `at` to the best solution that keeps the choices at lesser depths and has a worse event at this one. Gives
    /// its solver, if there is one.
    fn next_solution<'b>(
        &'b self,
        goal: Goal,
        at: &'b mut [u64],
        base: &[u64],
        depth: usize,
    ) -> Option<Solver<'b, 'b>> {
        let (step, len) = (self.step_at(depth), at.len());
        let (next, fixed, free) = match self.is_backward() {
            true => (self.step(step).last_before(at[step]), step + 1..len, 0..step),
            false => (self.step(step).first_from(at[step] + 1), 0..step, step + 1..len),
        };
        at[step] = next?;
        self.cx.env.touch(1);
        at[free.clone()].copy_from_slice(&base[free]);
        let mut solver = Solver { view: self, goal, forward: !self.is_backward(), fixed, at };
        solver.solve().then_some(solver)
    }

    /// Tests what the solver leaves out. Gives the candidate with these steps, or the least depth whose choice rules it
    /// out. The tests at depths less than `changed` have passed already.
    fn test_solution(&self, goal: Goal, steps: &[u64], changed: usize) -> Result<Candidate, usize> {
        let (path, deepest) = (self.path, steps.len() - 1);
        let mut candidate = Candidate::new(self.path_index, steps);
        let negations = || path.negations.iter().zip(&self.path_sets.negations);
        // First come the tests that read only some steps. A failure there rules out every choice at the greater depths.
        if !path.checks.is_empty() || !path.negations.is_empty() {
            let (mut row, mut failed) = (self.binding(&candidate, 0), steps.len());
            let depth = |ready: Option<usize>, failed| {
                ready.map(|it| self.depth_of(it)).filter(|it| (changed..failed).contains(it))
            };
            for check in &path.checks {
                failed =
                    depth(check.ready, failed).filter(|_| !self.meets(&candidate, check, &mut row)).unwrap_or(failed);
            }
            for (negation, blockers) in negations() {
                let is_blocked = |_: &usize| self.is_blocked(&candidate, negation, blockers.all, &mut row);
                failed = depth(negation.ready, failed).filter(is_blocked).unwrap_or(failed);
            }
            if failed <= deepest {
                return Err(failed);
            }
        }
        // A wait ends at the earliest of its deadlines, and the candidate is due when all its waits have ended.
        let ends = |wait: &Vec<_>| wait.iter().map(|scope| self.deadline(&candidate, scope)).min();
        let due = path.waits.iter().filter_map(ends).max();
        let is_due = match goal {
            // A deadline runs before the events of its time, so none of those can be at a step.
            Goal::Deadline(_) => due == Some(self.now) && self.buffer.time(steps[deepest]) < self.now,
            _ => due <= Some(self.now),
        };
        if !is_due || !self.run_loops(&mut candidate) {
            return Err(deepest);
        }
        // Last come the tests that need the whole candidate. Aggregates are computed only if a test may read them.
        let mut checks = path.checks.iter().filter(|check| check.ready.is_none()).peekable();
        let mut negations = negations().filter(|(negation, _)| negation.ready.is_none()).peekable();
        let mut row = match (checks.peek().is_some(), negations.peek().is_some()) {
            (false, false) => return Ok(candidate),
            (false, _) if negations.clone().all(|(negation, _)| negation.conditions.is_empty()) => {
                self.binding(&candidate, 0)
            }
            _ => self.row(&candidate),
        };
        let passes = checks.all(|check| self.meets(&candidate, check, &mut row))
            && !negations.any(|(negation, blockers)| self.is_blocked(&candidate, negation, blockers.all, &mut row));
        if passes { Ok(candidate) } else { Err(deepest) }
    }
}
