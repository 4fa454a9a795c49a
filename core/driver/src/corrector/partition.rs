//! A section that has state, and its keys: which lane each event goes to, and the running of those lanes.

use eddyline_engine::section::{KeyReader, SavedState, Scope, Section};
use eddyline_engine::{Error, Strategy};
use eddyline_types::value::Value;

use super::engines::{Computed, Engines, Reset, Work};
use super::events::Events;
use super::key::{Drive, Key};
use super::keys::Keys;
use super::lane::{Bench, Lane};
use super::ledger::{Entry, Fate, Ledger, Shape};
use super::mailer::Mailer;
use super::outbox::{Address, Alerts, Outbox};
use super::reconcile::reconcile;
use super::reference::Reference;
use super::report::Trouble;
use super::shared::{History, Shared};
use super::tables::Tables;
use crate::arrivals::Retention;

/// What all sections have in common.
pub struct Context<'a> {
    pub reference: &'a Reference,
    pub tables: &'a Tables,
    pub retention: Retention,
    pub outbox: &'a mut Outbox,
    pub troubles: &'a mut Vec<Trouble>,
}

pub struct Partition {
    /// Its place among the partitions.
    pub place: usize,
    pub engines: Engines,
    pub shapes: Vec<Shape>,
    pub reader: KeyReader,
    pub keys: Keys,
    /// `None` if the section does not split by key. Its one key, null, then has a lane.
    pub shared: Option<Shared>,
    pub alerts: Alerts,
    pub lanes: LaneTotals,
    /// What the lanes had pending when the input ended, by query.
    pub pending: Vec<u64>,
    /// Keys that may have nothing left. They are removed once the round no longer refers to them.
    pub maybe_unused: Vec<u32>,
}

#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct LaneTotals {
    pub count: u64,
    pub bytes: u64,
    /// No lane starts after this.
    pub latest_start_us: Option<i64>,
}

impl Partition {
    /// With no keys and no lanes.
    pub fn bare(place: usize, section: &Section, strategy: Strategy) -> Partition {
        Partition {
            place,
            engines: Engines::new(section, strategy),
            shapes: Shape::of(section, strategy),
            reader: section.key_reader(),
            keys: Keys::default(),
            shared: None,
            alerts: Alerts::default(),
            lanes: LaneTotals::default(),
            pending: Vec::new(),
            maybe_unused: Vec::new(),
        }
    }

    /// Goes on from a state whose history is not known.
    pub fn new(
        place: usize,
        section: &Section,
        strategy: Strategy,
        state: SavedState,
        reference: &Reference,
    ) -> Result<Partition, Error> {
        let (mut partition, clock_us) = (Partition::bare(place, section, strategy), state.clock());
        if section.scope() == Scope::Keyed {
            let mut history = History::default();
            history.clock_us = clock_us;
            clock_us.into_iter().for_each(|clock_us| history.unlisted.raise(clock_us, reference));
            partition.keys.forgotten_us = clock_us;
            partition.shared = Some(Shared::new(&state, &state, history, &mut partition.engines)?);
        } else {
            let id = partition.keys.id(&Value::Null);
            clock_us.into_iter().for_each(|clock_us| partition.keys[id].raise(clock_us, reference));
            partition.give_lane(id, Lane::new(state));
            partition.keys.wake_at(id, Some(reference.elapsed_us));
        }
        Ok(partition)
    }

    pub fn give_lane(&mut self, id: u32, lane: Lane) {
        self.lanes.latest_start_us = self.lanes.latest_start_us.max(lane.start().clock());
        (self.lanes.count, self.lanes.bytes) = (self.lanes.count + 1, self.lanes.bytes + lane.bytes());
        let section = &self.engines.section;
        let has_groups = section.outputs().iter().any(|output| !output.group.is_empty());
        self.keys[id].clock.awaits_all = section.scope() == Scope::Whole && has_groups;
        self.keys[id].lane = Some(Box::new(lane));
    }

    /// Changes a key that has a lane, and keeps the totals true.
    pub fn with_lane<T>(&mut self, id: u32, change: impl FnOnce(&mut Partition) -> T) -> T {
        let before = self.keys[id].bytes();
        let (result, key) = (change(self), &self.keys[id]);
        self.lanes.bytes = self.lanes.bytes + key.bytes() - before;
        self.lanes.latest_start_us =
            self.lanes.latest_start_us.max(key.lane.as_ref().and_then(|it| it.start().clock()));
        result
    }

    /// Every key's history reaches back to this.
    pub fn safe_from_us(&self) -> Option<i64> {
        self.lanes
            .latest_start_us
            .max(self.keys.forgotten_us)
            .max(self.shared.as_ref().and_then(|shared| shared.base.engine.clock()))
    }

