//! What happens to one key's trail as an event comes or a deadline falls.

use eddyline_lang::plan::pattern::{Consumption, Selection};
use eddyline_types::data::{Rows, Stamp};
use eddyline_types::value::Value;

use super::View;
use super::bounds::Goal;
use super::candidate::Candidate;
use super::net::Net;
use super::trail::Trail;
use crate::operator::{Context, LimitExceeded};

pub(super) struct Matcher<'a> {
    pub net: &'a Net,
    pub trail: &'a mut Trail,
    pub stamp: Stamp,
    pub cx: &'a Context<'a>,
    /// Empty between calls.
    pub found: &'a mut Vec<Candidate>,
}

impl Matcher<'_> {
    #[inline]
    fn view(&self, position: usize) -> View<'_> {
        let (net, trail, now, cx) = (self.net, &*self.trail, self.stamp.time, self.cx);
        View { net, trail, now, cx, position, path: &net.plan.paths[position], track: &net.tracks[position] }
    }

    /// Adds an event at each step where it extends a partial match, calls `wait` with each wait that it starts, and
    /// emits what it completes. An event that is of no use is not held.
    pub fn arrive(
        &mut self,
        roles: u64,
        values: impl Iterator<Item = Value>,
        mut wait: impl FnMut(usize),
        out: &mut Rows,
    ) -> Result<(), LimitExceeded> {
        let net = self.net;
        let event = self.trail.propose(self.stamp.time, roles);
        let (mut is_used, mut may_complete) = (net.is_strict(), false);
        for (position, (path, track)) in net.plan.paths.iter().zip(&net.tracks).enumerate() {
            // Last step first, so that the event does not follow itself.
            for (step, role) in path.steps.iter().enumerate().rev() {
                if roles & 1 << role != 0 && self.view(position).extends(step) {
                    self.trail.sets[track.steps + step].push(event);
                    track.starts[step].iter().copied().for_each(&mut wait);
                    is_used = true;
                    may_complete |= step + 1 == path.steps.len() && !track.always_waits;
                }
            }
        }
        for (class, set) in net.classes.iter().zip(&mut self.trail.sets[net.step_sets..]) {
            if class.has(roles) {
                set.push(event);
                is_used = true;
            }
        }
        if is_used {
            self.trail.keep(values)
        } else {
            self.trail.withdraw()
        }
        self.cx.env.touch(1);
        if may_complete { self.complete(false, out).map(drop) } else { Ok(()) }
    }

    pub fn reach_deadline(&mut self, out: &mut Rows) -> Result<(), LimitExceeded> {
        while self.complete(true, out)? && self.net.plan.consumption != Consumption::Reuse {}
        Ok(())
    }

    /// Selects, emits and consumes. Gives whether there was a match.
    fn complete(&mut self, at_deadline: bool, out: &mut Rows) -> Result<bool, LimitExceeded> {
        let mut found = std::mem::take(self.found);
        for position in 0..self.net.tracks.len() {
            self.search(position, at_deadline, &mut found)?;
        }
        if found.len() > 1 {
            self.select(&mut found);
        }
        found.iter().for_each(|candidate| self.view(candidate.path).row(candidate).emit(self.stamp, out));
        self.cx.check(LimitExceeded::EmittedRows, out.len())?;
        let has_matched = !found.is_empty();
        found.drain(..).for_each(|candidate| self.consume(&candidate));
        *self.found = found;
        Ok(has_matched)
    }

    fn search(&mut self, position: usize, at_deadline: bool, found: &mut Vec<Candidate>) -> Result<(), LimitExceeded> {
        let (view, end) = (self.view(position), self.trail.end());
        let View { path, track, .. } = view;
        let is_completed = || !track.always_waits && view.step(path.steps.len() - 1).last() == Some(end - 1);
        if if at_deadline { path.waits.is_empty() } else { !is_completed() } {
            return Ok(());
        }
        let (frontier, first_set) = (view.frontier(), track.steps);
        // After the input's end deadlines stand still, so what waits for them stays to be counted as pending.
        if !self.cx.ended {
            self.trail.sets[first_set..].iter_mut().zip(&frontier).for_each(|(set, &first)| set.remove_before(first));
        }
        let view = self.view(position);
        match at_deadline {
            _ if frontier.contains(&end) => Ok(()),
            true => {
                view.path.waits.iter().flatten().try_for_each(|&it| view.search(Goal::Deadline(it), &frontier, found))
            }
            false => view.search(Goal::Event, &frontier, found),
        }
    }

    fn select(&self, found: &mut Vec<Candidate>) {
        let view = self.view(0);
        let order = |a: &Candidate, b: &Candidate| match view.net.plan.selection {
            Selection::Recent => view.compare(a, b),
            _ => a.steps[0].cmp(&b.steps[0]).then_with(|| view.compare(a, b)),
        };
        found.sort_by(order);
        match view.net.plan.selection {
            Selection::Unrestricted => found.dedup_by(|a, b| order(a, b).is_eq()),
            Selection::Next => found.dedup_by_key(|candidate| candidate.steps[0]),
            _ => found.truncate(1),
        }
    }

    fn consume(&mut self, candidate: &Candidate) {
        let net = self.net;
        match net.plan.consumption {
            Consumption::Reset => self.trail.forget(candidate.last() + 1),
            Consumption::Reuse if net.plan.selection == Selection::Next => {
                net.tracks.iter().for_each(|track| self.trail.sets[track.steps].remove(candidate.steps[0]));
            }
            Consumption::Reuse => {}
            Consumption::Consume => {
                let members: smallvec::SmallVec<[_; 8]> = self.view(candidate.path).members(candidate).collect();
                let is_consumed = |set: usize| set < net.step_sets || net.classes[set - net.step_sets].is_consumed;
                for (_, set) in self.trail.sets.iter_mut().enumerate().filter(|(set, _)| is_consumed(*set)) {
                    members.iter().for_each(|&(event, _)| set.remove(event));
                }
            }
        }
    }
}
