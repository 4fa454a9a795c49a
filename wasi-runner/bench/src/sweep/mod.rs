//! Measures experiments in each strategy and runtime, at every point of their sweeps.
//!
//! [`Sweep`] is the way in. It expands the [`Settings`] to cells (`plan`), takes over the cells that an earlier run
//! finished (`journal`), and hands the rest to worker threads (`schedule`), which measure them (`runner`). It can then
//! compare the results with earlier ones (`baseline`).

mod baseline;
mod journal;
mod plan;
mod result_file;
mod run;
mod runner;
mod schedule;
mod settings;

pub use run::Sweep;
pub use settings::{Resume, Settings};
