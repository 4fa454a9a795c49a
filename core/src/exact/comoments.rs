//! The moments of a changing set of pairs, for covariance, correlation and regression.

use serde::{Deserialize, Serialize};

use super::term::Term;
use super::wide::Wide;
use super::{Moments, Unit};
use crate::value::Number;

/// The moments of each side, and Σxy.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Comoments {
    y: Moments<true>,
    x: Moments<true>,
    products: Wide,
}

impl Comoments {
    /// Adds a pair.
    pub fn add(&mut self, y: Number, x: Number) {
        self.y.add(y);
        self.x.add(x);
        self.products.add_product(Term::of(y), Term::of(x), false);
    }

    /// Removes a pair that was added.
    pub fn remove(&mut self, y: Number, x: Number) {
        self.y.remove(y);
        self.x.remove(x);
        self.products.add_product(Term::of(y), Term::of(x), true);
    }

    /// How many pairs are held.
    pub fn count(&self) -> u64 {
        self.y.count()
    }

    /// The memory held beyond the value itself.
    pub fn heap_bytes(&self) -> u64 {
        self.y.heap_bytes() + self.x.heap_bytes() + self.products.heap_bytes()
    }

    /// The moments of the first of each pair.
    pub fn y(&self) -> &Moments<true> {
        &self.y
    }

    /// The moments of the second of each pair.
    pub fn x(&self) -> &Moments<true> {
        &self.x
    }

    /// The covariance of a sample or of a population, rounded once. NaN if there are too few pairs or it is too large.
    pub fn covariance(&self, sample: bool, units: (Unit, Unit)) -> f64 {
        let count = self.count();
        let divisors = [count, count.saturating_sub(sample.into()), units.0.divisor() * units.1.divisor()];
        self.products.spread(count, &self.x.wide_sum(), &self.y.wide_sum()).divide(divisors)
    }
}
