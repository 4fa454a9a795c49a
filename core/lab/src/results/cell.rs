//! One strategy on one runtime at one point of a sweep.

use eddyline_engine::Strategy;
use serde::{Deserialize, Serialize};

use super::statistics::{self, Estimate};
use crate::experiment::{Digest, Experiment, Settings};
use crate::sim::{Profile, Response, Trial};

/// What was run and what was measured. Rates and times are medians over the trials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    /// A name among the report's experiments.
    pub experiment: String,
    /// Every parameter that the experiment sets here, and `seed`.
    pub params: Settings,
    /// The swept ones alone.
    pub point: Settings,
    pub strategy: Strategy,
    pub runtime: String,
    /// Why the cell has no figures, or not all.
    pub error: Option<String>,
    /// Inputs in one replay.
    pub events: u64,
    pub events_per_second: Option<f64>,
    /// The 95% interval of `events_per_second`.
    pub interval: Option<[f64; 2]>,
    /// Inputs and complex events per second.
    pub throughput: Option<f64>,
    pub turnaround_s: Option<f64>,
    /// Engine time over simulated time, at a speed-up of 1.
    pub utilisation: Option<f64>,
    pub digest: Option<Digest>,
    /// For one replay, without start-up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fuel: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response: Option<Response>,
    pub profile: Option<Profile>,
    pub trials: Vec<Trial>,
}

impl Cell {
    /// A cell with nothing measured yet. `experiment` is already [at](Experiment::at) `point`.
    pub fn new(name: &str, experiment: &Experiment, point: Settings, strategy: Strategy, runtime: &str) -> Cell {
        let mut params = experiment.parameters.clone();
        params.insert("seed".into(), (experiment.seed as f64).into());
        Cell {
            experiment: name.into(),
            params,
            point,
            strategy,
            runtime: runtime.into(),
            error: None,
            events: 0,
            events_per_second: None,
            interval: None,
            throughput: None,
            turnaround_s: None,
            utilisation: None,
            digest: None,
            fuel: None,
            response: None,
            profile: None,
            trials: Vec::new(),
        }
    }

    /// Keeps the measurements, and derives the figures from them.
    pub fn record(&mut self, mut profile: Profile, trials: Vec<Trial>) {
        const POINTS_KEPT: usize = 16;
        let estimate = |figure: &dyn Fn(&Trial) -> Option<f64>| {
            Estimate::of(&trials.iter().filter_map(figure).collect::<Vec<_>>())
        };
        let median = |figure: &dyn Fn(&Trial) -> Option<f64>| estimate(figure).map(|estimate| estimate.value);
        let rate = estimate(&|trial| Some(trial.per_second(profile.events)));
        (self.events_per_second, self.interval) = (rate.map(|rate| rate.value), rate.and_then(|rate| rate.interval));
        self.throughput = median(&|trial| Some(trial.per_second(profile.events + profile.produced)));
        self.turnaround_s = median(&|trial| Some(trial.turnaround_ns? / 1e9));
        self.utilisation =
            median(&|trial| (profile.simulated_s > 0.0).then(|| trial.replay_ns / 1e9 / profile.simulated_s));
        (self.events, self.digest) = (profile.events, Some(profile.digest));

        let stride = profile.curve.len().div_ceil(POINTS_KEPT).max(1);
        profile.curve = profile.curve.iter().rev().step_by(stride).rev().copied().collect();
        (self.profile, self.trials) = (Some(profile), trials);
    }

    /// Whether both run the same experiment at the same point, on any strategy and runtime.
    pub fn same_point(&self, other: &Cell) -> bool {
        self.experiment == other.experiment && self.params == other.params
    }

    pub fn is_noisy(&self) -> bool {
        statistics::is_noisy(&self.trials.iter().map(|trial| trial.replay_ns).collect::<Vec<_>>())
    }

    /// `events_per_second` with its interval.
    pub fn rate(&self) -> Option<Estimate> {
        self.events_per_second.map(|value| Estimate { value, interval: self.interval })
    }

    pub fn ns_per_event(&self) -> Option<f64> {
        self.events_per_second.filter(|&rate| rate > 0.0).map(|rate| 1e9 / rate)
    }

    pub fn fuel_per_event(&self) -> Option<f64> {
        self.fuel.filter(|_| self.events > 0).map(|fuel| fuel as f64 / self.events as f64)
    }

    /// The event after which iterative's budget ran out.
    pub fn stopped_at(&self) -> Option<u64> {
        self.profile.as_ref().filter(|profile| profile.stopped).map(|profile| profile.events)
    }

    /// The experiment and the point: `base iterations=130`.
    pub fn label(&self) -> String {
        super::words::label(&self.experiment, &self.point)
    }
}
