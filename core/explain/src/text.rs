//! An explanation as text for a terminal. Nothing in the data or the rules can reach it as a control character.

use std::fmt::{self, Display};

use eddyline_types::sets::distinct;
use eddyline_types::time::Zone;
use eddyline_types::wording::printable;
use unicode_width::UnicodeWidthStr;

use super::answer::{Answer, Attempt, Check, ClauseReport, Entry, Explanation, Fate, Field, Focus, Listing};
use super::words;

impl Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let zone = self.zone.as_deref().and_then(Zone::named).unwrap_or_default();
        let at = format!("{} {}", words::instant(self.time_us, None, &zone), self.zone.as_deref().unwrap_or("UTC"));
        let mut printer = Printer { out: f, time_us: self.time_us, zone };
        printer.line(0, &format!("At {at}, after {}", words::count(self.events, "event")))?;
        self.notes.iter().try_for_each(|note| printer.line(0, note))?;
        if self.events_at_time > 1 && self.focus == Focus::Instant && self.key.is_none() {
            let first = self.events + 1 - self.events_at_time;
            printer.line(0, &format!("Events {first} to {} share this time; name one with --event.", self.events))?;
        }
        for answers in self.answers.chunk_by(|a, b| a.query == b.query) {
            answers.iter().try_for_each(|answer| printer.answer(answer))?;
            if answers[0].other_rows > 0 {
                let others = words::count(answers[0].other_rows, "other row");
                printer.line(0, "")?;
                printer.line(0, &format!("{} gave {others} at this time; name one with --row.", answers[0].query))?;
            }
            if answers[0].other_groups > 0 && self.key.is_none() {
                let others = words::count(answers[0].other_groups, "other group");
                printer.line(0, "")?;
                printer.line(0, &format!("{} has {others}; name one with --key.", answers[0].query))?;
            }
        }
        Ok(())
    }
}

struct Printer<'p, 'f> {
    out: &'p mut fmt::Formatter<'f>,
    time_us: i64,
    zone: Zone,
}

/// Where what is said of a clause begins.
const DETAIL: usize = 12;

fn listed(fields: &[Field]) -> String {
    fields.iter().map(Field::to_string).collect::<Vec<_>>().join(", ")
}

impl Printer<'_, '_> {
    fn line(&mut self, indent: usize, text: &str) -> fmt::Result {
        writeln!(self.out, "{:indent$}{}", "", printable(text.trim_end()))
    }

    fn answer(&mut self, answer: &Answer) -> fmt::Result {
        let key = if answer.key.is_empty() { String::new() } else { format!(", for {}", listed(&answer.key)) };
        self.line(0, "")?;
        self.line(0, &format!("{}{key}", answer.query))?;
        self.line(2, &answer.verdict)?;
        if !answer.steps.is_empty() {
            self.line(0, "")?;
        }
        answer.steps.iter().try_for_each(|step| self.step(step, &answer.verdict))?;
        if answer.rows.count > 0 {
            self.line(2, &format!("{:10}{}.", "GAVE", words::count(answer.rows.count, "row")))?;
            self.table(&answer.rows)?;
        }
        Ok(())
    }

    fn step(&mut self, step: &ClauseReport, verdict: &str) -> fmt::Result {
        let summary = match step.attempts.len() as u64 {
            // A pattern's summary is that of one of its attempts, which follow.
            shown @ 1.. => format!("{}.", words::count(shown + step.other_attempts, "recent attempt")),
            _ if verdict.ends_with(&step.summary) => "As above.".into(),
            _ => step.summary.clone(),
        };
        self.line(2, &format!("{:10}{summary}", step.clause))?;
        let is_said = |check: &Check| summary.contains(&check.text) && summary.contains(&listed(&check.operands));
        if !matches!(&step.checks[..], [only] if is_said(only)) {
            step.checks.iter().try_for_each(|check| self.check(DETAIL + 2, check))?;
        }
        for listing in &step.listings {
            if step.listings.len() > 1 {
                self.line(DETAIL, &format!("{}: {}", listing.title, words::count(listing.count, "row")))?;
            }
            self.table(listing)?;
        }
        if step.other_attempts > 0 {
            self.line(DETAIL, &format!("({})", words::count(step.other_attempts, "earlier attempt")))?;
        }
        step.attempts.iter().try_for_each(|attempt| self.attempt(attempt))
    }

