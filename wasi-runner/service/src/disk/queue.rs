//! A durable FIFO queue of numbered items: a sink's rows, or the spool's messages.
//!
//! It is a segmented log. Items are appended in batches, one frame each, to segment files of about a megabyte. The
//! consumer reads them, and later *settles* them, which moves a cursor on disk and deletes the segments behind it.
//! Items that were read but not settled come again after a restart.
//!
//! Each batch records the number of the item before it, so a missing file is noticed. Files are synced only on demand,
//! and never while the queue is locked.
//!
//! The reason not to use SQLite is wear on the disk, which may be a gateway's flash card: a segment that is settled
//! before the next sync never reaches the device. This is the cost of a tuned SQLite as a multiple of ours, from
//! `cargo bench -p eddyline-service --bench disk`, on ext4 in a virtual machine (AMD EPYC):
//!
//! | Use | Rows in a batch | Bytes to the device | Processor time | Wall time |
//! |---|--:|--:|--:|--:|
//! | a sink that is up | 1 | 310 | 1.5 | 1.7 |
//! | a sink that is up | 100 | 20 | 1.6 | 2.0 |
//! | a sink that is up | 1,000 | 7.3 | 1.5 | 1.7 |
//! | a sink that is down | 1 | 12 | 4.0 | 4.2 |
//! | a sink that is down | 1,000 | 2.1 | 1.4 | 1.4 |
//! | the spool | 100 | 2.4 | 0.9 | 0.8 |
//!
//! Wall times vary twofold with the load on the machine.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use eddyline_connectors::output::private;
use eddyline_connectors::sink::Row;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::folder::sync_folder;
use super::frames;
use super::mark::Mark;

/// What the names of the queues' files start with.
pub const QUEUE_PREFIX: &str = "queue-";

const SEGMENT_BYTES: u64 = 1 << 20;
const MAX_BATCH_ITEMS: usize = 1024;

pub trait Item: Serialize + DeserializeOwned {
    /// Higher than that of any item before it.
    fn number(&self) -> u64;

    fn bytes(&self) -> usize;
}

impl Item for Row {
    fn number(&self) -> u64 {
        self.number
    }

    fn bytes(&self) -> usize {
        self.json().len()
    }
}

/// The number of the item before the batch, and its items.
type Batch<T> = (u64, Vec<T>);

/// One thread may add while another takes.
pub struct Queue<T> {
    folder: PathBuf,
    /// What the names of its files start with.
    name: String,
    seed: u64,
    inner: Mutex<Inner>,
    changed: Condvar,
    /// The number of the last settled item, on disk.
    cursor: Mutex<Mark>,
    items: PhantomData<fn() -> T>,
}

#[derive(Default)]
struct Inner {
    segments: VecDeque<Segment>,
    /// How many of the first segments have been read to their end.
    read: usize,
    /// The last segment, while it is being added to.
    writing: Option<File>,
    /// Files that an earlier run left, and that hold nothing of use.
    obsolete: Vec<PathBuf>,
    /// The number of the last item that was added, of the last that is synced, and of the last that is settled.
    last: u64,
    synced: u64,
    done: u64,
    waiting: Waiting,
    closed: bool,
}

struct Segment {
    path: PathBuf,
    /// The number of the item before it, and of its last.
    after: u64,
    last: u64,
    bytes: u64,
    /// How many of its bytes have been read.
    read: u64,
}

impl Inner {
    fn unread(&mut self) -> Option<&mut Segment> {
        while self.read + 1 < self.segments.len() && self.segments[self.read].read == self.segments[self.read].bytes {
            self.read += 1;
        }
        self.segments.get_mut(self.read).filter(|segment| segment.read < segment.bytes)
    }
}

/// A count of items, and their size.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Waiting {
    pub items: u64,
    pub bytes: u64,
}

