//! The keys that are in step, in one engine that takes their events in batches and is never rewound.
//!
//! A second engine, the *base*, takes each event as it leaves the history. So any key can be *detached* into a lane of
//! its own, at a cost in proportion to that key: its state in the base, its events, and the entries of its rows.

use std::collections::VecDeque;
use std::ops::Range;

use eddyline_engine::Error;
use eddyline_engine::section::{SavedState, Section};
use eddyline_types::time::{MILLISECOND, SECOND};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::engines::{Engines, Running, Work};
use super::events::Events;
use super::key::Key;
use super::key_clock::{GRACE_US, KeyClock};
use super::keys::Keys;
use super::ledger::{Entry, Fate, Ledger};
use super::reference::Reference;
use super::tables::Tables;

const SEGMENT_EVENTS: usize = 2048;

/// An event that would take the engine this far past the present, and past every key's clock, is out of step.
const AHEAD_US: i64 = 50 * MILLISECOND;

/// While events keep coming in order, the engine stays with them even if they fall this far behind real time.
const FLOW_SLACK_US: i64 = SECOND;

/// The keys' clocks are gone through at most this often, and so long apart for each key.
const SCAN_US: i64 = 100 * MILLISECOND;
const SCAN_US_PER_KEY: i64 = 2;

/// The key of an event or a row, and the position of that key's one before, plus one.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Link {
    /// `None` once the key has been detached.
    pub key: Option<u32>,
    previous: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Segment {
    /// The position of its first event.
    pub start: u64,
    pub events: Events,
    pub links: Vec<Link>,
    /// The end of the ledger after its last event.
    pub rows_end: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    pub segments: VecDeque<Segment>,
    /// The position of the next event.
    end: u64,
    event_bytes: u64,
    pub ledger: Ledger,
    /// One for each entry of the ledger.
    pub row_links: VecDeque<Link>,
    /// An event before this is out of step. The engine itself goes there only when something is due.
    pub clock_us: Option<i64>,
    /// The newest event, and when it came in elapsed time.
    newest: Option<(i64, i64)>,
    /// For each source, the highest [offset](KeyClock::offset) of a key in the lane. Between scans it may be too high.
    leads: SmallVec<[(u32, i64); 2]>,
    /// When the next scan may be, if there have been events since the last.
    scan_us: Option<i64>,
    /// The clock of the keys that are in the engine and not in the history.
    pub unlisted: KeyClock,
    /// The limits that the engine has passed, since one key last passed one alone.
    pub failures: u32,
}

impl History {
    /// Takes the leads of the same keys under the old rules.
    pub fn follow(&mut self, old: &History) {
        (self.leads, self.newest, self.scan_us) = (old.leads.clone(), old.newest, old.scan_us);
        self.unlisted = old.unlisted.clone();
    }
}

pub struct Shared {
    pub running: Box<Running>,
    pub base: Box<Running>,
    pub history: History,
}

impl Shared {
    pub fn new(
        state: &SavedState,
        base: &SavedState,
        history: History,
        engines: &mut Engines,
    ) -> Result<Shared, Error> {
        Ok(Shared { running: engines.lend(state)?, base: engines.lend(base)?, history })
    }

    pub fn bytes(&self) -> u64 {
        self.history.event_bytes + self.history.ledger.bytes()
    }

    /// The times that are in step. Each event that is admitted moves the end on.
    pub fn window(&self, reference: &Reference) -> Range<i64> {
        let lead_us = self.lead_us(reference).map(|safe_us| safe_us + GRACE_US);
        let end_us = reference.present_us().max(lead_us).max(self.history.clock_us).unwrap_or(i64::MAX / 2);
        self.history.clock_us.unwrap_or(i64::MIN)..end_us + AHEAD_US
    }

    #[inline]
    pub fn admit(window: &mut Range<i64>, time_us: i64) -> bool {
        let is_in_step = window.contains(&time_us);
        if is_in_step {
            window.end = window.end.max(time_us + AHEAD_US);
        }
        is_in_step
    }

    /// How many more events the last segment takes. It starts a new one if need be.
    pub fn room(&mut self, most_bytes: u64) -> usize {
        let History { segments, end, ledger, .. } = &mut self.history;
        let most_events = SEGMENT_EVENTS.min((most_bytes >> 12).max(4) as usize);
        let is_full =
            |events: &Events| events.len() >= most_events || events.bytes > most_bytes / 16 || events.is_too_wide();
        if segments.back().is_none_or(|last| is_full(&last.events)) {
            segments.push_back(Segment { start: *end, rows_end: ledger.end(), ..Segment::default() });
        }
        most_events - segments.back().map_or(0, |last| last.events.len())
    }

