//! What `WHERE`, `HAVING` and `DISTINCT` made of a row.

use eddyline_lang::diagnostic::Span;
use eddyline_lang::plan::{Operation, Select};

use crate::builder::{AnswerBuilder, Finding, because, because_not, parts};
use crate::context::{QueryContext, is_for_distinct};
use crate::row::TracedRow;

fn applies(select: &Select, span: &Span) -> bool {
    select.filter.iter().any(|condition| condition.span == *span)
}

impl QueryContext<'_> {
    /// The parts of a `WHERE` that drops no row before the window, as in the reader of a named window. With aggregates it
    /// only hides rows from them, and without any, `DISTINCT` tests it along with `HAVING`.
    fn deferred_filter(&self) -> Vec<Span> {
        let is_applied = |span: &Span| {
            self.plan.stages.iter().any(|stage| match &stage.operation {
                Operation::Select(select) => applies(select, span),
                other => matches!(other, Operation::Join(_) | Operation::Pattern(_)),
            })
        };
        self.written.filter.iter().flat_map(parts).filter(|span| !is_applied(span)).collect()
    }

    /// The stage whose condition decides whether a row comes out, if there is one and it is not `DISTINCT`.
    pub fn deciding_filter(&self) -> Option<usize> {
        let mut stages = self.plan.stages.iter().enumerate().rev();
        let decided = stages.find_map(|(position, stage)| match &stage.operation {
            Operation::Select(select) if select.filter.is_empty() => None,
            Operation::Select(select) => {
                Some(self.written.distinct.is_none_or(|span| !applies(select, &span)).then_some(position))
            }
            Operation::Expire(_) | Operation::Prev(_) | Operation::Output(_) => None,
            _ => Some(None),
        });
        decided.flatten()
    }
}

impl AnswerBuilder<'_> {
    /// One finding for each clause that the stage applies, up to the first that stops the row.
    pub fn filters(&self, stage: usize, select: &Select) -> Vec<Finding> {
        let (Some(row), written) = (self.at_tap(stage), self.query.written) else { return Vec::new() };
        if written.distinct.is_some_and(|span| applies(select, &span)) {
            return self.distinct(stage, row);
        }
        let own = |clause: &Option<_>| clause.iter().flat_map(parts).filter(|span| applies(select, span)).collect();
        self.clauses([own(&written.filter), own(&written.having)], row, self.passed(stage)).0
    }

    /// What these parts of `WHERE` and of `HAVING` made of a row, and whether it passed them all.
    fn clauses(&self, spans: [Vec<Span>; 2], row: &TracedRow, went_on: bool) -> (Vec<Finding>, bool) {
        let mut findings = Vec::new();
        for (name, spans) in ["WHERE", "HAVING"].into_iter().zip(spans).filter(|(_, spans)| !spans.is_empty()) {
            let checks = self.query.checks(&spans, row);
            let passes =
                went_on || (checks.len() == spans.len() && checks.iter().all(|check| check.value == Some(true)));
            let (verb, reason) =
                if passes { ("passed", because(&checks)) } else { ("did not pass", because_not(&checks)) };
            let summary = format!("{} {verb} {name}{reason}", self.query.row_at(row.stamp));
            findings.push(Finding::new(name, Some(row.stamp), &summary).with(checks));
            if !passes {
                return (findings, false);
            }
        }
        (findings, true)
    }

    /// What a named window's reader made of the newest row in its window.
    pub fn restriction(&self, stage: usize) -> Option<Finding> {
        let (mut findings, passes) =
            self.clauses([self.query.deferred_filter(), Vec::new()], self.at_tap(stage)?, false);
        let mut finding = findings.pop()?;
        if !passes {
            finding.report.summary += " The window holds it, and the aggregates leave it out.";
        }
        Some(finding)
    }

    /// `DISTINCT` tests `HAVING` as it looks for an equal row, in the window that is the stage before.
    fn distinct(&self, stage: usize, judged: &TracedRow) -> Vec<Finding> {
        let Some(row) = judged.parent.as_deref() else { return Vec::new() };
        let is_window = |stage: &Operation| matches!(stage, Operation::Window(window) if !is_for_distinct(window));
        let has_window = self.query.plan.stages.iter().any(|stage| is_window(&stage.operation));
        let filter = if has_window { Vec::new() } else { self.query.deferred_filter() };
        let having = self.query.written.having.iter().flat_map(parts).collect();
        let (mut findings, passes) = self.clauses([filter, having], row, self.passed(stage));
        let name = self.query.row_at(row.stamp);
        let summary = if self.passed(stage) {
            format!("{name} gave a row unlike any other in the window")
        } else {
            format!("{name} was dropped, since an earlier event in the window gave an equal row")
        };
        findings.extend(passes.then(|| Finding::new("DISTINCT", Some(row.stamp), &summary)));
        findings
    }
}
