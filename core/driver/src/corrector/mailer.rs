//! How one key's rows go out: at once, or when the key's own clock has reached them.

use eddyline_types::Correction;
use eddyline_types::data::Stamp;
use eddyline_types::value::Value;
use serde::{Deserialize, Serialize};

use super::actions::Actions;
use super::engines::Computed;
use super::key_clock::BlindSpot;
use super::ledger::{Entry, Fate, GroupId, Ledger, Shape};
use super::outbox::{Address, Alerts, Firing, Outbox, Posted};

const MOST_BLIND_SPOTS: usize = 8;

/// When a row is due that a silence holds back. Only the end of the input takes a clock this far.
pub const SILENCED_US: i64 = i64::MAX - 1;

/// A row that an engine has given before its key's clock has reached it, or that follows such a row of its alert.
#[derive(Clone, Serialize, Deserialize)]
pub struct Held {
    pub row: Computed,
    /// That of its entry.
    pub position: u64,
    pub due_us: i64,
    pub is_late: bool,
    pub alert: Option<GroupId>,
}

/// What a key knows of its rows, beside their ledger.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Delivery {
    /// In the order of their entries.
    pub held: Vec<Held>,
    /// A new row before this time was missed when it was due.
    pub missed_until_us: Option<i64>,
    /// The time of the newest row that has gone out.
    pub told_us: Option<i64>,
    /// The last few, since each of its senders has its own.
    pub blind_spots: Vec<BlindSpot>,
}

impl Delivery {
    /// An alert that the clock fires in a blind spot waits for as long as nobody was listening. If it resolves in that
    /// time, it was never more than the outage.
    fn due_us(&self, stamp: Stamp, is_firing: Option<bool>) -> i64 {
        if stamp.event_number().is_some() {
            return i64::MIN;
        }
        let covers =
            |spot: &&BlindSpot| is_firing == Some(true) && spot.from_us < stamp.time && stamp.time <= spot.until_us;
        stamp.time + self.blind_spots.iter().filter(covers).map(|spot| spot.unheard_us).max().unwrap_or(0)
    }

    pub fn note_blind_spot(&mut self, mut spot: BlindSpot, shapes: &[Shape]) {
        let overlaps = |other: &mut BlindSpot| other.from_us < spot.until_us && spot.from_us < other.until_us;
        for other in self.blind_spots.extract_if(.., overlaps).collect::<Vec<_>>() {
            (spot.from_us, spot.until_us) = (spot.from_us.min(other.from_us), spot.until_us.max(other.until_us));
            spot.unheard_us = spot.unheard_us.max(other.unheard_us);
        }
        self.blind_spots.drain(..self.blind_spots.len().saturating_sub(MOST_BLIND_SPOTS - 1));
        self.blind_spots.push(spot);
        for place in 0..self.held.len() {
            let Held { row, due_us, .. } = &self.held[place];
            if *due_us != SILENCED_US {
                self.held[place].due_us = self.due_us(row.stamp, shapes[row.output].entry(row).is_firing);
            }
        }
    }

    /// Works out again when the held rows are due, once the silences have changed.
    pub fn apply_silences(&mut self, actions: &Actions, shapes: &[Shape], key: &Value) {
        for place in 0..self.held.len() {
            let row = &self.held[place].row;
            let shape = &shapes[row.output];
            self.held[place].due_us = self.due_under(actions, (shape, key), row, shape.entry(row).is_firing);
        }
    }

    #[inline]
    fn due_under(
        &self,
        actions: &Actions,
        (shape, key): (&Shape, &Value),
        row: &Computed,
        is_firing: Option<bool>,
    ) -> i64 {
        let is_silenced = is_firing == Some(true) && actions.silence(shape, key, &row.values).is_some();
        if is_silenced { SILENCED_US } else { self.due_us(row.stamp, is_firing) }
    }
}

pub struct Mailer<'a> {
    pub key: &'a Value,
    pub delivery: &'a mut Delivery,
    pub ledger: &'a mut Ledger,
    pub shapes: &'a [Shape],
    pub alerts: &'a mut Alerts,
    pub actions: &'a Actions,
    pub outbox: &'a mut Outbox,
    pub partition: usize,
    pub lane: Option<u32>,
    /// The reading of the key's clock.
    pub now_us: i64,
}

