//! `MATCH_RECOGNIZE`: a partition for each key, and a timer for each that waits on `WITHIN`. The matching, in both
//! strategies, is in `eddyline-recognize`.

use eddyline_lang::expr::Env;
use eddyline_lang::plan;
use eddyline_recognize::{self as matching, Decision, Exceeded, HeldRows, Matcher, Partition, Pattern, Progress};
use eddyline_types::data::{Cells, Column, Frame, Rows, Stamp};
use eddyline_types::value::Value;
use smallvec::SmallVec;

use super::{Context, LimitExceeded, Operator, Persistent, Restoring, Stateful, Usage};
use crate::aggregate::{self, Accumulation, Args};
use crate::state::{Key, KeyColumns, Keyed, Keys, Timers, bytes};
use crate::{Strategy, snapshot};

pub struct Recognize {
    matcher: Matcher,
    groups: Keyed<Group>,
    timers: Timers,
    /// The rows that all the partitions hold.
    held: usize,
    /// For each row of the current run, its group.
    ids: Vec<u32>,
    /// The groups that may have had nothing to remember at some point in the current run.
    idle: Vec<u32>,
    /// If it is observed, what it decided in the last pass.
    pub decisions: Vec<(Key, Stamp, Decision)>,
    /// The rows that it has given in this pass, up to the last expiry. After each one it is handed an empty output.
    given_before: usize,
}

#[derive(Default)]
struct Group {
    partition: Partition,
    /// When its timer goes off. A partition's deadline only moves later, so a timer is left alone and may go off early.
    timer: Option<i64>,
}

/// An aggregate over all the rows of its arguments' columns.
pub fn scan(plan: &Accumulation, columns: &[Column], rows: usize, now: i64, env: &Env<'_>) -> Value {
    let mut result = Value::Null;
    aggregate::scan(&Args::new(plan, |arg| columns[arg].cells()), 0..rows, now, env, &mut |value| result = value);
    result
}

/// The matcher's context for a call that brings so many rows.
fn matching_context<'a>(cx: &'a Context<'_>, rows: usize) -> matching::Context<'a> {
    matching::Context {
        now: cx.until.time,
        ended: false,
        env: &cx.env,
        most_partial_matches: cx.limits.partial_matches,
        most_rows: cx.limits.rows.saturating_add(rows as u64),
    }
}

impl Recognize {
    pub(crate) fn boxed(plan: &plan::recognize::Recognize, strategy: Strategy) -> Box<dyn Operator> {
        let matcher = match strategy {
            Strategy::Reactive => Matcher::reactive(Pattern::new(plan, scan)),
            Strategy::Iterative => Matcher::iterative(Pattern::new(plan, scan)),
        };
        let (groups, timers, ids, idle, decisions) = Default::default();
        Box::new(Recognize { matcher, groups, timers, held: 0, ids, idle, decisions, given_before: 0 })
    }

    /// Decides what can be decided in a partition at this step.
    #[inline(always)]
    fn advance(
        &mut self,
        id: u32,
        stamp: Stamp,
        cx: &matching::Context<'_>,
        out: &mut Rows,
    ) -> Result<(), LimitExceeded> {
        let partition = &mut self.groups[id].partition;
        let before = partition.rows.len();
        let advanced = self.matcher.advance(partition, &matching::Context { now: stamp.time, ..*cx }, stamp, out);
        advanced.map_err(|exceeded| match exceeded {
            Exceeded::PartialMatches => LimitExceeded::PartialMatches,
            Exceeded::Rows => LimitExceeded::EmittedRows,
        })?;
        self.held -= before - partition.rows.len();
        if partition.is_idle(&self.matcher.pattern) {
            self.idle.push(id);
        } else if self.matcher.pattern.plan.within_us.is_some() {
            self.set_timer(id, stamp.time);
        }
        if let Some(log) = &mut self.matcher.log {
            for mut decision in log.drain(..) {
                if let Decision::Matched { given, .. } = &mut decision {
                    *given = self.given_before + given.start..self.given_before + given.end;
                }
                self.decisions.push((self.groups.key(id).clone(), stamp, decision));
            }
        }
        Ok(())
    }

    #[inline]
    fn set_timer(&mut self, id: u32, now: i64) {
        let group = &mut self.groups[id];
        // An attempt can outlast its deadline, if it waits for a row that `NEXT` reads. Only that row can decide it.
        if group.timer.is_none()
            && let Some(due) = group.partition.deadline(&self.matcher.pattern).filter(|&due| due > now)
        {
            group.timer = Some(due);
            self.timers.set(Stamp::deadline(due), self.groups.key(id), id);
        }
    }

    #[inline(never)]
    fn run_timers(&mut self, until: Stamp, cx: &matching::Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        while let Some((due, id)) = self.timers.pop_if(|due, _| due <= until) {
            self.groups[id].timer = None;
            self.advance(id, due, cx, out)?;
        }
        Ok(())
    }

    /// Ends every partition, in the order of their keys.
    #[cold]
    fn end(&mut self, stamp: Stamp, cx: &matching::Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        let mut ids = self.groups.select(Keys::All);
        self.groups.sort(&mut ids);
        ids.into_iter().try_for_each(|id| self.end_group(id, stamp, cx, out))
    }

