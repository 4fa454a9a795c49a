//! Seeded events in memory, and timings of the engine on them.

use std::hint::black_box;
use std::time::Instant;

use eddyline_core::{Batch, Engine, Rules, Strategy};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

const BATCH: usize = 4096;
const ROUNDS: usize = 9;

/// One event a millisecond, from a sensor picked at random, with a value uniform over 0.00 to 99.99.
pub struct Load {
    pub events: Vec<(usize, f64)>,
    pub batches: Vec<Batch>,
}

pub fn name(sensor: usize) -> String {
    format!("sensor-{sensor}")
}

impl Load {
    pub fn new(sensors: usize, count: usize) -> Load {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut below = |limit: usize| (random.next_u64() % limit as u64) as usize;
        let events: Vec<_> = (0..count).map(|_| (below(sensors), below(10_000) as f64 / 100.0)).collect();
        let mut batches = vec![Batch::new(); count.div_ceil(BATCH)];
        for (at, &(sensor, value)) in events.iter().enumerate() {
            batches[at / BATCH].event(at as i64 * 1000).set("sensor", name(sensor)).set("value", value);
        }
        Load { events, batches }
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
