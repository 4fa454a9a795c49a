//! Keeps a source connected, and passes its messages to a [`Handler`].
//!
//! Each source has a thread, which serves the connection and calls the handler. Some brokers let only a few messages
//! await acknowledgement, and a hop to another thread and back makes a burst overflow them. A handler that is full
//! holds the connection back: it then stops reading, but still sends keep-alives and acknowledgements.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc as blocking};
use std::time::Duration;
use std::{mem, thread};

use tokio::runtime::Builder;
use tokio::sync::mpsc;

use super::fault::Fault;
use super::message::{Delivery, Receipt};
use crate::Error;

/// How long closing waits for the last acknowledgements to reach the broker.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// Receives deliveries on the source's thread, and returns false to end them. No keep-alive is sent while it runs, so
/// it must not block: for backpressure it calls [`Control::hold_back`].
pub type Handler = Box<dyn FnMut(Vec<Delivery>, &Control) -> bool + Send>;

/// Dropping it closes it.
pub struct Subscription {
    control: Control,
    /// Disconnects once the connection has ended.
    ended: Mutex<blocking::Receiver<()>>,
    timeout: Duration,
}

/// A handle by which any thread can acknowledge messages and apply backpressure.
#[derive(Clone)]
pub struct Control(Arc<Shared>);

struct Shared {
    sender: mpsc::UnboundedSender<Request>,
    is_closed: AtomicBool,
    is_paused: AtomicBool,
    is_ahead: AtomicBool,
    is_held_back: AtomicBool,
    drops_when_behind: bool,
    window: AtomicUsize,
    /// `u64::MAX` while it is not known.
    lag: AtomicU64,
}

enum Request {
    Acknowledge(Vec<Receipt>),
    /// Only wakes the connection, which looks at the flags.
    Wake,
    Ask,
    Close,
}

impl Control {
    fn new(drops_when_behind: bool) -> (Control, mpsc::UnboundedReceiver<Request>) {
        let ((sender, requests), window) = (mpsc::unbounded_channel(), usize::MAX.into());
        let ((is_closed, is_paused, is_ahead, is_held_back), lag) = (Default::default(), u64::MAX.into());
        let shared = Shared { sender, is_closed, is_paused, is_ahead, is_held_back, drops_when_behind, window, lag };
        (Control(Arc::new(shared)), requests)
    }

    /// Takes receipts in the order of arrival, each once. One from an earlier connection is dropped, and its message
    /// comes again.
    pub fn acknowledge(&self, receipts: Vec<Receipt>) {
        if !receipts.is_empty() {
            let _ = self.0.sender.send(Request::Acknowledge(receipts));
        }
    }

    /// Asks the broker for a sign of life, which comes as [`Delivery::Alive`]. Only an address that
    /// [answers](super::Address::answers) gives one.
    pub fn ask(&self) {
        let _ = self.0.sender.send(Request::Ask);
    }

    /// Stops reading from the connection, or goes on.
    pub fn hold_back(&self, is_held_back: bool) {
        if self.0.is_held_back.swap(is_held_back, Ordering::Relaxed) != is_held_back {
            let _ = self.0.sender.send(Request::Wake);
        }
    }

    /// Asks that messages be left with the sender for now. A source that [drops them](Control::drops_when_behind) goes
    /// on.
    pub fn pause(&self, is_paused: bool) {
        if !self.0.drops_when_behind && self.0.is_paused.swap(is_paused, Ordering::Relaxed) != is_paused {
            let _ = self.0.sender.send(Request::Wake);
        }
    }

    /// Pauses it too, for as long as its messages would only wait for those of another source.
    pub fn set_ahead(&self, is_ahead: bool) {
        if self.0.is_ahead.swap(is_ahead, Ordering::Relaxed) != is_ahead {
            let _ = self.0.sender.send(Request::Wake);
        }
    }

    /// About how many messages wait at the broker, if that tells.
    pub fn lag(&self) -> Option<u64> {
        Some(self.0.lag.load(Ordering::Relaxed)).filter(|&lag| lag != u64::MAX)
    }

