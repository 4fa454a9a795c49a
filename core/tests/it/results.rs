//! Result files, comparisons and the cost model, on cells whose times are set by the test.

use std::collections::BTreeMap;

use eddyline_core::Strategy;
use eddyline_lab::experiment::Experiment;
use eddyline_lab::results::model::{Measure, Quantity};
use eddyline_lab::results::statistics::Verdict;
use eddyline_lab::results::{Cell, Named, Report, study};
use eddyline_lab::sim::{DEFAULT_BUDGET, Trace, Trial};

/// Runs a sweep in which an event costs `cost(strategy, rows that iterative holds)` nanoseconds, give or take 1%.
fn report(experiment: &str, cost: impl Fn(Strategy, f64) -> f64) -> Report {
    let (experiment, mut report) = (Experiment::parse(experiment).unwrap(), Report::new(BTreeMap::new()));
    for point in experiment.points().unwrap() {
        let fixed = experiment.at(&point).unwrap();
        let trace = Trace::record(&fixed).unwrap();
        let profiles = Strategy::ALL.map(|strategy| trace.profile(strategy, DEFAULT_BUDGET).unwrap());
        let history = profiles[1].history;
        for profile in profiles {
            let mut cell = Cell::new("it", &fixed, point.clone(), profile.strategy, "native");
            let replay_ns = cost(profile.strategy, history) * profile.events as f64;
            let trial =
                |n: i32| Trial { replays: 1, replay_ns: replay_ns * (1.0 + f64::from(n) / 300.0), turnaround_ns: None };
            cell.record(profile, (-3..=3).map(trial).collect());
            report.results.push(cell);
        }
    }
    report.experiments.push(Named { name: "it".into(), experiment });
    report.analyse();
    report
}

fn windows(sizes: &str) -> String {
    format!("extends = 'mean'\nparameters.events = 600\nsweep.window = [{sizes}]")
}

fn linear(strategy: Strategy, n: f64) -> f64 {
    if strategy == Strategy::Reactive { 50.0 } else { 20.0 + 5.0 * n }
}

fn close(a: f64, b: f64) -> bool {
    (a / b - 1.0).abs() < 1e-6
}

#[test]
fn the_model_recovers_a_linear_cost_and_its_crossover() {
    let report = report(&windows("1, 2, 4, 8, 16, 200"), linear);
    let [model] = &report.models[..] else { panic!("{:?}", report.models) };
    assert!(close(model.c, 50.0) && close(model.a, 20.0) && close(model.b, 5.0), "{model}");
    assert!(close(model.crossover.unwrap(), 6.0) && close(model.measured_crossover.unwrap(), 6.0));
    assert_eq!(model.runs.iter().map(|run| run.fitted).collect::<Vec<_>>(), [true, true, false, false, true, false]);
    assert_eq!(model.predictions.len(), 3 * 2 * 2);
    assert!(model.predictions.iter().all(|prediction| prediction.error.abs() < 1e-6));
}

#[test]
fn a_held_out_run_cannot_move_the_fit_and_its_error_shows() {
    let cost = |strategy, n| linear(strategy, n) * if n > 100.0 && strategy == Strategy::Iterative { 2.0 } else { 1.0 };
    let model = &report(&windows("10, 20, 200"), cost).models[0];
    assert!(close(model.b, 5.0), "{model}");
    let errors = model.predictions.iter().filter(|prediction| prediction.strategy == Strategy::Iterative);
    let errors: Vec<_> = errors.map(|prediction| (prediction.quantity, (prediction.error * 100.0).round())).collect();
    assert_eq!(errors, [(Quantity::Cost, -50.0), (Quantity::Saturation, 100.0)]);
}

#[test]
fn two_sizes_give_a_model_that_says_what_it_assumes_and_one_size_gives_none() {
    let model = &report(&windows("20, 200"), linear).models[0];
    assert!(model.a_assumed && close(model.a, 50.0) && model.crossover.is_none());
    assert_eq!(report(&format!("{}\nsweep.seed = [1, 2]", windows("20")), linear).models, []);
}

