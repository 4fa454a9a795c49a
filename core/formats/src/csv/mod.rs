//! Delimited text. `layout` finds the delimiter and, with `header`, the header in a sample. `rows` then reads each row,
//! which `split` cuts into cells. `grid` does that for many plain rows at once.

mod grid;
mod header;
mod layout;
mod rows;
mod split;

pub(crate) use grid::Grid;
pub(crate) use header::is_typed;
pub(crate) use layout::{Layout, layouts};
pub(crate) use rows::Csv;
