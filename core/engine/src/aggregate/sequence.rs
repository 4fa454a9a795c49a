//! What an accumulator remembers of its rows, by ordinal: O(1) if they leave oldest first, and otherwise O(log n).

use std::collections::{BTreeMap, VecDeque};

use super::Arrival;
use crate::state::bytes;

/// How rows leave a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Leaving {
    /// Not one at a time.
    Never,
    OldestFirst,
    AnyOrder,
}

pub(super) enum Sequence<T> {
    Queue(VecDeque<(u64, T)>),
    Tree(BTreeMap<u64, T>),
}

impl<T> Default for Sequence<T> {
    fn default() -> Sequence<T> {
        Sequence::Queue(VecDeque::new())
    }
}

impl<T> Sequence<T> {
    /// If rows never leave, only the first and the last are remembered.
    #[inline]
    pub fn push(&mut self, arrival: Arrival, item: T) {
        match (&mut *self, arrival.leaving) {
            (Sequence::Tree(tree), _) => drop(tree.insert(arrival.ordinal, item)),
            (_, Leaving::AnyOrder) => *self = Sequence::Tree(BTreeMap::from([(arrival.ordinal, item)])),
            (Sequence::Queue(queue), leaving) => {
                if leaving == Leaving::Never {
                    queue.truncate(1);
                }
                queue.push_back((arrival.ordinal, item));
            }
        }
    }

    /// As [`Sequence::push`], but if rows never leave, the newest `most` are remembered.
    pub fn push_keeping_newest(&mut self, arrival: Arrival, item: T, most: usize) {
        match self {
            Sequence::Queue(queue) if arrival.leaving == Leaving::Never => {
                queue.push_back((arrival.ordinal, item));
                queue.drain(..queue.len().saturating_sub(most));
            }
            _ => self.push(arrival, item),
        }
    }

    /// `None` if nothing was pushed for that row.
    #[inline]
    pub fn remove(&mut self, ordinal: u64) -> Option<T> {
        match self {
            Sequence::Queue(queue) => queue.pop_front_if(|(oldest, _)| *oldest == ordinal).map(|(_, item)| item),
            Sequence::Tree(tree) => tree.remove(&ordinal),
        }
    }

    /// The items just before and just after one that has been removed.
    pub fn around(&self, ordinal: u64) -> (Option<&T>, Option<&T>) {
        match self {
            Sequence::Queue(_) => (None, self.first()),
            Sequence::Tree(tree) => (
                tree.range(..ordinal).next_back().map(|(_, item)| item),
                tree.range(ordinal..).next().map(|(_, item)| item),
            ),
        }
    }

    pub fn first(&self) -> Option<&T> {
        self.iter().next()
    }

    pub fn last(&self) -> Option<&T> {
        match self {
            Sequence::Queue(queue) => queue.back().map(|(_, item)| item),
            Sequence::Tree(tree) => tree.values().next_back(),
        }
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.entries().map(|(_, item)| item)
    }

    /// Each item with its ordinal, oldest first.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (u64, &T)> {
        let (queue, tree) = match self {
            Sequence::Queue(queue) => (Some(queue.iter().map(|(ordinal, item)| (*ordinal, item))), None),
            Sequence::Tree(tree) => (None, Some(tree.iter().map(|(ordinal, item)| (*ordinal, item)))),
        };
        queue.into_iter().flatten().chain(tree.into_iter().flatten())
    }

    pub fn bytes(&self, item_bytes: u64) -> u64 {
        let len = match self {
            Sequence::Queue(queue) => queue.len(),
            Sequence::Tree(tree) => tree.len(),
        };
        len as u64 * (bytes::WORD + item_bytes)
    }
}
