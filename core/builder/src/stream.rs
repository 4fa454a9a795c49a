//! A stream, and the operators that make one from another.
//!
//! A stream is a query that is still being written. An operator adds its clause to that query if the language would
//! apply the clause after all those that are there. Otherwise it starts a new query, which reads the old one's rows.

use std::sync::Arc;
use std::time::Duration;

use eddyline_types::Row;

use crate::{Expr, Flow, Sequence, Trigger, Window};

/// A description of some rows. It runs once it is [subscribed to](Stream::subscribe), and cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Stream {
    pub(crate) query: Arc<Query>,
    /// What a join or a pattern calls it.
    alias: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Query {
    pub name: Option<String>,
    pub sources: Vec<Source>,
    /// The `MATCHING` clause.
    pub matching: Option<Expr>,
    pub filter: Vec<Expr>,
    pub group: Vec<Expr>,
    /// The duration of `EXPIRE AFTER`.
    pub expiry: Option<Expr>,
    pub items: Vec<(String, Expr)>,
    pub is_distinct: bool,
    pub having: Vec<Expr>,
    pub alert: Option<Expr>,
    pub output: Option<Expr>,
    /// The last part that it has.
    reached: Part,
}

/// The parts of a query, in the order that they apply to a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    #[default]
    From,
    Where,
    Group,
    Keep,
    /// A `HAVING` over the sources' fields.
    EarlyHaving,
    Select,
    Having,
    Distinct,
    Alert,
    Output,
    Named,
}

#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub origin: Origin,
    pub label: String,
    pub windows: Vec<Window>,
    /// `JOIN` or `LEFT JOIN`, with the condition.
    pub join: Option<(&'static str, Expr)>,
}

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Input(String),
    Table(String),
    /// The rows of all these queries.
    Queries(Vec<Arc<Query>>),
}

impl Query {
    fn reading(origin: Origin, label: &str) -> Query {
        let source = Source { origin, label: label.into(), windows: Vec::new(), join: None };
        Query { sources: vec![source], ..Query::default() }
    }

    pub fn matching(sources: Vec<Source>, clause: Expr, filter: Vec<Expr>) -> Query {
        Query { sources, matching: Some(clause), filter, reached: Part::Where, ..Query::default() }
    }

    fn has_one_source(&self) -> bool {
        self.sources.len() == 1 && self.matching.is_none()
    }

    /// Makes an expression read the source's fields, even if the query selects something under the same name.
    fn over_source(&self, expr: Expr) -> Expr {
        if self.has_one_source() { expr.of_source(&self.sources[0].label) } else { expr }
    }
}

impl Stream {
    /// The events of an input.
    pub fn input(name: &str) -> Stream {
        Stream::of(Query::reading(Origin::Input(name.into()), name))
    }

    /// The rows of a table, for joins. Load them through [`Running::engine`](crate::Running::engine).
    pub fn table(name: &str) -> Stream {
        Stream::of(Query::reading(Origin::Table(name.into()), name))
    }

    pub(crate) fn of(query: Query) -> Stream {
        Stream { query: query.into(), alias: None }
    }

    /// A query that reads this stream's rows, and does nothing yet.
    fn reader(&self) -> Query {
        Query::reading(Origin::Queries(vec![self.query.clone()]), self.query.name.as_deref().unwrap_or("previous"))
    }

    /// Adds a part to the query if that has got no further than `latest`, and otherwise to a new one.
    fn with(&self, latest: Part, part: Part, add: impl FnOnce(&mut Query)) -> Stream {
        let mut query = if self.query.reached <= latest { Query::clone(&self.query) } else { self.reader() };
        add(&mut query);
        query.reached = query.reached.max(part);
        Stream { query: query.into(), alias: self.alias.clone() }
    }

