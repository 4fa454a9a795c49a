//! The plan: a dataflow graph with every name and type resolved. Both strategies run the same one.
//!
//! A query is an [`QueryInput`], which picks its columns from the streams that it reads, and then a chain of [`Operation`]s. Each
//! step names the columns of the one before by position, so a query's plan does not depend on the queries around it.

mod calendar;
mod debug_info;
mod layout_hash;
pub mod pattern;
mod retention;
pub mod split;
mod structure;

use std::sync::Arc;

pub use calendar::Calendar;
pub use debug_info::DebugInfo;
pub use retention::{Cap, Expiry, Keep, Retention};
pub use structure::QueryStructure;

use crate::aggregates::{Accumulation, Family};
use crate::diagnostic::Span;
use crate::expr::Expr;
use eddyline_types::data::Layout;
use eddyline_types::names::{self, Name};
use eddyline_types::time::Zone;
use eddyline_types::value::{Text, Type};

/// Fields that a stream carries beside its named ones.
pub mod hidden {
    /// The record of all of an open stream's fields. No rule can spell its name.
    pub const REST: &str = "";
    pub const START: &str = "_start";
    pub const ALERT: &str = "_alert";
    pub const MEMBERS: &str = "_members";
    /// What every row has without a column.
    pub const TIME: &str = "_time";
    pub const STREAM: &str = "_stream";
    pub const ALL: [&str; 4] = [REST, START, ALERT, MEMBERS];
}

#[derive(Debug)]
pub struct Plan {
    pub streams: Vec<Stream>,
    /// In the order that they run.
    pub queries: Vec<Query>,
    /// The rows of each named window, for queries that are added later.
    pub named_windows: Vec<(usize, LookupStore)>,
    /// Whether a query must see others' state as of each step, so that events run through the graph one at a time.
    pub lockstep: bool,
    pub zone: Zone,
}

impl Plan {
    pub fn stream(&self, name: &str, role: StreamKind) -> Option<usize> {
        self.streams.iter().position(|stream| stream.kind == role && names::same(&stream.name, name))
    }

    /// The shortest time between two reports that a window gives for each of its keys however long the silence.
    pub fn shortest_tick(&self) -> Option<i64> {
        let tick = |stage: &Stage| match &stage.operation {
            Operation::Window(Window { keep, empties: Empties::All, .. }) => {
                keep.calendar().map(Calendar::usual_length)
            }
            _ => None,
        };
        self.queries.iter().flat_map(|query| &query.stages).filter_map(tick).min()
    }

    /// By query, whether its rows set another off.
    pub fn read_queries(&self) -> Vec<bool> {
        let mut is_read = vec![false; self.queries.len()];
        for feed in self.queries.iter().flat_map(|query| &query.input.feeds.triggering) {
            if let Producer::Query(query) = feed.producer {
                is_read[query] = true;
            }
        }
        is_read
    }
}

#[derive(Clone, Debug)]
pub struct Stream {
    pub name: Text,
    pub kind: StreamKind,
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamKind {
    Input,
    Derived,
    Table,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: Name,
    pub kind: Type,
}

#[derive(Debug)]
pub struct Query {
    pub name: Text,
    pub span: Span,
    pub target: usize,
    pub input: QueryInput,
    pub subqueries: Vec<LookupStore>,
    /// Never empty.
    pub stages: Vec<Stage>,
    /// Set if the target is an output.
    pub layout: Option<Arc<Layout>>,
    /// Set if the rules were compiled to be explained.
    pub debug_info: Option<DebugInfo>,
}

/// Which columns a query takes from which streams. With several streams, their rows merge into one run, and the columns
/// of the streams that a row is not from are null.
#[derive(Debug, Default, PartialEq)]
pub struct QueryInput {
    /// The stream of each source.
    pub sources: Vec<Text>,
    /// The source and origin of each column.
    pub columns: Vec<(usize, Origin)>,
    pub feeds: Feeds,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Field(Name),
    Time,
    /// True for each row of the source.
    Present,
    /// The row's identity, as [`Stamp::to_value`](eddyline_types::data::Stamp::to_value) gives it.
    Stamp,
}

#[derive(Debug, Default, PartialEq)]
pub struct Feeds {
    /// What triggers the query, in the order that rows of one step arrive.
    pub triggering: Vec<Feed>,
    /// Windows that the query also writes. It is given their rows after each step, and they trigger nothing.
    pub feedback: Vec<Feed>,
    /// Tables and named windows, whose rows a new query starts with. The producer is always the stream itself.
    pub initial: Vec<Feed>,
}

#[derive(Debug, PartialEq)]
pub struct Feed {
    pub producer: Producer,
    pub columns: Vec<ColumnFill>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Producer {
    /// Rows with one column for each field of this stream.
    Stream(usize),
    Query(usize),
}

/// How one column of an input is filled from a producer's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnFill {
    Column(usize),
    Time,
    /// With a number that tells the stream's producers apart.
    Stamp(usize),
    True,
    Null,
}

/// Rows of one stream, held for look-up. For a subquery, the first two columns that `select` gives are whether the row
/// passes the subquery's `WHERE`, and the selected value.
#[derive(Debug, PartialEq)]
pub struct LookupStore {
    pub input: QueryInput,
    pub select: Select,
    pub retention: Retention,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    pub operation: Operation,
    /// The number of columns that the step gives.
    pub width: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Select(Select),
    Prev(Prev),
    Window(Window),
    Join(Join),
    Pattern(Box<pattern::Pattern>),
    Alert(Alert),
    Output(OutputControl),
}

impl Operation {
    /// Whether it may free state as time passes, at a step when it gives no row.
    pub fn expires_state(&self) -> bool {
        match self {
            Operation::Select(_) | Operation::Prev(_) | Operation::Alert(_) => false,
            Operation::Window(Window { keep: Keep::Sliding(Retention { caps, expiry }), group, .. }) => {
                expiry.is_some() || caps.iter().any(|cap| cap.key != *group)
            }
            Operation::Window(_) => false,
            Operation::Output(output) => matches!(output.rule, OutputRule::CoolDown(_) | OutputRule::AlertCoolDown(_)),
            Operation::Join(_) | Operation::Pattern(_) => true,
        }
    }
}

/// One `AND`-part of a clause.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub test: Expr,
    pub span: Span,
}

