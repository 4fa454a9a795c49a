//! Which texts order by code point even where they read as numbers: those that the rules declare to be `STRING`s.
//!
//! The type alone does not tell, since a literal and `split_part(line, ',', 2)` are `STRING`s too.

use eddyline_types::value::Type;

use super::bind::{Binder, Typed, Var};
use crate::aggregates::Family;
use crate::expr::{Comparison, Expr, Function, functions};
use crate::plan::Origin;

impl Binder<'_, '_> {
    /// Whether it is a declared `STRING` field or a cast to `STRING`, or passes one on as it is.
    pub fn is_declared_text(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Cast(_, to) => *to == Type::String,
            Expr::Call(function, args) => function.kind.is_none() && args.iter().any(|arg| self.is_declared_text(arg)),
            Expr::Case(arms, otherwise) => {
                arms.iter().map(|(_, result)| result).chain([&**otherwise]).any(|result| self.is_declared_text(result))
            }
            Expr::Column(var) => match &self.vars[*var].0 {
                Var::Source(source, Origin::Field(name)) => self.entry(*source).declares_text(name),
                Var::Prev(arg, _) => self.is_declared_text(arg),
                Var::Reading(reading) if matches!(reading.family, Family::Min | Family::Max | Family::Ends) => {
                    self.is_declared_text(&reading.args[0])
                }
                Var::Key(_) => self.shared.iter().any(|(_, key)| key.expr == *expr && key.kind == Type::String),
                _ => false,
            },
            _ => false,
        }
    }

    /// A comparison that keeps a declared `STRING` in the order of text.
    pub fn ordered(&self, op: Comparison, left: Typed, right: Typed) -> Expr {
        let may_be_texts = [&left, &right].iter().all(|side| matches!(side.kind, Type::String | Type::Any));
        let (left, right) = (left.expr, right.expr);
        if op.is_equality() || !may_be_texts || !(self.is_declared_text(&left) || self.is_declared_text(&right)) {
            return Expr::Compare(op, left.into(), right.into());
        }
        Expr::Compare(op, Expr::Call(&functions::ORDER_AS_TEXT, vec![left, right]).into(), Expr::literal(0).into())
    }

    /// The form of a function that does so.
    pub fn ordering(&self, function: &'static Function, args: &[Expr]) -> &'static Function {
        let has_text = || args.iter().any(|arg| self.is_declared_text(arg));
        match function.name {
            "least" if has_text() => &functions::LEAST_AS_TEXT,
            "greatest" if has_text() => &functions::GREATEST_AS_TEXT,
            _ => function,
        }
    }
}
