//! A broker, with plain librdkafka clients to fill its topics and to read them.

use std::thread;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;

use crate::brokers::Kafka;

pub const TIMEOUT: Duration = Duration::from_secs(180);

pub struct Cluster {
    pub broker: Kafka,
}

/// Repeats a request that a broker fails while it starts, or while it makes or deletes a topic.
#[track_caller]
fn eventually<T, E: std::fmt::Debug>(mut request: impl FnMut() -> Result<T, E>) -> T {
    let start = Instant::now();
    loop {
        match request() {
            Ok(answer) => return answer,
            Err(error) => assert!(start.elapsed() < TIMEOUT, "{error:?}"),
        }
        thread::sleep(Duration::from_millis(100));
    }
}

fn wait<T>(answer: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(answer)
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(TIMEOUT)).operation_timeout(Some(TIMEOUT))
}

impl Cluster {
    pub fn with(settings: &[&str]) -> Cluster {
        let cluster = Cluster { broker: Kafka::with(settings) };
        // The port opens before the broker knows its controller, and an admin client that asks then never learns of one.
        let brokers = || cluster.consumer().fetch_metadata(None, Duration::from_secs(5)).map(|it| it.brokers().len());
        eventually(|| brokers().ok().filter(|&count| count > 0).ok_or("a broker"));
        cluster
    }

    pub fn url(&self, topic: &str) -> String {
        format!("kafka://127.0.0.1:{}/{topic}", self.broker.port())
    }

    fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", format!("127.0.0.1:{}", self.broker.port()));
        config.set("reconnect.backoff.max.ms", "500").set("message.max.bytes", "10000000");
        config
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    fn consumer(&self) -> BaseConsumer {
        let mut config = self.config();
        config.set("group.id", "test").set("enable.auto.commit", "false").set("enable.partition.eof", "true");
        config.set("isolation.level", "read_committed").set("fetch.wait.max.ms", "20").create().unwrap()
    }

    pub fn create(&self, topic: &str, partitions: i32, settings: &[(&str, &str)]) {
        let mut new = NewTopic::new(topic, partitions, TopicReplication::Fixed(1));
        new.config = settings.into();
        eventually(|| wait(self.admin().create_topics([&new], &options())).unwrap().remove(0));
        self.await_partition(topic, partitions - 1);
    }

    pub fn grow(&self, topic: &str, partitions: i32) {
        let new = NewPartitions::new(topic, partitions as usize);
        wait(self.admin().create_partitions([&new], &options())).unwrap().remove(0).unwrap();
        self.await_partition(topic, partitions - 1);
    }

    fn await_partition(&self, topic: &str, partition: i32) {
        eventually(|| self.consumer().fetch_watermarks(topic, partition, Duration::from_secs(5)));
    }

    pub fn delete(&self, topic: &str) {
        wait(self.admin().delete_topics(&[topic], &options())).unwrap().remove(0).unwrap();
    }

