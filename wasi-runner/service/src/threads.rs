//! `--jobs`: engines that share out the keys, and threads that take turns to merge and print their rows.
//!
//! ```text
//! this thread ─ every command ─▶ each engine ─ rows ─▶ the command's merger ─ rows, text ─▶ this thread, in order
//! ```
//!
//! Between commands the engines are idle, and this thread locks them to save, reload or look at them. A checkpoint is
//! that of one whole engine, so a run can be taken up with any number of jobs.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use eddyline_driver::{Backend, Command, Emitted, Error, Executor};
use eddyline_engine::{Engine, Split, Stats};
use eddyline_formats::Printer;
use eddyline_types::Output;

/// How many commands may be under way for each job: enough to ride out uneven ones, and a bound on memory.
const COMMANDS_PER_JOB: usize = 4;

/// The rows of one command, and their text.
type Merged = Result<(Output, Option<String>), eddyline_engine::Error>;

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives the same rows as one engine, a few commands later.
pub struct Threads {
    /// `None` if the rules do not split by key, and so have one engine.
    split: Option<Arc<Split>>,
    engines: Vec<Arc<Mutex<Engine>>>,
    to_engines: Vec<Sender<Arc<Command<'static>>>>,
    from_mergers: Vec<Receiver<Merged>>,
    /// Text that has been written. Its memory is used again, since fresh pages cost more than printing into them.
    spare: Arc<Mutex<Vec<String>>>,
    /// How many commands have been sent, and how many have had their rows received.
    sent: usize,
    received: usize,
}

impl Threads {
    /// `printers` has one for each job, or none.
    pub fn start(whole: Engine, jobs: u16, mut printers: Vec<Printer>) -> Result<Threads, Error> {
        let split = Split::of(whole.rules()).map(Arc::new);
        let engines = match &split {
            Some(split) => split.divide(&whole, jobs.into())?,
            None => vec![whole],
        };
        let engines: Vec<_> = engines.into_iter().map(|engine| Arc::new(Mutex::new(engine))).collect();
        let mut routes: Vec<Vec<_>> = engines.iter().map(|_| Vec::new()).collect();
        let (mut to_engines, mut from_mergers, spare) = (Vec::new(), Vec::new(), Arc::<Mutex<_>>::default());
        for _ in 0..jobs {
            let (to_merger, from_engines): (Vec<_>, Vec<_>) = engines.iter().map(|_| channel()).unzip();
            routes.iter_mut().zip(to_merger).for_each(|(route, sender)| route.push(sender));
            let ((done, merged), split, printer, spare) =
                (channel(), split.clone(), printers.pop(), Arc::clone(&spare));
            spawn(move || merge(&from_engines, split.as_deref(), printer, &spare, &done))?;
            from_mergers.push(merged);
        }
        for (engine, route) in engines.iter().cloned().zip(routes) {
            let (sender, commands) = channel();
            spawn(move || serve(&engine, &commands, &route))?;
            to_engines.push(sender);
        }
        Ok(Threads { split, engines, to_engines, from_mergers, spare, sent: 0, received: 0 })
    }

    pub fn warn_unless_split(&self) {
        if self.split.is_none() {
            log::warn!("the rules do not split by one field, so `--jobs` spreads only the reading and printing");
        }
    }

    /// Hands on rows until no more than so many commands are under way.
    fn receive(&mut self, under_way: usize, emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), Error> {
        while self.sent - self.received > under_way {
            let merged = self.from_mergers[self.received % self.from_mergers.len()].recv().map_err(|_| stopped());
            // Nothing that comes after a failure is handed on.
            let (output, text) = merged.and_then(|merged| Ok(merged?)).inspect_err(|_| self.received = self.sent)?;
            self.received += 1;
            emit(Emitted { output: &output, text: text.as_deref() });
            lock(&self.spare).extend(text);
        }
        Ok(())
    }

    fn with_engines<T>(&self, look: impl FnOnce(&[&Engine]) -> T) -> T {
        let locked: Vec<_> = self.engines.iter().map(|engine| lock(engine)).collect();
        look(&locked.iter().map(|engine| &**engine).collect::<Vec<_>>())
    }

    /// Other rules may split by another field, or not at all, so the engines are joined and divided anew.
    fn reload(&mut self, command: &Command<'_>) -> Result<(), Error> {
        let mut whole = self.with_engines(Split::join)?;
        command.run_on(&mut whole)?;
        let reloaded = Threads::start(whole, self.from_mergers.len() as u16, Vec::new())?;
        self.split.iter().for_each(|_| reloaded.warn_unless_split());
        *self = reloaded;
        Ok(())
    }
}

impl Executor for Threads {
    fn execute(&mut self, command: Command<'_>, emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), Error> {
        if let Command::Reload(..) = command {
            return self.drain(emit).and_then(|()| self.reload(&command));
        }
        let command = Arc::new(command.into_owned());
        self.to_engines.iter().try_for_each(|engine| engine.send(command.clone())).map_err(|_| stopped())?;
        self.sent += 1;
        self.receive(COMMANDS_PER_JOB * self.from_mergers.len(), emit)
    }

    fn drain(&mut self, emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), Error> {
        self.receive(0, emit)
    }
}

impl Backend for Threads {
    fn stats(&mut self) -> Result<Stats, Error> {
        Ok(self.with_engines(Split::stats))
    }

    fn save(&mut self) -> Result<Vec<u8>, Error> {
        Ok(self.with_engines(Split::save)?)
    }
}

fn stopped() -> Error {
    Error::Executor("a thread of `--jobs` has stopped".into())
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    // As much as the main thread has, for rules that nest deeply.
    const STACK_BYTES: usize = 8 << 20;
    let spawned = thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
    spawned.map(drop).map_err(|error| Error::Executor(format!("cannot start a thread: {error}; lower `--jobs`")))
}

/// A command without rows sends `None`, so that the mergers keep their turns.
type Part = Result<Option<Output>, eddyline_engine::Error>;

fn serve(engine: &Mutex<Engine>, commands: &Receiver<Arc<Command<'static>>>, mergers: &[Sender<Part>]) {
    for (command, merger) in commands.iter().zip(mergers.iter().cycle()) {
        let mut engine = lock(engine);
        let has_rows = command.run_on(&mut engine).map(|rows| rows.is_some());
        if merger.send(has_rows.map(|has_rows| has_rows.then(|| engine.take_output()))).is_err() {
            break;
        }
    }
}

fn merge(
    engines: &[Receiver<Part>],
    split: Option<&Split>,
    mut printer: Option<Printer>,
    spare: &Mutex<Vec<String>>,
    done: &Sender<Merged>,
) {
    let mut last_bytes = 0;
    while let Some(parts) = engines.iter().map(|engine| engine.recv().ok()).collect::<Option<Vec<_>>>() {
        let merged =
            parts.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>, _>>().map(|mut outputs| {
                let output = match split {
                    Some(split) if !outputs.is_empty() => split.merge(outputs),
                    _ => outputs.pop().unwrap_or_default(),
                };
                let text = printer.as_mut().filter(|_| !output.is_empty()).map(|printer| {
                    let mut text = lock(spare).pop().unwrap_or_default();
                    text.clear();
                    text.reserve(last_bytes + last_bytes / 8);
                    printer.write(&output, &mut text);
                    last_bytes = text.len();
                    text
                });
                (output, text)
            });
        if done.send(merged).is_err() {
            break;
        }
    }
}
