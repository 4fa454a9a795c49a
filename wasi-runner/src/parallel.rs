//! `run --jobs`: engines that share out the keys, and printers that take turns, each on a thread of its own.
//!
//! ```text
//! this thread ─ every call ─▶ each engine ─ rows ─▶ the call's printer ─ text ─▶ this thread, in order
//! ```

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use eddyline_connectors::files::{Ahead, Feed, Inputs};
use eddyline_connectors::output::RowWriter;
use eddyline_core::{Batch, Engine, Error, Output, Stats, Strategy};
use eddyline_engine::Split;
use eddyline_formats::Printer;

use crate::failure::Failure;
use crate::pump::{Call, Engines};

/// How many calls may be under way for each job: enough to ride out uneven ones, and a bound on memory.
const CALLS_PER_JOB: usize = 4;

/// How much output may be held back during a file's first pass.
const HELD_BYTES: usize = 64 << 20;

enum Printed {
    Text(String, usize),
    /// Rows for a table, which has only one printer.
    Rows(Output),
}

impl Printed {
    fn bytes(&self) -> usize {
        const ROW_BYTES: usize = 128;
        match self {
            Printed::Text(text, _) => text.capacity(),
            Printed::Rows(output) => output.len() * ROW_BYTES,
        }
    }
}

/// Text that has been written. Its memory is used again, since fresh pages cost more than printing into them.
#[derive(Clone, Default)]
struct Spare(Arc<Mutex<Vec<String>>>);

impl Spare {
    fn give(&self, mut text: String) {
        text.clear();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(text);
    }

    fn take(&self) -> String {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).pop().unwrap_or_default()
    }
}

/// Starts the threads, gives them the tables, and opens the events.
///
/// The threads set to work while a file's first pass is still under way, and their rows are held back. If that pass then
/// shows that the file is out of order, those rows are dropped and new threads start from the beginning.
pub fn start(
    mut inputs: Inputs,
    strategy: Strategy,
    jobs: u16,
    writer: &mut RowWriter,
) -> Result<(Crew, Feed), Failure> {
    let rules = inputs.rules.clone();
    let split = Split::of(&rules).map(Arc::new);
    if split.is_none() {
        note!("warning: the rules do not split by one field, so `--jobs` spreads only the reading and printing");
    }
    let tables = inputs.read_tables()?;
    let mut hire = || {
        let mut engines = match &split {
            Some(split) => split.engines(jobs.into(), strategy),
            None => vec![Engine::new(&rules, strategy)],
        };
        for engine in &mut engines {
            tables.iter().try_for_each(|(table, rows)| engine.load_table(table, rows))?;
        }
        Crew::new(engines, split.as_ref(), jobs, writer)
    };
    let mut crew = hire()?;
    let (feed, ahead) = inputs.start_ahead(|events| crew.push_and_hold(events))?;
    if ahead == Ahead::Void {
        crew = hire()?;
    }
    Ok((crew, feed))
}

/// Gives the same rows as one engine, a few calls later.
pub struct Crew {
    engines: Vec<(Sender<Arc<Call<'static>>>, JoinHandle<Engine>)>,
    printers: Vec<Receiver<Result<Printed, Error>>>,
    spare: Spare,
    /// How many calls have been made, and how many have had their rows received.
    made: usize,
    received: usize,
    /// Rows that may not be written yet, and their size.
    held: VecDeque<Result<Printed, Failure>>,
    held_bytes: usize,
}

impl Crew {
    fn new(
        engines: Vec<Engine>,
        split: Option<&Arc<Split>>,
        jobs: u16,
        writer: &mut RowWriter,
    ) -> Result<Crew, Failure> {
        let mut routes: Vec<Vec<_>> = engines.iter().map(|_| Vec::new()).collect();
        let (mut printers, spare) = (Vec::new(), Spare::default());
        for _ in 0..jobs {
            let (to_printer, from_engines): (Vec<_>, Vec<_>) = engines.iter().map(|_| channel()).unzip();
            routes.iter_mut().zip(to_printer).for_each(|(route, sender)| route.push(sender));
            let ((done, printed), split, printer) = (channel(), split.cloned(), writer.fork());
            let spare = spare.clone();
            spawn(move || print(&from_engines, split.as_deref(), printer, &spare, &done))?;
            printers.push(printed);
        }
        let start = |(engine, route): (Engine, Vec<_>)| {
            let (sender, calls) = channel();
            spawn(move || serve(engine, &calls, &route)).map(|thread| (sender, thread))
        };
        let engines = engines.into_iter().zip(routes).map(start).collect::<Result<_, _>>()?;
        Ok(Crew { engines, printers, spare, made: 0, received: 0, held: VecDeque::new(), held_bytes: 0 })
    }

