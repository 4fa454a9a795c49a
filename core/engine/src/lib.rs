//! Runs a plan over events in time order, in either strategy; saves and restores its state; and explains its rows.

mod aggregate;
mod engine;
mod error;
pub mod explain;
mod iterative;
mod operator;
mod reactive;
mod state;
mod strategy;

use eddyline_snapshot as snapshot;

pub use engine::{Engine, KeyState, QueryStats, Split, Stats};
pub use error::Error;
pub use strategy::Strategy;
