//! What a snapshot stores of the sinks. It is part of the format of a state folder.

use eddyline_formats::RunIds;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SinkRecords {
    pub(super) sinks: Vec<SinkRecord>,
    pub(super) ids: RunIds,
    pub(super) has_corrected: bool,
    /// The numbers of the sinks that have yet to be told which alerts were firing when they were added.
    pub(super) uninformed: Vec<u32>,
}

impl SinkRecords {
    /// For a run whose rows have all had ids that start with `run`, and none has been a correction.
    pub fn new(run: u64, sinks: Vec<SinkRecord>) -> SinkRecords {
        SinkRecords { sinks, ids: RunIds::new(run), has_corrected: false, uninformed: Vec::new() }
    }
}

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
