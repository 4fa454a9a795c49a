//! Binds calls: scalar functions, aggregates, `prev`, and window properties such as `is_full()`.

use std::ops::RangeInclusive;

use eddyline_exact::Unit;
use eddyline_types::value::{Type, Value};

use super::Compiled;
use super::bind::{AggregateCall, Binder, Typed, Var, as_number, as_truth};
use crate::aggregates::{AGGREGATES, Definition, Family, Stat};
use crate::diagnostic::Span;
use crate::expr::functions::TRUNCATIONS;
use crate::expr::{Arithmetic, Expr, Function};
use crate::plan::StreamKind;
use crate::plan::WindowProperty;
use crate::syntax::ast::{self, Call, ExprKind};
use crate::{Diagnostic, catalogue};

impl AggregateCall {
    pub fn of(family: Family, stat: Stat, args: Vec<Expr>) -> AggregateCall {
        AggregateCall { family, args, units: [Unit::One; 2], setting: None, stat }
    }

    /// Adds the first or the second argument.
    fn push(&mut self, mut arg: Typed, span: Span) -> Compiled<()> {
        if self.family.takes_numbers() {
            arg = as_number(arg, span)?;
            if matches!(arg.kind, Type::Timestamp | Type::Interval) {
                self.units[self.args.len()] = Unit::Micros;
            }
        }
        self.args.push(arg.expr);
        Ok(())
    }
}

/// `parameters` is shown in the help line of the error.
pub(super) fn check_arity(call: &Call, arity: &RangeInclusive<usize>, parameters: &str, span: Span) -> Compiled<()> {
    if arity.contains(&call.args.len()) {
        return Ok(());
    }
    let name = call.name.text().to_lowercase();
    let error = Diagnostic::error(
        span,
        format!("`{name}` cannot take {} argument{}", call.args.len(), if call.args.len() == 1 { "" } else { "s" }),
    );
    Err(error.with_help(match name.as_str() {
        "min" if call.args.len() > 1 => "for the smallest of several values, use `least`".into(),
        "max" if call.args.len() > 1 => "for the largest of several values, use `greatest`".into(),
        _ => format!("write `{name}({parameters})`"),
    }))
}

/// An unknown unit would make every result null.
fn check_truncation(unit: &ast::Expr) -> Compiled<()> {
    match &unit.kind {
        ExprKind::Literal(Value::Text(text)) if !TRUNCATIONS.iter().any(|known| text.eq_ignore_ascii_case(known)) => {
            Err(Diagnostic::error(unit.span, "`date_trunc` has no such unit").suggesting(text, TRUNCATIONS))
        }
        _ => Ok(()),
    }
}

