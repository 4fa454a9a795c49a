//! Binds the expressions of `DEFINE` and `MEASURES`, in which a field is read from some row of a match.
//!
//! The binder treats every pattern variable as a name of the query's one source. This file then turns each field that
//! it has bound into a term, under the navigation that encloses it. So `PREV(B.x + 1)` is `PREV(B.x) + 1`, as in Trino.

use eddyline_types::sets::intern;
use eddyline_types::value::{Text, Type};

use super::program::canonical;
use crate::Diagnostic;
use crate::aggregates::{AGGREGATES, Accumulation, Family, Stat};
use crate::compile::Compiled;
use crate::compile::bind::{AggregateCall, Binder, Typed, Var};
use crate::compile::call::check_arity;
use crate::diagnostic::Span;
use crate::expr::Expr;
use crate::plan::recognize::{Aggregate, Anchor, Navigation, Term, UNIVERSAL, Variables};
use crate::syntax::ast::{self, Call, ExprKind, Ident};
use crate::syntax::recognize::{FINAL, RUNNING};

/// The limit on the offset of `PREV`, `NEXT`, `FIRST` and `LAST`.
const MOST_OFFSET: u64 = 1_000_000;

/// The variables that stand for `CLASSIFIER()` and `MATCH_NUMBER()` in the argument of an aggregate.
pub(super) const OF_MEMBER: [Var; 2] = [Var::Generated("classifier"), Var::Generated("match number")];

type Bind = for<'c, 'a> fn(&mut Binder<'c, 'a>, &'a ast::Expr) -> Compiled<Option<Typed>>;

/// What the binder knows while it is inside the clause.
pub(in crate::compile) struct MatchScope {
    /// Binds an expression if it means something else here. A program that never makes a scope does not link it.
    pub bind: Bind,
    /// The pattern's variables, and then the subsets.
    pub(super) names: Vec<(Text, Variables)>,
    /// Until they are lowered, a term's column is a position in `row_values`, and an aggregate's arguments are
    /// expressions over the binder's variables.
    pub(super) terms: Vec<Term>,
    /// What terms read from a single row.
    pub(super) row_values: Vec<Expr>,
    pub(super) is_measure: bool,
    place: Place,
    /// Inside a navigation or an aggregate, the variables of its first field. The others must agree.
    read: Option<Variables>,
}

/// What encloses the expression that is being bound.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    Navigation(Navigation),
    /// An aggregate or the left side of `IN (SELECT …)`, which are computed from one row at a time.
    Row,
}

impl MatchScope {
    pub(super) fn new(variables: &[Text]) -> MatchScope {
        MatchScope {
            bind: |binder, expr| binder.bind_in_match(expr),
            names: variables.iter().enumerate().map(|(variable, name)| (name.clone(), 1 << variable)).collect(),
            terms: Vec::new(),
            row_values: Vec::new(),
            is_measure: false,
            place: Place::Top,
            read: None,
        }
    }

    pub fn find(&self, name: &Ident) -> Option<Variables> {
        let name = canonical(name);
        self.names.iter().find(|(known, _)| *known == name).map(|(_, variables)| *variables)
    }

    pub(super) fn expect(&self, name: &Ident) -> Compiled<Variables> {
        self.find(name).ok_or_else(|| {
            Diagnostic::error(name.span, format!("the pattern has no variable `{}`", name.text()))
                .suggesting(name.text(), self.names.iter().map(|(known, _)| known.as_str()))
        })
    }
}

