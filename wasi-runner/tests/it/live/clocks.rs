//! Senders whose clocks are wrong. None of them costs a reading, or moves another sender's clock.

use eddyline_core::Value;

use super::fleet::{Fleet, HOUR_MS, SECOND_MS, now_ms, reading, sleep_ms};
use super::receiver::{agrees, corrected, of, printed, rows_of_file, time_ms};
use super::running::{Running, cells, json_lines, mqtt};
use crate::brokers::Mosquitto;
use crate::shell::Shell;

const RULES: &str = "
    INSERT INTO warm SELECT sensor FROM r KEEP LAST PER sensor GROUP BY sensor ALERT WHEN max(temp) > 8 FOR 40 SECONDS;
    INSERT INTO silent SELECT sensor FROM r KEEP 30 SECONDS GROUP BY sensor ALERT WHEN count(*) = 0;
    INSERT INTO windows SELECT sensor, count(*) AS n FROM r KEEP EVERY 2 SECONDS GROUP BY sensor;";

fn start(rules: &str) -> (Mosquitto, Shell) {
    let shell = Shell::new();
    shell.write("r.ccl", rules);
    (Mosquitto::start(), shell)
}

#[test]
fn one_message_that_is_45_seconds_ahead_fires_nothing() {
    let (broker, shell) = start(RULES);
    let fleet = Fleet::new(&broker);
    let run = Running::subscribed(&shell, &format!("run r.ccl {}", mqtt(&broker, "sensors/+")));
    let mut numbers = 0..;
    let report = |time_ms| {
        let number = numbers.next().unwrap();
        fleet.send("door", time_ms, if number < 20 { 12 } else { 4 });
        fleet.send("cellar", time_ms, 4);
        // One sensor's clock leaps for one message, and another is heard of for the first time.
        fleet.send("leaps", time_ms + if number == 8 { 45 * SECOND_MS } else { 0 }, 4);
        if number == 10 {
            fleet.send("fast", time_ms + 45 * SECOND_MS, 4);
        }
    };
    let end_ms = fleet.reporting(report, || sleep_ms(7 * SECOND_MS));
    let (rows, _) = agrees(run, &shell, &fleet.file(), end_ms);
    assert!(rows.len() >= 9, "{rows:?}");
    assert_eq!(printed(&shell).iter().find(|row| row.get("_alert").is_some() && row["sensor"] != "leaps"), None);
}

#[test]
fn clocks_that_are_steadily_slow_or_fast_cause_no_alarm() {
    let (broker, shell) = start(RULES);
    let fleet = Fleet::new(&broker);
    let mut run = Running::subscribed(&shell, &format!("run r.ccl {}", mqtt(&broker, "sensors/+")));
    let offsets = [("slow", -50 * SECOND_MS), ("exact", 0), ("fast", 50 * SECOND_MS)];
    let windows = |sensor: &str| {
        let mut rows = of("windows", &corrected(&printed(&shell)));
        rows.retain(|row| row["sensor"] == sensor);
        cells(&rows, "n")
    };
    fleet.reporting(
        |time_ms| offsets.iter().for_each(|(sensor, offset_ms)| fleet.send(sensor, time_ms + offset_ms, 4)),
        || run.until("windows", |_| offsets.iter().all(|(sensor, _)| windows(sensor).len() >= 4)),
    );
    let rows = json_lines(&run.stop().ok());
    assert_eq!(cells(&rows, "_alert").concat(), "");
    offsets.iter().for_each(|(sensor, _)| assert_eq!(windows(sensor)[1..3], ["8", "8"], "{sensor}"));
}

const HOLD: &str = "
    INSERT INTO warm SELECT sensor FROM r GROUP BY sensor ALERT WHEN temp > 8 FOR 10 MINUTES;
    INSERT INTO seen SELECT sensor, temp, count(*) AS n FROM r GROUP BY sensor;";

/// The file has the readings at the times that the run gave them, which must be those of their arrival.
#[track_caller]
fn stamps_on_arrival(payloads: &[String], impossible: f64, warning: &str) {
    let (broker, shell) = start(HOLD);
    let fleet = Fleet::new(&broker);
    let mut run = Running::subscribed(&shell, &format!("run r.ccl {} --metrics 0", mqtt(&broker, "sensors/+")));
    for (place, payload) in payloads.iter().enumerate() {
        let sent_ms = now_ms();
        fleet.publish("a", &payload.replace("NOW", &sent_ms.to_string()));
        let seen_ms = time_ms(&run.prints(place + 1)[place]);
        assert!((sent_ms..=now_ms()).contains(&seen_ms), "{payload} was sent at {sent_ms}, and given {seen_ms}");
        sleep_ms(500);
    }
    run.reaches("events_restamped_total", impossible);
    let ran = run.stop().exits(0, "`sensors/a`").exits(0, warning);
    let rows = json_lines(&ran.stdout);
    let file: String =
        rows.iter().map(|row| format!("{{\"time\":{},\"sensor\":\"a\",\"temp\":12}}\n", row["_time"])).collect();
    assert_eq!(rows.len(), payloads.len());
    assert_eq!(rows_of_file(&shell, &file), corrected(&rows));
}

#[test]
fn a_first_message_that_is_dated_1970_starts_no_hold_early() {
    let present = r#"{"time":NOW,"sensor":"a","temp":12}"#;
    stamps_on_arrival(&[reading("a", 12, 12), present.into(), present.into()], 1.0, "which is before 2001");
}

#[test]
fn local_time_east_of_utc_costs_no_reading() {
    let local = |second: i64| {
        let time = Value::Time((now_ms() / SECOND_MS + second) * 1_000_000 + 2 * HOUR_MS * 1000).to_string();
        format!(r#"{{"time":"{}","sensor":"a","temp":12}}"#, time.trim_end_matches('Z'))
    };
    stamps_on_arrival(&[local(0), local(1), local(2)], 3.0, "--zone");
}
