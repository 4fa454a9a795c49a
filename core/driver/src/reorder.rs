//! Holds events until a watermark passes them, and then gives them in time order. It serves to merge files, to wait out
//! `--max-delay`, and to order a broker's messages.
//!
//! Events come in chunks, and each chunk is kept as a sorted run. The runs are indexed by their next event, so a release
//! looks only at those that have something due. An event costs O(log n), however many others are held.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;

use eddyline_formats::Event;
use eddyline_types::Batch;

use crate::arrivals::Message;

/// A place in the order of events: a time, and within that instant the number of a source. Lower numbers go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Watermark {
    pub time_us: i64,
    pub source: usize,
}

impl Watermark {
    /// After the events of every source at a time.
    pub const fn at(time_us: i64) -> Watermark {
        Watermark { time_us, source: usize::MAX }
    }
}

/// Some events, in columns or as messages.
pub trait Chunk: Default {
    fn count(&self) -> usize;
    fn time(&self, event: usize) -> i64;
    /// Events of one instant keep their order.
    fn sort_by_time(&mut self);
    /// Appends some events to another chunk. They are not read from this one again.
    fn move_to(&mut self, events: Range<usize>, to: &mut Self);
}

#[derive(Clone, Default)]
pub struct ReorderBuffer<C> {
    /// By the place of the run's next event, then by the order in which the runs came.
    runs: BTreeMap<(Watermark, u64), Run<C>>,
    runs_taken: u64,
    len: usize,
}

#[derive(Clone)]
struct Run<C> {
    events: C,
    released: usize,
}

impl<C: Chunk> ReorderBuffer<C> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The time of the oldest event.
    pub fn first_us(&self) -> Option<i64> {
        self.runs.first_key_value().map(|((next, _), _)| next.time_us)
    }

    pub fn hold(&mut self, source: usize, mut events: C) {
        events.sort_by_time();
        (self.len, self.runs_taken) = (self.len + events.count(), self.runs_taken + 1);
        self.keep(source, self.runs_taken, Run { events, released: 0 });
    }

    /// Adds the events up to and with `until` to `out`, which is empty. Those of one instant go by source, then by arrival.
    pub fn release(&mut self, until: Watermark, out: &mut C) {
        let mut due = Vec::new();
        while let Some(first) = self.runs.first_entry().filter(|first| first.key().0 <= until) {
            let ((next, arrival), run) = first.remove_entry();
            due.push((next.source, arrival, run));
        }
        due.sort_unstable_by_key(|&(source, arrival, _)| (source, arrival));
        for (source, arrival, mut run) in due {
            let waits = |&event: &usize| Watermark { time_us: run.events.time(event), source } > until;
            let end = (run.released..run.events.count()).find(waits).unwrap_or(run.events.count());
            self.len -= end - run.released;
            run.events.move_to(mem::replace(&mut run.released, end)..end, out);
            self.keep(source, arrival, run);
        }
        out.sort_by_time();
    }

    fn keep(&mut self, source: usize, arrival: u64, mut run: Run<C>) {
        let left = run.released..run.events.count();
        if left.is_empty() {
            return;
        }
        // One event that is far ahead must not keep the memory of its whole chunk.
        if left.len() < run.events.count() / 8 {
            let mut rest = C::default();
            run.events.move_to(left, &mut rest);
            run = Run { events: rest, released: 0 };
        }
        self.runs.insert((Watermark { time_us: run.events.time(run.released), source }, arrival), run);
    }
}

impl Chunk for Batch {
    fn count(&self) -> usize {
        self.len()
    }

    #[inline]
    fn time(&self, event: usize) -> i64 {
        self.times()[event]
    }

    fn sort_by_time(&mut self) {
        self.sort();
    }

    fn move_to(&mut self, events: Range<usize>, to: &mut Batch) {
        to.append(self, events);
    }
}

impl Chunk for Vec<Message> {
    fn count(&self) -> usize {
        self.len()
    }

    fn time(&self, event: usize) -> i64 {
        self[event].event.time_us
    }

    fn sort_by_time(&mut self) {
        self.sort_by_key(|message| message.event.time_us);
    }

    fn move_to(&mut self, events: Range<usize>, to: &mut Vec<Message>) {
        let take = |Message { event, source, sender }: &mut Message| {
            let (stream, fields) = (mem::take(&mut event.stream), mem::take(&mut event.fields));
            Message { event: Event { stream, fields, ..*event }, source: *source, sender: *sender }
        };
        to.extend(self[events].iter_mut().map(take));
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_release_gives_what_a_stable_sort_of_the_due_events_gives(
            steps in vec((0..3_usize, vec(0..30_i64, 0..40), 0..30_i64, 0..4_usize), 1..12),
        ) {
            let (mut buffer, mut model, mut number) = (ReorderBuffer::<Batch>::default(), Vec::new(), 0_i64);
            for (source, times, time_us, last_source) in steps {
                let mut chunk = Batch::new();
                for time_us in times {
                    number += 1;
                    chunk.event(time_us).set("n", number);
                    model.push((Watermark { time_us, source }, number));
                }
                buffer.hold(source, chunk);
                let (until, mut out) = (Watermark { time_us, source: last_source }, Batch::new());
                buffer.release(until, &mut out);

                model.sort();
                let due = model.drain(..model.partition_point(|(place, _)| *place <= until));
                let want: Vec<_> = due.map(|(place, number)| (place.time_us, number.into())).collect();
                let got: Vec<_> = (0..out.len()).map(|row| (out.times()[row], out.fields(row).next().unwrap().1)).collect();
                prop_assert_eq!(got, want);
                prop_assert_eq!((buffer.len(), buffer.first_us()), (model.len(), model.first().map(|it| it.0.time_us)));
                let kept: usize = buffer.runs.values().map(|run| run.events.len()).sum();
                prop_assert!(kept < 16 * model.len().max(1));
            }
        }
    }
}
