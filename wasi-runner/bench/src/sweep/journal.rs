//! The journal holds the finished cells of a run that is not over, so that a later run can resume from them.
//!
//! It has the format of a result file, and is removed once the complete result is stored.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use eddyline_lab::results::{Cell, Report};

use super::plan::{Plan, identity};
use super::result_file;
use super::settings::{Resume, Settings};
use crate::{Error, machine};

/// How much finished work a crash or a power cut can lose.
const SAVE_EVERY: Duration = Duration::from_secs(10);

/// Cells that differ in any of these facts do not belong in one result.
const MUST_MATCH: [&str; 8] = ["eddyline", "guest", "build", "cpu", "runs", "budget", "rate", "fuel"];

pub struct Journal {
    pub path: PathBuf,
    saved: Instant,
    /// Whether this run has read or written the file. If not, it is another run's, and stays.
    ours: bool,
}

impl Journal {
    /// It lies beside the result file, or else in the working directory, under a name derived from the plan.
    pub fn new(settings: &Settings, plan: &Plan) -> Journal {
        let path = settings.result_file.as_ref().map(|json| json.with_extension("partial.json")).unwrap_or_else(|| {
            let cells: Vec<_> = plan.cells.iter().map(identity).collect();
            format!("bench-{}.partial.json", machine::fingerprint((cells, settings.method.about(), settings.fuel)))
                .into()
        });
        Journal { path, saved: Instant::now(), ours: false }
    }

    /// For each cell of the plan, its measurements if the run resumes and has them. A cell that failed runs again.
    pub fn resume(
        &mut self,
        settings: &Settings,
        plan: &Plan,
        about: &BTreeMap<String, String>,
    ) -> Result<Vec<Option<Cell>>, Error> {
        // The journal is about to be replaced, whether or not the run resumes from it.
        if let Ok(text) = fs::read_to_string(&self.path) {
            Report::check_version(&text).map_err(|error| Error::failed(error).context(self.path.display()))?;
        }
        let Some(path) = self.source(settings) else { return Ok(vec![None; plan.cells.len()]) };
        let earlier = result_file::read(&path)?;
        if let Some(&fact) = MUST_MATCH.iter().find(|&&fact| earlier.about.get(fact) != about.get(fact)) {
            let [then, now] = [&earlier.about, about].map(|about| about.get(fact).map_or("none", String::as_str));
            return Err(Error::invalid(format!(
                "cannot resume from {}: its `{fact}` was {then}, and is now {now}; run it as before, or without `--resume`",
                path.display()
            )));
        }
        let measured = earlier.results.iter().filter(|cell| cell.error.is_none() && cell.profile.is_some());
        let measured: BTreeMap<_, _> = measured.map(|cell| (identity(cell), cell)).collect();
        let kept = |cell: &Cell| {
            let earlier_cell = *measured.get(&identity(cell))?;
            let same = earlier.experiment_of(earlier_cell) == plan.experiment_of(cell);
            same.then(|| Cell { point: cell.point.clone(), ..earlier_cell.clone() })
        };
        let done: Vec<_> = plan.cells.iter().map(kept).collect();
        let count = done.iter().flatten().count();
        log::info!("Resuming from {}, which has {count} of the {} cells.", path.display(), done.len());
        self.ours = path == self.path && count == measured.len();
        Ok(done)
    }

    /// The file to resume from, if any.
    fn source(&self, settings: &Settings) -> Option<PathBuf> {
        match &settings.resume {
            Resume::No => {
                if self.path.is_file() {
                    log::warn!("starting afresh; `--resume` would go on from {}", self.path.display());
                }
                None
            }
            Resume::FromLastRun => {
                let found = [&self.path].into_iter().chain(&settings.result_file).find(|path| path.is_file());
                if found.is_none() {
                    log::warn!("there is no {} to resume from; starting afresh", self.path.display());
                }
                found.cloned()
            }
            Resume::From(path) => Some(path.clone()),
        }
    }

    pub fn is_due(&self) -> bool {
        self.saved.elapsed() >= SAVE_EVERY
    }

    pub fn save(&mut self, report: &Report) -> Result<(), Error> {
        self.saved = Instant::now();
        result_file::write(&self.path, report)?;
        self.ours = true;
        Ok(())
    }

    pub fn discard(self) {
        if self.ours {
            // A journal that is left behind does no harm.
            let _ = fs::remove_file(self.path);
        }
    }
}
