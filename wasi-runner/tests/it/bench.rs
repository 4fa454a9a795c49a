//! `eddyline bench`: its cells, its tables, its files and its refusals.

use serde_json::{Value, json};

use crate::shell::Shell;

/// The result file of a benchmark that succeeds.
#[track_caller]
pub fn result(shell: &Shell, arguments: &str) -> Value {
    serde_json::from_str(&shell.run(&format!("bench {arguments} --json -")).ok()).unwrap()
}

pub fn cells(result: &Value) -> &[Value] {
    result["results"].as_array().unwrap()
}

#[test]
fn the_table_gives_both_strategies_their_ratio_and_their_digests() {
    let tables = Shell::new().run("bench base --runs 2").ok();
    for words in ["wasi     reactive", "iterative", "events/s", "95% interval", "ratio", "agree", "wasi start"] {
        assert!(tables.contains(words), "{words} in {tables}");
    }
}

#[test]
fn the_json_has_a_cell_for_each_point_runtime_and_strategy() {
    let result =
        result(&Shell::new(), "base --sweep seed=1,2 --set iterations=20 --runtime wasi,native --runs 2 --rate 1e3");
    assert_eq!((&result["version"], cells(&result).len()), (&json!(1), 8));
    for (index, cell) in cells(&result).iter().enumerate() {
        let named = json!([
            cell["experiment"],
            cell["params"]["iterations"],
            cell["params"]["seed"],
            cell["runtime"],
            cell["strategy"]
        ]);
        let (runtime, strategy) = (["wasi", "native"][index / 2 % 2], ["reactive", "iterative"][index % 2]);
        assert_eq!(named, json!(["base", 20, index / 4 + 1, runtime, strategy]));
        assert_eq!(cell["digest"], cells(&result)[index / 4 * 4]["digest"]);
        assert_eq!(cell["trials"].as_array().unwrap().len(), 2);
        assert!(cell["events_per_second"].as_f64() >= cell["interval"][0].as_f64() && cell["interval"][0].is_number());
        assert_eq!(
            (&cell["response"]["all"]["count"], &cell["response"]["tickets"]["TRE"]["count"]),
            (&cell["events"], &json!(80))
        );
    }
    assert_ne!(cells(&result)[0]["digest"], cells(&result)[4]["digest"]);
    assert!(["eddyline", "rustc", "wasmtime", "os", "cores"].iter().all(|fact| result["about"][fact].is_string()));
    assert!(["rules_compile", "wasi_start", "native_start"].iter().all(|step| result["startup"][step].is_number()));
}

#[test]
fn one_run_gives_no_interval() {
    let result = result(&Shell::new(), "base --runs 1 --runtime native");
    assert!(cells(&result).iter().all(|cell| cell["interval"].is_null() && cell["events_per_second"].is_number()));
}

#[test]
fn a_sweep_comes_from_a_file_or_a_link_and_flags_outrank_it() {
    let shell = Shell::new();
    shell
        .write("s.toml", "extends = 'base'\n[sweep]\nsensors = '1..3'\nstrategy = ['iterative']\nruntime = ['native']");
    let swept = |arguments: &str| -> Value {
        let result = result(&shell, &format!("{arguments} --runs 1"));
        cells(&result)
            .iter()
            .map(|cell| json!([cell["params"]["sensors"], cell["strategy"], cell["runtime"]]))
            .collect()
    };
    let want = json!([[1, "iterative", "native"], [2, "iterative", "native"], [3, "iterative", "native"]]);
    assert_eq!((swept("s.toml"), swept(&shell.run("link s.toml").ok())), (want.clone(), want));
    assert_eq!(swept("s.toml --set sensors=5 --strategy reactive"), json!([[5, "reactive", "native"]]));
}

#[test]
fn iterative_stops_at_its_budget_and_is_compared_up_to_there() {
    let tables = Shell::new().run("bench base --budget 1000 --runs 1 --runtime native").ok();
    assert!(tables.contains("stopped at event") && tables.contains("agree up to event"), "{tables}");
}

#[test]
fn one_command_sets_our_figures_beside_the_studys() {
    let tables = Shell::new().run("bench --study --runs 1").ok();
    assert_eq!((tables.matches("ours, wasi").count(), tables.matches("  the study  ").count()), (4, 4), "{tables}");
    assert!(tables.contains("333 / 10.7") && tables.contains("no target"), "{tables}");
}

#[test]
fn files_are_written_and_leave_stdout_to_the_tables() {
    let shell = Shell::new();
    assert!(
        shell
            .run("bench base --runs 1 --runtime native --json r.json --csv r.csv --html r.html")
            .ok()
            .contains("events/s")
    );
    assert_eq!(shell.files(), ["r.csv", "r.html", "r.json"]);
    assert_eq!(shell.read("r.csv").lines().count(), 3);
}

#[test]
fn what_cannot_run_is_refused_before_anything_does() {
    let shell = Shell::new();
    shell.write("bad.toml", "rules = 'SELECT tmep FROM reading;'").write("newer.json", r#"{"version": 99}"#);
    for (arguments, status, message) in [
        ("base --sweep sensors=1..100000 --sweep seed=1..1000", 2, "100000000 points"),
        ("base --sweep seed=1..10000 --runs 100", 2, "20000 cells of 100 runs are 2000000 trials"),
        ("base --sweep sensros=1,2", 2, "did you mean `sensors`?"),
        ("base --sweep sensors=2,0", 2, "base sensors=0: `sensors` must be"),
        ("base --sweep seed=1,2 --seed 3", 2, "both set and swept"),
        ("base --sweep qos=1 --sweep qos=2", 2, "swept twice"),
        ("base --runs 0", 2, "--runs"),
        ("base --fuel --runtime native", 2, "counted by wasmtime"),
        ("base --runtime native --json - --csv -", 2, "cannot both go to stdout"),
        ("base --runtime native --json missing/r.json", 1, "missing/r.json"),
        ("base --baseline newer.json", 1, "version 99"),
        ("bad.toml", 2, "^^^^"),
    ] {
        assert_eq!(shell.run(&format!("bench {arguments}")).exits(status, message).stdout, "");
    }
}
