//! Where bytes come from: a file, which can be read again, or a pipe, which cannot and may keep its reader waiting.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use crate::Error;

const CHUNK: usize = 128 << 10;

pub struct Origin {
    pub name: String,
    /// When a file was last written. For a pipe, that is now.
    pub written: SystemTime,
    place: Place,
}

enum Place {
    /// The length is fixed at the first look, so that every pass over a growing log sees the same rows.
    File {
        path: PathBuf,
        length: u64,
    },
    /// A file that stdin is redirected from, and the part of it that is left.
    Redirected {
        file: File,
        start: u64,
        length: u64,
    },
    Stdin,
    Pipe(PathBuf),
}

impl Origin {
    /// `-` is stdin.
    pub fn new(path: &Path) -> Result<Origin, Error> {
        if path == Path::new("-") {
            let place = redirected().unwrap_or(Place::Stdin);
            let metadata = if let Place::Redirected { file, .. } = &place { file.metadata().ok() } else { None };
            return Ok(Origin { name: "stdin".into(), written: written(metadata.as_ref()), place });
        }
        let name = eddyline_types::wording::printable(&path.to_string_lossy()).into_owned();
        let metadata = fs::metadata(path).map_err(|error| Error::io(format!("cannot read {name}"), error))?;
        let place = match metadata.len() {
            _ if metadata.is_dir() => return Err(Error::failed(format!("{name} is a folder; name the files in it"))),
            length @ 1.. if metadata.is_file() => Place::File { path: path.into(), length },
            _ => Place::Pipe(path.into()),
        };
        Ok(Origin { name, written: written(Some(&metadata)), place })
    }

    pub fn is_file(&self) -> bool {
        matches!(self.place, Place::File { .. } | Place::Redirected { .. })
    }

    /// Whether two passes can run at once. Those over a redirected file share its position.
    pub fn has_independent_passes(&self) -> bool {
        matches!(self.place, Place::File { .. })
    }

    pub fn open(&self) -> Result<Bytes, Error> {
        let whole = |file: File, length: u64| Bytes::File(file.take(length), Vec::new());
        let opened = match &self.place {
            Place::File { path, length } => File::open(path).map(|file| whole(file, *length)),
            Place::Redirected { file, start, length } => {
                file.try_clone().and_then(|mut file| file.seek(SeekFrom::Start(*start)).map(|_| whole(file, *length)))
            }
            Place::Pipe(path) => File::open(path).map(Bytes::piped),
            Place::Stdin => {
                if io::stdin().is_terminal() {
                    log::info!("reading CSV or JSON from the keyboard, until Ctrl-D; name a file to read that instead");
                }
                Ok(Bytes::piped(io::stdin()))
            }
        };
        opened.map_err(|error| Error::io(format!("cannot read {}", self.name), error))
    }
}

fn written(metadata: Option<&fs::Metadata>) -> SystemTime {
    let modified = metadata.filter(|metadata| metadata.is_file()).and_then(|metadata| metadata.modified().ok());
    modified.unwrap_or_else(SystemTime::now)
}

#[cfg(unix)]
fn redirected() -> Option<Place> {
    use std::os::fd::AsFd;
    let mut file = File::from(io::stdin().as_fd().try_clone_to_owned().ok()?);
    let end = file.metadata().ok().filter(fs::Metadata::is_file)?.len();
    let start = file.stream_position().ok()?;
    Some(Place::Redirected { file, start, length: end.checked_sub(start).filter(|&length| length > 0)? })
}

#[cfg(not(unix))]
fn redirected() -> Option<Place> {
    None
}

/// An open origin, and its last chunk.
pub enum Bytes {
    File(io::Take<File>, Vec<u8>),
    Pipe(Receiver<io::Result<Vec<u8>>>, Vec<u8>),
}

impl Bytes {
    /// A thread reads the pipe, since a read that may block cannot be given a time limit portably.
    fn piped(mut pipe: impl Read + Send + 'static) -> Bytes {
        let (sender, receiver) = mpsc::sync_channel(8);
        thread::spawn(move || {
            let mut buffer = vec![0; CHUNK];
            loop {
                let chunk = match pipe.read(&mut buffer) {
                    Ok(0) => return,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    read => read.map(|length| buffer[..length].to_vec()),
                };
                if sender.send(chunk).is_err() {
                    return;
                }
            }
        });
        Bytes::Pipe(receiver, Vec::new())
    }

    /// The next chunk, which is empty at the end. `None` if a pipe has had nothing for as long as `patience`.
    pub fn next(&mut self, patience: Duration) -> io::Result<Option<&[u8]>> {
        match self {
            Bytes::File(file, chunk) => {
                chunk.clear();
                chunk.reserve(CHUNK);
                file.take(CHUNK as u64).read_to_end(chunk)?;
                Ok(Some(chunk))
            }
            Bytes::Pipe(receiver, chunk) => {
                chunk.clear();
                match receiver.recv_timeout(patience) {
                    Ok(read) => *chunk = read?,
                    Err(RecvTimeoutError::Timeout) => return Ok(None),
                    Err(RecvTimeoutError::Disconnected) => {}
                }
                Ok(Some(chunk))
            }
        }
    }
}
