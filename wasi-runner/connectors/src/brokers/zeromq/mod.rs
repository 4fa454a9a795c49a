//! ZeroMQ over TCP. There is no broker and no acknowledgement, so a message arrives at most once.
//!
//! A message is two frames, the topic and the payload, or the payload alone.

mod sink;
mod socket;
mod source;

pub(super) use sink::publisher;
pub(super) use source::subscribe;
use zmq::SocketType;

use super::address::Query;
use super::{Address, Fault};
use crate::Error;

#[derive(Clone)]
pub(super) struct Options {
    socket: Option<SocketType>,
    binds: Option<bool>,
}

impl Options {
    pub fn take(query: &mut Query) -> Result<Options, Error> {
        let sockets = [("sub", zmq::SUB), ("pull", zmq::PULL), ("pub", zmq::PUB), ("push", zmq::PUSH)];
        let socket = query.choice("socket", &sockets)?;
        Ok(Options { socket, binds: query.choice("mode", &[("bind", true), ("connect", false)])? })
    }

    /// A source's kind of socket, and whether it binds.
    pub fn of_source(&self, address: &Address) -> Result<(SocketType, bool), Error> {
        match self.socket.unwrap_or(zmq::SUB) {
            kind @ (zmq::SUB | zmq::PULL) => Ok((kind, self.binds(address, false)?)),
            _ => Err(Error::invalid("a source's `socket` is sub or pull")),
        }
    }

    fn binds(&self, address: &Address, usually: bool) -> Result<bool, Error> {
        match (self.binds, address.host == "*") {
            (Some(false), true) => Err(Error::invalid("`*` is every interface, which only `mode=bind` can use")),
            (chosen, everywhere) => Ok(chosen.unwrap_or(usually || everywhere)),
        }
    }
}

impl From<zmq::Error> for Fault {
    fn from(error: zmq::Error) -> Fault {
        Fault::down(error)
    }
}
