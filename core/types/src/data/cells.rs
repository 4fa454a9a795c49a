//! A run of a column's rows, borrowed. Operators read these, so an input batch is never copied on its way in.

use std::ops::Range;

use super::NullableSlice;
use crate::value::{Text, Type, Value};

/// The variants are those of [`Column`](super::Column).
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Cells<'a> {
    /// Finite floats, with NaN for null.
    Float(&'a [f64]),
    Bool(&'a [Option<bool>]),
    /// Text with no null in it.
    Text(&'a [Text]),
    Any(&'a [Value]),
    Int(NullableSlice<'a, i64>),
    Time(NullableSlice<'a, i64>),
    Interval(NullableSlice<'a, i64>),
    NullableText(NullableSlice<'a, Text>),
}

impl<'a> Cells<'a> {
    #[inline]
    pub fn len(self) -> usize {
        match self {
            Cells::Float(cells) => cells.len(),
            Cells::Bool(cells) => cells.len(),
            Cells::Text(cells) => cells.len(),
            Cells::Any(cells) => cells.len(),
            Cells::Int(cells) | Cells::Time(cells) | Cells::Interval(cells) => cells.len(),
            Cells::NullableText(cells) => cells.len(),
        }
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The type of every cell that is not null, or [`Type::Any`] if the cells are boxed.
    #[inline]
    pub fn kind(self) -> Type {
        match self {
            Cells::Float(_) => Type::Float,
            Cells::Bool(_) => Type::Boolean,
            Cells::Text(_) | Cells::NullableText(_) => Type::String,
            Cells::Any(_) => Type::Any,
            Cells::Int(_) => Type::Integer,
            Cells::Time(_) => Type::Timestamp,
            Cells::Interval(_) => Type::Interval,
        }
    }

    #[inline(always)]
    pub fn slice(self, rows: Range<usize>) -> Cells<'a> {
        match self {
            Cells::Float(cells) => Cells::Float(&cells[rows]),
            Cells::Bool(cells) => Cells::Bool(&cells[rows]),
            Cells::Text(cells) => Cells::Text(&cells[rows]),
            Cells::Any(cells) => Cells::Any(&cells[rows]),
            Cells::Int(cells) => Cells::Int(cells.slice(rows)),
            Cells::Time(cells) => Cells::Time(cells.slice(rows)),
            Cells::Interval(cells) => Cells::Interval(cells.slice(rows)),
            Cells::NullableText(cells) => Cells::NullableText(cells.slice(rows)),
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
            Cells::Int(cells) => cells.get(row).map_or(Value::Null, |&n| Value::Int(n)),
            Cells::Time(cells) => cells.get(row).map_or(Value::Null, |&us| Value::Time(us)),
            Cells::Interval(cells) => cells.get(row).map_or(Value::Null, |&us| Value::Interval(us)),
            Cells::NullableText(cells) => cells.get(row).cloned().into(),
        }
    }

    /// Writes the cell over a value, where it is not first put together elsewhere.
    #[inline(always)]
    pub fn write_to(self, row: usize, to: &mut Value) {
        match (self, &mut *to) {
            (Cells::Float(cells), Value::Null | Value::Float(_)) if !cells[row].is_nan() => {
                *to = Value::Float(cells[row])
            }
            (Cells::Int(cells), Value::Null | Value::Int(_)) if let Some(&n) = cells.get(row) => *to = Value::Int(n),
            (Cells::Bool(cells), Value::Null | Value::Bool(_)) if let Some(it) = cells[row] => *to = Value::Bool(it),
            (_, Value::Text(known)) if self.text(row).is_some_and(|text| std::ptr::eq(&**text, &**known)) => {}
            _ => *to = self.get(row),
        }
    }

    /// The cell, if it is text. That spares the count of references that [`Cells::get`] changes.
    #[inline(always)]
    pub fn text(self, row: usize) -> Option<&'a Text> {
        match self {
            Cells::Text(cells) => Some(&cells[row]),
            Cells::NullableText(cells) => cells.get(row),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn is_null(self, row: usize) -> bool {
        match self {
            Cells::Float(cells) => cells[row].is_nan(),
            Cells::Bool(cells) => cells[row].is_none(),
            Cells::Text(_) => false,
            Cells::Any(cells) => cells[row].is_null(),
            Cells::Int(cells) | Cells::Time(cells) | Cells::Interval(cells) => cells.is_null(row),
            Cells::NullableText(cells) => cells.is_null(row),
        }
    }

    /// Whether no cell has a value, which is so when there are no cells.
    pub(super) fn is_all_null(self) -> bool {
        (0..self.len()).all(|row| self.is_null(row))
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
