//! The rows of streams that only other queries read.
//!
//! They come from a separate engine, so that the measured ones run exactly the rules that the command line would.

use eddyline_core::{Engine, Output, Rules, Strategy};
use eddyline_driver::recording::Change;
use eddyline_lab::experiment::Error;
use eddyline_lab::sim::{Setup, StepResult};

use crate::rows::{MOST_KEPT, Rows};

/// Each stream that a query writes, after those that it reads.
pub fn written(rules: &Rules) -> Vec<&str> {
    let mut streams = Vec::new();
    for target in rules.queries().iter().map(|query| query.target.as_str()) {
        streams.retain(|name| *name != target);
        streams.push(target);
    }
    streams
}

#[derive(Default)]
pub struct Intermediate {
    /// `None` if the rules have no such stream.
    engine: Option<Engine>,
    streams: Vec<String>,
    pub rows: Rows,
    /// Where the rows end, if they grew too many or other rules took over.
    pub cut_us: Option<i64>,
}

impl Intermediate {
    pub fn start(setup: &Setup) -> Result<Intermediate, Error> {
        let unprinted = |name: &&str| setup.rules().outputs().iter().all(|output| output.name != *name);
        let streams: Vec<String> = written(setup.rules()).into_iter().filter(unprinted).map(String::from).collect();
        let engine = (!streams.is_empty()).then(|| setup.clone().with_every_stream()?.engine(Strategy::Reactive));
        Ok(Intermediate { engine: engine.transpose()?, streams, ..Intermediate::default() })
    }

    pub fn has(&self, stream: &str) -> bool {
        self.streams.iter().any(|name| name == stream)
    }

    /// Replays the step that a player of `setup` has just taken.
    pub fn follow(&mut self, step: &StepResult, setup: &Setup) {
        let Some(mut engine) = self.engine.take() else { return };
        let reloaded = setup.changes()[step.changes.clone()].iter().any(Change::is_reload);
        if reloaded || self.rows.all.len() > MOST_KEPT || self.replay(&mut engine, step, setup).is_err() {
            self.cut_us = engine.clock().or(Some(step.status.time_us));
        } else {
            self.engine = Some(engine);
        }
    }

    fn replay(&mut self, engine: &mut Engine, step: &StepResult, setup: &Setup) -> Result<(), Error> {
        for position in step.changes.clone() {
            self.advance(engine, setup.changes()[position].time_us.unwrap_or(i64::MIN))?;
            setup.change(position, engine)?;
        }
        if !step.events.is_empty() {
            self.keep(engine.push(&step.events)?);
        }
        self.advance(engine, step.status.time_us)?;
        if step.status.done && !setup.is_open() {
            self.keep(engine.finish()?);
        }
        Ok(())
    }

    fn advance(&mut self, engine: &mut Engine, time_us: i64) -> Result<(), Error> {
        if engine.clock().is_some_and(|clock_us| clock_us < time_us) {
            self.keep(engine.advance(time_us)?);
        }
        Ok(())
    }

    fn keep(&mut self, output: &Output) {
        let wanted = output.rows().filter(|row| self.streams.iter().any(|name| name == row.stream()));
        wanted.for_each(|row| self.rows.push(row));
    }
}
