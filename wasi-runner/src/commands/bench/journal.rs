//! Where a run that is not over keeps its finished cells, and how `--resume` takes them up.
//!
//! The journal is a result file like any other. It goes once the run is whole.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use eddyline_connectors::output::OutputFile;
use eddyline_lab::results::{Cell, Report};

use super::plan::{Plan, identity};
use super::{Args, exports, machine};
use crate::failure::Failure;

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
    /// Beside the `--json` file, or else here under a name that only the same benchmark has.
    pub fn new(args: &Args, plan: &Plan) -> Journal {
        let path = json_file(args).map(|json| json.with_extension("partial.json")).unwrap_or_else(|| {
            let cells: Vec<_> = plan.cells.iter().map(identity).collect();
            format!("bench-{}.partial.json", machine::fingerprint((cells, args.method().about(), args.fuel))).into()
        });
        Journal { path, saved: Instant::now(), ours: false }
    }

    /// For each cell of the plan, its measurements if the run resumes and has them. A cell that failed runs again.
    pub fn resume(
        &mut self,
        args: &Args,
        plan: &Plan,
        about: &BTreeMap<String, String>,
    ) -> Result<Vec<Option<Cell>>, Failure> {
        // The journal is about to be replaced, whether or not the run resumes from it.
        if let Ok(text) = fs::read_to_string(&self.path) {
            Report::check_version(&text).map_err(|error| Failure::data(error).context(self.path.display()))?;
        }
        let Some(path) = self.source(args) else { return Ok(vec![None; plan.cells.len()]) };
        let earlier = exports::read(&path)?;
        if let Some(&fact) = MUST_MATCH.iter().find(|&&fact| earlier.about.get(fact) != about.get(fact)) {
            let [then, now] = [&earlier.about, about].map(|about| about.get(fact).map_or("none", String::as_str));
            return Err(Failure::usage(format!(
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
        note!("Resuming from {}, which has {count} of the {} cells.", path.display(), done.len());
        self.ours = path == self.path && count == measured.len();
        Ok(done)
    }

    fn source(&self, args: &Args) -> Option<PathBuf> {
        let Some(named) = &args.resume else {
            if self.path.is_file() {
                note!("warning: starting afresh; `--resume` would go on from {}", self.path.display());
            }
            return None;
        };
        let found = || [Some(&*self.path), json_file(args)].into_iter().flatten().find(|path| path.is_file());
        let source = named.as_deref().or_else(found).map(Path::to_owned);
        if source.is_none() {
            note!("warning: there is no {} to resume from; starting afresh", self.path.display());
        }
        source
    }

    pub fn is_due(&self) -> bool {
        self.saved.elapsed() >= SAVE_EVERY
    }

    pub fn save(&mut self, report: &Report) -> Result<(), Failure> {
        self.saved = Instant::now();
        exports::commit(OutputFile::create(&self.path)?, &report.to_json())?;
        self.ours = true;
        Ok(())
    }

    pub fn discard(self) {
        if self.ours {
            // One that stays does no harm.
            let _ = fs::remove_file(self.path);
        }
    }
}

/// The `--json` file, unless it is stdout, a device or a pipe.
fn json_file(args: &Args) -> Option<&Path> {
    args.json.as_deref().filter(|path| !exports::is_stdout(path) && (path.is_file() || !path.exists()))
}
