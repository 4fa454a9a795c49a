//! How well alarms fit the labels, as the one number that a search minimises.
//!
//! Labels come in two spirits. Some say exactly when an alarm should be on, and some only that one should come at some
//! point. So there are two measures, by sample and by incident, and the **loss** is the sum of the logarithms of what
//! each falls short by. Halving either shortfall is then worth the same, and a measure that no rule can do well on has
//! little say. Both measures are 0 for alarms that come by chance, so wrong labels scale them and do not move the best.

use std::ops::Range;

use crate::numbers::ratio;
use crate::timeline::{Episode, Timeline};

/// A further alarm within an incident that is caught already counts as this much of a false one.
const REPEAT: f64 = 0.1;

/// What alarms came to over a stretch of time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fit {
    /// Samples outside incidents and inside them.
    pub samples: [f64; 2],
    /// Those of them at which an alarm is on.
    pub flagged: [f64; 2],
    pub incidents: f64,
    pub caught: f64,
    /// An alarm that stays on far outside the incidents counts as several, so that one which never ends does not win.
    pub false_alarms: f64,
}

impl Fit {
    /// The fit over the whole timeline.
    pub fn of(timeline: &Timeline, episodes: &[Episode]) -> Fit {
        let samples = timeline.count(&(0..timeline.len()));
        let empty = Fit { samples, incidents: timeline.incidents.len() as f64, ..Fit::default() };
        empty.with(timeline, episodes.iter().cloned(), |_| true)
    }

    /// The fit over a part of it. The samples of a key that is not `sampled` are left out, and its false alarms still count.
    pub fn within(
        timeline: &Timeline,
        episodes: &[Episode],
        part: &Range<i64>,
        sampled: impl Fn(usize) -> bool,
    ) -> Fit {
        let counts = |incident: usize| part.contains(&timeline.incidents[incident].start_us);
        let mut empty =
            Fit { incidents: (0..timeline.incidents.len()).filter(|&it| counts(it)).count() as f64, ..Fit::default() };
        for key in (0..timeline.ranges.len()).filter(|&key| sampled(key)) {
            let [outside, inside] = timeline.count(&timeline.episode(key, part.start, part.end).samples);
            empty.samples = [empty.samples[0] + outside, empty.samples[1] + inside];
        }
        let overlapping =
            episodes.iter().filter(|it| it.start_us < part.end && it.end_us.max(it.start_us + 1) > part.start);
        let clipped =
            overlapping.map(|it| timeline.episode(it.key, it.start_us.max(part.start), it.end_us.min(part.end)));
        empty.with(
            timeline,
            clipped.map(|it| if sampled(it.key) { it } else { Episode { samples: 0..0, ..it } }),
            counts,
        )
    }

    fn with(
        mut self,
        timeline: &Timeline,
        episodes: impl Iterator<Item = Episode>,
        counts: impl Fn(usize) -> bool,
    ) -> Fit {
        let usual_length = ratio(timeline.count(&(0..timeline.len()))[1], timeline.incidents.len() as f64);
        let per_false_alarm = 2.0 * usual_length.max(2.0);
        let mut is_caught = vec![false; timeline.incidents.len()];
        for episode in episodes {
            let [outside, inside] = timeline.count(&episode.samples);
            self.flagged = [self.flagged[0] + outside, self.flagged[1] + inside];
            let (mut touches, mut is_news) = (false, false);
            timeline.index.touched(Some(episode.key), episode.start_us, episode.end_us, |incident| {
                touches = true;
                if !std::mem::replace(&mut is_caught[incident], true) {
                    is_news = true;
                    self.caught += f64::from(u8::from(counts(incident)));
                }
            });
            let excess = outside / per_false_alarm;
            self.false_alarms +=
                if touches { (excess - 0.5).max(if is_news { 0.0 } else { REPEAT }) } else { excess.max(1.0) };
        }
        self
    }

    /// The fit over the rest of the time.
    pub fn without(&self, part: &Fit) -> Fit {
        let less = |all: [f64; 2], part: [f64; 2]| [all[0] - part[0], all[1] - part[1]];
        Fit {
            samples: less(self.samples, part.samples),
            flagged: less(self.flagged, part.flagged),
            incidents: self.incidents - part.incidents,
            caught: self.caught - part.caught,
            false_alarms: (self.false_alarms - part.false_alarms).max(0.0),
        }
    }

    /// The measure by sample.
    pub fn correlation(&self) -> f64 {
        correlation(self.flagged, self.samples)
    }

    /// The measure by incident: F1, from the precision and recall beyond those of chance.
    pub fn incident_f1(&self) -> f64 {
        let beyond = |share: f64, chance: f64| ratio(share - chance, 1.0 - chance).max(0.0);
        let recall = beyond(ratio(self.caught, self.incidents), ratio(self.flagged[0], self.samples[0]));
        let labelled = ratio(self.samples[1], self.samples[0] + self.samples[1]);
        let precision = beyond(ratio(self.caught, self.caught + self.false_alarms), labelled);
        ratio(2.0 * precision * recall, precision + recall)
    }

    /// Lower is better. The measure by incident counts `incident_weight` times.
    pub fn loss(&self, incident_weight: f64) -> f64 {
        // A shortfall below these floors is luck, the more so the fewer incidents there are.
        let one = 1.0 / self.incidents.max(1.0);
        let by_sample = libm::log(1.0 - self.correlation() + 0.01 + 0.25 * one);
        by_sample + incident_weight * libm::log(1.0 - self.incident_f1() + 0.01 + 2.0 * one)
    }
}

/// Matthews' correlation between being flagged and being inside an incident. Both arguments count outside, then inside.
pub(crate) fn correlation(flagged: [f64; 2], samples: [f64; 2]) -> f64 {
    let (on, all) = (flagged[0] + flagged[1], samples[0] + samples[1]);
    ratio(flagged[1] * samples[0] - flagged[0] * samples[1], (on * (all - on) * samples[0] * samples[1]).sqrt())
}
