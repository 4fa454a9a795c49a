//! The messages that have come from brokers and are not yet in the journal, in their order of arrival.
//!
//! A message is acknowledged once it is on our disk. As a rule that is when the round that took it is committed. But
//! brokers do not wait long: Mosquitto drops what exceeds a short queue, and RabbitMQ takes a message back after a
//! timeout. So when the run falls behind or is held back, all that is in memory goes into the **spool**, a queue on disk,
//! and is acknowledged from there. The spool is always older than what is in memory, so it is read first.
//!
//! A source that can wait without loss is paused once the spool has grown, so that its backlog stays at the broker.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use eddyline_connectors::brokers::{Control, Delivery, Handler};

use super::source::{ROUND_BYTES, Wake};
use super::spool::{Arrival, Spool};
use crate::disk::{Item, Waiting};
use crate::error::Error;
use crate::system::wall_clock_us;

/// What may wait in memory.
const MEMORY_BYTES: usize = 4 << 20;

/// A message that has waited this long is spooled. The check runs five times in that period.
const STALL: Duration = Duration::from_millis(500);

/// A spool of this size pauses the sources that can wait, until it has shrunk to half.
const PAUSE_AT: Waiting = Waiting { items: 10_000, bytes: 16 << 20 };

/// A broker's *window* is how many messages it sends before it waits for an acknowledgement. With a smaller one than
/// this, its queue overflows in the time that a sync takes. Its messages are therefore acknowledged as soon as they are
/// written, which survives a crash but not a power cut, and are synced a moment later.
const NARROW_WINDOW: usize = 100;

/// Once the run has caught up with a spool that is being written, it waits this long. A round for each few messages would
/// take the processor from their acknowledgements.
const CAUGHT_UP_PAUSE: Duration = Duration::from_millis(20);

/// While messages come faster than rounds, rounds start at least this far apart, since each costs a sync.
const GROUP_COMMIT: Duration = Duration::from_millis(2);

/// The run's side of the backlog. The run takes messages from it, and tells it which of them it has committed.
pub struct Backlog {
    shared: Arc<Shared>,
    /// The number of the last message that has been handed out, and of the last that has been read from the spool.
    given: u64,
    read: u64,
    /// The number and the size of each that has been read from the spool, and is not committed.
    uncommitted: VecDeque<(u64, usize)>,
    /// The earliest that more is taken.
    not_before: Option<Instant>,
}

#[derive(Default)]
pub struct Taken {
    /// News of a connection, such as that it is down, with the number of its source.
    pub notices: Vec<(u32, Delivery)>,
    batches: Vec<Arc<Vec<Arrival>>>,
    /// Messages up to this number have been handed out before.
    after: u64,
    pub has_more: bool,
}

impl Taken {
    pub fn arrivals(&self) -> impl Iterator<Item = &Arrival> {
        self.batches.iter().flat_map(|batch| batch.iter()).filter(|arrival| arrival.number > self.after)
    }
}

struct Shared {
    /// Keeps acknowledgements in order: it is held from when messages are stored until they are acknowledged. Lock it first.
    acknowledging: Mutex<()>,
    inner: Mutex<Inner>,
    changed: Condvar,
    spool: Spool,
}

#[derive(Default)]
struct Inner {
    /// The messages that are neither committed nor spooled.
    batches: VecDeque<Batch>,
    bytes: usize,
    count: usize,
    /// The number of the last message, and of the last in the spool.
    last: u64,
    spooled: u64,
    notices: Vec<(u32, Delivery)>,
    controls: Vec<Control>,
    /// The sources that found the memory full.
    held_back: Vec<Control>,
    failure: Option<Error>,
    is_closed: bool,
    /// Whether the run has other work, and so is not to wait for messages.
    is_woken: bool,
}

impl Inner {
    fn release(&mut self) {
        if self.bytes < MEMORY_BYTES {
            self.held_back.drain(..).for_each(|control| control.hold_back(false));
        }
    }
}

/// Messages that came together from one source.
struct Batch {
    arrivals: Arc<Vec<Arrival>>,
    /// How many of them are committed.
    committed: usize,
    control: Control,
    since: Instant,
}

impl Batch {
    fn rest(&self) -> &[Arrival] {
        &self.arrivals[self.committed..]
    }

