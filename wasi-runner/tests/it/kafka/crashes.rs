//! Exactly once from topic to topic, through crashes and a restart of the broker.

use std::time::Duration;
use std::{fs, thread};

use rdkafka::Message;
use serde_json::Value;

use super::cluster::{Cluster, keyed, lines, readings, send};
use crate::live::running::{Running, cells, json_lines};
use crate::shell::Shell;

const KILLS: usize = 30;
const READINGS_EACH: usize = 400;

/// Every reading gives a row, and each row depends on the readings before it. None depends on when the run was up.
const RULES: &str = "
    INSERT INTO total SELECT sensor, count(*) AS n, sum(temp) AS total FROM r KEEP 50 ROWS GROUP BY sensor;
    INSERT INTO warm SELECT sensor, temp FROM r GROUP BY sensor ALERT WHEN temp > 80;
    INSERT INTO jump SELECT A.sensor, B.temp FROM r A, r B MATCHING [10 MINUTES: A, B] ON A.sensor = B.sensor
        WHERE A.temp < 10 AND B.temp > 70;";

/// The rows without their ids. Those of one sensor keep their order.
fn by_sensor(mut rows: Vec<Value>) -> Vec<Value> {
    rows.iter_mut().for_each(|row| _ = row.as_object_mut().unwrap().shift_remove("_id"));
    rows.sort_by_cached_key(|row| row["sensor"].to_string());
    rows
}

#[test]
#[ignore = "it needs Kafka"]
fn after_thirty_kills_and_a_restart_of_the_broker_a_consumer_has_the_rows_of_an_unbroken_run() {
    let (shell, mut cluster) = (Shell::new(), Cluster::with(&[]));
    let readings = readings((KILLS * READINGS_EACH) as u64);
    ["r", "out", "unbroken"].iter().for_each(|topic| cluster.create(topic, 3, &[]));
    let file =
        json_lines(&shell.write("r.ccl", RULES).write("r.jsonl", lines(&readings)).run("run r.ccl r.jsonl").ok());

    let (source, sink) = (cluster.url("r?from=start"), cluster.url("out"));
    let (arguments, producer) =
        (format!("run r.ccl {source} --to {sink} --state state --metrics 0"), cluster.producer(&[]));
    for (kill, chunk) in readings.chunks(READINGS_EACH).enumerate() {
        send(&producer, chunk.iter().map(|reading| keyed("r", reading)));
        let mut run = Running::start(&shell, &arguments);
        if kill == KILLS / 2 {
            run.says(": subscribed");
            cluster.broker.stop();
            run.says("trying again");
            cluster.broker.restart();
            run.says(": subscribed again");
        }
        // The kills fall in the reading, in the sink's start, and in the middle of its transactions.
        run.says(": subscribed");
        if kill % 3 == 2 {
            run.until("a transaction", |run| run.metric("sink_sent_total") > Some(0.0));
        }
        thread::sleep(Duration::from_millis(kill as u64 * 37 % [60, 500, 30][kill % 3]));
    }
    let mut run = Running::start(&shell, &arguments);
    run.until("the rows", |_| cluster.records("out").len() >= file.len());
    run.reaches("source_lag", 0.0);
    run.reaches("sink_queue_rows", 0.0);
    run.stop().ok();

    shell.run(&format!("run r.ccl {source}&until=end --to {}", cluster.url("unbroken"))).ok();
    let file = by_sensor(file);
    for topic in ["unbroken", "out"] {
        let rows = by_sensor(cluster.rows(topic));
        let difference = rows.iter().zip(&file).find(|(row, want)| row != want);
        assert_eq!((difference, rows.len()), (None, file.len()), "{topic}");
    }
    a_committed_row_is_not_sent_again(&shell, &cluster);
}

/// The crash that the kills above may all miss: after a transaction is committed, and before the queue has noted it.
fn a_committed_row_is_not_sent_again(shell: &Shell, cluster: &Cluster) {
    ["in", "copy"].iter().for_each(|topic| cluster.create(topic, 1, &[]));
    let arguments = format!("run c.ccl {} --to {} --state kept --metrics 0", cluster.url("in"), cluster.url("copy"));
    let mut run = Running::subscribed(shell.write("c.ccl", "SELECT value FROM r;"), &arguments);
    cluster.send("in", &[(0, "1"), (0, "2")]);
    run.reaches("sink_sent_total", 2.0);
    drop(run);
    fs::remove_file(shell.path("kept/queue-1-sent")).unwrap();

    cluster.send("in", &[(0, "3")]);
    let mut run = Running::subscribed(shell, &arguments);
    run.reaches("sink_sent_total", 3.0);
    run.stop().ok();
    assert_eq!(cells(&cluster.rows("copy"), "value"), ["1", "2", "3"]);
    assert!(cluster.records("copy").iter().all(|record| record.headers().is_some()));
}
