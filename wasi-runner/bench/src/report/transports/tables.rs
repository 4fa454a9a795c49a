//! The transport experiment's tables and notes, in the same words for the terminal and the page.

use eddyline_lab::results::table::Table as TextTable;
use eddyline_lab::results::text::wrapped;
use eddyline_lab::results::words::{amount, duration, significant};

use crate::transports::paper::Ceiling;
use crate::transports::results::{Cell, Consumer, Report, offered_text};

/// A title, the headings and the rows. The first `names` columns name a row, and the last is text.
pub struct Table<const N: usize> {
    pub title: &'static str,
    pub names: usize,
    pub headings: [&'static str; N],
    pub rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    fn to_text(&self) -> String {
        let (names, figures) = self.headings[..N - 1].split_at(self.names);
        let last = format!("<{}", self.headings[N - 1]);
        let mut table = TextTable::new(self.title, names, &[figures, &[&last]].concat());
        self.rows.iter().for_each(|row| table.row(row.clone()));
        table.to_string()
    }
}

pub fn text(report: &Report) -> String {
    let measured: String = measurements(report).iter().map(Table::to_text).collect();
    let notes: Vec<String> = notes(report).iter().map(|note| wrapped(note)).collect();
    format!("{measured}{}{}\n", beside_the_paper(report).to_text(), notes.join("\n"))
}

pub fn measurements(report: &Report) -> [Table<10>; 2] {
    let headings =
        ["consumers", "offered/s", "transport", "messages/s", "95% interval", "p50", "p99", "max", "lost", "note"];
    let table = |title, consumer| {
        let rows = report.results.iter().filter(|cell| cell.point.consumer == consumer).map(row).collect();
        Table { title, names: 3, headings, rows }
    };
    [
        table("Archivers: throughput, latency and loss", Consumer::Archiver),
        table("The sensor network, with its rules as the consumer", Consumer::Rules),
    ]
}

pub fn beside_the_paper(report: &Report) -> Table<6> {
    let row = |ceiling: Ceiling| {
        [
            ceiling.transport.into(),
            ceiling.consumers.to_string(),
            ceiling.paper_consumers.map(|count| count.to_string()).unwrap_or_default(),
            amount(ceiling.messages_per_second.round()),
            ceiling.paper_messages_per_second.map(amount).unwrap_or_default(),
            if ceiling.kept_up { "kept up with every rate" } else { "" }.into(),
        ]
    };
    Table {
        title: "Beside the paper: the consumers at which gains stop, and the most messages a second with three",
        names: 1,
        headings: ["transport", "consumers here", "in the paper", "messages/s here", "in the paper", "note"],
        rows: report.ceilings().into_iter().map(row).collect(),
    }
}

pub fn notes(report: &Report) -> Vec<String> {
    let fact = |name: &str| report.about.get(name).map_or("?", String::as_str);
    let sharers =
        if report.one_machine { "The feeder, the brokers and the consumers" } else { "The feeder and the consumers" };
    vec![
        format!(
            "{sharers} share one machine here, with {} cores. The paper gave each of its three parts a machine, so \
                 compare the shapes and not the sizes.",
            fact("cores")
        ),
        format!(
            "Trials for each cell: {}. Archivers get messages of {} for {}. Nothing is stored or acknowledged by a \
                 broker. Latency runs from when a message is due until its consumer is done with it; under overload it \
                 grows with the length of a trial.",
            fact("runs"),
            fact("payload"),
            fact("duration"),
        ),
    ]
}

fn row(cell: &Cell) -> [String; 10] {
    let shown = |figure: Option<f64>, show: fn(f64) -> String| figure.map(show).unwrap_or_default();
    let notes = [
        (cell.overloaded && cell.point.offered.is_some()).then_some("overloaded"),
        cell.rows_agree.map(|agree| if agree { "rows agree" } else { "rows differ" }),
        cell.error.as_deref(),
        (cell.trials.is_empty() && cell.error.is_none()).then_some("not run"),
    ];
    [
        cell.point.consumers.to_string(),
        offered_text(cell.point.offered),
        cell.transport.into(),
        shown(cell.messages_per_second, |rate| amount(if rate < 10.0 { rate } else { rate.round() })),
        cell.interval.map(|ends| ends.map(|end| amount(end.round())).join(" to ")).unwrap_or_default(),
        shown(cell.latency_p50_ns, duration),
        shown(cell.latency_p99_ns, duration),
        shown(cell.latency_max_ns, duration),
        match (cell.sent, cell.lost) {
            (0, _) => String::new(),
            (_, 0) => "0".into(),
            (sent, lost) => format!("{}%", significant(100.0 * lost as f64 / sent as f64)),
        },
        notes.into_iter().flatten().collect::<Vec<_>>().join("; "),
    ]
}
