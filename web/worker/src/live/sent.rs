//! The rows that receivers were sent, in that order, and how they correct one another.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use eddyline_core::{Correction, Output};
use eddyline_driver::{Command, Report};
use eddyline_formats::RunIds;
use eddyline_types::wording::counted;
use xxhash_rust::xxh3::xxh3_64;

use crate::events::{Fields, json};
use crate::rows::{Rows, Stream};

/// What is known of a sent row beside its fields.
pub struct Delivery {
    pub sent_us: i64,
    pub correction: Option<Correction>,
    /// The position of the row that has replaced or withdrawn it.
    pub corrected_by: Option<u32>,
}

#[derive(Default)]
pub struct Sent {
    /// A row's position is one less than its number. Their times do not ascend.
    pub rows: Rows,
    pub deliveries: Vec<Delivery>,
    /// The positions of the corrections.
    pub corrections: Vec<u32>,
    /// The present, on the events' axis of time: the newest event and the time since, but never past the wall clock.
    pub now_us: Option<i64>,
    /// The time of the latest row.
    pub latest_us: Option<i64>,
    pub late_events: u64,
    rejected: u64,
    last_trouble: Option<String>,
    /// As on the command line, rows are printed with ids from the first correction on.
    marked_from: Option<usize>,
    /// The positions of the rows with each [`content`].
    alike: HashMap<u64, Vec<u32>>,
    /// The alerts of each stream, once corrected.
    alerts: OnceCell<Vec<Stream>>,
}

/// A hash of what a row says. Its members are left out, since each engine numbers events in its own order.
pub fn content(rows: &Rows, position: usize) -> u64 {
    let mut fields = rows.printed(position);
    fields.retain(|(name, _)| name != "_members");
    xxh3_64(json(fields).as_bytes())
}

impl Sent {
    pub fn new(start_us: Option<i64>) -> Sent {
        Sent { now_us: start_us, ..Sent::default() }
    }

    /// Moves the present on to when a command is run.
    pub fn pass_time(&mut self, command: &Command<'_>) {
        let real = if let Command::Arrive(arrivals) = command { arrivals.tick.real.as_ref() } else { None };
        let mut now_us = self.now_us.max(command.newest_us());
        if let Some(real) = real.filter(|real| real.runs_on) {
            // A wall clock within the history of the events is taken to be on their axis.
            let is_near = |us: i64| real.wall_us.saturating_sub(us) < eddyline_driver::Retention::default().age_us;
            let run_on = |us: i64| if is_near(us) { real.wall_us } else { us.saturating_add(real.elapsed_us) };
            now_us = self.now_us.map(run_on).max(now_us).map(|us| us.min(real.wall_us));
        }
        self.now_us = self.now_us.max(now_us);
    }

    pub fn add(&mut self, output: &Output) {
        if output.has_corrections() {
            self.marked_from.get_or_insert(self.deliveries.len());
        }
        for row in output.rows() {
            let (position, correction) = (self.deliveries.len() as u32, row.correction());
            self.rows.push(row);
            self.deliveries.push(Delivery {
                sent_us: self.now_us.unwrap_or(row.time()),
                correction,
                corrected_by: None,
            });
            self.corrections.extend(correction.map(|_| position));
            if let Some(earlier) = self.corrected(position) {
                self.deliveries[earlier as usize].corrected_by = Some(position);
            }
            if !self.is_withdrawal(position) {
                self.alike.entry(content(&self.rows, position as usize)).or_default().push(position);
                self.latest_us = self.latest_us.max(Some(row.time()));
            }
            if row.alert().is_some() {
                self.alerts.take();
            }
        }
    }

    pub fn note(&mut self, report: &Report) {
        self.late_events += report.late;
        self.rejected += report.rejected.len() as u64;
        self.last_trouble = report.troubles.last().map(|trouble| trouble.message.clone()).or(self.last_trouble.take());
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let rejected = (self.rejected > 0).then(|| {
            let events = counted(self.rejected, "event");
            format!("the run leaves out {events} older than the history")
        });
        let trouble = self.last_trouble.as_ref().map(|message| format!("a query has started afresh: {message}"));
        rejected.into_iter().chain(trouble)
    }

    /// The position of the row that this one replaces or withdraws.
    pub fn corrected(&self, position: u32) -> Option<u32> {
        match self.deliveries[position as usize].correction? {
            Correction::Replaces(number) | Correction::Withdraws(number) => {
                u32::try_from(number).ok()?.checked_sub(1).filter(|earlier| *earlier < position)
            }
            _ => None,
        }
    }

    pub fn is_withdrawal(&self, position: u32) -> bool {
        matches!(self.deliveries[position as usize].correction, Some(Correction::Withdraws(_)))
    }

    /// Whether a row is among those that remain once the corrections are applied.
    pub fn stands(&self, position: u32) -> bool {
        self.deliveries[position as usize].corrected_by.is_none() && !self.is_withdrawal(position)
    }

    /// The last row that was sent with the content of one of the sorted events' rows.
    pub fn find(&self, sorted: &Rows, position: u32) -> Option<u32> {
        self.alike.get(&content(sorted, position as usize))?.last().copied()
    }

    /// The streams with the periods in which receivers had an alert firing, once corrected.
    pub fn alerts(&self) -> &[Stream] {
        let corrected = |stream: &Stream| {
            let row = |position: u32| &self.rows.all[position as usize];
            let standing = stream.positions.iter().filter(|&&it| row(it).alert.is_some() && self.stands(it));
            let in_order: BTreeSet<(i64, u32)> = standing.map(|&it| (row(it).time_us, it)).collect();
            let mut corrected = Stream::named(&stream.name);
            in_order.into_iter().for_each(|(time_us, position)| corrected.note_alert(time_us, row(position).alert));
            corrected
        };
        self.alerts.get_or_init(|| self.rows.streams.iter().map(corrected).collect())
    }

    /// A row as the command line prints it.
    pub fn printed(&self, position: usize) -> Fields {
        let fields = self.rows.printed(position);
        if self.marked_from.is_none_or(|first| position < first) {
            return fields;
        }
        RunIds::new(0).marks(position as u64 + 1, self.deliveries[position].correction).with_fields(fields.into_iter())
    }
}
