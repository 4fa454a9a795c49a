//! Copies one key's events out of the history, so that they can be explained or tuned on elsewhere. It changes nothing.

use std::borrow::Cow;

use eddyline_engine::section::Section;
use eddyline_lang::Rules;
use eddyline_types::typed_key::{TypedKey, key_parts, key_text};
use eddyline_types::{Batch, Text};
use serde::{Deserialize, Serialize};

use super::Corrector;
use super::alert_list::keep_first;
use super::events::Events;
use super::key::Key;
use super::ledger::{Entry, Fate, Shape};
use super::partition::{Partition, WHOLE};
use crate::action::Selector;
use crate::command::Command;
use crate::recording::{Program, Writer};

/// An excerpt has at most this many events, the newest, since the run waits while they are copied.
const MOST_EXCERPTED: usize = 20_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HistoryQuestion {
    pub selector: Selector,
    /// The last time that is wanted. The default is where the key's clock stands.
    pub at_us: Option<i64>,
    /// The number of a row that has gone out. Its key is then the one that is meant, since a row need not print that.
    pub row: Option<u64>,
}

/// The events that some queries' rows for a key depend on.
#[derive(Default, Serialize, Deserialize)]
pub struct Excerpt {
    /// Any other query may lack some of its input here.
    pub queries: Vec<Text>,
    /// Whether the queries have had no earlier events. If they have, a replay may give other values than the run did.
    pub is_whole: bool,
    pub clock_us: i64,
    /// The key that it is of, if it is of just one.
    pub key: Option<String>,
    events: Events,
    /// The contents of the tables that the events have met, each with its version.
    tables: Vec<(u32, Text, Batch)>,
}

/// An event of the history: its run, and its place there.
type Found<'a> = (&'a Events, usize);

impl Corrector {
    /// One for each section that writes a selected stream, and that knows the key or does not split by key.
    pub fn excerpts(&self, question: &HistoryQuestion) -> Vec<Excerpt> {
        let HistoryQuestion { selector, at_us, row } = question;
        let is_selected = |shapes: &[Shape]| shapes.iter().any(|shape| selector.has_stream(&shape.layout.stream));
        let is_due = |&(events, event): &Found<'_>| at_us.is_none_or(|at_us| events.times()[event] <= at_us);
        let (mut excerpts, mut all) = (Vec::new(), Vec::new());
        for partition in &self.partitions {
            let keys = match row {
                Some(_) if !is_selected(&partition.shapes) => continue,
                Some(number) => Vec::from_iter(partition.key_of_row(*number)),
                None => partition.keys_named(selector.key.as_ref()),
            };
            let mut found = Vec::new();
            keys.iter().for_each(|key| found.extend(partition.history_of(key).filter(is_due).take(MOST_EXCERPTED + 1)));
            if !keys.is_empty() && is_selected(&partition.shapes) {
                // Reading a clock fills its cache, which is saved state.
                let clocks = keys.iter().filter_map(|key| key.clock.clone().read(&self.common.reference));
                let clock_us = at_us.or(clocks.map(|reading| reading.now_us).max());
                let is_whole = keys.iter().all(|key| has_whole_history(key));
                let key = (partition.shared.is_some() && keys.len() == 1).then(|| key_text(key_parts(&keys[0].value)));
                let excerpt = self.excerpt(&partition.engines.section, found.clone(), clock_us, is_whole);
                excerpts.push(Excerpt { key, ..excerpt });
            }
            all.append(&mut found);
        }
        // Queries without state keep no history of their own, so they are shown the key's events that others have kept.
        if is_selected(&self.stateless.shapes) {
            let runs = self.common.unread.runs.iter().rev();
            let unread = runs.flat_map(|events| (0..events.len()).rev().map(move |event| (events, event)));
            all.extend(unread.filter(is_due).take(MOST_EXCERPTED + 1));
            // Their rows have no key, but each has the time of its event.
            let kept = self.partitions.iter().filter(|_| row.is_some()).flat_map(Partition::events);
            all.extend(kept.filter(|&(events, event)| Some(events.times()[event]) == *at_us));
            excerpts
                .extend((!all.is_empty()).then(|| self.excerpt(&self.stateless.engines.section, all, *at_us, true)));
        }
        excerpts
    }

