//! Version 1 of the snapshot and of the journal's entries, and their migration.

use std::borrow::Cow;
use std::collections::BTreeMap;

use eddyline_driver::{Checkpoint, Command, Event, Progress, Round};
use eddyline_lang::Options;
use eddyline_types::Batch;
use serde::Deserialize;

use super::stored;
use crate::identity::Identity;
use crate::record::Recorded;
use crate::sinks::{SinkRecord, SinkRecords};
use crate::sources;

#[derive(Deserialize)]
pub struct Snapshot {
    identity: Identity,
    rules: String,
    options: Options,
    engine: Vec<u8>,
    progress: Progress,
    /// By time, then by arrival.
    held: BTreeMap<(i64, u64), Event>,
    position: Position,
    recorded: Option<Recorded>,
    sinks: Vec<SinkRecord>,
}

#[derive(Deserialize)]
pub struct Commit {
    steps: Vec<Step>,
    position: Position,
    recorded: Option<Recorded>,
}

/// A commit has at most one `Hold`, which is first, and one `Release`.
#[derive(Deserialize)]
enum Step {
    Hold(Vec<Event>),
    Release(i64),
    Events(Batch),
    Clock(i64),
    Table(String, Batch),
    Reload(String, Box<Options>),
    End,
}

#[derive(Deserialize)]
struct Position {
    consumed: u64,
    newest: Option<(i64, i64)>,
    fingerprints: Vec<u64>,
}

impl From<Snapshot> for stored::Snapshot {
    fn from(old: Snapshot) -> stored::Snapshot {
        let Snapshot { identity, rules, options, engine, progress, held, position, recorded, sinks } = old;
        let driver = Checkpoint { engine, progress, held: held.into_values().collect() };
        let sinks = SinkRecords::new(identity.run, sinks);
        stored::Snapshot { identity, rules, options, driver, position: position.into(), recorded, sinks }
    }
}

impl From<Commit> for stored::Commit {
    fn from(Commit { steps, position, recorded }: Commit) -> stored::Commit {
        let mut round = Round::default();
        for step in steps {
            match step {
                Step::Hold(messages) => round.messages = messages,
                Step::Release(until_us) => round.watermark_us = Some(until_us),
                Step::Events(events) => round.commands.push(Command::events(events)),
                Step::Clock(time_us) => round.commands.push(Command::Clock(time_us)),
                Step::Table(name, rows) => round.commands.push(Command::table((name, rows))),
                Step::Reload(text, options) => round.commands.push(Command::Reload(text.into(), Cow::Owned(*options))),
                Step::End => round.commands.push(Command::End),
            }
        }
        stored::Commit { round, position: position.into(), recorded }
    }
}

impl From<Position> for sources::Position {
    fn from(Position { consumed, newest, fingerprints }: Position) -> sources::Position {
        sources::Position { consumed, newest, fingerprints, ..sources::Position::default() }
    }
}
