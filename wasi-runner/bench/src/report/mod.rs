//! Results as text. Each HTML report is one page that needs nothing else.
//!
//! The tables, JSON and CSV of a sweep are in [`eddyline_lab::results`], since the playground uses them too.

mod chart;
mod page;
mod plots;
pub mod sweep;
pub mod transports;
