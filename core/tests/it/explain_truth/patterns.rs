//! What an answer claims of a pattern's attempts: their events, their fates, and the conditions that stopped them.

use std::cmp::Reverse;

use eddyline_core::{Batch, Engine, Rules, Strategy, Value};
use eddyline_explain::{Attempt, Check, ClauseReport, Entry, Fate};

use super::clauses::{Claim, tells_time};
use super::probe::{Query, Seen, Witness, has_fields, is_same};
use super::{Checked, ensure};
use crate::harness::SECOND;

/// The label and the number of each event of a match, in order. The generated patterns select them as `all_A` and so on.
fn members(found: &Seen) -> Vec<(String, u64)> {
    let mut members = Vec::new();
    for (name, value) in &found.fields {
        if let (Some(label), Value::List(numbers)) = (name.strip_prefix("all_"), value) {
            members.extend(numbers.iter().filter_map(|n| Some((label.to_owned(), n.as_f64()? as u64))));
        }
    }
    members.sort_by_key(|(_, number)| *number);
    members
}

/// The label and the number of the event in "As `B`, event 7 …".
fn misfit(summary: &str) -> Option<(String, u64)> {
    let (label, rest) = summary.split_once(". As `")?.1.split_once("`, event ")?;
    Some((label.into(), rest.split(' ').next()?.parse().ok()?))
}

/// The value of a condition once each operand is written as the value that it is said to have.
fn worked_out(check: &Check) -> Result<Option<bool>, String> {
    let (mut text, mut operands) = (check.text.clone(), check.operands.clone());
    operands.sort_by_key(|operand| Reverse(operand.name.len()));
    for operand in operands {
        let value = if operand.value.0.is_null() { "NULL".into() } else { format!("({})", operand.value) };
        text = text.replace(&operand.name, &value);
    }
    let rules = Rules::compile(&format!("SELECT {text} AS truth FROM r")).map_err(|error| error.to_string())?;
    let mut engine = Engine::new(&rules, Strategy::Iterative);
    let rows = engine.push(Batch::new().event(0)).map_err(|error| error.to_string())?;
    Ok(rows.rows().next().and_then(|row| row.get("truth").as_bool()))
}

