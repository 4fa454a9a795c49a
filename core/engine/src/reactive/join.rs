//! A join that looks a new row's partners up by index. With equalities, a row costs O(1) beside the rows that it gives.

use std::ops::Range;

use eddyline_lang::expr::Expr;
use eddyline_lang::plan;
use eddyline_types::data::{Frame, Rows};
use eddyline_types::value::Value;
use smallvec::SmallVec;

use super::indexed_rows::{IndexedRows, index_key};
use super::route::{Visit, routes};
use crate::operator::{Context, LimitExceeded, Operator, Persistent, Restoring, Stateful, Store, Usage};
use crate::snapshot::State;
use crate::state::Keys;

pub(crate) struct Join {
    plan: plan::Join,
    routes: Vec<Vec<Visit>>,
    sides: Vec<IndexedRows>,
    /// How many rows have arrived, on all sides together.
    arrivals: u64,
    /// The side and slot of each row of the current step, and of those of them that are not held beyond it.
    fresh: Vec<(usize, u32)>,
    passing: Vec<(usize, u32)>,
    leaving: Vec<u32>,
    row: Vec<Value>,
    found: Vec<Combination>,
}

/// For each side, its row's arrival and slot.
type Combination = SmallVec<[Option<(u64, u32)>; 4]>;

impl Join {
    pub fn new(plan: &plan::Join) -> Join {
        let (routes, indexes) = routes(plan);
        let held =
            |(side, keys): (&plan::Side, _)| IndexedRows::new(side.retention.clone(), side.columns.clone(), keys);
        Join {
            sides: plan.sides.iter().zip(indexes).map(held).collect(),
            plan: plan.clone(),
            routes,
            arrivals: 0,
            fresh: Vec::new(),
            passing: Vec::new(),
            leaving: Vec::new(),
            row: vec![Value::Null; plan.width],
            found: Vec::new(),
        }
    }

    fn admit(&mut self, input: &Frame<'_>, rows: Range<usize>, cx: &Context<'_>) {
        let before = self.arrivals;
        self.fresh.clear();
        for row in rows {
            for (side, held) in self.sides.iter_mut().enumerate() {
                if input.columns[self.plan.sides[side].present].truth(row).is_none() {
                    continue;
                }
                self.arrivals += 1;
                self.fresh.push((side, held.insert(input, row, self.arrivals, &cx.env, &mut self.leaving)));
                // A new row takes part in its own step, even if a newer one has pushed it out already.
                for slot in self.leaving.drain(..) {
                    if held.arrival(slot) > before {
                        self.passing.push((side, slot))
                    } else {
                        held.release(slot, &cx.env)
                    }
                }
            }
        }
    }

    fn end_step(&mut self, cx: &Context<'_>) -> Result<(), LimitExceeded> {
        self.passing.drain(..).for_each(|(side, slot)| self.sides[side].release(slot, &cx.env));
        cx.check(LimitExceeded::HeldRows, self.sides.iter().map(IndexedRows::len).sum())
    }

    fn expire(&mut self, now: i64, cx: &Context<'_>) {
        self.sides.iter_mut().for_each(|held| held.expire(now, &cx.env));
    }
}

/// The search for the combinations of one new row.
struct Search<'a, 'c> {
    plan: &'a plan::Join,
    sides: &'a [IndexedRows],
    cx: &'a Context<'c>,
    /// The arrivals of the step's earlier new rows, whose combinations are out already.
    done: Range<u64>,
    bound: Combination,
    row: &'a mut Vec<Value>,
    found: &'a mut Vec<Combination>,
}

impl Search<'_, '_> {
    fn bind(&mut self, side: usize, slot: Option<u32>) {
        let held = &self.sides[side];
        self.bound[side] = slot.map(|slot| (held.arrival(slot), slot));
        for (position, &column) in self.plan.sides[side].columns.iter().enumerate() {
            self.row[column] = slot.map_or(Value::Null, |slot| held.row(slot)[position].clone());
        }
    }

    fn passes(&self, tests: &[Expr]) -> bool {
        tests.iter().all(|test| test.holds(self.row, &self.cx.env))
    }

    /// Goes on from a visit whose side has just been bound.
    fn go_on(&mut self, visit: &Visit, rest: &[Visit]) -> Result<(), LimitExceeded> {
        if self.bound[visit.side].is_some_and(|(arrival, _)| self.done.contains(&arrival)) || !self.passes(&visit.tests)
        {
            return Ok(());
        }
        let Some((next, rest)) = rest.split_first() else {
            self.found.push(self.bound.clone());
            return self.cx.check(LimitExceeded::EmittedRows, self.found.len());
        };
        let key = index_key(&next.key, self.row, &self.cx.env);
        let sides = self.sides;
        let mut met = false;
        for slot in sides[next.side].find(next.index, &key).take_while(|_| !key.iter().any(Value::is_null)) {
            self.cx.env.touch(1);
            self.bind(next.side, Some(slot));
            if self.passes(next.optional.as_deref().unwrap_or_default()) {
                met = true;
                self.go_on(next, rest)?;
            }
        }
        if !met && next.optional.is_some() {
            self.bind(next.side, None);
            self.go_on(next, rest)?;
        }
        Ok(())
    }
}

impl Operator for Join {
    fn run(&mut self, input: &Frame<'_>, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        for (stamp, rows) in input.steps() {
            self.expire(stamp.time, cx);
            let first = self.arrivals + 1;
            self.admit(input, rows, cx);
            let Join { plan, routes, sides, fresh, row, found, .. } = self;
            let bound = smallvec::smallvec![None; sides.len()];
            let mut search = Search { plan, sides, cx, done: first..first, bound, row, found };
            for &(side, slot) in &*fresh {
                search.bind(side, Some(slot));
                search.go_on(&routes[side][0], &routes[side][1..])?;
                search.done.end += 1;
                // The route may have visited the sides out of their order.
                search.found.sort_unstable();
                for position in 0..search.found.len() {
                    (0..sides.len())
                        .for_each(|side| search.bind(side, search.found[position][side].map(|(_, slot)| slot)));
                    out.push(stamp, search.row.iter().cloned());
                }
                search.found.clear();
                cx.check(LimitExceeded::EmittedRows, out.len())?;
            }
            self.end_step(cx)?;
        }
        self.expire(cx.until.time, cx);
        Ok(())
    }

    fn drop_rows(&mut self, source: usize) {
        self.sides[source].drop_rows();
    }

    fn hold(&mut self, input: &Frame<'_>, cx: &Context<'_>, _: &mut Rows) -> Result<(), LimitExceeded> {
        self.admit(input, 0..input.len(), cx);
        self.end_step(cx)
    }
}

impl Stateful for Join {
    fn usage(&self) -> Usage {
        self.sides.iter().map(IndexedRows::usage).sum()
    }
}

impl Persistent for Join {
    fn save(&self, keys: Keys<'_>) -> State {
        State::rows(keys, || self.sides.iter().map(IndexedRows::save_rows).collect())
    }

    fn restore(&mut self, state: &State, at: Restoring<'_>) -> Option<()> {
        let State::Rows(saved) = state else { return None };
        // Only the order of arrivals within a side matters, and that new rows come after them all.
        self.arrivals += saved.iter().map(|side| side.times.len() as u64).sum::<u64>();
        self.sides.iter_mut().zip(saved).try_for_each(|(side, saved)| side.restore_rows(saved, at))
    }
}
