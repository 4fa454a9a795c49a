//! `_time` in an alert's condition, where it is the clock and not the time of an event.
//!
//! The conditions are bound with a variable for the clock, and kept aside as [`Clocked`]. The query is lowered with the
//! event's time in its place, so no step before the alert knows of it.

use eddyline_types::sets::distinct;
use eddyline_types::value::Type;

use super::Compiled;
use super::bind::{Binder, Typed, Var};
use super::clauses::Holds;
use super::pipeline::Pipeline;
use crate::diagnostic::Span;
use crate::expr::Expr;
use crate::plan::{self, Condition, Origin, hidden};

/// The expressions that read the clock: an alert's conditions, and the selected aliases within them.
pub(super) struct Clocked(Vec<Expr>);

impl Binder<'_, '_> {
    /// Binds an alert's conditions with `bind`. They come back with the event's time for the clock.
    pub fn with_clock(
        &mut self,
        bind: impl FnOnce(&mut Self) -> Compiled<Holds>,
    ) -> Compiled<(Holds, Option<Clocked>)> {
        self.clock_aliases = Some(Vec::new());
        let mut holds = bind(self)?;
        let mut exprs = self.clock_aliases.take().unwrap_or_default();
        exprs.retain(|alias| holds.iter().any(|(condition, _)| condition.test.contains(alias)));
        exprs.extend(holds.iter().map(|(condition, _)| condition.test.clone()));
        exprs.retain(|expr| self.uses(expr, |var| matches!(var, Var::Clock(_))).is_some());
        holds.iter_mut().for_each(|(condition, _)| condition.test = self.at_event(&condition.test));
        Ok((holds, (!exprs.is_empty()).then(|| Clocked(distinct(exprs)))))
    }

    /// The clock, given what `_time` would be in any other clause.
    pub fn clock(&mut self, event_time: Compiled<Typed>, span: Span) -> Compiled<Typed> {
        // A join has several times, and one clock.
        let event_time = match event_time {
            Err(_) if self.sources.len() > 1 => self.time(0, span),
            other => other?.expr,
        };
        Ok(self.var(Var::Clock(event_time), span).typed(Type::Timestamp))
    }

    /// Notes an alias that a condition reads. One that only names `_time` is the event's time, as it is in the row.
    pub fn clock_alias(&mut self, alias: Typed, first_term: usize) -> Typed {
        if matches!(alias.expr, Expr::Column(_)) {
            let [event_time] = self.stop_clock([alias], first_term);
            return event_time;
        }
        self.clock_aliases.iter_mut().for_each(|aliases| aliases.push(alias.expr.clone()));
        alias
    }

    /// The sides of a comparison. Beside `prev(_time)` or `_start`, `_time` is the other end of a span between events.
    pub fn clock_sides(&mut self, sides: [Typed; 2], first_term: usize) -> [Typed; 2] {
        let is_time = |var: &Var| matches!(var, Var::Source(_, Origin::Time));
        let starts_span = |var: &Var| match var {
            Var::Prev(arg, _) => self.uses(arg, is_time).is_some(),
            Var::Source(_, Origin::Field(name)) => name.text == hidden::START,
            other => *other == Var::Made(hidden::START),
        };
        let is_span = self.clock_aliases.is_some() && sides.iter().any(|it| self.uses(&it.expr, starts_span).is_some());
        if is_span { self.stop_clock(sides, first_term) } else { sides }
    }

    /// Puts the event's time for the clock in these expressions, and in the terms that were noted for them.
    fn stop_clock<const N: usize>(&mut self, bound: [Typed; N], first_term: usize) -> [Typed; N] {
        for term in first_term..self.terms.len() {
            self.terms[term].1 = self.at_event(&self.terms[term].1);
        }
        bound.map(|bound| self.at_event(&bound.expr).typed(bound.kind))
    }

    fn at_event(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.substitute(&|var| if let Var::Clock(time) = &self.vars[var].0 { Some(time.clone()) } else { None });
        expr
    }

    /// Gives the alert the rows that meet `filter`: the `needed` columns, then what else it takes to judge them again.
    pub fn lower_clock(
        &self,
        Clocked(exprs): &Clocked,
        filter: &[Condition],
        needed: &[Expr],
        group: &[Expr],
        pipeline: &mut Pipeline,
    ) -> plan::Clock {
        let passed = pipeline.projection(needed.iter().cloned());
        let is_clock = |var: &Expr| self.at_event(var) != *var;
        let (clock, operands): (Vec<_>, Vec<_>) =
            Expr::List(exprs.clone()).columns().into_iter().map(Expr::Column).partition(is_clock);
        let layout = distinct(passed.iter().chain(&operands).chain(&clock).cloned());
        pipeline.select(filter, layout.iter().map(|column| self.at_event(column)).collect());
        pipeline.layout = layout;

        let derive = |(column, passed): (usize, &Expr)| {
            // A declared stream casts what it is given.
            let (value, to) = match passed {
                Expr::Cast(inner, to) => (Some(&**inner), *to),
                _ => (None, Type::Any),
            };
            let find = |value: &Expr| exprs.iter().find(|expr| self.at_event(expr) == *value).cloned();
            let expr = find(passed).or_else(|| Some(Expr::Cast(find(value?)?.into(), to)))?;
            (!group.contains(passed)).then(|| (column, pipeline.local(&expr)))
        };
        let derived = passed.iter().enumerate().filter_map(derive).collect();
        plan::Clock { column: pipeline.at(&clock[0]), derived, width: passed.len() }
    }
}
