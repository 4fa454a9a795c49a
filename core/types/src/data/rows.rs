//! Rows between operators, each stamped with the step that caused it.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Cells, Column};
use crate::value::Value;

/// A step of the run. Stamps order as the language does: by time, and within an instant the deadlines, each event in
/// turn, then the evaluation of alerts whose windows lost rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    pub time: i64,
    step: u64,
}

impl Stamp {
    const DEADLINE: u64 = 0;
    const END_OF_INSTANT: u64 = u64::MAX - 1;
    const ENDING: u64 = u64::MAX;

    #[inline]
    pub fn deadline(time: i64) -> Stamp {
        Stamp { time, step: Stamp::DEADLINE }
    }

    /// The step of the input event with this number, counted from 1.
    #[inline]
    pub fn event(time: i64, number: u64) -> Stamp {
        Stamp { time, step: number }
    }

    #[inline]
    pub fn end_of_instant(time: i64) -> Stamp {
        Stamp { time, step: Stamp::END_OF_INSTANT }
    }

    /// The step after all others at the last instant of the input.
    pub fn ending(time: i64) -> Stamp {
        Stamp { time, step: Stamp::ENDING }
    }

    #[inline]
    pub fn is_deadline(self) -> bool {
        self.step == Stamp::DEADLINE
    }

    /// The time that decides which time batch a row belongs to. A row from a deadline counts as just before it.
    #[inline]
    pub fn batch_time(self) -> i64 {
        self.time - i64::from(self.is_deadline())
    }

    /// A row's identity: its step, its producer, and its place among that producer's rows of the step.
    pub fn to_value(self, producer: usize, place: usize) -> Value {
        let [step, producer, place] = [self.step.cast_signed(), producer as i64, place as i64].map(Value::Int);
        Value::List([Value::Time(self.time), step, producer, place].into())
    }

    pub fn from_value(value: &Value) -> Option<Stamp> {
        let Value::List(parts) = value else { return None };
        let [Value::Time(time), Value::Int(step), ..] = parts[..] else { return None };
        Some(Stamp { time, step: step.cast_unsigned() })
    }

    /// The producer and the place in a row's identity.
    pub fn origin_of(value: &Value) -> Option<(usize, usize)> {
        let Value::List(parts) = value else { return None };
        let [.., Value::Int(producer), Value::Int(place)] = parts[..] else { return None };
        Some((producer as usize, place as usize))
    }

    #[inline]
    pub fn event_number(self) -> Option<u64> {
        (Stamp::DEADLINE < self.step && self.step < Stamp::END_OF_INSTANT).then_some(self.step)
    }
}

/// Rows in stamp order, owned.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rows {
    pub stamps: Vec<Stamp>,
    pub columns: Vec<Column>,
}

impl Rows {
    pub fn new(width: usize) -> Rows {
        Rows { stamps: Vec::new(), columns: vec![Column::default(); width] }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.stamps.len()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// [`Rows::clear`] for rows that are often empty, and whose columns are never filled without their stamps.
    #[inline(always)]
    pub fn discard(&mut self) {
        debug_assert!(!self.is_empty() || self.columns.iter().all(|column| column.is_empty()), "a cell has no stamp");
        if !self.is_empty() {
            self.clear();
        }
    }

    pub fn clear(&mut self) {
        self.stamps.clear();
        for column in &mut self.columns {
            column.clear();
        }
    }

    #[inline]
    pub fn set_width(&mut self, width: usize) {
        if self.columns.len() != width {
            self.columns.resize_with(width, Column::default);
        }
    }

    #[inline]
    pub fn push(&mut self, stamp: Stamp, values: impl IntoIterator<Item = Value>) {
        self.stamps.push(stamp);
        for (column, value) in self.columns.iter_mut().zip(values) {
            column.push(value);
        }
    }

    /// Appends a run of a frame's rows.
    pub fn extend(&mut self, from: &Frame<'_>, rows: Range<usize>) {
        self.stamps.extend_from_slice(&from.stamps[rows.clone()]);
        self.columns.iter_mut().zip(&from.columns).for_each(|(to, from)| to.extend(*from, rows.clone()));
    }

    /// Appends the listed rows.
    #[inline]
    pub fn gather<'a>(&mut self, stamps: &[Stamp], columns: impl Iterator<Item = Cells<'a>>, rows: &[u32]) {
        self.stamps.extend(rows.iter().map(|&row| stamps[row as usize]));
        self.columns.iter_mut().zip(columns).for_each(|(to, from)| to.gather(from, rows));
    }

    /// Moves all of `from` to the end.
    pub fn append(&mut self, from: &mut Rows) {
        self.stamps.append(&mut from.stamps);
        self.columns.iter_mut().zip(&mut from.columns).for_each(|(to, from)| to.append(from));
    }

    #[inline]
    pub fn frame(&self) -> Frame<'_> {
        Frame::new(&self.stamps, self.columns.iter().map(Column::cells))
    }
}

/// Rows in stamp order, borrowed column by column.
#[derive(Clone, Debug)]
pub struct Frame<'a> {
    pub stamps: &'a [Stamp],
    pub columns: SmallVec<[Cells<'a>; 6]>,
}

impl<'a> Frame<'a> {
    #[inline(always)]
    pub fn new(stamps: &'a [Stamp], columns: impl Iterator<Item = Cells<'a>>) -> Frame<'a> {
        let mut frame = Frame { stamps, columns: SmallVec::new() };
        for cells in columns {
            frame.columns.push(cells);
        }
        frame
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.stamps.len()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn slice(&self, rows: Range<usize>) -> Frame<'a> {
        Frame::new(&self.stamps[rows.clone()], self.columns.iter().map(|cells| cells.slice(rows.clone())))
    }

    /// Each step that has rows, with those rows.
    pub fn steps(&self) -> impl Iterator<Item = (Stamp, Range<usize>)> {
        self.stamps.chunk_by(Stamp::eq).scan(0, |end, run| {
            *end += run.len();
            Some((run[0], *end - run.len()..*end))
        })
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = Value> {
        self.columns.iter().map(move |column| column.get(row))
    }
}
