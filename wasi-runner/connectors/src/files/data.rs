//! The files that a run is given.

use std::path::PathBuf;

use eddyline_formats::Settings;
use eddyline_types::Batch;

/// The data that rules run on, and how it is read and ordered.
#[derive(Clone, Debug, Default)]
pub struct Data {
    /// Each is `PATH`, `STREAM=PATH` or `TABLE=PATH`, where `-` is stdin.
    pub arguments: Vec<PathBuf>,
    pub read: Settings,
    /// How far out of order events may be. If `None`, files are sorted and a pipe must be in order.
    pub max_delay_us: Option<i64>,
    /// Where bad and late rows are kept.
    pub rejects: Option<PathBuf>,
}

/// Several files may feed one table.
pub fn add_rows(tables: &mut Vec<(String, Batch)>, name: &str, rows: &Batch) {
    match tables.iter_mut().find(|(known, _)| known == name) {
        Some((_, known)) => known.append(rows, 0..rows.len()),
        None => tables.push((name.into(), rows.clone())),
    }
}
