//! Gives arrivals to the driver a few at a time, and keeps the rows that it sends.

use eddyline_core::Strategy;
use eddyline_driver::{Command, Driver, Pending, Report, Runner};

use super::{LiveRun, Sent};
use crate::rows::MOST_KEPT;
use crate::run::Run;

/// Where arrivals come from.
pub trait Script {
    /// The next commands, or `None` at the end.
    fn next(&mut self, pending: Pending) -> Result<Option<Vec<Command<'static>>>, String>;
}

pub struct Replay {
    /// `None` once it has failed.
    driver: Option<Driver<Runner>>,
    /// `None` once it has ended.
    script: Option<Box<dyn Script>>,
    sent: Sent,
}

impl Replay {
    /// `start_us` is when listening began, if the wall clock is known to be that of the events.
    pub fn new(run: &Run, script: Box<dyn Script>, start_us: Option<i64>) -> Option<Replay> {
        let runner = Runner::Ordered(Box::new(run.setup.engine(Strategy::Reactive).ok()?));
        let driver = Driver::new(runner, run.setup.rules());
        Some(Replay { driver: Some(driver), script: Some(script), sent: Sent::new(start_us) })
    }

    fn run(&mut self, command: &Command<'_>) -> Result<Report, String> {
        let Some(mut driver) = self.driver.take() else { return Ok(Report::default()) };
        self.sent.pass_time(command);
        driver.execute(command, &mut |emitted, _| self.sent.add(emitted.output)).map_err(|error| error.to_string())?;
        if self.sent.rows.all.len() > MOST_KEPT {
            return Err("the page keeps three million rows. `eddyline run` has no such limit.".into());
        }
        let report = driver.take_report();
        self.sent.note(&report);
        self.driver = Some(driver);
        Ok(report)
    }
}

impl LiveRun for Replay {
    fn sent(&self) -> &Sent {
        &self.sent
    }

    fn is_done(&self) -> bool {
        self.script.is_none()
    }

    fn step(&mut self) -> Result<(), String> {
        // It is put back only if all goes well, so a failure ends the replay.
        let Some(mut script) = self.script.take() else { return Ok(()) };
        let Some(commands) = script.next(self.pending())? else { return Ok(()) };
        commands.iter().try_for_each(|command| self.run(command).map(drop))?;
        self.script = Some(script);
        Ok(())
    }

    fn execute(&mut self, command: &Command<'_>) -> Result<Report, String> {
        while !self.is_done() {
            self.step()?;
        }
        self.run(command)
    }

    fn pending(&self) -> Pending {
        self.driver.as_ref().map(Driver::pending).unwrap_or_default()
    }
}
