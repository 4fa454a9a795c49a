//! `eddyline bench --transport`: a feeder sends messages through a broker to archivers, or to the engine.

mod archiver;
mod args;
mod network;
mod route;
mod trial;

use std::time::Duration;

pub use args::Flags;
use eddyline_lab::protocol::trials::shuffled;
use eddyline_lab::results::words;
use eddyline_types::wording::printable;
use network::Network;
use route::Transport;
use trial::Load;

use super::exports::{Exports, Format};
use super::progress::Progress;
use super::{Args, busy_machine, machine, verdict, warn};
use crate::failure::Failure;
use crate::report::transports::{Cell, Consumer, Report, Trial};
use crate::signals::Signals;

const RUNS: u32 = 3;

pub fn run(args: &Args) -> Result<(), Failure> {
    let transports = Transport::parse_all(&args.transports.transport)?;
    let (points, runs) = (args::points(&args.sweep)?, args.runs.unwrap_or(RUNS));
    let network = Network::record(args)?;
    let (duration, payload_bytes) = (args.transports.duration(), args.transports.payload_bytes());
    let (signals, mut exports) = (Signals::catch(false)?, Exports::open(args)?);
    warn(busy_machine().into_iter().chain(cfg!(debug_assertions).then(|| "this is a debug build".into())));

    // This also warms each broker up.
    for transport in &transports {
        let load = Load::Filler { bytes: payload_bytes, duration: duration.min(Duration::from_millis(200)) };
        archiver::trial(transport, &load, 1, Some(1000)).map_err(|failure| failure.context(transport))?;
    }

    let mut report = Report::new(machine::describe(), transports.iter().all(Transport::is_local));
    report.about.retain(|fact, _| !["guest", "wasmtime"].contains(&fact.as_str()));
    let method = [
        ("eddyline", env!("CARGO_PKG_VERSION").into()),
        ("runs", runs.to_string()),
        ("duration", words::duration(duration.as_nanos() as f64)),
        ("payload", words::bytes(payload_bytes as u64)),
        ("network", network.to_string()),
    ];
    report.about.extend(method.map(|(fact, value)| (fact.into(), value)));
    let cells = points.iter().flat_map(|point| transports.iter().map(move |transport| (transport, point)));
    let mut cells: Vec<_> = cells.map(|(transport, point)| (transport, Cell::new(transport.name(), *point))).collect();

    // Each round takes the cells in a new order, so that a machine that drifts favours none of them.
    let (count, trials) = (cells.len(), cells.len() as u64 * u64::from(runs));
    let mut progress = Progress::new(trials);
    let order = (0..runs).flat_map(|round| shuffled(count, round.into()));
    for index in order.take_while(|_| !signals.should_stop()) {
        let (transport, cell) = &mut cells[index];
        progress.bar.set_message(printable(&cell.label()).into_owned());
        if cell.error.is_none() {
            let load = Load::Filler { bytes: payload_bytes, duration };
            let trial: Result<Trial, Failure> = match cell.point.consumer {
                Consumer::Archiver => archiver::trial(transport, &load, cell.point.consumers, cell.point.offered),
                Consumer::Rules => network.trial(transport, cell.point.offered),
            };
            cell.record(trial.map_err(|failure| failure.to_string()));
        }
        progress.bar.inc(1);
        progress.log(|bar| format!("{} of {trials} trials", bar.position()));
    }
    progress.bar.finish_and_clear();

    let left = trials - progress.bar.position();
    if left > 0 {
        report.about.insert("unfinished".into(), format!("{left} of {trials} trials"));
        exports.spare_earlier_files();
    }
    report.results = cells.into_iter().map(|(_, cell)| cell).collect();
    let render = |format| match format {
        Format::Json => report.to_json(),
        Format::Csv => report.to_csv(),
        Format::Html => report.to_html(),
    };
    exports.write_with(render, &report.to_text())?;
    if left > 0 {
        return Err(Failure::Interrupted(format!("the figures lack {left} trials")));
    }
    verdict(&report.faults())
}