impl<'a> Binder<'_, 'a> {
    pub(super) fn scope(&mut self) -> &mut MatchScope {
        self.match_scope.as_mut().expect("the binder is inside `MATCH_RECOGNIZE`")
    }

    /// The variable that stands for a term. `like` is the value of one row that it passes on unchanged, if any.
    pub(super) fn term(&mut self, term: Term, like: Expr, span: Span) -> Expr {
        let term = intern(&mut self.scope().terms, term);
        self.var(Var::Term(term, like), span)
    }

    pub(super) fn field_term(&mut self, navigation: Navigation, value: Expr, span: Span) -> Expr {
        let column = intern(&mut self.scope().row_values, value.clone());
        self.term(Term::Field(navigation, column), value, span)
    }

    fn bind_in_match(&mut self, expr: &'a ast::Expr) -> Compiled<Option<Typed>> {
        let span = expr.span;
        match &expr.kind {
            // In a function's body, a name is a parameter. Its argument comes back here when it is bound.
            ExprKind::Path(_) if self.cx.functions.is_in_body() => Ok(None),
            ExprKind::Path(path) => self.match_path(path, span).map(Some),
            ExprKind::InQuery(value, subquery) if self.scope().place != Place::Row => {
                // A subquery's rows change, so it is asked as each row arrives, and the answer is held with the row.
                let (found, variables) = self.inside(Place::Row, |binder| binder.lookup(value, subquery))?;
                self.check_plain_row(&found, span)?;
                let navigation = self.navigation(variables, span)?;
                Ok(Some(self.field_term(navigation, found, span).typed(Type::Boolean)))
            }
            ExprKind::Call(call) if [RUNNING, FINAL].contains(&call.name.text()) => {
                let is_final = call.name.text() == FINAL;
                if is_final && !self.scope().is_measure {
                    let error = Diagnostic::error(call.name.span, "`FINAL` cannot stand in `DEFINE`");
                    return Err(error.with_help("a condition sees the match only up to the row that it tests"));
                }
                match &call.args[0].kind {
                    ExprKind::Call(call)
                        if is_aggregate(call)
                            && let Some(bound) = self.match_call(call, is_final, span)? =>
                    {
                        Ok(Some(bound))
                    }
                    _ => Err(Diagnostic::error(span, "only `FIRST`, `LAST` and aggregates are `RUNNING` or `FINAL`")),
                }
            }
            ExprKind::Call(call) => self.match_call(call, false, span),
            _ => Ok(None),
        }
    }

    fn match_path(&mut self, path: &'a [Ident], span: Span) -> Compiled<Typed> {
        let variables = self.scope().find(&path[0]).filter(|_| path.len() > 1).unwrap_or(UNIVERSAL);
        let mut bound = self.path(path).map_err(|error| {
            // What stands before a dot is more often a variable than a nested event.
            let is_head = path.len() > 1 && error.span().is_some_and(|at| at.start == span.start);
            self.scope().expect(&path[0]).err().filter(|_| is_head).unwrap_or(error)
        })?;
        let is_field = |var: &usize| matches!(self.vars[*var].0, Var::Source(..));
        let fields: Vec<usize> = bound.expr.columns().into_iter().filter(is_field).collect();
        for field in fields {
            let navigation = self.navigation(variables, span)?;
            if self.scope().place != Place::Row {
                let term = self.field_term(navigation, Expr::Column(field), span);
                bound.expr.substitute(&|var| (var == field).then(|| term.clone()));
            }
        }
        Ok(bound)
    }

    /// The way to a row of these variables from the current place.
    fn navigation(&mut self, variables: Variables, span: Span) -> Compiled<Navigation> {
        let scope = self.scope();
        if scope.place != Place::Top && *scope.read.get_or_insert(variables) != variables {
            let error = Diagnostic::error(span, "the fields in one argument must all be of the same pattern variable");
            return Err(error.with_help("give each variable its own call, or name them together with `SUBSET`"));
        }
        let enclosing = if let Place::Navigation(navigation) = scope.place { navigation } else { Navigation::CURRENT };
        Ok(Navigation { variables, ..enclosing })
    }

    /// Binds something in another place, and gives the variables that it reads too.
    fn inside<T>(&mut self, place: Place, bind: impl FnOnce(&mut Self) -> Compiled<T>) -> Compiled<(T, Variables)> {
        let scope = self.scope();
        let outer = (std::mem::replace(&mut scope.place, place), scope.read.take());
        let bound = bind(self)?;
        let scope = self.scope();
        let variables = scope.read.unwrap_or(UNIVERSAL);
        (scope.place, scope.read) = outer;
        Ok((bound, variables))
    }

    fn match_call(&mut self, call: &'a Call, is_final: bool, span: Span) -> Compiled<Option<Typed>> {
        let name = call.name.text().to_lowercase();
        if self.cx.functions.names().any(|own| own == name) || self.cx.options.functions.named(&name).is_some() {
            return Ok(None);
        }
        let is_navigation = is_named(call, &["prev", "next", "first", "last"]);
        if (is_navigation || is_aggregate(call)) && self.scope().place != Place::Top {
            let error = Diagnostic::error(span, format!("`{}` cannot be nested here", call.name.text()));
            return Err(error.with_help("only `FIRST` or `LAST` can be, as the whole argument of `PREV` or `NEXT`"));
        }
        if is_navigation {
            self.navigate(call, is_final, span).map(Some)
        } else if is_aggregate(call) {
            self.match_aggregate(call, is_final, span).map(Some)
        } else if is_named(call, &["classifier"]) {
            self.classifier(call, span).map(Some)
        } else if is_named(call, &["match_number"]) {
            check_arity(call, &(0..=0), "", span)?;
            let number = match self.scope().place {
                Place::Row => self.var(OF_MEMBER[1].clone(), span),
                _ => self.term(Term::MatchNumber, Expr::NULL, span),
            };
            Ok(Some(number.typed(Type::Integer)))
        } else if is_named(call, &["is_full", "window_start", "window_end"]) {
            Err(Diagnostic::error(span, "a match has no window").with_help("use `FIRST(_time)` and `LAST(_time)`"))
        } else {
            Ok(None)
        }
    }

    fn navigate(&mut self, mut call: &'a Call, mut is_final: bool, span: Span) -> Compiled<Typed> {
        let mut navigation = Navigation::CURRENT;
        if is_named(call, &["prev", "next"]) {
            let rows = self.offset(call, 1, span)? as i32;
            navigation.physical = if is_named(call, &["prev"]) { -rows } else { rows };
            let (inner, says_final) = match &call.args[0].kind {
                ExprKind::Call(it) if it.name.text() == RUNNING => (&it.args[0], false),
                ExprKind::Call(it) if it.name.text() == FINAL && self.scope().is_measure => (&it.args[0], true),
                _ => (&call.args[0], false),
            };
            if let ExprKind::Call(inner) = &inner.kind
                && is_named(inner, &["first", "last"])
            {
                (call, is_final) = (inner, says_final);
            }
        }
        if is_named(call, &["first", "last"]) {
            navigation.logical = self.offset(call, 0, span)?;
            navigation.anchor = match is_named(call, &["first"]) {
                true => Anchor::First,
                false if is_final => Anchor::FinalLast,
                false => Anchor::Last,
            };
        }
        let (bound, _) = self.inside(Place::Navigation(navigation), |binder| binder.bind(&call.args[0]))?;
        if bound.expr.columns().is_empty() {
            return Err(Diagnostic::error(call.args[0].span, "this reads nothing from a row"));
        }
        Ok(bound)
    }

    fn offset(&mut self, call: &'a Call, default: u32, span: Span) -> Compiled<u32> {
        check_arity(call, &(1..=2), "x[, n]", span)?;
        if !call.is_plain() {
            return Err(Diagnostic::error(span, format!("`{}` takes only a value and an offset", call.name.text())));
        }
        let Some(offset) = call.args.get(1) else { return Ok(default) };
        match self.cx.count(offset, 0)? {
            rows @ ..=MOST_OFFSET => Ok(rows as u32),
            _ => Err(Diagnostic::error(offset.span, format!("an offset can be at most {MOST_OFFSET}"))),
        }
    }

    fn classifier(&mut self, call: &'a Call, span: Span) -> Compiled<Typed> {
        check_arity(call, &(0..=1), "[variable]", span)?;
        let variables = match call.args.first().map(|arg| &arg.kind) {
            None => UNIVERSAL,
            Some(ExprKind::Path(path)) if path.len() == 1 => self.scope().expect(&path[0])?,
            Some(_) => return Err(Diagnostic::error(call.args[0].span, "this must be a pattern variable or a subset")),
        };
        let navigation = self.navigation(variables, span)?;
        let name = match self.scope().place {
            Place::Row => self.var(OF_MEMBER[0].clone(), span),
            _ => self.term(Term::Classifier(navigation), Expr::NULL, span),
        };
        Ok(name.typed(Type::String))
    }

    fn match_aggregate(&mut self, call: &'a Call, is_final: bool, span: Span) -> Compiled<Typed> {
        let (mut bound, variables) =
            self.inside(Place::Row, |binder| match call.args.first().map(|arg| &arg.kind) {
                // The standard lets `count()` stand for `count(*)` here.
                None if is_named(call, &["count"]) && call.is_plain() => {
                    let rows = AggregateCall::of(Family::Rows, Stat::Only, Vec::new());
                    Ok(binder.var(Var::Aggregate(rows), span).typed(Type::Integer))
                }
                Some(ExprKind::Star(Some(variable))) => {
                    binder.scope().read = Some(binder.scope().expect(variable)?);
                    binder.call(call, span)
                }
                _ => binder.call(call, span),
            })?;
        for var in bound.expr.columns() {
            let Var::Aggregate(reading) = self.vars[var].0.clone() else {
                return Err(Diagnostic::error(span, "only the first argument of this aggregate can read a row here"));
            };
            reading.args.iter().filter(|arg| arg.has_lookup()).try_for_each(|arg| self.check_plain_row(arg, span))?;
            let term = self.aggregate_term(reading, variables, is_final, span);
            bound.expr.substitute(&|other| (other == var).then(|| term.clone()));
        }
        Ok(bound)
    }

    pub(super) fn aggregate_term(&mut self, call: AggregateCall, variables: u64, is_final: bool, span: Span) -> Expr {
        let AggregateCall { mut family, mut args, units, setting, mut stat } = call;
        // `count(B.*)` needs no column, since only the rows of `B` are counted.
        if family == Family::Count && stat == Stat::Count && self.is_presence(&args[0]) {
            (family, stat, args) = (Family::Rows, Stat::Only, Vec::new());
        }
        let like = if matches!(family, Family::Min | Family::Max) { args[0].clone() } else { Expr::NULL };
        let accumulation =
            Accumulation { family, args: (0..args.len()).collect(), units, setting, readings: vec![stat] };
        self.term(Term::Aggregate(Aggregate { variables, is_final, accumulation, args }.into()), like, span)
    }

    fn is_presence(&self, expr: &Expr) -> bool {
        matches!(expr, Expr::Column(var) if self.vars[*var].0 == Var::Source(0, crate::plan::Origin::Present))
    }

    /// Whether an expression over one row also reads what the match makes of that row.
    pub(super) fn reads_match(&self, expr: &Expr) -> bool {
        self.uses(expr, |var| !matches!(var, Var::Source(..))).is_some()
    }

    fn check_plain_row(&self, expr: &Expr, span: Span) -> Compiled<()> {
        match self.reads_match(expr) {
            true => Err(Diagnostic::error(span, "here a subquery can be used only with the fields of one row")),
            false => Ok(()),
        }
    }
}

fn is_named(call: &Call, names: &[&str]) -> bool {
    names.iter().any(|name| call.name.text().eq_ignore_ascii_case(name))
}

/// Outside the clause, `first` and `last` are aggregates too.
fn is_aggregate(call: &Call) -> bool {
    AGGREGATES.iter().any(|definition| is_named(call, &[definition.name]))
}
