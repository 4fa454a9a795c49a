//! Lists the alerts of a run as they stand. It changes nothing, so a journal needs no entry for it.

use std::collections::BTreeMap;

use eddyline_engine::Error;
use eddyline_engine::section::Hold;
use eddyline_types::data::Stamp;
use eddyline_types::typed_key::key_text;
use eddyline_types::{Output, Text, Value};
use serde::{Deserialize, Serialize};

use super::Corrector;
use super::ledger::Shape;
use super::mailer::{Held, SILENCED_US};
use super::partition::Partition;
use super::reference::Reference;
use crate::action::{Action, Selector};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AlertQuestion {
    pub selector: Selector,
    /// How many firing alerts to list at most, and how many pending ones. The oldest come first.
    pub most: usize,
}

impl AlertQuestion {
    pub fn all(selector: Selector) -> AlertQuestion {
        // The guest's `usize` has 32 bits.
        AlertQuestion { selector, most: u32::MAX as usize }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AlertList {
    pub firing: Vec<FiringAlert>,
    pub pending: Vec<PendingAlert>,
    /// For each output query with an alert, how many are selected, listed or not.
    pub counts: Vec<AlertCount>,
    /// All that are in force.
    pub silences: Vec<Action>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FiringAlert {
    pub stream: Text,
    pub query: Text,
    pub key: String,
    pub since_us: i64,
    /// Where its key's clock stands, if its rules split by key.
    pub clock_us: Option<i64>,
    /// The fields of its newest `firing` row, and those of them that depend only on its key.
    pub values: Vec<(Text, Value)>,
    pub key_fields: Vec<(Text, Value)>,
    /// Whether that row has gone out. A silence may hold it back.
    pub is_sent: bool,
    pub acknowledgement: Option<Action>,
    pub silence: Option<Action>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingAlert {
    pub stream: Text,
    pub query: Text,
    pub key: String,
    pub since_us: i64,
    pub due_us: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AlertCount {
    pub stream: Text,
    pub query: Text,
    pub firing: u64,
    pub pending: u64,
}

/// The values by which a person may name an alert.
pub struct AlertName<'a> {
    pub stream: &'a str,
    pub key: Vec<Value>,
    /// Those that its rows print, such as a sensor's name that is cut from the topic.
    pub identity: Vec<Value>,
}

impl AlertName<'_> {
    pub fn is_in(&self, selector: &Selector) -> bool {
        selector.has_stream(self.stream) && selector.has_key(&[&self.key, &self.identity])
    }
}

/// An alert that is firing, where its partition keeps it.
pub struct FiringEntry<'a> {
    partition: &'a Partition,
    shape: &'a Shape,
    pub group: u64,
    key: &'a Value,
    pub since_us: i64,
    values: &'a [Value],
    is_sent: bool,
}

impl FiringEntry<'_> {
    pub fn name(&self) -> AlertName<'_> {
        self.shape.alert_name(self.key, self.values)
    }

    fn clock_us(&self, reference: &Reference) -> Option<i64> {
        let key = self.partition.keys.find(self.key).filter(|_| self.partition.shared.is_some())?;
        // Reading a clock fills its cache, which is saved state.
        key.clock.clone().read(reference).map(|reading| reading.now_us)
    }

    fn fields(&self) -> Vec<(Text, Value)> {
        let mut output = Output::new([self.shape.layout.clone()]);
        output.push_row(0, Stamp::deadline(self.since_us), self.values.iter().cloned(), None);
        output.rows().flat_map(|row| row.fields()).collect()
    }
}

