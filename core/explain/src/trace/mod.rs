//! Records what one query does as it runs: each group's newest row at each tap, and every row that the query gave at the
//! time asked about. Each of those knows the row that it was made from, so any one can be followed back.
//!
//! A trace watches the rows between the engine's own operators, so what it records is what happened. Its memory is in
//! proportion to the groups and the rows that the query holds.

mod forget;
mod group;
mod join;
mod log;
mod models;
mod pattern;
mod recognize;
mod tap;
mod window;

use std::any::Any;
use std::sync::Arc;

use eddyline_engine::internals::{Chain, Context, Expired, Keyed, Observer, Recognize};
use eddyline_lang::expr::{Env, Expr};
use eddyline_lang::plan::{Operation, OutputControl, OutputRule};
use eddyline_types::data::{Frame, Stamp};
use eddyline_types::sets::distinct;

use self::forget::Forgetting;
pub(super) use self::group::Group;
pub(super) use self::join::JoinLog;
pub(super) use self::models::Account;
pub(super) use self::pattern::{LoggedEvent, PatternLog};
pub(super) use self::recognize::{Decided, PartitionLog, RecognizeLog};
use self::tap::Tap;
pub(super) use self::window::{WindowLog, is_endless};
use super::context::{QueryContext, is_for_distinct};
use super::key::KeyFilter;
use super::row::{Members, TracedRow, View, says_firing};

pub(super) struct QueryTrace {
    time_us: i64,
    taps: Vec<Tap>,
    /// Set if the query has no groups and keeps nothing across rows, and a key was asked about. The rows that mention the
    /// key are then traced as the group `true`, apart from the rest.
    pub is_filtered: bool,
    pub groups: Keyed<Group>,
    /// The stage that holds the sources' rows, if there is one, with its log.
    pub log: Option<(usize, StageLog)>,
    /// Likewise for the window of aggregates over a join.
    joined_window: Option<(usize, StageLog)>,
    /// The rows that the query gave at the time, each with its group.
    pub output: Vec<(u32, Arc<TracedRow>)>,
    has_alert_cool_down: bool,
    prune_at: usize,
    forgetting: Forgetting,
}

pub(super) enum StageLog {
    Window(Box<WindowLog>),
    Join(JoinLog),
    Pattern(Box<PatternLog>),
    Recognize(Box<RecognizeLog>),
}

impl QueryTrace {
    pub fn new(query: QueryContext<'_>, filter: Option<KeyFilter>) -> QueryTrace {
        let operations = || query.plan.stages.iter().map(|stage| &stage.operation);
        let mut lookups = Vec::new();
        for (_, term) in &query.debug_info.terms {
            term.walk(&mut |part| {
                if let Expr::Lookup(subquery, value) = part {
                    lookups.push((*subquery, Expr::clone(value)));
                }
            });
        }
        let log = |stage: usize, operation: &Operation| match operation {
            Operation::Window(plan) if !is_for_distinct(plan) => {
                Some(StageLog::Window(WindowLog::new(plan, query.question.most_rows).into()))
            }
            Operation::Join(plan) => Some(StageLog::Join(JoinLog::new(plan, query.identities(0)))),
            Operation::Pattern(plan) => Some(StageLog::Pattern(PatternLog::new(plan, stage, query).into())),
            Operation::Recognize(plan) => Some(StageLog::Recognize(RecognizeLog::new(plan, query.question).into())),
            _ => None,
        };
        let is_plain = |it: &Operation| {
            matches!(it, Operation::Select(_) | Operation::Prev(_) | Operation::Join(_) | Operation::Unnest(_))
        };
        let filter = filter.filter(|_| query.debug_info.group.is_empty() && operations().all(is_plain));
        let lookups = distinct(lookups);
        let mut logs = operations().enumerate().filter_map(|(stage, operation)| Some((stage, log(stage, operation)?)));
        QueryTrace {
            time_us: query.question.time_us,
            taps: (0..=operations().len()).map(|tap| Tap::new(query, tap, &lookups, filter.clone())).collect(),
            is_filtered: filter.is_some(),
            groups: Keyed::default(),
            log: logs.next(),
            joined_window: logs.next(),
            output: Vec::new(),
            has_alert_cool_down: operations()
                .any(|it| matches!(it, Operation::Output(OutputControl { rule: OutputRule::AlertCoolDown(_), .. }))),
            prune_at: 0,
            forgetting: Forgetting::new(query),
        }
    }

