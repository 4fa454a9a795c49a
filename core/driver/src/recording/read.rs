//! Reading a recording: line by line, or whole.

use eddyline_engine::{Engine, Error};
use eddyline_formats::{DEEPEST, Gatherer, MOST_CELLS, Part};
use eddyline_lang::{Options, Rules};
use eddyline_types::Batch;
use eddyline_types::names::same;
use eddyline_types::time::Zone;

use super::program::Program;
use crate::command::Command;

/// Reads a recording for some rules. If they are the rules that it began with, its reloads follow; any others run
/// throughout, which is how rules are tuned on it.
pub struct Reader {
    rules: Rules,
    follows_reloads: bool,
    gatherer: Gatherer,
    line: u64,
    clock_us: i64,
    ended: bool,
    torn: bool,
}

impl Reader {
    pub fn new(rules: &Rules) -> Reader {
        Reader {
            rules: rules.clone(),
            follows_reloads: false,
            gatherer: Gatherer::new(rules),
            line: 0,
            clock_us: i64::MIN,
            ended: false,
            torn: false,
        }
    }

    /// Takes the next line, with its line end, and adds the commands that it completes.
    pub fn read(&mut self, line: &str, commands: &mut Vec<Command<'static>>) -> Result<(), String> {
        self.line += 1;
        if self.line == 1 {
            let program = Program::of_recording(line)?;
            let began_with = Rules::compile_with(&program.rules, &self.options_for(&program));
            self.follows_reloads = began_with
                .is_ok_and(|first| first.text() == self.rules.text() && first.parameters() == self.rules.parameters());
            return Ok(());
        }
        let outcome = match Part::parse(line.trim_end(), DEEPEST) {
            Ok(_) if self.ended => Err("it comes after the end of the input".into()),
            Ok(object) => self.read_object(object, commands),
            Err(_) if line.trim().is_empty() => Ok(()),
            Err(_) if !line.ends_with('\n') => {
                self.torn = true;
                Ok(())
            }
            Err(why) => Err(why),
        };
        outcome.map_err(|why| format!("line {}: {why}", self.line))
    }

    /// Adds the events that are still held.
    pub fn flush(&mut self, commands: &mut Vec<Command<'static>>) {
        if !self.gatherer.batch().is_empty() {
            commands.push(Command::events(self.gatherer.batch().clone()));
            self.gatherer.clear();
        }
    }

    /// What there is to say once the last line is read.
    pub fn warning(&self) -> Option<String> {
        self.torn.then(|| format!("line {} is cut short, as when its run was killed, and is left out", self.line))
    }

    fn options_for(&self, program: &Program) -> Options {
        let Options { members, limits, .. } = *self.rules.options();
        let mut options = program.options();
        (options.members, options.limits) = (members, limits);
        options
    }

    fn read_object(&mut self, object: Part<'_>, commands: &mut Vec<Command<'static>>) -> Result<(), String> {
        let members = object.members();
        let get = |key: &str| {
            let found = members.iter().find(|(name, _)| name == key);
            found.map(|(_, part)| *part).ok_or_else(|| format!("it has no `{key}`"))
        };
        let command = match members.first().map(|(key, first)| (&**key, *first)) {
            Some(("_stream", stream)) => {
                let time_us = self.move_clock(get("_time")?)?;
                self.gatherer.add_members(&stream.text(), time_us, &members);
                if self.gatherer.is_full() {
                    self.flush(commands);
                }
                return Ok(());
            }
            Some(("_clock", time)) => Command::Clock(self.move_clock(time)?),
            Some(("_table", name)) => {
                let Some(table) = self.rules.tables().iter().find(|table| same(&table.name, &name.text())) else {
                    return Ok(());
                };
                let mut rows = Batch::new();
                for row in get("rows")?.items() {
                    rows.event(0);
                    let read = row.members().into_iter().filter(|(name, _)| table.reads(name).is_some());
                    read.for_each(|(name, part)| _ = rows.set(&name, part.value()));
                }
                Command::table((table.name.clone(), rows))
            }
            Some(("_reload", _)) => {
                let program = Program::parse(object)?;
                if !self.follows_reloads {
                    return Ok(());
                }
                let rules = Rules::compile_with(&program.rules, &self.options_for(&program));
                self.rules = rules.map_err(|error| format!("its rules do not compile: {error}"))?;
                self.flush(commands);
                self.gatherer = Gatherer::new(&self.rules);
                Command::reload(&self.rules)
            }
            Some(("_end", _)) => {
                self.ended = true;
                Command::End
            }
            _ => return Err("it is no line of a recording".into()),
        };
        self.flush(commands);
        commands.push(command);
        Ok(())
    }

    fn move_clock(&mut self, time: Part<'_>) -> Result<i64, String> {
        let time_us = Zone::default().parse(&time.text()).ok_or("its time cannot be read")?;
        if time_us < self.clock_us {
            return Err("its time is before that of an earlier line".into());
        }
        self.clock_us = time_us;
        Ok(time_us)
    }
}

/// A recording that is held in memory.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    /// The tables as they were before the first event.
    pub tables: Vec<(String, Batch)>,
    pub events: Batch,
    /// What happened between the events, in order.
    pub changes: Vec<Change>,
    /// Where the clock stopped.
    pub until_us: Option<i64>,
    /// Whether the input came to its end, which closes the open batches.
    pub finished: bool,
    pub warnings: Vec<String>,
}

/// A refreshed table, or a reload.
#[derive(Clone, Debug)]
pub struct Change {
    /// The events that come before it.
    pub after_events: usize,
    /// The clock reaches this before it. `None` if the clock had not started.
    pub time_us: Option<i64>,
    command: Command<'static>,
}

impl Change {
    pub fn is_reload(&self) -> bool {
        self.command.rules_text().is_some()
    }

    pub fn apply(&self, engine: &mut Engine) -> Result<(), Error> {
        let mut command = self.command.borrowed();
        // Whether rows name their members is the caller's choice, which a reload does not change.
        if let Command::Reload(_, options) = &mut command {
            options.to_mut().members = engine.rules().options().members;
        }
        command.run_on(engine).map(drop)
    }
}

impl Recording {
    pub fn read(text: &str, rules: &Rules) -> Result<Recording, String> {
        let (mut reader, mut commands, mut recording) = (Reader::new(rules), Vec::new(), Recording::default());
        for line in text.split_inclusive('\n') {
            reader.read(line, &mut commands)?;
            commands.drain(..).try_for_each(|command| recording.add(command))?;
        }
        reader.flush(&mut commands);
        commands.into_iter().try_for_each(|command| recording.add(command))?;
        recording.warnings.extend(reader.warning());
        Ok(recording)
    }

    fn add(&mut self, command: Command<'static>) -> Result<(), String> {
        match command {
            Command::Events(events) => {
                let width = self.events.width().max(events.width());
                if (self.events.len() + events.len()).saturating_mul(width) > MOST_CELLS {
                    return Err("it is too large to hold at once; `eddyline run` replays one of any size".into());
                }
                self.until_us = events.times().last().copied();
                self.events.append(&events, 0..events.len());
            }
            Command::Clock(time_us) => self.until_us = Some(time_us),
            Command::End => self.finished = true,
            Command::Table(name, rows) if self.until_us.is_none() && self.changes.is_empty() => {
                self.tables.retain(|(known, _)| *known != *name);
                self.tables.push((name.into_owned(), rows.into_owned()));
            }
            command => self.changes.push(Change { after_events: self.events.len(), time_us: self.until_us, command }),
        }
        Ok(())
    }
}
