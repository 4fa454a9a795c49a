//! `--jobs`: engines that share out the keys, and threads that take turns to merge and print their rows.
//!
//! ```text
//! this thread ─ every command ─▶ each engine ─ rows ─▶ the command's merger ─ rows, text ─▶ this thread, in order
//! ```
//!
//! Sharing out keys has its own cost, since every engine sees every event and the rows must be merged. Reading, one whole
//! engine and printing are three threads already, so two jobs start in that way, and divide the engine only if it proves
//! to be most of the work.
//!
//! Between commands the engines are idle, and this thread locks them to save, reload or look at them. A checkpoint is
//! that of one whole engine, so a run can be taken up with any number of jobs.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use eddyline_driver::{Backend, Command, Emitted, Error, Executor};
use eddyline_engine::{Engine, Split, Stats};
use eddyline_formats::Printer;
use eddyline_types::Output;

/// How many commands may be under way for each job: enough to ride out uneven ones, and a bound on memory.
const COMMANDS_PER_JOB: usize = 4;

/// The work of the threads is compared over this long.
const TRIAL: Duration = Duration::from_millis(40);

/// What the threads tell each other.
#[derive(Default)]
struct Work {
    /// How long the engines and the other threads have worked in a trial, in microseconds.
    engines: AtomicU64,
    others: AtomicU64,
    /// It is set while no command is under way.
    is_divided: AtomicBool,
}

impl Work {
    /// Those of some things, one for each engine, that are in use.
    fn in_use<'a, T>(&self, all: &'a [T]) -> &'a [T] {
        if self.is_divided.load(Ordering::Relaxed) { all } else { &all[..1] }
    }
}

fn count_work(total: &AtomicU64, since: Instant) {
    total.fetch_add(since.elapsed().as_micros() as u64, Ordering::Relaxed);
}

