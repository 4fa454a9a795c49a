//! What ties a query's columns back to the words of its rules.

use crate::diagnostic::Span;
use crate::expr::Expr;

/// Its expressions are over the query's variables, which unlike columns mean the same at every step.
#[derive(Debug)]
pub struct DebugInfo {
    /// The parts of the query's expressions, inner ones first.
    pub terms: Vec<(Span, Expr)>,
    /// What each column holds in the rows that each step takes, and then in those that the query gives.
    pub layouts: Vec<Vec<Expr>>,
    /// `GROUP BY`.
    pub group: Vec<Expr>,
    /// The fields of its target that the query fills, each with its column.
    pub fills: Vec<(usize, usize)>,
}

impl DebugInfo {
    /// An expression over the columns of one of the layouts, unless those lack something that it reads.
    pub fn local(&self, expr: &Expr, layout: usize) -> Option<Expr> {
        let find = |expr: &Expr| self.layouts[layout].iter().position(|column| column == expr);
        if let Some(column) = find(expr) {
            return Some(Expr::Column(column));
        }
        let mut local = expr.clone();
        local.renumber(&|var| find(&Expr::Column(var)).unwrap_or(usize::MAX));
        (local.columns().last() != Some(&usize::MAX)).then_some(local)
    }

    /// The term that stands at exactly this place.
    pub fn term(&self, span: Span) -> Option<&Expr> {
        self.terms.iter().find(|(at, _)| *at == span).map(|(_, expr)| expr)
    }

    /// Where an expression is first written.
    pub fn place(&self, expr: &Expr) -> Option<Span> {
        self.terms.iter().find(|(_, term)| term == expr).map(|(span, _)| *span)
    }
}
