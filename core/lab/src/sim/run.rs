//! Running an experiment from end to end.

use eddyline_engine::Strategy;
use eddyline_types::Row;

use super::Player;
use crate::experiment::{Digest, Error, Experiment};

impl Experiment {
    /// Runs the experiment under the default [`Limits`](eddyline_lang::Limits), passes each row to `take`, and returns
    /// the digest of the rows. A sweep is ignored: use [`Experiment::at`] to run one of its points.
    ///
    /// ```
    /// # mod eddyline_core { pub use {eddyline_engine::Strategy, eddyline_lab::experiment}; }
    /// use eddyline_core::Strategy;
    /// use eddyline_core::experiment::Experiment;
    ///
    /// let experiment = Experiment::parse(r#"
    ///     source = "generator"
    ///     parameters = { events = 100 }
    ///     rules = "SELECT avg(value) AS mean FROM reading KEEP EVERY 10 ROWS;"
    /// "#)?;
    /// let mut means = Vec::new();
    /// let digest = experiment.run(Strategy::Reactive, |row| means.push(row.get("mean")))?;
    /// assert_eq!(means.len(), 10);
    /// assert_eq!(digest, experiment.run(Strategy::Iterative, |_| {})?);
    /// # Ok::<(), eddyline_core::experiment::Error>(())
    /// ```
    pub fn run(&self, strategy: Strategy, mut take: impl FnMut(Row<'_>)) -> Result<Digest, Error> {
        const STEP_EVENTS: usize = 4096;
        let mut player = Player::new(self, strategy)?;
        while !player.status().done {
            player.step(STEP_EVENTS)?.outputs.iter().flat_map(|output| output.rows()).for_each(&mut take);
        }
        Ok(player.status().digest)
    }
}
