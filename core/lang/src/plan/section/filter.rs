//! Which events can change a section's rows at all: those that get past some query's `WHERE` to a stage with state.
//!
//! A live run uses this to tell whose clocks the rows depend on. A condition that cannot be put in terms of one event is
//! left out, so an event that fails the filter is sure to have no effect, and one that passes only may have some.

use std::collections::{BTreeMap, BTreeSet};

use eddyline_types::sets::distinct;

use super::{Key, StreamKey};
use crate::expr::Expr;
use crate::plan::key_flow::{KeyAnalysis, Purpose, Variables};
use crate::plan::pattern::{Pattern, Selection};
use crate::plan::{Condition, Operation, Plan, Producer, Query};

/// A larger condition is not worth testing, and a chain of queries could double its size at each link.
const MOST_NODES: usize = 400;

/// For each input that some of these queries read, its condition. `None` if every event may have an effect. `own` is
/// the plan of just those queries. With `by_roles`, an event that fits no role of a pattern fails it too.
pub(super) fn find(
    (plan, own): (&Plan, &Plan),
    variables: &Variables,
    queries: &BTreeSet<usize>,
    outputs: &BTreeSet<usize>,
    by_roles: bool,
) -> Option<Key> {
    let mut analysis = KeyAnalysis::new(plan, variables, None, Purpose::Terms);
    analysis.follow(queries.iter().copied()).filter(|()| !own.heeds_every_event())?;
    // For each producer, the condition of each of its readers. An empty `And` lets every row in.
    let mut readers = BTreeMap::<Producer, Vec<Expr>>::new();
    for query in queries.iter().map(|&position| &plan.queries[position]) {
        let stores = query.subqueries.iter().flat_map(|store| &store.input.feeds.triggering);
        let fed_back = query.inputs().flat_map(|input| &input.feeds.feedback);
        stores.chain(fed_back).for_each(|feed| readers.entry(feed.producer).or_default().push(Expr::And(Vec::new())));
    }
    for &position in queries.iter().rev() {
        let (mut conditions, is_stateless) = leading_conditions(&analysis, position, by_roles);
        if is_stateless && !outputs.contains(&position) {
            conditions.extend(readers.remove(&Producer::Query(position)).and_then(any_of));
        }
        for feed in &plan.queries[position].input.feeds.triggering {
            readers.entry(feed.producer).or_default().push(Expr::And(conditions.clone()));
        }
    }
    let of_stream = |stream| {
        let condition = readers.remove(&Producer::Stream(stream)).and_then(any_of)?;
        Some(StreamKey::new(own, variables, stream, &condition))
    };
    let streams: Vec<_> = (0..own.streams.len()).map(of_stream).collect();
    streams.iter().any(Option::is_some).then(|| Key { name: String::new(), streams })
}

/// `None` if that may let every row in.
fn any_of(conditions: Vec<Expr>) -> Option<Expr> {
    let is_open = conditions.iter().any(|condition| matches!(condition, Expr::And(parts) if parts.is_empty()));
    let (any, mut nodes) = (Expr::Or(conditions), 0);
    any.walk(&mut |_| nodes += 1);
    (!is_open && nodes <= MOST_NODES).then_some(any)
}

/// The conditions before a query's first stage with state, as terms, and whether it has no such stage.
fn leading_conditions(analysis: &KeyAnalysis<'_>, position: usize, by_roles: bool) -> (Vec<Expr>, bool) {
    let (plan, mut terms) = (analysis.plan, Vec::new());
    let query: &Query = &plan.queries[position];
    let is_filtering = |pattern: &Pattern| {
        let reads_one_stream = pattern.keyed_streams.iter().all(|stream| stream.present.is_none());
        by_roles && reads_one_stream && pattern.selection != Selection::Strict
    };
    let has_roles = query.stages.iter().any(|it| matches!(&it.operation, Operation::Pattern(it) if is_filtering(it)));
    if !has_roles && (0..query.input.sources.len()).filter(|&it| !plan.is_table(&query.input, it)).count() > 1 {
        return (terms, false);
    }
    for (stage, flow) in query.stages.iter().zip(&analysis.flows[&position]) {
        let as_terms = |conditions: &[Condition]| -> Vec<Expr> {
            let term_of = |part: &Expr| matches!(part, Expr::Column(_)).then(|| analysis.term(flow, part)).flatten();
            let has_no_subquery = |it: &&Condition| it.test.depends_only_on(|part| matches!(part, Expr::Column(_)));
            conditions.iter().filter(has_no_subquery).filter_map(|it| it.test.rewritten(&term_of)).collect()
        };
        match &stage.operation {
            Operation::Select(select) => terms.extend(as_terms(&select.filter)),
            Operation::Join(join) if !plan.holds_events(query, join) => terms.extend(as_terms(&join.conditions)),
            Operation::Unnest(_) => {}
            Operation::Pattern(pattern) if has_roles => {
                terms.extend(any_of(distinct(pattern.roles.iter().map(|role| Expr::And(as_terms(&role.filter))))));
                return (terms, false);
            }
            _ => return (terms, false),
        }
    }
    (terms, true)
}
