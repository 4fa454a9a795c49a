//! The databases that this process has open for writing.
//!
//! SQLite guards a database with POSIX locks, and a process loses all its locks on a file when it closes any descriptor
//! of it. Other programs then take the database for unused and delete its log, which loses rows or corrupts it. So a
//! file that is held must be opened by nothing but SQLite, not even to read its first bytes.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A file, by whatever name: its device and its inode.
type FileId = (u64, u64);

static HELD: Mutex<Vec<FileId>> = Mutex::new(Vec::new());

/// Marks a file as held, until it is dropped.
pub struct Held(Option<FileId>);

impl Held {
    pub fn of(path: &Path) -> Held {
        let id = id_of(path);
        held().extend(id);
        Held(id)
    }

    /// False once the file has been deleted or replaced. What is written to it then is lost.
    pub fn is_at(&self, path: &Path) -> bool {
        self.0 == id_of(path)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut held = held();
        if let Some(place) = held.iter().position(|&id| Some(id) == self.0) {
            held.swap_remove(place);
        }
    }
}

pub fn is_held(path: &Path) -> bool {
    id_of(path).is_some_and(|id| held().contains(&id))
}

fn held() -> MutexGuard<'static, Vec<FileId>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(unix)]
fn id_of(path: &Path) -> Option<FileId> {
    use std::os::unix::fs::MetadataExt;
    std::fs::metadata(path).ok().map(|found| (found.dev(), found.ino()))
}

/// Windows ties a lock to its handle, and lets no one delete an open database.
#[cfg(not(unix))]
fn id_of(_: &Path) -> Option<FileId> {
    None
}
