//! `KEEP` clauses, a source's own together with those of the named window that it reads.

use std::mem;

use eddyline_types::value::Value;

use super::Compiled;
use super::bind::Binder;
use super::pipeline::Pipeline;
use crate::Diagnostic;
use crate::diagnostic::Span;
use crate::expr::Expr;
use crate::plan::{Calendar, Cap, Expiry, Keep, Retention, StreamKind};
use crate::syntax::ast::{self, Policy};

/// How many hops one row can be in.
const MOST_HOPS: i64 = 1_000_000;

/// A policy whose keys are not columns yet.
#[derive(Clone, Default)]
pub(super) struct Keeping {
    /// A batch policy, with the `PER` keys that split its groups.
    pub batch: Option<(Keep, Vec<Expr>)>,
    caps: Vec<BoundCap>,
    expiry: Option<Expiry>,
    /// The first clause, if there is any.
    pub span: Option<Span>,
}

#[derive(Clone)]
struct BoundCap {
    rows: u64,
    per: Vec<Expr>,
    /// A named window's cap counts over all of a reader's groups.
    per_group: bool,
}

impl Keeping {
    pub fn keys(&self) -> impl Iterator<Item = &Expr> {
        self.caps.iter().flat_map(|cap| &cap.per).chain(self.batch.iter().flat_map(|(_, per)| per))
    }

    pub fn is_endless(&self) -> bool {
        self.batch.is_none() && self.caps.is_empty() && self.expiry.is_none()
    }

    /// The policy and the columns that it groups by, once the pipeline has `group` and the keys.
    pub fn lower(&self, group: &[Expr], pipeline: &Pipeline) -> (Keep, Vec<usize>) {
        match &self.batch {
            Some((keep, per)) => (keep.clone(), pipeline.key(group.iter().chain(per))),
            None => (Keep::Sliding(self.retention(group, pipeline)), pipeline.key(group)),
        }
    }

    pub fn retention(&self, group: &[Expr], pipeline: &Pipeline) -> Retention {
        let cap = |cap: &BoundCap| Cap {
            rows: cap.rows,
            key: pipeline.key(group.iter().filter(|_| cap.per_group).chain(&cap.per)),
        };
        Retention { caps: self.caps.iter().map(cap).collect(), expiry: self.expiry.clone() }
    }

    /// The same for rows that are looked up and never reported: a clock batch holds its rows until it ends.
    pub fn for_lookup(mut self) -> Compiled<Keeping> {
        match self.batch.take() {
            Some((Keep::Clock(calendar), _)) => Ok(Keeping { expiry: Some(Expiry::Clock(calendar)), ..self }),
            Some(_) => {
                let error = Diagnostic::error(self.span, "a join or a subquery cannot look into this kind of window");
                Err(error.with_help(
                    "use `KEEP n ROWS`, `KEEP d`, `KEEP EVERY d` or `KEEP UNTIL`, or insert the batches into a stream",
                ))
            }
            None => Ok(self),
        }
    }
}

