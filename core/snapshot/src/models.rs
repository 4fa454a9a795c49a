//! What `anomaly` and `forecast` have learnt of a series whose rows are not kept. Times are in microseconds.

use serde::{Deserialize, Serialize};

/// A sample's value, its four means from the shortest, its mean step, and its mean difference from the daily profile.
pub type Point = [f64; 7];

/// The lowest and the highest corner of a box.
pub type Corners = (Point, Point);

/// For each hour in UTC, a mean and its weight.
pub type DailyProfile = [(f64, f64); 24];

/// For each window from the shortest, a number for its level, its trend and its time of day.
pub type ByMethod = [[f64; 3]; 6];

/// The samples that a model has taken.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Samples {
    pub count: u64,
    pub first: i64,
    pub last: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Detector {
    pub samples: Samples,
    /// The points that are yet to be learnt, oldest first.
    pub waiting: Vec<Point>,
    /// Each generation's range and boxes, newest first.
    pub generations: Vec<(Corners, Vec<Corners>)>,
    pub daily: DailyProfile,
    /// The novelty of the last incident, and the number of samples since it.
    pub incident: (f64, u64),
    pub score: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forecaster {
    pub samples: Samples,
    pub windows: [ForecastWindow; 6],
    pub daily: DailyProfile,
    /// When each open trial was made, when it is due, and its predictions.
    pub trials: Vec<(i64, i64, ByMethod)>,
    /// How many trials have been judged, and their mean errors.
    pub errors: (u64, ByMethod),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ForecastWindow {
    /// A mean and a mean deviation, of the values and of their differences from the daily profile.
    pub level: (f64, f64),
    pub unusual: (f64, f64),
    /// The values' mean, the times' mean age, the times' variance and the covariance, in seconds.
    pub line: (f64, f64, f64, f64),
}
