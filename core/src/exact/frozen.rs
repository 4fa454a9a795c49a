//! A copy of a window's totals at one moment, which can be estimated now and rounded later, or never.

use super::narrow::Narrow;
use super::rounding::{divide, power_of_two};
use super::term::split;
use super::{Statistic, Unit};

/// What [`Moments`](super::Moments) held when it was frozen.
#[derive(Clone, Copy, Debug)]
pub struct Frozen {
    pub(super) count: u64,
    /// The limbs of the totals, shuffled. In order they are copied two at a time, and a load that spans two recent stores
    /// stalls the processor for a fifth of the cost of an event.
    limbs: [u64; 5],
    scale: i16,
}

/// Up to this scale no step of an estimate can overflow or become subnormal.
const SAFE_SCALE: i32 = 350;

/// Safely above the relative error of an estimate, whose steps add up to at most 20 roundings of 2⁻⁵³.
const RELATIVE_ERROR: f64 = power_of_two(-48);

/// Appends what a method gives for each snapshot. Each statistic of plain numbers has a loop in which it is a constant.
macro_rules! extend_with {
    ($method:ident($of:expr, $unit:expr), $all:expr, $out:expr) => {
        match ($of, $unit) {
            (Statistic::Sum, Unit::One) => $out.extend($all.map(|x| x.$method(Statistic::Sum, Unit::One))),
            (Statistic::Mean, Unit::One) => $out.extend($all.map(|x| x.$method(Statistic::Mean, Unit::One))),
            (Statistic::VarPop, Unit::One) => $out.extend($all.map(|x| x.$method(Statistic::VarPop, Unit::One))),
            (Statistic::VarSamp, Unit::One) => $out.extend($all.map(|x| x.$method(Statistic::VarSamp, Unit::One))),
            (of, unit) => $out.extend($all.map(|x| x.$method(of, unit))),
        }
    };
}

impl Frozen {
    #[inline(always)]
    pub(super) fn new(count: u64, totals: &Narrow) -> Frozen {
        let Narrow { sum: [a, b], squares: [c, d, e], scale } = *totals;
        Frozen { count, limbs: [a, c, e, b, d], scale }
    }

    #[inline(always)]
    fn totals(&self) -> Narrow {
        let [a, c, e, b, d] = self.limbs;
        Narrow { sum: [a, b], squares: [c, d, e], scale: self.scale }
    }

    /// Appends the [`Frozen::bounds`] of each.
    pub fn bound_all(all: &[Frozen], of: Statistic, unit: Unit, out: &mut Vec<(f64, f64)>) {
        extend_with!(bounds(of, unit), all.iter(), out);
    }

    /// Appends the [`Frozen::round`] of each, or only of those that are `picked`.
    pub fn round_all(all: &[Frozen], picked: Option<&[u32]>, of: Statistic, unit: Unit, out: &mut Vec<f64>) {
        let each = (0..picked.map_or(all.len(), <[u32]>::len))
            .map(move |at| &all[picked.map_or(at, |rows| rows[at] as usize)]);
        extend_with!(round(of, unit), each, out);
    }

    /// Two floats between which [`Frozen::round`] lies, ends included, for a fraction of its cost.
    ///
    /// Both are NaN if there are too few values. They are −∞ and ∞ if nothing is known, not even that there is a result.
    #[inline(always)]
    pub fn bounds(&self, of: Statistic, unit: Unit) -> (f64, f64) {
        let (totals, scale) = (self.totals(), i32::from(self.scale));
        let too_few = self.count <= u64::from(of == Statistic::VarSamp);
        if too_few || !(-SAFE_SCALE..=SAFE_SCALE).contains(&scale) {
            std::hint::cold_path();
            return if too_few { (f64::NAN, f64::NAN) } else { (f64::NEG_INFINITY, f64::INFINITY) };
        }
        // Signed conversions are single instructions. The bits that they leave out count as absolute error.
        let upper = |limb: u64| (limb >> 11) as i64 as f64;
        let count = self.count as i64 as f64;
        let [sum_low, sum_high] = totals.sum;
        let sum = sum_high as i64 as f64 * power_of_two(64) + upper(sum_low) * power_of_two(11);
        let sum_error = power_of_two(12);
        let worth = power_of_two(scale) / unit.divisor() as f64;
        if !of.is_variance() {
            let factor = if of == Statistic::Mean { worth / count } else { worth };
            let error = sum.abs() * RELATIVE_ERROR + sum_error;
            return ((sum - error) * factor, (sum + error) * factor);
        }
        let [_, middle, high] = totals.squares;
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
        let (totals, scale, divisors) = (self.totals(), i32::from(self.scale), of.divisors(self.count, unit));
        if of.is_variance() {
            divide(false, totals.spread(self.count).0, 2 * scale, divisors)
        } else {
            divide(totals.sum() < 0, split(totals.sum().unsigned_abs()), scale, divisors)
        }
    }
}
