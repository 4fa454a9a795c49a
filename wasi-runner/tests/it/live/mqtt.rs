//! What Mosquitto keeps for a run and what it drops, with its own default limits.

use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;

use super::hook::Hook;
use super::running::{Running, cells, finish, json_lines, mosquitto, mqtt, numbers, publish};
use crate::brokers::Mosquitto;
use crate::shell::Shell;

fn start() -> (Mosquitto, Shell) {
    let shell = Shell::new();
    shell.write("r.ccl", "SELECT topic, value FROM reading;");
    (Mosquitto::stock(), shell)
}

/// Each message has a time, so one that comes again is known. `mosquitto_pub -l` ends too soon if its input ends while it has very many lines to send.
fn burst(broker: &Mosquitto, topic: &str, range: std::ops::Range<u32>) {
    for first in range.clone().step_by(10_000) {
        let lines = (first..range.end.min(first + 10_000)).map(|n| format!("{{\"time\":1,\"value\":{n}}}\n"));
        finish(mosquitto("mosquitto_pub", broker, topic).arg("-l"), &lines.collect::<String>());
    }
}

#[test]
fn a_shared_subscription_loses_nothing_to_a_process_that_has_crashed() {
    let (broker, shell) = start();
    for (topic, flags) in [("a", ""), ("b", "--state state")] {
        let command = format!("run r.ccl {} {flags}", mqtt(&broker, &format!("$share/g/{topic}")));
        drop(Running::subscribed(&shell, &command));
        let mut run = Running::subscribed(&shell, &command);
        burst(&broker, topic, 0..21);
        publish(&broker, topic, &["end", "end"]);
        run.until("the end", |_| shell.read("stdout").contains("end"));
        assert_eq!(cells(&run.prints(21), "value")[..21].join("\n") + "\n", numbers(0..21));
    }
}

#[test]
fn a_changed_stream_or_host_name_keeps_the_backlog() {
    let (broker, shell) = start();
    let url = mqtt(&broker, "t");
    Running::subscribed(&shell, &format!("run r.ccl {url} --state state")).stop().ok();
    for source in [format!("reading={url}"), url.replace("127.0.0.1", "localhost")] {
        publish(&broker, "t", &["kept"]);
        let mut run = Running::subscribed(&shell, &format!("run r.ccl {source} --state state"));
        publish(&broker, "t", &["new"]);
        run.until("the new one", |_| shell.read("stdout").contains("new"));
        assert_eq!(cells(&json_lines(&run.stop().ok()), "value"), ["kept", "new"]);
    }
}

#[test]
fn a_changed_topic_ends_the_old_subscription() {
    let (broker, shell) = start();
    // The last has no state to remember the old topic by.
    for (at, (options, state)) in
        [("", "0"), ("?client-id=one", "1"), ("?client-id=two&version=3.1.1", "2"), ("?client-id=three", "new")]
            .into_iter()
            .enumerate()
    {
        let command = |filter: &str, state: &str| {
            format!("run r.ccl {} --state {state}", mqtt(&broker, &format!("{at}/{filter}{options}")))
        };
        let send = |topic: &str, payload: &str| publish(&broker, &format!("{at}/{topic}"), &[payload]);
        Running::subscribed(&shell, &command("#", &at.to_string())).stop().ok();
        send("wanted", "kept");
        send("other", "stale");
        let mut run = Running::subscribed(&shell, &command("wanted", state));
        [("other", "foreign"), ("wanted", "once"), ("wanted", "end")]
            .iter()
            .for_each(|(topic, text)| send(topic, text));
        run.until("the end", |_| shell.read("stdout").contains("end"));
        assert_eq!(cells(&json_lines(&run.stop().ok()), "value"), ["kept", "once", "end"], "{options}");
        assert_eq!(cells(&json_lines(&shell.read(&format!("{state}/rejects.jsonl"))), "text"), ["stale"]);
    }
}

#[test]
fn a_source_that_is_dropped_is_warned_of_and_can_be_named_again() {
    let (broker, shell) = start();
    let both = format!("run r.ccl {} {} --state state", mqtt(&broker, "a"), mqtt(&broker, "b"));
    let mut run = Running::start(&shell, &both);
    run.until("both", |_| shell.read("stderr").matches(": subscribed").count() == 2);
    run.stop().ok();
    publish(&broker, "b", &["kept"]);
    let alone = Running::subscribed(&shell, &format!("run r.ccl {} --state state", mqtt(&broker, "a"))).stop();
    alone.exits(0, "/b is no longer a source, and its session, `client-id=eddyline");
    assert_eq!(cells(&Running::start(&shell, &both).prints(1), "topic value"), ["b kept"]);
}

