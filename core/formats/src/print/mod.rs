//! Rows as JSON Lines, as CSV, or as a table for people. Text from the data never acts on a terminal or a spreadsheet.

mod cell;
mod csv;
mod grid;
mod jsonl;
mod table;

use std::fmt;
use std::str::FromStr;

use csv::Sheet;
use eddyline_lang::Rules;
use eddyline_types::Output;
use serde::{Deserialize, Serialize};

use super::settings::choices;
pub use csv::{write_csv_record, write_csv_text};
use grid::Grid;
use table::Table;

choices! {
    /// How rows are printed.
    Format { Jsonl = "jsonl", Csv = "csv", Table = "table" }
}

/// Prints the rows of one run.
pub struct Printer(Style);

enum Style {
    Jsonl(jsonl::Lines),
    Csv(Sheet),
    Table(Table),
}

impl Printer {
    pub fn new(format: Format, rules: &Rules) -> Printer {
        Printer::of_streams(format, rules, &|_| true)
    }

    /// A printer with columns for only some of the output streams.
    pub fn of_streams(format: Format, rules: &Rules, keep: &dyn Fn(&str) -> bool) -> Printer {
        Printer(match format {
            Format::Jsonl => Style::Jsonl(jsonl::Lines::default()),
            Format::Csv => Style::Csv(Sheet::new(Grid::new(rules, keep))),
            Format::Table => Style::Table(Table::new(Grid::new(rules, keep))),
        })
    }

    /// Appends rows to `out`. A table holds its first rows back, to find the widths of its columns.
    pub fn write(&mut self, output: &Output, out: &mut String) {
        // Writing to a string cannot fail.
        let _ = match &mut self.0 {
            Style::Jsonl(lines) => lines.write(output, out),
            Style::Csv(sheet) => sheet.write(output, out),
            Style::Table(table) => table.write(output, out),
        };
    }

    /// A printer for some of the later rows, whose text may be made on another thread. Any header goes to `out` now.
    /// `None` for a table, whose rows set one another's widths.
    pub fn fork(&mut self, out: &mut String) -> Option<Printer> {
        match &mut self.0 {
            Style::Jsonl(lines) => Some(Printer(Style::Jsonl(lines.clone()))),
            Style::Csv(sheet) => {
                sheet.head(out);
                Some(Printer(Style::Csv(sheet.clone())))
            }
            Style::Table(_) => None,
        }
    }

    /// Appends whatever is held back.
    pub fn flush(&mut self, out: &mut String) {
        match &mut self.0 {
            Style::Jsonl(_) => {}
            Style::Csv(sheet) => sheet.head(out),
            Style::Table(table) => table.flush(out),
        }
    }
}
