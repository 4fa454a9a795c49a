//! A stretch of a history, laid out so that thousands of rules can be tried on it.
//!
//! A **sample** is an instant at which one key's alarm is compared with its labels. Each event is one. An incident such
//! as a sensor's silence has no events, so there can also be **probes**: samples between the events. Samples are sorted by
//! key and then by time, which makes an alarm a range of them, and running counts of their marks score it in O(1).

use std::ops::Range;
use std::sync::Arc;

use crate::history::Keys;
use crate::{History, Label};

/// The event of a sample that has none.
pub(crate) const PROBE: u32 = u32::MAX;

/// Probes in one gap, at most. Each is twice as far from the gap's start as the one before.
const PROBES_IN_GAP: usize = 8;

/// Finds the incidents that an alarm catches.
pub(crate) struct Incidents {
    /// The start, end and number of each key's incidents, and in the last place those of all keys.
    by_key: Vec<Vec<(i64, i64, usize)>>,
    keys_with_any: Vec<usize>,
}

impl Incidents {
    pub fn new(incidents: &[Label], keys: &Keys) -> Incidents {
        let mut by_key = vec![Vec::new(); keys.names.len() + 1];
        for (number, label) in incidents.iter().enumerate() {
            by_key[keys.id(label.key.as_deref()).unwrap_or(keys.names.len())].push((
                label.start_us,
                label.end_us,
                number,
            ));
        }
        Incidents { keys_with_any: (0..by_key.len()).filter(|&key| !by_key[key].is_empty()).collect(), by_key }
    }

    /// Visits those that an alarm from `start_us` until before `end_us` catches. Without a key, it is on for all keys.
    pub fn touched(&self, key: Option<usize>, start_us: i64, end_us: i64, mut visit: impl FnMut(usize)) {
        let own = key.map(|key| [key, self.by_key.len() - 1]);
        for &key in own.as_ref().map_or(&self.keys_with_any[..], |own| own) {
            let list = &self.by_key[key];
            let not_over = &list[list.partition_point(|&(_, end_us, _)| end_us < start_us)..];
            not_over.iter().take_while(|it| it.0 < end_us.max(start_us + 1)).for_each(|it| visit(it.2));
        }
    }
}

/// An alarm of one key.
#[derive(Clone, Debug)]
pub(crate) struct Episode {
    pub key: usize,
    pub start_us: i64,
    /// The first instant after it.
    pub end_us: i64,
    pub samples: Range<usize>,
}

pub(crate) struct Timeline {
    pub keys: Arc<Keys>,
    pub span: Range<i64>,
    /// The samples of each key.
    pub ranges: Vec<Range<usize>>,
    pub times: Vec<i64>,
    /// Each sample's place among the history's events, or [`PROBE`].
    pub events: Vec<u32>,
    pub marks: Vec<Option<bool>>,
    /// How many samples before each are outside an incident, and how many inside. It has one more entry than they do.
    pub counts: Vec<[u32; 2]>,
    pub incidents: Vec<Label>,
    pub index: Incidents,
    /// The median time between two events of one key.
    pub gap_us: i64,
    /// Whether nearly all gaps are close to that.
    pub is_regular: bool,
    /// Whether many incidents lie between events, which is when there are probes.
    pub is_sparse: bool,
    /// How much the measure by incident counts beside that by sample.
    pub incident_weight: f64,
}

impl Timeline {
    /// The events and incidents before `until_us`, by `keys`. If the history has keys, they are the same.
    pub fn new(history: &History, keys: Arc<Keys>, until_us: i64) -> Timeline {
        let (event_times, span) = (history.events.times(), history.span().start..history.span().end.min(until_us));
        let mut events_of = vec![Vec::new(); keys.names.len()];
        for event in 0..event_times.partition_point(|&time_us| time_us < span.end) {
            events_of[keys.of_event[event] as usize].push((event_times[event], event as u32));
        }
        let pairs = events_of.iter().flat_map(|events| events.windows(2));
        let mut gaps: Vec<i64> = pairs.map(|pair| pair[1].0 - pair[0].0).filter(|&gap| gap > 0).collect();
        gaps.sort_unstable();
        let gap_at = |percent: usize| gaps.get(gaps.len() * percent / 100).copied().unwrap_or(1);
        let (gap_us, is_regular) = (gap_at(50), gap_at(95) - gap_at(5) <= gap_at(50) / 4);

        let incidents: Vec<Label> = history.incidents.iter().filter(|it| it.start_us < span.end).cloned().collect();
        let index = Incidents::new(&incidents, &keys);
        let is_sparse =
            history.column.is_none() && lie_between_events(&incidents, &keys, &events_of, event_times, gap_us);
        let (ranges, times, events, marks, counts) = (Vec::new(), Vec::new(), Vec::new(), Vec::new(), vec![[0; 2]]);
        let mut timeline = Timeline {
            keys,
            span,
            ranges,
            times,
            events,
            marks,
            counts,
            incidents,
            index,
            gap_us,
            is_regular,
            is_sparse,
            // A column says of each event whether an alarm should be on, and its runs are only a by-product.
            incident_weight: if history.column.is_some() { 0.3 } else { 1.0 },
        };
        for (key, mut samples) in events_of.into_iter().enumerate() {
            if is_sparse {
                samples.extend(timeline.probes(key, &samples).into_iter().map(|time_us| (time_us, PROBE)));
                samples.sort_unstable();
                samples.dedup_by(|next, earlier| next.1 == PROBE && next.0 == earlier.0);
            }
            timeline.ranges.push(timeline.len()..timeline.len() + samples.len());
            for (time_us, event) in samples {
                let mark =
                    if event == PROBE { Some(timeline.is_inside(key, time_us)) } else { history.marks[event as usize] };
                let mut counts = timeline.counts[timeline.len()];
                mark.into_iter().for_each(|mark| counts[usize::from(mark)] += 1);
                timeline.counts.push(counts);
                timeline.marks.push(mark);
                timeline.events.push(event);
                timeline.times.push(time_us);
            }
        }
        timeline
    }

