//! One value as text, straight from its column. The formats differ only in how they spell text and null.

use std::fmt::{self, Write};

use eddyline_types::data::Column;
use eddyline_types::time::TimeWriter;
use eddyline_types::value::{Value, write_float};

pub(super) trait Spelling {
    const NULL: &str;
    /// What stands on each side of a time.
    const QUOTE: &str;

    fn text(out: &mut String, text: &str) -> fmt::Result;

    /// A list or a record.
    fn nested(out: &mut String, value: &Value) -> fmt::Result;

    #[inline(always)]
    fn cell(out: &mut String, column: &Column, row: usize, times: &mut TimeWriter) -> fmt::Result {
        match column {
            Column::Float(cells) if !cells[row].is_nan() => write_float(out, cells[row]),
            Column::Text(cells) => Self::text(out, &cells[row]),
            Column::NullableText(cells) if let Some(text) = cells.as_slice().get(row) => Self::text(out, text),
            Column::Any(cells) => Self::value(out, &cells[row], times),
            _ => Self::value(out, &column.get(row), times),
        }
    }

    fn value(out: &mut String, value: &Value, times: &mut TimeWriter) -> fmt::Result {
        match value {
            Value::Null => out.write_str(Self::NULL),
            Value::Bool(truth) => out.write_str(if *truth { "true" } else { "false" }),
            Value::Int(n) => out.write_str(itoa::Buffer::new().format(*n)),
            Value::Float(x) => write_float(out, *x),
            Value::Text(text) => Self::text(out, text),
            Value::Time(us) => {
                out.push_str(Self::QUOTE);
                times.write(out, *us)?;
                out.write_str(Self::QUOTE)
            }
            Value::Interval(_) => write!(out, "{value}"),
            _ => Self::nested(out, value),
        }
    }
}