    /// Keeps the rows for which a condition is true. Straight after a window, it can test the window's aggregates.
    pub fn filter(&self, condition: Expr) -> Stream {
        match self.query.reached {
            Part::Keep | Part::EarlyHaving => {
                self.with(Part::EarlyHaving, Part::EarlyHaving, |it| it.having.push(it.over_source(condition)))
            }
            _ => self.with(Part::Group, Part::Where, |it| it.filter.push(condition)),
        }
    }

    /// Gives each key its own window, alert and output state, up to the end of the query. A `filter` or a second
    /// `map` after a `map` starts a new query.
    pub fn group_by(&self, key: Expr) -> Stream {
        self.with(Part::Keep, Part::Group, |it| it.group.push(it.over_source(key)))
    }

    /// Forgets a key of the last [`Stream::group_by`] once it has had no row for a while: `EXPIRE AFTER`.
    pub fn expire_after(&self, idle: Duration) -> Stream {
        self.with(Part::Output, Part::From, |it| it.expiry = Some(idle.into()))
    }

    /// Holds rows, for the aggregates that follow or for a join. Several sliding windows in a row all apply.
    pub fn window(&self, window: Window) -> Stream {
        // A join's or a pattern's rows become one stream only in the next query.
        let rows =
            if self.query.has_one_source() { self } else { &Stream { query: self.reader().into(), ..self.clone() } };
        rows.with(Part::Keep, Part::Keep, |it| it.sources[0].windows.push(window))
    }

