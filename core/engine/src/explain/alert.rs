//! Why an alert changed or did not: its condition, and a hold that is waiting, has completed or was broken.

use eddyline_lang::plan::Alert;
use eddyline_types::data;

use super::case::{Case, Finding, because, parts};
use super::clock::Outlook;
use super::sight::Sight;
use super::words;

/// A group's alert, as its rows in and out show it.
#[derive(Default)]
pub(super) struct AlertState {
    pub is_firing: bool,
    /// When the hold that is waiting began.
    pub since_us: Option<i64>,
    /// The last hold that was broken since it changed.
    broken_us: Option<(i64, i64)>,
}

impl AlertState {
    pub fn judge(&mut self, alert: &Alert, judged: &Sight) {
        let time_us = judged.stamp.time;
        match judged.row[alert.awaited(self.is_firing).column].as_bool() {
            Some(true) => _ = self.since_us.get_or_insert(time_us),
            Some(false) => self.broken_us = self.since_us.take().map(|since| (since, time_us)).or(self.broken_us),
            None => {}
        }
    }

    pub fn change(&mut self) {
        *self = AlertState { is_firing: !self.is_firing, ..AlertState::default() };
    }
}

/// Whether a row that has been through an alert says `firing`.
pub(super) fn is_firing(change: &Sight) -> bool {
    change.row.last().and_then(|state| state.as_str()) == Some(data::Alert::Firing.as_str())
}

impl Case<'_> {
    pub fn alert(&self, step: usize, alert: &Alert) -> Option<Finding> {
        let (sight, written, state) = (self.sight(step)?, self.of.written.alert.as_ref()?, &self.group.alert);
        // A change with no judging after it is still the newest news. It is told by the condition that made it.
        let change = self.sight(step + 1).filter(|change| change.is_child_of(sight));
        let clears = change.map_or(state.is_firing, |change| !is_firing(change));
        let hold_us = alert.awaited(clears).duration_us;
        let outlook = Outlook::of(self.of, alert, clears, sight).filter(|_| change.is_none());
        let sight = outlook.as_ref().map_or(sight, |outlook| &outlook.now);
        let condition = &written.clear.as_ref().filter(|_| clears).unwrap_or(&written.raise).condition;
        let (spans, mut checks) = (parts(condition), self.of.checks(parts(condition), sight));
        // A part can be too large to keep, and the others alone would not give the condition's value.
        if checks.len() < spans.len() {
            checks = self.of.checks([condition.span], sight);
        }
        let (reason, judged) = (because(&checks), self.of.at(sight.stamp.time));
        let (verb, past) = if clears { ("resolve", "resolved") } else { ("fire", "fired") };
        let hold = words::duration(hold_us);

        let waiting = state.since_us.filter(|_| change.is_none());
        let turn = outlook.as_ref().and_then(|outlook| outlook.turn).filter(|&(turn_us, truth)| match waiting {
            Some(start) => !truth && turn_us <= start + hold_us,
            None => truth,
        });
        let (summary, bounds_us) = match (change, waiting, state.broken_us) {
            (Some(change), ..) if hold_us == 0 => {
                (format!("it {past} at {}{reason}", self.of.at(change.stamp.time)), None)
            }
            (Some(change), ..) => {
                let (start, end) = (change.stamp.time - hold_us, change.stamp.time);
                let (since, at) = (self.of.at(start), self.of.at(end));
                (format!("it {past} at {at}, after a hold of {hold} from {since}{reason}"), Some((start, end)))
            }
            (_, Some(start), _) => {
                let (since, at) = (self.of.at(start), self.of.at(start + hold_us));
                let will = if turn.is_some() { "would" } else { "will" };
                let left = words::duration(start + hold_us - self.of.question.time_us);
                let summary =
                    format!("a hold of {hold} began at {since}, and {will} {verb} it at {at}, in {left}{reason}");
                (summary, Some((start, start + hold_us)))
            }
            (.., Some((start, end))) => {
                let (since, at, lasted) = (self.of.at(start), self.of.at(end), words::duration(end - start));
                let broke = format!("The last hold began at {since} and broke at {at}, after {lasted} of {hold}");
                (format!("it was judged at {judged}{reason}. {broke}"), Some((start, end)))
            }
            _ => (format!("it was judged at {judged}{reason}"), None),
        };
        let is_null = sight.row[alert.awaited(clears).column].as_bool().is_none();
        let summary = if is_null { summary + ". Null changes nothing" } else { summary };
        let summary = match turn {
            Some((us, true)) => {
                format!("{summary}. As things stand, the clock meets the condition at {}", self.of.at(us))
            }
            Some((us, false)) => format!("{summary}. As things stand, the clock breaks the hold at {}", self.of.at(us)),
            None => summary,
        };
        let mut finding = Finding::new("ALERT", Some(sight.stamp), &summary).with(checks);
        finding.waiting = (waiting.is_some() || turn.is_some()).then(|| finding.step.summary.clone());
        finding.step.bounds_us = bounds_us;
        Some(finding)
    }
}