    /// Whether the sender keeps only a few messages for a handler that is behind, and drops the rest.
    pub fn drops_when_behind(&self) -> bool {
        self.0.drops_when_behind
    }

    /// How many messages such a sender lets go unacknowledged before it counts us as behind.
    pub fn window(&self) -> usize {
        self.0.window.load(Ordering::Relaxed)
    }

    pub(super) fn is_paused(&self) -> bool {
        self.0.is_paused.load(Ordering::Relaxed) || self.0.is_ahead.load(Ordering::Relaxed)
    }

    pub(super) fn is_held_back(&self) -> bool {
        self.0.is_held_back.load(Ordering::Relaxed)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.0.is_closed.load(Ordering::Relaxed)
    }
}

impl Subscription {
    pub(super) fn of<S: Source>(source: S, handler: Handler) -> Result<Subscription, Error> {
        let ((control, requests), (running, ended)) = (Control::new(S::DROPS_WHEN_BEHIND), blocking::channel());
        let (handler, pushed, retry) = (Some(handler), Vec::new(), Retry::default());
        let link = Link { handler, pushed, requests, control: control.clone(), connection: 0, retry, is_asked: false };
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::io("cannot start a source", error))?;
        spawn(move || {
            runtime.block_on(keep_connected(source, link));
            drop(running);
        })?;
        Ok(Subscription { control, ended: Mutex::new(ended), timeout: CLOSE_TIMEOUT })
    }

    /// For a source that acknowledges nothing. `serve` has a thread, and returns once the subscription is closed.
    pub(super) fn unacknowledged(
        drops_when_behind: bool,
        serve: impl FnOnce(&Control) + Send + 'static,
    ) -> Result<Subscription, Error> {
        let ((control, _), (running, ended)) = (Control::new(drops_when_behind), blocking::channel());
        let its_control = control.clone();
        spawn(move || {
            serve(&its_control);
            drop(running);
        })?;
        Ok(Subscription { control, ended: Mutex::new(ended), timeout: Duration::from_millis(500) })
    }

    pub fn control(&self) -> &Control {
        &self.control
    }

    /// Sends the acknowledgements given so far, and disconnects.
    pub fn close(self) {}
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.control.0.is_closed.store(true, Ordering::Relaxed);
        let _ = self.control.0.sender.send(Request::Close);
        if let Ok(ended) = self.ended.get_mut() {
            let _ = ended.recv_timeout(self.timeout);
        }
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let thread = thread::Builder::new().name("source".into()).spawn(work);
    thread.map(drop).map_err(|error| Error::io("cannot start a thread", error))
}

/// A protocol with acknowledgements.
pub(super) trait Source: Send + 'static {
    type Connection;

    /// See [`Control::drops_when_behind`].
    const DROPS_WHEN_BEHIND: bool;

    fn connect(&mut self) -> impl Future<Output = Result<Self::Connection, Fault>>;

    /// Passes messages to `link` until the connection fails, or until the subscription is closed, which is `Ok`.
    fn serve(&mut self, connection: Self::Connection, link: &mut Link) -> impl Future<Output = Result<(), Fault>>;
}

async fn keep_connected(mut source: impl Source, mut link: Link) {
    loop {
        link.connection += 1;
        let Some(connection) = link.unless_closed(source.connect()).await else { return };
        let fault = match connection {
            Ok(connection) => match source.serve(connection, &mut link).await {
                Ok(()) => return,
                Err(fault) => fault,
            },
            Err(fault) => fault,
        };
        let (news, pause) = link.retry.after(fault);
        link.pushed.extend(news);
        link.pass_on();
        if link.unless_closed(tokio::time::sleep(pause)).await.is_none() {
            return;
        }
    }
}

/// A connection's end of a subscription.
pub(super) struct Link {
    /// `None` once the handler wants no more.
    handler: Option<Handler>,
    pushed: Vec<Delivery>,
    requests: mpsc::UnboundedReceiver<Request>,
    control: Control,
    /// Counts the attempts to connect, from 1.
    connection: u64,
    retry: Retry,
    is_asked: bool,
}

