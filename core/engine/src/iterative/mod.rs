//! The iterative strategy: it keeps the events and recomputes each result from them, the way the language defines it.
//!
//! It is the reference that the reactive strategy is tested against, so each operator follows its definition closely. It
//! is also what the benchmarks compare the reactive strategy with, so its scans are loops over typed columns.
//!
//! Explanations ask it too: `shadow` says when each row left a window, and `pattern::attempt` where a match fell short.

mod held;
mod join;
mod pattern;
mod shadow;
mod store;
mod window;

pub(crate) use join::Join;
pub(crate) use pattern::Pattern;
pub use pattern::{Event, attempt, used_up};
pub use shadow::{Moment, ShadowWindow};
pub(crate) use store::Scanned;
pub(crate) use window::Window;
