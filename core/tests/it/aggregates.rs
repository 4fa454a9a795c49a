//! Each aggregate gives what its formula in the language reference gives. The strategies share the formulas, so their
//! agreement says nothing about them. The values here are small whole numbers, whose sums floats hold exactly.

use eddyline_core::{Batch, Engine, Rules, Strategy};
use eddyline_types::time::Zone;
use serde_json::Value as Json;

use crate::harness::{Dice, Run, SECOND};

/// The second of an event, and its x and y. NaN stands for null, here and in results.
type Event = (f64, f64, f64);

fn mean(xs: &[f64]) -> f64 {
    xs.iter().sum::<f64>() / xs.len() as f64
}

/// Half the mean product of the differences, over all pairs of rows: a route that the engine does not take.
fn covariance(ys: &[f64], xs: &[f64], sample: bool) -> f64 {
    let rows = || ys.iter().zip(xs);
    let products: f64 = rows().flat_map(|(y, x)| rows().map(move |(v, u)| (y - v) * (x - u))).sum();
    let n = xs.len() as f64;
    products / (2.0 * n * (n - f64::from(sample)))
}

fn percentile(xs: &[f64], share: f64) -> f64 {
    let mut sorted = xs.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = share * (xs.len() - 1) as f64;
    let (low, high) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    low + (high - low) * rank.fract()
}

/// Those that take x alone, over the events that have it.
fn of_one(call: &str, events: &[Event]) -> f64 {
    let xs: Vec<f64> = events.iter().map(|it| it.1).filter(|x| !x.is_nan()).collect();
    let Some((&newest, others)) = xs.split_last() else {
        return if call.starts_with("count") { 0.0 } else { f64::NAN };
    };
    let share_above = xs.iter().filter(|&&x| x > 1.0).count() as f64 / xs.len() as f64;
    match call {
        "count(X)" => xs.len() as f64,
        "count(DISTINCT X)" => (0..xs.len()).filter(|&at| !xs[..at].contains(&xs[at])).count() as f64,
        "sum(X)" => xs.iter().sum(),
        "avg(X)" => mean(&xs),
        "min(X)" => percentile(&xs, 0.0),
        "max(X)" => percentile(&xs, 1.0),
        "first(X)" => xs[0],
        "last(X)" => newest,
        "median(X)" => percentile(&xs, 0.5),
        "percentile(X, 0.9)" => percentile(&xs, 0.9),
        "var_pop(X)" => covariance(&xs, &xs, false),
        "var_samp(X)" => covariance(&xs, &xs, true),
        "stddev(X)" => covariance(&xs, &xs, false).sqrt(),
        "stddev_samp(X)" => covariance(&xs, &xs, true).sqrt(),
        "probability(x > 1)" => share_above,
        "expected(x > 1, 10)" => share_above * 10.0,
        "zscore(X)" => (newest - mean(others)) / covariance(others, others, true).sqrt(),
        "increase(X)" => xs.windows(2).map(|two| if two[1] < two[0] { two[1] } else { two[1] - two[0] }).sum(),
        _ => panic!("{call} has no formula"),
    }
}

/// The mean of the value in force in each second from `start`, of those seconds that have one.
fn time_avg(events: &[Event], start: f64, now: f64) -> f64 {
    let in_force = |second: i64| events.iter().rfind(|it| it.0 <= second as f64 && !it.1.is_nan()).map(|it| it.1);
    mean(&(start as i64..now as i64).filter_map(in_force).collect::<Vec<_>>())
}

/// With a half-life of a second and whole seconds between events, each weight is an exact power of two.
fn ewma(events: &[Event]) -> f64 {
    let samples = events.iter().filter(|it| !it.1.is_nan()).map(|it| (it.0, it.1));
    let step =
        |(since, mean): (f64, f64), (at, x): (f64, f64)| (at, x + (mean - x) * 0.5_f64.powi((at - since) as i32));
    samples.reduce(step).map_or(f64::NAN, |(_, mean)| mean)
}

/// Those that take y and x, over the events that have both.
fn of_two(call: &str, events: &[Event]) -> f64 {
    let (ys, xs): (Vec<f64>, Vec<f64>) =
        events.iter().filter(|it| !(it.1 + it.2).is_nan()).map(|it| (it.2, it.1)).unzip();
    let [joint, of_y, of_x] = [(&ys, &xs), (&ys, &ys), (&xs, &xs)].map(|(a, b)| covariance(a, b, false));
    let corr = (joint / (of_y.sqrt() * of_x.sqrt())).clamp(-1.0, 1.0);
    match call {
        "covar_pop(Y, X)" => joint,
        "covar_samp(Y, X)" => covariance(&ys, &xs, true),
        "corr(Y, X)" => corr,
        "regr_slope(Y, X)" => joint / of_x,
        "regr_intercept(Y, X)" => mean(&ys) - joint / of_x * mean(&xs),
        "regr_r2(Y, X)" if of_y == 0.0 && of_x > 0.0 => 1.0,
        "regr_r2(Y, X)" => corr * corr,
        _ => panic!("{call} has no formula"),
    }
}