    /// Drops the records before an offset, as retention does.
    pub fn drop_before(&self, topic: &str, partition: i32, offset: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, partition, Offset::Offset(offset)).unwrap();
        wait(self.admin().delete_records(&list, &options())).unwrap().elements()[0].error().unwrap();
    }

    pub fn topics(&self) -> Vec<String> {
        let metadata = eventually(|| self.consumer().fetch_metadata(None, Duration::from_secs(5)));
        metadata.topics().iter().map(|topic| topic.name().into()).collect()
    }

    pub fn producer(&self, settings: &[(&str, &str)]) -> BaseProducer {
        let mut config = self.config();
        config.set("enable.idempotence", "true").set("partitioner", "murmur2_random");
        settings.iter().for_each(|(name, value)| _ = config.set(*name, *value));
        config.create().unwrap()
    }

    /// Sends payloads, each to its partition.
    pub fn send(&self, topic: &str, records: &[(i32, &str)]) {
        let record = |&(partition, payload): &(i32, _)| {
            BaseRecord::to(topic).partition(partition).payload(str::as_bytes(payload))
        };
        send(&self.producer(&[]), records.iter().map(record));
    }

    /// All that a `read_committed` consumer gets, in the order of partitions and offsets.
    pub fn records(&self, topic: &str) -> Vec<OwnedMessage> {
        let (consumer, mut list, mut records) = (self.consumer(), TopicPartitionList::new(), Vec::new());
        let count = || consumer.fetch_metadata(Some(topic), TIMEOUT).unwrap().topics()[0].partitions().len();
        let mut unread: Vec<i32> = (0..eventually(|| Some(count()).filter(|&it| it > 0).ok_or(topic)) as i32).collect();
        unread.iter().for_each(|&it| list.add_partition_offset(topic, it, Offset::Beginning).unwrap());
        consumer.assign(&list).unwrap();
        while !unread.is_empty() {
            match consumer.poll(TIMEOUT).expect("the topic's end") {
                Ok(record) => records.push(record.detach()),
                Err(KafkaError::PartitionEOF(partition)) => unread.retain(|&it| it != partition),
                Err(error) => assert_eq!(error.rdkafka_error_code(), Some(RDKafkaErrorCode::BrokerTransportFailure)),
            }
        }
        records.sort_by_key(|record| (record.partition(), record.offset()));
        records
    }

    pub fn rows(&self, topic: &str) -> Vec<Value> {
        self.records(topic).iter().map(|record| serde_json::from_slice(record.payload().unwrap()).unwrap()).collect()
    }
}

pub fn send<'a>(producer: &BaseProducer, records: impl IntoIterator<Item = BaseRecord<'a, [u8], [u8]>>) {
    records.into_iter().for_each(|record| producer.send(record).map_err(|(error, _)| error).unwrap());
    producer.flush(TIMEOUT).unwrap();
}

/// A record that goes to the partition of its key.
pub fn keyed<'a>(topic: &'a str, (key, payload): &'a (String, String)) -> BaseRecord<'a, [u8], [u8]> {
    BaseRecord::to(topic).key(key.as_bytes()).payload(payload.as_bytes())
}

/// Windows, alerts and a pattern by sensor, and a window over all sensors.
pub const RULES: &str = "
    INSERT INTO hourly SELECT sensor, count(*) AS n, avg(temp) AS mean FROM r KEEP EVERY 1 HOUR GROUP BY sensor;
    INSERT INTO warm SELECT sensor FROM r KEEP 30 MINUTES GROUP BY sensor ALERT WHEN avg(temp) > 60;
    INSERT INTO silent SELECT sensor FROM r KEEP 2 HOURS GROUP BY sensor ALERT WHEN count(*) = 0;
    INSERT INTO jump SELECT A.sensor, B.temp FROM r A, r B MATCHING [10 MINUTES: A, B] ON A.sensor = B.sensor
        WHERE A.temp < 10 AND B.temp > 70;
    INSERT INTO daily SELECT count(*) AS n, sum(temp) AS total FROM r KEEP EVERY 1 DAY;";

/// Each with its sensor. They are a minute apart, from early in 2024, and one sensor falls silent after a day.
pub fn readings(count: u64) -> Vec<(String, String)> {
    let reading = |n: u64| {
        let draw = n.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(17).wrapping_mul(0x2545_f491_4f6c_dd1d) >> 32;
        let sensor = format!("s{}", draw % if n < 1440 { 12 } else { 11 });
        let (time, temp) = (1_705_140_000 + 60 * n, draw / 16 % 100);
        let json = format!(r#"{{"time":{time},"sensor":"{sensor}","temp":{temp}}}"#);
        (sensor, json)
    };
    (0..count).map(reading).collect()
}

pub fn lines(readings: &[(String, String)]) -> String {
    readings.iter().map(|(_, json)| format!("{json}\n")).collect()
}
