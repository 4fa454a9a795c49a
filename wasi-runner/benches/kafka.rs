//! How fast `eddyline run` reads a Kafka topic, beside a consumer that only counts its records. `scripts/bench-kafka`
//! starts a broker and runs this.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, process};

use eddyline_connectors::brokers::{self, Address, Bookmark, Delivery, Outgoing, ScratchTopic, Session};
use eddyline_connectors::sink::Outcome;
use eddyline_formats::{Settings, Timing};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

const PARTITIONS: i32 = 4;
const SENSORS: u64 = 1000;
const TRIALS: usize = 5;

const RULES: &str = "SELECT sensor, avg(temp) AS mean FROM r KEEP 1 MINUTE GROUP BY sensor ALERT WHEN avg(temp) > 90;";

/// Readings a millisecond apart, keyed by their sensor.
fn fill(address: &Address, messages: u64) {
    let mut publisher = brokers::publisher(address).unwrap();
    for first in (0..messages).step_by(10_000) {
        let reading = |n: u64| {
            let (sensor, time_ms, temp) = (format!("sensor-{}", n % SENSORS), 1_768_298_400_000 + n, n * 7919 % 800);
            (format!(r#"{{"time":{time_ms},"sensor":"{sensor}","temp":{}.{}}}"#, temp / 10, temp % 10), sensor)
        };
        let readings: Vec<_> = (first..messages.min(first + 10_000)).map(reading).collect();
        let batch: Vec<_> = readings
            .iter()
            .map(|(json, sensor)| Outgoing { payload: json.as_bytes(), key: Some(sensor), ..Outgoing::default() })
            .collect();
        publisher.publish(&batch, &mut vec![Outcome::Pending; batch.len()]).unwrap();
    }
}

/// librdkafka as it comes, but that it does not sleep for a second whenever its queue is full.
fn bare(server: &str, topic: &str, messages: u64) {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", server).set("group.id", "bench").set("enable.auto.commit", "false");
    let consumer: BaseConsumer = config.set("fetch.queue.backoff.ms", "5").create().unwrap();
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(topic, 0, PARTITIONS - 1);
    partitions.set_all_offsets(Offset::Beginning).unwrap();
    consumer.assign(&partitions).unwrap();
    assert!(consumer.iter().take(messages as usize).all(|record| record.is_ok()));
}

/// The source with no run behind it: it fetches, finds each message's time, and merges.
fn source(url: &str, messages: u64) {
    let address = Address::parse(url).unwrap().reading(&Settings::default(), Timing::Running);
    let ((ending, ended), mut count) = (std::sync::mpsc::channel(), 0);
    let handler = move |deliveries: Vec<Delivery>, _: &brokers::Control| {
        for delivery in deliveries {
            match delivery {
                Delivery::Message(it) if it.bookmark == Some(Bookmark::CaughtUp) => ending.send(count).unwrap(),
                Delivery::Message(it) => count += u64::from(it.skip.is_none()),
                _ => {}
            }
        }
        true
    };
    let _subscription = brokers::subscribe(&address, &Session::new(&address, None), &[], Box::new(handler)).unwrap();
    assert_eq!(ended.recv_timeout(Duration::from_secs(600)), Ok(messages));
}

fn run(url: &str, messages: u64) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("r.ccl"), RULES).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_eddyline"));
    let output = command.current_dir(&folder).args(["run", "r.ccl", url]).stdout(Stdio::null()).output().unwrap();
    let summary = String::from_utf8_lossy(&output.stderr).replace(',', "");
    assert!(output.status.success() && summary.contains(&format!("{messages} events")), "{summary}");
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [server, messages] = &arguments[..] else {
        return eprintln!("this needs a broker; run scripts/bench-kafka");
    };
    let (messages, topic) = (messages.parse().unwrap(), format!("eddyline-bench-{}", process::id()));
    let address = Address::parse(&format!("kafka://{server}/{topic}")).unwrap();
    let _topic = ScratchTopic::create(&address, PARTITIONS).unwrap();
    fill(&address, messages);

    let url = format!("{address}?from=start&until=end");
    let readers: [(&str, &dyn Fn()); 3] = [
        ("A bare consumer", &|| bare(server, &topic, messages)),
        ("The source alone", &|| source(&url, messages)),
        ("`eddyline run`", &|| run(&url, messages)),
    ];
    // They take turns, so that a change in the machine's load falls on all alike.
    let mut rates = readers.map(|_| Vec::new());
    for _ in 0..TRIALS {
        for ((_, read), rates) in readers.iter().zip(&mut rates) {
            let start = Instant::now();
            read();
            rates.push(messages as f64 / start.elapsed().as_secs_f64());
        }
    }
    rates.iter_mut().for_each(|rates| rates.sort_by(f64::total_cmp));
    println!("| Reader | Messages a second | Range | Of a bare consumer's |\n|---|--:|--:|--:|");
    for ((name, _), own) in readers.iter().zip(&rates) {
        let (median, range) = (own[TRIALS / 2], format!("{:.0} to {:.0}", own[0], own[TRIALS - 1]));
        println!("| {name} | {median:.0} | {range} | {:.2} |", median / rates[0][TRIALS / 2]);
    }
}
