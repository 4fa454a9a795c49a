//! How the engine's cost compares with a hand-written loop, and how it grows with rows, keys and rules.
//!
//! `cargo bench -p eddyline-core [PART]...` prints nanoseconds for each event, and ratios within the run. `ROUNDS` in the
//! environment sets how many timings each median is taken from. With `TSV=1`, `workloads`, `single` and `recognize` also
//! print events a second as tab-separated lines, for `scripts/peers`, and `WORKLOAD` picks one for the first two.

mod by_hand;
mod load;

use std::hint::black_box;

use eddyline_core::{Batch, Value};
use load::{Load, elapsed_ns, engine, generate, medians, name, workload};
use serde::Serialize;

const EVENTS: usize = 1_000_000;
const STATISTICS: &str = "avg(value), var_pop(value)";

const WORKLOADS: [&str; 5] = ["filter", "rolling", "rolling-alert", "timed", "sequence"];

/// `memory` is first, while the heap has nothing to reuse.
const PARTS: [(&str, fn()); 10] = [
    ("memory", memory),
    ("by-hand", against_the_loop),
    ("workloads", workloads),
    ("aggregates", aggregates),
    ("recognize", v_shape),
    ("window", window_size),
    ("keys", many_keys),
    ("rules", many_rules),
    ("single", one_at_a_time),
    ("stalls", stalls),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    if let Some(unknown) = wanted.iter().find(|&arg| PARTS.iter().all(|(part, _)| part != arg)) {
        eprintln!("no part is called {unknown}; choose from {}", PARTS.map(|(part, _)| part).join(", "));
        std::process::exit(2);
    }
    for (part, run) in PARTS.into_iter().filter(|(part, _)| wanted.is_empty() || wanted.iter().any(|arg| arg == part)) {
        println!("{part}");
        run();
    }
}

fn print(label: &str, cost_ns: f64) {
    println!("  {label:<48} {cost_ns:>8.1} ns");
}

fn print_pair(labels: [&str; 2], costs_ns: [f64; 2]) {
    print(labels[0], costs_ns[0]);
    println!("  {:<48} {:>8.1} ns  {:.2}× the cost", labels[1], costs_ns[1], costs_ns[1] / costs_ns[0]);
}

fn chosen_workloads() -> impl Iterator<Item = &'static str> {
    WORKLOADS.into_iter().filter(|name| std::env::var("WORKLOAD").ok().is_none_or(|only| only == *name))
}

fn print_for_scripts(line: String) {
    if std::env::var_os("TSV").is_some() {
        println!("{line}");
    }
}

fn by_sensor(columns: &str, keep: &str) -> String {
    format!("SELECT sensor, {columns} FROM reading KEEP {keep} GROUP BY sensor;")
}

fn against_the_loop() {
    let (load, rules, mut rows) = (Load::new(100, EVENTS), workload("rolling-alert").rules, Vec::new());
    let events = load.events();
    let costs = medians(|| {
        rows.clear();
        [elapsed_ns(|| by_hand::run(100, &events, &mut rows)) / EVENTS as f64, load.cost_ns(&rules, 0)]
    });
    let (mut engine, mut expected) = (engine(&rules), rows.iter());
    for batch in &load.batches {
        for row in engine.push(batch).expect("the events are in order").rows() {
            let &(position, sensor, mean, variance) = expected.next().expect("the loop has as many rows");
            assert_eq!(row.cause(), Some(position as u64 + 1));
            assert!(row.fields().map(|(_, value)| value).eq([name(sensor).into(), mean.into(), variance.into()]));
        }
    }
    assert_eq!(expected.len(), 0, "the engine has as many rows");
    print_pair(["hand-written loop", "engine"], costs);
    println!(
        "  the engine has {:.0}% of the loop's speed, and the same {} rows",
        100.0 * costs[0] / costs[1],
        rows.len()
    );
}

fn workloads() {
    let load = Load::new(100, EVENTS);
    for name in chosen_workloads() {
        let rules = workload(name).rules;
        let [cost_ns] = medians(|| [load.cost_ns(&rules, 0)]);
        print(name, cost_ns);
        print_for_scripts(format!("workloads\t{name}\t{:.0}", 1e9 / cost_ns));
    }
}

fn v_shape() {
    let rules = &workload("v-shape").rules;
    let (short, long) = (Load::new(100, EVENTS / 10), Load::new(100, EVENTS));
    let costs = medians(|| [short.cost_ns(rules, 0), long.cost_ns(rules, 0)]);
    print_pair(["a V shape by key", "over ten times the events"], costs);
    print_for_scripts(format!("recognize\tv-shape\t{:.0}\t{:.0}", 1e9 / costs[1], 1e9 / costs[0]));
}

fn aggregates() {
    let load = Load::new(100, EVENTS / 2);
    for columns in [
        "count(*)",
        "sum(value)",
        "stddev(value)",
        "min(value), max(value)",
        "probability(value > 90)",
        "regr_slope(value, _time)",
        "zscore(value)",
        "time_avg(value)",
        "median(value)",
    ] {
        print(columns, medians(|| [load.cost_ns(&by_sensor(columns, "1000 ROWS"), 0)])[0]);
    }
    for keep in ["ALL", "EVERY 100 ROWS", "EVERY 10 SECONDS", "10 SECONDS KEEP 50 ROWS"] {
        print(
            &format!("mean and variance, KEEP {keep}"),
            medians(|| [load.cost_ns(&by_sensor(STATISTICS, keep), 0)])[0],
        );
    }
}

