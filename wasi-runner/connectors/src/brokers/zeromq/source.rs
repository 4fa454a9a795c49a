//! Receives on a SUB or a PULL socket.

use std::thread;
use std::time::Duration;

use zmq::SocketType;

use super::socket::Socket;
use crate::Error;
use crate::brokers::address::Address;
use crate::brokers::fault::Fault;
use crate::brokers::message::{Delivery, MAX_PAYLOAD_BYTES, Message, SkipReason};
use crate::brokers::options::ZmqOptions;
use crate::brokers::subscription::Retry;
use crate::brokers::subscription::{Control, Handler, Subscription};

/// How often a quiet source looks whether it has been closed.
const POLL: Duration = Duration::from_millis(100);

/// The most messages that are handed on together.
const BATCH: usize = 64;

pub fn subscribe(address: &Address, options: &ZmqOptions, handler: Handler) -> Result<Subscription, Error> {
    let (kind, binds) = options.of_source(&address.host)?;
    let mut source =
        Source { address: address.clone(), kind, binds, handler, retry: Retry::default(), has_been_up: false };
    let first = Socket::open(address, kind, binds).map_err(|fault| Error::failed(fault.into_reason()))?;
    Subscription::unacknowledged(kind == zmq::SUB, move |control| source.run(first, control))
}

struct Source {
    address: Address,
    kind: SocketType,
    binds: bool,
    handler: Handler,
    retry: Retry,
    has_been_up: bool,
}

impl Source {
    fn run(&mut self, first: Socket, control: &Control) {
        let mut socket = Ok(first);
        while let Err(fault) = socket.and_then(|socket| self.serve(&socket, control)) {
            let (event, pause) = self.retry.after(fault);
            if !self.pass_on(event.into_iter().collect(), control) {
                return;
            }
            thread::sleep(pause);
            socket = Socket::open(&self.address, self.kind, self.binds);
        }
    }

    /// `Ok` when no more is wanted.
    fn serve(&mut self, socket: &Socket, control: &Control) -> Result<(), Fault> {
        let mut event = self.binds.then_some(Ok(()));
        while !control.is_closed() {
            if event == Some(Ok(())) {
                self.retry = Retry::default();
                let has_missed = std::mem::replace(&mut self.has_been_up, true) && self.kind == zmq::SUB;
                let loss = has_missed.then(|| Delivery::Loss("what was published meanwhile is lost".into()));
                if !self.pass_on([Delivery::Up].into_iter().chain(loss).collect(), control) {
                    break;
                }
            }
            // What a peer sent before it left can still be read.
            while let batch = self.receive(socket, control)?
                && !batch.is_empty()
            {
                if !self.pass_on(batch, control) {
                    return Ok(());
                }
            }
            event.unwrap_or(Ok(()))?;
            let sockets = [Some(&socket.inner), socket.monitor.as_ref()].into_iter().flatten();
            let mut sockets: Vec<_> = sockets.map(|one| one.as_poll_item(zmq::POLLIN)).collect();
            // A signal cuts the wait short, which does no harm.
            let _ = zmq::poll(&mut sockets, POLL.as_millis() as i64);
            event = socket.peer_event();
        }
        Ok(())
    }

    fn receive(&self, socket: &Socket, control: &Control) -> Result<Vec<Delivery>, Fault> {
        while (control.is_paused() || control.is_held_back()) && !control.is_closed() {
            // A socket takes a new peer on only when it is used.
            let _ = socket.inner.get_events();
            thread::sleep(POLL / 100);
        }
        let messages = std::iter::from_fn(|| receive(&socket.inner).transpose()).take(BATCH);
        messages.map(|frames| Ok(Delivery::Message(message(frames?, &self.address.topic)))).collect()
    }

    fn pass_on(&mut self, deliveries: Vec<Delivery>, control: &Control) -> bool {
        !control.is_closed() && (self.handler)(deliveries, control)
    }
}

fn receive(socket: &zmq::Socket) -> Result<Option<Vec<Vec<u8>>>, Fault> {
    match socket.recv_multipart(zmq::DONTWAIT) {
        Err(zmq::Error::EAGAIN | zmq::Error::EINTR) => Ok(None),
        received => Ok(Some(received?)),
    }
}

/// Of several frames, the first is the topic and the last the payload. A lone frame that starts with the URL's topic
/// is `TOPIC PAYLOAD`, and any other is all payload.
fn message(mut frames: Vec<Vec<u8>>, prefix: &str) -> Message {
    let mut payload = frames.pop().unwrap_or_default();
    let topic = match frames.first() {
        Some(topic) => String::from_utf8_lossy(topic).into_owned(),
        None if !prefix.is_empty() && payload.starts_with(prefix.as_bytes()) => {
            let stem = prefix.trim_end_matches(' ').len();
            let end = payload[stem..].iter().position(|byte| b" {".contains(byte)).map_or(stem, |more| stem + more);
            let topic = String::from_utf8_lossy(&payload[..end]).into_owned();
            payload.drain(..end + usize::from(payload.get(end) == Some(&b' ')));
            topic
        }
        None => prefix.to_owned(),
    };
    match payload.len() {
        ..=MAX_PAYLOAD_BYTES => Message { topic, payload, ..Message::default() },
        bytes => Message { topic, skip: Some(SkipReason::TooLarge(bytes as u64)), ..Message::default() },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_topic_is_found_in_each_usual_framing() {
        for (frames, prefix, want) in [
            (&["s/1", "20"][..], "s", ("s/1", "20")),
            (&["s/1", "sender", "20"], "", ("s/1", "20")),
            (&["s/1 {\"a\": 1}"], "s", ("s/1", "{\"a\": 1}")),
            (&["s/1{\"a\": 1}"], "s", ("s/1", "{\"a\": 1}")),
            (&["s 20"], "s ", ("s", "20")),
            (&["s20"], "s", ("s", "20")),
            (&["{\"a\": 1}"], "", ("", "{\"a\": 1}")),
            (&["20"], "s", ("s", "20")),
        ] {
            let frames = frames.iter().map(|frame| frame.as_bytes().to_vec()).collect();
            let message = message(frames, prefix);
            assert_eq!((&*message.topic, str::from_utf8(&message.payload).unwrap()), want);
        }
    }
}
