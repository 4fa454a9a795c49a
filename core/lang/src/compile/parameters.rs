//! `CREATE PARAMETER`, and the values that options put in place of the defaults.

use eddyline_types::value::{Type, Value};
use eddyline_types::{names, time};

use super::catalog::declared_twice;
use super::{Compiled, Compiler};
use crate::Diagnostic;
use crate::expr::{Env, cast};
use crate::interface::Parameter;
use crate::syntax::ast::{self, Statement};

impl<'a> Compiler<'a> {
    pub(super) fn declare_parameters(&mut self, statements: &'a [Statement]) -> Compiled<()> {
        for statement in statements {
            let Statement::Parameter { name, default, range } = statement else { continue };
            if self.parameters.iter().any(|known| names::same(&known.name, name.text())) {
                return Err(declared_twice("parameter", name));
            }
            let default = self.constant(default)?;
            let range = range.as_ref().map(|(low, high)| self.range(low, high)).transpose()?;
            let given = self.options.parameters.iter().rfind(|(given, _)| names::same(given, name.text()));
            let value = match given {
                None => default.clone(),
                Some((_, value)) => self.conform(value, &default).ok_or_else(|| {
                    let message = format!("the parameter `{}` cannot be `{value}`", name.text());
                    Diagnostic::error(name.span, message).with_help(format!("it takes {}", describe(default.kind())))
                })?,
            };
            self.parameters.push(Parameter { name: name.text().into(), value, default, range });
        }
        let unknown = self.options.parameters.iter().find(|(name, _)| self.parameter(name).is_none());
        unknown.map_or(Ok(()), |(name, _)| Err(self.no_parameter(name, None)))
    }

    pub(super) fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|known| names::same(&known.name, name))
    }

    pub(super) fn no_parameter(&self, name: &str, span: Option<crate::diagnostic::Span>) -> Diagnostic {
        let error = Diagnostic::error(span, format!("there is no parameter named `{name}`"));
        let error = error.with_help(format!("declare it first: `CREATE PARAMETER {name} = 1;`"));
        error.suggesting(name, self.parameters.iter().map(|known| known.name.as_str()))
    }

    fn range(&mut self, low: &'a ast::Expr, high: &'a ast::Expr) -> Compiled<(f64, f64)> {
        let bounds = self.constant(low)?.as_f64().zip(self.constant(high)?.as_f64()).filter(|(low, high)| low < high);
        bounds.ok_or_else(|| Diagnostic::error(low.span.to(high.span), "a range runs from a number to a greater one"))
    }

    /// Converts a value from the options to the type of the parameter's default, if it can be converted.
    fn conform(&self, value: &Value, default: &Value) -> Option<Value> {
        let (value, env) = (value.clone().normalised(), Env::new(&self.zone));
        let conformed = match (default.kind(), &value) {
            (Type::Any, _) => return Some(value),
            (Type::Integer | Type::Float, Value::Bool(_)) => return None,
            (Type::Integer, _) if value.as_f64()?.fract() != 0.0 || value.as_f64()?.abs() >= 9e18 => {
                value.as_f64().into()
            }
            (Type::Interval, Value::Text(text)) if let Some(us) = parse_duration(text) => Value::Interval(us),
            (kind, _) => cast(value, kind, &env),
        };
        Some(conformed).filter(|conformed| !conformed.is_null())
    }
}

/// A parameter's duration may have a sign.
fn parse_duration(text: &str) -> Option<i64> {
    let (sign, length) = text.trim().strip_prefix('-').map_or((1, text), |length| (-1, length));
    time::parse_duration(length).ok().map(|us| sign * us)
}

fn describe(kind: Type) -> &'static str {
    match kind {
        Type::Integer | Type::Float => "a number",
        Type::Boolean => "`true` or `false`",
        Type::Interval => "a duration such as `90s` or `10 minutes`",
        Type::Timestamp => "a time such as `2026-01-31T12:00:00Z`",
        _ => "text",
    }
}
