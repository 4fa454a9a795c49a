//! What records become, and what rows become.

use rdkafka::Message;
use rdkafka::message::Headers;
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::{Value, json};

use super::cluster::{Cluster, TIMEOUT, keyed, send};
use crate::live::running::{Running, cells, json_lines};
use crate::shell::Shell;

#[test]
#[ignore = "it needs Kafka"]
fn records_are_read_and_rows_are_written() {
    let (shell, cluster) =
        (Shell::new(), Cluster::with(&["message.max.bytes=5000000", "auto.create.topics.enable=false"]));
    every_codec_is_read_and_written(&shell, &cluster);
    a_bad_record_is_a_reject(&shell, &cluster);
    only_committed_records_are_read(&shell, &cluster);
    rows_are_keyed_by_their_group(&shell, &cluster);
    a_row_that_the_topic_refuses_costs_no_other(&shell, &cluster);
    a_simulation_and_the_transport_experiment_use_it(&shell, &cluster);
}

fn every_codec_is_read_and_written(shell: &Shell, cluster: &Cluster) {
    cluster.create("packed", 1, &[]);
    shell.write("r.ccl", "SELECT codec, key FROM r;").write("copy.ccl", "INSERT INTO copy SELECT * FROM r;");
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        // A batch that would not shrink is sent as it is.
        let json = json!({"codec": codec, "pad": "x".repeat(2000)}).to_string();
        send(&cluster.producer(&[("compression.type", codec)]), [keyed("packed", &("theirs".into(), json.clone()))]);
        let json = json.replacen('{', r#"{"time":"2026-01-13T10:00:00Z","#, 1);
        shell.pipe(json, &format!("run copy.ccl --to {}?compression={codec}", cluster.url("packed"))).ok();
    }
    let rows = json_lines(&shell.run(&format!("run r.ccl r={}?until=end --clock arrival", cluster.url("packed"))).ok());
    let want = ["gzip", "snappy", "lz4", "zstd"].map(|codec| [format!("{codec} theirs"), format!("{codec} copy")]);
    assert_eq!(cells(&rows, "codec key"), want.concat());
}

fn a_bad_record_is_a_reject(shell: &Shell, cluster: &Cluster) {
    cluster.create("bad", 1, &[]);
    let large = vec![b'7'; (1 << 20) + 1];
    let values: [Option<&[u8]>; 7] = [
        Some(b"{\"n\":1}"),
        None,
        Some(b"\xff\xfe\xfd"),
        Some(&large),
        Some(b"\0\0\0\0\x01\x02\x04"),
        Some(b"{\"n\":"),
        Some(b"\0\0\0\0\x01{\"n\":2}"),
    ];
    send(
        &cluster.producer(&[]),
        values.map(|payload| BaseRecord { payload, ..BaseRecord::to("bad").key(&b"\xff\0"[..]) }),
    );
    let arguments = format!("run n.ccl {}?from=start --state bad", cluster.url("bad"));
    let mut run = Running::start(shell.write("n.ccl", "SELECT n, key FROM r;"), &arguments);
    assert_eq!(cells(&run.prints(2), "n key"), ["1 ff00", "2 ff00"]);
    run.stop().exits(0, "5 rejected");
    let reasons = cells(&json_lines(&shell.read("bad/rejects.jsonl")), "reason");
    for (offset, (reason, want)) in (1..).zip(reasons.iter().zip(["tombstone", "UTF-8", "1 MiB", "Avro", "cut short"]))
    {
        assert!(reason.contains(want) && reason.ends_with(&format!("(partition 0, offset {offset})")), "{reason}");
    }

    // None of them comes again, though the URL still says to begin at the start.
    cluster.send("bad", &[(0, "{\"n\":3}")]);
    let mut run = Running::start(shell, &arguments);
    assert_eq!(cells(&run.prints(1), "n"), ["3"]);
    assert!(!run.stop().stderr.contains("rejected"));
}

fn only_committed_records_are_read(shell: &Shell, cluster: &Cluster) {
    cluster.create("txn", 2, &[]);
    let mut run = Running::subscribed(shell, &format!("run n.ccl {} --metrics 0", cluster.url("txn")));
    let producer = cluster.producer(&[("transactional.id", "test")]);
    producer.init_transactions(TIMEOUT).unwrap();
    for (n, is_committed) in [(1, true), (2, false), (3, true), (4, false)] {
        producer.begin_transaction().unwrap();
        send(&producer, [keyed("txn", &("k".into(), json!({"n": n}).to_string()))]);
        if is_committed { producer.commit_transaction(TIMEOUT) } else { producer.abort_transaction(TIMEOUT) }.unwrap();
    }
    run.prints(2);
    run.reaches("source_lag", 0.0);
    assert_eq!(cells(&json_lines(&run.stop().ok()), "n"), ["1", "3"]);
    assert_eq!(
        cells(&json_lines(&shell.run(&format!("run n.ccl {}?until=end", cluster.url("txn"))).ok()), "n"),
        ["1", "3"]
    );
}

