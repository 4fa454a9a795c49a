//! The tables as they have been. A replay gives each event the rows that it met the first time, so that refreshing a
//! table corrects no old row.

use eddyline_types::names::same;
use eddyline_types::{Batch, Text};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tables {
    /// Counts the changes of all tables.
    pub version: u32,
    /// Oldest first.
    contents: Vec<Content>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Content {
    pub name: Text,
    pub rows: Batch,
    /// The version that brought it.
    pub since: u32,
    bytes: u64,
}

impl Tables {
    /// Earlier contents are kept up to `most_bytes`. Events that met one which has been dropped meet the next.
    pub fn replace(&mut self, name: &str, rows: Batch, most_bytes: u64) {
        self.version += 1;
        // Rules that read other columns could do nothing with the earlier rows.
        let has_columns =
            |earlier: &Batch| earlier.is_empty() || rows.names.iter().all(|name| earlier.names.contains(name));
        self.contents.retain(|content| !same(&content.name, name) || has_columns(&content.rows));
        let bytes = (rows.len() * (1 + rows.width()) * 32) as u64;
        self.contents.push(Content { name: name.into(), rows, since: self.version, bytes });
        loop {
            let replaced = || (0..self.contents.len()).filter(|&place| self.is_replaced(place));
            let bytes: u64 = replaced().map(|place| self.contents[place].bytes + (64 << 10)).sum();
            let Some(oldest) = replaced().next().filter(|_| bytes > most_bytes) else { return };
            self.contents.remove(oldest);
        }
    }

    fn is_replaced(&self, place: usize) -> bool {
        self.contents[place + 1..].iter().any(|later| same(&later.name, &self.contents[place].name))
    }

    /// A table as of a version, or else as it first was.
    pub fn content(&self, name: &str, version: u32) -> Option<&Content> {
        let all = || self.contents.iter().filter(|content| same(&content.name, name));
        all().rfind(|content| content.since <= version).or_else(|| all().next())
    }

    pub fn bytes(&self, name: &str) -> u64 {
        self.content(name, self.version).map_or(0, |content| content.bytes)
    }
}
