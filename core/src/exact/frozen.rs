//! A copy of a window's totals at one moment, which can be estimated now and rounded later, or never.

use super::narrow::Narrow;
use super::rounding::{divide, power_of_two};
use super::term::split;
use super::{Statistic, Unit};

/// What [`Moments`](super::Moments) held when it was frozen.
#[derive(Clone, Copy, Debug, Default)]
pub struct Frozen {
    pub(super) count: u64,
    pub(super) totals: Narrow,
}

/// Up to this scale no step of an estimate can overflow or become subnormal.
const SAFE_SCALE: i32 = 350;

/// Safely above the relative error of an estimate, whose steps add up to at most 20 roundings of 2⁻⁵³.
const RELATIVE_ERROR: f64 = power_of_two(-48);

/// Gives each statistic of plain numbers a loop of its own, in which it and the unit are constants.
macro_rules! specialised {
    ($of:ident, $unit:ident => $body:expr) => {
        specialised!($of, $unit, [Sum, Mean, VarPop, VarSamp] => $body)
    };
    ($of:ident, $unit:ident, [$($each:ident),*] => $body:expr) => {
        match ($of, $unit) {
            $((Statistic::$each, Unit::One) => {
                let ($of, $unit) = (Statistic::$each, Unit::One);
                $body
            })*
            _ => $body,
        }
    };
}

impl Frozen {
    /// Appends the [`Frozen::bounds`] of each.
    pub fn bound_all(all: &[Frozen], of: Statistic, unit: Unit, out: &mut Vec<(f64, f64)>) {
        let start = out.len();
        out.resize(start + all.len(), (0.0, 0.0));
        specialised!(of, unit => for (cell, frozen) in out[start..].iter_mut().zip(all) {
            *cell = frozen.bounds(of, unit);
        });
    }

    /// Appends the [`Frozen::round`] of each, or only of those that are `picked`.
    pub fn round_all(all: &[Frozen], picked: Option<&[u32]>, of: Statistic, unit: Unit, out: &mut Vec<f64>) {
        let start = out.len();
        out.resize(start + picked.map_or(all.len(), <[u32]>::len), 0.0);
        specialised!(of, unit => for (at, cell) in out[start..].iter_mut().enumerate() {
            *cell = all[picked.map_or(at, |picked| picked[at] as usize)].round(of, unit);
        });
    }

    /// Two floats between which [`Frozen::round`] lies, ends included, for a fraction of its cost.
    ///
    /// Both are NaN if there are too few values. They are −∞ and ∞ if nothing is known, not even that there is a result.
    #[inline(always)]
    pub fn bounds(&self, of: Statistic, unit: Unit) -> (f64, f64) {
        if self.count <= u64::from(of == Statistic::VarSamp) {
            return (f64::NAN, f64::NAN);
        }
        let scale = i32::from(self.totals.scale);
        if scale.abs() > SAFE_SCALE {
            return (f64::NEG_INFINITY, f64::INFINITY);
        }
        // Signed conversions are single instructions. The bits that they leave out count as absolute error.
        let upper = |limb: u64| (limb >> 11) as i64 as f64;
        let count = self.count as i64 as f64;
        let [sum_low, sum_high] = self.totals.sum;
        let sum = sum_high as i64 as f64 * power_of_two(64) + upper(sum_low) * power_of_two(11);
        let sum_error = power_of_two(12);
        let worth = power_of_two(scale) / unit.divisor() as f64;
        if !of.is_variance() {
            let factor = if of == Statistic::Mean { worth / count } else { worth };
            let error = sum.abs() * RELATIVE_ERROR + sum_error;
            return ((sum - error) * factor, (sum + error) * factor);
        }
        let [_, middle, high] = self.totals.squares;
        let squares = upper(high) * power_of_two(139) + upper(high << 53 | middle >> 11) * power_of_two(86);
        let scaled = count * squares;
        let spread = scaled - sum * sum;
        // (Σx)² ≤ n·Σx², so the latter measures the relative error of both.
        let error = scaled * RELATIVE_ERROR + count * power_of_two(87) + sum.abs() * (2.0 * sum_error);
        let factor = worth * worth / (count * if of == Statistic::VarSamp { count - 1.0 } else { count });
        ((spread - error) * factor, (spread + error) * factor)
    }

    /// The statistic, rounded once. NaN if there are too few values or it is too large.
    #[inline(always)]
    pub fn round(&self, of: Statistic, unit: Unit) -> f64 {
        let (scale, divisors) = (i32::from(self.totals.scale), of.divisors(self.count, unit));
        if of.is_variance() {
            divide(false, self.totals.spread(self.count).0, 2 * scale, divisors)
        } else {
            divide(self.totals.sum() < 0, split(self.totals.sum().unsigned_abs()), scale, divisors)
        }
    }
}
