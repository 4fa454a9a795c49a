//! Messages for people and for those who keep alerts, through the command: across restarts, reloads and stops.

use std::fs;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use super::console::console_port;
use super::hook::Hook;
use super::requests::{get, post};
use super::running::{Running, cells, mqtt};
use crate::brokers::{Alertmanager, Mosquitto, free_port};
use crate::shell::Shell;

const WARM: &str = "INSERT INTO warm SELECT unit, temp FROM r GROUP BY unit ALERT WHEN temp > 8;";

/// A run on an HTTP source, and that source's port.
fn start<'a>(shell: &'a Shell, flags: &str) -> (Running<'a>, u16) {
    let port = free_port();
    let mut run = Running::start(shell, &format!("run r.ccl r=http://localhost:{port}/ {flags}"));
    run.says(": listening");
    (run, port)
}

fn send(port: u16, unit: &str, temp: i32) {
    post(port, "/", &format!(r#"{{"shop":"north","unit":"{unit}","temp":{temp}}}"#));
}

/// The payloads that a new subscriber gets, sorted.
fn retained(broker: &Mosquitto, filter: &str) -> Vec<String> {
    let mut client = Command::new("mosquitto_sub");
    client.args(["-h", "127.0.0.1", "-p", &broker.port().to_string(), "-t", filter, "--retained-only", "-W", "1"]);
    let text = String::from_utf8(client.output().unwrap().stdout).unwrap();
    let mut payloads: Vec<String> = text.lines().map(String::from).collect();
    payloads.sort();
    payloads
}

#[test]
fn a_sink_that_is_added_learns_what_is_firing_even_if_it_is_down_at_first() {
    let (shell, mut broker, manager, hook) =
        (Shell::new(), Mosquitto::start(), Alertmanager::start(), Hook::start(200));
    let (run, port) = start(shell.write("r.ccl", WARM), "--state state");
    [("a", 9), ("b", 9), ("c", 9), ("b", 1)].into_iter().for_each(|(unit, temp)| send(port, unit, temp));
    run.stop().ok();

    let flags = format!(
        "--state state --to alertmanager:http://127.0.0.1:{} --to {} --to homeassistant:{} --to {}",
        manager.port(),
        mqtt(&broker, "alarms/{unit}?retain=true&type=text&body={{unit}}:{{_alert}}:{{temp}}"),
        mqtt(&broker, "home"),
        hook.url()
    );
    broker.stop();
    let (run, port) = start(&shell, &flags);
    send(port, "c", 2);
    run.stop().ok();
    broker.restart();

    let (mut run, _) = start(&shell, &flags);
    run.until("the topics", |_| retained(&broker, "alarms/+") == ["a:firing:9", "c:resolved:2"]);
    run.until("Home Assistant", |_| {
        let rows: Vec<Value> = retained(&broker, "home/+").iter().flat_map(|it| serde_json::from_str(it)).collect();
        let mut states = cells(&rows, "unit _alert");
        states.sort();
        states == ["a firing", "c resolved"]
    });
    run.until("Alertmanager", |_| {
        let alerts = get(manager.port(), "/api/v2/alerts").json();
        alerts.as_array().unwrap().iter().map(|alert| &alert["labels"]["unit"]).eq(["a"])
    });
    run.stop().ok();
    assert_eq!(cells(&hook.requests(), "unit _alert"), ["c resolved"]);

    // They have been told, so a further start sends the topics nothing.
    let (mut run, _) = start(&shell, &format!("{flags} --console 0"));
    run.says("console at");
    let port = console_port(&shell);
    run.until("the sinks", |_| get(port, "/api/health").json()["ok"] == true);
    assert!(!run.stop().stderr.contains(" sent"));
}

#[test]
fn rows_have_the_keys_of_their_own_rules_after_a_reload_and_in_the_replay_of_one() {
    for crashes in [false, true] {
        let (shell, hook) = (Shell::new(), Hook::start(if crashes { 503 } else { 200 }));
        let flags = format!(r#"--state state --to {}#body={{"key":{{{{_key}}}},"is":{{{{_alert}}}}}}"#, hook.url());
        let (mut run, port) = start(shell.write("r.ccl", WARM), &flags);
        send(port, "a", 9);
        shell.write("r.ccl", WARM.replace("unit", "shop"));
        run.signal(Signal::HUP);
        run.says("reloaded");
        send(port, "b", 1);
        if crashes {
            drop(run);
            // A queue is not synced until the next snapshot, so a power cut may take all of it.
            let files = fs::read_dir(shell.path("state")).unwrap().map(Result::unwrap);
            let queues: Vec<_> = files.filter(|file| file.file_name().to_string_lossy().starts_with("queue")).collect();
            assert!(!queues.is_empty());
            queues.iter().for_each(|file| fs::remove_file(file.path()).unwrap());
            hook.answer(200);
            run = start(&shell, &flags).0;
        }
        run.until("the rows", |_| hook.answered(200).len() >= 4);
        let mut rows = cells(&hook.answered(200), "key is");
        rows.sort();
        let wanted = [r#"{"shop":"north"}"#, r#"{"unit":"a"}"#]
            .map(|key| ["firing", "resolved"].map(|it| format!("{key} {it}")));
        assert_eq!(rows, wanted.concat(), "with a crash: {crashes}");
    }
}

#[test]
fn a_template_follows_its_file_unless_that_is_wrong() {
    let (shell, hook) = (Shell::new(), Hook::start(200));
    let write = |text: &str| {
        let file = fs::File::options().write(true).open(shell.write("body", text).path("body")).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    write(r#"{"text": "{{ unit }}"}"#);
    let (mut run, port) = start(shell.write("r.ccl", WARM), &format!("--to {}#body-file=body", hook.url()));
    for (count, (unit, next)) in (1..).zip([("a", r#"{"text": "new {{ unit }}"}"#), ("b", "{% if"), ("c", "")]) {
        send(port, unit, 9);
        run.until("a row", |_| hook.requests().len() == count);
        write(next);
    }
    assert_eq!(cells(&hook.requests(), "text"), ["a", "new b", "new c"]);
    run.stop().exits(0, "body: reloaded").exits(0, "the old template goes on");
}

#[test]
fn a_run_that_ends_does_not_wait_for_a_group_to_fill() {
    let (shell, hook) = (Shell::new(), Hook::start(200));
    let (run, port) = start(shell.write("r.ccl", WARM), &format!("--to slack:{}#group=1h", hook.url()));
    ["a", "b"].into_iter().for_each(|unit| send(port, unit, 9));
    assert!(hook.requests().is_empty());
    run.stop().exits(0, "2 sent");
    let texts = cells(&hook.requests(), "text");
    assert!(texts.len() == 1 && texts[0].starts_with("warm: 2 firing"), "{texts:?}");
}

#[test]
fn no_secret_of_a_sink_or_a_source_shows_anywhere() {
    let (shell, hook, source) = (Shell::new(), Hook::with(|_| (500, "", "no /hooks/s3cret here")), free_port());
    shell.write("r.ccl", WARM).write("url", hook.url()).write("secret", "s3cret-s3cret-s3cret");
    let (url, closed) = (hook.url(), free_port());
    let sinks = [
        "slack:#url-file=url&group=off".into(),
        format!("discord:{url}#group=off"),
        format!("{url}?key=s3cret#token-file=secret&header-file=X-Key:secret"),
        format!("ntfy:http://127.0.0.1:{closed}/s3cret#token-file=secret&group=off"),
        format!("alertmanager:http://127.0.0.1:{closed}/s3cret#token-file=secret"),
        format!("smtp://ann@127.0.0.1:{closed}?password-file=secret&from=a@example.org&to=b@example.org&group=off"),
        format!("homeassistant:mqtt://ann@127.0.0.1:{closed}/home?password-file=secret"),
    ];
    let command = format!(
        "run r.ccl r=http://localhost:{source}/?token-file=secret --state state --record all.jsonl --console 0 \
         --metrics 0 --to {}",
        sinks.join(" --to ")
    );
    let mut run = Running::start(&shell, &command);
    run.says(": listening");
    let token = ["Authorization: Bearer s3cret-s3cret-s3cret"];
    assert_eq!(super::requests::request(source, "POST /", &token, r#"{"unit":"a","temp":9}"#).status, 204);
    run.until("the failures", |_| shell.read("stderr").matches("are tried again").count() >= sinks.len());
    let paths = ["/api/health", "/api/alerts", "/api/rows", "/api/recording?key=a"];
    let mut texts = paths.map(|path| get(console_port(&shell), path).body).to_vec();
    texts.push(run.get("/metrics"));
    texts.extend([run.stop().stderr, shell.read("all.jsonl")]);
    let files = fs::read_dir(shell.path("state")).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
    texts.extend(files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    texts.iter().for_each(|text| assert!(!text.contains("s3cret"), "{text}"));
}
