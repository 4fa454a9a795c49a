//! What carries out the driver's commands: an engine in this thread, several on threads, or one in a WASI guest.

use eddyline_engine::{Stats, Strategy};
use eddyline_lang::{Diagnostic, Rules};
use eddyline_types::Output;

use crate::command::Command;
use crate::corrector::{AlertList, AlertQuestion, Excerpt, HistoryQuestion, Report};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Engine(#[from] eddyline_engine::Error),
    /// The thread or the guest that the engine runs in has failed.
    #[error("{0}")]
    Executor(String),
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        Error::Engine(diagnostic.into())
    }
}

/// The rows of one command.
#[derive(Clone, Copy)]
pub struct Emitted<'a> {
    pub output: &'a Output,
    /// The same rows as text, if the executor has had a thread to spare for printing them.
    pub text: Option<&'a str>,
}

pub trait Executor {
    /// Rows come out in the order of their commands. They may come during a later call, and so may a failure.
    /// A reload fails at once or not at all, and then changes nothing.
    fn execute(&mut self, command: Command<'_>, emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), Error>;

    /// [`Executor::execute`], but that the rows of a long jump of the clock may come in several parts, so that they need
    /// not fit in memory together. Some may then have come from a command that fails.
    fn execute_in_pieces(&mut self, command: Command<'_>, emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), Error> {
        self.execute(command, emit)
    }

    /// Waits for the rows of every command so far.
    fn drain(&mut self, _emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), Error> {
        Ok(())
    }

    /// What a corrector has had to say since the last call.
    fn report(&mut self) -> Result<Report, Error> {
        Ok(Report::default())
    }
}

/// An executor whose engine can be looked at. It must have been drained first.
pub trait Backend: Executor {
    fn stats(&mut self) -> Result<Stats, Error>;
    fn save(&mut self) -> Result<Vec<u8>, Error>;

    /// Whether [`Backend::save`] needs nothing but the memory of the thread that calls it: no lock, file or other thread.
    fn saves_alone(&self) -> bool {
        false
    }

    /// `None` unless a corrector runs, since nothing else keeps the alerts.
    fn alerts(&mut self, _question: &AlertQuestion) -> Result<Option<AlertList>, Error> {
        Ok(None)
    }

    /// Empty unless a corrector runs, since nothing else keeps a history.
    fn excerpts(&mut self, _question: &HistoryQuestion) -> Result<Vec<Excerpt>, Error> {
        Ok(Vec::new())
    }
}

/// What a backend's engine starts from.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    Fresh(&'a Rules, Strategy),
    Saved(&'a [u8]),
}

impl Executor for Box<dyn Backend> {
    fn execute(&mut self, command: Command<'_>, emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), Error> {
        (**self).execute(command, emit)
    }

    fn execute_in_pieces(&mut self, command: Command<'_>, emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), Error> {
        (**self).execute_in_pieces(command, emit)
    }

    fn drain(&mut self, emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), Error> {
        (**self).drain(emit)
    }

    fn report(&mut self) -> Result<Report, Error> {
        (**self).report()
    }
}

impl Backend for Box<dyn Backend> {
    fn stats(&mut self) -> Result<Stats, Error> {
        (**self).stats()
    }

    fn save(&mut self) -> Result<Vec<u8>, Error> {
        (**self).save()
    }

    fn saves_alone(&self) -> bool {
        (**self).saves_alone()
    }

    fn alerts(&mut self, question: &AlertQuestion) -> Result<Option<AlertList>, Error> {
        (**self).alerts(question)
    }

    fn excerpts(&mut self, question: &HistoryQuestion) -> Result<Vec<Excerpt>, Error> {
        (**self).excerpts(question)
    }
}
