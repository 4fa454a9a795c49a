//! Rules as the tasks of a cluster. The cluster, such as Flink, moves bytes between the tasks, tells them of watermarks
//! and keeps their state. This crate decides all the rest, and does no I/O.
//!
//! ```text
//! events ─ Intake ─┬─ packets ─ Worker of stage 1 ─┬─ rows
//!                  │                               └─ packets ─ Worker of stage 3 ─ rows
//!                  └─ packets ─ Worker of stage 2 ─── rows
//! ```
//!
//! A [`Job`] is cut into *stages*, each of which runs in some number of *tasks*. Keys are hashed into a fixed number of
//! *key groups*, and each task has a range of those. An [`Intake`] numbers the events, and sends each task its share of
//! a batch as one *packet*, so the cluster pays nothing for each event. A [`Worker`] holds the rows of its packets until
//! a watermark passes them, runs them in order, and saves its state by key group, so that any number of tasks can go on
//! from it.

mod engines;
mod exchange;
mod intake;
mod job;
mod key_groups;
mod packet;
mod pending;
mod results;
mod saved;
mod tables;
pub mod wire;
mod worker;

pub use eddyline_engine::Error;
pub use eddyline_lang::plan::section::Distribution;
pub use exchange::{Post, Receivers};
pub use intake::Intake;
pub use job::{Job, Stage};
pub use key_groups::KeyGroups;
pub use results::{Merge, ResultFrame};
pub use worker::Worker;
