//! The rows that one answer is about, and how a clause's checks are put into a sentence.

use eddyline_lang::diagnostic::Span;
use eddyline_lang::plan::Operation;
use eddyline_lang::syntax::ast::{self, ExprKind};
use eddyline_types::data::Stamp;

use super::answer::{Check, ClauseReport, Entry, Listing};
use super::context::QueryContext;
use super::row::TracedRow;
use super::trace::{Group, QueryTrace};
use super::words;

/// Builds the answer for one row that a query gave, or for one of its groups.
pub(crate) struct AnswerBuilder<'a> {
    pub query: QueryContext<'a>,
    pub trace: &'a QueryTrace,
    pub id: u32,
    pub group: &'a Group,
    /// By tap, the row to explain.
    pub rows: Vec<Option<&'a TracedRow>>,
    /// If it is about a row that the query gave: its number among its stream's rows at the time, and how many those are.
    pub row_number: Option<(u64, u64)>,
    /// Whether its clauses are shown, and not only its verdict.
    pub is_detailed: bool,
    /// Whether the key's other attempts are listed after the row's own match.
    pub shows_other_attempts: bool,
}

/// A clause's part of an answer.
pub(crate) struct Finding {
    pub report: ClauseReport,
    /// Set, to a sentence that says so, if the clause may still give a row without another event.
    pub waiting: Option<String>,
}

impl Finding {
    /// `about` is the stamp of the row that it describes.
    pub fn new(clause: &str, about: Option<Stamp>, summary: &str) -> Finding {
        let (event, time_us) = (about.and_then(Stamp::event_number), about.map(|stamp| stamp.time));
        let report = ClauseReport {
            clause: clause.into(),
            event,
            time_us,
            summary: words::sentence(summary),
            ..ClauseReport::default()
        };
        Finding { report, waiting: None }
    }

    pub fn with(mut self, checks: Vec<Check>) -> Finding {
        self.report.checks = checks;
        self
    }

    /// Sets the stretch of time that it is about, and whether its summary says what is waiting.
    pub fn over(mut self, bounds_us: Option<(i64, i64)>, is_waiting: bool) -> Finding {
        (self.report.bounds_us, self.waiting) = (bounds_us, is_waiting.then(|| self.report.summary.clone()));
        self
    }
}

impl<'a> AnswerBuilder<'a> {
    /// A row that the query gave, with the rows that it was made from.
    pub fn of_row(
        query: QueryContext<'a>,
        trace: &'a QueryTrace,
        id: u32,
        row: &'a TracedRow,
        number: (u64, u64),
        is_detailed: bool,
    ) -> AnswerBuilder<'a> {
        let mut rows = vec![None; row.tap + 1];
        row.lineage().for_each(|row| rows[row.tap] = Some(row));
        AnswerBuilder {
            query,
            trace,
            id,
            group: &trace.groups[id],
            rows,
            row_number: Some(number),
            is_detailed,
            shows_other_attempts: false,
        }
    }

    /// A group as it stands, with its newest row at each tap.
    pub fn of_group(query: QueryContext<'a>, trace: &'a QueryTrace, id: u32, is_detailed: bool) -> AnswerBuilder<'a> {
        let group = &trace.groups[id];
        let mut rows: Vec<Option<&TracedRow>> = (0..=query.plan.stages.len()).map(|tap| group.newest(tap)).collect();
        // Several rows can share a step. The one that got furthest is then followed throughout, except at an alert or an
        // `OUTPUT`, whose state is what the last of them left.
        for (stage, operation) in query.plan.stages.iter().map(|stage| &stage.operation).enumerate().rev() {
            let parent = rows[stage + 1].and_then(|child| child.parent.as_deref());
            let has_state = matches!(operation, Operation::Alert(_) | Operation::Output(_));
            if !has_state && parent.is_some_and(|parent| Some(parent.stamp) == group.stamp(stage)) {
                rows[stage] = parent;
            }
        }
        AnswerBuilder { query, trace, id, group, rows, row_number: None, is_detailed, shows_other_attempts: false }
    }

    pub fn at_tap(&self, tap: usize) -> Option<&'a TracedRow> {
        self.rows[tap]
    }

    pub fn stamp(&self, tap: usize) -> Option<Stamp> {
        Some(self.at_tap(tap)?.stamp)
    }

    /// Whether the row that a stage took has come out of it.
    pub fn passed(&self, stage: usize) -> bool {
        self.at_tap(stage).zip(self.at_tap(stage + 1)).is_some_and(|(taken, given)| given.is_child_of(taken))
    }

    /// The newest of some rows, each made an entry only if it is shown.
    pub fn listing<T>(&self, title: String, rows: &[T], entry: impl Fn(&T) -> Entry) -> Listing {
        let most = if self.is_detailed { self.query.question.most_rows } else { 0 };
        let shown = &rows[rows.len().saturating_sub(most)..];
        Listing { title, count: rows.len() as u64, rows: shown.iter().map(entry).collect() }
    }
}

/// Where each `AND`-part of a clause stands.
pub(crate) fn parts(clause: &ast::Expr) -> Vec<Span> {
    match &clause.kind {
        ExprKind::And(inner) => inner.iter().flat_map(parts).collect(),
        _ => vec![clause.span],
    }
}

/// The end of a sentence, such as ": `avg(x) > 8` is false (avg(x) = 7.5)". It names the first check that is false, or else
/// the first that is null, or else all of them.
pub(crate) fn because(checks: &[Check]) -> String {
    let first = |value: Option<bool>| checks.iter().position(|check| check.value == value);
    let deciding = first(Some(false)).or_else(|| first(None)).map_or(checks, |at| &checks[at..=at]);
    let texts: Vec<&str> = deciding.iter().map(|check| check.text.as_str()).collect();
    let mut values: Vec<String> = Vec::new();
    for operand in deciding.iter().flat_map(|check| &check.operands) {
        let value = operand.to_string();
        if !values.contains(&value) && values.len() < 4 {
            values.push(value);
        }
    }
    let values = if values.is_empty() { String::new() } else { format!(" ({})", values.join(", ")) };
    let says = |check: &Check| format!(": `{}` is {}{values}", texts.join(" AND "), words::truth(check.value));
    deciding.first().map_or(String::new(), says)
}

/// The same for something that failed. Not every condition has a check, so those that do may all be true.
pub(crate) fn because_not(checks: &[Check]) -> String {
    if checks.iter().all(|check| check.value == Some(true)) { String::new() } else { because(checks) }
}
