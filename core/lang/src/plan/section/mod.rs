//! Cuts rules into *sections*: sets of queries that can run in engines of their own.
//!
//! The *closure* of a query is the query with all that it reads. Each output's closure goes into the section for the
//! finest key by which it splits, so a query that two outputs read may run in two sections. For example:
//!
//! ```text
//! INSERT INTO clean SELECT * FROM reading WHERE temp < 100;            in the first two sections
//! SELECT avg(temp) FROM clean KEEP 1 HOUR GROUP BY sensor;             keyed by sensor
//! SELECT avg(temp) FROM clean KEEP 1 HOUR;                             whole
//! SELECT * FROM reading WHERE temp >= 100;                             stateless
//! ```
//!
//! A section has a plan of its own, with all the streams and only its queries. Their operators keep the state that they
//! have in the plan of all the rules, so state can move between the two.

mod clock_key;
mod columns;
mod filter;
mod key;
mod stages;
mod succession;
mod timers;

use std::collections::{BTreeMap, BTreeSet};

use eddyline_types::sets::distinct;
use eddyline_types::value::Text;

pub use self::clock_key::ClockKey;
pub use self::key::{Key, StreamKey};
pub use self::stages::{Distribution, Export, StageInput, StagePlan};
pub use self::succession::Continuation;
pub use self::timers::Timers;
use super::key_flow::{KeyAnalysis, Purpose, Variables};
use super::split::KeyParts;
use super::{Plan, Producer, Query, StreamKind};
use crate::Rules;
use crate::expr::Expr;

/// What a section's rows depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Each row depends on one event.
    Stateless,
    /// Each row depends on the events of one key.
    Keyed,
    /// A row may depend on any event.
    Whole,
}

/// One table of the output of a section's engines.
#[derive(Clone, Debug, PartialEq)]
pub struct SectionOutput {
    /// Its index in the output of an engine that runs all the rules.
    pub table: usize,
    /// The name of the query that fills it.
    pub query: Text,
    /// The columns with the values of the query's own `GROUP BY`, or of its pattern's `ON`. They need not be printed.
    pub group: Vec<usize>,
    /// The printed columns that depend only on the group and on the section's key.
    pub identity: Vec<usize>,
    pub timers: Timers,
}

pub struct SectionPlan {
    pub scope: Scope,
    /// The rules that it is a section of.
    pub whole: Rules,
    /// The position in `whole` of each of its queries, ascending.
    pub queries: Vec<usize>,
    /// The same rules with the section's plan.
    pub rules: Rules,
    pub outputs: Vec<SectionOutput>,
    pub key: Key,
    /// For each output, the column with each part of the key.
    pub key_columns: Vec<Vec<usize>>,
    pub key_parts: Box<KeyParts>,
    /// Only a whole section can have one.
    pub clock_key: Option<ClockKey>,
    /// If some events are sure to have no effect: for each input that has such events, a value that is true for the others.
    pub filter: Option<Key>,
}

/// The queries of a section, before it has a plan.
#[derive(Default)]
struct Members {
    /// The parts of the key, as terms.
    key: Vec<Expr>,
    queries: BTreeSet<usize>,
    outputs: BTreeSet<usize>,
}

impl Members {
    fn absorb(&mut self, other: Members) {
        self.queries.extend(other.queries);
        self.outputs.extend(other.outputs);
    }
}

