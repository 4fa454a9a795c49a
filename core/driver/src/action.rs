//! What a person does about alerts. An action reaches a run as an event on the stream `_action`, so it is journalled,
//! recorded and read by rules as any event is.

use std::borrow::Cow;
use std::collections::BTreeMap;

use eddyline_formats::Part;
use eddyline_lang::plan::{ACTION, ACTION_FIELDS};
use eddyline_types::names::same;
use eddyline_types::time::Zone;
use eddyline_types::typed_key::TypedKey;
use eddyline_types::{Batch, Type, Value};
use serde::{Deserialize, Serialize};

use crate::FiringAlert;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ActionKind {
    /// Marks the alerts that are firing, until they resolve.
    Acknowledge,
    /// Holds back the alerts that begin to fire.
    Silence,
    /// Ends silences and acknowledgements early.
    Cancel,
}

impl ActionKind {
    pub fn as_str(self) -> &'static str {
        match self {
            ActionKind::Acknowledge => "acknowledge",
            ActionKind::Silence => "silence",
            ActionKind::Cancel => "cancel",
        }
    }

    pub fn named(name: &str) -> Option<ActionKind> {
        [ActionKind::Acknowledge, ActionKind::Silence, ActionKind::Cancel].into_iter().find(|it| it.as_str() == name)
    }
}

/// Which alerts are meant. A part that is left out matches all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selector {
    pub stream: Option<String>,
    pub key: Option<TypedKey>,
}

impl Selector {
    pub fn has_stream(&self, stream: &str) -> bool {
        self.stream.as_deref().is_none_or(|own| same(own, stream))
    }

    /// Whether its key names any of these lists of values.
    pub(crate) fn has_key(&self, keys: &[&[Value]]) -> bool {
        self.key.as_ref().is_none_or(|own| keys.iter().any(|key| own.names(key)))
    }

    /// Whether to cancel with this one ends a silence that was made with `other`.
    pub fn cancels(&self, other: &Selector) -> bool {
        let has_stream = other.stream.as_deref().map_or(self.stream.is_none(), |stream| self.has_stream(stream));
        has_stream && self.key == other.key
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub kind: ActionKind,
    pub selector: Selector,
    pub time_us: i64,
    pub lasts_us: Option<i64>,
    pub author: Option<String>,
    pub note: Option<String>,
}

impl Action {
    pub fn ends_us(&self) -> Option<i64> {
        self.lasts_us.map(|lasts_us| self.time_us.saturating_add(lasts_us))
    }

    /// Adds its events, given the alerts that it names: one for each of their keys, with that key's fields and at the
    /// time of that key's clock. Rules that read them can so split by key. A silence, which is of alerts to come, has
    /// one event without a key.
    pub fn add_for(&self, alerts: &[FiringAlert], events: &mut Batch) {
        let mut keys = BTreeMap::new();
        for alert in alerts.iter().filter(|_| self.kind != ActionKind::Silence) {
            let time_us = alert.clock_us.unwrap_or(self.time_us).max(alert.since_us + 1);
            keys.entry(&alert.key_fields).and_modify(|known_us| *known_us = time_us.max(*known_us)).or_insert(time_us);
        }
        if keys.is_empty() {
            return self.add_to(events);
        }
        for (fields, time_us) in keys {
            Action { time_us, ..self.clone() }.add_to(events);
            let is_free = |name: &str| !name.starts_with('_') && ACTION_FIELDS.iter().all(|(own, _)| !same(own, name));
            fields
                .iter()
                .filter(|(name, _)| is_free(name))
                .for_each(|(name, value)| _ = events.set(name, value.clone()));
        }
    }

    fn add_to(&self, events: &mut Batch) {
        let Action { kind, selector, time_us, author, note, .. } = self;
        let event = events.event_in(ACTION, *time_us).set("kind", kind.as_str());
        event.set("stream", selector.stream.as_deref()).set("key", selector.key.as_ref().map(TypedKey::text));
        event
            .set("ends", self.ends_us().map(Value::Time))
            .set("author", author.as_deref())
            .set("note", note.as_deref());
    }

    /// Those among some events, each once however many events it has.
    pub(crate) fn all_in(events: &Batch) -> Vec<Action> {
        let action = |event: usize| {
            let field = |wanted: &str| events.fields(event).find(|(name, _)| *name == wanted).map(|(_, value)| value);
            let (text, time_us) = (|name: &str| field(name)?.as_str().map(String::from), events.times()[event]);
            Some(Action {
                kind: ActionKind::named(&text("kind")?)?,
                selector: Selector { stream: text("stream"), key: text("key").map(TypedKey::from) },
                time_us,
                lasts_us: if let Some(Value::Time(us)) = field("ends") { us.checked_sub(time_us) } else { None },
                author: text("author"),
                note: text("note"),
            })
        };
        let mut actions: Vec<Action> =
            (0..events.len()).filter(|&event| events.stream(event) == ACTION).filter_map(action).collect();
        actions.dedup_by(|next, first| Action { time_us: first.time_us, ..next.clone() } == *first);
        actions
    }

    /// Adds the event of a recording's line. No other data can put an event on the stream.
    pub(crate) fn add_recorded(events: &mut Batch, time_us: i64, members: &[(Cow<'_, str>, Part<'_>)]) {
        events.event_in(ACTION, time_us);
        for (name, part) in members.iter().filter(|(_, part)| !part.value().is_null()) {
            match ACTION_FIELDS.iter().find(|(known, _)| known == name) {
                Some((_, Type::Timestamp)) => {
                    _ = events.set(name, Zone::default().parse(&part.text()).map(Value::Time))
                }
                Some(_) => _ = events.set(name, &*part.text()),
                None if name.starts_with('_') => {}
                None => _ = events.set(name, part.value()),
            }
        }
    }
}
