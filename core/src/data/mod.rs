//! Events in typed columns: on the way in, between operators, and on the way out.

mod batch;
mod column;
mod output;
mod rows;

pub use batch::{Batch, FieldId};
pub(crate) use column::Column;
pub(crate) use output::Layout;
pub use output::{Alert, Output, Row};
pub(crate) use rows::{Frame, Rows, Stamp};
