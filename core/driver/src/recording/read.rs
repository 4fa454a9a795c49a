//! Reading a recording line by line, into the commands that it holds.

use std::borrow::Cow;

use eddyline_formats::{DEEPEST, Event, Gatherer, Part};
use eddyline_lang::plan::ACTION;
use eddyline_lang::{Options, Rules};
use eddyline_types::Batch;
use eddyline_types::names::same;
use eddyline_types::time::Zone;

use super::program::Program;
use super::tick::{HistoryLine, TickLine};
use crate::action::Action;
use crate::arrivals::{Arrivals, Message, Tick};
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
    /// Once it is of a live run: the events since the last tick, each with its topic, and that tick.
    live: Option<(Vec<(Event, String)>, Tick)>,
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
            live: None,
        }
    }

    /// The rules that the commands so far have left running.
    pub fn rules(&self) -> &Rules {
        &self.rules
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
            Ok(object) => self.read_object(object, line, commands),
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
        if let Some((_, tick)) = self.live.as_ref().filter(|(events, _)| !events.is_empty()) {
            commands.push(self.arrive(&TickLine::default(), tick.clone()));
        }
    }

    fn arrive(&mut self, line: &TickLine, tick: Tick) -> Command<'static> {
        let (mut pending, mut still) = (self.live.take().unwrap_or_default().0.into_iter(), tick.clone());
        let mut events = Batch::new();
        for (event, _) in pending.by_ref().take(line.read) {
            if event.stream == ACTION {
                let members = Part::parse(&event.fields, DEEPEST).map(Part::members).unwrap_or_default();
                Action::add_recorded(&mut events, event.time_us, &members);
                continue;
            }
            self.gatherer.add(&event);
            events.append(self.gatherer.batch(), 0..1);
            self.gatherer.clear();
        }
        let message = |((event, topic), (source, stamped)): ((Event, String), _)| {
            Message::new(Event { stamped, ..event }, source, &topic)
        };
        let messages = pending.zip(line.origins()).map(message).collect();
        still.real.iter_mut().for_each(|real| real.elapsed_us = 0);
        self.live = Some((Vec::new(), still));
        Command::Arrive(Arrivals { events: Cow::Owned(events), messages, tick })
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

    fn read_object(
        &mut self,
        object: Part<'_>,
        line: &str,
        commands: &mut Vec<Command<'static>>,
    ) -> Result<(), String> {
        let members = object.members();
        let get = |key: &str| {
            let found = members.iter().find(|(name, _)| name == key);
            found.map(|(_, part)| *part).ok_or_else(|| format!("it has no `{key}`"))
        };
        let command = match members.first().map(|(key, first)| (&**key, *first)) {
            Some(("_stream", stream)) => {
                let time_us = self.move_clock(get("_time")?)?;
                if let Some((events, _)) = &mut self.live {
                    let topic = get("_topic").or_else(|_| get("topic")).map(|topic| topic.text().into_owned());
                    // The fields as they were written, which follow the time.
                    let head = line.find(r#","_time":""#).and_then(|start| line[start..].split_once("Z\","));
                    let fields =
                        head.map_or_else(|| line.trim_end().into(), |(_, rest)| format!("{{{}", rest.trim_end()));
                    let event = Event { stream: (*stream.text()).into(), time_us, stamped: false, fields };
                    events.push((event, topic.unwrap_or_default()));
                    return Ok(());
                }
                if stream.text() == ACTION {
                    let mut action = Batch::new();
                    Action::add_recorded(&mut action, time_us, &members);
                    self.flush(commands);
                    commands.push(Command::events(action));
                    return Ok(());
                }
                self.gatherer.add_members(&stream.text(), time_us, &members);
                if self.gatherer.is_full() {
                    self.flush(commands);
                }
                return Ok(());
            }
            Some(("_clock", time)) => Command::Clock(self.move_clock(time)?),
            Some(("_tick", _)) if self.live.is_some() => {
                let line: TickLine =
                    serde_json::from_str(line).map_err(|error| format!("its tick is damaged: {error}"))?;
                commands.push(self.arrive(&line, line.tick().ok_or("its time cannot be read")?));
                return Ok(());
            }
            Some(("_history_us", _)) => {
                let line: HistoryLine =
                    serde_json::from_str(line).map_err(|error| format!("it is damaged: {error}"))?;
                self.flush(commands);
                self.live.get_or_insert_default();
                // The driver knows how many rows there have been.
                Command::Correct { retention: line.into(), rows: 0 }
            }
            Some(("_rejected", _)) if self.live.is_some() => return Ok(()),
            Some(("_settle", _)) if self.live.is_some() => Command::Settle,
            Some(("_table", name)) => {
                let table = self.rules.tables().iter().find(|table| same(&table.name, &name.text()));
                // In a live run a table may come before the reload that reads it.
                let is_for_later = self.live.is_some() && self.follows_reloads;
                if table.is_none() && !is_for_later {
                    return Ok(());
                }
                let mut rows = Batch::new();
                for row in get("rows")?.items() {
                    rows.event(0);
                    let is_read = |name: &str| is_for_later || table.is_some_and(|table| table.reads(name).is_some());
                    let read = row.members().into_iter().filter(|(name, _)| is_read(name));
                    read.for_each(|(name, part)| _ = rows.set(&name, part.value()));
                }
                Command::table((table.map_or_else(|| name.text().into(), |table| table.name.clone()), rows))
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
        if time_us < self.clock_us && self.live.is_none() {
            return Err("its time is before that of an earlier line".into());
        }
        self.clock_us = time_us;
        Ok(time_us)
    }
}
