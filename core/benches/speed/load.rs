//! Seeded events in memory, and timings of the engine on them.

use std::hint::black_box;
use std::time::Instant;

use eddyline_core::{Batch, Engine, Rules, Strategy};
use eddyline_lab::experiment::Experiment;
use eddyline_lab::sim::Player;

const BATCH: usize = 4096;
const ROUNDS: usize = 9;

/// The events of the experiments in `examples/bench`, which differ only in their rules.
pub struct Load {
    pub batches: Vec<Batch>,
}

pub fn name(sensor: usize) -> String {
    format!("sensor-{sensor}")
}

pub fn workload(name: &str) -> Experiment {
    let path = format!("{}/../examples/bench/{name}.toml", env!("CARGO_MANIFEST_DIR"));
    Experiment::from_toml(&std::fs::read_to_string(path).expect("the file is there")).expect("it is valid")
}

pub fn generate(sensors: usize, count: usize) -> impl Iterator<Item = Batch> {
    let mut experiment = workload("filter");
    for (name, value) in [("sensors", sensors), ("events", count)] {
        experiment.set(name, value as f64).expect("the generator has that setting");
    }
    let mut player = Player::new(&experiment, Strategy::Reactive).expect("the experiment is valid");
    (0..count.div_ceil(BATCH)).map(move |_| player.step(BATCH).expect("the generator runs").events)
}

impl Load {
    pub fn new(sensors: usize, count: usize) -> Load {
        Load { batches: generate(sensors, count).collect() }
    }

    /// Each event's sensor, by number, and its value.
    pub fn events(&self) -> Vec<(usize, f64)> {
        let event = |batch: &Batch, row| {
            let mut fields = batch.fields(row).map(|(_, value)| value);
            let sensor = fields.next()?.as_str()?.strip_prefix("sensor-")?.parse().ok()?;
            Some((sensor, fields.next()?.as_f64()?))
        };
        let events = self.batches.iter().flat_map(|batch| (0..batch.len()).map(move |row| event(batch, row)));
        events.collect::<Option<_>>().expect("each event has a sensor and a value")
    }

    /// Nanoseconds for each event of a new engine, once `warm_up` events have gone by.
    pub fn cost_ns(&self, rules: &str, warm_up: usize) -> f64 {
        let mut engine = engine(rules);
        let (first, timed) = self.batches.split_at(warm_up / BATCH);
        let mut push = |batches: &[Batch]| {
            for batch in batches {
                black_box(engine.push(batch).expect("the events are in order"));
            }
        };
        push(first);
        elapsed_ns(|| push(timed)) / timed.iter().map(Batch::len).sum::<usize>() as f64
    }
}

pub fn engine(rules: &str) -> Engine {
    Engine::new(&Rules::compile(rules).expect("the rules are valid"), Strategy::Reactive)
}

#[inline(never)]
pub fn elapsed_ns(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_nanos() as f64
}

/// The median of each of several timings. They take turns, so that noise falls on all alike, after one round of warm-up.
pub fn medians<const N: usize>(mut round: impl FnMut() -> [f64; N]) -> [f64; N] {
    let rounds = std::env::var("ROUNDS").ok().and_then(|rounds| rounds.parse().ok()).unwrap_or(ROUNDS);
    let mut samples: Vec<_> = (0..=rounds).map(|_| round()).collect();
    samples.drain(..rounds.min(1));
    std::array::from_fn(|which| {
        samples.sort_by(|a, b| a[which].total_cmp(&b[which]));
        samples[samples.len() / 2][which]
    })
}
