//! What a benchmark found: cells with their raw trials, comparisons between strategies, and the cost model.

mod cell;
mod csv;
pub mod model;
pub mod statistics;
pub mod study;
pub mod table;
pub mod text;
pub mod words;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

pub use cell::Cell;
pub use csv::csv;
use model::Model;
use statistics::{Estimate, Verdict};

use crate::experiment::{Error, Experiment, Settings};
use eddyline_engine::Strategy;
use eddyline_types::version::RESULT;

/// A result file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    /// The machine, the versions of the software, and how the benchmark was asked to run.
    pub about: BTreeMap<String, String>,
    /// Seconds spent compiling and starting, which no other figure includes.
    pub startup: BTreeMap<String, f64>,
    pub experiments: Vec<Named>,
    pub results: Vec<Cell>,
    /// Derived from `results` by [`Report::analyse`], as `models` is.
    #[serde(default)]
    pub comparisons: Vec<Comparison>,
    #[serde(default)]
    pub models: Vec<Model>,
}

/// An experiment, with its sweep, under the name that its cells use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    pub experiment: Experiment,
}

/// Both strategies' cells for one point and runtime.
#[derive(Clone, Copy, Debug)]
pub struct Pair<'a> {
    pub reactive: &'a Cell,
    pub iterative: &'a Cell,
}

/// Reactive against iterative at one point on one runtime. It displays as its finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub experiment: String,
    pub point: Settings,
    pub runtime: String,
    /// Reactive's events per second over iterative's.
    pub ratio: Option<Estimate>,
    pub verdict: Verdict,
    /// Iterative's fuel per event over reactive's.
    pub fuel_ratio: Option<f64>,
    pub digests_agree: bool,
    /// The event after which iterative's budget ran out. Its figures cover the events up to there.
    pub stopped_at: Option<u64>,
}

impl Pair<'_> {
    pub fn compare(&self) -> Comparison {
        let Pair { reactive, iterative } = *self;
        let ratio = reactive.rate().zip(iterative.rate()).and_then(|(a, b)| statistics::ratio(a, b));
        let fuel_ratio = iterative.fuel_per_event().zip(reactive.fuel_per_event()).map(|(a, b)| a / b);
        let profiles = reactive.profile.as_ref().zip(iterative.profile.as_ref());
        Comparison {
            experiment: reactive.experiment.clone(),
            point: reactive.point.clone(),
            runtime: reactive.runtime.clone(),
            ratio,
            verdict: ratio.map_or(Verdict::Unknown, |ratio| ratio.verdict()),
            fuel_ratio: fuel_ratio.filter(|ratio| ratio.is_finite()),
            digests_agree: profiles.is_some_and(|(a, b)| a.agrees() && b.agrees() && a.recorded == b.recorded),
            stopped_at: iterative.stopped_at(),
        }
    }

    /// The rows that iterative holds, on average.
    pub fn history(&self) -> f64 {
        self.iterative.profile.as_ref().map_or(0.0, |profile| profile.history)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match (self.verdict, self.ratio) {
            (Verdict::Above, _) => "reactive is faster",
            (Verdict::Below, _) => "iterative is faster",
            (Verdict::NoSignificantDifference, _) => "no significant difference",
            (Verdict::Unknown, Some(_)) => "too few runs to tell",
            (Verdict::Unknown, None) => "not timed",
        })
    }
}

impl Report {
    pub fn new(about: BTreeMap<String, String>) -> Report {
        let (experiments, results, comparisons, models) = Default::default();
        Report { version: RESULT.version, about, startup: BTreeMap::new(), experiments, results, comparisons, models }
    }

    /// Refuses a result file from a newer release. Any other text passes.
    pub fn check_version(text: &str) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Versioned {
            version: serde_json::Number,
        }
        let versioned = serde_json::from_str(text.trim_start_matches('\u{feff}'));
        versioned.map_or(Ok(()), |Versioned { version }| RESULT.check(version).map_err(Error::invalid))
    }

    pub fn from_json(text: &str) -> Result<Report, Error> {
        Report::check_version(text)?;
        let foreign = |error| Error::invalid(format!("this is not a result file of `eddyline bench`: {error}"));
        let report: Report = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(foreign)?;
        report.experiments.iter().try_for_each(|named| named.experiment.validate())?;
        Ok(report)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("JSON can spell every report") + "\n"
    }

    /// Derives the comparisons and the models from the cells.
    pub fn analyse(&mut self) {
        let pairs = self.pairs();
        (self.comparisons, self.models) = (pairs.iter().map(Pair::compare).collect(), model::fit_all(&pairs));
    }

    /// The points where both strategies were measured, in the order of the cells.
    pub fn pairs(&self) -> Vec<Pair<'_>> {
        let measured =
            |strategy| self.results.iter().filter(move |cell| cell.strategy == strategy && cell.profile.is_some());
        let key = |cell: &Cell| (cell.label(), cell.runtime.clone());
        let iterative: BTreeMap<_, _> = measured(Strategy::Iterative).map(|cell| (key(cell), cell)).collect();
        let paired = |reactive| Some(Pair { reactive, iterative: iterative.get(&key(reactive))? });
        measured(Strategy::Reactive).filter_map(paired).collect()
    }

    /// The experiment that a cell ran, with nothing left to sweep.
    pub fn experiment_of(&self, cell: &Cell) -> Option<Experiment> {
        self.experiments.iter().find(|named| named.name == cell.experiment)?.experiment.at(&cell.point).ok()
    }

    /// A sentence for each cell whose rows differ from its recording's, or from those on another runtime.
    pub fn disagreements(&self) -> Vec<String> {
        let mut first_at_point = BTreeMap::new();
        let disagreement = |cell: &Cell| {
            let (profile, label, runtime) = (cell.profile.as_ref()?, cell.label(), &cell.runtime);
            let (first_runtime, first) =
                first_at_point.entry(label.clone()).or_insert((runtime.clone(), profile.recorded));
            if !profile.agrees() {
                let (strategy, digest, reference) = (cell.strategy, profile.digest, profile.reference);
                return Some(format!(
                    "{label}: {strategy} on {runtime} gave {digest}, and the recorded run {reference}"
                ));
            }
            (*first != profile.recorded)
                .then(|| format!("{label}: {runtime} gave {}, and {first_runtime} {first}", profile.recorded))
        };
        self.results.iter().filter_map(disagreement).collect()
    }
}
