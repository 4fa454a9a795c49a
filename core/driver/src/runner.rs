//! Runs commands in this thread: on one engine while events are promised in order, and on a corrector once they are not.

use std::borrow::Cow;

use eddyline_engine::{Engine, Error, Stats};
use eddyline_lang::Rules;
use eddyline_types::Output;

use crate::arrivals::Arrivals;
use crate::command::Command;
use crate::corrector::{AlertList, AlertQuestion, Corrector, Excerpt, HistoryQuestion, Report};
use crate::executor::{self, Backend, Emitted, Executor, Start};

pub enum Runner {
    Ordered(Box<Engine>),
    Correcting(Box<Corrector>),
}

impl Runner {
    pub fn start(start: Start<'_>) -> Result<Runner, Error> {
        Ok(match start {
            Start::Fresh(rules, strategy) => Runner::Ordered(Box::new(Engine::new(rules, strategy))),
            Start::Saved(saved) if Corrector::is_saved(saved) => {
                Runner::Correcting(Box::new(Corrector::restore(saved)?))
            }
            Start::Saved(saved) => Runner::Ordered(Box::new(Engine::restore(saved)?)),
        })
    }

    /// Gives the command's rows, if it is of a kind that has any.
    pub fn run(&mut self, command: &Command<'_>) -> Result<Option<&Output>, Error> {
        if let (Runner::Ordered(engine), &Command::Correct { retention, rows }) = (&*self, command) {
            *self = Runner::Correcting(Box::new(Corrector::new(engine, retention, rows)?));
        }
        let corrector = match self {
            Runner::Ordered(engine) => return command.run_on(engine),
            Runner::Correcting(corrector) => corrector,
        };
        match command {
            Command::Events(events) => {
                corrector.arrive(&Arrivals { events: Cow::Borrowed(events), ..Arrivals::default() })
            }
            Command::Arrive(arrivals) => corrector.arrive(arrivals),
            Command::Clock(time_us) => corrector.advance(*time_us),
            Command::Reload(text, options) => corrector.reload(&Rules::compile_with(text, options)?),
            Command::Settle => corrector.settle(),
            Command::End => corrector.finish(),
            Command::Table(name, rows) => return corrector.replace_table(name, rows).map(|()| None),
            Command::Correct { retention, .. } => {
                corrector.retain(*retention);
                return Ok(None);
            }
        }
        .map(Some)
    }

    pub fn report(&mut self) -> Report {
        if let Runner::Correcting(corrector) = self { corrector.report() } else { Report::default() }
    }

    pub fn stats(&self) -> Stats {
        match self {
            Runner::Ordered(engine) => engine.stats(),
            Runner::Correcting(corrector) => corrector.stats(),
        }
    }

    pub fn alerts(&self, question: &AlertQuestion) -> Result<Option<AlertList>, Error> {
        if let Runner::Correcting(corrector) = self { corrector.alerts(question).map(Some) } else { Ok(None) }
    }

    pub fn excerpts(&self, question: &HistoryQuestion) -> Vec<Excerpt> {
        if let Runner::Correcting(corrector) = self { corrector.excerpts(question) } else { Vec::new() }
    }

    pub fn save(&mut self) -> Result<Vec<u8>, Error> {
        match self {
            Runner::Ordered(engine) => Ok(engine.save()),
            Runner::Correcting(corrector) => corrector.save(),
        }
    }
}

impl Executor for Runner {
    fn execute(&mut self, command: Command<'_>, emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), executor::Error> {
        self.run(&command)?.into_iter().for_each(|output| emit(Emitted { output, text: None }));
        Ok(())
    }

    fn execute_in_pieces(
        &mut self,
        command: Command<'_>,
        emit: &mut dyn FnMut(Emitted<'_>),
    ) -> Result<(), executor::Error> {
        let mut take = |output: &Output| emit(Emitted { output, text: None });
        let rest = match (&mut *self, &command) {
            (Runner::Ordered(engine), Command::Events(events)) => engine.push_in_pieces(events, &mut Some(&mut take)),
            (Runner::Ordered(engine), &Command::Clock(us)) => engine.advance_in_pieces(us, &mut Some(&mut take)),
            (Runner::Ordered(engine), Command::End) => engine.finish_in_pieces(&mut Some(&mut take)),
            _ => return self.execute(command, emit),
        };
        take(rest?);
        Ok(())
    }

    fn report(&mut self) -> Result<Report, executor::Error> {
        Ok(Runner::report(self))
    }
}

impl Backend for Runner {
    fn stats(&mut self) -> Result<Stats, executor::Error> {
        Ok(Runner::stats(self))
    }

    fn save(&mut self) -> Result<Vec<u8>, executor::Error> {
        Ok(Runner::save(self)?)
    }

    fn saves_alone(&self) -> bool {
        true
    }

    fn alerts(&mut self, question: &AlertQuestion) -> Result<Option<AlertList>, executor::Error> {
        Ok(Runner::alerts(self, question)?)
    }

    fn excerpts(&mut self, question: &HistoryQuestion) -> Result<Vec<Excerpt>, executor::Error> {
        Ok(Runner::excerpts(self, question))
    }
}
