//! Expressions with their names resolved, and what they mean.
//!
//! [`Expr::eval`] is the definition. [`Vector`] gives the same values a column at a time, and [`Screen`] rules rows out
//! from bounds on their values. [`Forecast`] predicts when the passing of time can change a value.

mod arithmetic;
mod binary;
mod cast;
mod compare;
mod eval;
mod forecast;
pub mod functions;
mod linked;
mod memo;
mod partial;
mod rank;
mod screen;
mod vector;

use std::sync::Arc;

pub use arithmetic::Arithmetic;
pub use cast::cast;
pub use compare::{Comparison, equality_class};
pub use eval::{Env, Lookup, Lookups, Scope};
pub use forecast::Forecast;
pub use functions::Function;
pub use linked::Linked;
pub use rank::{Ranked, extreme};
pub use screen::{Bounds, Screen};
pub use vector::{Vector, select};

use eddyline_types::names::Name;
use eddyline_types::value::{Text, Type, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Literal(Literal),
    Parameter(Formula, Literal),
    Column(usize),
    /// A field of a nested event.
    Member(Box<Expr>, Name),
    List(Vec<Expr>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    IsNull(Box<Expr>),
    Arithmetic(Arithmetic, Box<Expr>, Box<Expr>),
    Compare(Comparison, Box<Expr>, Box<Expr>),
    /// Equality with a STRING literal, the second operand: a number or a BOOLEAN counts as it would print.
    PrintsAs(Box<Expr>, Box<Expr>),
    /// Conditions with their results, and the result if none is true.
    Case(Vec<(Expr, Expr)>, Box<Expr>),
    Cast(Box<Expr>, Type),
    Call(&'static Function, Vec<Expr>),
    Linked(Linked, Vec<Expr>),
    /// `IN (SELECT …)`, by the subquery's position in its query.
    Lookup(usize, Box<Expr>),
}

/// A constant. Unlike values as keys, `1` and `1.0` differ.
#[derive(Clone, Debug)]
pub struct Literal(pub Value);

impl PartialEq for Literal {
    fn eq(&self, other: &Literal) -> bool {
        self.0.kind() == other.0.kind() && self.0 == other.0
    }
}

/// How a value comes from parameters. Equal formulas have equal values at any one time, in every query.
#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Name(Text),
    Of(Arc<Expr>),
}

/// Calls `$visit` on each direct operand of `$expr`, whether that is borrowed mutably or not.
macro_rules! each_operand {
    ($expr:expr, $visit:expr) => {
        match $expr {
            Expr::Literal(_) | Expr::Parameter(..) | Expr::Column(_) => {}
            Expr::Member(inner, _)
            | Expr::Not(inner)
            | Expr::IsNull(inner)
            | Expr::Cast(inner, _)
            | Expr::Lookup(_, inner) => $visit(inner),
            Expr::Arithmetic(_, left, right) | Expr::Compare(_, left, right) | Expr::PrintsAs(left, right) => {
                $visit(left);
                $visit(right);
            }
            Expr::List(parts) | Expr::And(parts) | Expr::Or(parts) | Expr::Call(_, parts) | Expr::Linked(_, parts) => {
                for part in parts {
                    $visit(part);
                }
            }
            Expr::Case(arms, otherwise) => {
                for (condition, result) in arms {
                    $visit(condition);
                    $visit(result);
                }
                $visit(otherwise);
            }
        }
    };
}

impl Expr {
    pub const NULL: Expr = Expr::Literal(Literal(Value::Null));

    pub fn literal(value: impl Into<Value>) -> Expr {
        Expr::Literal(Literal(value.into()))
    }

    /// `CASE WHEN condition THEN self END`.
    pub fn only_if(self, condition: Expr) -> Expr {
        Expr::Case(vec![(condition, self)], Expr::NULL.into())
    }

    /// The value of a literal or a parameter.
    pub fn constant(&self) -> Option<&Value> {
        match self {
            Expr::Literal(Literal(value)) | Expr::Parameter(_, Literal(value)) => Some(value),
            _ => None,
        }
    }

    /// Calls `visit` on this expression and on every one inside it.
    pub fn walk(&self, visit: &mut impl FnMut(&Expr)) {
        visit(self);
        each_operand!(self, |operand: &Expr| operand.walk(visit));
    }

    fn each_operand(&self, mut visit: impl FnMut(&Expr)) {
        each_operand!(self, visit);
    }

    /// Whether this expression is `part`, or has it inside.
    pub fn contains(&self, part: &Expr) -> bool {
        let mut found = false;
        self.walk(&mut |expr| found |= expr == part);
        found
    }

    /// The columns that it reads, in ascending order.
    pub fn columns(&self) -> Vec<usize> {
        let mut columns = Vec::new();
        self.walk(&mut |expr| columns.extend(if let Expr::Column(column) = expr { Some(*column) } else { None }));
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    pub fn has_lookup(&self) -> bool {
        let mut found = false;
        self.walk(&mut |expr| found |= matches!(expr, Expr::Lookup(..)));
        found
    }

    /// Puts an expression in place of each column for which `with` gives one.
    pub fn substitute(&mut self, with: &impl Fn(usize) -> Option<Expr>) {
        match self {
            Expr::Column(column) if let Some(expr) = with(*column) => *self = expr,
            _ => each_operand!(self, |operand: &mut Expr| operand.substitute(with)),
        }
    }

    /// Whether it reads columns only within the parts that `is_known` picks, and has no subquery outside them.
    pub fn depends_only_on(&self, is_known: impl Fn(&Expr) -> bool + Copy) -> bool {
        let mut only = !matches!(self, Expr::Column(_) | Expr::Lookup(..));
        self.each_operand(|operand| only &= operand.depends_only_on(is_known));
        only || is_known(self)
    }

    /// A copy in which `with` has replaced the outermost parts that it can. `None` if that leaves a column as it was.
    pub fn rewritten(&self, with: &impl Fn(&Expr) -> Option<Expr>) -> Option<Expr> {
        with(self).or_else(|| {
            let (mut copy, mut is_whole) = (self.clone(), !matches!(self, Expr::Column(_)));
            each_operand!(&mut copy, |operand: &mut Expr| match operand.rewritten(with) {
                Some(rewritten) => *operand = rewritten,
                None => is_whole = false,
            });
            is_whole.then_some(copy)
        })
    }

    /// Sets the value of every parameter to null, so that `==` compares parameters by name alone.
    pub fn clear_parameter_values(&mut self) {
        if let Expr::Parameter(formula, value) = self {
            *value = Literal(Value::Null);
            if let Formula::Of(expr) = formula {
                Arc::make_mut(expr).clear_parameter_values();
            }
        }
        each_operand!(self, |operand: &mut Expr| operand.clear_parameter_values());
    }

    pub fn renumber(&mut self, to: &impl Fn(usize) -> usize) {
        if let Expr::Column(column) = self {
            *column = to(*column);
        }
        each_operand!(self, |operand: &mut Expr| operand.renumber(to));
    }
}
