//! Why a run cannot start, or has stopped.

use std::fmt::Display;
use std::io;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connector(#[from] eddyline_connectors::Error),
    #[error(transparent)]
    Driver(#[from] eddyline_driver::Error),
    /// The configuration contradicts itself or the rules.
    #[error("{0}")]
    Invalid(String),
    /// The state, a source or a sink is at fault.
    #[error("{0}")]
    Failed(String),
    /// The run was told to stop before the end of its files, and has no state to go on from.
    #[error("the rest is not read; with `--state DIR` a run can be taken up again")]
    Interrupted,
}

impl Error {
    pub(crate) fn invalid(message: impl Display) -> Error {
        Error::Invalid(message.to_string())
    }

    pub(crate) fn failed(message: impl Display) -> Error {
        Error::Failed(message.to_string())
    }

    /// A failed read or write. `attempt` is such as "cannot write the state".
    pub(crate) fn io(attempt: impl Display, error: io::Error) -> Error {
        eddyline_connectors::Error::io(attempt, error).into()
    }
}
