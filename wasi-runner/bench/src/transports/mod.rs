//! The transport experiment: a feeder sends messages through a broker to archivers, or to the engine.
//!
//! [`Benchmark`] is the way in. It runs trials (`trial`) of each [`Transport`] at each of the [`points`]. The consumers
//! are `archiver` and `network`. `paper` sets the `results` beside those of the published experiment.

mod archiver;
mod network;
pub(crate) mod paper;
mod points;
pub(crate) mod results;
mod route;
mod run;
mod trial;

pub use points::points;
pub use results::{Point, Report};
pub use route::Transport;
pub use run::{Benchmark, Settings};
