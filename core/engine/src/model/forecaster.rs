//! The forecaster behind `forecast`. It takes O(1) time for each sample.
//!
//! No one window suits every series, or one series for ever. So it keeps windows of several lengths, and each predicts
//! by several [methods](Method). Now and then it notes all those predictions as a *trial*, and when their time comes it
//! measures each one's error. The forecast is the mean of the predictions, weighted steeply towards the least recent error.

use std::array::from_fn;
use std::collections::VecDeque;

use eddyline_types::time::SECOND;

use super::daily::DailyProfile;
use super::{LARGEST, Sample, limit, smooth};

/// The span of each window, in samples. A window is exponential, so it holds no samples. The first is the last value.
const SPANS: [f64; WINDOWS] = [1.0, 4.0, 16.0, 64.0, 256.0, 1024.0];
pub(super) const WINDOWS: usize = 6;

/// How a window predicts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// Its level stays as it is.
    Level,
    /// Its least-squares line against time goes on.
    Trend,
    /// Its difference from the usual value for the time of day stays as it is.
    TimeOfDay,
}

const METHODS: [Method; 3] = [Method::Level, Method::Trend, Method::TimeOfDay];

/// A number for each window and method.
pub(super) type ByMethod = [[f64; METHODS.len()]; WINDOWS];

/// About how many trials an error is the mean of.
const ERROR_SPAN: f64 = 200.0;

pub(super) const MOST_TRIALS: usize = 8;

/// A sample moves a level as if it were at most this many mean deviations away.
const MOST_DEVIATIONS: f64 = 2.0;

/// A mean that spikes hardly move, but that follows a lasting change, since the deviation then grows.
#[derive(Clone, Copy, Default)]
pub(super) struct Level {
    pub mean: f64,
    pub deviation: f64,
}

impl Level {
    fn add(&mut self, x: f64, span: f64, count: u64) {
        let (difference, reach) = (x - self.mean, MOST_DEVIATIONS * self.deviation);
        if span == 1.0 || count == 1 {
            self.mean = x;
        } else {
            // The first few samples say too little of the deviation.
            self.mean += if count > 8 { limit(difference, -reach, reach) } else { difference } / span.min(count as f64);
        }
        smooth(&mut self.deviation, if count == 1 { 0.0 } else { difference.abs() }, span, count);
    }
}

/// A weighted least-squares line, updated as in Welford's method. Times are in seconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    pub mean: f64,
    /// How long before the newest sample the mean of the times is.
    pub age: f64,
    pub time_variance: f64,
    pub covariance: f64,
}

impl Line {
    fn add(&mut self, x: f64, elapsed: f64, share: f64) {
        let (time_difference, difference) = (self.age + elapsed, x - self.mean);
        self.mean += share * difference;
        self.age = (1.0 - share) * time_difference;
        self.time_variance = (1.0 - share) * (self.time_variance + share * time_difference * time_difference);
        self.covariance = (1.0 - share) * (self.covariance + share * time_difference * difference);
    }

