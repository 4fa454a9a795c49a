//! Runs rules over events in every way that must not matter: either strategy, any batch size, a save and restore,
//! several engines that share out the keys.

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use eddyline_core::{Batch, Engine, Error, Options, Output, Rules, Strategy, Value};
use eddyline_engine::Split;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

pub const SECOND: i64 = 1_000_000;

pub struct Dice(Xoshiro256PlusPlus);

impl Dice {
    pub fn new(seed: u64) -> Dice {
        Dice(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.0.next_u64() % end as u64) as usize
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub strategy: Strategy,
    pub batch: usize,
    /// Whether to save and restore after each batch.
    pub restores: bool,
    /// Whether to run the clock to the time of each batch before pushing it.
    pub advances: bool,
}

/// The reference comes first.
pub fn modes(batch: usize) -> Vec<Mode> {
    let plain = |strategy, batch| Mode { strategy, batch, restores: false, advances: false };
    let mut modes = vec![plain(Strategy::Iterative, 1), plain(Strategy::Reactive, 1)];
    for strategy in Strategy::ALL {
        modes.push(plain(strategy, usize::MAX));
        modes.push(Mode { strategy, batch, restores: true, advances: batch.is_multiple_of(2) });
    }
    modes
}

pub struct Run {
    pub rules: Rules,
    pub tables: Vec<(String, Batch)>,
    pub events: Batch,
    pub until: Option<i64>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    pub rows: Vec<String>,
    pub pending: u64,
}

impl Run {
    pub fn outcome(&self, mode: Mode) -> Result<Outcome, Error> {
        let mut engine = Engine::new(&self.rules, mode.strategy);
        let mut rows = Vec::new();
        let mut note = |output: &Output| rows.extend(output.rows().map(|row| row.to_string()));
        self.tables.iter().try_for_each(|(name, table)| engine.load_table(name, table))?;
        let mut batch = Batch::new();
        for chunk in (0..self.events.len()).collect::<Vec<_>>().chunks(mode.batch) {
            self.fill(&mut batch, chunk);
            if mode.advances {
                note(engine.advance(batch.times()[0])?);
            }
            note(engine.push(&batch)?);
            if mode.restores {
                engine = Engine::restore(&engine.save())?;
            }
        }
        if let Some(until) = self.until {
            note(engine.advance(until)?);
        }
        note(engine.finish()?);
        Ok(Outcome { rows, pending: engine.stats().pending })
    }

    fn fill(&self, batch: &mut Batch, rows: &[usize]) {
        batch.clear();
        for &row in rows {
            batch.event_in(self.events.stream(row), self.events.times()[row]);
            self.events.fields(row).for_each(|(name, value)| _ = batch.set(name, value));
        }
    }

    /// The outcome of several engines that share out the keys.
    fn split_outcome(&self, split: &Split, size: usize) -> Result<Outcome, Error> {
        let (mut engines, mut rows) = (split.engines(2 + size as u32 % 3, Strategy::ALL[size % 2]), Vec::new());
        for engine in &mut engines {
            self.tables.iter().try_for_each(|(name, table)| engine.load_table(name, table))?;
        }
        let mut call = |call: &dyn Fn(&mut Engine) -> Result<&Output, Error>| {
            let outputs = engines.iter_mut().map(|engine| call(engine).cloned()).collect::<Result<_, _>>()?;
            rows.extend(split.merge(outputs).rows().map(|row| row.to_string()));
            Ok::<(), Error>(())
        };
        let mut batch = Batch::new();
        for chunk in (0..self.events.len()).collect::<Vec<_>>().chunks(size) {
            self.fill(&mut batch, chunk);
            call(&|engine| engine.push(&batch))?;
        }
        self.until.into_iter().try_for_each(|until| call(&|engine| engine.advance(until)))?;
        call(&|engine| engine.finish())?;
        Ok(Outcome { rows, pending: Split::stats(&engines.iter().collect::<Vec<_>>()).pending })
    }

