//! Updates one key's buffer when an event arrives or a deadline is due: adds to the sets, searches, selects and
//! consumes.
//!
//! An event that completes nothing costs one test for each step and class, and a run of the solver at each step where a
//! spacing or a negation ends. Only an event at a path's last step, or a deadline, starts a search.

use eddyline_lang::plan::pattern::{Consumption, Selection};
use eddyline_types::data::{Rows, Stamp};
use eddyline_types::value::Value;

use super::PathView;
use super::candidate::{Candidate, Steps};
use super::event_buffer::EventBuffer;
use super::set_layout::SetLayout;
use super::solver::Goal;
use super::step_index::StepIndex;
use crate::operator::{Budget, Context, LimitExceeded};

/// The rows that a search may touch for each step before it is given up, and run again with an index.
const UNINDEXED_WORK: u64 = 12;

/// A search with indexes from earlier searches gets one part in so many of the work that a live run allows.
const KEPT_INDEX_SHARE: u64 = 8;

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
        // The work depends a little on when an index was built, which a restore does not reproduce. So only a search
        // that starts without indexes can pass the limit.
        let work = self.cx.search_work();
        if self.buffer.indexes.is_empty()
            || self.search_paths(at_deadline, work / KEPT_INDEX_SHARE, &mut found).is_err()
        {
            self.buffer.indexes.clear();
            found.clear();
            self.search_paths(at_deadline, work, &mut found)?;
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

    #[inline]
    fn search_paths(
        &mut self,
        at_deadline: bool,
        mut work: u64,
        found: &mut Vec<Candidate>,
    ) -> Result<(), LimitExceeded> {
        (0..self.layout.paths.len()).try_for_each(|path_index| self.search(path_index, at_deadline, &mut work, found))
    }

    /// Moves one path's sets up to its frontier, and adds the candidates that the policy might pick to `found`. `work`
    /// is what is left for the search itself. The upkeep of the frontier and the index is amortised, and does not count.
    fn search(
        &mut self,
        path_index: usize,
        at_deadline: bool,
        work: &mut u64,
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
        // Some step needs an event that has not come yet.
        if frontier.contains(&end) {
            return Ok(());
        }
        let (view, others) = (self.view(path_index), found.len());
        let is_indexable = !view.path_sets.comparisons.terms.is_empty();
        let kept = self.buffer.indexes.get_mut(path_index).and_then(Option::take).filter(|it| it.has_room_before(end));
        let view = self.view(path_index);
        if kept.is_none() {
            let most = if is_indexable { (UNINDEXED_WORK * frontier.len() as u64).min(*work) } else { *work };
            match view.search_goals(at_deadline, &frontier, (None, most), found) {
                Err(LimitExceeded::SearchWork) if is_indexable => found.truncate(others),
                searched => return searched.map(|done| *work -= done),
            }
        }
        let mut index = kept.unwrap_or_else(|| StepIndex::new(&view));
        index.update(&view);
        *work -= view.search_goals(at_deadline, &frontier, (Some(&index), *work), found)?;
        self.buffer.indexes.resize_with(self.layout.paths.len(), || None);
        self.buffer.indexes[path_index] = Some(index);
        Ok(())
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
                self.unindex(candidate.steps[0], 1);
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
                members.iter().for_each(|&(event, _)| self.unindex(event, usize::MAX));
            }
        }
    }

    /// Takes an event out of the indexes at the first so many steps of each path.
    fn unindex(&mut self, event: u64, steps: usize) {
        let paths = self.layout.plan.paths.iter().zip(&self.layout.paths);
        for (index, (path, path_sets)) in self.buffer.indexes.iter_mut().zip(paths) {
            let Some(index) = index else { continue };
            (0..steps.min(path.steps.len())).for_each(|step| index.remove(&path_sets.comparisons, step, event));
        }
    }
}

impl PathView<'_> {
    /// Searches for the newest event, or for each scope that may end now, within so much work. Gives the work done.
    #[inline]
    fn search_goals(
        &self,
        at_deadline: bool,
        frontier: &Steps,
        (index, work): (Option<&StepIndex>, u64),
        found: &mut Vec<Candidate>,
    ) -> Result<u64, LimitExceeded> {
        let (before, budget) = (self.cx.env.touched.get(), Budget::of(work, &self.cx.env));
        let mut search = |goal| self.search(goal, frontier, (index, budget), found);
        match at_deadline {
            true => self.path.waits.iter().flatten().try_for_each(|&scope| search(Goal::Deadline(scope)))?,
            false => search(Goal::Event)?,
        }
        budget.check(&self.cx.env).map(|_| self.cx.env.touched.get() - before)
    }
}
