//! Decides which texts are ordered by code point even if they look like numbers.
//!
//! Usually `'9.5' < '12'` compares as numbers, because readings often arrive as text. A value that the rules *declare*
//! to be a `STRING`, by a schema or a cast, compares as text. The type alone cannot tell the two apart, since a literal
//! and `split_part(line, ',', 2)` have the type `STRING` too.

use eddyline_types::value::Type;

use super::bind::{Binder, Typed, Var};
use crate::aggregates::Family;
use crate::expr::{Comparison, Expr, Function, functions};
use crate::plan::Origin;

impl Binder<'_, '_> {
    /// Whether the expression is a declared `STRING` field or a cast to `STRING`, or returns one unchanged.
    pub fn is_declared_text(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Cast(_, to) => *to == Type::String,
            Expr::Call(function, args) => function.kind.is_none() && args.iter().any(|arg| self.is_declared_text(arg)),
            Expr::Case(arms, otherwise) => {
                arms.iter().map(|(_, result)| result).chain([&**otherwise]).any(|result| self.is_declared_text(result))
            }
            Expr::Column(var) => match &self.vars[*var].0 {
                Var::Source(source, Origin::Field(name)) => self.entry(*source).declares_text(name),
                Var::Prev(arg, _) | Var::Term(_, arg) => self.is_declared_text(arg),
                Var::Aggregate(reading) if matches!(reading.family, Family::Min | Family::Max | Family::Ends) => {
                    self.is_declared_text(&reading.args[0])
                }
                Var::Key(_) => self.unqualified.iter().any(|(_, key)| key.expr == *expr && key.kind == Type::String),
                _ => false,
            },
            _ => false,
        }
    }

    /// Builds a comparison, which orders by code point if a side is a declared `STRING`.
    pub fn ordered(&self, op: Comparison, left: Typed, right: Typed) -> Expr {
        let may_be_texts = [&left, &right].iter().all(|side| matches!(side.kind, Type::String | Type::Any));
        let (left, right) = (left.expr, right.expr);
        if op.is_equality() || !may_be_texts || !(self.is_declared_text(&left) || self.is_declared_text(&right)) {
            return Expr::Compare(op, left.into(), right.into());
        }
        Expr::Compare(op, Expr::Call(&functions::ORDER_AS_TEXT, vec![left, right]).into(), Expr::literal(0).into())
    }

    /// Swaps `least` or `greatest` for its variant that orders by code point, if an argument is a declared `STRING`.
    pub fn ordering(&self, function: &'static Function, args: &[Expr]) -> &'static Function {
        let has_text = || args.iter().any(|arg| self.is_declared_text(arg));
        match function.name {
            "least" if has_text() => &functions::LEAST_AS_TEXT,
            "greatest" if has_text() => &functions::GREATEST_AS_TEXT,
            _ => function,
        }
    }
}
