//! Models that learn a series one sample at a time, in a bounded space: the arithmetic behind `anomaly` and `forecast`.
//!
//! They use only `+`, `−`, `×`, `÷` and the square root, which IEEE 754 defines to the last bit, and they add in a fixed
//! order. So every runtime gives the same results. A change to a constant here changes users' rows.

mod boxes;
mod daily;
mod detector;
mod forecaster;
mod saved;

pub use detector::{Detector, Feature, Novelty};
pub use forecaster::{Forecaster, Method, Reliance};

/// A value, and its time in microseconds.
pub type Sample = (f64, i64);

/// Values beyond this count as this, so that no sum or product in a model overflows.
const LARGEST: f64 = 1e250;

/// Moves an exponential mean over about `span` samples towards a new one, which is number `count`. Until there are that
/// many it is the plain mean, so the first sample has no more weight than the others.
fn smooth(mean: &mut f64, sample: f64, span: f64, count: u64) {
    *mean += (sample - *mean) / span.min(count as f64);
}

/// Unlike `f64::clamp`, it cannot panic on the bounds from a damaged checkpoint.
fn limit(x: f64, low: f64, high: f64) -> f64 {
    x.max(low).min(high)
}
