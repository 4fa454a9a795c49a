//! The weighted mean of a changing set of numbers.

use eddyline_types::value::Number;
use serde::{Deserialize, Serialize};

use super::Unit;
use super::term::{Term, product, split};
use super::wide::Wide;

/// Σx·w and Σw. The weights held at one time must add up to less than 2⁶⁴, as durations in microseconds do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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

    /// The memory held beyond the value itself.
    pub fn heap_bytes(&self) -> u64 {
        self.products.heap_bytes()
    }
}
