//! An integer of any length times a power of two: any sum of floats, or of their products, without error.
//!
//! It holds only the limbs between its lowest and highest set bits, so it shrinks again when an outlier is taken back
//! out. The range of a float bounds it to 67 limbs, and everyday totals stay off the heap.

use smallvec::SmallVec;

use super::estimate;
use super::rounding::LeadingBits;
use super::term::{Term, join, product, split};

const INLINE_LIMBS: usize = 8;

/// ±`limbs` · 2^(64·`offset`).
#[derive(Clone, Debug, Default)]
pub(super) struct Wide {
    limbs: SmallVec<[u64; INLINE_LIMBS]>,
    offset: i16,
    negative: bool,
}

/// ±`limbs` · 2^`exponent`: an exact total in a form that does not depend on how it is held.
#[derive(Clone, Debug, PartialEq)]
pub struct Dyadic {
    /// Whether it is below zero.
    pub negative: bool,
    /// 64-bit digits, the least significant first.
    pub limbs: SmallVec<[u64; 4]>,
    /// The power of two that the lowest bit is worth.
    pub exponent: i32,
}

impl Wide {
    pub fn to_dyadic(&self) -> Dyadic {
        let (negative, offset) = if self.limbs.is_empty() { (false, 0) } else { (self.negative, self.offset) };
        Dyadic { negative, limbs: SmallVec::from_slice(&self.limbs), exponent: 64 * i32::from(offset) }
    }

    /// `None` if it has bits far beyond those that a sum of products of floats can have.
    pub fn from_dyadic(number: &Dyadic) -> Option<Wide> {
        const MOST_BITS: i64 = 2560;
        let low = i64::from(number.exponent);
        if low < -MOST_BITS || low + 64 * number.limbs.len() as i64 > MOST_BITS {
            return None;
        }
        let mut wide = Wide::default();
        for (exponent, limbs) in (number.exponent..).step_by(256).zip(number.limbs.chunks(4)) {
            wide.add(number.negative, limbs, exponent);
        }
        Some(wide)
    }

    /// ±`limbs` · 2^`exponent`, for at most four limbs.
    pub fn new(negative: bool, limbs: &[u64], exponent: i32) -> Wide {
        let mut wide = Wide::default();
        wide.add(negative, limbs, exponent);
        wide
    }

    pub fn is_negative(&self) -> bool {
        self.negative
    }

    pub fn heap_bytes(&self) -> u64 {
        if self.limbs.spilled() { 8 * self.limbs.capacity() as u64 } else { 0 }
    }

    /// Adds ±`limbs` · 2^`exponent`, for at most four limbs.
    #[inline]
    pub fn add(&mut self, negative: bool, limbs: &[u64], exponent: i32) {
        let mut aligned = [0; 5];
        for (i, &limb) in limbs.iter().enumerate() {
            let [low, high] = split(u128::from(limb) << (exponent & 63));
            aligned[i] |= low;
            aligned[i + 1] = high;
        }
        self.add_aligned(negative, &aligned[..=limbs.len()], exponent >> 6);
    }

    /// Adds `a` · `b`, or subtracts it.
    #[inline]
    pub fn add_product(&mut self, a: Term, b: Term, subtract: bool) {
        self.add(a.negative ^ b.negative ^ subtract, &split(product(a.magnitude, b.magnitude)), a.low + b.low);
    }

    fn add_aligned(&mut self, negative: bool, addend: &[u64], offset: i32) {
        let Some(last) = addend.iter().rposition(|&limb| limb != 0) else { return };
        let addend = &addend[..=last];
        if self.limbs.is_empty() {
            (self.offset, self.negative) = (offset as i16, negative);
        }
        let start = offset - i32::from(self.offset);
        if start < 0 {
            self.limbs.insert_many(0, std::iter::repeat_n(0, -start as usize));
            self.offset = offset as i16;
        }
        let start = start.max(0) as usize;
        if self.limbs.len() < start + addend.len() {
            self.limbs.resize(start + addend.len(), 0);
        }
        if negative == self.negative {
            if ripple(&mut self.limbs[start..], addend, u64::carrying_add) {
                self.limbs.push(1);
            }
        } else if ripple(&mut self.limbs[start..], addend, u64::borrowing_sub) {
            // The total has crossed zero, which leaves the two's complement of its size.
            self.negative = negative;
            self.limbs.iter_mut().for_each(|limb| *limb = !*limb);
            ripple(&mut self.limbs, &[1], u64::carrying_add);
        }
        self.trim();
    }

    fn trim(&mut self) {
        while self.limbs.last() == Some(&0) {
            self.limbs.pop();
        }
        let zeros = self.limbs.iter().take_while(|&&limb| limb == 0).count();
        if zeros > 0 {
            self.limbs.drain(..zeros);
            self.offset = self.offset.wrapping_add(zeros as i16);
        }
        if self.limbs.spilled() && self.limbs.len() < INLINE_LIMBS - 2 {
            self.limbs.shrink_to_fit();
        }
    }

