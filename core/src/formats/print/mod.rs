//! Rows as JSON Lines, as CSV, or as a table for people. Text from the data never acts on a terminal or a spreadsheet.

mod grid;
mod jsonl;
mod table;

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::settings::choices;
use crate::time::TimeWriter;
use crate::value::{Value, write_float};
use crate::{Output, Rules};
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
    Csv { grid: Grid, times: TimeWriter, headed: bool },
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
            Format::Csv => Style::Csv { grid: Grid::new(rules, keep), times: TimeWriter::default(), headed: false },
            Format::Table => Style::Table(Table::new(Grid::new(rules, keep))),
        })
    }

    /// Appends rows to `out`. A table holds its first rows back, to find the widths of its columns.
    pub fn write(&mut self, output: &Output, out: &mut String) {
        // Writing to a string cannot fail.
        let _ = match &mut self.0 {
            Style::Jsonl(lines) => lines.write(output, out),
            Style::Csv { grid, times, headed } => {
                write_csv_header(grid, headed, out);
                grid.visit(output, |column, value, last| {
                    write_csv_value(out, &value, times)?;
                    out.write_char(if column == last { '\n' } else { ',' })
                })
            }
            Style::Table(table) => table.write(output, out),
        };
    }

    /// Appends whatever is held back.
    pub fn flush(&mut self, out: &mut String) {
        match &mut self.0 {
            Style::Jsonl(_) => {}
            Style::Csv { grid, headed, .. } => write_csv_header(grid, headed, out),
            Style::Table(table) => table.flush(out),
        }
    }
}

fn write_csv_header(grid: &Grid, headed: &mut bool, out: &mut String) {
    if !std::mem::replace(headed, true) {
        for (column, name) in grid.names.iter().enumerate() {
            out.push_str(if column == 0 { "" } else { "," });
            write_csv_text(out, name);
        }
        out.push('\n');
    }
}

#[inline]
fn write_csv_value(out: &mut String, value: &Value, times: &mut TimeWriter) -> fmt::Result {
    match value {
        Value::Null => {}
        Value::Float(x) => write_float(out, *x)?,
        Value::Time(us) => times.write(out, *us)?,
        Value::Text(text) => write_csv_text(out, text),
        Value::List(_) | Value::Record(_) => write_csv_text(out, &value.to_string()),
        other => write!(out, "{other}")?,
    }
    Ok(())
}

/// Appends text as one CSV cell. If a spreadsheet would take it for a formula, an apostrophe goes before it.
pub fn write_csv_text(out: &mut String, text: &str) {
    if text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-/:".contains(&byte))
    {
        return out.push_str(text);
    }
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

/// Control characters, and those that turn the direction of the text around them.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn push_printable(out: &mut String, c: char) {
    match c {
        '\n' | '\t' | '\r' => out.extend(c.escape_default()),
        _ if is_unsafe(c) => out.push_str(&format!("\\u{:04x}", u32::from(c))),
        _ => out.push(c),
    }
}

/// Text on one line, with anything that would act on a terminal spelt out as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut out = String::new();
    text.chars().for_each(|c| push_printable(&mut out, c));
    out.into()
}
