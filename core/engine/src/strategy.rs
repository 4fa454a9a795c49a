//! The two ways to compute the same rows.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// How results are computed. Both strategies give the same rows, bit for bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Strategy {
    /// Keeps state and updates it for each event.
    #[default]
    Reactive,
    /// Keeps the events and recomputes from them.
    Iterative,
}

impl Strategy {
    /// Both strategies, reactive first.
    #[doc(hidden)]
    pub const ALL: [Strategy; 2] = [Strategy::Reactive, Strategy::Iterative];
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Strategy::Reactive => "reactive",
            Strategy::Iterative => "iterative",
        })
    }
}

impl FromStr for Strategy {
    type Err = Error;

    fn from_str(name: &str) -> Result<Strategy, Error> {
        let found = Strategy::ALL.into_iter().find(|strategy| strategy.to_string().eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::Input(format!("`{name}` is not a strategy; use `reactive` or `iterative`")))
    }
}
