//! Turns a broker's messages into lines of a recording, and runs them, as `eddyline run --record` would.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use eddyline_core::{Batch, Text};
use eddyline_driver::recording::{self, Event};
use eddyline_formats::Gatherer;
use eddyline_formats::{Messages, Timing};
use eddyline_messages::{Broker, Hear, Heard, Tally};

use crate::Refusal;
use crate::document::Document;
use crate::run::Run;

const MOST_PAYLOAD_BYTES: usize = 1 << 20;
/// How long the clock waits after an event with a time of its own, for others that are on their way.
const GRACE_US: i64 = 250_000;
const MOST_EVENTS: usize = 500_000;
const MOST_BYTES: usize = 100_000_000;
/// Senders that keep making up fields do not have the rules compiled again for ever.
const MOST_FIELDS: usize = 500;

/// A message's stream, topic and time of arrival, whether it was retained, and the length of its payload.
type Head = (String, String, i64, bool, usize);

pub struct Listener {
    messages: Messages,
    /// The messages that were taken, if retained ones are wanted: the broker sends those again at each connection.
    taken: Option<BTreeSet<u64>>,
    /// The newest event's time, and when the clock starts to run on from it.
    newest_us: Option<(i64, i64)>,
    /// Where the engine's clock stands.
    clock_us: i64,
    fields: BTreeSet<Text>,
    tally: Tally,
}

impl Listener {
    pub fn new(broker: &Broker, zone: Option<String>) -> Result<Listener, Refusal> {
        let timing = if broker.stamp_all { Timing::Arrival } else { Timing::Running };
        let messages =
            Messages::new(&eddyline_formats::Settings { zone, ..eddyline_formats::Settings::default() }, timing);
        Ok(Listener {
            messages: messages.map_err(|error| error.to_string())?,
            taken: broker.retained.then(BTreeSet::new),
            newest_us: None,
            clock_us: i64::MIN,
            fields: BTreeSet::new(),
            tally: Tally::default(),
        })
    }

    /// Leaves the progress for the caller to fill in.
    pub fn hear(
        &mut self,
        Hear { now_us, last }: Hear,
        packed: &[u8],
        document: &mut Document,
        mut run: Option<&mut Run>,
    ) -> Result<Heard, Refusal> {
        run.iter().for_each(|run| self.messages.select(run.setup.rules()));
        let (events, mut lines) = (self.unpack(packed).ok_or("the messages are damaged")?, String::new());
        events.iter().for_each(|event| recording::write_event(&mut lines, event));
        let now_us =
            self.newest_us.map(|(time_us, came_us)| (time_us + (now_us as i64 - came_us).max(0)).max(self.clock_us));
        // The clock moves only when it has to, or a sender's own times would be late for the least delay on their way.
        let deadline_us = run.as_ref().and_then(|run| run.next_deadline());
        if let Some(now_us) = now_us.filter(|now_us| last || deadline_us.is_some_and(|due_us| due_us <= *now_us)) {
            self.clock_us = now_us;
            recording::write_clock(&mut lines, now_us);
        }

        // While the run shares the events, adding to them would copy them.
        run.iter_mut().for_each(|run| run.events = Default::default());
        let (known, before) = (self.fields.len(), document.events().map_or(0, |events| events.times.len()));
        let bytes = document.append(&lines);
        let all = document.events().cloned().unwrap_or_default();
        for position in before..all.times.len() {
            let room = MOST_FIELDS.saturating_sub(self.fields.len());
            self.fields.extend(all.fields(position as u32).map(|(name, _)| name.clone()).take(room));
        }
        let full = all.times.len() > MOST_EVENTS || bytes > MOST_BYTES;
        if let Some(run) = run {
            (run.events, run.now_us) = (all, now_us);
            if !lines.is_empty() {
                run.extend(&gathered(&events, run), self.clock_us);
            }
        }
        Ok(Heard { lines, tally: self.tally.clone(), new_fields: self.fields.len() > known, full, ..Heard::default() })
    }

    fn unpack(&mut self, packed: &[u8]) -> Option<Vec<Event>> {
        let (heads, mut payloads) = packed.split_at(packed.iter().position(|byte| *byte == b'\n')? + 1);
        let mut events = Vec::new();
        for head in serde_json::from_slice::<Vec<Head>>(heads).ok()? {
            let payload = payloads.split_off(..head.4)?;
            self.take(&head, payload, &mut events);
        }
        Some(events)
    }

    fn take(&mut self, (stream, topic, came_us, retained, _): &Head, payload: &[u8], events: &mut Vec<Event>) {
        self.tally.received += 1.0;
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((stream, topic, payload));
        if *retained && self.taken.as_ref().is_none_or(|taken| taken.contains(&hash)) {
            return self.tally.retained_skipped += 1.0;
        }
        let read = match payload.len() {
            ..=MOST_PAYLOAD_BYTES => self.messages.read(Some(stream), topic, payload, *came_us),
            _ => Err("it is over 1 MB".into()),
        };
        for mut event in read.inspect_err(|why| self.reject(topic, why)).unwrap_or_default() {
            self.taken.iter_mut().for_each(|taken| _ = taken.insert(hash));
            if event.time_us >= self.clock_us {
                self.newest_us = Some((event.time_us, came_us + if event.stamped { 0 } else { GRACE_US }));
            } else if !event.stamped {
                self.tally.late += 1.0;
            }
            self.clock_us = self.clock_us.max(event.time_us);
            event.time_us = self.clock_us;
            events.push(event);
        }
    }

    fn reject(&mut self, topic: &str, why: &str) {
        let why = match why.rsplit_once("; ") {
            Some((fault, flags)) if flags.contains("--clock") => format!("{fault}; “Stamp all on arrival” ignores it"),
            _ => why.into(),
        };
        self.tally.rejected += 1.0;
        self.tally.last_reject = format!("{}: {why}", topic.chars().take(100).collect::<String>());
    }
}

/// The events with the fields that a run's rules read.
fn gathered(events: &[Event], run: &Run) -> Batch {
    let mut gatherer = Gatherer::new(run.setup.rules());
    events.iter().for_each(|event| gatherer.add(event));
    gatherer.batch().clone()
}
