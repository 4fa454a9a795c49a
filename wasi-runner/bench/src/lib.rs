//! The benchmarks behind `eddyline bench`, and their reports.
//!
//! - [`sweep`] measures experiments in each strategy and runtime, over a grid of parameters.
//! - [`transports`] measures the throughput and latency of ZeroMQ, AMQP, MQTT and Kafka.
//! - [`report`] turns the results of either into text.
//!
//! A *point* is one choice of the swept parameters. A *cell* is one row of the results: a point with a strategy and a
//! runtime, or with a transport. A *trial* is one timed run of a cell.
//!
//! Warnings go to the [`log`] crate, and [`Progress`] goes to a callback.

mod error;
mod machine;
mod progress;
pub mod report;
pub mod sweep;
pub mod transports;

pub use error::Error;
pub use progress::Progress;