    fn check(&mut self, indent: usize, check: &Check) -> fmt::Result {
        let operands =
            if check.operands.is_empty() { String::new() } else { format!("  ({})", listed(&check.operands)) };
        self.line(indent, &format!("{:5}  {}{operands}", words::truth(check.value), check.text))
    }

    fn attempt(&mut self, attempt: &Attempt) -> fmt::Result {
        self.line(DETAIL, &format!("- {}", attempt.summary))?;
        let fault = if attempt.fate == Fate::Blocked { " (blocks)" } else { " (not taken)" };
        let members = attempt.members.iter().map(|member| (member, ""));
        for ((variable, entry), mark) in members.chain(attempt.culprit.iter().map(|culprit| (culprit, fault))) {
            let [event, time] = self.head(entry);
            let event = if event.is_empty() { event } else { format!("event {event} ") };
            self.line(DETAIL + 4, &format!("{variable}{mark}: {event}at {time}  {}", listed(&entry.fields)))?;
        }
        Ok(())
    }

    fn head(&self, entry: &Entry) -> [String; 2] {
        let time = entry.time_us.map(|us| words::instant(us, Some(self.time_us), &self.zone));
        [entry.event.map(|event| event.to_string()).unwrap_or_default(), time.unwrap_or_default()]
    }

    fn table(&mut self, listing: &Listing) -> fmt::Result {
        let names = distinct(listing.rows.iter().flat_map(|row| &row.fields).map(|field| field.name.as_str()));
        let cells = |row: &Entry| {
            let cell =
                |name: &&str| row.fields.iter().find(|field| field.name == *name).map(|field| field.value.to_string());
            self.head(row).into_iter().chain(names.iter().map(|name| cell(name).unwrap_or_default())).collect()
        };
        let header = ["event", "time"].iter().chain(&names).map(|name| words::shortened(name)).collect();
        let lines: Vec<Vec<String>> = std::iter::once(header).chain(listing.rows.iter().map(cells)).collect();
        let width = |column: usize| lines.iter().map(|line| printable(&line[column]).width()).max().unwrap_or(0);
        let is_used = |column: &usize| lines[1..].iter().any(|line| !line[*column].is_empty());
        let columns: Vec<(usize, usize)> =
            (0..lines[0].len()).filter(is_used).map(|column| (column, width(column))).collect();
        let earlier = listing.count - listing.rows.len() as u64;
        for (position, line) in lines.iter().enumerate().filter(|_| !columns.is_empty()) {
            let pad = |&(column, width): &(usize, usize)| {
                let cell = printable(&line[column]);
                format!("{cell}{}", " ".repeat(width - cell.width()))
            };
            let padded: Vec<String> = columns.iter().map(pad).collect();
            self.line(DETAIL + 2, &padded.join("  "))?;
            if position == 0 && earlier > 0 {
                self.line(DETAIL + 2, &format!("({})", words::count(earlier, "earlier row")))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::{Explainer, Question};
    use eddyline_lang::Rules;
    use eddyline_types::Batch;

    fn explained(field: &str, value: &str) -> String {
        let mut explainer = Explainer::new(&Rules::compile("SELECT * FROM r;").unwrap(), Question::at(0)).unwrap();
        explainer.push(Batch::new().event(0).set(field, value).set("x", 1.5)).unwrap();
        explainer.finish().unwrap().to_string()
    }

    #[test]
    fn columns_line_up_under_wide_letters_and_a_long_name_is_cut() {
        let text = explained("room", "冷蔵庫");
        assert!(text.contains("room    x\n") && text.contains("冷蔵庫  1.5\n"), "{text}");
        assert!(explained(&"n".repeat(70_000), "a").contains(&format!(" {}…  x\n", "n".repeat(200))));
    }
}
