//! Why an experiment cannot be read or run.

use eddyline_lang::Diagnostic;
use serde::{Deserialize, Serialize};

/// A failure to read or run an [`Experiment`](super::Experiment).
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// The file, the link, a parameter or the sweep is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The rules do not compile. The diagnostic's span is in [`Experiment::rules`](super::Experiment::rules).
    #[error(transparent)]
    Rules(#[from] Diagnostic),
    /// The engine stopped, or inline data cannot be read.
    #[error(transparent)]
    Run(eddyline_engine::Error),
}

impl Error {
    /// Messages quote text from links, which must not reach a terminal as controls, nor fill it.
    pub(crate) fn invalid(message: impl AsRef<str>) -> Error {
        const LONGEST: usize = 1000;
        let mut characters = message.as_ref().chars().map(|c| if c.is_control() { '\u{fffd}' } else { c });
        let mut shown: String = characters.by_ref().take(LONGEST).collect();
        shown.extend(characters.next().map(|_| '…'));
        Error::Invalid(shown)
    }

    /// `message`, then the near miss for `name` or else the choices.
    pub(crate) fn unknown<'a>(message: String, name: &str, choices: impl IntoIterator<Item = &'a str>) -> Error {
        Error::invalid(Diagnostic::error(None, message).suggesting(name, choices).to_string())
    }
}

impl From<eddyline_engine::Error> for Error {
    fn from(error: eddyline_engine::Error) -> Error {
        match error {
            eddyline_engine::Error::Rules(diagnostic) => Error::Rules(diagnostic),
            other => Error::Run(other),
        }
    }
}