impl Condition {
    pub fn all(conditions: &[Condition]) -> Option<Expr> {
        match conditions {
            [] => None,
            [only] => Some(only.test.clone()),
            _ => Some(Expr::And(conditions.iter().map(|condition| condition.test.clone()).collect())),
        }
    }
}

/// Gives `columns` for each row that meets every condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Select {
    pub filter: Vec<Condition>,
    pub columns: Vec<Expr>,
}

/// Appends to each row, for each (column, n), that column's value n rows earlier in the group.
#[derive(Clone, Debug, PartialEq)]
pub struct Prev {
    pub group: Vec<usize>,
    pub lags: Vec<(usize, u64)>,
}

/// Holds rows by group. Each report gives the `carried` columns of the group's newest row, then every reading of every
/// accumulation, then the facts.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub group: Vec<usize>,
    pub keep: Keep,
    /// Whether a sliding window also reports when it has only lost rows, for an alert or `OUTPUT ON CHANGE` to judge.
    pub reports_losses: bool,
    pub empties: Empties,
    pub carried: Vec<usize>,
    pub accumulations: Vec<Accumulation>,
    pub properties: Vec<WindowProperty>,
    /// A condition on the reports that the next step applies. One for which it is not true may be left out.
    pub screen: Option<Expr>,
}

/// Which empty batches of the clock a window reports, for an alert to judge. Once the input has ended it reports none,
/// since the end of a file is not silence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Empties {
    Never,
    /// The first after each of a group's batches with rows. It stands for the rest where they would all be judged
    /// alike, so that a silent key costs nothing.
    First,
    All,
}

impl Empties {
    /// Whether a group's next batch is reported even if it stays empty.
    #[inline]
    pub fn follow(self, had_rows: bool) -> bool {
        self == Empties::All || (self == Empties::First && had_rows)
    }
}

impl Window {
    /// Whether a value outlasts its row, as in a `time_avg` over a window that the clock begins. Groups are then kept
    /// for good.
    pub fn carries_over(&self) -> bool {
        self.keep.start(0).is_some() && self.accumulations.iter().any(|of| of.family == Family::TimeAvg)
    }
}

/// What a window knows of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowProperty {
    Full,
    Start,
    End,
}

/// Gives each new combination of the sides' rows, in the columns that it was given.
#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    pub sides: Vec<Side>,
    /// `WHERE`, and the `ON` of every side that is not optional.
    pub conditions: Vec<Condition>,
    pub width: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Side {
    /// The column that is true in this side's rows.
    pub present: usize,
    pub columns: Vec<usize>,
    /// `None` holds a row only for its own step.
    pub retention: Option<Retention>,
    /// The `ON` of a `LEFT JOIN`. Where no row meets it, the side's columns are null.
    pub optional: Option<Vec<Condition>>,
}

/// Gives a row, with `_alert` appended, each time that its group changes state.
#[derive(Clone, Debug, PartialEq)]
pub struct Alert {
    pub group: Vec<usize>,
    pub raise: Hold,
    pub clear: Hold,
    /// Whether the rows at a deadline are the query's own closing batches, which come before holds.
    pub follows_batches: bool,
    /// Set if a condition reads `_time`.
    pub clock: Option<Clock>,
}

impl Alert {
    /// The condition that would change a group's state.
    #[inline]
    pub fn awaited(&self, firing: bool) -> &Hold {
        if firing { &self.clear } else { &self.raise }
    }
}

/// How an alert judges a group's newest row again as time passes.
#[derive(Clone, Debug, PartialEq)]
pub struct Clock {
    /// The column that the alert sets to the time of each judging.
    pub column: usize,
    /// The columns that follow from it, each with its expression: the conditions, and the selected aliases that those
    /// read. No expression reads one of these columns.
    pub derived: Vec<(usize, Expr)>,
    /// How many columns the alert passes on. The rest are there only for those expressions.
    pub width: usize,
}

/// A column that must stay true for a time.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub column: usize,
    pub span: Span,
    pub duration_us: i64,
}

/// An `OUTPUT` clause.
#[derive(Clone, Debug, PartialEq)]
pub struct OutputControl {
    pub group: Vec<usize>,
    pub rule: OutputRule,
}

#[derive(Clone, Debug, PartialEq)]
pub enum OutputRule {
    OnChange(Vec<usize>),
    CoolDown(i64),
    /// A cool-down over an alert's rows, whose last column is `_alert`.
    AlertCoolDown(i64),
    Debounce(i64),
}
