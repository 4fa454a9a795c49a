//! Starts a session with the core, in any of the three places.

use eddyline_lab::protocol::{Client, Reply, Request, Server, Transport};

use super::child::{self, native_server};
use super::guest::Guest;
use super::remote::Remote;
use super::runtime::Allowance;
use crate::Error;

/// A conversation with the core.
pub type Session = Client<Core>;

/// The core at the other end of a [`Session`].
pub enum Core {
    Here(Box<Server>),
    Remote(Remote),
}

impl Transport for Core {
    type Error = Error;

    fn call(&mut self, request: Request<'_>) -> Result<Reply<'_>, Error> {
        match self {
            Core::Here(server) => Ok(server.serve(request)?),
            Core::Remote(remote) => remote.call(&request),
        }
    }
}

/// A native session in this process. Nothing is copied or serialised.
pub fn in_process() -> Session {
    Client::new(Core::Here(Box::new(native_server())))
}

/// A native session in a process of its own, which can run out of time or memory without harming this one.
///
/// The child is this same program, run as `PROGRAM worker MEMORY_BYTES`, which must call [`crate::serve_parent`].
pub fn in_child(allowance: Allowance) -> Result<Session, Error> {
    Ok(Client::new(Core::Remote(child::start(allowance)?)))
}

/// A session with a new instance of the guest.
pub fn in_guest(guest: &Guest, allowance: Allowance) -> Result<Session, Error> {
    Ok(Client::new(Core::Remote(guest.start(allowance)?)))
}
