//! The transport experiment's result files: JSON with every trial, and CSV with a row for each cell.

use eddyline_formats::write_csv_record;
use eddyline_types::Value;
use serde::Serialize;

use crate::transports::paper::Ceiling;
use crate::transports::results::{Cell, Consumer, Report};

pub fn json(report: &Report) -> String {
    #[derive(Serialize)]
    struct File<'a> {
        #[serde(flatten)]
        report: &'a Report,
        ceilings: Vec<Ceiling>,
    }
    let file = File { report, ceilings: report.ceilings() };
    serde_json::to_string_pretty(&file).expect("JSON can spell every report") + "\n"
}

pub fn csv(report: &Report) -> String {
    type Column = (&'static str, fn(&Cell) -> Value);
    let columns: [Column; 16] = [
        ("transport", |cell| cell.transport.into()),
        ("consumer", |cell| if cell.point.consumer == Consumer::Rules { "rules" } else { "archiver" }.into()),
        ("consumers", |cell| i64::from(cell.point.consumers).into()),
        ("offered", |cell| cell.point.offered.map(i64::from).into()),
        ("runs", |cell| (cell.trials.len() as i64).into()),
        ("messages_per_second", |cell| cell.messages_per_second.into()),
        ("messages_per_second_low", |cell| cell.interval.map(|[low, _]| low).into()),
        ("messages_per_second_high", |cell| cell.interval.map(|[_, high]| high).into()),
        ("latency_p50_ns", |cell| cell.latency_p50_ns.into()),
        ("latency_p99_ns", |cell| cell.latency_p99_ns.into()),
        ("latency_max_ns", |cell| cell.latency_max_ns.into()),
        ("sent", |cell| (cell.sent as i64).into()),
        ("lost", |cell| (cell.lost as i64).into()),
        ("overloaded", |cell| cell.overloaded.into()),
        ("rows_agree", |cell| cell.rows_agree.into()),
        ("error", |cell| cell.error.clone().into()),
    ];
    let mut text = String::new();
    write_csv_record(&mut text, columns.iter().map(|&(title, _)| title.into()));
    report.results.iter().for_each(|cell| write_csv_record(&mut text, columns.iter().map(|(_, read)| read(cell))));
    text
}
