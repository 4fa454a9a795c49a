//! The `--state` folder: a snapshot of the run, and a journal of the rounds since.
//!
//! Opening it only reads, so a folder that is refused is as it was. Whatever a killed run left half-written is cleared
//! away by the first snapshot.

mod stored;
mod v1;

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use eddyline_connectors::output::private;
use eddyline_types::version::Format;
use serde::de::DeserializeOwned;

pub use self::stored::{Commit, Snapshot};
use crate::disk::frames::{self, Damage};
use crate::disk::{Journal, Mark, QUEUE_PREFIX, sync_folder};
use crate::error::Error;
use crate::layout::{DRAFT, JOURNAL, LOCK, SNAPSHOT, SPOOLED, SYNCED, refusal};

const MAGIC: &[u8] = b"Eddyline state\n";

/// Of all the files in the folder. The checkpoint inside the snapshot has a version of its own.
const STATE: Format = Format { name: "state", version: 2 };

/// The journal grows to this, or to the size of the snapshot, so that snapshots at most double what is written.
const JOURNAL_BYTES: u64 = 4 << 20;

/// What an earlier run has left.
pub struct Earlier {
    pub snapshot: Snapshot,
    pub commits: Vec<Commit>,
}

pub struct State {
    folder: PathBuf,
    /// The system releases it however the process ends.
    _lock: File,
    /// `None` until the first snapshot.
    journal: Option<Journal>,
    /// How many rounds there have been. A crash may leave some in the journal that are in the snapshot too.
    rounds: u64,
    snapshot_bytes: u64,
}

impl State {
    /// Whether a file of this name in the folder is, or may become, one of the state's own.
    pub fn owns(name: &str) -> bool {
        [LOCK, SNAPSHOT, DRAFT, JOURNAL, SYNCED, SPOOLED].contains(&name) || name.starts_with(QUEUE_PREFIX)
    }

    pub fn open(folder: &Path) -> Result<(State, Option<Earlier>), Error> {
        let failed = |error| Error::io(format!("cannot use {} for state", folder.display()), error);
        private::create_folder(folder).map_err(failed)?;
        if !folder.join(LOCK).exists() {
            // Nothing is added to a folder that will be refused.
            read(folder)?;
        }
        let lock = private::open(&folder.join(LOCK), File::options().append(true).create(true)).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::failed(format!(
                "another eddyline is using the state in {}; each needs its own",
                folder.display()
            )),
            TryLockError::Error(error) => failed(error),
        })?;
        let (rounds, earlier) = read(folder)?.unzip();
        let rounds = rounds.unwrap_or(0);
        let state = State { folder: folder.into(), _lock: lock, journal: None, rounds, snapshot_bytes: 0 };
        Ok((state, earlier))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Adds a round to the journal. If `sync`, it is on the disk when this returns, with all before it.
    pub fn commit(&mut self, commit: &Commit, sync: bool) -> Result<(), Error> {
        let journal = self.journal.as_mut().expect("a run starts with a snapshot");
        journal.append(self.rounds, commit, sync).map_err(|error| self.failure(error))?;
        self.rounds += 1;
        Ok(())
    }

    pub fn wants_snapshot(&self) -> bool {
        self.journal.as_ref().is_some_and(|journal| journal.bytes() > JOURNAL_BYTES.max(self.snapshot_bytes))
    }

    /// Puts a snapshot in place of the last one, and empties the journal.
    pub fn save(&mut self, snapshot: &Snapshot) -> Result<(), Error> {
        let mut save = || {
            if self.journal.is_none() {
                self.close_off()?;
            }
            let mut journal =
                Journal::open(&self.folder.join(JOURNAL), self.folder.join(SYNCED), snapshot.identity.session)?;
            let frame = frames::encode(&(self.rounds, snapshot), 0)?;
            let mut draft =
                private::open(&self.folder.join(DRAFT), File::options().write(true).create(true).truncate(true))?;
            [MAGIC, &STATE.version.to_le_bytes(), &frame].into_iter().try_for_each(|part| draft.write_all(part))?;
            draft.sync_all()?;
            fs::rename(self.folder.join(DRAFT), self.folder.join(SNAPSHOT))?;
            sync_folder(&self.folder)?;
            journal.clear()?;
            (self.journal, self.snapshot_bytes) = (Some(journal), frame.len() as u64);
            Ok(())
        };
        save().map_err(|error| self.failure(error))
    }

    /// A folder that the user or an earlier release made may be open to all.
    fn close_off(&self) -> io::Result<()> {
        private::close_off(&self.folder);
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if entry.file_name().to_str().is_some_and(State::owns) {
                private::close_off(&entry.path());
            }
        }
        Ok(())
    }

    fn failure(&self, error: io::Error) -> Error {
        Error::io(format!("cannot write the state in {}", self.folder.display()), error)
    }
}