#[test]
fn each_line_of_a_grid_has_its_own_model_and_seeds_are_pooled() {
    let grid = format!("{}\nsweep.seed = [1, 2]\nsweep.decimals = [0, 1]", windows("2, 20"));
    let models = report(&grid, linear).models;
    let models: Vec<_> = models.iter().map(|model| (model.label(), model.axis.as_str(), model.runs.len())).collect();
    assert_eq!(models, [("it decimals=0".into(), "window", 4), ("it decimals=1".into(), "window", 4)]);
}

#[test]
fn mean_response_is_predicted_as_a_queue() {
    let mut report = report(&windows("5, 20, 200"), linear);
    for index in 0..report.results.len() {
        let trace = Trace::record(&report.experiment_of(&report.results[index]).unwrap()).unwrap();
        let cell = &mut report.results[index];
        let (window, mut readings, mut now_ns) = (cell.point["window"].0.as_f64().unwrap(), 0_u32, 0);
        let mut clock = || {
            readings += 1;
            now_ns += linear(cell.strategy, f64::from(readings / 2).min(window)) as u64;
            now_ns
        };
        cell.response = trace.respond(cell.profile.as_ref().unwrap(), 800_000.0, &mut clock).ok();
    }
    report.analyse();
    let model = report.models.iter().find(|model| model.measure == Measure::Service).unwrap();
    let prediction = model.predictions.iter().rfind(|it| it.quantity == Quantity::MeanResponse).unwrap();
    assert!(prediction.measured > 2.0 * linear(Strategy::Iterative, prediction.history), "most of it is waiting");
    assert!(prediction.error.abs() < 0.03, "{prediction:?}");
}

#[test]
fn a_comparison_names_the_faster_strategy_or_neither() {
    let comparisons = report(&windows("1, 6, 50"), linear).comparisons;
    let verdicts: Vec<Verdict> = comparisons.iter().map(|comparison| comparison.verdict).collect();
    assert_eq!(verdicts, [Verdict::Below, Verdict::NoSignificantDifference, Verdict::Above]);
    assert!(comparisons.iter().all(|comparison| comparison.digests_agree));
}

#[test]
fn digests_that_differ_between_strategies_or_runtimes_are_found() {
    let mut report = report(&windows("1, 2"), linear);
    assert!(report.disagreements().is_empty());
    let mut elsewhere =
        Cell { runtime: "wasi".into(), profile: report.results[2].profile.clone(), ..report.results[0].clone() };
    elsewhere.digest = report.results[2].digest;
    report.results.push(elsewhere);
    report.results[1].profile.as_mut().unwrap().digest = report.results[2].digest.unwrap();
    report.analyse();
    let found = report.disagreements();
    assert!(
        found.len() == 2 && found[0].contains("iterative on native") && found[1].contains("wasi gave"),
        "{found:?}"
    );
    assert_eq!(report.comparisons.iter().map(|it| it.digests_agree).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn only_the_studys_own_settings_stand_beside_its_figures() {
    let report = report("extends = 'burst'\nsweep.iterations = [20, 50]", linear);
    let beside: Vec<_> =
        study::beside(&report).iter().map(|(figures, pair)| (figures.ratio, pair.reactive.label())).collect();
    assert_eq!(beside, [(16.0, "it iterations=50".into())]);
}

#[test]
fn a_result_file_reads_back_and_a_newer_or_foreign_one_is_refused() {
    let report = report(&windows("2, 20"), linear);
    assert_eq!(Report::from_json(&report.to_json()).unwrap(), report);
    for (text, want) in [("{\"version\": 2}", "this result file has version 2"), ("[1]", "this is not a result file")] {
        assert!(Report::from_json(text).unwrap_err().to_string().starts_with(want), "{text}");
    }
}
