//! Learns a rule from a history.
//!
//! The search sees only the earlier part of the history, and tries its rules in a quick model of the engine. The few best
//! are then written out and run by the engine itself, which gives every score that is reported.
//!
//! | Step | Modules |
//! |---|---|
//! | 1. Choose the fields, and the keys to try | `columns` |
//! | 2. Derive numbers from them, over windows of many lengths | `signals`, `features`, `windows` |
//! | 3. Grow conditions an atom at a time | `grow`, which takes proposals from `screen` and `variants`, and weighs them with `drift` |
//! | 4. Look for sequences, absences and shapes | `patterns`, `shapes` |
//! | 5. Tune each rule's numbers, and round them | `refine`, `rounding`, `durations` |
//! | 6. Run the finalists, and keep the simplest that holds up | `write`, `judge` |
//!
//! `rule` has the rules as data, and `model` says when one would fire.

mod columns;
mod drift;
mod durations;
mod features;
mod grow;
mod judge;
mod model;
mod patterns;
mod refine;
mod rounding;
mod rule;
mod screen;
mod shapes;
mod signals;
mod variants;
mod windows;
mod write;

use std::sync::Arc;

use eddyline_lang::Options;
use eddyline_types::Value;
use eddyline_types::time::Zone;
use eddyline_types::wording::quoted;
use serde::{Deserialize, Serialize};

use self::features::Features;
use self::grow::Grower;
use self::judge::Judge;
use self::model::Model;
use self::screen::Screen;
use self::write::{Names, Setting};
use crate::fields::Field;
use crate::fit::Fit;
use crate::history::Keys;
use crate::search::Pace;
use crate::timeline::Timeline;
use crate::{Error, History, Label, Score, Search};

/// The rounds of the beam search that decide between keys, and the most that follow for the best key.
const FIRST_ROUNDS: usize = 2;
const LATER_ROUNDS: usize = 4;
/// The events and incidents that are enough to decide between keys.
const KEY_EVENTS: usize = 15_000;
const KEY_INCIDENTS: usize = 40;
/// The share of the progress that the first rounds take, and the share that is done before the engine judges.
const PROGRESS: [f64; 2] = [0.6, 0.9];

/// Settings for [`learn`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LearnOptions {
    /// The zone of the time of day and week. UTC if `None`.
    pub zone: Option<String>,
    /// The only fields that the rule may read, beside its key. If it is empty, all may be read that do not seem to be
    /// derived from the labels.
    pub only: Vec<String>,
    /// Fields that the rule may not read.
    pub ignore: Vec<String>,
}

/// Whether a learnt rule can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// It also does well on the held-out stretch.
    Holds,
    /// It fits the labels, but there are too few incidents to hold any out.
    Untested,
    /// No rule was found that holds up. The one that is given is only the best attempt.
    Fails,
}

/// The result of [`learn`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Learned {
    /// A rules file with one alert, its parameters, and [`Learned::summary`] as a comment. It reads the streams that the
    /// events name, or else `reading`.
    pub rules: String,
    /// Whether to rely on it.
    pub verdict: Verdict,
    /// The verdict and the scores, as a few lines for people.
    pub summary: String,
    /// The score on the stretch that was searched.
    pub training: Score,
    /// The score on the later stretch, which had no part in the search.
    pub held_out: Option<Score>,
    /// When that stretch starts.
    pub held_out_from_us: Option<i64>,
    /// What else the user should know, such as which fields were left out.
    pub notes: Vec<String>,
}

/// Searches for the simplest rule whose alert fits the history's incidents.
///
/// It considers thresholds, statistics over windows, rates, holds, the time of day and week, combinations of those,
/// sequences and absences of events, and shapes. The same history gives the same rule on every runtime.
pub fn learn(history: &History, options: &LearnOptions) -> Search<Learned> {
    let (history, options) = (history.clone(), options.clone());
    Search::new(|pace| search(history, options, pace))
}