    fn probes(&self, key: usize, events: &[(i64, u32)]) -> Vec<i64> {
        let Some(&(first_us, _)) = events.first() else { return Vec::new() };
        let mut probes = Vec::new();
        let own = if self.keys.field.is_some() { key } else { self.keys.names.len() };
        for &(start_us, end_us, _) in &self.index.by_key[own] {
            probes.extend([start_us - 1, start_us, start_us.midpoint(end_us), start_us.max(end_us - 1)]);
        }
        // Every gap has a probe at its end. Otherwise being a probe would itself be a sign of an incident.
        let ends = events.iter().skip(1).map(|event| event.0).chain([self.span.end]);
        for (&(from_us, _), to_us) in events.iter().zip(ends) {
            let doubling =
                (1..=PROBES_IN_GAP).map(|power| from_us.saturating_add(self.gap_us.saturating_mul(1 << power)));
            probes.extend(doubling.take_while(|&time_us| time_us < to_us).chain([to_us - 1]));
        }
        probes.retain(|time_us| (first_us..self.span.end).contains(time_us));
        probes
    }

    fn is_inside(&self, key: usize, time_us: i64) -> bool {
        let mut is_inside = false;
        self.index.touched(Some(key), time_us, time_us, |_| is_inside = true);
        is_inside
    }

    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// How many of some samples are outside an incident, and how many inside.
    pub fn count(&self, samples: &Range<usize>) -> [f64; 2] {
        let (before, after) = (self.counts[samples.start], self.counts[samples.end]);
        [f64::from(after[0] - before[0]), f64::from(after[1] - before[1])]
    }

    /// The first of some samples that is not before `time_us`, or their end.
    pub fn first_from(&self, samples: Range<usize>, time_us: i64) -> usize {
        // It is usually near their start, so the stretch to search is first doubled until it is long enough.
        let times = &self.times[samples.clone()];
        let mut reach = 1;
        while reach < times.len() && times[reach] < time_us {
            reach *= 2;
        }
        samples.start + times[..reach.min(times.len())].partition_point(|&sample_us| sample_us < time_us)
    }

    pub fn episode(&self, key: usize, start_us: i64, end_us: i64) -> Episode {
        let first = self.first_from(self.ranges[key].clone(), start_us);
        Episode { key, start_us, end_us, samples: first..self.first_from(first..self.ranges[key].end, end_us) }
    }

    /// The engine's alarms, with those merged that are on at once for one key.
    pub fn episodes(&self, alarms: &[Label]) -> Vec<Episode> {
        let mut keyed = Vec::new();
        for alarm in alarms.iter().filter(|alarm| alarm.start_us < self.span.end) {
            let keys = self.keys.id(alarm.key.as_deref()).map_or(0..self.ranges.len(), |key| key..key + 1);
            keyed.extend(keys.map(|key| (key, alarm.start_us, alarm.end_us)));
        }
        keyed.sort_unstable();
        keyed.dedup_by(|next, merged| {
            let overlaps = next.0 == merged.0 && next.1 < merged.2;
            merged.2 = if overlaps { merged.2.max(next.2) } else { merged.2 };
            overlaps
        });
        keyed.into_iter().map(|(key, start_us, end_us)| self.episode(key, start_us, end_us)).collect()
    }
}

/// Whether a quarter of the incidents have no event, or last long and have none but at their ends.
fn lie_between_events(
    incidents: &[Label],
    keys: &Keys,
    events_of: &[Vec<(i64, u32)>],
    all: &[i64],
    gap_us: i64,
) -> bool {
    let is_empty = |label: &&Label| {
        let margin = i64::from(label.end_us - label.start_us > 2 * gap_us);
        let from_us = label.start_us + margin;
        let next_us = match keys.id(label.key.as_deref()).map(|key| &events_of[key]) {
            Some(events) => events.get(events.partition_point(|event| event.0 < from_us)).map(|event| event.0),
            None => all.get(all.partition_point(|&time_us| time_us < from_us)).copied(),
        };
        next_us.is_none_or(|next_us| next_us > label.end_us - 1 && next_us != label.start_us)
    };
    4 * incidents.iter().filter(is_empty).count() > incidents.len()
}
