//! The marked incidents against a run: which were caught or missed, and which alarms were false.

use std::cell::OnceCell;
use std::rc::{Rc, Weak};

use eddyline_core::Output;
use eddyline_core::learn::{Alarms, History, Label, Score};
use eddyline_messages::{Incident, Incidents};

use crate::Refusal;
use crate::document::Document;
use crate::events::Events;
use crate::labels::stretch_of;
use crate::run::Run;

const MOST_LISTED: usize = 100;

/// The document's events with its labels. It is kept while neither changes, since a slider reopens the document often.
pub struct Labelled {
    events: Weak<Events>,
    table: String,
    pub history: Result<Rc<History>, Refusal>,
}

impl Labelled {
    /// `None` if the document has no labels, or not the data for them.
    pub fn of(document: &mut Document, earlier: Option<Labelled>) -> Option<Labelled> {
        let table = Some(document.experiment.labels.clone()).filter(|table| !table.is_empty())?;
        let events = Rc::downgrade(document.events()?);
        let same = earlier.filter(|earlier| earlier.table == table && earlier.events.ptr_eq(&events));
        same.or_else(|| Some(Labelled { events, table, history: document.history().map(Rc::new) }))
    }
}

/// Gathers the alarms of a run.
pub struct Scoring {
    pub history: Rc<History>,
    alarms: Alarms,
    score: OnceCell<Score>,
}

impl Scoring {
    pub fn new(run: &Run, history: Rc<History>) -> Scoring {
        Scoring { alarms: Alarms::new(run.setup.rules(), history.key()), history, score: OnceCell::new() }
    }

    pub fn add(&mut self, output: &Output) {
        self.alarms.add(output);
    }
}

/// The score of a run that has reached its end, if it is a run with these incidents.
pub fn score<'a>(run: &'a Run, history: &Rc<History>) -> Option<&'a Score> {
    let scoring = run.scoring.as_ref().filter(|scoring| Rc::ptr_eq(&scoring.history, history))?;
    (run.rows_complete() && run.progress().failure.is_none())
        .then(|| scoring.score.get_or_init(|| history.score(&scoring.alarms)))
}

fn outcome(delay_us: Option<i64>) -> String {
    let seconds = delay_us.map(|us| us as f64 / 1e6);
    match seconds {
        None => "missed".into(),
        Some(0.0) => "caught at once".into(),
        Some(seconds @ ..120.0) => format!("caught after {} s", (seconds * 1e3).ceil() / 1e3),
        Some(seconds @ ..7200.0) => format!("caught after {:.0} min", seconds / 60.0),
        Some(seconds) => format!("caught after {:.1} h", seconds / 3600.0),
    }
}

pub fn describe(document: &Document, labelled: Option<&Labelled>, run: Option<&Run>) -> Incidents {
    if document.events().is_none() {
        return Incidents::default();
    }
    let history = labelled.and_then(|labelled| labelled.history.as_ref().ok());
    let score = history.zip(run).and_then(|(history, run)| score(run, history));
    let all = history.map_or(&[][..], |history| history.incidents());
    let incident = |(at, label): (usize, &Label)| Incident {
        stretch: stretch_of(label),
        from_us: label.start_us as f64,
        to_us: label.end_us as f64,
        outcome: score.map(|score| outcome(score.delays_us[at])).unwrap_or_default(),
        is_missed: score.is_some_and(|score| score.delays_us[at].is_none()),
    };
    let mut notes = match labelled.map(|labelled| &labelled.history) {
        Some(Ok(history)) => history.warnings().to_vec(),
        Some(Err(why)) => vec![why.clone()],
        None => Vec::new(),
    };
    if all.len() > MOST_LISTED {
        notes.push(format!("only the first {MOST_LISTED} of {} incidents are listed", all.len()));
    }
    let (key_field, keys) = document.key_field(history.map(|history| &**history)).unwrap_or_default();
    let counts = |score: &Score| [score.caught(), all.len() - score.caught(), score.false_alarms.len()];
    Incidents {
        can_mark: true,
        keys,
        key_field,
        has_labels: labelled.is_some(),
        listed: all.iter().enumerate().take(MOST_LISTED).map(incident).collect(),
        counts: score.map(|score| counts(score).map(|count| count as f64)),
        notes,
    }
}
