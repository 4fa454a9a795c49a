//! The running plan: the inputs' rows, each query's operators, and one pass over them all.

use std::mem;
use std::ops::Range;

use super::dispatch::Dispatch;
use super::inlet::Inlet;
use super::intake::Producers;
use super::node::{Node, Pass, Watcher};
use crate::data::{Rows, Stamp};
use crate::expr::Env;
use crate::operator::Excess;
use crate::plan::{Plan, Producer, Role};
use crate::value::Text;
use crate::{Batch, Error, Output, Rules, Strategy, names};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Running,
    /// The input has ended, and the clock runs on only to close batches.
    Ended,
}

pub(super) struct Graph {
    pub rules: Rules,
    pub strategy: Strategy,
    /// By stream.
    pub inlets: Vec<Inlet>,
    /// By query, and then each named window's memory.
    pub nodes: Vec<Node>,
    pub memories: Vec<Watcher>,
    pub dispatch: Dispatch,
    pub output: Output,
    /// Values that did not fit their declared field.
    pub overflows: u64,
    /// The rows of the current pass, by stream and by query.
    entered: Vec<Rows>,
    results: Vec<Rows>,
    /// By query, once the input has ended: whether it or anything upstream still has a batch to close.
    open: Vec<bool>,
    /// The stream names of the last batch, and the input that each means.
    addresses: Vec<(Text, Option<usize>)>,
    /// The inputs that have rows in the current pass.
    filled: Vec<usize>,
    most_rows: u64,
}

impl Graph {
    pub fn new(rules: &Rules, strategy: Strategy) -> Graph {
        let plan = rules.plan();
        let memory =
            |(stream, watch): &(usize, _)| Watcher::memory(watch, plan.streams[*stream].fields.len(), strategy);
        Graph {
            rules: rules.clone(),
            strategy,
            inlets: plan.streams.iter().map(|stream| Inlet::new(stream, rules.options().members)).collect(),
            nodes: plan.queries.iter().map(|query| Node::new(query, strategy)).collect(),
            memories: plan.memories.iter().map(memory).collect(),
            dispatch: Dispatch::new(&plan.queries),
            output: Output::new(plan.queries.iter().filter_map(|query| query.layout.clone())),
            overflows: 0,
            entered: plan.streams.iter().map(|stream| Rows::new(stream.fields.len())).collect(),
            results: plan.queries.iter().map(|_| Rows::default()).collect(),
            open: vec![false; plan.queries.len()],
            addresses: Vec::new(),
            filled: Vec::new(),
            most_rows: 0,
        }
    }

    fn stream(&self, name: &str, role: Role) -> Option<usize> {
        self.rules.plan().streams.iter().position(|stream| stream.role == role && names::same(&stream.name, name))
    }

    pub fn table(&self, name: &str) -> Option<usize> {
        self.stream(name, Role::Table)
    }

    /// Starts the output of a call that brings this many events.
    pub fn begin(&mut self, events: usize) {
        self.output.clear();
        self.most_rows = self.rules.options().limits.rows.saturating_add(events as u64 * self.nodes.len() as u64);
    }

    /// Finds the input for each stream that a batch names.
    pub fn address(&mut self, batch: &Batch) -> Result<(), Error> {
        if self.addresses.iter().map(|(name, _)| name).eq(&batch.streams) {
            return Ok(());
        }
        let address = |name: &Text| match self.rules.inputs() {
            _ if !name.is_empty() => Ok((name.clone(), self.stream(name, Role::Input))),
            [only] => Ok((name.clone(), self.stream(&only.name, Role::Input))),
            inputs => {
                let names: Vec<&str> = inputs.iter().map(|input| input.name.as_str()).collect();
                Err(Error::Input(format!(
                    "an event names no stream, and the rules have these inputs: {}",
                    names.join(", ")
                )))
            }
        };
        self.addresses = batch.streams.iter().map(address).collect::<Result<_, _>>()?;
        Ok(())
    }