    /// Gives these fields in place of each row's own. They can be aggregates.
    pub fn map<'n>(&self, fields: impl IntoIterator<Item = (&'n str, Expr)>) -> Stream {
        self.with(Part::EarlyHaving, Part::Select, |it| {
            it.items = fields.into_iter().map(|(name, value)| (name.into(), it.over_source(value))).collect();
        })
    }

    /// [`Stream::filter`] within the query of a `map`, so that the condition can test its aggregates and its fields.
    pub fn having(&self, condition: Expr) -> Stream {
        self.with(Part::Having, Part::Having, |it| it.having.push(condition))
    }

    /// Drops a row while the window holds an event that gave an equal one.
    pub fn distinct(&self) -> Stream {
        self.with(Part::Distinct, Part::Distinct, |it| it.is_distinct = true)
    }

    /// Gives a `firing` row when a condition comes true for a key, and a `resolved` one when it no longer is.
    pub fn alert(&self, raise: impl Into<Trigger>) -> Stream {
        self.with_alert(raise.into().0)
    }

    /// [`Stream::alert`] that is resolved by a condition of its own.
    pub fn alert_until(&self, raise: impl Into<Trigger>, clear: impl Into<Trigger>) -> Stream {
        self.with_alert(raise.into().0.then(" CLEAR ").followed_by(clear.into().0))
    }

    fn with_alert(&self, clause: Expr) -> Stream {
        // A query cannot have both `HAVING` and an alert.
        let latest = if self.query.having.is_empty() { Part::Select } else { Part::Keep };
        self.with(latest, Part::Alert, |it| it.alert = Some(clause))
    }

    /// Keeps a row only if it differs from its key's last: `OUTPUT ON CHANGE`.
    pub fn on_change(&self) -> Stream {
        self.with_output(Expr::text("ON CHANGE"))
    }

    /// Keeps a key's first row, and drops its others for a while: `OUTPUT FIRST EVERY`.
    pub fn throttle(&self, period: Duration) -> Stream {
        self.with_output(Expr::text("FIRST EVERY ").followed_by(period.into()))
    }

    /// Gives a key's last row once it has had no other for a while: `OUTPUT LAST AFTER`.
    pub fn debounce(&self, quiet: Duration) -> Stream {
        self.with_output(Expr::text("LAST AFTER ").followed_by(quiet.into()))
    }

    fn with_output(&self, clause: Expr) -> Stream {
        self.with(Part::Alert, Part::Output, |it| it.output = Some(clause))
    }

    /// The rows of both streams.
    pub fn merge(&self, other: &Stream) -> Stream {
        // A named query writes its own stream, so another must copy its rows to the shared one.
        let writer = |it: &Stream| if it.query.name.is_some() { it.reader().into() } else { it.query.clone() };
        Stream::of(Query::reading(Origin::Queries(vec![writer(self), writer(other)]), "merged"))
    }

    /// Pairs each new row of either stream with the rows that the other's window holds, if they meet a condition.
    pub fn join(&self, other: &Stream, on: Expr) -> Stream {
        self.joined("JOIN", other, on)
    }

    /// [`Stream::join`] that gives null for the other stream's fields where no row meets the condition.
    pub fn left_join(&self, other: &Stream, on: Expr) -> Stream {
        self.joined("LEFT JOIN", other, on)
    }

    fn joined(&self, keyword: &'static str, other: &Stream, on: Expr) -> Stream {
        let is_join = self.query.reached == Part::From && self.alias.is_none() && !self.query.has_one_source();
        let mut sources = if is_join { self.query.sources.clone() } else { vec![self.as_side()] };
        sources.push(Source { join: Some((keyword, on)), ..other.as_side() });
        Stream::of(Query { sources, ..Query::default() })
    }

    /// This stream as one side of a join, which takes over its windows.
    fn as_side(&self) -> Source {
        let query = &*self.query;
        if !query.has_one_source() || query.reached > Part::Keep || !query.group.is_empty() {
            return self.labelled(self.reader().sources.remove(0));
        }
        let mut side = query.sources[0].clone();
        if !query.filter.is_empty() {
            let sources = vec![Source { windows: Vec::new(), ..side.clone() }];
            side.origin = Origin::Queries(vec![Query { sources, ..query.clone() }.into()]);
        }
        self.labelled(side)
    }

    /// This stream as a step of a pattern, with the conditions that the pattern takes over.
    pub(crate) fn as_step(&self) -> (Source, Vec<Expr>) {
        if !self.query.has_one_source() || self.query.reached > Part::Where {
            return (self.labelled(self.reader().sources.remove(0)), Vec::new());
        }
        let step = self.labelled(self.query.sources[0].clone());
        let filter = self.query.filter.iter().map(|condition| condition.clone().of_source(&step.label)).collect();
        (step, filter)
    }

    fn labelled(&self, source: Source) -> Source {
        Source { label: self.alias.clone().unwrap_or(source.label.clone()), ..source }
    }

    /// Starts a pattern, in which an event of this stream is followed by one of the next.
    pub fn followed_by(&self, next: &Stream) -> Sequence {
        Sequence::of(self).followed_by(next)
    }

    /// Starts a pattern, in which an event of this stream is followed by none of the other.
    pub fn not_followed_by(&self, other: &Stream) -> Sequence {
        Sequence::of(self).not_followed_by(other)
    }

    /// Starts a pattern with at least so many events of this stream.
    pub fn at_least(&self, times: u64) -> Sequence {
        Sequence::of(self).at_least(times)
    }

    /// Says what a join or a pattern calls this stream. Without it, an input or a named stream goes by its name.
    pub fn alias(&self, alias: &str) -> Stream {
        Stream { query: self.query.clone(), alias: Some(alias.into()) }
    }

    /// Names the stream, for its rows' `_stream` and for statistics. Other streams are numbered in order, so only a
    /// named one is sure to keep its state when the rules are changed around it.
    pub fn named(&self, name: &str) -> Stream {
        self.with(Part::Output, Part::Named, |it| it.name = Some(name.into()))
    }

    /// A flow that calls a closure with each of this stream's rows.
    pub fn subscribe<'a>(&self, subscriber: impl FnMut(Row<'_>) + 'a) -> Flow<'a> {
        Flow::default().subscribe(self, subscriber)
    }
}

impl Query {
    /// `WHERE`. A pattern may take the conditions over under another alias, so they are tied to the source only here.
    pub fn conditions(&self) -> impl Iterator<Item = Expr> {
        self.filter.iter().map(|condition| self.over_source(condition.clone()))
    }
}
