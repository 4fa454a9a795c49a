//! Generated names for sessions and queues.

use std::hash::{BuildHasher, RandomState};
use std::process;
use std::time::SystemTime;

/// Every broker accepts a client id of up to 23 letters and digits.
pub fn mqtt_client_id(seed: Option<&str>, topic: &str) -> String {
    format!("eddyline{}", hex_digits(seed, &[topic]))
}

/// Fourteen hex digits that are a hash of the seed and the subject, or random if there is no seed.
pub fn hex_digits(seed: Option<&str>, subject: &[&str]) -> String {
    let hash = match seed {
        Some(seed) => xxhash_rust::xxh3::xxh3_64(format!("{seed}\0{}", subject.join("\0")).as_bytes()),
        None => RandomState::new().hash_one((process::id(), SystemTime::now())),
    };
    format!("{:014x}", hash >> 8)
}
