//! A changed query behaves as if it had always run, and receivers are told what differs in its alerts.

use rustix::process::Signal;

use super::fleet::{Fleet, MINUTE_MS, now_ms};
use super::receiver::{of, printed};
use super::running::{Running, cells, json_lines, mqtt};
use crate::brokers::Mosquitto;
use crate::shell::Shell;

const BEFORE: &str = "
    INSERT INTO warm SELECT sensor FROM r GROUP BY sensor ALERT WHEN temp > 8;
    INSERT INTO cold SELECT sensor FROM r GROUP BY sensor ALERT WHEN temp < 0;
    INSERT INTO silent SELECT sensor FROM r KEEP 1 HOUR GROUP BY sensor ALERT WHEN count(*) = 0;
    INSERT INTO total SELECT sensor, sum(temp) AS total FROM r GROUP BY sensor;
    INSERT INTO tally SELECT sensor, count(*) AS n FROM r GROUP BY sensor;";

const AFTER: &str = "
    INSERT INTO warm SELECT sensor FROM r GROUP BY sensor ALERT WHEN temp > 15;
    INSERT INTO silent SELECT sensor FROM r KEEP 10 MINUTES GROUP BY sensor ALERT WHEN count(*) = 0;
    INSERT INTO total SELECT sensor, sum(temp) AS total, max(temp) AS top FROM r GROUP BY sensor;
    INSERT INTO tally SELECT sensor, count(*) AS n FROM r GROUP BY sensor;";

/// The rules change while the run goes on, or while it is down after a crash.
fn change_rules(is_killed: bool) {
    let (broker, shell) = (Mosquitto::start(), Shell::new());
    let (fleet, command) = (
        Fleet::new(&broker),
        format!("run r.ccl {} --state state --record rec --metrics 0", mqtt(&broker, "sensors/+")),
    );
    let mut run = Running::subscribed(shell.write("r.ccl", BEFORE), &command);
    [("mild", 12), ("hot", 20), ("icy", -5)].iter().for_each(|(sensor, temp)| fleet.send(sensor, now_ms(), *temp));
    // This one has a gap that only the new rules find too long. It is over, so there is nothing to tell.
    [30, 0].iter().for_each(|minutes| fleet.send("patchy", now_ms() - minutes * MINUTE_MS, 4));
    let before = run.prints(13);
    assert_eq!(of("warm", &before).len() + of("cold", &before).len(), 3);

    if is_killed {
        // Rows are printed before their round is committed, and metrics are served only after that.
        run.reaches("events_total", 5.0);
        drop(run);
        run = Running::subscribed(shell.write("r.ccl", AFTER), &command);
    } else {
        shell.write("r.ccl", AFTER);
        run.signal(Signal::HUP);
    }
    run.says("kept `tally`; rebuilt `warm`, `silent`, `total` from 5 events since ");
    run.says("; removed `cold`; 2 alerts resolved");
    fleet.send("hot", now_ms(), 21);
    run.until("the total", |_| cells(&of("tally", &printed(&shell)), "sensor n").contains(&"hot 2".into()));

    let rows = json_lines(&run.stop().ok());
    let mut news = cells(&rows[rows.len() - 4..], "_stream sensor _alert total top n");
    news.sort();
    assert_eq!(news, ["cold icy resolved", "tally hot 2", "total hot 41 21", "warm mild resolved"]);
    let replayed = json_lines(&shell.run("run rec").ok());
    assert_eq!(replayed, [&before[..], &rows[rows.len() - 4..]].concat());
}

#[test]
fn a_reload_resolves_what_no_longer_holds_and_keeps_open_totals() {
    change_rules(false);
}

#[test]
fn so_does_a_start_with_changed_rules() {
    change_rules(true);
}

#[test]
fn a_sensor_that_died_before_a_reload_is_not_forgotten() {
    let (broker, shell) = (Mosquitto::start(), Shell::new());
    let fleet = Fleet::new(&broker);
    let rules = |window: &str| format!("SELECT sensor FROM r KEEP {window} GROUP BY sensor ALERT WHEN count(*) = 0;");
    shell.write("r.ccl", rules("1 HOUR"));
    let mut run = Running::subscribed(&shell, &format!("run r.ccl {} --metrics 0", mqtt(&broker, "sensors/+")));
    fleet.send("dead", now_ms(), 4);
    run.reaches("events_total", 1.0);
    let mut reload = |window: &str, reloads: f64, rows: usize| {
        shell.write("r.ccl", rules(window));
        run.signal(Signal::HUP);
        run.reaches("reloads_total", reloads);
        cells(&run.prints(rows), "sensor _alert")
    };
    assert_eq!(reload("2 SECONDS", 1.0, 1), ["dead firing"]);
    // It is firing under these rules too, so the receiver hears nothing until the next.
    reload("1 SECOND", 2.0, 1);
    assert_eq!(reload("2 HOURS", 3.0, 2), ["dead firing", "dead resolved"]);
}
