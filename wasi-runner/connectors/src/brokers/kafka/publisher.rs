//! Sends messages to a topic. With a name, each call is one transaction, and a row that the cluster has is not sent again.
//!
//! After any failure the producer is dropped. The next one aborts what that had left open, and asks the cluster how far
//! it got. So a crash, a lost connection and a commit whose answer never came are all mended in one way.

use std::mem;
use std::time::{Duration, Instant};

use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use super::client::{self, Context, lock};
use super::consumer::partition_count;
use super::options::KafkaOptions;
use super::progress::Progress;
use crate::Error;
use crate::brokers::address::Address;
use crate::brokers::fault::Fault;
use crate::brokers::message::MAX_PAYLOAD_BYTES;
use crate::brokers::publisher::{Outgoing, Publisher};
use crate::sink::{Outcome, SendError};

/// A transaction that a crash leaves open holds back the topic's `read_committed` consumers for this long, unless the
/// run is started again sooner.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(40);

/// For the messages of one call, and for each request of its transaction.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(15);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// A transaction takes several round trips, so it holds more than a batch of another protocol does.
const MAX_MESSAGES: usize = 20_000;

/// A topic's size limit is on a batch of records. Batches start at this size, and shrink if the topic refuses them.
const BATCH_BYTES: usize = 256 << 10;

/// A topic that is being made may be unknown for this long.
const CREATION_TIME: Duration = Duration::from_secs(1);

const POLL: Duration = Duration::from_millis(1);

struct KafkaPublisher {
    address: Address,
    options: KafkaOptions,
    /// That of its transactions, and of the group that has its progress.
    name: Option<String>,
    batch_bytes: usize,
    connection: Option<Connection>,
}

struct Connection {
    producer: BaseProducer<Context>,
    progress: Option<Progress>,
}

enum Failure {
    /// The cluster will not take one of the messages, or a batch of them.
    Rejected(Code),
    Fault(Fault),
}

/// `sink` identifies a sink across restarts.
pub fn publisher(address: &Address, options: &KafkaOptions, sink: Option<&str>) -> Result<Box<dyn Publisher>, Error> {
    options.check_sink(&address.topic)?;
    let (address, options, name) = (address.clone(), options.clone(), sink.map(|sink| format!("eddyline-{sink}")));
    Ok(Box::new(KafkaPublisher { address, options, name, batch_bytes: BATCH_BYTES, connection: None }))
}

impl KafkaPublisher {
    fn connect(&self) -> Result<Connection, Fault> {
        let KafkaPublisher { address, options, .. } = self;
        let shared = client::config(address, options)?;
        let mut config = shared.clone();
        config
            // A key then goes to the partition that a Java client would choose.
            .set("partitioner", "murmur2_random")
            .set("enable.idempotence", (!options.transient).to_string())
            .set("acks", if options.transient { "1" } else { "all" })
            .set("sticky.partitioning.linger.ms", "0")
            .set("linger.ms", "1")
            .set("compression.type", options.compression.unwrap_or("none"))
            .set("batch.size", self.batch_bytes.to_string())
            // It is for the cluster to say what is too large.
            .set("message.max.bytes", (4 * MAX_PAYLOAD_BYTES).to_string())
            .set("message.timeout.ms", DELIVERY_TIMEOUT.as_millis().to_string());
        if let Some(name) = &self.name {
            config.set("transactional.id", name);
            config.set("transaction.timeout.ms", TRANSACTION_TIMEOUT.as_millis().to_string());
        }
        let producer: BaseProducer<Context> =
            config.create_with_context(Context::new(address)).map_err(client::unusable)?;
        // The cluster makes the topic at this request, if its settings allow that.
        let start = Instant::now();
        let count = |timeout| match partition_count(producer.client(), &address.topic, timeout) {
            Ok(None) if start.elapsed() < CREATION_TIME => Err(KafkaError::MetadataFetch(Code::UnknownTopic)),
            count => count,
        };
        if producer.context().retry(address.keepalive, || producer.poll(POLL), count)?.is_none() {
            return Err(Fault::down("there is no such topic"));
        }
        let Some(name) = &self.name else { return Ok(Connection { producer, progress: None }) };
        producer.init_transactions(TRANSACTION_TIMEOUT).map_err(|error| client::fault(&error))?;
        Ok(Connection { producer, progress: Some(Progress::fetch(address, shared, name, address.keepalive)?) })
    }
}

