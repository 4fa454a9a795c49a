//! A complex event processing engine with exact statistics.

mod data;
mod diagnostic;
mod error;
#[doc(hidden)]
pub mod exact;
pub mod experiment;
#[doc(hidden)]
pub mod names;
mod options;
#[doc(hidden)]
pub mod time;
#[doc(hidden)]
pub mod value;

pub use data::{Alert, Batch, FieldId, Output, Row};
pub use diagnostic::Diagnostic;
pub use error::Error;
pub use options::{Header, Limits, Options, Strategy};
pub use value::{Text, Type, Value};
