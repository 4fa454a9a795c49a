//! Results as CSV: a row for each cell, and no text that a spreadsheet would run as a formula.

use std::collections::BTreeSet;

use eddyline_formats::write_csv_record;
use eddyline_types::Value;

use super::Cell;
use crate::sim::{Latency, Profile, Response};

/// A column's title, and what it reads from a cell.
type Column<'a> = (String, Box<dyn Fn(&Cell) -> Value + 'a>);

pub fn csv(cells: &[Cell]) -> String {
    let columns = columns(cells);
    let mut text = String::new();
    write_csv_record(&mut text, columns.iter().map(|(title, _)| title.as_str().into()));
    cells.iter().for_each(|cell| write_csv_record(&mut text, columns.iter().map(|(_, read)| read(cell))));
    text
}

fn column<'a, T: Into<Value>>(title: &str, read: impl Fn(&Cell) -> T + 'a) -> Column<'a> {
    (title.to_owned(), Box::new(move |cell| read(cell).into()))
}

fn columns(cells: &[Cell]) -> Vec<Column<'_>> {
    let counted =
        |title, read: fn(&Profile) -> u64| column(title, move |cell| cell.profile.as_ref().map(|it| read(it) as i64));
    let mut columns = vec![
        column("experiment", |cell| cell.experiment.clone()),
        column("strategy", |cell| cell.strategy.to_string()),
        column("runtime", |cell| cell.runtime.clone()),
        counted("events", |profile| profile.events),
        counted("produced", |profile| profile.produced),
        column("stopped", |cell| cell.profile.as_ref().map(|profile| profile.stopped)),
        column("runs", |cell| cell.trials.len() as i64),
        column("events_per_second", |cell| cell.events_per_second),
        column("events_per_second_low", |cell| cell.interval.map(|[low, _]| low)),
        column("events_per_second_high", |cell| cell.interval.map(|[_, high]| high)),
        column("throughput", |cell| cell.throughput),
        column("turnaround_s", |cell| cell.turnaround_s),
        column("utilisation", |cell| cell.utilisation),
        counted("rows_touched", |profile| profile.rows_touched),
        column("mean_rows_held", |cell| cell.profile.as_ref().map(|profile| profile.history)),
        counted("peak_bytes", |profile| profile.peak_bytes),
        column("fuel", |cell| cell.fuel.map(|fuel| fuel as i64)),
        column("digest", |cell| cell.digest.map(|digest| digest.to_string())),
        column("error", |cell| cell.error.clone()),
    ];

    let names: BTreeSet<&String> = cells.iter().flat_map(|cell| cell.params.keys()).collect();
    let parameters = names.into_iter().map(|name| {
        let title = if columns.iter().any(|(taken, _)| taken == name) { &format!("params.{name}") } else { name };
        column(title, move |cell| cell.params.get(name).map(|setting| setting.0.clone()))
    });
    let parameters: Vec<Column<'_>> = parameters.collect();
    columns.splice(1..1, parameters);

    let responses = cells.iter().filter_map(|cell| cell.response.as_ref());
    let kinds: BTreeSet<&String> = responses.flat_map(|response| response.tickets.keys()).collect();
    if !kinds.is_empty() {
        let loaded = |title, read: fn(&Response) -> f64| column(title, move |cell| cell.response.as_ref().map(read));
        columns.extend([
            loaded("response_rate", |response| response.rate),
            loaded("response_speed_up", |response| response.speed_up),
            loaded("response_utilisation", |response| response.utilisation),
            loaded("response_mean_ns", |response| response.all.mean_ns),
        ]);
    }
    for kind in kinds {
        let latency = |name, read: fn(&Latency) -> f64| {
            column(&format!("response_{kind}_{name}_ns"), move |cell| {
                cell.response.as_ref()?.tickets.get(kind).map(read)
            })
        };
        columns.extend([
            latency("p50", |it| it.p50_ns),
            latency("p99", |it| it.p99_ns),
            latency("max", |it| it.max_ns),
        ]);
    }
    columns
}