impl SectionPlan {
    /// The keyed sections, then the whole ones, and last the stateless one, which is there even if it has no query.
    pub fn all(rules: &Rules) -> Vec<SectionPlan> {
        let (plan, variables) = (rules.plan(), Variables::new(rules.plan()));
        let writers: Vec<usize> = (0..plan.queries.len()).filter(|&it| plan.queries[it].layout.is_some()).collect();
        let (mut keyed, mut wholes, mut stateless) = (Vec::<Members>::new(), Vec::new(), Members::default());
        for &output in &writers {
            let mut members = Members { key: Vec::new(), queries: plan.closure(output), outputs: [output].into() };
            let Some(key) = finest_key(plan, &variables, &members.queries) else {
                stateless.absorb(members);
                continue;
            };
            if key.is_empty() {
                let windows = plan.named_windows_of(&members.queries);
                let is_connected = |other: &mut Members| {
                    !other.queries.is_disjoint(&members.queries)
                        || (!windows.is_empty() && !plan.named_windows_of(&other.queries).is_disjoint(&windows))
                };
                let connected: Vec<Members> = wholes.extract_if(.., is_connected).collect();
                connected.into_iter().for_each(|other| members.absorb(other));
                wholes.push(members);
            } else if let Some(known) = keyed.iter_mut().find(|known| known.key == key) {
                known.absorb(members);
            } else {
                keyed.push(Members { key, ..members });
            }
        }
        let keyed = keyed.into_iter().map(|members| (Scope::Keyed, members));
        let all = keyed.chain(wholes.into_iter().map(|it| (Scope::Whole, it))).chain([(Scope::Stateless, stateless)]);
        all.map(|(scope, members)| SectionPlan::new(rules, &variables, &writers, scope, &members)).collect()
    }

    /// `writers` lists all the queries of the rules that write an output.
    fn new(whole: &Rules, variables: &Variables, writers: &[usize], scope: Scope, members: &Members) -> SectionPlan {
        let (plan, positions) = (whole.plan(), Vec::from_iter(members.queries.iter().copied()));
        let mut queries: BTreeMap<usize, Query> = positions.iter().map(|&it| (it, plan.queries[it].clone())).collect();
        let analyse = |part: &Expr| {
            let mut analysis = KeyAnalysis::new(plan, variables, Some(part.clone()), Purpose::Splitting);
            analysis.follow(positions.iter().copied()).expect("each closure splits by each part of the key");
            analysis
        };
        let analyses: Vec<KeyAnalysis<'_>> = members.key.iter().map(analyse).collect();

        let (mut outputs, mut timers) = (Vec::new(), Timers::of(plan, &members.queries));
        for (&position, query) in &mut queries {
            if members.outputs.contains(&position) {
                let (table, identity) =
                    (writers.partition_point(|&it| it < position), identity(position, query, &analyses));
                outputs.push(SectionOutput {
                    table,
                    query: query.name.clone(),
                    group: columns::add_group(query),
                    identity,
                    timers: timers.remove(&position).unwrap_or_default(),
                });
            } else {
                query.layout = None;
            }
        }
        let by_part: Vec<_> = analyses.iter().map(|analysis| columns::add_key(&mut queries, analysis)).collect();
        let key_columns = members.outputs.iter().map(|output| by_part.iter().map(|it| it[output]).collect()).collect();
        let key_parts = |&position: &usize| {
            let by_part: Vec<_> = analyses.iter().map(|analysis| analysis.key_parts(position)).collect();
            let operators = 0..by_part.first().map_or(0, Vec::len);
            operators.map(|operator| by_part.iter().filter_map(|parts| parts[operator]).collect()).collect()
        };

        let own = cut(plan, scope, &positions, queries.into_values().collect());
        let tables = Vec::from_iter(members.outputs.iter().copied().zip(&outputs));
        SectionPlan {
            scope,
            clock_key: (scope == Scope::Whole).then(|| ClockKey::find((plan, &own), variables, &tables)).flatten(),
            filter: filter::find((plan, &own), variables, &members.queries, &members.outputs, false),
            whole: whole.clone(),
            key: Key::new(&own, variables, &members.key),
            key_columns,
            key_parts: positions.iter().map(key_parts).collect(),
            rules: whole.with_plan(own),
            queries: positions,
            outputs,
        }
    }
}

