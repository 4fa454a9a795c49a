//! Pieces that are on every view, or that several share.

mod chart;
mod header;
mod icon;
mod share;
mod table;
mod transport;

pub use chart::ChartView;
pub use header::Header;
pub use icon::Icon;
pub use table::{Listed, table};
pub use transport::Transport;