    /// How far back a key's history reaches, unless it is whole.
    pub fn floor_us(&self, value: &Value) -> Option<i64> {
        let base_us = self.shared.as_ref().and_then(|shared| shared.base.engine.clock());
        match self.keys.find(value) {
            Some(Key { lane: Some(lane), forgotten_us, .. }) => lane.start().clock().max(*forgotten_us),
            Some(key) => base_us.filter(|_| key.has_past).max(key.forgotten_us),
            None => self.keys.forgotten_us.map(|forgotten_us| base_us.map_or(forgotten_us, |it| it.max(forgotten_us))),
        }
    }

    /// Takes sorted events, each with its key if the section reads it, and marks those that are late.
    pub fn step(
        &mut self,
        events: &Events,
        values: &[Option<Value>],
        late: &mut [bool],
        drive: Drive,
        cx: &mut Context<'_>,
    ) -> Result<(), Error> {
        let mut window = self.shared.as_ref().map_or(0..0, |shared| shared.window(cx.reference));
        let (mut routed, mut leaving) = (Vec::with_capacity(values.len()), Vec::new());
        for (event, value) in values.iter().enumerate() {
            let Some(value) = value else { continue };
            let (id, time_us) = (self.keys.id(value), events.times()[event]);
            let key = &mut self.keys[id];
            late[event] |= key.observe(time_us, &events.notes[event], cx.reference, &self.shapes);
            if key.lane.is_none() && !Shared::admit(&mut window, time_us) {
                leaving.push(id);
            }
            routed.push((id, event as u32));
        }
        leaving.into_iter().try_for_each(|id| self.detach(id, true, cx))?;

        let mut alone: Vec<_> = routed.extract_if(.., |(id, _)| self.keys[*id].lane.is_some()).collect();
        self.run_shared(events, routed, &mut alone, drive, cx)?;
        alone.sort_unstable();
        let mut due = match drive {
            Drive::Events => Vec::new(),
            Drive::Clock => self.keys.take_due(cx.reference.elapsed_us),
            Drive::Whole | Drive::End => self.keys.ids(),
        };
        due.retain(|id| alone.binary_search_by_key(id, |(id, _)| *id).is_err());
        for run in alone.chunk_by(|a, b| a.0 == b.0) {
            let picked: Vec<u32> = run.iter().map(|&(_, event)| event).collect();
            self.attend(run[0].0, events.pick(&picked), drive, cx)?;
        }
        due.into_iter().try_for_each(|id| self.attend(id, Events::default(), drive, cx))
    }

    /// Moves a key from the shared lane to one of its own, which must be run in this round. `is_sound` is false if the shared engine has failed.
    pub fn detach(&mut self, id: u32, is_sound: bool, cx: &mut Context<'_>) -> Result<(), Error> {
        let (key, section) = (&mut self.keys[id], &self.engines.section);
        let Some(shared) = self.shared.as_mut().filter(|_| key.lane.is_none()) else { return Ok(()) };
        let mut start = SavedState::default();
        if key.has_past {
            start = section.save(&mut shared.base.engine, Some(&key.value))?;
            section.remove(&mut shared.base.engine, &key.value)?;
        }
        if is_sound && (key.has_past || key.last_event > 0) {
            section.remove(&mut shared.running.engine, &key.value)?;
        }
        let (events, doubted) = shared.extract(key);
        key.replay_first(events);
        // Rows that are still held from before the base keep positions that no entry has.
        let lane = Lane::in_doubt(start, doubted, shared.history.ledger.start);
        self.give_lane(id, lane);
        self.keys.wake_at(id, Some(cx.reference.elapsed_us));
        Ok(())
    }

    /// Runs a key's lane, if it has one, and sends its rows that are due.
    pub fn attend(&mut self, id: u32, arrived: Events, drive: Drive, cx: &mut Context<'_>) -> Result<(), Error> {
        if self.keys[id].lane.is_some() {
            self.with_lane(id, |partition| partition.run_lane(id, arrived, drive, cx))?;
        } else {
            self.mailer(id, drive, cx).release();
            self.maybe_unused.extend((self.keys[id].last_event == 0).then_some(id));
        }
        let wake_us = self.keys[id].next_wake_us(cx.reference);
        self.keys.wake_at(id, wake_us);
        Ok(())
    }

