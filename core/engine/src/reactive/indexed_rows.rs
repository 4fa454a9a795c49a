//! Whole rows under a `KEEP`, with hash indexes: one side of a join, the rows of a subquery, or a named window.
//!
//! Inserting or removing a row costs O(1) for each column, index and `KEEP` clause. A lookup costs one hash, and gives
//! the key's rows oldest first. The values are in one vector, a slot after another. Slots are reused, so that vector is
//! as long as the most rows that were held at once.
//!
//! Removal has three parts. The [`Evictor`] says that a row has left. It can still be found, which a join needs for the
//! rows of its current step, until the caller [releases](IndexedRows::release) it. Its values can still be read, for
//! combinations that wait to be written out, until the caller [recycles](IndexedRows::recycle) the released slots.

use eddyline_lang::expr::{Comparison, Env, Expr, Scope, equality_class};
use eddyline_lang::plan::Retention;
use eddyline_types::data::{Cells, Frame, Rows, Stamp};
use eddyline_types::value::Value;
use smallvec::SmallVec;

use super::evictor::Evictor;
use super::keyed_lists::KeyedLists;
use super::sorted_rows::{LEAST_ROWS, SortedRows};
use crate::operator::{Context, LimitExceeded, Persistent, Restoring, Stateful, Store, Usage};
use crate::snapshot::{self, HeldRows};
use crate::state::{KeyColumns, Keys, bytes};

pub(crate) struct IndexedRows {
    /// With `None`, each row is evicted as it is inserted.
    retention: Option<Retention>,
    /// The input columns that a row keeps.
    columns: Vec<usize>,
    /// The key of each index, over the input.
    keys: Vec<Vec<Expr>>,
    /// Each with the index whose lists it sorts.
    sorted: Vec<(usize, SortedRows)>,
    state: State,
    /// A buffer for [`Store::hold`].
    evicted: Vec<u32>,
}

#[derive(Default)]
struct State {
    /// By slot: when the row came, and its number among all that have.
    arrivals: Vec<(i64, u64)>,
    /// By slot, one value for each of the kept columns.
    cells: Vec<Value>,
    /// The slots that have no row.
    free: Vec<u32>,
    /// The slots that are in no index, and still have their values.
    released: Vec<u32>,
    evictor: Evictor,
    indexes: Vec<KeyedLists>,
    next_arrival: u64,
}

/// A row's values, and the input column of each.
struct Kept<'a>(&'a [Value], &'a [usize]);

impl Scope for Kept<'_> {
    fn get(&self, column: usize) -> Value {
        self.1.iter().position(|&kept| kept == column).map(|position| self.0[position].clone()).into()
    }
}

/// The key under which an index stores a row, or looks for its partners. Equal values have the same key, but so do some
/// unequal ones, so the rows that are found must still be compared. A text that spells no number or time is its own key,
/// and no other value's. So a text that is found as it stands needs neither this function nor that comparison.
pub(super) fn index_key(key: &[Expr], row: &dyn Scope, env: &Env<'_>) -> SmallVec<[Value; 2]> {
    key.iter().map(|part| equality_class(part.eval(row, env), env.zone)).collect()
}

impl IndexedRows {
    pub(super) fn new(retention: Option<Retention>, columns: Vec<usize>, keys: Vec<Vec<Expr>>) -> IndexedRows {
        let mut rows =
            IndexedRows { retention, columns, keys, sorted: Vec::new(), state: State::default(), evicted: Vec::new() };
        rows.drop_rows();
        rows
    }

    pub(super) fn sorted_by(self, sorted: Vec<(usize, SortedRows)>) -> IndexedRows {
        IndexedRows { sorted, ..self }
    }

    /// The rows of a subquery. Column 0 says whether a row passes its `WHERE`, and column 1 is the selected value.
    /// Index 0 is on the former, and index 1 on both.
    pub fn for_subquery(retention: &Retention, width: usize) -> IndexedRows {
        let keys = vec![vec![Expr::Column(0)], vec![Expr::Column(0), Expr::Column(1)]];
        IndexedRows::new(Some(retention.clone()), (0..width).collect(), keys)
    }

    /// The rows of a named window. Its one index has an empty key, and so lists all the rows in arrival order.
    pub fn for_named_window(retention: &Retention, width: usize) -> IndexedRows {
        IndexedRows::new(Some(retention.clone()), (0..width).collect(), vec![Vec::new()])
    }

