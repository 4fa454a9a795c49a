//! Sums and moments with no rounding error, so that a statistic depends on a window's contents alone.
//!
//! Every float is an integer times a power of two, and so is any sum of floats or of their products. Totals are kept in
//! that form: in a few machine words while they fit (`narrow`), and in as many as it takes while they do not (`wide`).
//! Values can then be added and removed in any order in O(1). A result is a ratio of such totals, rounded once to
//! nearest-even (`frozen` or `estimate`, and near a tie `rounding`). It is never -0, and it is NaN where it is undefined or too
//! large for a float.

mod comoments;
mod estimate;
mod frozen;
mod moments;
mod narrow;
mod quad;
mod rounding;
mod snapshots;
mod term;
#[cfg(test)]
mod tests;
mod weighted;
mod wide;

pub use comoments::Comoments;
pub use frozen::Frozen;
pub use moments::{Moments, Sum};
pub use rounding::ratio;
pub use snapshots::Snapshots;
pub use weighted::Weighted;

/// What the values count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Values stand for themselves.
    One,
    /// Values are microseconds, and results are in seconds.
    Micros,
}

impl Unit {
    #[inline]
    fn divisor(self) -> u64 {
        match self {
            Unit::One => 1,
            Unit::Micros => 1_000_000,
        }
    }
}

/// A result that [`Moments`] can give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// Σx.
    Sum,
    /// Σx / n.
    Mean,
    /// (n·Σx² − (Σx)²) / n².
    VarPop,
    /// (n·Σx² − (Σx)²) / (n·(n − 1)).
    VarSamp,
}

impl Statistic {
    #[inline]
    fn is_variance(self) -> bool {
        matches!(self, Statistic::VarPop | Statistic::VarSamp)
    }

    /// The factors of the denominator. One of them is zero where too few values leave the statistic undefined.
    #[inline]
    fn divisors(self, count: u64, unit: Unit) -> [u64; 3] {
        let unit = unit.divisor();
        match self {
            Statistic::Sum => [count.min(1), 1, unit],
            Statistic::Mean => [count, 1, unit],
            Statistic::VarPop => [count, count, unit * unit],
            Statistic::VarSamp => [count, count.saturating_sub(1), unit * unit],
        }
    }
}
