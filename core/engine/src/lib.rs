//! Runs a plan over events in time order, in either strategy; saves and restores its state; and explains its rows.

mod aggregate;
mod engine;
mod error;
pub mod explain;
mod iterative;
mod operator;
mod reactive;
mod snapshot;
mod state;
mod strategy;

pub use engine::{Engine, KeyState, QueryStats, Split, Stats};
pub use error::Error;
pub use strategy::Strategy;
