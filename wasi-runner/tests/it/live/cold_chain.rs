//! The example at the end of the tutorial, and the source that plays its readings.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::console::console_port;
use super::requests::get;
use super::running::{Running, cells, json_lines};
use crate::shell::{Ran, Shell};

const TUTORIAL: &str = include_str!("../../../../docs/tutorial.md");

fn with_examples() -> Shell {
    let shell = Shell::new();
    symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples"), shell.path("examples")).unwrap();
    shell
}

/// Each alert that is listed, as its stream and its key.
fn listed(shell: &Shell, list: &str) -> Vec<String> {
    let mut alerts = cells(get(console_port(shell), "/api/alerts").json()[list].as_array().unwrap(), "stream key");
    alerts.sort();
    alerts
}

#[test]
fn the_rules_find_the_faults_in_the_readings_and_nothing_else() {
    let shell = with_examples();
    let rows = |zone: &str| {
        let files = "rules.ccl units=@units.csv reading=@readings.csv".replace('@', "examples/cold-chain/");
        json_lines(&shell.run(&format!("run examples/cold-chain/{files} --zone {zone}")).ok())
    };
    let (alerts, reports): (Vec<_>, Vec<_>) = rows("UTC").into_iter().partition(|row| row["_alert"].is_string());
    let alerts = cells(&alerts, "_time _stream unit _alert");
    assert_eq!(
        Vec::from_iter(alerts.iter().map(|line| line.replace("2026-03-02T", ""))),
        [
            "08:36:00Z too_warm shop07-dairy firing",
            "08:43:40Z silent shop23-dairy firing",
            "08:48:05Z door_open shop19-freezer firing",
            "08:51:00Z escalation shop07-dairy firing",
            "08:53:05Z too_warm shop19-freezer firing",
            "09:06:00Z too_warm shop07-dairy firing",
            "09:08:05Z escalation shop19-freezer firing",
            "09:23:05Z too_warm shop19-freezer firing",
            "09:28:05Z door_open shop19-freezer resolved",
            "09:33:05Z too_warm shop19-freezer resolved",
            "09:33:05Z escalation shop19-freezer resolved",
            "09:33:40Z silent shop23-dairy resolved",
            "09:36:00Z too_warm shop07-dairy firing",
            "09:46:00Z too_warm shop07-dairy resolved",
            "09:46:00Z escalation shop07-dairy resolved",
        ]
    );
    assert_eq!((reports.len(), &cells(&reports, "shop readings percent_cold")[6]), (30, &"shop07 45 57.8".into()));

    // Three hours to the west, the quiet hours end while the sensor is still silent.
    let silent: Vec<_> = rows("UTC-3").into_iter().filter(|row| row["_stream"] == "silent").collect();
    assert_eq!(cells(&silent, "_time _alert"), ["2026-03-02T09:00:00Z firing", "2026-03-02T09:33:40Z resolved"]);
}

#[test]
fn the_tutorial_s_command_opens_a_console_in_which_an_acknowledgement_stops_an_escalation() {
    let shell = with_examples();
    let command = TUTORIAL.split("```").find(|block| block.contains("play:")).unwrap();
    let command = command.split_once("eddyline ").unwrap().1.replace(['\\', '\''], "").replace("8090", "0");
    shell.write("browser", "#!/bin/sh\necho \"$1\" > opened\n").write("opened", "");
    fs::set_permissions(shell.path("browser"), fs::Permissions::from_mode(0o700)).unwrap();
    let mut command = shell.command(&format!("{command} --set quiet_from=24 --set quiet_until=0"));
    let mut run = Running::of(&shell, command.env("BROWSER", shell.path("browser")));
    run.until("the browser", |_| shell.read("opened").ends_with('\n'));
    let port = console_port(&shell);
    assert_eq!(shell.read("opened"), format!("http://127.0.0.1:{port}/\n"));

    // The past is twelve whole showings, and the first hour of another.
    run.until("the present", |_| get(port, "/api/health").json()["events"].as_u64() >= Some(12 * 1428 + 714));
    let firing = [
        "door_open shop19-freezer",
        "escalation shop07-dairy",
        "silent shop23-dairy",
        "too_warm shop07-dairy",
        "too_warm shop19-freezer",
    ];
    run.until("the alerts", |_| listed(&shell, "firing") == firing);
    let is_escalating = || listed(&shell, "pending").contains(&"escalation shop19-freezer".into());
    assert!(is_escalating() && shell.read("stdout").contains("daily_report"));
    assert!(listed(&shell, "pending").contains(&"too_warm shop12-dairy".into()));
    let why = shell.run(&format!("status shop19-freezer --why --console {port}")).ok();
    assert!(why.contains("escalation, for") && !why.contains("shop07"), "{why}");

    let typed: Vec<_> =
        TUTORIAL.lines().filter_map(|line| line.strip_prefix("eddyline ")).filter(|it| it.contains("8090")).collect();
    assert_eq!(typed.len(), 4);
    for line in typed {
        let (words, note) =
            line.split_once('\'').map_or((line, None), |(words, note)| (words, note.strip_suffix('\'')));
        Ran::from(shell.command(&words.replace("8090", &port.to_string())).args(note).output().unwrap()).ok();
    }
    assert!(!is_escalating() && listed(&shell, "firing") == firing);
    assert_eq!(listed(&shell, "silences"), ["null shop07-dairy"]);

    // This names no key, and the rules still learn which units it is for.
    shell.run(&format!("ack --stream too_warm --console {port}")).ok();
    assert!(!listed(&shell, "firing").contains(&"escalation shop07-dairy".into()));
    let stderr = run.stop().exits(0, "events").stderr;
    assert!(!stderr.contains("warning") && !shell.read("stdout").contains("_replaces"), "{stderr}");
}

#[test]
fn a_file_is_played_with_its_spacing_and_goes_on_after_a_restart() {
    let shell = Shell::new();
    shell.write("r.ccl", "SELECT n, _time - prev(_time) AS gap, at = _time AS is_moved FROM r;");
    shell.write("log.csv", "at,n\n2020-01-01 00:00:00,1\n2020-01-01 00:00:10,2\n");
    let command = "run r.ccl play:log.csv?repeat=1m&speed=600 --clock events --state state -o rows.jsonl";
    let count = || shell.read("rows.jsonl").matches('\n').count();
    shell.write("rows.jsonl", "");
    for _ in 0..2 {
        let (wanted, mut run) = (count() + 3, Running::start(&shell, command));
        run.until("rows", |_| count() >= wanted);
        run.stop().ok();
    }
    let rows = cells(&json_lines(&shell.read("rows.jsonl")), "n gap is_moved");
    let wanted = ["1 null true"].into_iter().chain(["2 10 true", "1 50 true"].into_iter().cycle());
    assert_eq!(rows, Vec::from_iter(wanted.take(rows.len())));

    shell.run("run r.ccl play:log.csv?speed=600").exits(2, "add `--clock events`");
    shell.run("run r.ccl play:log.csv?repeat=10s").exits(2, "longer than the 10 s");
    shell.run("run r.ccl play:log.csv?loop=1h").exits(2, "there are past, repeat, speed");
    shell.run("run r.ccl play:missing.csv").exits(1, "play:missing.csv: cannot read it");
}
