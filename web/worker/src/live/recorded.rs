//! The arrivals in the recording of a live run.

use eddyline_driver::recording::{self, Program, Reader, Writer};
use eddyline_driver::{Command, Pending};
use eddyline_lab::experiment::Experiment;

use super::replay::Script;
use crate::Refusal;
use crate::run::Run;

pub struct Lines {
    text: String,
    /// In bytes. `None` after the last line.
    position: Option<usize>,
    reader: Reader,
}

pub fn recording_of(experiment: &Experiment) -> Option<&str> {
    experiment.inputs.first().map(|input| input.text.as_str()).filter(|text| recording::is_one(text))
}

impl Lines {
    pub fn of(run: &Run, experiment: &Experiment) -> Option<Lines> {
        let text = recording_of(experiment)?;
        let is_live = text.lines().any(|line| recording::begins_live(line.as_bytes()));
        is_live.then(|| Lines { text: text.into(), position: Some(0), reader: Reader::new(run.setup.rules()) })
    }
}

impl Script for Lines {
    fn next(&mut self, _: Pending) -> Result<Option<Vec<Command<'static>>>, String> {
        let Some(position) = self.position else { return Ok(None) };
        let (line, mut commands) = (self.text[position..].split_inclusive('\n').next(), Vec::new());
        match line {
            Some(line) => self.reader.read(line, &mut commands)?,
            None => self.reader.flush(&mut commands),
        }
        self.position = line.map(|line| position + line.len());
        Ok(Some(commands))
    }
}

/// The recording as a file that needs nothing beside it: it has the rules of the run, and its tables.
pub fn recording_file(run: &Run, experiment: &Experiment) -> Result<String, Refusal> {
    let (_, arrivals) =
        recording_of(experiment).and_then(|text| text.split_once('\n')).ok_or("There is no recording.")?;
    let mut writer = Writer::default();
    writer.start_live(&Program::of(run.setup.rules()));
    let tables = run.setup.tables().iter().filter(|_| !experiment.tables.is_empty());
    tables.for_each(|table| writer.command(&Command::table(table.clone())));
    Ok(writer.lines + arrivals)
}
