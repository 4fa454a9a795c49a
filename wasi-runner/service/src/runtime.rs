//! Starts the backend that a run's engine is in.

use eddyline_driver::{Backend, Error, Start};

use crate::threads::Threads;

/// Where the engine runs.
pub enum Runtime {
    /// In this process, on so many threads.
    Native { jobs: u16 },
    /// Wherever the caller starts it, such as in a WASI guest.
    Elsewhere(Launch),
}

pub type Launch = Box<dyn Fn(Start<'_>) -> Result<Box<dyn Backend>, Error>>;

impl Runtime {
    pub(crate) fn launch(&self, start: Start<'_>) -> Result<Box<dyn Backend>, Error> {
        Ok(match self {
            Runtime::Native { jobs: ..=1 } => Box::new(start.engine()?),
            Runtime::Native { jobs } => {
                let threads = Threads::start(start.engine()?, *jobs, Vec::new())?;
                threads.warn_unless_split();
                Box::new(threads)
            }
            Runtime::Elsewhere(launch) => launch(start)?,
        })
    }
}
