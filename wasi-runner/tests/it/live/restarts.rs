//! Orderly stops, of a broker and of the service, and the state that a service refuses.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::process::Stdio;

use super::running::{Running, cells, finish, json_lines, mosquitto, mqtt, publish};
use crate::brokers::Mosquitto;
use crate::shell::Shell;

#[test]
fn a_source_and_a_sink_outlive_their_broker() {
    let (mut from, mut to, shell) = (Mosquitto::start(), Mosquitto::start(), Shell::new());
    let listen = |to: &Mosquitto, flags: &[&str]| {
        finish(mosquitto("mosquitto_sub", to, "out").args(["-c", "-i", "ear"]).args(flags), "")
    };
    listen(&to, &["-E"]);
    shell.write("r.ccl", "SELECT sum(value) AS s FROM r;");
    let mut run =
        Running::subscribed(&shell, &format!("run r.ccl {} --to {} --metrics 0", mqtt(&from, "in"), mqtt(&to, "out")));
    publish(&from, "in", &["1"]);
    run.reaches("sink_sent_total", 1.0);

    to.stop();
    publish(&from, "in", &["2"]);
    run.reaches("sink_up", 0.0);
    from.stop();
    run.reaches("source_up", 0.0);
    from.restart();
    run.says("subscribed again");
    publish(&from, "in", &["4"]);
    run.reaches("sink_queue_rows", 2.0);
    to.restart();
    run.reaches("sink_queue_rows", 0.0);
    let rows = json_lines(&listen(&to, &["-C", "3", "-W", "120"]));
    assert_eq!(cells(&rows, "s"), ["1", "3", "7"]);
    assert!(rows[2]["_id"].as_str().unwrap().ends_with("-3"));
    run.stop().exits(0, "3 events, 3 rows, 3 sent");
}

const WAITING: &str = "
    INSERT INTO mean SELECT avg(x) AS v FROM r KEEP 1 HOUR WHERE x IS NOT NULL;
    INSERT INTO held SELECT 0 AS v FROM r ALERT WHEN x > 1 FOR 10 SECONDS;
    INSERT INTO pair SELECT B.x - A.x AS v FROM r A, r B MATCHING [1 HOUR: A, B];";

