//! The rows that go out: put in the order that one engine would give them in, and numbered.

use std::collections::BTreeMap;
use std::sync::Arc;

use eddyline_types::data::{Layout, Stamp};
use eddyline_types::value::Value;
use eddyline_types::{Correction, Output};

use super::Map;
use super::ledger::{Entry, Fate, GroupId, Identity, Shape};

/// Where a row's entry is.
#[derive(Clone, Copy)]
pub struct Address {
    pub partition: usize,
    /// `None` for the lane that the keys share.
    pub lane: Option<u32>,
    pub position: u64,
}

pub struct Posted {
    pub table: usize,
    pub stamp: Stamp,
    pub values: Vec<Value>,
    pub correction: Option<Correction>,
    pub address: Option<Address>,
}

pub struct Outbox {
    pub output: Output,
    /// The rows so far, which is also the number of the last.
    pub rows: u64,
    /// The corrections among them, since the last report.
    pub corrections: u64,
    /// The rows whose entries are yet to be told their numbers.
    pub numbered: Vec<(Address, u64)>,
    /// Each with the step at which it goes out.
    posted: Vec<(Stamp, Posted)>,
    /// The last such step of each alert, since its rows must keep their order.
    alerts: Map<(usize, u64), Stamp>,
    /// While rules are rebuilt, a row takes the fate that the old rules' row in its slot had. Any other is muted, but for
    /// those of the `kept` tables: their queries have not changed, so receivers are owed every row.
    pub inherited: Option<Map<u64, Vec<Fate>>>,
    pub kept: Vec<usize>,
}

impl Outbox {
    pub fn new(layouts: Vec<Arc<Layout>>, rows: u64) -> Outbox {
        let (output, numbered, posted) = (Output::new(layouts), Vec::new(), Vec::new());
        Outbox {
            output,
            rows,
            corrections: 0,
            numbered,
            posted,
            alerts: Map::default(),
            inherited: None,
            kept: Vec::new(),
        }
    }

    /// For the outputs of all sections.
    pub fn of<'a>(shapes: impl Iterator<Item = &'a Shape>, rows: u64) -> Outbox {
        let layouts: BTreeMap<_, _> = shapes.map(|shape| (shape.table, shape.layout.clone())).collect();
        Outbox::new(layouts.into_values().collect(), rows)
    }

    /// `alert` is the row's group, if it is an alert's.
    pub fn post(&mut self, row: Posted, alert: Option<u64>) {
        if self.inherited.is_some() && !self.kept.contains(&row.table) {
            return;
        }
        let last = alert.map(|group| self.alerts.entry((row.table, group)).or_insert(row.stamp));
        let step = last.map_or(row.stamp, |last| {
            *last = row.stamp.max(*last);
            *last
        });
        self.posted.push((step, row));
    }

    /// Whether the old rules have had a row in an entry's slot.
    #[inline]
    pub fn inherits(&self, entry: &Entry) -> bool {
        self.inherited.as_ref().is_some_and(|it| it.get(&entry.slot()).is_some_and(|fates| !fates.is_empty()))
    }

    /// What becomes of an entry whose row has been posted.
    pub fn fate(&mut self, entry: &Entry, table: usize) -> Fate {
        let Some(inherited) = &mut self.inherited else { return Fate::Posted };
        inherited.get_mut(&entry.slot()).and_then(Vec::pop).unwrap_or(if self.kept.contains(&table) {
            Fate::Posted
        } else {
            Fate::Muted
        })
    }

    /// Takes over the rows that a rebuild has posted.
    pub fn adopt(&mut self, rebuild: Outbox) {
        self.posted.extend(rebuild.posted);
    }

    /// Adds the posted rows to the output, and numbers them.
    pub fn seal(&mut self) {
        self.alerts.clear();
        self.posted.sort_by_key(|(step, row)| (*step, row.table));
        for (_, Posted { table, stamp, values, correction, address }) in self.posted.drain(..) {
            self.output.push_row(table, stamp, values, correction);
            (self.rows, self.corrections) = (self.rows + 1, self.corrections + u64::from(correction.is_some()));
            self.numbered.extend(address.map(|address| (address, self.rows)));
        }
    }
}

/// Which of a section's alerts are firing.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Alerts {
    /// As receivers last heard.
    pub told: BTreeMap<GroupId, Firing>,
    /// Before the oldest entry of their ledger.
    pub at_start: BTreeMap<GroupId, (Value, Identity)>,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Firing {
    pub key: Value,
    /// The time of the row with which it began, and of the newest, which may be a reminder.
    pub since_us: i64,
    pub time_us: i64,
    pub values: Vec<Value>,
}

impl Alerts {
    /// Notes an entry that leaves the start of its ledger. One that is still held counts only once its row goes out.
    pub fn settle(&mut self, entry: Entry, key: &Value) {
        match entry.is_firing.filter(|_| !matches!(entry.fate, Fate::Moved | Fate::Held)) {
            Some(true) => drop(self.at_start.insert(entry.group_id(), (key.clone(), entry.identity))),
            Some(false) => drop(self.at_start.remove(&entry.group_id())),
            None => {}
        }
    }
}

impl Firing {
    pub fn new(key: Value, time_us: i64, values: Vec<Value>) -> Firing {
        Firing { key, since_us: time_us, time_us, values }
    }

    /// The row that ends it, when no rule does.
    pub fn resolution(self, shape: &Shape, time_us: i64) -> Posted {
        let (stamp, values) = (Stamp::deadline(time_us.max(self.time_us)), shape.with_alert(self.values, Some(false)));
        Posted { table: shape.table, stamp, values, correction: None, address: None }
    }
}
