//! The transport experiment as a page, with a chart of throughput and one of latency along each sweep.

use std::collections::BTreeMap;

use eddyline_lab::results::words::{amount, duration};

use super::sheets::Sheet;
use super::{Cell, Report, offered_text};
use crate::report::chart::{Axis, Chart, Look, Mark, Series};
use crate::report::html::page;
use crate::report::markup::{Markup, markup, table};

/// Fewer points than this make no sweep worth a chart.
const FEWEST_POINTS: usize = 3;

impl Report {
    pub fn to_html(&self) -> String {
        let unfinished =
            self.about.get("unfinished").map(|trials| format!("The run stopped with {trials} unfinished."));
        let faults =
            unfinished.into_iter().chain(self.faults()).map(|fault| markup!("<p class=\"bad\">{}</p>\n", fault));
        let facts = self.about.iter().map(|(name, value)| [name.into(), value.into()]);
        let body = markup!(
            "<p>A feeder sends keyed messages through a broker to archivers, which write each to disk whole and \
             compressed. Then the sensor network's events go the same way to its rules.</p>\n{}{}{}\
             <div class=\"charts\">\n{}</div>\n{}<h2>How this was measured</h2>\n{}",
            self.notes().iter().map(|note| markup!("<p class=\"note\">{}</p>\n", note)).collect::<Markup>(),
            faults.collect::<Markup>(),
            self.beside_the_paper().to_markup(),
            self.charts().iter().map(Chart::svg).collect::<Markup>(),
            self.measurements().iter().map(Sheet::to_markup).collect::<Markup>(),
            table("Machine and settings", ["Item", "Value"], facts),
        );
        page("transports", body)
    }

    fn charts(&self) -> Vec<Chart> {
        let (mut by_rate, mut by_consumers) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for cell in self.archivers() {
            let (consumers, offered) = (cell.point.consumers, cell.point.offered);
            by_rate.entry(consumers).or_default().extend(offered.map(|rate| (f64::from(rate), cell)));
            by_consumers.entry(offered).or_default().push((f64::from(consumers), cell));
        }
        let by_rate =
            by_rate.into_iter().map(|(count, cells)| (format!("consumers: {count}"), "offered a second", cells));
        let by_consumers = by_consumers
            .into_iter()
            .map(|(rate, cells)| (format!("offered: {}", offered_text(rate)), "consumers", cells));
        let transports = self.transports();
        let sweeps = by_rate.chain(by_consumers).filter(|(.., cells)| cells.len() >= FEWEST_POINTS * transports.len());
        let charts = sweeps.flat_map(|(fixed, swept, cells)| {
            type Read = fn(&Cell) -> Option<(f64, Option<[f64; 2]>)>;
            let chart = |title: &str, y: Axis, read: Read| {
                let series = transports.iter().enumerate().map(|(index, &transport)| {
                    let own = cells.iter().filter(|(_, cell)| cell.transport == transport);
                    let mark = |&(x, cell): &(f64, &Cell)| {
                        read(cell).map(|(y, interval)| Mark { x, y, interval, hollow: false })
                    };
                    let marks: Vec<Mark> = own.filter_map(mark).collect();
                    let line = marks.iter().map(|mark| (mark.x, mark.y)).collect();
                    let (look, dashed) = (Look::ALL[index % Look::ALL.len()], index >= Look::ALL.len());
                    Series { name: transport.into(), look, dashed, line, marks }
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
}

impl<const N: usize> Sheet<N> {
    fn to_markup(&self) -> Markup {
        let is_figure = |column| (self.names..N - 1).contains(&column);
        let headings: [String; N] = std::array::from_fn(|column| {
            format!("{}{}", if is_figure(column) { ">" } else { "" }, self.headings[column])
        });
        table(
            self.title,
            headings.each_ref().map(String::as_str),
            self.rows.iter().map(|row| row.each_ref().map(Markup::from)),
        )
    }
}
