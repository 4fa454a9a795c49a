//! Finds the earliest, or the latest, way to fill a path's steps from their sets.
//!
//! Order, scopes, plain negations and strictness all have one form: if this step is that late, then that step must be at
//! least so late. Under such constraints the stepwise minimum of two solutions is a solution, and so is the maximum. So
//! there is one earliest and one latest, and moving a step only as far as a broken constraint demands reaches it.

use std::ops::Range;

use eddyline_lang::plan::pattern::{Negation, Scope};

use super::View;

#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// Any candidate, now or later. A step may rest at the trail's end, which stands for an event yet to come. What
    /// this rules out is ruled out for good.
    Ever,
    /// One that completes with the newest event.
    Event,
    /// One that completes because this scope ends now.
    Deadline(Scope),
}

pub(super) struct Bounds<'b, 'a> {
    pub view: &'b View<'a>,
    pub goal: Goal,
    /// Whether steps move to later events, towards the earliest solution, or to earlier ones, towards the latest.
    pub rising: bool,
    /// The steps that may not move.
    pub fixed: Range<usize>,
    /// A position for each step, or for the first few. Constraints on the others are left out.
    pub at: &'b mut [u64],
}

/// Whether a step had to move, or `None` if one had nowhere to go.
type Moved = Option<bool>;

impl Bounds<'_, '_> {
    /// Whether there is a solution. If so, `at` is the nearest.
    pub fn settle(&mut self) -> bool {
        loop {
            match self.pass() {
                Some(true) => {}
                moved => return moved.is_some(),
            }
        }
    }

    #[inline]
    fn time(&self, step: usize) -> i64 {
        let View { trail, now, .. } = *self.view;
        if self.at[step] == trail.end() { now.max(trail.newest) } else { trail.time(self.at[step]) }
    }

    #[inline]
    fn go(&mut self, step: usize, to: Option<u64>) -> Moved {
        self.view.cx.env.touch(1);
        let to = to.filter(|_| !self.fixed.contains(&step))?;
        Some(std::mem::replace(&mut self.at[step], to) != to)
    }

    /// Demands that a step is at `least` or later.
    #[inline]
    pub fn not_before(&mut self, step: usize, least: u64) -> Moved {
        if self.at[step] >= least {
            return Some(false);
        }
        let to_come = matches!(self.goal, Goal::Ever).then(|| self.view.trail.end());
        self.go(step, self.view.step(step).from(least).or(to_come).filter(|_| self.rising))
    }

    /// Demands that a step is before `end`.
    #[inline]
    pub fn before(&mut self, step: usize, end: u64) -> Moved {
        if self.at[step] < end {
            return Some(false);
        }
        self.go(step, self.view.step(step).before(end).filter(|_| !self.rising))
    }

    fn pass(&mut self) -> Moved {
        let (View { path, trail, .. }, len) = (*self.view, self.at.len());
        self.complete()?;
        // Order is mended in the direction of travel, so that one sweep does it.
        for gap in 1..len {
            match self.rising {
                true => self.not_before(gap, self.at[gap - 1] + 1)?,
                false => self.before(len - gap - 1, self.at[len - gap])?,
            };
        }
        let mut moved = false;
        for gap in (1..len).filter(|_| !self.view.track.intruders.is_empty()) {
            moved |= self.adjoin(if self.rising { len - gap } else { gap })?;
        }
        for spacing in path.spacings.iter().filter(|spacing| spacing.from.max(spacing.to) < len) {
            let (from, to) = (self.time(spacing.from), self.time(spacing.to));
            if to < from + spacing.least_us {
                moved |= match self.rising {
                    true => self.not_before(spacing.to, trail.at(from + spacing.least_us))?,
                    false => self.before(spacing.from, trail.at(to - spacing.least_us + 1))?,
                };
            }
        }
        for (negation, blockers) in path.negations.iter().zip(&self.view.track.negations) {
            if let Some(blockers) = blockers.sure.filter(|_| self.can_use(negation)) {
                moved |= self.avoid(negation, blockers)?;
            }
        }
        Some(self.complete()? | moved)
    }

