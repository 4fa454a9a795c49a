//! Turns a broker's messages into lines of a recording, and runs them, through the same driver as `eddyline run`.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem;

use eddyline_core::{Batch, Rules, Text};
use eddyline_driver::{Command, Event, recording};
use eddyline_formats::{Gatherer, Messages, Timing};
use eddyline_messages::{Broker, Hear, Heard, Tally};

use crate::Refusal;
use crate::document::Document;
use crate::run::Run;
use crate::starter;

const MOST_PAYLOAD_BYTES: usize = 1 << 20;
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
    /// The newest event's time and when it came, and the time that the run has been given.
    newest: Option<(i64, i64)>,
    clock_us: Option<i64>,
    rules: Rules,
    fields: BTreeSet<Text>,
    tally: Tally,
}

impl Listener {
    pub fn new(broker: &Broker, zone: Option<String>) -> Result<Listener, Refusal> {
        let timing = if broker.stamp_all { Timing::Arrival } else { Timing::Running };
        let messages =
            Messages::new(&eddyline_formats::Settings { zone, ..eddyline_formats::Settings::default() }, timing);
        let rules = Rules::compile(starter::FOR_A_BROKER).map_err(|error| error.to_string())?;
        Ok(Listener {
            messages: messages.map_err(|error| error.to_string())?,
            taken: broker.retained.then(BTreeSet::new),
            newest: None,
            clock_us: None,
            rules,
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
        if let Some(run) = &run {
            self.messages.select(run.setup.rules());
            self.rules = run.setup.rules().clone();
        }
        let mut messages = self.unpack(packed).ok_or("the messages are damaged")?;
        let watermark_us = self.newest.map(|(time_us, came_us)| time_us + (now_us as i64 - came_us - 250_000).max(0));
        let (mut writer, mut gatherer) = (recording::Writer::default(), Gatherer::new(&self.rules));
        messages.sort_by_key(|event| event.time_us);
        for event in &mut messages {
            self.tally.late += f64::from(u8::from(!event.stamped && Some(event.time_us) < self.clock_us));
            event.time_us = *self.clock_us.insert(event.time_us.max(self.clock_us.unwrap_or(i64::MIN)));
            writer.message(event);
            gatherer.add(event);
        }
        let deadline_us = if last { Some(i64::MIN) } else { run.as_ref().and_then(|run| run.next_deadline()) };
        if let Some(time_us) =
            watermark_us.filter(|&us| Some(us) > self.clock_us && deadline_us.is_some_and(|due| due <= us))
        {
            self.clock_us = Some(time_us);
            writer.command(&Command::Clock(time_us));
        }
        let (lines, events) = (mem::take(writer.catch_up()), Batch::clone(gatherer.batch()));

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
            (run.events, run.now_us) = (all, watermark_us.max(self.clock_us));
            if !lines.is_empty() {
                run.extend(&events, self.clock_us.unwrap_or(i64::MIN));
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
        for event in read.inspect_err(|why| self.reject(topic, why)).unwrap_or_default() {
            self.taken.iter_mut().for_each(|taken| _ = taken.insert(hash));
            self.newest = self.newest.max(Some((event.time_us, *came_us)));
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
