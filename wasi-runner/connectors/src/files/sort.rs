//! Sorts a file of any size by time: as much as fits is sorted in memory, written to a temporary file, and merged.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use eddyline_types::Batch;

use super::events::{Events, Next};
use super::merge::{Merge, MergeInput};
use super::read_log::ReadLog;
use crate::Error;

/// The memory that all sorts share.
pub const MEMORY_BYTES: usize = 32 << 20;

/// A sorted run is read back in blocks of this share of the memory.
const BLOCKS: usize = 256;

/// An event's time and place in the order, and a cell at its largest.
const EVENT_BYTES: usize = 24;
const CELL_BYTES: usize = 24;

pub struct Sort<E> {
    /// `None` once it has been read to its end.
    source: Option<E>,
    memory_bytes: usize,
    /// The events that are not on disk yet, and the bytes that they hold outside their cells.
    run: Batch,
    heap_bytes: usize,
    spill: Option<Arc<File>>,
    spilled: Vec<MergeInput>,
    sorted: Box<dyn Events>,
}

impl<E: Events> Sort<E> {
    pub fn new(source: E, memory_bytes: usize) -> Sort<E> {
        let (run, sorted) = (Batch::new(), Box::new(Held::new(Batch::new())));
        Sort { source: Some(source), memory_bytes, run, heap_bytes: 0, spill: None, spilled: Vec::new(), sorted }
    }

    fn spill(&mut self) -> Result<(), Error> {
        self.run.sort();
        self.spilled.push(MergeInput::sorted(Spilled::write(&self.run, &mut self.spill).map_err(spill_failure)?));
        self.run.clear();
        self.heap_bytes = 0;
        Ok(())
    }
}

impl<E: Events> Events for Sort<E> {
    fn next(&mut self, log: &mut ReadLog) -> Result<Next, Error> {
        while let Some(source) = &mut self.source {
            match source.next(log)? {
                Next::Events => {
                    self.run.append(source.batch(), 0..source.batch().len());
                    self.heap_bytes += source.batch().heap_bytes();
                    let bytes = self.run.len() * (EVENT_BYTES + self.run.width() * CELL_BYTES) + self.heap_bytes;
                    if bytes >= self.memory_bytes {
                        return self.spill().map(|()| Next::Idle);
                    }
                }
                Next::Idle => {}
                Next::End if self.spilled.is_empty() => {
                    self.run.sort();
                    (self.sorted, self.source) = (Box::new(Held::new(mem::take(&mut self.run))), None);
                }
                Next::End => {
                    self.spill()?;
                    (self.sorted, self.source, self.run) =
                        (Merge::of(mem::take(&mut self.spilled))?, None, Batch::new());
                }
            }
        }
        self.sorted.next(log)
    }

    fn batch(&self) -> &Batch {
        self.sorted.batch()
    }
}

fn spill_failure(error: io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::failed(format!("cannot sort the data in {}: {error}; TMPDIR names another folder", folder.display()))
}

/// A sorted run in memory, given a slice at a time.
struct Held {
    run: Batch,
    given: usize,
    slice: Batch,
}

impl Held {
    fn new(run: Batch) -> Held {
        Held { run, given: 0, slice: Batch::new() }
    }
}

impl Events for Held {
    fn next(&mut self, _: &mut ReadLog) -> Result<Next, Error> {
        const EVENTS: usize = 4096;
        let end = self.run.len().min(self.given + EVENTS);
        self.slice.clear();
        self.slice.append(&self.run, mem::replace(&mut self.given, end)..end);
        Ok(if self.slice.is_empty() { Next::End } else { Next::Events })
    }

    fn batch(&self) -> &Batch {
        &self.slice
    }
}

/// A sorted run in the temporary file, which has no name and so goes when the process does.
struct Spilled {
    file: Arc<File>,
    blocks: std::vec::IntoIter<Range<u64>>,
    block: Batch,
}

