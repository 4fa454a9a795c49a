//! Our scanners, driven as the reader drives them: the fast path first, and the general one for a row that it declines.

use eddyline_types::scan::Cell;
use eddyline_types::scan::json::Scanner;

use crate::cells::{Keys, checksum};
use crate::record::Buffer;
use crate::split::{Split, Splitter};
use crate::template::RowTemplate;

pub fn csv(text: &str) -> u64 {
    let splitter = std::hint::black_box(Splitter { delimiter: b',', most_cells: 20_000, longest: 4 << 20 });
    let (mut at, mut sum, mut cells, mut columns) = (0, 0, Vec::new(), Vec::new());
    while at < text.len() {
        at = splitter.split_plain(text.as_bytes(), at, &columns, &mut cells).unwrap_or_else(|| {
            cells.clear();
            let Split::Row(end) = splitter.split(Buffer { text, last: true }, at, &mut cells) else {
                panic!("bad row")
            };
            columns.extend(columns.len() as u32..cells.len() as u32);
            end
        });
        sum = (0..).zip(&cells).fold(sum, |sum, (column, cell)| checksum(sum, column, cell.text(text).as_bytes()));
    }
    sum
}

pub fn json(text: &str) -> u64 {
    let (mut at, mut sum, mut cells) = (0, 0, Vec::new());
    let (mut template, mut keys) = (RowTemplate::default(), Keys::default());
    while at < text.len() {
        at = template.fit(text, at, 64, &mut cells).unwrap_or_else(|| {
            cells.clear();
            let mut scanner = Scanner::new(text, at);
            let visit =
                |key: Cell, cell| cells.push(Cell { column: keys.column(cells.len(), &key.text(text)), ..cell });
            scanner.object(64, visit).unwrap();
            template.learn(text, at, scanner.at, &cells);
            scanner.at + 1
        });
        sum = cells.iter().fold(sum, |sum, cell| checksum(sum, cell.column, cell.text(text).as_bytes()));
    }
    sum
}