    /// The outcome that every mode gives, or how one differs.
    pub fn agreed(&self, batch: usize) -> Result<Outcome, String> {
        let run = |mode| match catch_unwind(AssertUnwindSafe(|| self.outcome(mode))) {
            Ok(outcome) => outcome.map_err(|error| format!("{mode:?} failed: {error}")),
            Err(_) => Err(format!("{mode:?} panicked")),
        };
        let modes = modes(batch);
        let reference = run(modes[0])?;
        let compare = |other: Outcome, name: String| {
            let show = |outcome: &Outcome| format!("{}\n{} pending", outcome.rows.join("\n"), outcome.pending);
            let differs = || format!("{:?} gave\n{}\n{name} gave\n{}", modes[0], show(&reference), show(&other));
            if other == reference { Ok(()) } else { Err(differs()) }
        };
        modes[1..].iter().try_for_each(|&mode| compare(run(mode)?, format!("{mode:?}")))?;
        if let Some(split) = Split::of(&self.rules) {
            let outcome = self.split_outcome(&split, batch).map_err(|error| format!("the split failed: {error}"))?;
            compare(outcome, format!("the split by {:?}", split.field()))?;
        }
        Ok(reference)
    }
}

/// Generated rules and events, as text, so that a failure prints as a corpus case.
#[derive(Clone, Default)]
pub struct Case {
    pub rules: String,
    pub fields: Vec<&'static str>,
    /// The second, the stream and the cells of each event.
    pub events: Vec<(i64, &'static str, Vec<String>)>,
    /// The rows of the table `t`, which has the same fields.
    pub table: Vec<Vec<String>>,
    /// Other rules that must give the same rows.
    pub equivalent: Option<String>,
    pub members: bool,
    pub until: Option<i64>,
}

impl Case {
    pub fn run(&self) -> Result<Run, String> {
        let mut options = Options::default();
        options.members = self.members;
        let rules = Rules::compile_with(&self.rules, &options).map_err(|error| error.render(&self.rules, "rules"))?;
        let (mut events, mut table) = (Batch::new(), Batch::new());
        let fill = |batch: &mut Batch, cells: &[String]| {
            self.fields.iter().zip(cells).for_each(|(field, cell)| _ = batch.set(field, Value::infer(cell)));
        };
        self.events.iter().for_each(|(second, stream, cells)| fill(events.event_in(stream, second * SECOND), cells));
        self.table.iter().for_each(|cells| fill(table.event(0), cells));
        let tables = rules.tables().iter().map(|known| (known.name.clone(), table.clone())).collect();
        Ok(Run { rules, tables, events, until: self.until.map(|second| second * SECOND) })
    }

    fn as_corpus_case(&self) -> String {
        let header = self.fields.join(",");
        let mut text =
            format!("[[case]]\nrules = \"\"\"\n{}\n\"\"\"\ninput = \"\"\"\n_time,_stream,{header}\n", self.rules);
        self.events
            .iter()
            .for_each(|(second, stream, cells)| writeln!(text, "{second},{stream},{}", cells.join(",")).unwrap());
        let table: Vec<String> = self.table.iter().map(|cells| cells.join(",")).collect();
        let (members, until) = (self.members, self.until);
        format!(
            "{text}\"\"\"\nfiles = {{ \"t.csv\" = \"{header}\\n{}\" }}\n# members: {members}, until: {until:?}",
            table.join("\\n")
        )
    }
}

/// Checks that generated cases give the same rows in every mode.
pub fn check_generated(cases: u64, generate: fn(&mut Dice) -> Case) {
    let check = |case: &Case, seed: u64| {
        let (run, batch) = (case.run()?, 2 + Dice::new(!seed).below(14));
        let outcome = run.agreed(batch)?;
        if let Some(rules) = case.equivalent.clone() {
            let other = Case { rules, ..case.clone() }.run()?.outcome(modes(batch)[1]).map_err(|it| it.to_string())?;
            if other != outcome {
                return Err(format!("they gave\n{outcome:#?}\nand equivalent rules gave\n{other:#?}"));
            }
        }
        if seed.is_multiple_of(4) {
            crate::explain::agrees(&run, &outcome.rows)?;
        }
        Ok(!outcome.rows.is_empty())
    };
    check_each(cases, check, generate);
}

/// Checks generated cases, and prints the first that fails with as few events as will show it. `check` takes a case and
/// its seed, and gives whether the case had any row.
///
/// `EDDYLINE_CASES` sets how many, in place of `cases`, and `EDDYLINE_SEED` the first seed.
pub fn check_each(cases: u64, check: fn(&Case, u64) -> Result<bool, String>, generate: fn(&mut Dice) -> Case) {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let (first, cases) = (setting("EDDYLINE_SEED").unwrap_or(0), setting("EDDYLINE_CASES").unwrap_or(cases));
    let mut with_rows = 0;
    for seed in first..first + cases {
        let mut case = generate(&mut Dice::new(seed));
        match check(&case, seed) {
            Ok(has_rows) => with_rows += u64::from(has_rows),
            Err(_) => {
                for event in (0..case.events.len()).rev() {
                    let mut fewer = case.clone();
                    fewer.events.remove(event);
                    case = if check(&fewer, seed).is_err() { fewer } else { case };
                }
                panic!("seed {seed}\n{}\n{}", case.as_corpus_case(), check(&case, seed).unwrap_err());
            }
        }
    }
    assert!(cases < 100 || with_rows * 3 > cases, "only {with_rows} of {cases} cases gave any row");
}