    /// Sorts some of an addressed batch's events into the inputs. Gives how many belong to none.
    pub fn admit(&mut self, batch: &Batch, events: Range<usize>, before: u64) -> u64 {
        let first = batch.runs.partition_point(|&(start, _)| start as usize <= events.start) - 1;
        let ends = batch.runs[first + 1..].iter().map(|&(start, _)| start as usize).chain([batch.len()]);
        let mut unrouted = 0;
        for (&(start, name), end) in
            batch.runs[first..].iter().zip(ends).take_while(|((start, _), _)| (*start as usize) < events.end)
        {
            let rows = events.start.max(start as usize)..events.end.min(end);
            match self.addresses[name as usize].1 {
                Some(stream) if self.inlets[stream].pick(rows.clone()) => self.filled.push(stream),
                Some(_) => {}
                None => unrouted += rows.len() as u64,
            }
        }
        let env = Env::new(&self.rules.plan().zone);
        let (times, first) = (&batch.times[..], events.start);
        let stamp = move |row: usize| Stamp::event(times[row], before + 1 + (row - first) as u64);
        self.filled.iter().for_each(|&stream| self.inlets[stream].read(batch, stamp, &env, &mut self.entered[stream]));
        self.overflows += env.overflows.get();
        unrouted
    }

    /// Gives a table's rows to the queries that `is_wanted` picks.
    pub fn load_table(
        &mut self,
        table: usize,
        batch: &Batch,
        is_wanted: &dyn Fn(usize) -> bool,
        now: Stamp,
    ) -> Result<(), Error> {
        let mut rows = Rows::new(self.rules.plan().streams[table].fields.len());
        self.inlets[table].pick(0..batch.len());
        self.inlets[table].read(batch, |_| now, &Env::new(&self.rules.plan().zone), &mut rows);
        self.supply(table, &rows, is_wanted, now)
    }

    /// Gives rows that a stream already holds to the queries that `is_wanted` picks.
    pub fn supply(
        &mut self,
        stream: usize,
        rows: &Rows,
        is_wanted: &dyn Fn(usize) -> bool,
        now: Stamp,
    ) -> Result<(), Error> {
        let (plan, limits) = (self.rules.plan(), &self.rules.options().limits);
        let pass = Pass { until: now, ended: false, flush: false, limits, zone: &plan.zone };
        for (_, (node, query)) in
            self.nodes.iter_mut().zip(&plan.queries).enumerate().filter(|(position, _)| is_wanted(*position))
        {
            node.supply(query, stream, rows, &pass).map_err(|excess| excess.in_query(&query.name, limits))?;
        }
        Ok(())
    }

    pub fn next_due(&self, ended: bool) -> Option<Stamp> {
        self.nodes.iter().filter_map(|node| node.next_due(ended)).min()
    }

    /// Runs every query, in order, over the admitted events and up to a step.
    pub fn step(&mut self, until: Stamp, phase: Phase) -> Result<(), Error> {
        let Graph { rules, nodes, memories, dispatch, output, entered, results, open, .. } = self;
        let (plan, limits): (&Plan, _) = (rules.plan(), &rules.options().limits);
        let ended = phase == Phase::Ended;
        let mut pass = Pass { until, ended, flush: false, limits, zone: &plan.zone };
        for (position, (node, query)) in nodes.iter_mut().zip(&plan.queries).enumerate() {
            let is_open =
                |feed: &crate::plan::Feed| matches!(feed.producer, Producer::Query(upstream) if open[upstream]);
            pass.flush = ended && !query.intake.links.0.live.iter().any(is_open);
            let mut result = mem::take(&mut results[position]);
            let producers = Producers { entered, results };
            node.run(query, &producers, dispatch.rows(position, &producers), &pass, &mut result)
                .map_err(|excess| excess.in_query(&query.name, limits))?;
            results[position] = result;
            open[position] = ended && (!pass.flush || node.next_due(true).is_some());
        }

        let producers = Producers { entered, results };
        for (node, query) in nodes.iter_mut().zip(&plan.queries).filter(|_| plan.lockstep) {
            node.feed_back(query, &producers, &pass).map_err(|excess| excess.in_query(&query.name, limits))?;
        }
        for (memory, (stream, watch)) in memories.iter_mut().zip(&plan.memories) {
            let held = memory.hold(&watch.intake.links.0.live, &producers, &pass.context(None));
            held.map_err(|excess| excess.in_query(&plan.streams[*stream].name, limits))?;
        }

        let outputs = results.iter_mut().zip(&plan.queries).filter(|(_, query)| query.layout.is_some());
        for (table, (rows, query)) in outputs.enumerate().filter(|(_, (rows, _))| rows.len() > 0) {
            if output.take(table, rows) as u64 > self.most_rows {
                return Err(Excess::EmittedRows.in_query(&query.name, limits));
            }
        }
        self.filled.drain(..).for_each(|stream| entered[stream].clear());
        Ok(())
    }
}
