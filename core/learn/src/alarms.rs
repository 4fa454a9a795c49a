//! The stretches of time in which rules raised an alarm, gathered from their rows.

use std::collections::BTreeMap;

use eddyline_lang::Rules;
use eddyline_lang::alert_keys::AlertKeys;
use eddyline_types::names::same;
use eddyline_types::{Alert, Output, Row, Value};

use crate::Label;
use crate::fields::key_text;

/// The alarms of one run. An alarm lasts from a `firing` row to its `resolved` one. A row that comes from no alert, such
/// as a pattern's match, is an alarm of one instant.
pub struct Alarms {
    streams: Vec<String>,
    alert_keys: AlertKeys,
    key_field: Option<String>,
    /// In order of their starts. The end is the first instant after the alarm, and `i64::MAX` while it is firing.
    pub(crate) list: Vec<Label>,
    /// The place in `list` of each alert that is firing, by its stream and the values that name it.
    firing: BTreeMap<(usize, Vec<Value>), usize>,
}

impl Alarms {
    /// No alarms yet. The outputs that have alerts count, or all of them if none has.
    ///
    /// `key` is [`History::key`](crate::History::key). An alarm whose row lacks that field concerns every key.
    pub fn new(rules: &Rules, key: Option<String>) -> Alarms {
        let layouts = rules.plan().queries.iter().filter_map(|query| query.layout.as_ref());
        let alerting: Vec<_> = layouts.filter(|layout| layout.alert.is_some()).collect();
        let counts = |name: &String| alerting.is_empty() || alerting.iter().any(|layout| same(&layout.stream, name));
        let streams = rules.outputs().iter().map(|stream| stream.name.clone()).filter(counts).collect();
        Alarms { streams, alert_keys: AlertKeys::of(rules), key_field: key, list: Vec::new(), firing: BTreeMap::new() }
    }

    /// Counts the rows of these output streams, and of no others.
    pub fn only(self, streams: impl IntoIterator<Item = impl Into<String>>) -> Alarms {
        Alarms { streams: streams.into_iter().map(Into::into).collect(), ..self }
    }

    /// Takes the next rows of the run.
    pub fn add(&mut self, output: &Output) {
        for row in output.rows() {
            let Some(stream) = self.streams.iter().position(|name| same(name, row.stream())) else { continue };
            let Some(change) = row.alert() else {
                self.list.push(Label::new(row.time(), row.time() + 1, self.key_of(row, &[])));
                continue;
            };
            let names = self.alert_keys.fields(row.stream(), |name| row.get(name));
            let alert = (stream, names.iter().map(|name| row.get(name)).collect::<Vec<_>>());
            if change == Alert::Resolved {
                self.firing.remove(&alert).into_iter().for_each(|place| self.list[place].end_us = row.time());
            } else if !self.firing.contains_key(&alert) {
                self.list.push(Label::new(row.time(), i64::MAX, self.key_of(row, &alert.1)));
                self.firing.insert(alert, self.list.len() - 1);
            }
        }
    }

    /// The key's field may be selected by the last part of its path, or as all that names the alert under an alias.
    fn key_of(&self, row: Row<'_>, alert: &[Value]) -> Option<String> {
        let field = self.key_field.as_deref()?;
        let last_part = field.rsplit('.').next().unwrap_or(field);
        let selected = [field, last_part].into_iter().find_map(|it| row.fields().find(|(name, _)| same(name, it)));
        match (selected, alert) {
            (Some((_, key)), _) => Some(key_text(&key)),
            (None, [only]) => Some(key_text(only)),
            (None, _) => None,
        }
    }
}
