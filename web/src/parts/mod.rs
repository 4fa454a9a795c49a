//! Pieces that are on every view, or that several share.

mod chart;
mod header;
mod icon;
mod prose;
mod share;
mod table;
mod transport;
mod zoom;

pub use chart::ChartView;
pub use header::{Header, ThemeButton};
pub use icon::Icon;
pub use prose::prose;
pub use table::{Listed, Tables, table, table_asking};
pub use transport::Transport;
pub use zoom::Zoom;
