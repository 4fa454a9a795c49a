//! Why an alert changed or did not: its condition, and a hold that is waiting, has completed or was broken.

use eddyline_lang::plan::Alert;
use eddyline_types::data::Stamp;

use super::clock::ClockForecast;
use crate::builder::{AnswerBuilder, Finding, because, parts};
use crate::words;

impl AnswerBuilder<'_> {
    /// Whether the `firing` row of this step repeats an earlier one.
    fn is_reminder(&self, alert: &Alert, stamp: Stamp) -> bool {
        alert.repeat_us.is_some() && stamp.is_deadline() && self.group.alert.reminded_us == Some(stamp.time)
    }

    pub fn alert(&self, stage: usize, alert: &Alert) -> Option<Finding> {
        let (row, written, state) = (self.at_tap(stage)?, self.query.written.alert.as_ref()?, &self.group.alert);
        if let Some(expired_us) = state.expired_us.filter(|&us| us >= row.stamp.time) {
            let summary = format!("the key expired at {}, which resolves its alert", self.query.at(expired_us));
            return Some(Finding::new("ALERT", Some(row.stamp), &summary));
        }
        // If the row as last judged changed the alert, the condition to show is the one that made the change.
        let change = self.at_tap(stage + 1).filter(|change| change.is_child_of(row));
        let reminder = change.filter(|change| change.is_firing() && self.is_reminder(alert, change.stamp));
        if let Some(reminder) = reminder.filter(|_| self.row_number.is_some()) {
            let (at, every) = (self.query.at(reminder.stamp.time), words::duration(alert.repeat_us?));
            let summary = format!("it was still firing at {at}, and repeats that every {every}");
            return Some(Finding::new("ALERT", Some(row.stamp), &summary));
        }
        let change = change.filter(|_| reminder.is_none());
        let clears = change.map_or(state.is_firing, |change| !change.is_firing());
        let hold = alert.awaited(clears);
        let hold_us = if hold.duration_column.is_some() { state.hold_us } else { hold.duration_us };
        let forecast = ClockForecast::of(self.query, alert, clears, row).filter(|_| change.is_none());
        let row = forecast.as_ref().map_or(row, |forecast| &forecast.now);
        let condition = &written.clear.as_ref().filter(|_| clears).unwrap_or(&written.raise).condition;
        let (spans, mut checks) = (parts(condition), self.query.checks(parts(condition), row));
        // The compiler records no term for a very large part, and the others alone would not give the condition's value.
        if checks.len() < spans.len() {
            checks = self.query.checks([condition.span], row);
        }
        let (reason, judged) = (because(&checks), self.query.at(row.stamp.time));
        let (verb, past) = if clears { ("resolve", "resolved") } else { ("fire", "fired") };
        let (hold, time) = (words::duration(hold_us), |us| self.query.at(us));

        let waiting = state.since_us.filter(|_| change.is_none());
        let turn = forecast.as_ref().and_then(|forecast| forecast.turn).filter(|&(turn_us, truth)| match waiting {
            Some(start) => !truth && turn_us <= start + hold_us,
            None => truth,
        });
        let (summary, bounds_us) = match (change, waiting, state.broken_us) {
            (Some(change), ..) if hold_us == 0 => (format!("it {past} at {}{reason}", time(change.stamp.time)), None),
            (Some(change), ..) => {
                let (start, end) = (change.stamp.time - hold_us, change.stamp.time);
                let (since, at) = (time(start), time(end));
                (format!("it {past} at {at}, after a hold of {hold} from {since}{reason}"), Some((start, end)))
            }
            (_, Some(start), _) => {
                let (since, at) = (time(start), time(start + hold_us));
                let will = if turn.is_some() { "would" } else { "will" };
                let left = words::duration(start + hold_us - self.query.question.time_us);
                let summary =
                    format!("a hold of {hold} began at {since}, and {will} {verb} it at {at}, in {left}{reason}");
                (summary, Some((start, start + hold_us)))
            }
            (.., Some((start, end))) => {
                let (since, at, lasted) = (time(start), time(end), words::duration(end - start));
                let broke = format!("The last hold began at {since} and broke at {at}, after {lasted} of {hold}");
                (format!("it was judged at {judged}{reason}. {broke}"), Some((start, end)))
            }
            _ => (format!("it was judged at {judged}{reason}"), None),
        };
        let is_null = row.values[alert.awaited(clears).column].as_bool().is_none();
        let summary = if is_null { summary + ". Null changes nothing" } else { summary };
        let summary = match turn {
            Some((us, true)) => {
                format!("{summary}. As things stand, the clock meets the condition at {}", time(us))
            }
            Some((us, false)) => {
                format!("{summary}. As things stand, the clock breaks the hold at {}", time(us))
            }
            None => summary,
        };
        Some(
            Finding::new("ALERT", Some(row.stamp), &summary)
                .with(checks)
                .over(bounds_us, waiting.is_some() || turn.is_some()),
        )
    }
}
