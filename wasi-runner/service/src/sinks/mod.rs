//! Where `--to` sends rows. Each sink has a queue on disk and a thread, so one that is down holds up no other.
//!
//! ```text
//! run loop ─ Sinks ─ Queue ─ Worker ─ Sender ─ dyn Sink
//! ```
//!
//! [`Sinks`] adds a round's rows to the queues once the round is committed. Each sink's worker thread reads its queue,
//! and its [`Sender`] decides what to try next. [`Backpressure`] holds the input back when the queues are too large.
//! The kinds of sink are in `eddyline-connectors`, and nothing here depends on them.

mod backpressure;
mod record;
mod refresh;
mod sender;
mod set;
mod status;
#[cfg(all(test, unix))]
mod tests;
mod worker;

pub use backpressure::Backpressure;
pub use record::{SinkRecord, SinkRecords};
pub use sender::{Retry, Sender};
pub use set::Sinks;
pub use status::SinkStatus;
