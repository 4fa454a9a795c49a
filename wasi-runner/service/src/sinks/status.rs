//! How each sink is doing.

use std::time::Instant;

use crate::disk::Waiting;
use crate::error::Error;

/// One sink, for the status line and the metrics.
#[derive(Clone)]
pub struct SinkStatus {
    pub name: String,
    pub stream: Option<String>,
    pub waiting: Waiting,
    pub health: Health,
}

/// A sink's counts and its current failure, since this process started.
#[derive(Clone, Default)]
pub struct Health {
    pub sent: u64,
    /// Those of the sent rows that it had already.
    pub known: u64,
    pub refused: u64,
    /// Since when it has been failing, and why.
    pub down: Option<(Instant, String)>,
    /// What ends the run, such as a disk that fails.
    pub failure: Option<Error>,
}
