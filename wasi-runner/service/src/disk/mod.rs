//! The append-only files of a state folder: the journal and the queues.
//!
//! This module is public only so that `benches/disk.rs` can measure them against SQLite.

mod folder;
pub(crate) mod frames;
mod journal;
pub(crate) mod large_frame;
mod mark;
mod queue;

pub(crate) use folder::sync_folder;
pub use journal::Journal;
pub(crate) use mark::Mark;
pub(crate) use queue::QUEUE_PREFIX;
pub use queue::{Item, Queue, Waiting};
