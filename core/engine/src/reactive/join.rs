//! The reactive join: a symmetric hash join over any number of sides.
//!
//! # Terms
//!
//! - A *side* is one source of the join, with the rows that its `KEEP` holds. The side of a `LEFT JOIN` is *optional*.
//! - A *combination* is one row from each side. An optional side gives nulls if none of its rows meets its `ON`.
//! - A row's *arrival* is its number among the rows of all sides. It orders the output.
//! - To *probe* a side is to look up its rows by a key. A *join order* is the sequence of probes for a new row.
//!
//! # Algorithm
//!
//! Each side keeps its rows in hash indexes on its half of the equalities. Then, for each step of the input:
//!
//! 1. Remove the rows that have expired.
//! 2. Insert all the step's rows, so that they can pair with each other.
//! 3. For each new row, follow its side's [join order](super::join_order) depth first: probe the next side, test the
//!    conditions that have become testable, and go on. Skip any combination that has an earlier new row of this step,
//!    since that row has given it already.
//! 4. Sort that row's combinations by arrival, side by side as they are written, and emit them.
//! 5. Remove the new rows that their side does not keep.
//!
//! The obvious algorithm is nested loops, as in the iterative join, where a new row visits every row of the other
//! sides. A tree of two-way joins avoids that too, but it must store and expire the intermediate results, which can be
//! as many as the product of the sides. Here only input rows are stored, and partial combinations are found again when
//! needed.
//!
//! # Cost
//!
//! A row costs O(1) for each index and `KEEP` clause of its side, O(1) for each row that its probes find, and O(m log
//! m) to sort the m combinations that it gives. Comparisons such as `a.x > b.x + 200` narrow a probe in O(log n),
//! through [sorted indexes](super::sorted_rows). A side that no such condition or equality reaches is scanned.
//! Space is proportional to
//! the rows held, times their columns and indexes.
//!
//! # Interval ends
//!
//! At time T, `KEEP d` holds (T − d, T], so rows that are exactly d apart do not pair. `KEEP EVERY d` holds the rows so
//! far of the current [start, end). A row that leaves gives no output.
//!
//! # Example
//!
//! ```sql
//! SELECT t.room, t.temp, h.humidity FROM t KEEP 5 SECONDS JOIN h KEEP 5 SECONDS ON t.room = h.room;
//! ```
//!
//! | Time | New row | Index of t afterwards | Index of h afterwards | Output |
//! |---|---|---|---|---|
//! | 1 | t: hall, 20 | hall → 20 | | |
//! | 2 | t: den, 18 | hall → 20; den → 18 | | |
//! | 3 | t: hall, 21 | hall → 20, 21; den → 18 | | |
//! | 4 | h: hall, 40 | hall → 20, 21; den → 18 | hall → 40 | (hall, 20, 40), (hall, 21, 40) |
//! | 6 | h: hall, 41 | hall → 21; den → 18 | hall → 40, 41 | (hall, 21, 41) |
//!
//! Neither row of h visits the den's row. At time 6 the row from time 1 is exactly 5 seconds old, so it leaves before
//! the probe.

use std::ops::Range;

use eddyline_lang::expr::Expr;
use eddyline_lang::plan;
use eddyline_types::data::{Frame, Rows};
use eddyline_types::value::Value;
use smallvec::SmallVec;

use super::indexed_rows::{IndexedRows, index_key};
use super::join_order::{Indexes, Probe, join_orders};
use crate::operator::{Budget, Context, LimitExceeded, Operator, Persistent, Restoring, Stateful, Store, Usage};
use crate::snapshot::State;
use crate::state::Keys;

pub(crate) struct Join {
    plan: plan::Join,
    /// By side, the probes for a new row of that side.
    orders: Vec<Vec<Probe>>,
    sides: Vec<IndexedRows>,
    /// How many rows have arrived, on all sides together.
    arrivals: u64,
    /// The side and slot of each row of the current step.
    new_rows: Vec<(usize, u32)>,
    /// Those of `new_rows` that are not held beyond the step.
    transient: Vec<(usize, u32)>,
    /// This and the fields below are buffers, kept so that a step does not allocate them.
    evicted: Vec<u32>,
    row: Vec<Value>,
    found: Vec<Combination>,
}

/// For each side, its row's arrival and slot, or `None` for nulls. Arrivals come first so that these sort in the order
/// of the output.
type Combination = SmallVec<[Option<(u64, u32)>; 4]>;

impl Join {
    pub fn new(plan: &plan::Join) -> Join {
        let (orders, indexes) = join_orders(plan);
        let held = |(side, Indexes { keys, sorted }): (&plan::Side, _)| {
            IndexedRows::new(side.retention.clone(), side.columns.clone(), keys).sorted_by(sorted)
        };
        Join {
            sides: plan.sides.iter().zip(indexes).map(held).collect(),
            plan: plan.clone(),
            orders,
            arrivals: 0,
            new_rows: Vec::new(),
            transient: Vec::new(),
            evicted: Vec::new(),
            row: vec![Value::Null; plan.width],
            found: Vec::new(),
        }
    }

