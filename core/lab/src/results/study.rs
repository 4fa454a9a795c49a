//! The figures that the CEPSwift study printed for the four network presets, each the mean of its two runs.

use serde::Serialize;

use super::{Pair, Report};
use crate::experiment::Experiment;

pub const CITATION: &str = "H. Cunha Júnior, Análise de Performance de Operadores no CEPSwift, UFPE, 2018";

/// The caveat to print with any comparison against the study.
pub const CAVEAT: &str = "The study's ratios are no target. Its two variants computed different functions, and it \
    timed a run that slept, less an estimate of the sleep. Here both strategies give the same rows, and only the \
    engine is timed. Our network also differs: its effects are shared among the sensors and drift back, its noise is \
    two-sided, and its variance threshold is max_margin where the study's listing has 1000.";

/// Pairs are reactive, then iterative.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Figures {
    pub preset: &'static str,
    /// Inputs and complex events per second.
    pub throughput: [f64; 2],
    pub turnaround_s: [f64; 2],
    /// Of the throughputs.
    pub ratio: f64,
}

pub const FIGURES: [Figures; 4] = [
    Figures { preset: "base", throughput: [333.0, 10.7], turnaround_s: [2.2, 60.0], ratio: 31.0 },
    Figures { preset: "variance", throughput: [218.0, 9.0], turnaround_s: [3.5, 72.0], ratio: 24.0 },
    Figures { preset: "burst", throughput: [141.0, 8.8], turnaround_s: [3.7, 67.0], ratio: 16.0 },
    Figures { preset: "mcu", throughput: [108.0, 6.2], turnaround_s: [8.4, 129.0], ratio: 17.0 },
];

/// The study's figures for a preset, by name.
pub fn figures(preset: &str) -> Option<Figures> {
    FIGURES.into_iter().find(|figures| figures.preset == preset)
}

/// The study's figures for an experiment that is one of its settings, under any title and seed.
fn figures_for(experiment: &Experiment) -> Option<Figures> {
    let same = |preset: Experiment| {
        (&preset.rules, &preset.parameters, preset.source, &preset.interventions)
            == (&experiment.rules, &experiment.parameters, experiment.source, &experiment.interventions)
    };
    FIGURES.into_iter().find(|figures| Experiment::preset(figures.preset).is_some_and(same))
}

/// Each pair of a report that ran one of the study's settings, with the study's figures.
pub fn beside(report: &Report) -> Vec<(Figures, Pair<'_>)> {
    let candidates: Vec<Experiment> = FIGURES.iter().filter_map(|figures| Experiment::preset(figures.preset)).collect();
    let plausible = |pair: &Pair<'_>| {
        candidates
            .iter()
            .any(|preset| preset.parameters.iter().all(|(name, value)| pair.reactive.params.get(name) == Some(value)))
    };
    let pairs = report.pairs().into_iter().filter(plausible);
    pairs.filter_map(|pair| Some((figures_for(&report.experiment_of(pair.reactive)?)?, pair))).collect()
}
