//! The thread that takes one sink's rows from its queue to its [`Sender`], and keeps its [`Health`] up to date.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use eddyline_connectors::sink::{GROUP_BYTES, Outcome, Row, Sink};
use eddyline_types::wording::printable;

use super::refresh::Refresh;
use super::sender::{Retry, Sender, Settled};
use super::status::Health;
use crate::disk::{Queue, Waiting};
use crate::error::Error;
use crate::rejects::{Reject, Rejects};

/// More rows are read from the queue while fewer than this are in memory.
const FEW_ROWS: usize = 64;

/// How soon a row that waits for its group notices that the run is ending.
const GROUP_STEP: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Worker {
    pub name: String,
    pub queue: Arc<Queue<Row>>,
    pub rejects: Rejects,
    pub health: Arc<Mutex<Health>>,
    /// Set once no more rows will come.
    pub is_ending: Arc<AtomicBool>,
    /// It clears this once the sink has taken the alerts that were firing before it was added.
    pub is_uninformed: Arc<AtomicBool>,
}

impl Worker {
    pub fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends the `firing` rows, and then those of the queue. Returns once the queue is closed.
    pub fn run(&self, sink: Box<dyn Sink>, firing: Vec<Row>) {
        let mut sender = Sender::new(sink);
        sender.extend(firing);
        if let Err(failure) = self.catch_up(&mut sender).and_then(|()| self.deliver_all(&mut sender)) {
            self.health().failure = Some(failure);
        }
    }

    /// These rows go before any in the queue, which may resolve them.
    fn catch_up(&self, sender: &mut Sender) -> Result<(), Error> {
        let mut pause = Duration::ZERO;
        while !sender.pending().is_empty() && self.queue.pause(pause) {
            let mut settled = Vec::new();
            let attempt = sender.attempt(&mut settled);
            self.count(&settled)?;
            pause = self.note_attempt(attempt, !settled.is_empty());
        }
        self.is_uninformed.store(!sender.pending().is_empty(), Ordering::Relaxed);
        Ok(())
    }

    /// Gives the pause before the next try.
    fn note_attempt(&self, attempt: Result<(), Retry>, has_moved: bool) -> Duration {
        let Err(Retry { reason, pause }) = attempt else {
            self.note_up();
            return Duration::ZERO;
        };
        self.note_down(printable(&reason).into_owned(), has_moved);
        pause
    }

    fn deliver_all(&self, sender: &mut Sender) -> Result<(), Error> {
        let failed = |error: io::Error| Error::io(format!("cannot use the queue of {}", self.name), error);
        let (mut pause, mut last_read) = (Duration::ZERO, 0);
        let (group_wait, mut refresh) = (sender.sink().group_wait(), Refresh::of(sender.sink()));
        while self.queue.pause(pause) && (!sender.pending().is_empty() || self.wait(refresh.as_ref())) {
            let is_idle = self.queue.waiting().items == 0;
            match refresh.as_mut().and_then(|refresh| refresh.run_if_due(sender.sink(), is_idle)) {
                Some(Err(error)) => self.note_down(printable(&error.reason).into_owned(), false),
                Some(Ok(())) if is_idle => self.note_up(),
                _ => {}
            }
            // A try that follows a failure has waited already.
            if is_idle || (pause.is_zero() && !self.wait_for_group(group_wait.unwrap_or_default())) {
                continue;
            }
            while wants_rows(sender, group_wait.is_some()) {
                let rows = self.queue.next().map_err(failed)?;
                let Some(last) = rows.last() else { break };
                last_read = last.number;
                sender.extend(rows);
            }
            let mut settled = Vec::new();
            let attempt = sender.attempt(&mut settled);
            if !settled.is_empty() {
                let done = sender.pending().front().map_or(last_read, |row| row.number - 1);
                self.queue.settle(self.count(&settled)?, done).map_err(failed)?;
            }
            refresh.iter_mut().filter(|_| attempt.is_err()).for_each(Refresh::after_backlog);
            pause = self.note_attempt(attempt, !settled.is_empty());
        }
        Ok(())
    }

    /// Waits for rows, or until a refresh is due. False once the queue is closed.
    fn wait(&self, refresh: Option<&Refresh>) -> bool {
        refresh.map_or_else(|| self.queue.wait(), |refresh| self.queue.wait_at_most(refresh.time_left()))
    }

    /// Lets more rows join the queue, unless they already fill a message. False once the queue is closed.
    fn wait_for_group(&self, time: Duration) -> bool {
        let start = Instant::now();
        while let Some(left) = time.checked_sub(start.elapsed()).filter(|left| !left.is_zero())
            && !self.is_ending.load(Ordering::Relaxed)
            && self.queue.waiting().bytes < GROUP_BYTES as u64
        {
            if !self.queue.pause(left.min(GROUP_STEP)) {
                return false;
            }
        }
        true
    }

    fn note_up(&self) {
        if self.health().down.take().is_some() {
            log::info!("{}: sending again", self.name);
        }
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

fn wants_rows(sender: &Sender, is_grouped: bool) -> bool {
    let pending = sender.pending();
    let bytes = || pending.iter().map(|row| row.json().len()).sum::<usize>();
    pending.len() < FEW_ROWS || (is_grouped && bytes() < GROUP_BYTES)
}