impl Mailer<'_> {
    /// Takes a row that receivers have not had in any form. Held rows that are due must have been released.
    pub fn add(&mut self, row: Computed, entry: Entry) -> u64 {
        let due_us = self.delivery.due_under(self.actions, (&self.shapes[row.output], self.key), &row, entry.is_firing);
        let is_late = Some(row.stamp.time) < self.delivery.missed_until_us;
        let (alert, is_firing) = (entry.is_firing.map(|_| entry.group_id()), entry.is_firing);
        let was_sent = self.outbox.inherits(&entry);
        let position = self.ledger.push(entry);
        if was_sent {
            alert.into_iter().for_each(|alert| self.release_alert(alert));
            self.send(row, position, None);
            return position;
        }
        let before = alert.and_then(|_| self.delivery.held.iter().rposition(|held| held.alert == alert));
        if let Some(before) = before.filter(|_| is_firing == Some(false)) {
            let firing = &self.delivery.held[before];
            if firing.due_us > firing.row.stamp.time && row.stamp.time <= firing.due_us {
                let firing = self.delivery.held.remove(before);
                [firing.position, position].into_iter().for_each(|position| self.set_fate(position, Fate::Muted));
                return position;
            }
        }
        if before.is_some() || due_us > self.now_us {
            self.delivery.held.push(Held { row, position, due_us, is_late, alert });
        } else {
            self.send(row, position, is_late.then_some(Correction::Late));
        }
        position
    }

    /// Sends the held rows that are due. An alert that waits out a blind spot stays until [`Mailer::release`], since
    /// rows that are yet to be added may resolve it.
    pub fn release_plain(&mut self) {
        let now_us = self.now_us;
        self.release_if(|held| held.due_us <= now_us.min(held.row.stamp.time));
    }

    pub fn release(&mut self) {
        let now_us = self.now_us;
        self.release_if(|held| held.due_us <= now_us);
    }

    pub fn release_alert(&mut self, alert: GroupId) {
        self.release_if(|held| held.alert == Some(alert));
    }

    #[inline]
    pub fn release_if(&mut self, is_due: impl Fn(&Held) -> bool) {
        if !self.delivery.held.iter().any(&is_due) {
            return;
        }
        let mut blocked = std::collections::BTreeSet::new();
        for held in std::mem::take(&mut self.delivery.held) {
            if is_due(&held) && held.alert.is_none_or(|alert| !blocked.contains(&alert)) {
                self.send(held.row, held.position, held.is_late.then_some(Correction::Late));
            } else {
                blocked.extend(held.alert);
                self.delivery.held.push(held);
            }
        }
    }

    fn set_fate(&mut self, position: u64, fate: Fate) {
        self.ledger.get_mut(position).into_iter().for_each(|entry| entry.fate = fate);
    }

    /// Sends a row, whose entry may have left the history.
    pub fn send(&mut self, mut row: Computed, position: u64, correction: Option<Correction>) {
        let shape = &self.shapes[row.output];
        let mut gone = None;
        let entry = match self.ledger.get_mut(position) {
            Some(entry) => entry,
            None => gone.insert(shape.entry(&row)),
        };
        entry.fate = self.outbox.fate(entry, shape.table);
        let is_posted = entry.fate == Fate::Posted;
        let alert = entry.is_firing.map(|is_firing| (entry.group_id(), is_firing));
        gone.into_iter().for_each(|entry| self.alerts.settle(entry, self.key));
        let address = Some(Address { partition: self.partition, lane: self.lane, position });
        row.values.truncate(shape.width());
        let row = Posted { table: shape.table, stamp: row.stamp, values: row.values, correction, address };
        if is_posted { self.post(row, alert) } else { self.note_told(&row, alert) }
    }

    /// `alert` is the row's group and the state that it tells, if it is an alert's.
    pub fn post(&mut self, row: Posted, alert: Option<(GroupId, bool)>) {
        self.note_told(&row, alert);
        self.outbox.post(row, alert.map(|((_, group), _)| group));
    }

    fn note_told(&mut self, row: &Posted, alert: Option<(GroupId, bool)>) {
        self.delivery.told_us = self.delivery.told_us.max(Some(row.stamp.time));
        let firing = || Firing::new(self.key.clone(), row.stamp.time, row.values.clone());
        match alert {
            Some((group, true)) if row.address.is_none() => _ = self.alerts.told.entry(group).or_insert_with(firing),
            Some((group, true)) => _ = self.alerts.told.insert(group, firing()),
            Some((group, false)) => _ = self.alerts.told.remove(&group),
            None => {}
        }
    }
}
