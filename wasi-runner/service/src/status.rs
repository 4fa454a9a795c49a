//! How a run is doing, for a status line, the metrics and the closing summary.

use eddyline_driver::Progress;

use crate::sinks::SinkStatus;
use crate::sources::Received;

/// The counts are those of this process.
pub struct Status {
    pub received: Received,
    pub progress: Progress,
    pub held: usize,
    pub counts: crate::news::Counts,
    pub sinks: Vec<SinkStatus>,
    pub reloads: u64,
    /// Whether the rules in the file were refused.
    pub is_behind: bool,
    pub held_back: bool,
}
