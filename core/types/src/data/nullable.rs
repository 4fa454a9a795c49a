//! Values of one type with a mask of nulls, for the types that have no spare value to stand for null.
//!
//! The mask stays empty until the first null, so a column without nulls costs what a plain vector does. From then on it
//! has one flag for each row. The value under a null means nothing.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The owned form. `repr(C)` puts `values` where the other types of [`Column`](super::Column) have their vector, so
/// that a column's length is read without a branch on its type.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[repr(C)]
pub struct Nullable<T> {
    values: Vec<T>,
    nulls: Vec<bool>,
}

/// A run of the rows of a [`Nullable`], borrowed.
#[derive(Debug)]
pub struct NullableSlice<'a, T> {
    pub values: &'a [T],
    /// Empty, or one flag for each value, true where the row is null.
    pub nulls: &'a [bool],
}

// A derive would ask for `T: Copy`.
impl<T> Copy for NullableSlice<'_, T> {}

impl<T> Clone for NullableSlice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> From<Vec<T>> for Nullable<T> {
    fn from(values: Vec<T>) -> Nullable<T> {
        Nullable { values, nulls: Vec::new() }
    }
}

impl<'a, T> From<&'a [T]> for NullableSlice<'a, T> {
    #[inline]
    fn from(values: &'a [T]) -> NullableSlice<'a, T> {
        NullableSlice { values, nulls: &[] }
    }
}

impl<T: Clone + Default> Nullable<T> {
    /// `None` unless `nulls` is empty or as long as `values`.
    pub(super) fn with_mask(values: Vec<T>, nulls: Vec<bool>) -> Option<Nullable<T>> {
        (nulls.is_empty() || nulls.len() == values.len()).then_some(Nullable { values, nulls })
    }

    pub(super) fn of_nulls(len: usize) -> Nullable<T> {
        Nullable { values: vec![T::default(); len], nulls: vec![true; len] }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.values.clear();
        self.nulls.clear();
    }

    pub(super) fn into_values(self) -> Vec<T> {
        self.values
    }

    #[inline(always)]
    pub fn as_slice(&self) -> NullableSlice<'_, T> {
        NullableSlice { values: &self.values, nulls: &self.nulls }
    }

    #[inline(always)]
    pub fn push(&mut self, value: Option<T>) {
        let Some(value) = value else { return self.push_null() };
        self.values.push(value);
        if !self.nulls.is_empty() {
            self.nulls.push(false);
        }
    }

    fn push_null(&mut self) {
        self.nulls.resize(self.values.len(), false);
        self.nulls.push(true);
        self.values.push(T::default());
    }

    pub(super) fn extend_from(&mut self, from: NullableSlice<'_, T>) {
        self.extend_nulls(from.values.len(), from.nulls.iter().copied());
        self.values.extend_from_slice(from.values);
    }

    pub(super) fn gather(&mut self, from: NullableSlice<'_, T>, rows: &[u32]) {
        let flagged = if from.nulls.is_empty() { &[] } else { rows };
        self.extend_nulls(rows.len(), flagged.iter().map(|&row| from.is_null(row as usize)));
        self.values.extend(rows.iter().map(|&row| from.values[row as usize].clone()));
    }

    /// Extends the mask for `count` values that are about to be appended. `flags` is empty if none of them is null.
    fn extend_nulls(&mut self, count: usize, flags: impl Iterator<Item = bool> + Clone) {
        if flags.clone().any(|is_null| is_null) {
            self.nulls.resize(self.values.len(), false);
            self.nulls.extend(flags);
        }
        if !self.nulls.is_empty() {
            self.nulls.resize(self.values.len() + count, false);
        }
    }
}

impl<T: Clone + Default> FromIterator<Option<T>> for Nullable<T> {
    fn from_iter<I: IntoIterator<Item = Option<T>>>(values: I) -> Nullable<T> {
        let values = values.into_iter();
        let mut all = Nullable::from(Vec::with_capacity(values.size_hint().0));
        values.for_each(|value| all.push(value));
        all
    }
}

impl<'a, T> NullableSlice<'a, T> {
    #[inline(always)]
    pub fn len(self) -> usize {
        self.values.len()
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn is_null(self, row: usize) -> bool {
        self.nulls.get(row) == Some(&true)
    }

    #[inline(always)]
    pub fn get(self, row: usize) -> Option<&'a T> {
        Some(&self.values[row]).filter(|_| !self.is_null(row))
    }

    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Option<&'a T>> {
        self.values.iter().enumerate().map(move |(row, value)| (!self.is_null(row)).then_some(value))
    }

    #[inline]
    pub(super) fn slice(self, rows: Range<usize>) -> NullableSlice<'a, T> {
        NullableSlice { values: &self.values[rows.clone()], nulls: self.nulls.get(rows).unwrap_or_default() }
    }
}
