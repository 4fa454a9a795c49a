//! Lowers what every query does with its rows: `HAVING`, `DISTINCT`, the selected columns, `ALERT` and `OUTPUT`.

use eddyline_types::names::Name;
use eddyline_types::sets::distinct;
use eddyline_types::value::Type;

use super::bind::{Binder, Reading, Var};
use super::clauses::{Clauses, OutputClause};
use super::keep::Keeping;
use super::pipeline::Pipeline;
use super::{Compiled, Lowered, Purpose};
use crate::aggregates::{Family, Stat};
use crate::diagnostic::Span;
use crate::expr::Expr;
use crate::plan::{self, Condition, DebugInfo, Empties, Hold, Operation, OutputRule, Stage, hidden};
use crate::syntax::ast;

/// A query lowered as far as a stream of rows that has every variable of its clauses.
pub(super) struct Front {
    pub pipeline: Pipeline,
    /// What is left of `WHERE`.
    pub filter: Vec<Condition>,
    pub clauses: Clauses,
    /// The group's window, for `DISTINCT`.
    pub keeping: Keeping,
}

impl Binder<'_, '_> {
    pub fn finish(mut self, query: &ast::Query, front: Front, target: usize) -> Compiled<Lowered> {
        let Front { mut pipeline, mut filter, mut clauses, keeping } = front;
        clauses.selected.retain(|column| clauses.alert.is_none() || column.name != hidden::ALERT);
        let mut fills = self.fill(target, std::mem::take(&mut clauses.selected), query.span)?;
        let fields = &self.cx.catalog.entries[target].stream.fields;
        let is_content = |field: usize| ![hidden::START, hidden::MEMBERS].contains(&fields[field].name.text.as_str());
        let mut content: Vec<Expr> =
            fills.iter().filter(|(field, _)| is_content(*field)).map(|(_, expr)| expr.clone()).collect();

        let group = clauses.group.clone();
        if clauses.alert.is_none() && clauses.output_clause.is_none() && query.distinct.is_none() {
            clauses.group.clear();
        }
        let having = std::mem::take(&mut clauses.having);
        let needed = distinct(fills.iter().map(|(_, expr)| expr).chain(clauses.exprs()).cloned());
        // A batch gives one row for each group, which is distinct already.
        if let Some(span) = query.distinct.filter(|_| keeping.batch.is_none()) {
            let row = Condition::all(&having).into_iter().fold(Expr::List(content.clone()), Expr::only_if);
            pipeline.project(&filter, needed.iter().chain(keeping.keys()).chain([&row]).cloned());
            filter = vec![self.lower_distinct(row, &needed, &clauses.group, &keeping, span, &mut pipeline)];
        } else {
            let screen = Condition::all(&pipeline.conditions(&having));
            if let Some(Stage { operation: Operation::Window(window), .. }) = pipeline.stages.last_mut() {
                window.screen = screen.filter(|_| self.cx.purpose != Purpose::Explain);
            }
            filter.extend(having);
        }
        let clock = clauses.clocked.as_ref().map(|it| self.lower_clock(it, &filter, &needed, &group, &mut pipeline));
        if clock.is_none() {
            pipeline.project(&filter, needed.clone());
        }
        if pipeline.stages.is_empty() {
            let explained = pipeline.layout.iter().filter(|_| self.cx.purpose == Purpose::Explain).cloned();
            pipeline.select(&[], distinct(explained.chain(needed)));
        }

        if let Some(holds) = &clauses.alert {
            let follows_batches = keeping.batch.as_ref().is_some_and(|(keep, _)| keep.closes_by_time());
            let [raise, clear] = holds.each_ref().map(|(condition, us)| Hold {
                column: pipeline.at(&condition.test),
                span: condition.span,
                duration_us: *us,
            });
            let passed = &pipeline.layout[..clock.as_ref().map_or(pipeline.layout.len(), |clock| clock.width)];
            let alert = plan::Alert { group: pipeline.key(&clauses.group), raise, clear, follows_batches, clock };
            let state = self.var(Var::Made(hidden::ALERT), query.span);
            pipeline.push(Operation::Alert(alert), [passed, std::slice::from_ref(&state)].concat());
            content.push(state.clone());
            fills.push((self.cx.catalog.entries[target].field(&Name::plain(hidden::ALERT), Type::String), state));
        }
        if let Some(output_clause) = &clauses.output_clause {
            let rule = match output_clause {
                OutputClause::OnChange(Some(of)) => OutputRule::OnChange(vec![pipeline.at(of)]),
                OutputClause::OnChange(None) => OutputRule::OnChange(pipeline.key(&content)),
                OutputClause::CoolDown(us) if clauses.alert.is_some() => OutputRule::AlertCoolDown(*us),
                OutputClause::CoolDown(us) => OutputRule::CoolDown(*us),
                OutputClause::Debounce(us) => OutputRule::Debounce(*us),
            };
            pipeline.push(
                Operation::Output(plan::OutputControl { group: pipeline.key(&clauses.group), rule }),
                pipeline.layout.clone(),
            );
        }

        let fills: Vec<_> = fills.iter().map(|(field, expr)| (*field, pipeline.at(expr))).collect();
        let Pipeline { input, stages, layout, earlier } = pipeline;
        let debug_info = earlier.map(|earlier| {
            let layouts = earlier.into_iter().chain([layout]).collect();
            DebugInfo { terms: self.terms, layouts, group, fills: fills.clone() }
        });
        let name = self.cx.catalog.entries[target].stream.name.clone();
        let query = plan::Query {
            name,
            span: query.span,
            target,
            input,
            subqueries: self.subqueries,
            stages: stages,
            layout: None,
            debug_info,
        };
        Ok(Lowered { query, fills })
    }

    /// Every event takes its place in a second window with the row that it gave, if any. Gives the test that no other
    /// event there gave an equal one.
    fn lower_distinct(
        &mut self,
        row: Expr,
        needed: &[Expr],
        group: &[Expr],
        keeping: &Keeping,
        span: Span,
        pipeline: &mut Pipeline,
    ) -> Condition {
        if keeping.is_endless() {
            self.warn_endless(span, "`DISTINCT` remembers every row");
        }
        let is_new = self.var(Var::Made("is new"), span);
        let (accumulations, read) =
            pipeline.accumulations(&[(is_new.clone(), Reading::of(Family::Distinct, Stat::IsNew, vec![row]))]);
        let (keep, group) = keeping.lower(group, pipeline);
        let carried = pipeline.key(needed);
        let window = plan::Window {
            group,
            keep,
            reports_losses: false,
            empties: Empties::Never,
            carried,
            accumulations,
            properties: Vec::new(),
            screen: None,
        };
        pipeline.push(Operation::Window(window), [needed, &read].concat());
        Condition { test: is_new, span: span }
    }
}
