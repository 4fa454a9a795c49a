//! Messages on disk that have been acknowledged, and that the run has not got to yet.

use std::sync::{Mutex, OnceLock, PoisonError};

use eddyline_connectors::brokers::Message;
use serde::{Deserialize, Serialize};

use crate::disk::{Item, Mark, Queue, Waiting};
use crate::error::Error;
use crate::layout::SPOOLED;
use crate::store::{Disk, Store};

/// Sinks number their queues from 1.
const QUEUE_NUMBER: u32 = 0;

/// What a message costs in memory beside its own bytes.
const MESSAGE_BYTES: usize = 128;

#[derive(Serialize, Deserialize)]
pub struct Arrival {
    /// Its place among all the messages of a state, from 1.
    pub number: u64,
    /// The place of its source among the state's.
    pub source: u32,
    /// When it came, by the wall clock.
    pub at_us: i64,
    pub message: Message,
}

impl Item for Arrival {
    fn number(&self) -> u64 {
        self.number
    }

    fn bytes(&self) -> usize {
        let Message { topic, payload, key, .. } = &self.message;
        MESSAGE_BYTES + topic.len() + payload.len() + key.as_deref().map_or(0, str::len)
    }
}

pub struct Spool {
    store: Store,
    seed: u64,
    /// Without a state it is made for the first message.
    queue: OnceLock<Queue<Arrival>>,
    /// With a state, the number of the last message that is synced, by which a lost file shows.
    synced: Option<Mutex<(Mark, u64)>>,
}

impl Spool {
    /// Reads what an earlier run left, shows each message to `see`, and changes nothing.
    pub fn open(store: &Store, seed: u64, see: impl FnMut(&Arrival)) -> Result<Spool, Error> {
        let mut spool = Spool { store: store.clone(), seed, queue: OnceLock::new(), synced: None };
        if let Store::State(folder) = store {
            let mark = Mark::new(folder.join(SPOOLED), seed);
            let promised = mark.read().map_err(|error| store.failure(error))?;
            let queue = Queue::open(folder, QUEUE_NUMBER, seed, promised, see).map_err(|error| store.failure(error))?;
            (spool.queue, spool.synced) = (queue.into(), Some(Mutex::new((mark, promised))));
        }
        Ok(spool)
    }

    fn with<T: Default>(&self, act: impl FnOnce(&Queue<Arrival>) -> std::io::Result<T>) -> Result<T, Error> {
        self.queue.get().map_or(Ok(T::default()), act).map_err(|error| self.store.failure(error))
    }

    pub fn tidy(&self) -> Result<(), Error> {
        self.with(Queue::tidy)
    }

    /// The sinks' queues stop short of the disk's reserve, and the spool may have half of that. It may have another quarter
    /// for the `last` messages of a source that is paused.
    pub fn has_room(&self, bytes: usize, last: bool) -> bool {
        let fits = |disk: Disk| disk.free_bytes >= bytes as u64 + disk.reserve_bytes / if last { 4 } else { 2 };
        self.store.folder().is_ok() && self.store.disk().is_none_or(fits)
    }

    /// Only one thread may add at a time.
    pub fn add(&self, arrivals: &[Arrival]) -> Result<(), Error> {
        if self.queue.get().is_none() {
            let queue = Queue::open(self.store.folder()?, QUEUE_NUMBER, self.seed, 0, |_| {});
            let _ = self.queue.set(queue.map_err(|error| self.store.failure(error))?);
        }
        self.with(|queue| queue.add(arrivals))
    }

    pub fn sync(&self) -> Result<(), Error> {
        let Some(synced) = &self.synced else { return Ok(()) };
        let (mark, synced) = &mut *synced.lock().unwrap_or_else(PoisonError::into_inner);
        self.with(|queue| {
            if queue.last() > *synced {
                *synced = queue.sync()?;
                mark.write(*synced)?;
            }
            Ok(())
        })
    }

    pub fn next(&self) -> Result<Vec<Arrival>, Error> {
        self.with(Queue::next)
    }

    pub fn settle(&self, gone: Waiting, done: u64) -> Result<(), Error> {
        self.with(|queue| queue.settle(gone, done))
    }

    /// Shows each message that waits.
    pub fn export(&self, see: impl FnMut(&Arrival) -> std::io::Result<()>) -> std::io::Result<()> {
        self.queue.get().map_or(Ok(()), |queue| queue.export(see))
    }

    pub fn waiting(&self) -> Waiting {
        self.queue.get().map(Queue::waiting).unwrap_or_default()
    }

    /// The number of the last message that it has had.
    pub fn last(&self) -> u64 {
        self.queue.get().map_or(0, Queue::last)
    }
}
