//! `anomaly`, `forecast` and `shape_distance` on made-up series: what they find, what they keep, and what `explain` says.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use eddyline_core::{Batch, Correction, Engine, LiveEngine, Rules, Strategy};
use eddyline_explain::Question;

use crate::explain::ask;
use crate::harness::{Dice, Mode, Run, SECOND};

const STEP: i64 = 300 * SECOND;
/// The readings of one day.
const DAY: usize = 288;
const ALL: &str = "anomaly(x) AS a, forecast(x, 1 HOUR) AS f, shape_distance(x, [0, 3, 1]) AS s";

/// A bell of noise, with a standard deviation of about 1.
fn noise(dice: &mut Dice) -> f64 {
    (0..3).map(|_| dice.below(2001) as f64 / 1000.0 - 1.0).sum()
}

fn series(length: usize, value: impl Fn(usize, f64) -> f64) -> Vec<f64> {
    let dice = &mut Dice::new(7);
    (0..length).map(|at| value(at, noise(dice))).collect()
}

/// High from 08:00 to 18:00.
fn office(at: usize) -> f64 {
    if (96..216).contains(&(at % DAY)) { 80.0 } else { 20.0 }
}

fn run(rules: &str, values: &[f64]) -> Run {
    let mut events = Batch::new();
    for (at, &x) in (0..).zip(values) {
        events.event_in("r", at * STEP).set("k", at % 2).set("x", x);
    }
    Run { rules: Rules::compile(rules).unwrap(), tables: Vec::new(), events, until: None }
}

/// Null is NaN.
fn results(call: &str, values: &[f64]) -> Vec<f64> {
    let Run { rules, events, .. } = run(&format!("SELECT {call} AS v FROM r"), values);
    let mut engine = Engine::new(&rules, Strategy::Reactive);
    engine.push(&events).unwrap().rows().map(|row| row.get("v").as_f64().unwrap_or(f64::NAN)).collect()
}

/// The readings that score above 0.5, after the first three days.
fn anomalies(values: &[f64]) -> Vec<usize> {
    let scores = results("anomaly(x)", values);
    assert!(scores[..31].iter().all(|score| score.is_nan()));
    assert!(scores[31..].iter().all(|score| (0.0..=1.0).contains(score)));
    (3 * DAY..values.len()).filter(|&at| scores[at] > 0.5).collect()
}

fn said(rules: &str, values: &[f64], at: usize) -> String {
    ask(&run(rules, values), &Question::at(at as i64 * STEP), 17).to_string()
}

#[test]
fn each_kind_of_anomaly_is_found_soon_after_it_starts() {
    const START: usize = 10 * DAY + 96;
    type Fault = fn(usize, f64) -> f64;
    let faults: [(&str, usize, Fault); 6] = [
        ("a spike", 0, |at, noise| office(at) + noise + if at == START { 40.0 } else { 0.0 }),
        ("a level between the usual two", 0, |_, noise| 50.0 + noise),
        ("a day that does not start", 40, |_, noise| 20.0 + noise),
        ("a day that does not end", 160, |_, noise| 80.0 + noise),
        ("more noise", 10, |at, noise| office(at) + 10.0 * noise),
        ("a drift", 60, |at, noise| office(at) + noise + (at - START) as f64 / 4.0),
    ];
    for (name, most_delay, fault) in faults {
        let found = anomalies(&series(START + DAY, |at, it| if at < START { office(at) + it } else { fault(at, it) }));
        assert!(found.first().is_some_and(|at| (START..=START + most_delay).contains(at)), "{name}: {found:?}");
    }
}

#[test]
fn what_recurs_is_no_anomaly() {
    type Usual = fn(usize, f64) -> f64;
    let usual: [Usual; 5] = [
        |_, _| 0.1,
        |at, _| at as f64,
        |at, noise| office(at) + noise,
        |at, noise| 30.0 * (at as f64 * TAU / DAY as f64).sin() + noise,
        |at, noise| noise + if at % 100 == 0 { 500.0 } else { 0.0 },
    ];
    for (number, value) in usual.into_iter().enumerate() {
        assert_eq!(anomalies(&series(30 * DAY, value)), [0; 0], "series {number}");
    }
    let false_alarms = anomalies(&series(20_000, |_, noise| noise));
    assert!(false_alarms.len() <= 10, "{false_alarms:?}");
}

