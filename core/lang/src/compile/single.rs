//! Lowers the source of a query over one stream. The stages are `EXPIRE AFTER`, `prev`, then `WHERE`, then the window.
//!
//! `prev` comes first because it looks at the previous event whether or not that passed `WHERE`.

use eddyline_types::sets::distinct;

use super::Compiled;
use super::bind::{AggregateCall, Binder, Var};
use super::clauses::Clauses;
use super::finish::LoweredSources;
use super::keep::BoundKeep;
use super::pipeline::Pipeline;
use crate::Diagnostic;
use crate::aggregates::{Family, Stat};
use crate::expr::{Comparison, Expr};
use crate::plan::{self, Condition, Empties, Keep, Operation, WindowProperty};
use crate::syntax::ast;

impl<'a> Binder<'_, 'a> {
    pub fn single(&mut self, query: &'a ast::Query) -> Compiled<LoweredSources> {
        let mut clauses = self.clauses(query)?;
        let mut filter = self.conditions(query.filter.as_ref(), Some("`WHERE`"))?;
        let mut bound_keep = self.bind_keep(0, &query.sources[0].keeps)?;
        let aggregates = clauses.exprs().any(|expr| self.is_aggregated(expr));
        let reports = aggregates || bound_keep.batch.is_some();
        self.check_window(&mut bound_keep)?;
        self.warn_of_no_effect(query, &clauses, &bound_keep, reports);
        let members = self.members(0);
        self.track_members(members, reports, &mut clauses);

        // A named window holds its rows whatever a reader's `WHERE` says. So the filter cannot run before the window.
        // It moves into each aggregate, or if there are none, after the window.
        let mut readings = self.aggregate_calls();
        if self.entry(0).keeps().is_some() {
            match Condition::all(&filter) {
                Some(passes) if aggregates => readings.iter_mut().for_each(|(_, reading)| reading.restrict(&passes)),
                _ => clauses.having = [filter.clone(), clauses.having].concat(),
            }
            filter.clear();
        }

        let mut pipeline = Pipeline::new(self);
        if let Some(after_us) = clauses.expiry_us {
            self.check_expiry(query, after_us, &clauses.group, &bound_keep)?;
        }
        pipeline.expire(&clauses.group, clauses.expiry_us);
        self.lower_prev(&clauses.group, &mut pipeline);
        if reports {
            self.lower_window(&clauses, &filter, &bound_keep, &readings, &mut pipeline);
            filter.clear();
        }
        Ok(LoweredSources { pipeline, filter, clauses, bound_keep })
    }

    pub fn check_window(&mut self, bound_keep: &mut BoundKeep) -> Compiled<()> {
        // `is_full()` must know whether the previous batch was empty, but a tumbling window forgets a group when its
        // batch closes. A hopping window whose period equals its length gives the same batches, and remembers.
        if let Some((keep, _)) = &mut bound_keep.batch
            && let Keep::Clock(calendar) = keep
            && let Some(length) = calendar.length()
            && self.vars.iter().any(|(var, _)| *var == Var::WindowProperty(WindowProperty::Full))
        {
            *keep = Keep::Hop { length, period: calendar.clone() };
        }
        let batch = bound_keep.batch.as_ref().map(|(keep, _)| keep);
        for (var, span) in self.vars.clone() {
            let (message, help) = match var {
                Var::WindowProperty(WindowProperty::Full) if bound_keep.is_unbounded() => {
                    ("this window is never full", "add `KEEP n ROWS` or `KEEP d`")
                }
                Var::WindowProperty(WindowProperty::Full) if matches!(batch, Some(Keep::Clock(_))) => {
                    ("calendar batches differ in length, so none counts as full", "test `count(*)` or `first(_time)`")
                }
                Var::WindowProperty(WindowProperty::Start | WindowProperty::End) if batch.is_none() => {
                    ("only a batch has a start and an end", "use `KEEP EVERY`, or `first(_time)` and `last(_time)`")
                }
                Var::Aggregate(reading) if reading.family.grows() && bound_keep.is_unbounded() => {
                    self.warn_unbounded(span, "this aggregate holds every value");
                    continue;
                }
                Var::Aggregate(reading) if reading.family.learns() && !bound_keep.is_unbounded() => {
                    let warning = Diagnostic::warning(span, "this learns only from the rows that the window holds");
                    self.cx.warn(warning.with_help("to learn from all of them, put it in a query with no `KEEP`"));
                    continue;
                }
                _ => continue,
            };
            return Err(Diagnostic::error(span, message).with_help(help));
        }
        Ok(())
    }

    /// Warns of clauses that look as if they did something, but do not.
    fn warn_of_no_effect(&mut self, query: &ast::Query, clauses: &Clauses, bound_keep: &BoundKeep, reports: bool) {
        if let Some(keep) = query.sources[0].keeps.first().filter(|_| !reports && query.distinct.is_none()) {
            let warning = Diagnostic::warning(keep.span, "no aggregate reads this window, so it has no effect");
            self.cx.warn(warning.with_help("for a condition that must last, use `ALERT WHEN … FOR 5 MINUTES`"));
        }
        for condition in &clauses.having {
            if let Expr::Compare(Comparison::Equal, left, right) = &condition.test
                && let Expr::Column(var) = **left
                && matches!(&self.vars[var].0, Var::Aggregate(reading) if reading.family == Family::Rows)
                && **right == Expr::literal(0)
                && self.entry(0).keeps().is_none()
                && !bound_keep.fills
                && !(clauses.outputs_on_change() && bound_keep.batch.is_none())
            {
                let warning = Diagnostic::warning(condition.span, "`HAVING` never sees an empty window");
                self.cx.warn(warning.with_help("to notice silence, use `KEEP d … ALERT WHEN count(*) = 0`"));
            }
        }
    }

    /// Selects `_members`, the input events behind a result: those of the row or of its window, and those of the rows
    /// that `prev` reads.
    pub fn track_members(&mut self, own: Option<Expr>, reports: bool, clauses: &mut Clauses) {
        let Some(own) = own else { return };
        let lags = distinct(self.prevs().into_iter().map(|(_, (_, lag))| lag));
        let mut vars: Vec<Var> = lags.into_iter().map(|lag| Var::Prev(own.clone(), lag)).collect();
        vars.extend(
            reports.then(|| Var::Aggregate(AggregateCall::of(Family::Collect, Stat::Ascending, vec![own.clone()]))),
        );
        let span = self.sources[0].0.span;
        let lists = vars.into_iter().map(|var| self.var(var, span)).chain((!reports).then_some(own));
        clauses.select_members(lists.collect());
    }

    pub fn lower_prev(&self, group: &[Expr], pipeline: &mut Pipeline) {
        let prevs = self.prevs();
        if prevs.is_empty() {
            return;
        }
        pipeline.extend(group.iter().cloned().chain(prevs.iter().map(|(_, (arg, _))| arg.clone())));
        let lags = prevs.iter().map(|(_, (arg, lag))| (pipeline.at(arg), *lag)).collect();
        let layout = pipeline.layout.iter().cloned().chain(prevs.into_iter().map(|(var, _)| var)).collect();
        pipeline.push(Operation::Prev(plan::Prev { group: pipeline.key(group), lags }), layout);
    }

    pub fn lower_window(
        &self,
        clauses: &Clauses,
        filter: &[Condition],
        bound_keep: &BoundKeep,
        readings: &[(Expr, AggregateCall)],
        pipeline: &mut Pipeline,
    ) {
        let carried = self.row_vars(clauses.exprs().chain(bound_keep.keys()));
        let args = readings.iter().flat_map(|(_, reading)| &reading.args);
        pipeline.project(filter, clauses.group.iter().chain(bound_keep.keys()).chain(args).chain(&carried).cloned());

        let (keep, group) = bound_keep.lower(&clauses.group, pipeline);
        let (accumulations, read) = pipeline.accumulations(readings);
        let (property_vars, properties): (Vec<_>, _) = self
            .vars_of(|var| if let Var::WindowProperty(property) = var { Some(*property) } else { None })
            .into_iter()
            .unzip();
        let reports_losses = match &keep {
            Keep::Sliding(_) if clauses.alert.is_some() => !bound_keep.is_unbounded(),
            Keep::Sliding(retention) => clauses.outputs_on_change() && retention.loses_rows_without_input(&group),
            _ => false,
        };
        let window = plan::Window {
            group,
            empties: if bound_keep.fills && clauses.alert.is_none() {
                Empties::Filled
            } else {
                self.empties(clauses, &keep)
            },
            keep,
            reports_losses,
            carried: pipeline.key(&carried),
            accumulations,
            properties,
            screen: None,
        };
        pipeline.push(Operation::Window(window), [carried, read, property_vars].concat());
    }

    fn empties(&self, clauses: &Clauses, keep: &Keep) -> Empties {
        let (Some([(raise, _), (clear, _)]), Some(_)) = (&clauses.alert, keep.calendar()) else {
            return Empties::Never;
        };
        // A second empty batch gives the same row as the first, unless the row reads something that can change without
        // an event: the clock, a parameter, a subquery or the batch's bounds.
        let mut differs = clauses.clock_exprs.is_some();
        for expr in clauses.exprs() {
            expr.walk(&mut |part| differs |= matches!(part, Expr::Parameter(..) | Expr::Lookup(..)));
            differs |= self
                .uses(expr, |var| matches!(var, Var::WindowProperty(WindowProperty::Start | WindowProperty::End)))
                .is_some();
        }
        // Repeating a row can change the alert only if the row meets both conditions, which needs a `CLEAR WHEN`.
        let may_flap = clear.test != Expr::Not(raise.test.clone().into());
        if differs || may_flap { Empties::All } else { Empties::First }
    }
}

impl AggregateCall {
    /// Makes the aggregate skip the rows that fail a condition, by making its argument null for them.
    pub fn restrict(&mut self, passes: &Expr) {
        if self.family == Family::Rows {
            *self = AggregateCall::of(Family::Count, Stat::Count, vec![Expr::literal(true)]);
        }
        self.args[0] = self.args[0].clone().only_if(passes.clone());
    }
}