    fn after(&self, seconds: f64) -> f64 {
        // Samples that are not even a microsecond apart have no slope.
        let slope = if self.time_variance > 1e-13 { self.covariance / self.time_variance } else { 0.0 };
        self.mean + slope * (self.age + seconds)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Window {
    pub level: Level,
    pub line: Line,
    /// The level of the differences from the daily profile.
    pub unusual: Level,
}

#[derive(Clone)]
pub(super) struct Trial {
    pub made_us: i64,
    pub due_us: i64,
    pub predictions: ByMethod,
}

#[derive(Clone, Default)]
pub struct Forecaster {
    pub(super) count: u64,
    pub(super) first_us: i64,
    pub(super) last_us: i64,
    pub(super) windows: [Window; WINDOWS],
    pub(super) daily: DailyProfile,
    /// Those whose time has not come, oldest first.
    pub(super) trials: VecDeque<Trial>,
    /// How many trials have been judged, and the recent mean of their absolute errors.
    pub(super) judged: u64,
    pub(super) errors: ByMethod,
}

/// The prediction that has the most weight in a forecast.
#[derive(Clone, Copy, Debug)]
pub struct Reliance {
    pub method: Method,
    /// The span of its window, in samples.
    pub span: f64,
    /// Its recent mean error, and that of the last value.
    pub error: f64,
    pub last_value_error: f64,
}

fn seconds(us: i64) -> f64 {
    us as f64 / SECOND as f64
}

impl Forecaster {
    fn last_value(&self) -> f64 {
        self.windows[0].level.mean
    }

    pub fn add(&mut self, (x, time_us): Sample, ahead_us: i64) {
        if self.count == 0 {
            (self.first_us, self.last_us) = (time_us, time_us);
        }
        let (x, time_us) = (limit(x, -LARGEST, LARGEST), time_us.max(self.last_us));
        self.judge_trials(x, time_us);

        let (elapsed_us, unusual) = (time_us - self.last_us, x - self.daily.usual(time_us, x));
        (self.count, self.last_us) = (self.count + 1, time_us);
        self.daily.add(x, time_us, elapsed_us);
        for (window, span) in self.windows.iter_mut().zip(SPANS) {
            window.level.add(x, span, self.count);
            window.line.add(x, seconds(elapsed_us), 1.0 / span.min(self.count as f64));
            window.unusual.add(unusual, span, self.count);
        }

        // A young series is tried over a shorter time, or nothing would be known of the errors until `ahead_us` had passed.
        let tried_us = ahead_us.min((time_us - self.first_us) / 4);
        let is_due = |last: &Trial| (time_us - last.made_us) * MOST_TRIALS as i64 >= tried_us;
        if tried_us > 0 && self.trials.len() < MOST_TRIALS && self.trials.back().is_none_or(is_due) {
            let predictions = self.predictions(tried_us);
            self.trials.push_back(Trial { made_us: time_us, due_us: time_us + tried_us, predictions });
        }
    }

    /// Judges the trials that fell due between the last sample and this one, against the straight line between the two.
    fn judge_trials(&mut self, x: f64, time_us: i64) {
        while let Some(trial) = self.trials.pop_front_if(|trial| trial.due_us <= time_us) {
            let share = (time_us - trial.due_us) as f64 / (time_us - self.last_us).max(1) as f64;
            let actual = x + (self.last_value() - x) * share;
            self.judged += 1;
            for (error, predicted) in self.errors.as_flattened_mut().iter_mut().zip(trial.predictions.as_flattened()) {
                smooth(error, (predicted - actual).abs(), ERROR_SPAN, self.judged);
            }
        }
    }

    fn predictions(&self, ahead_us: i64) -> ByMethod {
        let usual = self.daily.usual(self.last_us + ahead_us, self.last_value());
        from_fn(|at| {
            let Window { level, line, unusual } = &self.windows[at];
            METHODS.map(|method| match method {
                Method::Level => level.mean,
                Method::Trend => line.after(seconds(ahead_us)),
                Method::TimeOfDay => usual + unusual.mean,
            })
        })
    }

    /// The value that it expects `ahead_us` after the newest sample. It is the last value until a trial has been judged.
    pub fn forecast(&self, ahead_us: i64) -> Option<f64> {
        let last = self.last_value();
        if self.judged == 0 {
            return (self.count > 0).then_some(last);
        }
        let errors = self.errors.as_flattened();
        let least = errors.iter().copied().fold(f64::INFINITY, f64::min);
        let (mut change, mut total) = (0.0, 0.0);
        for (predicted, &error) in self.predictions(ahead_us).as_flattened().iter().zip(errors) {
            // The eighth power: a tenth more error leaves half the weight.
            let weight = if error > least { (0..3).fold(least / error, |power, _| power * power) } else { 1.0 };
            // Averaging the changes, and not the values, keeps a constant series exact.
            change += weight * (predicted - last);
            total += weight;
        }
        Some(last + change / total)
    }

    /// `None` until a trial has been judged.
    pub fn reliance(&self) -> Option<Reliance> {
        let (at, &error) = self.errors.as_flattened().iter().enumerate().min_by(|a, b| a.1.total_cmp(b.1))?;
        let (span, method) = (SPANS[at / METHODS.len()], METHODS[at % METHODS.len()]);
        (self.judged > 0).then_some(Reliance { method, span, error, last_value_error: self.errors[0][0] })
    }

    /// How many numbers it holds.
    pub(crate) fn words(&self) -> u64 {
        let by_method = (WINDOWS * METHODS.len()) as u64;
        4 + 8 * WINDOWS as u64 + DailyProfile::WORDS + by_method + self.trials.len() as u64 * (2 + by_method)
    }
}
