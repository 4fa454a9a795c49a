//! The sensor network of the CEPSwift study, as a discrete-event simulation. The rules' rows feed back into it: a
//! temperature update cools the room, for example.
//!
//! In the study, each update changes a condition by a fixed amount. Here that amount is divided by the number of
//! sensors, so that a large network does not overshoot. The conditions also drift back, so that a long run keeps giving
//! every kind of ticket.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use eddyline_lang::Rules;
use eddyline_types::time::{self, SECOND};
use eddyline_types::{Batch, names};

use super::random::Random;
use crate::experiment::knobs::{self, MOST_ACTIONS};
use crate::experiment::{Error, Experiment, Intervention};

pub(super) const READING: &str = "reading";
pub(super) const TIMEOUT: &str = "timeout";
pub(super) const TEMPERATURE_UPDATE: &str = "temperature_update";
pub(super) const KEEPALIVE_UPDATE: &str = "keepalive_update";
pub(super) const MARGIN_UPDATE: &str = "margin_update";

pub(super) const STREAMS: [(&str, [&str; 2]); 2] = [(READING, ["sensor", "temp"]), (TIMEOUT, ["sensor", "value"])];

const DRIFT_PERIOD_US: i64 = 5 * SECOND;
/// How far the room or the margin falls if every sensor causes one update.
const FALL_PER_ROUND: f64 = 3.0;
const LEAST_MARGIN: f64 = 2.0;
/// Up to this many sensors start a second apart. More are spread over one reading period.
const SMALL_NETWORK: u32 = 10;

/// What happens next. At one instant, actions run in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    Drift,
    Read { sensor: u32, taken: u32 },
    Check { sensor: u32 },
}

/// What the rules' rows change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Conditions {
    pub room: f64,
    pub margin: f64,
    pub keepalive: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Network {
    pub now: Conditions,
    start: Conditions,
    temp_growth: f64,
    qos: u64,
    iterations: u32,
    period_us: i64,
    /// The time of the last reading, which ends the run.
    end_us: i64,
    /// A random stream for each sensor, so that an intervention on one sensor does not change the others' draws.
    random: Vec<Random>,
    schedule: BinaryHeap<Reverse<(i64, Action)>>,
    interventions: BTreeMap<u32, Vec<Intervention>>,
}

impl Network {
    pub fn new(experiment: &Experiment, rules: &Rules) -> Result<Network, Error> {
        let [sensors, iterations, read_period, qos, keepalive, room, temp_growth, margin] =
            knobs::NETWORK.each_ref().map(|knob| knob.read(experiment, rules));
        let (sensors, iterations, period_us) = (sensors? as u32, iterations? as u32, micros(read_period?));
        let start = Conditions { room: room?, margin: margin?, keepalive: keepalive? };
        let gap_us = if sensors <= SMALL_NETWORK { SECOND * i64::from(sensors) } else { period_us };
        let start_us = |sensor: u32| SECOND + gap_us * i64::from(sensor) / i64::from(sensors);
        let end_us = start_us(sensors - 1) + i64::from(iterations - 1) * period_us;

        let checks = time::seconds(end_us) / start.keepalive;
        let actions = f64::from(sensors) * (f64::from(iterations) + checks) + (end_us / DRIFT_PERIOD_US) as f64;
        if actions > MOST_ACTIONS {
            return Err(Error::invalid(format!(
                "this network would make {actions:.0} readings and keepalive checks, and the most is {MOST_ACTIONS}; \
                 lower `sensors` or `iterations`, or raise `keepalive`"
            )));
        }

        let first_actions = (0..sensors).flat_map(|sensor| {
            let check_us = start_us(sensor) + micros(start.keepalive);
            [(start_us(sensor), Action::Read { sensor, taken: 0 }), (check_us, Action::Check { sensor })]
        });
        let mut interventions = BTreeMap::<u32, Vec<Intervention>>::new();
        experiment.interventions.iter().for_each(|&it| interventions.entry(it.sensor).or_default().push(it));
        Ok(Network {
            now: start,
            start,
            temp_growth: temp_growth?,
            qos: qos? as u64,
            iterations,
            period_us,
            end_us,
            random: (0..sensors).map(|sensor| Random::new(experiment.seed, sensor.into())).collect(),
            schedule: first_actions.chain([(DRIFT_PERIOD_US, Action::Drift)]).map(Reverse).collect(),
            interventions,
        })
    }

