//! Reads and writes a sweep's result as a JSON file.

use std::fs;
use std::io::Write;
use std::path::Path;

use eddyline_connectors::output::OutputFile;
use eddyline_lab::results::Report;

use crate::Error;

pub fn read(path: &Path) -> Result<Report, Error> {
    let bytes = fs::read(path).map_err(|error| Error::io(format!("cannot read {}", path.display()), error))?;
    let text = eddyline_formats::decode_text(&bytes).map_err(Error::failed);
    text.and_then(|text| Report::from_json(&text).map_err(Error::failed)).map_err(|error| error.context(path.display()))
}

/// Replaces the file atomically.
pub fn write(path: &Path, report: &Report) -> Result<(), Error> {
    let mut file = OutputFile::create(path)?;
    file.write_all(report.to_json().as_bytes()).map_err(|error| file.failure(error))?;
    Ok(file.commit()?)
}
