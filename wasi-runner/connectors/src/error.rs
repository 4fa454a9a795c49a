//! Why a connector cannot go on.

use std::fmt::Display;
use std::io;

use eddyline_lang::Diagnostic;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// A URL, a path or a setting is wrong, so trying again cannot help.
    #[error("{0}")]
    Invalid(String),
    /// The data or the environment is at fault.
    #[error("{0}")]
    Failed(String),
    /// A file of rules does not compile. The text is the diagnostic under its line.
    #[error("{0}")]
    Rules(String),
    /// Whoever reads the output has closed it, as `head` does.
    #[error("the pipe is closed")]
    ClosedPipe,
}

impl Error {
    pub(crate) fn invalid(message: impl Display) -> Error {
        Error::Invalid(message.to_string())
    }

    pub(crate) fn failed(message: impl Display) -> Error {
        Error::Failed(message.to_string())
    }

    /// Shows `diagnostic` under its line of `rules`, which came from `path`.
    pub fn rules(diagnostic: &Diagnostic, rules: &str, path: &str) -> Error {
        Error::Rules(diagnostic.render(rules, path))
    }

    /// A failed read or write. `attempt` is such as "cannot read log.csv".
    pub fn io(attempt: impl Display, error: io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Error::ClosedPipe,
            _ => Error::Failed(format!("{attempt}: {error}")),
        }
    }

    /// Adds what the user might do about it, if there is anything.
    pub(crate) fn advising(mut self, advice: Option<&str>) -> Error {
        if let (Error::Invalid(message) | Error::Failed(message), Some(advice)) = (&mut self, advice) {
            *message += &format!("; {advice}");
        }
        self
    }

    /// Says where it happened, such as in which file.
    pub fn context(self, place: impl Display) -> Error {
        match self {
            Error::Invalid(message) => Error::Invalid(format!("{place}: {message}")),
            Error::Failed(message) => Error::Failed(format!("{place}: {message}")),
            other => other,
        }
    }
}
