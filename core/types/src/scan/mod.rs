//! Finds values in text without copying them. The readers of files and messages and `Engine::push_event` all turn JSON
//! into values here, so an event has the same types however it arrives.

mod cell;
pub mod json;

pub use cell::{Cell, Kind, bits_of, find_any};