    fn times(&self, other: &Wide) -> Wide {
        let mut limbs = SmallVec::from_elem(0, self.limbs.len() + other.limbs.len());
        for (i, &a) in self.limbs.iter().enumerate().filter(|&(_, &a)| a != 0) {
            let mut carry = 0;
            for (limb, &b) in limbs[i..].iter_mut().zip(&other.limbs) {
                [*limb, carry] = split(product(a, b) + u128::from(*limb) + u128::from(carry));
            }
            limbs[i + other.limbs.len()] = carry;
        }
        Wide { limbs, offset: self.offset.wrapping_add(other.offset), negative: self.negative != other.negative }
    }

    /// n·Σxy − Σx·Σy, where `self` is Σxy: the numerator of a covariance, or of a variance.
    pub fn centred(&self, count: u64, x: &Wide, y: &Wide) -> Wide {
        let (mut centred, sums) = (self.times(&Wide::new(false, &[count], 0)), x.times(y));
        centred.add_aligned(!sums.negative, &sums.limbs, sums.offset.into());
        centred.trim();
        centred
    }

    /// The exponents of the lowest set bit and of the bit above the highest. None for zero.
    pub fn span(&self) -> Option<(i32, i32)> {
        let base = 64 * i32::from(self.offset);
        let low = base + self.limbs.first()?.trailing_zeros() as i32;
        Some((low, base + 64 * self.limbs.len() as i32 - self.limbs.last()?.leading_zeros() as i32))
    }

    /// `N` limbs of the magnitude, from the bit that is worth 2^`exponent` upwards.
    pub fn bits_from<const N: usize>(&self, exponent: i32) -> [u64; N] {
        let first = (exponent >> 6) - i32::from(self.offset);
        let limb = |i: i32| usize::try_from(first + i).ok().and_then(|i| self.limbs.get(i)).copied().unwrap_or(0);
        std::array::from_fn(|i| (join([limb(i as i32), limb(i as i32 + 1)]) >> (exponent & 63)) as u64)
    }

    /// The integer part, if it fits.
    pub fn to_i64(&self) -> Option<i64> {
        let [magnitude] = self.bits_from(0).map(i128::from);
        let fits = self.span().is_none_or(|(_, high)| high <= 64);
        i64::try_from(if self.negative { -magnitude } else { magnitude }).ok().filter(|_| fits)
    }

    /// The nearest float to this number divided by all of `divisors`. NaN if one of them is zero.
    pub fn divide(&self, divisors: [u64; 3]) -> f64 {
        estimate::quotient(self.negative, &self.limbs, 64 * i32::from(self.offset), divisors)
            .unwrap_or_else(|| self.divide_exactly(divisors))
    }

    /// [`Wide::divide`], in integers alone.
    pub fn divide_exactly(&self, divisors: [u64; 3]) -> f64 {
        if divisors.contains(&0) {
            return f64::NAN;
        }
        let Some((low, high)) = self.span() else { return 0.0 };
        if let Some(divisor) = LeadingBits::divisor(divisors) {
            let (bits, exponent) = (join(self.bits_from(high - 128)), high - 128);
            return LeadingBits { negative: self.negative, bits, exponent, inexact: low < exponent }.divide(divisor);
        }
        // Each of the three divisions can remove a limb, so starting with five leaves at least two. Dividing by each
        // factor in turn gives the same floor as dividing by their product.
        let exponent = high - 320;
        let (mut limbs, mut inexact) = (self.bits_from::<5>(exponent), low < exponent);
        for divisor in divisors.map(u128::from) {
            let mut remainder = 0;
            for limb in limbs.iter_mut().rev() {
                let dividend = join([*limb, remainder]);
                (*limb, remainder) = ((dividend / divisor) as u64, (dividend % divisor) as u64);
            }
            inexact |= remainder != 0;
        }
        let (high, low) = (join([limbs[3], limbs[4]]), join([limbs[1], limbs[2]]));
        LeadingBits::of(self.negative, high, low, exponent + 64).map_or(0.0, |leading| {
            LeadingBits { inexact: leading.inexact || inexact || limbs[0] != 0, ..leading }.divide(1)
        })
    }
}

/// Adds or subtracts `operand` at the low end of `limbs`, and returns whether a carry leaves the high end.
#[inline(always)]
fn ripple(limbs: &mut [u64], operand: &[u64], step: impl Fn(u64, u64, bool) -> (u64, bool)) -> bool {
    let mut carry = false;
    let (under, above) = limbs.split_at_mut(operand.len());
    for (limb, &other) in under.iter_mut().zip(operand) {
        (*limb, carry) = step(*limb, other, carry);
    }
    for limb in above {
        if !carry {
            break;
        }
        (*limb, carry) = step(*limb, 0, carry);
    }
    carry
}
