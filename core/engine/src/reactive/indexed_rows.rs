//! Whole rows under a retention, with hash indexes: one side of a join, a subquery, or a named window.

use eddyline_lang::expr::{Comparison, Env, Expr, Scope, equality_class};
use eddyline_lang::plan::Retention;
use eddyline_types::data::{Cells, Frame, Rows, Stamp};
use eddyline_types::value::Value;
use smallvec::SmallVec;

use super::lists::Lists;
use super::retainer::Retainer;
use crate::operator::{Context, LimitExceeded, Persistent, Restoring, Stateful, Store, Usage};
use crate::snapshot::{self, HeldRows};
use crate::state::{KeyColumns, Keys, bytes};

pub(crate) struct IndexedRows {
    retention: Option<Retention>,
    /// The input columns that a row keeps.
    columns: Vec<usize>,
    /// The key of each index, over the input.
    keys: Vec<Vec<Expr>>,
    state: State,
}

#[derive(Default)]
struct State {
    /// By slot: when the row came, and its number among all that have.
    arrivals: Vec<(i64, u64)>,
    cells: Vec<Value>,
    free: Vec<u32>,
    retainer: Retainer,
    indexes: Vec<Lists>,
    next_arrival: u64,
}

/// The key by which an index files a row or finds its partners.
pub(super) fn index_key(key: &[Expr], row: &dyn Scope, env: &Env<'_>) -> SmallVec<[Value; 2]> {
    key.iter().map(|part| equality_class(part.eval(row, env), env.zone)).collect()
}

impl IndexedRows {
    pub(super) fn new(retention: Option<Retention>, columns: Vec<usize>, keys: Vec<Vec<Expr>>) -> IndexedRows {
        let mut rows = IndexedRows { retention, columns, keys, state: State::default() };
        rows.drop_rows();
        rows
    }

    /// The rows of a subquery, indexed by whether they pass and by that with their value.
    pub fn for_subquery(retention: &Retention, width: usize) -> IndexedRows {
        let keys = vec![vec![Expr::Column(0)], vec![Expr::Column(0), Expr::Column(1)]];
        IndexedRows::new(Some(retention.clone()), (0..width).collect(), keys)
    }

    /// The rows of a named window.
    pub fn for_named_window(retention: &Retention, width: usize) -> IndexedRows {
        IndexedRows::new(Some(retention.clone()), (0..width).collect(), vec![Vec::new()])
    }

    pub(super) fn len(&self) -> usize {
        self.state.arrivals.len() - self.state.free.len()
    }

    /// Files a row as the `arrival`th, and gives its slot. Slots that are no longer held, its own included, are passed
    /// to `leaving`, and can be found until they are released.
    pub(super) fn insert(
        &mut self,
        input: &Frame<'_>,
        row: usize,
        arrival: u64,
        env: &Env<'_>,
        leaving: &mut Vec<u32>,
    ) -> u32 {
        let slot = self.store(input, row, arrival, env);
        match &self.retention {
            Some(retention) => leaving.extend(self.state.retainer.admit(retention, input, row, slot)),
            None => leaving.push(slot),
        }
        env.touch(1);
        slot
    }

    /// Copies a row into a free slot, and adds that to the indexes.
    #[inline(always)]
    fn store(&mut self, input: &Frame<'_>, row: usize, arrival: u64, env: &Env<'_>) -> u32 {
        let IndexedRows { columns, keys, state, .. } = self;
        let slot = state.free.pop().unwrap_or_else(|| {
            state.arrivals.push((0, 0));
            state.cells.resize(state.arrivals.len() * columns.len(), Value::Null);
            state.arrivals.len() as u32 - 1
        });
        state.arrivals[slot as usize] = (input.stamps[row].time, arrival);
        let cells = state.cells[slot as usize * columns.len()..].iter_mut();
        cells.zip(&*columns).for_each(|(cell, &column)| *cell = input.columns[column].get(row));
        for (index, key) in state.indexes.iter_mut().zip(&*keys) {
            index.push(&index_key(key, &(input, row), env), slot);
        }
        slot
    }

    pub(super) fn release(&mut self, slot: u32, env: &Env<'_>) {
        let width = self.columns.len();
        self.state.indexes.iter_mut().for_each(|index| index.remove(slot));
        self.state.cells[slot as usize * width..][..width].fill(Value::Null);
        self.state.free.push(slot);
        env.touch(1);
    }

    pub(super) fn expire(&mut self, now: i64, env: &Env<'_>) {
        while let Some(slot) = self.state.retainer.pop_expired(now) {
            self.release(slot, env);
        }
    }

    /// The slots that an index files under a key, oldest first.
    pub(super) fn find(&self, index: usize, key: &[Value]) -> impl Iterator<Item = u32> + use<'_> {
        self.state.indexes[index].iter(key)
    }

    pub(super) fn row(&self, slot: u32) -> &[Value] {
        &self.state.cells[slot as usize * self.columns.len()..][..self.columns.len()]
    }

    pub(super) fn arrival(&self, slot: u32) -> u64 {
        self.state.arrivals[slot as usize].1
    }
}

