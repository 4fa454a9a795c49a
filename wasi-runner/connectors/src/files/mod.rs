//! From a rules file and named data to compiled rules, tables, and events in time order.
//!
//! ```text
//! Origin → Pass → as it is | Sort | Reorder → Merge
//! ```
//!
//! A file is read twice. The first pass reads only its times, and shows whether it needs sorting, so an ordered file
//! of any size streams through in little memory and touches no disk. Files whose times overlap are open together
//! while they merge. If that would be too many, they are read one after another into a sort.

mod binding;
mod log;
mod order;
mod origin;
mod pass;
mod program;
mod replay;
mod rules_file;
mod sort;
mod source;

use std::path::{Path, PathBuf};

use eddyline_formats::{Content, Settings};
use eddyline_lang::{Options, Rules};
use eddyline_types::Batch;

pub use binding::{Binding, combine, listed, names, warn_unfed};
use log::Log;
pub use log::Tally;
pub use order::Step;
use order::{Chain, Events, Lane, Merge, Opener, Reorder};
pub use origin::Origin;
pub use pass::Pass;
use program::add_rows;
pub use program::{Loaded, Program, read_rules};
pub use replay::Replay;
pub use rules_file::{RulesFile, Stream, tell_warnings, warnings};
use sort::Sort;
use source::{Source, Survey};

use crate::Error;

/// Files that are open at once, at most. Each takes buffers and up to two handles, of which macOS allows 256.
const MOST_OPEN: usize = 64;

/// The data that rules run on, and how it is read and ordered.
#[derive(Clone, Debug, Default)]
pub struct Data {
    /// Each is `PATH`, `STREAM=PATH` or `TABLE=PATH`, where `-` is stdin.
    pub arguments: Vec<PathBuf>,
    pub read: Settings,
    /// How far out of order events may be. If `None`, files are sorted and a pipe must be in order.
    pub max_delay_us: Option<i64>,
    /// Where bad and late rows are kept.
    pub rejects: Option<PathBuf>,
}

/// Rules that are compiled against the headers of their data, which is yet to be read.
pub struct Inputs {
    pub rules_file: RulesFile,
    pub rules: Rules,
    settings: Settings,
    max_delay_us: Option<i64>,
    sources: Vec<Source>,
    /// The tables that come from SQLite, which are read at once.
    stored: Vec<(String, Batch)>,
    log: Log,
}

/// What to do if no events are named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unnamed {
    ReadStdin,
    ReadNothing,
}

impl Inputs {
    pub fn open(rules_path: &Path, data: &Data, mut options: Options, unnamed: Unnamed) -> Result<Inputs, Error> {
        let settings = data.read.clone();
        options.zone.clone_from(&settings.zone);
        let rules_file = RulesFile::read(rules_path, &options)?;
        let outline = rules_file.outline(&options)?;
        let mut bindings =
            data.arguments.iter().map(|argument| Binding::parse(argument, &outline)).collect::<Result<Vec<_>, _>>()?;
        if unnamed == Unnamed::ReadStdin && bindings.iter().all(|binding| binding.content == Content::Table) {
            bindings.push(Binding { path: "-".into(), target: None, content: Content::Events });
        }
        let paths = bindings.iter().map(|binding| binding.path.as_path()).chain([rules_path]);
        if paths.filter(|&path| path == Path::new("-")).count() > 1 {
            return Err(Error::invalid("stdin can be read only once; name a file for the rest"));
        }
        let log = Log::new(data.rejects.as_deref(), &settings.limits)?;
        let (mut sources, mut stored, mut headers) = (Vec::new(), Vec::new(), Vec::new());
        for binding in bindings {
            if let Some((header, rows)) = binding.read_database(&outline)? {
                stored.push((binding.target.unwrap_or_default(), rows));
                headers.push((header, Content::Table));
                continue;
            }
            let (source, header) = Source::open(binding, &settings, &outline)?;
            headers.extend(header.map(|header| (header, source.binding.content)));
            sources.push(source);
        }
        options.headers = binding::combine(&headers);
        let rules = rules_file.compile(&options)?;
        Ok(Inputs { rules_file, rules, settings, max_delay_us: data.max_delay_us, sources, stored, log })
    }

    /// The inputs and tables that no file feeds.
    pub fn unfed(&self) -> Vec<&str> {
        let named = |name: &str| self.sources.iter().any(|source| source.binding.target.as_deref() == Some(name));
        let routed = self.sources.iter().any(|source| source.binding.target.is_none());
        names(self.rules.inputs())
            .filter(|_| !routed)
            .chain(names(self.rules.tables()))
            .filter(|name| !named(name) && self.stored.iter().all(|(table, _)| table != name))
            .collect()
    }

    /// Says what seems amiss before a run starts.
    pub fn warn(&self) {
        tell_warnings(&self.rules, &self.rules_file.name, Stream::Finite);
        self.unfed().into_iter().for_each(warn_unfed);
    }

    /// Reads the rows of each table.
    pub fn read_tables(&mut self) -> Result<Vec<(String, Batch)>, Error> {
        let Inputs { rules, settings, sources, stored, log, .. } = self;
        let mut tables = Vec::new();
        stored.drain(..).for_each(|(table, rows)| add_rows(&mut tables, &table, &rows));
        for mut table in sources.extract_if(.., |source| source.binding.content == Content::Table) {
            let mut pass = table.pass(settings, rules)?;
            log.introduce(&table.origin.name, &pass.reader.report());
            while let step @ (Step::Events | Step::Idle) = pass.next(log)? {
                if step == Step::Events {
                    add_rows(&mut tables, table.binding.target.as_deref().unwrap_or_default(), pass.batch());
                }
            }
        }
        Ok(tables)
    }

