//! A source's requests to the cluster: which partitions there are, where each is to be read from, and the fetching of
//! each into a queue of its own. All of them block.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};
use tokio::sync::Notify;

use super::client::{self, Context};
use super::cursor::{Cursor, Extent};
use super::options::{KafkaOptions, Place};
use crate::alerts::now_us;
use crate::brokers::address::Address;
use crate::brokers::fault::Fault;

/// What all partitions together may have fetched ahead, beside one more fetch each.
const QUEUED_BYTES: usize = 32 << 20;
const QUEUED_MESSAGES: usize = 200_000;

/// Up to this many partitions, each gets the largest queue.
const FEW_PARTITIONS: usize = 8;

/// How long a broker holds a fetch for which it has nothing. Other requests wait behind that fetch, and so does the news
/// that a partition has been read to its end.
const FETCH_WAIT_MS: &str = "50";

#[derive(Clone)]
pub struct Consumer {
    client: Arc<BaseConsumer<Context>>,
    topic: String,
    chosen: Option<Vec<i32>>,
    patience: Duration,
    /// Whether a topic that is missing is waited for.
    awaits_topic: bool,
}

/// Partitions that are being fetched.
pub struct Assignment {
    /// These must be dropped before the client is.
    pub partitions: Vec<Partition>,
    pub consumer: Consumer,
    /// It is notified when a queue stops being empty.
    pub fetched: Arc<Notify>,
    pub losses: Vec<String>,
}

pub struct Partition {
    pub number: i32,
    pub queue: PartitionQueue<Context>,
    /// Where reading starts.
    pub cursor: Cursor,
    /// The offsets from there to the end as it was then, or to `until`.
    pub backlog: Range<i64>,
}

impl Consumer {
    /// Its queues are sized for this many partitions.
    fn new(address: &Address, options: &KafkaOptions, partitions: usize) -> Result<Consumer, Fault> {
        let queued_bytes = (QUEUED_BYTES / partitions).max(32 << 10);
        let mut config = client::config(address, options)?;
        config
            // librdkafka assigns partitions only to a consumer that names a group. It is neither joined nor written to.
            .set("group.id", "eddyline-source")
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false")
            .set("auto.offset.reset", "error")
            .set("allow.auto.create.topics", "false")
            .set("isolation.level", "read_committed")
            .set("check.crcs", "true")
            .set("enable.partition.eof", "true")
            .set("fetch.wait.max.ms", FETCH_WAIT_MS)
            .set("fetch.queue.backoff.ms", "5")
            .set("max.partition.fetch.bytes", (queued_bytes / 4).to_string())
            .set("queued.max.messages.kbytes", (queued_bytes >> 10).to_string())
            .set("queued.min.messages", (QUEUED_MESSAGES / partitions).max(200).to_string());
        Ok(Consumer {
            client: Arc::new(config.create_with_context(Context::new(address)).map_err(client::unusable)?),
            topic: address.topic.clone(),
            chosen: options.partitions.clone(),
            patience: address.keepalive,
            awaits_topic: options.until.is_none(),
        })
    }

    /// Starts to fetch each partition at its cursor. Without any cursors, all start at `first`. Otherwise a partition
    /// that has none is new, and is read whole.
    pub fn assign(
        address: &Address,
        options: &KafkaOptions,
        cursors: &BTreeMap<i32, Cursor>,
        first: Place,
    ) -> Result<Assignment, Fault> {
        let mut consumer = Consumer::new(address, options, FEW_PARTITIONS)?;
        let numbers = consumer.partitions()?;
        if numbers.len() > FEW_PARTITIONS {
            consumer = Consumer::new(address, options, numbers.len())?;
        }
        let all = |place: Place| consumer.offsets(numbers.iter().map(|&number| (number, place)));
        let (starts, ends) = (all(Place::Start)?, all(Place::End)?);
        let extent = |number: i32| Extent { start: starts[&number], end: ends[&number] };
        let mut losses = Vec::new();
        let place = |&number: &i32| match cursors.get(&number) {
            None => Some((number, if cursors.is_empty() { first } else { Place::Start })),
            Some(cursor) => cursor.displaced(number, extent(number)).map(|(place, loss)| {
                losses.push(loss);
                (number, place)
            }),
        };
        let places: BTreeMap<i32, Place> = numbers.iter().filter_map(place).collect();
        let found = consumer.offsets(places.iter().map(|(&number, &place)| (number, place)))?;
        let goals = options.until.map(all).transpose()?;

        let (fetched, mut list, mut partitions) = (Arc::new(Notify::new()), TopicPartitionList::new(), Vec::new());
        for &number in &numbers {
            let extent = extent(number);
            let cursor = match places.get(&number) {
                Some(&place) => Cursor::at(place, found[&number].min(extent.end), now_us() / 1000),
                None => cursors[&number],
            };
            // A queue that is split off before the fetching starts gets every record of its partition.
            let queue = consumer.client.split_partition_queue(&consumer.topic, number);
            let mut queue = queue.ok_or_else(|| Fault::Down(format!("partition {number} has gone")))?;
            let notify = Arc::clone(&fetched);
            queue.set_nonempty_callback(move || notify.notify_one());
            let added = list.add_partition_offset(&consumer.topic, number, Offset::Offset(cursor.fetch_from(extent)));
            added.map_err(|error| client::fault(&error))?;
            let goal = goals.as_ref().map_or(extent.end, |goals| goals[&number].min(extent.end));
            partitions.push(Partition { number, queue, cursor, backlog: cursor.next..goal });
        }
        consumer.client.assign(&list).map_err(|error| client::fault(&error))?;
        Ok(Assignment { partitions, consumer, fetched, losses })
    }

