//! Keeps the recording and the run of the sorted events up with a broker's messages.
//!
//! Events that come in order are added to the run. After a late one, the run has to start again from the first event.
//! That waits until it is paid for, so a sender that is always late takes only a fixed share of the worker's time.

use std::collections::BTreeSet;

use eddyline_core::Text;
use eddyline_formats::{Event, Gatherer};
use eddyline_lab::sim::Setup;
use eddyline_messages::{Broker, Heard};

use crate::document::Document;
use crate::listener::Listener;
use crate::run::Run;
use crate::{Refusal, clock};

const MOST_EVENTS: usize = 500_000;
const MOST_BYTES: usize = 100_000_000;
/// Senders that keep making up fields do not have the rules compiled again for ever.
const MOST_FIELDS: usize = 500;
/// From one rerun to the next is at least this many times as long as a rerun takes.
const RERUN_SPACING: u64 = 5;

pub struct Subscription {
    listener: Listener,
    events: usize,
    fields: BTreeSet<Text>,
    /// Whether the recording has events that the document has not read, and that the run lacks.
    is_behind: bool,
    /// When the last rerun began, and how long it took to read the recording.
    rerun_ns: (u64, u64),
}

impl Subscription {
    pub fn new(broker: &Broker, zone: Option<String>) -> Result<Subscription, Refusal> {
        let listener = Listener::new(broker, zone)?;
        Ok(Subscription { listener, events: 0, fields: BTreeSet::new(), is_behind: false, rerun_ns: (0, 0) })
    }

    /// Leaves the progress for the caller to fill in.
    pub fn hear(
        &mut self,
        packed: &[u8],
        is_last: bool,
        document: &mut Document,
        run: &mut Option<Run>,
    ) -> Result<Heard, Refusal> {
        let (lines, mut events) = self.listener.hear(packed, is_last, run.as_mut())?;
        events.sort_by_key(|event| event.time_us);
        let read_us = document.events().and_then(|events| events.times.last().copied());
        let reached_us = read_us.max(run.as_ref().filter(|_| read_us.is_some()).map(|run| run.setup.span().1));
        self.is_behind |= events.first().is_some_and(|first| Some(first.time_us) < reached_us);
        self.events += events.len();

        let known = self.fields.len();
        if self.is_behind {
            document.experiment.inputs.iter_mut().for_each(|input| input.text.push_str(&lines));
            let (began_ns, reading_ns) = self.rerun_ns;
            let cost_ns = reading_ns + run.as_ref().map_or(0, |run| run.spent_ns);
            if clock()().saturating_sub(began_ns) >= RERUN_SPACING * cost_ns {
                self.catch_up(document, run);
            }
        } else {
            self.extend(&lines, &events, document, run.as_mut());
        }
        let bytes = document.experiment.inputs.first().map_or(0, |input| input.text.len());
        Ok(Heard {
            lines,
            tally: self.listener.tally.clone(),
            new_fields: self.fields.len() > known,
            full: self.events > MOST_EVENTS || bytes > MOST_BYTES,
            ..Heard::default()
        })
    }

    fn extend(&mut self, lines: &str, events: &[Event], document: &mut Document, mut run: Option<&mut Run>) {
        // While the run shares the events, adding to them would copy them.
        run.iter_mut().for_each(|run| run.events = Default::default());
        document.append(lines);
        self.note_fields(document, self.events - events.len());
        let Some(run) = run else { return };
        run.events = document.events().cloned().unwrap_or_default();
        let mut gatherer = Gatherer::new(run.setup.rules());
        events.iter().for_each(|event| gatherer.add(event));
        // One clock cannot stand for every key's, so it goes only as far as rows have been sent: just past the latest.
        let sent_us = run.sent().and_then(|sent| sent.latest_us).map(|us| us + 1);
        let has_new_row =
            sent_us > Some(run.setup.span().1 + 1) || run.next_deadline().is_some_and(|us| Some(us) <= sent_us);
        let clock_us = sent_us.filter(|_| has_new_row);
        if !events.is_empty() || clock_us.is_some() {
            run.extend(gatherer.batch(), clock_us.unwrap_or(i64::MIN));
        }
    }

    /// Reads the recording again and restarts the run, if a late event has come.
    pub fn catch_up(&mut self, document: &mut Document, run: &mut Option<Run>) {
        if !std::mem::take(&mut self.is_behind) {
            return;
        }
        let began_ns = clock()();
        document.reread();
        self.note_fields(document, 0);
        if let Some(old) = run {
            // The document's rules may have an error, and the run has the last that worked.
            let mut experiment = old.experiment.clone();
            experiment.inputs.clone_from(&document.experiment.inputs);
            experiment.tables.clone_from(&document.experiment.tables);
            let new = Setup::new(&experiment).and_then(|it| Run::start(it, old.experiment.clone(), document.events()));
            match new {
                Ok(mut new) => {
                    (new.live, new.zone) = (old.live.take(), old.zone.clone());
                    *old = new;
                }
                Err(error) => old.fail(error.to_string()),
            }
        }
        self.rerun_ns = (began_ns, clock()() - began_ns);
    }

    fn note_fields(&mut self, document: &Document, from: usize) {
        let Some(all) = document.events() else { return };
        for position in from..all.times.len() {
            let room = MOST_FIELDS.saturating_sub(self.fields.len());
            self.fields.extend(all.fields(position as u32).map(|(name, _)| name.clone()).take(room));
        }
    }
}
