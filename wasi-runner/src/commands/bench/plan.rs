//! What a command line asks to be measured: every cell, checked before the first one runs.

use std::time::{Duration, Instant};

use eddyline_core::{Limits, Strategy};
use eddyline_host::Runtime;
use eddyline_lab::experiment::Experiment;
use eddyline_lab::results::{Cell, Named, study, words};
use eddyline_lab::sim::{MIN_SAMPLE_NS, Setup};
use eddyline_types::names;
use eddyline_types::wording::printable;
use indicatif::HumanDuration;

use super::Args;
use crate::experiment_arg;
use crate::failure::Failure;

/// More trials than this take most of a night, however small each is.
const MOST_TRIALS: u64 = 1_000_000;

pub struct Plan {
    pub experiments: Vec<Named>,
    /// With nothing measured, in the order of the results. The cells of one point are together.
    pub cells: Vec<Cell>,
    /// What compiling the first experiment's rules took, natively.
    pub compile_time: Duration,
}

impl Plan {
    pub fn new(args: &Args) -> Result<Plan, Failure> {
        let experiments = load(args)?;
        let mut cells = Vec::new();
        for named in &experiments {
            cells.extend(cells_of(named, args)?);
            refuse_if_absurd(cells.len() as u64, args.method().runs.into())?;
        }
        let compile_times: Vec<Duration> =
            experiments.iter().map(|named| check(named, args.settings.limits())).collect::<Result<_, _>>()?;
        let plan = Plan { experiments, cells, compile_time: compile_times[0] };
        if args.fuel && !plan.uses(Runtime::Wasi) {
            return Err(Failure::usage("fuel is counted by wasmtime; use `--runtime wasi` or `--runtime wasi,native`"));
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

/// What tells a cell from the others, in this run or another.
pub type Identity = (String, Strategy, String);

pub fn identity(cell: &Cell) -> Identity {
    (words::label(&cell.experiment, &cell.params), cell.strategy, cell.runtime.clone())
}

fn load(args: &Args) -> Result<Vec<Named>, Failure> {
    let study = study::FIGURES.iter().map(|figures| figures.preset).filter(|_| args.study);
    let arguments = distinct(study.chain(args.experiments.iter().map(String::as_str)));
    if arguments.is_empty() {
        return Err(Failure::usage("name the experiments too: repeat the interrupted command, and add `--resume`"));
    }
    let set = || args.settings.set.iter().map(|(name, _)| name.as_str()).chain(args.seed.map(|_| "seed"));
    let swept = || args.sweep.iter().filter_map(|axis| Some(axis.split_once('=')?.0.trim().trim_start_matches('$')));
    if let Some(name) = swept().find(|swept| set().any(|set| names::same(set, swept))) {
        return Err(Failure::usage(format!("`{name}` is both set and swept; choose one")));
    }
    if let Some(name) = swept().find(|name| swept().filter(|other| names::same(name, other)).count() > 1) {
        return Err(Failure::usage(format!("`{name}` is swept twice; list all its values at once, with commas")));
    }

    let mut experiments: Vec<Named> = Vec::new();
    for argument in arguments {
        let mut experiment = experiment_arg::changed(argument, &args.settings.set, args.seed)?;
        args.sweep.iter().try_for_each(|axis| experiment.sweep.add(axis))?;
        let (mut name, mut copies) = (experiment_arg::name(argument), 1);
        while experiments.iter().any(|named| named.name == name) {
            copies += 1;
            name = format!("{}-{copies}", experiment_arg::name(argument));
        }
        experiments.push(Named { name, experiment });
    }
    Ok(experiments)
}

/// A flag outranks the experiment's own sweep.
fn cells_of(Named { name, experiment }: &Named, args: &Args) -> Result<Vec<Cell>, Failure> {
    let strategies = match &args.strategy[..] {
        [] => experiment.sweep.strategies().unwrap_or(Strategy::ALL.into()),
        chosen => chosen.to_vec(),
    };
    let runtimes = match &args.runtime[..] {
        [] => experiment.sweep.runtimes().unwrap_or(vec![Runtime::Wasi.to_string()]),
        chosen => chosen.iter().map(Runtime::to_string).collect(),
    };
    let (strategies, runtimes, mut cells) = (distinct(strategies), distinct(runtimes), Vec::new());
    for point in experiment.points().map_err(|error| Failure::from(error).context(name))? {
        let fixed = experiment.at(&point)?;
        for runtime in &runtimes {
            cells.extend(strategies.iter().map(|&strategy| Cell::new(name, &fixed, point.clone(), strategy, runtime)));
        }
    }
    Ok(cells)
}

fn refuse_if_absurd(cells: u64, runs: u64) -> Result<(), Failure> {
    let trials = cells * runs;
    if trials <= MOST_TRIALS {
        return Ok(());
    }
    let least = HumanDuration(Duration::from_nanos(trials.saturating_mul(MIN_SAMPLE_NS)));
    Err(Failure::usage(format!(
        "{cells} cells of {runs} runs are {trials} trials, which take at least {least}; the most is {MOST_TRIALS}, \
         so sweep fewer values or lower `--runs`"
    )))
}

/// Compiles every point, so that a slip in the last does not wait for all the others. Gives the time of the last.
fn check(Named { name, experiment }: &Named, limits: Limits) -> Result<Duration, Failure> {
    let (mut last, mut time) = (None::<Setup>, Duration::ZERO);
    for point in experiment.points()? {
        let (fixed, start) = (experiment.at(&point)?, Instant::now());
        let setup = last.as_ref().map_or_else(|| Setup::limited(&fixed, limits), |last| last.retuned(&fixed));
        time = start.elapsed();
        let setup =
            setup.map_err(|error| experiment_arg::failure(error, &fixed, name).context(words::label(name, &point)))?;
        if last.is_none() {
            setup.warnings().iter().for_each(|warning| note!("warning: {}", printable(&format!("{name}: {warning}"))));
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
