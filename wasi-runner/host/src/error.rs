//! Why a session has no answer.

use std::fmt::Display;

use eddyline_lab::experiment;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The engine has refused the request.
    #[error(transparent)]
    Refused(#[from] experiment::Error),
    /// The guest or the child process could not start, has run out of time or memory, or has died.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn failed(message: impl Display) -> Error {
        Error::Failed(message.to_string())
    }
}
