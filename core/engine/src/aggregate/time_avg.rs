//! `time_avg`: the exact mean of the values, each weighted by the time until the next, or until now. O(1) for each row.
//!
//! A value stays in force after its row has left. So where the clock begins a window, the last value to leave fills the
//! time from that start to the first value held. With 40 at 0:00 and 10 at 0:19, the batch from 0:10 to 0:20 has nine
//! minutes of 40 and one of 10.
//!
//! Its second argument is the rows' time.

use std::ops::Range;

use eddyline_exact::Weighted;
use eddyline_types::value::{Number, Value};

use super::sequence::Sequence;
use super::{Accumulator, Args, Arrival, Leaving, Reader, Stat};
use crate::snapshot::{self, AccumulatorWriter, Totals};
use crate::state::bytes;

/// A value, and when it began to hold.
pub(crate) type Sample = (Number, i64);

#[derive(Default)]
pub(super) struct TimeAvg {
    /// Every sample but the last, whose weight depends on when it is read.
    closed: Weighted,
    held: Sequence<Sample>,
    /// The last sample that has left as the oldest.
    left: Option<Sample>,
}

fn sample(args: &Args<'_>, row: usize) -> Option<Sample> {
    let Value::Time(since) = args.value(1, row)? else { return None };
    Some((args.number(0, row)?, since))
}

fn arguments((x, since): Sample) -> [Value; 2] {
    [x.into(), Value::Time(since)]
}

/// The last sample that has left, as a snapshot holds it.
pub(crate) fn save_departed(sample: Sample) -> Box<snapshot::Values> {
    Box::new(arguments(sample).into_iter().collect())
}

/// The inverse of [`save_departed`]. `None` if the state is damaged.
pub(crate) fn restore_departed(saved: &snapshot::Accumulator) -> Option<Option<Sample>> {
    let Some(departed) = &saved.departed else { return Some(None) };
    let [x, Value::Time(since)] = &departed[..] else { return None };
    Some(Some((x.number()?, *since)))
}

/// The newest of the samples that leave these rows from their oldest end.
pub(crate) fn last_to_leave(args: &Args<'_>, rows: Range<usize>, leaves: impl Fn(usize) -> bool) -> Option<Sample> {
    let samples = rows.filter_map(|row| Some((row, sample(args, row)?)));
    samples.take_while(|&(row, _)| leaves(row)).last().map(|(_, sample)| sample)
}

/// The sample that has `left`, as from the window's start. One that a cap on the rows pushed out after that start is
/// not in force there, and the window then begins with its first value.
fn opening(left: Option<Sample>, reader: Reader<'_>) -> Option<Sample> {
    left.zip(reader.start).and_then(|((x, since), start)| (since <= start).then_some((x, start)))
}

/// The definition, for rows that come after the sample that has `left`.
pub(crate) fn scan_after(left: Option<Sample>, args: &Args<'_>, rows: Range<usize>, reader: Reader<'_>) -> Value {
    let mut weighted = Weighted::default();
    let samples = opening(left, reader).into_iter().chain(rows.filter_map(|row| sample(args, row)));
    let last = samples.reduce(|(x, since), next| {
        weighted.add(x, next.1.abs_diff(since));
        next
    });
    last.into_iter().for_each(|(x, since)| weighted.add(x, reader.now.abs_diff(since)));
    weighted.mean(reader.plan.units[0]).into()
}

impl Accumulator for TimeAvg {
    const READS_START: bool = true;

    fn scan(args: &Args<'_>, rows: Range<usize>, reader: Reader<'_>, emit: &mut dyn FnMut(Value)) {
        emit(scan_after(None, args, rows, reader));
    }

    fn add(&mut self, args: &Args<'_>, arrival: Arrival) {
        let Some(next) = sample(args, arrival.row) else { return };
        if let Some(&(x, since)) = self.held.last() {
            self.closed.add(x, next.1.abs_diff(since));
        }
        self.held.push(arrival, next);
    }

    fn remove(&mut self, ordinal: u64) {
        let Some((x, since)) = self.held.remove(ordinal) else { return };
        let (before, after) = self.held.around(ordinal);
        if let Some(&(_, until)) = after {
            self.closed.remove(x, until.abs_diff(since));
        }
        if let Some(&(earlier, from)) = before {
            self.closed.remove(earlier, since.abs_diff(from));
            after.into_iter().for_each(|&(_, until)| self.closed.add(earlier, until.abs_diff(from)));
        } else {
            self.left = Some((x, since));
        }
    }

    fn empty(&mut self) {
        *self = TimeAvg { left: self.held.last().copied().or(self.left), ..TimeAvg::default() };
    }

    fn read(&mut self, _: Stat, reader: Reader<'_>) -> Value {
        let first_us = self.held.first().map_or(reader.now, |&(_, since)| since);
        let head = opening(self.left, reader).map(|(x, start)| (x, first_us.abs_diff(start)));
        let tail = self.held.last().map(|&(x, since)| (x, reader.now.abs_diff(since)));
        head.into_iter().chain(tail).for_each(|(x, weight)| self.closed.add(x, weight));
        let mean = self.closed.mean(reader.plan.units[0]);
        head.into_iter().chain(tail).for_each(|(x, weight)| self.closed.remove(x, weight));
        mean.into()
    }

    fn save(&self, out: &mut AccumulatorWriter<'_>) {
        self.held.entries().for_each(|(ordinal, &sample)| out.row(ordinal, arguments(sample)));
        out.totals(|| {
            let (products, weight) = self.closed.totals();
            Totals::Weighted { products: products.into(), weight }
        });
        out.saved.departed = self.left.map(save_departed);
    }

    fn restore(&mut self, saved: &snapshot::Accumulator, _: u64, _: Leaving) -> Option<()> {
        if let Some(totals) = saved.totals.as_deref() {
            let Totals::Weighted { products, weight } = totals else { return None };
            self.closed = Weighted::from_totals(&products.into(), *weight)?;
        }
        self.left = restore_departed(saved)?;
        Some(())
    }

    fn bytes(&self) -> u64 {
        11 * bytes::WORD + self.closed.heap_bytes() + self.held.bytes(3 * bytes::WORD)
    }
}
