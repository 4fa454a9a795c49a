//! Starts a plain run under `--jobs` while a file's first pass is still under way on another thread.
//!
//! The rows are held back meanwhile. If that pass shows that the file is out of order, they are dropped, and new
//! threads start from the beginning.

use std::borrow::Cow;

use eddyline_connectors::files::{Feed, Inputs, Loaded, ReadAhead};
use eddyline_connectors::output::RowWriter;
use eddyline_driver::Command;
use eddyline_engine::{Engine, Strategy};
use eddyline_formats::RunIds;

use crate::Driver;
use crate::error::Error;
use crate::threads::Threads;

/// How much output may be held back.
const HELD_BYTES: usize = 64 << 20;

/// Gives the rest of the events, and a driver that has had the tables and the events before those.
pub fn start(
    inputs: Inputs,
    Loaded { rules, tables }: Loaded,
    strategy: Strategy,
    jobs: u16,
    printed: &mut RowWriter,
) -> Result<(Feed, Driver), Error> {
    let tables: Vec<_> = tables.into_iter().map(Command::table).collect();
    let fresh = |printed: &mut RowWriter| {
        printed.discard();
        printed.adopt(&rules, &|_| true);
        let printers = (0..jobs).map_while(|_| printed.fork()).collect();
        let mut driver = Driver::new(Box::new(Threads::start(Engine::new(&rules, strategy), jobs, printers)?), &rules);
        tables.iter().try_for_each(|table| driver.execute(table, &mut |_, _| {}))?;
        Ok::<Driver, Error>(driver)
    };
    let (mut driver, mut outcome) = (fresh(printed)?, Ok(()));
    // Files give no corrections, so no id is printed.
    let ids = RunIds::new(0);
    let (feed, ahead) = inputs.start_ahead(|events| {
        outcome = driver.execute(&Command::Events(Cow::Borrowed(events)), &mut |rows, before| {
            printed.write_emitted(rows, before, &ids)
        });
        outcome.is_ok() && printed.unsent_bytes() < HELD_BYTES
    })?;
    match (ahead, outcome) {
        (ReadAhead::Discarded, _) => Ok((feed, fresh(printed)?)),
        (ReadAhead::Kept, Ok(())) => Ok((feed, driver)),
        // The rows before a failure are sound.
        (ReadAhead::Kept, Err(error)) => printed.send(true).map_err(Error::from).and(Err(error.into())),
    }
}
