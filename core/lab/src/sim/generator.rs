//! Evenly spaced events from sensors picked at random, with values uniform over a grid of decimals.

use eddyline_lang::Rules;
use eddyline_types::{Batch, Text, Value, time};

use super::random::Random;
use crate::experiment::{Error, Experiment, knobs};

pub(super) const FIELDS: [&str; 2] = ["sensor", "value"];

#[derive(Clone, Debug)]
pub(super) struct Generator {
    random: Random,
    sensors: u64,
    events: u64,
    made: u64,
    period_us: i64,
    /// Values are `(lowest + k) / scale` for `k` below `choices`. Dividing gives exactly the float that the printed
    /// decimal parses to, so a log of these events replays to the same rows.
    lowest: f64,
    choices: u64,
    scale: f64,
}

impl Generator {
    pub fn new(experiment: &Experiment, rules: &Rules) -> Result<Generator, Error> {
        let [sensors, events, period_ms, min_value, max_value, decimals] =
            knobs::GENERATOR.each_ref().map(|knob| knob.read(experiment, rules));
        let scale = 10_u64.pow(decimals? as u32) as f64;
        let (lowest, highest) = (libm::round(min_value? * scale), libm::round(max_value? * scale));
        if highest < lowest {
            return Err(Error::invalid("`max_value` is below `min_value`"));
        }
        if lowest.abs().max(highest.abs()) >= 1e15 + 1.0 {
            return Err(Error::invalid("values this large cannot have so many `decimals`: a float holds 15 digits"));
        }
        Ok(Generator {
            random: Random::new(experiment.seed, 0),
            sensors: sensors? as u64,
            events: events? as u64,
            made: 0,
            period_us: libm::round(period_ms? * time::MILLISECOND as f64) as i64,
            lowest,
            choices: (highest - lowest) as u64 + 1,
            scale,
        })
    }

    pub fn next_time(&self) -> Option<i64> {
        (self.made < self.events).then(|| self.made as i64 * self.period_us)
    }

    pub fn end_time(&self) -> i64 {
        self.events.saturating_sub(1) as i64 * self.period_us
    }

    /// Adds at most `most` events.
    pub fn emit(&mut self, batch: &mut Batch, most: usize) {
        let [sensor, value] = FIELDS.map(|name| batch.field(name));
        for _ in 0..most {
            let Some(time_us) = self.next_time() else { break };
            let name = Text::of(format_args!("sensor-{}", self.random.below(self.sensors)));
            let x = (self.lowest + self.random.below(self.choices) as f64) / self.scale;
            batch.event(time_us).put(sensor, Value::Text(name)).put(value, x);
            self.made += 1;
        }
    }
}
