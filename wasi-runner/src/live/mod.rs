//! A run that is a service: it reads brokers, sends rows to sinks, and keeps its state on disk.
//!
//! ```text
//! sources ─ steps ─ machine ─ rows ─┬─ printed
//!    │        │        │            └─ sinks: queue ─ courier ─ broker, webhook or SQLite
//!  spool   journal  recording
//! ```
//!
//! [`service`] has the order of a round, and [`recovery`] what happens after a crash.

mod console;
mod flags;
mod frames;
mod input;
mod machine;
mod mark;
mod metrics;
mod printed;
mod queue;
mod record;
mod recovery;
mod reload;
mod request;
mod service;
mod sinks;
mod sources;
mod state;
mod status;
mod store;
mod watch;

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use console::Console;
use eddyline_core::Rules;
use eddyline_driver::recording;
use eddyline_types::wording::counted;
pub use flags::LiveFlags;
use input::Input;
use machine::{Machine, Step};
use metrics::Metrics;
use printed::Printed;
use record::Recorder;
use recovery::Standing;
use reload::Reloader;
pub use request::Request;
pub use service::Ending;
use service::{Seen, Service};
pub use sinks::LoadFlags;
use sinks::{Room, Sinks, Target};
use sources::{Brokers, Policy, Position, Source};
use state::{Identity, Origin, State};
use store::Store;
use watch::Watch;

use crate::failure::Failure;
use crate::signals::Signals;
use eddyline_connectors::brokers::Address;
use eddyline_connectors::files::Loaded;

const REFRESH: Duration = Duration::from_secs(5);
const GIVE_UP_AFTER: Duration = Duration::from_secs(60);

/// A number that no other run has.
fn fresh_id() -> u64 {
    RandomState::new().hash_one((std::process::id(), SystemTime::now()))
}

pub fn run(request: &Request<'_>) -> Result<Ending, Failure> {
    let Request { live, .. } = request;
    let targets = request.targets()?;
    let (input, loaded) = Input::open(request)?;
    let origin = input.origin();
    let signals = Signals::catch(origin == Origin::Brokers)?;
    targets.iter().try_for_each(|target| target.check(loaded.rules.outputs(), "output"))?;
    if let Input::Brokers(topics, _) = &input {
        let sources = topics.iter().map(|topic| &topic.address);
        Address::check_passwords(sources.chain(targets.iter().filter_map(Target::broker)))?;
    }
    let store = Store::new(live.state.as_deref());
    let (state, is_resumed, standing) = stand(request, &input, &loaded, &store)?;
    let Standing { identity, mut machine, mut sinks, position, recorded } = standing;

    // Files have a reader that keeps their rejects.
    let console =
        Console::new(request.input.rejects.as_deref().filter(|_| origin == Origin::Brokers), live.state.as_deref())?;
    let metrics = live.metrics.map(Metrics::listen).transpose()?;
    metrics.iter().for_each(|metrics| note!("metrics at http://{}/metrics", metrics.address));
    sinks.adopt(&targets, &loaded.rules, &console)?;
    let mut printed = Printed::open(request.rows, origin != Origin::Files || state.is_some())?;
    printed.adopt(&machine.rules, &sinks);
    let recorder = live.record.as_deref().map(|path| Recorder::open(path, recorded.as_ref())).transpose()?;
    if let Some(recorder) = &recorder {
        let lines = machine.recorded.insert(String::new());
        if recorder.is_empty() {
            recording::write_start(lines, &recording::Program::of(&machine.rules));
        }
        if recorder.is_empty() && machine.progress.events > 0 {
            note!("warning: the recording begins in the middle of the run, so its replay starts with empty windows");
        }
    }

    let (source, reloader, first): (Box<dyn Source>, _, _) = match input {
        Input::Brokers(topics, program) => {
            let refresh = live.refresh.map_or(REFRESH, micros);
            let (read, max_delay_us) = (program.read.clone(), request.input.max_delay.unwrap_or(0));
            let policy = Policy { read, timing: live.timing(), max_delay_us, retained: live.retained };
            let watch = Watch::new(request.rules, &program, refresh)?;
            let brokers = Brokers::new(&topics, &policy, (&store, identity.session), position, &console)?;
            let mut reloader = Reloader::new(*program, watch, topics, targets);
            let first = reloader.steps(&machine.rules, loaded);
            (Box::new(brokers), Some(reloader), first)
        }
        Input::Pipe(files) | Input::Files(files, _) => {
            let files = files.start(request.until_us, origin == Origin::Pipe && state.is_some(), &position);
            let is_under_way = origin == Origin::Files && position.has_begun();
            (Box::new(files), None, first_steps(&machine, loaded, is_under_way))
        }
    };
    if is_resumed && first.iter().any(|step| step.rules_text().is_some_and(|text| text != machine.rules.text())) {
        note!("the rules have changed since the state was saved; a query that has changed starts afresh");
    }
    let (room, give_up_after) =
        (Room::new(live.max_queue, origin, &store), live.give_up_after.map_or(GIVE_UP_AFTER, micros));
    let seen = Seen::since(machine.progress);
    let service = Service {
        identity,
        machine,
        source,
        sinks,
        printed,
        recorder,
        state,
        reloader,
        metrics,
        console,
        signals,
        room,
        give_up_after,
        seen,
    };
    service.run(first)
}

