//! Timing in the browser: one race, or a sweep a cell at a time.

mod findings;

use std::collections::BTreeMap;

use eddyline_core::Strategy;
use eddyline_formats::decode_text;
use eddyline_lab::experiment::{self, Error, Settings};
use eddyline_lab::results::{Cell, Named, Report};
use eddyline_lab::sim::{MIN_SAMPLE_NS, Profile, Setup, TimedProfile, Trace, Trial};
use eddyline_messages::{Findings, GetFindings, Open, Speed, Sweep, Swept, Timing};

use crate::document::Document;
use crate::run::affordable;
use crate::{ReadFile, Refusal, clock};

/// The rows that iterative may touch in a timed replay. Cells are replayed many times, so it is below a run's budget.
const BUDGET: u64 = 50_000_000;
/// Enough for a median with a 95% interval that assumes nothing of their spread.
const TRIALS: usize = 7;
/// For the race, which the user waits on.
const QUICK_TRIALS: usize = 3;
const MOST_POINTS: usize = 100;
/// Response times are modelled at the rate that keeps the slower strategy this busy.
const LOAD: f64 = 0.5;

#[derive(Default)]
pub struct Lab {
    document: Document,
    measured: Option<Report>,
    /// The cells of `measured` that are still to come, last first.
    waiting: Vec<(Settings, Strategy)>,
    /// The trace of the last point, which both strategies replay.
    trace: Option<(Settings, Trace)>,
}

impl Lab {
    pub fn time(&mut self, open: Open, file: ReadFile<'_>) -> Result<Timing, Refusal> {
        self.document.open(open, file)?;
        race(Setup::new(&self.document.experiment))
    }

    pub fn sweep(&mut self, sweep: Sweep, file: ReadFile<'_>) -> Result<Swept, Refusal> {
        match sweep {
            Sweep::Plan { open, parameter, values } => self.plan(open, &format!("{parameter}={values}"), file)?,
            Sweep::Measure => self.measure().map_err(|error| error.to_string())?,
        }
        let cells = self.measured.as_ref().map_or(&[][..], |report| &report.results);
        let failed = cells.iter().filter(|cell| cell.error.is_some()).count();
        Ok(Swept {
            measured: (cells.len() - failed) as u32,
            failed: failed as u32,
            cells: (cells.len() + self.waiting.len()) as u32,
            json: self.measured.as_ref().map(Report::to_json).unwrap_or_default(),
        })
    }

    fn plan(&mut self, open: Open, axis: &str, file: ReadFile<'_>) -> Result<(), Refusal> {
        let name = self.document.open(open, file)?.example.unwrap_or_else(|| "experiment".into());
        let experiment = &mut self.document.experiment;
        experiment.sweep = experiment::Sweep::default();
        let points =
            experiment.sweep.add(axis).and_then(|()| experiment.points()).map_err(|error| error.to_string())?;
        if let Some(value) = points.iter().flat_map(Settings::values).find(|value| value.0.as_f64().is_none()) {
            return Err(format!("`{value}` is not a number; give a list such as 1,2,5 or a range such as 10..50:10"));
        }
        if points.len() > MOST_POINTS {
            return Err(format!(
                "that is {} values, and the page takes {MOST_POINTS}; `eddyline bench` takes more",
                points.len()
            ));
        }
        self.waiting = points
            .into_iter()
            .flat_map(|point| Strategy::ALL.map(|strategy| (point.clone(), strategy)))
            .rev()
            .collect();
        let mut report = Report::new(BTreeMap::from([("eddyline".into(), env!("CARGO_PKG_VERSION").into())]));
        report.experiments.push(Named { name, experiment: self.document.bare() });
        (self.measured, self.trace) = (Some(report), None);
        Ok(())
    }

    fn measure(&mut self) -> Result<(), Error> {
        let (Some(report), Some((point, strategy))) = (&mut self.measured, self.waiting.pop()) else { return Ok(()) };
        let experiment = self.document.experiment.at(&point)?;
        let mut cell = Cell::new(&report.experiments[0].name, &experiment, point.clone(), strategy, "browser");
        let mut measured = || {
            let kept = self.trace.take().filter(|(of, _)| *of == point).map(|(_, trace)| trace);
            let (_, trace) = self.trace.insert((point.clone(), kept.map_or_else(|| Trace::record(&experiment), Ok)?));
            replay(trace, strategy, TRIALS)
        };
        match measured() {
            Ok((profile, trials)) => cell.record(profile, trials),
            Err(error) => cell.error = Some(error.to_string()),
        }
        report.results.push(cell);
        report.analyse();
        Ok(())
    }
}

pub fn findings(get: &GetFindings, file: ReadFile<'_>) -> Result<Findings, Refusal> {
    let opened = get.has_file.then(|| decode_text(&file(0)?).map_err(|error| error.to_string())).transpose()?;
    let mut reports = Vec::new();
    for json in Some(&get.measured).filter(|json| !json.is_empty()).into_iter().chain(&opened) {
        let mut report = Report::from_json(json).map_err(|error| error.to_string())?;
        report.analyse();
        reports.push(report);
    }
    Ok(findings::of(&reports.iter().collect::<Vec<_>>()))
}

/// Times both strategies.
pub fn race(setup: Result<Setup, Error>) -> Result<Timing, Refusal> {
    setup.and_then(|setup| timing(&setup)).map_err(|error| error.to_string())
}

fn timing(setup: &Setup) -> Result<Timing, Error> {
    let trace = Trace::of(setup)?;
    let timed = |strategy| {
        let (profile, mut trials) = replay(&trace, strategy, QUICK_TRIALS)?;
        trials.sort_by(|one, other| one.replay_ns.total_cmp(&other.replay_ns));
        Ok::<_, Error>(TimedProfile { profile, trial: trials[QUICK_TRIALS / 2] })
    };
    let timings = [timed(Strategy::Reactive)?, timed(Strategy::Iterative)?];
    let rate = (LOAD * timings[0].events_per_second().min(timings[1].events_per_second())).max(1.0);
    let speed = |timed: &TimedProfile| {
        let response = trace.model_response(&timed.profile, rate, &timed.trial)?.all;
        Ok::<_, Error>(Speed {
            throughput: timed.throughput(),
            p50_ns: response.p50_ns,
            p99_ns: response.p99_ns,
            only_events: timed.profile.stopped.then_some(timed.profile.events as f64),
        })
    };
    Ok(Timing { speeds: [speed(&timings[0])?, speed(&timings[1])?], rate })
}

/// Times a strategy, after a warm-up in which the browser's optimising compiler recompiles the hot code.
fn replay(trace: &Trace, strategy: Strategy, trials: usize) -> Result<(Profile, Vec<Trial>), Error> {
    const WARM_UP_NS: u64 = 100_000_000;
    let profile = trace.profile(strategy, affordable(BUDGET, trace.rules()))?;
    trace.time(&profile, WARM_UP_NS, &mut clock())?;
    let trials = (0..trials).map(|_| trace.time(&profile, MIN_SAMPLE_NS, &mut clock())).collect::<Result<_, _>>()?;
    Ok((profile, trials))
}
