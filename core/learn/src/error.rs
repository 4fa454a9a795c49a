//! Why rules cannot be scored, tuned or learnt.

/// A failure to read labels, or to search.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The labels cannot be read, or do not fit the events.
    #[error("{0}")]
    Labels(String),
    /// An option is wrong, or leaves nothing to search.
    #[error("{0}")]
    Invalid(String),
    /// The rules do not compile, or the engine stopped.
    #[error(transparent)]
    Run(#[from] eddyline_engine::Error),
}

impl From<eddyline_lang::Diagnostic> for Error {
    fn from(diagnostic: eddyline_lang::Diagnostic) -> Error {
        Error::Run(diagnostic.into())
    }
}
