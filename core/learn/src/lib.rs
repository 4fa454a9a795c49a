//! Scores rules against labelled incidents, tunes their parameters, and learns new ones.
//!
//! | Module | Job |
//! |---|---|
//! | `labels`, `history` | the incidents as the user gave them; the same, checked against the events |
//! | `alarms`, `score` | the stretches in which rules fired; how those compare with the incidents |
//! | `timeline`, `fit` | the events laid out by key for a search; the one number that a search minimises |
//! | `search`, `trial` | a search as a series of short steps; one run of the engine within it |
//! | `tune`, `learn` | the two searches. `learn/mod.rs` has a map of its own |

#![warn(missing_docs)]

mod alarms;
mod error;
mod fields;
mod fit;
mod history;
mod labels;
mod learn;
mod numbers;
mod score;
mod search;
mod timeline;
mod trial;
mod tune;

pub use alarms::Alarms;
pub use error::Error;
pub use history::History;
pub use labels::{Label, Labels};
pub use learn::{LearnOptions, Learned, Verdict, learn};
pub use score::{EventCounts, Score};
pub use search::Search;
pub use tune::{Candidate, TuneOptions, Tuned, tune};
