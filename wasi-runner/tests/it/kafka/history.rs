//! Replaying a topic gives the rows that its events give from a file.

use rdkafka::producer::BaseRecord;

use super::cluster::{Cluster, RULES, keyed, lines, readings, send};
use crate::live::running::{Running, cells, json_lines};
use crate::shell::Shell;

#[test]
#[ignore = "it needs Kafka"]
fn history_gives_the_rows_of_the_file() {
    let (shell, cluster) = (Shell::new(), Cluster::with(&[]));
    partitions_are_merged(&shell, &cluster);
    topics_are_merged(&shell, &cluster);
    a_span_is_chosen_by_timestamps(&shell, &cluster);
}

/// Twenty days, which is far more than the history that a live run keeps. Some partitions stay empty.
fn partitions_are_merged(shell: &Shell, cluster: &Cluster) {
    let (readings, producer) = (readings(30_000), cluster.producer(&[]));
    cluster.create("r", 16, &[]);
    send(&producer, readings[..9000].iter().map(|reading| keyed("r", reading)));
    cluster.send("r", &[(0, "a test"), (1, "{broken"), (2, "another")]);
    send(&producer, readings[9000..].iter().map(|reading| keyed("r", reading)));
    let file = shell.write("r.ccl", RULES).write("r.jsonl", lines(&readings)).run("run r.ccl r.jsonl").ok();

    let ran = shell.run(&format!("run r.ccl {}", cluster.url("r?from=start&until=end"))).exits(0, "3 rejected");
    assert!(ran.stdout == file && file.lines().count() > 5000, "{}", ran.stderr);

    // Without an end the last windows stay open, and the clocks then run on in real time.
    let (file, last) = (json_lines(&file), json_lines(&readings[29_999].1).remove(0));
    let mut run = Running::start(shell, &format!("run r.ccl {} --metrics 0", cluster.url("r?from=start")));
    run.reaches("events_total", 30_000.0);
    run.reaches("source_lag", 0.0);
    assert_eq!((run.metric("events_late_total"), run.metric("clock_seconds")), (Some(0.0), last["time"].as_f64()));
    let rows = run.prints(file.len() - 12);
    assert!(rows[..file.len() - 12] == file[..file.len() - 12]);
    run.stop().ok();
}

/// The sparse topic could be read to its end while the dense one has hardly begun.
fn topics_are_merged(shell: &Shell, cluster: &Cluster) {
    let rules = "SELECT r.sensor, r.temp, d.n FROM r KEEP 1 MINUTE, d KEEP 1 MINUTE WHERE r.sensor = d.sensor;";
    let door = |n: u64| (String::new(), format!(r#"{{"time":{},"sensor":"s1","n":{n}}}"#, 1_705_140_030 + 600 * n));
    let doors: Vec<_> = (0..3000).map(door).collect();
    cluster.create("d", 1, &[]);
    send(&cluster.producer(&[]), doors.iter().map(|door| keyed("d", door)));
    let file =
        shell.write("join.ccl", rules).write("d.jsonl", lines(&doors)).run("run join.ccl r=r.jsonl d=d.jsonl").ok();
    let urls = ["r", "d"].map(|topic| format!("{topic}={}?until=end", cluster.url(topic))).join(" ");
    let ran = shell.run(&format!("run join.ccl {urls}")).exits(0, "3 rejected");
    assert!(ran.stdout == file && file.lines().count() > 100, "{}", ran.stderr);
}

fn a_span_is_chosen_by_timestamps(shell: &Shell, cluster: &Cluster) {
    // The records are long past, and must be kept all the same.
    cluster.create("bare", 2, &[("retention.ms", "-1")]);
    let values: Vec<_> = (0..6).map(|hour: i64| (hour, hour.to_string())).collect();
    let record =
        |(hour, value): &'_ (i64, String)| (1_768_298_400_000 + hour * 3_600_000, (hour % 2) as i32, value.clone());
    let records: Vec<_> = values.iter().map(record).collect();
    send(
        &cluster.producer(&[]),
        records.iter().map(|(ms, partition, value)| {
            BaseRecord::to("bare").timestamp(*ms).partition(*partition).payload(value.as_bytes())
        }),
    );
    let read = |options: &str| {
        let ran =
            shell.write("v.ccl", "SELECT value FROM r;").run(&format!("run v.ccl {}?{options}", cluster.url("bare")));
        cells(&json_lines(&ran.ok()), "_time value")
    };
    let span = "from=2026-01-13T11:30:00Z&until=2026-01-13T14:00:00Z";
    assert_eq!(read(span), ["2026-01-13T12:00:00Z 2", "2026-01-13T13:00:00Z 3"]);
    assert_eq!(read(&format!("{span}&partitions=1")), ["2026-01-13T13:00:00Z 3"]);
    assert_eq!(read("from=1h&until=end"), [""; 0]);
    shell.run(&format!("run v.ccl {}", cluster.url("bare?partitions=2"))).exits(1, "last partition is 1");
    shell.run(&format!("run v.ccl {}", cluster.url("nowhere?until=end"))).exits(1, "there is no such topic");
    assert!(!cluster.topics().contains(&"nowhere".into()));
}
