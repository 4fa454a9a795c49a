//! Where the core runs: in this process, in the WASI guest under wasmtime, or in a child process.
//!
//! A command holds a [`Session`] and does not care which.

mod backend;
mod cache;
mod child;
mod error;
mod guest;
mod remote;
mod runtime;
mod sandbox;
mod session;

pub use backend::backend;
pub use child::serve_parent;
pub use error::Error;
pub use guest::{Guest, Instruments, WASM};
pub use runtime::{Allowance, Runtime};
pub use session::{Core, Session, in_child, in_guest, in_process};

/// The version of the compiler that built this program and its guest.
pub const RUSTC: &str = env!("EDDYLINE_RUSTC");

/// The version of the built-in wasmtime. That crate does not tell it, but it is always that of `wasmtime-environ`.
pub const WASMTIME: &str = wasmtime_environ::VERSION;
