//! A report as tables for a terminal, which `eddyline bench` and the guest alone both print.

use std::fmt::{self, Display};

use super::model::Model;
use super::table::Table;
use super::words::{self, amount, duration, share, significant};
use super::{Cell, Report, study};

const NAMES: [&str; 3] = ["experiment", "runtime", "strategy"];

/// Displays every table that an analysed report has figures for.
pub struct Tables<'a>(pub &'a Report);

impl Display for Tables<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let report = self.0;
        let measured = [speed(report), work(report), response(report), comparison(report)];
        measured.into_iter().chain(report.models.iter().map(model)).try_for_each(|table| table.fmt(f))?;
        if let Some(table) = beside_the_study(report) {
            writeln!(f, "{table}{}\n", wrapped(study::CAVEAT))?;
        }
        let startup = report.startup.iter().map(|(what, s)| format!("{} {}", what.replace('_', " "), seconds(*s)));
        match startup.collect::<Vec<_>>() {
            times if times.is_empty() => Ok(()),
            times => writeln!(f, "Start-up, in no figure above: {}.", times.join(", ")),
        }
    }
}

impl Report {
    /// A sentence for each cell that failed.
    pub fn failures(&self) -> Vec<String> {
        let failure = |cell: &Cell| {
            Some(format!("{}: {} on {}: {}", cell.label(), cell.strategy, cell.runtime, cell.error.as_ref()?))
        };
        self.results.iter().filter_map(failure).collect()
    }
}

/// The columns under [`NAMES`].
fn names(cell: &Cell) -> impl Iterator<Item = String> {
    [cell.label(), cell.runtime.clone(), cell.strategy.to_string()].into_iter()
}

fn optional(figure: Option<f64>, show: impl Fn(f64) -> String) -> String {
    figure.map(show).unwrap_or_default()
}

fn span(interval: Option<[f64; 2]>, show: impl Fn(f64) -> String) -> String {
    interval.map(|ends| ends.map(show).join(" to ")).unwrap_or_default()
}

fn seconds(seconds: f64) -> String {
    duration(seconds * 1e9)
}

fn speed(report: &Report) -> Table {
    let title = match report.results.iter().map(|cell| cell.trials.len()).max() {
        Some(runs @ 2..) => format!("Speed, as the median of {runs} runs; throughput counts complex events too"),
        _ => "Speed, from one run; throughput counts complex events too".into(),
    };
    let mut table = Table::new(title, &NAMES, &["events", "events/s", "95% interval", "throughput", "turnaround", "<"]);
    for cell in &report.results {
        let note = match (&cell.error, cell.stopped_at()) {
            (Some(_), _) => "failed".into(),
            (None, Some(event)) => format!("stopped at event {event}"),
            (None, None) => if cell.is_noisy() { "noisy" } else { "" }.into(),
        };
        table.row(names(cell).chain([
            cell.profile.as_ref().map(|profile| profile.events.to_string()).unwrap_or_default(),
            optional(cell.events_per_second, amount),
            span(cell.interval, amount),
            optional(cell.throughput, amount),
            optional(cell.turnaround_s, seconds),
            note,
        ]));
    }
    table
}

fn work(report: &Report) -> Table {
    let title = "Work: rows touched and fuel per event, the most held, and utilisation in real time";
    let mut table = Table::new(title, &NAMES, &["touched", "fuel", "rows held", "memory", "utilisation", "<digest"]);
    for (cell, profile) in report.results.iter().filter_map(|cell| Some((cell, cell.profile.as_ref()?))) {
        table.row(names(cell).chain([
            amount(profile.rows_touched as f64 / profile.events.max(1) as f64),
            optional(cell.fuel_per_event(), amount),
            amount(profile.peak_rows as f64),
            words::bytes(profile.peak_bytes),
            optional(cell.utilisation, share),
            profile.digest.to_string(),
        ]));
    }
    table
}