/// A command, and the merger of its rows.
type Task = (Arc<Command<'static>>, usize);

/// The rows of one command, and their text.
type Merged = Result<(Output, Option<String>), eddyline_engine::Error>;

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives the same rows as one engine, a few commands later.
pub struct Threads {
    /// `None` if the rules do not split by key.
    split: Option<Arc<Split>>,
    /// Until they are divided, the first is whole and the others are `None`.
    engines: Vec<Arc<Mutex<Option<Engine>>>>,
    work: Arc<Work>,
    /// While the engine may yet be divided: when this trial began, and when this thread last stopped waiting for rows.
    trial: Option<(Instant, Instant)>,
    to_engines: Vec<Sender<Task>>,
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
        let count = if split.is_some() { jobs } else { 1 };
        let (mut whole, work) = (Some(whole), Arc::<Work>::default());
        let engines: Vec<_> = (0..count).map(|_| Arc::new(Mutex::new(whole.take()))).collect();
        let mut routes: Vec<Vec<_>> = engines.iter().map(|_| Vec::new()).collect();
        let (mut to_engines, mut from_mergers, spare) = (Vec::new(), Vec::new(), Arc::<Mutex<_>>::default());
        for _ in 0..jobs {
            let (to_merger, from_engines): (Vec<_>, Vec<_>) = engines.iter().map(|_| channel()).unzip();
            routes.iter_mut().zip(to_merger).for_each(|(route, sender)| route.push(sender));
            let ((done, merged), split, printer) = (channel(), split.clone(), printers.pop());
            let (spare, work) = (Arc::clone(&spare), Arc::clone(&work));
            spawn(move || merge(&from_engines, split.as_deref(), printer, &spare, &done, &work))?;
            from_mergers.push(merged);
        }
        for (engine, route) in engines.iter().cloned().zip(routes) {
            let ((sender, commands), work) = (channel(), Arc::clone(&work));
            spawn(move || serve(&engine, &commands, &route, &work))?;
            to_engines.push(sender);
        }
        let trial = split.as_ref().map(|_| (Instant::now(), Instant::now()));
        let mut threads =
            Threads { split, engines, work, trial, to_engines, from_mergers, spare, sent: 0, received: 0 };
        if jobs > 2 { threads.divide().map(|()| threads) } else { Ok(threads) }
    }

    /// The engine must be whole and idle.
    fn divide(&mut self) -> Result<(), Error> {
        let (Some(split), Some(_)) = (&self.split, self.trial.take()) else { return Ok(()) };
        let parts = self.with_engines(|whole| split.divide(whole[0], self.engines.len() as u32))?;
        self.engines.iter().zip(parts).for_each(|(engine, part)| *lock(engine) = Some(part));
        self.work.is_divided.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Whether a trial has ended, and shown that the other threads wait for the one engine.
    fn is_held_up_by_engine(&mut self) -> bool {
        let Some((began, resumed)) = &mut self.trial else { return false };
        count_work(&self.work.others, *resumed);
        if began.elapsed() < TRIAL {
            return false;
        }
        *began = Instant::now();
        let [engines, others] = [&self.work.engines, &self.work.others].map(|us| us.swap(0, Ordering::Relaxed));
        engines > others + others / 2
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
        look(&locked.iter().filter_map(|engine| engine.as_ref()).collect::<Vec<_>>())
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
        if matches!(command, Command::Events(_)) && self.is_held_up_by_engine() {
            self.drain(emit).and_then(|()| self.divide())?;
        }
        let command = Arc::new(command.into_owned());
        let (engines, merger) = (self.work.in_use(&self.to_engines), self.sent % self.from_mergers.len());
        engines.iter().try_for_each(|engine| engine.send((command.clone(), merger))).map_err(|_| stopped())?;
        self.sent += 1;
        let received = self.receive(COMMANDS_PER_JOB * self.from_mergers.len(), emit);
        self.trial.iter_mut().for_each(|(_, resumed)| *resumed = Instant::now());
        received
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

fn serve(engine: &Mutex<Option<Engine>>, commands: &Receiver<Task>, mergers: &[Sender<Part>], work: &Work) {
    for (command, merger) in commands {
        let start = Instant::now();
        let part = lock(engine).as_mut().map_or(Ok(None), |engine| {
            let has_rows = command.run_on(engine)?.is_some();
            Ok(has_rows.then(|| engine.take_output()))
        });
        count_work(&work.engines, start);
        if mergers[merger].send(part).is_err() {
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
    work: &Work,
) {
    let mut last_bytes = 0;
    while let Ok(first) = engines[0].recv() {
        let others = work.in_use(engines)[1..].iter().map(|engine| engine.recv().ok());
        let Some(parts) = [Some(first)].into_iter().chain(others).collect::<Option<Vec<_>>>() else { break };
        let start = Instant::now();
        let merged =
            parts.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>, _>>().map(|mut outputs| {
                let output = match split {
                    Some(split) if outputs.len() > 1 => split.merge(outputs),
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
        count_work(&work.others, start);
        if done.send(merged).is_err() {
            break;
        }
    }
}

#[cfg(test)]
mod tests {
    use eddyline_engine::Strategy;
    use eddyline_lang::Rules;
    use eddyline_types::Batch;

    use super::*;

    #[test]
    fn the_rows_and_the_warnings_do_not_depend_on_when_the_engine_is_divided() {
        let rules = Rules::compile("SELECT k, sum(x), max(y), min(z) FROM r KEEP EVERY 7 SECONDS GROUP BY k;").unwrap();
        let run = |divided_at: i64| {
            let mut threads = Threads::start(Engine::new(&rules, Strategy::Reactive), 2, Vec::new()).unwrap();
            let mut rows = Vec::new();
            let emit = &mut |emitted: Emitted<'_>| rows.extend(emitted.output.rows().map(|row| row.to_string()));
            for second in 0..20 {
                if second == divided_at {
                    threads.drain(emit).and_then(|()| threads.divide()).unwrap();
                    assert_eq!(threads.with_engines(|engines| engines.len()), 2);
                }
                let mut events = Batch::new();
                let field = if second == 0 { "y" } else { "x" };
                (0..9).for_each(|key| _ = events.event(second * 1_000_000).set("k", key).set(field, key + second));
                threads.execute(Command::events(events), emit).unwrap();
            }
            threads.execute(Command::End, emit).and_then(|()| threads.drain(emit)).unwrap();
            (rows, threads.stats().unwrap().unseen_fields)
        };
        let whole = run(-1);
        assert_eq!((whole.0.len(), whole.1.len()), (27, 1));
        assert!([0, 3, 19].into_iter().all(|second| run(second) == whole));
    }
}
