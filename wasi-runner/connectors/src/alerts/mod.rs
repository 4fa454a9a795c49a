//! What sinks know of alerts: which fields name one, and which are firing.

mod keys;
mod told;

pub use keys::AlertKeys;
pub(crate) use told::{Alert, Told, now_us};
