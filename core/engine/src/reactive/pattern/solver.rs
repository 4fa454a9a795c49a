//! Finds the earliest, or the latest, way to fill a path's steps from their sets, by constraint propagation.
//!
//! Order, scopes, negations without conditions and `STRICT` all have one form: if this step is that late, then that
//! step must be at least so late. Under such constraints, taking the earlier event at each step of two solutions gives
//! a solution, and so does taking the later. So there is one earliest solution and one latest.
//!
//! To find the earliest, start with every step at its first event. While a constraint is broken, move the step that is
//! too early to the first event that could mend it. No move passes a solution, so there is no backtracking. The latest
//! is found in the same way from the other end.
//!
//! For `A, !T, B` over the events A₀ T₁ A₂ B₃, the start is (0, 3). T₁ lies between them. A later B would not help, so
//! A moves past T₁, and (2, 3) is the solution.
//!
//! A round over the constraints costs a few lookups in the sets for each. Every round but the last moves a step, and
//! steps move only one way, so the number of rounds is bounded by the events that are passed.

use std::ops::Range;

use eddyline_lang::plan::pattern::{Negation, Scope};

use super::PathView;

/// Which candidates to solve for.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// Any candidate, now or later. A step may be at the buffer's end, which stands for an event yet to come. What this
    /// rules out is ruled out for good.
    Eventually,
    /// One that completes with the newest event.
    Event,
    /// One that completes because this scope ends now.
    Deadline(Scope),
}

pub(super) struct Solver<'b, 'a> {
    pub view: &'b PathView<'a>,
    pub goal: Goal,
    /// Whether steps move to later events, towards the earliest solution, or to earlier ones, towards the latest.
    pub forward: bool,
    /// The steps that may not move.
    pub fixed: Range<usize>,
    /// A position for each step, or for the first few. Constraints on the others are left out.
    pub at: &'b mut [u64],
}

/// Whether a step had to move, or `None` if one had nowhere to go.
type Moved = Option<bool>;

impl Solver<'_, '_> {
    /// Whether there is a solution. If so, `at` is the one nearest to where it started.
    pub fn solve(&mut self) -> bool {
        loop {
            match self.propagate() {
                Some(true) => {}
                moved => return moved.is_some(),
            }
        }
    }

    /// The time of a step's event. For an event yet to come, it is the earliest that this can be.
    #[inline]
    fn time(&self, step: usize) -> i64 {
        let PathView { buffer, now, .. } = *self.view;
        if self.at[step] == buffer.end() { now.max(buffer.newest) } else { buffer.time(self.at[step]) }
    }

    /// Fails if there is nowhere to go, or the step is fixed.
    #[inline]
    fn move_to(&mut self, step: usize, to: Option<u64>) -> Moved {
        self.view.cx.env.touch(1);
        let to = to.filter(|_| !self.fixed.contains(&step))?;
        Some(std::mem::replace(&mut self.at[step], to) != to)
    }

    /// Requires a step to be at `least` or later. If it is not, that fails unless the solver moves forward.
    #[inline]
    pub fn not_before(&mut self, step: usize, least: u64) -> Moved {
        if self.at[step] >= least {
            return Some(false);
        }
        let to_come = matches!(self.goal, Goal::Eventually).then(|| self.view.buffer.end());
        self.move_to(step, self.view.step(step).first_from(least).or(to_come).filter(|_| self.forward))
    }

    /// Requires a step to be before `end`. If it is not, that fails unless the solver moves backward.
    #[inline]
    pub fn before(&mut self, step: usize, end: u64) -> Moved {
        if self.at[step] < end {
            return Some(false);
        }
        self.move_to(step, self.view.step(step).last_before(end).filter(|_| !self.forward))
    }

    /// One round over all the constraints.
    fn propagate(&mut self) -> Moved {
        let (PathView { path, buffer, .. }, len) = (*self.view, self.at.len());
        self.require_completion()?;
        // Order is mended in the direction of travel, so one sweep is enough, and these moves call for no further
        // round.
        for gap in 1..len {
            match self.forward {
                true => self.not_before(gap, self.at[gap - 1] + 1)?,
                false => self.before(len - gap - 1, self.at[len - gap])?,
            };
        }
        let mut moved = false;
        // Contiguity pulls a step towards its neighbour, so it sweeps the other way.
        for gap in (1..len).filter(|_| !self.view.path_sets.interruptions.is_empty()) {
            moved |= self.require_contiguous(if self.forward { len - gap } else { gap })?;
        }
        for spacing in path.spacings.iter().filter(|spacing| spacing.from.max(spacing.to) < len) {
            let (from, to) = (self.time(spacing.from), self.time(spacing.to));
            if to < from + spacing.least_us {
                moved |= match self.forward {
                    true => self.not_before(spacing.to, buffer.position_at(from + spacing.least_us))?,
                    false => self.before(spacing.from, buffer.position_at(to - spacing.least_us + 1))?,
                };
            }
        }
        for (negation, blockers) in path.negations.iter().zip(&self.view.path_sets.negations) {
            if let Some(blockers) = blockers.unconditional.filter(|_| self.can_propagate(negation)) {
                moved |= self.require_unblocked(negation, blockers)?;
            }
        }
        Some(self.require_completion()? | moved)
    }

