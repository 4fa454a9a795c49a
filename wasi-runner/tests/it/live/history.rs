//! The history that corrections are worked out from: it outlives a crash, and it has an end.

use super::fleet::{Fleet, HOUR_MS, MINUTE_MS, now_ms, reading};
use super::hook::Hook;
use super::running::{Running, cells, json_lines, mqtt, query};
use crate::brokers::Mosquitto;
use crate::shell::Shell;

const RULES: &str = "
    INSERT INTO totals SELECT sensor, sum(temp) AS total FROM r KEEP EVERY 10 MINUTES GROUP BY sensor;
    INSERT INTO silent SELECT sensor FROM r KEEP 15 MINUTES GROUP BY sensor ALERT WHEN count(*) = 0;
    INSERT INTO warm SELECT sensor, temp FROM r WHERE temp > 8;";

#[test]
fn rows_from_before_a_crash_are_corrected_after_it() {
    for runtimes in [["native", "native"], ["wasi", "native"], ["native", "wasi"]] {
        let (broker, shell, hook) = (Mosquitto::start(), Shell::new(), Hook::start(200));
        let fleet = Fleet::new(&broker);
        shell.write("r.ccl", RULES);
        let [first, second] = runtimes.map(|runtime| {
            let sinks = format!("--to sqlite:live.db --to {} --runtime {runtime}", hook.url());
            format!("run r.ccl {} --state state --record rec --metrics 0 {sinks}", mqtt(&broker, "sensors/+"))
        });
        let start_ms = now_ms() / (10 * MINUTE_MS) * (10 * MINUTE_MS) - 2 * HOUR_MS;
        let send = |sensor: &str, minute: i64, temp: i64| fleet.send(sensor, start_ms + minute * MINUTE_MS, temp);

        // Sensor `a` seems silent from minute 26 to 41.
        let mut run = Running::subscribed(&shell, &first);
        [1, 11, 41, 51].into_iter().for_each(|minute| send("a", minute, 4));
        [2, 12, 22, 32, 42, 52].into_iter().for_each(|minute| send("b", minute, 4));
        run.reaches("events_total", 10.0);
        run.until("the rows", |_| hook.requests().len() == 10);
        let before = cells(&hook.requests(), "_id");
        drop(run);

        send("a", 21, 12);
        let mut run = Running::subscribed(&shell, &second);
        [5, 31].into_iter().for_each(|minute| send("a", minute, 2));
        shell.write("sorted.jsonl", fleet.file()).run("run r.ccl sorted.jsonl --to sqlite:file.db").ok();
        // The file's end closes the last window, which the live run leaves open.
        let open = eddyline_core::Value::Time((start_ms + 50 * MINUTE_MS + 1000) * 1000).to_string();
        let tables = |file: &str| {
            let totals = format!("SELECT _time, sensor, total FROM totals WHERE _time < '{open}' ORDER BY 1, 2");
            [totals.as_str(), "SELECT _time, sensor, temp FROM warm"].map(|sql| query(&shell, file, sql))
        };
        let corrections = || {
            let mut rows = hook.requests();
            rows.retain(|row| !before.contains(&cells(std::slice::from_ref(row), "_id")[0]));
            rows
        };
        run.until("the corrections", |run| {
            let is_sent = |sink| run.metric(&format!("sink_queue_rows{{sink=\"{sink}\"")) == Some(0.0);
            let has_last = corrections().iter().any(|row| row["total"] == 2);
            has_last && is_sent(1) && is_sent(2)
        });
        run.stop().ok();
        assert_eq!(tables("live.db"), tables("file.db"));
        assert_eq!(query(&shell, "live.db", "SELECT * FROM silent"), [""; 0]);

        let rows = corrections();
        let replaced: Vec<_> =
            rows.iter().filter(|row| before.iter().any(|id| row["_replaces"] == *id)).cloned().collect();
        let mut replaced = cells(&replaced, "_stream sensor total _withdrawn");
        replaced.sort();
        assert_eq!(replaced, ["silent a true", "silent a true", "totals a 6"], "{rows:?}");
        assert_eq!(rows.iter().rfind(|row| row["_stream"] == "silent").unwrap()["_alert"], "resolved");
        assert!(rows.iter().any(|row| row["_stream"] == "warm" && row["_late"] == true), "{rows:?}");
        let replayed = json_lines(&shell.run("run rec").ok());
        let fields = "_stream _time sensor total _alert _late _withdrawn";
        assert_eq!(cells(&replayed[10..], fields), cells(&rows, fields));
    }
}

#[test]
fn an_event_that_is_older_than_the_history_is_a_reject() {
    let broker = Mosquitto::start();
    for (flags, kept_ms, lost_ms) in [("", 23 * HOUR_MS, 25 * HOUR_MS), ("--history 10m", 9 * MINUTE_MS, HOUR_MS)] {
        let (shell, fleet) = (Shell::new(), Fleet::new(&broker));
        shell.write("r.ccl", "SELECT sensor, sum(temp) AS total FROM r GROUP BY sensor;");
        let command = format!("run r.ccl {} --rejects bad --metrics 0 {flags}", mqtt(&broker, "sensors/+"));
        let (mut run, present_ms) = (Running::subscribed(&shell, &command), now_ms());
        fleet.send("a", present_ms, 1);
        run.prints(1);
        fleet.publish("a", &reading("a", present_ms - lost_ms, 100));
        run.says("older than the history; `--history` keeps more");
        fleet.send("a", present_ms - kept_ms, 10);
        assert_eq!(cells(&run.prints(3), "total _late"), ["1", "10 true", "11"]);
        run.stop().exits(0, "1 rejected, 1 late");
        let rejects = json_lines(&shell.read("bad"));
        assert_eq!(cells(&rejects, "topic"), ["sensors/a"]);
        assert_eq!(cells(&json_lines(&cells(&rejects, "text")[0]), "sensor temp"), ["a 100"]);
    }
}
