//! Shares the unmeasured cells of a plan among worker threads.
//!
//! Cells are measured in *blocks*, as in a randomised block design: the trials of a block's cells are interleaved, so
//! that a change in the machine's speed affects all of them alike.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use eddyline_lab::protocol::trials::shuffled;
use eddyline_lab::results::Cell;

use super::plan::Plan;
use super::runner::Runner;
use crate::{Error, Progress};

/// How often progress is reported and the stop flag is read.
const TICK: Duration = Duration::from_millis(100);

/// A block's cells are all in memory at once, and none is saved until all are done. So a block takes no more points
/// once it has this many cells, or once warming them up has taken this long.
const MAX_BLOCK_CELLS: usize = 48;
const MAX_BLOCK_WARM_UP: Duration = Duration::from_secs(5);

/// The positions in the plan of cells that run the same point.
type Group = Vec<usize>;

#[derive(Clone)]
pub struct Schedule {
    pub plan: Arc<Plan>,
    pub runner: Arc<Runner>,
    pub jobs: usize,
}

/// What the worker threads share with each other and with the thread that reports progress.
#[derive(Default)]
struct Shared {
    /// The next to run is last.
    waiting: Mutex<Vec<Group>>,
    steps_done: AtomicU64,
    label: Mutex<String>,
}

impl Schedule {
    /// Measures each cell that is `None` in `done`, and calls `on_results` after each block.
    ///
    /// Once `stop` is set it returns without waiting for the threads, each of which ends after its current block.
    pub fn run(
        &self,
        done: &mut [Option<Cell>],
        stop: &AtomicBool,
        mut progress: impl FnMut(Progress<'_>),
        mut on_results: impl FnMut(&[Option<Cell>]),
    ) -> Result<(), Error> {
        let groups = self.groups(done);
        let steps = groups.iter().flatten().count() as u64 * self.runner.steps();
        let workers = self.jobs.min(groups.len());
        let shared = Arc::new(Shared { waiting: Mutex::new(groups), ..Shared::default() });
        let (sender, results) = mpsc::channel();
        for _ in 0..workers {
            let (schedule, shared, sender) = (self.clone(), shared.clone(), sender.clone());
            let worker = thread::Builder::new().spawn(move || schedule.work(&shared, &sender));
            worker.map_err(|error| Error::io("cannot start a thread", error))?;
        }
        drop(sender);

        while !stop.load(Ordering::Relaxed) {
            let (steps_done, label) = (shared.steps_done.load(Ordering::Relaxed), lock(&shared.label).clone());
            let (finished, planned) = (done.iter().flatten().count(), done.len());
            progress(Progress { steps_done, steps, finished, planned, label: &label });
            match results.recv_timeout(TICK) {
                Ok(cells) => {
                    cells.into_iter().for_each(|(position, cell)| done[position] = Some(cell));
                    on_results(done);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        results.try_iter().flatten().for_each(|(position, cell)| done[position] = Some(cell));
        Ok(())
    }

    /// Groups the unmeasured cells by point, so that their trials interleave, unless that would leave jobs idle.
    ///
    /// An experiment's points are shuffled. Drift between blocks then cannot pass for a trend along the sweep, and the
    /// pace so far predicts the time that is left.
    fn groups(&self, done: &[Option<Cell>]) -> Vec<Group> {
        let cells = &self.plan.cells;
        let waiting: Vec<usize> = (0..done.len()).filter(|&position| done[position].is_none()).collect();
        let mut groups: Vec<&[usize]> = waiting.chunk_by(|&a, &b| cells[a].same_point(&cells[b])).collect();
        if groups.len() < self.jobs {
            groups = waiting.chunks(1).collect();
        }
        let mut groups: Vec<Group> =
            shuffled(groups.len(), 0).into_iter().map(|index| groups[index].to_vec()).collect();
        groups.sort_by_key(|group| &cells[group[0]].experiment);
        groups
    }

    /// Measures one block after another, until no group is waiting.
    fn work(&self, shared: &Shared, results: &Sender<Vec<(usize, Cell)>>) {
        let Schedule { plan, runner, jobs } = self;
        // A block is several points of one experiment. It is a single group if there is only one trial, which has
        // nothing to interleave with, or if there are several jobs, which need the points shared out.
        let several_points = *jobs == 1 && runner.runs() > 1;
        for seed in 0.. {
            let (mut block, start) = (Vec::<usize>::new(), Instant::now());
            let next_group = || {
                let fits = |group: &mut Group| {
                    block.first().is_none_or(|&first| {
                        several_points
                            && block.len() + group.len() <= MAX_BLOCK_CELLS
                            && start.elapsed() < MAX_BLOCK_WARM_UP
                            && plan.cells[first].experiment == plan.cells[group[0]].experiment
                    })
                };
                let group = lock(&shared.waiting).pop_if(fits)?;
                let cells: Vec<Cell> = group.iter().map(|&position| plan.cells[position].clone()).collect();
                *lock(&shared.label) = if block.is_empty() { cells[0].label() } else { cells[0].experiment.clone() };
                block.extend(group);
                Some((plan.experiment_of(&cells[0]).expect("the plan has checked every point"), cells))
            };
            let cells = runner.measure(next_group, seed, || _ = shared.steps_done.fetch_add(1, Ordering::Relaxed));
            if cells.is_empty() || results.send(block.into_iter().zip(cells).collect()).is_err() {
                return;
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread panics with this lock")
}
