//! A search that its caller advances a step at a time, so that it needs neither a thread nor a clock.
//!
//! The searches are `async` functions, used as coroutines. They wait for nothing: [`Pace::worked`] suspends one when it
//! has done a step's worth, and [`Search::step`] resumes it.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

use crate::Error;

/// The work of one step, in units of about a nanosecond.
const STEP_WORK: usize = 4_000_000;
const PROGRESS_STEPS: f64 = 10_000.0;

/// A search in progress. Call [`Search::step`] for as long as you like, and then [`Search::finish`]. Dropping it cancels
/// it. The result does not depend on when the steps are made.
#[must_use = "a search does nothing until it is stepped"]
pub struct Search<T> {
    pace: Arc<Pace>,
    work: Pin<Box<dyn Future<Output = Result<T, Error>> + Send>>,
    result: Option<Result<T, Error>>,
}

impl<T> Search<T> {
    pub(crate) fn new<F>(start: impl FnOnce(Arc<Pace>) -> F) -> Search<T>
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let pace = Arc::new(Pace::default());
        Search { work: Box::pin(start(pace.clone())), pace, result: None }
    }

    /// Does some milliseconds of work. True while there is more to do.
    pub fn step(&mut self) -> bool {
        if self.result.is_none()
            && let Poll::Ready(result) = self.work.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        {
            self.result = Some(result);
        }
        self.result.is_none()
    }

    /// How far it has come, from 0 to 1. It never falls.
    pub fn progress(&self) -> f64 {
        if self.result.is_some() { 1.0 } else { self.pace.progress.load(Relaxed) as f64 / PROGRESS_STEPS }
    }

    /// The result. If there was more to do, it is the best so far, for which the engine runs a few more times.
    pub fn finish(mut self) -> Result<T, Error> {
        self.pace.stopped.store(true, Relaxed);
        loop {
            self.step();
            if let Some(result) = self.result {
                return result;
            }
        }
    }

    /// Searches to the end.
    pub fn run(mut self) -> Result<T, Error> {
        while self.step() {}
        self.finish()
    }
}

impl<T> std::fmt::Debug for Search<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Search").field("progress", &self.progress()).finish_non_exhaustive()
    }
}

/// What a search shares with its caller.
#[derive(Default)]
pub(crate) struct Pace {
    work: AtomicUsize,
    progress: AtomicUsize,
    stopped: AtomicBool,
}

impl Pace {
    /// Counts some work, and ends the step if that makes enough.
    pub async fn worked(&self, amount: usize) {
        let done = self.work.load(Relaxed).saturating_add(amount);
        let mut is_due = done >= STEP_WORK;
        self.work.store(if is_due { 0 } else { done }, Relaxed);
        std::future::poll_fn(|_| if std::mem::take(&mut is_due) { Poll::Pending } else { Poll::Ready(()) }).await;
    }

    pub fn reached(&self, progress: f64) {
        self.progress.fetch_max((progress.min(1.0) * PROGRESS_STEPS) as usize, Relaxed);
    }

    /// Whether the caller wants the best so far.
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }
}
