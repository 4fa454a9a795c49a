//! Reads the rows under a header, among comments, empty rows and further headers.

use eddyline_types::scan::Cell;
use eddyline_types::wording::counted;

use super::grid::Grid;
use super::header::is_typed;
use super::split::{Split, Splitter};
use crate::columns::Columns;
use crate::error::ReadError;
use crate::record::{Buffer, Piece, Scanned, empty_lines, line_end};

#[derive(Clone)]
pub(crate) struct Csv {
    splitter: Splitter,
    /// The column of each cell of a row.
    columns: Vec<u32>,
    /// How many cells a row needs. Those after them have no name, and are there only if each row ends in a delimiter.
    named: usize,
    /// Another number of cells that will do, since the last columns are filled only in the first row.
    pub(super) short_rows: Option<usize>,
    row_names: bool,
    /// Whether the rows themselves start with `#`.
    pub hashed: bool,
}

impl Csv {
    /// The scanner for the rows under a header of `names`, which become columns.
    pub(super) fn new(
        splitter: Splitter,
        names: &[String],
        row_names: bool,
        columns: &mut Columns,
    ) -> Result<Csv, ReadError> {
        let mut csv = Csv { splitter, columns: Vec::new(), named: 0, short_rows: None, row_names, hashed: false };
        csv.name_columns(names, columns).map(|()| csv)
    }

    #[inline(always)]
    pub fn plain_row(&self, text: &str, at: usize, cells: &mut Vec<Cell>) -> Option<usize> {
        self.splitter.split_plain(text.as_bytes(), at, &self.columns, cells)
    }

    /// Finds the cells of the plain rows from `at` on. Gives the column at each place in a row, or none if no row is plain.
    pub fn plain_rows(&self, text: &str, at: usize, most_rows: usize, grid: &mut Grid) -> &[u32] {
        if self.splitter.delimiter == b' ' || self.columns.is_empty() {
            return &[];
        }
        grid.scan(&self.splitter, text.as_bytes(), at, self.columns.len(), most_rows);
        if grid.rows == 0 { &[] } else { &self.columns }
    }

    #[inline]
    pub fn next(
        &mut self,
        buffer: Buffer<'_>,
        at: usize,
        columns: &mut Columns,
        cells: &mut Vec<Cell>,
    ) -> Result<Scanned, ReadError> {
        let rest = &buffer.text[at..];
        if let blank @ 1.. = empty_lines(rest) {
            return Ok(Some((Piece::Filler, at + blank)));
        }
        if rest.starts_with("# ") {
            return Ok(line_end(buffer, at).map(|end| (Piece::Comment, end)));
        }
        let end = match self.splitter.split(buffer, at, cells) {
            Split::Row(end) => end,
            Split::Unclosed(end) => return Ok(Some((Piece::Bad("a quote is never closed".into()), end))),
            Split::Partial => return Ok(None),
        };
        if cells.iter().all(Cell::is_empty) {
            return Ok(Some((Piece::Filler, end)));
        }
        if cells.len() != self.columns.len() {
            if cells.len() == self.splitter.most_cells {
                return Err(columns.too_many());
            }
            let is_short = cells.len() < self.named && Some(cells.len()) != self.short_rows;
            if is_short || cells.iter().skip(self.columns.len()).any(|cell| !cell.is_empty()) {
                let found = counted(cells.len() as u64, "cell");
                return Ok(Some((Piece::Bad(format!("it has {found}, and the header has {}", self.named)), end)));
            }
            cells.truncate(self.columns.len());
        }
        cells.iter_mut().zip(&self.columns).for_each(|(cell, &column)| cell.column = column);
        Ok(Some((Piece::Row, end)))
    }

    /// Takes a row that could not be read as a new header, if it repeats the old one or names all of `time_columns`.
    pub fn follow_header(
        &mut self,
        buffer: Buffer<'_>,
        at: usize,
        time_columns: &[u32],
        columns: &mut Columns,
    ) -> Result<bool, ReadError> {
        let mut cells = Vec::new();
        self.splitter.split(buffer, at, &mut cells);
        let names: Vec<_> = cells.iter().map(|cell| cell.text(buffer.text)).collect();
        let is_named = |&column: &u32| names.iter().any(|name| name.trim() == columns.name(column));
        // A row of data may hold the time's name as a word, but a header holds no number or time.
        let names_time = !time_columns.is_empty() && time_columns.iter().all(is_named);
        if self.is_header(&names, columns) {
            Ok(true)
        } else if names_time && !names.iter().any(|name| is_typed(name)) {
            self.name_columns(&names, columns).map(|()| true)
        } else {
            Ok(false)
        }
    }

    /// Whether these cells repeat the header in force.
    fn is_header(&self, names: &[impl AsRef<str>], columns: &Columns) -> bool {
        let own = &self.columns[usize::from(self.row_names)..self.named];
        let is_same = |(name, &column): (&str, &u32)| {
            name == columns.name(column) || (name.is_empty() && columns.is_unnamed(column))
        };
        let no_more = names.get(own.len()..).is_some_and(|more| more.iter().all(|name| name.as_ref().is_empty()));
        no_more && names.iter().map(|name| name.as_ref().trim()).zip(own).all(is_same)
    }

    /// Makes `names` the header.
    fn name_columns(&mut self, names: &[impl AsRef<str>], columns: &mut Columns) -> Result<(), ReadError> {
        let names = self.row_names.then_some("").into_iter().chain(names.iter().map(AsRef::as_ref));
        (self.columns, self.short_rows) = (columns.add_header(names)?, None);
        let last_named = self.columns.iter().rposition(|&column| !columns.is_unnamed(column));
        self.named = last_named.map_or(usize::from(self.row_names), |place| place + 1);
        Ok(())
    }
}
