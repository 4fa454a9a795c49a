//! The open experiment and its run.

use eddyline_core::experiment::{Error, Experiment};
use eddyline_core::sim::Setup;
use eddyline_messages::{Export, Exported, Open, Opened, Problem, Progress};

use crate::document::Document;
use crate::recording::Recording;
use crate::{ReadFile, Refusal, listing, plan};

const NO_RUN: Progress =
    Progress { start_us: 0.0, end_us: 0.0, events: 0.0, rows: 0.0, recorded: 1.0, done: true, failure: None };

#[derive(Default)]
pub struct Desk {
    pub document: Document,
    /// The run of the last version of the document that could run.
    pub run: Option<Recording>,
}

impl Desk {
    pub fn open(&mut self, open: Open, file: ReadFile<'_>) -> Result<Opened, Refusal> {
        let keep_run = open.keep_run;
        let opened = self.document.open(open, file)?;
        let same_events = self.run.as_ref().is_some_and(|run| run.events.stand_for(self.document.events()));
        if !keep_run || !same_events {
            self.run = None;
        }
        if opened.missing_file.is_some() {
            return Ok(Opened { progress: self.advance(), ..opened });
        }
        let experiment = &self.document.experiment;
        let setup = self.run.as_ref().map_or_else(|| Setup::new(experiment), |run| run.setup.retuned(experiment));
        let opened = self.start(setup, opened);
        // An edit's first slice comes with it, so that a small run never flickers. A link's does not: its rules must be
        // on show, to be mended, even if the run never ends.
        Ok(if keep_run { Opened { progress: self.advance(), ..opened } } else { opened })
    }

    /// [`Desk::open`] for a preset, which needs no reader of files or links.
    pub fn open_preset(&mut self, name: &str) -> Result<Opened, Refusal> {
        self.document.experiment = Experiment::preset(name).ok_or("there is no such preset")?;
        let opened = self.document.describe()?;
        Ok(self.start(Setup::simulated(&self.document.experiment), opened))
    }

    fn start(&mut self, setup: Result<Setup, Error>, mut opened: Opened) -> Opened {
        match setup.and_then(|setup| Recording::start(setup, self.document.bare(), self.document.events())) {
            Ok(run) => {
                (opened.plan, opened.problems) =
                    (Some(plan::plan(&run, opened.source)), plan::warnings(run.setup.rules()));
                self.run = Some(run);
            }
            Err(error) => opened.problems = vec![self.problem(&error)],
        }
        Opened { progress: self.run.as_ref().map_or(NO_RUN, Recording::progress), ..opened }
    }

    fn problem(&self, error: &Error) -> Problem {
        match error {
            Error::Rules(diagnostic) => plan::problem(diagnostic, &self.document.experiment.rules),
            other => Problem { message: other.to_string(), ..Problem::default() },
        }
    }

    pub fn advance(&mut self) -> Progress {
        self.run.as_mut().map_or(NO_RUN, Recording::advance)
    }

    /// Something about the run, or nothing if there is none.
    pub fn look<A: Default>(&self, at: impl FnOnce(&Recording) -> A) -> Result<A, Refusal> {
        Ok(self.run.as_ref().map(at).unwrap_or_default())
    }

    pub fn export(&mut self, export: &Export) -> Result<String, Refusal> {
        let (Exported::Csv(listed) | Exported::JsonLines(listed)) = export.file else {
            return Ok(self.document.file(&export.place));
        };
        let run = self.run.as_mut().ok_or("There are no rows, since the rules do not run.")?;
        while !run.rows_complete() {
            run.advance();
        }
        let write = if matches!(export.file, Exported::Csv(_)) { listing::csv } else { listing::json_lines };
        Ok(write(run, listed, &export.filter))
    }
}
