//! Takes up an earlier run: its snapshot is restored, and its journal goes through the engine again.

use std::path::Path;

use eddyline_core::Rules;
use eddyline_host::Session;

use super::machine::Machine;
use super::record::Recorded;
use super::sinks::Sinks;
use super::sources::Position;
use super::state::{Earlier, Identity, Origin, Snapshot, cut_short, refusal};
use super::store::Store;
use crate::failure::Failure;

/// A run as it stands before this process's first round.
pub struct Standing {
    pub identity: Identity,
    pub machine: Machine,
    pub sinks: Sinks,
    pub position: Position,
    pub recorded: Option<Recorded>,
}

/// `wanted` and `rules` are what the command line gives.
pub fn recover(
    folder: &Path,
    Earlier { snapshot, rounds }: Earlier,
    wanted: &Identity,
    rules: &Rules,
    session: Session,
) -> Result<Standing, Failure> {
    let last_text = rounds.iter().flat_map(|round| &round.steps).rev().find_map(|step| step.rules_text());
    let has_same_rules = last_text.unwrap_or(&snapshot.rules) == rules.text();
    if let Some(other) = foreignness(&snapshot.identity, wanted, has_same_rules) {
        return Err(refusal(folder, format!("belongs to {other}")));
    }
    let Snapshot { identity, rules, options, machine, mut position, mut recorded, sinks } = snapshot;
    let unusable = |failure: Failure| refusal(folder, format!("cannot be used: {failure}"));
    let rules = Rules::compile_with(&rules, &options).map_err(|error| unusable(Failure::data(error)))?;
    let mut machine = Machine::restore(session, &rules, machine).map_err(unusable)?;
    let mut sinks = Sinks::open(&Store::State(folder.into()), &identity, sinks)?;
    for round in rounds {
        let mut apply = |step| machine.apply(step, &mut |output, before| sinks.write(output, before));
        round.steps.iter().try_for_each(&mut apply).map_err(unusable)?;
        sinks.drop_known();
        position.move_to(round.position);
        recorded = round.recorded;
    }
    if sinks.last_queued() > machine.progress.rows {
        return Err(cut_short(folder));
    }
    sinks.tidy()?;
    sinks.commit()?;
    // The rows so far keep their ids. The first snapshot saves the new run before any row has it.
    sinks.set_run(wanted.run);
    Ok(Standing {
        identity: Identity { run: wanted.run, rules_name: wanted.rules_name.clone(), ..identity },
        machine,
        sinks,
        position,
        recorded,
    })
}

/// Whose the state is, if it is not this run's. A service's rules may change while it is stopped, as they may while it
/// runs, so it is known by the name of their file or else by their text.
fn foreignness(saved: &Identity, wanted: &Identity, has_same_rules: bool) -> Option<String> {
    match saved.origin {
        Origin::Brokers if wanted.origin != saved.origin => Some("a run on brokers".into()),
        Origin::Pipe if wanted.origin != saved.origin => Some("a run on a pipe".into()),
        Origin::Files if wanted.origin != saved.origin => Some("a run on files".into()),
        Origin::Files => (saved.run != wanted.run).then(|| "a run with other rules, data, tables or flags".into()),
        _ if has_same_rules || saved.rules_name == wanted.rules_name => None,
        _ => Some(format!("other rules, from a file named {}", saved.rules_name)),
    }
}
