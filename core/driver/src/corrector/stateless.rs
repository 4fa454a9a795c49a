//! The queries that keep no state. Their rows do not depend on the order of events, so they need no history.

use std::collections::VecDeque;

use eddyline_engine::section::{KeyReader, SavedState, Section};
use eddyline_engine::{Error, Strategy};
use eddyline_types::Correction;

use super::Map;
use super::engines::{Engines, Running, Work};
use super::events::Events;
use super::ledger::Shape;
use super::outbox::Posted;
use super::partition::Context;
use super::report::Trouble;

pub struct Stateless {
    pub engines: Engines,
    /// It is given every event, so that its statistics speak of the whole input.
    pub running: Box<Running>,
    pub shapes: Vec<Shape>,
    pub reader: KeyReader,
}

impl Stateless {
    pub fn new(section: &Section, strategy: Strategy) -> Result<Stateless, Error> {
        let mut engines = Engines::new(section, strategy);
        let running = engines.lend(&SavedState::default())?;
        Ok(Stateless { engines, running, shapes: Shape::of(section, strategy), reader: section.key_reader() })
    }

    /// Takes sorted events, and whether each is late.
    pub fn step(&mut self, events: &Events, late: &[bool], cx: &mut Context<'_>) -> Result<(), Error> {
        if events.is_empty() {
            return Ok(());
        }
        let (mut rows, mut resets, work) = (Vec::new(), Vec::new(), Work::Push(events, 0..events.len()));
        if events.first_us() < self.running.engine.clock() {
            self.engines.section.load(&mut self.running.engine, &SavedState::default())?;
        }
        if let Err(error) = self.engines.run(&mut self.running, work.clone(), cx.tables, Some(&mut rows)) {
            let Error::Limit { .. } = error else { return Err(error) };
            rows.clear();
            self.engines.section.load(&mut self.running.engine, &SavedState::default())?;
            self.engines.run_confined(&mut self.running, work, cx.tables, (&mut rows, &mut resets))?;
        }
        let troubles = resets.into_iter().take(1);
        cx.troubles.extend(troubles.map(|it| Trouble {
            query: it.query.to_string(),
            key: None,
            limit: it.limit,
            message: it.message,
        }));
        let late: Map<u64, ()> =
            events.notes.iter().zip(late).filter(|(_, late)| **late).map(|(note, _)| (note.number, ())).collect();
        for mut row in rows {
            let shape = &self.shapes[row.output];
            let correction =
                row.stamp.event_number().filter(|number| late.contains_key(number)).map(|_| Correction::Late);
            row.values.truncate(shape.width());
            cx.outbox.post(
                Posted { table: shape.table, stamp: row.stamp, values: row.values, correction, address: None },
                None,
            );
        }
        Ok(())
    }
}

/// Messages that no query with state has read. Changed rules may have one that does.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Unread {
    pub runs: VecDeque<Events>,
    pub bytes: u64,
}

impl Unread {
    const RUN_EVENTS: usize = 1024;

    pub fn add(&mut self, events: &Events, picked: &[u32]) {
        if picked.is_empty() {
            return;
        }
        let has_room = |run: &mut Events| run.len() < Unread::RUN_EVENTS && !run.is_too_wide();
        let mut run = self.runs.pop_back_if(has_room).unwrap_or_default();
        self.bytes -= run.bytes;
        run.append_picked(events, picked);
        self.bytes += run.bytes;
        self.runs.push_back(run);
    }

    pub fn drop_oldest(&mut self) {
        self.bytes -= self.runs.pop_front().map_or(0, |run| run.bytes);
    }
}
