//! RabbitMQ's three kinds of queue, its limits and its timeouts.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use super::hook::Hook;
use super::running::{Running, cells, client, finish, json_lines, numbers};
use crate::brokers::Rabbit;
use crate::shell::Shell;

/// Tests that run side by side share a broker, each with queues of its own.
struct Bench {
    broker: Arc<Rabbit>,
    shell: Shell,
}

impl Bench {
    fn new() -> Bench {
        static SHARED: Mutex<Weak<Rabbit>> = Mutex::new(Weak::new());
        let (mut shared, shell) = (SHARED.lock().unwrap_or_else(PoisonError::into_inner), Shell::new());
        let broker = shared
            .upgrade()
            .unwrap_or_else(|| Rabbit::with("max_message_size = 50000\nconsumer_timeout = 5000").into());
        *shared = Arc::downgrade(&broker);
        shell.write("r.ccl", "SELECT topic, value FROM reading;");
        Bench { broker, shell }
    }

    fn url(&self, rest: &str) -> String {
        format!("amqp://127.0.0.1:{}/{rest}", self.broker.port())
    }

    fn pika(&self, action: &str, arguments: &str, input: &str) -> String {
        finish(&mut client("with_pika", &format!("{action} {} {arguments}", self.broker.port())), input)
    }

    /// To a queue of any kind.
    fn send(&self, queue: &str, lines: &str) {
        self.pika("route", "-", &lines.lines().map(|line| format!("{queue} {line}\n")).collect::<String>());
    }

    /// The values that a run prints, once it has had one that is `end`.
    fn until_end(&self, run: &mut Running<'_>) -> Vec<String> {
        run.until("the end", |_| self.shell.read("stdout").contains("\"end\"}\n"));
        cells(&json_lines(&self.shell.read("stdout")), "value")
    }
}

