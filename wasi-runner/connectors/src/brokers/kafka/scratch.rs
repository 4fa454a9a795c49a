//! A topic that lasts for one trial of a benchmark.

use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::client::{self, Context};
use super::consumer::{partition_count, serve_events};
use super::options::Place;
use crate::Error;
use crate::brokers::address::Address;
use crate::brokers::fault::Fault;
use crate::brokers::options::Protocol;
use crate::brokers::publisher::runtime;

const TIMEOUT: Duration = Duration::from_secs(30);

/// It is deleted when it is dropped.
pub struct ScratchTopic {
    address: Address,
    admin: AdminClient<Context>,
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(TIMEOUT)).operation_timeout(Some(TIMEOUT))
}

impl ScratchTopic {
    /// Makes the topic that an address names, with one copy of each partition. `None` if the address is not Kafka's.
    pub fn create(address: &Address, partitions: i32) -> Result<Option<ScratchTopic>, Error> {
        let Protocol::Kafka(kafka) = &address.protocol else { return Ok(None) };
        let create = || {
            let (mut config, topic) = (client::config(address, kafka)?, &address.topic);
            // An admin client serves no events, so it cannot say why a connection fails.
            let watcher: BaseConsumer<Context> = config
                .set("allow.auto.create.topics", "false")
                .create_with_context(Context::new(address))
                .map_err(client::unusable)?;
            let count = |timeout| partition_count(watcher.client(), topic, timeout);
            watcher.context().retry(TIMEOUT, || serve_events(&watcher), count)?;

            let admin =
                client::config(address, kafka)?.create_with_context(Context::new(address)).map_err(client::unusable)?;
            let scratch = ScratchTopic { address: address.clone(), admin };
            let new = NewTopic::new(topic, partitions, TopicReplication::Fixed(1));
            let created = runtime()?.block_on(scratch.admin.create_topics([&new], &options()));
            let mut results = created.map_err(|error| client::fault(&error))?.into_iter();
            results.try_for_each(|result| result.map(drop).map_err(|(_, code)| Fault::down(code)))?;
            let known = |timeout| count(timeout)?.ok_or(KafkaError::MetadataFetch(Code::UnknownTopic));
            watcher.context().retry(TIMEOUT, || serve_events(&watcher), known).map(|_| Some(scratch))
        };
        create().map_err(|fault: Fault| Error::failed(fault.into_reason()))
    }

    /// The address of a source that reads one of its partitions.
    pub fn partition(&self, number: i32) -> Address {
        let mut address = self.address.clone();
        if let Protocol::Kafka(options) = &mut address.protocol {
            (options.partitions, options.from, options.until) = (Some(vec![number]), Place::Start, None);
            options.compression = None;
        }
        address
    }
}

impl Drop for ScratchTopic {
    fn drop(&mut self) {
        let deleted = self.admin.delete_topics(&[&self.address.topic], &options());
        let results = runtime().ok().and_then(|runtime| runtime.block_on(deleted).ok());
        if let Some(Err((topic, code))) = results.and_then(|mut results| results.pop())
            && code != Code::UnknownTopicOrPartition
        {
            log::warn!("the topic {topic} is left at the cluster: {code}");
        }
    }
}
