//! What operators and aggregates keep their state in: tables by key, and deadlines. It knows nothing of a plan.

mod expiry_queue;
mod ids;
mod key;
mod keyed;
mod paged;
mod recent;
mod timers;

pub(crate) use eddyline_snapshot::Keys;
pub(crate) use expiry_queue::ExpiryQueue;
pub(crate) use key::same_text;
pub use key::{Key, KeyColumns};
pub(crate) use keyed::ABSENT;
pub use keyed::Keyed;
pub(crate) use paged::Paged;
pub(crate) use timers::Timers;

/// The sizes that bytes held are counted in. They are fixed, so that the count is the same on every runtime.
pub(crate) mod bytes {
    pub const WORD: u64 = 8;
    pub const VALUE: u64 = 24;
}