/// What the searches for all keys have in common.
struct Task {
    history: History,
    fields: Vec<Field>,
    setting: Setting,
    zone: Zone,
    /// The start of the held-out stretch.
    until_us: i64,
    pace: Arc<Pace>,
}

async fn search(history: History, options: LearnOptions, pace: Arc<Pace>) -> Result<Learned, Error> {
    let zone = options.zone.as_deref().map_or(Ok(Zone::default()), |name| {
        Zone::named(name).ok_or_else(|| Error::Invalid(format!("there is no time zone {}", quoted(name))))
    })?;
    let (mut notes, held_out_from_us) = (Vec::new(), history.held_out_from());
    let ([fields, key_fields], setting) = (columns::usable(&history, &options, &mut notes)?, setting(&history));
    let task = Task { history, fields, setting, zone, until_us: held_out_from_us.unwrap_or(i64::MAX), pace };

    let Some(mut grower) = task.with_best_key(&key_fields).await else { return Err(nothing_to_read(&notes)) };
    for round in 1..=LATER_ROUNDS {
        let has_gained = grower.model.goes_on().await && grower.round().await;
        task.pace.reached(PROGRESS[0] + (PROGRESS[1] - PROGRESS[0]) * round as f64 / LATER_ROUNDS as f64);
        if !has_gained {
            break;
        }
    }

    let mut compiling = Options::default();
    compiling.zone.clone_from(&options.zone);
    let history = task.history.seen_by(&grower.model.timeline().keys);
    let judge = Judge::new(history, compiling, task.until_us);
    let progress = |share: f64| task.pace.reached(PROGRESS[1] + (1.0 - PROGRESS[1]) * share);
    let Some(winner) = judge.choose(&mut grower, &task.setting, progress).await? else {
        return Err(nothing_to_read(&notes));
    };
    let (training, held_out) = judge.history.scores_around(&winner.alarms, held_out_from_us);
    let verdict = judge.verdict(&winner.alarms);

    let mut lines = vec![match verdict {
        Verdict::Holds => "This rule holds up on a later stretch that the search did not see.".to_owned(),
        Verdict::Untested => "This rule is untested: mark a later incident too, so that one can be held out.".into(),
        Verdict::Fails => "No rule holds up. This is the best attempt, and it should not be relied on.".into(),
    }];
    lines.extend(held_out.iter().map(|score| format!("Held out, from {}: {score}.", Value::Time(task.until_us))));
    lines.push(format!("Searched, from {}: {training}.", Value::Time(task.history.span().start)));
    lines.extend(
        options
            .zone
            .iter()
            .filter(|_| winner.reads_calendar)
            .map(|zone| format!("Run it with --zone {}.", zone.trim())),
    );
    lines.extend(task.pace.is_stopped().then(|| "The search was stopped early.".into()));
    let comment: String = lines.iter().map(|line| format!("-- {line}\n")).collect();
    Ok(Learned {
        rules: format!("{comment}\n{}", winner.text),
        verdict,
        summary: lines.join("\n"),
        training,
        held_out,
        held_out_from_us,
        notes,
    })
}

fn nothing_to_read(notes: &[String]) -> Error {
    let notes: String = notes.iter().map(|note| format!("; {note}")).collect();
    Error::Labels(format!("no rule holds up: nothing in the data tells the incidents from the other times{notes}"))
}

fn setting(history: &History) -> Setting {
    let mut streams: Vec<String> = Vec::new();
    for stream in (0..history.events.len()).map(|row| history.events.stream(row)) {
        if !stream.is_empty() && !streams.iter().any(|known| eddyline_types::names::same(known, stream)) {
            streams.push(stream.into());
        }
    }
    let columns = history.events.columns().map(|(name, _)| name.to_owned());
    let mut names = Names::avoiding(columns.chain(streams.iter().cloned()));
    Setting { stream_field: (streams.len() > 1).then(|| names.fresh("source")), streams, names }
}

