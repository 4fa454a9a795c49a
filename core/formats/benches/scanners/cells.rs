//! What both sides do with the keys and cells that they find.

use std::collections::HashMap;

/// Adds a cell to a checksum. It is cheap, so that the scanners' own time is what is measured.
#[inline(always)]
pub fn checksum(sum: u64, column: u32, cell: &[u8]) -> u64 {
    let last = cell.last().copied().unwrap_or_default();
    sum.rotate_left(5) ^ (cell.len() as u64 + (u64::from(column) << 20) + (u64::from(last) << 40))
}

/// Gives each key of JSON a column. As in the reader, the last row's key at the same place is tried first.
#[derive(Default)]
pub struct Keys {
    columns: HashMap<String, u32, foldhash::fast::FixedState>,
    names: Vec<String>,
    last_row: Vec<u32>,
}

impl Keys {
    #[inline]
    pub fn column(&mut self, place: usize, key: &str) -> u32 {
        if let Some(&column) = self.last_row.get(place).filter(|&&column| self.names[column as usize] == key) {
            return column;
        }
        let column = self.columns.get(key).copied().unwrap_or(self.names.len() as u32);
        if column as usize == self.names.len() {
            self.columns.insert(key.into(), column);
            self.names.push(key.into());
        }
        self.last_row.resize(self.last_row.len().max(place + 1), column);
        self.last_row[place] = column;
        column
    }
}
