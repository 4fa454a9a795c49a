//! The folder through which a job gets its rules and events, and gives its rows. `FileJob.java` is the other end.
//!
//! Events and rows are in frames, each after its length as four big-endian bytes.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use eddyline_cluster::{Job, Merge, ResultFrame};
use eddyline_connectors::files::{Feed, Next, Tally};
use eddyline_core::{Batch, Output};
use tempfile::{Builder, TempDir};

use super::interrupted;
use crate::failure::Failure;

/// It is removed when it is dropped, unless it is kept.
pub struct JobFolder(TempDir);

pub struct Written {
    pub tally: Tally,
    /// The time of the last event.
    pub last_us: Option<i64>,
}

impl JobFolder {
    /// One in a shared folder has the usual permissions, since the cluster may run as another user. Any other is private.
    pub fn temporary(shared: Option<&Path>) -> Result<JobFolder, Failure> {
        let (parent, mut builder) = (shared.map_or_else(std::env::temp_dir, PathBuf::from), Builder::new());
        #[cfg(unix)]
        if shared.is_none() {
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        }
        let folder = builder.prefix("eddyline-job-").tempdir_in(&parent);
        folder
            .map(JobFolder)
            .map_err(|error| Failure::data(format!("cannot make a folder in {}: {}", parent.display(), error.kind())))
    }

    pub fn create(path: &Path) -> Result<JobFolder, Failure> {
        let failed =
            |reason: &dyn std::fmt::Display| Failure::data(format!("cannot make {}: {reason}", path.display()));
        let absolute = std::path::absolute(path).map_err(|error| failed(&error))?;
        let (parent, name) = absolute.parent().zip(absolute.file_name()).ok_or_else(|| failed(&"it has no name"))?;
        Builder::new()
            .prefix(name)
            .rand_bytes(0)
            .tempdir_in(parent)
            .map(JobFolder)
            .map_err(|error| failed(&error.kind()))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn keep(self) -> PathBuf {
        self.0.keep()
    }

    /// Writes the job, and all the events of a feed in frames of at most `most` events.
    pub fn write(&self, job: &Job, mut feed: Feed, most: u32, stop: &AtomicBool) -> Result<Written, Failure> {
        let failed = |error| Failure::data(format!("cannot write to {}: {error}", self.path().display()));
        fs::write(self.path().join("job"), job.to_bytes()).map_err(failed)?;
        let mut file = BufWriter::new(File::create(self.path().join("events")).map_err(failed)?);
        while let step @ (Next::Events | Next::Idle) = feed.step()? {
            if stop.load(Ordering::Relaxed) {
                return Err(interrupted());
            }
            if step == Next::Events {
                write_events(&mut file, feed.batch(), most as usize).map_err(failed)?;
            }
        }
        file.into_inner().map_err(io::Error::from).and_then(|file| file.sync_all()).map_err(failed)?;
        Ok(Written { last_us: feed.clock_us(), tally: feed.finish()? })
    }

    /// Gives all the rows of a job that has finished, in order.
    pub fn merge_rows(
        &self,
        job: &Job,
        last_us: Option<i64>,
        stop: &AtomicBool,
        mut take: impl FnMut(&Output) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (mut sequences, mut has_ended) = (Vec::new(), vec![false; job.stages.len()]);
        for path in self.row_files()? {
            let mut first_us = None;
            for frame in frames(path.clone()) {
                let frame = frame?;
                first_us = first_us.or(frame.first_us());
                // Flink calls a job finished also if someone has stopped it with a savepoint.
                if let Some((stage, _)) = frame.ending().filter(|(_, reached_us)| *reached_us == last_us) {
                    has_ended.get_mut(stage).into_iter().for_each(|has_ended| *has_ended = true);
                }
            }
            sequences.extend(first_us.map(|first_us| (first_us, frames(path))));
        }
        if has_ended.contains(&false) {
            return Err(Failure::data(
                "the job's rows are not all there: it was stopped early, or its tasks do not see the folder of `--shared`",
            ));
        }
        let mut merge = Merge::new(job, sequences);
        while let Some(output) = merge.next_rows()? {
            if stop.load(Ordering::Relaxed) { Err(interrupted()) } else { take(output) }?;
        }
        Ok(())
    }

    /// Those that Flink has committed. The others are of work that a failure has undone, and their names start with a dot.
    fn row_files(&self) -> Result<Vec<PathBuf>, Failure> {
        let folder = self.path().join("rows");
        let entries = fs::read_dir(&folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.map_err(|error| Failure::io(format!("cannot read {}", folder.display()), error))?;
        let is_committed = |entry: &&fs::DirEntry| entry.file_name().to_string_lossy().starts_with("part-");
        Ok(entries.iter().filter(is_committed).map(fs::DirEntry::path).collect())
    }
}

/// Each frame starts with the time of its last event, from which the job makes a watermark.
fn write_events(file: &mut impl Write, events: &Batch, most: usize) -> io::Result<()> {
    let Some(last_us) = events.times().last() else { return Ok(()) };
    if events.len() <= most {
        let frame = [&last_us.to_be_bytes()[..], &Job::store_events(events)].concat();
        let length = i32::try_from(frame.len()).map_err(|_| io::Error::other("a batch of events takes over 2 GiB"))?;
        return file.write_all(&length.to_be_bytes()).and_then(|()| file.write_all(&frame));
    }
    (0..events.len()).step_by(most).try_for_each(|start| {
        let mut part = Batch::new();
        // `*` gives the fields in the order that the batch has them.
        events.columns().for_each(|(name, _)| _ = part.field(name));
        for row in start..events.len().min(start + most) {
            part.event_in(events.stream(row), events.times()[row]);
            events.fields(row).for_each(|(name, value)| _ = part.set(name, value));
        }
        write_events(file, &part, most)
    })
}

/// The frames of a file of rows, which is not opened until the first is wanted.
fn frames(path: PathBuf) -> impl Iterator<Item = Result<ResultFrame, Failure>> {
    let mut open = None;
    std::iter::from_fn(move || {
        let mut next = || {
            let file = match &mut open {
                Some(file) => file,
                unopened => unopened.insert(BufReader::new(File::open(&path)?)),
            };
            if file.fill_buf()?.is_empty() {
                return Ok(None);
            }
            let (mut length, mut frame) = ([0; 4], Vec::new());
            file.read_exact(&mut length)?;
            file.take(u32::from_be_bytes(length).into()).read_to_end(&mut frame).map(|_| Some(frame))
        };
        let frame =
            next().map_err(|error| Failure::io(format!("cannot read {}", path.display()), error)).transpose()?;
        Some(frame.and_then(|frame| Ok(ResultFrame::read(&frame)?)))
    })
}
