//! The accumulators of reactive windows, and the exact sums inside them.

use eddyline_lang::aggregates::{Accumulation, Family};
use eddyline_types::value::Value as Current;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::types::{Keyed, Number, Value};
use crate::snapshot::{self, Accumulator, AccumulatorWriter, Exact, Ordinals, Totals, decode};

/// Gives the accumulator of the group with an id.
pub(super) type Converter = Box<dyn Fn(usize, Ordinals<'_>) -> Option<Accumulator>>;

/// Items by ordinal. If rows never left, only the first and the last.
#[derive(Deserialize)]
enum Sequence<T> {
    Queue(Vec<(u64, T)>),
    Tree(Vec<(u64, T)>),
}

impl<T> Sequence<T> {
    fn entries(&self) -> &[(u64, T)] {
        let (Sequence::Queue(entries) | Sequence::Tree(entries)) = self;
        entries
    }

    fn write<const N: usize>(&self, out: &mut AccumulatorWriter<'_>, arguments: impl Fn(&T) -> [Current; N]) {
        self.entries().iter().for_each(|(ordinal, item)| out.row(*ordinal, arguments(item)));
    }
}

#[derive(Deserialize)]
struct Moments {
    count: u64,
    integers: u64,
    sums: Sums,
}

#[derive(Deserialize)]
enum Sums {
    /// Σx = `sum` · 2^`scale`, in two's complement, and Σx² = `squares` · 4^`scale`.
    Narrow {
        sum: [u64; 2],
        squares: [u64; 3],
        scale: i16,
    },
    Wide {
        sum: Wide,
        squares: Wide,
    },
}

/// ±`limbs` · 2^(64·`offset`).
#[derive(Deserialize)]
struct Wide {
    limbs: Vec<u64>,
    offset: i16,
    negative: bool,
}

#[derive(Deserialize)]
enum Products {
    /// In two's complement, at the product of the two sides' scales.
    Narrow([u64; 4]),
    Wide(Wide),
}

impl Wide {
    fn current(&self) -> Exact {
        Exact { negative: self.negative, digits: self.limbs[..].into(), exponent: 64 * i32::from(self.offset) }
    }
}

fn from_twos_complement(limbs: &[u64], exponent: i32) -> Exact {
    let (negative, mut carry) = (limbs.last().is_some_and(|top| top >> 63 == 1), true);
    let negate = |limb: u64| {
        let digit;
        (digit, carry) = (!limb).overflowing_add(carry.into());
        digit
    };
    let digits = if negative { limbs.iter().copied().map(negate).collect() } else { limbs.into() };
    Exact { negative, digits, exponent }
}

impl Moments {
    fn scale(&self) -> i32 {
        if let Sums::Narrow { scale, .. } = self.sums { scale.into() } else { 0 }
    }

    fn current(&self) -> snapshot::Moments {
        let (sum, squares) = match &self.sums {
            Sums::Narrow { sum, squares, .. } => (
                from_twos_complement(sum, self.scale()),
                Exact { negative: false, digits: squares[..].into(), exponent: 2 * self.scale() },
            ),
            Sums::Wide { sum, squares } => (sum.current(), squares.current()),
        };
        // Where no reading needed the squares they are zero, and restoring ignores them.
        snapshot::Moments { count: self.count, integers: self.integers, sum, squares: Some(squares) }
    }
}

/// Decodes one `T` for each group, which `write` converts on demand.
fn each<T: DeserializeOwned + 'static>(
    bytes: &[u8],
    write: impl Fn(&T, &mut AccumulatorWriter<'_>) -> Option<()> + 'static,
) -> Option<Converter> {
    let groups: Vec<T> = decode(bytes)?;
    Some(Box::new(move |id, ordinals| {
        let mut out = AccumulatorWriter::new(ordinals);
        write(groups.get(id)?, &mut out).map(|()| out.saved)
    }))
}

/// [`each`] for a conversion that cannot fail.
fn all<T: DeserializeOwned + 'static>(bytes: &[u8], write: fn(&T, &mut AccumulatorWriter<'_>)) -> Option<Converter> {
    each(bytes, move |state, out| {
        write(state, out);
        Some(())
    })
}

/// The contenders, the ranking and the values held. Either the first or the last two are empty.
type Extreme = (Vec<(u64, Value)>, Vec<(Value, u64)>, Sequence<Value>);

/// Floats as integers of the same order, each with its count, and the total count.
type Multiset = (Vec<(i64, u64)>, u64);