    /// Adds the rows of one step to their sides. In a self-join, one row goes to several.
    fn insert_rows(&mut self, input: &Frame<'_>, rows: Range<usize>, cx: &Context<'_>) {
        let before = self.arrivals;
        self.new_rows.clear();
        for row in rows {
            for (side, held) in self.sides.iter_mut().enumerate() {
                if input.columns[self.plan.sides[side].present].truth(row).is_none() {
                    continue;
                }
                self.arrivals += 1;
                self.new_rows.push((side, held.insert(input, row, self.arrivals, &cx.env, &mut self.evicted)));
                // A new row takes part in its own step, even if its side keeps nothing or a newer row has evicted it.
                for slot in self.evicted.drain(..) {
                    if held.arrival(slot) > before {
                        self.transient.push((side, slot))
                    } else {
                        held.release(slot, &cx.env)
                    }
                }
            }
        }
    }

    fn end_step(&mut self, cx: &Context<'_>) -> Result<(), LimitExceeded> {
        self.transient.drain(..).for_each(|(side, slot)| self.sides[side].release(slot, &cx.env));
        cx.check(LimitExceeded::HeldRows, self.sides.iter().map(IndexedRows::len).sum())
    }

    fn expire(&mut self, now: i64, cx: &Context<'_>) {
        self.sides.iter_mut().for_each(|held| held.expire(now, &cx.env));
    }
}

/// The depth-first search for the combinations of a step's new rows, one row at a time.
struct Search<'a, 'c> {
    plan: &'a plan::Join,
    sides: &'a [IndexedRows],
    cx: &'a Context<'c>,
    /// The arrivals of the step's earlier new rows, whose combinations have been emitted.
    emitted: Range<u64>,
    /// The combination so far. Its values are in `row`, on which the conditions are tested.
    bound: Combination,
    /// For the search of the one new row.
    budget: Budget,
    row: &'a mut Vec<Value>,
    found: &'a mut Vec<Combination>,
}

impl Search<'_, '_> {
    /// Puts a side's row, or nulls, into the combination.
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

    /// Tests the row that `probe` has just bound, and then finds every way to bind the `rest` of the sides.
    fn extend(&mut self, probe: &Probe, rest: &[Probe]) -> Result<(), LimitExceeded> {
        if self.bound[probe.side].is_some_and(|(arrival, _)| self.emitted.contains(&arrival))
            || !self.passes(&probe.tests)
        {
            return Ok(());
        }
        let Some((next, rest)) = rest.split_first() else {
            self.found.push(self.bound.clone());
            return self.cx.check(LimitExceeded::EmittedRows, self.found.len());
        };
        let key = index_key(&next.key, self.row, &self.cx.env);
        let sides = self.sides;
        let mut has_partner = false;
        // Null equals nothing, although the index has rows under it.
        let mut listed = sides[next.side].find(next.index, &key).take_while(|_| !key.iter().any(Value::is_null));
        let mut slot = listed.next();
        let narrowed = |(sorted, first)| sides[next.side].find_sorted(sorted, first, self.row, &self.cx.env);
        let mut narrowed = next.sorted.zip(slot).and_then(narrowed);
        while let Some(slot) = narrowed.as_mut().map_or_else(|| slot.take().or_else(|| listed.next()), Vec::pop) {
            self.cx.env.touch(1);
            self.budget.check(&self.cx.env)?;
            self.bind(next.side, Some(slot));
            if self.passes(next.optional.as_deref().unwrap_or_default()) {
                has_partner = true;
                self.extend(next, rest)?;
            }
        }
        if !has_partner && next.optional.is_some() {
            self.bind(next.side, None);
            self.extend(next, rest)?;
        }
        Ok(())
    }
}

impl Operator for Join {
    fn run(&mut self, input: &Frame<'_>, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        for (stamp, rows) in input.steps() {
            self.expire(stamp.time, cx);
            let first = self.arrivals + 1;
            self.insert_rows(input, rows, cx);
            let Join { plan, orders, sides, new_rows, row, found, .. } = self;
            let bound = smallvec::smallvec![None; sides.len()];
            let budget = || Budget::of(cx.search_work(), &cx.env);
            let mut search = Search { plan, sides, cx, emitted: first..first, bound, budget: budget(), row, found };
            for &(side, slot) in &*new_rows {
                search.budget = budget();
                search.bind(side, Some(slot));
                search.extend(&orders[side][0], &orders[side][1..])?;
                search.emitted.end += 1;
                // The output is in the order of nested loops over the sides as written, which the join order may not
                // follow.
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
        self.insert_rows(input, 0..input.len(), cx);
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