    /// Each stage that holds rows, with its log.
    pub fn logs(&self) -> impl Iterator<Item = &(usize, StageLog)> {
        self.log.iter().chain(&self.joined_window)
    }

    /// Sorts the rows from the tap `first` on into groups, and marks those that an answer could be about.
    fn select(&mut self, first: usize, frames: &[Frame<'_>], env: &Env<'_>) {
        let (QueryTrace { taps, groups, log, joined_window, time_us, .. }, last) = (self, frames.len() - 1);
        (first..=last).for_each(|tap| taps[tap].sort(&frames[tap], groups, env));
        let output = taps[last].slots.iter_mut().zip(frames[last].stamps);
        output.for_each(|(slot, stamp)| slot.is_needed |= stamp.time == *time_us);
        for stage in (first..last).rev() {
            let (before, after) = taps.split_at_mut(stage + 1);
            match joined_window.as_ref().or(log.as_ref()) {
                // Under `PER` a group has several batches open, so any of its rows may turn out to be the last of one.
                Some((at, StageLog::Window(window))) if *at == stage && window.key.len() > before[stage].key.len() => {
                    before[stage].slots.iter_mut().for_each(|slot| slot.is_needed = true);
                }
                _ => after[0].link(&mut before[stage], [&frames[stage], &frames[stage + 1]], groups),
            }
        }
    }

    /// Copies the marked rows at a tap, and all that a window takes. `matches` has the members of a pattern's output.
    fn copy(
        &mut self,
        tap: usize,
        first: usize,
        frames: &[Frame<'_>],
        (matches, expired): (&[Members], &[Expired]),
        cx: &Context<'_>,
    ) {
        let QueryTrace { taps, groups, log, joined_window, .. } = self;
        for (row, &stamp) in frames[tap].stamps.iter().enumerate() {
            if !taps[tap].slots[row].is_needed {
                continue;
            }
            let mut copy = taps[tap].copy(&frames[tap], row, &cx.env);
            if tap > first {
                copy.parent = taps[tap].parent(row, &taps[tap - 1], groups);
            }
            match log
                .iter()
                .chain(&*joined_window)
                .find(|(stage, _)| stage + 1 == tap)
                .map(|(stage, log)| (frames[*stage].stamps, log))
            {
                Some((input, StageLog::Window(window))) => window.describe(&mut copy, row, [input, frames[tap].stamps]),
                Some((input, StageLog::Join(join))) => copy.view = Some(join.view(stamp, input)),
                Some((_, StageLog::Pattern(_))) => copy.members = matches[row].clone(),
                Some((_, StageLog::Recognize(_))) | None => {}
            }
            taps[tap].slots[row].copy = Some(Arc::new(copy));
        }
        if let Some((_, StageLog::Window(window))) =
            log.iter_mut().chain(joined_window).find(|(stage, _)| *stage == tap)
        {
            let (tap, frame) = (&taps[tap], &frames[tap]);
            let copy = |row: usize| tap.slots[row].copy.clone().unwrap_or_else(|| tap.copy(frame, row, &cx.env).into());
            window.add(frame, expired, copy, cx);
        }
    }

    /// Logs a join's input. If `frames` ends with that input, the rows set nothing off: they are a table's, or the query's own.
    fn log_join(&mut self, frames: &[Frame<'_>], cx: &Context<'_>) {
        let Some((stage, StageLog::Join(join))) = &mut self.log else { return };
        let (tap, input, output) = (&mut self.taps[*stage], &frames[*stage], frames.get(*stage + 1));
        let copy = |row: usize| {
            let view = output.map(|_| join.view(input.stamps[row], input.stamps));
            Arc::new(TracedRow { view, ..tap.copy(input, row, &cx.env) })
        };
        let rows: Vec<Arc<TracedRow>> = (0..input.len()).map(copy).collect();
        // A row that joined is explained by its joined rows, so only the others count as their group's newest.
        let unpaired = output.map_or(Vec::new(), |output| join.unpaired(input, output));
        if !unpaired.is_empty() {
            let keys = tap.key.of(input, &cx.env);
            for row in unpaired {
                let id = self.groups.intern(&keys.at(row));
                self.groups[id].at(*stage).newest = Some(rows[row].clone());
            }
        }
        join.add(input, &rows, cx);
    }

    /// Logs a pattern's events and matches, and gives the members of each match.
    fn log_pattern(&mut self, frames: &[Frame<'_>], env: &Env<'_>) -> Vec<Members> {
        let QueryTrace { log: Some((stage, StageLog::Pattern(log))), taps, groups, .. } = self else {
            return Vec::new();
        };
        let (input, output) = (&frames[*stage], &frames[*stage + 1]);
        if !input.is_empty() {
            let keys = taps[*stage].key.of(input, env);
            for (row, event, key) in log.add(input, env) {
                let id = match key.filter(|_| log.keys_are_groups) {
                    Some(key) => groups.intern(log.keys.key(key)),
                    None => groups.intern(&keys.at(row)),
                };
                groups[id].note_key(event.stamp, key);
                groups[id].at(*stage).newest = Some(event);
            }
        }
        let mark = |(row, slot): (usize, &tap::Slot)| {
            let (key, members) = log.mark(output, row, groups.key(slot.group)).unzip();
            groups[slot.group].note_key(output.stamps[row], key);
            members.unwrap_or_default()
        };
        taps[*stage + 1].slots.iter().enumerate().map(mark).collect()
    }

    /// Logs the events of `MATCH_RECOGNIZE`, and what its operator decided.
    fn log_recognize(&mut self, frames: &[Frame<'_>], chain: &Chain, cx: &Context<'_>) {
        let QueryTrace { log: Some((stage, StageLog::Recognize(log))), taps, groups, .. } = self else { return };
        let Some(operator) = (&*chain[*stage].0 as &dyn Any).downcast_ref::<Recognize>() else { return };
        let (input, mut decisions) = (&frames[*stage], operator.decisions.iter().peekable());
        let (before, after) = taps.split_at_mut(*stage + 1);
        let count = |row: usize| after[0].slots[row].count;
        if !input.is_empty() {
            let keys = before[*stage].key.of(input, &cx.env);
            for (row, &stamp) in input.stamps.iter().enumerate() {
                // A key may expire between two of its events, so events and decisions are logged in order.
                while let Some((key, at, decision)) = decisions.next_if(|(_, at, _)| *at < stamp) {
                    log.decide(groups.intern(key), *at, decision, count);
                }
                let id = groups.intern(&keys.at(row));
                let event = Arc::new(TracedRow::new(*stage, stamp, input.row(row).collect()));
                groups[id].at(*stage).newest = Some(event.clone());
                log.add(id, event);
            }
        }
        decisions.for_each(|(key, at, decision)| log.decide(groups.intern(key), *at, decision, count));
        log.has_ended |= cx.flush;
    }

    /// Keeps the query's rows of the time asked about, and notes when each cool-down began.
    fn log_output(&mut self, frame: &Frame<'_>) {
        for (row, slot) in self.taps[self.taps.len() - 1].slots.iter().enumerate() {
            let time_us = frame.stamps[row].time;
            self.output
                .extend(slot.copy.as_ref().filter(|_| time_us == self.time_us).map(|it| (slot.group, it.clone())));
            if self.has_alert_cool_down && says_firing(&frame.columns[frame.columns.len() - 1].get(row)) {
                self.groups[slot.group].cool_down_us = Some(time_us);
            }
        }
    }

    /// Prunes the log once it has doubled, which costs constant time for each row.
    fn prune(&mut self) {
        const SMALL: usize = 256;
        let len = |trace: &QueryTrace| trace.logs().map(|(_, log)| log.len()).sum::<usize>();
        if self.log.is_none() || len(self) < self.prune_at {
            return;
        }
        let views = |stage: usize| {
            let rows = self.groups.iter().flat_map(|(_, group)| group.rows());
            let mut views: Vec<View> = rows
                .flat_map(TracedRow::lineage)
                .filter(|row| row.tap <= stage + 1)
                .filter_map(|row| row.view)
                .collect();
            views.sort_unstable();
            views
        };
        for (stage, log) in self.log.iter_mut().chain(&mut self.joined_window) {
            match log {
                StageLog::Window(window) => window.prune(&views(*stage)),
                StageLog::Join(join) => join.prune(&views(*stage)),
                StageLog::Pattern(pattern) => pattern.prune(),
                StageLog::Recognize(_) => {}
            }
        }
        self.prune_at = 2 * len(self) + self.groups.len() + SMALL;
    }
}

impl StageLog {
    fn len(&self) -> usize {
        match self {
            StageLog::Window(window) => window.log.rows.len(),
            StageLog::Join(join) => join.len(),
            StageLog::Pattern(pattern) => pattern.len(),
            // It drops old events as it goes.
            StageLog::Recognize(_) => 0,
        }
    }
}

impl Observer for QueryTrace {
    fn see(&mut self, input: &Frame<'_>, chain: &Chain, cx: &Context<'_>, quietly: bool) {
        let input = Frame::new(input.stamps, input.columns.iter().copied());
        let mut frames: Vec<Frame<'_>> =
            std::iter::once(input).chain(chain.iter().map(|(_, rows)| rows.frame())).collect();
        if quietly {
            return self.log_join(&frames[..chain.len()], cx);
        }
        // At the end of the input the clock runs on past the time, to close batches.
        if cx.until.time > self.time_us {
            return;
        }
        let alert = chain.iter().enumerate().find_map(|(stage, (operator, _))| Some((stage, operator.alert_log()?)));
        if let Some((stage, alert)) = alert.filter(|(_, alert)| !alert.evaluated.is_empty()) {
            frames[stage] = alert.evaluated.frame();
        }
        // A joined row or a match is made from several rows, so it has no parent, and lineage starts there.
        let first = if let Some((stage, StageLog::Join(_) | StageLog::Pattern(_) | StageLog::Recognize(_))) = self.log {
            stage + 1
        } else {
            0
        };
        let expired = chain[first..].iter().find_map(|(operator, _)| operator.expired()).unwrap_or_default();
        for (stamp, key) in expired {
            let id = self.groups.intern(key);
            self.groups[id].expiries.push(*stamp);
        }
        self.select(first, &frames, &cx.env);
        let matches = self.log_pattern(&frames, &cx.env);
        self.log_recognize(&frames, chain, cx);
        (first..frames.len()).for_each(|tap| self.copy(tap, first, &frames, (&matches, expired), cx));
        self.log_join(&frames, cx);
        self.log_output(&frames[chain.len()]);
        self.taps.iter_mut().for_each(|tap| tap.commit(&mut self.groups));
        for (key, time_us, transition) in alert.iter().flat_map(|(_, alert)| &alert.transitions) {
            let id = self.groups.intern(key);
            self.groups[id].alert.note(*transition, *time_us);
        }
        // At the time itself nothing is pruned, since each row that the query gives is explained as things stood then.
        if cx.until.time < self.time_us {
            self.forget(chain, cx.until.time);
            self.prune();
        }
    }

    fn drop_rows(&mut self, source: usize, now: Stamp) {
        if let Some((_, StageLog::Join(join))) = &mut self.log {
            join.drop_rows(source, now);
        }
    }
}
