//! The quick way to round a ratio: compute about 75 bits of it in floats, with a bound on the error. If both ends of
//! that interval round to the same float, that float is the correctly rounded result. This is Ziv's rounding test.

use super::rounding::power_of_two;

/// An upper limit on the relative error of [`quotient`] before its last addition, which is under 2⁻⁷³.
const RELATIVE_ERROR: f64 = power_of_two(-71);

/// Keeps the upper 26 bits of the significand, so that multiplying by a number of 27 bits is exact.
#[inline(always)]
pub(super) fn upper_bits(x: f64) -> f64 {
    f64::from_bits(x.to_bits() & u64::MAX << 27)
}

/// A denominator as `head` + `tail`, where the head has 26 bits and the sum is accurate to 76 bits.
#[derive(Clone, Copy)]
struct Denominator {
    head: f64,
    tail: f64,
    whole: f64,
}

impl Denominator {
    #[inline(always)]
    fn of([a, b, unit]: [u64; 3]) -> Option<Denominator> {
        if a.wrapping_sub(1) | b.wrapping_sub(1) >= 1 << 26 {
            return None;
        }
        let whole = (a * b) as i64 as f64;
        let head = upper_bits(whole);
        if unit == 1 {
            return Some(Denominator { head, tail: whole - head, whole });
        }
        let unit = unit as i64 as f64;
        let (short, rest) = (head * upper_bits(unit), head * (unit - upper_bits(unit)) + (whole - head) * unit);
        Some(Denominator { head: upper_bits(short), tail: short - upper_bits(short) + rest, whole: whole * unit })
    }
}

/// The nearest float to ±`limbs` · 2^`exponent` over the product of `divisors`, the last of which is below 2⁵³.
///
/// None if an estimate cannot tell, which is rare unless the ratio is a tie or is extremely large or small.
#[inline(always)]
pub(super) fn quotient(negative: bool, limbs: &[u64], exponent: i32, divisors: [u64; 3]) -> Option<f64> {
    let denominator = Denominator::of(divisors)?;
    let Some(top) = limbs.iter().rposition(|&limb| limb != 0) else { return Some(0.0) };
    let exponent = exponent + 64 * top as i32;
    if exponent.abs() > 900 {
        return None;
    }
    // Three pieces that floats hold exactly, and that reach at least 84 bits below the leading one.
    let [a, b, c] = [0, 1, 2].map(|below| if below <= top { limbs[top - below] } else { 0 });
    let piece = |bits: u64, exponent: i32| (bits >> 12) as i64 as f64 * power_of_two(exponent);
    let pieces = [piece(a >> 8, 20), piece(a << 44 | b >> 20, -32), piece(b << 32 | c >> 32, -84)];

    // One step of long division: `head` is the first 26 bits of the quotient, and `tail` comes from the remainder. The
    // first subtraction is exact. The other terms are small, so their rounding errors are too.
    let reciprocal = 1.0 / denominator.whole;
    let head = upper_bits((pieces[0] + pieces[1]) * reciprocal);
    let remainder = pieces[0] - head * denominator.head + pieces[1] + (pieces[2] - head * denominator.tail);
    let (tail, error) = (remainder * reciprocal, head * RELATIVE_ERROR);
    let size = head + (tail - error);
    (size == head + (tail + error))
        .then(|| f64::from_bits((size * power_of_two(exponent)).to_bits() | u64::from(negative) << 63))
}