impl Claim<'_> {
    pub fn pattern(&self, step: &ClauseReport) -> Checked {
        let plain = Query { alert: String::new(), ..self.query.judged() };
        let matches = self.witness.rows(&plain, &[])?;
        // Whatever comes later, and however long the clock runs.
        let end_us = self.witness.run.events.times().last().map_or(0, |last| last + 60 * SECOND);
        let eventually = eddyline_explain::Question::at(end_us);
        let all = Witness::new(self.witness.run, &eventually).rows(&plain, &[])?;
        for check in &step.checks {
            ensure!(worked_out(check)? == check.value, "{check:?} does not work out");
        }
        for (place, attempt) in step.attempts.iter().enumerate() {
            let own = self.answer.rows.rows.first().filter(|_| place == 0);
            self.attempt(attempt, own, &matches, &all).map_err(|fault| format!("{}\n{fault}", attempt.summary))?;
        }
        let is_own_match = step.attempts.first().is_some_and(|attempt| attempt.fate == Fate::Matched);
        ensure!(self.answer.row.is_none() || is_own_match, "a row has no match");
        Ok(())
    }

    /// A field of an event.
    fn field(&self, event: u64, name: &str) -> Value {
        let mut fields = self.witness.run.events.fields(event as usize - 1);
        fields.find(|(field, _)| *field == name).map_or(Value::Null, |(_, value)| value)
    }

    /// `own` is the row that it gave, if the answer is about that.
    fn attempt(&self, attempt: &Attempt, own: Option<&Entry>, matches: &[Seen], all: &[Seen]) -> Checked {
        let (events, now) = (&self.witness.run.events, self.witness.question.time_us);
        let number = |(label, entry): &(String, Entry)| (label.clone(), entry.event.unwrap_or_default());
        let told: Vec<(String, u64)> = attempt.members.iter().map(number).collect();
        for (label, entry) in attempt.members.iter().chain(&attempt.culprit) {
            let event = entry.event.unwrap_or_default();
            let stream = events.stream(event as usize - 1);
            ensure!(
                label == "between" || self.query.from.contains(&format!("{stream} {label}")),
                "{event} is no {label}"
            );
            ensure!(entry.time_us == Some(events.times()[event as usize - 1]), "{event} has another time");
            let is_real = |field: &eddyline_explain::Field| is_same(&field.value.0, &self.field(event, &field.name));
            ensure!(entry.fields.iter().all(is_real), "{event} has other fields");
        }
        for check in &attempt.checks {
            ensure!(worked_out(check)? == check.value, "{check:?} does not work out");
            let shown: Vec<(String, u64)> = told.iter().cloned().chain(misfit(&attempt.summary)).collect();
            for operand in &check.operands {
                let real = self.operand(&operand.name, &shown);
                let is_real = real.as_ref().is_none_or(|real| real.iter().any(|real| is_same(&operand.value.0, real)));
                ensure!(is_real, "{operand} is none of {real:?}");
            }
        }
        let blames = attempt.summary.contains("did not fit") || attempt.summary.contains("and failed");
        let fails = attempt.checks.iter().any(|check| check.value != Some(true));
        ensure!(!blames || fails, "no condition that it names has failed");

        if attempt.fate == Fate::Matched {
            let is_it = |found: &Seen| {
                members(found) == told
                    && tells_time(&attempt.summary, "matched at ", found.time_us)
                    && own.is_none_or(|own| has_fields(found, &own.fields))
            };
            ensure!(matches.iter().any(is_it), "the matches are {matches:?}");
            return Ok(());
        }
        // With `ON`, one event can begin attempts under several keys.
        if self.query.key().is_none() {
            return Ok(());
        }
        let leads = |found: &&Seen| members(found)[0].1 == told[0].1;
        ensure!(!matches.iter().any(|found| leads(&found)), "it has matched");
        let is_over = match attempt.fate {
            Fate::Passed => attempt.summary.contains("ended at"),
            Fate::Waiting => false,
            _ => !attempt.summary.contains("could still"),
        };
        ensure!(!is_over || !all.iter().any(|found| leads(&found)), "it matches later: {:?}", all.iter().find(leads));
        let ends_it = |found: &Seen| tells_time(&attempt.summary, "ended at ", found.time_us);
        ensure!(!attempt.summary.contains("ended at") || matches.iter().any(ends_it), "no match ended it then");
        ensure!(attempt.fate != Fate::Waiting || attempt.bounds_us.1 > now, "its time is up");
        ensure!(attempt.fate != Fate::Expired || attempt.bounds_us.1 <= now, "it has time left");
        Ok(())
    }

    /// The values that an operand could have, given these events. `None` for one that is made of other operands.
    fn operand(&self, name: &str, events: &[(String, u64)]) -> Option<Vec<Value>> {
        let of = |label: &str| events.iter().filter(|(of, _)| of == label).map(|(_, event)| *event).collect::<Vec<_>>();
        if let Some(label) = name.strip_prefix("count(").and_then(|rest| rest.strip_suffix(".*)")) {
            return Some(vec![Value::Int(of(label).len() as i64)]);
        }
        let earlier = name.strip_prefix("prev(").and_then(|rest| rest.strip_suffix(')'));
        let (label, field) =
            earlier.unwrap_or(name).split_once('.').filter(|(label, field)| label.len() + field.len() == 2)?;
        let (key, batch) = (self.query.key().filter(|_| earlier.is_some()), &self.witness.run.events);
        let value = |event: u64| match &key {
            None => self.field(event, field),
            Some(key) => {
                let is_alike = |other: &u64| {
                    batch.stream(*other as usize - 1) == batch.stream(event as usize - 1)
                        && key.iter().all(|part| self.field(*other, part) == self.field(event, part))
                };
                (1..event).rfind(is_alike).map_or(Value::Null, |previous| self.field(previous, field))
            }
        };
        let mut values: Vec<Value> = of(label).into_iter().map(value).collect();
        // In a repeated choice, each event is tested without those of the other side.
        values.extend((values.is_empty() || self.query.from.contains(" | ")).then_some(Value::Null));
        (earlier.is_none() || key.is_some()).then_some(values)
    }
}