    fn run_lane(&mut self, id: u32, arrived: Events, drive: Drive, cx: &mut Context<'_>) -> Result<(), Error> {
        let (engines, most_bytes) = (&mut self.engines, cx.retention.bytes);
        let mut bench = Bench { engines, tables: cx.tables, most_bytes, rows: Vec::new(), resets: Vec::new() };
        self.keys[id].run(arrived, drive, cx.reference, &mut bench)?;
        let Bench { rows, resets, .. } = bench;
        let Some(lane) = &mut self.keys[id].lane else { return Ok(()) };
        let clock_us = if drive == Drive::End { i64::MAX } else { lane.clock_us.unwrap_or(i64::MIN) };
        let mut doubted = std::mem::take(&mut lane.doubted);
        if let Some(running) = lane.running.as_ref().filter(|_| drive == Drive::End) {
            let queries = running.engine.stats().queries;
            self.pending.resize(queries.len(), 0);
            self.pending.iter_mut().zip(queries).for_each(|(pending, query)| *pending += query.pending);
        }
        match drive {
            Drive::End => lane.close(&mut self.engines),
            _ if lane.running.is_some() && self.engines.is_overdrawn(cx.tables) => lane.park(&mut self.engines)?,
            _ => {}
        }
        let mut mailer = self.mailer(id, drive, cx);
        mailer.release_plain();
        reconcile(&mut mailer, rows, &mut doubted, clock_us);
        mailer.release();
        self.keys[id].lane.iter_mut().for_each(|lane| lane.doubted = std::mem::take(&mut doubted));
        if !resets.is_empty() {
            self.shared.iter_mut().for_each(|shared| shared.history.failures = 0);
            self.report(resets, Some(id), cx);
        }
        Ok(())
    }

