//! A copy of a window's totals at one moment.
//!
//! Rounding costs more than updating the totals, and under `HAVING` most results are thrown away. So a window copies
//! its totals, tests the condition on cheap [`Frozen::bounds`], and rounds only the results that may pass.
//!
//! [`Frozen::bounds`] and [`Frozen::try_round`] have no branches, and use only operations that SIMD units have for
//! 64-bit values, so that loops over them vectorise.

use super::estimate::upper_bits;
use super::narrow::Narrow;
use super::rounding::{divide, power_of_two};
use super::term::split;
use super::{Statistic, Unit};

/// What [`Moments`](super::Moments) held when it was frozen.
#[derive(Clone, Copy, Debug)]
pub struct Frozen {
    pub(super) count: u64,
    pub(super) sum: [u64; 2],
    pub(super) squares: [u64; 3],
    pub(super) scale: i64,
}

/// Up to this scale no step of an estimate can overflow or become subnormal.
const SAFE_SCALE: i64 = 350;

/// An upper limit on the relative error of [`Frozen::bounds`], which makes at most 20 roundings of 2⁻⁵³.
const BOUND_ERROR: f64 = power_of_two(-48);

/// An upper limit on the error of the division in [`Frozen::try_round`], which is under 2⁻⁷³ of the quotient.
const QUOTIENT_ERROR: f64 = power_of_two(-71);

/// An upper limit on the error of n·Σx² − (Σx)² in [`Frozen::try_round`], which is under 2⁻⁹⁸ of n·Σx².
const NUMERATOR_ERROR: f64 = power_of_two(-95);

/// The lowest `BITS` bits of a word, at most 52, times 2^`EXPONENT`. AVX2 cannot convert a 64-bit integer to a float.
/// So the bits are written into the significand of a power of two, which is then subtracted.
#[inline(always)]
fn piece<const BITS: u32, const EXPONENT: i32>(word: u64) -> f64 {
    let base = power_of_two(52 + EXPONENT);
    f64::from_bits(base.to_bits() | word & ((1 << BITS) - 1)) - base
}

/// Fast2Sum: the rounded sum, and its exact rounding error. `large` must be zero, or at least half the size of `small`.
#[inline(always)]
fn add_exactly(large: f64, small: f64) -> (f64, f64) {
    let sum = large + small;
    (sum, small - (sum - large))
}

/// Splits a float into its upper 26 bits and the other 27, so that products of such halves are exact.
#[inline(always)]
fn halves(x: f64) -> (f64, f64) {
    (upper_bits(x), x - upper_bits(x))
}

impl Frozen {
    #[inline(always)]
    pub(super) fn new(count: u64, totals: &Narrow) -> Frozen {
        Frozen { count, sum: totals.sum, squares: totals.squares, scale: totals.scale.into() }
    }

    /// Σx in units of 2^`scale`, as a float and a remainder that are together good to 104 bits.
    #[inline(always)]
    fn sum_in_floats(&self) -> (f64, f64) {
        let [low, high] = self.sum;
        let top = piece::<40, 88>((high ^ 1 << 63) >> 24) - power_of_two(127);
        let (upper, first) = add_exactly(top, piece::<44, 44>(high << 20 | low >> 44));
        let (sum, second) = add_exactly(upper, piece::<44, 0>(low));
        (sum, first + second)
    }

    /// Σx² in units of 4^`scale`, likewise.
    #[inline(always)]
    fn squares_in_floats(&self) -> (f64, f64) {
        let [low, middle, high] = self.squares;
        let (upper, first) = add_exactly(piece::<48, 144>(high >> 16), piece::<48, 96>(high << 32 | middle >> 32));
        let (upper, second) = add_exactly(upper, piece::<48, 48>(middle << 16 | low >> 48));
        let (squares, third) = add_exactly(upper, piece::<48, 0>(low));
        (squares, first + second + third)
    }

    /// 2^`scale`, and whether that is safe to estimate with.
    #[inline(always)]
    fn scale_factor(&self) -> (f64, bool) {
        (f64::from_bits(((self.scale + 1023) as u64) << 52), (self.scale >= -SAFE_SCALE) & (self.scale <= SAFE_SCALE))
    }

