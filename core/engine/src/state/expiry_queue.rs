//! The time and the key's id of every row that an operator holds, oldest first, so that rows expire in O(1) each.
//!
//! All keys share the one queue, yet the entries of one key can be read, cancelled and inserted without a scan. That
//! needs an [`Index`], which exists only once [`ExpiryQueue::index`] has been called, so other runs pay nothing for it.
//!
//! - Each entry is linked to the one before it with the same id.
//! - A cancelled entry stays in its place until it is due.
//! - An inserted entry waits in an ordered set, since it belongs in the middle of the queue.
//!
//! [`ExpiryQueue::prepare`] tidies up the front of the queue, so the loop that pops entries meets neither kind.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Keys;

const CANCELLED: u32 = u32::MAX;
const UNLINKED: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct ExpiryQueue {
    entries: VecDeque<Entry>,
    index: Option<Box<Index>>,
}

#[derive(Clone, Copy)]
struct Entry {
    time: i64,
    id: u32,
    /// How many places earlier the previous entry with this id is, or 0 if there is none.
    back: u32,
}

#[derive(Default)]
struct Index {
    /// Linked entries are numbered from 1. This is the number of the last.
    last: u64,
    /// By id, the number of its newest linked entry, or 0.
    newest: Vec<u64>,
    cancelled: usize,
    /// The inserted times of each id. They are older than all of that id's entries in the queue.
    inserted: BTreeMap<u32, VecDeque<i64>>,
    /// The first of each id's inserted times.
    next_inserted: BTreeSet<(i64, u32)>,
    inserted_len: usize,
}

impl ExpiryQueue {
    pub fn len(&self) -> usize {
        self.index.as_ref().map_or(self.entries.len(), |it| self.entries.len() - it.cancelled + it.inserted_len)
    }

    /// Adds an entry that is no older than any other.
    #[inline(always)]
    pub fn push(&mut self, time: i64, id: u32) {
        self.entries.push_back(Entry { time, id, back: UNLINKED });
    }

    /// Must be called before entries up to a time are popped, and all of those must then be popped.
    #[inline]
    pub fn prepare(&mut self, until: i64) {
        if self.index.is_some() {
            self.merge_front(until);
        }
    }

    /// The time of the entry that [`ExpiryQueue::pop_until`] would give.
    #[inline(always)]
    pub fn front(&self) -> Option<i64> {
        self.entries.front().map(|entry| entry.time)
    }

    /// The id of the oldest entry, which is removed, unless it is after `until`.
    #[inline(always)]
    pub fn pop_until(&mut self, until: i64) -> Option<u32> {
        self.entries.pop_front_if(|entry| entry.time <= until).map(|entry| entry.id)
    }

    /// No entry is older than this. Unlike [`ExpiryQueue::front`], it needs no preparation.
    pub fn earliest(&self) -> Option<i64> {
        let inserted = self.index.as_ref().and_then(|index| index.next_inserted.first()).map(|&(time, _)| time);
        self.front().into_iter().chain(inserted).min()
    }

    /// The time of the newest entry.
    pub fn latest(&self) -> Option<i64> {
        let queued = self.entries.iter().rfind(|entry| entry.id != CANCELLED).map(|entry| entry.time);
        let inserted = self.index.iter().flat_map(|index| index.inserted.values()).filter_map(|it| it.back().copied());
        inserted.chain(queued).max()
    }

    /// Links the entries that have been pushed since the last call. The first call links them all.
    pub fn index(&mut self) {
        let (entries, index) = (&mut self.entries, self.index.get_or_insert_default());
        let linked = entries.len() - entries.iter().rev().take_while(|entry| entry.back == UNLINKED).count();
        for (place, entry) in (linked..).zip(entries.range_mut(linked..)) {
            index.last += 1;
            index.newest.resize(index.newest.len().max(entry.id as usize + 1), 0);
            let previous = std::mem::replace(&mut index.newest[entry.id as usize], index.last);
            let back = index.last - previous;
            entry.back = if previous == 0 || back > place as u64 { 0 } else { back as u32 };
        }
    }

    #[inline(never)]
    fn merge_front(&mut self, until: i64) {
        self.index();
        let Some(index) = &mut self.index else { return };
        if index.cancelled == 0 && index.next_inserted.first().is_none_or(|&(time, _)| time > until) {
            return;
        }
        let mut due: Vec<Entry> = std::iter::from_fn(|| self.entries.pop_front_if(|it| it.time <= until)).collect();
        index.cancelled -= due.extract_if(.., |entry| entry.id == CANCELLED).count();
        while let Some(&(_, id)) = index.next_inserted.first().filter(|(time, _)| *time <= until) {
            let mut times = index.take_inserted(id);
            while let Some(time) = times.pop_front_if(|time| *time <= until) {
                due.push(Entry { time, id, back: 0 });
            }
            index.insert(id, times);
        }
        // Their links are wrong from here on, but they are popped before any is followed.
        due.sort_by_key(|entry| entry.time);
        due.into_iter().rev().for_each(|entry| self.entries.push_front(entry));
    }