impl Spilled {
    fn write(run: &Batch, spill: &mut Option<Arc<File>>) -> io::Result<Spilled> {
        let file = match spill {
            Some(file) => file.clone(),
            None => spill.insert(Arc::new(tempfile::tempfile()?)).clone(),
        };
        let (mut blocks, mut at) = (Vec::new(), (&*file).stream_position()?);
        let events = run.len().div_ceil(BLOCKS).max(64);
        for start in (0..run.len()).step_by(events) {
            let bytes =
                postcard::to_stdvec(&run.slice(start..run.len().min(start + events))).map_err(io::Error::other)?;
            (&*file).write_all(&bytes)?;
            blocks.push(at..at + bytes.len() as u64);
            at += bytes.len() as u64;
        }
        Ok(Spilled { file, blocks: blocks.into_iter(), block: Batch::new() })
    }

    fn read(&self, block: Range<u64>) -> io::Result<Batch> {
        let mut bytes = vec![0; (block.end - block.start) as usize];
        (&*self.file).seek(SeekFrom::Start(block.start))?;
        (&*self.file).read_exact(&mut bytes)?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }
}

impl Events for Spilled {
    fn next(&mut self, _: &mut ReadLog) -> Result<Next, Error> {
        let Some(block) = self.blocks.next() else { return Ok(Next::End) };
        self.block = self.read(block).map_err(spill_failure)?;
        Ok(Next::Events)
    }

    fn batch(&self) -> &Batch {
        &self.block
    }
}

#[cfg(test)]
mod tests {
    use eddyline_types::Value;

    use super::*;

    /// Events numbered from `first`, whose times tie often and run up to `jitter` behind.
    fn events(first: i64, count: i64, jitter: i64) -> Batch {
        let mut batch = Batch::new();
        for n in 0..count {
            let stream = if n % 5 == 0 { "door" } else { "" };
            batch.event_in(stream, n / 3 - (n * 7919) % (jitter + 1)).set("n", first + n);
            if n % 11 == 0 {
                batch.set("note", format!("a long remark on event {n}"));
            }
        }
        batch
    }

    type Event = (i64, String, Vec<Value>);

    fn listed(batch: &Batch) -> impl Iterator<Item = Event> {
        (0..batch.len()).map(|row| {
            (batch.times()[row], batch.stream(row).into(), batch.fields(row).map(|(_, value)| value).collect())
        })
    }

    fn drain(source: &mut dyn Events) -> Vec<Event> {
        let (mut log, mut all) = (ReadLog::new(None, &Default::default()).unwrap(), Vec::new());
        while let next @ (Next::Events | Next::Idle) = source.next(&mut log).unwrap() {
            all.extend(listed(source.batch()).filter(|_| next == Next::Events));
        }
        all
    }

    fn sorted(batches: &[Batch]) -> Vec<Event> {
        let mut all: Vec<Event> = batches.iter().flat_map(listed).collect();
        all.sort_by_key(|event| event.0);
        all
    }

    #[test]
    fn a_sort_is_stable_in_memory_and_on_disk() {
        let batch = [events(0, 20_000, 5_000)];
        for memory_bytes in [1, 500_000, MEMORY_BYTES] {
            assert!(
                drain(&mut Sort::new(Held::new(batch[0].clone()), memory_bytes)) == sorted(&batch),
                "{memory_bytes}"
            );
        }
    }

    #[test]
    fn waiting_out_the_delay_gives_the_sorted_order() {
        for jitter in [0, 7, 4_000] {
            let batch = [events(0, 20_000, jitter)];
            let input = Held::new(batch[0].clone());
            let input = MergeInput::new(Box::new(|| Ok(Box::new(input))), i64::MIN, jitter);
            assert!(drain(&mut *Merge::of(vec![input]).unwrap()) == sorted(&batch), "{jitter}");
        }
    }

    #[test]
    fn merged_ties_go_to_the_earlier_source() {
        let batches = [events(0, 9_000, 0), events(10_000, 0, 0), events(20_000, 5_000, 0), events(30_000, 14_000, 0)];
        let input = |batch: &Batch| MergeInput::sorted(Held::new(batch.clone()));
        assert!(drain(&mut *Merge::of(batches.iter().map(input).collect()).unwrap()) == sorted(&batches));
    }
}
