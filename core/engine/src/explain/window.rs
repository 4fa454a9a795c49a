//! What a window held when it reported, and what its open batch holds now.

use eddyline_lang::plan::Keep;

use super::answer::Listing;
use super::case::{Case, Finding};
use super::contents::{Contents, is_endless};
use super::sight::Sight;
use super::words;

/// Some of a window's rows, and the stretch of time that they are from.
struct Stretch<'a> {
    rows: Vec<&'a Sight>,
    bounds_us: (i64, i64),
}

impl<'a> Stretch<'a> {
    /// From `start_us`, or else from its first row.
    fn new(rows: Vec<&'a Sight>, start_us: Option<i64>, end_us: i64) -> Stretch<'a> {
        let first = rows.first().map(|row| row.stamp.time);
        Stretch { bounds_us: (start_us.or(first).unwrap_or(end_us), end_us), rows }
    }
}

impl<'a> Case<'a> {
    pub fn window(&self, step: usize, contents: &'a Contents) -> Option<Finding> {
        let is_sliding = matches!(contents.keep, Keep::Sliding(_));
        let mut finding = if is_sliding { self.sliding(step, contents)? } else { self.batches(step, contents)? };
        let in_force: Vec<&Sight> =
            self.sight(step + 1).iter().flat_map(|report| &report.in_force).map(|row| &**row).collect();
        if !in_force.is_empty() {
            let rows: Vec<String> = in_force.iter().map(|row| self.of.row_at(row.stamp)).collect();
            let which = if finding.waiting.is_some() { "the closed batch" } else { "it" };
            finding.step.summary +=
                &format!(" `time_avg` also counted {}, in force when {which} began.", rows.join(" and "));
            finding.step.listings.push(self.rows_of(step, contents, "in force", &in_force));
        }
        Some(finding)
    }

    fn sliding(&self, step: usize, contents: &'a Contents) -> Option<Finding> {
        let report = self.sight(step + 1)?;
        let (stamp, rows) = (report.stamp, contents.reported(self.id, report));
        let start_us = contents.keep.start(stamp.time);
        let held = Stretch::new(rows, start_us, stamp.time);
        let mut listing = self.rows_of(step, contents, "window", &held.rows);
        if is_endless(&contents.keep) {
            listing.count = report.count;
        }
        let (at, count) = (self.of.at(stamp.time), words::count(listing.count, "row"));
        let from = start_us.map_or(String::new(), |us| format!(", from after {}", self.of.at(us)));
        let summary = match stamp.event_number() {
            Some(event) => format!("with event {event} at {at}, the window held {count}{from}"),
            None => format!("at {at} the window held {count}{from}"),
        };
        let mut finding = Finding::new("KEEP", Some(stamp), &summary);
        finding.step.bounds_us = Some(held.bounds_us).filter(|_| listing.count == held.rows.len() as u64);
        finding.step.listings = vec![listing];
        Some(finding)
    }

    fn batches(&self, step: usize, contents: &'a Contents) -> Option<Finding> {
        let report = self.sight(step + 1);
        let closed = report.map(|report| self.closed_batch(report, contents));
        let newest = self.sight(step).filter(|_| self.row.is_none());
        let open = newest.and_then(|newest| self.open_batch(newest, contents));
        let noun = if let Keep::Session(_) = contents.keep { "session" } else { "batch" };
        let told = |batch: &Stretch<'_>| {
            (self.of.at(batch.bounds_us.0), self.of.at(batch.bounds_us.1), words::count(batch.rows.len() as u64, "row"))
        };
        let was = closed.as_ref().map(|closed| {
            let (start, end, rows) = told(closed);
            let is_partial = matches!(contents.keep, Keep::Rows(size) if (closed.rows.len() as u64) < size);
            // Where empty batches would all be judged alike, the engine reports only the first.
            let next_us = contents.keep.calendar().map(|calendar| calendar.bounds(closed.bounds_us.1).1);
            let has_successors = self.row.is_none() && next_us.is_some_and(|us| us <= self.of.question.time_us);
            let why = match () {
                () if is_partial => ", since the data had ended",
                () if closed.rows.is_empty() && has_successors => ", as has every one since",
                () => "",
            };
            words::sentence(&format!("the {noun} from {start} closed at {end} with {rows}{why}"))
        });
        let waiting = open.as_ref().map(told).map(|(start, end, rows)| {
            words::sentence(&match contents.keep {
                Keep::Rows(size) => format!("the open batch has {rows} of the {size} that close it"),
                Keep::Session(_) => {
                    format!("the session from {start} has {rows}, and closes at {end} unless another comes")
                }
                _ => format!("the batch from {start} has {rows}, and closes at {end}"),
            })
        });
        let between = newest.and_then(|newest| self.between_hops(newest, contents));
        let sentences: Vec<&str> = [&was, &waiting, &between].into_iter().flatten().map(String::as_str).collect();
        sentences.first()?;
        let mut finding = Finding::new("KEEP", report.map(|report| report.stamp), "");
        finding.step.summary = sentences.join(" ");
        let closed_now = closed.as_ref().filter(|closed| closed.bounds_us.1 == self.of.question.time_us);
        finding.step.bounds_us = closed_now.or(open.as_ref()).or(closed.as_ref()).map(|batch| batch.bounds_us);
        for (state, batch) in [("closed", closed), ("open", open)] {
            finding
                .step
                .listings
                .extend(batch.map(|batch| self.rows_of(step, contents, &format!("{state} {noun}"), &batch.rows)));
        }
        Some(Finding { waiting, ..finding })
    }

    /// Hops that are shorter than their period leave gaps.
    fn between_hops(&self, newest: &Sight, contents: &Contents) -> Option<String> {
        let (Keep::Hop { length, period }, filed) = (&contents.keep, newest.stamp.batch_time()) else { return None };
        let is_between = filed < period.before(period.bounds(filed).1, *length);
        let row = self.of.row_at(newest.stamp);
        is_between.then(|| words::sentence(&format!("{row} came between two hops, and is in neither")))
    }

    fn closed_batch(&self, report: &'a Sight, contents: &'a Contents) -> Stretch<'a> {
        let end = report.stamp.time;
        Stretch::new(contents.reported(self.id, report), contents.keep.start(end), end)
    }

    /// The batch that the group's newest row is waiting in.
    fn open_batch(&self, newest: &Sight, contents: &'a Contents) -> Option<Stretch<'a>> {
        let now = self.of.question.time_us;
        let end = match &contents.keep {
            Keep::Hop { period: calendar, .. } | Keep::Clock(calendar) => calendar.bounds(now).1,
            Keep::Session(gap) => newest.stamp.time + gap,
            _ => now,
        };
        let start = contents.keep.start(end);
        let rows = match start {
            Some(start) if !contents.has_batches() => contents.filed_since(self.id, start),
            _ => contents.open_with(newest),
        };
        (!rows.is_empty()).then(|| Stretch::new(rows, start, end))
    }

    fn rows_of(&self, step: usize, contents: &Contents, title: &str, rows: &[&Sight]) -> Listing {
        let is_key = |column: usize| {
            contents.key.contains(&column)
                && self.of.debug_info.group.contains(&self.of.debug_info.layouts[step][column])
        };
        let entry = |row: &&Sight| self.of.entry(step, row.stamp, &row.row, |column| !is_key(column));
        self.listing(title.into(), rows, entry)
    }
}
