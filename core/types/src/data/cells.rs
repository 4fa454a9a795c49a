//! A run of a column's rows, borrowed. Operators read these, so an input batch is never copied on its way in.

use std::ops::Range;

use super::Column;
use crate::value::{Text, Value};

#[derive(Clone, Copy, Debug)]
pub enum Cells<'a> {
    /// Finite floats, with NaN for null.
    Float(&'a [f64]),
    Bool(&'a [Option<bool>]),
    Text(&'a [Text]),
    Any(&'a [Value]),
}

impl<'a> From<&'a Column> for Cells<'a> {
    #[inline(always)]
    fn from(column: &'a Column) -> Cells<'a> {
        match column {
            Column::Float(cells) => Cells::Float(cells),
            Column::Bool(cells) => Cells::Bool(cells),
            Column::Text(cells) => Cells::Text(cells),
            Column::Any(cells) => Cells::Any(cells),
        }
    }
}

impl<'a> Cells<'a> {
    #[inline]
    pub fn len(self) -> usize {
        match self {
            Cells::Float(cells) => cells.len(),
            Cells::Bool(cells) => cells.len(),
            Cells::Text(cells) => cells.len(),
            Cells::Any(cells) => cells.len(),
        }
    }

    #[inline(always)]
    pub fn slice(self, rows: Range<usize>) -> Cells<'a> {
        match self {
            Cells::Float(cells) => Cells::Float(&cells[rows]),
            Cells::Bool(cells) => Cells::Bool(&cells[rows]),
            Cells::Text(cells) => Cells::Text(&cells[rows]),
            Cells::Any(cells) => Cells::Any(&cells[rows]),
        }
    }

    #[inline(always)]
    pub fn get(self, row: usize) -> Value {
        match self {
            Cells::Float(cells) if cells[row].is_nan() => Value::Null,
            Cells::Float(cells) => Value::Float(cells[row]),
            Cells::Bool(cells) => cells[row].into(),
            Cells::Text(cells) => Value::Text(cells[row].clone()),
            Cells::Any(cells) => cells[row].clone(),
        }
    }

    /// The cell as a condition: anything but a BOOLEAN is null.
    #[inline]
    pub fn truth(self, row: usize) -> Option<bool> {
        match self {
            Cells::Bool(cells) => cells[row],
            Cells::Any(cells) => cells[row].as_bool(),
            _ => None,
        }
    }
}
