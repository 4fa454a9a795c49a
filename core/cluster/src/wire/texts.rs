//! The list of a message's texts.
//!
//! Every key of every row is looked up here. So a short text is hashed and compared as two words, with no call.

use std::hash::BuildHasher;

use eddyline_types::Text;
use foldhash::fast::FixedState;
use hashbrown::HashTable;

/// The longest text that its first and last eight bytes cover.
const SHORT: usize = 16;

#[derive(Default)]
pub(super) struct Texts {
    list: Vec<Text>,
    positions: HashTable<(Digest, u32)>,
}

/// Equal texts have equal digests, and so do no other short ones.
#[derive(Clone, Copy, PartialEq)]
struct Digest {
    length: usize,
    words: u128,
}

impl Digest {
    #[inline(always)]
    fn of(bytes: &[u8]) -> Digest {
        let (low, high) = if bytes.len() > SHORT {
            (FixedState::default().hash_one(bytes), 0)
        } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            (u64::from_le_bytes(*first), u64::from_le_bytes(*last))
        } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            (u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into())
        } else {
            (bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0)
        };
        Digest { length: bytes.len(), words: u128::from(high) << 64 | u128::from(low) }
    }

    #[inline(always)]
    fn hash(self) -> u64 {
        FixedState::default().hash_one(self.words)
    }
}

impl Texts {
    /// A text that is new goes at the end.
    #[inline(always)]
    pub fn position(&mut self, text: &Text) -> u32 {
        let digest = Digest::of(text.as_bytes());
        let is_it = |&(other, position): &(Digest, u32)| {
            other == digest && (digest.length <= SHORT || self.list[position as usize] == *text)
        };
        match self.positions.find(digest.hash(), is_it) {
            Some(&(_, position)) => position,
            None => self.add(text, digest),
        }
    }

    #[inline(never)]
    fn add(&mut self, text: &Text, digest: Digest) -> u32 {
        let position = self.list.len() as u32;
        self.positions.insert_unique(digest.hash(), (digest, position), |(digest, _)| digest.hash());
        self.list.push(text.clone());
        position
    }

    /// Gives the list, and starts another.
    pub fn take(&mut self) -> Vec<Text> {
        self.positions.clear();
        std::mem::take(&mut self.list)
    }
}
