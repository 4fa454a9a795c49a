//! What the snapshot and the journal hold. A change to any of these types is a new version of the format.

use eddyline_driver::{Checkpoint, Round};
use eddyline_lang::Options;
use serde::{Deserialize, Serialize};

use crate::identity::Identity;
use crate::record::Recorded;
use crate::sinks::SinkRecords;
use crate::sources::Position;

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub identity: Identity,
    pub rules: String,
    pub options: Options,
    pub driver: Checkpoint,
    pub position: Position,
    pub recorded: Option<Recorded>,
    pub sinks: SinkRecords,
}

/// One entry of the journal.
#[derive(Serialize, Deserialize)]
pub struct Commit {
    pub round: Round<'static>,
    /// Of the fingerprints, only the new ones.
    pub position: Position,
    pub recorded: Option<Recorded>,
}