const CALLS: &str = "count(X); count(DISTINCT X); sum(X); avg(X); min(X); max(X); first(X); last(X); median(X); \
    percentile(X, 0.9); var_pop(X); var_samp(X); stddev(X); stddev_samp(X); probability(x > 1); expected(x > 1, 10); \
    zscore(X); increase(X); time_avg(X); ewma(X, 1 SECOND); \
    covar_pop(Y, X); covar_samp(Y, X); corr(Y, X); regr_slope(Y, X); \
    regr_intercept(Y, X); regr_r2(Y, X)";

fn events(dice: &mut Dice) -> (Vec<Event>, Batch) {
    let (mut events, mut batch, mut second) = (Vec::new(), Batch::new(), 0);
    for n in 0..40 {
        second += dice.pick(&[0, 1, 1, 2, 5]);
        let [x, y] = [7, 3].map(|range| if dice.one_in(8) { f64::NAN } else { dice.below(range) as f64 - 2.0 });
        events.push((second as f64, x, y));
        batch.event(second * SECOND).set("n", n).set("j", dice.below(4) as f64).set("x", x).set("y", y);
    }
    (events, batch)
}

#[test]
fn every_aggregate_follows_its_formula_over_floats_integers_and_intervals() {
    // In these, rows leave oldest first, in any order, and all at once.
    // Each has its length, if the clock begins it.
    let keeps = [
        ("KEEP 3 ROWS", None),
        ("KEEP 12 SECONDS", Some(12.0)),
        ("KEEP LAST PER j", None),
        ("KEEP EVERY 8 SECONDS", Some(8.0)),
        ("KEEP 3 SECONDS", Some(3.0)),
        ("KEEP 6 SECONDS EVERY 4 SECONDS", Some(6.0)),
        ("KEEP 2 SECONDS EVERY 3 SECONDS", Some(2.0)),
    ];
    let forms = [("x", "y"), ("CAST(x AS INTEGER)", "(y) SECONDS"), ("(x) SECONDS", "y")];
    for (seed, ((keep, length), (x, y))) in (0..).zip(keeps.into_iter().flat_map(|keep| forms.map(|form| (keep, form))))
    {
        let calls = || CALLS.split("; ").enumerate();
        let items: String =
            calls().map(|(at, call)| format!(", {} AS v{at}", call.replace('X', x).replace('Y', y))).collect();
        let rules = Rules::compile(&format!("SELECT collect(n) AS held{items} FROM r {keep}")).unwrap();
        let (events, batch) = events(&mut Dice::new(seed));
        let rows = Run { rules, tables: Vec::new(), events: batch, until: None }.agreed(7).unwrap().rows;
        assert!(rows.len() > 5, "{keep}");
        for row in rows.iter().map(|line| serde_json::from_str::<Json>(line).unwrap()) {
            let now = (Zone::default().parse(row["_time"].as_str().unwrap()).unwrap() / SECOND) as f64;
            let numbers = row["held"].as_array().unwrap();
            let held: Vec<Event> = numbers.iter().map(|n| events[n.as_u64().unwrap() as usize]).collect();
            for (at, call) in calls() {
                let want = match (call, length) {
                    ("time_avg(X)", Some(length)) => time_avg(&events, now - length, now),
                    ("time_avg(X)", None) => time_avg(&held, 0.0, now),
                    ("ewma(X, 1 SECOND)", _) => ewma(&held),
                    _ if call.contains('Y') => of_two(call, &held),
                    _ => of_one(call, &held),
                };
                let want = Some(want).filter(|want| want.is_finite());
                assert_eq!(row[format!("v{at}")].as_f64(), want, "{call} of {x} and {y}, {keep}, at {now}: {held:?}");
            }
        }
    }
}

#[test]
fn a_percentile_is_the_same_as_its_window_grows_large_and_empties() {
    let rules = Rules::compile("SELECT percentile(x, 0.3) AS p FROM r KEEP 700 SECONDS;").unwrap();
    let (dice, mut batch) = (&mut Dice::new(1), Batch::new());
    for second in (0..900).chain(1400..1700).chain(2500..2600) {
        batch.event(second * 1_000_000).set("x", dice.below(300) as f64);
    }
    let [reactive, iterative] = Strategy::ALL.map(|strategy| {
        Vec::from_iter(Engine::new(&rules, strategy).push(&batch).unwrap().rows().map(|row| row.get("p")))
    });
    assert_eq!((reactive.len(), reactive), (1300, iterative));
}

#[test]
fn a_list_is_built_only_for_the_reports_that_pass_having() {
    for having in ["count(*) > 5000", "count(*) % 1000 = 0", "k = 'b' AND collect(x)[1] = 0"] {
        let rules = Rules::compile(&format!("SELECT k, collect(x) FROM r KEEP 1 DAY GROUP BY k HAVING {having}"));
        let (mut engine, mut events) = (Engine::new(&rules.unwrap(), Strategy::Reactive), Batch::new());
        (0..2_000).for_each(|n| _ = events.event(n).set("k", "a").set("x", n));
        assert_eq!(engine.push(&events).unwrap().len(), if having.contains('%') { 2 } else { 0 });
        assert!(engine.rows_touched() < 10_000, "{having}: {}", engine.rows_touched());
    }
}