fn damaged(folder: &Path, file: &str) -> Error {
    refusal(folder, format!("is damaged: its file `{file}` is missing or has been changed"))
}

/// What the folder holds, with the number of rounds in all.
fn read(folder: &Path) -> Result<Option<(u64, Earlier)>, Error> {
    let bytes = |file: &str| match fs::read(folder.join(file)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => {
            read.map(Some).map_err(|error| Error::io(format!("cannot read {}", folder.join(file).display()), error))
        }
    };
    let (Some(snapshot), journal) = (bytes(SNAPSHOT)?, bytes(JOURNAL)?) else {
        return check_unused(folder).map(|()| None);
    };
    let versioned = snapshot.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk);
    let (version, snapshot) = versioned.ok_or_else(|| damaged(folder, SNAPSHOT))?;
    let version = u32::from_le_bytes(*version);
    STATE.check(version).map_err(|why| refusal(folder, format!("cannot be used: {why}")))?;
    let decode = if version == 1 { decode::<v1::Snapshot, v1::Commit> } else { decode::<Snapshot, Commit> };
    let (rounds, earlier) = decode(snapshot, journal.as_deref()).map_err(|file| damaged(folder, file))?;
    let synced = Mark::new(folder.join(SYNCED), earlier.snapshot.identity.session).read();
    match synced.map_err(|_| damaged(folder, SYNCED))? > rounds {
        true => Err(cut_short(folder)),
        false => Ok(Some((rounds, earlier))),
    }
}

/// Other files of the folder tell of rounds that the journal lacks.
pub fn cut_short(folder: &Path) -> Error {
    refusal(folder, format!("is damaged: its file `{JOURNAL}` has lost its end, or is older than the other files"))
}

/// The number of rounds in all, and what they hold. The error is the name of the file that is damaged.
fn decode<S, C>(mut snapshot: &[u8], journal: Option<&[u8]>) -> Result<(u64, Earlier), &'static str>
where
    S: DeserializeOwned + Into<Snapshot>,
    C: DeserializeOwned + Into<Commit>,
{
    let whole = frames::take::<(u64, S)>(&mut snapshot, 0).ok().flatten().filter(|_| snapshot.is_empty());
    let (first, snapshot) = whole.ok_or(SNAPSHOT)?;
    let snapshot: Snapshot = snapshot.into();
    let (seed, mut rest, mut commits) = (snapshot.identity.session, journal.ok_or(JOURNAL)?, Vec::new());
    // The number is read alone first, since a round from before the snapshot may be of an older version.
    while let (mut frame, Some(number)) = (rest, frames::take::<u64>(&mut rest, seed).map_err(|Damage| JOURNAL)?) {
        if number >= first {
            let commit = frames::take::<(u64, C)>(&mut frame, seed).ok().flatten();
            commits.push(commit.filter(|_| number - first == commits.len() as u64).ok_or(JOURNAL)?.1.into());
        }
    }
    Ok((first + commits.len() as u64, Earlier { snapshot, commits }))
}

/// A folder without a snapshot may hold only what a run leaves that is killed as it starts.
fn check_unused(folder: &Path) -> Result<(), Error> {
    let failed = |error| Error::io(format!("cannot read {}", folder.display()), error);
    for entry in fs::read_dir(folder).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        let (name, is_empty) = (entry.file_name(), entry.metadata().map_err(failed)?.len() == 0);
        match name.to_string_lossy().as_ref() {
            LOCK | DRAFT | "lost+found" => {}
            JOURNAL if is_empty => {}
            JOURNAL => return Err(refusal(folder, format!("is damaged: its file `{SNAPSHOT}` is missing"))),
            other => return Err(refusal(folder, format!("has no `{SNAPSHOT}`, but other files, such as `{other}`"))),
        }
    }
    Ok(())
}
