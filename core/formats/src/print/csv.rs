//! CSV, under one header for all the output streams. A CSV library would not guard against formulas and controls.

use std::fmt::{self, Write};

use eddyline_types::Output;
use eddyline_types::data::Column;
use eddyline_types::time::TimeWriter;
use eddyline_types::value::{Value, write_float, write_integer, write_json};
use eddyline_types::wording::push_printable;

use super::format::RowPrinter;
use super::grid::Grid;
use super::ids::Marks;

#[derive(Clone)]
pub(super) struct CsvPrinter {
    grid: Grid,
    /// For the rows' own times, and for those in their fields.
    times: [TimeWriter; 2],
    has_header: bool,
}

impl CsvPrinter {
    pub fn new(grid: Grid) -> CsvPrinter {
        CsvPrinter { grid, times: Default::default(), has_header: false }
    }

    /// Appends the header, the first time that it is called.
    fn write_header(&mut self, out: &mut String) {
        if !std::mem::replace(&mut self.has_header, true) {
            write_csv_record(out, self.grid.headings.iter().cloned().map(Value::Text));
        }
    }
}

impl RowPrinter for CsvPrinter {
    fn write(&mut self, output: &Output, marks: &[Marks], out: &mut String) -> fmt::Result {
        self.write_header(out);
        let (tables, [own_times, times]) = (output.tables(), &mut self.times);
        if !marks.is_empty() || tables.iter().any(|(layout, rows)| layout.rest.is_some() && !rows.is_empty()) {
            return self.grid.visit(output, marks, |column, value, last| {
                write_value(out, &value, times)?;
                out.write_char(if column == last { '\n' } else { ',' })
            });
        }
        self.grid.follow(output);
        let (mut head, mut headed_table) = (String::new(), None);
        for (table, row) in output.positions() {
            let (layout, rows) = &tables[table];
            if headed_table.replace(table) != Some(table) {
                head.clear();
                write_csv_text(&mut head, &layout.stream);
                head.push(',');
            }
            out.push_str(&head);
            own_times.write(out, rows.stamps[row].time)?;
            for source in self.grid.sources_of(table) {
                out.push(',');
                if let Some(source) = source {
                    write_cell(out, &rows.columns[*source], row, times)?;
                }
            }
            out.push('\n');
        }
        Ok(())
    }

    fn fork(&mut self, out: &mut String) -> Option<Box<dyn RowPrinter>> {
        self.write_header(out);
        Some(Box::new(self.clone()))
    }

    fn flush(&mut self, out: &mut String) {
        self.write_header(out);
    }
}

/// Typed cells are written without being made into a [`Value`].
#[inline(always)]
fn write_cell(out: &mut String, column: &Column, row: usize, times: &mut TimeWriter) -> fmt::Result {
    match column {
        Column::Float(cells) if !cells[row].is_nan() => write_float(out, cells[row])?,
        Column::Text(cells) => write_csv_text(out, &cells[row]),
        Column::Int(cells) if let Some(&n) = cells.as_slice().get(row) => write_integer(out, n)?,
        Column::NullableText(cells) if let Some(text) = cells.as_slice().get(row) => write_csv_text(out, text),
        Column::Time(cells) if let Some(&us) = cells.as_slice().get(row) => times.write(out, us)?,
        Column::Any(cells) => write_value(out, &cells[row], times)?,
        _ => write_boxed(out, column, row, times)?,
    }
    Ok(())
}

#[inline(never)]
fn write_boxed(out: &mut String, column: &Column, row: usize, times: &mut TimeWriter) -> fmt::Result {
    write_value(out, &column.get(row), times)
}

#[inline]
fn write_value(out: &mut String, value: &Value, times: &mut TimeWriter) -> fmt::Result {
    match value {
        Value::Null => {}
        Value::Text(text) => write_csv_text(out, text),
        Value::Time(us) => times.write(out, *us)?,
        Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Interval(_) => write_json(out, value, times)?,
        nested => write_csv_text(out, &nested.to_string()),
    }
    Ok(())
}

/// Appends one line of CSV, with each value spelt as it is in a row.
pub fn write_csv_record(out: &mut String, values: impl IntoIterator<Item = Value>) {
    let mut times = TimeWriter::default();
    for (index, value) in values.into_iter().enumerate() {
        out.extend((index > 0).then_some(','));
        // Writing to a string cannot fail.
        let _ = write_value(out, &value, &mut times);
    }
    out.push('\n');
}

/// Appends text as one CSV cell. If a spreadsheet would take it for a formula, an apostrophe goes before it.
#[inline]
pub fn write_csv_text(out: &mut String, text: &str) {
    const PLAIN: [bool; 256] = {
        let (mut plain, mut byte) = ([false; 256], 0u8);
        while byte.is_ascii() {
            plain[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'/' | b':');
            byte += 1;
        }
        plain
    };
    match text.as_bytes() {
        [first, rest @ ..] if first.is_ascii_alphanumeric() && rest.iter().all(|&byte| PLAIN[usize::from(byte)]) => {
            out.push_str(text)
        }
        _ => write_guarded(out, text),
    }
}

fn write_guarded(out: &mut String, text: &str) {
    let is_number =
        || text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.".contains(&byte)) && text.parse::<f64>().is_ok();
    let formula = text.starts_with(['\t', '\r', '\n'])
        || (text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) && !is_number());
    // Some spreadsheets split at semicolons and tabs too, which would start a new cell in mid-text.
    let quote = text.contains([',', ';', '"', '\n', '\t']) || text.trim() != text;
    out.push_str(if quote { "\"" } else { "" });
    out.push_str(if formula { "'" } else { "" });
    for c in text.chars() {
        match c {
            '"' => out.push_str("\"\""),
            '\n' | '\t' => out.push(c),
            _ => push_printable(out, c),
        }
    }
    out.push_str(if quote { "\"" } else { "" });
}