    /// Notes events that the engine has taken, and that will add so many entries. `ids` are their keys.
    pub fn log(
        &mut self,
        events: &Events,
        range: Range<usize>,
        (ids, rows): (&[u32], usize),
        keys: &mut Keys,
        reference: &Reference,
    ) {
        let history = &mut self.history;
        let Some(segment) = history.segments.back_mut() else { return };
        let (before, last_us) = (segment.events.bytes, events.times()[range.end - 1]);
        segment.events.append(events, range);
        segment.rows_end = history.ledger.end() + rows as u64;
        history.event_bytes += segment.events.bytes - before;
        for &id in ids {
            let key = &mut keys[id];
            segment.links.push(Link { key: Some(id), previous: key.last_event });
            history.end += 1;
            (key.recurs, key.last_event) = (key.recurs || key.last_event > 0, history.end);
            raise_lead(&mut history.leads, &key.clock, reference);
        }
        (history.clock_us, history.newest) = (Some(last_us), Some((last_us, reference.elapsed_us)));
        history.scan_us.get_or_insert(reference.elapsed_us + SCAN_US + SCAN_US_PER_KEY * keys.len() as i64);
    }

    /// Notes whose the ledger's last entry is.
    #[inline]
    pub fn link_row(&mut self, id: u32, key: &mut Key) {
        self.history.row_links.push_back(Link { key: Some(id), previous: key.last_row });
        key.last_row = self.history.ledger.end();
    }

    fn lead_us(&self, reference: &Reference) -> Option<i64> {
        let leads = self.history.leads.iter().copied().chain(self.history.unlisted.offset(reference));
        leads.map(|(source, offset_us)| reference.listened_us(source) + offset_us).max()
    }

    /// Where the engine is to be run on to: the clock of the key that is furthest on.
    pub fn target_us(&self, reference: &Reference) -> Option<i64> {
        let is_flowing = |(_, came_us)| reference.is_real() && reference.elapsed_us - came_us < GRACE_US;
        let slack_us = if self.history.newest.is_some_and(is_flowing) { FLOW_SLACK_US } else { 0 };
        let lead_us = self.lead_us(reference).map(|lead_us| (lead_us - slack_us).min(reference.ceiling_us()));
        lead_us.max(self.history.clock_us)
    }

    /// Finds the keys' leads again, if the engine is about to be moved by them.
    pub fn scan(&mut self, keys: &Keys, reference: &Reference) {
        let is_due = reference.is_real() && self.history.scan_us.is_some_and(|scan_us| scan_us <= reference.elapsed_us);
        if is_due && self.target_us(reference) > self.history.clock_us {
            (self.history.leads, self.history.scan_us) = (SmallVec::new(), None);
            let in_step = keys.iter().filter(|(_, key)| key.lane.is_none());
            in_step.for_each(|(_, key)| raise_lead(&mut self.history.leads, &key.clock, reference));
        }
    }

    /// How long it is until the engine has something due.
    pub fn wait_us(&self, reference: &Reference) -> Option<i64> {
        let wait_us = self.running.engine.next_deadline()? - self.lead_us(reference)?.min(reference.ceiling_us());
        Some(wait_us.max(self.history.newest.map_or(0, |(_, came_us)| came_us + GRACE_US - reference.elapsed_us)))
    }

    /// The positions of a key's events in the history, newest first, each as its segment and its place there.
    pub fn events_of(&self, key: &Key) -> impl Iterator<Item = (usize, usize)> {
        let (segments, mut next) = (&self.history.segments, key.last_event);
        std::iter::from_fn(move || {
            let position = next.checked_sub(1)?;
            let segment = segments.partition_point(|segment| segment.start <= position).checked_sub(1)?;
            let event = (position - segments[segment].start) as usize;
            next = segments[segment].links.get(event)?.previous;
            Some((segment, event))
        })
    }

    /// A key's state before its events in the history.
    pub fn start_of(&mut self, key: &Key, section: &Section) -> Result<SavedState, Error> {
        if key.has_past { section.save(&mut self.base.engine, Some(&key.value)) } else { Ok(SavedState::default()) }
    }

