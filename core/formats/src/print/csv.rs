//! CSV, under one header for all the output streams. A CSV library would not guard against formulas and controls.

use std::fmt::{self, Write};

use eddyline_types::Output;
use eddyline_types::time::TimeWriter;
use eddyline_types::value::Value;
use eddyline_types::wording::push_printable;

use super::cell::Spelling;
use super::grid::Grid;

#[derive(Clone)]
pub(super) struct Sheet {
    grid: Grid,
    /// For the rows' own times, and for those in their fields.
    times: [TimeWriter; 2],
    headed: bool,
}

impl Spelling for Sheet {
    const NULL: &str = "";
    const QUOTE: &str = "";

    #[inline(always)]
    fn text(out: &mut String, text: &str) -> fmt::Result {
        write_csv_text(out, text);
        Ok(())
    }

    fn nested(out: &mut String, value: &Value) -> fmt::Result {
        Sheet::text(out, &value.to_string())
    }
}

impl Sheet {
    pub fn new(grid: Grid) -> Sheet {
        Sheet { grid, times: Default::default(), headed: false }
    }

    /// Appends the header, the first time that it is called.
    pub fn head(&mut self, out: &mut String) {
        if !std::mem::replace(&mut self.headed, true) {
            write_csv_record(out, self.grid.names.iter().cloned().map(Value::Text));
        }
    }

    pub fn write(&mut self, output: &Output, out: &mut String) -> fmt::Result {
        self.head(out);
        let (tables, [own_times, times]) = (output.tables(), &mut self.times);
        if tables.iter().any(|(layout, rows)| layout.rest.is_some() && rows.len() > 0) {
            return self.grid.visit(output, |column, value, last| {
                Sheet::value(out, &value, times)?;
                out.write_char(if column == last { '\n' } else { ',' })
            });
        }
        self.grid.follow(output);
        let (mut head, mut headed_table) = (String::new(), None);
        for ((table, row), whole) in output.positions().zip(output.rows()) {
            let (layout, rows) = &tables[table];
            if headed_table.replace(table) != Some(table) {
                head.clear();
                write_csv_text(&mut head, &layout.stream);
                head.push(',');
            }
            out.push_str(&head);
            own_times.write(out, whole.time())?;
            for source in self.grid.sources_of(table) {
                out.push(',');
                if let Some(source) = source {
                    Sheet::cell(out, &rows.columns[*source], row, times)?;
                }
            }
            out.push('\n');
        }
        Ok(())
    }
}

/// Appends one line of CSV, with each value spelt as it is in a row.
pub fn write_csv_record(out: &mut String, values: impl IntoIterator<Item = Value>) {
    let mut times = TimeWriter::default();
    for (index, value) in values.into_iter().enumerate() {
        out.extend((index > 0).then_some(','));
        // Writing to a string cannot fail.
        let _ = Sheet::value(out, &value, &mut times);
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