impl Waiting {
    pub fn add(&mut self, item: &impl Item) {
        self.items += 1;
        self.bytes += item.bytes() as u64;
    }
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "what waits in its queues is missing or has been changed")
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T: Item> Queue<T> {
    /// Reads what an earlier run left, passes each waiting item to `see`, and changes nothing. The items up to
    /// `promised` were synced, so it is an error if one of them is neither there nor settled.
    pub fn open(folder: &Path, number: u32, seed: u64, promised: u64, mut see: impl FnMut(&T)) -> io::Result<Queue<T>> {
        let (name, mut inner) = (format!("{QUEUE_PREFIX}{number}-"), Inner::default());
        let cursor = Mark::new(folder.join(format!("{name}sent")), seed);
        inner.done = cursor.read()?;
        inner.last = inner.done;
        let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| {
            *path != cursor.path && path.file_name().is_some_and(|file| file.to_string_lossy().starts_with(&name))
        });
        paths.sort();
        for path in paths {
            let (bytes, after) = (fs::read(&path)?, inner.last);
            let (mut rest, mut valid_bytes) = (&bytes[..], 0);
            while let Ok(Some((before, items))) = frames::take::<Batch<T>>(&mut rest, seed)
                && (before == inner.last || (before < inner.last && inner.last == inner.done))
            {
                for item in items.iter().filter(|item| item.number() > inner.done) {
                    inner.waiting.add(item);
                    inner.last = item.number();
                    see(item);
                }
                valid_bytes = (bytes.len() - rest.len()) as u64;
            }
            match inner.last > after {
                true => {
                    inner.segments.push_back(Segment { path, after, last: inner.last, bytes: valid_bytes, read: 0 })
                }
                false => inner.obsolete.push(path),
            }
        }
        if inner.last < promised {
            return Err(damaged());
        }
        let (inner, cursor, changed, items) = (Mutex::new(inner), Mutex::new(cursor), Condvar::new(), PhantomData);
        Ok(Queue { folder: folder.into(), name, seed, inner, changed, cursor, items })
    }

    /// Syncs what an earlier run left and deletes its obsolete files. Call it before any item is added.
    pub fn tidy(&self) -> io::Result<()> {
        let (done, mut cursor) = (lock(&self.inner).done, lock(&self.cursor));
        if done > 0 {
            cursor.write(done).and_then(|()| cursor.sync())?;
        }
        self.sync()?;
        lock(&self.inner).obsolete.drain(..).try_for_each(fs::remove_file)
    }

    /// Appends items, and skips those that it has had before, as a replay of the journal gives them again.
    pub fn add(&self, items: &[T]) -> io::Result<()> {
        let inner = &mut *lock(&self.inner);
        for items in items[items.partition_point(|item| item.number() <= inner.last)..].chunks(MAX_BATCH_ITEMS) {
            inner.writing.take_if(|_| inner.segments.back().is_none_or(|last| last.bytes >= SEGMENT_BYTES));
            let file = match &mut inner.writing {
                Some(file) => file,
                none => {
                    let path = self.folder.join(format!("{}{:020}", self.name, items[0].number()));
                    let file = private::open(&path, File::options().write(true).create(true).truncate(true))?;
                    inner.segments.push_back(Segment { path, after: inner.last, last: inner.last, bytes: 0, read: 0 });
                    none.insert(file)
                }
            };
            let frame = frames::encode(&(inner.last, items), self.seed)?;
            file.write_all(&frame)?;
            inner.last = items[items.len() - 1].number();
            items.iter().for_each(|item| inner.waiting.add(item));
            let segment = inner.segments.back_mut().expect("the file that is written is the last segment");
            (segment.last, segment.bytes) = (inner.last, segment.bytes + frame.len() as u64);
            self.changed.notify_all();
        }
        Ok(())
    }

    /// Syncs every item so far, and returns the number of the last.
    pub fn sync(&self) -> io::Result<u64> {
        let inner = lock(&self.inner);
        let fresh = || inner.segments.iter().rev().take_while(|segment| segment.last > inner.synced);
        let paths: Vec<_> = fresh().map(|segment| segment.path.clone()).collect();
        let (has_new_file, last) = (fresh().any(|segment| segment.after >= inner.synced), inner.last);
        drop(inner);
        for path in paths {
            match File::options().append(true).open(path) {
                // It has been settled and deleted meanwhile.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                file => file?.sync_data()?,
            }
        }
        if has_new_file {
            sync_folder(&self.folder)?;
        }
        let mut inner = lock(&self.inner);
        inner.synced = inner.synced.max(last);
        Ok(last)
    }

    /// The number of the last item that it has had.
    pub fn last(&self) -> u64 {
        lock(&self.inner).last
    }

    pub fn waiting(&self) -> Waiting {
        lock(&self.inner).waiting
    }

    /// Waits for unread items. False once the queue is closed.
    pub fn wait(&self) -> bool {
        let waited = self.changed.wait_while(lock(&self.inner), |inner| !inner.closed && inner.unread().is_none());
        !waited.unwrap_or_else(PoisonError::into_inner).closed
    }

    /// The same, but for no longer than `time`.
    pub fn wait_at_most(&self, time: Duration) -> bool {
        let is_idle = |inner: &mut Inner| !inner.closed && inner.unread().is_none();
        let waited = self.changed.wait_timeout_while(lock(&self.inner), time, is_idle);
        !waited.unwrap_or_else(PoisonError::into_inner).0.closed
    }

    /// Reads about a megabyte of the unread items, if there are any.
    pub fn next(&self) -> io::Result<Vec<T>> {
        let mut inner = lock(&self.inner);
        let done = inner.done;
        let Some(segment) = inner.unread() else { return Ok(Vec::new()) };
        let (path, from, to) = (segment.path.clone(), segment.read, segment.bytes);
        segment.read = to;
        drop(inner);
        self.read(&path, from..to, done)
    }

    fn read(&self, path: &Path, span: std::ops::Range<u64>, done: u64) -> io::Result<Vec<T>> {
        let (mut file, mut bytes) = (File::open(path)?, vec![0; (span.end - span.start) as usize]);
        file.seek(SeekFrom::Start(span.start)).and_then(|_| file.read_exact(&mut bytes))?;
        let (mut rest, mut items) = (&bytes[..], Vec::new());
        while !rest.is_empty() {
            let (_, batch): Batch<T> = frames::take(&mut rest, self.seed)?.ok_or_else(damaged)?;
            items.extend(batch.into_iter().filter(|item| item.number() > done));
        }
        Ok(items)
    }

    /// Takes `gone` off the count of waiting items, and moves the cursor to the item numbered `done`. Later items come
    /// again after a restart, even those that `gone` counts.
    pub fn settle(&self, gone: Waiting, done: u64) -> io::Result<()> {
        let (mut cursor, mut obsolete) = (lock(&self.cursor), Vec::new());
        cursor.write(done)?;
        let mut inner = lock(&self.inner);
        inner.waiting = Waiting { items: inner.waiting.items - gone.items, bytes: inner.waiting.bytes - gone.bytes };
        inner.done = done;
        while inner.segments.len() > usize::from(inner.writing.is_some()) && inner.segments[0].last <= done {
            obsolete.extend(inner.segments.pop_front().map(|segment| segment.path));
            inner.read = inner.read.saturating_sub(1);
        }
        drop(inner);
        if !obsolete.is_empty() {
            // Otherwise a power cut could leave the cursor before items that are gone.
            cursor.sync()?;
        }
        obsolete.into_iter().try_for_each(fs::remove_file)
    }

    /// Passes each item after the cursor to `see`.
    pub fn export(&self, mut see: impl FnMut(&T) -> io::Result<()>) -> io::Result<()> {
        let inner = lock(&self.inner);
        let mut export =
            |segment: &Segment| self.read(&segment.path, 0..segment.bytes, inner.done)?.iter().try_for_each(&mut see);
        inner.segments.iter().try_for_each(&mut export)
    }

    /// Sleeps for `time`, or until the queue is closed. False if it is closed.
    pub fn pause(&self, time: Duration) -> bool {
        let waited = self.changed.wait_timeout_while(lock(&self.inner), time, |inner| !inner.closed);
        !waited.unwrap_or_else(PoisonError::into_inner).0.closed
    }

    pub fn close(&self) {
        lock(&self.inner).closed = true;
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    /// Rows of a kilobyte, with even numbers only, as if another stream had the rest.
    fn rows(numbers: std::ops::RangeInclusive<u64>) -> Vec<Row> {
        numbers
            .step_by(2)
            .map(|number| Row::of_fields(0, number, vec![("x".into(), "x".repeat(1000).into())]))
            .collect()
    }

    fn reopened(folder: &TempDir, promised: u64) -> io::Result<Queue<Row>> {
        Queue::open(folder.path(), 1, 7, promised, |_| {}).and_then(|queue| queue.tidy().map(|()| queue))
    }

    fn send(queue: &Queue<Row>, rows: &[Row]) {
        let mut gone = Waiting::default();
        rows.iter().for_each(|row| gone.add(row));
        queue.settle(gone, rows.last().unwrap().number).unwrap();
    }

    #[test]
    fn a_bounded_wait_ends_with_its_time_with_an_item_or_with_the_queue() {
        let (folder, long) = (TempDir::new().unwrap(), Duration::from_secs(1 << 20));
        let queue = reopened(&folder, 0).unwrap();
        assert!(queue.wait_at_most(Duration::from_millis(1)) && queue.next().unwrap().is_empty());
        std::thread::scope(|scope| {
            scope.spawn(|| queue.add(&rows(2..=2)).unwrap());
            assert!(queue.wait_at_most(long) && queue.next().unwrap().len() == 1);
            scope.spawn(|| queue.close());
            assert!(!queue.wait_at_most(long));
        });
    }

    fn files(folder: &TempDir) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
    }

    #[test]
    fn rows_come_once_across_restarts_and_their_files_go() {
        let folder = TempDir::new().unwrap();
        let queue = reopened(&folder, 0).unwrap();
        queue.add(&rows(2..=8000)).unwrap();
        send(&queue, &queue.next().unwrap()[..10]);

        let queue = reopened(&folder, 8000).unwrap();
        queue.add(&rows(7000..=8010)).unwrap();
        let mut numbers = Vec::new();
        while queue.waiting().items > 0 {
            let rows = queue.next().unwrap();
            numbers.extend(rows.iter().map(|row| row.number));
            send(&queue, &rows);
        }
        assert_eq!(numbers, (22..=8010).step_by(2).collect::<Vec<_>>());
        assert_eq!(files(&folder).len(), 2);
        assert_eq!((reopened(&folder, 8010).unwrap().waiting(), files(&folder).len()), (Waiting::default(), 1));
    }

    #[test]
    fn a_torn_end_is_filled_again_and_a_gap_is_damage() {
        let folder = TempDir::new().unwrap();
        reopened(&folder, 0).unwrap().add(&rows(2..=8000)).unwrap();
        let last = files(&folder).pop().unwrap();
        File::options().write(true).open(&last).unwrap().set_len(fs::metadata(&last).unwrap().len() - 1).unwrap();
        assert!(reopened(&folder, 8000).is_err());
        reopened(&folder, 4000).unwrap().add(&rows(4000..=8000)).unwrap();
        assert_eq!(reopened(&folder, 8000).unwrap().waiting().items, 4000);

        fs::remove_file(&files(&folder)[0]).unwrap();
        assert!(reopened(&folder, 8000).is_err());
    }
}
