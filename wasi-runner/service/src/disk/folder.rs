//! Syncing a folder.

use std::fs::File;
use std::io;
use std::path::Path;

/// Makes the creation and renaming of files durable. Only Unix has this call, and only Unix needs it.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
