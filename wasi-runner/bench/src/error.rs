//! Why a benchmark cannot run. A cell that fails is not an error: its result records the reason.

use std::fmt::Display;
use std::io;

use eddyline_lab::experiment;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// A setting or an experiment is wrong, so trying again cannot help.
    #[error("{0}")]
    Invalid(String),
    /// The data or the environment is at fault.
    #[error("{0}")]
    Failed(String),
    /// An experiment's rules do not compile. The text is the diagnostic under its line.
    #[error("{0}")]
    Rules(String),
}

impl Error {
    pub(crate) fn invalid(message: impl Display) -> Error {
        Error::Invalid(message.to_string())
    }

    pub(crate) fn failed(message: impl Display) -> Error {
        Error::Failed(message.to_string())
    }

    /// A failed read or write. `attempt` is such as "cannot read result.json".
    pub(crate) fn io(attempt: impl Display, error: io::Error) -> Error {
        Error::Failed(format!("{attempt}: {error}"))
    }

    /// Says where it happened, such as in which file.
    pub(crate) fn context(self, place: impl Display) -> Error {
        match self {
            Error::Invalid(message) => Error::Invalid(format!("{place}: {message}")),
            Error::Failed(message) => Error::Failed(format!("{place}: {message}")),
            Error::Rules(_) => self,
        }
    }
}

impl From<eddyline_engine::Error> for Error {
    fn from(error: eddyline_engine::Error) -> Error {
        match error {
            eddyline_engine::Error::Rules(diagnostic) => Error::invalid(diagnostic),
            other => Error::failed(other),
        }
    }
}

impl From<experiment::Error> for Error {
    fn from(error: experiment::Error) -> Error {
        match error {
            experiment::Error::Run(error) => error.into(),
            other => Error::invalid(other),
        }
    }
}

impl From<eddyline_connectors::Error> for Error {
    fn from(error: eddyline_connectors::Error) -> Error {
        match error {
            eddyline_connectors::Error::Invalid(message) => Error::Invalid(message),
            other => Error::failed(other),
        }
    }
}

impl From<eddyline_host::Error> for Error {
    fn from(error: eddyline_host::Error) -> Error {
        match error {
            eddyline_host::Error::Refused(error) => error.into(),
            eddyline_host::Error::Failed(message) => Error::Failed(message),
        }
    }
}
