//! Four-limb integers in two's complement, which hold any product of two narrow totals. Arithmetic wraps.

use super::term::{join, product, split};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Quad(pub [u64; 4]);

impl Quad {
    #[inline(always)]
    pub fn product(a: u128, b: u128) -> Quad {
        let ([a0, a1], [b0, b1]) = (split(a), split(b));
        let [lowest, carried] = split(product(a0, b0));
        let [first, first_carried] = split(product(a1, b0) + u128::from(carried));
        let [second, second_carried] = split(product(a0, b1) + u128::from(first));
        let [third, highest] = split(product(a1, b1) + u128::from(first_carried) + u128::from(second_carried));
        Quad([lowest, second, third, highest])
    }

    #[inline(always)]
    pub fn times(self, factor: u64) -> Quad {
        let Quad([a, b, c, d]) = self;
        let [a, carry] = split(product(a, factor));
        let [b, carry] = split(product(b, factor) + u128::from(carry));
        let [c, carry] = split(product(c, factor) + u128::from(carry));
        Quad([a, b, c, d.wrapping_mul(factor).wrapping_add(carry)])
    }

    /// The sum, or the difference.
    #[inline(always)]
    pub fn plus(self, other: Quad, subtract: bool) -> Quad {
        let halves = |Quad([a, b, c, d])| (join([a, b]), join([c, d]));
        let flip = u128::from(subtract).wrapping_neg();
        let ((low, high), (other_low, other_high)) = (halves(self), halves(other));
        let (low, carry) = low.carrying_add(other_low ^ flip, subtract);
        let ([a, b], [c, d]) = (split(low), split(high.carrying_add(other_high ^ flip, carry).0));
        Quad([a, b, c, d])
    }

    #[inline(always)]
    pub fn is_negative(self) -> bool {
        self.0[3] >> 63 == 1
    }

    #[inline(always)]
    pub fn magnitude(self) -> [u64; 4] {
        Quad::default().plus(self, self.is_negative()).0
    }
}
