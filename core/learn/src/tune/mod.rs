//! The search of rules' parameters. Every trial is a run of the engine.
//!
//! Each parameter's range becomes a ladder of round values. A third of the trials are spread evenly over all the ladders,
//! and the rest descend from the best of those, in steps that halve.

mod axis;

use std::collections::BTreeMap;
use std::sync::Arc;

use eddyline_lang::alert_keys::AlertKeys;
use eddyline_lang::{Diagnostic, Rules};
use eddyline_types::names::same;
use eddyline_types::wording::quoted;
use eddyline_types::{Batch, Value};
use serde::{Deserialize, Serialize};

use self::axis::{Axis, axis, with_values};
use crate::fields::Field;
use crate::fit::Fit;
use crate::history::Keys;
use crate::search::Pace;
use crate::timeline::Timeline;
use crate::trial::Trials;
use crate::{Alarms, Error, History, Label, Score, Search};

const MOST_TRADE_OFFS: usize = 6;

/// Settings for [`tune`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TuneOptions {
    /// Ranges to search, in place of the parameters' own `RANGE`. Those of a duration are in seconds.
    pub ranges: Vec<(String, (f64, f64))>,
    /// The output streams whose rows are alarms. If it is empty, [`Alarms::new`] chooses.
    pub streams: Vec<String>,
    /// How many settings to try, at most. The default is 400.
    pub trials: usize,
}

impl Default for TuneOptions {
    fn default() -> TuneOptions {
        TuneOptions { ranges: Vec::new(), streams: Vec::new(), trials: 400 }
    }
}

/// Values for the parameters that were searched, and how the rules do with them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    /// The values, as [`Options::parameters`](eddyline_lang::Options::parameters) takes them. A duration is in seconds.
    pub parameters: Vec<(String, f64)>,
    /// The score on the stretch that was searched.
    pub training: Score,
    /// The score on the later stretch, which had no part in the choice.
    pub held_out: Option<Score>,
}

/// The result of [`tune`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tuned {
    /// The settings that fit the labels best.
    pub best: Candidate,
    /// The settings that the rules came with.
    pub current: Candidate,
    /// Other settings, each of which beats every other in incidents caught, in false alarms or in delay.
    pub trade_offs: Vec<Candidate>,
    /// When the held-out stretch starts. `None` if there are too few incidents to hold any out.
    pub held_out_from_us: Option<i64>,
    /// How many settings were tried.
    pub trials: usize,
    /// What else the user should know.
    pub notes: Vec<String>,
}

/// Searches the ranges of the rules' parameters for the values that best fit the history's incidents.
///
/// A parameter is left alone if it has no range, or if the rules were compiled with a value for it. `tables` has the
/// name and the rows of each of the rules' tables.
pub fn tune(history: &History, rules: &Rules, tables: &[(String, Batch)], options: &TuneOptions) -> Search<Tuned> {
    let (history, rules, tables, options) = (history.clone(), rules.clone(), tables.to_vec(), options.clone());
    Search::new(|pace| async move { Tuner::new(history, rules, tables, options, pace)?.search().await })
}

/// A rung of each ladder.
type Point = Vec<usize>;

struct Trial {
    loss: f64,
    /// Incidents missed, false alarms and delay, all of which should be small.
    costs: [f64; 3],
    /// Whether the alarms say anything of the incidents, as against being on nearly always or never.
    is_useful: bool,
}

struct Tuner {
    history: History,
    rules: Rules,
    options: TuneOptions,
    axes: Vec<Axis>,
    runs: Trials,
    training: Timeline,
    held_out_from_us: Option<i64>,
    tried: BTreeMap<Point, Result<Trial, Error>>,
    pace: Arc<Pace>,
}

impl Tuner {
    fn new(
        mut history: History,
        rules: Rules,
        tables: Vec<(String, Batch)>,
        options: TuneOptions,
        pace: Arc<Pace>,
    ) -> Result<Tuner, Error> {
        check_names(
            "parameter",
            options.ranges.iter().map(|it| &it.0),
            rules.parameters().iter().map(|it| it.name.as_str()),
        )?;
        check_names("output stream", &options.streams, rules.outputs().iter().map(|it| it.name.as_str()))?;
        let axes = rules.parameters().iter().filter_map(|it| axis(it, &rules, &options).transpose());
        let axes = axes.collect::<Result<Vec<_>, _>>()?;
        if axes.is_empty() {
            return Err(Error::Invalid(
                "there is no parameter to search; give one a range, as in `CREATE PARAMETER limit_c = 8 RANGE 0 TO 15;`".into(),
            ));
        }
        if history.column.is_some() && history.keys.field.is_none() {
            history = history.seen_by(&Arc::new(Keys::new(&history.events, alert_key(&rules, &history))));
        }
        let held_out_from_us = history.held_out_from();
        let training = Timeline::new(&history, history.keys.clone(), held_out_from_us.unwrap_or(i64::MAX));
        let runs = Trials::new(&history.events, tables);
        Ok(Tuner { history, rules, options, axes, runs, training, held_out_from_us, tried: BTreeMap::new(), pace })
    }

