//! The models to and from a snapshot.

use eddyline_types::time;

use super::boxes::{Bounds, Cover, MOST_BOXES};
use super::daily::DailyProfile;
use super::detector::{DELAY, Detector, GENERATIONS, Generation};
use super::forecaster::{Forecaster, Level, Line, MOST_TRIALS, Trial, Window};
use crate::snapshot::models::{self as saved, Corners, ForecastWindow, Samples};

/// Whether a group with so many rows could have had these samples. Counts and times that pass cannot overflow.
fn are_possible(Samples { count, first, last }: Samples, rows: u64) -> bool {
    (1..=rows).contains(&count) && time::RANGE.contains(&first) && (first..=*time::RANGE.end()).contains(&last)
}

impl DailyProfile {
    fn save(&self) -> saved::DailyProfile {
        std::array::from_fn(|hour| (self.means[hour], self.weights[hour]))
    }

    fn restore(hours: &saved::DailyProfile) -> DailyProfile {
        DailyProfile { means: hours.map(|(mean, _)| mean), weights: hours.map(|(_, weight)| weight) }
    }
}

impl Detector {
    pub(crate) fn save(&self) -> saved::Detector {
        let corners = |bounds: &Bounds| (bounds.low, bounds.high);
        let generation = |it: &Generation| (corners(&it.range), it.cover.boxes.iter().map(corners).collect());
        saved::Detector {
            samples: Samples { count: self.count, first: self.first_us, last: self.last_us },
            waiting: self.waiting.iter().copied().collect(),
            generations: self.generations.iter().map(generation).collect(),
            daily: self.daily.save(),
            incident: (self.incident, self.calm),
            score: self.score,
        }
    }

    /// `None` if it is damaged.
    pub(crate) fn restore(saved: &saved::Detector, rows: u64) -> Option<Detector> {
        let saved::Detector { samples, waiting, generations, daily, incident: (incident, calm), score } = saved;
        let is_sound = are_possible(*samples, rows)
            && *calm <= samples.count
            && waiting.len() <= DELAY
            && generations.len() <= GENERATIONS
            && generations.iter().all(|(_, boxes)| boxes.len() <= MOST_BOXES);
        let bounds = |&(low, high): &Corners| Bounds { low, high };
        let generation = |(range, boxes): &(Corners, Vec<Corners>)| Generation {
            range: bounds(range),
            cover: Cover { boxes: boxes.iter().map(bounds).collect() },
        };
        is_sound.then(|| Detector {
            count: samples.count,
            first_us: samples.first,
            last_us: samples.last,
            waiting: waiting.iter().copied().collect(),
            generations: generations.iter().map(generation).collect(),
            daily: DailyProfile::restore(daily),
            incident: *incident,
            calm: *calm,
            score: *score,
        })
    }
}

impl Forecaster {
    pub(crate) fn save(&self) -> saved::Forecaster {
        let window = |Window { level, line, unusual }: Window| ForecastWindow {
            level: (level.mean, level.deviation),
            unusual: (unusual.mean, unusual.deviation),
            line: (line.mean, line.age, line.time_variance, line.covariance),
        };
        saved::Forecaster {
            samples: Samples { count: self.count, first: self.first_us, last: self.last_us },
            windows: self.windows.map(window),
            daily: self.daily.save(),
            trials: self.trials.iter().map(|trial| (trial.made_us, trial.due_us, trial.predictions)).collect(),
            errors: (self.judged, self.errors),
        }
    }

    /// `None` if it is damaged.
    pub(crate) fn restore(saved: &saved::Forecaster, rows: u64) -> Option<Forecaster> {
        let saved::Forecaster { samples, windows, daily, trials, errors: (judged, errors) } = saved;
        let is_sound = are_possible(*samples, rows)
            && *judged <= samples.count
            && trials.len() <= MOST_TRIALS
            && trials.iter().all(|(made, due, _)| (samples.first..=samples.last).contains(made) && made < due);
        let level = |(mean, deviation)| Level { mean, deviation };
        let window = |saved: ForecastWindow| {
            let (mean, age, time_variance, covariance) = saved.line;
            let line = Line { mean, age, time_variance, covariance };
            Window { level: level(saved.level), line, unusual: level(saved.unusual) }
        };
        is_sound.then(|| Forecaster {
            count: samples.count,
            first_us: samples.first,
            last_us: samples.last,
            windows: windows.map(window),
            daily: DailyProfile::restore(daily),
            trials: trials
                .iter()
                .map(|&(made_us, due_us, predictions)| Trial { made_us, due_us, predictions })
                .collect(),
            judged: *judged,
            errors: *errors,
        })
    }
}