    fn acknowledge(&self, count: usize) {
        self.control.acknowledge(self.rest()[..count].iter().map(|arrival| arrival.message.receipt).collect());
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn size(arrivals: &[Arrival]) -> usize {
    arrivals.iter().map(Item::bytes).sum()
}

impl Backlog {
    /// The journal has the messages up to the number `committed`.
    pub fn new(spool: Spool, committed: u64) -> Result<Backlog, Error> {
        let spooled = if spool.waiting().items > 0 { spool.last() } else { 0 };
        let inner = Mutex::new(Inner { last: committed.max(spool.last()), spooled, ..Inner::default() });
        let shared = Arc::new(Shared { acknowledging: Mutex::new(()), inner, changed: Condvar::new(), spool });
        let watched = Arc::clone(&shared);
        let watcher = thread::Builder::new().name("spool".into()).spawn(move || watched.watch());
        watcher.map_err(|error| Error::io("cannot start a thread", error))?;
        Ok(Backlog { shared, given: committed, read: 0, uncommitted: VecDeque::new(), not_before: None })
    }

    /// Where the source of this number leaves its deliveries.
    pub fn handler(&self, source: u32) -> Handler {
        let shared = Arc::clone(&self.shared);
        Box::new(move |deliveries, control| shared.put(source, deliveries, control))
    }

    pub fn wake(&self) -> Wake {
        let shared = Arc::clone(&self.shared);
        Box::new(move || {
            lock(&shared.inner).is_woken = true;
            shared.changed.notify_all();
        })
    }

    /// Lets the backlog pause a source.
    pub fn register(&self, control: &Control) {
        lock(&self.shared.inner).controls.push(control.clone());
    }

    pub fn spool(&self) -> &Spool {
        &self.shared.spool
    }

    /// Notices, and messages if they are `wanted`, as soon as there are any or `patience` is over.
    pub fn take(&mut self, wanted: bool, patience: Duration) -> Result<Taken, Error> {
        self.not_before.take().into_iter().for_each(|until| thread::sleep(until - Instant::now()));
        let (given, read) = (self.given, self.read);
        let has_messages = |inner: &Inner| inner.spooled > read || (inner.count > 0 && inner.last > given);
        let is_quiet =
            |inner: &mut Inner| !inner.is_woken && inner.notices.is_empty() && !(wanted && has_messages(inner));
        let waited = self.shared.changed.wait_timeout_while(lock(&self.shared.inner), patience, is_quiet);
        let (mut inner, _) = waited.unwrap_or_else(PoisonError::into_inner);
        inner.is_woken = false;
        inner.failure.clone().map_or(Ok(()), Err)?;
        let mut taken = Taken { notices: mem::take(&mut inner.notices), after: given, ..Taken::default() };
        let last = inner.last;
        if wanted && inner.spooled > read {
            let spooled = inner.spooled;
            drop(inner);
            let arrivals = self.shared.spool.next()?;
            self.uncommitted.extend(arrivals.iter().map(|arrival| (arrival.number, arrival.bytes())));
            self.read = arrivals.last().map_or(read, |arrival| arrival.number);
            self.not_before = (self.read >= spooled).then(|| Instant::now() + CAUGHT_UP_PAUSE);
            taken.batches.push(Arc::new(arrivals));
        } else if wanted {
            let mut bytes = 0;
            for batch in inner.batches.iter().skip_while(|batch| batch.rest().iter().all(|it| it.number <= given)) {
                taken.batches.push(Arc::clone(&batch.arrivals));
                bytes += size(batch.rest());
                if bytes >= ROUND_BYTES {
                    break;
                }
            }
            self.not_before = (inner.count > 1 && bytes < ROUND_BYTES).then(|| Instant::now() + GROUP_COMMIT);
        }
        self.given = taken.batches.last().and_then(|batch| batch.last()).map_or(given, |it| given.max(it.number));
        taken.has_more = last > self.given;
        Ok(taken)
    }

    /// The messages up to this number are in the journal.
    pub fn commit(&mut self, number: u64) -> Result<(), Error> {
        let (acknowledging, mut inner) = (lock(&self.shared.acknowledging), lock(&self.shared.inner));
        while let Some(mut batch) = inner.batches.pop_front() {
            let count = batch.rest().partition_point(|arrival| arrival.number <= number);
            batch.acknowledge(count);
            (inner.bytes, inner.count) = (inner.bytes - size(&batch.rest()[..count]), inner.count - count);
            batch.committed += count;
            if !batch.rest().is_empty() {
                inner.batches.push_front(batch);
                break;
            }
        }
        inner.release();
        drop((inner, acknowledging));
        let count = self.uncommitted.partition_point(|&(read, _)| read <= number);
        let Some(&(done, _)) = count.checked_sub(1).map(|last| &self.uncommitted[last]) else { return Ok(()) };
        let bytes = self.uncommitted.drain(..count).map(|(_, bytes)| bytes as u64).sum();
        self.shared.spool.settle(Waiting { items: count as u64, bytes }, done)
    }

    /// Takes no more. What has come can still be had.
    pub fn close(&self) {
        lock(&self.shared.inner).is_closed = true;
    }

    /// Spools what is in memory, for the next run. Without room it is left unacknowledged.
    pub fn keep(&self) -> Result<(), Error> {
        let bytes = lock(&self.shared.inner).bytes;
        if self.shared.spool.has_room(bytes, false) { self.shared.spill(true) } else { Ok(()) }
    }
}

impl Shared {
    /// False once it is closed.
    fn put(&self, source: u32, deliveries: Vec<Delivery>, control: &Control) -> bool {
        let (at_us, mut arrivals) = (wall_clock_us(), Vec::with_capacity(deliveries.len()));
        let mut inner = lock(&self.inner);
        if inner.is_closed {
            return false;
        }
        for delivery in deliveries {
            match delivery {
                Delivery::Message(message) => {
                    inner.last += 1;
                    arrivals.push(Arrival { number: inner.last, source, at_us, message });
                }
                notice => inner.notices.push((source, notice)),
            }
        }
        if !arrivals.is_empty() {
            (inner.bytes, inner.count) = (inner.bytes + size(&arrivals), inner.count + arrivals.len());
            let (arrivals, control) = (Arc::new(arrivals), control.clone());
            inner.batches.push_back(Batch { arrivals, committed: 0, control, since: Instant::now() });
        }
        // In a burst, a narrow window must not fill, so messages are spooled and acknowledged at once until the run catches up.
        let is_in_burst = control.window() < NARROW_WINDOW && self.spool.waiting().items > 0;
        let is_behind = is_in_burst || inner.bytes >= MEMORY_BYTES || inner.count > control.window() / 4;
        if inner.bytes >= MEMORY_BYTES {
            control.hold_back(true);
            inner.held_back.push(control.clone());
        }
        let bytes = inner.bytes;
        drop(inner);
        if is_behind && control.drops_when_behind() && self.spool.has_room(bytes, false) {
            self.keep_failure(self.spill(false));
        }
        self.changed.notify_all();
        true
    }

    /// Moves all that is in memory to the spool, and acknowledges it. Without `sync`, it syncs only where that is worth
    /// the wait.
    fn spill(&self, sync: bool) -> Result<(), Error> {
        let (_acknowledging, mut inner) = (lock(&self.acknowledging), lock(&self.inner));
        if inner.batches.is_empty() {
            return Ok(());
        }
        inner.batches.iter().try_for_each(|batch| self.spool.add(batch.rest()))?;
        let batches = mem::take(&mut inner.batches);
        (inner.bytes, inner.count, inner.spooled) = (0, 0, inner.last);
        inner.release();
        drop(inner);
        // A source that acknowledges nothing has no window.
        let can_wait =
            |control: &Control| !control.drops_when_behind() || (NARROW_WINDOW..usize::MAX).contains(&control.window());
        if sync || batches.iter().any(|batch| can_wait(&batch.control)) {
            self.spool.sync()?;
        }
        batches.iter().for_each(|batch| batch.acknowledge(batch.rest().len()));
        self.changed.notify_all();
        Ok(())
    }

    /// A failure ends the run, so nothing more is taken.
    fn keep_failure(&self, outcome: Result<(), Error>) {
        if let Err(failure) = outcome {
            let mut inner = lock(&self.inner);
            inner.failure.get_or_insert(failure);
            inner.is_closed = true;
        }
    }

    /// Spools what has waited too long, syncs the spool, and pauses and resumes the sources.
    fn watch(&self) {
        let (mut is_paused, mut was_disk_full) = (false, false);
        loop {
            thread::sleep(STALL / 5);
            let inner = lock(&self.inner);
            if inner.is_closed {
                return;
            }
            let is_stalled = inner.batches.front().is_some_and(|batch| batch.since.elapsed() >= STALL);
            let may_time_out = inner.batches.iter().any(|batch| !batch.control.drops_when_behind());
            let lossy =
                inner.batches.iter().find(|batch| batch.control.drops_when_behind()).map(|it| it.rest()[0].source);
            let (controls, bytes, waiting) = (inner.controls.clone(), inner.bytes, self.spool.waiting());
            drop(inner);
            let is_disk_full =
                (is_stalled || (was_disk_full && waiting.items > 0)) && !self.spool.has_room(bytes, false);
            if let Some(source) = lossy.filter(|_| is_disk_full && !was_disk_full) {
                let loss = "the disk has no room for more messages, so they wait at the broker, which may drop some";
                lock(&self.inner).notices.push((source, Delivery::Loss(loss.into())));
            }
            let scale = if is_paused { 2 } else { 1 };
            let is_long = waiting.items * scale >= PAUSE_AT.items || waiting.bytes * scale >= PAUSE_AT.bytes;
            (is_paused, was_disk_full) = (is_disk_full || is_long, is_disk_full);
            controls.iter().for_each(|control| control.pause(is_paused));
            let is_due = is_stalled && (!is_disk_full || (may_time_out && self.spool.has_room(bytes, true)));
            self.keep_failure(if is_due { self.spill(true) } else { self.spool.sync() });
        }
    }
}
