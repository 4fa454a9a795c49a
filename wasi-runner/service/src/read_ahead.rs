//! Starts a plain run before it is known whether its file is in order, which as a rule saves a pass over the file.
//!
//! The rows are held back meanwhile. If the file proves to be out of order, they are dropped, and a new engine starts from
//! the beginning. If they become too many, or the rules are so slow that a further pass costs little, the file's times are
//! read through, and the rows go out.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use eddyline_connectors::files::{Feed, Inputs, Loaded, ReadAhead};
use eddyline_connectors::output::RowWriter;
use eddyline_driver::{Backend, Command, Runner};
use eddyline_engine::{Engine, Strategy};
use eddyline_formats::RunIds;

use crate::Driver;
use crate::error::Error;
use crate::threads::Threads;

/// How much output may be held back.
const HELD_BYTES: usize = 4 << 20;

/// The rules are slow once they have taken this long, and so many times as long as the reading.
const PATIENCE: Duration = Duration::from_millis(300);
const SLOW_SHARE: u32 = 8;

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
        let engine = Engine::new(&rules, strategy).for_one_run();
        let backend: Box<dyn Backend> = if jobs == 1 {
            Box::new(Runner::Ordered(engine.into()))
        } else {
            let printers = (0..jobs).map_while(|_| printed.fork()).collect();
            Box::new(Threads::start(engine, jobs, printers)?)
        };
        let mut driver = Driver::new(backend, &rules);
        driver.give_pieces();
        tables.iter().try_for_each(|table| driver.execute(table, &mut |_, _| {}))?;
        Ok::<Driver, Error>(driver)
    };
    let (mut driver, mut outcome) = (fresh(printed)?, Ok(()));
    // Files give no corrections, so no id is printed.
    let ids = RunIds::new(0);
    let (started, mut running) = (Instant::now(), Duration::ZERO);
    let (feed, ahead) = inputs.start_ahead(|events| {
        let (read, mut has_dropped) = (Instant::now(), false);
        outcome = driver.execute(&Command::Events(Cow::Borrowed(events)), &mut |rows, before| {
            // One long gap in the events may give any number of rows.
            has_dropped |= printed.unsent_bytes() > 2 * HELD_BYTES;
            if !has_dropped {
                printed.write_emitted(rows, before, &ids);
            }
        });
        running += read.elapsed();
        let is_slow = running > PATIENCE && running > SLOW_SHARE * started.elapsed().saturating_sub(running);
        let is_enough = outcome.is_err() || printed.unsent_bytes() >= HELD_BYTES || is_slow;
        is_enough.then_some(if has_dropped { ReadAhead::Discarded } else { ReadAhead::Kept })
    })?;
    printed.send_early();
    match (ahead, outcome) {
        (ReadAhead::Discarded, _) => Ok((feed, fresh(printed)?)),
        (ReadAhead::Kept, Ok(())) => Ok((feed, driver)),
        // The rows before a failure are sound.
        (ReadAhead::Kept, Err(error)) => printed.send(true).map_err(Error::from).and(Err(error.into())),
    }
}
