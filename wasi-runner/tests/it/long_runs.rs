//! `eddyline bench` when cells fail or the user stops it.

use serde_json::{Value, json};

use crate::bench::{cells, result};
use crate::shell::Shell;

/// Each cell's error, from a benchmark that must fail.
fn errors(arguments: &str, message: &str) -> Vec<bool> {
    let ran = Shell::new().run(&format!("bench {arguments} --runs 1 --json -")).exits(1, message);
    let result: Value = serde_json::from_str(&ran.stdout).unwrap();
    let failed = |cell: &Value| {
        assert_eq!(cell["error"].is_string(), cell["events_per_second"].is_null());
        cell["error"].as_str().is_some_and(|error| error.contains(message))
    };
    cells(&result).iter().map(failed).collect()
}

#[test]
fn a_cell_that_runs_out_of_memory_is_reported_and_the_rest_go_on() {
    let runtimes = if cfg!(target_os = "linux") { &["wasi", "native"][..] } else { &["wasi"] };
    for runtime in runtimes {
        let grid = format!(
            "mean --set window=2 --sweep events=100,2e7,200 --strategy reactive --runtime {runtime} --memory 16M"
        );
        assert_eq!(errors(&grid, "ran out of memory"), [false, true, false]);
    }
}

#[test]
fn a_cell_that_runs_out_of_time_is_reported_and_the_rest_go_on() {
    let grid = "mean --set window=1e6 --sweep events=100,1e6 --budget 1e15 --strategy iterative --runtime wasi,native";
    assert_eq!(
        errors(&format!("{grid} --timeout 3s --jobs 4"), "ran out of time after 3 s"),
        [false, false, true, true]
    );
}

#[test]
fn resuming_keeps_the_cells_that_still_apply() {
    let (shell, base) = (Shell::new(), "base --runtime native --runs 1");
    let first = result(&shell, &format!("{base} --sweep sensors=1,2"));
    shell.write("first.json", first.to_string());
    let second = result(&shell, &format!("{base} --sweep sensors=2,3 --resume first.json"));
    assert_eq!((&cells(&second)[..2], cells(&second).len()), (&cells(&first)[2..], 4));

    shell.run("bench base --runtime native --runs 2 --resume first.json").exits(2, "its `runs` was 1, and is now 2");
    shell.run(&format!("bench --resume {base}")).exits(0, "to resume from; starting afresh");
    assert_eq!(shell.files(), ["first.json"]);
}

#[test]
fn digests_that_differ_fail_the_run() {
    let (shell, base) = (Shell::new(), "base --runtime native --runs 1");
    let mut kept = result(&shell, base);
    kept["results"][1]["profile"]["digest"] = json!("0123456789abcdef");
    shell.write("kept.json", kept.to_string());
    let ran =
        shell.run(&format!("bench {base} --resume kept.json")).exits(1, "iterative on native gave 0123456789abcdef");
    assert!(ran.stdout.contains("DIFFER"), "{ran:#?}");
}

#[test]
#[cfg(unix)]
fn ctrl_c_keeps_finished_cells_and_an_earlier_result() {
    use std::time::Duration;

    use rustix::process::{Pid, Signal, kill_process};

    use crate::shell::Ran;

    // The second cell would take hours, so the run is sure to be under way when the signal comes.
    let bench = "bench mean --set window=1e6 --budget 1e15 --strategy iterative --runtime native --runs 1 --jobs 2 --json r.json";
    let shell = Shell::new();
    shell.write("r.json", "an earlier result");
    let interrupted_after = |seconds: u64| {
        let child = shell.command(&format!("{bench} --sweep events=100,1e6")).spawn().unwrap();
        std::thread::sleep(Duration::from_secs(seconds));
        kill_process(Pid::from_child(&child), Signal::INT).unwrap();
        Ran::from(child.wait_with_output().unwrap())
    };
    let ran = [1, 4, 16].into_iter().map(interrupted_after).find(|ran| !ran.stdout.is_empty()).unwrap();
    ran.exits(130, "1 of 2 cells are kept in r.partial.json");
    assert_eq!(shell.read("r.json"), "an earlier result");

    let json = |name| serde_json::from_str::<Value>(&shell.read(name)).unwrap();
    let kept = json("r.partial.json");
    shell.run(&format!("{bench} --sweep events=100,200 --resume")).exits(0, "has 1 of the 2 cells");
    assert_eq!((&json("r.json")["results"][0], cells(&json("r.json")).len()), (&kept["results"][0], 2));
    assert_eq!(shell.files(), ["r.json"]);
}

#[test]
fn cells_that_take_turns_across_points_keep_their_own_events() {
    // More cells than one block holds, and with one run each point is a block.
    let sweep = "mean --set window=2 --sweep events=1..26 --runtime native";
    let [together, apart] = [2, 1].map(|runs| result(&Shell::new(), &format!("{sweep} --runs {runs}")));
    assert_eq!(cells(&together).len(), 52);
    for (cell, alone) in cells(&together).iter().zip(cells(&apart)) {
        assert_eq!((&cell["profile"], cell["trials"].as_array().unwrap().len()), (&alone["profile"], 2));
        assert_eq!(cell["events"].as_f64(), cell["params"]["events"].as_f64());
    }
}
