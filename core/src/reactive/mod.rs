//! The reactive strategy: state that each event updates in amortised O(1), or O(log n) for order statistics.

mod join;
mod lists;
mod pattern;
mod retainer;
mod route;
mod shelf;
mod window;

pub(crate) use join::Join;
pub(crate) use pattern::Pattern;
pub(crate) use shelf::Shelf;
pub(crate) use window::Window;