    /// Two floats between which [`Frozen::round`] lies, ends included, for a fraction of its cost.
    ///
    /// Both are NaN if nothing is known, not even that there is a result.
    #[inline(always)]
    pub fn bounds(&self, of: Statistic, unit: Unit) -> (f64, f64) {
        let (count, sum, (scale_factor, is_safe)) =
            (piece::<52, 0>(self.count), self.sum_in_floats().0, self.scale_factor());
        let is_known = is_safe & (self.count >> 52 == 0) & (count > f64::from(of == Statistic::VarSamp));
        let scale_factor = if is_known { scale_factor / unit.divisor() as f64 } else { f64::NAN };
        if !of.is_variance() {
            let factor = if of == Statistic::Mean { scale_factor / count } else { scale_factor };
            let error = sum.abs() * BOUND_ERROR;
            return ((sum - error) * factor, (sum + error) * factor);
        }
        let [_, middle, high] = self.squares;
        let scaled = count * (piece::<52, 140>(high >> 12) + piece::<52, 88>(high << 40 | middle >> 24));
        let centred = scaled - sum * sum;
        // (Σx)² ≤ n·Σx², so the rounding errors of both terms are bounded relative to n·Σx². The low 88 bits of Σx²
        // were left out above, which adds an absolute error.
        let error = scaled * BOUND_ERROR + count * power_of_two(89);
        let factor = scale_factor * scale_factor / (count * if of == Statistic::VarSamp { count - 1.0 } else { count });
        ((centred - error) * factor, (centred + error) * factor)
    }

    /// [`Frozen::round`] for [`Unit::One`], computed in double-double arithmetic. Returns NaN if that is not precise
    /// enough to decide: at a tie, for a variance that is tiny compared with the squared mean, and at extreme scales.
    #[inline(always)]
    pub(super) fn try_round(&self, of: Statistic) -> f64 {
        let (count, (sum, sum_rest), (scale_factor, is_safe)) =
            (piece::<52, 0>(self.count), self.sum_in_floats(), self.scale_factor());
        let (numerator, rest, numerator_error, scale_factor) = if of.is_variance() {
            let (squares, squares_rest) = self.squares_in_floats();
            let ((a, b), (c, d)) = (halves(sum), halves(squares));
            let (scaled, squared) = (count * squares, sum * sum);
            let scaled_rest = count * c - scaled + count * d + count * squares_rest;
            let squared_rest = a * a - squared + 2.0 * a * b + b * b + 2.0 * sum * sum_rest;
            let (centred, lost) = add_exactly(scaled, -squared);
            (centred, lost + (scaled_rest - squared_rest), scaled * NUMERATOR_ERROR, scale_factor * scale_factor)
        } else {
            (sum, sum_rest, 0.0, scale_factor)
        };
        let denominator = match of {
            Statistic::Sum => 1.0,
            Statistic::Mean => count,
            Statistic::VarPop => count * count,
            Statistic::VarSamp => count * (count - 1.0),
        };
        // One step of long division, as in `estimate`.
        let (reciprocal, (upper, lower)) = (1.0 / denominator, halves(denominator));
        let head = upper_bits((numerator + rest) * reciprocal);
        let tail = (numerator - head * upper + (rest - head * lower)) * reciprocal;
        let error = head.abs() * QUOTIENT_ERROR + if of.is_variance() { numerator_error * reciprocal } else { -0.0 };
        let nearest = head + (tail - error);
        let count_fits = (self.count >> 26 == 0) & (count > 0.0);
        if is_safe & count_fits & (nearest == head + (tail + error)) { nearest * scale_factor } else { f64::NAN }
    }

    /// The statistic, rounded once. NaN if there are too few values or it is too large.
    #[inline(always)]
    pub fn round(&self, of: Statistic, unit: Unit) -> f64 {
        let totals = Narrow { sum: self.sum, squares: self.squares, scale: self.scale as i16 };
        let (scale, divisors) = (self.scale as i32, of.divisors(self.count, unit));
        if of.is_variance() {
            divide(false, totals.centred(self.count).0, 2 * scale, divisors)
        } else {
            divide(totals.sum() < 0, split(totals.sum().unsigned_abs()), scale, divisors)
        }
    }
}
