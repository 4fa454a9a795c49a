//! Events in typed columns: on the way in, between operators, and on the way out.
//!
//! A [`Column`] owns one field of many rows, and [`Cells`] borrow a run of it. A [`Batch`] holds input events, [`Rows`]
//! and a [`Frame`] pass between operators, and an [`Output`] holds results. Users see a column as a [`ColumnView`].

mod batch;
mod batch_columns;
mod cells;
mod chunk;
mod column;
mod json;
mod layout;
mod nullable;
mod order;
mod output;
mod row;
mod rows;
mod stored;
#[cfg(test)]
mod tests;
mod view;

pub use batch::{Batch, FieldId};
pub use batch_columns::ColumnError;
pub use cells::Cells;
pub use chunk::Chunk;
pub use column::Column;
pub use json::JsonLines;
pub use layout::Layout;
pub use nullable::{Nullable, NullableSlice};
pub use output::Output;
pub use row::{Alert, Correction, Row};
pub use rows::{Frame, Rows, Stamp};
pub use view::{ColumnView, Values};
