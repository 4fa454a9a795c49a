//! The `--state` folder: a snapshot of the run, and a journal of the rounds since.
//!
//! Opening it only reads, so a folder that is refused is as it was. Whatever a killed run left half-written is cleared
//! away by the first snapshot.
//!
//! A snapshot may be large, so a thread writes it while the run goes on. The folder has every round after each step:
//!
//! 1. The loop turns to a second journal, `journal.new`. Readers take the two as one.
//! 2. The thread writes `snapshot.new`, and renames it to `snapshot`. Readers pass over the rounds that are in it.
//! 3. It renames `journal.new` to `journal`, which drops those rounds. The loop's open file stays valid.

mod fork;
mod stored;
#[cfg(test)]
mod tests;
mod v1;

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use eddyline_connectors::output::private;
use eddyline_types::version::Format;
use serde::de::DeserializeOwned;

pub use self::fork::Fork;
pub use self::stored::{Commit, Snapshot};
use crate::disk::frames::{self, Damage};
use crate::disk::{Journal, Mark, QUEUE_PREFIX, large_frame, sync_folder};
use crate::error::Error;
use crate::layout::{DRAFT, JOURNAL, LOCK, NEXT_JOURNAL, SNAPSHOT, SPOOLED, SYNCED, refusal};

const MAGIC: &[u8] = b"Eddyline state\n";

/// Of all the files in the folder. The checkpoint inside the snapshot has a version of its own.
const STATE: Format = Format { name: "state", version: 2 };

/// The journal grows to this, or to twice the snapshot, so that snapshots add at most half to what is written.
const JOURNAL_BYTES: u64 = 4 << 20;

/// After a snapshot of this size, the next would keep the run waiting for longer than a [`Fork`] does.
const LARGE_SNAPSHOT_BYTES: u64 = 1 << 20;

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
    /// The thread that is writing a snapshot. It gives the snapshot's size.
    writer: Option<JoinHandle<io::Result<u64>>>,
}

