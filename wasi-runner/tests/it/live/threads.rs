//! `--jobs` with sinks, a state, recordings and reloads.

use std::fmt::Write as _;
use std::ops::Range;

use rustix::process::Signal;

use super::running::{Running, cells, mqtt, publish, query};
use crate::brokers::Mosquitto;
use crate::shell::Shell;

const RULES: &str = "
    INSERT INTO means SELECT k, avg(x) AS mean FROM r KEEP 9 ROWS GROUP BY k;
    INSERT INTO tops SELECT k, max(x) AS top FROM r KEEP EVERY 1 MINUTE GROUP BY k;
    INSERT INTO silent SELECT k FROM r KEEP 5 SECONDS GROUP BY k ALERT WHEN count(*) = 0 FOR 3 SECONDS;";

fn log(events: Range<u64>) -> String {
    let mut log = String::from("time,k,x\n");
    events.for_each(|n| writeln!(log, "{},s{},{}", 1_767_225_600 + n / 10, n * n / 7 % 37, n * 31 % 101).unwrap());
    log
}

#[test]
fn sinks_and_recordings_get_what_one_thread_gives() {
    let shell = Shell::new();
    shell.write("r.ccl", RULES).write("log.csv", log(0..30_000));
    let run = |jobs| {
        let flags =
            format!("--to tops=sqlite:{jobs}.db --to silent=sqlite:{jobs}.db --record {jobs}.rec --jobs {jobs}");
        let ran = shell.run(&format!("run r.ccl log.csv {flags}")).exits(0, "30000 events");
        let stored =
            ["tops", "silent"].map(|table| query(&shell, &format!("{jobs}.db"), &format!("SELECT * FROM {table}")));
        (ran.stdout, ran.stderr, stored, shell.read(&format!("{jobs}.rec")))
    };
    let alone = run(1);
    assert!(alone.0.lines().count() == 30_000 && alone.2.iter().all(|rows| rows.len() > 100));
    assert!(run(3) == alone);
    assert!(shell.run("run 3.rec --jobs 2").ok() == shell.run("run r.ccl log.csv").ok());
}

#[test]
fn a_state_goes_on_with_any_number_of_jobs() {
    let shell = Shell::new();
    shell.write("r.ccl", RULES);
    let part = |(events, jobs)| shell.pipe(log(events), &format!("run r.ccl --state parts --jobs {jobs}")).ok();
    let parts = [(0..7000, 3), (7000..12_000, 1), (12_000..21_000, 2), (21_000..30_000, 5)].map(part).concat();
    assert!(parts.contains("firing") && parts == shell.pipe(log(0..30_000), "run r.ccl --state whole").ok());
}

#[test]
fn a_reload_keeps_every_key_even_if_the_rules_split_no_longer() {
    const TOTALS: &str = "SELECT topic, sum(value) AS total FROM r GROUP BY topic;";
    let (broker, shell) = (Mosquitto::start(), Shell::new());
    shell.write("r.ccl", TOTALS);
    let command = format!("run r.ccl {} --state state --clock events --jobs 3 --metrics 0", mqtt(&broker, "+"));
    let round = |run: &mut Running<'_>, total: &str| {
        let before = shell.read("stdout").lines().count();
        for (place, topic) in ["a", "b", "c", "d"].into_iter().enumerate() {
            // With a time of its own, a message that the broker sends again after the kill is known.
            publish(&broker, topic, &[&format!(r#"{{"time":{total},"value":1}}"#)]);
            assert_eq!(
                cells(&run.prints(before + place + 1)[before + place..], "topic total"),
                [format!("{topic} {total}")]
            );
        }
    };
    let mut run = Running::subscribed(&shell, &command);
    run.says("so the rules run on one thread");
    round(&mut run, "1");
    run.reaches("query_keys", 4.0);

    shell.write("r.ccl", format!("{TOTALS} INSERT INTO never SELECT count(*) AS n FROM r HAVING count(*) < 0;"));
    run.signal(Signal::HUP);
    run.says("reloaded");
    round(&mut run, "2");
    run.reaches("events_total", 8.0);
    drop(run);

    shell.write("r.ccl", TOTALS);
    round(&mut Running::subscribed(&shell, &command), "3");
}
