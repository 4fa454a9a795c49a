//! What a live run is given to read, and the rules compiled for it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use eddyline_connectors::files::Replay;
use eddyline_connectors::files::{Binding, Stream, names, tell_warnings, warn_unfed};
use eddyline_connectors::files::{Loaded, Program, read_rules};
use eddyline_driver::recording::{self, Program as Recorded};
use eddyline_formats::{Content, Messages};
use xxhash_rust::xxh3::Xxh3;

use super::Request;
use super::sources::{Files, Topic};
use super::state::Origin;
use crate::failure::Failure;

pub enum Input {
    Brokers(Vec<Topic>, Box<Program>),
    Pipe(Files),
    /// With the files whose content decides the rows.
    Files(Files, Vec<PathBuf>),
}

pub fn is_topic(argument: &Path) -> bool {
    argument.to_str().is_some_and(Topic::is_one)
}

impl Input {
    pub fn open(request: &Request<'_>) -> Result<(Input, Loaded), Failure> {
        let data = &request.input.data;
        if data.iter().any(|argument| is_topic(argument)) {
            return Input::of_brokers(request);
        }
        if let Some(replay) = Replay::open(request.rules, &request.input.data()?, &request.options)? {
            let (loaded, paths) = (replay.program.load(&mut |warning| note!("{warning}"))?, vec![replay.path.clone()]);
            tell_warnings(&loaded.rules, &replay.program.name, Stream::Finite);
            return Ok((Input::Files(Files::replay(replay, &loaded)?, paths), loaded));
        }
        let (files, loaded) = Files::open(request.rules, request.input, request.options.clone())?;
        let bindings = data.iter().map(|argument| Binding::parse(argument, &loaded.rules));
        let mut bindings = bindings.collect::<Result<Vec<_>, _>>()?;
        bindings.retain(|binding| binding.content == Content::Events);
        let can_be_read_again = |binding: &Binding| {
            binding.path.is_file() && !binding.path.starts_with("/dev/fd") && binding.path != Path::new("/dev/stdin")
        };
        if bindings.is_empty() || !bindings.iter().all(can_be_read_again) {
            return Ok((Input::Pipe(files), loaded));
        }
        Ok((Input::Files(files, bindings.into_iter().map(|binding| binding.path).collect()), loaded))
    }

    fn of_brokers(request: &Request<'_>) -> Result<(Input, Loaded), Failure> {
        if request.until_us.is_some() {
            return Err(Failure::usage("--until is for input that ends; on a broker the clock runs on by itself"));
        }
        let (topics, tables): (Vec<_>, Vec<_>) =
            request.input.data.iter().cloned().partition(|argument| is_topic(argument));
        let topics = topics.iter().map(|argument| Topic::parse(&argument.to_string_lossy()));
        let topics = topics.collect::<Result<Vec<_>, _>>()?;
        if (1..topics.len()).any(|place| topics[..place].iter().any(|other| other.key() == topics[place].key())) {
            return Err(Failure::usage("a source is named twice"));
        }
        let (text, read) = (read_rules(request.rules, &request.options)?, request.input.read.settings()?);
        let is_file = |table: &PathBuf| !table.to_string_lossy().contains("=sqlite:");
        if let Some(flag) = Messages::flag_for_files(&read).filter(|_| !tables.iter().any(is_file)) {
            return Err(Failure::usage(format!("{flag} is for files, and this run reads only messages")));
        }
        let program = Program::new(request.rules, text, &request.options, read, tables);
        let loaded = program.load(&mut |warning| note!("{warning}"))?;
        topics.iter().try_for_each(|topic| topic.check(&loaded.rules))?;
        tell_warnings(&loaded.rules, &program.name, Stream::Endless);
        let inputs = names(loaded.rules.inputs()).filter(|input| !topics.iter().any(|topic| topic.feeds(input)));
        let tables = names(loaded.rules.tables()).filter(|table| loaded.tables.iter().all(|(name, _)| name != table));
        inputs.chain(tables).for_each(warn_unfed);
        Ok((Input::Brokers(topics, Box::new(program)), loaded))
    }

    pub fn origin(&self) -> Origin {
        match self {
            Input::Brokers(..) => Origin::Brokers,
            Input::Pipe(_) => Origin::Pipe,
            Input::Files(..) => Origin::Files,
        }
    }

    /// For files, a hash of all that decides the rows. So the same run gives its rows the same ids, in every release.
    pub fn digest(&self, request: &Request<'_>, loaded: &Loaded) -> Result<Option<u64>, Failure> {
        let Input::Files(_, paths) = self else { return Ok(None) };
        let mut described = String::new();
        recording::write_start(&mut described, &Recorded::of(&loaded.rules));
        loaded.tables.iter().for_each(|(name, rows)| recording::write_table(&mut described, name, rows));
        // What comes before the first comma is the recording's version, which decides no row.
        let described = described.split_once(',').map(|(_, rest)| rest);
        let stream = |argument| Binding::parse(argument, &loaded.rules).ok().map(|binding| binding.target);
        let streams: Vec<_> = request.input.data.iter().map(|argument| stream(argument)).collect();
        let flags = (request.input.read.settings()?, request.input.max_delay, request.until_us);
        let mut hasher = Xxh3::new();
        hasher.update(&serde_json::to_vec(&(described, streams, flags)).map_err(Failure::data)?);
        for path in paths {
            let failed = |error| Failure::io(format!("cannot read {}", path.display()), error);
            let (mut file, mut chunk) = (File::open(path).map_err(failed)?, vec![0; 128 << 10]);
            while let length @ 1.. = file.read(&mut chunk).map_err(failed)? {
                hasher.update(&chunk[..length]);
            }
            hasher.update(&hasher.digest().to_le_bytes());
        }
        Ok(Some(hasher.digest()))
    }
}
