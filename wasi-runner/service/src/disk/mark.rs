//! A file that holds one number, and is written over in place.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::PathBuf;

use eddyline_connectors::output::private;

use super::folder::sync_folder;
use super::frames;

pub struct Mark {
    pub path: PathBuf,
    seed: u64,
    file: Option<File>,
}

impl Mark {
    pub fn new(path: PathBuf, seed: u64) -> Mark {
        Mark { path, seed, file: None }
    }

    /// 0 if it has never been written whole. The error is `InvalidData` if it has been changed.
    pub fn read(&self) -> io::Result<u64> {
        match fs::read(&self.path) {
            Ok(bytes) => Ok(frames::take(&mut &bytes[..], self.seed)?.map_or(0, u64::from_le_bytes)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
            Err(error) => Err(error),
        }
    }

    /// After a power cut it may have any number from the last [sync](Mark::sync) on.
    pub fn write(&mut self, number: u64) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                let file = none.insert(private::open(&self.path, File::options().write(true).create(true))?);
                self.path.parent().into_iter().try_for_each(sync_folder)?;
                file
            }
        };
        file.rewind()?;
        file.write_all(&frames::encode(&number.to_le_bytes(), self.seed)?)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.iter().try_for_each(File::sync_data)
    }
}
