//! Turns a broker's messages into arrivals, as `eddyline run` does, and writes them into a recording.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use eddyline_driver::{Command, Intake, Message, Moment, Received, Reception, Rejected, Report, recording};
use eddyline_formats::{Event, Messages, Timing};
use eddyline_messages::{Broker, Tally};

use crate::Refusal;
use crate::run::Run;

const MOST_PAYLOAD_BYTES: usize = 1 << 20;
const MOST_WARNINGS: usize = 3;

/// All the streams' connections count as one source, which is up while each of them is. So there is never a backlog to
/// merge, and no message is held.
const SOURCE: u32 = 0;

/// A message's stream, topic and time of arrival, whether it was retained, and the length of its payload.
type Head = (String, String, i64, bool, usize);

/// The messages up to a moment, that moment by the wall clock and by a steady one, and whether the source is then up.
type Period = (Vec<Head>, i64, i64, bool);

/// What the command's advice comes to in the page, which has none of its flags.
const ADVICE: [(&str, &str); 5] = [
    ("`--clock arrival` ignores messages' times", "“Stamp all on arrival” ignores it"),
    (", or add `--clock events` if it is a simulation", ""),
    ("name their zone with `--zone`", "have the sender add one"),
    ("; `--history` keeps more", ""),
    ("; `--history-size` keeps more", ""),
];

fn for_the_page(text: &str) -> String {
    ADVICE.iter().fold(text.into(), |text: String, (flags, words)| text.replace(flags, words))
}

pub struct Listener {
    messages: Messages,
    timing: Timing,
    /// `None` until the clocks have been read.
    reception: Option<Reception>,
    is_up: bool,
    /// The messages that were taken, if retained ones are wanted: the broker sends those again at each connection.
    taken: Option<BTreeSet<u64>>,
    pub tally: Tally,
}

impl Listener {
    pub fn new(broker: &Broker, zone: Option<String>) -> Result<Listener, Refusal> {
        let timing = if broker.stamp_all { Timing::Arrival } else { Timing::Running };
        let messages =
            Messages::new(&eddyline_formats::Settings { zone, ..eddyline_formats::Settings::default() }, timing);
        Ok(Listener {
            messages: messages.map_err(|error| error.to_string())?,
            timing,
            reception: None,
            is_up: false,
            taken: broker.retained.then(BTreeSet::new),
            tally: Tally::default(),
        })
    }

    /// Sends the rows that are due. Gives what the recording grows by, and the events in that.
    pub fn hear(
        &mut self,
        packed: &[u8],
        is_last: bool,
        mut run: Option<&mut Run>,
    ) -> Result<(String, Vec<Event>), Refusal> {
        const DAMAGED: &str = "the messages are damaged";
        run.iter().for_each(|run| self.messages.select(run.setup.rules()));
        let (periods, mut payloads) =
            packed.split_at(packed.iter().position(|byte| *byte == b'\n').ok_or(DAMAGED)? + 1);
        let (mut writer, mut events) = (recording::Writer::default(), Vec::new());
        for (heads, wall_us, steady_us, is_up) in serde_json::from_slice::<Vec<Period>>(periods).or(Err(DAMAGED))? {
            let (now, mut messages) = (Moment { wall_us, steady_us }, Vec::new());
            let mut reception = self.reception.take().unwrap_or_else(|| self.begin(now));
            for head in heads {
                let mut read = self.read(&head, payloads.split_off(..head.4).ok_or(DAMAGED)?);
                reception.observe(&mut read, head.2, now);
                messages.append(&mut read);
            }
            match (std::mem::replace(&mut self.is_up, is_up), is_up) {
                (false, true) => reception.up(SOURCE, now),
                (true, false) => reception.down(SOURCE),
                _ => {}
            }
            let pending = run.as_ref().and_then(|run| run.live.as_ref()).map(|live| live.pending()).unwrap_or_default();
            let round = reception.round(Intake { messages, ..Intake::default() }, pending, is_last, now);
            self.reception = Some(reception);
            let Some(mut arrivals) = round.arrivals else { continue };
            let report = run.as_mut().map(|run| run.send(&Command::Arrive(arrivals.borrowed()))).unwrap_or_default();
            self.leave_out_rejected(&report, arrivals.messages.to_mut());
            writer.command(&Command::Arrive(arrivals.borrowed()));
            events.extend(arrivals.messages.into_owned().into_iter().map(|message| message.event));
        }
        if is_last {
            run.iter_mut().for_each(|run| _ = run.send(&Command::Settle));
            writer.command(&Command::Settle);
        }
        self.tally.late = run.as_ref().and_then(|run| run.sent()).map_or(0, |sent| sent.late_events) as f64;
        self.tally.restamped = self.messages.implausible() as f64;
        let warnings = &mut self.tally.warnings;
        warnings.extend(self.messages.new_warnings().iter().map(|warning| for_the_page(warning)));
        warnings.drain(..warnings.len().saturating_sub(MOST_WARNINGS));
        Ok((writer.lines, events))
    }

    fn begin(&self, now: Moment) -> Reception {
        let start = Moment { wall_us: now.wall_us - now.steady_us, steady_us: 0 };
        let mut reception = Reception::new(self.timing, 0, Received::default(), start);
        // The page keeps no session, so the broker holds nothing for it.
        reception.add_source(SOURCE, false, false);
        reception
    }

    fn read(&mut self, (stream, topic, came_us, retained, _): &Head, payload: &[u8]) -> Vec<Message> {
        self.tally.received += 1.0;
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((stream, topic, payload));
        if *retained && self.taken.as_ref().is_none_or(|taken| taken.contains(&hash)) {
            self.tally.retained_skipped += 1.0;
            return Vec::new();
        }
        let read = match payload.len() {
            ..=MOST_PAYLOAD_BYTES => self.messages.read(Some(stream), topic, payload, *came_us),
            _ => Err("it is over 1 MB".into()),
        };
        let events = read.inspect_err(|why| self.reject(topic, why)).unwrap_or_default();
        self.taken.iter_mut().filter(|_| !events.is_empty()).for_each(|taken| _ = taken.insert(hash));
        events.into_iter().map(|event| Message::new(event, SOURCE, topic)).collect()
    }

    /// Events that are older than the history stay out of the recording, and so out of the sorted events.
    fn leave_out_rejected(&mut self, report: &Report, messages: &mut Vec<Message>) {
        report.rejected.iter().for_each(|rejected| self.reject(&rejected.topic(), &rejected.reason));
        let rejected: HashSet<_> =
            report.rejected.iter().map(|Rejected { stream, time_us, fields, .. }| (stream, *time_us, fields)).collect();
        messages.retain(|Message { event, .. }| !rejected.contains(&(&event.stream, event.time_us, &event.fields)));
    }

    fn reject(&mut self, topic: &str, why: &str) {
        self.tally.rejected += 1.0;
        self.tally.last_reject = format!("{}: {}", topic.chars().take(100).collect::<String>(), for_the_page(why));
    }
}
