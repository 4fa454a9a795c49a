//! The public form of a column: a typed slice and its nulls. Bindings read results and supply events through it.

use super::{Cells, Column, NullableSlice};
use crate::time;
use crate::value::{Text, Value};

/// The values of a [`ColumnView`], as a slice of their type. The value at a null row means nothing.
///
/// A column's type comes from its data, so it can differ from one batch or output to the next.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Values<'a> {
    /// This many rows, all null.
    Null(usize),
    /// `BOOLEAN`, with `None` for null.
    Bool(&'a [Option<bool>]),
    /// `INTEGER`.
    Int(&'a [i64]),
    /// `FLOAT`, with NaN for null.
    Float(&'a [f64]),
    /// `STRING`.
    Text(&'a [Text]),
    /// `TIMESTAMP`, in microseconds since 1970 UTC.
    Time(&'a [i64]),
    /// `INTERVAL`, in microseconds.
    Interval(&'a [i64]),
    /// Values of several types, lists or records.
    Mixed(&'a [Value]),
}

/// One field of many events or rows, borrowed: a typed slice, and which of its rows are null.
///
/// ```
/// # use eddyline_types as eddyline_core;
/// use eddyline_core::{ColumnView, Value, Values};
///
/// let counts = ColumnView::with_nulls(Values::Int(&[3, 0, 5]), &[false, true, false]);
/// assert!(matches!(counts.values(), Values::Int([3, _, 5])));
/// assert_eq!([counts.get(0), counts.get(1)], [Value::Int(3), Value::Null]);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ColumnView<'a> {
    values: Values<'a>,
    mask: Option<&'a [bool]>,
    /// More than the number of values if the column ends before its batch does.
    len: usize,
}

impl<'a> Values<'a> {
    /// The values as cells, with no mask applied.
    #[inline]
    fn cells(self) -> Cells<'a> {
        match self {
            Values::Null(_) => Cells::Float(&[]),
            Values::Bool(values) => Cells::Bool(values),
            Values::Int(values) => Cells::Int(values.into()),
            Values::Float(values) => Cells::Float(values),
            Values::Text(values) => Cells::Text(values),
            Values::Time(values) => Cells::Time(values.into()),
            Values::Interval(values) => Cells::Interval(values.into()),
            Values::Mixed(values) => Cells::Any(values),
        }
    }

    pub(super) fn len(self) -> usize {
        if let Values::Null(len) = self { len } else { self.cells().len() }
    }
}

impl<'a> ColumnView<'a> {
    /// A column whose only nulls are those that the values spell themselves, such as NaN.
    pub fn new(values: Values<'a>) -> ColumnView<'a> {
        ColumnView { values, mask: None, len: values.len() }
    }

    /// A column that is also null wherever `nulls` is true. There must be one flag for each value, which
    /// [`Batch::append_columns`](super::Batch::append_columns) checks.
    pub fn with_nulls(values: Values<'a>, nulls: &'a [bool]) -> ColumnView<'a> {
        ColumnView { mask: Some(nulls), ..ColumnView::new(values) }
    }

    /// A view of `len` rows, of which those beyond the stored column are null.
    pub(super) fn of(column: Option<&'a Column>, len: usize) -> ColumnView<'a> {
        // A stored column of nulls has whatever type it had when it was last used, which must not show.
        let (values, nulls): (_, &[bool]) = match column.map(Column::cells).filter(|cells| !cells.is_all_null()) {
            None => (Values::Null(len), &[]),
            Some(Cells::Float(values)) => (Values::Float(values), &[]),
            Some(Cells::Bool(values)) => (Values::Bool(values), &[]),
            Some(Cells::Text(values)) => (Values::Text(values), &[]),
            Some(Cells::Any(values)) => (Values::Mixed(values), &[]),
            Some(Cells::Int(NullableSlice { values, nulls })) => (Values::Int(values), nulls),
            Some(Cells::Time(NullableSlice { values, nulls })) => (Values::Time(values), nulls),
            Some(Cells::Interval(NullableSlice { values, nulls })) => (Values::Interval(values), nulls),
            Some(Cells::NullableText(NullableSlice { values, nulls })) => (Values::Text(values), nulls),
        };
        ColumnView { values, mask: Some(nulls).filter(|nulls| !nulls.is_empty()), len }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The values, one for each row. In a column of a [`Batch`](super::Batch), the slice ends at the last event that set
    /// the field, and the rows after it are null.
    pub fn values(&self) -> Values<'a> {
        self.values
    }

    /// Whether a row is null. A row past the end is.
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        let cells = self.values.cells();
        row >= cells.len() || self.is_masked(row) || cells.is_null(row)
    }

    /// [`ColumnView::is_null`] for each row.
    pub fn nulls(&self) -> impl ExactSizeIterator<Item = bool> + use<'a> {
        let this = *self;
        (0..self.len).map(move |row| this.is_null(row))
    }

    /// The value of a row.
    pub fn get(&self, row: usize) -> Value {
        if self.is_null(row) { Value::Null } else { self.values.cells().get(row) }
    }

    pub(super) fn mask(&self) -> Option<&'a [bool]> {
        self.mask
    }

    #[inline]
    fn is_masked(&self, row: usize) -> bool {
        self.mask.is_some_and(|mask| mask.get(row) == Some(&true))
    }

    /// Each value, or `None` where the mask hides it.
    fn unmasked<T>(&self, values: &'a [T]) -> impl Iterator<Item = Option<&'a T>> {
        NullableSlice { values, nulls: self.mask.unwrap_or_default() }.iter()
    }

    /// A copy in which each value is [normalised](Value::normalised).
    pub(super) fn to_column(self) -> Column {
        match self.values {
            Values::Null(_) => Column::default(),
            Values::Bool(values) => Column::Bool(self.unmasked(values).map(|truth| *truth?).collect()),
            Values::Int(values) => Column::Int(self.unmasked(values).map(Option::<&i64>::copied).collect()),
            Values::Interval(values) => Column::Interval(self.unmasked(values).map(Option::<&i64>::copied).collect()),
            Values::Time(values) => {
                let in_range = |us: Option<&i64>| us.copied().filter(|us| time::RANGE.contains(us));
                Column::Time(self.unmasked(values).map(in_range).collect())
            }
            Values::Float(values) => {
                let normalised = |x: Option<&f64>| x.and_then(|&x| Value::float(x).as_f64()).unwrap_or(f64::NAN);
                Column::Float(self.unmasked(values).map(normalised).collect())
            }
            Values::Text(values) if self.nulls().any(|is_null| is_null) => {
                Column::NullableText(self.unmasked(values).map(Option::<&Text>::cloned).collect())
            }
            Values::Text(values) => Column::Text(values.to_vec()),
            Values::Mixed(values) => {
                let mut column = Column::default();
                self.unmasked(values).for_each(|value| column.push(Value::from(value.cloned()).normalised()));
                column
            }
        }
    }
}
