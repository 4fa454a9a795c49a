//! What an edit would have changed: the rows of a recording under the rules on show, against those under its own rules.

use std::cell::OnceCell;
use std::collections::HashMap;

use eddyline_core::{Output, Strategy};
use eddyline_driver::recording::Program;
use eddyline_lab::experiment::{Error, Experiment, Setting};
use eddyline_lab::sim::Player;
use eddyline_messages::{Changes, Table};

use crate::events::Fields;
use crate::live::{content, recording_of};
use crate::rows::{MOST_KEPT, Rows};
use crate::run::Run;
use crate::{listing, parameters, timeline, view};

/// The recorded rules are run in one go, and the worker answers nothing else meanwhile.
const LARGEST_BYTES: usize = 50_000_000;
const STEP_EVENTS: usize = 4096;
const ROWS_SHOWN: usize = 50;

pub struct Baseline {
    /// The data, with the recorded rules.
    experiment: Experiment,
    /// Those rules with their parameters written into them, which is how the editor usually gets them.
    as_opened: String,
    /// `None` if they do not run.
    rows: OnceCell<Option<Rows>>,
}

impl Baseline {
    /// `known` is kept if it is of the same data.
    pub fn of(edited: &Experiment, known: Option<Baseline>) -> Option<Baseline> {
        let recording = recording_of(edited).filter(|text| text.len() <= LARGEST_BYTES)?;
        let has_same_data =
            |it: &Baseline| it.experiment.inputs == edited.inputs && it.experiment.tables == edited.tables;
        known.filter(has_same_data).or_else(|| {
            let (program, mut experiment) = (Program::of_recording(recording).ok()?, edited.clone());
            (experiment.rules, experiment.zone) = (program.rules, program.zone);
            experiment.parameters =
                program.parameters.into_iter().map(|(name, value)| (name, Setting(value))).collect();
            let mut opened = experiment.clone();
            parameters::write_overrides(&mut opened);
            Some(Baseline { experiment, as_opened: opened.rules, rows: OnceCell::new() })
        })
    }

    fn run(&self) -> Result<Option<Rows>, Error> {
        let (mut player, mut rows) = (Player::new(&self.experiment, Strategy::Reactive)?, Rows::default());
        while !player.status().done && rows.all.len() <= MOST_KEPT {
            player.step(STEP_EVENTS)?.outputs.iter().flat_map(Output::rows).for_each(|row| rows.push(row));
        }
        Ok(player.status().done.then_some(rows))
    }

    /// `None` until the run has all its rows.
    pub fn compare(&self, run: &Run) -> Option<Changes> {
        let (recorded, edited) = (&self.experiment, &run.experiment);
        let is_as_recorded = edited.rules == recorded.rules && edited.parameters == recorded.parameters;
        if (is_as_recorded || edited.rules == self.as_opened) && edited.zone == recorded.zone {
            return Some(Changes::default());
        }
        let progress = run.progress();
        if !progress.done || progress.failure.is_some() {
            return None;
        }
        let (old, new) = (self.rows.get_or_init(|| self.run().ok().flatten()).as_ref()?, &run.rows);
        let (shown_old, shown_new) = (shown(run, old), shown(run, new));
        let (gained, lost) = (surplus(&shown_new, &shown_old), surplus(&shown_old, &shown_new));
        let first_lost = lost.iter().take(ROWS_SHOWN).map(|&at| (old.all[at].time_us, false, at));
        let first_gained = gained.iter().take(ROWS_SHOWN).map(|&at| (new.all[at].time_us, true, at));
        let mut first: Vec<_> = first_lost.chain(first_gained).collect();
        first.sort_unstable();
        first.truncate(ROWS_SHOWN);
        let printed = |&(_, is_gained, at): &(i64, bool, usize)| if is_gained { new } else { old }.printed(at);
        let entries: Vec<Fields> = first.iter().map(printed).collect();
        let mut rows = Table { total: (gained.len() + lost.len()) as f64, ..listing::table(run, &entries) };
        rows.columns.insert(0, "Change".into());
        for (cells, &(_, is_gained, at)) in rows.rows.iter_mut().zip(&first) {
            cells.insert(0, if is_gained { "+ gained" } else { "− lost" }.into());
            let stream = is_gained.then(|| new.streams[new.all[at].stream].name.as_str());
            rows.marks.push(stream.map(|stream| (stream.into(), timeline::row_mark(run, stream, at as u32))));
        }
        let same = (shown_new.len() - gained.len()) as f64;
        Some(Changes { is_edited: true, gained: gained.len() as f64, lost: lost.len() as f64, same, rows })
    }
}

/// The position and the content of each row that is not hidden.
fn shown(run: &Run, rows: &Rows) -> Vec<(usize, u64)> {
    let is_hidden: Vec<bool> = rows.streams.iter().map(|it| view::hides(&run.experiment.view, &it.name)).collect();
    (0..rows.all.len()).filter(|&at| !is_hidden[rows.all[at].stream]).map(|at| (at, content(rows, at))).collect()
}

/// The positions of the rows that have no match among the others. Each of those matches once.
fn surplus(rows: &[(usize, u64)], others: &[(usize, u64)]) -> Vec<usize> {
    let mut unmatched = HashMap::<u64, i64>::new();
    others.iter().for_each(|(_, content)| *unmatched.entry(*content).or_default() += 1);
    let has_no_match = |(_, content): &&(usize, u64)| {
        let left = unmatched.entry(*content).or_default();
        *left -= 1;
        *left < 0
    };
    rows.iter().filter(has_no_match).map(|(at, _)| *at).collect()
}
