//! One row or one group of one query at the time asked about, and how its rows and conditions are put into words.

use std::borrow::Borrow;

use eddyline_lang::Rules;
use eddyline_lang::diagnostic::Span;
use eddyline_lang::expr::Expr;
use eddyline_lang::plan::{self, DebugInfo, Origin, Query, hidden};
use eddyline_lang::syntax::ast::{self, ExprKind};
use eddyline_types::data::Stamp;
use eddyline_types::time;
use eddyline_types::value::Value;

use super::answer::{Check, Entry, Field, Listing, Question, Step};
use super::group::Group;
use super::sight::Sight;
use super::trail::Trail;
use super::words;

/// A query as it was written, planned and run.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub rules: &'a Rules,
    pub question: &'a Question,
    pub written: &'a ast::Query,
    pub query: &'a Query,
    pub debug_info: &'a DebugInfo,
}

pub(super) struct Case<'a> {
    pub of: Subject<'a>,
    pub trail: &'a Trail,
    pub id: u32,
    pub group: &'a Group,
    /// By post, the row to tell of.
    pub sights: Vec<Option<&'a Sight>>,
    /// If it is about a row that the query gave: its number among its stream's rows at the time, and how many those are.
    pub row: Option<(u64, u64)>,
    /// Whether its clauses are shown, and not only its verdict.
    pub is_detailed: bool,
    /// Whether, beside the row's own match, it tells of the attempts that have not just matched.
    pub tells_of_rivals: bool,
}

/// A clause's part of an answer.
pub(super) struct Finding {
    pub step: Step,
    /// What may still give a row without another event.
    pub waiting: Option<String>,
}

impl Finding {
    /// `about` is the stamp of the row that it tells of.
    pub fn new(clause: &str, about: Option<Stamp>, summary: &str) -> Finding {
        let (event, time_us) = (about.and_then(Stamp::event_number), about.map(|stamp| stamp.time));
        let step = Step { clause: clause.into(), event, time_us, summary: words::sentence(summary), ..Step::default() };
        Finding { step, waiting: None }
    }

    pub fn with(mut self, checks: Vec<Check>) -> Finding {
        self.step.checks = checks;
        self
    }
}

impl<'a> Subject<'a> {
    /// The stream that the query writes.
    pub fn target(&self) -> &'a str {
        &self.rules.plan().streams[self.query.target].name
    }

    /// By source, the column that holds the identity of its row at a post. It is null in the rows of other sources.
    pub fn identities(&self, post: usize) -> Vec<Option<usize>> {
        let column = |source: usize| {
            let taken = self.query.input.columns.iter().position(|column| *column == (source, Origin::Stamp))?;
            self.debug_info.layouts[post].iter().position(|column| *column == self.debug_info.layouts[0][taken])
        };
        (0..self.query.input.sources.len()).map(column).collect()
    }

    pub fn text(&self, span: Span) -> String {
        words::one_line(span.of(self.rules.text()))
    }

    pub fn at(&self, us: i64) -> String {
        words::instant(us, Some(self.question.time_us), &self.rules.plan().zone)
    }

    /// Such as `event 7 at 12:00:05`.
    pub fn row_at(&self, stamp: Stamp) -> String {
        format!("{} at {}", words::row_name(stamp), self.at(stamp.time))
    }

    /// A source's field goes by its name, and anything computed by its text.
    pub fn label(&self, expr: &Expr) -> Option<String> {
        let taken = self.debug_info.layouts[0].iter().position(|column| column == expr);
        match taken.map(|column| &self.query.input.columns[column].1) {
            Some(Origin::Field(name)) => Some(name.text.to_string()),
            Some(Origin::Time | Origin::Present | Origin::Stamp) => None,
            None => self.debug_info.place(expr).map(|span| self.text(span)),
        }
    }

    /// A row at a post, in those of its columns that have a label.
    pub fn entry(&self, post: usize, stamp: Stamp, row: &[Value], is_shown: impl Fn(usize) -> bool) -> Entry {
        let columns = self.debug_info.layouts[post].iter().zip(row).enumerate().filter(|&(column, _)| is_shown(column));
        entry(stamp, columns.filter_map(|(_, (expr, value))| Some((self.label(expr)?, value.clone()))))
    }

    /// The condition that stands at `span`, as it was for a row.
    pub fn check(&self, span: Span, sight: &Sight) -> Option<Check> {
        let value = |expr: &Expr| sight.value(&self.debug_info.local(expr, sight.post)?, &self.rules.plan().zone);
        let condition = self.debug_info.term(span)?;
        let reads = condition.columns();
        // An aggregate's argument is left out by this, since the condition reads the aggregate and not the field.
        let is_operand = |(at, term): &&(Span, Expr)| {
            (span.start <= at.start && at.end <= span.end && *at != span)
                && !matches!(term, Expr::Literal(_) | Expr::And(_) | Expr::Or(_) | Expr::Not(_))
                && term.columns().iter().all(|var| reads.contains(var))
        };
        let mut operands: Vec<Field> = Vec::new();
        for (at, term) in self.debug_info.terms.iter().filter(is_operand) {
            let name = self.text(*at);
            if operands.iter().all(|known| known.name != name) {
                operands.extend(value(term).map(|value| Field::new(name, value)));
            }
        }
        Some(Check { text: self.text(span), span: span.start..span.end, value: value(condition)?.as_bool(), operands })
    }

    pub fn checks(&self, spans: impl IntoIterator<Item: Borrow<Span>>, sight: &Sight) -> Vec<Check> {
        spans.into_iter().filter_map(|span| self.check(*span.borrow(), sight)).collect()
    }
}

