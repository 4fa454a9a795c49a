//! `eddyline bench`: plans the cells, measures them, and reports.

mod args;
mod baseline;
mod exports;
mod journal;
mod machine;
mod plan;
mod progress;
mod rig;
mod schedule;
mod transports;

use std::sync::Arc;

use eddyline_lab::results::text::Tables;
use eddyline_lab::results::{Cell, Report};
use eddyline_types::wording::printable;

pub use args::Args;
use baseline::Baseline;
use exports::Exports;
use journal::Journal;
use plan::Plan;
use rig::Rig;

use crate::failure::Failure;
use crate::signals::Signals;
use eddyline_host::Runtime;

pub fn run(args: Args) -> Result<(), Failure> {
    let mut args = args.disambiguated();
    Exports::check(&args)?;
    if args.transports.are_given()? {
        return transports::run(&args);
    }
    let plan = Arc::new(Plan::new(&args)?);
    let baseline = args.baseline.as_ref().map(|path| Baseline::read(path, args.tolerance, &plan)).transpose()?;
    args.fuel |= plan.uses(Runtime::Wasi) && baseline.as_ref().is_some_and(Baseline::has_fuel);
    let blank = blank_report(&args, &plan);
    let mut journal = Journal::new(&args, &plan);
    let mut done = journal.resume(&args, &plan, &blank.about)?;
    warn(conditions(&args, &plan));

    let rig = Arc::new(Rig::new(args.method(), args.allowance(), plan.uses(Runtime::Wasi), args.fuel)?);
    let (signals, mut exports) = (Signals::catch(false)?, Exports::open(&args)?);
    let mut unsaved = None;
    schedule::run((&plan, &rig), &mut done, args.jobs.get().into(), &signals, |done| {
        if journal.is_due() {
            unsaved = unsaved.take().or_else(|| {
                journal.save(&filled(&blank, &rig, done)).inspect_err(|failure| note!("warning: {failure}")).err()
            });
        }
    })?;

    let mut report = filled(&blank, &rig, &done);
    report.analyse();
    let mut tables = Tables(&report).to_string();
    if report.results.len() < done.len() {
        exports.spare_earlier_files();
        return Err(keep_part(&report, done.len(), journal, || exports.write(&report, &tables)));
    }
    let mut faults = [report.failures(), report.disagreements()].concat();
    if let Some(baseline) = &baseline {
        let (table, regressions) = baseline.judge(&report);
        tables += &format!("\n{table}");
        faults.extend(regressions);
    }
    if let Err(failure) = exports.write(&report, &tables) {
        if journal.save(&report).is_ok() {
            note!("The cells are kept in {}; `--resume` takes them up.", journal.path.display());
        }
        return Err(failure);
    }
    journal.discard();
    warn(noise(&report).into_iter().chain(baseline.iter().flat_map(|baseline| baseline.warnings(&report))));
    verdict(&faults)
}

fn blank_report(args: &Args, plan: &Plan) -> Report {
    let mut report = Report::new(machine::describe().into_iter().chain(args.method().about()).collect());
    report.about.extend([("fuel".into(), args.fuel.to_string()), ("jobs".into(), args.jobs.to_string())]);
    report.startup.insert("rules_compile".into(), plan.compile_time.as_secs_f64());
    report.experiments.clone_from(&plan.experiments);
    report
}

fn filled(blank: &Report, rig: &Rig, done: &[Option<Cell>]) -> Report {
    let mut report = Report { results: done.iter().flatten().cloned().collect(), ..blank.clone() };
    report.startup.extend(rig.startup());
    if report.results.len() < done.len() {
        report
            .about
            .insert("unfinished".into(), format!("{} of {} cells", done.len() - report.results.len(), done.len()));
    }
    report
}

/// Saves and shows what an interrupted run has finished.
fn keep_part(
    report: &Report,
    planned: usize,
    mut journal: Journal,
    show: impl FnOnce() -> Result<(), Failure>,
) -> Failure {
    if report.results.is_empty() {
        return Failure::Interrupted("no cell had finished".into());
    }
    let kept = journal.save(report);
    warn(
        show()
            .err()
            .map(|failure| failure.to_string())
            .into_iter()
            .chain(report.failures())
            .chain(report.disagreements()),
    );
    let (finished, path) = (report.results.len(), journal.path.display());
    kept.err().unwrap_or_else(|| {
        Failure::Interrupted(format!("{finished} of {planned} cells are kept in {path}; add `--resume` to go on"))
    })
}

/// What is known beforehand to spoil the times.
fn conditions(args: &Args, plan: &Plan) -> impl Iterator<Item = String> {
    let jobs = args.jobs.get();
    let unoptimised = cfg!(debug_assertions) && plan.uses(Runtime::Native);
    let warnings = [
        (jobs > 1).then(|| format!("{jobs} jobs share the machine, so times are noisier than with one; fuel is not")),
        busy_machine(),
        unoptimised.then(|| "this is a debug build, so native times mean little; build with `--release`".into()),
    ];
    warnings.into_iter().flatten()
}

fn busy_machine() -> Option<String> {
    let cores = machine::cores();
    let load = machine::load().filter(|&load| load > cores as f64 - 0.5)?;
    Some(format!("the machine is busy (a load of {load} on {cores} cores), so times may be noisy"))
}

fn noise(report: &Report) -> Option<String> {
    let (noisy, cells) = (report.results.iter().filter(|cell| cell.is_noisy()).count(), report.results.len());
    (noisy > 0).then(|| {
        format!(
            "the machine was noisy in {noisy} of {cells} cells; close other programs, raise `--runs`, or go by `--fuel`"
        )
    })
}

fn warn(warnings: impl IntoIterator<Item = String>) {
    warnings.into_iter().for_each(|warning| note!("warning: {}", printable(&warning)));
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
