//! Turns a bound pattern's variables into columns.
//!
//! There are two layouts. Keys and role filters read the input's columns, one event at a time. All other conditions,
//! and the stages after the pattern, read a candidate's row.

use eddyline_types::sets::{distinct, set_of};

use super::expand::Expansion;
use super::key::KeyPart;
use crate::aggregates::Accumulation;
use crate::compile::bind::{AggregateCall, Binder, Var};
use crate::compile::clauses::Clauses;
use crate::compile::pipeline::Pipeline;
use crate::expr::Expr;
use crate::plan::pattern::{Consumption, KeyedStream, Path, Pattern, Role, Selection, Summary};
use crate::plan::{self, Operation};

/// A pattern whose expressions are still over variables.
pub(super) struct BoundPattern {
    pub roles: Vec<Role>,
    pub paths: Vec<Path>,
    pub key: Vec<KeyPart>,
    /// `_start` and `_time`.
    pub times: [Expr; 2],
    pub policy: (Selection, Consumption),
}

/// For one source: the test that a row belongs to its stream, if there are several streams, and its key's parts.
type SourceKey = (Option<Expr>, Vec<Expr>);

impl Binder<'_, '_> {
    pub(super) fn lower_pattern(&mut self, bound: BoundPattern, expansion: &Expansion, clauses: &Clauses) -> Pipeline {
        let BoundPattern { mut roles, mut paths, key, times, policy: (selection, consumption) } = bound;
        let source_keys: Vec<SourceKey> = (0..self.sources.len()).map(|source| self.source_key(source, &key)).collect();
        let mut pipeline = Pipeline::new(self);
        pipeline.extend(source_keys.iter().flat_map(|(_, key)| key).cloned());
        self.lower_prevs(&source_keys, clauses.expiry_us, &mut pipeline);
        for condition in roles.iter_mut().flat_map(|role| &mut role.filter) {
            condition.test = pipeline.local(&self.share_stream_columns(&condition.test));
        }
        let keyed_stream = |source_key: &SourceKey| KeyedStream {
            present: source_key.0.as_ref().map(|present| pipeline.at(present)),
            key: source_key.1.iter().map(|part| pipeline.at(part)).collect(),
            roles: set_of((0..roles.len()).filter(|&role| source_keys[roles[role].source] == *source_key)),
        };
        let keyed_streams = distinct(&source_keys).into_iter().map(keyed_stream).collect();

        let (aggregate_vars, readings): (Vec<Expr>, Vec<AggregateCall>) = self.aggregate_calls().into_iter().unzip();
        let tests = paths.iter_mut().flat_map(Path::conditions_mut).map(|condition| &condition.test);
        let vars = self.row_vars(clauses.exprs().chain(tests).chain(readings.iter().flat_map(|reading| &reading.args)));
        let column = |var: &Expr| pipeline.at(&self.share_stream_columns(var));
        let kept = distinct(vars.iter().map(column));
        let field = |var: &Expr| {
            let slot = kept.iter().position(|&kept| kept == column(var)).unwrap_or_default();
            (self.sources_in(var).trailing_zeros() as usize, slot)
        };
        let fields = vars.iter().map(field).collect();
        let row = Pipeline { layout: [&vars, &times[..], &aggregate_vars].concat(), ..Pipeline::new(self) };
        paths
            .iter_mut()
            .flat_map(Path::conditions_mut)
            .for_each(|condition| condition.test = row.local(&condition.test));

        let negations = paths.iter().flat_map(|path| &path.negations);
        let lookback_us = negations.filter_map(|negation| negation.since).map(|scope| scope.us).max().unwrap_or(0);
        let pattern = Pattern {
            labels: self.sources.iter().map(|(label, _)| label.name.text.clone()).collect(),
            keyed_streams,
            roles,
            paths,
            kept,
            fields,
            summaries: readings.into_iter().map(|reading| self.summary(reading, expansion, &row)).collect(),
            selection,
            consumption,
            scope_us: expansion.scopes[0],
            horizon_us: expansion.scopes[0] + lookback_us,
            zone: self.cx.zone.clone(),
        };
        pipeline.push(Operation::Pattern(pattern.into()), row.layout);
        pipeline.expire(&clauses.group, clauses.expiry_us);
        pipeline
    }

    fn source_key(&mut self, source: usize, key: &[KeyPart]) -> SourceKey {
        let is_alone = self.sources.iter().all(|(_, stream)| *stream == self.sources[source].1);
        let present = (!is_alone).then(|| self.present(source));
        (
            present.map(|it| self.share_stream_columns(&it)),
            key.iter().map(|it| self.share_stream_columns(&it.exprs[source].expr)).collect(),
        )
    }

    /// Rewrites an expression about one event so that sources which read the same stream use the same variables. In
    /// `FROM r A, r B`, the event's `x` is then stored once, and not as both `A.x` and `B.x`.
    fn share_stream_columns(&self, expr: &Expr) -> Expr {
        let of_stream = |var: usize| match &self.vars[var].0 {
            Var::Source(source, origin) => Some((self.sources[*source].1, origin)),
            _ => None,
        };
        let mut shared = expr.clone();
        shared.renumber(&|var| {
            (0..var).find(|&it| of_stream(var).is_some() && of_stream(it) == of_stream(var)).unwrap_or(var)
        });
        shared
    }

    /// `prev` looks back among the events of one stream and key.
    fn lower_prevs(&self, source_keys: &[SourceKey], expiry_us: Option<i64>, pipeline: &mut Pipeline) {
        for (var, (arg, lag)) in self.prevs() {
            let (present, key) = &source_keys[self.sources_in(&arg).trailing_zeros() as usize];
            pipeline.extend([arg.clone()]);
            let group: Vec<Expr> = present.iter().chain(key).cloned().collect();
            pipeline.expire(&group, expiry_us);
            let prev = plan::Prev { group: pipeline.key(&group), lags: vec![(pipeline.at(&arg), lag)] };
            pipeline.push(Operation::Prev(prev), [&pipeline.layout[..], &[var]].concat());
        }
    }

    /// An aggregate runs over the events of the repeated sources that it names. If it names none of those, it runs over
    /// the first source that it names, and if it names no source, over all members.
    fn summary(&self, reading: AggregateCall, expansion: &Expansion, row: &Pipeline) -> Summary {
        let AggregateCall { family, args, units, setting, stat } = reading;
        let named = args.iter().fold(0, |set, arg| set | self.sources_in(arg));
        let sources = match (named & expansion.repeated, named) {
            (0, 0) => expansion.matched,
            (0, _) => 1 << named.trailing_zeros(),
            (repeated, _) => repeated,
        };
        let accumulation =
            Accumulation { family, args: (0..args.len()).collect(), units, setting, readings: vec![stat] };
        Summary { sources, args: args.iter().map(|arg| row.local(arg)).collect(), accumulation }
    }
}
