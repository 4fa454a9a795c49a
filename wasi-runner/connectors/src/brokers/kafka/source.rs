//! Serves a subscription to a topic: passes on the merged records, and keeps an eye on the cluster meanwhile.
//!
//! Nothing is acknowledged. Each message has its partition's cursor as its bookmark, and the run saves those. What else
//! the run must learn in step with the messages goes as an internal message: where each partition starts, and where the
//! backlog ends.

use std::collections::BTreeMap;
use std::future;
use std::time::Duration;

use eddyline_types::time::SECOND;
use rdkafka::Message as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep, sleep_until};

use super::client;
use super::consumer::{Assignment, Consumer, Partition};
use super::cursor::Cursor;
use super::merge::{Fetched, Merge, Partitions};
use super::options::{KafkaOptions, Place};
use super::record::{self, Record, Records};
use crate::Error;
use crate::alerts::now_us;
use crate::brokers::address::Address;
use crate::brokers::fault::Fault;
use crate::brokers::message::{Bookmark, Delivery, Message, SkipReason};
use crate::brokers::session::Session;
use crate::brokers::subscription::{Instruction, Link, Source};

/// About the most that is handed on together.
const BATCH_MESSAGES: usize = 1024;
const BATCH_BYTES: usize = 1 << 20;

/// How often the cluster is asked for the partitions and their ends.
const PROBE_EVERY: Duration = Duration::from_secs(1);

/// One answer of a broker fills the partitions' queues one after another. They have this long, to be merged together.
const ANSWER_TIME: Duration = Duration::from_millis(1);

/// The pause before the partitions are assigned anew.
const REASSIGN_PAUSE: Duration = Duration::from_millis(100);

pub struct TopicSource {
    address: Address,
    options: KafkaOptions,
    /// Where to start while there are no cursors.
    first: Place,
    /// After the messages that have been handed on.
    cursors: BTreeMap<i32, Cursor>,
    is_replaying: bool,
    records: Records,
}

/// Why an assignment is given up.
enum Interruption {
    Fault(Fault),
    /// The partitions are not as they were, and the next assignment finds out how.
    Changed,
}

impl TopicSource {
    pub fn new(address: &Address, options: &KafkaOptions, session: &Session) -> Result<TopicSource, Error> {
        let first = match (options.from, session.bookmark) {
            // An earlier run has started then, and has never reached the cluster.
            (Place::End, Some(Bookmark::Since(second))) => Place::Time(second.cast_signed().saturating_mul(1000)),
            (from, _) => from,
        };
        Ok(TopicSource {
            address: address.clone(),
            options: options.clone(),
            first,
            cursors: session.cursors.clone(),
            is_replaying: session.replays(address),
            records: Records::new(&address.topic, options)?,
        })
    }

    /// Returns `Ok` once the subscription is closed. `is_up` says whether the link has been told so.
    async fn read(
        &mut self,
        assignment: &mut Assignment,
        link: &mut Link,
        is_up: &mut bool,
    ) -> Result<(), Interruption> {
        assignment.losses.drain(..).for_each(|loss| link.push(Delivery::Loss(loss)));
        let Assignment { partitions, consumer, fetched, .. } = &*assignment;
        partitions.iter().for_each(|partition| self.move_cursor(partition.number, partition.cursor, link));
        let backlogs = partitions.iter().map(|partition| partition.backlog.clone());
        let mut merge = Merge::new(backlogs, self.options.until.is_some());
        let mut is_behind = true;
        if !merge.has_caught_up() {
            link.push(internal(Bookmark::Behind));
        }
        // A task that is left in the set keeps its client until it has ended.
        let (mut probes, mut next_probe) = (JoinSet::new(), Instant::now());
        loop {
            let mut pass = Pass { source: self, partitions, link, is_up, now_us: now_us(), messages: 0, bytes: 0 };
            if pass.link.pass_on() && !pass.link.is_paused() {
                let now_us = pass.now_us;
                merge.run(&mut pass, now_us)?;
            }
            // A partition that has nothing to read may not have shown yet whether it can be read.
            if is_behind && (*pass.is_up || pass.source.options.until.is_some()) && merge.has_caught_up() {
                pass.announce();
                pass.link.push(internal(Bookmark::CaughtUp));
                (is_behind, pass.source.is_replaying) = (false, false);
            }
            let has_more = pass.messages > 0;
            link.pass_on();
            tokio::select! {
                biased;
                instruction = link.next() => match instruction {
                    Instruction::Close => return Ok(()),
                    Instruction::Ask => next_probe = Instant::now(),
                    Instruction::Acknowledge(_) | Instruction::Resume => {}
                },
                Some(ends) = probes.join_next() => {
                    let ends = ends.map_err(Fault::down).flatten().map_err(Interruption::Fault)?;
                    link.heard();
                    self.take_ends(&ends, assignment, &merge, link)?;
                    next_probe = Instant::now() + PROBE_EVERY;
                }
                () = sleep_until(next_probe), if probes.is_empty() => {
                    let consumer = consumer.clone();
                    probes.spawn_blocking(move || consumer.ends());
                }
                () = future::ready(()), if has_more => {}
                () = fetched.notified() => sleep(ANSWER_TIME).await,
            }
        }
    }

