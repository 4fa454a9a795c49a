//! What sinks know of alerts: which fields name one, and which are firing.

mod told;

pub use eddyline_lang::alert_keys::AlertKeys;
pub(crate) use told::{Alert, Told, now_us};
