//! Where the core runs: in this process, in the WASI guest under wasmtime, or in a child process.
//!
//! A command holds a [`Session`] and does not care which.

mod backend;
mod cache;
mod child;
mod error;
mod guest;
mod remote;
mod sandbox;

use std::fmt;
use std::time::{Duration, Instant};

use eddyline_lab::protocol::{Client, Link, Reply, Request, Server};

pub use backend::backend;
pub use child::serve_parent;
pub use error::Error;
pub use guest::{Guest, Instruments, WASM};
use remote::Remote;

/// The version of the compiler that built this program and its guest.
pub const RUSTC: &str = env!("EDDYLINE_RUSTC");

/// The version of the built-in wasmtime. That crate does not tell it, but it is always that of `wasmtime-environ`.
pub const WASMTIME: &str = wasmtime_environ::VERSION;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runtime {
    /// WebAssembly, sandboxed by the built-in wasmtime
    Wasi,
    /// Machine code
    Native,
}

impl Runtime {
    pub fn named(name: &str) -> Option<Runtime> {
        [Runtime::Wasi, Runtime::Native].into_iter().find(|runtime| runtime.to_string().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Runtime::Wasi => "wasi",
            Runtime::Native => "native",
        })
    }
}

/// What a session outside this process's own memory may use.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub memory_bytes: u64,
    /// The time that its answers may take, in all.
    pub time: Option<Duration>,
}

impl Allowance {
    pub const DEFAULT_MEMORY_BYTES: u64 = 2 << 30;
}

/// A conversation with the core.
pub type Session = Client<Core>;

/// The core at the other end of a [`Session`].
pub enum Core {
    Here(Box<Server>),
    Remote(Remote),
}

impl Link for Core {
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

/// A native session in a process of its own, which can run out of time or memory and leave this one standing.
pub fn in_child(allowance: Allowance) -> Result<Session, Error> {
    Ok(Client::new(Core::Remote(child::start(allowance)?)))
}

/// A session with a new instance of the guest.
pub fn in_guest(guest: &Guest, allowance: Allowance) -> Result<Session, Error> {
    Ok(Client::new(Core::Remote(guest.start(allowance)?)))
}

fn native_server() -> Server {
    let start = Instant::now();
    Server::new(Box::new(move || start.elapsed().as_nanos() as u64))
}
