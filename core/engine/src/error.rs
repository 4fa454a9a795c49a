//! What can go wrong in a running engine.

use eddyline_lang::Diagnostic;
use eddyline_types::time;
use eddyline_types::value::Value;
use serde::{Deserialize, Serialize};

/// A failure of an [`Engine`](crate::Engine). After any but [`Error::Limit`] the engine is as it was before the call.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// The rules, or a change to them, do not compile.
    #[error(transparent)]
    Rules(#[from] Diagnostic),
    /// An event is older than the clock.
    #[error("an event at {} arrived after the clock had reached {}", Value::Time(*.time_us), Value::Time(*.clock_us))]
    #[non_exhaustive]
    Late {
        /// The event's time.
        time_us: i64,
        /// The clock's.
        clock_us: i64,
    },
    /// An event, a table or an argument is wrong, or does not fit the rules.
    #[error("{0}")]
    Input(String),
    /// A query has passed one of the [`Limits`](eddyline_lang::Limits). The engine takes no more events.
    #[error("query `{query}` has passed the limit of {value} {limit}; {advice}, or raise it with `--limit {limit}=N`")]
    #[non_exhaustive]
    Limit {
        /// The query's name.
        query: String,
        /// The limit's name.
        limit: String,
        /// Its value.
        value: u64,
        /// How the rules could need less.
        advice: String,
    },
    /// Saved state is damaged, or comes from a newer version.
    #[error("cannot restore the saved state: {0}")]
    State(String),
}

impl Error {
    pub(crate) fn damaged() -> Error {
        Error::State("it is damaged".into())
    }

    /// The state of a query or named window was saved without something that today's plan needs.
    pub(crate) fn laid_out_otherwise(name: &str) -> Error {
        Error::State(format!(
            "this Eddyline lays out the state of `{name}` in another way than the one that saved it; open it with that one"
        ))
    }

    #[doc(hidden)]
    pub fn check_time(time_us: i64) -> Result<(), Error> {
        if time::RANGE.contains(&time_us) {
            return Ok(());
        }
        Err(Error::Input(format!("the time {time_us} µs since 1970 is outside the years 1 to 8999")))
    }
}