    fn excerpt(&self, section: &Section, mut found: Vec<Found<'_>>, clock_us: Option<i64>, is_whole: bool) -> Excerpt {
        let place = |&(events, event): &Found<'_>| (events.times()[event], events.notes[event].number);
        let (is_whole, mut events) = (is_whole && found.len() <= MOST_EXCERPTED, Events::default());
        keep_first(&mut found, MOST_EXCERPTED, |a, b| place(b).cmp(&place(a)));
        found.dedup_by_key(|found| place(found));
        found.reverse();
        for run in found.chunk_by(|a, b| std::ptr::eq(a.0, b.0) && a.1 + 1 == b.1) {
            events.append(run[0].0, run[0].1..run[0].1 + run.len());
        }
        let mut versions: Vec<u32> = events.notes.iter().map(|note| note.tables).collect();
        versions.dedup();
        let mut tables: Vec<(u32, Text, Batch)> = Vec::new();
        for table in self.rules.tables().iter().filter(|table| section.reads_table(&table.name)) {
            for content in versions.iter().filter_map(|&version| self.common.tables.content(&table.name, version)) {
                if tables.iter().all(|(since, ..)| *since != content.since) {
                    tables.push((content.since, content.name.clone(), content.rows.clone()));
                }
            }
        }
        let clock_us = clock_us.max(events.last_us()).or(self.common.reference.front_us()).unwrap_or_default();
        Excerpt { queries: section.query_names(), is_whole, clock_us, key: None, events, tables }
    }
}

fn has_whole_history(key: &Key) -> bool {
    key.lane.as_ref().map_or(!key.has_past, |lane| lane.start().is_empty())
}

impl Partition {
    fn keys_named(&self, typed: Option<&TypedKey>) -> Vec<&Key> {
        if self.shared.is_none() {
            return vec![&self.keys[WHOLE]];
        }
        // A query may group by more than its section splits by.
        let is_named = |key: &&Key| {
            typed.is_some_and(|typed| typed.names(key_parts(&key.value)) || typed.includes(key_parts(&key.value)))
        };
        self.keys.iter().map(|(_, key)| key).filter(is_named).collect()
    }

    /// `None` once the row has been corrected or has left the history.
    fn key_of_row(&self, number: u64) -> Option<&Key> {
        let Some(shared) = &self.shared else { return Some(&self.keys[WHOLE]) };
        let is_it = |entry: &Entry| entry.fate == Fate::Sent(number);
        match shared.history.ledger.entries.iter().rposition(is_it) {
            Some(place) => Some(&self.keys[shared.history.row_links.get(place)?.key?]),
            None => {
                let mut keys = self.keys.iter().map(|(_, key)| key);
                keys.find(|key| key.lane.as_ref().is_some_and(|lane| lane.ledger.entries.iter().any(is_it)))
            }
        }
    }

    /// Newest first. Late events that wait for their replay have had no effect yet, and are left out.
    fn history_of<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = Found<'a>> {
        let runs = key.lane.iter().flat_map(|lane| lane.events().rev());
        let in_step = self.shared.iter().flat_map(move |shared| {
            shared.events_of(key).map(|(segment, event)| (&shared.history.segments[segment].events, event))
        });
        runs.flat_map(|events| (0..events.len()).rev().map(move |event| (events, event))).chain(in_step)
    }
}

impl Excerpt {
    pub fn first_us(&self) -> Option<i64> {
        self.events.first_us()
    }

    /// All their events, each once.
    pub fn union(excerpts: Vec<Excerpt>) -> Option<Excerpt> {
        excerpts.into_iter().reduce(|mut all, other| {
            all.events.append_all(&other.events);
            all.events.sort();
            let notes = &all.events.notes;
            let is_new = |&event: &usize| event == 0 || notes[event - 1].number != notes[event].number;
            all.events = all.events.pick(&Vec::from_iter((0..notes.len()).filter(is_new).map(|event| event as u32)));
            all.tables.extend(other.tables);
            all.queries.extend(other.queries);
            Excerpt { is_whole: all.is_whole && other.is_whole, clock_us: all.clock_us.max(other.clock_us), ..all }
        })
    }

    /// The events as a recording in time order, which ends at the clock and closes no window. A message has all its
    /// fields, so edited rules may read others.
    pub fn recording(&self, rules: &Rules) -> String {
        let (mut writer, events) = (Writer::default(), &self.events);
        let mut tables: Vec<&(u32, Text, Batch)> = self.tables.iter().collect();
        tables.sort_by_key(|(since, ..)| *since);
        tables.dedup_by_key(|(since, ..)| *since);
        writer.start(&Program::of(rules));
        // A table's oldest content also stands for any that the history has dropped.
        let mut begun: Vec<&Text> = Vec::new();
        for (event, note) in events.notes.iter().enumerate() {
            tables.retain(|(since, name, rows)| {
                let is_due = *since <= note.tables || !begun.contains(&name);
                if is_due {
                    writer.command(&Command::Table(name.as_str().into(), Cow::Borrowed(rows)));
                    begun.push(name);
                }
                !is_due
            });
            let (stream, time_us) = (events.batch.stream(event).into(), events.times()[event]);
            match &note.text {
                Some(text) => {
                    writer.message(&crate::Event { stream, time_us, stamped: false, fields: text.to_string() })
                }
                None => writer.command(&Command::events(events.batch.slice(event..event + 1))),
            }
        }
        writer.command(&Command::Clock(self.clock_us));
        std::mem::take(writer.catch_up())
    }
}

impl std::fmt::Debug for Excerpt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Excerpt").field("queries", &self.queries).field("events", &self.events.len()).finish()
    }
}
