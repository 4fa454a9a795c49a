//! Costs in fuel, which repeat exactly and so can be tested.

use serde_json::{Value, json};

use crate::bench::{cells, result};
use crate::shell::Shell;

/// The fuel per event of one strategy's cells.
fn per_event(result: &Value, strategy: &str) -> Vec<f64> {
    let cells = cells(result).iter().filter(|cell| cell["strategy"] == strategy);
    cells.map(|cell| cell["fuel"].as_f64().unwrap() / cell["events"].as_f64().unwrap()).collect()
}

#[test]
fn fuel_repeats_whatever_else_the_run_does() {
    let shell = Shell::new();
    let fuel = |flags: &str| -> Vec<u64> {
        let result = result(&shell, &format!("base --sweep iterations=13,130 --fuel {flags}"));
        cells(&result).iter().map(|cell| cell["fuel"].as_u64().unwrap()).collect()
    };
    assert_eq!(fuel("--runs 1"), fuel("--runs 2 --jobs 2 --rate 1000"));
}

#[test]
fn reactive_fuel_is_flat_in_window_size_and_iterative_fuel_is_linear() {
    for preset in ["mean", "expectation", "variance-operator"] {
        let result =
            result(&Shell::new(), &format!("{preset} --sweep window=10,100,1000 --set events=10000 --fuel --runs 1"));
        let reactive = per_event(&result, "reactive");
        assert!(reactive.iter().all(|fuel| (fuel / reactive[0] - 1.0).abs() < 0.1), "{preset}: {reactive:?}");

        // A window fills as the run starts, so on average it holds a little less than its size.
        let rows = [10.0, 100.0, 1000.0].map(|window: f64| window - window * (window - 1.0) / 2.0 / 10_000.0);
        let iterative = per_event(&result, "iterative");
        let slopes = [0, 1].map(|step| (iterative[step + 1] - iterative[step]) / (rows[step + 1] - rows[step]));
        assert!(slopes[0] > 1.0 && (slopes[1] / slopes[0] - 1.0).abs() < 0.1, "{preset}: {iterative:?}");

        let model = result["models"].as_array().unwrap().iter().find(|model| model["measure"] == "fuel").unwrap();
        let errors: Vec<f64> =
            model["predictions"].as_array().unwrap().iter().map(|p| p["error"].as_f64().unwrap()).collect();
        assert!(errors.len() == 2 && errors.iter().all(|error| error.abs() < 0.15), "{preset}: {errors:?}");
    }
}

const TABLE_JOIN: &str = "CREATE TABLE t; SELECT r.sensor FROM r JOIN t ON t.sensor = r.sensor WHERE r.value > t.most;";
const AS_OF_JOIN: &str = "INSERT INTO low SELECT sensor, value FROM r WHERE value < 20;
    INSERT INTO high SELECT sensor, value FROM r WHERE value > 80;
    SELECT h.sensor FROM high h JOIN low l KEEP LAST PER sensor ON l.sensor = h.sensor WHERE h.value - l.value > 95;";
const SUBQUERY: &str = "SELECT sensor FROM r WHERE sensor IN (SELECT sensor FROM r KEEP 1 SECOND WHERE value > 99);";
const STATE_MACHINE: &str = "CREATE WINDOW m SCHEMA (sensor STRING, n INTEGER) KEEP LAST PER sensor;
    INSERT INTO m SELECT r.sensor, IF(r.value > 50, coalesce(m.n, 0) + 1, 0) FROM r LEFT JOIN m ON m.sensor = r.sensor;
    SELECT sensor FROM m WHERE n = 5;";

