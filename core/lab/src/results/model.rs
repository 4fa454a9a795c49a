//! The cost model. An event costs the reactive strategy a constant c. It costs the iterative strategy a + b·n, where n
//! is the *history*: the number of rows that iterative holds.
//!
//! The model is fitted on the small runs of a sweep. It is tested only on the others, which are held out.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use eddyline_engine::Strategy;
use eddyline_types::names;
use serde::{Deserialize, Serialize};

use super::{Cell, Pair, words};
use crate::experiment::Settings;
use crate::sim::{Queue, Work};

/// A run is small if the largest holds this many times its rows. A tenfold step in a parameter is then held out even
/// where a window spends part of the run filling.
const SMALL: f64 = 5.0;

/// Runs whose histories differ by less than this factor cannot tell a from b.
const DISTINCT: f64 = 1.5;

/// What an event costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// Nanoseconds, with events pushed in batches.
    Time,
    Fuel,
    /// Nanoseconds, with events pushed one at a time, as the queue serves them.
    Service,
}

/// What is predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    /// The model's measure, per event.
    Cost,
    /// The events per second beyond which the engine falls behind.
    Saturation,
    /// Nanoseconds, at the rate of the measurement.
    MeanResponse,
}

/// The model of one measure along one axis of a sweep. It displays as its two formulas.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub experiment: String,
    pub runtime: String,
    /// The swept name that makes the history grow.
    pub axis: String,
    /// The other swept names but `seed`, which have one value here.
    pub fixed: Settings,
    pub measure: Measure,
    pub c: f64,
    pub a: f64,
    pub b: f64,
    /// Whether a is taken to be c, because the small runs have only one size.
    pub a_assumed: bool,
    /// Every run, fitted or not, by growing history.
    pub runs: Vec<Run>,
    /// The history below which iterative is cheaper, if there is one.
    pub crossover: Option<f64>,
    /// Where the measurements cross, between two runs that the fit did not use.
    pub measured_crossover: Option<f64>,
    pub predictions: Vec<Prediction>,
}

/// What an event cost each strategy at one point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub point: Settings,
    pub history: f64,
    pub reactive: f64,
    pub iterative: f64,
    pub fitted: bool,
}

/// A prediction, against a run that the model was not fitted on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    pub point: Settings,
    pub strategy: Strategy,
    pub quantity: Quantity,
    pub history: f64,
    /// `history` over the largest that was fitted.
    pub times_fitted: f64,
    pub predicted: f64,
    pub measured: f64,
    /// `predicted / measured − 1`.
    pub error: f64,
}

impl Measure {
    fn of(self, cell: &Cell) -> Option<f64> {
        let cost = match self {
            Measure::Time => cell.ns_per_event(),
            Measure::Fuel => cell.fuel_per_event(),
            Measure::Service => cell.response.as_ref().map(|response| response.service_ns),
        };
        cost.filter(|&cost| cost > 0.0)
    }

    /// The measure's name, for people.
    pub fn name(self) -> &'static str {
        match self {
            Measure::Time => "time per event",
            Measure::Fuel => "fuel per event",
            Measure::Service => "time per event pushed alone",
        }
    }

    /// A cost with its unit.
    pub fn show(self, cost: f64) -> String {
        if self == Measure::Fuel { words::amount(cost) } else { words::duration(cost) }
    }
}

