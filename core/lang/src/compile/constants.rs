//! The values that must be known before a run: counts, durations and the like.

use eddyline_types::time;
use eddyline_types::value::Value;

use super::bind::Binder;
use super::{Compiled, Compiler};
use crate::Diagnostic;
use crate::expr::Env;
use crate::plan::Calendar;
use crate::syntax::ast;

impl<'a> Compiler<'a> {
    /// The value of an expression that reads no field.
    pub(super) fn constant(&mut self, expr: &'a ast::Expr) -> Compiled<Value> {
        let mut binder = Binder::new(self, &[], &[], None)?;
        let bound = binder.bind(expr)?.expr;
        if !bound.columns().is_empty() || bound.has_lookup() {
            return Err(Diagnostic::error(expr.span, "this must be a constant or come from parameters"));
        }
        Ok(bound.eval(&Vec::new(), &Env::new(&self.zone)))
    }

    /// A length of time of at least `least_us`.
    pub(super) fn duration(&mut self, expr: &'a ast::Expr, least_us: i64) -> Compiled<i64> {
        let error = |message: String| Diagnostic::error(expr.span, message);
        match self.constant(expr)? {
            Value::Interval(us) if us > time::LONGEST => Err(error("a duration can be at most 100 years".into())),
            Value::Interval(us) if us >= least_us => Ok(us),
            Value::Interval(_) if least_us == 0 => Err(error("this duration cannot be negative".into())),
            Value::Interval(_) => Err(error("this duration must be more than zero".into())),
            other => {
                Err(error(format!("this is `{other}`, and not a duration")).with_help("add a unit such as `SECONDS`"))
            }
        }
    }

    /// Each `TICK`, as [`Plan::ticks`](crate::plan::Plan::ticks) lists it.
    pub(super) fn ticks(&mut self) -> Compiled<Vec<(usize, Calendar)>> {
        let mut ticks = Vec::new();
        for stream in 0..self.catalog.entries.len() {
            if let Some(ast::StreamKind::Tick(period)) = self.catalog.entries[stream].declared {
                ticks.push((stream, Calendar::every(self.duration(period, 1)?, &self.zone)));
            }
        }
        Ok(ticks)
    }

    /// A whole number of at least `least`.
    pub(super) fn count(&mut self, expr: &'a ast::Expr, least: u64) -> Compiled<u64> {
        let value = self.constant(expr)?;
        let is_count =
            |x: &f64| x.fract() == 0.0 && *x >= least as f64 && matches!(value, Value::Int(_) | Value::Float(_));
        let wrong = || {
            Diagnostic::error(expr.span, format!("this must be a whole number from {least} up, and it is `{value}`"))
        };
        value.as_f64().filter(is_count).map(|x| x as u64).ok_or_else(wrong)
    }
}
