//! Why a row came, or why none did.

use std::collections::BTreeSet;

use eddyline_core::experiment::Error;
use eddyline_core::explain::{self, Answer, Attempt, Check, Entry, Fate, Field, Outcome, Question};
use eddyline_core::sim::Player;
use eddyline_core::{Output, Row, Rules, Strategy, Value};
use eddyline_messages::{Band, GetWhy, Reason, Why};

use crate::plan::EDITABLE_EVENTS;
use crate::recording::Recording;
use crate::rows::Stored;

/// As many as a lane can show apart.
const MOST_MEMBERS: usize = 400;
const MOST_ATTEMPTS: usize = 6;

fn members(row: Row<'_>) -> Vec<u32> {
    let Some(Value::List(members)) = row.members() else { return Vec::new() };
    let number = |member: &Value| {
        let Value::Record(fields) = member else { return None };
        Some(fields.iter().find(|(name, _)| name == "event")?.1.as_f64()? as u32)
    };
    members.iter().filter_map(number).collect()
}

/// The numbers of the events behind each row, in a run small enough to run again for them.
pub fn members_if_few(run: &Recording) -> Option<&Vec<Vec<u32>>> {
    let replay = || -> Result<_, Error> {
        let step = Player::start(&run.setup.clone().with_members()?, Strategy::Reactive)?.step(usize::MAX, None)?;
        Ok(step.outputs.iter().flat_map(Output::rows).map(members).collect())
    };
    let few = run.rows_complete() && run.events.times.len() <= 4 * EDITABLE_EVENTS;
    few.then(|| run.members.get_or_init(|| replay().unwrap_or_default()))
}

/// The queries that a stream's rows come through, by name.
fn upstream<'a>(rules: &'a Rules, stream: &'a str) -> Vec<&'a str> {
    let (mut streams, mut queries) = (vec![stream], Vec::new());
    for query in rules.queries().iter().rev() {
        if streams.contains(&query.target.as_str()) {
            streams.extend(query.sources.iter().map(String::as_str));
            queries.push(query.name.as_str());
        }
    }
    queries
}

fn listed(fields: &[Field]) -> String {
    fields.iter().map(|field| format!("{} = {}", field.name, field.value)).collect::<Vec<_>>().join(", ")
}

fn check(check: &Check) -> String {
    let value = check.value.map_or("unknown", |truth| if truth { "true" } else { "false" });
    let operands =
        if check.operands.is_empty() { String::new() } else { format!(", with {}", listed(&check.operands)) };
    format!("{} is {value}{operands}", check.text)
}

fn reason(answer: &Answer) -> Reason {
    let mut details = Vec::new();
    for step in &answer.steps {
        details.push(format!("{}: {}", step.clause, step.summary));
        details.extend(step.checks.iter().map(check));
        for attempt in step.attempts.iter().take(MOST_ATTEMPTS) {
            details.push(attempt.summary.clone());
            details.extend(attempt.checks.iter().map(check));
        }
    }
    let key = if answer.key.is_empty() { String::new() } else { format!(" ({})", listed(&answer.key)) };
    Reason { subject: format!("{}{key}", answer.query), verdict: answer.verdict.clone(), details }
}

fn numbers<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<u32> {
    let numbers: BTreeSet<u32> = entries.filter_map(|entry| Some(entry.event? as u32)).collect();
    numbers.into_iter().collect()
}

pub fn why(run: &Recording, get: &GetWhy) -> Why {
    if get.stream.is_empty() {
        return Why::default();
    }
    let row = get.row.and_then(|row| run.rows.all.get(row as usize));
    let key = Some(get.key.trim().to_owned()).filter(|key| !key.is_empty() && row.is_none());
    let explained =
        explain::experiment(&run.setup, Question { time_us: get.at_us as i64, key, most_rows: MOST_MEMBERS });
    let (mut answers, notes) =
        explained.map_or_else(|error| (Vec::new(), vec![error.to_string()]), |it| (it.answers, it.notes));

    // A row is explained by its own group, and by the queries that gave something on its way.
    let (queries, fields) = (upstream(run.setup.rules(), &get.stream), row.map(Stored::fields).unwrap_or_default());
    let other_group = |part: &Field| fields.iter().any(|(name, value)| *name == part.name && *value != part.value.0);
    answers.retain(|answer| queries.contains(&answer.query.as_str()) && !answer.key.iter().any(other_group));
    if row.is_some() && answers.iter().any(|answer| answer.outcome == Outcome::Gave) {
        answers.retain(|answer| answer.outcome == Outcome::Gave);
    }
    answers.reverse();

    let steps = || answers.iter().flat_map(|answer| &answer.steps);
    let tells = |attempt: &&Attempt| {
        row.is_none_or(|row| attempt.fate == Fate::Matched && Some(attempt.bounds_us.0) == row.start_us)
    };
    let attempts = || steps().flat_map(|step| step.attempts.iter().filter(tells).take(MOST_ATTEMPTS));
    let held = steps().flat_map(|step| &step.listings).flat_map(|listing| &listing.rows);
    let named = || numbers(held.chain(attempts().flat_map(|attempt| &attempt.members).map(|(_, entry)| entry)));
    let members = get.row.and_then(|row| members_if_few(run)?.get(row as usize)).cloned().unwrap_or_else(named);

    let band = |label: &str, (from, to): (i64, i64)| Band { label: label.into(), range_us: (from as f64, to as f64) };
    let label = |clause: &str| match clause {
        "ALERT" => "hold",
        "OUTPUT" => "pause",
        _ => "window",
    };
    // A pattern's band is the scope of the attempt on show.
    let windows = steps().filter(|step| step.clause != "MATCHING");
    let mut bands: Vec<Band> = windows.filter_map(|step| Some(band(label(&step.clause), step.bounds_us?))).collect();
    bands.extend(attempts().take(1).map(|attempt| band("scope", attempt.bounds_us)));
    let first = members.first().and_then(|number| run.events.times.get(*number as usize - 1));
    bands.extend(
        first
            .filter(|_| bands.is_empty() && members.len() > 1)
            .map(|first| band("members", (*first, get.at_us as i64))),
    );

    let notes = notes.into_iter().map(|verdict| Reason { verdict, ..Reason::default() });
    Why {
        blockers: numbers(attempts().filter_map(|attempt| Some(&attempt.culprit.as_ref()?.1))),
        reasons: answers.iter().map(reason).chain(notes).collect(),
        members,
        bands,
    }
}
