//! An event as the matcher holds it, and what a match does to the events of its key.

use eddyline_lang::plan::pattern::Consumption;
use eddyline_types::data::Stamp;
use eddyline_types::value::Value;

#[derive(Clone)]
pub struct Event {
    pub stamp: Stamp,
    /// The set of roles whose filters it passes.
    pub roles: u64,
    pub consumed: bool,
    /// Whether a match has started with it, which `NEXT` allows once.
    pub has_led: bool,
    /// The pattern's kept columns.
    pub values: Box<[Value]>,
}

impl Event {
    pub fn fits(&self, role: usize) -> bool {
        self.roles & 1 << role != 0
    }

    /// Whether it can be a member in this role. A consumed event cannot, though it still blocks as a negated one.
    pub fn can_be(&self, role: usize) -> bool {
        self.fits(role) && !self.consumed
    }
}

/// The members that a match uses up. Under `RESET` that is its last, and with it goes every earlier event of the key.
pub fn used_up<T>(consumption: Consumption, members: &[T]) -> &[T] {
    match consumption {
        Consumption::Reuse => &[],
        Consumption::Consume => members,
        Consumption::Reset => &members[members.len() - 1..],
    }
}
