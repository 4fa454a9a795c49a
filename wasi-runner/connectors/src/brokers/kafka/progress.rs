//! Which of a sink's rows the cluster has.
//!
//! A crash may come after a transaction is committed and before the sink's queue has noted that. So each transaction
//! also records its last row, where Kafka lets a transaction record anything: in the metadata of an offset, in a consumer
//! group that only this sink uses.
//!
//! A row's id is `RUN-NUMBER`. A state that is restored from a backup gives old numbers to new rows, under a new run. So
//! the record has the last number of each of the latest runs.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerGroupMetadata};
use rdkafka::error::KafkaResult;
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::client::{self, Context};
use super::consumer::serve_events;
use crate::brokers::address::Address;
use crate::brokers::fault::Fault;

/// Their ids fit well within the 4,096 bytes that a broker allows by default.
const MAX_RUNS: usize = 32;

pub struct Progress {
    topic: String,
    group: ConsumerGroupMetadata,
    pub sent: Sent,
}

/// The last row of each run, oldest first.
#[derive(Default)]
pub struct Sent(Vec<(String, u64)>);

fn split(id: &str) -> Option<(&str, u64)> {
    id.rsplit_once('-').and_then(|(run, number)| Some((run, number.parse().ok()?)))
}

impl Sent {
    fn parse(text: &str) -> Sent {
        let mut sent = Sent::default();
        text.split(' ').for_each(|id| sent.add(id));
        sent
    }

    fn text(&self) -> String {
        self.0.iter().map(|(run, number)| format!("{run}-{number}")).collect::<Vec<_>>().join(" ")
    }

    pub fn has(&self, id: &str) -> bool {
        split(id).is_some_and(|(run, number)| self.0.iter().rev().any(|(known, last)| known == run && number <= *last))
    }

    /// Rows are added in their order.
    pub fn add(&mut self, id: &str) {
        let Some((run, number)) = split(id) else { return };
        match self.0.iter_mut().rfind(|(known, _)| known == run) {
            Some((_, last)) => *last = number,
            None => self.0.push((run.into(), number)),
        }
        if self.0.len() > MAX_RUNS {
            self.0.remove(0);
        }
    }
}

impl Progress {
    /// The sink's earlier transactions must have been completed or aborted, as starting its producer does.
    pub fn fetch(address: &Address, mut config: ClientConfig, name: &str, limit: Duration) -> Result<Progress, Fault> {
        config.set("group.id", name).set("enable.auto.commit", "false").set("isolation.level", "read_committed");
        let consumer: BaseConsumer<Context> =
            config.create_with_context(Context::new(address)).map_err(client::unusable)?;
        let fetch = |timeout| {
            let mut list = TopicPartitionList::new();
            list.add_partition(&address.topic, 0);
            let list = consumer.committed_offsets(list, timeout)?;
            list.elements().iter().try_fold(Sent::default(), |_, it| it.error().map(|()| Sent::parse(it.metadata())))
        };
        let sent = consumer.context().retry(limit, || serve_events(&consumer), fetch)?;
        let group = consumer.group_metadata().ok_or_else(|| Fault::down("the sink's consumer group has gone"))?;
        Ok(Progress { topic: address.topic.clone(), group, sent })
    }

    /// Makes the record a part of the producer's open transaction.
    pub fn save(&self, producer: &BaseProducer<Context>, timeout: Duration) -> KafkaResult<()> {
        let mut list = TopicPartitionList::new();
        let mut entry = list.add_partition(&self.topic, 0);
        entry.set_offset(Offset::Offset(0))?;
        entry.set_metadata(self.sent.text());
        producer.send_offsets_to_transaction(&list, &self.group, timeout)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_known_by_its_run_and_its_number() {
        let mut sent = Sent::parse("a-100 b-150");
        assert_eq!(
            ["a-100", "a-101", "b-120", "b-151", "c-101"].map(|id| sent.has(id)),
            [true, false, true, false, false]
        );
        ["b-160", "c-161", "c-170"].into_iter().for_each(|id| sent.add(id));
        assert_eq!((sent.text(), Sent::parse("").text()), ("a-100 b-160 c-170".into(), String::new()));
        (0..100).for_each(|run| sent.add(&format!("{run:016x}-{}", u64::MAX)));
        assert!(sent.text().len() < 4096 && sent.has("0000000000000063-7"));
    }
}
