//! `_time` in an alert's condition, where it means the current time and not the time of an event.
//!
//! `ALERT WHEN _time > due` can become true without an event, so the alert must be able to evaluate it again later. The
//! conditions are therefore bound with a variable for the clock, and set aside as [`ClockExprs`]. The rest of the query
//! is lowered with the event's time in that variable's place, so only the alert stage knows of the clock.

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
pub(super) struct ClockExprs(Vec<Expr>);

impl Binder<'_, '_> {
    /// Binds an alert's conditions with `bind`. In the conditions that are returned, the event's time replaces the
    /// clock.
    pub fn with_clock(
        &mut self,
        bind: impl FnOnce(&mut Self) -> Compiled<Holds>,
    ) -> Compiled<(Holds, Option<ClockExprs>)> {
        self.clock_aliases = Some(Vec::new());
        let mut holds = bind(self)?;
        let mut exprs = self.clock_aliases.take().unwrap_or_default();
        exprs.retain(|alias| holds.iter().any(|(condition, _)| condition.test.contains(alias)));
        exprs.extend(holds.iter().map(|(condition, _)| condition.test.clone()));
        exprs.retain(|expr| self.uses(expr, |var| matches!(var, Var::Clock(_))).is_some());
        holds.iter_mut().for_each(|(condition, _)| condition.test = self.with_event_time(&condition.test));
        Ok((holds, (!exprs.is_empty()).then(|| ClockExprs(distinct(exprs)))))
    }

    /// The variable for the clock. `event_time` is what `_time` would mean in any other clause.
    pub fn clock(&mut self, event_time: Compiled<Typed>, span: Span) -> Compiled<Typed> {
        // In a join, a bare `_time` is ambiguous as an event's time. As the clock it is not, so it is no error here.
        let event_time = match event_time {
            Err(_) if self.sources.len() > 1 => self.time(0, span),
            other => other?.expr,
        };
        Ok(self.var(Var::Clock(event_time), span).typed(Type::Timestamp))
    }

    /// Records an alias that an alert's condition reads. A plain renaming, `_time AS t`, means the event's time.
    pub fn clock_alias(&mut self, alias: Typed, first_term: usize) -> Typed {
        if matches!(alias.expr, Expr::Column(_)) {
            let [event_time] = self.use_event_time([alias], first_term);
            return event_time;
        }
        self.clock_aliases.iter_mut().for_each(|aliases| aliases.push(alias.expr.clone()));
        alias
    }

    /// Adjusts the sides of a comparison. If they read `prev(_time)` or `_start`, then `_time` means the event's time.
    /// Otherwise a gap such as `_time - prev(_time)` would keep growing as the clock runs.
    pub fn clock_sides(&mut self, sides: [Typed; 2], first_term: usize) -> [Typed; 2] {
        let is_time = |var: &Var| matches!(var, Var::Source(_, Origin::Time));
        let starts_span = |var: &Var| match var {
            Var::Prev(arg, _) => self.uses(arg, is_time).is_some(),
            Var::Source(_, Origin::Field(name)) => name.text == hidden::START,
            other => *other == Var::Generated(hidden::START),
        };
        let is_span = self.clock_aliases.is_some() && sides.iter().any(|it| self.uses(&it.expr, starts_span).is_some());
        if is_span { self.use_event_time(sides, first_term) } else { sides }
    }

    /// Replaces the clock by the event's time in these expressions, and in the terms recorded from `first_term` on.
    fn use_event_time<const N: usize>(&mut self, bound: [Typed; N], first_term: usize) -> [Typed; N] {
        for term in first_term..self.terms.len() {
            self.terms[term].1 = self.with_event_time(&self.terms[term].1);
        }
        bound.map(|bound| self.with_event_time(&bound.expr).typed(bound.kind))
    }

    fn with_event_time(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.substitute(&|var| if let Var::Clock(time) = &self.vars[var].0 { Some(time.clone()) } else { None });
        expr
    }

    /// Adds the stage before the alert. It keeps the rows that meet `filter`, and gives the `needed` columns followed
    /// by those that the alert needs to evaluate its conditions again.
    pub fn lower_clock(
        &self,
        ClockExprs(exprs): &ClockExprs,
        filter: &[Condition],
        needed: &[Expr],
        group: &[Expr],
        pipeline: &mut Pipeline,
    ) -> plan::Clock {
        let passed = pipeline.projection(needed.iter().cloned());
        let is_clock = |var: &Expr| self.with_event_time(var) != *var;
        let (clock, operands): (Vec<_>, Vec<_>) =
            Expr::List(exprs.clone()).columns().into_iter().map(Expr::Column).partition(is_clock);
        let layout = distinct(passed.iter().chain(&operands).chain(&clock).cloned());
        pipeline.select(filter, layout.iter().map(|column| self.with_event_time(column)).collect());
        pipeline.layout = layout;

        let derive = |(column, passed): (usize, &Expr)| {
            // If the target has a schema, the selected value may be wrapped in a cast to the declared type.
            let (value, to) = match passed {
                Expr::Cast(inner, to) => (Some(&**inner), *to),
                _ => (None, Type::Any),
            };
            let find = |value: &Expr| exprs.iter().find(|expr| self.with_event_time(expr) == *value).cloned();
            let expr = find(passed).or_else(|| Some(Expr::Cast(find(value?)?.into(), to)))?;
            (!group.contains(passed)).then(|| (column, pipeline.local(&expr)))
        };
        let derived = passed.iter().enumerate().filter_map(derive).collect();
        plan::Clock { column: pipeline.at(&clock[0]), derived, width: passed.len() }
    }
}
