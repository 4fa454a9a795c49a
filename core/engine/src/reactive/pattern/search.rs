//! Reads a path's candidates off its sets, best first. With conditions on single events alone, the first solution of the
//! bounds is a candidate. Other conditions reject solutions, and the search goes on to the next.

use std::cmp::Ordering;

use eddyline_lang::plan::pattern::Selection;

use super::View;
use super::bounds::{Bounds, Goal};
use super::candidate::{Candidate, Steps};
use crate::operator::LimitExceeded;

impl View<'_> {
    fn is_backward(&self) -> bool {
        self.net.plan.selection == Selection::Recent
    }

    /// The step that is chosen at a depth, and the other way round.
    fn turn(&self, step: usize) -> usize {
        if self.is_backward() { self.path.steps.len() - 1 - step } else { step }
    }

    /// Whether the newest event, at a step, extends any partial match.
    pub fn extends(&self, step: usize) -> bool {
        if step > 0 && self.step(step - 1).is_empty() {
            return false;
        }
        // Where the event completes the path, the search that follows finds out.
        if !self.track.is_fenced[step] || (step + 1 == self.path.steps.len() && self.path.waits.is_empty()) {
            return true;
        }
        let latest = (0..step).map(|earlier| self.step(earlier).last()).chain([Some(self.trail.end() - 1)]);
        latest.collect::<Option<Steps>>().is_some_and(|mut at| {
            Bounds { view: self, goal: Goal::Ever, rising: false, fixed: step..step + 1, at: &mut at }.settle()
        })
    }

    /// For each step, the earliest event that a candidate can have from now on.
    pub fn frontier(&self) -> Steps {
        let (View { net, path, trail, now, .. }, len) = (*self, self.path.steps.len());
        let mut at: Steps = (0..len).map(|step| self.step(step).first().unwrap_or(trail.end())).collect();
        let mut bounds = Bounds { view: self, goal: Goal::Ever, rising: true, fixed: 0..0, at: &mut at };
        bounds.not_before(0, trail.at(now - net.plan.scope_us));
        if path.waits.is_empty() {
            bounds.not_before(len - 1, trail.end() - 1);
        }
        path.closing_scopes().iter().for_each(|scope| _ = bounds.not_before(scope.first, trail.at(now - scope.us)));
        bounds.settle();
        at
    }

    /// Adds every candidate that the policy might pick. `frontier` has an event for each step.
    pub fn search(&self, goal: Goal, frontier: &Steps, found: &mut Vec<Candidate>) -> Result<(), LimitExceeded> {
        let (selection, len) = (self.net.plan.selection, frontier.len());
        let latest = |step: usize| self.step(step).last().unwrap_or(frontier[step]);
        let mut base = if self.is_backward() { (0..len).map(latest).collect() } else { Steps::from_slice(frontier) };
        if !(Bounds { view: self, goal, rising: !self.is_backward(), fixed: 0..0, at: &mut base }).settle() {
            return Ok(());
        }
        // The choices at lesser depths lead to different picks, so each of them is followed.
        let contested = match selection {
            Selection::Unrestricted => len,
            Selection::Next => 1,
            _ => 0,
        };
        let (mut at, others) = (Steps::from_slice(&base), found.len());
        // The least depth that has changed, and the depth above which the choices have led to a candidate.
        let (mut changed, mut fruitful, mut tried) = (0, 0, 0);
        loop {
            // The choices above this depth may be worth changing.
            let open = match self.judge(goal, &at, changed) {
                Err(depth) => depth + 1,
                Ok(candidate) => {
                    let competes = contested == 0 || (contested < len && fruitful > 0);
                    let mut lost = None;
                    match found[others..].last_mut().filter(|_| competes) {
                        Some(best) => match self.contest(&candidate, best) {
                            (Ordering::Less, _) => *best = candidate,
                            (_, lacks) => lost = lacks.and_then(|event| self.lost_at(&at, fruitful, event)),
                        },
                        None => {
                            tried = 0;
                            found.push(candidate);
                        }
                    }
                    fruitful = len;
                    lost.unwrap_or(len)
                }
            };
            tried += 1;
            self.cx.check(LimitExceeded::PartialMatches, found.len().max(tried))?;
            let moved = (0..open).rfind(|&depth| {
                let is_won = || {
                    self.path.pruning[self.turn(depth)]
                        .is_some_and(|it| self.trail.roles(at[self.turn(depth)]) & it == 0)
                };
                !((contested..fruitful).contains(&depth) && is_won()) && self.move_on(goal, &mut at, &base, depth)
            });
            let Some(depth) = moved else { return Ok(()) };
            (changed, fruitful) = (depth, fruitful.min(depth));
            if depth == 0 {
                base.copy_from_slice(&at);
            }
        }
    }

    /// The least depth, of those that have just given their first candidate, at which this and every further choice
    /// lacks an event that the best candidate has.
    fn lost_at(&self, at: &[u64], fruitful: usize, event: u64) -> Option<usize> {
        let is_passed = |step: usize| if self.is_backward() { event > at[step] } else { event < at[step] };
        (fruitful..at.len()).find(|&depth| self.path.pruning[self.turn(depth)].is_some() && is_passed(self.turn(depth)))
    }

    /// Goes to the best solution that keeps the choices above a depth and changes the one there.
    fn move_on(&self, goal: Goal, at: &mut [u64], base: &[u64], depth: usize) -> bool {
        let (step, len) = (self.turn(depth), at.len());
        let (next, fixed, free) = match self.is_backward() {
            true => (self.step(step).before(at[step]), step + 1..len, 0..step),
            false => (self.step(step).from(at[step] + 1), 0..step, step + 1..len),
        };
        let Some(next) = next else { return false };
        at[step] = next;
        at[free.clone()].copy_from_slice(&base[free]);
        Bounds { view: self, goal, rising: !self.is_backward(), fixed, at }.settle()
    }

    /// The candidate with these steps, or the least depth whose choice rules it out. Those above `changed` have passed.
    fn judge(&self, goal: Goal, steps: &[u64], changed: usize) -> Result<Candidate, usize> {
        let (path, deepest) = (self.path, steps.len() - 1);
        let mut candidate = Candidate::new(self.position, steps);
        let negations = || path.negations.iter().zip(&self.track.negations);
        if !path.checks.is_empty() || !path.negations.is_empty() {
            let (mut row, mut failed) = (self.binding(&candidate, 0), steps.len());
            let depth = |ready: Option<usize>, failed| {
                ready.map(|it| self.turn(it)).filter(|it| (changed..failed).contains(it))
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
        let ends = |wait: &Vec<_>| wait.iter().map(|scope| self.deadline(&candidate, scope)).min();
        let due = path.waits.iter().filter_map(ends).max();
        let is_due = match goal {
            Goal::Deadline(_) => due == Some(self.now) && self.trail.time(steps[deepest]) < self.now,
            _ => due <= Some(self.now),
        };
        if !is_due || !self.run_loops(&mut candidate) {
            return Err(deepest);
        }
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