/// `None` if the queries have no state. Otherwise the parts of their key, of which there are none if they do not split.
///
/// Each part must be in the group of every stage that has state, so the first such stage names all the candidates. If
/// rows depend only on events that agree in one part, and also only on those that agree in another, they depend only on
/// those that agree in both. So each part is tried alone.
fn finest_key(plan: &Plan, variables: &Variables, queries: &BTreeSet<usize>) -> Option<Vec<Expr>> {
    let mut without_key = KeyAnalysis::new(plan, variables, None, Purpose::Splitting);
    if without_key.follow(queries.iter().copied()).is_some() {
        return None;
    }
    let splits = |part: &Expr| {
        let mut analysis = KeyAnalysis::new(plan, variables, Some(part.clone()), Purpose::Splitting);
        !part.columns().is_empty() && analysis.follow(queries.iter().copied()).is_some()
    };
    Some(distinct(without_key.last_group).into_iter().filter(splits).collect())
}

/// See [`SectionOutput::identity`].
fn identity(position: usize, query: &Query, analyses: &[KeyAnalysis<'_>]) -> Vec<usize> {
    let is_key = |part: &Expr| analyses.iter().any(|analysis| analysis.key.as_ref() == Some(part));
    let follows_key = |column: usize| {
        let mut terms = analyses.iter().filter_map(|it| it.term(it.output(position)?, &Expr::Column(column)));
        terms.any(|term| term.depends_only_on(is_key))
    };
    let printed = query.layout.iter().flat_map(|layout| &layout.fields).filter_map(|(_, column)| *column);
    let is_constant = |column: usize| query.grouping.constant.iter().any(|(constant, _)| *constant == column);
    distinct(printed.filter(|&column| is_constant(column) || follows_key(column)))
}

/// The plan of some queries, which had these positions.
///
/// It has no stores for named windows. Those serve only queries that are added to a running engine.
fn cut(plan: &Plan, scope: Scope, positions: &[usize], mut queries: Vec<Query>) -> Plan {
    for query in &mut queries {
        let inputs = query.subqueries.iter_mut().map(|store| &mut store.input).chain([&mut query.input]);
        for feed in inputs.flat_map(|input| input.feeds.triggering.iter_mut().chain(&mut input.feeds.feedback)) {
            if let Producer::Query(upstream) = &mut feed.producer {
                *upstream = positions.partition_point(|position| position < upstream);
            }
        }
    }
    let (streams, lockstep) = (plan.streams.clone(), super::needs_lockstep(&queries));
    let mut own =
        Plan { streams, queries, named_windows: Vec::new(), lockstep, ticks: Vec::new(), zone: plan.zone.clone() };
    own.ticks = plan.ticks.iter().filter(|(stream, _)| own.reads(*stream)).cloned().collect();
    // The stateless section's engine is the one that reports fields which no event has had, so it reads them all.
    for stream in 0..own.streams.len() {
        if scope != Scope::Stateless && own.streams[stream].kind == StreamKind::Input && !own.reads(stream) {
            own.streams[stream].fields.clear();
        }
    }
    own
}

impl Plan {
    /// Whether any query reads an input or a table.
    pub fn reads(&self, stream: usize) -> bool {
        let mut sources = self.queries.iter().flat_map(Query::inputs).flat_map(|input| &input.sources);
        sources.any(|source| *source == self.streams[stream].name)
    }

    fn closure(&self, query: usize) -> BTreeSet<usize> {
        let (mut closure, mut waiting) = (BTreeSet::from([query]), vec![query]);
        while let Some(query) = waiting.pop() {
            for feed in self.queries[query].running_feeds() {
                if let Producer::Query(upstream) = feed.producer
                    && closure.insert(upstream)
                {
                    waiting.push(upstream);
                }
            }
        }
        closure
    }

    /// The named windows that some queries read.
    fn named_windows_of(&self, queries: &BTreeSet<usize>) -> BTreeSet<Producer> {
        let feeds = queries.iter().flat_map(|&it| self.queries[it].inputs()).flat_map(|input| &input.feeds.initial);
        let is_table =
            |producer| matches!(producer, Producer::Stream(it) if self.streams[it].kind == StreamKind::Table);
        feeds.map(|feed| feed.producer).filter(|&producer| !is_table(producer)).collect()
    }
}
