//! Why a row came, or why none did.

use std::collections::BTreeSet;

use eddyline_core::{Output, Row, Rules, Strategy, Value};
use eddyline_explain::{Answer, Attempt, Check, ClauseReport, Entry, Field, Focus, Outcome, Question};
use eddyline_lab::experiment::Error;
use eddyline_lab::sim::Player;
use eddyline_messages::{Band, GetWhy, Mark, Reason, Why};

use crate::plan::EDITABLE_EVENTS;
use crate::run::Run;
use crate::timeline;

/// As many as a lane can show apart.
const MOST_MEMBERS: usize = 400;
const MOST_ATTEMPTS: usize = 6;
const MOST_SEQUELS: usize = 12;
/// Every group that fires has an answer, and there can be any number of groups, so the list is cut.
const MOST_ANSWERS: usize = 500;

fn members(row: Row<'_>) -> Vec<u32> {
    let Some(Value::List(members)) = row.members() else { return Vec::new() };
    let number = |member: &Value| {
        let Value::Record(fields) = member else { return None };
        Some(fields.iter().find(|(name, _)| name == "event")?.1.as_f64()? as u32)
    };
    members.iter().filter_map(number).collect()
}

/// The numbers of the events behind a row, in a run small enough to run again for them.
pub fn members_if_few<'a>(run: &'a Run, stream: &str, row: u32) -> Option<&'a Vec<u32>> {
    let intermediate = run.is_intermediate(stream);
    let replay = || -> Result<_, Error> {
        let setup = run.setup.clone().with_members()?;
        let setup = if intermediate { setup.with_every_stream()? } else { setup };
        let (mut player, mut all) = (Player::start(&setup, Strategy::Reactive)?, Vec::new());
        while !player.status().done {
            let step = player.step(usize::MAX)?;
            let rows = step.outputs.iter().flat_map(Output::rows);
            all.extend(rows.filter(|row| !intermediate || run.intermediate.has(row.stream())).map(members));
        }
        Ok(all)
    };
    let few = run.rows_complete() && run.events.times.len() <= 4 * EDITABLE_EVENTS;
    few.then(|| run.members[usize::from(intermediate)].get_or_init(|| replay().unwrap_or_default()))?.get(row as usize)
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
    format!("`{}` is {value}{operands}", check.text)
}

/// A group's key as a question takes it.
fn key_text<'a>(parts: impl Iterator<Item = &'a Value>) -> String {
    parts.map(Value::to_string).collect::<Vec<_>>().join(",")
}

fn is_row_pattern(step: &ClauseReport) -> bool {
    step.clause == "PATTERN"
}

/// A clause's attempts, the most telling first. `MATCH_RECOGNIZE` lists its own from the oldest, so they start here with
/// the longest that got as far as any did.
fn telling_attempts(step: &ClauseReport) -> impl Iterator<Item = &Attempt> {
    let reach =
        |attempt: &Attempt| attempt.culprit.as_ref().or(attempt.members.last()).map(|(_, it)| (it.time_us, it.event));
    let furthest = step.attempts.iter().map(reach).max().filter(|_| is_row_pattern(step));
    step.attempts.iter().skip_while(move |it| furthest.is_some_and(|furthest| reach(it) < furthest)).take(MOST_ATTEMPTS)
}

/// `is_other_group` says that the lanes show another group.
fn reason(answer: &Answer, is_other_group: bool) -> Reason {
    // A verdict repeats the clause that decides it, and a clause can repeat its only attempt and its condition. `said`
    // tracks the text so far, so that nothing is shown twice.
    let (mut said, mut details) = (answer.verdict.clone(), Vec::new());
    let mut add = |gist: &str, detail: String| {
        if !said.contains(gist) {
            said += &detail;
            details.push(detail);
        }
    };
    for step in &answer.steps {
        add(&step.summary, format!("{}: {}", step.clause, step.summary));
        step.checks.iter().for_each(|it| add(&format!("`{}` is", it.text), check(it)));
        for attempt in telling_attempts(step) {
            add(&attempt.summary, attempt.summary.clone());
            attempt.checks.iter().for_each(|it| add(&format!("`{}` is", it.text), check(it)));
        }
    }
    let key = if answer.key.is_empty() { String::new() } else { format!(" ({})", listed(&answer.key)) };
    Reason {
        subject: format!("{}{key}", answer.query),
        key: (is_other_group && !answer.key.is_empty()).then(|| key_text(answer.key.iter().map(|part| &part.value.0))),
        verdict: answer.verdict.clone(),
        details,
    }
}

