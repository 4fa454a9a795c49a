//! A row as JSON, straight from its columns. A [`Row`] displays through the code that [`JsonLines`] prints files with.

use std::fmt::{self, Write};
use std::sync::Arc;

use super::{Column, Layout, Output, Row};
use crate::time::TimeWriter;
use crate::value::{Value, write_float, write_integer, write_json, write_json_string, write_json_time};

/// Writes many rows, one to a line. It escapes each query's keys once, and not for every row.
#[derive(Clone, Default)]
pub struct JsonLines {
    /// One for each of the output's tables, once it has had a row.
    keys: Vec<Option<Keys>>,
    times: Times,
}

/// Two writers, since a row's own time and the times in its fields are seldom in the same minute.
#[derive(Clone, Default)]
struct Times {
    own: TimeWriter,
    fields: TimeWriter,
}

/// The text that all of a query's rows share.
#[derive(Clone)]
struct Keys {
    layout: Arc<Layout>,
    /// What [`write_head`] writes.
    head: String,
    /// What [`write_key`] writes for each field, and the field's column.
    fields: Vec<(String, Option<usize>)>,
}

impl Keys {
    fn new(layout: &Arc<Layout>) -> Result<Keys, fmt::Error> {
        let (mut head, mut fields) = (String::new(), Vec::new());
        write_head(&mut head, &layout.stream)?;
        for (name, column) in &layout.fields {
            let mut key = String::new();
            write_key(&mut key, name)?;
            fields.push((key, *column));
        }
        Ok(Keys { layout: layout.clone(), head, fields })
    }
}

impl JsonLines {
    /// Appends every row of an output.
    pub fn write(&mut self, output: &Output, out: &mut String) -> fmt::Result {
        let tables = output.tables();
        self.keys.resize_with(tables.len(), || None);
        for (keys, (layout, rows)) in self.keys.iter_mut().zip(tables) {
            if !rows.is_empty() && keys.as_ref().is_none_or(|keys| keys.layout != *layout) {
                *keys = Some(Keys::new(layout)?);
            }
        }
        for (table, row) in output.positions() {
            let (Some(keys), (layout, rows)) = (&self.keys[table], &tables[table]) else { continue };
            write_row(out, Row { layout, rows, row, correction: None }, Some(keys), &mut self.times)?;
            out.push_str("}\n");
        }
        Ok(())
    }
}

impl fmt::Display for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_row(f, *self, None, &mut Times::default())?;
        f.write_char('}')
    }
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Writes the fields of [`Row::columns`], in that order, up to the closing brace.
#[inline(always)]
fn write_row(out: &mut impl Write, row: Row<'_>, keys: Option<&Keys>, times: &mut Times) -> fmt::Result {
    let (layout, Times { own, fields: times }) = (row.layout, times);
    match keys {
        Some(keys) => out.write_str(&keys.head)?,
        None => write_head(out, &layout.stream)?,
    }
    own.write(out, row.time())?;
    out.write_char('"')?;
    if let Some(us) = layout.start.and_then(|_| row.start()) {
        out.write_str(",\"_start\":")?;
        write_json_time(out, us, times)?;
    }
    if let Some(alert) = layout.alert.and_then(|_| row.alert()) {
        [",\"_alert\":\"", alert.as_str(), "\""].into_iter().try_for_each(|part| out.write_str(part))?;
    }
    if let (Some(keys), None) = (keys, layout.rest) {
        let columns = &row.rows.columns[..];
        for (key, column) in &keys.fields {
            out.write_str(key)?;
            match column {
                Some(column) => write_cell(out, &columns[*column], row.row, times)?,
                None => write_json(out, &Value::Null, times)?,
            }
        }
    } else {
        // Under `*` over an open stream, each row has keys of its own.
        row.fields().try_for_each(|(name, value)| write_field(out, &name, &value, times))?;
    }
    if let Some(column) = layout.members {
        write_field(out, "_members", &row.rows.columns[column].get(row.row), times)?;
    }
    Ok(())
}

/// Writes a row up to its time.
fn write_head(out: &mut impl Write, stream: &str) -> fmt::Result {
    out.write_str("{\"_stream\":")?;
    write_json_string(out, stream)?;
    out.write_str(",\"_time\":\"")
}

#[inline]
fn write_key(out: &mut impl Write, name: &str) -> fmt::Result {
    out.write_char(',')?;
    write_json_string(out, name)?;
    out.write_char(':')
}

fn write_field(out: &mut impl Write, name: &str, value: &Value, times: &mut TimeWriter) -> fmt::Result {
    write_key(out, name)?;
    write_json(out, value, times)
}

/// Typed cells are written without being made into a [`Value`].
#[inline(always)]
fn write_cell(out: &mut impl Write, column: &Column, row: usize, times: &mut TimeWriter) -> fmt::Result {
    match column {
        Column::Float(cells) if !cells[row].is_nan() => write_float(out, cells[row]),
        Column::Text(cells) => write_json_string(out, &cells[row]),
        Column::NullableText(cells) if let Some(text) = cells.as_slice().get(row) => write_json_string(out, text),
        Column::Int(cells) if let Some(&n) = cells.as_slice().get(row) => write_integer(out, n),
        Column::Time(cells) if let Some(&us) = cells.as_slice().get(row) => write_json_time(out, us, times),
        Column::Any(cells) => write_json(out, &cells[row], times),
        _ => write_boxed(out, column, row, times),
    }
}

#[inline(never)]
fn write_boxed(out: &mut impl Write, column: &Column, row: usize, times: &mut TimeWriter) -> fmt::Result {
    write_json(out, &column.get(row), times)
}
