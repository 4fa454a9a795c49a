//! Rules as chains of Rust calls.
//!
//! The builder writes the text of the rules and compiles that. So it gives the same plan as the text does, its errors
//! are the compiler's, and a checkpoint can hold its rules. Names and values are always quoted as they are written.

#![warn(missing_docs)]

mod clauses;
mod expr;
mod flow;
mod pattern;
mod stream;
mod writer;

pub use clauses::{Trigger, Window};
pub use expr::{Expr, apply, avg, call, count, field, max, min, sum, value};
pub use flow::{Flow, Running};
pub use pattern::{Selection, Sequence};
pub use stream::Stream;
