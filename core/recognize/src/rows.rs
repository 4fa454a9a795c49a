//! The rows of a partition that an attempt may still read, by position.

use std::cell::Cell;
use std::ops::Range;

use eddyline_lang::plan::recognize::Variables;
use eddyline_types::value::Value;

#[derive(Default)]
pub struct HeldRows {
    /// The position of `headers[0]`. Rows are removed several at a time, so some before `first` may still be stored.
    base: u64,
    first: u64,
    headers: Vec<Header>,
    /// `width` values for each row.
    values: Vec<Value>,
    width: usize,
}

struct Header {
    time: i64,
    /// The variables whose local conditions have been tested on this row, and those of them that it meets.
    tested: Cell<Variables>,
    met: Cell<Variables>,
}

impl HeldRows {
    /// No rows. The first that is pushed will have this position.
    pub fn starting_at(position: u64) -> HeldRows {
        HeldRows { base: position, first: position, ..HeldRows::default() }
    }

    #[inline]
    pub fn positions(&self) -> Range<u64> {
        self.first..self.end()
    }

    #[inline]
    pub fn len(&self) -> usize {
        (self.end() - self.first) as usize
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The position that the next row will have.
    #[inline(always)]
    pub fn end(&self) -> u64 {
        self.base + self.headers.len() as u64
    }

    /// Every row must have the same number of values.
    #[inline(always)]
    pub fn push(&mut self, time: i64, values: impl ExactSizeIterator<Item = Value>) {
        self.width = values.len();
        self.headers.push(Header { time, tested: Cell::new(0), met: Cell::new(0) });
        self.values.extend(values);
    }

    #[inline(always)]
    fn index(&self, position: u64) -> usize {
        debug_assert!(self.positions().contains(&position), "the row is held");
        (position - self.base) as usize
    }

    #[inline(always)]
    pub fn time(&self, position: u64) -> i64 {
        self.headers[self.index(position)].time
    }

    #[inline(always)]
    pub fn values(&self, position: u64) -> &[Value] {
        &self.values[self.index(position) * self.width..][..self.width]
    }

    /// A column of the row that lies `offset` rows after a position. It is null outside the partition.
    #[inline(always)]
    pub(crate) fn value(&self, position: u64, offset: i32, column: usize) -> &Value {
        let index = position.wrapping_add_signed(offset.into()).wrapping_sub(self.base);
        if index < self.headers.len() as u64 {
            &self.values[index as usize * self.width + column]
        } else {
            &Value::Null
        }
    }

    /// Runs `test` once for each row and variable, however many threads and attempts ask.
    #[inline(always)]
    pub(crate) fn remembered(&self, position: u64, variable: u8, test: impl FnOnce() -> bool) -> bool {
        let (Header { tested, met, .. }, bit) = (&self.headers[self.index(position)], 1 << variable);
        if tested.get() & bit != 0 {
            return met.get() & bit != 0;
        }
        let is_met = test();
        tested.set(tested.get() | bit);
        met.set(met.get() | Variables::from(is_met) << variable);
        is_met
    }

    /// Forgets the rows before a position, in amortised constant time for each.
    #[inline]
    pub fn forget_before(&mut self, position: u64) {
        const FEWEST_REMOVED: usize = 8;
        self.first = self.first.max(position);
        let forgotten = (self.first - self.base) as usize;
        if forgotten >= FEWEST_REMOVED && forgotten >= self.len() {
            self.remove(forgotten);
        }
    }

    #[inline(never)]
    fn remove(&mut self, rows: usize) {
        const SMALL: usize = 64;
        self.headers.drain(..rows);
        self.values.drain(..rows * self.width);
        self.base = self.first;
        // One long match must not leave its key with a large buffer for good.
        let wanted = 2 * self.headers.len() + SMALL;
        if self.headers.capacity() > 2 * wanted {
            self.headers.shrink_to(wanted);
            self.values.shrink_to(wanted * self.width);
        }
    }
}