impl Publisher for KafkaPublisher {
    fn publish(&mut self, messages: &[Outgoing<'_>], outcomes: &mut [Outcome]) -> Result<(), SendError> {
        loop {
            let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
            let is_known =
                |message: &Outgoing<'_>| connection.progress.as_ref().is_some_and(|it| it.sent.has(message.id));
            for (_, outcome) in messages.iter().zip(&mut *outcomes).filter(|(message, _)| is_known(message)) {
                *outcome = Outcome::Duplicate;
            }
            let unsent: Vec<usize> = (0..messages.len()).filter(|&index| outcomes[index] == Outcome::Pending).collect();
            match (connection.send(&self.address.topic, messages, &unsent, outcomes), &unsent[..]) {
                (Ok(()), _) => {
                    self.connection = Some(connection);
                    return Ok(());
                }
                (Err(Failure::Rejected(code)), &[only]) => {
                    outcomes[only] = Outcome::Refused(code.to_string());
                    return Ok(());
                }
                (Err(Failure::Rejected(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge)), _)
                    if self.batch_bytes > 1 =>
                {
                    self.batch_bytes = self.batch_bytes.div_ceil(8);
                }
                // The caller then sends fewer at a time, until the message that is at fault is alone.
                (Err(Failure::Rejected(code)), _) => return Err(SendError::down(code)),
                (Err(Failure::Fault(fault)), _) => return Err(fault.into()),
            }
        }
    }

    fn max_messages(&self) -> usize {
        MAX_MESSAGES
    }
}

impl Connection {
    /// Sends the messages at the `unsent` indexes, and marks those that need not be sent again.
    fn send(
        &mut self,
        topic: &str,
        messages: &[Outgoing<'_>],
        unsent: &[usize],
        outcomes: &mut [Outcome],
    ) -> Result<(), Failure> {
        let Connection { producer, progress } = self;
        if unsent.is_empty() {
            return Ok(());
        }
        // Connections may have come and gone while there was nothing to send.
        producer.poll(Duration::ZERO);
        producer.context().clear();
        let failure = |error: KafkaError| match error.rdkafka_error_code() {
            Some(code) if is_rejection(code) => Failure::Rejected(code),
            // After a fatal error, messages fail only as having been purged.
            _ => Failure::Fault(match producer.client().fatal_error() {
                Some((code, _)) => client::fault(&KafkaError::Global(code)),
                None => producer.context().explain(&error),
            }),
        };
        progress.iter().try_for_each(|_| producer.begin_transaction()).map_err(failure)?;
        let mut reports = deliver(producer, topic, messages, unsent).map_err(Failure::Fault)?;
        reports.sort_unstable_by_key(|(index, _)| *index);
        // One failure in a transaction makes the other messages fail too, with errors that do not say why.
        let errors = reports.iter().filter_map(|(_, report)| report.as_ref().err());
        let error = errors.min_by_key(|error| !error.rdkafka_error_code().is_some_and(is_rejection)).cloned();
        match (progress, error) {
            (None, error) => {
                // Those after a failure are sent again, so that the last message of each key is its newest.
                let delivered = reports.iter().take_while(|(_, report)| report.is_ok());
                delivered.for_each(|&(index, _)| outcomes[index] = Outcome::Accepted);
                error.map_or(Ok(()), |error| Err(failure(error)))
            }
            (Some(_), Some(error)) => {
                let failure = failure(error);
                // No further row may come to start the next producer. If this fails, the transaction times out.
                if matches!(failure, Failure::Rejected(_)) {
                    let _ = producer.abort_transaction(REQUEST_TIMEOUT);
                }
                Err(failure)
            }
            (Some(progress), None) => {
                unsent.iter().for_each(|&index| progress.sent.add(messages[index].id));
                let saved = progress.save(producer, REQUEST_TIMEOUT);
                let committed = saved.and_then(|()| producer.commit_transaction(REQUEST_TIMEOUT));
                committed.map_err(|error| Failure::Fault(client::fault(&error)))?;
                unsent.iter().for_each(|&index| outcomes[index] = Outcome::Accepted);
                Ok(())
            }
        }
    }
}

fn is_rejection(code: Code) -> bool {
    matches!(code, Code::MessageSizeTooLarge | Code::MessageBatchTooLarge | Code::InvalidRecord)
}

/// Hands the messages to the producer, and waits for the report on each.
fn deliver(
    producer: &BaseProducer<Context>,
    topic: &str,
    messages: &[Outgoing<'_>],
    indexes: &[usize],
) -> Result<Vec<(usize, KafkaResult<()>)>, Fault> {
    let (context, start) = (producer.context(), Instant::now());
    for &index in indexes {
        let Outgoing { id, payload, key, .. } = messages[index];
        let mut record = BaseRecord::<str, [u8], usize>::with_opaque_to(topic, index).payload(payload);
        record.key = key;
        record.headers = (!id.is_empty()).then(|| OwnedHeaders::new().insert(Header { key: "id", value: Some(id) }));
        if let Err((error, _)) = producer.send(record) {
            lock(&context.reports).push((index, Err(error)));
        }
    }
    while lock(&context.reports).len() < indexes.len() {
        producer.poll(POLL);
        context.hopeless(start.elapsed()).map_or(Ok(()), Err)?;
        if start.elapsed() > TRANSACTION_TIMEOUT {
            return Err(Fault::down("the cluster has not confirmed the messages"));
        }
    }
    Ok(mem::take(&mut lock(&context.reports)))
}
