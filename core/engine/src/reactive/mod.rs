//! The reactive strategy: state that each event updates in amortised O(1), or O(log n) for order statistics.

mod indexed_rows;
mod join;
mod lists;
mod pattern;
mod retainer;
mod route;
mod window;

pub(crate) use indexed_rows::IndexedRows;
pub(crate) use join::Join;
pub(crate) use pattern::Pattern;
pub(crate) use window::Window;
