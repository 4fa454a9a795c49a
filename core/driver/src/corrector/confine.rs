//! What happens when the engine that keys share passes a limit.
//!
//! As a rule one key is the cause. The key with the most events is detached, the engine is made again without it, and
//! the key then passes the limit alone. If that does not help, the query starts afresh for every key in the engine.

use std::collections::BTreeMap;

use eddyline_engine::Error;
use eddyline_types::value::Value;

use super::engines::{Reset, Work};
use super::key::Drive;
use super::partition::{Context, Partition};
use super::report::Trouble;

/// The keys that are detached on suspicion before the query itself is blamed.
const MOST_SUSPECTS: u32 = 3;

impl Partition {
    /// `ids` are the keys of the work's events, and `clock_us` is where the engine stood before it. Gives the key that
    /// has been detached, if the work is still to do.
    pub fn confine_shared(
        &mut self,
        work: Work<'_>,
        (ids, clock_us): (&[u32], Option<i64>),
        limit: &str,
        drive: Drive,
        cx: &mut Context<'_>,
    ) -> Result<Option<u32>, Error> {
        let suspect = self.heaviest(ids).filter(|_| limit != "keys");
        let suspect = suspect.filter(|_| self.shared.as_ref().is_some_and(|it| it.history.failures < MOST_SUSPECTS));
        // The suspect's entries must have their numbers before they move.
        self.number_posted(cx);
        suspect.into_iter().try_for_each(|id| self.detach(id, false, cx))?;
        let Some(shared) = &mut self.shared else { return Ok(None) };
        shared.rebuild(clock_us, &self.engines, cx.tables)?;
        if suspect.is_some() {
            shared.history.failures += 1;
            return Ok(suspect);
        }

        let (mut rows, mut resets, is_over) = (Vec::new(), Vec::new(), matches!(work, Work::Finish));
        self.engines.run_confined(&mut shared.running, work.clone(), cx.tables, (&mut rows, &mut resets))?;
        if let Work::Push(events, range) = work {
            shared.log(events, range, (ids, rows.len()), &mut self.keys, cx.reference);
        }
        shared.history.failures = 0;
        self.add_shared_rows(rows, drive, cx);
        // No replay could repeat this.
        if !is_over {
            self.restart_history()?;
        }
        self.report(resets, None, cx);
        Ok(None)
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

    /// Lets the shared lane's history start at its present state.
    pub fn restart_history(&mut self) -> Result<(), Error> {
        let Some(shared) = &mut self.shared else { return Ok(()) };
        for segment in shared.restart(&self.engines)? {
            self.keys.forgotten_us = self.keys.forgotten_us.max(segment.events.last_us());
            for id in segment.links.iter().filter_map(|link| link.key) {
                self.keys[id].leave_history();
                self.maybe_unused.push(id);
            }
        }
        self.settle_shared_rows(u64::MAX);
        Ok(())
    }

    /// Of these keys, or else of all in the shared lane, the one with the most events.
    fn heaviest(&self, ids: &[u32]) -> Option<u32> {
        let (shared, mut counts) = (self.shared.as_ref()?, BTreeMap::new());
        ids.iter().for_each(|&id| *counts.entry(id).or_insert(0) += 1);
        if ids.is_empty() {
            counts.extend(self.keys.iter().filter(|(_, key)| key.lane.is_none()).map(|(id, _)| (id, 0)));
        }
        counts.into_iter().max_by_key(|&(id, count)| count + shared.events_of(&self.keys[id]).count()).map(|(id, _)| id)
    }

    /// Seals the outbox in the middle of a round. The numbers of other partitions' rows are left for the caller.
    fn number_posted(&mut self, cx: &mut Context<'_>) {
        cx.outbox.seal();
        let place = self.place;
        for (address, number) in cx.outbox.numbered.extract_if(.., |(address, _)| address.partition == place) {
            self.note_number(address, number);
        }
    }
}
