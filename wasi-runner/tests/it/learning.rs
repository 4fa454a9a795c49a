//! `learn` and `tune`, on the example's fridges.

use std::io::{BufRead, BufReader};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::shell::{Ran, Shell};

const LOG: &str = include_str!("../../../examples/learning/fridges.csv");
const INCIDENTS: &str = include_str!("../../../examples/learning/incidents.csv");

fn shell() -> Shell {
    let shell = Shell::new();
    shell.write("log.csv", LOG).write("incidents.csv", INCIDENTS);
    shell.write("warm.ccl", include_str!("../../../examples/learning/warm.ccl"));
    shell
}

fn cells(csv: &str) -> Vec<Vec<String>> {
    csv.lines().skip(1).map(|line| line.split(',').map(String::from).collect()).collect()
}

/// The incidents caught and the false alarms, counted from the rows of a run.
fn counted(rows: &str) -> (usize, usize) {
    let mut alarms: Vec<[String; 3]> = Vec::new();
    for row in rows.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let (time, key) = (row["_time"].as_str().unwrap()[..16].replace('T', " "), row["fridge"].as_str().unwrap());
        match row["_alert"] == "firing" {
            true => alarms.push([time, "9999".into(), key.into()]),
            false => alarms.iter_mut().rfind(|alarm| alarm[2] == key).unwrap()[1] = time,
        }
    }
    let catches = |alarm: &[String; 3], it: &[String]| {
        alarm[2] == it[2] && alarm[0] <= it[1] && (alarm[1] > it[0] || alarm[0] == it[0])
    };
    let incidents = cells(INCIDENTS);
    let caught = incidents.iter().filter(|it| alarms.iter().any(|alarm| catches(alarm, it))).count();
    (caught, alarms.iter().filter(|alarm| !incidents.iter().any(|it| catches(alarm, it))).count())
}

/// The same, from both stretches of a report.
fn reported(result: &Value) -> (usize, usize) {
    let items = |name: &str| {
        ["training", "held_out"]
            .iter()
            .flat_map(|part| result[part][name].as_array().unwrap().clone())
            .collect::<Vec<_>>()
    };
    (items("delays_us").iter().filter(|delay| !delay.is_null()).count(), items("false_alarms").len())
}

#[test]
fn the_scores_are_those_of_a_run() {
    let shell = shell();
    let learned: Value =
        serde_json::from_str(&shell.run("learn log.csv --labels incidents.csv --format json").ok()).unwrap();
    shell.write("rule.ccl", learned["rules"].as_str().unwrap());
    assert_eq!(
        (reported(&learned), &learned["verdict"]),
        (counted(&shell.run("run rule.ccl log.csv").ok()), &"holds".into())
    );

    let tuned: Value =
        serde_json::from_str(&shell.run("tune warm.ccl log.csv --labels incidents.csv --format json").ok()).unwrap();
    for candidate in [&tuned["best"], &tuned["current"]] {
        let set = |pair: &Value| format!(" --set {}={}", pair[0].as_str().unwrap(), pair[1]);
        let flags: String = candidate["parameters"].as_array().unwrap().iter().map(set).collect();
        assert_eq!(reported(candidate), counted(&shell.run(&format!("run warm.ccl log.csv{flags}")).ok()));
    }
    let false_alarms = |name: &str| tuned[name]["training"]["false_alarms"].as_array().unwrap().len();
    assert_eq!((reported(&tuned["best"]).0, false_alarms("best")), (cells(INCIDENTS).len(), 0));
    assert!(false_alarms("current") > 0);
}

#[test]
fn a_column_of_nested_json_from_a_pipe_serves_as_labels() {
    let line = |row: &Vec<String>| {
        let is_bad = row[2].parse::<f64>().unwrap() > 8.0;
        format!(
            "{{\"time\":\"{}\",\"fridge\":\"{}\",\"air\":{{\"temp\":{}}},\"bad\":{is_bad}}}\n",
            row[0], row[1], row[2]
        )
    };
    let (shell, log) = (shell(), cells(LOG).iter().map(line).collect::<String>());
    let rule = shell.pipe(&log, "learn --label-column bad").ok();
    assert!(rule.contains("GROUP BY fridge\nALERT WHEN air.temp > $") && !rule.contains("bad"), "{rule}");
    shell.write("rule.ccl", rule).write("log.json", log);
    assert!(shell.run("tune rule.ccl log.json --label-column bad --trials 9").ok().contains("100.0%"));
    shell.run("learn log.json --labels bad").exits(2, "write `--label-column bad`");
    shell.run("learn log.json --label-column bda").exits(1, "did you mean `bad`?");
}

#[test]
fn no_file_is_written_if_no_rule_holds_up() {
    let shell = shell();
    shell.run("learn log.csv --labels incidents.csv --ignore temp -o rule.ccl").exits(1, "error: no rule holds up");
    shell.run("learn log.csv --labels incidents.csv -o incidents.csv").exits(2, "--output");
    assert_eq!(shell.files(), ["incidents.csv", "log.csv", "warm.ccl"]);
}

#[test]
fn labels_that_do_not_fit_are_named() {
    let shell = shell();
    shell.write("more.csv", format!("{INCIDENTS}2026-03-03 01:00,2026-03-03 02:00,diary\n"));
    let warned = shell.run("tune warm.ccl log.csv --labels more.csv --trials 1").exits(0, "warning: more.csv: label ");
    assert!(warned.stderr.contains("did you mean `dairy`?"), "{warned:?}");
    shell.write("late.csv", "start,end\n2027-03-03 01:00,2027-03-03 02:00\n");
    shell.run("learn log.csv --labels late.csv").exits(1, "outside the data");
}

#[test]
fn ctrl_c_gives_the_best_so_far() {
    let shell = shell();
    // Long before these trials end, the signal has come.
    let many: String = (0..40).map(|number| format!("CREATE PARAMETER p{number} = 1 RANGE 0 TO 9;")).collect();
    shell.write("many.ccl", many + &shell.read("warm.ccl"));
    let mut child = shell.command("tune many.ccl log.csv --labels incidents.csv --trials 20000").spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.starts_with("tuning on")));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert!(ran.status == Some(130) && ran.stdout.contains("\nBest: --set p0="), "{ran:?}");
    assert!(lines.any(|line| line.contains("the best so far")));
}
