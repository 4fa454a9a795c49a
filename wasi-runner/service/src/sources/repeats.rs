//! Knows a message again that the broker sends a second time, because our acknowledgement did not reach it.

use std::collections::{HashSet, VecDeque};

use eddyline_connectors::brokers::Message;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// More than a broker leaves unacknowledged by default.
const REMEMBERED: usize = 1 << 15;

/// The fingerprints of the last messages.
#[derive(Default)]
pub struct Repeats {
    order: VecDeque<u64>,
    known: HashSet<u64>,
    /// How many of them are not in the journal yet.
    fresh: usize,
}

pub fn fingerprint(source: u64, message: &Message) -> u64 {
    let parts = [message.topic.as_bytes(), message.id.as_deref().unwrap_or_default(), &message.payload];
    parts.into_iter().fold(source, |seed, part| xxh3_64_with_seed(part, seed))
}

impl Repeats {
    pub fn new(saved: &[u64]) -> Repeats {
        let mut repeats = Repeats::default();
        saved.iter().for_each(|&fingerprint| _ = repeats.is_known(fingerprint));
        Repeats { fresh: 0, ..repeats }
    }

    /// Remembers it, if it is not.
    pub fn is_known(&mut self, fingerprint: u64) -> bool {
        if !self.known.insert(fingerprint) {
            return true;
        }
        self.order.push_back(fingerprint);
        if self.order.len() > REMEMBERED {
            self.order.pop_front().inspect(|oldest| _ = self.known.remove(oldest));
        }
        self.fresh = REMEMBERED.min(self.fresh + 1);
        false
    }

    /// All of them, or those since the last call.
    pub fn save(&mut self, all: bool) -> Vec<u64> {
        let fresh = std::mem::take(&mut self.fresh);
        self.order.range(if all { 0 } else { self.order.len() - fresh }..).copied().collect()
    }
}
