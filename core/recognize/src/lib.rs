//! `MATCH_RECOGNIZE` within one partition of a stream. The engine keeps a [`Partition`] for each key.
//!
//! A row's *position* is its number in its partition, from 0. An *attempt* is the search for the preferred match that
//! starts at one position. On a stream it has three outcomes: it has matched, it has failed, or it waits, because a row
//! that has not come yet could give a match that is preferred. Attempts are decided in the order of their positions.
//!
//! | Module | Job |
//! |---|---|
//! | `pattern`, `rows` | what follows from the plan; the rows that a partition holds |
//! | `terms`, `fold` | the value of a term for a match; an aggregate that takes one row at a time |
//! | [`backtrack`] | the iterative strategy, which is the definition of an attempt |
//! | `automaton` | the reactive strategy |
//! | `partition`, `output` | what both strategies do with a match: its rows, and where the search goes on |

mod automaton;
pub mod backtrack;
mod fold;
mod output;
mod partition;
mod pattern;
mod rows;
mod terms;

pub use partition::{Decision, Matcher, Partition, Progress};
pub use pattern::{Pattern, Scan};
pub use rows::HeldRows;
pub use terms::{Candidate, View};

use eddyline_lang::expr::Env;

/// The circumstances of one call.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The clock, which `WITHIN` is measured against while no row comes.
    pub now: i64,
    /// Whether the partition has had its last row.
    pub ended: bool,
    pub env: &'a Env<'a>,
    /// The limit on a partition's threads, and on how often one attempt backtracks.
    pub most_partial_matches: u64,
    /// The limit on the rows in the output.
    pub most_rows: u64,
}

/// The limit that was passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exceeded {
    PartialMatches,
    Rows,
}

/// What a strategy knows of the attempts from some position on.
#[derive(Clone, Copy)]
struct Outcome {
    /// The first that has not failed.
    start: u64,
    /// Whether that one has matched. The strategy has then written out its labels.
    is_match: bool,
}
