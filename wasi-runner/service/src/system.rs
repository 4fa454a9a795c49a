//! What a run takes from the machine that differs each time: the wall clock, and random numbers.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

pub fn wall_clock_us() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as i64)
}

/// A number that no other run has.
pub fn fresh_id() -> u64 {
    RandomState::new().hash_one((std::process::id(), SystemTime::now()))
}