    /// The places of an id's entries, newest first. The queue must have been indexed since the last push.
    fn places(&self, id: u32) -> impl Iterator<Item = usize> {
        let newest = self.index.as_ref().and_then(|index| {
            let number = index.newest.get(id as usize).filter(|&&number| number > 0)?;
            (self.entries.len() as u64).checked_sub(index.last - number + 1)
        });
        std::iter::successors(newest.map(|place| place as usize), |&place| match self.entries[place].back {
            0 => None,
            back => place.checked_sub(back as usize),
        })
    }

    /// The times of each of the `ids` that belong to these keys, oldest first.
    pub fn times(&self, ids: &[u32], keys: Keys<'_>) -> Vec<Vec<i64>> {
        let inserted = |id: u32| -> Vec<i64> {
            self.index.iter().filter_map(|index| index.inserted.get(&id)).flatten().copied().collect()
        };
        if let Keys::Only(_) = keys {
            let of_id = |&id: &u32| {
                let newest_first: Vec<i64> = self.places(id).map(|place| self.entries[place].time).collect();
                inserted(id).into_iter().chain(newest_first.into_iter().rev()).collect()
            };
            return ids.iter().map(of_id).collect();
        }
        let mut by_id: Vec<Vec<i64>> = (0..ids.iter().max().map_or(0, |id| id + 1)).map(inserted).collect();
        for entry in self.entries.iter().filter(|entry| entry.id != CANCELLED) {
            by_id[entry.id as usize].push(entry.time);
        }
        ids.iter().map(|&id| std::mem::take(&mut by_id[id as usize])).collect()
    }

    /// Removes the entries of an id.
    pub fn cancel(&mut self, id: u32) {
        self.index();
        let places: Vec<usize> = self.places(id).collect();
        places.iter().for_each(|&place| self.entries[place].id = CANCELLED);
        let Some(index) = &mut self.index else { return };
        index.cancelled += places.len();
        index.take_inserted(id);
        index.newest.get_mut(id as usize).into_iter().for_each(|newest| *newest = 0);
        if index.cancelled == self.entries.len() {
            self.entries.clear();
            index.cancelled = 0;
        }
    }

    /// Adds the ascending times of ids that have no entries. No later push may be older than any of them.
    pub fn insert(&mut self, times_by_id: Vec<(u32, Vec<i64>)>) {
        if self.entries.is_empty() && self.len() == 0 {
            let entries = |(id, times): (u32, Vec<i64>)| times.into_iter().map(move |time| (time, id));
            let mut all: Vec<(i64, u32)> = times_by_id.into_iter().flat_map(entries).collect();
            all.sort_unstable();
            return all.into_iter().for_each(|(time, id)| self.push(time, id));
        }
        let index = self.index.get_or_insert_default();
        times_by_id.into_iter().for_each(|(id, times)| index.insert(id, times.into()));
    }
}

impl Index {
    fn insert(&mut self, id: u32, times: VecDeque<i64>) {
        if let Some(&first) = times.front() {
            self.next_inserted.insert((first, id));
            self.inserted_len += times.len();
            self.inserted.insert(id, times);
        }
    }

    fn take_inserted(&mut self, id: u32) -> VecDeque<i64> {
        let times = self.inserted.remove(&id).unwrap_or_default();
        times.front().into_iter().for_each(|&first| _ = self.next_inserted.remove(&(first, id)));
        self.inserted_len -= times.len();
        times
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_agrees_with_a_sorted_list(changes in prop::collection::vec((0..7i64, 0..4u32, 0..6i64), 0..120)) {
            let (mut queue, mut plain, mut now) = (ExpiryQueue::default(), Vec::<(i64, u32)>::new(), 0);
            for (change, id, amount) in changes {
                match change {
                    0..=2 => {
                        now += amount / 3;
                        queue.push(now, id);
                        plain.push((now, id));
                    }
                    3 => {
                        let until = now - amount;
                        queue.prepare(until);
                        let pop = || queue.front().zip(queue.pop_until(until));
                        let mut popped: Vec<_> = std::iter::from_fn(pop).collect();
                        prop_assert!(popped.is_sorted_by_key(|(time, _)| *time));
                        popped.sort_unstable();
                        plain.sort_unstable();
                        prop_assert_eq!(popped, plain.extract_if(.., |(time, _)| *time <= until).collect::<Vec<_>>());
                    }
                    4 | 5 => {
                        let times: Vec<i64> = (0..amount * (change - 4)).map(|row| now - amount + row).collect();
                        plain.retain(|&(_, other)| other != id);
                        plain.extend(times.iter().map(|&time| (time, id)));
                        queue.cancel(id);
                        queue.insert(vec![(id, times)]);
                    }
                    _ => {
                        queue.index();
                        prop_assert_eq!(queue.times(&[id], Keys::Only(&[])).remove(0), times_of(&plain, id));
                    }
                }
                let all: Vec<_> = (0..4).map(|id| times_of(&plain, id)).collect();
                prop_assert_eq!(queue.times(&[0, 1, 2, 3], Keys::All), all);
                prop_assert_eq!((queue.len(), queue.latest()), (plain.len(), plain.iter().map(|it| it.0).max()));
                prop_assert!(plain.iter().all(|&(time, _)| queue.earliest().is_some_and(|first| first <= time)));
            }
        }
    }

    fn times_of(plain: &[(i64, u32)], id: u32) -> Vec<i64> {
        plain.iter().filter(|entry| entry.1 == id).map(|entry| entry.0).collect()
    }
}