impl Corrector {
    /// It costs a pass over the keys.
    pub fn alerts(&self, AlertQuestion { selector, most }: &AlertQuestion) -> Result<AlertList, Error> {
        let (mut firing, mut pending) = (Vec::new(), Vec::new());
        for partition in &self.partitions {
            firing
                .extend(partition.firing().filter(|it| *selector == Selector::default() || it.name().is_in(selector)));
            let holds = partition.holds()?.into_iter().map(|hold| (&partition.shapes[hold.output], hold));
            pending.extend(
                holds.filter(|(shape, hold)| {
                    selector.has_stream(&shape.layout.stream) && selector.has_key(&[&hold.group])
                }),
            );
        }
        let shapes = self.partitions.iter().flat_map(|it| &it.shapes).filter(|shape| shape.layout.alert.is_some());
        let mut counts: BTreeMap<usize, AlertCount> = shapes
            .map(|it| {
                (
                    it.table,
                    AlertCount { stream: it.layout.stream.clone(), query: it.query.clone(), firing: 0, pending: 0 },
                )
            })
            .collect();
        firing.iter().for_each(|alert| _ = counts.entry(alert.shape.table).and_modify(|it| it.firing += 1));
        pending.iter().for_each(|(shape, _)| _ = counts.entry(shape.table).and_modify(|it| it.pending += 1));
        keep_first(&mut firing, *most, |a, b| (a.since_us, a.key, a.group).cmp(&(b.since_us, b.key, b.group)));
        keep_first(&mut pending, *most, |(a, x), (b, y)| {
            (x.since_us, &x.group, a.table).cmp(&(y.since_us, &y.group, b.table))
        });

        let actions = &self.common.actions;
        let describe_firing = |alert: &FiringEntry<'_>| FiringAlert {
            stream: alert.shape.layout.stream.clone(),
            query: alert.shape.query.clone(),
            key: key_text(&alert.name().key),
            since_us: alert.since_us,
            clock_us: alert.clock_us(&self.common.reference),
            values: alert.fields(),
            key_fields: alert.shape.identity_fields(alert.values),
            is_sent: alert.is_sent,
            acknowledgement: actions.acknowledgement(alert.group, alert.since_us).cloned(),
            silence: actions.silence(alert.shape, alert.key, alert.values).cloned(),
        };
        let describe_pending = |(shape, hold): &(&Shape, Hold)| PendingAlert {
            stream: shape.layout.stream.clone(),
            query: shape.query.clone(),
            key: key_text(&hold.group),
            since_us: hold.since_us,
            due_us: hold.due_us,
        };
        Ok(AlertList {
            firing: firing.iter().map(describe_firing).collect(),
            pending: pending.iter().map(describe_pending).collect(),
            counts: counts.into_values().collect(),
            silences: actions.silences.iter().map(|it| it.action.clone()).collect(),
        })
    }
}

/// Leaves the least `most`, in order, and does not sort the rest.
pub fn keep_first<T>(items: &mut Vec<T>, most: usize, order: impl Fn(&T, &T) -> std::cmp::Ordering) {
    if most < items.len() {
        items.select_nth_unstable_by(most, &order);
        items.truncate(most);
    }
    items.sort_unstable_by(order);
}

impl Partition {
    /// Those that receivers have been told of, and those that a silence holds back.
    pub fn firing(&self) -> impl Iterator<Item = FiringEntry<'_>> {
        let told = self.alerts.told.iter().map(|(&(output, group), it)| {
            let shape = &self.shapes[output as usize];
            FiringEntry {
                partition: self,
                shape,
                group,
                key: &it.key,
                since_us: it.since_us,
                values: &it.values,
                is_sent: true,
            }
        });
        let silenced = self.held().filter(|(_, held)| held.due_us == SILENCED_US).filter_map(|(key, held)| {
            let (_, group) = held.alert.filter(|alert| !self.alerts.told.contains_key(alert))?;
            let (shape, since_us) = (&self.shapes[held.row.output], held.row.stamp.time);
            Some(FiringEntry { partition: self, shape, group, key, since_us, values: &held.row.values, is_sent: false })
        });
        told.chain(silenced)
    }

    /// The last held row of each alert, with its section's key.
    fn held(&self) -> impl Iterator<Item = (&Value, &Held)> {
        let mut last = BTreeMap::new();
        for (_, key) in self.keys.iter().filter(|(_, key)| !key.delivery.held.is_empty()) {
            let value = if self.shared.is_some() { &key.value } else { &Value::Null };
            last.extend(key.delivery.held.iter().filter_map(|held| Some((held.alert?, (value, held)))));
        }
        last.into_values()
    }

    /// The holds in its engines, and those that an engine has completed before their key's clock has got there.
    fn holds(&self) -> Result<Vec<Hold>, Error> {
        if self.shapes.iter().all(|shape| shape.layout.alert.is_none()) {
            return Ok(Vec::new());
        }
        let section = &self.engines.section;
        let mut holds = self.shared.as_ref().map_or(Vec::new(), |shared| section.holds(&shared.running.engine));
        let lanes = self.keys.iter().filter_map(|(_, key)| key.lane.as_ref());
        for lane in lanes.filter(|lane| lane.deadline_us.is_some() && !lane.has_no_holds.get()) {
            let before = holds.len();
            match (&lane.running, lane.parked()) {
                (Some(running), _) => holds.extend(section.holds(&running.engine)),
                (None, Some(state)) => holds.extend(section.saved_holds(state)?),
                (None, None) => {}
            }
            lane.has_no_holds.set(holds.len() == before);
        }
        for (key, Held { row, due_us, is_firing, .. }) in self.held().filter(|(_, held)| held.due_us != SILENCED_US) {
            let shape = &self.shapes[row.output];
            if *is_firing == Some(true) {
                let (group, since_us) = (shape.alert_name(key, &row.values).key, row.stamp.time);
                let since_us = since_us - section.hold_us(row.output);
                holds.push(Hold { output: row.output, group, since_us, due_us: row.stamp.time.max(*due_us) });
            }
        }
        Ok(holds)
    }
}
