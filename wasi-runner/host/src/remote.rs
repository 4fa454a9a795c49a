//! A core behind a pair of pipes: its requests, their time limit, and the error to report when it dies.

use std::io::{self, ErrorKind, PipeReader, PipeWriter};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use eddyline_lab::protocol::frames::Frames;
use eddyline_lab::protocol::{Reply, Request};
use indicatif::HumanBytes;

use super::runtime::Allowance;
use crate::Error;

type Answer = Result<Reply<'static>, eddyline_lab::experiment::Error>;

/// The guest's thread or the child process.
pub trait Peer: Send {
    /// Tells it to end, even in the middle of a request.
    fn stop(&mut self);

    /// Waits for it to end, once its pipes are closed.
    fn ending(self: Box<Self>) -> Ending;
}

/// Why a peer ended.
pub enum Ending {
    OutOfMemory,
    /// Anything else, in words.
    Fault(String),
}

pub struct Remote {
    /// The peer, or why it is gone.
    state: Result<Connected, Error>,
    allowance: Allowance,
    spent: Duration,
}

struct Connected {
    frames: Frames<PipeReader, PipeWriter>,
    peer: Box<dyn Peer>,
}

impl Remote {
    /// Waits for the peer's greeting, so that start-up is over when this returns.
    pub fn connect(
        frames: Frames<PipeReader, PipeWriter>,
        peer: impl Peer + 'static,
        allowance: Allowance,
    ) -> Result<Remote, Error> {
        let state = Ok(Connected { frames, peer: Box::new(peer) });
        let mut remote = Remote { state, allowance, spent: Duration::ZERO };
        remote.call(&Request::Hello)?;
        Ok(remote)
    }

    pub fn call(&mut self, request: &Request<'_>) -> Result<Reply<'static>, Error> {
        let Connected { frames, peer } = self.state.as_mut().map_err(|failure| failure.clone())?;
        let mut exchange = || frames.send(request).and_then(|()| frames.receive::<Answer>());
        let start = Instant::now();
        let answer = match self.allowance.time {
            Some(time) => within(time.saturating_sub(self.spent), peer.as_mut(), exchange),
            None => Some(exchange()),
        };
        self.spent += start.elapsed();
        match answer {
            Some(Ok(answer)) => Ok(answer?),
            Some(Err(error)) => Err(self.explain(&error)),
            None => {
                let seconds = self.allowance.time.unwrap_or_default().as_secs_f64();
                let failure = Error::failed(format!("ran out of time after {seconds} s; allow more with `--timeout`"));
                self.hang_up(failure.clone());
                Err(failure)
            }
        }
    }

    /// Finds out why a pipe has failed.
    fn explain(&mut self, error: &io::Error) -> Error {
        let broken = Error::failed(format!("cannot talk to the engine: {error}"));
        let peer_has_gone = matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe);
        let failure = match self.hang_up(broken.clone()).filter(|_| peer_has_gone) {
            Some(Ending::OutOfMemory) => {
                let cap = HumanBytes(self.allowance.memory_bytes);
                Error::failed(format!("ran out of memory at the cap of {cap}; allow more with `--memory`"))
            }
            Some(Ending::Fault(words)) => Error::failed(words),
            None => broken,
        };
        self.state = Err(failure.clone());
        failure
    }

    /// Closes the pipes and waits for the peer. Later calls fail with `reason`.
    fn hang_up(&mut self, reason: Error) -> Option<Ending> {
        let Connected { frames, peer } = std::mem::replace(&mut self.state, Err(reason)).ok()?;
        drop(frames);
        Some(peer.ending())
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.hang_up(Error::failed("the session has ended"));
    }
}

/// Runs `exchange`, and stops the peer if that takes longer than `time`. Then the result is `None`.
fn within<T>(time: Duration, peer: &mut dyn Peer, exchange: impl FnOnce() -> T) -> Option<T> {
    const REPEAT_EVERY: Duration = Duration::from_millis(50);
    let (finished, waiting) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let watchdog = scope.spawn(move || {
            let mut stopped = false;
            while waiting.recv_timeout(if stopped { REPEAT_EVERY } else { time }) == Err(RecvTimeoutError::Timeout) {
                peer.stop();
                stopped = true;
            }
            stopped
        });
        let answer = exchange();
        drop(finished);
        matches!(watchdog.join(), Ok(false)).then_some(answer)
    })
}
