//! Runs the lane that a section's keys share, and takes a key out of it.

use eddyline_engine::Error;

use super::engines::{Computed, Work};
use super::events::Events;
use super::key::Drive;
use super::lane::Lane;
use super::partition::{Context, Partition};

impl Partition {
    /// `routed` is the key and the place of each event that is in step. Those of a key that is detached on the way join
    /// `alone`.
    pub fn run_shared(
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

    /// Moves a key from the shared lane to one of its own, which must be run in this round. `is_sound` is false if the shared engine has failed.
    pub fn detach(&mut self, id: u32, is_sound: bool, cx: &mut Context<'_>) -> Result<(), Error> {
        let (key, section) = (&mut self.keys[id], &self.engines.section);
        let Some(shared) = self.shared.as_mut().filter(|_| key.lane.is_none()) else { return Ok(()) };
        let start = shared.start_of(key, section)?;
        if key.has_past {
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
}
