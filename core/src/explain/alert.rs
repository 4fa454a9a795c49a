//! Why an alert changed or did not: its condition, and a hold that is waiting, has completed or was broken.

use super::case::{Case, Finding, because, parts};
use super::words;
use crate::data;
use crate::plan::Alert;

/// For the condition that raises an alert and the one that clears it, the stretches in which it was true.
#[derive(Default)]
pub(super) struct Streaks([Streak; 2]);

#[derive(Default)]
struct Streak {
    since: Option<i64>,
    /// The last one that has ended.
    ended: Option<(i64, i64)>,
}

impl Streaks {
    pub fn judge(&mut self, truths: [Option<bool>; 2], time_us: i64) {
        for (streak, truth) in self.0.iter_mut().zip(truths) {
            match truth {
                Some(true) => _ = streak.since.get_or_insert(time_us),
                Some(false) => streak.ended = streak.since.take().map(|since| (since, time_us)).or(streak.ended),
                None => {}
            }
        }
    }
}

impl Case<'_> {
    /// Whether the alert of this step is firing, and since when it has been so or not.
    pub fn alert_state(&self, step: usize) -> (bool, Option<i64>) {
        let change = self.sight(step + 1);
        let state = change.and_then(|change| change.row.last()?.as_str());
        (state == Some(data::Alert::Firing.as_str()), change.map(|change| change.stamp.time))
    }

    pub fn alert(&self, step: usize, alert: &Alert) -> Option<Finding> {
        let (sight, written) = (self.sight(step)?, self.of.written.alert.as_ref()?);
        let (firing, changed_us) = self.alert_state(step);
        // A change with no judging after it is still the newest news. It is told by the condition that made it.
        let change = self.sight(step + 1).filter(|change| change.stamp >= sight.stamp);
        let clears = firing != change.is_some();
        let hold_us = if clears { alert.clear.duration_us.0 } else { alert.raise.duration_us.0 };
        let condition = written.clear.as_ref().filter(|_| clears).unwrap_or(&written.raise);
        let checks = self.of.checks(parts(&condition.condition), step, sight);
        let (reason, judged) = (because(&checks), self.of.at(sight.stamp.time));
        let (verb, past) = if clears { ("resolve", "resolved") } else { ("fire", "fired") };
        let hold = words::duration(hold_us);

        let due = self.of.chain[step].0.hold_due(self.key).filter(|_| self.group.frozen.is_none());
        let broken = self.group.streaks.0[usize::from(clears)].ended;
        let broken = broken.filter(|&(since, end)| end - since <= hold_us && hold_us > 0 && changed_us <= Some(since));
        let (summary, bounds_us) = match (change, due, broken) {
            (Some(change), ..) if hold_us == 0 => {
                (format!("it {past} at {}{reason}", self.of.at(change.stamp.time)), None)
            }
            (Some(change), ..) => {
                let (start, end) = (change.stamp.time - hold_us, change.stamp.time);
                let (since, at) = (self.of.at(start), self.of.at(end));
                (format!("it {past} at {at}, after a hold of {hold} from {since}{reason}"), Some((start, end)))
            }
            (_, Some(due), _) => {
                let start = due.time - hold_us;
                let (since, at) = (self.of.at(start), self.of.at(due.time));
                let left = words::duration(due.time - self.of.question.time_us);
                let summary =
                    format!("a hold of {hold} began at {since}, and will {verb} it at {at}, in {left}{reason}");
                (summary, Some((start, due.time)))
            }
            (.., Some((start, end))) => {
                let (since, at, lasted) = (self.of.at(start), self.of.at(end), words::duration(end - start));
                let broke = format!("The last hold began at {since} and broke at {at}, after {lasted} of {hold}");
                (format!("it was judged at {judged}{reason}. {broke}"), Some((start, end)))
            }
            _ => (format!("it was judged at {judged}{reason}"), None),
        };
        let is_null =
            checks.iter().any(|check| check.value.is_none()) && checks.iter().all(|check| check.value != Some(false));
        let summary = if is_null { summary + ". Null changes nothing" } else { summary };
        let mut finding = Finding::new("ALERT", &summary);
        finding.waiting = due.map(|_| finding.step.summary.clone());
        (finding.step.bounds_us, finding.step.checks) = (bounds_us, checks);
        Some(finding)
    }
}
