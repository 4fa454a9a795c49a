//! What answers claim of an alert: which groups fire, the condition's values, the holds, and what the clock will do.

use eddyline_core::Value;
use eddyline_explain::{Answer, ClauseReport, Focus, Outcome};

use super::clauses::{Claim, Said, bears_out, has_key, said, tells_time};
use super::probe::{Query, Seen, Witness, at_clock};
use super::{Checked, ensure};
use crate::harness::SECOND;

/// Every group that is firing has an answer that says so, before those of the others.
pub fn check_firing(witness: &Witness<'_>, query: &Query, answers: &[&Answer]) -> Checked {
    if query.alert.is_empty() || query.key().is_none() {
        return Ok(());
    }
    let changes = witness.rows(&query.unpaced(), &[])?;
    let last = |key: &[Value]| changes.iter().rfind(|change| change.key == key);
    for answer in answers.iter().filter(|answer| answer.key.len() == query.key().map_or(0, |key| key.len())) {
        let since = changes.iter().rfind(|change| has_key(change, answer)).filter(|change| change.is_firing);
        ensure!(answer.is_firing == since.is_some(), "the last change of {:?} is {since:?}", answer.key);
        let says_so = since.is_some_and(|since| tells_time(&answer.verdict, "firing since ", since.time_us));
        ensure!(answer.row.is_some() || says_so == since.is_some(), "{:?} is firing since {since:?}", answer.key);
    }
    if !matches!(witness.question.focus, Focus::Row { .. }) {
        for change in changes.iter().filter(|change| last(&change.key).is_some_and(|last| last.is_firing)) {
            ensure!(answers.iter().any(|answer| has_key(change, answer)), "it hides {:?}, which is firing", change.key);
        }
    }
    let is_ordered = witness.question.focus != Focus::Instant || answers.is_sorted_by_key(|answer| !answer.is_firing);
    ensure!(is_ordered, "a group that is firing comes after one that is not");
    Ok(())
}

impl Claim<'_> {
    fn reads_clock(&self) -> bool {
        at_clock(&self.query.alert, 0) != self.query.alert
    }

    /// Whether the alert had a row, at some step of this instant, of which all this is so with the clock at that time.
    fn was(&self, said: &Said, time_us: i64) -> Result<bool, String> {
        let exprs: Vec<String> = said.iter().map(|(expr, _)| at_clock(expr, time_us)).collect();
        let rows = self.rows(&self.query.judged(), &exprs)?;
        let held = rows.iter().filter(|_| self.reads_clock()).rfind(|row| row.time_us < time_us);
        // With `ON`, the rows are those of every key.
        let is_there = |row: &&Seen| row.time_us == time_us || self.query.key().is_none();
        Ok(rows.iter().filter(is_there).chain(held).any(|row| bears_out(row, said)))
    }

    pub fn alert(&self, step: &ClauseReport) -> Checked {
        let summary = &step.summary;
        let has_changed = summary.starts_with("It fired") || summary.starts_with("It resolved");
        let clears = if has_changed { summary.starts_with("It resolved") } else { self.answer.is_firing };
        let condition = self.query.conditions()[usize::from(clears)].clone();
        let mut said = said(summary, &step.checks);
        ensure!(summary.contains('`'), "it names no condition");
        said.push((format!("({condition}) IS NULL"), summary.contains("Null changes nothing").into()));
        if self.reads_clock() {
            ensure!(self.was(&said, step.time_us.unwrap_or_default())?, "it says {said:?}");
        } else {
            self.has_row(step, &self.query.judged(), &said, true)?;
        }
        if self.query.key().is_none() {
            return Ok(());
        }

        let is = |truth: bool| vec![(condition.clone(), truth.into())];
        if let Some((start_us, end_us)) = step.bounds_us {
            ensure!(self.was(&is(true), start_us)?, "no hold can begin at {start_us}");
            ensure!(!summary.contains("broke") || self.was(&is(false), end_us)?, "nothing broke the hold then");
            for time_us in (start_us + SECOND..end_us.min(self.witness.question.time_us)).step_by(SECOND as usize) {
                // The clock is not asked about a row that another replaces at that very instant.
                let has_row = self.reads_clock()
                    && self.rows(&self.query.judged(), &[])?.iter().any(|row| row.time_us == time_us);
                ensure!(has_row || !self.was(&is(false), time_us)?, "the hold broke at {time_us}");
            }
        }
        let changes = self.rows(&self.query.unpaced(), &[])?;
        if has_changed {
            let is_it = |change: &Seen| change.is_firing != clears && tells_time(summary, "ed at ", change.time_us);
            let candidates =
                if self.answer.row.is_some() { &changes[..] } else { &changes[changes.len().max(1) - 1..] };
            ensure!(candidates.iter().any(is_it), "its changes are {changes:?}");
            return Ok(());
        }
        self.foresight(step, &changes, clears)
    }

    /// While no other row is judged, the alert changes when it is said to, and not otherwise.
    fn foresight(&self, step: &ClauseReport, changes: &[Seen], clears: bool) -> Checked {
        let (summary, now) = (&step.summary, self.witness.question.time_us);
        let is_holding = summary.starts_with("A hold");
        ensure!(!is_holding || self.answer.outcome == Outcome::Waiting, "it is not waiting for its hold");
        // A partial batch is judged only if the data does end here.
        if now == self.witness.end_us() && self.witness.run.rules.text().contains(" ROWS") {
            return Ok(());
        }
        let later = Witness { ahead_us: Some(now + 10 * SECOND), ..*self.witness };
        let later = Claim { witness: &later, ..*self };
        let judged = self.rows(&self.query.judged(), &[])?.len();
        let next_row = later.rows(&self.query.judged(), &[])?.get(judged).map_or(now + 10 * SECOND, |row| row.time_us);
        let next = later.rows(&self.query.unpaced(), &[])?.get(changes.len()).map(|change| change.time_us);
        let next = next.filter(|&time_us| time_us < next_row);

        // The clock is foretold only as of the time, and only without a subquery.
        let is_foretold = !self.reads_clock() || (step.time_us == Some(now) && !self.query.alert.contains("SELECT"));
        let hold =
            self.query.alert.split(" CLEAR WHEN ").nth(usize::from(clears)).and_then(|it| it.split_once(" FOR "));
        let hold_us = hold.and_then(|(_, length)| length.split(' ').next()?.parse::<i64>().ok()).unwrap_or(0) * SECOND;
        match step.bounds_us.filter(|_| summary.contains("and will")) {
            _ if !is_foretold => {}
            Some((_, due_us)) => {
                ensure!(
                    due_us > now && next == Some(due_us).filter(|&due| due < next_row),
                    "it next changes at {next:?}"
                );
            }
            None if is_holding => ensure!(next != step.bounds_us.map(|(_, due)| due), "the clock does not break it"),
            None if summary.contains("meets the condition") => {
                // A hold may break, and a later one complete.
                let is_it = |time_us: i64| hold_us > 0 || tells_time(summary, "condition at ", time_us);
                ensure!(next.is_none_or(is_it), "it next changes at {next:?}");
            }
            None => ensure!(next.is_none(), "it changes at {next:?}"),
        }
        Ok(())
    }
}