    /// A key's events in the history, oldest first.
    pub fn copy_events(&self, key: &Key) -> Events {
        let (places, mut events) = (Vec::from_iter(self.events_of(key)), Events::default());
        for (segment, event) in places.into_iter().rev() {
            events.append(&self.history.segments[segment].events, event..event + 1);
        }
        events
    }

    /// Takes a key's events and entries out of the history, oldest first.
    pub fn extract(&mut self, key: &mut Key) -> (Events, VecDeque<Entry>) {
        let (events, mut entries) = (self.copy_events(key), VecDeque::new());
        for (segment, event) in self.events_of(key).collect::<Vec<_>>() {
            self.history.segments[segment].links[event].key = None;
        }
        let History { ledger, row_links, .. } = &mut self.history;
        let mut next = key.last_row;
        while let Some(index) = next.checked_sub(ledger.start + 1).map(|index| index as usize) {
            let (entry, link) = (&mut ledger.entries[index], &mut row_links[index]);
            if entry.fate != Fate::Held {
                entries.push_front(entry.clone());
            }
            (entry.fate, link.key, next) = (Fate::Moved, None, link.previous);
        }
        // The lane gives the held rows again, but for those from before the base.
        key.delivery.held.retain(|held| held.position < ledger.start);
        (key.last_event, key.last_row) = (0, 0);
        (events, entries)
    }

    /// Gives the oldest segment's events to the base, and takes it out of the history.
    pub fn pop(&mut self, engines: &Engines, tables: &Tables) -> Result<Option<Segment>, Error> {
        let Some(segment) = self.history.segments.front() else { return Ok(None) };
        segment.replay(|work| engines.run(&mut self.base, work, tables, None))?;
        self.history.event_bytes -= segment.events.bytes;
        Ok(self.history.segments.pop_front())
    }

    /// Makes the engine again from the base and the history, after it has passed a limit.
    pub fn rebuild(&mut self, clock_us: Option<i64>, engines: &Engines, tables: &Tables) -> Result<(), Error> {
        let base = engines.save(&mut self.base)?;
        let mut replay = |run: &dyn Fn(&mut Running, Work<'_>) -> Result<(), Error>| {
            engines.section.load(&mut self.running.engine, &base)?;
            self.history.segments.iter().try_for_each(|segment| segment.replay(|work| run(&mut self.running, work)))?;
            clock_us.map_or(Ok(()), |clock_us| run(&mut self.running, Work::Advance(clock_us)))
        };
        // Events that came a few at a time may pass a limit when they come together.
        match replay(&|running, work| engines.run(running, work, tables, None)) {
            Err(Error::Limit { .. }) => {
                replay(&|running, work| engines.run_confined(running, work, tables, (&mut Vec::new(), &mut Vec::new())))
            }
            other => other,
        }
    }

    /// Lets the history start at the engine's present state. Gives the segments that it had.
    pub fn restart(&mut self, engines: &Engines) -> Result<VecDeque<Segment>, Error> {
        engines.section.load(&mut self.base.engine, &engines.save(&mut self.running)?)?;
        self.history.event_bytes = 0;
        Ok(std::mem::take(&mut self.history.segments))
    }
}

impl Segment {
    /// The events whose keys are still in the shared lane.
    pub fn in_step(&self) -> Vec<u32> {
        (0..).zip(&self.links).filter(|(_, link)| link.key.is_some()).map(|(event, _)| event).collect()
    }

    fn replay(&self, mut run: impl FnMut(Work<'_>) -> Result<(), Error>) -> Result<(), Error> {
        if self.links.iter().all(|link| link.key.is_some()) {
            return run(Work::Push(&self.events, 0..self.events.len()));
        }
        let in_step = self.events.pick(&self.in_step());
        run(Work::Push(&in_step, 0..in_step.len()))?;
        self.events.last_us().map_or(Ok(()), |last_us| run(Work::Advance(last_us)))
    }
}

#[inline]
fn raise_lead(leads: &mut SmallVec<[(u32, i64); 2]>, clock: &KeyClock, reference: &Reference) {
    let Some((source, offset_us)) = clock.offset(reference) else { return };
    match leads.iter_mut().find(|(known, _)| *known == source) {
        Some((_, lead_us)) => *lead_us = offset_us.max(*lead_us),
        None => leads.push((source, offset_us)),
    }
}