    pub(super) fn len(&self) -> usize {
        self.state.arrivals.len() - self.state.free.len() - self.state.released.len()
    }

    /// Adds a row as the `arrival`th, and gives its slot. The slots that are evicted, which may include its own, are
    /// appended to `evicted`. They can be found until they are released.
    pub(super) fn insert(
        &mut self,
        input: &Frame<'_>,
        row: usize,
        arrival: u64,
        env: &Env<'_>,
        evicted: &mut Vec<u32>,
    ) -> u32 {
        let slot = self.store(input, row, arrival, env);
        match &self.retention {
            Some(retention) => self.state.evictor.insert(retention, input, row, slot, evicted),
            None => evicted.push(slot),
        }
        env.touch(1);
        slot
    }

    /// Copies a row into a free slot, and adds that to the indexes.
    #[inline(always)]
    fn store(&mut self, input: &Frame<'_>, row: usize, arrival: u64, env: &Env<'_>) -> u32 {
        let IndexedRows { columns, keys, sorted, state, .. } = self;
        let slot = state.free.pop().unwrap_or_else(|| {
            state.arrivals.push((0, 0));
            state.cells.resize(state.arrivals.len() * columns.len(), Value::Null);
            state.arrivals.len() as u32 - 1
        });
        state.arrivals[slot as usize] = (input.stamps[row].time, arrival);
        let cells = state.cells[slot as usize * columns.len()..].iter_mut();
        cells.zip(&*columns).for_each(|(cell, &column)| input.columns[column].write_to(row, cell));
        for (index, key) in state.indexes.iter_mut().zip(&*keys) {
            let text = if let [Expr::Column(only)] = key[..] { input.columns[only].text(row) } else { None };
            if text.and_then(|text| index.push_known(text, slot)).is_none() {
                index.push(&index_key(key, &(input, row), env), slot);
            }
        }
        for (index, sorted) in sorted {
            // Either all of a list's rows are sorted, or none is.
            let (lists, width) = (&state.indexes[*index], columns.len());
            let ((list, len), older) = (lists.list_of(slot), lists.back_from(slot).nth(1));
            let unsorted = if older.is_some_and(|it| sorted.contains(it)) {
                1
            } else if len < LEAST_ROWS {
                0
            } else {
                len
            };
            for slot in lists.back_from(slot).take(unsorted) {
                sorted.insert(list, slot, &Kept(&state.cells[slot as usize * width..][..width], columns), env);
            }
        }
        slot
    }

    /// Takes a row that has been evicted out of the indexes.
    #[inline]
    pub(super) fn release(&mut self, slot: u32, env: &Env<'_>) {
        self.state.indexes.iter_mut().for_each(|index| index.remove(slot));
        self.sorted.iter_mut().for_each(|(_, sorted)| sorted.remove(slot));
        self.state.released.push(slot);
        env.touch(1);
    }

    /// Frees the slots that have been released.
    #[inline]
    pub(super) fn recycle(&mut self) {
        let (State { cells, free, released, .. }, width) = (&mut self.state, self.columns.len());
        while let Some(slot) = released.pop() {
            // This frees the row's text, which would otherwise stay until the slot is reused.
            cells[slot as usize * width..][..width].iter_mut().for_each(|cell| *cell = Value::Null);
            free.push(slot);
        }
    }

    #[inline]
    pub(super) fn expire(&mut self, now: i64, env: &Env<'_>) {
        while let Some(slot) = self.state.evictor.pop_expired(now) {
            self.release(slot, env);
        }
    }

    /// The slots that an index has under a key, oldest first.
    fn find(&self, index: usize, key: &[Value]) -> impl Iterator<Item = u32> + use<'_> {
        self.index(index).on_from(self.index(index).first(key))
    }

    #[inline]
    pub(super) fn index(&self, index: usize) -> &KeyedLists {
        &self.state.indexes[index]
    }

    /// Those rows of the list that starts with `first` which may meet the conditions of a sorted index, given the other
    /// sides' values in `row`. `None` if the list is short, and should be scanned.
    #[inline]
    pub(super) fn find_sorted(&self, sorted: usize, first: u32, row: &dyn Scope, env: &Env<'_>) -> Option<Vec<u32>> {
        let (index, sorted) = &self.sorted[sorted];
        let (list, len) = self.state.indexes[*index].list_of(first);
        (len >= LEAST_ROWS).then(|| sorted.find(list, row, env))
    }

    #[inline]
    pub(super) fn row(&self, slot: u32) -> &[Value] {
        &self.state.cells[slot as usize * self.columns.len()..][..self.columns.len()]
    }

    pub(super) fn arrival(&self, slot: u32) -> u64 {
        self.state.arrivals[slot as usize].1
    }
}

