//! `eddyline bench`: runs a benchmark of `eddyline-bench`, and prints and stores its results.

mod args;
mod exports;
pub mod progress;

pub use args::Args;
use eddyline_bench::report;
use eddyline_bench::sweep::Sweep;
use eddyline_bench::transports::{self, Benchmark, Transport};
use eddyline_core::Value;
use eddyline_lab::results::text::Tables;
use eddyline_lab::results::{self, Report};
use eddyline_types::wording::printable;
use exports::{Exports, Format};
use progress::ProgressDisplay;

use crate::experiment_arg;
use crate::failure::Failure;
use crate::signals::Signals;

const TRANSPORT_RUNS: u32 = 3;

/// The transport experiment sends the events of this preset, with enough sensors for a trial to last about a second.
const NETWORK_PRESET: &str = "base";
const NETWORK_SENSORS: i64 = 150;

pub fn run(args: Args) -> Result<(), Failure> {
    let args = args.disambiguated();
    Exports::check(&args)?;
    if args.transports.are_given()? { run_transports(&args) } else { run_sweep(&args) }
}

fn run_sweep(args: &Args) -> Result<(), Failure> {
    let mut sweep = Sweep::prepare(args.sweep_settings()?)?;
    let (signals, mut exports) = (Signals::catch(false)?, Exports::open(args)?);
    let mut display = ProgressDisplay::new("cells");
    let report = sweep.measure(signals.stop_flag(), move |progress| display.show(progress))?;

    let render = |format| match format {
        Format::Json => report.to_json(),
        Format::Csv => results::csv(&report.results),
        Format::Html => report::sweep::html(&report, &args.page.base_url),
    };
    let mut tables = Tables(&report).to_string();
    if report.results.len() < sweep.planned_cells() {
        exports.spare_earlier_files();
        return Err(interrupted(sweep, &report, || exports.write(render, &tables)));
    }
    let mut faults = [report.failures(), report.disagreements()].concat();
    if let Some((table, regressions)) = sweep.compare_with_baseline(&report) {
        tables += &format!("\n{table}");
        faults.extend(regressions);
    }
    if let Err(failure) = exports.write(render, &tables) {
        if let Ok(journal) = sweep.save_journal(&report) {
            note!("The cells are kept in {}; `--resume` takes them up.", journal.display());
        }
        return Err(failure);
    }
    sweep.finish(&report);
    verdict(&faults)
}

/// Saves and shows what an interrupted sweep has finished.
fn interrupted(mut sweep: Sweep, report: &Report, show: impl FnOnce() -> Result<(), Failure>) -> Failure {
    let (finished, planned) = (report.results.len(), sweep.planned_cells());
    if finished == 0 {
        return Failure::Interrupted("no cell had finished".into());
    }
    let saved = sweep.save_journal(report);
    let not_shown = show().err().map(|failure| failure.to_string());
    for warning in not_shown.into_iter().chain(report.failures()).chain(report.disagreements()) {
        log::warn!("{}", printable(&warning));
    }
    saved.map_or_else(Failure::from, |journal| {
        let journal = journal.display();
        Failure::Interrupted(format!("{finished} of {planned} cells are kept in {journal}; add `--resume` to go on"))
    })
}

fn run_transports(args: &Args) -> Result<(), Failure> {
    let settings = transports::Settings {
        transports: Transport::parse_all(&args.transports.transport)?,
        points: transports::points(&args.sweep)?,
        runs: args.runs.unwrap_or(TRANSPORT_RUNS),
        duration: args.transports.duration(),
        payload_bytes: args.transports.payload_bytes(),
    };
    let set = [&[("sensors".into(), Value::Int(NETWORK_SENSORS))], &args.settings.set[..]].concat();
    let network = experiment_arg::changed(NETWORK_PRESET, &set, args.seed)?;
    let network = experiment_arg::setup(&network, args.settings.limits(), NETWORK_PRESET)?;
    let benchmark = Benchmark::prepare(settings, network)?;
    let (signals, mut exports) = (Signals::catch(false)?, Exports::open(args)?);
    let mut display = ProgressDisplay::new("trials");
    let (report, unfinished) = benchmark.measure(signals.stop_flag(), move |progress| display.show(progress))?;

    if unfinished > 0 {
        exports.spare_earlier_files();
    }
    let render = |format| match format {
        Format::Json => report::transports::json(&report),
        Format::Csv => report::transports::csv(&report),
        Format::Html => report::transports::html(&report),
    };
    exports.write(render, &report::transports::text(&report))?;
    if unfinished > 0 {
        return Err(Failure::Interrupted(format!("the figures lack {unfinished} trials")));
    }
    verdict(&report.faults())
}

fn verdict(faults: &[String]) -> Result<(), Failure> {
    const LISTED: usize = 20;
    match faults {
        [] => Ok(()),
        [fault] => Err(Failure::data(fault)),
        _ => {
            let listed: String = faults.iter().take(LISTED).map(|fault| format!("\n  {fault}")).collect();
            let more = if faults.len() > LISTED { "\n  …" } else { "" };
            Err(Failure::data(format!("{} faults:{listed}{more}", faults.len())))
        }
    }
}
