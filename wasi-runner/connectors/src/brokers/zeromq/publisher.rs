//! Sends on a PUB or a PUSH socket. Sinks with one endpoint share one socket, since only one can bind it.
//!
//! PUB is an XPUB, which is the same to its peers but tells who subscribes. While no one does, publishing fails, so
//! that the caller keeps its messages where a plain PUB would drop them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use zmq::SocketType;

use super::socket::Socket;
use crate::Error;
use crate::brokers::address::Address;
use crate::brokers::fault::Fault;
use crate::brokers::options::ZmqOptions;
use crate::brokers::publisher::{Outgoing, Publisher};
use crate::sink::{Outcome, SendError};

/// How long a message waits for a subscriber to join, or for a peer to have room.
const SUBSCRIBER_TIMEOUT: Duration = Duration::from_secs(1);
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

const NO_PEER: &str = "no peer takes messages";

static SOCKETS: Mutex<Vec<Weak<Mutex<SharedSocket>>>> = Mutex::new(Vec::new());

pub fn publisher(address: &Address, options: &ZmqOptions) -> Result<Box<dyn Publisher>, Error> {
    let kind = match options.socket {
        None | Some(zmq::PUB) => zmq::XPUB,
        Some(zmq::PUSH) => zmq::PUSH,
        Some(_) => return Err(Error::invalid("a sink's `socket` is pub or push")),
    };
    let binds = options.binds(&address.host, true)?;
    let mut sockets = lock(&SOCKETS);
    sockets.retain(|socket| socket.strong_count() > 0);
    let shared = sockets.iter().filter_map(Weak::upgrade).find(|socket| {
        let other = lock(socket);
        (other.address.place(), &other.address.user, other.kind, other.binds)
            == (address.place(), &address.user, kind, binds)
    });
    let socket = match shared {
        Some(socket) => socket,
        None => {
            let socket =
                SharedSocket::open(address, kind, binds).map_err(|fault| Error::failed(fault.into_reason()))?;
            let socket = Arc::new(Mutex::new(socket));
            sockets.push(Arc::downgrade(&socket));
            socket
        }
    };
    Ok(Box::new(ZmqPublisher { topic: address.topic.clone(), socket }))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct ZmqPublisher {
    topic: String,
    socket: Arc<Mutex<SharedSocket>>,
}

impl ZmqPublisher {
    fn send(&self, messages: &[Outgoing<'_>], outcomes: &mut [Outcome]) -> Result<(), Fault> {
        let (start, pushes) = (Instant::now(), lock(&self.socket).kind == zmq::PUSH);
        let (timeout, reason) =
            if pushes { (SEND_TIMEOUT, NO_PEER) } else { (SUBSCRIBER_TIMEOUT, "no one subscribes") };
        while !lock(&self.socket).has_receiver(&self.topic)? {
            if start.elapsed() > timeout {
                return Err(Fault::down(reason));
            }
            thread::sleep(Duration::from_millis(2));
        }
        let socket = lock(&self.socket);
        for (message, outcome) in messages.iter().zip(outcomes) {
            socket.send(&self.topic, message.payload)?;
            *outcome = Outcome::Accepted;
        }
        Ok(())
    }
}

impl Publisher for ZmqPublisher {
    fn publish(&mut self, messages: &[Outgoing<'_>], outcomes: &mut [Outcome]) -> Result<(), SendError> {
        Ok(self.send(messages, outcomes)?)
    }
}

struct SharedSocket {
    address: Address,
    kind: SocketType,
    binds: bool,
    socket: Socket,
    /// The prefixes that someone subscribes to.
    prefixes: BTreeSet<Vec<u8>>,
}

impl SharedSocket {
    fn open(address: &Address, kind: SocketType, binds: bool) -> Result<SharedSocket, Fault> {
        let socket = Socket::open(address, kind, binds)?;
        socket.inner.set_sndtimeo(SEND_TIMEOUT.as_millis() as i32)?;
        Ok(SharedSocket { address: address.clone(), kind, binds, socket, prefixes: BTreeSet::new() })
    }

    /// Catches up with the peers, and says whether a message on `topic` would go to one.
    fn has_receiver(&mut self, topic: &str) -> Result<bool, Fault> {
        if let Some(fault) = self.lost_peer() {
            self.socket.inner.set_linger(0)?;
            *self = SharedSocket::open(&self.address, self.kind, self.binds)?;
            if matches!(fault, Fault::Refused(_)) {
                return Err(fault);
            }
        }
        if self.kind == zmq::PUSH {
            return Ok(self.socket.inner.get_events().is_ok_and(|events| events.contains(zmq::POLLOUT)));
        }
        while let Ok(frame) = self.socket.inner.recv_bytes(zmq::DONTWAIT) {
            match frame.split_first() {
                Some((1, prefix)) => self.prefixes.insert(prefix.to_vec()),
                Some((0, prefix)) => self.prefixes.remove(prefix),
                _ => false,
            };
        }
        Ok(self.prefixes.iter().any(|prefix| topic.is_empty() || topic.as_bytes().starts_with(prefix)))
    }

    /// Why the peer has gone, unless it has joined again since. A refusal is followed by a plain disconnection.
    fn lost_peer(&self) -> Option<Fault> {
        std::iter::from_fn(|| self.socket.peer_event())
            .fold(None, |earlier, event| event.err().map(|now| earlier.unwrap_or(now)))
    }

    /// Once a message's first frame is taken, so is the rest.
    fn send(&self, topic: &str, payload: &[u8]) -> Result<(), Fault> {
        let frames = [(!topic.is_empty()).then_some((topic.as_bytes(), zmq::SNDMORE)), Some((payload, 0))];
        frames.into_iter().flatten().try_for_each(|(frame, flags)| {
            loop {
                match self.socket.inner.send(frame, flags) {
                    Err(zmq::Error::EINTR) => {}
                    Err(zmq::Error::EAGAIN) => return Err(Fault::down(NO_PEER)),
                    sent => return Ok(sent?),
                }
            }
        })
    }
}
