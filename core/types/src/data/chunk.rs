//! The results of one query, read column by column.

use std::fmt;

use super::{ColumnView, Layout, Rows};
use crate::names;

/// The rows of an [`Output`](super::Output) that one query gave, in order, as columns. Reading them copies nothing.
#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub(super) layout: &'a Layout,
    pub(super) rows: &'a Rows,
}

impl<'a> Chunk<'a> {
    fn view(self, column: Option<usize>) -> ColumnView<'a> {
        ColumnView::of(column.and_then(|column| self.rows.columns.get(column)), self.len())
    }

    /// Each name that [`Chunk::columns`] gives, with the position of its column if the query fills it.
    fn sources(self) -> impl Iterator<Item = (&'a str, Option<usize>)> + Clone {
        let Layout { fields, start, alert, members, .. } = self.layout;
        let if_any = |name: &'a str, column: &Option<usize>| column.map(|column| (name, Some(column)));
        let head = if_any("_start", start).into_iter().chain(if_any("_alert", alert));
        head.chain(fields.iter().map(|(name, column)| (name.as_str(), *column))).chain(if_any("_members", members))
    }

    /// The output stream that the rows belong to.
    pub fn stream(&self) -> &'a str {
        &self.layout.stream
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The time of each row, in microseconds since 1970 UTC.
    pub fn times(&self) -> impl ExactSizeIterator<Item = i64> + use<'a> {
        self.rows.stamps.iter().map(|stamp| stamp.time)
    }

    /// The named columns, in the order that a row prints them: `_start` and `_alert` if the query gives them, the
    /// selected fields, and `_members` if asked for.
    pub fn columns(&self) -> impl Iterator<Item = (&'a str, ColumnView<'a>)> + use<'a> {
        let this = *self;
        this.sources().map(move |(name, column)| (name, this.view(column)))
    }

    /// One of [`Chunk::columns`] by name, in any case.
    pub fn column(&self, name: &str) -> Option<ColumnView<'a>> {
        let exact = self.sources().find(|(known, _)| *known == name);
        let loose = || self.sources().find(|(known, _)| names::same(known, name));
        exact.or_else(loose).map(|(_, column)| self.view(column))
    }

    /// What `*` selects from a stream whose fields are not declared, as a record for each row. Where a record and
    /// [`Chunk::columns`] have the same name, the column has the row's value.
    pub fn undeclared_fields(&self) -> Option<ColumnView<'a>> {
        self.layout.rest.map(|column| self.view(Some(column)))
    }
}

impl fmt::Debug for Chunk<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chunk").field("stream", &self.stream()).field("len", &self.len()).finish_non_exhaustive()
    }
}