impl Task {
    /// The first rounds of the search, for the key that does best in them.
    async fn with_best_key(&self, fields: &[Field]) -> Option<Grower> {
        let (candidates, mut best) = (columns::key_candidates(&self.history, fields), None::<(f64, Grower)>);
        // The keys of a long history are compared on its start, which has to have enough incidents.
        let (times, incidents) = (self.history.events.times(), &self.history.incidents);
        let enough_us = times
            .get(KEY_EVENTS)
            .copied()
            .zip(incidents.get(KEY_INCIDENTS))
            .map(|(time_us, it)| time_us.max(it.start_us));
        let short_us =
            enough_us.filter(|&us| candidates.len() > 1 && 2 * times.partition_point(|&it| it < us) < times.len());
        let shares = (candidates.len() + 2 * usize::from(short_us.is_some())) as f64;
        let reached = |done: f64| self.pace.reached(PROGRESS[0] * done / shares);
        let until_us = short_us.map_or(self.until_us, |us| us.min(self.until_us));
        for (number, (keys, is_likely)) in candidates.iter().enumerate() {
            if best.is_none() || !self.pace.is_stopped() {
                let mut grower = self.start(keys, until_us, |share| reached(number as f64 + share)).await;
                // Where a key makes no difference, it is used only if it looks like one.
                let rank =
                    self.rank(&mut grower) + if *is_likely { -0.03 } else { 0.03 * f64::from(keys.field.is_some()) };
                best = best.filter(|(least, _)| *least <= rank).or(Some((rank, grower)));
            }
        }
        let (_, grower) = best?;
        if short_us.is_none() || self.pace.is_stopped() {
            return Some(grower);
        }
        let keys = &grower.model.timeline().keys;
        let whole = self.start(keys, self.until_us, |share| reached(candidates.len() as f64 + 2.0 * share)).await;
        Some(if self.pace.is_stopped() { grower } else { whole })
    }

    /// The search for one key, as far as is needed to compare keys.
    async fn start(&self, keys: &Arc<Keys>, until_us: i64, progress: impl Fn(f64)) -> Grower {
        let timeline = Timeline::new(&self.history.seen_by(keys), keys.clone(), until_us);
        self.pace.worked(100 * timeline.len()).await;
        let signals = signals::signals(&self.history, &timeline, &self.fields, self.setting.stream_field.as_deref());
        let mut model = Model::new(Features { timeline, signals, zone: self.zone.clone() }, self.pace.clone());
        let screen = Screen::new(&mut model, |share| progress(0.4 * share)).await;
        let (patterns, shapes) = (model.patterns().await, model.shapes().await);
        let mut grower = Grower::new(model, screen);
        grower.add(patterns.into_iter().chain(shapes));
        for round in 0..FIRST_ROUNDS {
            progress(0.5 + 0.5 * round as f64 / FIRST_ROUNDS as f64);
            grower.round().await;
        }
        grower
    }

    /// How well a search has done, in terms that do not depend on its key. Lower is better.
    fn rank(&self, grower: &mut Grower) -> f64 {
        let Some(rule) = grower.pool.first().map(|best| best.rule.clone()) else { return f64::MAX };
        if self.history.column.is_some() {
            return libm::log(1.01 - grower.model.fit(&rule).correlation()) + 0.01 * rule.cost();
        }
        // Labels without keys are met by an alarm of any key.
        let alarms: Vec<Label> =
            grower.model.episodes(&rule, None).iter().map(|it| Label::new(it.start_us, it.end_us, None)).collect();
        let timeline = Timeline::new(
            &self.history,
            Arc::new(Keys::new(&self.history.events, None)),
            grower.model.timeline().span.end,
        );
        Fit::of(&timeline, &timeline.episodes(&alarms)).loss(timeline.incident_weight)
            + grow::penalty(timeline.incidents.len()) * rule.cost()
    }
}
