//! A sweep from its settings to its report.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use eddyline_host::Runtime;
use eddyline_lab::results::table::Table;
use eddyline_lab::results::{Cell, Report};

use super::baseline::Baseline;
use super::journal::Journal;
use super::plan::Plan;
use super::runner::Runner;
use super::schedule::Schedule;
use super::settings::Settings;
use crate::{Error, Progress, machine};

pub struct Sweep {
    schedule: Schedule,
    baseline: Option<Baseline>,
    journal: Journal,
    /// The parts of the report that are known before anything is measured.
    header: Report,
    /// The result of each cell of the plan, once it has one.
    done: Vec<Option<Cell>>,
}

impl Sweep {
    /// Checks the settings, reads the earlier results that they name, and compiles the guest. It writes no result.
    pub fn prepare(mut settings: Settings) -> Result<Sweep, Error> {
        let plan = Plan::new(&settings)?;
        let baseline = settings.baseline.as_ref().map(|path| Baseline::read(path, settings.tolerance, &plan));
        let baseline = baseline.transpose()?;
        settings.fuel |= plan.uses(Runtime::Wasi) && baseline.as_ref().is_some_and(Baseline::has_fuel);
        let header = header(&settings, &plan);
        let mut journal = Journal::new(&settings, &plan);
        let done = journal.resume(&settings, &plan, &header.about)?;
        warn_of_conditions(&settings, &plan);

        let runner = Runner::new(settings.method, settings.allowance, plan.uses(Runtime::Wasi), settings.fuel)?;
        let schedule = Schedule { plan: Arc::new(plan), runner: Arc::new(runner), jobs: settings.jobs.get().into() };
        Ok(Sweep { schedule, baseline, journal, header, done })
    }

    /// The number of cells in a complete report.
    pub fn planned_cells(&self) -> usize {
        self.done.len()
    }

    /// Measures the cells that have no result yet, and saves the journal now and then.
    ///
    /// Once `stop` is set, this returns within a moment, with the cells that have finished. A trial may take hours, so
    /// the threads are not waited for: the caller is expected to end the process.
    pub fn measure(&mut self, stop: &AtomicBool, progress: impl FnMut(Progress<'_>)) -> Result<Report, Error> {
        let Sweep { schedule, journal, header, done, .. } = self;
        // A journal that cannot be saved is not worth stopping for, or warning of twice.
        let mut can_save = true;
        schedule.run(done, stop, progress, |done| {
            if can_save
                && journal.is_due()
                && let Err(error) = journal.save(&report_of(header, &schedule.runner, done))
            {
                log::warn!("{error}");
                can_save = false;
            }
        })?;
        let mut report = report_of(header, &schedule.runner, done);
        report.analyse();
        Ok(report)
    }

    /// If there is a baseline: the comparison with it as a table, and a sentence for each regression or other fault.
    pub fn compare_with_baseline(&self, report: &Report) -> Option<(Table, Vec<String>)> {
        self.baseline.as_ref().map(|baseline| baseline.compare(report))
    }

    /// Saves `report` as the journal, so that a later run can resume from it, and returns the journal's path.
    pub fn save_journal(&mut self, report: &Report) -> Result<&Path, Error> {
        self.journal.save(report)?;
        Ok(&self.journal.path)
    }

    /// Call this once the complete report is stored. It removes the journal, and warns of what makes the figures less
    /// reliable.
    pub fn finish(self, report: &Report) {
        self.journal.discard();
        let (noisy, cells) = (report.results.iter().filter(|cell| cell.is_noisy()).count(), report.results.len());
        if noisy > 0 {
            log::warn!(
                "the machine was noisy in {noisy} of {cells} cells; close other programs, raise `--runs`, or go by `--fuel`"
            );
        }
        if let Some(baseline) = &self.baseline {
            baseline.warn_of_differences(report);
        }
    }
}

fn header(settings: &Settings, plan: &Plan) -> Report {
    let mut report = Report::new(machine::describe().into_iter().chain(settings.method.about()).collect());
    report.about.extend([("fuel".into(), settings.fuel.to_string()), ("jobs".into(), settings.jobs.to_string())]);
    report.startup.insert("rules_compile".into(), plan.compile_time.as_secs_f64());
    report.experiments.clone_from(&plan.experiments);
    report
}

fn report_of(header: &Report, runner: &Runner, done: &[Option<Cell>]) -> Report {
    let mut report = Report { results: done.iter().flatten().cloned().collect(), ..header.clone() };
    report.startup.extend(runner.startup());
    let unfinished = done.len() - report.results.len();
    if unfinished > 0 {
        report.about.insert("unfinished".into(), format!("{unfinished} of {} cells", done.len()));
    }
    report
}

/// Warns of what is known beforehand to distort the times.
fn warn_of_conditions(settings: &Settings, plan: &Plan) {
    let jobs = settings.jobs.get();
    if jobs > 1 {
        log::warn!("{jobs} jobs share the machine, so times are noisier than with one; fuel is not");
    }
    machine::warn_if_busy();
    if cfg!(debug_assertions) && plan.uses(Runtime::Native) {
        log::warn!("this is a debug build, so native times mean little; build with `--release`");
    }
}