impl State {
    /// Whether a file of this name in the folder is, or may become, one of the state's own.
    pub fn owns(name: &str) -> bool {
        [LOCK, SNAPSHOT, DRAFT, JOURNAL, NEXT_JOURNAL, SYNCED, SPOOLED].contains(&name)
            || name.starts_with(QUEUE_PREFIX)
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
        let state =
            State { folder: folder.into(), _lock: lock, journal: None, rounds, snapshot_bytes: 0, writer: None };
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

    /// Whether the journal is long enough for another snapshot. It fails if the last one could not be written.
    pub fn wants_snapshot(&mut self) -> Result<bool, Error> {
        if self.writer.as_ref().is_some_and(|writer| !writer.is_finished()) {
            return Ok(false);
        }
        self.wait()?;
        Ok(self.journal.as_ref().is_some_and(|journal| journal.bytes() > JOURNAL_BYTES.max(2 * self.snapshot_bytes)))
    }

    /// Whether the next snapshot is worth a [`Fork`].
    pub fn is_large(&self) -> bool {
        self.snapshot_bytes >= LARGE_SNAPSHOT_BYTES
    }

    /// Puts a snapshot of the rounds so far in place of the last one, and drops them from the journal. The first is on
    /// the disk when this returns, and later ones after [`State::wait`]. A `fork` supplies the snapshot's engine.
    pub fn save(&mut self, mut snapshot: Snapshot, fork: Option<Fork>) -> Result<(), Error> {
        self.wait()?;
        let complete = move || {
            if let Some(fork) = fork {
                snapshot.driver.engine = fork.finish()?;
            }
            io::Result::Ok(snapshot)
        };
        let Some(journal) = &mut self.journal else {
            return complete().and_then(|snapshot| self.save_first(snapshot)).map_err(|error| self.failure(error));
        };
        let (folder, rounds) = (self.folder.clone(), self.rounds);
        let writer = journal.go_on_in(&folder.join(NEXT_JOURNAL)).and_then(|()| {
            thread::Builder::new().name("snapshot".into()).spawn(move || {
                let bytes = write_snapshot(&folder, rounds, complete()?)?;
                rename(&folder, NEXT_JOURNAL, JOURNAL).map(|()| bytes)
            })
        });
        self.writer = Some(writer.map_err(|error| self.failure(error))?);
        Ok(())
    }

    /// Waits until any snapshot that is being written is on the disk.
    pub fn wait(&mut self) -> Result<(), Error> {
        let Some(writer) = self.writer.take() else { return Ok(()) };
        let written = writer.join().unwrap_or_else(|_| Err(io::Error::other("the thread that wrote it has failed")));
        self.snapshot_bytes = written.map_err(|error| self.failure(error))?;
        Ok(())
    }

    /// No round may follow what a killed run has left in the journals, so they are cleared before this returns.
    fn save_first(&mut self, snapshot: Snapshot) -> io::Result<()> {
        self.close_off()?;
        let mut journal =
            Journal::open(&self.folder.join(JOURNAL), self.folder.join(SYNCED), snapshot.identity.session)?;
        self.snapshot_bytes = write_snapshot(&self.folder, self.rounds, snapshot)?;
        if fs::exists(self.folder.join(NEXT_JOURNAL))? {
            fs::remove_file(self.folder.join(NEXT_JOURNAL))?;
            sync_folder(&self.folder)?;
        }
        journal.clear()?;
        self.journal = Some(journal);
        Ok(())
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

impl Drop for State {
    /// The lock must outlast the writing.
    fn drop(&mut self) {
        let _ = self.wait();
    }
}

/// Puts a snapshot of the first `rounds` in place of the last one, and gives its size.
fn write_snapshot(folder: &Path, rounds: u64, snapshot: Snapshot) -> io::Result<u64> {
    let mut draft = private::open(&folder.join(DRAFT), File::options().write(true).create(true).truncate(true))?;
    draft.write_all(&[MAGIC, &STATE.version.to_le_bytes()].concat())?;
    let bytes = large_frame::write(&draft, &(rounds, snapshot), 0)?;
    rename(folder, DRAFT, SNAPSHOT).map(|()| bytes)
}

fn rename(folder: &Path, from: &str, to: &str) -> io::Result<()> {
    fs::rename(folder.join(from), folder.join(to)).and_then(|()| sync_folder(folder))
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
    let (journal, next) = (journal.ok_or_else(|| damaged(folder, JOURNAL))?, bytes(NEXT_JOURNAL)?.unwrap_or_default());
    let journals = [(JOURNAL, &journal[..]), (NEXT_JOURNAL, &next)];
    let decoded = match version {
        1 => decode(snapshot, journals, |old: &v1::Snapshot| old.identity.session)
            .and_then(|(rounds, snapshot, commits)| Ok((rounds, v1::migrate(snapshot, commits).ok_or(SNAPSHOT)?))),
        _ => decode(snapshot, journals, |snapshot: &Snapshot| snapshot.identity.session)
            .map(|(rounds, snapshot, commits)| (rounds, Earlier { snapshot, commits })),
    };
    let (rounds, earlier) = decoded.map_err(|file| damaged(folder, file))?;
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
fn decode<S: DeserializeOwned, C: DeserializeOwned>(
    mut snapshot: &[u8],
    journals: [(&'static str, &[u8]); 2],
    session: fn(&S) -> u64,
) -> Result<(u64, S, Vec<C>), &'static str> {
    let whole = frames::take::<(u64, S)>(&mut snapshot, 0).ok().flatten().filter(|_| snapshot.is_empty());
    let (first, snapshot) = whole.ok_or(SNAPSHOT)?;
    let (seed, mut commits) = (session(&snapshot), Vec::new());
    for (name, mut rest) in journals {
        // The number is read alone first, since a round from before the snapshot may be of an older version.
        while let (mut frame, Some(number)) = (rest, frames::take::<u64>(&mut rest, seed).map_err(|Damage| name)?) {
            if number >= first {
                let commit = frames::take::<(u64, C)>(&mut frame, seed).ok().flatten();
                commits.push(commit.filter(|_| number - first == commits.len() as u64).ok_or(name)?.1);
            }
        }
    }
    Ok((first + commits.len() as u64, snapshot, commits))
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
