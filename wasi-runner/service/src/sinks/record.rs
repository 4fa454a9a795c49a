//! What a snapshot stores of a sink. It is part of the format of a state folder.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SinkRecord {
    /// Names its queue's files.
    pub(super) number: u32,
    pub(super) stream: Option<String>,
    /// See [`eddyline_connectors::Target::key`].
    pub(super) key: u64,
    pub(super) name: String,
    /// False if no `--to` names it any more, and its queue is only kept.
    pub(super) active: bool,
    /// The number of the last row that its queue had synced.
    pub(super) queued: u64,
}