    /// Demands that the candidate completes as the goal says.
    fn complete(&mut self) -> Moved {
        let View { path, trail, now, .. } = *self.view;
        let mut moved = match self.goal {
            Goal::Ever => return Some(false),
            Goal::Event => self.not_before(self.at.len() - 1, trail.end() - 1)?,
            Goal::Deadline(scope) => {
                self.ends_by_now(scope)? | self.not_before(scope.first, trail.at(now - scope.us))?
            }
        };
        for wait in &path.waits {
            if let [scope] = wait[..] {
                moved |= self.ends_by_now(scope)?;
            }
        }
        Some(moved)
    }

    fn ends_by_now(&mut self, scope: Scope) -> Moved {
        self.before(scope.first, self.view.trail.at(self.view.now - scope.us + 1))
    }

    /// Under `STRICT`, demands that nothing but what loops can take lies between a step and the one before.
    fn adjoin(&mut self, step: usize) -> Moved {
        let (left, right) = (self.at[step - 1], self.at[step]);
        let intruders = self.view.track.intruders[step].map(|set| &self.view.trail.sets[set]);
        match (self.rising, intruders) {
            (true, None) => self.not_before(step - 1, right.saturating_sub(1)),
            (true, Some(set)) => self.not_before(step - 1, set.before(right).unwrap_or(0)),
            (false, None) => self.before(step, left + 2),
            (false, Some(set)) => self.before(step, set.from(left + 1).map_or(u64::MAX, |intruder| intruder + 1)),
        }
    }

    /// Whether a negation has the form of a constraint, for this goal. The others are left to the finished candidate.
    fn can_use(&self, negation: &Negation) -> bool {
        let (View { net, path, .. }, len) = (*self.view, self.at.len());
        let is_known = negation.before.map_or(len == path.steps.len(), |step| step < len);
        let has_fixed_end = match self.goal {
            Goal::Ever => false,
            Goal::Event => negation.until.is_none() && negation.before == Some(len - 1),
            Goal::Deadline(scope) => negation.until == Some(scope),
        };
        match negation.since {
            _ if !is_known => false,
            Some(scope) if matches!(self.goal, Goal::Ever) => {
                scope.last < len && net.lookbacks_last && negation.behind.is_empty()
            }
            Some(_) => true,
            // Behind a loop, a further event of the loop lifts a block, so a later end may be free where this one is not.
            None if negation.behind.is_empty() || has_fixed_end => true,
            None => !self.rising && (negation.until.is_none() || !matches!(self.goal, Goal::Ever)),
        }
    }

    /// Demands that none of the `blockers` lies within a negation's bounds.
    fn avoid(&mut self, negation: &Negation, blockers: usize) -> Moved {
        let View { trail, track, .. } = *self.view;
        let end = match (negation.until, negation.before) {
            (Some(scope), _) => trail.at(self.time(scope.first) + scope.us),
            (None, before) => before.map_or(trail.end(), |step| self.at[step]),
        };
        let Some(newest) = trail.sets[blockers].before(end) else { return Some(false) };
        // No loop's last event is later than this.
        let looped =
            |end: u64| negation.behind.iter().filter_map(|&open| trail.sets[track.loops[open]].before(end)).max();
        let start = match (negation.since, negation.after) {
            (Some(scope), _) => {
                let last = looped(trail.end()).map_or(i64::MIN, |it| trail.time(it)).max(self.time(scope.last));
                trail.at(last - scope.us + 1)
            }
            (None, after) => after.map(|step| self.at[step]).max(looped(end)).map_or(0, |it| it + 1),
        };
        if newest < start {
            return Some(false);
        }
        let oldest = trail.sets[blockers].from(start)?;
        match (self.rising, negation.since, negation.until) {
            (true, Some(scope), _) => self.not_before(scope.last, trail.at(trail.time(newest) + scope.us)),
            (true, None, _) => self.not_before(negation.after?, newest),
            (false, _, Some(scope)) => self.before(scope.first, trail.at(trail.time(oldest) - scope.us + 1)),
            (false, _, None) => self.before(negation.before?, oldest + 1),
        }
    }
}
