//! What `eddyline run` is asked to do, and the slips in that which show before anything is opened.

use std::path::{Path, PathBuf};

use eddyline_connectors::files::Replay;
use eddyline_connectors::overwrite;
use eddyline_core::Options;

use super::sinks::Target;
use super::state::State;
use super::{LiveFlags, input};
use crate::failure::Failure;
use crate::flags::EngineFlags;
use crate::flags::InputFlags;
use crate::flags::RowFlags;

pub struct Request<'a> {
    pub rules: &'a PathBuf,
    pub options: Options,
    pub until_us: Option<i64>,
    pub input: &'a InputFlags,
    pub rows: &'a RowFlags,
    pub engine: &'a EngineFlags,
    pub live: &'a LiveFlags,
}

impl Request<'_> {
    /// Whether it takes more than a plain run.
    pub fn is_live(&self) -> Result<bool, Failure> {
        if self.input.data.iter().any(|argument| input::is_topic(argument)) {
            return Ok(true);
        }
        if let Some(flag) = self.live.for_brokers() {
            return Err(Failure::usage(format!("{flag} is for a run on brokers, and none is named")));
        }
        Ok(self.live.any() || Replay::is_named(self.rules, &self.input.data()?))
    }

    /// Refuses to write where something else is read or written.
    pub fn check_files(&self) -> Result<(), Failure> {
        if self.live.record.as_deref() == Some(Path::new("-")) {
            return Err(Failure::usage("--record takes a file"));
        }
        let files = self.input.data.iter().chain([self.rules]).map(PathBuf::as_path);
        let sinks = || self.live.to.iter().map(Path::new);
        let outputs =
            [("--output", &self.rows.output), ("--rejects", &self.input.rejects), ("--record", &self.live.record)];
        let written = outputs.iter().filter_map(|(_, path)| path.as_deref()).chain(sinks());
        if let Some(folder) = &self.live.state
            && let Some(name) = overwrite::names_in(folder, written).find(|name| State::owns(name))
        {
            let path = folder.join(name);
            return Err(Failure::usage(format!("{} belongs to --state; write to another file", path.display())));
        }
        Ok(overwrite::refuse(files.chain(sinks()), &outputs)?)
    }

    pub(super) fn targets(&self) -> Result<Vec<Target>, Failure> {
        let targets = Target::parse_all(&self.live.to)?;
        for (place, target) in targets.iter().enumerate() {
            let overlaps = |other: &Target| target.stream.as_deref().is_none_or(|stream| other.takes(stream));
            if targets[..place].iter().any(|other| other.key() == target.key() && overlaps(other)) {
                return Err(Failure::usage(format!("--to sends the same rows to {target} twice")));
            }
        }
        Ok(targets)
    }
}