pub(super) fn read(plan: &Accumulation, bytes: &[u8]) -> Option<Converter> {
    match plan.family {
        Family::Rows => all::<u64>(bytes, |_, _| ()),
        Family::Count => {
            all::<([u64; 3], Sequence<Option<bool>>)>(bytes, |&([values, booleans, trues], ref held), out| {
                held.write(out, |truth| [truth.map_or(Current::Float(0.0), Current::Bool)]);
                out.totals(|| Totals::Counts { values, booleans, trues });
            })
        }
        Family::Distinct => each::<(Keyed<u64>, Sequence<u32>, bool)>(bytes, |(counts, held, _), out| {
            let all_ids = (0..counts.0.len() as u32).filter(|&id| counts.get(id).is_some()).map(|id| (0, id));
            let rows = if out.rows_leave() { held.entries().to_vec() } else { all_ids.collect() };
            let value = |id| counts.get(id)?.0.current().pop();
            rows.into_iter().try_for_each(|(ordinal, id)| value(id).map(|value| out.row(ordinal, [value])))
        }),
        Family::Moments => {
            all::<(Moments, Vec<f64>, Option<Sequence<Number>>)>(bytes, |(sums, floats, others), out| {
                let others = others.iter().flat_map(Sequence::entries).map(|(ordinal, x)| (*ordinal, x.current()));
                if floats.is_empty() {
                    others.for_each(|(ordinal, x)| out.row(ordinal, [x]));
                } else {
                    out.all_rows(floats.clone(), others);
                }
                out.totals(|| Totals::Moments(sums.current()));
            })
        }
        Family::Comoments => {
            all::<(Moments, Moments, Products, Sequence<(Number, Number)>)>(bytes, |(y, x, products, held), out| {
                held.write(out, |(y, x)| [y.current(), x.current()]);
                let products = match products {
                    Products::Narrow(limbs) => from_twos_complement(limbs, y.scale() + x.scale()),
                    Products::Wide(wide) => wide.current(),
                };
                out.totals(|| Totals::Comoments { y: y.current().into(), x: x.current().into(), products });
            })
        }
        // Restoring adds the contenders again, and so ranks them as texts rank today.
        Family::Min | Family::Max => all::<Extreme>(bytes, |(contenders, _, held), out| {
            contenders.iter().chain(held.entries()).for_each(|(ordinal, value)| out.row(*ordinal, [value.current()]));
        }),
        Family::Ends => all::<Sequence<Value>>(bytes, |held, out| held.write(out, |value| [value.current()])),
        Family::Collect => all::<Sequence<(Value, Value)>>(bytes, |held, out| {
            held.write(out, |(value, order)| [value.current(), order.current()]);
        }),
        Family::Percentile => each::<(Multiset, Multiset, Sequence<i64>)>(bytes, percentile),
        Family::Zscore | Family::Increase => all::<(Moments, Sequence<Number>)>(bytes, |(sums, held), out| {
            held.write(out, |x| [x.current()]);
            out.totals(|| Totals::Moments(sums.current()));
        }),
        Family::Ewma => None,
        Family::TimeAvg => all::<(Wide, u64, Sequence<(Number, i64)>)>(bytes, |(products, weight, held), out| {
            held.write(out, |(x, since)| [x.current(), Current::Time(*since)]);
            out.totals(|| Totals::Weighted { products: products.current(), weight: *weight });
        }),
        // The rules of a checkpoint of version 1 can use no aggregate that came later.
        #[allow(unreachable_patterns)]
        _ => None,
    }
}

fn percentile(
    (lower, upper, held): &(Multiset, Multiset, Sequence<i64>),
    out: &mut AccumulatorWriter<'_>,
) -> Option<()> {
    /// Five times the default limit on rows. Without a bound, a damaged count would fill the memory.
    const MOST_ROWS: u64 = 100_000_000;
    let float = |bits: i64| Current::float(f64::from_bits((bits ^ ((bits >> 63) as u64 >> 1) as i64) as u64));
    if out.rows_leave() {
        held.write(out, |&x| [float(x)]);
        return Some(());
    }
    for (counts, len) in [lower, upper] {
        let total = counts.iter().try_fold(0, |total: u64, (_, count)| total.checked_add(*count));
        total.filter(|total| total == len && *total <= MOST_ROWS)?;
        counts.iter().for_each(|&(x, count)| (0..count).for_each(|_| out.row(0, [float(x)])));
    }
    Some(())
}
