//! The transport experiment from its settings to its report.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use eddyline_lab::protocol::trials::shuffled;
use eddyline_lab::results::words;
use eddyline_lab::sim::Setup;

use super::archiver;
use super::network::Network;
use super::results::{Cell, Consumer, Point, Report, Trial};
use super::route::Transport;
use super::trial::Load;
use crate::{Error, Progress, machine};

pub struct Settings {
    pub transports: Vec<Transport>,
    pub points: Vec<Point>,
    /// Trials for each cell.
    pub runs: u32,
    /// How long the feeder sends to the archivers in each trial.
    pub duration: Duration,
    /// The size of a message to the archivers.
    pub payload_bytes: usize,
}

pub struct Benchmark {
    settings: Settings,
    network: Network,
}

impl Benchmark {
    /// Simulates the sensor `network` once, to record the events that the trials will send to its rules.
    pub fn prepare(settings: Settings, network: Setup) -> Result<Benchmark, Error> {
        Ok(Benchmark { settings, network: Network::record(network)? })
    }

    /// Returns the report, and the number of trials that it lacks because `stop` was set. The flag is read between
    /// trials.
    pub fn measure(&self, stop: &AtomicBool, mut progress: impl FnMut(Progress<'_>)) -> Result<(Report, usize), Error> {
        let Settings { transports, points, runs, .. } = &self.settings;
        machine::warn_if_busy();
        if cfg!(debug_assertions) {
            log::warn!("this is a debug build");
        }
        self.warm_up()?;

        let mut report = self.empty_report();
        let cells = points.iter().flat_map(|point| transports.iter().map(move |transport| (transport, point)));
        let mut cells: Vec<_> =
            cells.map(|(transport, point)| (transport, Cell::new(transport.name(), *point))).collect();

        // Each round takes the cells in a new order, so that a drift in the machine's speed favours none of them.
        let count = cells.len();
        let order = (0..*runs).flat_map(|round| shuffled(count, round.into()));
        let (mut finished, planned) = (0, count * *runs as usize);
        for index in order.take_while(|_| !stop.load(Ordering::Relaxed)) {
            let (transport, cell) = &mut cells[index];
            let (steps_done, steps) = (finished as u64, planned as u64);
            progress(Progress { steps_done, steps, finished, planned, label: &cell.label() });
            if cell.error.is_none() {
                cell.record(self.trial(transport, cell.point).map_err(|error| error.to_string()));
            }
            finished += 1;
        }

        let unfinished = planned - finished;
        if unfinished > 0 {
            report.about.insert("unfinished".into(), format!("{unfinished} of {planned} trials"));
        }
        report.results = cells.into_iter().map(|(_, cell)| cell).collect();
        Ok((report, unfinished))
    }

    /// Runs a short trial on each transport, which also finds an unreachable broker before any time is spent.
    fn warm_up(&self) -> Result<(), Error> {
        let duration = self.settings.duration.min(Duration::from_millis(200));
        let load = Load::Filler { bytes: self.settings.payload_bytes, duration };
        for transport in &self.settings.transports {
            archiver::trial(transport, &load, 1, Some(1000)).map_err(|error| error.context(transport))?;
        }
        Ok(())
    }

    fn trial(&self, transport: &Transport, point: Point) -> Result<Trial, Error> {
        let load = Load::Filler { bytes: self.settings.payload_bytes, duration: self.settings.duration };
        match point.consumer {
            Consumer::Archiver => archiver::trial(transport, &load, point.consumers, point.offered),
            Consumer::Rules => self.network.trial(transport, point.offered),
        }
    }

    fn empty_report(&self) -> Report {
        let Settings { transports, runs, duration, payload_bytes, .. } = &self.settings;
        let mut about = machine::describe();
        about.retain(|fact, _| !["guest", "wasmtime"].contains(&fact.as_str()));
        let method = [
            ("eddyline", env!("CARGO_PKG_VERSION").into()),
            ("runs", runs.to_string()),
            ("duration", words::duration(duration.as_nanos() as f64)),
            ("payload", words::bytes(*payload_bytes as u64)),
            ("network", self.network.to_string()),
        ];
        about.extend(method.map(|(fact, value)| (fact.into(), value)));
        Report::new(about, transports.iter().all(Transport::is_local))
    }
}
