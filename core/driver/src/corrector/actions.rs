//! The silences and acknowledgements that are in force.
//!
//! A silence works as a blind spot does: a `firing` row is [held](super::mailer::Held) until the silence ends, and if
//! its alert resolves before that, neither row is sent. Its length is counted in elapsed time, so it is the same for
//! a key whose clock is wrong.

use std::collections::BTreeMap;

use eddyline_lang::plan::{ACTION, StreamKind};
use eddyline_types::Batch;
use eddyline_types::value::Value;
use serde::{Deserialize, Serialize};

use super::Corrector;
use super::ledger::Shape;
use super::partition::Partition;
use crate::action::{Action, ActionKind};

#[derive(Default, Serialize, Deserialize)]
pub struct Actions {
    pub silences: Vec<InForce>,
    /// By [group](super::ledger::Entry::group), each with the time at which its alert fired.
    acknowledgements: BTreeMap<u64, (i64, InForce)>,
    /// When the first of all these ends.
    pub first_end_us: Option<i64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct InForce {
    pub action: Action,
    /// In elapsed time.
    end_us: Option<i64>,
}

impl Actions {
    /// The one that covers an alert. `key` is its section's, and `values` are its row's.
    pub fn silence(&self, shape: &Shape, key: &Value, values: &[Value]) -> Option<&Action> {
        if self.silences.is_empty() {
            return None;
        }
        let name = shape.alert_name(key, values);
        self.silences.iter().map(|it| &it.action).find(|action| name.is_in(&action.selector))
    }

    /// A later episode of the same alert is not acknowledged.
    pub fn acknowledgement(&self, group: u64, since_us: i64) -> Option<&Action> {
        self.acknowledgements.get(&group).filter(|(fired_us, _)| since_us <= *fired_us).map(|(_, it)| &it.action)
    }

    fn find_first_end(&mut self) {
        let all = self.silences.iter().chain(self.acknowledgements.values().map(|(_, it)| it));
        self.first_end_us = all.filter_map(|it| it.end_us).min();
    }
}

impl Corrector {
    pub(super) fn act(&mut self, action: Action) {
        let (actions, selector) = (&mut self.common.actions, &action.selector);
        let end_us = action.lasts_us.map(|lasts_us| self.common.reference.elapsed_us.saturating_add(lasts_us));
        let in_force = InForce { action: action.clone(), end_us };
        // Only alerts that are still firing keep theirs, which bounds the acknowledgements.
        let mut earlier = std::mem::take(&mut actions.acknowledgements);
        for alert in self.partitions.iter().flat_map(Partition::firing) {
            let acknowledgement = match action.kind {
                ActionKind::Acknowledge if alert.name().is_in(selector) => Some((alert.since_us, in_force.clone())),
                ActionKind::Cancel if alert.name().is_in(selector) => None,
                _ => earlier.remove(&alert.group),
            };
            actions.acknowledgements.extend(acknowledgement.map(|it| (alert.group, it)));
        }
        match action.kind {
            ActionKind::Acknowledge => {}
            ActionKind::Silence => {
                actions.silences.retain(|it| it.action.selector != *selector);
                actions.silences.push(in_force);
            }
            ActionKind::Cancel => actions.silences.retain(|it| !selector.cancels(&it.action.selector)),
        }
        self.apply_actions();
    }

    /// Drops the actions whose time is over.
    #[inline]
    pub(super) fn end_actions(&mut self) {
        let (actions, now_us) = (&mut self.common.actions, self.common.reference.elapsed_us);
        if actions.first_end_us.is_some_and(|end_us| end_us <= now_us) {
            let lasts = |it: &InForce| it.end_us.is_none_or(|end_us| now_us < end_us);
            actions.silences.retain(lasts);
            actions.acknowledgements.retain(|_, (_, it)| lasts(it));
            self.apply_actions();
        }
    }

    /// Brings the held rows in line with the silences. Those that are let go leave with the next step.
    fn apply_actions(&mut self) {
        self.common.actions.find_first_end();
        for Partition { keys, shapes, shared, .. } in &mut self.partitions {
            let holding = keys.iter().filter(|(_, key)| !key.delivery.held.is_empty());
            for id in holding.map(|(id, _)| id).collect::<Vec<_>>() {
                let key = &mut keys[id];
                let value = if shared.is_some() { &key.value } else { &Value::Null };
                key.delivery.apply_silences(&self.common.actions, shapes, value);
                keys.wake_at(id, Some(self.common.reference.elapsed_us));
            }
        }
    }

    /// Rules that do not read actions are not given them, so that they count as no events and move no clock.
    pub(super) fn events_for_rules(&self, events: &Batch) -> Batch {
        let is_action = |event: &usize| events.stream(*event) == ACTION;
        if !(0..events.len()).any(|event| is_action(&event))
            || self.rules.plan().stream(ACTION, StreamKind::Input).is_some()
        {
            return events.clone();
        }
        let mut others = Batch::new();
        (0..events.len()).filter(|event| !is_action(event)).for_each(|event| others.append(events, event..event + 1));
        others
    }
}
