//! The `--record` file. It is never replaced: a run starts one, or goes on with the one that its state was writing.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use eddyline_connectors::output::private;
use serde::{Deserialize, Serialize};

use crate::error::Error;

/// How far a recording had got at a commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    path: String,
    bytes: u64,
    /// Its last bytes, by which it is known again.
    tail: Vec<u8>,
}

pub struct Recorder {
    name: PathBuf,
    file: File,
    pub recorded: Recorded,
}

impl Recorder {
    pub fn open(path: &Path, earlier: Option<&Recorded>) -> Result<Recorder, Error> {
        let failed = |error| Error::io(format!("cannot write {}", path.display()), error);
        let mut options = File::options();
        options.read(true).append(true).create(true);
        // A file that is refused is left as it is.
        let mut file =
            if path.exists() { options.open(path) } else { private::open(path, &mut options) }.map_err(failed)?;
        let whole_path = path.canonicalize().map_err(failed)?.to_string_lossy().into_owned();
        let recorded = match earlier {
            _ if file.metadata().map_err(failed)?.len() == 0 => {
                Recorded { path: whole_path, bytes: 0, tail: Vec::new() }
            }
            Some(earlier) if earlier.path == whole_path && earlier.ends_in(&mut file).unwrap_or(false) => {
                // What lies beyond was never committed, and comes again.
                file.set_len(earlier.bytes).map_err(failed)?;
                earlier.clone()
            }
            _ => {
                let path = path.display();
                return Err(Error::failed(format!("{path} exists, and --record replaces nothing; name a new file")));
            }
        };
        private::hide(path);
        Ok(Recorder { name: path.into(), file, recorded })
    }

    pub fn is_empty(&self) -> bool {
        self.recorded.bytes == 0
    }

    pub fn write(&mut self, lines: &str, sync: bool) -> Result<(), Error> {
        const TAIL_BYTES: usize = 32;
        if lines.is_empty() {
            return Ok(());
        }
        let written =
            self.file.write_all(lines.as_bytes()).and_then(|()| if sync { self.file.sync_data() } else { Ok(()) });
        written.map_err(|error| Error::io(format!("cannot write {}", self.name.display()), error))?;
        self.recorded.bytes += lines.len() as u64;
        self.recorded.tail = lines.as_bytes()[lines.len().saturating_sub(TAIL_BYTES)..].into();
        Ok(())
    }
}

impl Recorded {
    fn ends_in(&self, file: &mut File) -> io::Result<bool> {
        let mut tail = vec![0; self.tail.len()];
        file.seek(SeekFrom::Start(self.bytes.saturating_sub(tail.len() as u64)))?;
        file.read_exact(&mut tail).map(|()| tail == self.tail)
    }
}
