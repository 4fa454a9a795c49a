//! The results of the transport experiment.

use std::collections::BTreeMap;

use eddyline_lab::results::statistics::Estimate;
use eddyline_lab::results::words::amount;
use serde::Serialize;

/// The version of the result file.
const VERSION: u32 = 1;

/// A cell that gets less than this share of what is offered has not kept up.
const KEEPS_UP: f64 = 0.95;

#[derive(Serialize)]
pub struct Report {
    version: u32,
    /// Tells this file from the result of a sweep.
    kind: &'static str,
    pub about: BTreeMap<String, String>,
    /// Whether the brokers ran where the feeder and the consumers did.
    pub one_machine: bool,
    pub results: Vec<Cell>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Consumer {
    Archiver,
    Rules,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Point {
    pub consumer: Consumer,
    pub consumers: u32,
    /// Messages a second, or `None` for as many as the transport takes.
    pub offered: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Trial {
    pub sent: u64,
    /// Sent, and never received.
    pub lost: u64,
    /// Received in time to be worked on. The latencies are of these.
    pub processed: u64,
    pub seconds: f64,
    pub latency_p50_ns: u64,
    pub latency_p99_ns: u64,
    pub latency_max_ns: u64,
    /// Whether the rules gave the rows that they give with no transport.
    pub rows_agree: Option<bool>,
}

/// One transport at one point. Rates and percentiles are medians of the trials, and counts are their sums.
#[derive(Serialize)]
pub struct Cell {
    pub transport: &'static str,
    #[serde(flatten)]
    pub point: Point,
    pub messages_per_second: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub latency_p50_ns: Option<f64>,
    pub latency_p99_ns: Option<f64>,
    pub latency_max_ns: Option<f64>,
    pub sent: u64,
    pub lost: u64,
    /// Whether the consumers fell behind. Latency then grows for as long as a trial lasts.
    pub overloaded: bool,
    pub rows_agree: Option<bool>,
    pub trials: Vec<Trial>,
    pub error: Option<String>,
}

impl Cell {
    pub fn new(transport: &'static str, point: Point) -> Cell {
        Cell::of(transport, point, Vec::new())
    }

    fn of(transport: &'static str, point: Point, trials: Vec<Trial>) -> Cell {
        let rates: Vec<f64> = trials.iter().map(|trial| trial.processed as f64 / trial.seconds).collect();
        let rate = Estimate::of(&rates);
        let timed = || trials.iter().filter(|trial| trial.processed > 0);
        let median = |read: fn(&Trial) -> u64| {
            Estimate::of(&timed().map(|trial| read(trial) as f64).collect::<Vec<_>>()).map(|it| it.value)
        };
        Cell {
            transport,
            point,
            messages_per_second: rate.map(|rate| rate.value),
            interval: rate.and_then(|rate| rate.interval),
            latency_p50_ns: median(|trial| trial.latency_p50_ns),
            latency_p99_ns: median(|trial| trial.latency_p99_ns),
            latency_max_ns: timed().map(|trial| trial.latency_max_ns).max().map(|ns| ns as f64),
            sent: trials.iter().map(|trial| trial.sent).sum(),
            lost: trials.iter().map(|trial| trial.lost).sum(),
            overloaded: rate.is_some_and(|rate| point.offered.is_none_or(|it| rate.value < KEEPS_UP * f64::from(it))),
            rows_agree: trials.iter().filter_map(|trial| trial.rows_agree).min(),
            trials,
            error: None,
        }
    }

    /// A cell with a failed trial has no figures.
    pub fn record(&mut self, trial: Result<Trial, String>) {
        *self = match trial {
            Ok(trial) => Cell::of(self.transport, self.point, [&self.trials[..], &[trial]].concat()),
            Err(error) => Cell { error: Some(error), ..Cell::new(self.transport, self.point) },
        };
    }

    pub fn label(&self) -> String {
        let Point { consumer, consumers, offered } = self.point;
        let who = if consumer == Consumer::Rules { "rules".into() } else { format!("consumers={consumers}") };
        format!("{} {who} rate={}", self.transport, offered_text(offered))
    }
}

pub fn offered_text(offered: Option<u32>) -> String {
    offered.map_or("unlimited".into(), |rate| amount(rate.into()))
}

impl Report {
    pub fn new(about: BTreeMap<String, String>, one_machine: bool) -> Report {
        Report { version: VERSION, kind: "transports", about, one_machine, results: Vec::new() }
    }

    /// A sentence for each cell that failed, or whose rows differ though nothing was lost.
    pub fn faults(&self) -> Vec<String> {
        let fault = |cell: &Cell| {
            let differs = cell.trials.iter().any(|trial| trial.rows_agree == Some(false) && trial.lost == 0);
            let fault = cell.error.as_deref().or(differs.then_some("every event came, but the rows differ"))?;
            Some(format!("{}: {fault}", cell.label()))
        };
        self.results.iter().filter_map(fault).collect()
    }

    /// The transports that were measured, in the order of the settings.
    pub(crate) fn transports(&self) -> Vec<&'static str> {
        let first = self.results.first().map(|cell| cell.point);
        self.results.iter().take_while(|cell| Some(cell.point) == first).map(|cell| cell.transport).collect()
    }

    pub(crate) fn archivers(&self) -> impl Iterator<Item = &Cell> + Clone {
        self.results.iter().filter(|cell| cell.point.consumer == Consumer::Archiver)
    }
}
