//! Rounds an exact ratio to the nearest float, with ties to even. This is the only rounding that a statistic undergoes.

use super::estimate;
use super::term::join;
use super::wide::Wide;

/// The nearest float to `numerator` / `denominator`. NaN if the denominator is zero.
#[inline]
pub fn ratio(numerator: u64, denominator: u64) -> f64 {
    if denominator != 0 && (numerator | denominator) < eddyline_types::value::EXACT_INTEGERS {
        numerator as f64 / denominator as f64
    } else {
        divide(false, [numerator], 0, [denominator, 1, 1])
    }
}

/// The nearest float to ±`limbs` · 2^`exponent` over the product of `divisors`, for at most four limbs.
#[inline(always)]
pub(super) fn divide<const N: usize>(negative: bool, limbs: [u64; N], exponent: i32, divisors: [u64; 3]) -> f64 {
    estimate::quotient(negative, &limbs, exponent, divisors).unwrap_or_else(|| {
        divide_exactly(negative, std::array::from_fn(|i| limbs.get(i).copied().unwrap_or(0)), exponent, divisors)
    })
}

#[cold]
#[inline(never)]
fn divide_exactly(negative: bool, [a, b, c, d]: [u64; 4], exponent: i32, divisors: [u64; 3]) -> f64 {
    match LeadingBits::divisor(divisors) {
        Some(divisor) => {
            LeadingBits::of(negative, join([c, d]), join([a, b]), exponent).map_or(0.0, |n| n.divide(divisor))
        }
        None => Wide::new(negative, &[a, b, c, d], exponent).divide_exactly(divisors),
    }
}

/// The leading 128 bits of a numerator, ±`bits` · 2^`exponent` with the top bit set. `inexact` says whether any lower
/// bit was set. Rounding needs nothing more.
#[derive(Clone, Copy)]
pub(super) struct LeadingBits {
    pub negative: bool,
    pub bits: u128,
    pub exponent: i32,
    pub inexact: bool,
}

impl LeadingBits {
    /// The leading bits of ±(`high` · 2¹²⁸ + `low`) · 2^`exponent`. None for zero.
    #[inline(always)]
    pub fn of(negative: bool, high: u128, low: u128, exponent: i32) -> Option<LeadingBits> {
        let (high, low, exponent) = if high == 0 { (low, 0, exponent) } else { (high, low, exponent + 128) };
        if high == 0 {
            return None;
        }
        let zeros = high.leading_zeros();
        let bits = high << zeros | low >> 1 >> (127 - zeros);
        Some(LeadingBits { negative, bits, exponent: exponent - zeros as i32, inexact: low << zeros != 0 })
    }

    /// The product of `factors`, if [`LeadingBits::divide`] can take it.
    #[inline(always)]
    pub fn divisor(factors: [u64; 3]) -> Option<u64> {
        factors.into_iter().try_fold(1, u64::checked_mul).filter(|divisor| (1..1 << 56).contains(divisor))
    }

    /// The nearest float to this number over `divisor`, which is from 1 to 2⁵⁶ − 1.
    #[inline(always)]
    pub fn divide(self, divisor: u64) -> f64 {
        // Dropping this many bits leaves a quotient of 56 or 57: a significand, a rounding bit, and a sticky bit.
        let dropped = 8 + divisor.leading_zeros();
        let dividend = (self.bits >> dropped) as u64;
        // A float estimate is off by under 64, so its remainder is small enough to be found from the low limbs alone.
        let top = (self.bits >> 65) as i64 as f64;
        let divisor = divisor as i64;
        let estimate = (top * power_of_two(65 - dropped as i32) / divisor as f64) as i64;
        let remainder = (dividend as i64).wrapping_sub(estimate.wrapping_mul(divisor));
        let quotient = estimate + remainder.div_euclid(divisor);
        let inexact = self.inexact | (self.bits << (128 - dropped) != 0) | (remainder.rem_euclid(divisor) != 0);
        // The sticky bit records that something nonzero was dropped, so that a value just above a tie rounds up.
        let size = nearest(quotient | i64::from(inexact), self.exponent + dropped as i32);
        if self.negative { 0.0 - size } else { size }
    }
}

/// The nearest float to `significand` · 2^`exponent`, for a significand of 56 or 57 bits. NaN if it is too large.
#[inline(always)]
fn nearest(significand: i64, exponent: i32) -> f64 {
    if (-1022..=960).contains(&exponent) {
        significand as f64 * power_of_two(exponent)
    } else {
        nearest_at_extremes(significand, exponent)
    }
}

#[cold]
fn nearest_at_extremes(significand: i64, exponent: i32) -> f64 {
    let bits = 64 - significand.leading_zeros() as i32;
    if bits + exponent > -1022 {
        let x = libm::scalbn(significand as f64, exponent);
        return if x.is_finite() { x } else { f64::NAN };
    }
    // A subnormal is a whole number of 2⁻¹⁰⁷⁴, and that number is its encoding.
    let dropped = (-1074 - exponent).min(62);
    let (kept, rest, half) = (significand >> dropped, significand & ((1 << dropped) - 1), 1 << (dropped - 1));
    f64::from_bits((kept + i64::from(rest + (kept & 1) > half)) as u64)
}

/// 2^`exponent`, for an exponent from −1022 to 1023.
#[inline(always)]
pub(super) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
