//! The rule language: text is parsed to a tree (`syntax`), and the tree is checked and lowered (`compile`) to a `plan`.
//!
//! Nothing here keeps state between events. The engine runs the plan.

pub mod aggregates;
pub mod catalogue;
pub mod compile;
pub mod diagnostic;
pub mod expr;
mod interface;
mod options;
pub mod plan;
mod rules;
pub mod syntax;

pub use diagnostic::Diagnostic;
pub use interface::{FieldInfo, Parameter, QueryInfo, StreamInfo};
pub use options::{Header, Limits, Options};
pub use rules::Rules;