    async fn search(mut self) -> Result<Tuned, Error> {
        let current = self.candidate(self.axes.iter().map(|axis| axis.current).collect()).await?;
        let nearest = |axis: &Axis| axis.ladder.partition_point(|&x| x < axis.current).min(axis.ladder.len() - 1);
        let start: Point = self.axes.iter().map(nearest).collect();
        self.loss(&start).await;
        for number in 0..self.options.trials / 3 {
            if self.is_spent() {
                break;
            }
            self.loss(&self.spread(number)).await;
        }
        for point in self.ranked() {
            self.descend(point).await;
        }
        let Some(best) = self.ranked().into_iter().next() else {
            let error = self.tried.into_values().find_map(Result::err);
            return Err(error.unwrap_or_else(|| Error::Invalid("no settings were tried".into())));
        };
        let best = self.centred(best).await;

        let (mut notes, mut trade_offs) = (self.notes(&best), Vec::new());
        for point in self.trade_offs(&best) {
            trade_offs.push(self.candidate(self.values(&point)).await?);
        }
        let best = self.candidate(self.values(&best)).await?;
        match &best.held_out {
            _ if best.training.caught() == 0 => notes.push("no settings in these ranges catch an incident".into()),
            Some(later) if later.f1() < 0.6 * best.training.f1() => {
                notes.push("the best settings do much worse on the held-out stretch, so do not rely on them".into());
            }
            _ => {}
        }
        Ok(Tuned {
            best,
            current,
            trade_offs,
            held_out_from_us: self.held_out_from_us,
            trials: self.tried.len(),
            notes,
        })
    }

    /// Whether the search must end. A tenth of the trials are kept for [`Tuner::centred`].
    fn is_spent(&self) -> bool {
        self.pace.is_stopped() || self.tried.len() >= self.options.trials - self.options.trials / 10
    }

    /// A point of Roberts' R sequence, whose first points cover a cube of any dimension evenly.
    fn spread(&self, number: usize) -> Point {
        let root = (0..20).fold(2.0, |x, _| libm::pow(1.0 + x, 1.0 / (self.axes.len() + 1) as f64));
        let rung = |(axis, dimension): (&Axis, i32)| {
            ((0.5 + number as f64 * libm::pow(root, -f64::from(dimension))).fract() * axis.ladder.len() as f64) as usize
        };
        self.axes.iter().zip(1..).map(rung).collect()
    }

    fn moved(&self, point: &Point, moves: &[(usize, isize)]) -> Point {
        let mut moved = point.clone();
        moves.iter().for_each(|&(axis, by)| {
            moved[axis] = point[axis].saturating_add_signed(by).min(self.axes[axis].ladder.len() - 1)
        });
        moved
    }

    async fn descend(&mut self, mut point: Point) {
        let (mut least, mut share) = (self.loss(&point).await, 8);
        while share <= 256 && !self.is_spent() {
            let step = |axis: usize| (self.axes[axis].ladder.len() / share).max(1) as isize;
            let singles: Vec<(usize, isize)> =
                (0..self.axes.len()).flat_map(|axis| [(axis, step(axis)), (axis, -step(axis))]).collect();
            // A lower threshold often needs a longer hold, so two parameters also move together.
            let pairs =
                singles.iter().flat_map(|&a| singles.iter().filter(move |b| b.0 > a.0).map(move |&b| vec![a, b]));
            let moves: Vec<_> = singles.iter().map(|&single| vec![single]).chain(pairs.take(12)).collect();
            let before = least;
            for moves in moves {
                let next = self.moved(&point, &moves);
                if !self.is_spent() && self.loss(&next).await < least {
                    (least, point) = (self.loss(&next).await, next);
                }
            }
            share *= if least < before { 1 } else { 2 };
        }
    }

    /// Moves each parameter to the middle of the values that do equally well, which leaves a margin on both sides.
    async fn centred(&mut self, mut point: Point) -> Point {
        for axis in 0..self.axes.len() {
            let (least, mut ends) = (self.loss(&point).await, [point.clone(), point.clone()]);
            for (end, direction) in ends.iter_mut().zip([-1, 1]) {
                for step in [64, 32, 16, 8, 4, 2, 1] {
                    let next = self.moved(end, &[(axis, direction * step)]);
                    if self.may_try() && self.loss(&next).await <= least {
                        *end = next;
                    }
                }
            }
            let mut middle = point.clone();
            middle[axis] = ends[0][axis].midpoint(ends[1][axis]);
            if self.may_try() && self.loss(&middle).await <= least {
                point = middle;
            }
        }
        point
    }

    fn may_try(&self) -> bool {
        !self.pace.is_stopped() && self.tried.len() < self.options.trials
    }

    /// The points that ran, best first.
    fn ranked(&self) -> Vec<Point> {
        let mut ran: Vec<_> =
            self.tried.iter().filter_map(|(point, trial)| Some((trial.as_ref().ok()?.loss, point))).collect();
        ran.sort_by(|a, b| a.0.total_cmp(&b.0));
        ran.into_iter().map(|(_, point)| point.clone()).collect()
    }

