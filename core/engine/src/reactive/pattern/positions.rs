//! An ordered set of event positions that grows at its end: a sparse bitmap, which stores only its non-empty words.
//!
//! Adding a position is O(1), and so is removing the oldest. Finding the next or previous position is O(1) at either
//! end and wherever no earlier word is missing, and otherwise a binary search over the words. Removing a position from
//! the middle shifts words if it empties one. Space is 16 bytes for each word, which covers 64 positions.

use std::collections::VecDeque;

/// Each word's number and its bits, ascending. Bit b of word w stands for the position 64w + b. No word is zero.
#[derive(Clone, Default)]
pub(super) struct Positions(VecDeque<(u64, u64)>);

#[inline]
fn lowest((word, bits): (u64, u64)) -> u64 {
    word * 64 + u64::from(bits.trailing_zeros())
}

#[inline]
fn highest((word, bits): (u64, u64)) -> u64 {
    word * 64 + 63 - u64::from(bits.leading_zeros())
}

impl Positions {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn words(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn first(&self) -> Option<u64> {
        self.0.front().copied().map(lowest)
    }

    #[inline]
    pub fn last(&self) -> Option<u64> {
        self.0.back().copied().map(highest)
    }

    /// Adds a position beyond all others.
    #[inline]
    pub fn push(&mut self, position: u64) {
        match self.0.back_mut() {
            Some((word, bits)) if *word == position / 64 => *bits |= 1 << (position % 64),
            _ => self.0.push_back((position / 64, 1 << (position % 64))),
        }
    }

    /// Where a word is, or would be.
    #[inline]
    fn place(&self, word: u64) -> usize {
        let (Some(&(first, _)), Some(&(last, _))) = (self.0.front(), self.0.back()) else { return 0 };
        // If no word before it is missing, its number gives its place.
        let if_dense = usize::try_from(word.saturating_sub(first)).unwrap_or(usize::MAX);
        match self.0.get(if_dense) {
            Some(&(found, _)) if found == word || if_dense == 0 => if_dense,
            _ if word >= last => self.0.len() - usize::from(word == last),
            _ => self.0.partition_point(|&(other, _)| other < word),
        }
    }

    /// The least position that is `least` or more.
    #[inline]
    pub fn first_from(&self, least: u64) -> Option<u64> {
        let place = self.place(least / 64);
        let &(word, bits) = self.0.get(place)?;
        match if word == least / 64 { bits & u64::MAX << (least % 64) } else { bits } {
            0 => self.0.get(place + 1).copied().map(lowest),
            bits => Some(lowest((word, bits))),
        }
    }

    /// Ascending.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.0.iter().flat_map(|&(word, bits)| {
            let without_lowest = |bits: &u64| Some(bits & (bits - 1)).filter(|&rest| rest != 0);
            std::iter::successors(Some(bits), without_lowest).map(move |bits| lowest((word, bits)))
        })
    }

    /// The greatest position that is less than `end`.
    #[inline]
    pub fn last_before(&self, end: u64) -> Option<u64> {
        let (place, below) = (self.place(end / 64), !(u64::MAX << (end % 64)));
        match self.0.get(place) {
            Some(&(word, bits)) if word == end / 64 && bits & below != 0 => Some(highest((word, bits & below))),
            _ => self.0.get(place.checked_sub(1)?).copied().map(highest),
        }
    }

    pub fn remove(&mut self, position: u64) {
        let place = self.place(position / 64);
        if let Some((_, bits)) = self.0.get_mut(place).filter(|(word, _)| *word == position / 64) {
            *bits &= !(1 << (position % 64));
            if *bits == 0 {
                self.0.remove(place);
            }
        }
    }

    /// Removes every position that is less than `end`.
    #[inline]
    pub fn remove_before(&mut self, end: u64) {
        while let Some((word, bits)) = self.0.front_mut().filter(|(word, _)| *word <= end / 64) {
            *bits &= if *word == end / 64 { u64::MAX << (end % 64) } else { 0 };
            if *bits != 0 {
                return;
            }
            self.0.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_is_an_ordered_set(changes in prop::collection::vec((0..6, 0..200u64, 0..4_000u64), 0..80)) {
            let (mut set, mut plain, mut end) = (Positions::default(), BTreeSet::new(), 0);
            for (change, gap, probe) in changes {
                let probe = probe % (end + 70);
                match (change, plain.range(probe..).next().copied()) {
                    (0, _) => {
                        set.remove_before(probe / 2);
                        plain.retain(|&position| position >= probe / 2);
                    }
                    (1, present) => {
                        set.remove(present.unwrap_or(probe));
                        plain.remove(&present.unwrap_or(probe));
                    }
                    _ => {
                        end += 1 + if change == 2 { gap } else { gap % 20 };
                        set.push(end);
                        plain.insert(end);
                    }
                }
                prop_assert_eq!(set.first_from(probe), plain.range(probe..).next().copied());
                prop_assert_eq!(set.last_before(probe), plain.range(..probe).next_back().copied());
                prop_assert_eq!((set.first(), set.last()), (plain.first().copied(), plain.last().copied()));
            }
        }
    }
}
