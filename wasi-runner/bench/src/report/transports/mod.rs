//! The results of the transport experiment as text for a terminal, HTML, JSON and CSV.

mod files;
mod html;
mod tables;

pub use files::{csv, json};
pub use html::html;
pub use tables::text;