#[test]
fn a_stream_goes_on_where_it_was() {
    let bench = Bench::new();
    bench.pika("declare", r#"log {"x-queue-type":"stream"}"#, "");
    let command = format!("run r.ccl {} --state state", bench.url("log"));
    // The first run has no message, so it has no offset either.
    drop(Running::subscribed(&bench.shell, &command));
    for is_killed in [true, false, true] {
        bench.send("log", "1\n2\n");
        let mut run = Running::subscribed(&bench.shell, &format!("{command} --metrics 0"));
        bench.send("log", "3\nend\n");
        assert_eq!(bench.until_end(&mut run), ["1", "2", "3", "end"]);
        run.reaches("events_total", 4.0);
        if is_killed { drop(run) } else { assert!(!run.stop().stderr.contains("warning")) }
    }
}

#[test]
fn a_stream_that_is_made_anew_is_read_from_its_start() {
    let bench = Bench::new();
    let command = format!("run r.ccl {} --state state", bench.url("anew"));
    for (round, lines) in ["1\n2\nend", "3\n4\n5\n6\nend", "end"].into_iter().enumerate() {
        bench.pika("delete", "anew", "");
        bench.pika("declare", r#"anew {"x-queue-type":"stream"}"#, "");
        // A shorter one shows only with its next message.
        let mut run = (round != 1).then(|| Running::subscribed(&bench.shell, &command));
        bench.send("anew", lines);
        let mut run = run.take().unwrap_or_else(|| Running::start(&bench.shell, &command));
        assert_eq!(bench.until_end(&mut run).join("\n"), lines);
        assert_eq!(run.stop().stderr.contains("made anew"), round > 0);
    }
}

#[test]
fn a_message_that_ends_every_run_takes_no_others_with_it_from_a_quorum_queue() {
    let bench = Bench::new();
    for (queue, flags) in [("strict", ""), ("strict-state", "--state state")] {
        // RabbitMQ 4 has this limit by default.
        bench.pika("declare", &format!(r#"{queue} {{"x-queue-type":"quorum","x-delivery-limit":20}}"#), "");
        bench.send(queue, &format!("{{\n{}", numbers(0..100)));
        let command = format!("run r.ccl {} {flags}", bench.url(queue));
        for _ in 0..21 {
            Running::start(&bench.shell, &format!("{command} --strict")).end().exits(1, "the JSON is cut short");
        }
        let mut run = Running::subscribed(&bench.shell, &command);
        // A message that the last run had not acknowledged comes back when the broker notices its end, which may be
        // after later ones have gone to this run. So each must come once, in any order.
        run.until("100 rows", |_| bench.shell.read("stdout").matches('\n').count() >= 100);
        bench.send(queue, "end\n");
        let mut values = bench.until_end(&mut run);
        values.sort_by_key(|value| value.parse().unwrap_or(u32::MAX));
        assert_eq!(values.join("\n"), numbers(0..100) + "end");
    }
    assert_eq!(cells(&json_lines(&bench.shell.read("state/rejects.jsonl")), "text"), ["{"]);
}

#[test]
fn holding_the_input_back_meets_no_timeout_and_leaves_the_backlog_at_the_broker() {
    let (bench, hook) = (Bench::new(), Hook::start(503));
    bench
        .shell
        .write("r.ccl", "INSERT INTO first SELECT value FROM reading WHERE value = 'go'; SELECT value FROM reading;");
    let command =
        format!("run r.ccl {} --to first={} --max-queue 1 --state state --metrics 0", bench.url("held"), hook.url());
    let mut run = Running::subscribed(&bench.shell, &command);
    bench.send("held", "go\n");
    run.says("so the input waits");
    // `simulate` sends much faster than a client that waits for each confirmation.
    let load = "source = 'generator'\nrules = 'SELECT sensor, value FROM reading;'\n[parameters]\nevents = 20000";
    bench.shell.write("e.toml", load).run(&format!("simulate e.toml --to {}", bench.url("held"))).ok();
    thread::sleep(Duration::from_secs(12));
    let spooled = run.metric("messages_spooled");
    hook.answer(200);
    bench.send("held", "end\n");
    assert_eq!(bench.until_end(&mut run).len(), 20_002);
    let stderr = run.stop().stderr;
    assert!(!stderr.contains("timed out") && !stderr.contains("repeated"), "{stderr}");
    assert!(spooled.is_some_and(|spooled| spooled < 15_000.0), "{spooled:?}");
}

#[test]
fn properties_may_hold_any_bytes() {
    let bench = Bench::new();
    let mut run = Running::subscribed(&bench.shell, &format!("run r.ccl {}", bench.url("bytes")));
    bench.send("bytes", "1\n");
    bench.pika("binary", "bytes", "2\n");
    bench.send("bytes", "end\n");
    run.until("the end", |_| {
        bench.shell.read("stdout").contains("end") || bench.shell.read("stderr").contains("warning")
    });
    assert_eq!(cells(&json_lines(&run.stop().ok()), "value"), ["1", "2", "end"]);
}

#[test]
fn a_changed_key_ends_the_old_binding_and_keeps_the_backlog() {
    let bench = Bench::new();
    for (exchange, options, flags) in [("a", "", "--state a"), ("b", "&queue=b", "--state b"), ("c", "&queue=c", "")] {
        let command =
            |key: &str| format!("run r.ccl {} {flags}", bench.url(&format!("{key}?exchange={exchange}{options}")));
        Running::subscribed(&bench.shell, &command("s.*")).stop().ok();
        bench.pika("route", exchange, "s.wanted kept\ns.other stale\n");
        let mut run = Running::subscribed(&bench.shell, &command("s.wanted"));
        bench.pika("route", exchange, "s.other foreign\ns.wanted end\n");
        assert_eq!(bench.until_end(&mut run), ["kept", "end"]);
        // Without a state the old binding is not known, so it stays, and its messages are rejected.
        run.stop().exits(0, if flags.is_empty() { "2 rejected" } else { "1 rejected" });
    }
    bench.pika("exchange", "all fanout", "");
    let mut run = Running::subscribed(&bench.shell, &format!("run r.ccl {}", bench.url("key?exchange=all&queue=all")));
    bench.pika("route", "all", "any end\n");
    assert_eq!(bench.until_end(&mut run), ["end"]);
}

#[test]
fn a_queue_that_has_gone_is_reported() {
    let bench = Bench::new();
    let command = format!("run r.ccl {} --state state", bench.url("gone"));
    let mut run = Running::subscribed(&bench.shell, &command);
    bench.pika("delete", "gone", "");
    run.says("subscribed again");
    run.stop().exits(0, "the queue was gone");
    bench.pika("delete", "gone", "");
    Running::subscribed(&bench.shell, &command).stop().exits(0, "the queue was gone");
}

#[test]
fn a_row_that_is_too_large_is_refused_and_its_neighbours_go_once() {
    let bench = Bench::new();
    let log = format!("time,value\n1,a\n2,b\n3,{}\n4,d\n5,e\n", "c".repeat(60_000));
    bench.shell.write("r.ccl", "SELECT value FROM r;").write("in.csv", log);
    let ran = bench.shell.run(&format!("run r.ccl in.csv --to {} --give-up-after 20s", bench.url("large")));
    ran.exits(1, "5 rows, 4 sent, 1 refused").exits(1, "larger than configured max size");
    assert_eq!(cells(&json_lines(&bench.pika("drain", "large", "")), "value"), ["a", "b", "d", "e"]);
}

#[test]
fn a_full_queue_gets_each_row_once() {
    let bench = Bench::new();
    bench.pika("declare", r#"full {"x-max-length":10,"x-overflow":"reject-publish"}"#, "");
    let log: String = (10..45).map(|n| format!("{n},{n}\n")).collect();
    bench.shell.write("r.ccl", "SELECT value FROM r;").write("in.csv", format!("time,value\n{log}"));
    let mut run = Running::start(&bench.shell, &format!("run r.ccl in.csv --to {}", bench.url("full")));
    run.says("is the queue full?");
    let mut values = Vec::new();
    while values.len() < 35 {
        values.extend(cells(&json_lines(&bench.pika("drain", "full", "")), "value"));
    }
    values.sort();
    assert_eq!(values.join("\n") + "\n", numbers(10..45));
    run.end().exits(0, "35 sent");
}

#[test]
fn the_transport_experiment_needs_no_transient_queue() {
    let bench = Bench::new();
    let flags = "--duration 50ms --runs 1 --sweep consumers=1 --sweep rate=1000 --set sensors=2";
    assert!(bench.shell.run(&format!("bench --transport {} {flags}", bench.url(""))).ok().contains("rows agree"));
}
