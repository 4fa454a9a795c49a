//! The text around the values of a row of JSON Lines. Most rows repeat it, and then only their values need scanning.

use eddyline_types::scan::json::Scanner;
use eddyline_types::scan::{Cell, Kind};

use crate::record::count_lines;

#[derive(Clone, Default)]
pub(super) struct RowTemplate {
    /// All that comes before each value since the one before it, and its column.
    fields: Vec<(Vec<u8>, u32)>,
    /// Up to the line end, and with it.
    tail: Vec<u8>,
    /// Rows that have not fitted.
    misses: u64,
}

impl RowTemplate {
    /// Takes the template of the row at `start..end`, which did not fit. That is done ever more seldom, since it does not
    /// pay in a file whose rows keep changing.
    pub fn learn(&mut self, text: &str, start: usize, end: usize, cells: &[Cell]) {
        self.misses += 1;
        if !self.misses.is_power_of_two() && !self.misses.is_multiple_of(1024) {
            return;
        }
        self.fields.clear();
        let bytes = text.as_bytes();
        let (&[b'\n', ..] | &[b',', b'\n', ..]) = &bytes[end..] else { return };
        if bytes[start..end].contains(&b'\n') {
            return;
        }
        let mut at = start;
        for cell in cells {
            let quotes = usize::from(matches!(cell.kind, Kind::String | Kind::Escaped));
            self.fields.push((bytes[at..cell.start - quotes].into(), cell.column));
            at = cell.end + quotes;
        }
        self.tail = bytes[at..=end + usize::from(bytes[end] == b',')].into();
    }

    /// Where the line at `at` ends, if it fits the template. Its values may nest `depth` deep.
    #[inline]
    pub fn fit(&self, text: &str, at: usize, depth: u64, cells: &mut Vec<Cell>) -> Option<usize> {
        let mut scanner = Scanner::new(text, at);
        cells.clear();
        self.fields.first()?;
        for (before, column) in &self.fields {
            scanner.skip(before)?;
            let cell = match text.as_bytes().get(scanner.at)? {
                b'{' | b'[' => {
                    scanner.value(depth).ok().filter(|cell| count_lines(&text[cell.start..cell.end]) == 0)?
                }
                _ => scanner.scalar()?,
            };
            cells.push(Cell { column: *column, ..cell });
        }
        scanner.skip(&self.tail).map(|()| scanner.at)
    }
}
