//! Patterns: a sequence of steps, which becomes a `MATCHING` clause.

use std::time::Duration;

use eddyline_lang::catalogue::spelt;

use crate::stream::{Query, Source};
use crate::{Expr, Stream, field};

/// A pattern that still needs its [time limit](Sequence::within). Steps that read one stream need an
/// [alias](Stream::alias) each.
#[derive(Clone, Debug)]
pub struct Sequence {
    sources: Vec<Source>,
    /// For each source, its step as the pattern writes it.
    steps: Vec<String>,
    filter: Vec<Expr>,
    key: Vec<String>,
    selection: Option<Selection>,
}

/// Which candidates a pattern picks: its `POLICY`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Selection {
    /// The earliest events that fit.
    Chronological,
    /// The latest events that fit.
    Recent,
    /// Events with no other between them.
    Strict,
    /// For each first event, the next that fit.
    Next,
    /// Every combination.
    Unrestricted,
}

impl Sequence {
    pub(crate) fn of(first: &Stream) -> Sequence {
        let (sources, steps, filter, key) = Default::default();
        Sequence { sources, steps, filter, key, selection: None }.step("", first)
    }

    fn step(mut self, prefix: &str, stream: &Stream) -> Sequence {
        let (source, filter) = stream.as_step();
        self.steps.push(format!("{prefix}{}", spelt(&source.label)));
        self.sources.push(source);
        self.filter.extend(filter);
        self
    }

    /// Adds a step: a later event of this stream.
    pub fn followed_by(self, next: &Stream) -> Sequence {
        self.step("", next)
    }

    /// Requires that no event of this stream comes before the next step, or if there is none, before the time is up.
    pub fn not_followed_by(self, other: &Stream) -> Sequence {
        self.step("!", other)
    }

    /// Makes the last step take so many events, or more.
    pub fn at_least(mut self, times: u64) -> Sequence {
        if let Some(step) = self.steps.last_mut() {
            *step += &format!("{{{times},}}");
        }
        self
    }

    /// Requires that all the events have the same value in this field.
    pub fn on(mut self, field: &str) -> Sequence {
        self.key.push(field.into());
        self
    }

    /// Sets which candidates it picks.
    pub fn policy(self, selection: Selection) -> Sequence {
        Sequence { selection: Some(selection), ..self }
    }

    /// The matches that fit in this length of time. A `filter` straight after it can compare their events.
    pub fn within(self, scope: Duration) -> Stream {
        let mut clause = Expr::text("[").followed_by(scope.into()).then(format!(": {}]", self.steps.join(", ")));
        let chain = |name: &String| Expr::joined(self.sources.iter().map(|it| field(name).of_source(&it.label)), " = ");
        if !self.key.is_empty() {
            clause = clause.then(" ON ").followed_by(Expr::joined(self.key.iter().map(chain), " AND "));
        }
        if let Some(selection) = self.selection {
            clause = clause.then(format!(" POLICY {selection:?}").to_uppercase());
        }
        Stream::of(Query::matching(self.sources, clause, self.filter))
    }
}
