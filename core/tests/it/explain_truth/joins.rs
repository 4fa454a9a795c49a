//! What an answer claims of a join: the partners, the nearest miss, and what each side held.

use eddyline_core::Value;
use eddyline_explain::{ClauseReport, Entry};

use super::clauses::{Claim, bears_out, exprs, said};
use super::probe::{Query, Seen, is_same, split};
use super::{Checked, ensure};

const FIELDS: [&str; 4] = ["k", "j", "x", "y"];

/// A source as it is written, without its `ON`.
struct Source<'q> {
    text: &'q str,
    stream: &'q str,
    label: &'q str,
}

fn sources(query: &Query) -> Vec<Source<'_>> {
    let pieces = split(&query.from, &[" LEFT JOIN ", " JOIN ", ", ", " ON "]).into_iter();
    let sources = pieces.filter(|(before, _)| *before != " ON ").filter_map(|(_, text)| {
        let mut words = text.split(' ');
        Some(Source { text, stream: words.next()?, label: words.next()? })
    });
    sources.collect()
}

impl Claim<'_> {
    pub fn join(&self, step: &ClauseReport) -> Checked {
        let (sources, mut said) = (sources(self.query), said(&step.summary, &step.checks));
        let is_there = |row: &Seen| row.stamp() == (step.time_us, step.event);
        let texts: Vec<&str> = sources.iter().map(|source| source.text).collect();
        let unconditional = |from| Query { select: "1 AS one".into(), from, ..Query::default() };
        // The clock has a step before an instant's events and one after them, and a row does not say which it is from.
        let upstream = &self.witness.run.rules.text()[..self.answer.span.start];
        if step.event.is_some() || !["ALERT", "ON CHANGE"].iter().any(|late| upstream.contains(late)) {
            self.sides(step, &sources, &unconditional(texts.join(", ")))?;
        }

        let joined = Query { alert: String::new(), ..self.query.judged() };
        if let Some((_, partners)) = step.summary.split_once("` joined ") {
            // The new row is the first side's that has one, and the partners are those of the others in order.
            let rows = self.rows(&joined, &sources.iter().map(identity).collect::<Vec<_>>())?;
            let names = |row: &Seen| {
                (0..sources.len()).any(|new| {
                    let others = sources.iter().zip(&row.values).enumerate().filter(|(side, _)| *side != new);
                    partners
                        .split(" and ")
                        .zip(others)
                        .all(|(told, (_, (source, value)))| is_partner(told, source, value))
                })
            };
            ensure!(rows.iter().filter(|row| is_there(row)).any(names), "the joined rows are {rows:?}");
            for partner in
                sources.iter().filter(|source| sources.iter().filter(|it| it.stream == source.stream).count() == 1)
            {
                let number =
                    partners.split(&format!(" of `{}`", partner.stream)).next().filter(|it| it.len() < partners.len());
                let number = number.and_then(|before| before.rsplit(' ').next()?.parse::<f64>().ok());
                said.extend(number.filter(|_| is_input(partner)).map(|number| (identity(partner), number.into())));
            }
            return self.has_row(step, &joined, &said, true);
        }

        if sources.iter().all(|source| is_input(source) || source.stream == "t") {
            let rows = self.witness.rows(&joined, &[])?;
            ensure!(!rows.iter().any(is_there), "it did join: {rows:?}");
        }
        ensure!(step.summary.contains(": `"), "it gives no reason");
        let mut every_pair = texts[0].to_owned();
        for (source, listing) in sources.iter().zip(&step.listings).skip(1) {
            every_pair += &if listing.count == 0 {
                format!(" LEFT JOIN {} ON TRUE", source.text)
            } else {
                format!(", {}", source.text)
            };
        }
        let rows = self.witness.rows(&unconditional(every_pair), &exprs(&said))?;
        let is_real = said.is_empty() || rows.iter().any(|row| is_there(row) && bears_out(row, &said));
        ensure!(is_real, "it says {said:?} of the nearest, and the pairs are {rows:?}");
        Ok(())
    }

    /// A join without conditions pairs a new row with all that the other sides hold.
    fn sides(&self, step: &ClauseReport, sources: &[Source<'_>], every_pair: &Query) -> Checked {
        let exprs = sources.iter().flat_map(|source| FIELDS.map(|field| format!("{}.{field}", source.label)));
        let mut rows = self.witness.rows(every_pair, &exprs.collect::<Vec<_>>())?;
        rows.retain(|row| row.stamp() == (step.time_us, step.event));
        let is_any_empty = step.listings.iter().any(|listing| listing.count == 0);
        ensure!(!is_any_empty || rows.is_empty(), "no side is empty: {rows:?}");
        for (side, listing) in step.listings.iter().enumerate() {
            let is_in = |entry: &Entry, row: &Seen| {
                let value =
                    |name: &str| Some(&row.values[side * FIELDS.len() + FIELDS.iter().position(|it| *it == name)?]);
                entry.fields.iter().all(|field| value(&field.name).is_none_or(|real| is_same(&field.value.0, real)))
            };
            let unlisted = rows.iter().find(|row| !listing.rows.iter().any(|entry| is_in(entry, row)));
            ensure!(unlisted.is_none(), "`{}` also held its part of {unlisted:?}", listing.title);
            let is_new = |entry: &Entry| entry.event.is_some() && entry.event == step.event;
            let is_met =
                step.listings.iter().enumerate().any(|(other, it)| other != side && it.rows.iter().any(is_new));
            let unmet = listing.rows.iter().find(|entry| !rows.iter().any(|row| is_in(entry, row)));
            ensure!(is_any_empty || !is_met || unmet.is_none(), "`{}` did not hold {unmet:?}", listing.title);
        }
        Ok(())
    }
}

fn is_input(source: &Source<'_>) -> bool {
    ["r", "s"].contains(&source.stream)
}

/// An expression that is null if the source has no part in a row. For an input it is the event's number.
fn identity(source: &Source<'_>) -> String {
    let field = match source.stream {
        "t" => "j",
        _ if is_input(source) => "n",
        _ => "_time",
    };
    format!("{}.{field}", source.label)
}

fn is_partner(told: &str, source: &Source<'_>, identity: &Value) -> bool {
    let stream = source.stream;
    match identity {
        Value::Null => told.starts_with(&format!("nulls for `{stream}`")),
        number if is_input(source) => told.starts_with(&format!("event {number} of `{stream}`")),
        _ => told.contains(&format!(" of `{stream}`")),
    }
}
