//! Rows in aligned columns, for a terminal. The first rows set the widths, and a wider cell widens its column from then on.

use std::fmt;

use eddyline_types::Output;
use eddyline_types::value::Value;
use eddyline_types::wording::printable;
use unicode_width::UnicodeWidthStr;

use super::format::RowPrinter;
use super::grid::Grid;
use super::ids::Marks;

/// Rows that are held back to find the widths.
const MEASURED: usize = 200;

/// A longer cell is printed whole, but does not widen its column further.
const WIDEST: usize = 60;

pub(super) struct TablePrinter {
    grid: Grid,
    /// The cells of the rows that are held, row after row, each with whether it is a number.
    held: Vec<(String, bool)>,
    widths: Vec<usize>,
    has_header: bool,
}

impl TablePrinter {
    pub fn new(grid: Grid) -> TablePrinter {
        TablePrinter { widths: vec![0; grid.headings.len()], grid, held: Vec::new(), has_header: false }
    }

    fn widen(&mut self, row: &[(String, bool)]) {
        self.widths.iter_mut().zip(row).for_each(|(width, (text, _))| *width = text.width().min(WIDEST).max(*width));
    }

    fn print(&mut self, row: &[(String, bool)], out: &mut String) {
        self.widen(row);
        let mut owed = 0;
        for ((text, number), width) in row.iter().zip(&self.widths) {
            let padding = width.saturating_sub(text.width());
            let (before, after) = if *number { (padding, 0) } else { (0, padding) };
            owed += before;
            if !text.is_empty() {
                out.extend(std::iter::repeat_n(' ', std::mem::take(&mut owed)));
                out.push_str(text);
            }
            owed += after + 2;
        }
        out.push('\n');
    }
}

impl RowPrinter for TablePrinter {
    fn write(&mut self, output: &Output, marks: &[Marks], out: &mut String) -> fmt::Result {
        self.grid.visit(output, marks, |_, value, _| {
            let text = if value.is_null() { String::new() } else { printable(&value.to_string()).into_owned() };
            self.held.push((text, matches!(value, Value::Float(_) | Value::Int(_) | Value::Interval(_))));
            Ok(())
        })?;
        if self.has_header || self.held.len() >= MEASURED * self.widths.len() {
            self.flush(out);
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut String) {
        let (held, width) = (std::mem::take(&mut self.held), self.widths.len());
        if !self.has_header && !held.is_empty() {
            self.has_header = true;
            let first = || held.chunks(width).take(MEASURED);
            let heading = |(column, name): (usize, &eddyline_types::Text)| {
                (printable(name).into_owned(), first().any(|row| row[column].1))
            };
            let header: Vec<(String, bool)> = self.grid.headings.iter().enumerate().map(heading).collect();
            first().for_each(|row| self.widen(row));
            self.print(&header, out);
        }
        held.chunks(width).for_each(|row| self.print(row, out));
    }

    fn fork(&mut self, _: &mut String) -> Option<Box<dyn RowPrinter>> {
        None
    }
}