    /// The end of each partition that there now is. An answer shows that all their leaders are alive.
    pub fn ends(&self) -> Result<BTreeMap<i32, i64>, Fault> {
        self.offsets(self.partitions()?.into_iter().map(|number| (number, Place::End)))
    }

    /// For each partition, the offset after the last record or marker that has been taken from its queue. It does not
    /// block.
    pub fn positions(&self) -> BTreeMap<i32, i64> {
        let list = self.client.position().unwrap_or_default();
        list.elements().iter().filter_map(|it| Some((it.partition(), it.offset().to_raw()?))).collect()
    }

    fn retry<T>(&self, request: impl FnMut(Duration) -> KafkaResult<T>) -> Result<T, Fault> {
        self.client.context().retry(self.patience, || serve_events(&self.client), request)
    }

    /// The numbers of those that are to be read.
    fn partitions(&self) -> Result<Vec<i32>, Fault> {
        let count = self.retry(|timeout| partition_count(self.client.client(), &self.topic, timeout))?;
        match (count, &self.chosen) {
            (None, _) if self.awaits_topic => Err(Fault::down("there is no such topic")),
            (None, _) => Err(Fault::Refused("there is no such topic".into())),
            (Some(count), None) => Ok((0..count).collect()),
            (Some(count), Some(chosen)) if chosen.iter().all(|&number| number < count) => Ok(chosen.clone()),
            (Some(count), Some(_)) => Err(Fault::Refused(format!("the topic's last partition is {}", count - 1))),
        }
    }

    /// The offset of a place in each of these partitions. It is `i64::MAX` for a time that no record has reached.
    fn offsets(&self, places: impl Iterator<Item = (i32, Place)>) -> Result<BTreeMap<i32, i64>, Fault> {
        let places: Vec<_> = places.collect();
        if places.is_empty() {
            return Ok(BTreeMap::new());
        }
        self.retry(|timeout| {
            let mut list = TopicPartitionList::new();
            for &(number, place) in &places {
                let timestamp = match place {
                    Place::Start => Offset::Beginning,
                    Place::Time(ms) => Offset::Offset(ms),
                    Place::End => Offset::End,
                };
                list.add_partition(&self.topic, number).set_offset(timestamp)?;
            }
            let (list, mut offsets) = (self.client.offsets_for_times(list, timeout)?, BTreeMap::new());
            for (answer, &(number, place)) in list.elements().iter().zip(&places) {
                let offset = match (answer.error().map(|()| answer.offset())?, place) {
                    (Offset::Offset(offset), _) => offset,
                    (_, Place::Time(_)) => i64::MAX,
                    _ => return Err(KafkaError::MetadataFetch(Code::LeaderNotAvailable)),
                };
                offsets.insert(number, offset);
            }
            Ok(offsets)
        })
    }
}

/// Hands a consumer's events to its context.
pub fn serve_events(client: &BaseConsumer<Context>) {
    // A poll takes one event, and cannot tell a line of the log from an empty queue unless it has time to wait.
    while client.poll(Duration::from_millis(1)).is_some() {}
}

/// `None` if there is no such topic.
pub fn partition_count(
    client: &rdkafka::client::Client<Context>,
    topic: &str,
    timeout: Duration,
) -> KafkaResult<Option<i32>> {
    let metadata = client.fetch_metadata(Some(topic), timeout)?;
    // A broker that has just started knows of no brokers, and of no topics either.
    if metadata.brokers().is_empty() {
        return Err(KafkaError::MetadataFetch(Code::BrokerNotAvailable));
    }
    match metadata.topics().first().map(|topic| (topic.error().map(Code::from), topic.partitions().len())) {
        None | Some((Some(Code::UnknownTopicOrPartition), _) | (None, 0)) => Ok(None),
        Some((Some(code), _)) => Err(KafkaError::MetadataFetch(code)),
        Some((None, count)) => Ok(Some(count as i32)),
    }
}