    /// The best few points of the Pareto front that differ in more than delay, from the most incidents caught to the fewest.
    fn trade_offs(&self, best: &Point) -> Vec<Point> {
        let costs =
            |point: &Point| self.tried[point].as_ref().ok().filter(|trial| trial.is_useful).map(|trial| trial.costs);
        let ranked: Vec<(Point, [f64; 3])> =
            self.ranked().into_iter().filter_map(|it| costs(&it).map(|costs| (it, costs))).collect();
        let (mut front, mut shown) = (Vec::new(), Vec::from_iter(costs(best)));
        for (point, costs) in &ranked {
            let is_beaten =
                ranked.iter().any(|(_, other)| other != costs && other.iter().zip(costs).all(|(a, b)| a <= b));
            if !is_beaten && shown.iter().all(|other| other[..2] != costs[..2]) && front.len() < MOST_TRADE_OFFS {
                shown.push(*costs);
                front.push((point.clone(), *costs));
            }
        }
        front.sort_by(|(_, a), (_, b)| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
        front.truncate(if self.pace.is_stopped() { 2 } else { MOST_TRADE_OFFS });
        front.into_iter().map(|(point, _)| point).collect()
    }

    fn notes(&self, best: &Point) -> Vec<String> {
        let at_end = self
            .axes
            .iter()
            .zip(best)
            .filter(|&(axis, &rung)| rung + 1 == axis.ladder.len() || (rung == 0 && axis.ladder[0] != 0.0));
        let mut notes: Vec<String> = at_end
            .map(|(axis, _)| {
                format!("{} is at an end of its range, so a wider range may do better", quoted(&axis.name))
            })
            .collect();
        let mut failures = self.tried.values().filter_map(|trial| trial.as_ref().err());
        if let Some(first) = failures.next() {
            notes.push(format!("{} of the settings did not run; for one, {first}", 1 + failures.count()));
        }
        notes
    }

    fn values(&self, point: &Point) -> Vec<f64> {
        self.axes.iter().zip(point).map(|(axis, &rung)| axis.ladder[rung]).collect()
    }

    async fn alarms(&self, values: &[f64], until_us: i64) -> Result<Vec<Label>, Error> {
        let rules =
            with_values(&self.rules, self.axes.iter().map(|axis| axis.name.as_str()).zip(values.iter().copied()))?;
        let mut alarms = Alarms::new(&rules, self.history.key());
        if !self.options.streams.is_empty() {
            alarms = alarms.only(&self.options.streams);
        }
        self.runs.run(&rules, alarms, until_us, &self.pace).await
    }

    async fn loss(&mut self, point: &Point) -> f64 {
        if !self.tried.contains_key(point) {
            let alarms = self.alarms(&self.values(point), self.held_out_from_us.unwrap_or(i64::MAX)).await;
            self.tried.insert(point.clone(), alarms.map(|alarms| self.trial(&alarms)));
            self.pace.reached(self.tried.len() as f64 / (self.options.trials + MOST_TRADE_OFFS) as f64);
        }
        self.tried[point].as_ref().map_or(f64::INFINITY, |trial| trial.loss)
    }

    fn trial(&self, alarms: &[Label]) -> Trial {
        let fit = Fit::of(&self.training, &self.training.episodes(alarms));
        let score = self.history.score_within(alarms, &self.training.span);
        let delay_us = score.median_delay_us().unwrap_or(i64::MAX);
        let costs = [(score.delays_us.len() - score.caught()) as f64, score.false_alarms.len() as f64, delay_us as f64];
        // Whoever lists incidents wants them caught above all. A column asks as much for the right events.
        let loss = fit.loss(if self.history.column.is_some() { 1.0 } else { 4.0 });
        Trial { loss, costs, is_useful: fit.incident_f1() > 0.3 && fit.false_alarms < 2.0 * costs[1] + fit.caught }
    }

    async fn candidate(&self, values: Vec<f64>) -> Result<Candidate, Error> {
        let alarms = self.alarms(&values, i64::MAX).await?;
        let (training, held_out) = self.history.scores_around(&alarms, self.held_out_from_us);
        Ok(Candidate {
            parameters: self.axes.iter().map(|axis| axis.name.clone()).zip(values).collect(),
            training,
            held_out,
        })
    }
}

/// The field of the data that the rules' alerts are kept by. A label column marks an event for that key alone.
fn alert_key(rules: &Rules, history: &History) -> Option<Field> {
    let keys = AlertKeys::of(rules);
    let mut names = rules.outputs().iter().flat_map(|stream| keys.fields(&stream.name, |_| Value::Null));
    names.find_map(|name| Field::named(&history.fields, name).ok())
}

fn check_names<'a>(
    what: &str,
    given: impl IntoIterator<Item = &'a String>,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<(), Error> {
    given.into_iter().find(|name| !known.clone().any(|known| same(known, name))).map_or(Ok(()), |name| {
        let error = Diagnostic::error(None, format!("the rules have no {what} {}", quoted(name)));
        Err(Error::Invalid(error.suggesting(name, known).to_string()))
    })
}