    #[inline]
    pub fn mailer<'a>(&'a mut self, id: u32, drive: Drive, cx: &'a mut Context<'_>) -> Mailer<'a> {
        let key = &mut self.keys[id];
        let now_us = if drive == Drive::End { i64::MAX } else { key.read(cx.reference).now_us };
        let (lane, ledger): (_, &mut Ledger) = match (&mut key.lane, &mut self.shared) {
            (Some(lane), _) => (Some(id), &mut lane.ledger),
            (None, Some(shared)) => (None, &mut shared.history.ledger),
            (None, None) => unreachable!("the key of a section that does not split has a lane"),
        };
        let (shapes, alerts, outbox) = (&self.shapes, &mut self.alerts, &mut *cx.outbox);
        let (key, delivery, partition) = (&key.value, &mut key.delivery, self.place);
        Mailer { key, delivery, ledger, shapes, alerts, outbox, partition, lane, now_us }
    }

    /// `routed` is the key and the place of each event that is in step. Those of a key that is detached on the way join
    /// `alone`.
    fn run_shared(
        &mut self,
        events: &Events,
        mut routed: Vec<(u32, u32)>,
        alone: &mut Vec<(u32, u32)>,
        drive: Drive,
        cx: &mut Context<'_>,
    ) -> Result<(), Error> {
        let touched: Vec<u32> =
            routed.iter().map(|&(id, _)| id).filter(|&id| !self.keys[id].delivery.held.is_empty()).collect();
        touched.iter().for_each(|&id| self.mailer(id, Drive::Clock, cx).release_plain());
        let mut done = 0;
        while let Some(shared) = self.shared.as_mut().filter(|_| done < routed.len()) {
            let (ids, picked): (Vec<u32>, Vec<u32>) =
                routed[done..].iter().take(shared.room(cx.retention.bytes)).copied().unzip();
            let some = (picked.len() < events.len()).then(|| events.pick(&picked));
            let some = some.as_ref().unwrap_or(events);
            match self.try_shared(Work::Push(some, 0..some.len()), &ids, drive, cx)? {
                None => done += ids.len(),
                Some(left) => alone.extend(routed.extract_if(done.., |(id, _)| *id == left)),
            }
        }
        if let Some(shared) = self.shared.as_mut().filter(|_| drive != Drive::Events) {
            shared.scan(&self.keys, cx.reference);
            let end_us = cx.reference.newest_us.filter(|_| drive == Drive::End);
            let target_us = end_us.or(shared.target_us(cx.reference));
            shared.history.clock_us = shared.history.clock_us.max(target_us);
            let deadline_us = shared.running.engine.next_deadline();
            if let Some(target_us) =
                target_us.filter(|&to_us| end_us.is_some() || deadline_us.is_some_and(|us| us <= to_us))
            {
                while self.try_shared(Work::Advance(target_us), &[], drive, cx)?.is_some() {}
            }
            while drive == Drive::End && self.try_shared(Work::Finish, &[], drive, cx)?.is_some() {}
        }
        let touched: Vec<u32> = touched.into_iter().filter(|&id| self.keys[id].lane.is_none()).collect();
        touched.into_iter().try_for_each(|id| self.attend(id, Events::default(), drive, cx))
    }

    /// Gives the shared engine some work, whose events have these keys. If that passes a limit and one key is suspected,
    /// the key is detached and given, and the work is still to do.
    fn try_shared(
        &mut self,
        work: Work<'_>,
        ids: &[u32],
        drive: Drive,
        cx: &mut Context<'_>,
    ) -> Result<Option<u32>, Error> {
        let Some(shared) = &mut self.shared else { return Ok(None) };
        let (mut rows, clock_us) = (Vec::new(), shared.running.engine.clock());
        match self.engines.run(&mut shared.running, work.clone(), cx.tables, Some(&mut rows)) {
            Err(Error::Limit { limit, .. }) => return self.confine_shared(work, (ids, clock_us), &limit, drive, cx),
            other => other?,
        }
        if let Work::Push(events, range) = work {
            shared.log(events, range, (ids, rows.len()), &mut self.keys, cx.reference);
        }
        self.add_shared_rows(rows, drive, cx);
        Ok(None)
    }

    pub fn add_shared_rows(&mut self, rows: Vec<Computed>, drive: Drive, cx: &mut Context<'_>) {
        for row in rows {
            let (id, entry) = (self.keys.id(&row.key), self.shapes[row.output].entry(&row));
            self.mailer(id, drive, cx).add(row, entry);
            let key = &mut self.keys[id];
            self.shared.iter_mut().for_each(|shared| shared.link_row(id, key));
            if !key.delivery.held.is_empty() {
                self.keys.wake_at(id, Some(cx.reference.elapsed_us));
            }
        }
    }

    /// Says that queries have started afresh, for one key or for all that share a lane, and resolves their alerts.
    pub fn report(&mut self, resets: Vec<Reset>, id: Option<u32>, cx: &mut Context<'_>) {
        let key = id.map(|id| self.keys[id].value.clone());
        let mut last: Vec<&Reset> = Vec::new();
        for reset in resets.iter().rev() {
            last.extend(last.iter().all(|known| known.query != reset.query).then_some(reset));
        }
        for reset in last {
            let is_reset = |value: &Value| match &key {
                Some(key) => key == value,
                None => self.keys.find(value).is_none_or(|key| key.lane.is_none()),
            };
            let is_in_query = |output: u32| self.shapes[output as usize].query == reset.query;
            self.alerts.at_start.retain(|(output, _), (value, _)| !(is_in_query(*output) && is_reset(value)));
            let ended = self.alerts.told.extract_if(.., |(output, _), firing| {
                is_in_query(*output) && firing.time_us < reset.time_us && is_reset(&firing.key)
            });
            for ((output, group), firing) in ended {
                cx.outbox.post(firing.resolution(&self.shapes[output as usize], reset.time_us), Some(group));
            }
            let key = key.as_ref().filter(|_| self.shared.is_some()).map(Value::to_string);
            let (query, limit, message) = (reset.query.to_string(), reset.limit.clone(), reset.message.clone());
            cx.troubles.push(Trouble { query, key, limit, message });
        }
    }

    pub fn note_number(&mut self, Address { lane, position, .. }: Address, number: u64) {
        let ledger = match lane {
            Some(id) => self.keys.get_mut(id).and_then(|key| key.lane.as_mut()).map(|lane| &mut lane.ledger),
            None => self.shared.as_mut().map(|shared| &mut shared.history.ledger),
        };
        if let Some(entry) = ledger.and_then(|ledger| ledger.get_mut(position)) {
            entry.fate = Fate::Sent(number);
        }
    }

    /// Puts every key's clock forward to a time.
    pub fn raise(&mut self, time_us: i64, reference: &Reference) {
        self.keys.iter_mut().for_each(|key| key.raise(time_us, reference));
        if let Some(Shared { history, .. }) = &mut self.shared {
            history.unlisted.raise(time_us, reference);
            history.clock_us = history.clock_us.max(Some(time_us));
        }
    }

    /// How long it is until something is due, in real time.
    pub fn wait_us(&mut self, reference: &Reference) -> Option<i64> {
        let wake_us = self.keys.first_wake_us().map(|wake_us| wake_us - reference.elapsed_us);
        wake_us.into_iter().chain(self.shared.as_ref().and_then(|shared| shared.wait_us(reference))).min()
    }

    /// All the entries, in no order.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        let lanes = self.keys.iter().filter_map(|(_, key)| key.lane.as_ref());
        let shared = self.shared.iter().flat_map(|shared| &shared.history.ledger.entries);
        lanes.flat_map(|lane| lane.ledger.entries.iter().chain(&lane.doubted)).chain(shared)
    }

    /// Each event in the history, as its run and its place there, in no order.
    pub fn events(&self) -> impl Iterator<Item = (&Events, usize)> {
        let runs =
            self.keys.iter().flat_map(|(_, key)| key.lane.iter().flat_map(|lane| lane.events()).chain(key.waiting()));
        let segments = self.shared.iter().flat_map(|shared| &shared.history.segments);
        let members = segments.flat_map(|it| it.members().into_iter().map(|event| (&it.events, event as usize)));
        runs.flat_map(|events| (0..events.len()).map(move |event| (events, event))).chain(members)
    }
}
