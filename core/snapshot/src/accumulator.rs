//! What an aggregate knows of one group.
//!
//! That is mostly the arguments of the rows that it holds, and restoring adds those rows again. Only a window whose
//! rows never leave one at a time, such as a batch, drops them as they come. There an aggregate saves its [`Totals`],
//! beside the few rows that it still needs, such as the greatest for `max` or the last for `increase`.

use eddyline_exact::Dyadic;
use eddyline_types::value::Value;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::models::{Detector, Forecaster};
use super::values::{Column, Values};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Accumulator {
    /// One column for each argument, oldest row first, or none if no row is listed. A row may be left out if it cannot
    /// affect a later result.
    pub arguments: SmallVec<[Column; 1]>,
    /// The position of each listed row among all of the group's. Empty if those are 0, 1, 2 and so on.
    pub positions: Vec<u64>,
    /// If set, it stands for all the group's rows, the listed ones included.
    pub totals: Option<Box<Totals>>,
    /// The arguments of the last row to leave, if its value stays in force, as in `time_avg`.
    pub departed: Option<Box<Values>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Totals {
    /// How many values are not null, how many of those are booleans, and how many of those are true.
    Counts {
        values: u64,
        booleans: u64,
        trues: u64,
    },
    Moments(Moments),
    /// The moments of each side of some pairs, and Σxy.
    Comoments {
        y: Box<Moments>,
        x: Box<Moments>,
        products: Exact,
    },
    /// Σx·w and Σw.
    Weighted {
        products: Exact,
        weight: u64,
    },
    Detector(Box<Detector>),
    Forecaster(Box<Forecaster>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moments {
    pub count: u64,
    /// How many of the values are integers.
    pub integers: u64,
    pub sum: Exact,
    /// Σx², unless no reading needs it.
    pub squares: Option<Exact>,
}

/// ±`digits` · 2^`exponent`, where the digits are in base 2⁶⁴ with the least significant first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exact {
    pub negative: bool,
    pub digits: SmallVec<[u64; 4]>,
    pub exponent: i32,
}

impl From<Dyadic> for Exact {
    fn from(Dyadic { negative, limbs, exponent }: Dyadic) -> Exact {
        Exact { negative, digits: limbs, exponent }
    }
}

impl From<&Exact> for Dyadic {
    fn from(exact: &Exact) -> Dyadic {
        Dyadic { negative: exact.negative, limbs: exact.digits.clone(), exponent: exact.exponent }
    }
}

impl Moments {
    pub fn of<const SQUARES: bool>(moments: &eddyline_exact::Moments<SQUARES>) -> Moments {
        let (integers, sum, squares) = moments.totals();
        Moments { count: moments.count(), integers, sum: sum.into(), squares: squares.map(Exact::from) }
    }

    /// `None` if no set of numbers has these totals.
    pub fn restore<const SQUARES: bool>(&self) -> Option<eddyline_exact::Moments<SQUARES>> {
        let squares = self.squares.as_ref().map(Dyadic::from);
        eddyline_exact::Moments::from_totals(self.count, self.integers, &(&self.sum).into(), squares.as_ref())
    }
}

impl Totals {
    pub fn moments<const SQUARES: bool>(&self) -> Option<eddyline_exact::Moments<SQUARES>> {
        if let Totals::Moments(moments) = self { moments.restore() } else { None }
    }
}

/// The numbers by which an accumulator knows the rows of its group. A snapshot has their positions instead.
#[derive(Clone, Copy)]
pub enum Ordinals<'a> {
    /// No row will leave alone, so only their order matters.
    Unused,
    /// Consecutive numbers from this one.
    From(u64),
    /// Ascending.
    Listed(&'a [u64]),
}

/// Builds an [`Accumulator`] from rows that are known by their ordinals.
pub struct AccumulatorWriter<'a> {
    ordinals: Ordinals<'a>,
    listed: u64,
    pub saved: Accumulator,
}

impl<'a> AccumulatorWriter<'a> {
    pub fn new(ordinals: Ordinals<'a>) -> AccumulatorWriter<'a> {
        AccumulatorWriter { ordinals, listed: 0, saved: Accumulator::default() }
    }

    /// Whether rows can leave one at a time. If not, their ordinals are ignored.
    pub fn rows_leave(&self) -> bool {
        !matches!(self.ordinals, Ordinals::Unused)
    }

    /// Lists a row, which is newer than those listed so far.
    #[inline]
    pub fn row<const N: usize>(&mut self, ordinal: u64, arguments: [Value; N]) {
        let Accumulator { arguments: columns, positions, .. } = &mut self.saved;
        let position = match self.ordinals {
            Ordinals::Unused => self.listed,
            Ordinals::From(first) => ordinal.wrapping_sub(first),
            Ordinals::Listed(ordinals) => ordinals.partition_point(|&other| other < ordinal) as u64,
        };
        if position != self.listed || !positions.is_empty() {
            positions.extend(positions.len() as u64..self.listed);
            positions.push(position);
        }
        if self.listed == 0 {
            columns.resize_with(N, Column::default);
        }
        columns.iter_mut().zip(arguments).for_each(|(column, value)| column.push(value));
        self.listed += 1;
    }

    /// Lists every row of the group at once: `floats` has one for each, and `others` has the ordinals and values of
    /// those that are neither floats nor null.
    pub fn all_rows(&mut self, floats: Vec<f64>, others: impl Iterator<Item = (u64, Value)>) {
        let mut sparse = AccumulatorWriter::new(self.ordinals);
        others.for_each(|(ordinal, value)| sparse.row(ordinal, [value]));
        let column = if sparse.listed == 0 {
            Column::Floats(floats)
        } else {
            let mut values: Values = floats.into_iter().map(Value::float).collect();
            for (row, position) in sparse.saved.rows() {
                let value = sparse.saved.arguments[0].cells().get(row);
                values.get_mut(position as usize).into_iter().for_each(|cell| *cell = value.clone());
            }
            Column::Values(values)
        };
        self.saved.arguments.push(column);
    }

    /// Sets the totals, unless the listed rows are all that there is to know.
    pub fn totals(&mut self, totals: impl FnOnce() -> Totals) {
        if !self.rows_leave() {
            self.saved.totals = Some(totals().into());
        }
    }
}

impl Accumulator {
    /// Each listed row's place in `arguments`, and its position in the group.
    pub fn rows(&self) -> impl Iterator<Item = (usize, u64)> {
        let listed = self.arguments.first().map_or(0, Column::len);
        (0..listed).map(|row| (row, self.positions.get(row).copied().unwrap_or(row as u64)))
    }
}
