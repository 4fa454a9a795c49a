//! The thread that takes one sink's rows from its queue to its [`Sender`], and keeps its [`Health`] up to date.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use eddyline_connectors::sink::{Outcome, Row, Sink};
use eddyline_types::wording::printable;

use super::sender::{Retry, Sender, Settled};
use super::status::Health;
use crate::disk::{Queue, Waiting};
use crate::error::Error;
use crate::rejects::{Reject, Rejects};

/// More rows are read from the queue while fewer than this are in memory.
const FEW_ROWS: usize = 64;

#[derive(Clone)]
pub struct Worker {
    pub name: String,
    pub queue: Arc<Queue<Row>>,
    pub rejects: Rejects,
    pub health: Arc<Mutex<Health>>,
}

impl Worker {
    pub fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns once the queue is closed.
    pub fn run(&self, sink: Box<dyn Sink>) {
        if let Err(failure) = self.deliver_all(&mut Sender::new(sink)) {
            self.health().failure = Some(failure);
        }
    }

    fn deliver_all(&self, sender: &mut Sender) -> Result<(), Error> {
        let failed = |error: io::Error| Error::io(format!("cannot use the queue of {}", self.name), error);
        let (mut pause, mut last_read) = (Duration::ZERO, 0);
        while self.queue.pause(pause) && (!sender.pending().is_empty() || self.queue.wait()) {
            if sender.pending().len() < FEW_ROWS {
                let rows = self.queue.next().map_err(failed)?;
                last_read = rows.last().map_or(last_read, |row| row.number);
                sender.extend(rows);
            }
            let mut settled = Vec::new();
            let attempt = sender.attempt(&mut settled);
            if !settled.is_empty() {
                let done = sender.pending().front().map_or(last_read, |row| row.number - 1);
                self.queue.settle(self.count(&settled)?, done).map_err(failed)?;
            }
            pause = attempt.as_ref().map_or_else(|retry| retry.pause, |()| Duration::ZERO);
            match attempt {
                Ok(()) if self.health().down.take().is_some() => {
                    log::info!("{}: sending again", self.name)
                }
                Ok(()) => {}
                Err(Retry { reason, .. }) => self.note_down(printable(&reason).into_owned(), !settled.is_empty()),
            }
        }
        Ok(())
    }

    /// Counts the settled rows, adds the refused ones to the rejects, and returns what has left the queue.
    fn count(&self, settled: &Settled) -> Result<Waiting, Error> {
        let (mut gone, mut known, mut refused) = (Waiting::default(), 0, 0);
        for (row, outcome) in settled {
            gone.add(row);
            known += u64::from(*outcome == Outcome::Duplicate);
            if let Outcome::Refused(reason) = outcome {
                self.rejects.add(&Reject { place: &self.name, topic: None, reason, text: row.json().as_bytes() })?;
                refused += 1;
            }
        }
        if refused > 0 {
            self.rejects.sync()?;
        }
        let health = &mut *self.health();
        health.sent += gone.items - refused;
        (health.known, health.refused) = (health.known + known, health.refused + refused);
        Ok(gone)
    }

    /// Records a failure, and warns if its reason is new. If the same try settled some rows, the sink `has_moved`: it
    /// is only slow, so the time for which it has been down starts again.
    fn note_down(&self, reason: String, has_moved: bool) {
        let (since, earlier) = self.health().down.clone().unzip();
        self.health().down = Some((since.filter(|_| !has_moved).unwrap_or_else(Instant::now), reason.clone()));
        // What follows the first colon may be new each time, such as the id of a request.
        if earlier.is_none_or(|earlier| earlier.split(": ").next() != reason.split(": ").next()) {
            log::warn!("{}: {reason}; its rows wait, and are tried again", self.name);
        }
    }
}
