//! Takes up an earlier run: its snapshot is restored, and its journal goes through the engine again.

use std::path::Path;

use eddyline_driver::{Checkpoint, Command, Start};
use eddyline_lang::Rules;

use crate::Driver;
use crate::error::Error;
use crate::identity::{Identity, SourceKind};
use crate::layout::refusal;
use crate::record::Recorded;
use crate::runtime::Runtime;
use crate::service::apply;
use crate::sinks::Sinks;
use crate::sources::Position;
use crate::state::{Earlier, Snapshot, cut_short};
use crate::store::Store;

/// A run as it stands before this process's first round.
pub struct Recovered {
    pub identity: Identity,
    pub driver: Driver,
    pub sinks: Sinks,
    pub position: Position,
    pub recorded: Option<Recorded>,
}

/// `wanted` and `rules` are what the command line gives.
pub fn recover(
    folder: &Path,
    Earlier { snapshot, commits }: Earlier,
    wanted: &Identity,
    rules: &Rules,
    runtime: &Runtime,
) -> Result<Recovered, Error> {
    let last_text = commits.iter().flat_map(|commit| &commit.round.commands).rev().find_map(Command::rules_text);
    let has_same_rules = last_text.unwrap_or(&snapshot.rules) == rules.text();
    if let Some(other) = other_owner(&snapshot.identity, wanted, has_same_rules) {
        return Err(refusal(folder, format!("belongs to {other}")));
    }
    let Snapshot { identity, rules, options, driver, mut position, mut recorded, sinks } = snapshot;
    let unusable = |error: eddyline_driver::Error| refusal(folder, format!("cannot be used: {error}"));
    let rules = Rules::compile_with(&rules, &options).map_err(|error| unusable(error.into()))?;
    let Checkpoint { engine, progress, held } = driver;
    let mut driver = Driver::resume(runtime.launch(Start::Saved(&engine)).map_err(unusable)?, &rules, progress, held);
    let mut sinks = Sinks::open(&Store::State(folder.into()), &identity, Some(sinks))?;
    sinks.follow(driver.rules());
    for commit in commits {
        apply(&commit.round, &mut driver, None, &mut sinks, &mut None).map_err(unusable)?;
        sinks.drop_known();
        position.move_to(commit.position);
        recorded = commit.recorded;
    }
    driver.drain(&mut |rows, before| sinks.write(rows.output, before)).map_err(unusable)?;
    sinks.drop_known();
    // The run that made these rounds has said all this.
    driver.take_report();
    if sinks.last_queued() > driver.progress().rows {
        return Err(cut_short(folder));
    }
    sinks.tidy()?;
    sinks.commit()?;
    // The rows so far keep their ids. The first snapshot saves the new run before any row has it.
    sinks.set_run(wanted.run, driver.progress().rows);
    Ok(Recovered {
        identity: Identity { run: wanted.run, rules_name: wanted.rules_name.clone(), ..identity },
        driver,
        sinks,
        position,
        recorded,
    })
}

/// Whose the state is, if it is not this run's. A service's rules may change while it is stopped, as they may while it
/// runs, so it is known by the name of their file or else by their text.
fn other_owner(saved: &Identity, wanted: &Identity, has_same_rules: bool) -> Option<String> {
    match saved.kind {
        SourceKind::Brokers if wanted.kind != saved.kind => Some("a run on brokers".into()),
        SourceKind::Pipe if wanted.kind != saved.kind => Some("a run on a pipe".into()),
        SourceKind::Files if wanted.kind != saved.kind => Some("a run on files".into()),
        SourceKind::Files => (saved.run != wanted.run).then(|| "a run with other rules, data, tables or flags".into()),
        _ if has_same_rules || saved.rules_name == wanted.rules_name => None,
        _ => Some(format!("other rules, from a file named {}", saved.rules_name)),
    }
}
