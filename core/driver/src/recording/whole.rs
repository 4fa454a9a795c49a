//! A recording read whole, as sorted events and the changes between them. It gives a live run's rows once corrected.

use eddyline_engine::{Engine, Error};
use eddyline_formats::{Gatherer, MOST_CELLS};
use eddyline_lang::Rules;
use eddyline_types::Batch;
use eddyline_types::names::same;
use eddyline_types::time::RANGE;

use super::read::Reader;
use super::rejected::lines_without_rejected;
use crate::arrivals::{Arrivals, NO_SOURCE};
use crate::command::Command;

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
        if matches!(&command, Command::Table(name, _) if !has_table(engine.rules(), name)) {
            return Ok(());
        }
        // Whether rows name their members is the caller's choice, which a reload does not change.
        if let Command::Reload(_, options) = &mut command {
            options.to_mut().members = engine.rules().options().members;
        }
        command.run_on(engine).map(drop)
    }
}

fn has_table(rules: &Rules, name: &str) -> bool {
    rules.tables().iter().any(|table| same(&table.name, name))
}

impl Recording {
    pub fn read(text: &str, rules: &Rules) -> Result<Recording, String> {
        let (mut reader, mut commands, mut recording) = (Reader::new(rules), Vec::new(), Recording::default());
        let mut gatherer = Gatherer::new(rules);
        for line in lines_without_rejected(text) {
            reader.read(line, &mut commands)?;
            commands.drain(..).try_for_each(|command| recording.add(command, reader.rules(), &mut gatherer))?;
        }
        reader.flush(&mut commands);
        commands.into_iter().try_for_each(|command| recording.add(command, reader.rules(), &mut gatherer))?;
        recording.warnings.extend(reader.warning());
        recording.sort();
        Ok(recording)
    }

    fn add(&mut self, command: Command<'static>, rules: &Rules, gatherer: &mut Gatherer) -> Result<(), String> {
        let (after_events, time_us) = (self.events.len(), self.until_us);
        match command {
            Command::Events(events) => self.add_events(&events)?,
            Command::Arrive(arrivals) => self.add_arrivals(&arrivals, gatherer)?,
            Command::Clock(time_us) => self.until_us = self.until_us.max(Some(time_us)),
            Command::End => self.finished = true,
            Command::Table(name, rows) if time_us.is_none() && self.changes.is_empty() && has_table(rules, &name) => {
                self.tables.retain(|(known, _)| *known != *name);
                self.tables.push((name.into_owned(), rows.into_owned()));
            }
            Command::Table(..) => self.changes.push(Change { after_events, time_us, command }),
            Command::Reload(..) => {
                *gatherer = Gatherer::new(rules);
                // A live run gives the tables of new rules first, and an engine must have the rules first.
                let is_its_table = |change: &&Change| {
                    !change.is_reload() && (change.after_events, change.time_us) == (after_events, time_us)
                };
                let tables = self.changes.iter().rev().take_while(is_its_table).count();
                self.changes.insert(self.changes.len() - tables, Change { after_events, time_us, command });
            }
            Command::Correct { .. } | Command::Settle => {}
        }
        Ok(())
    }

    fn add_events(&mut self, events: &Batch) -> Result<(), String> {
        let width = self.events.width().max(events.width());
        if (self.events.len() + events.len()).saturating_mul(width) > MOST_CELLS {
            return Err("it is too large to hold at once; `eddyline run` replays one of any size".into());
        }
        self.until_us = self.until_us.max(events.times().iter().copied().max());
        self.events.append(events, 0..events.len());
        Ok(())
    }

    /// The clock runs on from the newest event for as long as a source was listened to, but not past the wall clock.
    fn add_arrivals(
        &mut self,
        Arrivals { events, messages, tick }: &Arrivals<'_>,
        gatherer: &mut Gatherer,
    ) -> Result<(), String> {
        let real =
            tick.real.as_ref().filter(|real| real.runs_on && real.outages.iter().all(|it| it.source != NO_SOURCE));
        if let Some((real, until_us)) = real.zip(self.until_us).filter(|_| messages.is_empty()) {
            self.until_us =
                Some(until_us.saturating_add(real.elapsed_us).min(real.wall_us).clamp(until_us, *RANGE.end()));
        }
        self.add_events(events)?;
        for (count, message) in (1..).zip(messages.iter()) {
            gatherer.add(&message.event);
            if gatherer.is_full() || count == messages.len() {
                self.add_events(gatherer.batch())?;
                gatherer.clear();
            }
        }
        Ok(())
    }

    /// Puts each late event before the changes whose time it is before.
    fn sort(&mut self) {
        if self.events.times().is_sorted() && self.changes.is_empty() {
            return;
        }
        let mut places: Vec<(Option<i64>, usize)> = self.events.times().iter().map(|&us| Some(us)).zip(0..).collect();
        places.sort_unstable();
        for change in &mut self.changes {
            change.after_events = places.partition_point(|&place| place < (change.time_us, change.after_events));
        }
        self.events.sort();
    }
}