#[test]
fn windows_holds_and_matches_go_on_after_a_stop_or_a_kill() {
    let broker = Mosquitto::start();
    for (is_killed, runtimes) in [(false, ["native", "wasi"]), (true, ["wasi", "native"])] {
        let shell = Shell::new();
        shell.write("r.ccl", WAITING);
        let command =
            format!("run r.ccl {} --state state --clock events --record rec -o rows --metrics 0", mqtt(&broker, "t"));
        let mut run = Running::subscribed(&shell, &format!("{command} --runtime {}", runtimes[0]));
        publish(&broker, "t", &[r#"{"time":0,"x":2}"#]);
        run.reaches("events_total", 1.0);
        shell.run(&command).exits(1, "another eddyline is using the state");
        if is_killed {
            drop(run)
        } else {
            _ = run.stop().ok()
        }

        publish(&broker, "t", &[r#"{"time":20,"x":8}"#]);
        let mut run = Running::subscribed(&shell, &format!("{command} --runtime {}", runtimes[1]));
        run.reaches("events_total", 1.0);
        run.stop().exits(0, "state: going on, after 1 event and 1 row");
        assert_eq!(cells(&json_lines(&shell.read("rows")), "_stream v"), ["mean 2", "held 0", "mean 5", "pair 6"]);
        assert_eq!(shell.run("run rec").ok(), shell.read("rows"));
    }
}

#[test]
fn a_sensor_that_falls_silent_while_the_service_is_down_fires_at_its_own_deadline() {
    let (broker, shell) = (Mosquitto::start(), Shell::new());
    shell.write("r.ccl", "SELECT topic FROM r KEEP 2 SECONDS GROUP BY topic ALERT WHEN count(*) = 0;");
    let command = format!("run r.ccl {} --state state --metrics 0", mqtt(&broker, "t"));
    let mut run = Running::subscribed(&shell, &format!("{command} --clock events"));
    publish(&broker, "t", &[r#"{"time":100}"#]);
    run.reaches("events_total", 1.0);
    drop(run);
    assert_eq!(cells(&Running::start(&shell, &command).prints(1), "_time _alert"), ["1970-01-01T00:01:42Z firing"]);
}

#[test]
fn a_field_keeps_its_unit_and_its_decimal_mark_through_a_restart() {
    let (broker, shell) = (Mosquitto::start(), Shell::new());
    shell.write("r.ccl", "SELECT meter.power, litres, value FROM r;");
    let command = format!("run r.ccl {} --state state", mqtt(&broker, "t"));
    let mut run = Running::subscribed(&shell, &command);
    publish(&broker, "t", &[r#"{"meter":{"power":"900 W"},"litres":"2,5"}"#, "3 kWh"]);
    assert_eq!(cells(&run.prints(2), "power litres value"), ["900 2.5 null", "null null 3"]);
    // The first start finds them in the journal, and the second in a snapshot.
    for _ in 0..2 {
        drop(run);
        run = Running::subscribed(&shell, &command);
    }
    publish(&broker, "t", &[r#"{"meter":{"power":"1.2 kW"},"litres":"1,234"}"#, "500 Wh"]);
    run.until("both", |_| shell.read("stdout").contains("1.234") && !shell.read("stdout").ends_with("null}\n"));
    let rows = cells(&json_lines(&run.stop().ok()), "power litres value");
    assert_eq!(rows[rows.len() - 2..], ["1200 1.234 null", "null null 0.5"]);
}

#[test]
fn a_pipe_s_state_goes_on_under_changed_rules() {
    let (shell, command) = (Shell::new(), "run r.ccl --state state");
    let total = "INSERT INTO total SELECT sum(x) AS s FROM r KEEP EVERY 10 SECONDS;";
    shell.write("r.ccl", total);
    assert_eq!(shell.pipe("time,x\n1,1\n5,2\n", command).ok(), "");
    shell.write("r.ccl", format!("{total} INSERT INTO each SELECT x AS s FROM r;"));
    let ran = shell
        .pipe("time,x\n2,100\n6,4\n10,8\n", command)
        .exits(0, "1 late")
        .exits(0, "kept `total`; no state to keep in `each`");
    assert_eq!(cells(&json_lines(&ran.stdout), "_stream s"), ["each 100", "each 4", "total 107", "each 8"]);
}

#[test]
fn under_a_maximum_delay_a_pipe_s_state_rejects_what_is_before_its_clock() {
    let (shell, command) = (Shell::new(), "run r.ccl --state state --max-delay 0s");
    shell.write("r.ccl", "SELECT sum(x) AS s FROM r KEEP EVERY 10 SECONDS;");
    assert_eq!(shell.pipe("time,x\n1,1\n5,2\n", command).ok(), "");
    let ran = shell.pipe("time,x\n2,100\n6,4\n10,8\n", command).exits(0, "1 late");
    assert_eq!(cells(&json_lines(&ran.stdout), "s"), ["7"]);
    let rejects = json_lines(&shell.read("state/rejects.jsonl"));
    assert_eq!(
        cells(&rejects, "text reason"),
        ["2,100 it is late, before the clock of the saved state, 1970-01-01T00:00:05Z"]
    );
}

#[test]
fn a_pipe_that_is_stopped_keeps_its_rejects() {
    let shell = Shell::new();
    shell.write("r.ccl", "SELECT x FROM r;");
    let mut run = Running::of(
        &shell,
        shell.command("run r.ccl --state state --rejects bad.jsonl --max-delay 0s").stdin(Stdio::piped()),
    );
    run.child.stdin.as_mut().unwrap().write_all(b"time,x\n5,1\n2,2\n6,3\n").unwrap();
    run.prints(2);
    run.stop().exits(0, "2 events, 2 rows, 1 late");
    assert_eq!(cells(&json_lines(&shell.read("bad.jsonl")), "text"), ["2,2"]);
}

#[test]
fn a_csv_file_that_is_added_to_gets_a_header_only_for_other_columns() {
    let shell = Shell::new();
    let run = |second: u32, fields: &str| {
        shell.write("r.ccl", format!("SELECT {fields} FROM r;"));
        shell.pipe(format!("time,x,y\n{second},a,b\n"), "run r.ccl --state state -o rows.csv").ok();
    };
    run(1, "x");
    run(2, "x");
    // A run that is killed may leave half a row.
    shell.write("rows.csv", shell.read("rows.csv") + "resu");
    run(3, "x, y");
    run(4, "x, y");
    run(5, "x");
    let want = "_stream,_time,x\n1Z,a\n2Z,a\nresu\n_stream,_time,x,y\n3Z,a,b\n4Z,a,b\n_stream,_time,x\n5Z,a\n";
    assert_eq!(shell.read("rows.csv").replace("result,1970-01-01T00:00:0", ""), want);
}

fn contents(shell: &Shell) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(shell.path("state")).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
}

#[test]
fn damaged_or_foreign_state_is_refused_and_left_as_it_is() {
    let (mut broker, shell) = (Mosquitto::start(), Shell::new());
    shell.write("r.ccl", "SELECT sum(value) AS s FROM r;").write("other.ccl", "SELECT value FROM r;");
    shell.write("in.csv", "time,value\n1,2\n");
    // The sink is down, so a stop leaves rows in its queue, and the kill leaves a journal too.
    let flags = format!(
        "{} --state state --to mqtt://127.0.0.1:{}/t --metrics 0",
        mqtt(&broker, "t"),
        crate::brokers::free_port()
    );
    for is_killed in [false, true] {
        let mut run = Running::subscribed(&shell, &format!("run r.ccl {flags}"));
        publish(&broker, "t", &[&format!(r#"{{"time":{},"value":1}}"#, u8::from(is_killed))]);
        run.reaches("events_total", 1.0);
        if is_killed { drop(run) } else { _ = run.stop().exits(0, "1 waiting to be sent") }
    }
    broker.stop();
    let refused = |command: &str, message: &str| {
        let before = contents(&shell);
        shell.run(command).exits(1, message).exits(1, "It is left as it is");
        assert_eq!(contents(&shell), before, "{message}");
    };
    refused(&format!("run other.ccl {flags}"), "belongs to other rules");
    refused("run r.ccl in.csv --state state", "belongs to a run on brokers");

    let (sound, command) = (contents(&shell), format!("run r.ccl {flags}"));
    let queue = sound.keys().find(|name| name.starts_with("queue")).unwrap();
    for name in ["snapshot", "journal", queue] {
        let (path, mut bytes) = (format!("state/{name}"), sound[name].clone());
        bytes[sound[name].len() / 2] ^= 1;
        shell.write(&path, bytes);
        refused(&command, "is damaged");
        fs::remove_file(shell.path(&path)).unwrap();
        refused(&command, if name == "snapshot" { "`snapshot`" } else { "is damaged" });
        shell.write(&path, &sound[name]);
    }
    shell.write("state/snapshot", b"Eddyline state\n\x63\0\0\0");
    refused(&command, "this state has version 99");

    fs::remove_dir_all(shell.path("state")).and_then(|()| fs::create_dir(shell.path("state"))).unwrap();
    shell.write("state/thesis.txt", "mine");
    refused(&command, "such as `thesis.txt`");

    fs::remove_file(shell.path("state/thesis.txt")).unwrap();
    assert_eq!(shell.run("run r.ccl in.csv --state state").ok().lines().count(), 1);
    assert_eq!(shell.run("run r.ccl in.csv --state state").exits(0, "the run is complete").stdout, "");
    shell.write("in.csv", "time,value\n1,3\n");
    refused("run r.ccl in.csv --state state", "a run with other rules, data");
}
