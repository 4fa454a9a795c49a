//! Tests of rules. A test is an experiment and the rows that it should give, so its file has an experiment's keys.
//!
//! `file` reads and rewrites the TOML, `rows` compares rows with the expected ones, and `junit` writes the report for CI.

mod file;
mod junit;
mod rows;

use eddyline_engine::Strategy;
use eddyline_lang::Limits;

pub use file::TestFile;
pub use junit::{CaseReport, junit};

use crate::experiment::{Error, Experiment};
use crate::sim::{Player, Setup};
use rows::Table;

/// Rows that a test may give, at most. They are all held, and nobody could read a difference among more.
const MOST_ROWS: usize = 100_000;

/// One test.
#[derive(Clone, Debug)]
pub struct RuleTest {
    /// Its own name, or else its number in the file.
    pub name: String,
    pub experiment: Experiment,
    /// The file that the rules were read from, as the test names it.
    pub rules_file: Option<String>,
    /// The expected rows, as CSV or JSON Lines. `None` until some are written or accepted.
    expect: Option<String>,
    /// How far a number may be from the expected one.
    tolerance: f64,
}

/// What came of a test that ran.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// How the rows differ from the expected ones, for people. `None` if the test passes.
    pub difference: Option<String>,
    /// The text for `expect` with which it would pass, with the columns and in the style that it has.
    pub accepted: String,
    /// What the reader had to say of the events.
    pub warnings: Vec<String>,
}

impl RuleTest {
    pub fn run(&self, limits: Limits) -> Result<Outcome, Error> {
        let setup = Setup::limited(&self.experiment, limits)?;
        let (actual, zone) = (rows_of(&setup)?, self.experiment.zone.as_deref());
        let expected = Table::parse(self.expect.as_deref().unwrap_or_default(), zone)?;
        let difference = match (&self.expect, expected.difference(&actual, self.tolerance)) {
            (None, rows) => Some(format!("it has no `expect`\n{}", rows.as_deref().unwrap_or("it gives no rows"))),
            (Some(_), difference) => difference,
        };
        Ok(Outcome { difference, accepted: expected.rewritten(&actual), warnings: setup.warnings().to_vec() })
    }
}

fn rows_of(setup: &Setup) -> Result<Table, Error> {
    let (mut player, mut table) = (Player::start(setup, Strategy::Reactive)?, Table::for_rules(setup.rules()));
    while !player.status().done {
        player.step(4096)?.outputs.iter().flat_map(|output| output.rows()).for_each(|row| table.push(row.columns()));
        if table.len() > MOST_ROWS {
            return Err(Error::invalid(format!("it gives more than {MOST_ROWS} rows, which is too many for a test")));
        }
    }
    Ok(table)
}