impl<'a> Binder<'_, 'a> {
    pub fn keeping(&mut self, source: usize, own: &'a [ast::Keep]) -> Compiled<Keeping> {
        if let Some(keep) = own.first().filter(|_| self.entry(source).stream.kind == StreamKind::Table) {
            return Err(Diagnostic::error(keep.span, "a table holds all its rows, so it takes no `KEEP`"));
        }
        let named = self.entry(source).keeps().unwrap_or_default();
        let mut keeping = Keeping::default();
        for (keep, is_own) in named.iter().map(|keep| (keep, false)).chain(own.iter().map(|keep| (keep, true))) {
            let per = self.per(source, &keep.per, is_own)?;
            let was_batch = keeping.batch.is_some();
            self.policy(&keep.policy, per, is_own, &mut keeping)?;
            if keeping.span.is_some() && (was_batch || keeping.batch.is_some()) {
                let error = Diagnostic::error(keep.span, "only sliding windows can be combined");
                return Err(error.with_help("insert into a stream, and give that the other window"));
            }
            if keeping.caps.len() > 8 {
                return Err(Diagnostic::error(keep.span, "a source can have at most 8 `KEEP n ROWS` clauses"));
            }
            keeping.span = keeping.span.or(Some(keep.span));
        }
        Ok(keeping)
    }

    fn per(&mut self, source: usize, keys: &'a [ast::Expr], is_own: bool) -> Compiled<Vec<Expr>> {
        let visible = mem::replace(&mut self.visible, source..source + 1);
        let aliases = if is_own && self.sources.len() == 1 { self.items } else { &[] };
        let items = mem::replace(&mut self.items, aliases);
        let bind = |key: &'a ast::Expr| match self.bind_row(key, "`PER`")?.expr {
            bound if bound.has_lookup() || self.uses_prev(&bound).is_some() => {
                Err(Diagnostic::error(key.span, "a `PER` key can use only the row's own fields"))
            }
            bound => Ok(bound),
        };
        let per = keys.iter().map(bind).collect();
        (self.visible, self.items) = (visible, items);
        per
    }

    fn policy(&mut self, policy: &'a Policy, per: Vec<Expr>, per_group: bool, keeping: &mut Keeping) -> Compiled<()> {
        let cx = &mut *self.cx;
        // Time passes alike for every key, so `PER` changes nothing in a window of time.
        match policy {
            Policy::All => {}
            Policy::Last => keeping.caps.push(BoundCap { rows: 1, per, per_group }),
            Policy::Rows(rows) => keeping.caps.push(BoundCap { rows: cx.count(rows, 1)?, per, per_group }),
            Policy::For(length) => {
                let other = if let Some(Expiry::After(us)) = keeping.expiry { us } else { i64::MAX };
                keeping.expiry = Some(Expiry::After(cx.duration(length, 1)?.min(other)));
            }
            Policy::EveryRows(rows) => keeping.batch = Some((Keep::Rows(cx.count(rows, 1)?), per)),
            Policy::Session(gap) => keeping.batch = Some((Keep::Session(cx.duration(gap, 1)?), per)),
            Policy::Every(length) => {
                keeping.batch = Some((Keep::Clock(Calendar::every(cx.duration(length, 1)?, &cx.zone)), Vec::new()));
            }
            Policy::Hop { length, period } => {
                let (span, length, period) = (period.span, cx.duration(length, 1)?, cx.duration(period, 1)?);
                if length / period > MOST_HOPS {
                    let error = Diagnostic::error(span, format!("each row would be in more than {MOST_HOPS} hops"));
                    return Err(error.with_help("use a longer period, or leave out `EVERY` for a result on each event"));
                }
                keeping.batch = Some((Keep::Hop { length, period: Calendar::hops(period, &cx.zone) }, Vec::new()));
            }
            Policy::Until(moments) => {
                let values = moments.iter().map(|moment| cx.constant(moment)).collect::<Compiled<Vec<Value>>>()?;
                let texts: Vec<&str> = values.iter().map(|value| value.as_str().unwrap_or_default()).collect();
                let calendar = Calendar::moments(&texts, &cx.zone).map_err(|wrong| {
                    Diagnostic::error(moments[wrong].span, "this is not a moment")
                        .with_help("write '17:00' or 'MON 17:00:00'")
                })?;
                keeping.batch = Some((Keep::Clock(calendar), Vec::new()));
            }
        }
        Ok(())
    }

    /// What a side of a join or a subquery holds, or `None` if it holds nothing.
    pub fn holding(&mut self, source: usize, own: &'a [ast::Keep]) -> Compiled<Option<Keeping>> {
        let keeping = self.keeping(source, own)?.for_lookup()?;
        if let Some(span) = keeping.span.filter(|_| keeping.is_endless()) {
            self.warn_endless(span, "this holds every row");
        }
        Ok((keeping.span.is_some() || self.entry(source).stream.kind == StreamKind::Table).then_some(keeping))
    }

    pub fn warn_endless(&mut self, span: Span, what: &str) {
        let warning = Diagnostic::growth(span, what);
        self.cx.warn(warning.with_help("on an endless stream, bound it with `KEEP n ROWS` or `KEEP d`"));
    }
}
