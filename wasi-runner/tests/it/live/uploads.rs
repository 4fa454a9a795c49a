//! Senders that keep their readings for a while, and then upload them together.

use super::fleet::{Fleet, HOUR_MS, MINUTE_MS, PERIOD_MS, SECOND_MS, now_ms, sleep_ms};
use super::receiver::{agrees, assert_replays, is_correction, of, printed};
use super::running::{Running, cells, mqtt};
use crate::brokers::Mosquitto;
use crate::shell::Shell;

#[test]
fn a_device_that_uploads_an_array_every_few_seconds_raises_its_alarm() {
    const UPLOAD_MS: i64 = 3 * SECOND_MS;
    let (broker, shell) = (Mosquitto::start(), Shell::new());
    shell.write(
        "r.ccl",
        "INSERT INTO warm SELECT sensor FROM r KEEP 1 SECOND GROUP BY sensor ALERT WHEN avg(temp) > 8 FOR 4 SECONDS;
         INSERT INTO windows SELECT sensor, count(*) AS n FROM r KEEP EVERY 2 SECONDS GROUP BY sensor;",
    );
    let fleet = Fleet::new(&broker);
    let run = Running::subscribed(&shell, &format!("run r.ccl {}", mqtt(&broker, "sensors/+")));
    let (mut kept, mut uploaded_ms) = (Vec::new(), 0);
    let report = |time_ms| {
        fleet.send("steady", time_ms, 4);
        kept.push((time_ms, 12));
        if kept.len() as i64 * PERIOD_MS == UPLOAD_MS {
            fleet.upload("logger", kept.drain(..));
            uploaded_ms = time_ms;
        }
    };
    fleet.reporting(report, || sleep_ms(4 * UPLOAD_MS + SECOND_MS));
    let (rows, standing) = agrees(run, &shell, &fleet.file(), uploaded_ms);
    assert_eq!(cells(&of("warm", &standing), "sensor _alert"), ["logger firing"]);
    assert_eq!(cells(&of("warm", &rows), "_alert").last().unwrap(), "firing");
}

const FRIDGES: &str = "
    INSERT INTO warm SELECT sensor FROM r KEEP 2 MINUTES GROUP BY sensor ALERT WHEN avg(temp) > 8 FOR 30 MINUTES;
    INSERT INTO energy SELECT sensor, sum(temp) AS total FROM r KEEP EVERY 15 MINUTES GROUP BY sensor;";

/// A reading every 10 s of the hour before `end_ms`, which is warm between two of its minutes.
fn hour(end_ms: i64, warm: std::ops::Range<i64>) -> impl Iterator<Item = (i64, i64)> {
    let temp = move |since_ms: i64| if warm.contains(&(since_ms / MINUTE_MS)) { 12 } else { 4 };
    (0..HOUR_MS).step_by(10_000).map(move |since_ms| (end_ms - HOUR_MS + since_ms, temp(since_ms)))
}

fn upload_an_hour(flags: &str) {
    let (broker, shell) = (Mosquitto::start(), Shell::new());
    shell.write("r.ccl", FRIDGES);
    let fleet = Fleet::new(&broker);
    let command = format!("run r.ccl {} --record rec --metrics 0 {flags}", mqtt(&broker, "sensors/+"));
    let mut run = Running::subscribed(&shell, &command);
    let end_ms = now_ms();
    // Of the two with a warm spell, one sends its present reading before its backlog, and one after it.
    ["steady", "before", "brief"].iter().for_each(|sensor| fleet.send(sensor, end_ms, 4));
    run.reaches("events_total", 3.0);
    hour(end_ms, 10..50).for_each(|(time_ms, temp)| fleet.send("after", time_ms, temp));
    fleet.send("after", end_ms, 4);
    hour(end_ms, 10..50).for_each(|(time_ms, temp)| fleet.send("before", time_ms, temp));
    fleet.upload("brief", hour(end_ms, 55..60));
    run.reaches("events_total", 4.0 + 3.0 * 360.0);

    let (rows, standing) = agrees(run, &shell, &fleet.file(), end_ms);
    let mut alarms = cells(&of("warm", &standing), "sensor _alert");
    alarms.sort();
    assert_eq!(alarms, ["after firing", "after resolved", "before firing", "before resolved"]);
    for (sensor, last) in [("after", Some("resolved")), ("before", Some("resolved")), ("brief", None)] {
        let alerts = of("warm", &printed(&shell));
        assert_eq!(alerts.iter().rfind(|row| row["sensor"] == sensor).and_then(|row| row["_alert"].as_str()), last);
    }
    assert!(of("energy", &standing).len() >= 9 && rows.iter().any(is_correction), "{rows:?}");
    for replay in ["", "--runtime wasi", "--strategy iterative"] {
        assert_replays(&shell, &format!("rec {replay}"), &shell.read("stdout"));
    }
}

#[test]
fn an_hour_s_backlog_gives_the_file_s_alarms_and_totals_and_so_does_its_recording() {
    upload_an_hour("");
}

#[test]
fn an_hour_s_backlog_gives_the_same_under_wasi() {
    upload_an_hour("--runtime wasi");
}
