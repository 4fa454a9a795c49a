//! Turns a bound pattern's variables into columns: those of the events that go in, and those of the matches' rows.

use eddyline_types::sets::{distinct, set_of};

use super::key::KeyPart;
use super::shape::Shape;
use crate::aggregates::Accumulation;
use crate::compile::bind::{Binder, Reading, Var};
use crate::compile::clauses::Clauses;
use crate::compile::pipeline::Pipeline;
use crate::expr::Expr;
use crate::plan::pattern::{Consumption, KeyedStream, Path, Pattern, Role, Selection, Summary};
use crate::plan::{self, Operation};

/// A pattern whose expressions are still over variables.
pub(super) struct Bound {
    pub roles: Vec<Role>,
    pub paths: Vec<Path>,
    pub key: Vec<KeyPart>,
    /// `_start` and `_time`.
    pub times: [Expr; 2],
    pub policy: (Selection, Consumption),
}

/// What tells that a row is of a source's stream, and its key there.
type SourceTest = (Option<Expr>, Vec<Expr>);

impl Binder<'_, '_> {
    pub(super) fn lower_pattern(&mut self, bound: Bound, shape: &Shape, clauses: &Clauses) -> Pipeline {
        let Bound { mut roles, mut paths, key, times, policy: (selection, consumption) } = bound;
        let source_tests: Vec<SourceTest> =
            (0..self.sources.len()).map(|source| self.source_test(source, &key)).collect();
        let mut pipeline = Pipeline::new(self);
        pipeline.extend(source_tests.iter().flat_map(|(_, key)| key).cloned());
        self.lower_prevs(&source_tests, &mut pipeline);
        for condition in roles.iter_mut().flat_map(|role| &mut role.filter) {
            condition.test = pipeline.local(&self.by_stream(&condition.test));
        }
        let lane = |source_test: &SourceTest| KeyedStream {
            present: source_test.0.as_ref().map(|present| pipeline.at(present)),
            key: source_test.1.iter().map(|part| pipeline.at(part)).collect(),
            roles: set_of((0..roles.len()).filter(|&role| source_tests[roles[role].source] == *source_test)),
        };
        let keyed_streams = distinct(&source_tests).into_iter().map(lane).collect();

        let (totals, readings): (Vec<Expr>, Vec<Reading>) = self.readings().into_iter().unzip();
        let tests = paths.iter_mut().flat_map(Path::conditions_mut).map(|condition| &condition.test);
        let vars = self.row_vars(clauses.exprs().chain(tests).chain(readings.iter().flat_map(|reading| &reading.args)));
        let column = |var: &Expr| pipeline.at(&self.by_stream(var));
        let kept = distinct(vars.iter().map(column));
        let field = |var: &Expr| {
            let slot = kept.iter().position(|&kept| kept == column(var)).unwrap_or_default();
            (self.sources_in(var).trailing_zeros() as usize, slot)
        };
        let fields = vars.iter().map(field).collect();
        let row = Pipeline { layout: [&vars, &times[..], &totals].concat(), ..Pipeline::new(self) };
        paths
            .iter_mut()
            .flat_map(Path::conditions_mut)
            .for_each(|condition| condition.test = row.local(&condition.test));

        let negations = paths.iter().flat_map(|path| &path.negations);
        let lookback_us = negations.filter_map(|guard| guard.since).map(|scope| scope.us).max().unwrap_or(0);
        let pattern = Pattern {
            labels: self.sources.iter().map(|(label, _)| label.name.text.clone()).collect(),
            keyed_streams,
            roles,
            paths,
            kept,
            fields,
            summaries: readings.into_iter().map(|reading| self.summary(reading, shape, &row)).collect(),
            selection,
            consumption,
            scope_us: shape.scopes[0],
            horizon_us: shape.scopes[0] + lookback_us,
            zone: self.cx.zone.clone(),
        };
        pipeline.push(Operation::Pattern(pattern.into()), row.layout);
        pipeline
    }

    fn source_test(&mut self, source: usize, key: &[KeyPart]) -> SourceTest {
        let is_alone = self.sources.iter().all(|(_, stream)| *stream == self.sources[source].1);
        let present = (!is_alone).then(|| self.present(source));
        (present.map(|it| self.by_stream(&it)), key.iter().map(|it| self.by_stream(&it.exprs[source].expr)).collect())
    }

    /// An expression about one event, in which the sources that read one stream share their columns.
    fn by_stream(&self, expr: &Expr) -> Expr {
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
    fn lower_prevs(&self, source_tests: &[SourceTest], pipeline: &mut Pipeline) {
        for (var, (arg, lag)) in self.prevs() {
            let (present, key) = &source_tests[self.sources_in(&arg).trailing_zeros() as usize];
            pipeline.extend([arg.clone()]);
            let prev =
                plan::Prev { group: pipeline.key(present.iter().chain(key)), lags: vec![(pipeline.at(&arg), lag)] };
            pipeline.push(Operation::Prev(prev), [&pipeline.layout[..], &[var]].concat());
        }
    }

    /// An aggregate runs over the repeated sources that it names, or else over one that it names, or else over all.
    fn summary(&self, reading: Reading, shape: &Shape, row: &Pipeline) -> Summary {
        let Reading { family, args, units, setting, stat } = reading;
        let named = args.iter().fold(0, |set, arg| set | self.sources_in(arg));
        let sources = match (named & shape.repeated, named) {
            (0, 0) => shape.taken,
            (0, _) => 1 << named.trailing_zeros(),
            (repeated, _) => repeated,
        };
        let accumulation =
            Accumulation { family, args: (0..args.len()).collect(), units, setting, readings: vec![stat] };
        Summary { sources, args: args.iter().map(|arg| row.local(arg)).collect(), accumulation }
    }
}
