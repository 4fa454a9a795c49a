//! Events in typed columns: on the way in, between operators, and on the way out.

mod batch;
mod cells;
mod column;
mod order;
mod output;
mod row;
mod rows;

pub use batch::{Batch, FieldId};
pub use cells::Cells;
pub use column::Column;
pub use output::Layout;
pub use output::Output;
pub use row::{Alert, Row};
pub use rows::{Frame, Rows, Stamp};
