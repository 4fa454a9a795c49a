//! Measures cells, each in a new session of its runtime.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Instant;

use eddyline_host::{Allowance, Guest, Instruments, Runtime, Session};
use eddyline_lab::experiment::Experiment;
use eddyline_lab::protocol::trials::Method;
use eddyline_lab::results::Cell;
use eddyline_lab::results::statistics::Estimate;
use eddyline_lab::sim::Profile;

use super::plan::runtime_of;
use crate::Error;

pub struct Runner {
    method: Method,
    allowance: Allowance,
    guest: Option<Guest>,
    /// Counting fuel slows the guest, so times never come from this one.
    metered: Option<Guest>,
    /// The seconds that each session took to start.
    starts: Mutex<BTreeMap<Runtime, Vec<f64>>>,
}

impl Runner {
    pub fn new(method: Method, allowance: Allowance, wasi: bool, fuel: bool) -> Result<Runner, Error> {
        let compile = |fuel| Guest::compile(Instruments { fuel, interruptible: allowance.time.is_some() });
        let guest = wasi.then(|| compile(false)).transpose()?;
        let metered = fuel.then(|| compile(true)).transpose()?;
        Ok(Runner { method, allowance, guest, metered, starts: Mutex::default() })
    }

    /// How often [`Runner::measure`] reports progress for each cell.
    pub fn steps(&self) -> u64 {
        self.method.steps() + u64::from(self.metered.is_some())
    }

    /// Takes cells from `next` for as long as it gives any, warming each up, and then measures them all together.
    pub fn measure(
        &self,
        mut next: impl FnMut() -> Option<(Experiment, Vec<Cell>)>,
        seed: u64,
        mut progress: impl FnMut(),
    ) -> Vec<Cell> {
        let (mut cells, mut entrants, mut experiments) = (Vec::new(), Vec::new(), Vec::new());
        while let Some((experiment, more)) = next() {
            let experiment = Rc::new(experiment);
            for cell in more {
                let session = self.connect(runtime_of(&cell));
                entrants.push(session.and_then(|session| self.method.warm_up(session, &experiment, &cell)));
                experiments.push(Rc::clone(&experiment));
                cells.push(cell);
                progress();
            }
        }
        self.method.race(&mut cells, entrants, seed, &mut progress);
        let Some(metered) = &self.metered else { return cells };
        for (cell, experiment) in cells.iter_mut().zip(experiments) {
            if let (Runtime::Wasi, Some(profile), None) = (runtime_of(cell), &cell.profile, &cell.error) {
                match self.fuel(metered, &experiment, profile) {
                    Ok(fuel) => cell.fuel = Some(fuel),
                    Err(error) => cell.error = Some(error.context("counting fuel").to_string()),
                }
            }
            progress();
        }
        cells
    }

    pub fn runs(&self) -> u32 {
        self.method.runs
    }

    /// Seconds spent compiling and starting, by name.
    pub fn startup(&self) -> BTreeMap<String, f64> {
        let compiles =
            [("guest", &self.guest), ("metered_guest", &self.metered)].into_iter().filter_map(|(name, guest)| {
                let Guest { compile_time, cached, .. } = guest.as_ref()?;
                Some((format!("{name}_{}", if *cached { "from_cache" } else { "compile" }), compile_time.as_secs_f64()))
            });
        let starts = self.starts.lock().expect("no thread panics with this lock");
        let medians =
            starts.iter().filter_map(|(runtime, all)| Some((format!("{runtime}_start"), Estimate::of(all)?.value)));
        compiles.chain(medians).collect()
    }

    fn connect(&self, runtime: Runtime) -> Result<Session, eddyline_host::Error> {
        let start = Instant::now();
        let session = match runtime {
            Runtime::Wasi => eddyline_host::in_guest(self.guest.as_ref().expect("the plan uses it"), self.allowance)?,
            Runtime::Native => eddyline_host::in_child(self.allowance)?,
        };
        let seconds = start.elapsed().as_secs_f64();
        self.starts.lock().expect("no thread panics with this lock").entry(runtime).or_default().push(seconds);
        Ok(session)
    }

    /// Counts the fuel of one replay in a new guest. The allocator's work is fuel too, so the heap must not depend on
    /// earlier trials.
    fn fuel(&self, metered: &Guest, experiment: &Experiment, profile: &Profile) -> Result<u64, Error> {
        let mut session = eddyline_host::in_guest(metered, self.allowance)?;
        session.record(experiment, self.method.limits)?;
        Ok(session.time(profile, 0)?.replay_ns as u64)
    }
}
