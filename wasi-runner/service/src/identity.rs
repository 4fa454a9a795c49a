//! What tells one run from another. It is part of the format of a state folder.

use serde::{Deserialize, Serialize};

/// Whose state it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    /// Drawn when the folder is first used. It seeds the checksums, and names the sessions at brokers.
    pub session: u64,
    /// What the rows' ids start with. For files it is a hash of all that decides the rows. For other input each
    /// process draws its own, since a folder that is restored from a backup gives the same numbers to other rows.
    pub run: u64,
    pub kind: SourceKind,
    /// The name of the rules' file, without its folder.
    pub rules_name: String,
}

impl Identity {
    /// What the ids started with when the folder was first used.
    pub fn first_run(&self) -> u64 {
        if self.kind == SourceKind::Files { self.run } else { self.session }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SourceKind {
    Brokers,
    Pipe,
    Files,
}
