//! The plan of `MATCHING`: the pattern written out as paths, one for each way through its `|` and each order of its `&`.
//!
//! A candidate puts one event at each step of a path, in arrival order. The further events of open repetitions follow
//! from those. Its row has the `fields`, then `_start` and `_time`, then the `summaries`, and every condition but a
//! role's filter is over that row.

use eddyline_types::sets::set_of;

use super::Condition;
use crate::aggregates::Accumulation;
use crate::diagnostic::Span;
use crate::expr::Expr;
pub use crate::syntax::ast::{Consumption, Selection};
use eddyline_types::time::Zone;
use eddyline_types::value::Text;

#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    /// What the query calls each source.
    pub labels: Vec<Text>,
    pub keyed_streams: Vec<KeyedStream>,
    /// At most 64, so that a set of them is a word.
    pub roles: Vec<Role>,
    pub paths: Vec<Path>,
    /// The input columns that are held of each event.
    pub kept: Vec<usize>,
    /// For each field of the row: its source, and its place among `kept`.
    pub fields: Vec<(usize, usize)>,
    pub summaries: Vec<Summary>,
    pub selection: Selection,
    pub consumption: Consumption,
    /// The outermost scope.
    pub scope_us: i64,
    /// How long an event can matter, as a member or by blocking.
    pub horizon_us: i64,
    /// For counting what is pending, which happens outside a run.
    pub zone: Zone,
}

/// The sources that read one stream by one key.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyedStream {
    /// The column that is true in the stream's rows, unless there is no other stream.
    pub present: Option<usize>,
    pub key: Vec<usize>,
    pub roles: u64,
}

/// A source, with the conditions that one event of it can be tested for alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Role {
    pub source: usize,
    /// Where the source first stands in the pattern. Of two candidates with the same events, the lower ranks win.
    pub rank: usize,
    /// Over the input's columns.
    pub filter: Vec<Condition>,
}

/// An aggregate over the members that belong to a set of sources.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub sources: u64,
    pub args: Vec<Expr>,
    /// Has one reading, and names its arguments by their position in `args`.
    pub accumulation: Accumulation,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Path {
    /// The role of each step. Never empty.
    pub steps: Vec<usize>,
    pub spacings: Vec<Spacing>,
    /// An event that fits several goes to the first.
    pub loops: Vec<Loop>,
    pub negations: Vec<Negation>,
    pub checks: Vec<Check>,
    /// A candidate completes once it has its last event and, of each of these lists, the earliest deadline has come.
    pub waits: Vec<Vec<Scope>>,
    /// For each step, when the search for the best candidate can leave it. Steps are chosen first to last, or last to
    /// first under `RECENT`. Once a candidate has an event here that fits none of these roles, none that agrees on the
    /// steps chosen before and has a worse event here can win. With `None`, one always may.
    pub pruning: Vec<Option<u64>>,
}

impl Path {
    /// The conditions of its loops, negations and checks.
    pub(crate) fn conditions_mut(&mut self) -> impl Iterator<Item = &mut Condition> {
        let loops = self.loops.iter_mut().flat_map(|open| &mut open.conditions);
        let negations = self.negations.iter_mut().flat_map(|negation| &mut negation.conditions);
        loops.chain(negations).chain(self.checks.iter_mut().map(|check| &mut check.condition))
    }

    /// Whether every candidate completes at a deadline.
    pub fn always_waits(&self) -> bool {
        self.waits.iter().any(|wait| wait.iter().all(|scope| scope.last + 1 == self.steps.len()))
    }

    /// The roles of the loops that are open between the step before this one and this one.
    pub fn looped(&self, step: usize) -> u64 {
        set_of(self.loops.iter().filter(|open| open.leads_to(step)).map(|open| open.role))
    }

    /// The scopes whose deadlines are all no earlier than the moment at which a candidate completes.
    pub fn closing_scopes(&self) -> &[Scope] {
        match &self.waits[..] {
            [only] if self.always_waits() => only,
            _ => &[],
        }
    }
}

/// Covers [t, t + `us`), where t is the time of the step `first`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    pub first: usize,
    pub last: usize,
    pub us: i64,
}

/// The time of step `to` is at least that of step `from` plus `least_us`, which may be negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spacing {
    pub from: usize,
    pub to: usize,
    pub least_us: i64,
}

/// The open end of a repetition. It takes every fitting event between two steps that is not itself at a step.
/// Under `STRICT`, those that are open after the last step end at the first event that none of them takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    pub role: usize,
    pub after: usize,
    pub before: Option<usize>,
    /// The scopes around it, none of which begins later than `after`. It takes nothing from their deadlines on.
    pub within: Vec<Scope>,
    /// Other sources stand for their last event, among the steps and the loops before this one.
    pub conditions: Vec<Condition>,
}

impl Loop {
    /// Whether it is open between the step before this one and this one.
    pub fn leads_to(&self, step: usize) -> bool {
        self.after < step && self.before.is_none_or(|before| step <= before)
    }
}

/// A negation: a fitting event within all of these bounds, unless it is at a step, blocks the candidate.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Negation {
    pub role: usize,
    pub after: Option<usize>,
    /// In place of `after`: less than the scope's length before the scope's last event.
    pub since: Option<Scope>,
    /// The loops whose last event takes the place of the step `after`, or of the last step of `since`, if it is later.
    pub behind: Vec<usize>,
    pub before: Option<usize>,
    pub until: Option<Scope>,
    pub conditions: Vec<Condition>,
    /// As in [`Check`].
    pub ready: Option<usize>,
    pub span: Span,
}

/// A condition on several events. Each source stands for its last event.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub condition: Condition,
    /// The step of a repeated source that it is about.
    pub subject: Option<usize>,
    /// The step that is chosen last of those it reads, not counting a last step that completes the candidate and so is
    /// known from the start. `None` if it needs the finished candidate.
    pub ready: Option<usize>,
}