#[test]
fn a_session_that_the_broker_has_lost_is_reported() {
    let (mut broker, shell) = start();
    let command = format!("run r.ccl {} --state state --metrics 0", mqtt(&broker, "t"));
    let mut run = Running::subscribed(&shell, &command);
    assert!(!shell.read("stderr").contains("warning"));
    broker.restart();
    run.says("subscribed again");
    assert!(shell.read("stderr").contains("has lost our session"));
    assert_eq!(run.metric("source_losses_total"), Some(1.0));
    drop(run);
    assert!(!Running::subscribed(&shell, &command).stop().stderr.contains("warning"));
    broker.restart();
    Running::subscribed(&shell, &command).stop().exits(0, "has lost our session");
}

#[test]
fn what_the_broker_drops_is_counted_and_reported() {
    let (broker, shell) = start();
    for version in ["5", "3.1.1"] {
        let command = format!("run r.ccl {} --state {version}", mqtt(&broker, &format!("{version}?version={version}")));
        Running::subscribed(&shell, &command).stop().ok();
        burst(&broker, version, 0..3000);
        let mut run = Running::subscribed(&shell, &command);
        run.says("the broker has dropped 2000 messages");
        run.stop().exits(0, "1000 events, 1000 rows, 1000 with an impossible time\n");
    }
}

#[test]
fn a_drop_is_reported_by_the_next_run_if_this_one_ends_first() {
    let (broker, shell) = start();
    let command = format!("run r.ccl {} --state state", mqtt(&broker, "t"));
    Running::subscribed(&shell, &command).stop().ok();
    burst(&broker, "t", 0..3000);
    let mut run = Running::start(&shell, &command);
    run.prints(1000);
    if !run.stop().stderr.contains("dropped 2000 messages") {
        Running::start(&shell, &command).says("dropped 2000 messages");
    }
}

/// Mosquitto 2.0.20 discards packets for a client that does not read, and sends their messages on the next connection.
#[test]
fn a_run_that_was_frozen_gets_all_that_the_broker_still_has_in_order() {
    let (broker, shell) = start();
    let mut run = Running::subscribed(&shell, &format!("run r.ccl {} --state state", mqtt(&broker, "t")));
    burst(&broker, "t", 0..100);
    run.prints(100);
    run.signal(Signal::STOP);
    let lines = (100..10_000).map(|n| format!("{{\"time\":1,\"value\":{n},\"pad\":\"{}\"}}\n", "x".repeat(1000)));
    finish(mosquitto("mosquitto_pub", &broker, "t").arg("-l"), &lines.collect::<String>());
    run.signal(Signal::CONT);
    run.until("the end", |_| shell.read("stdout").contains(":9999}\n") || shell.read("stderr").contains("dropped"));
    assert!(cells(&json_lines(&run.stop().ok()), "value").join("\n") + "\n" == numbers(0..10_000));
}

#[test]
fn a_change_of_qos_or_to_a_shared_subscription_loses_and_doubles_nothing() {
    let (broker, shell) = start();
    let run = |rest: &str, state: &str| {
        Running::subscribed(&shell, &format!("run r.ccl {} --state {state}", mqtt(&broker, rest)))
    };
    run("a", "a").stop().ok();
    publish(&broker, "a", &["kept"]);
    run("a?qos=0", "a").stop().exits(0, "is no longer a source");
    assert_eq!(cells(&run("a", "a").prints(1), "value"), ["kept"]);

    run("b?client-id=b", "b").stop().ok();
    let mut shared = run("$share/g/b?client-id=b", "new");
    publish(&broker, "b", &["once", "end"]);
    assert_eq!(cells(&shared.prints(2), "value"), ["once", "end"]);
    shell.run(&format!("run r.ccl {}", mqtt(&broker, "$share/g"))).exits(2, "write a topic filter");
}

#[test]
fn messages_are_taken_onto_disk_while_the_input_is_held_back() {
    let (broker, shell) = start();
    shell.write("r.ccl", "INSERT INTO first SELECT value FROM r WHERE value = 0; SELECT value FROM r;");
    for (topic, state) in [("a", ""), ("b", "--state state")] {
        let hook = Hook::start(503);
        let command =
            format!("run r.ccl {} --to first={} --max-queue 1 --metrics 0 {state}", mqtt(&broker, topic), hook.url());
        let mut run = Running::subscribed(&shell, &command);
        publish(&broker, topic, &["0"]);
        run.says("so the input waits");
        burst(&broker, topic, 1..40_001);
        if !state.is_empty() {
            run.reaches("messages_spooled", 40_000.0);
            drop(run);
            run = Running::subscribed(&shell, &command);
        }
        hook.answer(200);
        publish(&broker, topic, &["-1"]);
        run.until("the end", |_| shell.read("stdout").contains("\"value\":-1"));
        let values = cells(&json_lines(&run.stop().ok()), "value");
        let values: Vec<_> = values.iter().filter(|value| !["0", "-1"].contains(&value.as_str())).collect();
        assert!(values.iter().map(|value| value.parse::<u32>().unwrap()).eq(1..40_001), "{} came", values.len());
    }
}

