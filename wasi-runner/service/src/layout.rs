//! The names of the files in a state folder, and what is said when one cannot be used.

use std::fs;
use std::path::Path;

use crate::error::Error;

pub const LOCK: &str = "lock";
pub const SNAPSHOT: &str = "snapshot";
pub const DRAFT: &str = "snapshot.new";
pub const JOURNAL: &str = "journal";
/// Takes the rounds while a snapshot is being written, and then the place of the journal.
pub const NEXT_JOURNAL: &str = "journal.new";
/// How many rounds are on the disk for certain, by which a journal that has lost its end shows.
pub const SYNCED: &str = "synced";
/// The same for the messages in the spool.
pub const SPOOLED: &str = "spooled";
/// Where rejects go, unless `--rejects` names a file.
pub const REJECTS: &str = "rejects.jsonl";

/// Why the state in a folder is not used. `reason` is such as "is damaged".
pub fn refusal(folder: &Path, reason: impl std::fmt::Display) -> Error {
    let folder = folder.display();
    Error::failed(format!("the state in {folder} {reason}. It is left as it is; to start afresh, name an empty folder"))
}

/// How much more of the disk a folder may need: a journal twice as large as the snapshot, and the next snapshot beside it.
pub fn growth(folder: &Path) -> u64 {
    fs::metadata(folder.join(SNAPSHOT)).map_or(0, |snapshot| 3 * snapshot.len())
}
