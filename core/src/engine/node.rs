//! One running query: its intake, its subqueries and its chain of operators.

use std::mem;

use serde::{Deserialize, Serialize};

use super::intake::{Intake, Producers};
use super::observe::{Chain, Observer};
use crate::data::{Column, Frame, Rows, Stamp};
use crate::expr::{Env, Lookups};
use crate::operator::{self, Context, Excess, Operator, Stateful, Store};
use crate::plan::{Feed, Producer, Query, Step, Watch};
use crate::time::Zone;
use crate::value::Value;
use crate::{Limits, Strategy, iterative, reactive};

/// What all the queries share in one pass.
pub(super) struct Pass<'a> {
    pub until: Stamp,
    pub ended: bool,
    pub flush: bool,
    pub limits: &'a Limits,
    pub zone: &'a Zone,
}

impl<'a> Pass<'a> {
    pub fn context(&self, lookups: Option<&'a dyn Lookups>) -> Context<'a> {
        let Pass { until, ended, flush, limits, zone } = *self;
        Context { until, ended, flush, limits, env: Env { lookups, ..Env::new(zone) } }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Counts {
    pub rows_in: u64,
    pub rows_out: u64,
    pub touched: u64,
    pub overflows: u64,
}

impl Counts {
    fn add(&mut self, cx: &Context<'_>) {
        self.touched += cx.env.touched.get();
        self.overflows += cx.env.overflows.get();
    }
}

pub(super) struct Node {
    intake: Intake,
    subqueries: Vec<Watcher>,
    /// Each operator with the rows that it last gave.
    pub chain: Vec<(Box<dyn Operator>, Rows)>,
    pub observer: Option<Box<dyn Observer>>,
    pub counts: Counts,
}

fn operator(step: &Step, strategy: Strategy) -> Box<dyn Operator> {
    match (step, strategy) {
        (Step::Select(plan), _) => Box::new(operator::Select::new(plan)),
        (Step::Prev(plan), _) => Box::new(operator::Prev::new(plan)),
        (Step::Alert(plan), _) => Box::new(operator::Alert::new(plan)),
        (Step::Pace(plan), _) => Box::new(operator::Pace::new(plan)),
        (Step::Window(plan), Strategy::Reactive) => Box::new(reactive::Window::new(plan)),
        (Step::Window(plan), Strategy::Iterative) => Box::new(iterative::Window::new(plan)),
        (Step::Join(plan), Strategy::Reactive) => Box::new(reactive::Join::new(plan)),
        (Step::Join(plan), Strategy::Iterative) => Box::new(iterative::Join::new(plan)),
        (Step::Pattern(plan), Strategy::Reactive) => Box::new(reactive::Pattern::new(plan)),
        (Step::Pattern(plan), Strategy::Iterative) => Box::new(iterative::Pattern::new(plan)),
    }
}

/// Runs the operators, each on what the one before gave. With `quietly`, they only hold their rows.
fn run_chain(
    chain: &mut Chain,
    observer: &mut Option<Box<dyn Observer>>,
    input: Frame<'_>,
    cx: &Context<'_>,
    quietly: bool,
) -> Result<(), Excess> {
    let mut given: Option<&Rows> = None;
    let last = chain.len() - 1;
    for (position, (operator, out)) in chain.iter_mut().enumerate() {
        out.clear();
        let mut take = |input: &Frame<'_>| {
            if quietly && position == last { operator.hold(input, cx, out) } else { operator.run(input, cx, out) }
        };
        match given {
            Some(rows) => take(&rows.frame())?,
            None => take(&input)?,
        }
        given = Some(out);
    }
    if let Some(observer) = observer {
        observer.see(&input, chain, cx, quietly);
    }
    Ok(())
}

impl Node {
    pub fn new(query: &Query, strategy: Strategy) -> Node {
        Node {
            intake: Intake::new(&query.intake),
            subqueries: query.subqueries.iter().map(|watch| Watcher::subquery(watch, strategy)).collect(),
            chain: query.steps.iter().map(|stage| (operator(&stage.step, strategy), Rows::new(stage.width))).collect(),
            observer: None,
            counts: Counts::default(),
        }
    }

    /// With `picked`, no other row of the query's one producer can pass its first step.
    pub fn run(
        &mut self,
        query: &Query,
        producers: &Producers<'_>,
        picked: Option<&[u32]>,
        pass: &Pass<'_>,
        result: &mut Rows,
    ) -> Result<(), Excess> {
        for (subquery, watch) in self.subqueries.iter_mut().zip(&query.subqueries) {
            let cx = pass.context(None);
            subquery.hold(&watch.intake.links.0.live, producers, &cx)?;
            self.counts.add(&cx);
        }
        let feeds = &query.intake.links.0.live;
        self.counts.rows_in += feeds.iter().map(|feed| producers.rows(feed.producer).len() as u64).sum::<u64>();
        let input = match picked {
            Some(picked) if self.observer.is_none() => {
                self.intake.pick(&feeds[0], producers.rows(feeds[0].producer), picked)
            }
            _ => self.intake.gather(feeds, producers),
        };
        let cx = pass.context(Some(&self.subqueries));
        run_chain(&mut self.chain, &mut self.observer, input, &cx, false)?;
        self.counts.add(&cx);
        if let Some((_, out)) = self.chain.last_mut() {
            result.columns.resize_with(out.columns.len(), Column::default);
            mem::swap(out, result);
        }
        self.counts.rows_out += result.len() as u64;
        Ok(())
    }

    /// Gives the query this step's rows of the window that it writes.
    pub fn feed_back(&mut self, query: &Query, producers: &Producers<'_>, pass: &Pass<'_>) -> Result<(), Excess> {
        let cx = pass.context(None);
        for (subquery, watch) in self.subqueries.iter_mut().zip(&query.subqueries) {
            subquery.hold(&watch.intake.links.0.late, producers, &cx)?;
        }
        let input = self.intake.gather(&query.intake.links.0.late, producers);
        if input.len() > 0 {
            run_chain(&mut self.chain[..holding_steps(query)], &mut self.observer, input, &cx, true)?;
        }
        self.counts.add(&cx);
        Ok(())
    }

    /// Gives the query rows that a table or a named window already holds.
    pub fn supply(&mut self, query: &Query, stream: usize, rows: &Rows, pass: &Pass<'_>) -> Result<(), Excess> {
        let is_it = |feed: &&Feed| feed.producer == Producer::Stream(stream);
        for (subquery, watch) in self.subqueries.iter_mut().zip(&query.subqueries) {
            if let Some(feed) = watch.intake.links.0.stored.iter().find(is_it) {
                subquery.supply(feed, rows, &pass.context(None))?;
            }
        }
        match (query.intake.links.0.stored.iter().find(is_it), holding_steps(query)) {
            (Some(feed), steps @ 1..) => run_chain(
                &mut self.chain[..steps],
                &mut self.observer,
                self.intake.view(feed, rows),
                &pass.context(Some(&self.subqueries)),
                true,
            ),
            _ => Ok(()),
        }
    }

    pub fn next_due(&self, ended: bool) -> Option<Stamp> {
        self.chain.iter().filter_map(|(operator, _)| operator.next_due(ended)).min()
    }

    pub fn states(&self) -> impl Iterator<Item = &dyn Stateful> {
        let stores = self.subqueries.iter().map(|watcher| &*watcher.store as &dyn Stateful);
        stores.chain(self.chain.iter().map(|(operator, _)| &**operator as &dyn Stateful))
    }

    pub fn states_mut(&mut self) -> impl Iterator<Item = &mut dyn Stateful> {
        let stores = self.subqueries.iter_mut().map(|watcher| &mut *watcher.store as &mut dyn Stateful);
        stores.chain(self.chain.iter_mut().map(|(operator, _)| &mut **operator as &mut dyn Stateful))
    }
}

/// How many steps there are up to the first that holds its sources' rows, or none.
fn holding_steps(query: &Query) -> usize {
    let holds = |stage: &crate::plan::Stage| matches!(stage.step, Step::Window(_) | Step::Join(_));
    query.steps.iter().position(holds).map_or(0, |position| position + 1)
}

/// The running form of a [`Watch`].
pub(super) struct Watcher {
    intake: Intake,
    select: operator::Select,
    selected: Rows,
    pub store: Box<dyn Store>,
}

impl Watcher {
    fn new(watch: &Watch, strategy: Strategy, shelf: impl FnOnce() -> reactive::Shelf) -> Watcher {
        let width = watch.select.columns.len();
        let store: Box<dyn Store> = match strategy {
            Strategy::Reactive => Box::new(shelf()),
            Strategy::Iterative => Box::new(iterative::Scanned::new(&watch.retention, width)),
        };
        Watcher {
            intake: Intake::new(&watch.intake),
            select: operator::Select::new(&watch.select),
            selected: Rows::new(width),
            store,
        }
    }

    fn subquery(watch: &Watch, strategy: Strategy) -> Watcher {
        Watcher::new(watch, strategy, || reactive::Shelf::for_subquery(&watch.retention))
    }

    pub fn memory(watch: &Watch, fields: usize, strategy: Strategy) -> Watcher {
        Watcher::new(watch, strategy, || reactive::Shelf::for_memory(&watch.retention, fields))
    }

    pub fn hold(&mut self, feeds: &[Feed], producers: &Producers<'_>, cx: &Context<'_>) -> Result<(), Excess> {
        self.selected.clear();
        self.select.run(&self.intake.gather(feeds, producers), cx, &mut self.selected)?;
        self.store.hold(&self.selected.frame(), cx)
    }

    fn supply(&mut self, feed: &Feed, rows: &Rows, cx: &Context<'_>) -> Result<(), Excess> {
        self.selected.clear();
        self.select.run(&self.intake.view(feed, rows), cx, &mut self.selected)?;
        self.store.hold(&self.selected.frame(), cx)
    }
}

impl Lookups for Vec<Watcher> {
    fn includes(&self, subquery: usize, value: &Value, env: &Env<'_>) -> Option<bool> {
        self[subquery].store.includes(value, env)
    }
}
