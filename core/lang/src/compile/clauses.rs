//! Binds the clauses that work alike for one source, a join and a pattern: `SELECT`, `GROUP BY`, `HAVING`, `ALERT` and
//! `OUTPUT`.

use eddyline_types::sets::distinct;
use eddyline_types::value::{Type, Value};

use super::bind::{Binder, Var};
use super::clock::ClockExprs;
use super::items::Selected;
use super::{Compiled, Purpose};
use crate::Diagnostic;
use crate::diagnostic::Span;
use crate::expr::{Expr, functions};
use crate::plan::{Condition, Origin, StreamKind, hidden};
use crate::syntax::ast::{self, ExprKind};

/// The conditions that raise and clear an alert, each with its `FOR` duration in microseconds.
pub(super) type Holds = [(Condition, i64); 2];

pub(super) struct Clauses {
    pub selected: Vec<Selected>,
    pub group: Vec<Expr>,
    /// `EXPIRE AFTER`, in microseconds.
    pub expiry_us: Option<i64>,
    pub having: Vec<Condition>,
    pub alert: Option<Holds>,
    pub clock_exprs: Option<ClockExprs>,
    pub output_clause: Option<OutputClause>,
    /// Only for explanations: the identity of each source's row. It is carried to the last stage, so that a row can be
    /// traced through the query.
    pub identity: Vec<Expr>,
}

pub(super) enum OutputClause {
    OnChange(Option<Expr>),
    CoolDown(i64),
    Debounce(i64),
}

impl Clauses {
    /// Every expression in them.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let holds = self.alert.iter().flatten().map(|(condition, _)| condition);
        let changes = if let Some(OutputClause::OnChange(of)) = &self.output_clause { of.as_ref() } else { None };
        let tests = self.having.iter().chain(holds).map(|condition| &condition.test);
        let selected = self.selected.iter().map(|column| &column.value.expr);
        selected.chain(&self.group).chain(tests).chain(changes).chain(&self.identity)
    }

    pub fn outputs_on_change(&self) -> bool {
        matches!(self.output_clause, Some(OutputClause::OnChange(_)))
    }

    /// Selects one of the [`hidden`] fields, in place of any that came with `*`.
    pub fn select_hidden(&mut self, name: &str, value: Expr, kind: Type) {
        self.selected.retain(|column| column.name != name);
        self.selected.push(Selected { name: name.into(), value: value.typed(kind), span: Span::default() });
    }

    /// Selects the union of these lists of members, if members are tracked.
    pub fn select_members(&mut self, lists: Vec<Expr>) {
        if !lists.is_empty() {
            self.select_hidden(hidden::MEMBERS, Expr::Call(&functions::MERGE_MEMBERS, lists), Type::List);
        }
    }
}

impl<'a> Binder<'_, 'a> {
    /// Rejects a query that no source can trigger.
    pub fn check_triggered(&self, query: &ast::Query) -> Compiled<()> {
        let is_table = |source: usize| self.entry(source).stream.kind == StreamKind::Table;
        if (0..self.sources.len()).any(|source| !is_table(source) && Some(self.sources[source].1) != self.target) {
            return Ok(());
        }
        let what = if is_table(0) { "a table" } else { "a window that the query writes itself" };
        let error =
            Diagnostic::error(query.sources[0].stream.span, format!("this is {what}, so it never sets the query off"));
        Err(error.with_help("join it with a stream"))
    }

    pub fn clauses(&mut self, query: &'a ast::Query) -> Compiled<Clauses> {
        let selected = self.items()?;
        let group = distinct(query.group.iter().map(|key| self.group_key(key)).collect::<Compiled<Vec<_>>>()?);
        let expiry_us = query.expiry.as_ref().map(|duration| self.cx.duration(duration, 1)).transpose()?;
        let having = self.conditions(query.having.as_ref(), None)?;
        let alert = query.alert.as_ref().map(|alert| self.with_clock(|binder| binder.alert(alert))).transpose()?;
        let (alert, clock_exprs) = alert.map_or((None, None), |(holds, clock_exprs)| (Some(holds), clock_exprs));
        let output_clause = match &query.output {
            None => None,
            Some(ast::OutputClause::OnChange(of)) => {
                Some(OutputClause::OnChange(of.as_ref().map(|of| self.bind(of)).transpose()?.map(|of| of.expr)))
            }
            Some(ast::OutputClause::FirstEvery(duration)) => {
                Some(OutputClause::CoolDown(self.cx.duration(duration, 1)?))
            }
            Some(ast::OutputClause::LastAfter(duration)) => {
                Some(OutputClause::Debounce(self.cx.duration(duration, 1)?))
            }
        };
        if let Some(span) = query.distinct.filter(|_| alert.is_some()) {
            return Err(Diagnostic::error(span, "an alert emits only changes, so it cannot be `DISTINCT`"));
        }
        let traced = if self.cx.purpose == Purpose::Explain { self.sources.len() } else { 0 };
        let identity = (0..traced).map(|source| self.var(Var::Source(source, Origin::Stamp), query.span)).collect();
        Ok(Clauses { selected, group, expiry_us, having, alert, clock_exprs, output_clause, identity })
    }

    fn group_key(&mut self, key: &'a ast::Expr) -> Compiled<Expr> {
        // `GROUP BY 1` is the first selected column.
        let key = match key.kind {
            ExprKind::Literal(Value::Int(position)) => {
                let item = usize::try_from(position - 1).ok().and_then(|position| self.items.get(position));
                &item
                    .ok_or_else(|| Diagnostic::error(key.span, format!("there is no column {position} to group by")))?
                    .expr
            }
            _ => key,
        };
        let bound = self.bind_row(key, "`GROUP BY`")?.expr;
        match self.uses_prev(&bound) {
            Some(_) => {
                Err(Diagnostic::error(key.span, "`prev` looks within a group, so it cannot stand in `GROUP BY`"))
            }
            None => Ok(bound),
        }
    }

    fn alert(&mut self, alert: &'a ast::Alert) -> Compiled<Holds> {
        let mut hold = |hold: &'a ast::Hold| -> Compiled<_> {
            let condition = Condition { test: self.truth(&hold.condition)?, span: hold.condition.span };
            Ok((condition, hold.duration.as_ref().map_or(Ok(0), |duration| self.cx.duration(duration, 0))?))
        };
        let raise = hold(&alert.raise)?;
        let opposite = Condition { test: Expr::Not(raise.0.test.clone().into()), span: raise.0.span };
        Ok([raise, alert.clear.as_ref().map_or(Ok((opposite, 0)), hold)?])
    }
}
