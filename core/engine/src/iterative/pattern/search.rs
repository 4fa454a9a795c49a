//! Finds the matches that complete at one moment: a scan for the events that each step could have, then backtracking
//! over those in the order that the policy prefers.
//!
//! A *barrier* is an event that no two neighbouring steps may straddle: a negated event without conditions, or under
//! `STRICT` any event that no loop takes. Barriers rule most choices out before any condition is evaluated.

use std::ops::Range;

use eddyline_lang::plan::pattern::{Path, Selection};

use super::candidate::{Candidate, Matcher, at_steps};
use super::event::Event;
use crate::operator::{Budget, LimitExceeded};

struct Search<'a> {
    matcher: &'a Matcher<'a>,
    path: &'a Path,
    /// For each step, the events that it could have, ascending.
    options: Vec<Vec<usize>>,
    /// For each step, the events that cannot lie between the step before and it. One more for after the last step.
    barriers: Vec<Vec<usize>>,
    /// Whether steps are chosen last to first, as `RECENT` prefers late events.
    backward: bool,
}

impl Matcher<'_> {
    /// The candidates that the policy picks, in the order that they are emitted.
    pub fn select(&self) -> Result<Vec<Candidate>, LimitExceeded> {
        let (mut found, mut work) = (Vec::new(), self.cx.search_work());
        for path in self.plan.paths.iter().filter(|path| self.could_complete(path)) {
            // The scans for options are the plain cost of this strategy, so only the backtracking counts.
            let (search, budget) = (Search::new(self, path), Budget::of(work, &self.cx.env));
            search.run(&mut found, budget)?;
            work = budget.check(&self.cx.env)?;
        }
        found.sort_by(|a, b| self.compare(a, b));
        match self.plan.selection {
            Selection::Unrestricted => found.dedup_by(|a, b| self.compare(a, b).is_eq()),
            Selection::Next => found.dedup_by_key(|candidate| candidate.members[0].event),
            _ => found.truncate(1),
        }
        Ok(found)
    }

    /// Whether the path can end at such a moment, and the events have its roles in order.
    fn could_complete(&self, path: &Path) -> bool {
        let is_last = |event: &Event| event.fits(path.steps[path.steps.len() - 1]);
        let can_end = match self.at_deadline {
            true => !path.waits.is_empty(),
            false => !path.always_waits() && self.events.last().is_some_and(is_last),
        };
        let mut events = self.events.iter().inspect(|_| self.cx.env.touch(1));
        can_end && path.steps.iter().all(|&role| events.any(|event| event.can_be(role)))
    }

    /// The events that fit a step and are recent enough.
    fn options(&self, path: &Path, step: usize) -> Vec<usize> {
        let is_now = !self.at_deadline && step + 1 == path.steps.len();
        let events = if is_now { self.events.len() - 1 } else { 0 }..self.events.len();
        let mut times = self.now - self.plan.scope_us + i64::from(!self.at_deadline)..self.now + 1;
        if let [scope] = path.closing_scopes()
            && scope.first == step
        {
            times = times.start.max(self.now - scope.us)..self.now - scope.us + 1;
        }
        self.cx.env.touch(events.len());
        let could_be = |&position: &usize| {
            let event = &self.events[position];
            event.can_be(path.steps[step]) && !(step == 0 && event.has_led) && times.contains(&event.stamp.time)
        };
        events.filter(could_be).collect()
    }

    fn barriers(&self, path: &Path, step: usize) -> Vec<usize> {
        let negations = path.negations.iter().filter(|negation| {
            let spans =
                negation.after.is_some_and(|after| after < step) && negation.before.is_none_or(|end| step <= end);
            let lasts = negation.until.is_none_or(|scope| path.closing_scopes() == [scope]);
            spans && lasts && negation.conditions.is_empty() && negation.behind.is_empty()
        });
        let forbidden = negations.fold(0, |roles, negation| roles | 1 << negation.role);
        let is_strict = self.plan.selection == Selection::Strict && (1..path.steps.len()).contains(&step);
        let looped = path.looped(step);
        if forbidden == 0 && !is_strict {
            return Vec::new();
        }
        self.cx.env.touch(self.events.len());
        let is_barrier = |&position: &usize| {
            let event = &self.events[position];
            let is_past = !self.at_deadline || event.stamp.time < self.now;
            is_past && (event.roles & forbidden != 0 || (is_strict && event.roles & looped == 0))
        };
        (0..self.events.len()).filter(is_barrier).collect()
    }
}

