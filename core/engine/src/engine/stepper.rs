//! Takes a query that [looks up streams](Query::looks_up_streams) through a pass in pieces, so that each row sees those
//! streams as they were at its own step. The other queries still take the pass whole.
//!
//! A piece has as many steps as it can. It ends before a subquery gains or loses a row, and before another query writes
//! the window that this one reads. A query's own rows go back into that window after each piece, so there a piece has one
//! step, or if the loop has a [key](LoopKey), steps whose keys differ.

use eddyline_lang::plan::{Plan, Producer, Query};
use eddyline_types::data::{Frame, Rows, Stamp};
use eddyline_types::sets::intern;

use super::input::{Producers, QueryInput};
use super::loop_key::LoopKey;
use super::node::{Node, Pass};
use crate::operator::LimitExceeded;

pub(super) struct Stepper {
    /// The producers of its feedback are places in `fed`.
    query: Query,
    input: QueryInput,
    key: Option<LoopKey>,
    /// For each subquery, its rows of the pass, and how many of those it has been given.
    looked_up: Vec<(Rows, usize)>,
    /// For each other query that writes the window, its position, and how many of its rows have been fed back.
    writers: Vec<(usize, usize)>,
    /// The rows of the current piece: this query's own, and then each other writer's.
    fed: Vec<Rows>,
    is_loop: bool,
}

impl Stepper {
    /// `None` if the query can take a pass whole.
    pub fn new(plan: &Plan, position: usize) -> Option<Box<Stepper>> {
        let original = Some(&plan.queries[position]).filter(|query| query.looks_up_streams() && !plan.lockstep)?;
        let (mut query, mut writers) = (original.clone(), vec![position]);
        let is_loop = query.inputs().any(|input| !input.feeds.feedback.is_empty());
        let inputs = query.subqueries.iter_mut().map(|store| &mut store.input).chain([&mut query.input]);
        for feed in inputs.flat_map(|input| &mut input.feeds.feedback) {
            if let Producer::Query(writer) = &mut feed.producer {
                *writer = intern(&mut writers, *writer);
            }
        }
        Some(Box::new(Stepper {
            input: QueryInput::new(&query.input),
            key: LoopKey::of(plan, position),
            looked_up: vec![(Rows::default(), 0); query.subqueries.len()],
            fed: vec![Rows::default(); writers.len()],
            writers: writers[1..].iter().map(|&writer| (writer, 0)).collect(),
            query,
            is_loop,
        }))
    }

    #[inline(never)]
    pub fn run(
        &mut self,
        node: &mut Node,
        producers: &Producers<'_>,
        pass: &Pass<'_>,
        result: &mut Rows,
    ) -> Result<(), LimitExceeded> {
        let Stepper { query, input, key, looked_up, writers, fed, is_loop } = self;
        let cx = pass.context(None);
        for ((subquery, lookup), (rows, given)) in
            node.subqueries.iter_mut().zip(&query.subqueries).zip(&mut *looked_up)
        {
            subquery.select(&lookup.input.feeds.triggering, producers, &cx, rows)?;
            *given = 0;
        }
        writers.iter_mut().for_each(|(_, given)| *given = 0);
        let input = input.gather(&query.input.feeds.triggering, producers);
        key.iter_mut().for_each(|key| key.read(&input, &cx.env));
        node.counts.add(&cx);
        result.clear();

        let mut start = 0;
        loop {
            let next_written = |&(writer, given): &(usize, usize)| producers.results[writer].stamps.get(given).copied();
            let written = writers.iter().filter_map(next_written).min();
            let next = [input.stamps.get(start).copied(), written, node.next_due(false)].into_iter().flatten();
            // Once the input has ended, each pass is one step.
            let first = next.filter(|_| !pass.ended).fold(pass.until, Stamp::min);
            let unchanged_before = bring_subqueries_to(node, looked_up, &Pass { until: first, ..*pass })?;

            let stamps = &input.stamps[start..];
            let mut len = stamps.iter().take_while(|&&stamp| stamp <= first).count();
            if len > 0 && len < stamps.len() && (key.is_some() || !*is_loop) {
                let most = key.as_ref().map_or(stamps.len(), |key| key.distinct_from(start));
                let before = [written, unchanged_before, stamps.get(most).copied()].into_iter().flatten().min();
                len += stamps[len..].iter().take_while(|&&stamp| before.is_none_or(|before| stamp < before)).count();
            }
            let piece: Frame<'_> = input.slice(start..start + len);
            let pass_so_far = Pass { until: piece.stamps.last().map_or(first, |&last| last.max(first)), ..*pass };
            node.run_piece(&piece, &pass_so_far, &mut fed[0])?;
            if *is_loop {
                for ((writer, given), rows) in writers.iter_mut().zip(&mut fed[1..]) {
                    let all = &producers.results[*writer];
                    rows.clear();
                    rows.set_width(all.columns.len());
                    if let Some(piece) = take_until(all, given, pass_so_far.until) {
                        rows.extend(&piece, 0..piece.len());
                    }
                }
                node.feed_back(query, &Producers { results: fed, ..*producers }, &pass_so_far)?;
            }
            result.set_width(fed[0].columns.len());
            if !fed[0].is_empty() {
                result.append(&mut fed[0]);
            }
            if pass_so_far.until >= pass.until {
                return Ok(());
            }
            start += len;
        }
    }
}

/// The rows after the `given` ones, up to a step. They then count as given.
fn take_until<'a>(rows: &'a Rows, given: &mut usize, until: Stamp) -> Option<Frame<'a>> {
    let start = *given;
    *given += rows.stamps[start..].iter().take_while(|&&stamp| stamp <= until).count();
    (*given > start).then(|| rows.frame().slice(start..*given))
}

/// Gives each subquery its rows up to the end of a pass. Returns the next step at which one of them changes.
fn bring_subqueries_to(
    node: &mut Node,
    looked_up: &mut [(Rows, usize)],
    pass: &Pass<'_>,
) -> Result<Option<Stamp>, LimitExceeded> {
    let (cx, mut next) = (pass.context(None), None);
    for (subquery, (rows, given)) in node.subqueries.iter_mut().zip(looked_up) {
        let piece = take_until(rows, given, pass.until).unwrap_or(Frame::new(&[], std::iter::empty()));
        subquery.store.hold(&piece, &cx)?;
        let expiry = subquery.store.next_expiry().map(Stamp::deadline);
        next = [next, expiry, rows.stamps.get(*given).copied()].into_iter().flatten().min();
    }
    node.counts.add(&cx);
    Ok(next)
}
