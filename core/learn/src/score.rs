//! How the alarms of a run compare with the incidents.

use std::fmt;
use std::ops::Range;

use eddyline_types::wording::counted;
use serde::{Deserialize, Serialize};

use crate::numbers::{brief_duration, ratio};
use crate::timeline::Incidents;
use crate::{Alarms, History, Label};

/// What rules caught and missed. It displays as a sentence.
///
/// An incident is **caught** if an alarm of its key is on at any instant from its start to its end. An alarm is **false**
/// if it catches none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// For each incident, in order, the time from its start until it was caught, or `None` if it was missed.
    pub delays_us: Vec<Option<i64>>,
    /// The false alarms, in order. One that never resolves ends with the events.
    pub false_alarms: Vec<Label>,
    /// The same comparison, event by event.
    pub events: EventCounts,
}

/// Events, by whether they are part of an incident and whether an alarm of their key is on once their instant is over.
///
/// An event at the very end of a label is not counted, nor is one that a label column leaves open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EventCounts {
    /// In an incident, with an alarm.
    pub true_positives: u64,
    /// In no incident, with an alarm.
    pub false_positives: u64,
    /// In an incident, with no alarm.
    pub false_negatives: u64,
    /// In no incident, with no alarm.
    pub true_negatives: u64,
}

impl EventCounts {
    /// The share of events that the rules get right.
    pub fn accuracy(&self) -> f64 {
        let (right, wrong) = (self.true_positives + self.true_negatives, self.false_positives + self.false_negatives);
        ratio(right as f64, (right + wrong) as f64)
    }

    /// The harmonic mean of precision and recall over events.
    pub fn f1(&self) -> f64 {
        f1(self.true_positives, self.false_positives + self.false_negatives)
    }
}

fn f1(hits: u64, mistakes: u64) -> f64 {
    ratio(2.0 * hits as f64, (2 * hits + mistakes) as f64)
}

impl Score {
    /// The number of incidents that were caught.
    pub fn caught(&self) -> usize {
        self.delays_us.iter().flatten().count()
    }

    /// The harmonic mean of precision and recall over incidents: twice those caught, over that plus those missed and the
    /// false alarms.
    pub fn f1(&self) -> f64 {
        f1(self.caught() as u64, (self.delays_us.len() - self.caught() + self.false_alarms.len()) as u64)
    }

    /// The median delay of the incidents that were caught: of two in the middle, the greater.
    pub fn median_delay_us(&self) -> Option<i64> {
        let mut delays: Vec<i64> = self.delays_us.iter().flatten().copied().collect();
        delays.sort_unstable();
        delays.get(delays.len() / 2).copied()
    }

    /// [`Score::median_delay_us`] for people, such as `4.5 min`.
    #[doc(hidden)]
    pub fn delay_text(&self) -> String {
        self.median_delay_us().map_or("-".into(), brief_duration)
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (incidents, false_alarms) = (self.delays_us.len() as u64, self.false_alarms.len() as u64);
        write!(f, "caught {} of {}", self.caught(), counted(incidents, "incident"))?;
        write!(f, " with {} (F1 {:.2})", counted(false_alarms, "false alarm"), self.f1())?;
        if self.caught() > 0 {
            write!(f, ", median delay {}", self.delay_text())?;
        }
        write!(f, "; right on {:.1}% of events", 100.0 * self.events.accuracy())?;
        if self.events.true_positives + self.events.false_negatives > 0 {
            write!(f, " (F1 {:.2})", self.events.f1())?;
        }
        Ok(())
    }
}

impl History {
    /// Compares the alarms of a run over these events with [`History::incidents`].
    pub fn score(&self, alarms: &Alarms) -> Score {
        self.score_within(&alarms.list, &(i64::MIN..i64::MAX))
    }

    /// The scores before and from the start of the held-out stretch.
    pub(crate) fn scores_around(&self, alarms: &[Label], held_out_from_us: Option<i64>) -> (Score, Option<Score>) {
        let training = self.score_within(alarms, &(i64::MIN..held_out_from_us.unwrap_or(i64::MAX)));
        (training, held_out_from_us.map(|from_us| self.score_within(alarms, &(from_us..i64::MAX))))
    }

    /// The score of the incidents and false alarms that start within a stretch of time, and of its events.
    pub(crate) fn score_within(&self, alarms: &[Label], within: &Range<i64>) -> Score {
        let (index, end_us) = (Incidents::new(&self.incidents, &self.keys), self.span().end - 1);
        let (mut delays_us, mut false_alarms) = (vec![None; self.incidents.len()], Vec::new());
        for alarm in alarms {
            let mut is_false = true;
            index.touched(self.keys.id(alarm.key.as_deref()), alarm.start_us, alarm.end_us, |incident| {
                delays_us[incident].get_or_insert((alarm.start_us - self.incidents[incident].start_us).max(0));
                is_false = false;
            });
            if is_false && within.contains(&alarm.start_us) {
                false_alarms.push(Label { end_us: alarm.end_us.min(end_us).max(alarm.start_us), ..alarm.clone() });
            }
        }
        let mut starts = self.incidents.iter().map(|incident| incident.start_us);
        delays_us.retain(|_| starts.next().is_some_and(|start_us| within.contains(&start_us)));
        Score { delays_us, false_alarms, events: self.count_events(alarms, within) }
    }

    fn count_events(&self, alarms: &[Label], within: &Range<i64>) -> EventCounts {
        // How long the alarms so far last for each key, and in the last place for all keys.
        let all = self.keys.names.len();
        let mut on_until = vec![i64::MIN; all + 1];
        let (mut counts, mut to_come) = (EventCounts::default(), alarms.iter().peekable());
        for ((&time_us, &key), mark) in self.events.times().iter().zip(&self.keys.of_event).zip(self.marks.iter()) {
            while let Some(alarm) = to_come.next_if(|alarm| alarm.start_us <= time_us) {
                let until = &mut on_until[self.keys.id(alarm.key.as_deref()).unwrap_or(all)];
                *until = alarm.end_us.max(*until);
            }
            let Some(is_incident) = mark.filter(|_| within.contains(&time_us)) else { continue };
            match (is_incident, time_us < on_until[key as usize].max(on_until[all])) {
                (true, true) => counts.true_positives += 1,
                (false, true) => counts.false_positives += 1,
                (true, false) => counts.false_negatives += 1,
                (false, false) => counts.true_negatives += 1,
            }
        }
        counts
    }
}