    /// When the next action is due. It may make no event.
    pub fn next_time(&self) -> Option<i64> {
        self.schedule.peek().map(|&Reverse((time_us, _))| time_us).filter(|&time_us| time_us <= self.end_us)
    }

    pub fn end_time(&self) -> i64 {
        self.end_us
    }

    /// Runs one action, and adds its event if it makes one.
    pub fn act(&mut self, batch: &mut Batch) {
        let Some(Reverse((time_us, action))) = self.schedule.pop() else { return };
        let [sensor_field, temp_field, value_field] = ["sensor", "temp", "value"].map(|name| batch.field(name));
        let mut send = |stream, sensor: u32, field, x: f64| {
            batch.event_in(stream, time_us).put(sensor_field, f64::from(sensor)).put(field, x);
        };
        let again = match action {
            Action::Drift => {
                let toward = |x: f64, goal: f64| if (goal - x).abs() <= 1.0 { goal } else { x + (goal - x).signum() };
                self.now.room += self.temp_growth;
                self.now.margin = toward(self.now.margin, self.start.margin);
                self.now.keepalive = toward(self.now.keepalive, self.start.keepalive);
                Some((DRIFT_PERIOD_US, action))
            }
            Action::Read { sensor, taken } => {
                let margin = libm::round(self.now.margin);
                let error = self.random[sensor as usize].below(2 * margin as u64 + 1) as f64 - margin;
                let since_us = if taken == 0 { i64::MIN } else { time_us - self.period_us };
                let spikes =
                    self.interventions_on(sensor).filter(|it| (since_us + 1..=time_us).contains(&micros(it.at)));
                let temp = spikes.filter_map(|it| it.spike).fold(libm::round(self.now.room) + error, |x, y| x + y);
                if !self.is_silent(sensor, time_us) {
                    send(READING, sensor, temp_field, temp);
                }
                (taken + 1 < self.iterations).then_some((self.period_us, Action::Read { sensor, taken: taken + 1 }))
            }
            Action::Check { sensor } => {
                let draw = self.random[sensor as usize].below(100);
                if draw > self.qos && !self.is_silent(sensor, time_us) {
                    send(TIMEOUT, sensor, value_field, (draw - self.qos) as f64);
                }
                Some((micros(self.now.keepalive), action))
            }
        };
        self.schedule.extend(again.map(|(wait_us, action)| Reverse((time_us.saturating_add(wait_us), action))));
    }

    /// Applies the effect of one row of an output stream, if it has one.
    pub fn react(&mut self, stream: &str) {
        let sensors = self.random.len() as f64;
        if names::same(stream, TEMPERATURE_UPDATE) {
            self.now.room -= FALL_PER_ROUND / sensors;
        } else if names::same(stream, KEEPALIVE_UPDATE) {
            self.now.keepalive += self.start.keepalive / sensors;
        } else if names::same(stream, MARGIN_UPDATE) && self.now.margin > LEAST_MARGIN {
            self.now.margin = (self.now.margin - FALL_PER_ROUND / sensors).max(LEAST_MARGIN);
        }
    }

    fn interventions_on(&self, sensor: u32) -> impl Iterator<Item = &Intervention> {
        self.interventions.get(&sensor).into_iter().flatten()
    }

    fn is_silent(&self, sensor: u32, time_us: i64) -> bool {
        let covers = |at: f64, seconds: f64| (micros(at)..micros(at) + micros(seconds)).contains(&time_us);
        self.interventions_on(sensor).any(|it| it.silence.is_some_and(|seconds| covers(it.at, seconds)))
    }
}

fn micros(seconds: f64) -> i64 {
    libm::round(seconds * SECOND as f64) as i64
}
