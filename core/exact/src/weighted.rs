//! The weighted mean of a changing set of numbers.

use eddyline_types::value::Number;

use super::Unit;
use super::term::{Term, product, split};
use super::wide::{Dyadic, Wide};

/// Σx·w and Σw. The weights held at one time must add up to less than 2⁶⁴, as durations in microseconds do.
#[derive(Clone, Debug, Default)]
pub struct Weighted {
    products: Wide,
    weight: u64,
}

impl Weighted {
    /// Adds a value.
    pub fn add(&mut self, x: Number, weight: u64) {
        self.add_product(Term::of(x), weight);
        self.weight = self.weight.wrapping_add(weight);
    }

    /// Removes a value that was added, or a part of its weight.
    pub fn remove(&mut self, x: Number, weight: u64) {
        self.add_product(Term::of(x).negated_if(true), weight);
        self.weight = self.weight.wrapping_sub(weight);
    }

    fn add_product(&mut self, x: Term, weight: u64) {
        self.products.add(x.negative, &split(product(x.magnitude, weight)), x.low);
    }

    /// Σx·w / Σw, rounded once. NaN if there is no weight.
    pub fn mean(&self, unit: Unit) -> f64 {
        self.products.divide([self.weight, unit.divisor(), 1])
    }

    /// Σx·w and Σw.
    pub fn totals(&self) -> (Dyadic, u64) {
        (self.products.to_dyadic(), self.weight)
    }

    /// The inverse of [`Weighted::totals`]. `None` if no set of numbers has these totals.
    pub fn from_totals(products: &Dyadic, weight: u64) -> Option<Weighted> {
        Some(Weighted { products: Wide::from_dyadic(products)?, weight })
    }

    /// The memory held beyond the value itself.
    pub fn heap_bytes(&self) -> u64 {
        self.products.heap_bytes()
    }
}