fn window_size() {
    let load = Load::new(1, 2 * EVENTS);
    let costs = medians(|| ["100 ROWS", "1000000 ROWS"].map(|keep| load.cost_ns(&by_sensor(STATISTICS, keep), EVENTS)));
    print_pair(["one sensor, 100 rows", "one sensor, 1,000,000 rows"], costs);
}

fn many_keys() {
    // Five events for each key leave under 1% of them unseen.
    const WARM_UP: usize = 5_000_000;
    let (loads, rules) =
        ([100, 1_000_000].map(|keys| Load::new(keys, WARM_UP + EVENTS)), by_sensor(STATISTICS, "4 ROWS"));
    print_pair(["100 keys", "1,000,000 keys"], medians(|| loads.each_ref().map(|load| load.cost_ns(&rules, WARM_UP))));
}

fn many_rules() {
    let load = Load::new(1000, EVENTS);
    let own = |sensor| format!("SELECT {STATISTICS} FROM reading KEEP 100 ROWS WHERE sensor = '{}';", name(sensor));
    let rules = [by_sensor(STATISTICS, "100 ROWS"), (0..1000).map(own).collect()];
    let costs = medians(|| rules.each_ref().map(|rules| load.cost_ns(rules, 0)));
    print_pair(["one rule over 1,000 sensors", "1,000 rules, each on its own sensor"], costs);
}

/// The growth of the process, so the allocator's own overhead counts.
fn memory() {
    const ROWS: u64 = 4;
    let resident_kb = || {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse::<u64>().ok()
    };
    let (mut engine, mut batches) =
        (engine(&by_sensor(STATISTICS, &format!("{ROWS} ROWS"))), generate(EVENTS, 8 * EVENTS));
    let mut push = |batch: Batch| _ = engine.push(&batch).expect("the events are in order");
    batches.next().into_iter().for_each(&mut push);
    let before = resident_kb();
    batches.for_each(push);
    let Some((before, after)) = before.zip(resident_kb()) else { return println!("  needs Linux's /proc") };
    let keys = engine.stats().queries[0].keys;
    println!(
        "  {keys} keys take {} bytes each, beyond the {ROWS} floats of their rows",
        (after - before) * 1024 / keys - 8 * ROWS
    );
}

#[derive(Serialize)]
struct Reading<'a> {
    sensor: &'a str,
    value: f64,
}

/// How one event is handed over.
#[derive(Clone, Copy)]
enum Handing {
    InBatch,
    AsStruct,
}

/// The mean cost of a push, the 99.9th percentile and the maximum. Building each event is part of the cost, and the last
/// two include a reading of the clock.
fn push_singly(rules: &str, events: &[(Value, f64)], handing: Handing) -> [f64; 3] {
    let pusher = || {
        let (mut engine, mut batch) = (engine(rules), Batch::new());
        let fields = ["sensor", "value"].map(|name| batch.field(name));
        move |at: usize| {
            let (time_us, (sensor, value)) = (at as i64 * 1000, &events[at]);
            let pushed = match handing {
                Handing::InBatch => {
                    batch.clear();
                    engine.push(batch.event(time_us).put(fields[0], sensor.clone()).put(fields[1], *value))
                }
                Handing::AsStruct => {
                    let reading = Reading { sensor: sensor.as_str().unwrap_or_default(), value: *value };
                    engine.push_event("", time_us, &reading)
                }
            };
            black_box(pushed.expect("the events are in order"));
        }
    };
    medians(|| {
        let mut push = pusher();
        let mean = elapsed_ns(|| (0..EVENTS).for_each(&mut push)) / EVENTS as f64;
        push = pusher();
        let mut each: Vec<f64> = (0..EVENTS).map(|at| elapsed_ns(|| push(at))).collect();
        let (_, &mut tail, slower) = each.select_nth_unstable_by(EVENTS - EVENTS / 1000, f64::total_cmp);
        [mean, tail, slower.iter().copied().fold(tail, f64::max)]
    })
}

fn named_events(sensors: usize) -> Vec<(Value, f64)> {
    Load::new(sensors, EVENTS).events().into_iter().map(|(sensor, value)| (name(sensor).into(), value)).collect()
}

fn print_pushes(label: &str, [mean, tail, worst]: [f64; 3]) {
    println!("  {label:<48} {mean:>8.1} ns  p99.9 {tail:.0} ns  maximum {worst:.0} ns");
}

fn one_at_a_time() {
    let events = named_events(100);
    for name in chosen_workloads() {
        let costs @ [mean, tail, worst] = push_singly(&workload(name).rules, &events, Handing::InBatch);
        print_pushes(name, costs);
        print_pushes(&format!("{name}, by push_event"), push_singly(&workload(name).rules, &events, Handing::AsStruct));
        print_for_scripts(format!("single\t{name}\t{:.0}\t{tail:.0}\t{worst:.0}", 1e9 / mean));
    }
}

/// Single pushes while the tables of keys grow, and while the totals change their scale or go wide and come back.
fn stalls() {
    let rules = workload("rolling").rules;
    print_pushes(
        "rolling, ever-new keys out of 1,000,000",
        push_singly(&rules, &named_events(EVENTS), Handing::InBatch),
    );
    let mut events = named_events(100);
    (0..).zip(&mut events).for_each(|(at, (_, value))| *value *= 10f64.powi(at / 25_000 % 20 * 3));
    print_pushes("rolling, values that span 57 orders of magnitude", push_singly(&rules, &events, Handing::InBatch));
}