    /// Opens the events, once the tables are loaded. The first pass over a lone file runs on another thread, and until
    /// it is over `take` is given the events that the file starts with, for as long as it asks for more.
    pub fn start_ahead(mut self, take: impl FnMut(&Batch) -> bool) -> Result<(Feed, Ahead), Error> {
        let ([source], None) = (&mut self.sources[..], self.max_delay_us) else {
            return Ok((self.start()?, Ahead::Stands));
        };
        if !source.origin.has_independent_passes() {
            return Ok((self.start()?, Ahead::Stands));
        }
        let mut pass = source.pass(&self.settings, &self.rules)?;
        let (surveyed, clock_us) = pass.read_during_survey(&source.origin, &self.settings, take);
        let survey = source.note(surveyed?, &mut self.log)?;
        if survey.ordered && survey.settings == self.settings {
            return Ok((Feed { events: Box::new(pass), log: self.log, clock_us }, Ahead::Stands));
        }
        Ok((self.open_events(vec![survey])?, Ahead::Void))
    }

    /// Opens the events, once the tables are read.
    pub fn start(mut self) -> Result<Feed, Error> {
        let surveys = self.sources.iter().map(|source| source.survey(&self.settings, &mut self.log));
        let surveys = surveys.collect::<Result<_, _>>()?;
        self.open_events(surveys)
    }

    fn open_events(self, surveys: Vec<Survey>) -> Result<Feed, Error> {
        let Inputs { rules, max_delay_us, sources, log, .. } = self;
        let unordered = surveys.iter().filter(|survey| !survey.ordered).count();
        let sort_bytes = sort::MEMORY_BYTES / unordered.clamp(1, 16);
        let is_crowded = most_overlapping(sources.iter().zip(&surveys)) > MOST_OPEN;
        let (mut lanes, mut crowd) = (Vec::new(), Vec::<Opener>::new());
        for (mut source, survey) in sources.into_iter().zip(surveys) {
            let (rules, max_delay_us) = (rules.clone(), max_delay_us.or(source.live.is_some().then_some(0)));
            let (first_us, is_in_crowd) = (survey.first_us, is_crowded && source.live.is_none());
            let open = move || -> Result<Box<dyn Events>, Error> {
                let mut pass = source.pass(&survey.settings, &rules)?;
                max_delay_us.inspect(|&delay| pass.reader.allow_delay(delay));
                Ok(match max_delay_us {
                    _ if is_in_crowd => Box::new(pass),
                    Some(delay @ 1..) => Box::new(Reorder::new(pass, delay)),
                    None if !survey.ordered => Box::new(Sort::new(pass, sort_bytes)),
                    _ => Box::new(pass),
                })
            };
            if is_in_crowd { crowd.push(Box::new(open)) } else { lanes.push(Lane::Closed(first_us, Box::new(open))) }
        }
        if is_crowded {
            // The sort is stable, so at one instant the file that was named first still goes first.
            lanes.insert(0, Lane::Open(Box::new(Sort::new(Chain::new(crowd), sort::MEMORY_BYTES)), 0));
        }
        Ok(Feed { events: Merge::of(lanes)?, log, clock_us: None })
    }
}

/// The most files whose times cover one instant.
fn most_overlapping<'a>(sources: impl Iterator<Item = (&'a Source, &'a Survey)> + Clone) -> usize {
    let sorted = |end: fn(&Survey) -> i64| {
        let files = sources.clone().filter(|(source, _)| source.live.is_none());
        let mut ends: Vec<i64> = files.map(|(_, survey)| end(survey)).collect();
        ends.sort_unstable();
        ends
    };
    let (firsts, lasts) = (sorted(|survey| survey.first_us), sorted(|survey| survey.last_us));
    let open_at = |(earlier, &first): (usize, &i64)| earlier + 1 - lasts.partition_point(|&last| last < first);
    firsts.iter().enumerate().map(open_at).max().unwrap_or(0)
}

/// What the first pass has shown of the events that were taken ahead of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ahead {
    /// The feed goes on after them.
    Stands,
    /// The file needs sorting, or must be read another way. The feed starts from the beginning.
    Void,
}

/// The events of all inputs, in time order.
pub struct Feed {
    events: Box<dyn Events>,
    log: Log,
    clock_us: Option<i64>,
}

impl Feed {
    /// Not to be called again after [`Step::End`].
    pub fn step(&mut self) -> Result<Step, Error> {
        let step = self.events.next(&mut self.log)?;
        if step == Step::Events {
            self.clock_us = self.batch().times().last().copied();
        }
        Ok(step)
    }

    /// The time of the newest event so far.
    pub fn clock_us(&self) -> Option<i64> {
        self.clock_us
    }

    /// The events of the last step.
    pub fn batch(&self) -> &Batch {
        self.events.batch()
    }

    /// Completes the rejects file, and says what reading came to.
    pub fn finish(self) -> Result<Tally, Error> {
        self.log.finish()
    }
}
