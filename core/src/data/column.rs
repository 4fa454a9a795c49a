//! One field of many rows. A column stays typed until a value of another type arrives, and only that batch pays.

use std::mem;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::value::{Text, Value};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Column {
    /// Finite floats, with NaN for null.
    Float(Vec<f64>),
    Bool(Vec<Option<bool>>),
    Text(Vec<Text>),
    Any(Vec<Value>),
}

/// Runs `$body` on the vector inside a column, whatever its type.
macro_rules! cells {
    ($column:expr, $cells:ident => $body:expr) => {
        match $column {
            Column::Float($cells) => $body,
            Column::Bool($cells) => $body,
            Column::Text($cells) => $body,
            Column::Any($cells) => $body,
        }
    };
}

/// Runs `$body` on the vectors inside two columns of one type, or else `$mixed`.
macro_rules! alike {
    ($columns:expr, $to:ident, $from:ident => $body:expr, $mixed:expr) => {
        match $columns {
            (Column::Float($to), Column::Float($from)) => $body,
            (Column::Bool($to), Column::Bool($from)) => $body,
            (Column::Text($to), Column::Text($from)) => $body,
            (Column::Any($to), Column::Any($from)) => $body,
            _ => $mixed,
        }
    };
}

impl Default for Column {
    fn default() -> Column {
        Column::Float(Vec::new())
    }
}

impl Column {
    #[inline]
    pub fn len(&self) -> usize {
        cells!(self, cells => cells.len())
    }

    /// Empties the column and keeps its memory.
    #[inline]
    pub fn clear(&mut self) {
        cells!(self, cells => cells.clear());
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Value {
        match self {
            Column::Float(cells) if cells[row].is_nan() => Value::Null,
            Column::Float(cells) => Value::Float(cells[row]),
            Column::Bool(cells) => cells[row].into(),
            Column::Text(cells) => Value::Text(cells[row].clone()),
            Column::Any(cells) => cells[row].clone(),
        }
    }

    /// The cell as a condition: anything but a BOOLEAN is null.
    #[inline]
    pub fn truth(&self, row: usize) -> Option<bool> {
        match self {
            Column::Bool(cells) => cells[row],
            Column::Any(cells) => cells[row].as_bool(),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn push(&mut self, value: Value) {
        match (&mut *self, value) {
            (Column::Float(cells), Value::Float(x)) => cells.push(x),
            (Column::Text(cells), Value::Text(text)) => cells.push(text),
            (Column::Any(cells), value) if !cells.is_empty() => cells.push(value),
            (_, value) => self.push_other(value),
        }
    }

    fn push_other(&mut self, value: Value) {
        match (&mut *self, value) {
            (Column::Float(cells), Value::Null) => cells.push(f64::NAN),
            (Column::Bool(cells), Value::Bool(truth)) => cells.push(Some(truth)),
            (Column::Bool(cells), Value::Null) => cells.push(None),
            // An empty mixed column goes back to a typed one if it can.
            (Column::Any(cells), value) if Column::typed_for(&value).is_none() => cells.push(value),
            (_, value) => self.retype_and_push(value),
        }
    }

    fn typed_for(value: &Value) -> Option<Column> {
        match value {
            Value::Float(_) | Value::Null => Some(Column::Float(Vec::new())),
            Value::Bool(_) => Some(Column::Bool(Vec::new())),
            Value::Text(_) => Some(Column::Text(Vec::new())),
            _ => None,
        }
    }

    #[cold]
    fn retype_and_push(&mut self, value: Value) {
        *self = match Column::typed_for(&value) {
            Some(typed) if self.len() == 0 => typed,
            _ => Column::Any((0..self.len()).map(|row| self.get(row)).collect()),
        };
        self.push(value);
    }

    /// Appends nulls up to `len` rows.
    #[inline]
    pub fn pad(&mut self, len: usize) {
        while self.len() < len {
            self.push(Value::Null);
        }
    }

    #[inline(always)]
    fn adopt_type(&mut self, of: &Column) {
        if mem::discriminant(self) != mem::discriminant(of) && self.len() == 0 {
            *self = match of {
                Column::Float(_) => Column::Float(Vec::new()),
                Column::Bool(_) => Column::Bool(Vec::new()),
                Column::Text(_) => Column::Text(Vec::new()),
                Column::Any(_) => Column::Any(Vec::new()),
            };
        }
    }

    /// Appends a run of another column's rows.
    pub fn extend(&mut self, from: &Column, rows: Range<usize>) {
        self.adopt_type(from);
        alike!(
            (&mut *self, from),
            to, cells => to.extend_from_slice(&cells[rows]),
            rows.for_each(|row| self.push(from.get(row)))
        );
    }

    /// Appends the listed rows of another column.
    pub fn gather(&mut self, from: &Column, rows: &[u32]) {
        self.adopt_type(from);
        alike!(
            (&mut *self, from),
            to, cells => to.extend(rows.iter().map(|&row| &cells[row as usize]).cloned()),
            rows.iter().for_each(|&row| self.push(from.get(row as usize)))
        );
    }

    /// Empties the column for floats to be written straight into it.
    pub fn reset_floats(&mut self) -> &mut Vec<f64> {
        self.clear();
        self.adopt_type(&Column::Float(Vec::new()));
        let Column::Float(cells) = self else { unreachable!("an empty column takes any type") };
        cells
    }

    /// Empties the column for truths to be written straight into it.
    pub fn reset_truths(&mut self) -> &mut Vec<Option<bool>> {
        self.clear();
        self.adopt_type(&Column::Bool(Vec::new()));
        let Column::Bool(cells) = self else { unreachable!("an empty column takes any type") };
        cells
    }
}
