//! The method of a benchmark, which `eddyline bench` and the standalone guest share.
//!
//! A *cell* is one strategy on one runtime at one point of a sweep. Each cell has its own server, so a failure affects
//! no other cell. After a warm-up the trials run in rounds, each in a new random order, so that a machine whose speed
//! drifts favours none of them.

use std::collections::BTreeMap;
use std::fmt::Display;

use eddyline_lang::Limits;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Client, Transport};
use crate::experiment::Experiment;
use crate::results::Cell;
use crate::sim::{DEFAULT_BUDGET, MIN_SAMPLE_NS, Profile, Trial};

/// A first replay that touches fewer rows than this is too short to be the warm-up, so one whole trial is discarded too.
const WARM_AFTER_ROWS: u64 = 10_000_000;

/// What is done for each cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Method {
    /// Timed trials.
    pub runs: u32,
    /// The rows that iterative may touch in one replay.
    pub budget: u64,
    /// Arrivals a second, if response time is wanted.
    pub rate: Option<f64>,
    pub limits: Limits,
}

impl Default for Method {
    /// Nine runs are the fewest whose 95% interval leaves out the fastest and the slowest.
    fn default() -> Method {
        Method { runs: 9, budget: DEFAULT_BUDGET, rate: None, limits: Limits::default() }
    }
}

impl Method {
    /// How often [`Method::measure`] reports progress for each cell, whether or not it fails.
    pub fn steps(&self) -> u64 {
        u64::from(self.runs) + 2
    }

    /// The entries for a report that describe this method and the version of the software.
    pub fn about(&self) -> BTreeMap<String, String> {
        let entries = [
            ("eddyline", Some(env!("CARGO_PKG_VERSION").into())),
            ("runs", Some(self.runs.to_string())),
            ("budget", Some(self.budget.to_string())),
            ("rate", self.rate.map(|rate| rate.to_string())),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
    }

    /// Fills in `cells`, which all run `experiment`. `connect` gives each its server, and `seed` picks the order.
    pub fn measure<L: Transport<Error: Display>>(
        &self,
        experiment: &Experiment,
        cells: &mut [Cell],
        seed: u64,
        mut connect: impl FnMut(&Cell) -> Result<Client<L>, L::Error>,
        mut progress: impl FnMut(),
    ) {
        let mut entrants = Vec::new();
        for cell in cells.iter() {
            entrants.push(connect(cell).and_then(|client| self.warm_up(client, experiment, cell)));
            progress();
        }
        self.race(cells, entrants, seed, progress);
    }

    /// Runs the trials of `cells`, each of which has [warmed up](Method::warm_up) or failed to. They may be of
    /// different points.
    pub fn race<L: Transport<Error: Display>>(
        &self,
        cells: &mut [Cell],
        mut entrants: Vec<Result<Entrant<L>, L::Error>>,
        seed: u64,
        mut progress: impl FnMut(),
    ) {
        for round in 0..self.runs {
            for index in shuffled(cells.len(), seed << 32 | u64::from(round)) {
                if let Ok(Entrant { client, profile, trials }) = &mut entrants[index] {
                    match client.time(profile, MIN_SAMPLE_NS) {
                        Ok(trial) => trials.push(trial),
                        Err(error) => entrants[index] = Err(error),
                    }
                }
                progress();
            }
        }
        for (cell, entrant) in cells.iter_mut().zip(entrants) {
            cell.error = entrant.and_then(|entrant| self.conclude(entrant, cell)).err().map(|error| error.to_string());
            progress();
        }
    }

    pub fn warm_up<L: Transport>(
        &self,
        mut client: Client<L>,
        experiment: &Experiment,
        cell: &Cell,
    ) -> Result<Entrant<L>, L::Error> {
        client.record(experiment, self.limits)?;
        let profile = client.profile(cell.strategy, self.budget)?;
        if profile.rows_touched < WARM_AFTER_ROWS {
            client.time(&profile, MIN_SAMPLE_NS)?;
        }
        Ok(Entrant { client, profile, trials: Vec::new() })
    }

    fn conclude<L: Transport>(&self, entrant: Entrant<L>, cell: &mut Cell) -> Result<(), L::Error> {
        let Entrant { mut client, profile, trials } = entrant;
        cell.record(profile.clone(), trials);
        cell.response = self.rate.map(|rate| client.respond(&profile, rate)).transpose()?;
        Ok(())
    }
}

/// A cell that has warmed up.
pub struct Entrant<L> {
    client: Client<L>,
    profile: Profile,
    trials: Vec<Trial>,
}

/// The numbers below `count`, in an order that depends on `seed` alone.
pub fn shuffled(count: usize, seed: u64) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_unstable_by_key(|&index| xxh3_64_with_seed(&(index as u64).to_le_bytes(), seed));
    order
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::experiment::{Error, Settings};
    use crate::protocol::{Reply, Request, Server};
    use eddyline_engine::Strategy;

    /// A server that logs whose trial it runs, and fails once it has run `lives` of them.
    struct Watched<'a> {
        server: Server,
        log: &'a RefCell<Vec<Strategy>>,
        lives: u32,
    }

    impl Transport for Watched<'_> {
        type Error = Error;

        fn call(&mut self, request: Request<'_>) -> Result<Reply<'_>, Error> {
            if let Request::Time { profile, .. } = &request {
                self.lives = self.lives.checked_sub(1).ok_or_else(|| Error::invalid("trapped"))?;
                self.log.borrow_mut().push(profile.strategy);
            }
            self.server.serve(request)
        }
    }

    fn measured(iterative_lives: u32) -> ([Cell; 2], Vec<Strategy>) {
        let mut experiment = Experiment::preset("base").unwrap();
        experiment.set("iterations", 3.0).unwrap();
        let mut cells = Strategy::ALL.map(|strategy| Cell::new("base", &experiment, Settings::new(), strategy, "test"));
        let (method, log, mut steps) = (Method::default(), RefCell::default(), 0);
        let connect = |cell: &Cell| {
            let mut ticks = (0..).step_by(MIN_SAMPLE_NS as usize);
            let lives = if cell.strategy == Strategy::Iterative { iterative_lives } else { u32::MAX };
            Ok(Client::new(Watched { server: Server::new(Box::new(move || ticks.next().unwrap())), log: &log, lives }))
        };
        method.measure(&experiment, &mut cells, 1, connect, || steps += 1);
        assert_eq!(steps, 2 * method.steps());
        (cells, log.into_inner())
    }

    #[test]
    fn after_a_warm_up_each_round_runs_every_cell_in_a_new_order() {
        let (cells, log) = measured(u32::MAX);
        assert_eq!((cells.map(|cell| cell.trials.len()), log.len()), ([9, 9], 20));
        let rounds = || log[2..].chunks(2);
        assert!(rounds().all(|round| round[0] != round[1]));
        assert!(Strategy::ALL.iter().all(|&strategy| rounds().any(|round| round[0] == strategy)));
    }

    #[test]
    fn a_cell_that_fails_is_left_without_figures_and_the_other_goes_on() {
        let ([reactive, iterative], _) = measured(4);
        assert_eq!((reactive.error, reactive.trials.len()), (None, 9));
        assert_eq!((iterative.error.as_deref(), iterative.events_per_second), (Some("trapped"), None));
    }
}
