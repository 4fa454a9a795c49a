//! The folder that a run's queues lie in: the state's, or else a temporary one.

use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use eddyline_connectors::output::private;
use tempfile::TempDir;

use super::layout;
use crate::error::Error;

/// Queues leave a tenth of a disk free, within these bounds, for the journal, the spool and other programs. Of a disk that
/// is smaller still, they leave half.
const RESERVE_BYTES: RangeInclusive<u64> = 32 << 20..=256 << 20;

#[derive(Clone)]
pub enum Store {
    State(PathBuf),
    /// It is made when it is first needed, and goes with the run.
    Temporary(Arc<OnceLock<TempDir>>),
}

#[derive(Clone, Copy)]
pub struct Disk {
    /// Less what the next snapshot will take.
    pub free_bytes: u64,
    pub reserve_bytes: u64,
}

impl Store {
    pub fn new(state: Option<&Path>) -> Store {
        state.map_or_else(|| Store::Temporary(Arc::default()), |folder| Store::State(folder.into()))
    }

    pub fn is_temporary(&self) -> bool {
        matches!(self, Store::Temporary(_))
    }

    pub fn folder(&self) -> Result<&Path, Error> {
        match self {
            Store::State(folder) => Ok(folder),
            Store::Temporary(cell) if let Some(folder) = cell.get() => Ok(folder.path()),
            Store::Temporary(cell) => {
                let folder = TempDir::with_prefix("eddyline-");
                let folder = folder.map_err(|error| Error::io("cannot make a folder in TMPDIR", error))?;
                private::close_off(folder.path());
                Ok(cell.get_or_init(|| folder).path())
            }
        }
    }

    /// What it means that a queue cannot be read or written.
    pub fn failure(&self, error: io::Error) -> Error {
        match (self.folder(), error.kind()) {
            (Ok(folder), io::ErrorKind::InvalidData) => layout::refusal(folder, format!("is damaged: {error}")),
            (Ok(folder), _) => Error::io(format!("cannot use the queues in {}", folder.display()), error),
            (Err(failure), _) => failure,
        }
    }

    /// `None` if the system does not tell.
    #[cfg(unix)]
    pub fn disk(&self) -> Option<Disk> {
        let folder = self.folder().ok()?;
        let found = rustix::fs::statvfs(folder).ok().filter(|found| found.f_blocks > 0)?;
        let [free_bytes, all] = [found.f_bavail, found.f_blocks].map(|blocks| blocks.saturating_mul(found.f_frsize));
        let reserve_bytes = (all / 10).clamp(*RESERVE_BYTES.start(), *RESERVE_BYTES.end()).min(all / 2);
        Some(Disk { free_bytes: free_bytes.saturating_sub(layout::growth(folder)), reserve_bytes })
    }

    #[cfg(not(unix))]
    pub fn disk(&self) -> Option<Disk> {
        None
    }
}

/// Writes what a run without a state still holds to a file that outlives it, and gives the file's path.
pub fn rescue(kind: &str, write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> io::Result<PathBuf> {
    let (file, path) =
        tempfile::Builder::new().prefix(&format!("eddyline-{kind}-")).suffix(".jsonl").tempfile()?.keep()?;
    let mut file = io::BufWriter::new(file);
    write(&mut file).and_then(|()| io::Write::flush(&mut file)).map(|()| path)
}
