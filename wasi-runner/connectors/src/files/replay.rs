//! A recording on the command line, in place of the rules or among the data.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Take};
use std::path::{Path, PathBuf};

use eddyline_driver::{Command, recording};
use eddyline_lang::{Options, Rules};

use super::data::Data;
use super::program::{Program, read_rules};
use crate::Error;

pub struct Replay {
    pub path: PathBuf,
    pub program: Program,
}

impl Replay {
    pub fn is_named(rules: &Path, input: &Data) -> bool {
        find(rules, input).is_some()
    }

    /// `None` if no recording is named. The rules that one began with get the settings that they had, unless flags say
    /// otherwise.
    pub fn open(rules: &Path, input: &Data, options: &Options) -> Result<Option<Replay>, Error> {
        let Some((argument, path)) = find(rules, input) else { return Ok(None) };
        let recording::Program { rules: first_text, parameters, zone, members, headers } = first_program(path)?;
        let text = if argument == rules { first_text.clone() } else { read_rules(rules, options)? };
        let tables = input.arguments.iter().filter(|other| *other != argument).cloned().collect();
        let mut program = Program::new(rules, text, options, input.read.clone(), tables);
        let options = &mut program.options;
        (options.headers, options.zone) = (headers, options.zone.take().or(zone));
        if program.text == first_text {
            options.parameters.splice(0..0, parameters);
            options.members |= members;
        }
        Ok(Some(Replay { path: path.into(), program }))
    }

    /// Whether it may hold events in any order. One that an earlier release began may have gone on so.
    pub fn is_live(&self) -> bool {
        let lines = File::open(&self.path).map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
        lines.is_ok_and(|mut lines| lines.any(|line| recording::begins_live(&line)))
    }

    /// Reads it for some rules. The tables that are `given` stand in place of its own.
    pub fn play(&self, rules: &Rules, given: Vec<String>) -> Result<Playback, Error> {
        let name = self.path.display().to_string();
        let failed = |error| Error::io(format!("cannot read {name}"), error);
        let file = File::open(&self.path).map_err(failed)?;
        // Its run may still be adding to it.
        let length = file.metadata().map_err(failed)?.len();
        let (file, reader) = (BufReader::new(file.take(length)), recording::Reader::new(rules));
        Ok(Playback { name, file, reader, given, line: Vec::new(), ready: Vec::new().into_iter(), end: None })
    }
}

/// The commands of a recording. Those before a damaged line come before its error.
pub struct Playback {
    name: String,
    file: BufReader<Take<File>>,
    reader: recording::Reader,
    given: Vec<String>,
    line: Vec<u8>,
    ready: std::vec::IntoIter<Command<'static>>,
    end: Option<Result<(), Error>>,
}

impl Playback {
    /// False at the end of the file.
    fn read_line(&mut self, commands: &mut Vec<Command<'static>>) -> Result<bool, Error> {
        let name = &self.name;
        self.line.clear();
        if self
            .file
            .read_until(b'\n', &mut self.line)
            .map_err(|error| Error::io(format!("cannot read {name}"), error))?
            == 0
        {
            self.reader.warning().inspect(|warning| log::warn!("{name}: {warning}"));
            return Ok(false);
        }
        let read = self.reader.read(&String::from_utf8_lossy(&self.line), commands);
        read.map(|()| true).map_err(|why| Error::failed(why).context(name))
    }
}

impl Iterator for Playback {
    type Item = Result<Command<'static>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.len() == 0 && self.end.is_none() {
            let mut commands = Vec::new();
            let read = self.read_line(&mut commands);
            if read != Ok(true) {
                self.reader.flush(&mut commands);
                self.end = Some(read.map(drop));
            }
            commands.retain(
                |command| !matches!(command, Command::Table(name, _) if self.given.iter().any(|given| given == name)),
            );
            self.ready = commands.into_iter();
        }
        self.ready.next().map(Ok).or_else(|| self.end.replace(Ok(()))?.err().map(Err))
    }
}

/// The first argument that is a recording, and its file. A `STREAM=` changes nothing, since each line names its stream.
pub(super) fn find<'a>(rules: &'a Path, input: &'a Data) -> Option<(&'a Path, &'a Path)> {
    let is_one = |path: &&Path| {
        let mut start = [0; recording::SIGNATURE.len()];
        path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == recording::SIGNATURE.as_bytes()
    };
    [rules].into_iter().chain(input.arguments.iter().map(PathBuf::as_path)).find_map(|argument| {
        let named = argument.to_str().and_then(|text| text.split_once('=')).map(|(_, path)| Path::new(path));
        Some((argument, [argument].into_iter().chain(named).find(is_one)?))
    })
}

fn first_program(path: &Path) -> Result<recording::Program, Error> {
    let mut line = String::new();
    let read = File::open(path).and_then(|file| BufReader::new(file).read_line(&mut line));
    read.map_err(|error| Error::io(format!("cannot read {}", path.display()), error))?;
    recording::Program::of_recording(&line).map_err(|why| Error::failed(why).context(path.display()))
}
