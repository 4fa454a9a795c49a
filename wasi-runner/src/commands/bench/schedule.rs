//! Runs the unmeasured cells of a plan on worker threads, shows progress, and stops at once on Ctrl-C.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use eddyline_lab::protocol::trials::shuffled;
use eddyline_lab::results::Cell;
use eddyline_types::wording::printable;
use indicatif::ProgressBar;

use super::plan::Plan;
use super::progress::Progress;
use super::rig::Rig;
use crate::failure::Failure;
use crate::signals::Signals;

const TICK: Duration = Duration::from_millis(100);

/// A heat is the cells whose trials take turns, so that a change in the machine's speed falls on all of them alike.
/// They are all in memory at once, and none is kept until all are done. So it takes no more points past either limit.
const HEAT_CELLS: usize = 48;
const HEAT_WARM_UP: Duration = Duration::from_secs(5);

/// The positions of cells that run the same point.
type Group = Vec<usize>;

/// Measures each cell that is `None` in `done`, and calls `finished` whenever some more are.
///
/// After an interrupt it leaves the rest as they are. Its threads are then still at work, and end with the process.
pub fn run(
    (plan, rig): (&Arc<Plan>, &Arc<Rig>),
    done: &mut [Option<Cell>],
    jobs: usize,
    signals: &Signals,
    mut finished: impl FnMut(&[Option<Cell>]),
) -> Result<(), Failure> {
    let groups = groups(plan, done, jobs);
    let mut progress = Progress::new(done.iter().filter(|cell| cell.is_none()).count() as u64 * rig.steps());
    let bar = progress.bar.clone();
    let (workers, groups) = (jobs.min(groups.len()), Arc::new(Mutex::new(groups)));
    // One trial has nothing to take turns with, and several jobs need the points shared out.
    let pooled = jobs == 1 && rig.runs() > 1;
    let (sender, results) = mpsc::channel();
    for _ in 0..workers {
        let (plan, rig, groups, bar, sender) = (plan.clone(), rig.clone(), groups.clone(), bar.clone(), sender.clone());
        let worker = thread::Builder::new().spawn(move || work((&plan, &rig), &groups, pooled, &bar, &sender));
        worker.map_err(|error| Failure::io("cannot start a thread", error))?;
    }
    drop(sender);

    while !signals.should_stop() {
        match results.recv_timeout(TICK) {
            Ok(cells) => {
                cells.into_iter().for_each(|(position, cell)| done[position] = Some(cell));
                bar.suspend(|| finished(done));
            }
            Err(RecvTimeoutError::Timeout) => bar.tick(),
            Err(RecvTimeoutError::Disconnected) => break,
        }
        progress.log(|_| format!("{} of {} cells", done.iter().flatten().count(), done.len()));
    }
    results.try_iter().flatten().for_each(|(position, cell)| done[position] = Some(cell));
    bar.finish_and_clear();
    Ok(())
}

/// A point's cells go together, so that their trials interleave, unless that would leave jobs idle.
///
/// The next to run is last. An experiment's points are in shuffled order: drift between heats is then no trend along the
/// sweep, and the pace so far foretells the rest.
fn groups(plan: &Plan, done: &[Option<Cell>], jobs: usize) -> Vec<Group> {
    let waiting: Vec<usize> = (0..done.len()).filter(|&position| done[position].is_none()).collect();
    let mut groups: Vec<&[usize]> = waiting.chunk_by(|&a, &b| plan.cells[a].same_point(&plan.cells[b])).collect();
    if groups.len() < jobs {
        groups = waiting.chunks(1).collect();
    }
    let mut groups: Vec<Group> = shuffled(groups.len(), 0).into_iter().map(|index| groups[index].to_vec()).collect();
    groups.sort_by_key(|group| &plan.cells[group[0]].experiment);
    groups
}

/// Measures one heat after another. With `pooled` a heat is several points of an experiment, and otherwise one group.
fn work(
    (plan, rig): (&Plan, &Rig),
    groups: &Mutex<Vec<Group>>,
    pooled: bool,
    bar: &ProgressBar,
    results: &Sender<Vec<(usize, Cell)>>,
) {
    for seed in 0.. {
        let (mut positions, start) = (Vec::<usize>::new(), Instant::now());
        let next = || {
            let joins = |group: &mut Group| {
                positions.first().is_none_or(|&first| {
                    let has_room = positions.len() + group.len() <= HEAT_CELLS && start.elapsed() < HEAT_WARM_UP;
                    pooled && has_room && plan.cells[first].experiment == plan.cells[group[0]].experiment
                })
            };
            let group = groups.lock().expect("no thread panics with this lock").pop_if(joins)?;
            let cells: Vec<Cell> = group.iter().map(|&position| plan.cells[position].clone()).collect();
            let label = if positions.is_empty() { cells[0].label() } else { cells[0].experiment.clone() };
            bar.set_message(printable(&label).into_owned());
            positions.extend(group);
            Some((plan.experiment_of(&cells[0]).expect("the plan has checked every point"), cells))
        };
        let cells = rig.measure(next, seed, || bar.inc(1));
        if cells.is_empty() || results.send(positions.into_iter().zip(cells).collect()).is_err() {
            return;
        }
    }
}