impl<'a> Binder<'_, 'a> {
    pub fn call(&mut self, call: &'a Call, span: Span) -> Compiled<Typed> {
        let name = call.name.text().to_lowercase();
        if call.distinct && name != "count" {
            return Err(Diagnostic::error(span, "only `count` takes `DISTINCT`"));
        }
        if call.order.is_some() && name != "collect" {
            return Err(Diagnostic::error(span, "only `collect` takes `ORDER BY`"));
        }
        let supplied = self.supplied_call(&name, call, span)?;
        if call.filter.is_some() && (supplied.is_some() || AGGREGATES.iter().all(|it| it.name != name)) {
            return Err(Diagnostic::error(span, "only a built-in aggregate takes `FILTER`"));
        }
        if let Some(supplied) = supplied {
            return Ok(supplied);
        }
        if let Some(function) = Function::named(&name) {
            check_arity(call, &function.arity, function.parameters, span)?;
            let applied = self.apply(function, call.args.iter())?;
            return if name == "date_trunc" { check_truncation(&call.args[0]).map(|()| applied) } else { Ok(applied) };
        }
        if let Some(definition) = AGGREGATES.iter().find(|definition| definition.name == name) {
            check_arity(call, &definition.arity, definition.parameters, span)?;
            return self.aggregate(definition, call, span);
        }
        let (property, kind) = match name.as_str() {
            "prev" => return check_arity(call, &(1..=2), "x[, n]", span).and_then(|()| self.prev(call, span)),
            "is_full" => (WindowProperty::Full, Type::Boolean),
            "window_start" => (WindowProperty::Start, Type::Timestamp),
            "window_end" => (WindowProperty::End, Type::Timestamp),
            _ => return Err(unknown_function(call, &name, self.cx.functions.names())),
        };
        check_arity(call, &(0..=0), "", span)?;
        Ok(self.var(Var::WindowProperty(property), span).typed(kind))
    }

    fn prev(&mut self, call: &'a Call, span: Span) -> Compiled<Typed> {
        let arg = self.bind_row(&call.args[0], "`prev`")?;
        if self.uses_prev(&arg.expr).is_some() {
            return Err(Diagnostic::error(span, "`prev` cannot stand in `prev`").with_help("use `prev(x, 2)`"));
        }
        let lag = call.args.get(1).map_or(Ok(1), |lag| self.cx.count(lag, 1))?;
        if lag > self.cx.options.limits.rows {
            let error =
                Diagnostic::error(span, format!("this would hold more than {} rows", self.cx.options.limits.rows));
            return Err(error.with_help("look less far back, or raise `--limit rows=N`"));
        }
        Ok(self.var(Var::Prev(arg.expr, lag), span).typed(arg.kind))
    }

    fn aggregate(&mut self, definition: &Definition, call: &'a Call, span: Span) -> Compiled<Typed> {
        let first = &call.args[0];
        if let (ExprKind::Star(of), "count", false) = (&first.kind, definition.name, call.distinct) {
            let reading = match of {
                Some(label) => {
                    AggregateCall::of(Family::Count, Stat::Count, vec![self.present(self.expect_source(label)?)])
                }
                None => AggregateCall::of(Family::Rows, Stat::Only, Vec::new()),
            };
            return Ok(self.filtered(reading, call, span)?.typed(Type::Integer));
        }
        let arg = self.bind_row(first, "another aggregate")?;
        if definition.stat == Stat::Probability
            || (definition.name == "expected" && (call.args.len() > 1 || arg.kind == Type::Boolean))
        {
            return self.probability(as_truth(arg, first.span)?, call, span);
        }
        let mut reading = AggregateCall::of(
            if call.distinct { Family::Distinct } else { definition.family },
            definition.stat,
            Vec::new(),
        );
        let kind = reading.family.kind(reading.stat, arg.kind);
        if matches!(reading.family, Family::Min | Family::Max) && self.is_declared_text(&arg.expr) {
            reading.stat = Stat::AsText;
        }
        reading.push(arg, first.span)?;
        self.further_arguments(&mut reading, call, span)?;
        let value = self.filtered(reading, call, span)?;
        let root = Function::named("sqrt").filter(|_| definition.name.starts_with("stddev"));
        Ok(match root {
            Some(root) => Expr::Call(root, vec![value]).typed(kind),
            None => value.typed(kind),
        })
    }

    /// The variable for an aggregate, under the call's `FILTER` if it has one.
    fn filtered(&mut self, mut reading: AggregateCall, call: &'a Call, span: Span) -> Compiled<Expr> {
        if let Some(filter) = &call.filter {
            let bound = self.bind_row(filter, "`FILTER`")?;
            reading.restrict(&self.condition(bound, filter.span)?);
        }
        Ok(self.var(Var::Aggregate(reading), span))
    }

    /// The time of the row that an aggregate's argument comes from. A joined row has that of its newest event.
    fn time_of(&mut self, arg: &Expr, span: Span) -> Expr {
        if self.is_join {
            // A table's rows have the time at which they were loaded, which a replay after a late event may not have reached.
            let is_stream = |source: &usize| self.entry(*source).stream.kind != StreamKind::Table;
            let streams: Vec<usize> = (0..self.sources.len()).filter(is_stream).collect();
            let times = streams.into_iter().map(|source| self.time(source, span)).collect();
            return Expr::Call(Function::named("greatest").expect("it is built in"), times);
        }
        let vars = arg.columns().into_iter().map(|var| &self.vars[var].0);
        let source = vars.filter_map(|var| if let Var::Source(source, _) = var { Some(*source) } else { None }).min();
        self.time(source.unwrap_or(0), span)
    }

    fn further_arguments(&mut self, reading: &mut AggregateCall, call: &'a Call, span: Span) -> Compiled<()> {
        match (reading.family, call.args.get(1), &call.order) {
            (Family::Percentile, None, _) => reading.setting = Some(Expr::literal(0.5)),
            (Family::Percentile, Some(share), _) => {
                if !self.cx.constant(share)?.as_f64().is_some_and(|share| (0.0..=1.0).contains(&share)) {
                    let error = Diagnostic::error(share.span, "a percentile's share must be from 0 to 1");
                    return Err(error.with_help("the 95th percentile is `percentile(x, 0.95)`"));
                }
                reading.setting = Some(self.bind(share)?.expr);
            }
            (Family::Collect, _, Some((order, descending))) => {
                reading.args.push(self.bind_row(order, "another aggregate")?.expr);
                reading.stat = if *descending { Stat::Descending } else { Stat::Ascending };
            }
            (Family::Shape, Some(shape), _) => reading.setting = Some(Expr::literal(self.shape(shape)?)),
            (Family::TimeAvg | Family::Ewma | Family::Anomaly | Family::Forecast, duration, _) => {
                // It is a literal even if a parameter gives it, because the state depends on it.
                let duration = duration.map(|duration| self.cx.duration(duration, 1)).transpose()?;
                reading.setting = duration.map(|us| Expr::literal(Value::Interval(us)));
                let time = self.time_of(&reading.args[0], span);
                reading.args.push(time);
            }
            (_, Some(second), _) => reading.push(self.bind_row(second, "another aggregate")?, second.span)?,
            (_, None, _) => {}
        }
        Ok(())
    }

    /// The second argument of `shape_distance`, as a list of floats.
    fn shape(&mut self, written: &'a ast::Expr) -> Compiled<Value> {
        const LENGTHS: RangeInclusive<usize> = 2..=1000;
        let numbers = match self.cx.constant(written)? {
            Value::List(items) if LENGTHS.contains(&items.len()) => {
                items.iter().map(|item| item.as_f64().map(Value::Float)).collect()
            }
            _ => None,
        };
        numbers.map(Value::List).ok_or_else(|| {
            let message = format!("a shape is a list of {} to {} numbers", LENGTHS.start(), LENGTHS.end());
            Diagnostic::error(written.span, message).with_help("write it oldest first, as in `[0, 5, 9, 4]`")
        })
    }

    fn probability(&mut self, condition: Expr, call: &'a Call, span: Span) -> Compiled<Typed> {
        let share = self.filtered(AggregateCall::of(Family::Count, Stat::Probability, vec![condition]), call, span)?;
        let Some(trials) = call.args.get(1) else { return Ok(share.typed(Type::Float)) };
        let trials = as_number(self.bind(trials)?, trials.span)?;
        let kind = Arithmetic::Multiply.kind(Type::Float, trials.kind);
        Ok(Expr::Arithmetic(Arithmetic::Multiply, share.into(), trials.expr.into()).typed(kind))
    }
}

fn unknown_function<'n>(call: &Call, name: &str, declared: impl Iterator<Item = &'n str>) -> Diagnostic {
    let elsewhere = [
        ("mean", "avg"),
        ("average", "avg"),
        ("lag", "prev"),
        ("std", "stddev"),
        ("stdev", "stddev"),
        ("array_agg", "collect"),
        ("date_format", "format_time"),
        ("strftime", "format_time"),
        ("printf", "format"),
        ("predict", "forecast"),
        ("predict_linear", "forecast"),
    ];
    let ours = elsewhere.into_iter().find(|(other, _)| *other == name).map(|(_, ours)| ours);
    let error = Diagnostic::error(call.name.span, format!("there is no function `{}`", call.name.text()));
    match ours.or_else(|| {
        eddyline_types::names::near_miss(
            name,
            catalogue::functions().map(|entry| -> &str { entry.name }).chain(declared),
        )
    }) {
        Some(meant) => error.with_help(format!("did you mean `{meant}`?")),
        None if ["next", "classifier", "match_number"].contains(&name) => {
            error.with_help("it belongs in `MATCH_RECOGNIZE`")
        }
        None if name == "now" => error.with_help("rules run on event time, which is `_time`"),
        None => error,
    }
}
