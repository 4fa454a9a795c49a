//! Updates one key's buffer when an event arrives or a deadline is due: adds to the sets, searches, selects and
//! consumes.
//!
//! An event that completes nothing costs one test for each step and class, and a run of the solver at each step where a
//! spacing or a negation ends. Only an event at a path's last step, or a deadline, starts a search.

use eddyline_lang::plan::pattern::{Consumption, Selection};
use eddyline_types::data::{Rows, Stamp};
use eddyline_types::value::Value;

use super::PathView;
use super::candidate::Candidate;
use super::event_buffer::EventBuffer;
use super::set_layout::SetLayout;
use super::solver::Goal;
use crate::operator::{Context, LimitExceeded};

/// One key's buffer, borrowed for one event or deadline.
pub(super) struct Matcher<'a> {
    pub layout: &'a SetLayout,
    pub buffer: &'a mut EventBuffer,
    pub stamp: Stamp,
    pub cx: &'a Context<'a>,
    /// A list whose memory is reused. It is empty between calls.
    pub found: &'a mut Vec<Candidate>,
}

impl Matcher<'_> {
    #[inline]
    fn view(&self, path_index: usize) -> PathView<'_> {
        let (layout, buffer, now, cx) = (self.layout, &*self.buffer, self.stamp.time, self.cx);
        PathView {
            layout,
            buffer,
            now,
            cx,
            path_index,
            path: &layout.plan.paths[path_index],
            path_sets: &layout.paths[path_index],
        }
    }

    /// Adds an event at each step where it extends a partial match, calls `start_wait` with the queue of each wait that
    /// it starts, and emits what it completes. An event that is of no use is not held.
    pub fn arrive(
        &mut self,
        roles: u64,
        values: impl Iterator<Item = Value>,
        mut start_wait: impl FnMut(usize),
        out: &mut Rows,
    ) -> Result<(), LimitExceeded> {
        let layout = self.layout;
        let event = self.buffer.push_tentative(self.stamp.time, roles);
        // Under `STRICT` every event takes a position, since that is how an interruption shows.
        let (mut is_used, mut may_complete) = (layout.is_strict(), false);
        for (path_index, (path, path_sets)) in layout.plan.paths.iter().zip(&layout.paths).enumerate() {
            // Last step first, so that the event does not follow itself.
            for (step, role) in path.steps.iter().enumerate().rev() {
                if roles & 1 << role != 0 && self.view(path_index).extends(step) {
                    self.buffer.sets[path_sets.first_step + step].push(event);
                    path_sets.starts_waits[step].iter().copied().for_each(&mut start_wait);
                    is_used = true;
                    may_complete |= step + 1 == path.steps.len() && !path_sets.always_waits;
                }
            }
        }
        for (class, set) in layout.classes.iter().zip(&mut self.buffer.sets[layout.step_sets..]) {
            if class.has(roles) {
                set.push(event);
                is_used = true;
            }
        }
        if is_used {
            self.buffer.commit(values)
        } else {
            self.buffer.roll_back()
        }
        self.cx.env.touch(1);
        if may_complete { self.complete(false, out).map(drop) } else { Ok(()) }
    }

    /// Emits the matches that complete at this deadline.
    pub fn reach_deadline(&mut self, out: &mut Rows) -> Result<(), LimitExceeded> {
        // Selection runs again on the events that are left, so that every absence is reported. Under `REUSE` it would
        // find the same match for ever.
        while self.complete(true, out)? && self.layout.plan.consumption != Consumption::Reuse {}
        Ok(())
    }

    /// Selects, emits and consumes. Gives whether there was a match.
    fn complete(&mut self, at_deadline: bool, out: &mut Rows) -> Result<bool, LimitExceeded> {
        let mut found = std::mem::take(self.found);
        for path_index in 0..self.layout.paths.len() {
            self.search(path_index, at_deadline, &mut found)?;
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

    /// Moves one path's sets up to its frontier, and adds the candidates that the policy might pick to `found`.
    fn search(
        &mut self,
        path_index: usize,
        at_deadline: bool,
        found: &mut Vec<Candidate>,
    ) -> Result<(), LimitExceeded> {
        let (view, end) = (self.view(path_index), self.buffer.end());
        let PathView { path, path_sets, .. } = view;
        let is_completed = || !path_sets.always_waits && view.step(path.steps.len() - 1).last() == Some(end - 1);
        if if at_deadline { path.waits.is_empty() } else { !is_completed() } {
            return Ok(());
        }
        let (frontier, first_set) = (view.frontier(), path_sets.first_step);
        // Deadlines do not run once the input has ended. The events that wait for them must stay, to be counted as
        // pending.
        if !self.cx.ended {
            self.buffer.sets[first_set..].iter_mut().zip(&frontier).for_each(|(set, &first)| set.remove_before(first));
        }
        let view = self.view(path_index);
        match at_deadline {
            // Some step needs an event that has not come yet.
            _ if frontier.contains(&end) => Ok(()),
            true => {
                view.path.waits.iter().flatten().try_for_each(|&it| view.search(Goal::Deadline(it), &frontier, found))
            }
            false => view.search(Goal::Event, &frontier, found),
        }
    }

    /// Leaves only the candidates that the selection policy picks, in the order of the output.
    fn select(&self, found: &mut Vec<Candidate>) {
        let view = self.view(0);
        let order = |a: &Candidate, b: &Candidate| match view.layout.plan.selection {
            Selection::Recent => view.compare(a, b),
            _ => a.steps[0].cmp(&b.steps[0]).then_with(|| view.compare(a, b)),
        };
        found.sort_by(order);
        // Two paths, or two scopes that end together, can give the same candidate.
        match view.layout.plan.selection {
            Selection::Unrestricted => found.dedup_by(|a, b| order(a, b).is_eq()),
            Selection::Next => found.dedup_by_key(|candidate| candidate.steps[0]),
            _ => found.truncate(1),
        }
    }

    /// Applies the consumption policy after a match.
    fn consume(&mut self, candidate: &Candidate) {
        let layout = self.layout;
        match layout.plan.consumption {
            Consumption::Reset => self.buffer.remove_before(candidate.last() + 1),
            // An event starts at most one match, but can still be at a later step of another.
            Consumption::Reuse if layout.plan.selection == Selection::Next => {
                layout
                    .paths
                    .iter()
                    .for_each(|path_sets| self.buffer.sets[path_sets.first_step].remove(candidate.steps[0]));
            }
            Consumption::Reuse => {}
            Consumption::Consume => {
                let members: smallvec::SmallVec<[_; 8]> = self.view(candidate.path).members(candidate).collect();
                // The members stay in the negations' sets, since a consumed event can still block a match.
                let is_consumed =
                    |set: usize| set < layout.step_sets || layout.classes[set - layout.step_sets].is_consumed;
                for (_, set) in self.buffer.sets.iter_mut().enumerate().filter(|(set, _)| is_consumed(*set)) {
                    members.iter().for_each(|&(event, _)| set.remove(event));
                }
            }
        }
    }
}
