//! Reading and filling a [`Batch`] a whole column at a time.

use std::collections::BTreeSet;

use super::{Batch, ColumnView};

/// Why [`Batch::append_columns`] refused its columns.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ColumnError {
    /// A column does not have one row for each time.
    #[error("column `{field}` has length {rows}, but the times have length {times}")]
    #[non_exhaustive]
    Length {
        /// The column's name.
        field: String,
        /// Its number of rows.
        rows: usize,
        /// The number of times.
        times: usize,
    },
    /// A column does not have one null flag for each value.
    #[error("the nulls of column `{field}` have length {nulls}, but its values have length {values}")]
    #[non_exhaustive]
    NullsLength {
        /// The column's name.
        field: String,
        /// Its number of null flags.
        nulls: usize,
        /// Its number of values.
        values: usize,
    },
    /// Two columns have the same name.
    #[error("two columns are named `{field}`")]
    #[non_exhaustive]
    Duplicate {
        /// That name.
        field: String,
    },
}

impl Batch {
    /// Appends one event for each time, with its fields taken from the columns. `""` names the rules' only input stream.
    ///
    /// The values are copied, and read as [`Batch::put`] reads them: NaN, an infinity and a time outside the years 1 to
    /// 8999 are null, and -0 is 0. After an error the batch is as it was.
    ///
    /// ```
    /// # use eddyline_types as eddyline_core;
    /// use eddyline_core::{Batch, ColumnView, Values};
    ///
    /// let mut batch = Batch::new();
    /// batch.append_columns("reading", &[0, 1_000_000], &[("temp", ColumnView::new(Values::Float(&[4.5, f64::NAN])))])?;
    /// assert!(batch.column("temp").is_some_and(|temp| temp.nulls().eq([false, true])));
    /// # Ok::<(), eddyline_core::ColumnError>(())
    /// ```
    pub fn append_columns(
        &mut self,
        stream: &str,
        times_us: &[i64],
        columns: &[(&str, ColumnView<'_>)],
    ) -> Result<(), ColumnError> {
        check_columns(times_us.len(), columns)?;
        let start = self.len();
        if let [first, rest @ ..] = times_us {
            self.event_in(stream, *first).times.extend_from_slice(rest);
        }
        for (name, view) in columns {
            let (field, mut more) = (self.field(name), view.to_column());
            let column = &mut self.columns[field.0];
            if start == 0 {
                *column = more;
            } else if !more.is_empty() {
                column.pad(start);
                column.append(&mut more);
            }
        }
        Ok(())
    }

    /// Each field's name and column, in the order that the fields were added. Nothing is copied.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, ColumnView<'_>)> {
        let fields = self.names.iter().zip(&self.columns);
        fields.map(|(name, column)| (name.as_str(), ColumnView::of(Some(column), self.len())))
    }

    /// The column of the field with exactly this name.
    pub fn column(&self, name: &str) -> Option<ColumnView<'_>> {
        let position = self.names.iter().position(|known| known == name)?;
        Some(ColumnView::of(self.columns.get(position), self.len()))
    }
}

fn check_columns(times: usize, columns: &[(&str, ColumnView<'_>)]) -> Result<(), ColumnError> {
    let mut names = BTreeSet::new();
    for &(name, view) in columns {
        let values = view.values().len();
        if view.len() != times {
            return Err(ColumnError::Length { field: name.into(), rows: view.len(), times });
        }
        if let Some(nulls) = view.mask().map(<[bool]>::len).filter(|&nulls| nulls != values) {
            return Err(ColumnError::NullsLength { field: name.into(), nulls, values });
        }
        if !names.insert(name) {
            return Err(ColumnError::Duplicate { field: name.into() });
        }
    }
    Ok(())
}
