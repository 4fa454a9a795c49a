//! Runs an [`Experiment`](crate::experiment::Experiment) in virtual time, and measures the strategies on it.
//!
//! A [`Setup`] is an experiment compiled and read. A [`Player`] runs it step by step, closing the loop between the
//! rules and the network. A [`Trace`] is the inputs of one such run; only its replays are timed, by a clock that the
//! caller passes in.

mod charts;
mod explain;
mod feed;
mod generator;
mod inline;
mod monitor;
mod network;
mod player;
mod random;
mod response;
mod run;
mod setup;
mod trace;

pub use charts::Point;
pub use explain::explain;
pub use monitor::Ticket;
pub use player::{Player, Status, Step};
pub(crate) use response::Queue;
pub use response::{Latency, Response};
pub use setup::Setup;
pub use trace::{DEFAULT_BUDGET, Lane, MIN_SAMPLE_NS, Profile, Trace, Trial, Work};

pub use crate::experiment::knobs::ParameterInfo;

/// A monotonic clock, in nanoseconds. One that counts fuel instead makes every time a cost in fuel.
pub type Clock<'a> = &'a mut dyn FnMut() -> u64;
