//! Merges the partitions of a topic by event time. A record costs O(log partitions).
//!
//! The next record is the earliest of the partitions' first ones. So a partition whose next records are still on their
//! way must be waited for. One that has been read to its end is not, and neither is one that has reached the present.
//! A record that comes later to such a partition may be late, and the run then puts it in its place.
//!
//! A record whose time lies far ahead would keep those behind it waiting, until they were too late to be taken. So a
//! partition ranks by the earliest of its next few records.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use eddyline_types::time::SECOND;

const LOOKAHEAD: usize = 4;

/// A partition has reached the present if its last record is at most this old.
const PRESENT_US: i64 = SECOND;

pub struct Entry<T> {
    pub offset: i64,
    /// `None` if it gives no event.
    pub time_us: Option<i64>,
    pub record: T,
}

/// What a partition has next.
pub enum Fetched<T> {
    Entry(Entry<T>),
    /// The broker had no more when it was asked.
    End,
    /// The broker's answer has yet to come.
    Nothing,
}

/// The merge's input and output. A partition is named by its index.
pub trait Partitions {
    type Record;
    type Error;

    fn fetch(&mut self, index: usize) -> Result<Fetched<Self::Record>, Self::Error>;

    /// Takes the next record of the merge, and says whether it has room for more.
    fn emit(&mut self, index: usize, record: Self::Record) -> bool;
}

pub struct Merge<T> {
    buffers: Vec<Buffer<T>>,
    /// Whether each partition ends at its goal.
    is_bounded: bool,
    /// The rank and the index of each partition that has records. It is kept only for its memory.
    ranks: BinaryHeap<Reverse<(Option<i64>, usize)>>,
}

/// The next few records of one partition.
struct Buffer<T> {
    entries: VecDeque<Entry<T>>,
    /// The offset at which its backlog ends, and whether all that is before it has been fetched.
    goal: i64,
    has_fetched_backlog: bool,
    is_at_end: bool,
    last_us: i64,
}

impl<T> Buffer<T> {
    fn is_awaited(&self, now_us: i64) -> bool {
        self.entries.len() < LOOKAHEAD && !self.is_at_end && self.last_us < now_us - PRESENT_US
    }

    /// `None` if it is empty. A record without a time goes first, since it has nothing to wait for.
    fn rank(&self) -> Option<Option<i64>> {
        let earliest_us = || self.entries.iter().filter_map(|entry| entry.time_us).min();
        self.entries.front().map(|first| first.time_us.and_then(|_| earliest_us()))
    }
}

impl<T> Merge<T> {
    /// `backlogs` has, for each partition, the offsets of the records that it had at the start.
    pub fn new(backlogs: impl Iterator<Item = std::ops::Range<i64>>, is_bounded: bool) -> Merge<T> {
        let buffer = |backlog: std::ops::Range<i64>| Buffer {
            entries: VecDeque::with_capacity(LOOKAHEAD),
            goal: backlog.end,
            has_fetched_backlog: backlog.is_empty(),
            is_at_end: backlog.is_empty(),
            last_us: i64::MIN,
        };
        Merge { buffers: backlogs.map(buffer).collect(), is_bounded, ranks: BinaryHeap::new() }
    }

    /// Emits records until there is no room, no record, or a partition to wait for.
    pub fn run<P: Partitions<Record = T>>(&mut self, partitions: &mut P, now_us: i64) -> Result<(), P::Error> {
        self.ranks.clear();
        let mut must_wait = false;
        for index in 0..self.buffers.len() {
            must_wait |= self.fill(index, partitions, now_us)?;
        }
        while !must_wait && let Some(Reverse((_, index))) = self.ranks.pop() {
            let has_room = self.buffers[index].entries.pop_front().is_none_or(|it| partitions.emit(index, it.record));
            must_wait = !has_room || self.fill(index, partitions, now_us)?;
        }
        Ok(())
    }

