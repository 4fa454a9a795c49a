//! The plan of `MATCHING`.
//!
//! A pattern is expanded into [`Path`]s, one for each choice of its `|` and each order of its `&`. A path is a plain
//! sequence of *steps*, each of which takes one event. Everything else is a constraint on those steps:
//!
//! | In the pattern | In the path |
//! |---|---|
//! | a scope, `[d: …]` | a [`Spacing`] between its first and last steps |
//! | `B{2,}` | two steps, and a [`Loop`] that takes any further events |
//! | `!T` | a [`Negation`] |
//! | a condition on one event | the filter of the step's [`Role`] |
//! | a condition on several events | a [`Check`] |
//!
//! A *candidate* assigns one event to each step of a path, in arrival order. Its loops' events follow from those, and
//! all these events are its *members*. A candidate's row has the `fields`, then `_start` and `_time`, then the
//! `summaries`. Every condition except a role's filter is evaluated on that row.
//!
//! `compile/pattern/mod.rs` has a worked example.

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
    /// There are at most 64, so a set of roles is a `u64` with a bit for each.
    pub roles: Vec<Role>,
    pub paths: Vec<Path>,
    /// The input columns that are stored for each event that is held.
    pub kept: Vec<usize>,
    /// For each field of a candidate's row: its source, and its position in `kept`.
    pub fields: Vec<(usize, usize)>,
    pub summaries: Vec<Summary>,
    pub selection: Selection,
    pub consumption: Consumption,
    /// The length of the outermost scope.
    pub scope_us: i64,
    /// How long an event must be held. This exceeds `scope_us` if a leading negation looks back before the first step.
    pub horizon_us: i64,
    /// For counting pending matches, which evaluates conditions outside a run, where no zone is passed in.
    pub zone: Zone,
}

/// The sources that read the same stream with the same key. An event's key is looked up once for all of them.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyedStream {
    /// The column that is true in this stream's rows, or `None` if the pattern reads only one stream.
    pub present: Option<usize>,
    pub key: Vec<usize>,
    /// The roles of these sources.
    pub roles: u64,
}

/// A source, together with the conditions that read only one of its events. An event *fits* a role if it passes them. A
/// source has several roles if its conditions differ between paths.
#[derive(Clone, Debug, PartialEq)]
pub struct Role {
    pub source: usize,
    /// The source's position in the order of the pattern's text. If two candidates have the same events, the one with
    /// the lower ranks wins.
    pub rank: usize,
    /// Evaluated on the input's columns.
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
    /// An event that fits several loops is taken by the first.
    pub loops: Vec<Loop>,
    pub negations: Vec<Negation>,
    pub checks: Vec<Check>,
    /// The deadlines that a candidate waits for, if the path ends in a negation or an open repetition. It completes
    /// once it has its last event and the earliest deadline of each inner list has passed.
    pub waits: Vec<Vec<Scope>>,
    /// For each step, when the search for the best candidate may stop trying events at that step.
    ///
    /// The search tries the best event first, and fills steps from first to last (from last to first under `RECENT`).
    /// Suppose that it has found a candidate. With `Some(roles)`, if the event at this step fits none of `roles`, then
    /// no candidate with the same events at the steps filled before and a worse event here can win. With `None`, a
    /// worse event may always win, so all must be tried.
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

    /// The scopes of the path's only wait, if that wait decides when every candidate completes. None of their deadlines
    /// is earlier than that moment. Otherwise the list is empty.
    pub fn closing_scopes(&self) -> &[Scope] {
        match &self.waits[..] {
            [only] if self.always_waits() => only,
            _ => &[],
        }
    }
}

/// A scope around the steps `first..=last`. It covers [t, t + `us`), where t is the time of the step `first`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    pub first: usize,
    pub last: usize,
    pub us: i64,
}

/// The constraint time(`to`) ≥ time(`from`) + `least_us` between two steps. With a negative `least_us` it is an upper
/// bound: "step 2 comes less than d after step 0" is time(0) ≥ time(2) + 1 − d.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spacing {
    pub from: usize,
    pub to: usize,
    pub least_us: i64,
}

/// The open end of a repetition. It takes every event that fits its role between the steps `after` and `before`, except
/// the events at steps. Under `STRICT`, the loops that are open after the last step end at the first event that none of
/// them takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    pub role: usize,
    pub after: usize,
    pub before: Option<usize>,
    /// The scopes around it, which all begin at or before the step `after`. It takes no event from their deadlines on.
    pub within: Vec<Scope>,
    /// Tested on each event. Another source's fields are those of its last event among the steps and earlier loops.
    pub conditions: Vec<Condition>,
}

impl Loop {
    /// Whether it is open between the step before this one and this one.
    pub fn leads_to(&self, step: usize) -> bool {
        self.after < step && self.before.is_none_or(|before| step <= before)
    }
}

/// `!T`. An event that fits the role and the conditions, and lies within all the bounds below, blocks the candidate. An
/// event at one of the candidate's own steps never does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Negation {
    pub role: usize,
    /// The lower bound: the event comes after this step.
    pub after: Option<usize>,
    /// The lower bound if no step precedes the negation: the event comes less than the scope's length before the
    /// scope's last event.
    pub since: Option<Scope>,
    /// Loops that move the lower bound. If the last event of one is later than the step `after`, or than the last step
    /// of `since`, that event is used instead.
    pub behind: Vec<usize>,
    /// An upper bound: the event comes before this step.
    pub before: Option<usize>,
    /// An upper bound: the event comes before this scope's deadline.
    pub until: Option<Scope>,
    pub conditions: Vec<Condition>,
    /// As in [`Check`].
    pub ready: Option<usize>,
    pub span: Span,
}

/// A condition on several events. A source's fields are those of its last event.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub condition: Condition,
    /// If the condition applies to each event of a repeated source, the step whose event this copy tests.
    pub subject: Option<usize>,
    /// The step after which the search can test the condition: of the steps that it reads, the one that is filled
    /// last. A final step that completes the candidate does not count, because its event is known from the start.
    /// `None` if the condition needs the whole candidate.
    pub ready: Option<usize>,
}
