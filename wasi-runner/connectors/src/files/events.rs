//! What every stage between a file and the driver is: something that gives events a batch at a time.

use eddyline_types::Batch;

use super::read_log::ReadLog;
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// There is a new batch.
    Events,
    /// There is nothing for now: a pipe is silent, or a sort is still reading. The caller may attend to other things.
    Idle,
    End,
}

pub trait Events: Send {
    /// Not to be called again after [`Next::End`].
    fn next(&mut self, log: &mut ReadLog) -> Result<Next, Error>;

    /// The events of the last step. There is at least one.
    fn batch(&self) -> &Batch;
}

/// Opens a source when its turn comes, so that a year of daily logs takes the memory and the handle of one.
pub type Opener = Box<dyn FnOnce() -> Result<Box<dyn Events>, Error> + Send>;

/// Gives the events of one source after those of another, in no order of time, with one open at once.
pub struct Chain {
    closed: std::vec::IntoIter<Opener>,
    open: Option<Box<dyn Events>>,
    nothing: Batch,
}

impl Chain {
    pub fn new(sources: Vec<Opener>) -> Chain {
        Chain { closed: sources.into_iter(), open: None, nothing: Batch::new() }
    }
}

impl Events for Chain {
    fn next(&mut self, log: &mut ReadLog) -> Result<Next, Error> {
        loop {
            if let Some(step) =
                self.open.as_mut().map(|open| open.next(log)).transpose()?.filter(|&step| step != Next::End)
            {
                return Ok(step);
            }
            self.open = self.closed.next().map(|open| open()).transpose()?;
            if self.open.is_none() {
                return Ok(Next::End);
            }
        }
    }

    fn batch(&self) -> &Batch {
        self.open.as_ref().map_or(&self.nothing, |open| open.batch())
    }
}
