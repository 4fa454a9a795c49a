//! One run of the engine over a history, as a part of a search.

use eddyline_engine::{Engine, Strategy};
use eddyline_lang::Rules;
use eddyline_types::Batch;

use crate::search::Pace;
use crate::{Alarms, Error, Label};

const PIECE_EVENTS: usize = 4096;
const WORK_PER_EVENT: usize = 200;

/// Events in pieces, so that a run can pause between them, and the tables that go with them.
pub(crate) struct Trials {
    pieces: Vec<Batch>,
    tables: Vec<(String, Batch)>,
}

impl Trials {
    pub fn new(events: &Batch, tables: Vec<(String, Batch)>) -> Trials {
        let starts = (0..events.len()).step_by(PIECE_EVENTS);
        Trials {
            pieces: starts.map(|start| events.slice(start..events.len().min(start + PIECE_EVENTS))).collect(),
            tables,
        }
    }

    /// Runs the rules as `eddyline run` does, and adds their rows to `alarms`. It may stop once it has passed `until_us`.
    pub async fn run(
        &self,
        rules: &Rules,
        mut alarms: Alarms,
        until_us: i64,
        pace: &Pace,
    ) -> Result<Vec<Label>, Error> {
        let mut engine = Engine::new(rules, Strategy::Reactive);
        self.tables.iter().try_for_each(|(name, rows)| engine.load_table(name, rows))?;
        for piece in &self.pieces {
            alarms.add(engine.push(piece)?);
            pace.worked(piece.len() * WORK_PER_EVENT).await;
            if piece.times().last().is_some_and(|&last_us| last_us >= until_us) {
                return Ok(alarms.list);
            }
        }
        alarms.add(engine.finish()?);
        Ok(alarms.list)
    }
}
