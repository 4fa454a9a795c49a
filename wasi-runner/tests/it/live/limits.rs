//! One key that passes a limit stops no other key and no other query.

use super::fleet::{Fleet, now_ms, reading};
use super::receiver::{of, printed};
use super::running::{Running, cells, json_lines, mqtt};
use crate::brokers::Mosquitto;
use crate::shell::Shell;

const RULES: &str = "
    INSERT INTO fraud SELECT A.card FROM r A, r B, r C MATCHING [1 HOUR: A, B, C] ON A.card = B.card = C.card
    WHERE A.amount < 500 AND B.amount < 500 AND C.amount > 500 AND (A.amount + B.amount) % 1000 > C.amount;
    INSERT INTO warm SELECT sensor FROM r WHERE temp IS NOT NULL GROUP BY sensor ALERT WHEN temp > 8;";

const WATCH: &str = r#"INSERT INTO trouble SELECT query, key, "limit" FROM _trouble;"#;

const MESSAGE: &str = "query `fraud` has passed the limit of 5000000 partial-matches";

fn payment(card: &str, time_ms: i64, amount: i64) -> String {
    format!(r#"{{"time":{time_ms},"card":"{card}","amount":{amount}}}"#)
}

/// The last is large, so every pair of the others is tried with it: no index serves a remainder.
fn payments(end_ms: i64) -> Vec<String> {
    (0..5000).rev().map(|before| payment("busy", end_ms - before, if before == 0 { 900 } else { 1 })).collect()
}

#[test]
fn five_thousand_payments_on_one_card_silence_nothing_else_even_after_a_crash() {
    let (broker, shell) = (Mosquitto::start(), Shell::new());
    let fleet = Fleet::new(&broker);
    shell.write("r.ccl", format!("{RULES} {WATCH}"));
    let command = format!("run r.ccl r={} --state state --metrics 0", mqtt(&broker, "sensors/+"));
    let mut run = Running::subscribed(&shell, &command);
    let has =
        |stream: &str, fields: &str, row: &str| cells(&of(stream, &printed(&shell)), fields).contains(&row.into());

    // Another card is two steps into a match, which must outlive the trouble.
    (0..2).for_each(|_| fleet.publish("till", &payment("other", now_ms(), 400)));
    run.reaches("events_total", 2.0);
    payments(now_ms()).iter().for_each(|payment| fleet.publish("till", payment));
    run.says(MESSAGE);
    run.says("It starts afresh for the key `busy`, and all else goes on");
    run.reaches("limits_passed_total", 1.0);
    fleet.send("cellar", now_ms(), 12);
    run.until("the alarm", |_| has("warm", "sensor _alert", "cellar firing"));
    assert_eq!(cells(&of("trouble", &printed(&shell)), "query key limit"), ["fraud busy partial-matches"]);
    drop(run);

    let mut run = Running::subscribed(&shell, &command);
    fleet.send("cellar", now_ms(), 4);
    fleet.publish("till", &payment("other", now_ms(), 700));
    [400, 400, 700].iter().for_each(|amount| fleet.publish("till", &payment("busy", now_ms(), *amount)));
    run.until("the alarm's end", |_| has("warm", "sensor _alert", "cellar resolved"));
    run.until("both cards", |_| has("fraud", "card", "other") && has("fraud", "card", "busy"));
    run.stop().ok();
}

#[test]
fn on_a_file_a_limit_is_an_error_and_a_pipe_fails_at_its_end() {
    let (shell, end_ms) = (Shell::new(), 1_767_225_600_000);
    let log = format!("{}\n{}\n", payments(end_ms).join("\n"), reading("cellar", end_ms + 1, 12));
    shell.write("r.ccl", RULES).write("log.jsonl", &log);
    assert_eq!(shell.run("run r.ccl log.jsonl").exits(1, MESSAGE).stdout, "");
    let piped = shell.pipe(&log, "run r.ccl").exits(1, MESSAGE);
    assert_eq!(cells(&json_lines(&piped.stdout), "_stream sensor _alert"), ["warm cellar firing"]);
}