    /// Fills a partition's buffer and ranks it. Gives whether it must be waited for.
    fn fill<P: Partitions<Record = T>>(&mut self, index: usize, from: &mut P, now_us: i64) -> Result<bool, P::Error> {
        let buffer = &mut self.buffers[index];
        while buffer.entries.len() < LOOKAHEAD && !(self.is_bounded && buffer.has_fetched_backlog) {
            match from.fetch(index)? {
                Fetched::Nothing => break,
                Fetched::End => (buffer.is_at_end, buffer.has_fetched_backlog) = (true, true),
                Fetched::Entry(entry) => {
                    buffer.has_fetched_backlog |= entry.offset + 1 >= buffer.goal;
                    buffer.is_at_end = self.is_bounded && buffer.has_fetched_backlog;
                    buffer.last_us = entry.time_us.unwrap_or(buffer.last_us);
                    buffer.entries.extend(Some(entry).filter(|entry| !self.is_bounded || entry.offset < buffer.goal));
                }
            }
        }
        self.ranks.extend(buffer.rank().map(|rank| Reverse((rank, index))));
        Ok(buffer.is_awaited(now_us))
    }

    /// Whether every backlog has been emitted.
    pub fn has_caught_up(&self) -> bool {
        let is_through = |it: &Buffer<T>| it.entries.front().is_none_or(|first| first.offset >= it.goal);
        self.buffers.iter().all(|buffer| buffer.has_fetched_backlog && is_through(buffer))
    }

    /// Whether all that has been fetched from a partition has been emitted.
    pub fn is_empty(&self, index: usize) -> bool {
        self.buffers[index].entries.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    const NOW_S: i64 = 1000;

    /// For each partition, words that are a record's second, `?` for one without a time, `.` for the end, or `-` for a
    /// fetch that gives nothing.
    struct Script {
        partitions: Vec<(VecDeque<&'static str>, i64)>,
        emitted: Vec<&'static str>,
    }

    impl Partitions for Script {
        type Record = &'static str;
        type Error = Infallible;

        fn fetch(&mut self, index: usize) -> Result<Fetched<&'static str>, Infallible> {
            let (words, next) = &mut self.partitions[index];
            Ok(match words.pop_front() {
                None | Some("-") => Fetched::Nothing,
                Some(".") => Fetched::End,
                Some(record) => {
                    *next += 1;
                    Fetched::Entry(Entry {
                        offset: *next - 1,
                        time_us: record.parse().ok().map(|s: i64| s * SECOND),
                        record,
                    })
                }
            })
        }

        fn emit(&mut self, _: usize, record: &'static str) -> bool {
            self.emitted.push(record);
            !self.emitted.len().is_multiple_of(3)
        }
    }

    /// What is emitted, and then `!` if the merge has caught up. Each partition's backlog has `goal` records.
    fn merged(partitions: &[&'static str], goal: i64, is_bounded: bool) -> String {
        let mut merge = Merge::new(partitions.iter().map(|_| 0..goal), is_bounded);
        let partitions = partitions.iter().map(|words| (words.split_whitespace().collect(), 0)).collect();
        let mut script = Script { partitions, emitted: Vec::new() };
        (0..20).for_each(|_| merge.run(&mut script, NOW_S * SECOND).unwrap());
        script.emitted.extend(merge.has_caught_up().then_some("!"));
        script.emitted.join(" ")
    }

    #[test]
    fn a_slow_partition_is_waited_for_and_an_idle_one_is_not() {
        assert_eq!(merged(&["1 4 5 6 7 8 .", "- - 2 - 3 - - 9 .", "."], 9, false), "1 2 3 4 5 6 7 8 9 !");
        assert_eq!(merged(&["1 2 3 4 5 6 .", ""], 9, false), "");
        assert_eq!(merged(&["1 2 3 4 5 6 .", "3 4 5 6"], 9, false), "1 2 3 3");
    }

    #[test]
    fn at_the_present_no_partition_is_waited_for() {
        assert_eq!(merged(&["1000", "999 1001"], 0, false), "999 1000 1001 !");
    }

    #[test]
    fn a_record_with_a_wrong_time_or_none_holds_up_no_other() {
        assert_eq!(merged(&["1 900 3 ? 5 .", "2 4 6 ."], 9, false), "1 2 900 3 ? 4 5 6 !");
    }

    #[test]
    fn a_bounded_merge_ends_at_its_goals() {
        assert_eq!(merged(&["1 3 5 7", "2 4 6", "."], 2, true), "1 2 3 4 !");
        assert_eq!(merged(&["1"], 0, true), "!");
    }
}
