//! `--console`, through its API and through `status`, `ack` and `silence`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::requests::{get, open, post, request};
use super::running::{Running, cells, json_lines};
use crate::brokers::free_port;
use crate::shell::Shell;

const RULES: &str = "
    CREATE PARAMETER most = 0;
    INSERT INTO warm SELECT unit, temp FROM r GROUP BY unit ALERT WHEN temp > $most FOR 5 MINUTES;
    INSERT INTO done SELECT kind, key, author, note FROM _action;";

/// A run in which time passes only with the events, so that no test waits for a clock.
struct Plant<'a> {
    run: Running<'a>,
    shell: &'a Shell,
    source: u16,
    console: u16,
}

impl Plant<'_> {
    fn start<'a>(shell: &'a Shell, flags: &str) -> Plant<'a> {
        let source = free_port();
        let command = format!("run r.ccl r=http://localhost:{source}/ --console 0 --clock events --set most=8 {flags}");
        let mut run = Running::start(shell, &command);
        run.says(": listening");
        Plant { run, shell, source, console: console_port(shell) }
    }

    fn send(&self, minute: u32, unit: &str, temp: i32) {
        post(self.source, "/", &format!(r#"{{"time":"2026-03-02T09:{minute:02}:00Z","unit":"{unit}","temp":{temp}}}"#));
    }

    fn command(&self, arguments: &str) -> crate::shell::Ran {
        self.shell.run(&format!("{arguments} --console {}", self.console))
    }

    fn alerts(&self, list: &str, fields: &str) -> Vec<String> {
        cells(get(self.console, "/api/alerts").json()[list].as_array().unwrap(), fields)
    }
}

pub fn console_port(shell: &Shell) -> u16 {
    shell
        .read("stderr")
        .split("console at http://127.0.0.1:")
        .nth(1)
        .unwrap()
        .split('/')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn it_lists_what_is_firing_and_says_why_and_why_not() {
    for runtime in ["native", "wasi"] {
        let shell = Shell::new();
        let mut plant = Plant::start(shell.write("r.ccl", RULES), &format!("--runtime {runtime} --metrics 0"));
        for (minute, unit, temp) in [(0, "dairy", 9), (1, "meat", 2), (4, "fish", 11), (6, "dairy", 10)] {
            plant.send(minute, unit, temp);
        }
        let firing = r#"warm dairy 2026-03-02T09:05:00Z {"unit":"dairy","temp":9}"#;
        assert_eq!(plant.alerts("firing", "stream key since values"), [firing]);
        assert_eq!(plant.alerts("pending", "key since due"), ["fish 2026-03-02T09:04:00Z 2026-03-02T09:09:00Z"]);
        plant.run.reaches(r#"alerts_firing{query="warm"}"#, 1.0);
        assert!(!plant.run.get("/metrics").contains("dairy") && plant.run.get("/api/alerts").contains(" 404 "));
        let health = get(plant.console, "/api/health").json();
        assert_eq!(cells(&[health.clone(), health["sources"][0].clone()], "ok events messages"), ["true 4", "4"]);
        let rows = get(plant.console, "/api/rows?stream=warm").json();
        assert_eq!(cells(rows["rows"].as_array().unwrap(), "unit _alert"), ["dairy firing"]);

        let status = plant.command("status").ok();
        for line in
            ["1 firing, 1 pending", r#"warm dairy, since 2026-03-02T09:05:00Z: unit = "dairy", temp = 9"#, " is up"]
        {
            assert!(status.contains(line), "{line} in {status}");
        }
        for (question, verdict) in [
            ("dairy --at 2026-03-02T09:05", "after a hold of 5 min from 09:00:00"),
            ("fish", "will fire it at 09:09:00"),
            ("meat", "`temp > $most` is false"),
        ] {
            let why = plant.command(&format!("status --why {question}")).ok();
            assert!(why.contains(verdict) && why.matches("warm, for").count() == 1, "{verdict} in {why}");
        }
        let why = &get(plant.console, "/api/explain?key=dairy&stream=warm").json()["explanations"][0];
        assert_eq!(cells(&[why.clone(), why["answers"][0].clone()], "is_whole events is_firing"), ["true 2", "true"]);
        plant.command("status --why nobody").exits(1, "no event with the key `nobody`");
        plant.command("status --why dairy --at soon").exits(2, "`at`");

        shell.write("dairy.jsonl", plant.command("status dairy --recording").ok());
        let rows = |arguments: &str| cells(&json_lines(&shell.run(arguments).ok()), "unit _alert");
        assert_eq!(rows("run dairy.jsonl"), ["dairy firing"]);
        assert_eq!(rows("run dairy.jsonl --set most=9"), [""; 0]);
        assert_eq!(rows(&format!("simulate {}", plant.command("status dairy --link").ok())), ["dairy firing"]);
        plant.run.stop().ok();
    }
}

#[test]
fn actions_survive_a_crash_reach_the_rules_and_are_recorded() {
    for runtimes in [["native", "wasi"], ["wasi", "native"]] {
        let shell = Shell::new();
        let [first, second] =
            runtimes.map(|it| format!("--state state --record all.jsonl -o rows.jsonl --runtime {it}"));
        let plant = Plant::start(shell.write("r.ccl", RULES), &first);
        plant.send(0, "dairy", 9);
        plant.command("ack dairy").exits(1, "no such alert is firing");
        plant.command("silence fish").exits(2, "--for");
        plant.command("silence --stream cold --for 1h").exits(1, "no such output");
        plant.command("silence fish --for 20m --author ann --note defrost").exits(0, "until 2026-03-02T09:20:00Z");
        plant.send(1, "fish", 9);
        plant.send(7, "meat", 1);
        plant.command("ack dairy --author bob").exits(0, "acknowledged by bob");
        drop(plant);

        let plant = Plant::start(&shell, &second);
        assert_eq!(plant.alerts("firing", "key sent"), ["dairy true", "fish false"]);
        let status = plant.command("status").ok();
        assert!(status.contains("acknowledged by bob") && status.contains("silenced by ann until"), "{status}");
        let rows = || cells(&json_lines(&shell.read("rows.jsonl")), "kind key author note unit _alert");
        let mut wanted = vec!["silence fish ann defrost", "dairy firing", "acknowledge dairy bob null"];
        plant.send(19, "meat", 1);
        assert_eq!(rows(), wanted);
        plant.send(21, "meat", 1);
        plant.command("ack dairy --cancel --author bob").exits(0, "cancelled");
        wanted.extend(["fish firing", "cancel dairy bob null"]);
        assert_eq!(rows(), wanted);
        assert_eq!(plant.alerts("firing", "key sent acknowledgement"), ["dairy true null", "fish true null"]);
        plant.run.stop().ok();
        assert_eq!(cells(&json_lines(&shell.run("run all.jsonl").ok()), "kind key author note unit _alert"), wanted);
    }
}

#[test]
fn a_silence_ends_by_the_clock_with_no_further_event() {
    let (shell, source) = (Shell::new(), free_port());
    shell.write("r.ccl", "INSERT INTO warm SELECT topic FROM r GROUP BY topic ALERT WHEN value > 8;");
    let mut run = Running::start(&shell, &format!("run r.ccl r=http://localhost:{source}/ --console 0"));
    run.says(": listening");
    let silence = |lasts: &str| shell.run(&format!("silence a --for {lasts} --console {}", console_port(&shell))).ok();
    silence("1h");
    ["/a", "/b"].into_iter().for_each(|path| post(source, path, "9"));
    assert_eq!(cells(&run.prints(1), "topic"), ["b"]);
    silence("300ms");
    assert_eq!(cells(&run.prints(2), "topic _alert"), ["b firing", "a firing"]);
}

#[test]
fn a_pipe_has_a_console_too() {
    let shell = Shell::new();
    let mut command = shell.write("r.ccl", RULES).command("run r.ccl --console 0 --set most=8");
    let mut run = Running::of(&shell, command.stdin(std::process::Stdio::piped()));
    let mut pipe = run.child.stdin.take().unwrap();
    pipe.write_all(b"time,unit,temp\n2026-03-02 09:00,a,9\n2026-03-02 09:06,a,10\n").unwrap();
    run.prints(1);
    let command = |arguments: &str| shell.run(&format!("{arguments} --console {}", console_port(&shell))).ok();
    command("ack a --author bob");
    assert!(command("status").contains("acknowledged by bob") && command("status a --why").contains("09:05:00"));
    drop(pipe);
    assert_eq!(cells(&json_lines(&run.end().ok()), "_alert kind"), ["firing", "acknowledge"]);
}

#[test]
fn a_reason_that_has_left_the_history_is_not_made_up() {
    let shell = Shell::new();
    let rules =
        "CREATE PARAMETER most = 0; INSERT INTO warm SELECT unit FROM r GROUP BY unit ALERT WHEN sum(temp) > $most;";
    let plant = Plant::start(shell.write("r.ccl", rules), "--history 2m --history-size 64K");
    plant.send(0, "early", 100);
    plant.send(0, "cold", -1000);
    for minute in 1..60 {
        plant.send(minute, "early", 0);
        plant.send(minute, "cold", 10);
    }
    let why = |key: &str| {
        let why = &get(plant.console, &format!("/api/explain?key={key}")).json()["explanations"][0];
        cells(&[why.clone(), why["answers"][0].clone()], "is_whole is_firing verdict").join(" ")
    };
    assert!(why("early").starts_with("false true Firing since 2026-03-02T09:00:00Z. The reason"), "{}", why("early"));
    assert!(why("cold").starts_with("false false Not firing. The reason"), "{}", why("cold"));
}

/// The data of the next server-sent event, with its id or else its type.
fn next_event(stream: &mut BufReader<TcpStream>) -> (String, Value) {
    let mut lines =
        stream.lines().map(Result::unwrap).skip_while(|it| !it.starts_with("id: ") && !it.starts_with("event: "));
    let [name, data] = [(); 2].map(|()| lines.next().unwrap().split_once(": ").unwrap().1.to_owned());
    (name, serde_json::from_str(&data).unwrap())
}

#[test]
fn rows_come_as_events_and_clients_that_are_stuck_hold_up_nothing() {
    let shell = Shell::new();
    shell.write("r.ccl", "CREATE PARAMETER most = 0; INSERT INTO out SELECT unit, temp FROM r;");
    let plant = Plant::start(&shell, "");
    let follow = |headers: &[&str]| {
        let mut stream = BufReader::new(open(plant.console, "GET /api/rows/live", headers, ""));
        assert!(!stream.fill_buf().unwrap().is_empty());
        stream
    };
    let (mut reader, mut stuck) = (follow(&[]), follow(&[]));
    let mut unfinished = TcpStream::connect(("127.0.0.1", plant.console)).unwrap();
    unfinished.write_all(b"GET /api/al").unwrap();
    (0..2).for_each(|minute| plant.send(minute, "a", minute as i32));
    let (id, row) = next_event(&mut reader);
    assert_eq!(cells(&[row, next_event(&mut reader).1], "temp"), ["0", "1"]);
    assert_eq!(next_event(&mut follow(&[&format!("Last-Event-ID: {id}")])).1["temp"], 1);
    assert_eq!(next_event(&mut follow(&["Last-Event-ID: of-another-run"])).0, "gap");

    // This is more than the sockets and the ring of rows hold together.
    (0..40).for_each(|_| plant.send(2, &"x".repeat(1_000_000), 2));
    plant.send(3, "last", 3);
    assert_eq!(get(plant.console, "/api/rows?limit=1").json()["rows"][0]["unit"], "last");
    let mut events = std::iter::repeat_with(|| next_event(&mut stuck)).take_while(|(_, row)| row["unit"] != "last");
    assert!(events.any(|(name, _)| name == "gap"));
    plant.run.stop().ok();
}

#[test]
fn other_sites_and_other_machines_are_kept_out() {
    let shell = Shell::new();
    let plant = Plant::start(shell.write("r.ccl", RULES), "");
    let (json, silence) = ("Content-Type: application/json", r#"{"kind":"silence","key":"a","for":"1h"}"#);
    for (line, headers, status) in [
        ("POST /api/actions", &[json, "Origin: https://site.example"][..], 403),
        ("POST /api/actions", &[json, "Host: site.example"], 403),
        ("POST /api/actions", &["Content-Type: text/plain"], 415),
        ("GET /api/alerts", &["Sec-Fetch-Site: cross-site"], 403),
        ("GET /api/actions", &[json], 405),
        ("GET /api/alerts?sensor=a", &[], 400),
    ] {
        let answer = request(plant.console, line, headers, silence);
        assert!(
            answer.status == status && !answer.head.contains("access-control"),
            "{line} {headers:?}: {}",
            answer.head
        );
    }
    assert_eq!(plant.alerts("silences", "key"), [""; 0]);
    let source = format!("r=http://localhost:{}/", plant.source);
    plant.run.stop().ok();

    shell.run(&format!("run r.ccl {source} --console 0.0.0.0:0")).exits(2, "EDDYLINE_CONSOLE_TOKEN");
    shell
        .write("log.csv", "time,unit,temp\n1,a,9\n")
        .run("run r.ccl log.csv --console 0")
        .exits(2, "--console is for a run on brokers");
    let with_token = |arguments: &str| {
        let mut command = shell.command(arguments);
        command.env("EDDYLINE_CONSOLE_TOKEN", "0123456789abcdef");
        command
    };
    let mut run = Running::of(&shell, &mut with_token(&format!("run r.ccl {source} --console 0")));
    run.says(": listening");
    let status = format!("status --console {}", console_port(&shell));
    shell.run(&status).exits(1, "needs its token");
    assert!(with_token(&status).output().unwrap().stdout.starts_with(b"0 firing"));
    assert!(!run.stop().stderr.contains("0123456789abcdef"));
}
