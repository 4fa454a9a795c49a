//! A session as the driver's backend, which is how `run --runtime wasi` reaches the guest.

use eddyline_driver::{self as driver, Backend, Command, Emitted, Executor, Report, Start};
use eddyline_driver::{AlertList, AlertQuestion, Excerpt, HistoryQuestion};
use eddyline_engine::Stats;
use eddyline_lab::experiment;

use crate::{Error, Session};

struct SessionBackend(Session);

/// Starts an engine in a session.
pub fn backend(mut session: Session, start: Start<'_>) -> Result<Box<dyn Backend>, driver::Error> {
    match start {
        Start::Fresh(rules, strategy) => session.open(rules, strategy)?,
        Start::Saved(saved) => session.restore(saved)?,
    }
    Ok(Box::new(SessionBackend(session)))
}

impl From<Error> for driver::Error {
    fn from(error: Error) -> driver::Error {
        match error {
            Error::Refused(experiment::Error::Run(error)) => error.into(),
            Error::Refused(experiment::Error::Rules(diagnostic)) => diagnostic.into(),
            other => driver::Error::Executor(other.to_string()),
        }
    }
}

impl Executor for SessionBackend {
    fn execute(&mut self, command: Command<'_>, emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), driver::Error> {
        self.0.execute(command)?.iter().for_each(|output| emit(Emitted { output, text: None }));
        Ok(())
    }

    fn report(&mut self) -> Result<Report, driver::Error> {
        Ok(self.0.report()?)
    }
}

impl Backend for SessionBackend {
    fn stats(&mut self) -> Result<Stats, driver::Error> {
        Ok(self.0.stats()?)
    }

    fn save(&mut self) -> Result<Vec<u8>, driver::Error> {
        Ok(self.0.save()?)
    }

    fn alerts(&mut self, question: &AlertQuestion) -> Result<Option<AlertList>, driver::Error> {
        Ok(self.0.alerts(question)?)
    }

    fn excerpts(&mut self, question: &HistoryQuestion) -> Result<Vec<Excerpt>, driver::Error> {
        Ok(self.0.excerpts(question)?)
    }
}
