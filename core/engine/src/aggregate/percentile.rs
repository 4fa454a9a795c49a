//! `percentile` and `median`. The values up to the wanted rank and those above it are two ordered multisets, so each
//! row costs O(log n). A few values are one sorted list, which is quicker to shift than a tree is to search. Iterative selects from a copy in O(n).

use std::collections::BTreeMap;
use std::ops::Range;

use eddyline_types::value::Value;

use super::sequence::Sequence;
use super::{Accumulator, Args, Arrival, Reader, Stat};
use crate::snapshot::AccumulatorWriter;
use crate::state::bytes;

/// The longest that the sorted list gets.
const MOST_LISTED: usize = 512;

/// A float as an integer of the same order, or back: the map is its own inverse.
fn flip(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

fn ordered(args: &Args<'_>, row: usize) -> Option<i64> {
    args.columns[0].get(row).as_f64().map(|x| flip(x.to_bits() as i64))
}

fn float(ordered: i64) -> f64 {
    f64::from_bits(flip(ordered) as u64)
}

/// The rank p · (n − 1), as its whole part and its fraction.
fn rank(count: u64, reader: Reader<'_>) -> Option<(u64, f64)> {
    let share = reader.plan.setting.as_ref()?.constant()?.as_f64()?;
    let rank = share * count.checked_sub(1)? as f64;
    Some((rank as u64, rank - libm::floor(rank)))
}

fn interpolate(low: i64, high: Option<i64>, fraction: f64) -> f64 {
    high.filter(|_| fraction > 0.0).map_or(float(low), |high| float(low) + (float(high) - float(low)) * fraction)
}

#[derive(Default)]
struct Multiset {
    counts: BTreeMap<i64, u64>,
    len: u64,
}

impl Multiset {
    fn insert(&mut self, x: i64) {
        *self.counts.entry(x).or_default() += 1;
        self.len += 1;
    }

    fn remove(&mut self, x: i64) -> bool {
        match self.counts.get_mut(&x) {
            None => return false,
            Some(1) => drop(self.counts.remove(&x)),
            Some(count) => *count -= 1,
        }
        self.len -= 1;
        true
    }

    fn least(&self) -> Option<i64> {
        self.counts.keys().next().copied()
    }

    fn greatest(&self) -> Option<i64> {
        self.counts.keys().next_back().copied()
    }
}

/// Nothing in `lower` is above anything in `upper`.
#[derive(Default)]
pub(super) struct Halves {
    /// All the values, unless the halves have any.
    listed: Vec<i64>,
    lower: Multiset,
    upper: Multiset,
    held: Sequence<i64>,
}

impl Halves {
    fn percentile(&mut self, reader: Reader<'_>) -> Option<f64> {
        let Halves { listed, lower, upper, .. } = self;
        if let Some((below, fraction)) = rank(listed.len() as u64, reader) {
            return Some(interpolate(*listed.get(below as usize)?, listed.get(below as usize + 1).copied(), fraction));
        }
        let (below, fraction) = rank(lower.len + upper.len, reader)?;
        while lower.len != below + 1 {
            let (x, from, to) = match lower.len > below + 1 {
                true => (lower.greatest()?, &mut *lower, &mut *upper),
                false => (upper.least()?, &mut *upper, &mut *lower),
            };
            from.remove(x);
            to.insert(x);
        }
        Some(interpolate(lower.greatest()?, upper.least(), fraction))
    }
}

impl Accumulator for Halves {
    fn scan(args: &Args<'_>, rows: Range<usize>, reader: Reader<'_>, emit: &mut dyn FnMut(Value)) {
        let mut values: Vec<i64> = rows.filter_map(|row| ordered(args, row)).collect();
        let percentile = rank(values.len() as u64, reader).map(|(below, fraction)| {
            let (_, low, above) = values.select_nth_unstable(below as usize);
            interpolate(*low, above.iter().copied().min(), fraction)
        });
        emit(percentile.into());
    }

    fn add(&mut self, args: &Args<'_>, arrival: Arrival) {
        let Some(x) = ordered(args, arrival.row) else { return };
        self.held.push(arrival, x);
        if self.lower.len + self.upper.len > 0 {
            return if self.lower.greatest().is_some_and(|top| x < top) { &mut self.lower } else { &mut self.upper }
                .insert(x);
        }
        self.listed.insert(self.listed.partition_point(|&other| other < x), x);
        if self.listed.len() > MOST_LISTED {
            std::mem::take(&mut self.listed).into_iter().for_each(|x| self.upper.insert(x));
        }
    }

    fn remove(&mut self, ordinal: u64) {
        let Some(x) = self.held.remove(ordinal) else { return };
        match self.listed.binary_search(&x) {
            Ok(place) => _ = self.listed.remove(place),
            Err(_) => _ = self.lower.remove(x) || self.upper.remove(x),
        }
    }

    fn read(&mut self, _: Stat, reader: Reader<'_>) -> Value {
        self.percentile(reader).into()
    }

    fn save(&self, out: &mut AccumulatorWriter<'_>) {
        if out.rows_leave() {
            return self.held.entries().for_each(|(ordinal, &x)| out.row(ordinal, [float(x).into()]));
        }
        self.listed.iter().for_each(|&x| out.row(0, [float(x).into()]));
        for (&x, &count) in self.lower.counts.iter().chain(&self.upper.counts) {
            (0..count).for_each(|_| out.row(0, [float(x).into()]));
        }
    }

    fn bytes(&self) -> u64 {
        let distinct = self.listed.chunk_by(i64::eq).count() + self.lower.counts.len() + self.upper.counts.len();
        distinct as u64 * 2 * bytes::WORD + self.held.bytes(bytes::WORD)
    }
}
