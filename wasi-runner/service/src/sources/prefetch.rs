//! Reads files on a thread of their own, a few batches ahead, so that reading overlaps with the syncs and the recording.

use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};

use eddyline_connectors::files::{Feed, Next, Tally};
use eddyline_types::Batch;

use crate::error::Error;

/// About one round's worth.
const BATCHES_AHEAD: usize = 8;

pub enum Fetched {
    Events(Batch),
    Idle,
    End(Tally),
}

type Batches = Receiver<Result<Fetched, Error>>;

/// `None` only while it is dropped.
pub struct Prefetch(Option<(Batches, JoinHandle<()>)>);

impl Prefetch {
    pub fn start(mut feed: Feed) -> Result<Prefetch, Error> {
        let (sender, receiver) = mpsc::sync_channel(BATCHES_AHEAD);
        let read = move || {
            let last = loop {
                let fetched = match feed.step() {
                    Ok(Next::Events) => Fetched::Events(feed.batch().clone()),
                    Ok(Next::Idle) => Fetched::Idle,
                    Ok(Next::End) => break feed.finish().map(Fetched::End),
                    Err(error) => break Err(error),
                };
                if sender.send(Ok(fetched)).is_err() {
                    return;
                }
            };
            let _ = sender.send(last.map_err(Error::from));
        };
        let thread = thread::Builder::new().name("reader".into()).spawn(read);
        Ok(Prefetch(Some((receiver, thread.map_err(|error| Error::io("cannot start a thread", error))?))))
    }

    pub fn next(&mut self) -> Result<Fetched, Error> {
        let fetched = self.0.as_ref().and_then(|(receiver, _)| receiver.recv().ok());
        fetched.unwrap_or_else(|| Err(Error::failed("the thread that reads the files has stopped")))
    }
}

/// The thread ends at its next batch. It is waited for, so that it has removed its draft of the rejects.
impl Drop for Prefetch {
    fn drop(&mut self) {
        if let Some((receiver, thread)) = self.0.take() {
            drop(receiver);
            let _ = thread.join();
        }
    }
}
