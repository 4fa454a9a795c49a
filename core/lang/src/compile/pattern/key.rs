//! Binds a pattern's key, from `ON` and `GROUP BY`.
//!
//! A key has one or more parts, and each part has one expression for each source. For example, `ON A.id = B.ref AND
//! A.shop = B.shop` has the parts `[A.id, B.ref]` and `[A.shop, B.shop]`.

use eddyline_types::names::Name;
use eddyline_types::sets::each_in;
use eddyline_types::value::Value;

use crate::Diagnostic;
use crate::compile::Compiled;
use crate::compile::bind::{Binder, Typed, Var};
use crate::compile::catalog::Has;
use crate::diagnostic::Span;
use crate::expr::Expr;
use crate::plan::Origin;
use crate::syntax::ast::{self, ExprKind};

pub(super) struct KeyPart {
    /// One for each source.
    pub exprs: Vec<Typed>,
    /// The field's name, if it is the same in every source. It then needs no qualifier.
    pub name: Option<Name>,
}

/// Expressions that `ON` says are equal. There is an entry for each source, which is `None` if the chain omits it.
type Chain = (Vec<Option<Typed>>, Span);

impl<'a> Binder<'_, 'a> {
    /// The key's parts, and for each expression of `GROUP BY` the part that it is, if any.
    pub(super) fn key(
        &mut self,
        query: &'a ast::Query,
        matching: &'a ast::Matching,
    ) -> Compiled<(Vec<KeyPart>, Vec<Option<usize>>)> {
        let items = std::mem::take(&mut self.items);
        let mut parts = Vec::new();
        for (exprs, span) in self.chains(&matching.on)? {
            if let Some(missing) = exprs.iter().position(Option::is_none) {
                let label = self.sources[missing].0.text();
                let error = Diagnostic::error(span, format!("this key says nothing of `{label}`"));
                return Err(error.with_help(format!("add `= {label}.field`, or move the comparison to `WHERE`")));
            }
            self.add_part(&mut parts, exprs.into_iter().flatten().collect());
        }
        let mut grouped = Vec::new();
        for key in &query.group {
            grouped.push(match self.in_every_source(self.resolve_group_item(key, items)) {
                Ok(exprs) => Some(self.add_part(&mut parts, exprs)),
                // An expression that not every source has cannot be part of the key. That is fine if `ON` gives the
                // key, or if `ALERT` or `OUTPUT` can use it to group the matches.
                Err(_) if !matching.on.is_empty() || query.alert.is_some() || query.output.is_some() => None,
                Err(error) if error.help().is_some() => return Err(error),
                Err(_) => {
                    let error = Diagnostic::error(key.span, "a pattern's key must be a field that every source has");
                    return Err(error.with_help("write `GROUP BY id`, or name each source's field: `ON A.id = B.ref`"));
                }
            });
        }
        self.items = items;
        Ok((parts, grouped))
    }

    /// Replaces a position or an alias in `GROUP BY` by the selected expression that it refers to.
    fn resolve_group_item(&self, key: &'a ast::Expr, items: &'a [ast::Item]) -> &'a ast::Expr {
        let item = match &key.kind {
            ExprKind::Literal(Value::Int(position)) => usize::try_from(position - 1).ok().and_then(|at| items.get(at)),
            ExprKind::Path(path) if let [name] = &path[..] => {
                let is_field = (0..self.sources.len()).any(|source| self.entry(source).has(&name.name) == Has::Yes);
                let is_namesake = |ident: Option<&ast::Ident>| ident.is_some_and(|it| name.name.matches(it.text()));
                let item = items.iter().find(|item| !is_field && is_namesake(item.alias.as_ref()));
                item.filter(|item| !matches!(&item.expr.kind, ExprKind::Path(path) if is_namesake(path.last())))
            }
            _ => None,
        };
        item.map_or(key, |item| &item.expr)
    }

    fn in_every_source(&mut self, expr: &'a ast::Expr) -> Compiled<Vec<Typed>> {
        let bound = (0..self.sources.len()).map(|source| {
            self.visible = source..source + 1;
            self.key_expr(expr)
        });
        let bound = bound.collect();
        self.visible = 0..self.sources.len();
        bound
    }

    fn key_expr(&mut self, expr: &'a ast::Expr) -> Compiled<Typed> {
        let bound = self.bind_row(expr, "a pattern's key")?;
        match self.uses_prev(&bound.expr) {
            Some(span) => Err(Diagnostic::error(span, "`prev` looks within a key, so it cannot stand in one")
                .with_help("select it into a stream first, and match that")),
            None => Ok(bound),
        }
    }

    /// Binds the equalities of `ON`, and merges chains that share an expression, as in `A.k = B.k AND B.k = C.k`.
    fn chains(&mut self, on: &'a [Vec<ast::Expr>]) -> Compiled<Vec<Chain>> {
        let mut chains: Vec<Chain> = Vec::new();
        for written in on {
            let span = written[0].span.to(written[written.len() - 1].span);
            if let [only] = &written[..]
                && let Ok(exprs) = self.in_every_source(only)
            {
                chains.push((exprs.into_iter().map(Some).collect(), span));
                continue;
            }
            let mut exprs = self.chain(written)?;
            while let Some(linked) = chains.iter().position(|(other, _)| are_linked(&exprs, other)) {
                exprs = exprs.into_iter().zip(chains.remove(linked).0).map(|(own, other)| own.or(other)).collect();
            }
            chains.push((exprs, span));
        }
        Ok(chains)
    }

    fn chain(&mut self, written: &'a [ast::Expr]) -> Compiled<Vec<Option<Typed>>> {
        let mut exprs = vec![None; self.sources.len()];
        for expr in written {
            let bound = self.key_expr(expr)?;
            let message = match each_in(self.sources_in(&bound.expr)).collect::<Vec<_>>()[..] {
                [source] if exprs[source].replace(bound).is_none() => continue,
                [source] => format!("this key names `{}` twice", self.sources[source].0.text()),
                _ => "each side of `=` in `ON` must name one source".into(),
            };
            let help = "`ON` gives the key, as in `ON A.id = B.id`; other conditions go in `WHERE`";
            return Err(Diagnostic::error(expr.span, message).with_help(help));
        }
        Ok(exprs)
    }

    /// Adds a part unless the key has it already, and returns its position.
    fn add_part(&self, parts: &mut Vec<KeyPart>, exprs: Vec<Typed>) -> usize {
        let is_same = |part: &KeyPart| part.exprs.iter().zip(&exprs).all(|(a, b)| a.expr == b.expr);
        parts.iter().position(is_same).unwrap_or_else(|| {
            let name = |part: &Typed| match &part.expr {
                Expr::Column(var) if let Var::Source(_, Origin::Field(name)) = &self.vars[*var].0 => Some(name.clone()),
                Expr::Member(rest, name) if self.is_rest(rest) => Some(name.clone()),
                _ => None,
            };
            let is_shared =
                |first: &Name| exprs.iter().all(|part| name(part).is_some_and(|it| first.matches(&it.text)));
            parts.push(KeyPart { name: name(&exprs[0]).filter(is_shared), exprs });
            parts.len() - 1
        })
    }

    fn is_rest(&self, expr: &Expr) -> bool {
        let is_rest = |var: &Var| matches!(var, Var::Source(_, Origin::Field(name)) if name.text.is_empty());
        matches!(expr, Expr::Column(var) if is_rest(&self.vars[*var].0))
    }
}

fn are_linked(a: &[Option<Typed>], b: &[Option<Typed>]) -> bool {
    let agreements: Vec<bool> =
        a.iter().zip(b).filter_map(|(a, b)| Some(a.as_ref()?.expr == b.as_ref()?.expr)).collect();
    !agreements.is_empty() && !agreements.contains(&false)
}
