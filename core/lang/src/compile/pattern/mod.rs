//! Lowers a query with `MATCHING`: its sources are merged, keyed and matched, and each match is a row for the rest.

mod conditions;
mod key;
mod lower;
mod partial_path;
mod shape;

use eddyline_types::names::Name;
use eddyline_types::sets::each_in;
use eddyline_types::value::Type;

use self::conditions::Placer;
use self::key::KeyPart;
use self::lower::Bound;
use self::shape::Shape;
use super::Compiled;
use super::bind::{Binder, Reading, Typed, Var};
use super::clauses::Clauses;
use super::forms::coalesce;
use super::keep::Keeping;
use super::tail::Front;
use crate::Diagnostic;
use crate::aggregates::{Family, Stat};
use crate::diagnostic::Span;
use crate::expr::Expr;
use crate::plan::{StreamKind, hidden};
use crate::syntax::ast::{self, Consumption, Selection};

impl<'a> Binder<'_, 'a> {
    pub fn pattern(&mut self, query: &'a ast::Query, matching: &'a ast::Matching) -> Compiled<Front> {
        let span = matching.pattern.span;
        let policy = policy(matching)?;
        let shape = self.shape(&matching.pattern)?;
        self.check_sources(query, &shape)?;
        let (key, grouped) = self.key(query, matching)?;

        let times = [hidden::START, hidden::TIME].map(|name| self.var(Var::Made(name), span));
        let in_match: Vec<Typed> = key.iter().map(|part| part.in_match(shape.taken)).collect();
        self.share(&times, &key, in_match.clone());
        let mut clauses = self.clauses(query)?;
        let whole_key = in_match.iter().map(|part| part.expr.clone());
        if query.group.is_empty() {
            clauses.group = whole_key.collect();
        } else if let Some(parts) = grouped.into_iter().collect::<Option<Vec<usize>>>() {
            clauses.group = parts.into_iter().map(|part| in_match[part].expr.clone()).collect();
        }
        self.select_own(&mut clauses, &shape, &times[0], span);

        // In `WHERE` the key names no source, so that it says nothing of which events block or fit.
        let stand_ins = in_match.iter().enumerate().map(|(part, it)| self.var(Var::Key(part), span).typed(it.kind));
        let stand_ins = stand_ins.collect();
        self.share(&times, &key, stand_ins);
        let parts = self.conditions(query.filter.as_ref(), None)?;
        self.check_vars(&shape)?;

        let backward = policy.0 == Selection::Recent;
        let mut placer = Placer { binder: self, shape: &shape, key: &key, backward, span, roles: Vec::new() };
        parts.iter().try_for_each(|part| placer.check(part))?;
        let paths = shape.strands.iter().map(|strand| placer.path(strand, &parts)).collect::<Compiled<_>>()?;
        let bound = Bound { roles: placer.roles, paths, key, times, policy };
        let pipeline = self.lower_pattern(bound, &shape, &clauses);
        Ok(Front { pipeline, filter: Vec::new(), clauses, keeping: Keeping::default() })
    }

    /// The sources that an expression names, inside `prev` and aggregates too.
    fn sources_in(&self, expr: &Expr) -> u64 {
        expr.columns().into_iter().fold(0, |set, var| match &self.vars[var].0 {
            Var::Source(source, _) => set | 1 << source,
            Var::Prev(arg, _) => set | self.sources_in(arg),
            Var::Reading(reading) => reading.args.iter().fold(set, |set, arg| set | self.sources_in(arg)),
            _ => set,
        })
    }

    /// Lets the match's times and the key's fields be named without a source.
    fn share(&mut self, times: &[Expr; 2], key: &[KeyPart], values: Vec<Typed>) {
        let times = [hidden::START, hidden::TIME].into_iter().zip(times.clone());
        self.shared = times.map(|(name, time)| (Name::plain(name), time.typed(Type::Timestamp))).collect();
        // With one source a bare name is that source's, also inside an aggregate.
        let named = key.iter().zip(values).filter(|(part, _)| part.exprs.len() > 1);
        self.shared.extend(named.filter_map(|(part, value)| Some((part.name.clone()?, value))));
    }

    /// Adds `_start` and the members, and takes the fields of negated sources out of `*`.
    fn select_own(&mut self, clauses: &mut Clauses, shape: &Shape, start: &Expr, span: Span) {
        clauses.selected.retain(|column| {
            let named = self.sources_in(&column.value.expr);
            column.span.of(self.cx.text) != "*" || named == 0 || named & shape.taken != 0
        });
        clauses.select_hidden(hidden::START, start.clone(), Type::Timestamp);
        let lists = each_in(shape.taken).filter_map(|source| {
            let own = self.members(source)?;
            Some(self.var(Var::Reading(Reading::of(Family::Collect, Stat::Ascending, vec![own])), span))
        });
        clauses.select_members(lists.collect());
        // An explanation learns from these which events a match took.
        let stamps =
            (0..).zip(std::mem::take(&mut clauses.identity)).filter(|(source, _)| shape.taken & 1 << source != 0);
        let list =
            |(_, stamp)| self.var(Var::Reading(Reading::of(Family::Collect, Stat::Ascending, vec![stamp])), span);
        clauses.identity = stamps.map(list).collect();
    }

    fn check_sources(&mut self, query: &ast::Query, shape: &Shape) -> Compiled<()> {
        for (position, source) in query.sources.iter().enumerate() {
            let span = source.stream.span;
            let (span, message, help) = match (source.keeps.first(), &source.on) {
                (Some(keep), _) => {
                    (keep.span, "a pattern's source takes no `KEEP`", "the scope says how long events are held")
                }
                (_, Some(on)) => (
                    on.span,
                    "a pattern's sources are not joined",
                    "list them with commas, and put `ON` after the pattern",
                ),
                _ if self.entry(position).stream.kind == StreamKind::Table => (
                    span,
                    "a table has no events to match",
                    "look it up with `IN (SELECT …)`, or join the matches with it",
                ),
                _ if Some(self.sources[position].1) == self.target => {
                    (span, "a pattern cannot match the rows that it writes", "look them up with `IN (SELECT …)`")
                }
                _ if shape.written.contains(&position) => continue,
                _ => {
                    let label = source.label();
                    let warning = Diagnostic::warning(label.span, format!("`{}` is not in the pattern", label.text()));
                    self.cx.warn(warning.with_help("its events only stand in the way of `POLICY STRICT`"));
                    continue;
                }
            };
            return Err(Diagnostic::error(span, message).with_help(help));
        }
        Ok(())
    }

    /// Refuses the aggregates and the uses of `prev` that mean nothing in a pattern.
    fn check_vars(&self, shape: &Shape) -> Compiled<()> {
        let is_of_match = |arg: &Expr| self.uses(arg, |var| matches!(var, Var::Key(_) | Var::Made(_))).is_some();
        for (id, (var, span)) in self.vars.iter().enumerate() {
            let named = self.sources_in(&Expr::Column(id));
            let (message, help) = match var {
                Var::WindowProperty(_) => ("a pattern has no window", "a match runs from `_start` to `_time`"),
                Var::Prev(arg, _) if named.count_ones() != 1 || is_of_match(arg) => {
                    ("in a pattern, `prev` must name one source", "write `prev(B.x)`")
                }
                Var::Reading(reading) if reading.args.iter().any(is_of_match) => {
                    ("in a pattern, an aggregate must name its source", "write `first(B._time)` or `count(B.*)`")
                }
                Var::Reading(_) if named & shape.negated != 0 => {
                    ("a negated source has no events to aggregate", "to count them, repeat it instead: `T*`")
                }
                _ => continue,
            };
            return Err(Diagnostic::error(*span, message).with_help(help));
        }
        Ok(())
    }
}

impl KeyPart {
    /// Its value in a match, which any of these sources may lack.
    fn in_match(&self, sources: u64) -> Typed {
        coalesce(each_in(sources).map(|source| self.exprs[source].clone()).collect())
    }
}

fn policy(matching: &ast::Matching) -> Compiled<(Selection, Consumption)> {
    let selection = matching.selection.map_or(Selection::Chronological, |(selection, _)| selection);
    let picks_many = matches!(selection, Selection::Next | Selection::Unrestricted);
    match matching.consumption {
        None => Ok((selection, if picks_many { Consumption::Reuse } else { Consumption::Reset })),
        Some((Consumption::Reset | Consumption::Consume, span)) if picks_many => {
            let error = Diagnostic::error(
                span,
                "`NEXT` and `UNRESTRICTED` pick matches that share events, so they always `REUSE`",
            );
            Err(error.with_help("leave this out, or use each event once with `POLICY CHRONOLOGICAL CONSUME`"))
        }
        Some((consumption, _)) => Ok((selection, consumption)),
    }
}