#[test]
fn an_incident_scores_once_and_is_forgotten_in_the_end() {
    let spikes = [2000, 2000 + 3 * DAY, 12_000];
    let values = series(12_100, |at, noise| if spikes.contains(&at) { 230.0 } else { office(at) + noise });
    let scores = results("anomaly(x)", &values);
    assert!(scores[2000] > 0.8 && scores[2000 + 3 * DAY] < 0.5 && scores[12_000] > 0.8);
    assert!(scores[2001..2100].iter().all(|&score| score < 0.5));
}

#[test]
fn one_wild_reading_does_not_hide_the_next_anomaly() {
    let values = series(4000, |at, noise| match at {
        2500 => -1e30,
        3500 => 250.0,
        _ => office(at) + noise,
    });
    assert_eq!(anomalies(&values), [2500, 3500]);
}

#[test]
fn the_unit_of_a_series_does_not_matter() {
    let values = series(1500, |at, noise| office(at) + noise * if at > 1200 { 9.0 } else { 1.0 });
    let scores = results("anomaly(x)", &values);
    for call in ["anomaly(x * 1e-30)", "anomaly(1e6 - x * 1.8)", "anomaly(to_timestamp(x))"] {
        let others = results(call, &values);
        assert!((31..1500).all(|at| (scores[at] - others[at]).abs() < 1e-3), "{call}");
    }
}

#[test]
fn the_largest_floats_leave_the_models_working() {
    let values = series(600, |at, noise| if at % 200 < 3 { [f64::MAX, f64::MIN, 5e-324][at % 200] } else { noise });
    assert!(results("anomaly(x)", &values)[31..].iter().all(|score| (0.0..=1.0).contains(score)));
    assert!(results("forecast(x, 36500 DAYS)", &values).iter().all(|it| it.is_finite()));
}

#[test]
fn a_forecast_follows_a_constant_a_line_and_a_turn() {
    assert_eq!(results("forecast(x, 1 HOUR)", &[0.1; 600]), [0.1; 600]);
    let values = series(400, |at, _| if at < 200 { at as f64 } else { 600.0 - 2.0 * at as f64 });
    let forecasts = results("forecast(x, 1 HOUR)", &values);
    for (range, tolerance) in [(3..188, 1e-6), (350..388, 1.0)] {
        range.for_each(|at| assert!((forecasts[at] - values[at + 12]).abs() < tolerance, "{at}: {}", forecasts[at]));
    }
}

#[test]
fn a_forecast_beats_every_fixed_window_on_a_series_that_changes() {
    let wave = series(12 * DAY, |at, noise| 30.0 * (at as f64 * TAU / DAY as f64).sin() + 3.0 * noise);
    let regimes = series(3000, |at, noise| if at < 1500 { 5.0 * noise } else { (at - 1500) as f64 / 2.0 });
    for values in [wave, regimes] {
        let error = |predict: &dyn Fn(usize) -> f64| {
            (DAY..values.len() - 12).map(|at| (predict(at) - values[at + 12]).abs()).sum::<f64>()
        };
        let forecasts = results("forecast(x, 1 HOUR)", &values);
        for length in [1, 2, 4, 8, 16, 64, 256] {
            let mean = |at: usize| values[at + 1 - length..=at].iter().sum::<f64>() / length as f64;
            assert!(error(&|at| forecasts[at]) < 0.9 * error(&mean), "{length}");
        }
    }
}

#[test]
fn every_mode_agrees_in_every_kind_of_window() {
    let values = series(130, |at, noise| if at % 11 == 5 { f64::NAN } else { (noise * at as f64).round() });
    for (from, batch) in [
        ("r", 1),
        ("r GROUP BY k", 7),
        ("r KEEP 45 ROWS", 9),
        ("r KEEP 4 HOURS ALERT WHEN a > 0.1", 4),
        ("r KEEP 20 ROWS PER k KEEP 37 ROWS", 5),
        ("r KEEP EVERY 50 ROWS", 3),
        ("r KEEP 5 HOURS EVERY 2 HOURS", 8),
    ] {
        let outcome = run(&format!("SELECT {ALL} FROM {from}"), &values).agreed(batch);
        let rows = outcome.unwrap_or_else(|fault| panic!("{from}: {fault}")).rows;
        assert!(rows.iter().any(|row| !row.contains("null")), "{from}");
    }
}

