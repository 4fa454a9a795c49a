//! Rows from a live engine, through the queues and their threads, to real servers and to mocks of the hosted services.

mod alertmanager;
mod chats;
mod hosted;
mod mail;
#[path = "../../../../tests/it/brokers.rs"]
mod servers;
mod topics;

use std::fmt::Debug;
use std::time::{Duration, Instant};
use std::{fs, thread};

use eddyline_connectors::Target;
use eddyline_driver::LiveEngine;
use eddyline_engine::{Engine, Strategy};
use eddyline_lang::Rules;
use eddyline_types::Batch;
use eddyline_types::time::SECOND;
use tempfile::TempDir;

use super::{SinkRecords, Sinks};
use crate::identity::{Identity, SourceKind};
use crate::rejects::Rejects;
use crate::store::Store;

/// Only a test that fails waits this long.
const TIMEOUT: Duration = Duration::from_secs(90);

/// 2026-03-02T09:00:00Z, from which the tests count their seconds.
const START_US: i64 = 1_772_442_000 * SECOND;

const ALARM: &str = "INSERT INTO alarm SELECT unit, 'too warm' AS trouble, temp FROM reading GROUP BY unit
    ALERT WHEN temp > 8;";

/// The part of a run that comes after its sources, with a state.
struct Run {
    engine: LiveEngine,
    sinks: Sinks,
    folder: TempDir,
}

impl Run {
    fn start(rules: &str, url: &str) -> Run {
        Run::try_start(rules, url).unwrap()
    }

    fn try_start(rules: &str, url: &str) -> Result<Run, String> {
        let (rules, folder) = (Rules::compile(rules).unwrap(), TempDir::new().unwrap());
        let sinks = open(&rules, url, &folder, None)?;
        Ok(Run { engine: LiveEngine::new(&Engine::new(&rules, Strategy::Reactive)).unwrap(), sinks, folder })
    }

    /// The error that a URL gets at the start.
    fn refusal(rules: &str, url: &str) -> String {
        Run::try_start(rules, url).err().unwrap_or_else(|| panic!("{url} was taken"))
    }

    fn restart(&mut self, url: &str) {
        let records = self.sinks.records().unwrap();
        self.sinks.close().unwrap();
        self.sinks = open(self.engine.rules(), url, &self.folder, Some(records)).unwrap();
    }

    /// Gives the engine readings as one round, each with its second, its unit and its temperature.
    fn read<S: AsRef<str>>(&mut self, readings: impl IntoIterator<Item = (i64, S, f64)>) -> &mut Run {
        let mut batch = Batch::new();
        for (second, unit, temp) in readings {
            batch.event(START_US + second * SECOND).set("unit", unit.as_ref()).set("temp", temp);
        }
        let before = self.engine.rows();
        self.sinks.write(self.engine.push(&batch).unwrap(), before);
        self.sinks.commit().unwrap();
        self
    }

    /// 120 units that all get too warm.
    fn storm(&mut self) -> &mut Run {
        self.read((0..120).map(|unit| (0, format!("fridge-{unit:03}"), 9.5)))
    }

    /// Waits until no row does, and gives the count of those that were refused.
    #[track_caller]
    fn settle(&self) -> u64 {
        let status = || self.sinks.statuses().remove(0);
        until(|| (status().waiting.items, status().health.down), |(waiting, _)| *waiting == 0);
        status().health.refused
    }

    /// Waits until the sink has failed, and gives the reason.
    #[track_caller]
    fn failure(&self) -> String {
        until(|| self.sinks.statuses().remove(0).health.down, Option::is_some).unwrap().1
    }

    fn rejects(&self) -> String {
        fs::read_to_string(self.folder.path().join("rejects.jsonl")).unwrap()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.sinks.close();
    }
}

fn open(rules: &Rules, url: &str, folder: &TempDir, earlier: Option<SinkRecords>) -> Result<Sinks, String> {
    let identity = Identity { session: 1, run: 1, kind: SourceKind::Brokers, rules_name: String::new() };
    let mut sinks = Sinks::open(&Store::new(Some(folder.path())), &identity, earlier).unwrap();
    let targets = Target::parse_all(&[url.into()]).map_err(|error| error.to_string())?;
    sinks.adopt(&targets, rules).map_err(|error| error.to_string())?;
    sinks.follow(rules);
    sinks.start(&Rejects::new(None, Some(folder.path())).unwrap()).unwrap();
    Ok(sinks)
}

/// Looks again and again, until what it sees is as wanted.
#[track_caller]
fn until<T: Debug>(mut look: impl FnMut() -> T, is_wanted: impl Fn(&T) -> bool) -> T {
    let start = Instant::now();
    loop {
        let seen = look();
        if is_wanted(&seen) {
            return seen;
        }
        assert!(start.elapsed() < TIMEOUT, "it is still {seen:?}");
        thread::sleep(Duration::from_millis(20));
    }
}
