//! Time in which a run is not listening is not silence: a broken link or a restart raises no alarm.

use std::collections::BTreeMap;

use serde_json::Value;

use super::fleet::{Fleet, PERIOD_MS, SECOND_MS, now_ms, sleep_ms};
use super::proxy::Proxy;
use super::receiver::{agrees, of, printed, time_ms};
use super::running::{Running, cells, json_lines, mqtt};
use crate::brokers::Mosquitto;
use crate::shell::Shell;

const RULES: &str = "
    INSERT INTO warm SELECT sensor FROM r KEEP 1 SECOND GROUP BY sensor ALERT WHEN avg(temp) > 8 FOR 3 SECONDS;
    INSERT INTO silent SELECT sensor FROM r KEEP 5 SECONDS GROUP BY sensor ALERT WHEN count(*) = 0;
    INSERT INTO windows SELECT sensor, count(*) AS n FROM r KEEP EVERY 2 SECONDS GROUP BY sensor;";

/// Longer than the silence that the rules allow.
const OUTAGE_MS: i64 = 6 * SECOND_MS;

fn start() -> (Mosquitto, Shell) {
    let shell = Shell::new();
    shell.write("r.ccl", RULES);
    (Mosquitto::start(), shell)
}

fn wait_for_window(run: &mut Running<'_>, shell: &Shell, sensor: &str) {
    let after_ms = now_ms();
    let is_new = |row: &Value| row["sensor"] == sensor && time_ms(row) > after_ms;
    run.until("a window", |_| of("windows", &printed(shell)).iter().any(is_new));
}

#[test]
fn a_link_that_breaks_costs_no_alarm_and_no_window() {
    let (broker, shell) = start();
    let (fleet, proxy) = (Fleet::new(&broker), Proxy::to(broker.port()));
    let mut run = Running::subscribed(&shell, &format!("run r.ccl mqtt://127.0.0.1:{}/sensors/+", proxy.port()));
    let mut readings = 0..;
    // The warm spell lies within the outage.
    let temp = |number: i64| if (20..36).contains(&number) { 12 } else { 4 };
    let end_ms = fleet.reporting(
        |time_ms| fleet.send("a", time_ms, temp(readings.next().unwrap())),
        || {
            let cut_ms = now_ms() + 16 * PERIOD_MS;
            wait_for_window(&mut run, &shell, "a");
            sleep_ms(cut_ms - now_ms());
            proxy.cut();
            sleep_ms(OUTAGE_MS);
            proxy.mend();
            run.says("subscribed again");
            wait_for_window(&mut run, &shell, "a");
            sleep_ms(SECOND_MS);
        },
    );
    let (rows, standing) = agrees(run, &shell, &fleet.file(), end_ms);
    assert_eq!(cells(&of("warm", &standing), "_alert"), ["firing", "resolved"]);
    assert_eq!(cells(&of("silent", &rows), "_alert"), [""; 0]);
    let counts = cells(&of("windows", &standing), "n");
    assert!(counts.len() > 4 && counts[1..].iter().all(|count| count == "8"), "{counts:?}");
}

/// The connection stays open, and the stall ends before its keep-alive has failed.
#[test]
fn a_stalled_broker_raises_no_alarm() {
    let (broker, shell) = start();
    let fleet = Fleet::new(&broker);
    let mut run = Running::subscribed(&shell, &format!("run r.ccl {}", mqtt(&broker, "sensors/+")));
    let end_ms = fleet.reporting(
        |time_ms| fleet.send("a", time_ms, 4),
        || {
            wait_for_window(&mut run, &shell, "a");
            broker.freeze(true);
            sleep_ms(OUTAGE_MS + SECOND_MS);
            broker.freeze(false);
            wait_for_window(&mut run, &shell, "a");
        },
    );
    let (rows, _) = agrees(run, &shell, &fleet.file(), end_ms);
    assert_eq!(cells(&of("silent", &rows), "_alert"), [""; 0]);
}

#[test]
fn a_restart_with_two_sources_raises_no_alarm_but_the_true_one() {
    for is_killed in [false, true] {
        let ((first, shell), second) = (start(), Mosquitto::start());
        let fleets = [Fleet::new(&first), Fleet::new(&second)];
        let command = format!("run r.ccl {} {} --state state", mqtt(&first, "sensors/+"), mqtt(&second, "sensors/+"));
        let mut run = Running::start(&shell, &command);
        run.until("both", |_| shell.read("stderr").matches(": subscribed").count() == 2);
        let (mut rows, mut next) = (Vec::new(), None);
        let report = |time_ms| {
            ["a", "b"].iter().for_each(|sensor| fleets[0].send(sensor, time_ms, 4));
            ["c", "d"].iter().for_each(|sensor| fleets[1].send(sensor, time_ms, 4));
        };
        fleets[0].reporting(report, || {
            ["a", "b", "c", "d"].iter().for_each(|sensor| wait_for_window(&mut run, &shell, sensor));
            fleets[1].send("dead", now_ms(), 4);
            sleep_ms(SECOND_MS);
            match is_killed {
                true => drop(run),
                false => _ = run.stop().ok(),
            }
            rows = printed(&shell);
            sleep_ms(OUTAGE_MS);
            let mut run = Running::start(&shell, &command);
            run.until("the dead sensor", |_| cells(&of("silent", &printed(&shell)), "sensor").contains(&"dead".into()));
            ["a", "b", "c", "d"].iter().for_each(|sensor| wait_for_window(&mut run, &shell, sensor));
            next = Some(run.stop().ok());
        });
        rows.extend(json_lines(&next.unwrap()));
        assert_eq!(cells(&of("silent", &rows), "sensor _alert"), ["dead firing"]);
        for sensor in ["a", "b", "c", "d"] {
            // The last row of a window stands, whether it is a correction or is printed again after the kill.
            let windows = of("windows", &rows).into_iter().filter(|row| row["sensor"] == sensor);
            let windows: BTreeMap<_, _> = windows.map(|row| (time_ms(&row), row["n"].clone())).collect();
            assert!(windows.keys().zip(windows.keys().skip(1)).all(|(end, next)| next - end == 2000), "{windows:?}");
            assert!(windows.values().skip(1).take(windows.len() - 2).all(|count| count == 8), "{windows:?}");
        }
    }
}

#[test]
fn a_restart_with_unstamped_messages_waiting_raises_no_alarm_but_the_true_one() {
    let (broker, shell) = start();
    let (fleet, command) =
        (Fleet::new(&broker), format!("run r.ccl {} --state state --metrics 0", mqtt(&broker, "sensors/+")));
    let mut run = Running::subscribed(&shell, &command);
    let send = |sensor: &str| fleet.publish(sensor, &format!(r#"{{"sensor":"{sensor}","temp":4}}"#));
    let mut rows = Vec::new();
    fleet.reporting(
        |_| ["a", "b", "c"].into_iter().for_each(send),
        || {
            send("dead");
            run.until("every sensor", |_| cells(&of("windows", &printed(&shell)), "sensor").contains(&"dead".into()));
            wait_for_window(&mut run, &shell, "c");
            rows = json_lines(&run.stop().ok());
            sleep_ms(OUTAGE_MS);
            let mut run = Running::subscribed(&shell, &command);
            run.until("the dead sensor", |_| !of("silent", &[rows.clone(), printed(&shell)].concat()).is_empty());
            ["a", "b", "c"].iter().for_each(|sensor| wait_for_window(&mut run, &shell, sensor));
            rows.extend(json_lines(&run.stop().ok()));
        },
    );
    assert_eq!(cells(&of("silent", &rows), "sensor _alert"), ["dead firing"]);
}
