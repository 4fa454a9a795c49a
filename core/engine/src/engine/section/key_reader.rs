//! Tells which key of a section each event has.

use std::sync::Arc;

use eddyline_lang::Rules;
use eddyline_lang::expr::{Env, Expr};
use eddyline_lang::plan::section::{Key, SectionPlan, StreamKey};
use eddyline_lang::plan::{Plan, Stream};
use eddyline_types::Batch;
use eddyline_types::data::Frame;
use eddyline_types::value::Value;

use crate::Error;
use crate::engine::router::Router;

/// Reads fields through the same code as an engine, so that both agree on names and casts.
pub struct KeyReader {
    section: Arc<SectionPlan>,
    key: fn(&SectionPlan) -> &Key,
    /// Without queries, and with only the fields that the key reads.
    rules: Rules,
    router: Router,
}

impl KeyReader {
    pub(super) fn new(section: &Arc<SectionPlan>, key: fn(&SectionPlan) -> &Key) -> KeyReader {
        let plan = section.rules.plan();
        let stream = |(stream, key): (&Stream, &Option<StreamKey>)| {
            let fields = key.as_ref().map_or(Vec::new(), |key| key.fields.clone());
            Stream { fields, ..stream.clone() }
        };
        let rules = section.rules.with_plan(Plan {
            streams: plan.streams.iter().zip(&key(section).streams).map(stream).collect(),
            queries: Vec::new(),
            named_windows: Vec::new(),
            lockstep: false,
            ticks: Vec::new(),
            zone: plan.zone.clone(),
        });
        KeyReader { section: section.clone(), key, router: Router::new(&rules), rules }
    }

    /// Sets `keys` to the key of each event, or `None` for one whose stream the section does not need. A key of several
    /// parts is a list, and one of none is null. The events may be in any order.
    pub fn read(&mut self, events: &Batch, keys: &mut Vec<Option<Value>>) -> Result<(), Error> {
        keys.clear();
        if events.is_empty() {
            return Ok(());
        }
        self.router.address(events, &self.rules)?;
        self.router.admit(events, 0..events.len(), 0, &self.rules);
        keys.resize(events.len(), self.section.rules.plan().heeds_every_event().then_some(Value::Null));
        let env = Env::new(&self.rules.plan().zone);
        for (key, entered) in (self.key)(&self.section).streams.iter().zip(&self.router.entered) {
            let Some(key) = key.as_ref().filter(|_| !entered.rows.is_empty()) else { continue };
            let columns = (0..key.fields.len()).map(|field| entered.cells(field, &events.columns));
            let frame = Frame::new(&entered.rows.stamps, columns);
            for (row, number) in frame.stamps.iter().filter_map(|stamp| stamp.event_number()).enumerate() {
                keys[number as usize - 1] = Some(match key.value {
                    Expr::Column(field) => frame.columns[field].get(row),
                    _ => key.value.eval(&(&frame, row), &env),
                });
            }
        }
        self.router.clear();
        Ok(())
    }
}
