//! One field of many rows. A column stays typed until a value of another type arrives, and only that batch pays.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Cells;
use crate::value::{Text, Value};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Column {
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

/// Runs `$body` on the vectors of a column and cells of its type, or else `$mixed`.
macro_rules! alike {
    ($columns:expr, $to:ident, $from:ident => $body:expr, $mixed:expr) => {
        match $columns {
            (Column::Float($to), Cells::Float($from)) => $body,
            (Column::Bool($to), Cells::Bool($from)) => $body,
            (Column::Text($to), Cells::Text($from)) => $body,
            (Column::Any($to), Cells::Any($from)) => $body,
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
    pub fn cells(&self) -> Cells<'_> {
        self.into()
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Value {
        self.cells().get(row)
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

    /// Gives an empty column the type of other cells. False if it has rows.
    #[cold]
    fn adopt_type(&mut self, of: Cells<'_>) -> bool {
        let is_empty = self.len() == 0;
        if is_empty {
            *self = match of {
                Cells::Float(_) => Column::Float(Vec::new()),
                Cells::Bool(_) => Column::Bool(Vec::new()),
                Cells::Text(_) => Column::Text(Vec::new()),
                Cells::Any(_) => Column::Any(Vec::new()),
            };
        }
        is_empty
    }

    /// Appends a run of another column's rows.
    #[inline]
    pub fn extend<'a>(&mut self, from: impl Into<Cells<'a>>, rows: Range<usize>) {
        self.extend_from(from.into().slice(rows));
    }

    fn extend_from(&mut self, from: Cells<'_>) {
        alike!((&mut *self, from), to, cells => to.extend_from_slice(cells), match self.adopt_type(from) {
            true => self.extend_from(from),
            false => (0..from.len()).for_each(|row| self.push(from.get(row))),
        });
    }

    /// Appends the listed rows of another column.
    #[inline]
    pub fn gather<'a>(&mut self, from: impl Into<Cells<'a>>, rows: &[u32]) {
        self.gather_from(from.into(), rows);
    }

    fn gather_from(&mut self, from: Cells<'_>, rows: &[u32]) {
        alike!(
            (&mut *self, from),
            to, cells => to.extend(rows.iter().map(|&row| &cells[row as usize]).cloned()),
            match self.adopt_type(from) {
                true => self.gather_from(from, rows),
                false => rows.iter().for_each(|&row| self.push(from.get(row as usize))),
            }
        );
    }

    /// Moves all of another column's rows to the end of this one.
    pub fn append(&mut self, from: &mut Column) {
        match (&mut *self, &mut *from) {
            (Column::Text(to), Column::Text(cells)) => to.append(cells),
            (Column::Any(to), Column::Any(cells)) => to.append(cells),
            _ => self.extend_from(from.cells()),
        }
        from.clear();
    }

    /// Empties the column for floats to be written straight into it.
    #[inline]
    pub fn reset_floats(&mut self) -> &mut Vec<f64> {
        if !matches!(self, Column::Float(_)) {
            *self = Column::Float(Vec::new());
        }
        let Column::Float(cells) = self else { unreachable!("it has just been given that type") };
        cells.clear();
        cells
    }

    /// Empties the column for truths to be written straight into it.
    #[inline]
    pub fn reset_truths(&mut self) -> &mut Vec<Option<bool>> {
        if !matches!(self, Column::Bool(_)) {
            *self = Column::Bool(Vec::new());
        }
        let Column::Bool(cells) = self else { unreachable!("it has just been given that type") };
        cells.clear();
        cells
    }
}