impl<'a> Search<'a> {
    fn new(matcher: &'a Matcher<'a>, path: &'a Path) -> Search<'a> {
        let len = path.steps.len();
        let options = (0..len).map(|step| matcher.options(path, step)).collect();
        let barriers = (0..=len).map(|step| matcher.barriers(path, step)).collect();
        let mut search =
            Search { matcher, path, options, barriers, backward: matcher.plan.selection == Selection::Recent };
        if let Some(&barrier) = search.barriers[len].last() {
            search.options[len - 1].retain(|&event| event >= barrier);
        }
        // An event without a neighbour on either side leads nowhere.
        for step in 1..len {
            let kept = search.options[step].iter().filter(|&&event| !search.before(step, event).is_empty());
            search.options[step] = kept.copied().collect();
        }
        for step in (0..len - 1).rev() {
            let kept = search.options[step].iter().filter(|&&event| !search.after(step, event).is_empty());
            search.options[step] = kept.copied().collect();
        }
        search
    }

    /// The options of the step before, given this step's event.
    fn before(&self, step: usize, event: usize) -> Range<usize> {
        let (options, barriers) = (&self.options[step - 1], &self.barriers[step]);
        let barrier =
            barriers[..barriers.partition_point(|&barrier| barrier < event)].last().map_or(0, |&barrier| barrier);
        options.partition_point(|&option| option < barrier)..options.partition_point(|&option| option < event)
    }

    /// The options of the next step, given this step's event.
    fn after(&self, step: usize, event: usize) -> Range<usize> {
        let (options, barriers) = (&self.options[step + 1], &self.barriers[step + 1]);
        let barrier =
            barriers.get(barriers.partition_point(|&barrier| barrier <= event)).map_or(usize::MAX, |&barrier| barrier);
        options.partition_point(|&option| option <= event)..options.partition_point(|&option| option <= barrier)
    }

    /// Adds every candidate that the policy might pick.
    fn run(&self, found: &mut Vec<Candidate>, budget: Budget) -> Result<(), LimitExceeded> {
        let Search { matcher, path, backward, .. } = *self;
        let (len, selection) = (path.steps.len(), matcher.plan.selection);
        let step_at = |depth: usize| if backward { len - 1 - depth } else { depth };
        let mut steps = vec![matcher.events.len() - 1; len];
        // For each step chosen so far, the options that are left.
        let mut left: Vec<Range<usize>> = Vec::with_capacity(len);
        left.push(0..self.options[step_at(0)].len());
        let (others, mut tried, mut members) = (found.len(), 0, 0);
        while let Some(options) = left.last_mut() {
            let Some(option) = (if backward { options.next_back() } else { options.next() }) else {
                left.pop();
                continue;
            };
            let step = step_at(left.len() - 1);
            steps[step] = self.options[step][option];
            tried += 1;
            matcher.cx.env.touch(1);
            matcher.cx.check(LimitExceeded::PartialMatches, tried)?;
            budget.check(&matcher.cx.env)?;
            if !self.holds_so_far(step, &steps) {
                continue;
            }
            if left.len() < len {
                left.push(if backward { self.before(step, steps[step]) } else { self.after(step, steps[step]) });
                continue;
            }
            let Some(candidate) = matcher.finish(path, &steps) else { continue };
            let competes = |best: &&mut Candidate| match selection {
                Selection::Unrestricted => false,
                Selection::Next => best.members[0].event == steps[0],
                _ => true,
            };
            match found[others..].last_mut().filter(competes) {
                Some(best) if matcher.compare(&candidate, best).is_lt() => *best = candidate,
                Some(_) => {}
                None => {
                    (tried, members) = (0, members + candidate.members.len());
                    found.push(candidate);
                    matcher.cx.check(LimitExceeded::PartialMatches, found.len())?;
                    matcher.cx.check(LimitExceeded::HeldRows, members)?;
                }
            }
            // Steps from this depth on need no more tries, unless the plan says that a later option could still win.
            let contested = match selection {
                Selection::Unrestricted => len,
                Selection::Next => 1,
                _ => 0,
            };
            for (options, step) in left.iter_mut().zip((0..len).map(step_at)).skip(contested) {
                if path.pruning[step].is_some_and(|rivals| matcher.events[steps[step]].roles & rivals == 0) {
                    *options = 0..0;
                }
            }
        }
        Ok(())
    }

    /// Tests what can be tested now that this step has been chosen.
    fn holds_so_far(&self, step: usize, steps: &[usize]) -> bool {
        let Search { matcher, path, .. } = *self;
        let is_now = |other: usize| !matcher.at_deadline && other + 1 == steps.len();
        let is_chosen = |other: usize| is_now(other) || if self.backward { other >= step } else { other <= step };
        let mut spacings = path.spacings.iter().filter(|spacing| is_chosen(spacing.from) && is_chosen(spacing.to));
        if spacings.any(|it| matcher.is_too_close(it, steps)) {
            return false;
        }
        let mut checks = path.checks.iter().filter(|check| check.ready == Some(step)).peekable();
        let mut negations = path.negations.iter().filter(|negation| negation.ready == Some(step)).peekable();
        if checks.peek().is_none() && negations.peek().is_none() {
            return true;
        }
        let mut row = matcher.binding(at_steps(path, steps));
        checks.all(|check| matcher.passes(check, path, steps, &mut row))
            && negations.all(|negation| matcher.blocker(negation, steps, &[], &mut row).is_none())
    }
}
