//! A file of lines that each run adds to, since a run may never end, or may be taken up again.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::private;
use crate::Error;

/// Ends any line that a killed run left half written, which would otherwise spoil the next one too.
pub fn append_to(path: &Path, is_private: bool) -> Result<File, Error> {
    let failed = |error| Error::io(format!("cannot write {}", path.display()), error);
    let mut options = File::options();
    options.append(true).create(true);
    let mut file = if is_private { private::open(path, &mut options) } else { options.open(path) }.map_err(failed)?;
    if path.is_file() && last_byte(path).is_ok_and(|byte| byte != b'\n') {
        file.write_all(b"\n").map_err(failed)?;
    }
    Ok(file)
}

fn last_byte(path: &Path) -> io::Result<u8> {
    let (mut file, mut byte) = (File::open(path)?, [0]);
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut byte).map(|()| byte[0])
}

/// The last line that starts with `start`, with its line end. `None` also if the file cannot be read back.
pub fn last_line(path: &Path, start: &str) -> Option<String> {
    let mut file = BufReader::new(path.is_file().then(|| File::open(path))?.ok()?);
    let (mut line, mut found) = (Vec::new(), None);
    while file.read_until(b'\n', &mut line).ok()? > 0 {
        if line.starts_with(start.as_bytes()) {
            found = Some(String::from_utf8_lossy(&line).into_owned());
        }
        line.clear();
    }
    found
}
