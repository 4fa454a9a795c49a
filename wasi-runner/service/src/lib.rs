//! `eddyline run` as a library: the loop that takes events from files or brokers through the driver, to printed rows
//! and sinks, and that keeps its state on disk.
//!
//! ```text
//! source ─ rounds ─ driver ─ rows ─┬─ printed
//!    │        │        │           └─ sinks: queue ─ thread ─ broker, webhook or SQLite
//!  spool   journal  recording
//! ```
//!
//! A [`Config`] is opened to a [`Run`], which is then served. `service.rs` has the order of a round, `recovery.rs` what
//! happens after a crash, and `threads.rs` is `--jobs`. Warnings and news go to the [`log`] crate.

mod config;
mod console;
mod control;
pub mod disk;
mod error;
mod identity;
mod in_order;
mod input;
mod layout;
mod load;
mod metrics;
mod news;
mod read_ahead;
mod record;
mod recovery;
mod rejects;
mod reload;
mod runtime;
mod service;
mod sinks;
mod sources;
mod start;
mod state;
mod status;
mod store;
mod system;
mod threads;
mod watch;

pub use config::Config;
pub use console::TOKEN_VARIABLE as CONSOLE_TOKEN_VARIABLE;
pub use control::{Control, StatusLine};
pub use eddyline_driver::Retention;
pub use error::Error;
pub use load::{Load, Pace};
pub use runtime::{Launch, Runtime};
pub use service::Ending;
pub use sinks::SinkStatus;
pub use sources::Skipped;
pub use start::Run;
pub use status::Status;

type Driver = eddyline_driver::Driver<Box<dyn eddyline_driver::Backend>>;
