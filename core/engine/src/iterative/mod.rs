//! The iterative strategy: it keeps the events and recomputes each result from them, the way the language defines it.
//!
//! It is the reference, so it is plain. It is also the opponent in a race, so its scans are loops over typed columns.

mod held;
mod join;
mod pattern;
mod store;
mod window;

pub(crate) use join::Join;
pub(crate) use pattern::{Pattern, attempt};
pub(crate) use store::Scanned;
pub(crate) use window::Window;