fn response(report: &Report) -> Table {
    let responses = report.results.iter().filter_map(|cell| Some((cell, cell.response.as_ref()?)));
    let rate = optional(responses.clone().next().map(|(_, response)| response.rate), amount);
    let title = format!("Response time at {rate} arrivals a second, queueing included");
    let mut table =
        Table::new(title, &NAMES, &["<ticket", "count", "p50", "p99", "max", "utilisation", "speed-up", "<"]);
    for (cell, response) in responses {
        let note = if response.utilisation >= 1.0 { "overloaded" } else { "" };
        let mut load = vec![share(response.utilisation), format!("{}×", amount(response.speed_up)), note.into()];
        let tickets = response.tickets.iter().map(|(kind, latency)| (kind.as_str(), latency));
        for (kind, latency) in [("all inputs", &response.all)].into_iter().chain(tickets) {
            let times = [latency.p50_ns, latency.p99_ns, latency.max_ns].map(duration);
            table.row(names(cell).chain([kind.into(), latency.count.to_string()]).chain(times).chain(load.drain(..)));
        }
    }
    table
}

fn comparison(report: &Report) -> Table {
    let title = "Reactive against iterative, as the ratio of their events a second";
    let mut table = Table::new(title, &NAMES[..2], &["ratio", "95% interval", "by fuel", "<digests", "<finding"]);
    for comparison in &report.comparisons {
        let digests = match (comparison.digests_agree, comparison.stopped_at) {
            (false, _) => "DIFFER".into(),
            (true, Some(event)) => format!("agree up to event {event}"),
            (true, None) => "agree".into(),
        };
        table.row([
            words::label(&comparison.experiment, &comparison.point),
            comparison.runtime.clone(),
            optional(comparison.ratio.map(|ratio| ratio.value), significant),
            span(comparison.ratio.and_then(|ratio| ratio.interval), significant),
            optional(comparison.fuel_ratio, significant),
            digests,
            comparison.to_string(),
        ]);
    }
    table
}

fn model(model: &Model) -> Table {
    let title = format!(
        "Model of {} on {}, where n is the rows that iterative holds\n  {model}\n  {}",
        model.label(),
        model.runtime,
        model.crossing()
    );
    let mut table =
        Table::new(title, &["held out", "strategy"], &["<", "n", "× fitted", "predicted", "measured", "error"]);
    for prediction in &model.predictions {
        let (quantity, figures) = prediction.show(model.measure);
        let names = [words::label("", &prediction.point), prediction.strategy.to_string(), quantity.into()];
        let size = [amount(prediction.history), significant(prediction.times_fitted)];
        table.row(names.into_iter().chain(size).chain(figures).chain([words::error(prediction.error)]));
    }
    table
}

/// Only a report that has all four of the study's settings gets this table.
fn beside_the_study(report: &Report) -> Option<Table> {
    let beside = study::beside(report);
    if !study::FIGURES.iter().all(|figures| beside.iter().any(|(found, _)| found == figures)) {
        return None;
    }
    let title = format!("Beside {}\n  throughput and turnaround are reactive / iterative", study::CITATION);
    let mut table = Table::new(title, &["setting"], &["<source", "throughput", "turnaround", "ratio", "95% interval"]);
    for (figures, pair) in beside {
        let (cells, ratio) = ([pair.reactive, pair.iterative], pair.compare().ratio);
        table.row([
            pair.reactive.label(),
            format!("ours, {}", pair.reactive.runtime),
            cells.map(|cell| optional(cell.throughput, amount)).join(" / "),
            cells.map(|cell| optional(cell.turnaround_s, seconds)).join(" / "),
            optional(ratio.map(|ratio| ratio.value), significant),
            span(ratio.and_then(|ratio| ratio.interval), significant),
        ]);
        table.row([
            pair.reactive.label(),
            "the study".into(),
            figures.throughput.map(|throughput| throughput.to_string()).join(" / "),
            figures.turnaround_s.map(|seconds| format!("{seconds} s")).join(" / "),
            figures.ratio.to_string(),
        ]);
    }
    Some(table)
}

/// Breaks a paragraph into lines that fit a terminal.
pub fn wrapped(text: &str) -> String {
    const WIDTH: usize = 100;
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => line.extend([" ", word]),
            _ => lines.push(word.into()),
        }
    }
    lines.join("\n")
}
