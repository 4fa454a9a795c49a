//! Knows a message again that the broker sends a second time, because our acknowledgement did not reach it.

use std::collections::VecDeque;

use eddyline_connectors::brokers::Message;
use foldhash::fast::FixedState;
use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// More than a broker leaves unacknowledged by default.
const REMEMBERED: usize = 1 << 15;

/// The fingerprints of the last messages.
#[derive(Default)]
pub struct Repeats {
    order: VecDeque<u64>,
    /// How often each is in `order`. Few messages are asked about, so this is kept only for so many more after one is.
    counts: Option<(HashMap<u64, u32, FixedState>, usize)>,
    /// How many of them are not in the journal yet.
    fresh: usize,
}

pub fn fingerprint(source: u64, message: &Message) -> u64 {
    let parts = [message.topic.as_bytes(), message.id.as_deref().unwrap_or_default(), &message.payload];
    parts.into_iter().fold(source, |seed, part| xxh3_64_with_seed(part, seed))
}

impl Repeats {
    pub fn new(saved: &[u64]) -> Repeats {
        Repeats {
            order: saved[saved.len().saturating_sub(REMEMBERED)..].iter().copied().collect(),
            ..Repeats::default()
        }
    }

    pub fn contains(&mut self, fingerprint: u64) -> bool {
        let (counts, kept_for) = self.counts.get_or_insert_with(|| {
            let mut counts = HashMap::default();
            self.order.iter().for_each(|&known| *counts.entry(known).or_default() += 1);
            (counts, 0)
        });
        *kept_for = REMEMBERED;
        counts.contains_key(&fingerprint)
    }

    pub fn add(&mut self, fingerprint: u64) {
        self.order.push_back(fingerprint);
        let oldest = (self.order.len() > REMEMBERED).then(|| self.order.pop_front()).flatten();
        self.fresh = REMEMBERED.min(self.fresh + 1);
        self.counts.take_if(|(_, kept_for)| *kept_for == 0);
        let Some((counts, kept_for)) = &mut self.counts else { return };
        *counts.entry(fingerprint).or_default() += 1;
        *kept_for -= 1;
        if let Some(oldest) = oldest {
            counts.entry(oldest).and_replace_entry_with(|_, count| (count > 1).then(|| count - 1));
        }
    }

    /// All of them, or those since the last call.
    pub fn save(&mut self, all: bool) -> Vec<u64> {
        let fresh = std::mem::take(&mut self.fresh);
        self.order.range(if all { 0 } else { self.order.len() - fresh }..).copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_known_for_as_long_as_it_is_among_the_last() {
        let (mut repeats, all) = (Repeats::new(&[1, 2, 1]), REMEMBERED as u64);
        assert!(repeats.contains(1) && !repeats.contains(3));
        (10..8 + all).for_each(|fingerprint| repeats.add(fingerprint));
        assert!(repeats.contains(1) && repeats.contains(2) && repeats.contains(10));
        repeats.add(3);
        assert!(repeats.contains(1) && !repeats.contains(2) && repeats.contains(3));
        (all * 2..all * 4).for_each(|fingerprint| repeats.add(fingerprint));
        assert!(repeats.counts.is_none() && repeats.contains(all * 3) && !repeats.contains(all * 3 - 1));
    }
}