/// Each budget is about a tenth above what the engine needs, in fuel for each event.
#[test]
fn the_speed_workloads_keep_to_their_budgets() {
    let shell = Shell::new();
    let experiment = |name: &str| {
        std::fs::read_to_string(format!("{}/../examples/bench/{name}.toml", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let generated = |rules: &str, sensors: u32| {
        format!("version = 1\nsource = 'generator'\nrules = '''{rules}'''\n[parameters]\nsensors = {sensors}\n")
    };
    let own = |sensor| format!("SELECT avg(value) FROM reading KEEP 100 ROWS WHERE sensor = 'sensor-{sensor}';");
    let limits = (0..100).fold("sensor,most\n".to_string(), |text, sensor| text + &format!("sensor-{sensor},95\n"));
    let budgets = [
        ("filter", experiment("filter"), 66),
        ("rolling", experiment("rolling"), 1350),
        ("rolling-alert", experiment("rolling-alert"), 1180),
        ("timed", experiment("timed"), 1900),
        ("sequence", experiment("sequence"), 1000),
        ("many-rules", generated(&(0..200).map(own).collect::<String>(), 200), 1780),
        (
            "many-keys",
            generated("SELECT sensor, var_pop(value) FROM reading KEEP 4 ROWS GROUP BY sensor;", 20_000),
            1950,
        ),
        (
            "case",
            generated("SELECT IF(value > 90, 'hot', sensor) FROM reading WHERE value < 95 AND value > 5;", 100),
            650,
        ),
        ("table-join", generated(TABLE_JOIN, 100) + &format!("[[tables]]\nname = 't'\ntext = '''{limits}'''"), 1950),
        ("as-of-join", generated(AS_OF_JOIN, 100), 1750),
        ("subquery", generated(SUBQUERY, 100), 2060),
        ("state-machine", generated(STATE_MACHINE, 100), 8050),
    ];
    let spent = budgets.map(|(name, toml, budget)| {
        shell.write("workload.toml", toml);
        let result = result(&shell, "workload.toml --set events=200000 --strategy reactive --fuel --runs 1");
        (name, per_event(&result, "reactive")[0].ceil() as u32, budget)
    });
    assert!(spent.iter().all(|(_, fuel, budget)| fuel <= budget), "name, fuel and budget: {spent:?}");
}

/// Saves `result` as the baseline, with a change to its first cell.
fn doctor(shell: &Shell, result: &Value, change: impl Fn(&mut Value)) {
    let mut result = result.clone();
    change(&mut result["results"][0]);
    shell.write("before.json", result.to_string());
}

#[test]
fn a_baseline_fails_the_run_on_more_fuel_or_other_rows() {
    let (shell, again) = (Shell::new(), "bench base --runs 1 --baseline before.json");
    let before = result(&shell, "base --fuel --runs 1");
    let fuel = cells(&before)[0]["fuel"].as_u64().unwrap();

    doctor(&shell, &before, |_| ());
    assert_eq!(shell.run(&format!("{again} --tolerance 0")).ok().matches("+0.0%").count(), 2);
    shell.run("bench mcu --baseline before.json").exits(2, "has none of these cells");

    doctor(&shell, &before, |cell| cell["fuel"] = json!(fuel * 100 / 105));
    shell.run(again).exits(1, "base: reactive on wasi: a regression of +5.0% in fuel");
    shell.run(&format!("{again} --tolerance 6")).ok();

    doctor(&shell, &before, |cell| cell["fuel"] = json!(fuel * 2));
    assert!(shell.run(again).ok().contains("improvement"));

    doctor(&shell, &before, |cell| cell["profile"]["recorded"] = json!("0123456789abcdef"));
    shell.run(again).exits(1, "the digest differs from the baseline's");
}

#[test]
fn without_fuel_a_baseline_needs_intervals_that_are_apart() {
    let (shell, base) = (Shell::new(), "base --runtime native --strategy reactive");
    let before = result(&shell, &format!("{base} --runs 1"));
    let again = format!("bench {base} --runs 6 --baseline before.json");
    doctor(&shell, &before, |_| ());
    shell.run(&again).exits(1, "no cell could be compared");
    doctor(&shell, &before, |cell| (cell["events_per_second"], cell["interval"]) = (json!(1e15), json!([9e14, 11e14])));
    shell.run(&again).exits(1, "in time");
    doctor(&shell, &before, |cell| (cell["events_per_second"], cell["interval"]) = (json!(1e15), json!([1e-9, 11e14])));
    shell.run(&again).ok();
}
