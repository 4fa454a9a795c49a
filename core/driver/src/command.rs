//! What an engine is told to do, in the one form that sources, journals, recordings, threads and the guest all use.

use std::borrow::Cow;

use eddyline_engine::{Engine, Error};
use eddyline_lang::{Options, Rules};
use eddyline_types::{Batch, Output};
use serde::{Deserialize, Serialize};

use crate::arrivals::{Arrivals, Retention};

/// One call to an engine. A state's journal stores it, so a new variant goes at the end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command<'a> {
    /// Events in time order, none of them behind the clock.
    Events(Cow<'a, Batch>),
    /// Runs the clock on to a time.
    Clock(i64),
    /// New rows for the named table, in place of its old ones.
    Table(Cow<'a, str>, Cow<'a, Batch>),
    /// Other rules, in place of the running ones.
    Reload(Cow<'a, str>, Cow<'a, Options>),
    /// Ends the input, which closes the open batches.
    End,
    /// From here on events may come in any order. The driver fills in how many rows there have been.
    Correct { retention: Retention, rows: u64 },
    /// Events in any order, and the time that has passed.
    Arrive(Arrivals<'a>),
    /// Gives the rows that wait only for a good moment: those of late events, and of a reload.
    Settle,
}

impl Command<'_> {
    pub fn events(events: Batch) -> Command<'static> {
        Command::Events(Cow::Owned(events))
    }

    pub fn table((name, rows): (String, Batch)) -> Command<'static> {
        Command::Table(name.into(), Cow::Owned(rows))
    }

    pub fn reload(rules: &Rules) -> Command<'static> {
        Command::Reload(rules.text().to_owned().into(), Cow::Owned(rules.options().clone()))
    }

    /// The new rules, if it is a reload.
    pub fn rules_text(&self) -> Option<&str> {
        if let Command::Reload(text, _) = self { Some(text) } else { None }
    }

    pub fn borrowed(&self) -> Command<'_> {
        match self {
            Command::Events(events) => Command::Events(Cow::Borrowed(events)),
            Command::Clock(time_us) => Command::Clock(*time_us),
            Command::Table(name, rows) => Command::Table(Cow::Borrowed(name), Cow::Borrowed(rows)),
            Command::Reload(text, options) => Command::Reload(Cow::Borrowed(text), Cow::Borrowed(options)),
            Command::End => Command::End,
            &Command::Correct { retention, rows } => Command::Correct { retention, rows },
            Command::Arrive(arrivals) => Command::Arrive(arrivals.borrowed()),
            Command::Settle => Command::Settle,
        }
    }

    pub fn into_owned(self) -> Command<'static> {
        match self {
            Command::Events(events) => Command::events(events.into_owned()),
            Command::Clock(time_us) => Command::Clock(time_us),
            Command::Table(name, rows) => Command::table((name.into_owned(), rows.into_owned())),
            Command::Reload(text, options) => {
                Command::Reload(text.into_owned().into(), Cow::Owned(options.into_owned()))
            }
            Command::End => Command::End,
            Command::Correct { retention, rows } => Command::Correct { retention, rows },
            Command::Arrive(arrivals) => Command::Arrive(arrivals.into_owned()),
            Command::Settle => Command::Settle,
        }
    }

    /// The newest time in it.
    pub fn newest_us(&self) -> Option<i64> {
        match self {
            Command::Events(events) => events.times().last().copied(),
            Command::Clock(time_us) => Some(*time_us),
            Command::Arrive(Arrivals { events, messages, .. }) => {
                events.times().iter().copied().chain(messages.iter().map(|message| message.event.time_us)).max()
            }
            _ => None,
        }
    }

    /// Makes the call. A table and a reload give no rows.
    pub fn run_on<'e>(&self, engine: &'e mut Engine) -> Result<Option<&'e Output>, Error> {
        match self {
            Command::Events(events) => engine.push(events).map(Some),
            Command::Clock(time_us) => engine.advance(*time_us).map(Some),
            Command::Table(name, rows) => engine.replace_table(name, rows).map(|()| None),
            Command::Reload(text, options) => engine.update(&Rules::compile_with(text, options)?).map(|()| None),
            Command::End => engine.finish().map(Some),
            Command::Settle => Ok(None),
            Command::Correct { .. } | Command::Arrive(_) => {
                Err(Error::Input("one engine takes events only in order".into()))
            }
        }
    }
}

/// What a source has for the driver at one go. Its parts take effect in the order of its fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Round<'a> {
    pub commands: Vec<Command<'a>>,
    pub arrivals: Option<Arrivals<'a>>,
    /// Messages after this time are held, until a later round's watermark reaches them or there is none.
    pub watermark_us: Option<i64>,
}

impl<'a> Round<'a> {
    pub fn of(commands: Vec<Command<'a>>) -> Round<'a> {
        Round { commands, ..Round::default() }
    }

    /// Whether it does no more than let time pass, if that.
    pub fn is_only_clock(&self) -> bool {
        self.arrivals.as_ref().is_none_or(|arrivals| arrivals.events.is_empty() && arrivals.messages.is_empty())
            && self.commands.iter().all(|command| matches!(command, Command::Clock(_)))
    }

    pub fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.arrivals.is_none()
    }

    pub fn into_owned(self) -> Round<'static> {
        let Round { commands, arrivals, watermark_us } = self;
        let commands = commands.into_iter().map(Command::into_owned).collect();
        Round { commands, arrivals: arrivals.map(Arrivals::into_owned), watermark_us }
    }
}