fn rows_are_keyed_by_their_group(shell: &Shell, cluster: &Cluster) {
    let rules = "INSERT INTO one SELECT unit, 'warm' AS kind FROM r GROUP BY unit ALERT WHEN t > 8;
        INSERT INTO two SELECT shop, unit, sum(t) AS total FROM r KEEP EVERY 1 HOUR GROUP BY shop, unit;
        INSERT INTO none SELECT unit FROM r;";
    shell.write("k.ccl", rules).write("k.csv", "time,shop,unit,t\n2026-01-13T10:00:00Z,7,foobar,9\n");
    ["keys", "chosen"].iter().for_each(|topic| cluster.create(topic, 7, &[]));
    let (all, chosen) = (cluster.url("keys"), cluster.url("chosen?key-field=unit&type=text&body={{unit}}!"));
    shell.run(&format!("run k.ccl k.csv --to {all} --to none={chosen}")).ok();

    let text = |bytes: Option<&[u8]>| String::from_utf8(bytes.unwrap().into()).unwrap();
    let mut keys = Vec::new();
    for record in cluster.records("keys") {
        let (row, header): (Value, _) = (text(record.payload()).parse().unwrap(), record.headers().unwrap().get(0));
        assert_eq!((header.key, json!(text(header.value))), ("id", row["_id"].clone()));
        keys.push(format!("{} {}", row["_stream"].as_str().unwrap(), text(record.key())));
    }
    keys.sort();
    assert_eq!(keys, ["none none", "one foobar", r#"two ["7","foobar"]"#]);

    // A client with Java's partitioner puts the same key in the same partition.
    send(&cluster.producer(&[]), [keyed("chosen", &("foobar".into(), "theirs".into()))]);
    let [ours, theirs] = &cluster.records("chosen")[..] else { panic!("there are two records") };
    assert_eq!(
        (text(ours.payload()), ours.key(), ours.partition()),
        ("foobar!".into(), theirs.key(), theirs.partition())
    );
    let missing = format!("run k.ccl k.csv --to {} --state missing --give-up-after 1s", cluster.url("nowhere"));
    shell.run(&missing).exits(1, "there is no such topic");
}

/// The topic's limit is on batches too, and is far less than the other rows take together.
fn a_row_that_the_topic_refuses_costs_no_other(shell: &Shell, cluster: &Cluster) {
    let line = |n: usize| format!("{},{n},{}\n", 1_768_298_400 + n, "x".repeat(if n == 200 { 9000 } else { 100 }));
    shell.write("wide.csv", format!("time,n,pad\n{}", (0..400).map(line).collect::<String>()));
    for (topic, flags) in [("small", ""), ("small-in-transactions", "--state small")] {
        cluster.create(topic, 1, &[("max.message.bytes", "5000")]);
        shell
            .run(&format!("run copy.ccl wide.csv --to {} {flags}", cluster.url(topic)))
            .exits(1, "1 row could not be sent");
        let mut numbers: Vec<_> = cluster.rows(topic).iter().map(|row| row["n"].as_u64().unwrap()).collect();
        // Without transactions a row may be repeated, and its last copy is in its place.
        if flags.is_empty() {
            let all = numbers.clone();
            numbers = (0..all.len()).filter(|&at| !all[at + 1..].contains(&all[at])).map(|at| all[at]).collect();
        }
        assert_eq!(numbers, (0..400).filter(|&n| n != 200).collect::<Vec<_>>());
    }
}

fn a_simulation_and_the_transport_experiment_use_it(shell: &Shell, cluster: &Cluster) {
    cluster.create("sim", 3, &[]);
    shell.run(&format!("simulate base --set sensors=4 --to {}", cluster.url("sim"))).ok();
    assert_eq!(cluster.records("sim").len(), 243);

    let sweeps = "--duration 50ms --runs 1 --sweep consumers=1,3 --sweep rate=1000 --set sensors=4 --json r.json";
    shell.run(&format!("bench --transport {} {sweeps}", cluster.url(""))).ok();
    let result: Value = shell.read("r.json").parse().unwrap();
    for cell in crate::bench::cells(&result) {
        assert!(cell["transport"] == "kafka" && cell["sent"].as_u64() > Some(0) && cell["lost"] == 0, "{cell}");
        assert!(cell["consumer"] == "archiver" || cell["rows_agree"] == true, "{cell}");
    }
}
