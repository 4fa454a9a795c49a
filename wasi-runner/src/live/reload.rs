//! Takes changed rules and tables into a run on brokers. If they are no good, the old ones go on.

use eddyline_connectors::files::{Loaded, Program, read_rules};
use eddyline_connectors::files::{Stream, warnings};
use eddyline_core::{Batch, Rules};
use eddyline_types::wording::{counted, printable};
use xxhash_rust::xxh3::xxh3_64;

use super::machine::{Machine, Step};
use super::sinks::Target;
use super::sources::Topic;
use super::watch::Watch;
use crate::failure::Failure;

pub struct Reloader {
    /// What is running.
    program: Program,
    watch: Watch,
    /// The sources and sinks, whose streams new rules must have too.
    topics: Vec<Topic>,
    targets: Vec<Target>,
    /// Of each table as it was last given.
    digests: Vec<(String, u64)>,
    table_trouble: Option<Failure>,
    pub reloads: u64,
    /// Whether the file's rules are refused, so that others are running.
    pub is_behind: bool,
}

#[derive(Default)]
pub struct Reload {
    /// The machine has taken the step that changes the rules, and is still to take those of the tables.
    pub steps: Vec<Step>,
    /// What to say once they are committed.
    pub news: Vec<String>,
}

impl Reloader {
    pub fn new(program: Program, watch: Watch, topics: Vec<Topic>, targets: Vec<Target>) -> Reloader {
        let digests = Vec::new();
        Reloader { program, watch, topics, targets, digests, table_trouble: None, reloads: 0, is_behind: false }
    }

    /// The steps from the `running` rules, and from the tables as they were last given, to `loaded`.
    pub fn steps(&mut self, running: &Rules, loaded: Loaded) -> Vec<Step> {
        let is_same = running.text() == loaded.rules.text() && running.options() == loaded.rules.options();
        let digests: Vec<_> = loaded.tables.iter().map(|(name, rows)| (name.clone(), digest(rows))).collect();
        let changed = loaded.tables.into_iter().zip(&digests).filter(|(_, digest)| !self.digests.contains(digest));
        let tables = changed.map(|((name, rows), _)| Step::Table(name, rows));
        let steps = (!is_same).then(|| Step::reload(&loaded.rules)).into_iter().chain(tables).collect();
        self.digests = digests;
        steps
    }

    /// If `forced`, everything is read again whether or not it seems to have changed.
    pub fn poll(&mut self, forced: bool, machine: &mut Machine) -> Reload {
        let (mut reload, name) = (Reload::default(), self.program.name.clone());
        match self.watch.changed_rules(forced).map(|path| read_rules(path, &self.program.options)) {
            None => {}
            Some(Ok(text)) if text == self.program.text => self.is_behind = false,
            Some(text) => match text
                .map_err(Failure::from)
                .and_then(|text| self.load(Program { text, ..self.program.clone() }, machine))
            {
                Ok(mut reload) => {
                    (self.reloads, self.is_behind) = (self.reloads + 1, false);
                    reload.news.push(format!("{name}: reloaded"));
                    return reload;
                }
                Err(failure) => {
                    let label = if matches!(failure, Failure::Rules(_)) { "" } else { "error: " };
                    reload.news.push(format!("{label}{failure}\nwarning: {name}: not reloaded; the old rules go on"));
                    self.is_behind = true;
                }
            },
        }
        if self.watch.have_tables_changed(forced) {
            match self.load(self.program.clone(), machine) {
                Ok(refresh) => reload = Reload { news: [reload.news, refresh.news].concat(), ..refresh },
                Err(failure) => {
                    self.watch.forget_tables();
                    if self.table_trouble.replace(failure.clone()).as_ref() != Some(&failure) {
                        reload.news.push(format!("warning: the tables keep their old rows: {failure}"));
                    }
                }
            }
        }
        reload
    }

    fn load(&mut self, program: Program, machine: &mut Machine) -> Result<Reload, Failure> {
        let mut news = Vec::new();
        let loaded = program.load(&mut |warning| news.push(warning))?;
        self.topics.iter().try_for_each(|topic| topic.check(&loaded.rules))?;
        self.targets.iter().try_for_each(|target| target.check(loaded.rules.outputs(), "output"))?;
        if program.text != self.program.text {
            news.extend(warnings(&loaded.rules, &program.name, Stream::Endless));
        }
        let steps = self.steps(&machine.rules, loaded);
        for step in &steps {
            match step {
                Step::Table(name, rows) => {
                    news.push(format!("`{}`: refreshed, with {}", printable(name), counted(rows.len() as u64, "row")));
                }
                // A change of rules gives no rows.
                _ => machine.apply(step, &mut |_, _| {}).inspect_err(|_| self.digests.clear())?,
            }
        }
        (self.program, self.table_trouble) = (program, None);
        Ok(if steps.is_empty() { Reload::default() } else { Reload { steps, news } })
    }
}

/// Tells whether a table's rows have changed.
fn digest(rows: &Batch) -> u64 {
    postcard::to_stdvec(rows).map_or(0, |bytes| xxh3_64(&bytes))
}
