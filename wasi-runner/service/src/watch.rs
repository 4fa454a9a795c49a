//! Notices when the rules' file or a table's changes, by looking: that works alike for editors that write in place, for
//! renames and for links, and on any file system.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use eddyline_connectors::files::Program;
use eddyline_connectors::sqlite::Database;

use crate::error::Error;

/// How often the rules' file is looked at, and how long a file must have been left alone before it is read.
const SETTLING: Duration = Duration::from_millis(300);

/// When each of some files was changed, and its length.
#[derive(Clone, Default, PartialEq)]
struct Stamp(Vec<Option<(SystemTime, u64)>>);

impl Stamp {
    fn of<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Stamp {
        let stamp = |path| {
            let metadata = fs::metadata(path).ok().filter(|metadata| metadata.len() > 0)?;
            Some((metadata.modified().ok()?, metadata.len()))
        };
        Stamp(paths.into_iter().map(stamp).collect())
    }

    /// Whether a writer may still be at work, even within the same tick of the files' clock.
    fn is_fresh(&self) -> bool {
        self.0.iter().flatten().any(|(changed, _)| changed.elapsed().is_ok_and(|age| age < SETTLING))
    }
}

pub struct Watch {
    /// `None` if the rules came from a pipe.
    rules: Option<PathBuf>,
    refresh: Duration,
    /// Text files, which can be half written, and databases, which cannot.
    table_files: [Vec<PathBuf>; 2],
    /// What was last read. At first it is nothing, so that a change during start-up is not missed.
    rules_seen: Stamp,
    tables_seen: [Stamp; 2],
    rules_looked: Instant,
    tables_looked: Instant,
}

impl Watch {
    /// A `refresh` of zero leaves the tables alone.
    pub fn new(rules: &Path, program: &Program, refresh: Duration) -> Result<Watch, Error> {
        let [mut texts, mut databases] = [Vec::new(), Vec::new()];
        for binding in program.bindings(&program.outline()?)? {
            match Database::named_by(&binding.path)? {
                Some(database) => databases.extend(database.files()),
                None => texts.push(binding.path),
            }
        }
        Ok(Watch {
            rules: rules.is_file().then(|| rules.into()),
            refresh,
            table_files: [texts, databases],
            rules_seen: Stamp::default(),
            tables_seen: Default::default(),
            rules_looked: Instant::now(),
            tables_looked: Instant::now(),
        })
    }

    /// The rules' file, if it is to be read again.
    pub fn changed_rules(&mut self, forced: bool) -> Option<&Path> {
        let path = self.rules.as_ref().filter(|_| forced || self.rules_looked.elapsed() >= SETTLING)?;
        let stamp = Stamp::of([path]);
        self.rules_looked = Instant::now();
        (forced || (stamp != self.rules_seen && !stamp.is_fresh())).then(|| {
            self.rules_seen = stamp;
            path.as_path()
        })
    }

    /// Whether the tables are to be read again.
    pub fn have_tables_changed(&mut self, forced: bool) -> bool {
        if !forced && (self.refresh.is_zero() || self.tables_looked.elapsed() < self.refresh) {
            return false;
        }
        let [texts, databases] = self.table_files.each_ref().map(Stamp::of);
        if texts.is_fresh() && !forced {
            return false;
        }
        self.tables_looked = Instant::now();
        let changed = forced || self.tables_seen[0] != texts || self.tables_seen[1] != databases;
        self.tables_seen = [texts, if databases.is_fresh() { Stamp::default() } else { databases }];
        changed
    }

    /// Makes the next look find the tables changed.
    pub fn forget_tables(&mut self) {
        self.tables_seen = Default::default();
    }
}