    fn send(&mut self, call: Call<'_>) -> Result<(), Failure> {
        let call = Arc::new(call.into_owned());
        self.engines.iter().try_for_each(|(calls, _)| calls.send(call.clone())).map_err(|_| stopped())?;
        self.made += 1;
        Ok(())
    }

    /// The rows of the oldest call, if more than so many are under way.
    fn receive(&mut self, under_way: usize) -> Option<Result<Printed, Failure>> {
        (self.made - self.received > under_way).then(|| {
            let printer = &self.printers[self.received % self.printers.len()];
            self.received += 1;
            Ok(printer.recv().map_err(|_| stopped())??)
        })
    }

    /// Takes events and writes nothing. Gives whether it can take more so.
    fn push_and_hold(&mut self, events: &Batch) -> bool {
        if let Err(failure) = self.send(Call::Push(Cow::Borrowed(events))) {
            self.held.push_back(Err(failure));
        }
        while let Some(printed) = self.receive(CALLS_PER_JOB * self.printers.len()) {
            self.held_bytes += size_of_val(&printed) + printed.as_ref().map_or(HELD_BYTES, Printed::bytes);
            self.held.push_back(printed);
        }
        self.held_bytes < HELD_BYTES
    }

    fn write_until(&mut self, under_way: usize, writer: &mut RowWriter) -> Result<(), Failure> {
        while let Some(printed) = self.held.pop_front().or_else(|| self.receive(under_way)) {
            let written = printed.and_then(|printed| match printed {
                Printed::Text(text, rows) => Ok(writer.write_printed(&text, rows).map(|()| self.spare.give(text))?),
                Printed::Rows(output) => Ok(writer.write(&output)?),
            });
            if written.is_err() {
                // Nothing that comes after a failure is written.
                self.held.clear();
                self.received = self.made;
                return written;
            }
        }
        Ok(())
    }
}

impl Engines for Crew {
    fn call(&mut self, call: Call<'_>, writer: &mut RowWriter) -> Result<(), Failure> {
        self.send(call)?;
        self.write_until(CALLS_PER_JOB * self.printers.len(), writer)
    }

    fn drain(&mut self, writer: &mut RowWriter) -> Result<(), Failure> {
        self.write_until(0, writer)
    }

    fn into_stats(self: Box<Self>) -> Result<Stats, Failure> {
        let stop = |(calls, thread): (Sender<_>, JoinHandle<Engine>)| {
            drop(calls);
            thread.join().map_err(|_| stopped())
        };
        Ok(Split::stats(&self.engines.into_iter().map(stop).collect::<Result<Vec<_>, _>>()?))
    }
}

fn stopped() -> Failure {
    Failure::data("a thread of `--jobs` has stopped")
}

fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<JoinHandle<T>, Failure> {
    // As much as the main thread has, for rules that nest deeply.
    const STACK_BYTES: usize = 8 << 20;
    let spawned = thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
    spawned.map_err(|error| Failure::data(format!("cannot start a thread: {error}; lower `--jobs`")))
}

fn serve(
    mut engine: Engine,
    calls: &Receiver<Arc<Call<'static>>>,
    printers: &[Sender<Result<Output, Error>>],
) -> Engine {
    for (call, printer) in calls.iter().zip(printers.iter().cycle()) {
        let done = match &*call {
            Call::Push(events) => engine.push(events).map(drop),
            Call::Advance(time_us) => engine.advance(*time_us).map(drop),
            Call::Finish => engine.finish().map(drop),
        };
        if printer.send(done.map(|()| engine.take_output())).is_err() {
            break;
        }
    }
    engine
}

fn print(
    engines: &[Receiver<Result<Output, Error>>],
    split: Option<&Split>,
    mut printer: Option<Printer>,
    spare: &Spare,
    done: &Sender<Result<Printed, Error>>,
) {
    let mut last_bytes = 0;
    while let Some(outputs) = engines.iter().map(|engine| engine.recv().ok()).collect::<Option<Vec<_>>>() {
        let printed = outputs.into_iter().collect::<Result<Vec<_>, _>>().map(|mut outputs| {
            let output = match split {
                Some(split) => split.merge(outputs),
                None => outputs.pop().unwrap_or_default(),
            };
            let Some(printer) = &mut printer else { return Printed::Rows(output) };
            let mut text = spare.take();
            text.reserve(last_bytes + last_bytes / 8);
            printer.write(&output, &mut text);
            last_bytes = text.len();
            Printed::Text(text, output.len())
        });
        if done.send(printed).is_err() {
            break;
        }
    }
}
