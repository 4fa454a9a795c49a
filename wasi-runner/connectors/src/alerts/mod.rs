//! What sinks know of alerts: which fields name one or any other row's group, and which are firing.

mod groups;
mod keys;
mod told;

pub use groups::Groups;
pub use keys::AlertKeys;
pub(crate) use told::{Alert, Told, now_us};