impl Store for IndexedRows {
    fn hold(&mut self, input: &Frame<'_>, cx: &Context<'_>) -> Result<(), LimitExceeded> {
        let mut leaving = Vec::new();
        for row in 0..input.len() {
            self.state.next_arrival += 1;
            self.insert(input, row, self.state.next_arrival, &cx.env, &mut leaving);
            leaving.drain(..).for_each(|slot| self.release(slot, &cx.env));
        }
        self.expire(cx.until.time, &cx.env);
        cx.check(LimitExceeded::HeldRows, self.len())
    }

    fn drop_rows(&mut self) {
        let indexes = self.keys.iter().map(|_| Lists::default()).collect();
        let retainer = self.retention.as_ref().map(Retainer::new).unwrap_or_default();
        self.state = State { indexes, retainer, ..State::default() };
    }

    fn includes(&self, value: &Value, env: &Env<'_>) -> Option<bool> {
        let passing = |value: Value| self.find(1, &[Value::Bool(true), equality_class(value, env.zone)]);
        env.touch(1);
        if value.is_null() {
            return self.find(0, &[Value::Bool(true)]).next().is_none().then_some(false);
        }
        if passing(value.clone()).any(|slot| Comparison::Equal.apply(value, &self.row(slot)[1], env.zone) == Some(true))
        {
            return Some(true);
        }
        passing(Value::Null).next().is_none().then_some(false)
    }

    fn copy_to(&self, out: &mut Rows) {
        for slot in self.find(0, &[]) {
            let (time, arrival) = self.state.arrivals[slot as usize];
            out.push(Stamp::event(time, arrival), self.row(slot).iter().cloned());
        }
    }
}

impl Stateful for IndexedRows {
    fn usage(&self) -> Usage {
        let (state, rows) = (&self.state, self.len());
        let lists = state.indexes.iter().map(|index| index.bytes(rows)).sum::<u64>() + state.retainer.bytes(rows);
        let bytes = rows as u64 * (2 * bytes::WORD + self.columns.len() as u64 * bytes::VALUE) + lists;
        Usage { rows: rows as u64, bytes, ..Usage::default() }
    }
}

impl IndexedRows {
    pub(super) fn save_rows(&self) -> HeldRows {
        let State { arrivals, free, retainer, .. } = &self.state;
        let mut is_free = vec![false; arrivals.len()];
        free.iter().for_each(|&slot| is_free[slot as usize] = true);
        let mut slots: Vec<u32> = (0..arrivals.len() as u32).filter(|&slot| !is_free[slot as usize]).collect();
        slots.sort_by_key(|&slot| self.arrival(slot));
        let column = |column: usize| slots.iter().map(|&slot| self.row(slot)[column].clone()).collect();
        HeldRows {
            times: slots.iter().map(|&slot| arrivals[slot as usize].0).collect(),
            columns: (0..self.columns.len()).map(column).collect(),
            newer: retainer.caps.iter().map(|cap| slots.iter().map(|&slot| cap.pushed_since(slot)).collect()).collect(),
        }
    }

    /// Takes saved rows as the first arrivals. It must hold none.
    pub(super) fn restore_rows(&mut self, saved: &HeldRows, at: Restoring<'_>) -> Option<()> {
        let Some(retention) = self.retention.clone() else { return saved.times.is_empty().then_some(()) };
        if saved.newer.len() != retention.caps.len() {
            return None;
        }
        // The indexes and caps name columns by their place in the input, of which they read only those that are kept.
        let stamps: Vec<Stamp> = saved.times.iter().copied().map(Stamp::deadline).collect();
        let width = self.columns.iter().max().map_or(0, |last| last + 1);
        let mut input = Frame::new(&stamps, std::iter::repeat_n(Cells::Float(&[]), width));
        self.columns.iter().zip(&saved.columns).for_each(|(&column, saved)| input.columns[column] = saved.cells());

        let env = Env::new(at.zone);
        let slots: Vec<u32> = (0..input.len()).map(|row| self.store(&input, row, row as u64 + 1, &env)).collect();
        let State { retainer, next_arrival, .. } = &mut self.state;
        *next_arrival = slots.len() as u64;
        if let Some(expiry) = &retention.expiry {
            retainer.restore_expiries(saved.times.iter().map(|&time| expiry.of(time)).zip(slots.clone()).collect());
        }
        for (position, (cap, newer)) in retention.caps.iter().zip(&saved.newer).enumerate() {
            let key = KeyColumns::new(&input, &cap.key);
            let places = slots.iter().zip(newer).enumerate().map(|(row, (&slot, &newer))| (slot, key.at(row), newer));
            retainer.restore_cap(&retention, position, places.collect())?;
        }
        Some(())
    }
}

impl Persistent for IndexedRows {
    fn save(&self, keys: Keys<'_>) -> snapshot::State {
        snapshot::State::rows(keys, || vec![self.save_rows()])
    }

    fn restore(&mut self, state: &snapshot::State, at: Restoring<'_>) -> Option<()> {
        let snapshot::State::Rows(saved) = state else { return None };
        saved.iter().try_for_each(|saved| self.restore_rows(saved, at))
    }
}