    /// Requires the candidate to complete as the goal says.
    fn require_completion(&mut self) -> Moved {
        let PathView { path, buffer, now, .. } = *self.view;
        let mut moved = match self.goal {
            Goal::Eventually => return Some(false),
            Goal::Event => self.not_before(self.at.len() - 1, buffer.end() - 1)?,
            Goal::Deadline(scope) => {
                self.ends_by_now(scope)? | self.not_before(scope.first, buffer.position_at(now - scope.us))?
            }
        };
        // A wait with several scopes ends with any one of them. That is not of the solver's form, so the search tests
        // it.
        for wait in &path.waits {
            if let [scope] = wait[..] {
                moved |= self.ends_by_now(scope)?;
            }
        }
        Some(moved)
    }

    /// Requires a scope's deadline to be now or earlier.
    fn ends_by_now(&mut self, scope: Scope) -> Moved {
        self.before(scope.first, self.view.buffer.position_at(self.view.now - scope.us + 1))
    }

    /// Under `STRICT`, requires that only events which loops can take lie between a step and the one before.
    fn require_contiguous(&mut self, step: usize) -> Moved {
        let (left, right) = (self.at[step - 1], self.at[step]);
        let interruptions = self.view.path_sets.interruptions[step].map(|set| &self.view.buffer.sets[set]);
        match (self.forward, interruptions) {
            (true, None) => self.not_before(step - 1, right.saturating_sub(1)),
            (true, Some(set)) => self.not_before(step - 1, set.last_before(right).unwrap_or(0)),
            (false, None) => self.before(step, left + 2),
            (false, Some(set)) => {
                self.before(step, set.first_from(left + 1).map_or(u64::MAX, |interruption| interruption + 1))
            }
        }
    }

    /// Whether a negation has the solver's form, for this goal. The search tests the others on each candidate.
    fn can_propagate(&self, negation: &Negation) -> bool {
        let (PathView { layout, path, .. }, len) = (*self.view, self.at.len());
        let is_known = negation.before.map_or(len == path.steps.len(), |step| step < len);
        let has_fixed_end = match self.goal {
            Goal::Eventually => false,
            Goal::Event => negation.until.is_none() && negation.before == Some(len - 1),
            Goal::Deadline(scope) => negation.until == Some(scope),
        };
        match negation.since {
            _ if !is_known => false,
            Some(scope) if matches!(self.goal, Goal::Eventually) => {
                scope.last < len && layout.lookbacks_are_final && negation.behind.is_empty()
            }
            Some(_) => true,
            // A negation after a loop starts at the loop's last event. A further event of the loop can thus lift a
            // block, so a later end may be free where this one is blocked.
            None if negation.behind.is_empty() || has_fixed_end => true,
            None => !self.forward && (negation.until.is_none() || !matches!(self.goal, Goal::Eventually)),
        }
    }

    /// Requires that none of the `blockers` lies within a negation's bounds.
    fn require_unblocked(&mut self, negation: &Negation, blockers: usize) -> Moved {
        let PathView { buffer, path_sets, .. } = *self.view;
        let end = match (negation.until, negation.before) {
            (Some(scope), _) => buffer.position_at(self.time(scope.first) + scope.us),
            (None, before) => before.map_or(buffer.end(), |step| self.at[step]),
        };
        let Some(newest) = buffer.sets[blockers].last_before(end) else { return Some(false) };
        // No loop's last event is later than this.
        let looped = |end: u64| {
            negation
                .behind
                .iter()
                .filter_map(|&loop_index| buffer.sets[path_sets.loops[loop_index]].last_before(end))
                .max()
        };
        let start = match (negation.since, negation.after) {
            (Some(scope), _) => {
                let last = looped(buffer.end()).map_or(i64::MIN, |it| buffer.time(it)).max(self.time(scope.last));
                buffer.position_at(last - scope.us + 1)
            }
            (None, after) => after.map(|step| self.at[step]).max(looped(end)).map_or(0, |it| it + 1),
        };
        if newest < start {
            return Some(false);
        }
        let oldest = buffer.sets[blockers].first_from(start)?;
        // Going forward, the negation's start must pass the newest blocker. Going backward, its end must come down to
        // the oldest.
        match (self.forward, negation.since, negation.until) {
            (true, Some(scope), _) => self.not_before(scope.last, buffer.position_at(buffer.time(newest) + scope.us)),
            (true, None, _) => self.not_before(negation.after?, newest),
            (false, _, Some(scope)) => self.before(scope.first, buffer.position_at(buffer.time(oldest) - scope.us + 1)),
            (false, _, None) => self.before(negation.before?, oldest + 1),
        }
    }
}