    /// Moves a cursor other than by a message.
    fn move_cursor(&mut self, partition: i32, cursor: Cursor, link: &mut Link) {
        if self.cursors.insert(partition, cursor) != Some(cursor) {
            link.push(internal(Bookmark::Offset { partition, cursor }));
        }
    }

    fn take_ends(
        &mut self,
        ends: &BTreeMap<i32, i64>,
        Assignment { partitions, consumer, .. }: &Assignment,
        merge: &Merge<Record>,
        link: &mut Link,
    ) -> Result<(), Interruption> {
        if ends.len() != partitions.len() && self.options.until.is_none() {
            return Err(Interruption::Changed);
        }
        let (positions, mut lag) = (consumer.positions(), 0);
        for (index, Partition { number, .. }) in partitions.iter().enumerate() {
            let mut cursor = self.cursors[number];
            // The markers of transactions have offsets too. Left ahead of the cursor, they would count as unread.
            if merge.is_empty(index) {
                cursor.next = positions.get(number).map_or(cursor.next, |&position| position.max(cursor.next));
                self.move_cursor(*number, cursor, link);
            }
            lag += ends.get(number).map_or(0, |end| (end - cursor.next).max(0));
        }
        link.set_lag(lag.cast_unsigned());
        Ok(())
    }
}

fn internal(bookmark: Bookmark) -> Delivery {
    Delivery::Message(Message { bookmark: Some(bookmark), skip: Some(SkipReason::Internal), ..Message::default() })
}

impl Source for TopicSource {
    type Connection = Assignment;

    const DROPS_WHEN_BEHIND: bool = false;

    async fn connect(&mut self) -> Result<Assignment, Fault> {
        let (address, options, cursors) = (self.address.clone(), self.options.clone(), self.cursors.clone());
        let first = self.first;
        // If this attempt fails, the topic's end at a later one would be past messages that were meant for this run.
        if first == Place::End {
            self.first = Place::Time((now_us() - SECOND) / 1000);
        }
        let assigned = spawn_blocking(move || Consumer::assign(&address, &options, &cursors, first));
        assigned.await.map_err(Fault::down).flatten()
    }

    async fn serve(&mut self, mut assignment: Assignment, link: &mut Link) -> Result<(), Fault> {
        let mut is_up = false;
        loop {
            let outcome = self.read(&mut assignment, link, &mut is_up).await;
            // A client waits for its threads as it is dropped.
            spawn_blocking(move || drop(assignment));
            match outcome {
                Ok(()) => return Ok(()),
                Err(Interruption::Fault(fault)) => return Err(fault),
                Err(Interruption::Changed) => link.pass_on(),
            };
            sleep(REASSIGN_PAUSE).await;
            assignment = self.connect().await?;
        }
    }
}

/// One run of the merge, from the partitions' queues to the link.
struct Pass<'a> {
    source: &'a mut TopicSource,
    partitions: &'a [Partition],
    link: &'a mut Link,
    is_up: &'a mut bool,
    now_us: i64,
    messages: usize,
    bytes: usize,
}

impl Pass<'_> {
    /// Only a fetch shows that the topic may be read, so the source is up once one has been answered.
    fn announce(&mut self) {
        if !std::mem::replace(self.is_up, true) {
            self.link.up();
        }
    }
}

impl Partitions for Pass<'_> {
    type Record = Record;
    type Error = Interruption;

    fn fetch(&mut self, index: usize) -> Result<Fetched<Record>, Interruption> {
        let Partition { number, queue, cursor, .. } = &self.partitions[index];
        let fetched = loop {
            let record = match queue.poll(Duration::ZERO) {
                None => return Ok(Fetched::Nothing),
                Some(Ok(record)) => record,
                Some(Err(KafkaError::PartitionEOF(_))) => break Fetched::End,
                Some(Err(error)) => {
                    return Err(match error.rdkafka_error_code() {
                        Some(Code::AutoOffsetReset | Code::LogTruncation) => Interruption::Changed,
                        _ => Interruption::Fault(client::fault(&error)),
                    });
                }
            };
            if record.offset() >= cursor.next {
                break Fetched::Entry(self.source.records.read(&record, self.now_us));
            }
            if cursor.last != Some((record.offset(), record::hash(&record))) {
                self.source.cursors.entry(*number).and_modify(Cursor::invalidate);
                return Err(Interruption::Changed);
            }
        };
        self.announce();
        Ok(fetched)
    }

    fn emit(&mut self, _: usize, mut record: Record) -> bool {
        if self.source.is_replaying && self.source.records.is_out_of_place(&record) {
            record.message.skip = Some(SkipReason::Untimed);
        }
        if let Some(Bookmark::Offset { partition, cursor }) = record.message.bookmark {
            self.source.cursors.insert(partition, cursor);
        }
        (self.messages, self.bytes) = (self.messages + 1, self.bytes + record.message.payload.len());
        self.link.push(Delivery::Message(record.message));
        self.messages < BATCH_MESSAGES && self.bytes < BATCH_BYTES
    }
}
