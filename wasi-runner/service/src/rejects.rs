//! Messages that gave no event, and rows that a sink will not take: each is kept, and the first few are named.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use eddyline_connectors::output::growing::append_to;
use eddyline_driver::Rejected;
use eddyline_types::Value;
use eddyline_types::value::Json;
use eddyline_types::wording::printable;

use crate::error::Error;
use crate::layout::REJECTS;
use crate::system::wall_clock_us;

/// Rejects that are named on stderr in one period, at most.
const REJECTS_NAMED: u32 = 5;
const PERIOD: Duration = Duration::from_secs(60);

/// The console shows so many of the newest, with so much of each text.
const MOST_RECENT: usize = 50;
const RECENT_BYTES: usize = 500;

/// Any thread may add to it.
#[derive(Clone)]
pub struct Rejects(Arc<Mutex<Inner>>);

struct Inner {
    place: Option<Place>,
    period: Instant,
    named: u32,
    /// As lines of JSON.
    recent: VecDeque<String>,
}

enum Place {
    Stdout,
    /// A state's file is opened for its first reject.
    File {
        path: PathBuf,
        file: Option<File>,
        is_synced: bool,
    },
}

impl Place {
    fn name(&self) -> String {
        if let Place::File { path, .. } = self { path.display().to_string() } else { "stdout".into() }
    }

    fn add(&mut self, line: &str) -> Result<(), Error> {
        let written = match self {
            Place::Stdout => io::stdout().write_all(line.as_bytes()),
            Place::File { path, file, is_synced } => {
                // The user may clear the file away while the run goes on.
                let open = file.take().filter(|_| path.exists()).map_or_else(|| append_to(path, true), Ok)?;
                *is_synced = false;
                file.insert(open).write_all(line.as_bytes())
            }
        };
        written.map_err(|error| Error::io(format!("cannot write {}", self.name()), error))
    }
}

/// A message that gave no event, or a row that a sink will not take.
pub struct Reject<'a> {
    /// The source or the sink.
    pub place: &'a str,
    /// `None` for a row.
    pub topic: Option<&'a str>,
    pub reason: &'a str,
    pub text: &'a [u8],
}

impl Rejects {
    /// Rejects go to the file that is `named`, or else to the `state`'s.
    pub fn new(named: Option<&Path>, state: Option<&Path>) -> Result<Rejects, Error> {
        let place = match named {
            Some(path) if path == Path::new("-") => Some(Place::Stdout),
            Some(path) => Some(Place::File { path: path.into(), file: Some(append_to(path, true)?), is_synced: true }),
            None => state.map(|folder| Place::File { path: folder.join(REJECTS), file: None, is_synced: true }),
        };
        Ok(Rejects(Arc::new(Mutex::new(Inner { place, period: Instant::now(), named: 0, recent: VecDeque::new() }))))
    }

    pub fn add(&self, reject: &Reject<'_>) -> Result<(), Error> {
        let mut rejects = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Reject { place, reason, .. } = reject;
        if rejects.recent.len() == MOST_RECENT {
            rejects.recent.pop_front();
        }
        rejects.recent.push_back(reject.shortened().line());
        if rejects.period.elapsed() > PERIOD {
            (rejects.period, rejects.named) = (Instant::now(), 0);
        }
        rejects.named = rejects.named.saturating_add(1);
        let (reason, kept) = (printable(reason), rejects.place.as_ref().map(Place::name));
        let note = kept
            .as_ref()
            .filter(|_| rejects.named == 1)
            .map(|name| format!("; it is kept in {name}"))
            .unwrap_or_default();
        match reject.topic {
            // This is then the only copy of the row.
            None if kept.is_none() => {
                log::warn!("{place}: row refused: {reason}: {}", String::from_utf8_lossy(reject.text));
            }
            _ if rejects.named > REJECTS_NAMED + 1 => {}
            _ if rejects.named > REJECTS_NAMED => {
                let kept = kept.map_or("`--rejects FILE` keeps them all".into(), |name| format!("kept in {name}"));
                log::warn!("this minute's further rejects are only counted, and {kept}");
            }
            None => log::warn!("{place}: row refused: {reason}{note}"),
            Some(topic) => {
                log::warn!("{place}: message on `{}` rejected: {reason}{note}", printable(topic))
            }
        }
        rejects.place.iter_mut().try_for_each(|place| place.add(&reject.line()))
    }

    /// Adds an event that is older than the history.
    pub fn add_event(&self, place: &str, event: &Rejected) -> Result<(), Error> {
        self.add(&Reject { place, topic: Some(&event.topic()), reason: &event.reason, text: event.line().as_bytes() })
    }

    /// The newest, oldest first, as lines of JSON.
    pub fn recent(&self) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).recent.iter().cloned().collect()
    }

    /// Puts the rejects on the disk, which comes before their originals are let go.
    pub fn sync(&self) -> Result<(), Error> {
        match &mut self.0.lock().unwrap_or_else(PoisonError::into_inner).place {
            Some(Place::File { path, file: Some(file), is_synced: is_synced @ false }) if path.is_file() => {
                *is_synced = true;
                file.sync_data().map_err(|error| Error::io(format!("cannot write {}", path.display()), error))
            }
            _ => Ok(()),
        }
    }
}

impl Reject<'_> {
    fn shortened(&self) -> Reject<'_> {
        fn start(text: &str) -> &str {
            &text[..text.floor_char_boundary(RECENT_BYTES)]
        }
        let bytes = &self.text[..self.text.len().min(RECENT_BYTES)];
        let text = str::from_utf8(self.text).map_or(bytes, |text| start(text).as_bytes());
        Reject { place: self.place, topic: self.topic.map(start), reason: start(self.reason), text }
    }

    /// As a line of JSON.
    pub fn line(&self) -> String {
        let text = match str::from_utf8(self.text) {
            Ok(text) => ("text", text.into()),
            Err(_) => ("hex", self.text.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into()),
        };
        let fields = [
            Some(("time", Value::Time(wall_clock_us()))),
            Some((if self.topic.is_some() { "source" } else { "sink" }, self.place.into())),
            self.topic.map(|topic| ("topic", topic.into())),
            Some(("reason", self.reason.into())),
            Some(text),
        ];
        let record = Value::Record(fields.into_iter().flatten().map(|(name, value)| (name.into(), value)).collect());
        format!("{}\n", Json(&record))
    }
}