pub(super) enum Instruction {
    /// The tags of messages from this connection.
    Acknowledge(Vec<u64>),
    /// The handler has room again, or has changed its mind about a pause.
    Resume,
    /// Something is to be sent that the broker answers.
    Ask,
    Close,
}

impl Link {
    pub fn receipt(&self, tag: u64) -> Receipt {
        Receipt { connection: self.connection, tag }
    }

    pub fn push(&mut self, delivery: Delivery) {
        self.pushed.push(delivery);
    }

    pub fn up(&mut self) {
        self.retry = Retry::default();
        self.push(Delivery::Up);
    }

    /// Notes a packet from the broker.
    pub fn heard(&mut self) {
        self.pushed.extend(mem::take(&mut self.is_asked).then_some(Delivery::Alive));
    }

    /// See [`Control::window`].
    pub fn set_window(&self, messages: u16) {
        self.control.0.window.store(messages.into(), Ordering::Relaxed);
    }

    /// See [`Control::lag`].
    pub fn set_lag(&self, messages: u64) {
        self.control.0.lag.store(messages, Ordering::Relaxed);
    }

    pub fn is_paused(&self) -> bool {
        self.control.is_paused()
    }

    /// Gives the handler what was pushed, and says whether the connection may read more.
    pub fn pass_on(&mut self) -> bool {
        let pushed = mem::take(&mut self.pushed);
        self.handler
            .take_if(|handler| self.control.is_closed() || !(pushed.is_empty() || handler(pushed, &self.control)));
        self.handler.is_some() && !self.control.is_held_back()
    }

    /// It is safe to cancel.
    pub async fn next(&mut self) -> Instruction {
        match self.requests.recv().await {
            Some(Request::Acknowledge(receipts)) => {
                let current = receipts.into_iter().filter(|receipt| receipt.connection == self.connection);
                Instruction::Acknowledge(current.map(|receipt| receipt.tag).collect())
            }
            Some(Request::Wake) => Instruction::Resume,
            Some(Request::Ask) => {
                self.is_asked = true;
                Instruction::Ask
            }
            Some(Request::Close) | None => Instruction::Close,
        }
    }

    async fn unless_closed<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let closed = async { while !matches!(self.requests.recv().await, Some(Request::Close) | None) {} };
        tokio::select! {
            done = work => Some(done),
            () = closed => None,
        }
    }
}

/// The pace of attempts to connect, and which of their failures are worth reporting.
#[derive(Default)]
pub(super) struct Retry {
    last: Option<Fault>,
    failures: u32,
}

impl Retry {
    /// What to tell the handler, if anything, and how long to wait.
    pub fn after(&mut self, fault: Fault) -> (Option<Delivery>, Duration) {
        self.failures = self.failures.saturating_add(1);
        let is_news = self.last.replace(fault.clone()).as_ref() != Some(&fault);
        let (delivery, longest_ms) = match fault {
            Fault::Down(reason) => (Delivery::Down(reason), 1000),
            Fault::Refused(reason) => (Delivery::Refused(reason), 3000),
        };
        (is_news.then_some(delivery), Duration::from_millis((u64::from(self.failures) * 200).min(longest_ms)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::brokers::timeouts::CONNECT_TIMEOUT;

    #[test]
    fn a_long_outage_is_told_once_and_an_attempt_starts_at_least_every_five_seconds() {
        let mut retry = Retry::default();
        let (news, pauses): (Vec<_>, Vec<_>) = (0..10_000).map(|_| retry.after(Fault::down("gone"))).unzip();
        assert_eq!(news.iter().flatten().count(), 1);
        assert!(pauses.iter().all(|&pause| !pause.is_zero() && pause + CONNECT_TIMEOUT < Duration::from_secs(5)));
        assert!(matches!(retry.after(Fault::Refused("no".into())), (Some(Delivery::Refused(_)), _)));
    }
}