/// The answers of the queries that feed a stream, the last query first, and the explanation's notes.
fn answers(run: &Run, get: &GetWhy) -> (Vec<Answer>, Vec<String>) {
    let (focus, key) = match get.row.and_then(|row| run.rows_with(&get.stream).number_at_its_time(row)) {
        Some(number) => (Focus::Row { stream: get.stream.clone(), number }, ""),
        None => (
            get.event.and_then(|key| run.keys.number(key)).map_or(Focus::Instant, |event| Focus::Event(event.into())),
            get.key.trim(),
        ),
    };
    let key = Some(key.to_owned()).filter(|key| !key.is_empty());
    let question = Question { time_us: get.at_us as i64, key, focus, most_rows: MOST_MEMBERS };
    let (answers, mut notes) = eddyline_lab::sim::explain(&run.setup, question)
        .map_or_else(|error| (Vec::new(), vec![error.to_string()]), |it| (it.answers, it.notes));
    let of_query = |query: &str| answers.iter().filter(|answer| answer.query == query).cloned().collect::<Vec<_>>();
    let mut answers: Vec<Answer> = upstream(run.setup.rules(), &get.stream).into_iter().flat_map(of_query).collect();
    if answers.len() > MOST_ANSWERS {
        notes.push(format!("There are {} more answers; name a key to see its own.", answers.len() - MOST_ANSWERS));
        answers.truncate(MOST_ANSWERS);
    }
    (answers, notes)
}

fn numbers<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<u32> {
    let numbers: BTreeSet<u32> = entries.filter_map(|entry| Some(entry.event? as u32)).collect();
    numbers.into_iter().collect()
}

/// The rows of a stream that an event took part in. In a run too large to list members, the matches that began with it.
fn sequels(run: &Run, stream: &str, number: u32) -> Option<Vec<Mark>> {
    let (rows, time_us) = (run.rows_with(stream), *run.events.times.get(number as usize - 1)?);
    let positions = &rows.stream(stream)?.positions;
    let later = &positions[positions.partition_point(|position| rows.all[*position as usize].time_us < time_us)..];
    let has_it = |position: &&u32| match members_if_few(run, stream, **position) {
        Some(members) => members.contains(&number),
        None => rows.all[**position as usize].start_us == Some(time_us),
    };
    Some(later.iter().filter(has_it).take(MOST_SEQUELS).map(|row| timeline::row_mark(run, stream, *row)).collect())
}

pub fn why(run: &Run, get: &GetWhy) -> Why {
    if get.stream.is_empty() {
        return Why::default();
    }
    let (row, (answers, notes)) = (get.row, answers(run, get));

    // Where nothing came, the lanes show each query's first group: the one that came nearest, or acted last.
    let is_other_group = |at: usize| row.is_none() && at > 0 && answers[at - 1].query == answers[at].query;
    let steps = || (0..answers.len()).filter(|at| !is_other_group(*at)).flat_map(|at| &answers[at].steps);
    // Attempts of `MATCH_RECOGNIZE` overlap and give one event several variables, so the lanes show only one.
    let drawn = |step| telling_attempts(step).take(if is_row_pattern(step) { 1 } else { MOST_ATTEMPTS });
    let attempts = || steps().flat_map(drawn);
    let variables = steps().filter(|step| is_row_pattern(step)).flat_map(drawn);
    let variables = variables.flat_map(|attempt| attempt.members.iter().chain(&attempt.culprit));
    let held = steps().flat_map(|step| &step.listings).flat_map(|listing| &listing.rows);
    let named = || numbers(held.chain(attempts().flat_map(|attempt| &attempt.members).map(|(_, entry)| entry)));
    let causes = || numbers(answers.iter().filter(|_| row.is_some()).flat_map(|answer| &answer.rows.rows));
    let named = || Some(named()).filter(|named| !named.is_empty()).unwrap_or_else(causes);
    let members = row.and_then(|row| members_if_few(run, &get.stream, row)).cloned().unwrap_or_else(named);

    let band = |label: &str, (from, to): (i64, i64)| Band { label: label.into(), range_us: (from as f64, to as f64) };
    let label = |clause: &str| match clause {
        "ALERT" => "hold",
        "OUTPUT" => "pause",
        _ => "window",
    };
    // A pattern's band is the scope of the attempt on show.
    let windows = steps().filter(|step| !["MATCHING", "PATTERN"].contains(&step.clause.as_str()));
    let mut bands: Vec<Band> = windows.filter_map(|step| Some(band(label(&step.clause), step.bounds_us?))).collect();
    bands.extend(attempts().take(1).map(|attempt| band("scope", attempt.bounds_us)));
    bands.dedup();
    let first = members.first().and_then(|number| run.events.times.get(*number as usize - 1));
    bands.extend(
        first
            .filter(|_| bands.is_empty() && members.len() > 1)
            .map(|first| band("members", (*first, get.at_us as i64))),
    );

    let notes = notes.into_iter().map(|verdict| Reason { verdict, ..Reason::default() });
    let writes_it = |answer: &&Answer| {
        run.setup.rules().queries().iter().any(|query| query.name == answer.query && query.target == get.stream)
    };
    let event = get.event.and_then(|key| run.keys.number(key));
    Why {
        about: get.clone(),
        gave: answers.iter().filter(writes_it).any(|answer| answer.outcome == Outcome::Gave),
        sequels: event.and_then(|number| sequels(run, &get.stream, number)).unwrap_or_default(),
        blockers: numbers(attempts().filter_map(|attempt| Some(&attempt.culprit.as_ref()?.1))),
        variables: variables.filter_map(|(name, entry)| Some((entry.event? as u32, name.clone()))).collect(),
        reasons: answers
            .iter()
            .enumerate()
            .map(|(at, answer)| reason(answer, is_other_group(at)))
            .chain(notes)
            .collect(),
        members,
        bands,
    }
}
