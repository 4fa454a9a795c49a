//! Compares a result with an earlier one, cell by cell.
//!
//! A cell is compared by fuel if both results have it, and otherwise by time. A difference in time counts only when its
//! whole confidence interval lies beyond the tolerance.

use std::collections::BTreeMap;
use std::path::Path;

use eddyline_lab::results::table::Table;
use eddyline_lab::results::{Cell, Report, statistics, words};
use eddyline_types::wording::printable;

use super::plan::{Identity, Plan, identity};
use super::result_file;
use crate::Error;

const FUEL_TOLERANCE: f64 = 0.02;
const TIME_TOLERANCE: f64 = 0.10;

pub struct Baseline {
    name: String,
    report: Report,
    tolerance: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Finding {
    Regression,
    RowsDiffer,
    Improvement,
    NoDifference,
    /// Why the two cannot be compared.
    Unknown(&'static str),
}

/// What an event cost then and now, and the bounds of their ratio.
struct Change {
    costs: [f64; 2],
    in_fuel: bool,
    bounds: Option<[f64; 2]>,
}

impl Baseline {
    pub fn read(path: &Path, tolerance: Option<f64>, plan: &Plan) -> Result<Baseline, Error> {
        let baseline = Baseline { name: path.display().to_string(), report: result_file::read(path)?, tolerance };
        let earlier = baseline.cells();
        if !plan.cells.iter().any(|cell| earlier.contains_key(&identity(cell))) {
            let example = earlier
                .values()
                .next()
                .map(|cell| format!("; one that it has is {} on {}", cell.label(), cell.runtime));
            return Err(Error::invalid(format!(
                "{} has none of these cells{}",
                baseline.name,
                example.unwrap_or_default()
            )));
        }
        Ok(baseline)
    }

    pub fn has_fuel(&self) -> bool {
        self.report.results.iter().any(|cell| cell.fuel.is_some())
    }

    fn cells(&self) -> BTreeMap<Identity, &Cell> {
        self.report.results.iter().filter(|cell| cell.profile.is_some()).map(|cell| (identity(cell), cell)).collect()
    }

    /// The comparison as a table, and a sentence for each fault that should fail the run.
    pub fn compare(&self, report: &Report) -> (Table, Vec<String>) {
        let title = format!("Cost per event against {}", self.name);
        let others = ["<measure", "before", "now", "change", "95% interval", "<finding"];
        let mut table = Table::new(title, &["experiment", "runtime", "strategy"], &others);
        let (earlier, mut faults, mut any_compared) = (self.cells(), Vec::new(), false);
        for now in report.results.iter().filter(|cell| cell.error.is_none()) {
            let before = earlier.get(&identity(now)).copied();
            let change = before.and_then(|before| Change::between(before, now));
            let finding = before.map_or(Finding::Unknown("not in the baseline"), |before| {
                let same_experiment = self.report.experiment_of(before) == report.experiment_of(now);
                find(before, now, same_experiment, change.as_ref(), self.tolerance)
            });
            let figures = change.as_ref().map(Change::columns).unwrap_or_default();
            let cell = format!("{}: {} on {}", now.label(), now.strategy, now.runtime);
            match finding {
                Finding::Regression => faults.push(format!("{cell}: a regression of {} in {}", figures[3], figures[0])),
                Finding::RowsDiffer => faults.push(format!("{cell}: the digest differs from the baseline's")),
                _ => {}
            }
            any_compared |= !matches!(finding, Finding::Unknown(_));
            let names = [now.label(), now.runtime.clone(), now.strategy.to_string()];
            table.row(names.into_iter().chain(figures).chain([finding.words().into()]));
        }
        if !any_compared {
            faults.push(format!("no cell could be compared with {}; use `--fuel` or more `--runs` in both", self.name));
        }
        (table, faults)
    }

    /// Warns of differences between the two runs that change costs though the code is the same.
    pub fn warn_of_differences(&self, report: &Report) {
        let timed = report.results.iter().any(|cell| cell.fuel.is_none()) || !self.has_fuel();
        let facts = ["rustc", "wasmtime"].into_iter().chain(["cpu", "build", "jobs"].into_iter().filter(|_| timed));
        let differing = facts.filter_map(|fact| {
            let (then, now) = (self.report.about.get(fact)?, report.about.get(fact)?);
            (then != now)
                .then(|| format!("the baseline's {fact} is {then} and this run's {now}, which changes costs too"))
        });
        differing.for_each(|warning| log::warn!("{}", printable(&warning)));
    }
}

fn find(before: &Cell, now: &Cell, same_experiment: bool, change: Option<&Change>, tolerance: Option<f64>) -> Finding {
    let recorded = |cell: &Cell| cell.profile.as_ref().map(|profile| profile.recorded);
    if same_experiment && recorded(before) != recorded(now) {
        return Finding::RowsDiffer;
    }
    if before.stopped_at() != now.stopped_at() {
        return Finding::Unknown("stopped at another event");
    }
    let Some(&Change { in_fuel, bounds: Some([least, most]), .. }) = change else {
        return Finding::Unknown("too few runs to tell");
    };
    let allowed = 1.0 + tolerance.unwrap_or(if in_fuel { FUEL_TOLERANCE } else { TIME_TOLERANCE });
    match (least > allowed, most < 1.0 / allowed) {
        (true, _) => Finding::Regression,
        (_, true) => Finding::Improvement,
        _ => Finding::NoDifference,
    }
}

impl Change {
    fn between(before: &Cell, now: &Cell) -> Option<Change> {
        if let Some((before, now)) = before.fuel_per_event().zip(now.fuel_per_event()) {
            return Some(Change { costs: [before, now], in_fuel: true, bounds: Some([now / before; 2]) });
        }
        let bounds = statistics::ratio(before.rate()?, now.rate()?)?.interval;
        Some(Change { costs: [before.ns_per_event()?, now.ns_per_event()?], in_fuel: false, bounds })
    }

    fn columns(&self) -> [String; 5] {
        let [before, now] = self.costs.map(if self.in_fuel { words::amount } else { words::duration });
        let bounds =
            self.bounds.filter(|_| !self.in_fuel).map(|ends| ends.map(|end| words::error(end - 1.0)).join(" to "));
        let measure = if self.in_fuel { "fuel" } else { "time" };
        [measure.into(), before, now, words::error(self.costs[1] / self.costs[0] - 1.0), bounds.unwrap_or_default()]
    }
}

impl Finding {
    fn words(self) -> &'static str {
        match self {
            Finding::Regression => "REGRESSION",
            Finding::RowsDiffer => "ROWS DIFFER",
            Finding::Improvement => "improvement",
            Finding::NoDifference => "no significant difference",
            Finding::Unknown(why) => why,
        }
    }
}
