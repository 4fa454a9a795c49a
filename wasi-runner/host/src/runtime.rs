//! The runtimes, and the limits on a session.

use std::fmt;
use std::time::Duration;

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

/// The limits on a session in the guest or in a child process.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub memory_bytes: u64,
    /// The time that its answers may take, in all.
    pub time: Option<Duration>,
}

impl Allowance {
    pub const DEFAULT_MEMORY_BYTES: u64 = 2 << 30;
}
