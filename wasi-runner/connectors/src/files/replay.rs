//! A recording on the command line, in place of the rules or among the data.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use eddyline_driver::recording::{self, Entry};
use eddyline_lang::{Options, Rules};

use crate::Error;
use crate::files::Data;
use crate::files::{Program, read_rules};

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

    /// Hands each entry to `take`, and gives the number of events. The tables that are `given` stand in place of its own.
    pub fn read<E: From<Error>>(
        &self,
        rules: &Rules,
        given: &[String],
        mut take: impl FnMut(Entry) -> Result<(), E>,
    ) -> Result<u64, E> {
        let name = self.path.display();
        let failed = |error| Error::io(format!("cannot read {name}"), error);
        let file = File::open(&self.path).map_err(failed)?;
        // Its run may still be adding to it.
        let length = file.metadata().map_err(failed)?.len();
        let (mut file, mut reader) = (BufReader::new(file.take(length)), recording::Reader::new(rules));
        let (mut line, mut entries, mut events) = (Vec::new(), Vec::new(), 0);
        loop {
            line.clear();
            let is_over = file.read_until(b'\n', &mut line).map_err(failed)? == 0;
            let outcome = if is_over { Ok(()) } else { reader.read(&String::from_utf8_lossy(&line), &mut entries) };
            if is_over || outcome.is_err() {
                reader.flush(&mut entries);
            }
            for entry in entries.drain(..) {
                match &entry {
                    Entry::Table(table, _) if given.contains(table) => continue,
                    Entry::Events(batch) => events += batch.len() as u64,
                    _ => {}
                }
                take(entry)?;
            }
            outcome.map_err(|why| Error::failed(why).context(&name))?;
            if is_over {
                reader.warning().inspect(|warning| log::warn!("{name}: {warning}"));
                return Ok(events);
            }
        }
    }
}

/// The first argument that is a recording, and its file. A `STREAM=` changes nothing, since each line names its stream.
fn find<'a>(rules: &'a Path, input: &'a Data) -> Option<(&'a Path, &'a Path)> {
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
