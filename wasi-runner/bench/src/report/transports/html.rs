//! The transport experiment as a page, with a chart of throughput and one of latency along each sweep.

use std::collections::BTreeMap;

use eddyline_lab::results::words::{amount, duration};
use maud::{Markup, Render, html};

use super::tables::{self, Table};
use crate::report::chart::{Axis, Chart, Mark, Series, Symbol};
use crate::report::page::{how_measured, page, table};
use crate::transports::results::{Cell, Report, offered_text};

/// Fewer points than this make no sweep worth a chart.
const MIN_POINTS: usize = 3;

pub fn html(report: &Report) -> String {
    let body = html! {
        p {
            "A feeder sends keyed messages through a broker to archivers, which write each to disk whole and "
            "compressed. Then the sensor network's events go the same way to its rules."
        }
        @for note in tables::notes(report) { p.note { (note) } }
        @if let Some(trials) = report.about.get("unfinished") {
            p.bad { "The run stopped with " (trials) " unfinished." }
        }
        @for fault in report.faults() { p.bad { (fault) } }
        (tables::beside_the_paper(report))
        div.charts { @for chart in charts(report) { (chart) } }
        @for table in tables::measurements(report) { (table) }
        (how_measured(&report.about))
    };
    page("transports", body)
}

fn charts(report: &Report) -> Vec<Chart> {
    let (mut by_rate, mut by_consumers) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for cell in report.archivers() {
        let (consumers, offered) = (cell.point.consumers, cell.point.offered);
        by_rate.entry(consumers).or_default().extend(offered.map(|rate| (f64::from(rate), cell)));
        by_consumers.entry(offered).or_default().push((f64::from(consumers), cell));
    }
    let by_rate = by_rate.into_iter().map(|(count, cells)| (format!("consumers: {count}"), "offered a second", cells));
    let by_consumers =
        by_consumers.into_iter().map(|(rate, cells)| (format!("offered: {}", offered_text(rate)), "consumers", cells));
    let transports = report.transports();
    let sweeps = by_rate.chain(by_consumers).filter(|(.., cells)| cells.len() >= MIN_POINTS * transports.len());
    let charts = sweeps.flat_map(|(fixed, swept, cells)| {
        type Read = fn(&Cell) -> Option<(f64, Option<[f64; 2]>)>;
        let chart = |title: &str, y: Axis, read: Read| {
            let series = transports.iter().enumerate().map(|(index, &transport)| {
                let own = cells.iter().filter(|(_, cell)| cell.transport == transport);
                let mark =
                    |&(x, cell): &(f64, &Cell)| read(cell).map(|(y, interval)| Mark { x, y, interval, hollow: false });
                let marks: Vec<Mark> = own.filter_map(mark).collect();
                let line = marks.iter().map(|mark| (mark.x, mark.y)).collect();
                let (symbol, dashed) = (Symbol::ALL[index % Symbol::ALL.len()], index >= Symbol::ALL.len());
                Series { name: transport.into(), symbol, dashed, line, marks }
            });
            let x = Axis { title: swept.into(), show: amount };
            Chart { title: format!("{title}; {fixed}"), x, y, series: series.collect() }
        };
        [
            chart("Throughput", Axis { title: "messages a second".into(), show: amount }, |cell| {
                Some((cell.messages_per_second?, cell.interval))
            }),
            chart("Latency", Axis { title: "99th percentile".into(), show: duration }, |cell| {
                Some((cell.latency_p99_ns?, None))
            }),
        ]
    });
    charts.collect()
}

impl<const N: usize> Render for Table<N> {
    fn render(&self) -> Markup {
        let is_figure = |column| (self.names..N - 1).contains(&column);
        let headings: [String; N] = std::array::from_fn(|column| {
            format!("{}{}", if is_figure(column) { ">" } else { "" }, self.headings[column])
        });
        table(self.title, headings.each_ref().map(String::as_str), self.rows.iter().map(|row| row.each_ref()))
    }
}