/// A model for each measure, experiment and runtime whose sweep makes the history grow.
pub(super) fn fit_all(pairs: &[Pair<'_>]) -> Vec<Model> {
    let holding = pairs.iter().copied().filter(|pair| pair.history() > 0.0);
    let mut models = Vec::new();
    for sweep in grouped(holding, |pair| (pair.reactive.experiment.clone(), pair.reactive.runtime.clone())) {
        let along = |axis: &str| grouped(sweep.iter().copied(), |pair| words::label("", &others(pair, axis)));
        let growth =
            |axis: &str| along(axis).iter().map(|line| spread(line.iter().map(Pair::history))).fold(1.0, f64::max);
        let axes = sweep[0].reactive.point.keys().filter(|name| !names::same(name, "seed"));
        let Some(axis) = axes.max_by(|a, b| growth(a).total_cmp(&growth(b))) else { continue };
        for mut line in along(axis) {
            line.sort_by(|a, b| a.history().total_cmp(&b.history()));
            let measures = [Measure::Time, Measure::Fuel, Measure::Service];
            models.extend(measures.into_iter().filter_map(|measure| Model::fit(&line, axis, measure)));
        }
    }
    models
}

/// Groups in the order of their first members.
fn grouped<'a, K: Ord>(pairs: impl Iterator<Item = Pair<'a>>, key: impl Fn(&Pair<'a>) -> K) -> Vec<Vec<Pair<'a>>> {
    let (mut groups, mut positions) = (Vec::<Vec<_>>::new(), BTreeMap::new());
    for pair in pairs {
        let position = *positions.entry(key(&pair)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(pair);
    }
    groups
}

fn others(pair: &Pair<'_>, axis: &str) -> Settings {
    let mut point = pair.reactive.point.clone();
    point.retain(|name, _| name != axis && !names::same(name, "seed"));
    point
}

/// The ratio of the largest history to the smallest.
fn spread(histories: impl Iterator<Item = f64> + Clone) -> f64 {
    histories.clone().fold(0.0, f64::max) / histories.fold(f64::INFINITY, f64::min)
}

impl Model {
    /// `line` is sorted by history.
    fn fit(line: &[Pair<'_>], axis: &str, measure: Measure) -> Option<Model> {
        let measured = line.iter().filter_map(|pair| {
            let (reactive, iterative) = (measure.of(pair.reactive)?, measure.of(pair.iterative)?);
            Some((
                *pair,
                Run { point: pair.reactive.point.clone(), history: pair.history(), reactive, iterative, fitted: false },
            ))
        });
        let (pairs, mut runs): (Vec<Pair<'_>>, Vec<Run>) = measured.unzip();
        let (smallest, largest) = (runs.first()?.history, runs.last()?.history);
        if largest < smallest * DISTINCT {
            return None;
        }
        runs.iter_mut().for_each(|run| run.fitted = run.history <= (largest / SMALL).max(smallest));
        let measured_crossover = hold_out_crossing(&mut runs);

        let fitted = || runs.iter().zip(&pairs).filter(|(run, _)| run.fitted);
        // A short run pays for its first allocations over few events, so only the longest ones set c.
        let longest = fitted().map(|(_, pair)| pair.reactive.events).max()?;
        let long = || fitted().filter(|(_, pair)| pair.reactive.events >= longest - longest / 4);
        let c = long().map(|(run, _)| run.reactive).sum::<f64>() / long().count() as f64;
        let points: Vec<(f64, f64)> = fitted().map(|(run, _)| (run.history, run.iterative)).collect();
        let a_assumed = spread(points.iter().map(|&(n, _)| n)) < DISTINCT;
        let (a, b) = if a_assumed { line_through(c, &points) } else { least_squares(&points) };

        let mut model = Model {
            experiment: line[0].reactive.experiment.clone(),
            runtime: line[0].reactive.runtime.clone(),
            axis: axis.into(),
            fixed: others(&line[0], axis),
            measure,
            c,
            a,
            b,
            a_assumed,
            runs,
            crossover: (c > a && b > 0.0).then(|| (c - a) / b),
            measured_crossover,
            predictions: Vec::new(),
        };
        let held_out = model.runs.iter().zip(&pairs).filter(|(run, _)| !run.fitted);
        let cells = held_out.flat_map(|(_, pair)| [(pair, pair.reactive), (pair, pair.iterative)]);
        model.predictions = cells.flat_map(|(pair, cell)| model.test_against(cell, pair.history())).collect();
        Some(model)
    }

    /// What an event costs a strategy when iterative would hold `history` rows.
    pub fn cost(&self, strategy: Strategy, history: f64) -> f64 {
        if strategy == Strategy::Reactive { self.c } else { self.a + self.b * history }
    }

    /// The largest history that the fit saw.
    pub fn fitted_history(&self) -> f64 {
        self.runs.iter().filter(|run| run.fitted).map(|run| run.history).fold(0.0, f64::max)
    }

    /// The experiment and the names that are fixed.
    pub fn label(&self) -> String {
        words::label(&self.experiment, &self.fixed)
    }

    /// Where the strategies cross, as a sentence without its full stop.
    pub fn crossing(&self) -> String {
        let rows = |n: f64| format!("{} rows", words::amount(n));
        match (self.crossover, self.measured_crossover) {
            _ if self.a_assumed => "a crossover needs small runs of two sizes or more".into(),
            (Some(predicted), Some(measured)) => {
                let error = words::error(predicted / measured - 1.0);
                format!("iterative is cheaper below {} (measured {}, error {error})", rows(predicted), rows(measured))
            }
            (Some(predicted), None) => {
                format!("iterative is cheaper below {} (no held-out runs cross)", rows(predicted))
            }
            (None, Some(measured)) => format!("no crossover is predicted, but the runs cross at {}", rows(measured)),
            (None, None) => "no crossover is predicted: reactive is cheaper at any size".into(),
        }
    }

    fn test_against(&self, cell: &Cell, history: f64) -> Vec<Prediction> {
        let (cost, Some(measured)) = (self.cost(cell.strategy, history), self.measure.of(cell)) else { return vec![] };
        let further = match (self.measure, &cell.response, &cell.profile) {
            (Measure::Time, ..) => Some((Quantity::Saturation, 1e9 / cost, 1e9 / measured)),
            (Measure::Service, Some(response), Some(profile)) => {
                let predicted = self.mean_response(cell.strategy, &profile.curve, response.rate);
                Some((Quantity::MeanResponse, predicted, response.all.mean_ns))
            }
            _ => None,
        };
        let prediction = |(quantity, predicted, measured): (Quantity, f64, f64)| Prediction {
            point: cell.point.clone(),
            strategy: cell.strategy,
            quantity,
            history,
            times_fitted: history / self.fitted_history(),
            predicted,
            measured,
            error: predicted / measured - 1.0,
        };
        let all = [(Quantity::Cost, cost, measured)].into_iter().chain(further).map(prediction);
        all.filter(|prediction| prediction.error.is_finite()).collect()
    }

    /// The mean response of a single-server queue whose service times follow the model as the history grows.
    ///
    /// A closed formula needs a steady state, which a growing history or an overload never reaches.
    fn mean_response(&self, strategy: Strategy, curve: &[Work], rate: f64) -> f64 {
        /// A result file may come from anyone, and no trace is longer.
        const MOST_EVENTS: u64 = 50_000_000;
        let (mut queue, mut last, mut total_ns) = (Queue::new(rate), Work::default(), 0.0);
        for &work in curve.iter().filter(|work| work.events <= MOST_EVENTS) {
            let events = work.events.saturating_sub(last.events);
            let growth = (work.rows_held as f64 - last.rows_held as f64) / events as f64;
            let held = |event: u64| last.rows_held as f64 + growth * event as f64;
            total_ns += (1..=events).map(|event| queue.serve(self.cost(strategy, held(event)))).sum::<f64>();
            last = Work { events: work.events.max(last.events), ..work };
        }
        total_ns / last.events as f64
    }
}

/// Finds where iterative stops being cheaper, and holds the two runs around that point out of the fit, so that they can
/// test the predicted crossover. Returns `None`, and changes nothing, if too few runs would remain to fit.
fn hold_out_crossing(runs: &mut [Run]) -> Option<f64> {
    let lead = |run: &Run| run.reactive - run.iterative;
    let below = runs.windows(2).rposition(|two| lead(&two[0]) > 0.0 && lead(&two[1]) <= 0.0)?;
    let around = BTreeSet::from([below, below + 1]);
    let rest = runs.iter().enumerate().filter(|(index, run)| run.fitted && !around.contains(index));
    if spread(rest.map(|(_, run)| run.history)) < DISTINCT {
        return None;
    }
    around.into_iter().for_each(|index| runs[index].fitted = false);
    let (before, after) = (&runs[below], &runs[below + 1]);
    Some(before.history + (after.history - before.history) * lead(before) / (lead(before) - lead(after)))
}

/// Fits a and b by least squares, with neither below zero. Weights of 1/cost let small runs set a and large ones b.
fn least_squares(points: &[(f64, f64)]) -> (f64, f64) {
    let sum = |term: &dyn Fn(f64, f64) -> f64| points.iter().map(|&(n, cost)| term(n, cost) / cost).sum::<f64>();
    let weight = sum(&|_, _| 1.0);
    let (mean_n, mean_cost) = (sum(&|n, _| n) / weight, sum(&|_, cost| cost) / weight);
    let b = (sum(&|n, cost| (n - mean_n) * (cost - mean_cost)) / sum(&|n, _| (n - mean_n) * (n - mean_n))).max(0.0);
    let a = mean_cost - b * mean_n;
    if a < 0.0 { line_through(0.0, points) } else { (a, b) }
}

/// The line from a given a through the middle of the points.
fn line_through(a: f64, points: &[(f64, f64)]) -> (f64, f64) {
    let (rise, run) = points.iter().fold((0.0, 0.0), |(rise, run), &(n, cost)| (rise + cost - a, run + n));
    (a, (rise / run).max(0.0))
}

impl Prediction {
    /// What is predicted, and then the predicted and the measured figure with their unit.
    pub fn show(&self, measure: Measure) -> (&'static str, [String; 2]) {
        let figures = [self.predicted, self.measured];
        match self.quantity {
            Quantity::Cost => (measure.name(), figures.map(|cost| measure.show(cost))),
            Quantity::Saturation => ("saturation rate", figures.map(|rate| format!("{}/s", words::amount(rate)))),
            Quantity::MeanResponse => ("mean response time", figures.map(words::duration)),
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [c, a, b] = [self.c, self.a, self.b].map(|cost| self.measure.show(cost));
        let note = if self.a_assumed { ", taking both to cost the same at n = 0" } else { "" };
        let fitted = words::amount(self.fitted_history());
        write!(f, "{}: reactive {c}, iterative {a} + {b} × n; fitted up to n = {fitted}{note}", self.measure.name())
    }
}