fn micros(us: i64) -> Duration {
    Duration::from_micros(us.unsigned_abs())
}

/// Starts the run, or takes it up from its state, and says whether it did the latter.
fn stand(
    request: &Request<'_>,
    input: &Input,
    loaded: &Loaded,
    store: &Store,
) -> Result<(Option<State>, bool, Standing), Failure> {
    let (folder, session) = (request.live.state.as_deref(), fresh_id());
    let needs_ids = folder.is_some() || !request.live.to.is_empty();
    let run = if needs_ids { input.digest(request, loaded)? } else { None }.unwrap_or(session);
    let rules_name = request.rules.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let identity = Identity { session, run, origin: input.origin(), rules_name };
    let engine = request.engine.start()?;
    let (state, earlier) = folder.map(State::open).transpose()?.unzip();
    let Some((folder, earlier)) = folder.zip(earlier.flatten()) else {
        let machine = Machine::new(engine, &loaded.rules, request.engine.strategy)?;
        let sinks = Sinks::open(store, &identity, Vec::new())?;
        return Ok((
            state,
            false,
            Standing { identity, machine, sinks, position: Position::default(), recorded: None },
        ));
    };
    let standing = recovery::recover(folder, earlier, &identity, &loaded.rules, engine)?;
    let progress = standing.machine.progress;
    let news = if progress.ended { "the run is complete" } else { "going on" };
    note!(
        "{}: {news}, after {} and {}",
        folder.display(),
        counted(progress.events, "event"),
        counted(progress.rows, "row")
    );
    Ok((state, true, standing))
}

/// What comes before the events of files or a pipe. A run on files that `is_under_way` has had its tables, and may have
/// followed a recording's reloads, so only its limits can change.
fn first_steps(machine: &Machine, loaded: Loaded, is_under_way: bool) -> Vec<Step> {
    let running: &Rules = &machine.rules;
    let (mut text, mut options, mut tables) = (loaded.rules.text(), loaded.rules.options().clone(), loaded.tables);
    if is_under_way {
        let limits = options.limits;
        (text, options, tables) = (running.text(), running.options().clone(), Vec::new());
        options.limits = limits;
    }
    let differs = !machine.progress.ended && (text, &options) != (running.text(), running.options());
    let reload = differs.then(|| Step::Reload(text.into(), Box::new(options)));
    reload.into_iter().chain(tables.into_iter().map(|(name, rows)| Step::Table(name, rows))).collect()
}