/// Mosquitto lets 20 go unacknowledged under 3.1.1 and queues 1,000, however fast the run is. Here it cannot go on at all,
/// since nothing reads what it prints.
#[test]
fn a_burst_under_3_1_1_is_taken_while_the_run_is_busy() {
    let (broker, shell) = start();
    shell.write("r.ccl", format!("SELECT value, '{}' AS pad FROM r;", "x".repeat(1000)));
    let mut command = shell.command(&format!("run r.ccl {} --state state", mqtt(&broker, "t?version=3.1.1")));
    let mut run = Running::with_stdout_unread(&shell, &mut command);
    run.says(": subscribed");
    // The sender leaves the broker a moment between its bursts, since three processes share this machine with other tests.
    let mut sender = mosquitto("mosquitto_pub", &broker, "t").arg("-l").stdin(Stdio::piped()).spawn().unwrap();
    for first in (0..5000).step_by(500) {
        sender.stdin.as_mut().unwrap().write_all(numbers(first..first + 500).as_bytes()).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(250));
    }
    assert!(sender.wait().unwrap().success());
    run.read_stdout();
    publish(&broker, "t", &["-1"]);
    run.until("the end", |_| shell.read("stdout").contains("\"value\":-1") || shell.read("stderr").contains("dropped"));
    assert_eq!(cells(&run.prints(1), "value").join("\n"), numbers(0..5000) + "-1");
}

#[test]
fn without_a_state_a_stop_runs_the_spool_and_a_failure_saves_it() {
    let (broker, shell) = start();
    shell.write("r.ccl", "INSERT INTO first SELECT value FROM r WHERE value = 0; SELECT value FROM r;");
    for (last, rows, message) in [("3", 4, "did not get 1 row"), ("{", 3, "did not get to 2 messages, now in ")] {
        let hook = Hook::start(503);
        let command =
            format!("run r.ccl {} --to first={} --max-queue 1 --strict --metrics 0", mqtt(&broker, "t"), hook.url());
        let mut run = Running::of(&shell, shell.command(&command).env("TMPDIR", shell.path("")));
        run.says(": subscribed");
        publish(&broker, "t", &["0"]);
        run.says("so the input waits");
        publish(&broker, "t", &["1", "2", last, "\"z\""][..if last == "3" { 3 } else { 4 }]);
        run.reaches("messages_spooled", if last == "3" { 3.0 } else { 4.0 });
        assert_eq!(run.stop().exits(1, message).stdout.lines().count(), rows);
    }
    let unread = shell.files().into_iter().find(|name| name.starts_with("eddyline-unread")).unwrap();
    assert_eq!(cells(&json_lines(&shell.read(&unread)), "topic text"), ["t {", "t \"z\""]);
}

#[test]
fn a_reject_is_kept_in_the_state() {
    let (broker, shell) = start();
    let mut run = Running::subscribed(&shell, &format!("run r.ccl {} --state state", mqtt(&broker, "t")));
    publish(&broker, "t", &["{\"temp\":", "1"]);
    run.prints(1);
    drop(run);
    assert_eq!(cells(&json_lines(&shell.read("state/rejects.jsonl")), "topic text"), ["t {\"temp\":"]);
}

#[test]
fn a_row_that_is_too_large_is_refused_and_its_neighbours_go_once() {
    let shell = Shell::new();
    shell
        .write("r.ccl", "SELECT x FROM r;")
        .write("in.csv", format!("time,x\n1,a\n2,b\n3,{}\n4,d\n5,e\n", "c".repeat(2000)));
    for (limit, version) in [("max_packet_size", "5"), ("max_packet_size", "3.1.1"), ("message_size_limit", "5")] {
        let broker = Mosquitto::with(&format!("allow_anonymous true\n{limit} 1000"));
        let listen = |flags: &[&str]| {
            finish(mosquitto("mosquitto_sub", &broker, "out").args(["-c", "-i", "ear"]).args(flags), "")
        };
        listen(&["-E"]);
        let command =
            format!("run r.ccl in.csv --to {} --give-up-after 20s", mqtt(&broker, &format!("out?version={version}")));
        shell.run(&command).exits(1, "5 rows, 4 sent, 1 refused");
        publish(&broker, "out", &[r#"{"x":"end"}"#]);
        assert_eq!(cells(&json_lines(&listen(&["-C", "5", "-W", "120"])), "x"), ["a", "b", "d", "e", "end"]);
    }
}