impl<'a> Case<'a> {
    /// A row that the query gave, with the rows that it was made from.
    pub fn of_row(
        of: Subject<'a>,
        trail: &'a Trail,
        id: u32,
        row: &'a Sight,
        number: (u64, u64),
        is_detailed: bool,
    ) -> Case<'a> {
        let mut sights = vec![None; row.post + 1];
        row.lineage().for_each(|sight| sights[sight.post] = Some(sight));
        Case { of, trail, id, group: &trail.groups[id], sights, row: Some(number), is_detailed, tells_of_rivals: false }
    }

    /// A group as it stands, with its newest row at each post.
    pub fn of_group(of: Subject<'a>, trail: &'a Trail, id: u32, is_detailed: bool) -> Case<'a> {
        let group = &trail.groups[id];
        let mut sights: Vec<Option<&Sight>> = (0..=of.query.stages.len()).map(|post| group.sight(post)).collect();
        // Of one step's rows, the one that got furthest is told of throughout. An alert and an `OUTPUT` are in the state
        // that the last of them left, so they keep to that one.
        for (step, stage) in of.query.stages.iter().enumerate().rev() {
            let parent = sights[step + 1].and_then(|child| child.parent.as_deref());
            let has_state = matches!(stage.operation, plan::Operation::Alert(_) | plan::Operation::Output(_));
            if !has_state && parent.is_some_and(|parent| Some(parent.stamp) == group.stamp(step)) {
                sights[step] = parent;
            }
        }
        Case { of, trail, id, group, sights, row: None, is_detailed, tells_of_rivals: false }
    }

    pub fn sight(&self, post: usize) -> Option<&'a Sight> {
        self.sights[post]
    }

    pub fn stamp(&self, post: usize) -> Option<Stamp> {
        Some(self.sight(post)?.stamp)
    }

    /// Whether the row before a step has come out of it.
    pub fn passed(&self, step: usize) -> bool {
        self.sight(step).zip(self.sight(step + 1)).is_some_and(|(taken, given)| given.is_child_of(taken))
    }

    /// The newest of some rows, each made an entry only if it is shown.
    pub fn listing<T>(&self, title: String, rows: &[T], entry: impl Fn(&T) -> Entry) -> Listing {
        let most = if self.is_detailed { self.of.question.most_rows } else { 0 };
        let shown = &rows[rows.len().saturating_sub(most)..];
        Listing { title, count: rows.len() as u64, rows: shown.iter().map(entry).collect() }
    }
}

/// The stamp that a table's rows are shown with, whenever they were loaded.
pub(super) fn timeless() -> Stamp {
    Stamp::deadline(*time::RANGE.start())
}

/// An entry with the fields that `*` passes on spread out.
pub(super) fn entry(stamp: Stamp, values: impl Iterator<Item = (String, Value)>) -> Entry {
    let values: Vec<(String, Value)> = values.collect();
    let is_named = |name: &str| values.iter().any(|(other, _)| other == name);
    let mut fields = Vec::new();
    for (name, value) in &values {
        match (name.as_str(), value) {
            (hidden::REST, Value::Record(rest)) => {
                let others = rest.iter().filter(|(name, _)| !is_named(name));
                fields.extend(others.map(|(name, value)| Field::new(name.as_str(), value.clone())));
            }
            (hidden::REST, _) => {}
            _ => fields.push(Field::new(name, value.clone())),
        }
    }
    let time_us = Some(stamp.time).filter(|_| stamp != timeless());
    Entry { event: stamp.event_number(), time_us, fields }
}

/// Where each `AND`-part of a clause stands.
pub(super) fn parts(clause: &ast::Expr) -> Vec<Span> {
    match &clause.kind {
        ExprKind::And(inner) => inner.iter().flat_map(parts).collect(),
        _ => vec![clause.span],
    }
}

/// Such as "`avg(x) > 8` is false (avg(x) = 7.5)": the first check that is false, or else null, or else all of them.
pub(super) fn reason(checks: &[Check]) -> Option<String> {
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
    Some(format!("`{}` is {}{values}", texts.join(" AND "), words::truth(deciding.first()?.value)))
}

/// `: reason`, to end a sentence with, if there is one.
pub(super) fn because(checks: &[Check]) -> String {
    reason(checks).map_or(String::new(), |reason| format!(": {reason}"))
}

/// The same for something that failed. Not every condition has a check, so those that do may all be true.
pub(super) fn because_not(checks: &[Check]) -> String {
    if checks.iter().all(|check| check.value == Some(true)) { String::new() } else { because(checks) }
}