#[test]
fn a_long_series_has_bounded_state_that_outlasts_a_restore() {
    let run = run(&format!("SELECT {ALL} FROM r"), &series(10_000, |at, noise| office(at) + noise * noise * noise));
    let mut engine = Engine::new(&run.rules, Strategy::Reactive);
    let whole: Vec<String> = run
        .outcome(Mode { strategy: Strategy::Reactive, batch: usize::MAX, restores: false, advances: false })
        .unwrap()
        .rows;
    for start in (0..10_000).step_by(125) {
        let output = engine.push(&run.events.slice(start..start + 125)).unwrap();
        assert!(output.rows().map(|row| row.to_string()).eq(whole[start..start + 125].iter().cloned()), "{start}");
        let saved = engine.save();
        assert!(saved.len() < 7000 && engine.stats().bytes_held < 7000);
        engine = Engine::restore(&saved).unwrap();
    }
}

#[test]
fn a_late_reading_corrects_the_results_after_it() {
    let run = run(&format!("SELECT k, {ALL} FROM r GROUP BY k"), &series(200, |at, noise| noise * at as f64));
    let mut engine = Engine::new(&run.rules, Strategy::Reactive);
    let (mut live, mut held) = (LiveEngine::new(&engine).unwrap(), BTreeMap::new());
    let fields = |row: eddyline_core::Row<'_>| (row.time(), ["a", "f", "s"].map(|name| row.get(name).to_string()));
    for part in [0..120, 121..150, 120..121, 150..200] {
        let first = live.rows() + 1;
        for (number, row) in (first..).zip(live.push(&run.events.slice(part)).unwrap().rows()) {
            if let Some(Correction::Replaces(old) | Correction::Withdraws(old)) = row.correction() {
                held.remove(&old);
            }
            if !matches!(row.correction(), Some(Correction::Withdraws(_))) {
                held.insert(number, fields(row));
            }
        }
    }
    assert!(live.rows() > 200);
    let mut corrected: Vec<_> = held.into_values().collect();
    corrected.sort();
    assert_eq!(corrected, engine.push(&run.events).unwrap().rows().map(fields).collect::<Vec<_>>());
}

#[test]
fn explain_says_what_was_unusual() {
    let values = series(140, |at, _| if at == 100 { 900.0 } else { (at % 5) as f64 });
    for keep in ["", "KEEP 80 ROWS"] {
        let said = |at| said(&format!("SELECT avg(x), anomaly(x) FROM r {keep}"), &values, at);
        assert!(said(9).contains("`anomaly(x)` is null: it needs 32 values, and has had 10."), "{}", said(9));
        assert!(said(100).contains(": the value is 900, above the 0 to 4 that it has seen."), "{}", said(100));
        assert!(said(101).contains("is 0: the mean") && said(101).contains("scored already"), "{}", said(101));
    }
    let calm = said("SELECT k FROM r GROUP BY k ALERT WHEN anomaly(x) > 0.5", &[3.0; 80], 79);
    assert!(
        calm.contains("`anomaly(x)` is 0: the newest value, and how it came, are like what it has seen."),
        "{calm}"
    );

    let start = 10 * DAY + 96;
    let idle = series(start + DAY, |at, noise| noise + if at < start { office(at) } else { 20.0 });
    let idle = said("SELECT anomaly(x) FROM r", &idle, anomalies(&idle)[0]);
    assert!(idle.contains("usual at this time of day is -"), "{idle}");
}

#[test]
fn explain_starts_afresh_with_a_key_that_expired() {
    let rules = "SELECT anomaly(x) FROM r GROUP BY x > 0 EXPIRE AFTER 1 HOUR";
    let values = series(100, |at, _| if (40..90).contains(&at) { 0.0 } else { 1.0 });
    assert!(said(rules, &values, 92).contains("and has had 3."));
}

#[test]
fn explain_says_what_a_forecast_relies_on() {
    let said = |at| said("SELECT forecast(x, 1 HOUR) FROM r", &series(50, |at, _| at as f64), at);
    assert!(
        said(0).contains("is 0: that is the last value, since it has not yet checked a prediction."),
        "{}",
        said(0)
    );
    assert!(said(40).contains("`forecast(x, 1 HOUR)` is 52: it relies most on the trend of about"), "{}", said(40));
}
