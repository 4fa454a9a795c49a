//! Starts the backend that a run's engine is in.

use std::rc::Rc;

use eddyline_driver::{Backend, Error, Runner, Start};

use crate::threads::Threads;

/// Where the engine runs.
#[derive(Clone)]
pub enum Runtime {
    /// In this process, on so many threads.
    Native { jobs: u16 },
    /// Wherever the caller starts it, such as in a WASI guest.
    Elsewhere(Launch),
}

pub type Launch = Rc<dyn Fn(Start<'_>) -> Result<Box<dyn Backend>, Error>>;

impl Runtime {
    pub(crate) fn launch(&self, start: Start<'_>) -> Result<Box<dyn Backend>, Error> {
        Ok(match self {
            Runtime::Native { jobs } => match Runner::start(start)? {
                Runner::Ordered(engine) if *jobs > 1 => {
                    let threads = Threads::start(*engine, *jobs, Vec::new())?;
                    threads.warn_unless_split();
                    Box::new(threads)
                }
                runner => Box::new(runner),
            },
            Runtime::Elsewhere(launch) => launch(start)?,
        })
    }

    /// The same for events in any order, which one thread takes.
    pub(crate) fn for_corrections(&self) -> Runtime {
        let Runtime::Native { jobs: 2.. } = self else { return self.clone() };
        log::warn!("`--jobs` shares out only events that are in order, so the rules run on one thread");
        Runtime::Native { jobs: 1 }
    }
}
