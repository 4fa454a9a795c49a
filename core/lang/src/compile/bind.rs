//! The binder: a query's variables, and the bounds and folding that apply to every expression bound over them.

use eddyline_exact::Unit;
use eddyline_types::names;
use eddyline_types::value::Type;

use super::{Compiled, Compiler, MOST_COLUMNS, Purpose};
use crate::aggregates::{Family, Stat};
use crate::diagnostic::Span;
use crate::expr::{Env, Expr, Formula, Literal};
use crate::plan::{Condition, LookupStore, Origin, WindowProperty};
use crate::syntax::ast::{self, ExprKind, Ident};
use crate::{Diagnostic, Limits, syntax};

/// What `Expr::Column` stands for until a query is lowered.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Var {
    Source(usize, Origin),
    Prev(Expr, u64),
    Reading(Reading),
    WindowProperty(WindowProperty),
    /// A part of a pattern's key, as whichever event is tested has it.
    Key(usize),
    /// `_time` in an alert's condition, with what it is in the other clauses.
    Clock(Expr),
    /// Something that a step makes, such as `_alert`.
    Made(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Reading {
    pub family: Family,
    pub args: Vec<Expr>,
    pub units: [Unit; 2],
    pub setting: Option<Expr>,
    pub stat: Stat,
}

#[derive(Clone, Debug)]
pub(super) struct Typed {
    pub expr: Expr,
    /// Every value that it gives is null or of this type.
    pub kind: Type,
}

impl Expr {
    pub(super) fn typed(self, kind: Type) -> Typed {
        Typed { expr: self, kind }
    }
}

pub(super) struct Binder<'c, 'a> {
    pub cx: &'c mut Compiler<'a>,
    /// What the query calls each source, and its stream.
    pub sources: Vec<(Ident, usize)>,
    pub items: &'a [ast::Item],
    pub target: Option<usize>,
    /// Each variable, and where it is first used.
    pub vars: Vec<(Var, Span)>,
    /// For [`DebugInfo::terms`](crate::plan::DebugInfo::terms).
    pub terms: Vec<(Span, Expr)>,
    pub subqueries: Vec<LookupStore>,
    /// The sources that a bare name may belong to.
    pub visible: std::ops::Range<usize>,
    /// Bare names that belong to no one source, such as a pattern's key, and what they stand for.
    pub shared: Vec<(names::Name, Typed)>,
    /// The items being bound, innermost last.
    pub expanding: Vec<usize>,
    /// Whether the expression is about one row, so that an aggregate cannot be meant.
    pub per_row: bool,
    /// Set while `_time` is the clock: the aliases that have been read since.
    pub clock_aliases: Option<Vec<Expr>>,
    depth: u64,
}

impl<'c, 'a> Binder<'c, 'a> {
    pub fn new(
        cx: &'c mut Compiler<'a>,
        sources: &[ast::Source],
        items: &'a [ast::Item],
        target: Option<usize>,
    ) -> Compiled<Self> {
        const MOST_SOURCES: usize = 64;
        let mut bound: Vec<(Ident, usize)> = Vec::new();
        for source in sources {
            let label = source.label();
            if bound.iter().any(|(other, _)| names::same(other.text(), label.text())) {
                let error = Diagnostic::error(label.span, format!("two sources are called `{}`", label.text()));
                return Err(error.with_help("give each its own alias: `FROM reading a, reading b`"));
            }
            if bound.len() == MOST_SOURCES {
                return Err(Diagnostic::error(label.span, format!("a query can have at most {MOST_SOURCES} sources")));
            }
            bound.push((label.clone(), cx.catalog.position(&source.stream)));
        }
        Ok(Binder { items, target, ..Binder::over(cx, bound) })
    }

    pub fn over(cx: &'c mut Compiler<'a>, sources: Vec<(Ident, usize)>) -> Self {
        Binder {
            cx,
            visible: 0..sources.len(),
            sources,
            items: &[],
            target: None,
            vars: Vec::new(),
            terms: Vec::new(),
            subqueries: Vec::new(),
            shared: Vec::new(),
            expanding: Vec::new(),
            per_row: false,
            clock_aliases: None,
            depth: 0,
        }
    }

    pub fn var(&mut self, var: Var, span: Span) -> Expr {
        Expr::Column(self.vars.iter().position(|(known, _)| *known == var).unwrap_or_else(|| {
            self.vars.push((var, span));
            self.vars.len() - 1
        }))
    }

    /// Where an expression first uses a variable of some kind.
    pub fn uses(&self, expr: &Expr, kind: impl Fn(&Var) -> bool) -> Option<Span> {
        expr.columns().into_iter().map(|var| &self.vars[var]).find(|(var, _)| kind(var)).map(|(_, span)| *span)
    }

    pub fn is_aggregated(&self, expr: &Expr) -> bool {
        self.uses(expr, |var| matches!(var, Var::Reading(_) | Var::WindowProperty(_))).is_some()
    }

    pub fn uses_prev(&self, expr: &Expr) -> Option<Span> {
        self.uses(expr, |var| matches!(var, Var::Prev(..)))
    }

    /// Runs `bind` on what is about one row, and refuses an aggregate in its results. `place` is the clause.
    pub fn bind_row(&mut self, expr: &'a ast::Expr, place: &str) -> Compiled<Typed> {
        let before = (std::mem::replace(&mut self.per_row, true), self.clock_aliases.take());
        let bound = self.bind(expr);
        (self.per_row, self.clock_aliases) = before;
        match bound? {
            bound if self.is_aggregated(&bound.expr) => {
                let error = Diagnostic::error(expr.span, format!("an aggregate cannot stand in {place}"));
                Err(error.with_help("test it with `HAVING`, or insert it into a stream and query that"))
            }
            bound => Ok(bound),
        }
    }

    /// The `AND`-parts of a clause. With a `place`, they are about one row.
    pub fn conditions(&mut self, clause: Option<&'a ast::Expr>, place: Option<&str>) -> Compiled<Vec<Condition>> {
        let mut conditions = Vec::new();
        let mut parts: Vec<&ast::Expr> = clause.into_iter().collect();
        while let Some(part) = parts.pop() {
            if let ExprKind::And(inner) = &part.kind {
                parts.extend(inner.iter().rev());
                continue;
            }
            let bound = if let Some(place) = place { self.bind_row(part, place)? } else { self.bind(part)? };
            conditions.push(Condition { test: as_truth(bound, part.span)?, span: part.span });
        }
        Ok(conditions)
    }

    pub fn truth(&mut self, expr: &'a ast::Expr) -> Compiled<Expr> {
        as_truth(self.bind(expr)?, expr.span)
    }

    pub fn bind(&mut self, expr: &'a ast::Expr) -> Compiled<Typed> {
        // The parser has bounded the nesting as written, in which a level can be several nodes. Aliases add to it.
        let deepest = self.cx.options.limits.nesting.min(Limits::DEEPEST);
        if self.depth > deepest {
            return Err(syntax::too_deep(expr.span, deepest));
        }
        if self.cx.nodes_left == 0 || self.vars.len() > MOST_COLUMNS {
            let error =
                Diagnostic::error(expr.span, "the rules are too large once their aliases and lists are written out");
            return Err(error.with_help("compute shared parts in a query of their own"));
        }
        let levels = if let ExprKind::Path(path) = &expr.kind { path.len() as u64 } else { 1 };
        (self.cx.nodes_left, self.depth) = (self.cx.nodes_left - 1, self.depth + levels);
        let (nodes_left, bound) = (self.cx.nodes_left, self.bind_kind(expr));
        self.depth -= levels;
        let bound = self.fold(bound?);
        self.note_term(expr.span, &bound.expr, nodes_left - self.cx.nodes_left);
        Ok(bound)
    }

    /// Each term is a copy, so of those inside another only the ones of a size that someone would read are kept.
    fn note_term(&mut self, span: Span, expr: &Expr, nodes: u64) {
        const MOST_NODES: u64 = 100;
        let is_wanted = self.depth == 0 || (nodes <= MOST_NODES && self.terms.len() < MOST_COLUMNS);
        if self.cx.purpose == Purpose::Explain && is_wanted {
            self.terms.push((span, expr.clone()));
        }
    }

    /// Works out what reads no field. If it reads parameters it stays tunable.
    fn fold(&self, bound: Typed) -> Typed {
        let (mut varies, mut tunable) = (false, false);
        bound.expr.walk(&mut |expr| {
            varies |= matches!(expr, Expr::Column(_) | Expr::Lookup(..));
            tunable |= matches!(expr, Expr::Parameter(..));
        });
        if varies || bound.expr.constant().is_some() {
            return bound;
        }
        let env = Env::new(&self.cx.zone);
        let value = bound.expr.eval(&Vec::new(), &env);
        match (env.overflows.get(), tunable) {
            (0, true) => Expr::Parameter(Formula::Of(bound.expr.into()), Literal(value)).typed(bound.kind),
            (0, false) => Expr::literal(value).typed(bound.kind),
            _ => bound,
        }
    }
}

pub(super) fn as_truth(bound: Typed, span: Span) -> Compiled<Expr> {
    if matches!(bound.kind, Type::Boolean | Type::Any) {
        return Ok(bound.expr);
    }
    let error = Diagnostic::error(span, format!("a condition must be true or false, and this is {}", bound.kind));
    Err(error.with_help("compare it with something, as in `x > 0`"))
}

pub(super) fn as_number(bound: Typed, span: Span) -> Compiled<Typed> {
    let error = || Diagnostic::error(span, format!("a number is needed here, and this is {}", bound.kind));
    match bound.kind {
        Type::Boolean => {
            Err(error().with_help("use `CAST(… AS INTEGER)`, or `probability(…)` for the share that is true"))
        }
        Type::List => Err(error()),
        _ => Ok(bound),
    }
}
