//! What `WHERE`, `HAVING` and `DISTINCT` made of a row.

use eddyline_lang::diagnostic::Span;
use eddyline_lang::plan::{Operation, Select};

use super::case::{Case, Finding, Subject, because, because_not, parts};
use super::contents::is_for_distinct;
use super::sight::Sight;

fn applies(select: &Select, span: &Span) -> bool {
    select.filter.iter().any(|condition| condition.span == *span)
}

impl Subject<'_> {
    /// The parts of a `WHERE` that drops no row before the window, as in the reader of a named window. With aggregates it
    /// only hides rows from them, and without any, `DISTINCT` tests it along with `HAVING`.
    fn deferred_filter(&self) -> Vec<Span> {
        let is_applied = |span: &Span| {
            self.query.stages.iter().any(|stage| match &stage.operation {
                Operation::Select(select) => applies(select, span),
                step => matches!(step, Operation::Join(_) | Operation::Pattern(_)),
            })
        };
        self.written.filter.iter().flat_map(parts).filter(|span| !is_applied(span)).collect()
    }

    /// The step whose condition decides whether a row comes out, if there is one and it is not `DISTINCT`.
    pub fn deciding_filter(&self) -> Option<usize> {
        let mut steps = self.query.stages.iter().enumerate().rev();
        let decided = steps.find_map(|(position, stage)| match &stage.operation {
            Operation::Select(select) if select.filter.is_empty() => None,
            Operation::Select(select) => {
                Some(self.written.distinct.is_none_or(|span| !applies(select, &span)).then_some(position))
            }
            Operation::Prev(_) | Operation::Output(_) => None,
            _ => Some(None),
        });
        decided.flatten()
    }
}

impl Case<'_> {
    /// One finding for each clause that the step applies, up to the first that stops the row.
    pub fn filters(&self, step: usize, select: &Select) -> Vec<Finding> {
        let (Some(sight), written) = (self.sight(step), self.of.written) else { return Vec::new() };
        if written.distinct.is_some_and(|span| applies(select, &span)) {
            return self.distinct(step, sight);
        }
        let own = |clause: &Option<_>| clause.iter().flat_map(parts).filter(|span| applies(select, span)).collect();
        self.clauses([own(&written.filter), own(&written.having)], sight, self.passed(step)).0
    }

    /// What these parts of `WHERE` and of `HAVING` made of a row, and whether it passed them all.
    fn clauses(&self, spans: [Vec<Span>; 2], sight: &Sight, went_on: bool) -> (Vec<Finding>, bool) {
        let mut findings = Vec::new();
        for (name, spans) in ["WHERE", "HAVING"].into_iter().zip(spans).filter(|(_, spans)| !spans.is_empty()) {
            let checks = self.of.checks(&spans, sight);
            let passes =
                went_on || (checks.len() == spans.len() && checks.iter().all(|check| check.value == Some(true)));
            let (verb, reason) =
                if passes { ("passed", because(&checks)) } else { ("did not pass", because_not(&checks)) };
            let summary = format!("{} {verb} {name}{reason}", self.of.row_at(sight.stamp));
            findings.push(Finding::new(name, Some(sight.stamp), &summary).with(checks));
            if !passes {
                return (findings, false);
            }
        }
        (findings, true)
    }

    /// What a named window's reader made of the newest row in its window.
    pub fn restriction(&self, step: usize) -> Option<Finding> {
        let (mut findings, passes) = self.clauses([self.of.deferred_filter(), Vec::new()], self.sight(step)?, false);
        let mut finding = findings.pop()?;
        if !passes {
            finding.step.summary += " The window holds it, and the aggregates leave it out.";
        }
        Some(finding)
    }

    /// `DISTINCT` tests `HAVING` as it looks for an equal row, in the window that is the step before.
    fn distinct(&self, step: usize, judged: &Sight) -> Vec<Finding> {
        let Some(sight) = judged.parent.as_deref() else { return Vec::new() };
        let is_window = |step: &Operation| matches!(step, Operation::Window(window) if !is_for_distinct(window));
        let has_window = self.of.query.stages.iter().any(|stage| is_window(&stage.operation));
        let filter = if has_window { Vec::new() } else { self.of.deferred_filter() };
        let having = self.of.written.having.iter().flat_map(parts).collect();
        let (mut findings, passes) = self.clauses([filter, having], sight, self.passed(step));
        let row = self.of.row_at(sight.stamp);
        let summary = if self.passed(step) {
            format!("{row} gave a row unlike any other in the window")
        } else {
            format!("{row} was dropped, since an earlier event in the window gave an equal row")
        };
        findings.extend(passes.then(|| Finding::new("DISTINCT", Some(sight.stamp), &summary)));
        findings
    }
}
