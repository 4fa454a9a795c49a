//! Values, times and names, and events and rows in typed columns. Every other crate of Eddyline speaks in these.

pub mod data;
pub mod names;
pub mod scan;
pub mod sets;
pub mod time;
pub mod typed_key;
pub mod value;
pub mod version;
pub mod wording;

pub use data::{Alert, Batch, Chunk, ColumnError, ColumnView, Correction, FieldId, Output, Row, Values};
pub use value::{Text, Type, Value};
