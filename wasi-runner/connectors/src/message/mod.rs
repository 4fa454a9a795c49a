//! From rows to the text of a message, whatever carries it.
//!
//! ```text
//! Row ─ Fields ─┬─ Template ─┬─ Draft ─ escaped for its Place, and cut to its Limit
//!               └─ Wording ──┘
//! ```
//!
//! A [`Draft`] knows which of its text is data, so escaping is done once, at the end, for the place where it lands.
//! [`Groups`] chooses how many rows make one message.

mod draft;
mod fields;
mod groups;
mod headers;
mod options;
mod storm;
mod template;
mod wording;

pub use draft::{Draft, Limit, Place};
pub use fields::Fields;
pub use groups::{Groups, group_id};
pub use headers::{HeaderOptions, Headers};
pub use options::{Body, BodyOptions, WordingOptions, take_group, take_names};
pub use wording::{Wording, subject};
