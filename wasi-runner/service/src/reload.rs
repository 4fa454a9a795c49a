//! Takes changed rules and tables into a run on brokers. If they are no good, the old ones go on.

use eddyline_connectors::Target;
use eddyline_connectors::files::{Loaded, Program, read_rules};
use eddyline_connectors::files::{Stream, warnings};
use eddyline_driver::Command;
use eddyline_lang::Rules;
use eddyline_types::Batch;
use eddyline_types::wording::{counted, printable};
use log::Level;
use xxhash_rust::xxh3::xxh3_64;

use super::sources::Topic;
use super::watch::Watch;
use crate::error::Error;

pub struct Reloader {
    /// What is running.
    program: Program,
    watch: Watch,
    /// The sources, whose streams new rules must have too.
    topics: Vec<Topic>,
    /// Of each table as it was last given.
    digests: Vec<(String, u64)>,
    table_trouble: Option<Error>,
    pub reloads: u64,
    /// Whether the file's rules are refused, so that others are running.
    pub is_behind: bool,
}

#[derive(Default)]
pub struct Reload {
    pub commands: Vec<Command<'static>>,
    /// What to say once they are committed.
    pub news: Vec<(Level, String)>,
}

impl Reloader {
    pub fn new(program: Program, watch: Watch, topics: Vec<Topic>) -> Reloader {
        let digests = Vec::new();
        Reloader { program, watch, topics, digests, table_trouble: None, reloads: 0, is_behind: false }
    }

    /// The commands from the `running` rules, and from the tables as they were last given, to `loaded`.
    pub fn commands(&mut self, running: &Rules, loaded: Loaded) -> Vec<Command<'static>> {
        let is_same = running.text() == loaded.rules.text() && running.options() == loaded.rules.options();
        let digests: Vec<_> = loaded.tables.iter().map(|(name, rows)| (name.clone(), digest(rows))).collect();
        let changed = loaded.tables.into_iter().zip(&digests).filter(|(_, digest)| !self.digests.contains(digest));
        let tables = changed.map(|(table, _)| Command::table(table));
        // The tables go first, since a query that is rebuilt reads them.
        let reload = (!is_same).then(|| [Command::reload(&loaded.rules), Command::Settle]);
        let commands = tables.chain(reload.into_iter().flatten()).collect();
        self.digests = digests;
        commands
    }

    /// If `forced`, everything is read again whether or not it seems to have changed.
    pub fn poll(&mut self, forced: bool, running: &Rules, targets: &[Target]) -> Reload {
        let (mut reload, name) = (Reload::default(), self.program.name.clone());
        match self.watch.changed_rules(forced).map(|path| read_rules(path, &self.program.options)) {
            None => {}
            Some(Ok(text)) if text == self.program.text => self.is_behind = false,
            Some(text) => match text
                .map_err(Error::from)
                .and_then(|text| self.load(Program { text, ..self.program.clone() }, running, targets))
            {
                Ok(mut reload) => {
                    (self.reloads, self.is_behind) = (self.reloads + 1, false);
                    reload.news.push((Level::Info, format!("{name}: reloaded")));
                    return reload;
                }
                Err(failure) => {
                    // A diagnostic brings its own label.
                    let is_labelled = matches!(failure, Error::Connector(eddyline_connectors::Error::Rules(_)));
                    reload.news.push((if is_labelled { Level::Info } else { Level::Error }, failure.to_string()));
                    reload.news.push((Level::Warn, format!("{name}: not reloaded; the old rules go on")));
                    self.is_behind = true;
                }
            },
        }
        if self.watch.have_tables_changed(forced) {
            match self.load(self.program.clone(), running, targets) {
                Ok(refresh) => reload = Reload { news: [reload.news, refresh.news].concat(), ..refresh },
                Err(failure) => {
                    self.watch.forget_tables();
                    if self.table_trouble.replace(failure.clone()).as_ref() != Some(&failure) {
                        reload.news.push((Level::Warn, format!("the tables keep their old rows: {failure}")));
                    }
                }
            }
        }
        reload
    }

    fn load(&mut self, program: Program, running: &Rules, targets: &[Target]) -> Result<Reload, Error> {
        let mut news = Vec::new();
        let loaded = program.load(&mut |warning| news.push((Level::Warn, warning)))?;
        self.topics.iter().try_for_each(|topic| topic.check(&loaded.rules))?;
        targets.iter().try_for_each(|target| target.check(loaded.rules.outputs(), "output"))?;
        if program.text != self.program.text {
            news.extend(warnings(&loaded.rules, &program.name, Stream::Endless).map(|warning| (Level::Warn, warning)));
        }
        let commands = self.commands(running, loaded);
        for command in &commands {
            if let Command::Table(name, rows) = command {
                let rows = counted(rows.len() as u64, "row");
                news.push((Level::Info, format!("`{}`: refreshed, with {rows}", printable(name))));
            }
        }
        (self.program, self.table_trouble) = (program, None);
        Ok(if commands.is_empty() { Reload::default() } else { Reload { commands, news } })
    }
}

/// Tells whether a table's rows have changed.
fn digest(rows: &Batch) -> u64 {
    postcard::to_stdvec(rows).map_or(0, |bytes| xxh3_64(&bytes))
}
