//! Expands the settings of a sweep to its cells, and checks them all before the first one runs.

use std::time::{Duration, Instant};

use eddyline_engine::Strategy;
use eddyline_host::Runtime;
use eddyline_lab::experiment::{self, Experiment};
use eddyline_lab::results::{Cell, Named, words};
use eddyline_lab::sim::{MIN_SAMPLE_NS, Setup};
use eddyline_lang::Limits;
use eddyline_types::wording::printable;
use indicatif::HumanDuration;

use super::settings::Settings;
use crate::Error;

/// More trials than this take most of a night, however small each is.
const MAX_TRIALS: u64 = 1_000_000;

pub struct Plan {
    pub experiments: Vec<Named>,
    /// The cells, with no measurements, in the order of the results. Those of one point are adjacent.
    pub cells: Vec<Cell>,
    /// What compiling the first experiment's rules took, natively.
    pub compile_time: Duration,
}

impl Plan {
    pub fn new(settings: &Settings) -> Result<Plan, Error> {
        let experiments = settings.experiments.clone();
        let mut cells = Vec::new();
        for named in &experiments {
            cells.extend(cells_of(named, settings)?);
            check_size(cells.len() as u64, settings.method.runs.into())?;
        }
        let compile_times: Vec<Duration> =
            experiments.iter().map(|named| check(named, settings.method.limits)).collect::<Result<_, _>>()?;
        let compile_time = *compile_times.first().ok_or_else(|| Error::invalid("there is no experiment to measure"))?;
        let plan = Plan { experiments, cells, compile_time };
        if settings.fuel && !plan.uses(Runtime::Wasi) {
            return Err(Error::invalid("fuel is counted by wasmtime; use `--runtime wasi` or `--runtime wasi,native`"));
        }
        Ok(plan)
    }

    pub fn uses(&self, runtime: Runtime) -> bool {
        self.cells.iter().any(|cell| runtime_of(cell) == runtime)
    }

    /// The experiment that a cell runs, with nothing left to sweep.
    pub fn experiment_of(&self, cell: &Cell) -> Option<Experiment> {
        self.experiments.iter().find(|named| named.name == cell.experiment)?.experiment.at(&cell.point).ok()
    }
}

pub fn runtime_of(cell: &Cell) -> Runtime {
    Runtime::named(&cell.runtime).unwrap_or(Runtime::Wasi)
}

/// Identifies a cell, within a run and across runs: its label, strategy and runtime.
pub type Identity = (String, Strategy, String);

pub fn identity(cell: &Cell) -> Identity {
    (words::label(&cell.experiment, &cell.params), cell.strategy, cell.runtime.clone())
}

/// Strategies and runtimes in the settings override those of the experiment's own sweep.
fn cells_of(Named { name, experiment }: &Named, settings: &Settings) -> Result<Vec<Cell>, Error> {
    let strategies = match &settings.strategies[..] {
        [] => experiment.sweep.strategies().unwrap_or(Strategy::ALL.into()),
        chosen => chosen.to_vec(),
    };
    let runtimes = match &settings.runtimes[..] {
        [] => experiment.sweep.runtimes().unwrap_or(vec![Runtime::Wasi.to_string()]),
        chosen => chosen.iter().map(Runtime::to_string).collect(),
    };
    let (strategies, runtimes, mut cells) = (distinct(strategies), distinct(runtimes), Vec::new());
    for point in experiment.points().map_err(|error| Error::from(error).context(name))? {
        let fixed = experiment.at(&point)?;
        for runtime in &runtimes {
            cells.extend(strategies.iter().map(|&strategy| Cell::new(name, &fixed, point.clone(), strategy, runtime)));
        }
    }
    Ok(cells)
}

fn check_size(cells: u64, runs: u64) -> Result<(), Error> {
    let trials = cells * runs;
    if trials <= MAX_TRIALS {
        return Ok(());
    }
    let least = HumanDuration(Duration::from_nanos(trials.saturating_mul(MIN_SAMPLE_NS)));
    Err(Error::invalid(format!(
        "{cells} cells of {runs} runs are {trials} trials, which take at least {least}; the most is {MAX_TRIALS}, \
         so sweep fewer values or lower `--runs`"
    )))
}

/// Compiles every point, so that a mistake in any is found at once. Returns the time that the last one took.
fn check(Named { name, experiment }: &Named, limits: Limits) -> Result<Duration, Error> {
    let (mut last, mut time) = (None::<Setup>, Duration::ZERO);
    for point in experiment.points()? {
        let (fixed, start) = (experiment.at(&point)?, Instant::now());
        let setup = last.as_ref().map_or_else(|| Setup::limited(&fixed, limits), |last| last.retuned(&fixed));
        time = start.elapsed();
        let setup = setup.map_err(|error| match error {
            experiment::Error::Rules(diagnostic) => {
                Error::Rules(diagnostic.render(&fixed.rules, &format!("the rules of {name}")))
            }
            other => Error::from(other).context(words::label(name, &point)),
        })?;
        if last.is_none() {
            setup.warnings().iter().for_each(|warning| log::warn!("{}", printable(&format!("{name}: {warning}"))));
        }
        last = Some(setup);
    }
    Ok(time)
}

fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}