impl Store for IndexedRows {
    fn hold(&mut self, input: &Frame<'_>, cx: &Context<'_>) -> Result<(), LimitExceeded> {
        let mut evicted = std::mem::take(&mut self.evicted);
        for row in 0..input.len() {
            self.state.next_arrival += 1;
            self.insert(input, row, self.state.next_arrival, &cx.env, &mut evicted);
            evicted.drain(..).for_each(|slot| self.release(slot, &cx.env));
            self.recycle();
        }
        self.evicted = evicted;
        self.expire(cx.until.time, &cx.env);
        self.recycle();
        cx.check(LimitExceeded::HeldRows, self.len())
    }

    fn next_expiry(&self) -> Option<i64> {
        self.state.evictor.next_expiry()
    }

    fn drop_rows(&mut self) {
        let indexes = self.keys.iter().map(|_| KeyedLists::default()).collect();
        let evictor = self.retention.as_ref().map(Evictor::new).unwrap_or_default();
        self.state = State { indexes, evictor, ..State::default() };
        self.sorted.iter_mut().for_each(|(_, sorted)| sorted.clear());
    }

    fn includes(&self, value: &Value, env: &Env<'_>) -> Option<bool> {
        let passing = |value: Value| self.find(1, &[Value::Bool(true), equality_class(value, env.zone)]);
        env.touch(1);
        // As in SQL, `NULL IN (…)` is false if there are no rows, and otherwise null.
        if value.is_null() {
            return self.find(0, &[Value::Bool(true)]).next().is_none().then_some(false);
        }
        if passing(value.clone()).any(|slot| Comparison::Equal.apply(value, &self.row(slot)[1], env.zone) == Some(true))
        {
            return Some(true);
        }
        // A value that is not found might be equal to a null, so with one of those the result is null.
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
        let lists = state.indexes.iter().map(|index| index.bytes(rows)).sum::<u64>() + state.evictor.bytes(rows);
        let sorted: u64 = self.sorted.iter().map(|(_, sorted)| sorted.bytes()).sum();
        let bytes = rows as u64 * (2 * bytes::WORD + self.columns.len() as u64 * bytes::VALUE) + lists + sorted;
        Usage { rows: rows as u64, bytes, ..Usage::default() }
    }
}

impl IndexedRows {
    pub(super) fn save_rows(&self) -> HeldRows {
        let State { arrivals, free, released, evictor, .. } = &self.state;
        let mut is_free = vec![false; arrivals.len()];
        free.iter().chain(released).for_each(|&slot| is_free[slot as usize] = true);
        let mut slots: Vec<u32> = (0..arrivals.len() as u32).filter(|&slot| !is_free[slot as usize]).collect();
        slots.sort_by_key(|&slot| self.arrival(slot));
        let column = |column: usize| slots.iter().map(|&slot| self.row(slot)[column].clone()).collect();
        HeldRows {
            times: slots.iter().map(|&slot| arrivals[slot as usize].0).collect(),
            columns: (0..self.columns.len()).map(column).collect(),
            newer: evictor.caps.iter().map(|cap| slots.iter().map(|&slot| cap.pushed_since(slot)).collect()).collect(),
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
        let State { evictor, next_arrival, .. } = &mut self.state;
        *next_arrival = slots.len() as u64;
        if let Some(expiry) = &retention.expiry {
            evictor.restore_expiries(saved.times.iter().map(|&time| expiry.of(time)).zip(slots.clone()).collect());
        }
        for (position, (cap, newer)) in retention.caps.iter().zip(&saved.newer).enumerate() {
            let key = KeyColumns::new(&input, &cap.key);
            let cap_rows = slots.iter().zip(newer).enumerate().map(|(row, (&slot, &newer))| (slot, key.at(row), newer));
            evictor.restore_cap(&retention, position, cap_rows.collect())?;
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