    fn end_group(
        &mut self,
        id: u32,
        stamp: Stamp,
        cx: &matching::Context<'_>,
        out: &mut Rows,
    ) -> Result<(), LimitExceeded> {
        self.advance(id, stamp, &matching::Context { ended: true, ..*cx }, out).map(|()| self.remove_group(id))
    }

    fn remove_group(&mut self, id: u32) {
        if let Some(due) = self.groups[id].timer {
            self.timers.cancel(Stamp::deadline(due), self.groups.key(id), id);
        }
        self.held -= self.groups.remove(id).partition.rows.len();
    }

    /// Frees the keys that have nothing to remember. An observer numbers each key's rows as the partition does, so it
    /// needs them to stay.
    fn free_idle(&mut self) {
        while let Some(id) = self.idle.pop() {
            let is_idle = |group: &Group| group.partition.is_idle(&self.matcher.pattern);
            if self.matcher.log.is_none() && self.groups.get(id).is_some_and(is_idle) {
                self.remove_group(id);
            }
        }
    }
}

impl Operator for Recognize {
    fn run(&mut self, input: &Frame<'_>, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        let (plan, mut ids) = (&self.matcher.pattern.plan, std::mem::take(&mut self.ids));
        self.groups.intern_all(&KeyColumns::new(input, &plan.key), input.len(), &mut ids);
        let kept: SmallVec<[Cells<'_>; 6]> = plan.kept.iter().map(|&column| input.columns[column]).collect();
        let has_timers = plan.within_us.is_some();
        let inner = matching_context(cx, input.len());
        for (row, (&stamp, &id)) in input.stamps.iter().zip(&ids).enumerate() {
            if has_timers {
                self.run_timers(stamp, &inner, out)?;
            }
            self.groups[id].partition.rows.push(stamp.time, kept.iter().map(|column| column.get(row)));
            self.held += 1;
            self.advance(id, stamp, &inner, out)?;
        }
        self.ids = ids;
        self.run_timers(cx.until, &inner, out)?;
        if cx.flush {
            self.end(cx.until, &inner, out)?;
        }
        self.free_idle();
        cx.check(LimitExceeded::Keys, self.groups.len())?;
        cx.check(LimitExceeded::UndecidedRows, self.held)
    }

    /// A key that expires ends its partition, as the end of the input would, so a match that was waiting is not lost.
    fn forget(&mut self, group: &[Value], cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        if let Some(id) = self.groups.find(group) {
            let observed = self.matcher.log.is_some().then(|| self.groups.key(id).clone());
            self.end_group(id, cx.until, &matching_context(cx, 0), out)?;
            self.decisions.extend(observed.map(|key| (key, cx.until, Decision::Expired)));
        }
        if self.matcher.log.is_some() {
            self.given_before += out.len();
        }
        Ok(())
    }

    fn observe(&mut self) {
        self.decisions.clear();
        self.given_before = 0;
        self.matcher.log = Some(Vec::new());
    }

    fn next_due(&self, ended: bool) -> Option<Stamp> {
        self.timers.next_due().filter(|_| !ended)
    }
}

impl Stateful for Recognize {
    fn usage(&self) -> Usage {
        let row_bytes = 3 * bytes::WORD + self.matcher.pattern.plan.kept.len() as u64 * bytes::VALUE;
        let searches: u64 = self.groups.iter().map(|(_, group)| group.partition.search_words()).sum();
        let bytes = self.groups.bytes(4 * bytes::WORD) + self.held as u64 * row_bytes + searches * bytes::WORD;
        Usage { rows: self.held as u64, bytes, keys: self.groups.len() as u64 }
    }
}

impl Persistent for Recognize {
    fn save(&self, keys: Keys<'_>) -> snapshot::State {
        snapshot::State::Recognize(self.groups.save(keys, |Group { partition, .. }| {
            let (rows, Progress { start, matched_to, matches }) = (&partition.rows, partition.progress());
            let row = |position| (rows.time(position), rows.values(position).into());
            let first = rows.positions().start;
            snapshot::RowPartition { first, rows: rows.positions().map(row).collect(), start, matched_to, matches }
        }))
    }

    fn restore(&mut self, state: &snapshot::State, at: Restoring<'_>) -> Option<()> {
        let snapshot::State::Recognize(saved) = state else { return None };
        for (key, saved) in saved {
            let mut rows = HeldRows::starting_at(saved.first);
            saved.rows.iter().for_each(|(time, values)| rows.push(*time, values.iter().cloned()));
            self.held += rows.len();
            let progress = Progress { start: saved.start, matched_to: saved.matched_to, matches: saved.matches };
            let partition = Partition::restored(&self.matcher.pattern, rows, progress)?;
            let id = self.groups.insert_new(key, Group { partition, timer: None })?;
            self.set_timer(id, at.now);
        }
        Some(())
    }

    fn index(&mut self, parts: &[usize]) {
        self.groups.index_by(parts, self.matcher.pattern.plan.key.len());
    }

    fn remove(&mut self, keys: Keys<'_>) {
        self.groups.select(keys).into_iter().for_each(|id| self.remove_group(id));
    }
}
