//! The moments of a changing set of pairs, for covariance, correlation and regression.

use eddyline_types::value::Number;

use super::narrow::Narrow;
use super::quad::Quad;
use super::rounding::divide;
use super::term::Term;
use super::wide::{Dyadic, Wide};
use super::{Moments, Unit};

/// The moments of each side, and Σxy.
#[derive(Clone, Debug, Default)]
pub struct Comoments {
    y: Moments<true>,
    x: Moments<true>,
    products: Products,
}

#[derive(Clone, Debug)]
enum Products {
    /// Its scale is the sum of the scales of x and y. (Σxy)² ≤ Σx²·Σy², so it fits whenever both of those are narrow.
    Narrow(Quad),
    Wide(Box<Wide>),
}

impl Default for Products {
    fn default() -> Products {
        Products::Narrow(Quad::default())
    }
}

impl Comoments {
    /// Adds a pair.
    pub fn add(&mut self, y: Number, x: Number) {
        self.update(y, x, false);
    }

    /// Removes a pair that was added.
    pub fn remove(&mut self, y: Number, x: Number) {
        self.update(y, x, true);
    }

    #[inline(always)]
    fn update(&mut self, y: Number, x: Number, remove: bool) {
        let before = self.scale();
        let scaled = self.sides().and_then(|(ys, xs)| ys.scale::<true>(y).zip(xs.scale::<true>(x)));
        self.y.update(y, false, remove);
        self.x.update(x, false, remove);
        if self.scale() == before
            && let (Products::Narrow(products), Some((y, x))) = (&mut self.products, scaled)
        {
            *products = products.plus(Quad::product(y.magnitude, x.magnitude), y.negative ^ x.negative ^ remove);
        } else {
            self.update_products_slow(Term::of(y), Term::of(x), remove, before.unwrap_or(0));
        }
    }

    #[cold]
    fn update_products_slow(&mut self, y: Term, x: Term, remove: bool, old_scale: i32) {
        let scale = self.scale();
        let change = |wide: &mut Wide| {
            wide.add_product(y, x, remove);
            let scale = scale.filter(|&scale| wide.span().is_none_or(|(low, _)| low >= scale))?;
            Some(Products::Narrow(Quad::default().plus(Quad(wide.bits_from(scale)), wide.is_negative())))
        };
        match &mut self.products {
            Products::Narrow(narrow) => {
                let mut wide = Wide::new(narrow.is_negative(), &narrow.magnitude(), old_scale);
                self.products = change(&mut wide).unwrap_or_else(|| Products::Wide(wide.into()));
            }
            Products::Wide(wide) => {
                if let Some(narrow) = change(wide) {
                    self.products = narrow;
                }
            }
        }
    }

    #[inline(always)]
    fn sides(&self) -> Option<(&Narrow, &Narrow)> {
        self.y.narrow().zip(self.x.narrow())
    }

    #[inline(always)]
    fn scale(&self) -> Option<i32> {
        self.sides().map(|(y, x)| i32::from(y.scale) + i32::from(x.scale))
    }

    /// Σxy.
    pub fn products(&self) -> Dyadic {
        match &self.products {
            Products::Narrow(narrow) => {
                Wide::new(narrow.is_negative(), &narrow.magnitude(), self.scale().unwrap_or(0)).to_dyadic()
            }
            Products::Wide(wide) => wide.to_dyadic(),
        }
    }

    /// Puts together what [`Comoments::y`], [`Comoments::x`] and [`Comoments::products`] gave. `None` if they cannot
    /// be of one set of pairs.
    pub fn from_totals(y: Moments<true>, x: Moments<true>, products: &Dyadic) -> Option<Comoments> {
        let products = Products::Wide(Wide::from_dyadic(products)?.into());
        let mut sums = Comoments { y, x, products };
        // Adding nothing makes the products narrow if they can be.
        let zero = Term::of(Number::Int(0));
        sums.update_products_slow(zero, zero, false, 0);
        (sums.y.count() == sums.x.count()).then_some(sums)
    }

    /// How many pairs are held.
    pub fn count(&self) -> u64 {
        self.y.count()
    }

    /// The memory held beyond the value itself.
    pub fn heap_bytes(&self) -> u64 {
        let products = match &self.products {
            Products::Narrow(_) => 0,
            Products::Wide(wide) => size_of::<Wide>() as u64 + wide.heap_bytes(),
        };
        self.y.heap_bytes() + self.x.heap_bytes() + products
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
        match (&self.products, self.sides().zip(self.scale())) {
            (Products::Narrow(products), Some(((y, x), scale))) => {
                let sums = Quad::product(y.sum().unsigned_abs(), x.sum().unsigned_abs());
                let centred = products.times(count).plus(sums, (y.sum() < 0) == (x.sum() < 0));
                divide(centred.is_negative(), centred.magnitude(), scale, divisors)
            }
            (Products::Wide(wide), _) => wide.centred(count, &self.x.wide_sum(), &self.y.wide_sum()).divide(divisors),
            // Only damaged state has narrow products beside a wide side.
            (Products::Narrow(_), None) => f64::NAN,
        }
    }
}
