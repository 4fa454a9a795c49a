//! What a window held when it reported, and what its open batch holds now.

use eddyline_lang::plan::Keep;

use crate::answer::Listing;
use crate::builder::{AnswerBuilder, Finding};
use crate::row::TracedRow;
use crate::trace::{WindowLog, is_endless};
use crate::words;

/// Some of a window's rows, and the stretch of time that they are from.
struct WindowRows<'a> {
    rows: Vec<&'a TracedRow>,
    bounds_us: (i64, i64),
}

impl<'a> WindowRows<'a> {
    /// From `start_us`, or else from its first row.
    fn new(rows: Vec<&'a TracedRow>, start_us: Option<i64>, end_us: i64) -> WindowRows<'a> {
        let first = rows.first().map(|row| row.stamp.time);
        WindowRows { bounds_us: (start_us.or(first).unwrap_or(end_us), end_us), rows }
    }

    /// The rows that a report is of.
    fn of(report: &TracedRow, window: &'a WindowLog) -> WindowRows<'a> {
        WindowRows::new(window.held(report), window.keep.start(report.stamp.time), report.stamp.time)
    }
}

impl<'a> AnswerBuilder<'a> {
    pub fn window(&self, stage: usize, window: &'a WindowLog) -> Option<Finding> {
        let mut finding = if window.is_sliding() { self.sliding(stage, window)? } else { self.batches(stage, window)? };
        let in_force = self.at_tap(stage + 1).map_or(Vec::new(), |report| window.in_force(report));
        if !in_force.is_empty() {
            let rows: Vec<String> = in_force.iter().map(|row| self.query.row_at(row.stamp)).collect();
            let which = if finding.waiting.is_some() { "the closed batch" } else { "it" };
            finding.report.summary +=
                &format!(" `time_avg` also counted {}, in force when {which} began.", rows.join(" and "));
            finding.report.listings.push(self.rows_of(stage, window, "in force", &in_force));
        }
        for sentence in self.models(stage, window) {
            finding.report.summary += &format!(" {sentence}");
        }
        Some(finding)
    }

    fn sliding(&self, stage: usize, window: &'a WindowLog) -> Option<Finding> {
        let report = self.at_tap(stage + 1)?;
        let (stamp, held, start_us) =
            (report.stamp, WindowRows::of(report, window), window.keep.start(report.stamp.time));
        let mut listing = self.rows_of(stage, window, "window", &held.rows);
        if is_endless(&window.keep) {
            listing.count = report.count;
        }
        let (at, count) = (self.query.at(stamp.time), words::count(listing.count, "row"));
        let from = start_us.map_or(String::new(), |us| format!(", from after {}", self.query.at(us)));
        let summary = match stamp.event_number() {
            Some(event) => format!("with event {event} at {at}, the window held {count}{from}"),
            None => format!("at {at} the window held {count}{from}"),
        };
        let mut finding = Finding::new("KEEP", Some(stamp), &summary);
        finding.report.bounds_us = Some(held.bounds_us).filter(|_| listing.count == held.rows.len() as u64);
        finding.report.listings = vec![listing];
        Some(finding)
    }

    fn batches(&self, stage: usize, window: &'a WindowLog) -> Option<Finding> {
        let report = self.at_tap(stage + 1);
        let closed = report.map(|report| WindowRows::of(report, window));
        let newest = self.at_tap(stage).filter(|_| self.row_number.is_none());
        let open = newest.and_then(|newest| self.open_batch(newest, window));
        let noun = if let Keep::Session(_) = window.keep { "session" } else { "batch" };
        let in_words = |batch: &WindowRows<'_>| {
            let (start, end) = batch.bounds_us;
            (self.query.at(start), self.query.at(end), words::count(batch.rows.len() as u64, "row"))
        };
        let was = closed.as_ref().map(|closed| {
            let (start, end, rows) = in_words(closed);
            let is_partial = matches!(window.keep, Keep::Rows(size) if (closed.rows.len() as u64) < size);
            // Where empty batches would all be judged alike, the engine reports only the first.
            let next_us = window.keep.calendar().map(|calendar| calendar.bounds(closed.bounds_us.1).1);
            let has_successors =
                self.row_number.is_none() && next_us.is_some_and(|us| us <= self.query.question.time_us);
            let why = match () {
                () if is_partial => ", since the data had ended",
                () if closed.rows.is_empty() && has_successors => ", as has every one since",
                () => "",
            };
            words::sentence(&format!("the {noun} from {start} closed at {end} with {rows}{why}"))
        });
        let waiting = open.as_ref().map(in_words).map(|(start, end, rows)| {
            words::sentence(&match window.keep {
                Keep::Rows(size) => format!("the open batch has {rows} of the {size} that close it"),
                Keep::Session(_) => {
                    format!("the session from {start} has {rows}, and closes at {end} unless another comes")
                }
                _ => format!("the batch from {start} has {rows}, and closes at {end}"),
            })
        });
        let between = newest.and_then(|newest| self.between_hops(newest, window));
        let sentences: Vec<&str> = [&was, &waiting, &between].into_iter().flatten().map(String::as_str).collect();
        sentences.first()?;
        let mut finding = Finding::new("KEEP", report.map(|report| report.stamp), "");
        finding.report.summary = sentences.join(" ");
        let closed_now = closed.as_ref().filter(|closed| closed.bounds_us.1 == self.query.question.time_us);
        finding.report.bounds_us = closed_now.or(open.as_ref()).or(closed.as_ref()).map(|batch| batch.bounds_us);
        for (state, batch) in [("closed", closed), ("open", open)] {
            let listing = batch.map(|batch| self.rows_of(stage, window, &format!("{state} {noun}"), &batch.rows));
            finding.report.listings.extend(listing);
        }
        Some(Finding { waiting, ..finding })
    }

    /// Hops that are shorter than their period leave gaps.
    fn between_hops(&self, newest: &TracedRow, window: &WindowLog) -> Option<String> {
        let (Keep::Hop { length, period }, filed) = (&window.keep, newest.stamp.batch_time()) else { return None };
        let is_between = filed < period.before(period.bounds(filed).1, *length);
        let row = self.query.row_at(newest.stamp);
        is_between.then(|| words::sentence(&format!("{row} came between two hops, and is in neither")))
    }

    /// The batch that the group's newest row is waiting in.
    fn open_batch(&self, newest: &TracedRow, window: &'a WindowLog) -> Option<WindowRows<'a>> {
        let now = self.query.question.time_us;
        let end = match &window.keep {
            Keep::Hop { period: calendar, .. } | Keep::Clock(calendar) => calendar.bounds(now).1,
            Keep::Session(gap) => newest.stamp.time + gap,
            _ => now,
        };
        let start = window.keep.start(end);
        let mut rows = window.held_with(newest);
        if let Keep::Hop { .. } = window.keep {
            // The rows of the last hop stay until the next one ends.
            rows.retain(|row| Some(row.stamp.batch_time()) >= start);
        }
        (!rows.is_empty()).then(|| WindowRows::new(rows, start, end))
    }

    fn rows_of(&self, stage: usize, window: &WindowLog, title: &str, rows: &[&TracedRow]) -> Listing {
        let info = self.query.debug_info;
        let is_key = |column: usize| window.key.contains(&column) && info.group.contains(&info.layouts[stage][column]);
        let entry = |row: &&TracedRow| self.query.entry(stage, row.stamp, &row.values, |column| !is_key(column));
        self.listing(title.into(), rows, entry)
    }
}
