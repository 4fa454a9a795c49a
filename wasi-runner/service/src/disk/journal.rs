//! The writing end of the journal: a write-ahead log of numbered entries, which starts again at each snapshot.
//!
//! With a sync for each entry of 1 to 5,000 rows, a tuned SQLite writes 1.3 to 2.4 times as much to the device, which
//! may be a gateway's flash card. That wear is the reason not to use it, and speed is none: SQLite takes 0.9 to 1.9
//! times the processor time, and 0.8 to 1.5 times the wall time. The frames are those of the snapshot and the queues.
//!
//! The figures are from `cargo bench -p eddyline-service --bench disk`, on ext4 in a virtual machine (AMD EPYC).

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use eddyline_connectors::output::private;
use serde::Serialize;

use super::folder::sync_folder;
use super::frames;
use super::mark::Mark;

pub struct Journal {
    file: File,
    /// How many entries have been synced, so that a journal that has lost its end is noticed.
    synced: Mark,
    seed: u64,
    bytes: u64,
}

impl Journal {
    /// Creates the file if it is missing. Entries that it holds stay until [`Journal::clear`].
    pub fn open(path: &Path, synced_path: PathBuf, seed: u64) -> io::Result<Journal> {
        let file = private::open(path, File::options().append(true).create(true))?;
        Ok(Journal { bytes: file.metadata()?.len(), file, synced: Mark::new(synced_path, seed), seed })
    }

    /// Adds an entry. Entries are numbered from 0, without gaps. If `sync`, it is on the disk when this returns, with
    /// all before it.
    pub fn append(&mut self, number: u64, entry: &impl Serialize, sync: bool) -> io::Result<()> {
        let frame = frames::encode(&(number, entry), self.seed)?;
        self.file.write_all(&frame)?;
        self.bytes += frame.len() as u64;
        if sync { self.file.sync_data().and_then(|()| self.synced.write(number + 1)) } else { Ok(()) }
    }

    /// Goes on in a new file at `path`, which must not exist. The old one is synced first, so that a power cut leaves
    /// no gap between the two.
    pub fn go_on_in(&mut self, path: &Path) -> io::Result<()> {
        self.file.sync_data()?;
        let next = private::open(path, File::options().append(true).create_new(true))?;
        path.parent().into_iter().try_for_each(sync_folder)?;
        (self.file, self.bytes) = (next, 0);
        Ok(())
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.file.set_len(0)?;
        self.bytes = 0;
        self.file.sync_all()
    }
}
