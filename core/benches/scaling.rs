//! Cost per event against the number of events held, for each strategy: `cargo bench -p eddyline-core --bench scaling`.
//!
//! Each rule first fills its window, untimed. The table gives the median of several timed runs, and the ratio of the
//! largest size's cost to the smallest's. An argument picks the rows whose name holds it.

use std::hint::black_box;
use std::time::{Duration, Instant};

use eddyline_core::{Batch, Engine, Options, Rules, Strategy};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

const SIZES: [i64; 4] = [100, 1_000, 10_000, 100_000];
const RUNS: usize = 5;
const RUN_TIME: Duration = Duration::from_millis(40);
/// Filling a window costs iterative the square of its size.
const LARGEST_ITERATIVE: i64 = 10_000;

/// Each holds about `$n` events of `r`, which come one a millisecond. `id` counts them, and `value` is from 0 to 99.99.
const RULES: &[(&str, &str)] = &[
    ("window: mean, variance", "SELECT avg(value), variance(value) FROM r KEEP $n ROWS"),
    ("window: min, max", "SELECT min(value), max(value) FROM r KEEP $n MILLISECONDS"),
    ("window: median", "SELECT median(value) FROM r KEEP $n ROWS"),
    ("join: equality", "SELECT a.value, b.value AS before FROM r a, r b KEEP $n ROWS WHERE a.id - 50 = b.id"),
    ("window: collect, no rows", "SELECT collect(value) FROM r KEEP $n ROWS HAVING count(*) = 0"),
    ("join: comparison", "SELECT a.id FROM r a KEEP $n ROWS, r b KEEP $n ROWS WHERE a.value > b.value + 200"),
    ("join: band", "SELECT a.id FROM r a, r b KEEP $n ROWS WHERE abs(a.value - b.value - 0.005) < 0.001"),
    ("pattern: never completes", "SELECT A.id FROM r A, r B MATCHING [$n MILLISECONDS: A, B] WHERE B.value < 0"),
    (
        "pattern: sequence, next",
        "SELECT A.id FROM r A, r B, r C MATCHING [$n MILLISECONDS: A, B, C] POLICY NEXT
         WHERE A.value > 90 AND B.value < 10 AND C.value > 10",
    ),
    (
        "pattern: and, consume",
        "SELECT A.id FROM r A, r B MATCHING [$n MILLISECONDS: A & B] POLICY CHRONOLOGICAL CONSUME
         WHERE A.value > 10 AND B.value <= 10",
    ),
    (
        "pattern: negation, recent",
        "SELECT A.id FROM r A, r B, r T, r C MATCHING [$n MILLISECONDS: A, !T, B+, C] POLICY RECENT REUSE
         WHERE A.value < 40 AND B.value BETWEEN 40 AND 80 AND T.value BETWEEN 80 AND 90 AND C.value > 90",
    ),
    ("pattern: absence", "SELECT A.id FROM r A, r T MATCHING [$n MILLISECONDS: A, !T] WHERE T.value < 0"),
    (
        "compared steps: last fails",
        "SELECT A.id FROM r A, r B, r C MATCHING [$n MILLISECONDS: A, B, C]
         WHERE B.value > A.value AND C.value > B.value + 200",
    ),
    (
        "compared steps: chain of four",
        "SELECT A.id FROM r A, r B, r C, r D MATCHING [$n MILLISECONDS: A, B, C, D] POLICY RECENT
         WHERE B.value < A.value - 40 AND C.value < B.value - 40 AND D.value < C.value - 40",
    ),
    (
        "compared steps: next",
        "SELECT A.id FROM r A, r B, r C MATCHING [$n MILLISECONDS: A, B, C] POLICY NEXT
         WHERE B.value > A.value AND C.value > B.value + 50",
    ),
];

struct Feed {
    engine: Engine,
    batch: Batch,
    random: Xoshiro256PlusPlus,
    next: i64,
}

impl Feed {
    /// The engine's time for some more events.
    fn push(&mut self, events: i64) -> Duration {
        self.batch.clear();
        for id in self.next..self.next + events {
            let value = (self.random.next_u64() % 10_000) as f64 / 100.0;
            self.batch.event(id * 1_000).set("id", id as f64).set("value", value);
        }
        self.next += events;
        let start = Instant::now();
        black_box(self.engine.push(&self.batch).expect("the rules run").len());
        start.elapsed()
    }
}

fn nanoseconds_per_event(text: &str, strategy: Strategy, size: i64) -> f64 {
    let mut options = Options::default();
    options.parameters.push(("n".into(), size.into()));
    let rules = Rules::compile_with(&format!("CREATE PARAMETER n = 1; {text}"), &options).expect("the rules compile");
    let (engine, random) = (Engine::new(&rules, strategy), Xoshiro256PlusPlus::seed_from_u64(1));
    let mut feed = Feed { engine, batch: Batch::new(), random, next: 0 };
    feed.push(size + 1_000);
    let mut runs = [0.0; RUNS].map(|_| {
        let (first, mut spent) = (feed.next, Duration::ZERO);
        while spent < RUN_TIME {
            spent += feed.push(if strategy == Strategy::Reactive { 1_000 } else { 50 });
        }
        spent.as_nanos() as f64 / (feed.next - first) as f64
    });
    runs.sort_by(f64::total_cmp);
    runs[RUNS / 2]
}

fn main() {
    let wanted = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    println!(
        "{:<40}{}{:>10}",
        "ns per event, by events held",
        SIZES.map(|size| format!("{size:>10}")).concat(),
        "growth"
    );
    for (name, text) in RULES.iter().filter(|(name, _)| name.contains(&wanted)) {
        for strategy in Strategy::ALL {
            // Iterative tries every choice of events for these, which would take hours.
            if strategy == Strategy::Iterative && name.starts_with("compared steps") {
                continue;
            }
            let sizes = SIZES.into_iter().filter(|&size| strategy == Strategy::Reactive || size <= LARGEST_ITERATIVE);
            let costs: Vec<f64> = sizes.map(|size| nanoseconds_per_event(text, strategy, size)).collect();
            let cells: String = costs.iter().map(|cost| format!("{cost:>10.0}")).collect();
            println!("{name:<30}{strategy:<10}{cells:<40}{:>9.1}×", costs[costs.len() - 1] / costs[0]);
        }
    }
}
