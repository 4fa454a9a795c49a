//! The open experiment and its run.

use std::rc::Rc;

use eddyline_core::learn::History;
use eddyline_lab::experiment::Error;
use eddyline_lab::rule_test::TestFile;
use eddyline_lab::sim::Setup;
use eddyline_messages::{Changes, Export, Exported, FIRST_PRESET, Hear, Heard, Open, Opened, Problem, Progress};

use crate::changes::Baseline;
use crate::document::Document;
use crate::incidents::{Labelled, Scoring};
use crate::run::Run;
use crate::subscription::Subscription;
use crate::{ReadFile, Refusal, catalogue, listing, live, plan, view};

const NO_RUN: Progress = Progress { start_us: 0.0, end_us: 0.0, events: 0.0, recorded: 1.0, done: true, failure: None };

#[derive(Default)]
pub struct Workspace {
    pub document: Document,
    /// The run of the last version of the document that could run.
    pub run: Option<Run>,
    pub labelled: Option<Labelled>,
    subscription: Option<Subscription>,
    baseline: Option<Baseline>,
}

impl Workspace {
    pub fn open(&mut self, open: Open, file: ReadFile<'_>) -> Result<Opened, Refusal> {
        let (keep_run, idle) = (open.keep_run, open.idle);
        self.subscription.iter_mut().for_each(|it| it.catch_up(&mut self.document, &mut self.run));
        let opened = self.document.open(open, file)?;
        if let Some(broker) = opened.broker.as_ref().filter(|_| !opened.recording.is_empty()) {
            self.subscription = Some(Subscription::new(broker, self.document.experiment.zone.clone())?);
        }
        self.labelled = Labelled::of(&mut self.document, self.labelled.take());
        let same_events = self.run.as_ref().is_some_and(|run| run.events.is_valid_for(self.document.events()));
        if idle || !keep_run || !same_events {
            self.run = None;
        }
        if idle || !opened.missing.is_empty() {
            return Ok(Opened { progress: self.advance(), ..opened });
        }
        let experiment = &self.document.experiment;
        let setup = self.run.as_ref().map_or_else(|| Setup::new(experiment), |run| run.setup.retuned(experiment));
        let opened = self.start(setup, opened);
        let history = self.history().cloned();
        if let Some(run) = self.run.as_mut().filter(|_| opened.plan.is_some()) {
            run.scoring = history.map(|history| Scoring::new(run, history).into());
            run.live = live::start(run, &self.document.experiment);
        }
        // After an edit, the start of the run is computed before replying, so that a small run never flickers. After
        // opening a link it is not: the user must see the rules, and be able to fix them, even if the run hangs.
        Ok(if keep_run { Opened { progress: self.advance(), ..opened } } else { opened })
    }

    /// [`Workspace::open`] for the first preset, which needs no reader of files or links.
    pub fn open_first(&mut self) -> Result<Opened, Refusal> {
        self.document.experiment = catalogue::first();
        let opened = Opened { example: Some(FIRST_PRESET.into()), ..self.document.describe()? };
        Ok(self.start(Setup::simulated(&self.document.experiment), opened))
    }

    fn start(&mut self, setup: Result<Setup, Error>, mut opened: Opened) -> Opened {
        match setup.and_then(|setup| Run::start(setup, self.document.bare(), self.document.events())) {
            Ok(mut run) => {
                run.zone = opened.zone.clone();
                (opened.plan, opened.problems) =
                    (Some(plan::plan(&run, opened.source)), plan::warnings(run.setup.rules()));
                self.run = Some(run);
            }
            Err(error) => opened.problems = vec![self.problem(&error)],
        }
        Opened { progress: self.run.as_ref().map_or(NO_RUN, Run::progress), ..opened }
    }

    fn problem(&self, error: &Error) -> Problem {
        match error {
            Error::Rules(diagnostic) => plan::problem(diagnostic, &self.document.experiment.rules),
            other => Problem { message: other.to_string(), ..Problem::default() },
        }
    }

    /// The events with their incidents, if any fits them.
    pub fn history(&self) -> Option<&Rc<History>> {
        self.labelled.as_ref()?.history.as_ref().ok()
    }

    pub fn advance(&mut self) -> Progress {
        self.run.as_mut().map_or(NO_RUN, Run::advance)
    }

    pub fn hear(&mut self, hear: Hear, file: ReadFile<'_>) -> Result<Heard, Refusal> {
        let subscription = self.subscription.as_mut().ok_or("nothing is subscribed to")?;
        let heard = subscription.hear(&file(0)?, hear.last, &mut self.document, &mut self.run)?;
        Ok(Heard { progress: self.advance(), ..heard })
    }

    pub fn changes(&mut self) -> Option<Changes> {
        let experiment = &self.document.experiment;
        // A subscription's recording begins with whatever rules happened to be on show.
        let run = self.run.as_ref().filter(|_| view::broker(&experiment.view).is_none())?;
        self.baseline = Baseline::of(experiment, self.baseline.take());
        self.baseline.as_ref()?.compare(run)
    }

    /// Calls `at` on the run. Without a run, the answer is the default value.
    pub fn with_run<A: Default>(&self, at: impl FnOnce(&Run) -> A) -> Result<A, Refusal> {
        Ok(self.run.as_ref().map(at).unwrap_or_default())
    }

    pub fn export(&mut self, export: &Export) -> Result<String, Refusal> {
        match export.file {
            Exported::Experiment => return Ok(self.document.file(&export.place)),
            Exported::Labels => return Ok(self.document.experiment.labels.clone()),
            Exported::Test if self.document.left_out => {
                return Err("A test needs the data, so drop it here first.".into());
            }
            Exported::Test => {
                let test = TestFile::of_experiment(&self.document.experiment);
                return test.map_err(|error| format!("This cannot be saved as a test: {error}"));
            }
            Exported::Csv(_) | Exported::JsonLines(_) | Exported::Recording => {}
        }
        let run = self.run.as_mut().ok_or("There are no rows, since the rules do not run.")?;
        let (Exported::Csv(listed) | Exported::JsonLines(listed)) = export.file else {
            return live::recording_file(run, &self.document.experiment);
        };
        while !run.rows_complete() || !run.is_all_sent() {
            run.advance();
        }
        let write = if matches!(export.file, Exported::Csv(_)) { listing::csv } else { listing::json_lines };
        Ok(write(run, listed, &export.filter))
    }
}
