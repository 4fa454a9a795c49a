//! Seeded random streams. A shared link must always give the same events, so the conversion from random bits to numbers
//! is written here and not left to a library that may change it.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Clone, Debug)]
pub(super) struct Random(Xoshiro256PlusPlus);

impl Random {
    /// One of a seed's independent streams.
    pub fn new(seed: u64, stream: u64) -> Random {
        Random(Xoshiro256PlusPlus::seed_from_u64(xxh3_64_with_seed(&stream.to_le_bytes(), seed)))
    }

    /// Uniform over `0..bound`. It takes one draw whatever the bound, and its bias is below `bound` in 2⁶⁴.
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.0.next_u64()) * u128::from(bound)) >> 64) as u64
    }

    /// Exponential, with a mean of 1.
    pub fn exponential(&mut self) -> f64 {
        const STEPS: u64 = 1 << 53;
        -libm::log((self.below(STEPS) + 1) as f64 / STEPS as f64)
    }
}
