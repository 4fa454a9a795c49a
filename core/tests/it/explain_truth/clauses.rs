//! What an answer claims of filters, windows and `OUTPUT`.

use eddyline_core::Value;
use eddyline_explain::{Answer, ClauseReport, Entry, Listing, Outcome};

use super::probe::{Query, Seen, Witness, has_fields, is_same};
use super::{Checked, ensure};
use crate::harness::SECOND;

pub struct Claim<'a> {
    pub witness: &'a Witness<'a>,
    pub query: &'a Query,
    pub answer: &'a Answer,
    /// Whether the query's stream casts what it selects, so that a copy of the query gives other values.
    pub casts: bool,
}

/// What is said of an empty batch that stands for all those after it.
const SILENT: &str = "as has every one since";

/// Expressions, each with the value that it is said to have.
pub type Said = Vec<(String, Value)>;

/// A step's checks and their operands, and each "`x` is true" in its sentence.
pub fn said(summary: &str, checks: &[eddyline_explain::Check]) -> Said {
    let mut said = Said::new();
    for check in checks {
        said.push((check.text.clone(), check.value.into()));
        said.extend(check.operands.iter().map(|operand| (operand.name.clone(), operand.value.0.clone())));
    }
    let pieces: Vec<&str> = summary.split('`').collect();
    for quoted in pieces[1..].chunks_exact(2) {
        let truths = [(" is true", Some(true)), (" is false", Some(false)), (" is null", None)];
        let truth = truths.into_iter().find(|(words, _)| quoted[1].starts_with(words));
        said.extend(truth.map(|(_, truth)| (quoted[0].into(), truth.into())));
    }
    said.retain(|(text, _)| !text.contains('…'));
    said
}

pub fn exprs(said: &Said) -> Vec<String> {
    said.iter().map(|(text, _)| text.clone()).collect()
}

pub fn bears_out(row: &Seen, said: &Said) -> bool {
    said.iter().zip(&row.values).all(|((_, told), real)| is_same(told, real))
}

pub fn has_key(row: &Seen, answer: &Answer) -> bool {
    answer.key.iter().zip(&row.key).all(|(told, real)| is_same(&told.value.0, real))
}

/// Whether a sentence has a time of day after these words.
pub fn tells_time(sentence: &str, words: &str, time_us: i64) -> bool {
    let time = Value::Time(time_us).to_string();
    let (date, clock) = (&time[..10], &time[11..19]);
    [format!("{words}{clock}"), format!("{words}{date} {clock}")].iter().any(|told| sentence.contains(told))
}

impl Claim<'_> {
    pub fn check(&self) -> Checked {
        let verdict = &self.answer.verdict;
        ensure!(verdict.contains(". ") || self.answer.row.is_some(), "it gives no reason");
        if verdict.contains("Its last row") && self.query.key().is_some() {
            let last = self.given()?.pop();
            ensure!(
                last.as_ref().is_some_and(|last| tells_time(verdict, "was at ", last.time_us)),
                "the last is {last:?}"
            );
        }
        for step in &self.answer.steps {
            let checked = match step.clause.as_str() {
                "WHERE" => self.filter(step),
                "HAVING" => self.condition(step, &self.query.judged(), &self.query.having),
                "KEEP" => self.window(step),
                "DISTINCT" => self.distinct(step),
                "ALERT" => self.alert(step),
                "OUTPUT" => self.pace(step),
                "JOIN" => self.join(step),
                "MATCHING" => self.pattern(step),
                other => Err(format!("nothing checks {other}")),
            };
            checked.map_err(|fault| format!("{}: {fault}", step.clause))?;
        }
        Ok(())
    }

    /// The group's rows of a query.
    pub fn rows(&self, query: &Query, exprs: &[String]) -> Result<Vec<Seen>, String> {
        Ok(self.witness.rows(query, exprs)?.into_iter().filter(|row| has_key(row, self.answer)).collect())
    }

    fn given(&self) -> Result<Vec<Seen>, String> {
        self.rows(self.query, &[])
    }

    /// Checks that a query has a row at the step's stamp with all these values. It must be the very row that the answer
    /// is about, if `selects` says that the query selects the same. Without such a row it must be the group's newest.
    pub fn has_row(&self, step: &ClauseReport, query: &Query, said: &Said, selects: bool) -> Checked {
        let rows = self.rows(query, &exprs(said))?;
        let own = self.answer.rows.rows.first().filter(|_| selects && !self.casts);
        let there: Vec<&Seen> = rows.iter().filter(|row| row.stamp() == (step.time_us, step.event)).collect();
        let is_it = |row: &&Seen| bears_out(row, said) && own.is_none_or(|own| has_fields(row, &own.fields));
        ensure!(there.iter().any(is_it), "it says {said:?}, and `{query}` gives {there:?}");
        let is_newest = rows.last().map(Seen::stamp) == Some((step.time_us, step.event));
        let is_silent = self.answer.steps.iter().any(|step| step.summary.contains(SILENT));
        ensure!(
            is_newest || is_silent || self.answer.row.is_some() || query.key().is_none(),
            "{:?} is newer",
            rows.last()
        );
        Ok(())
    }

    fn has_window(&self) -> bool {
        self.answer.steps.iter().any(|step| step.clause == "KEEP")
    }

    fn passes(step: &ClauseReport, whole: &str) -> Said {
        let mut said = said(&step.summary, &step.checks);
        said.push((format!("coalesce({whole}, FALSE)"), (!step.summary.contains("did not pass")).into()));
        said
    }

    fn condition(&self, step: &ClauseReport, query: &Query, whole: &str) -> Checked {
        ensure!(step.summary.contains('`'), "it names no condition");
        self.has_row(step, query, &Claim::passes(step, whole), true)
    }

    fn filter(&self, step: &ClauseReport) -> Checked {
        let from = self.query.from.split(' ').next().unwrap_or_default().to_owned();
        let events = Query { select: "1 AS one".into(), from, group: self.query.group.clone(), ..Query::default() };
        if self.answer.row.is_some() && !self.has_window() {
            let select = self.query.select.trim_start_matches("DISTINCT ").into();
            return self.condition(step, &Query { select, ..events }, &self.query.filter);
        }
        self.has_row(step, &events, &Claim::passes(step, &self.query.filter), false)
    }

    /// What a query over the window would say of the rows listed.
    fn contents(listing: &Listing) -> Said {
        let mut said: Said = vec![("count(*)".into(), Value::Int(listing.count as i64))];
        let list = |values: Vec<Value>| if values.is_empty() { Value::Null } else { Value::List(values.into()) };
        said.push((
            "collect(_time)".into(),
            list(listing.rows.iter().filter_map(|row| row.time_us.map(Value::Time)).collect()),
        ));
        for (place, field) in listing.rows.iter().take(1).flat_map(|row| &row.fields).enumerate() {
            let values = listing.rows.iter().map(|row| row.fields[place].value.0.clone()).filter(|it| !it.is_null());
            let texts = values.map(|value| value.to_string().as_str().into()).collect();
            said.push((format!("collect(CAST({} AS STRING))", field.name), list(texts)));
        }
        said.retain(|(text, _)| !text.contains('…'));
        said
    }

    fn window(&self, step: &ClauseReport) -> Checked {
        // A named window holds its rows whatever `WHERE` says, and that changes the reader's aggregates.
        let hides = self.query.from == "w" && !self.query.filter.is_empty();
        let query =
            Query { filter: if hides { String::new() } else { self.query.filter.clone() }, ..self.query.judged() };
        if step.summary.contains(SILENT) {
            let mut later = self.rows(&query, &["count(*)".into()])?;
            later.retain(|row| Some(row.time_us) > step.time_us);
            ensure!(!later.is_empty() && later.iter().all(|row| row.values[0] == Value::Int(0)), "then came {later:?}");
        }
        for listing in step.listings.iter().filter(|listing| listing.title != "in force") {
            let mut said = Claim::contents(listing);
            ensure!(listing.count == listing.rows.len() as u64, "it lists only some of the rows");
            if self.query.from.starts_with("r ") {
                let numbers: Vec<Value> =
                    listing.rows.iter().filter_map(|row| Some((row.event? as f64).into())).collect();
                said.extend((!numbers.is_empty()).then(|| ("collect(n)".into(), Value::List(numbers.into()))));
            }
            if listing.title.starts_with("open") {
                self.open_batch(step, &query, &said)?;
                continue;
            }
            let start_us = step.bounds_us.filter(|_| {
                listing.title != "window" && !step.summary.contains("closes") && !step.summary.contains("open")
            });
            said.extend(start_us.map(|(start_us, _)| ("window_start()".into(), Value::Time(start_us))));
            self.has_row(step, &query, &said, !hides)?;
            self.time_average(step, listing, &query)?;
        }
        Ok(())
    }

    /// The rows listed, after the one said to be in force, give the window's `time_avg(x)`.
    fn time_average(&self, step: &ClauseReport, listing: &Listing, query: &Query) -> Checked {
        let is_capped = self.query.from == "w" || [" ROWS", "LAST"].iter().any(|cap| self.query.from.contains(cap));
        let bounds_us = step.bounds_us.filter(|&(_, end_us)| Some(end_us) == step.time_us);
        let Some((start_us, end_us)) = bounds_us.filter(|_| query.select.contains("time_avg(x)") && !is_capped) else {
            return Ok(());
        };
        let sample = |entry: &Entry| {
            let x = entry.fields.iter().find(|field| field.name == "x")?.value.0.as_f64()?;
            Some((x, entry.time_us?.max(start_us)))
        };
        let in_force = step.listings.iter().filter(|it| it.title == "in force").flat_map(|it| &it.rows);
        let samples: Vec<_> =
            in_force.filter_map(sample).next_back().into_iter().chain(listing.rows.iter().filter_map(sample)).collect();
        let ends = samples.iter().skip(1).map(|next| next.1).chain([end_us]);
        let span_us = (end_us - samples.first().map_or(end_us, |first| first.1)) as f64;
        let shares: Vec<f64> =
            samples.iter().zip(ends).map(|((x, from), to)| x * ((to - from) as f64 / span_us)).collect();
        let (mean, size): (f64, f64) = (shares.iter().sum(), shares.iter().map(|share| share.abs()).sum());
        let rows = self.rows(query, &["time_avg(x)".into()])?;
        let mut real =
            rows.iter().filter(|row| row.stamp() == (step.time_us, step.event)).map(|row| row.values[0].as_f64());
        let is_near = |real: Option<f64>| real.is_some_and(|real| (real - mean).abs() <= 1e-9 * size + 1e-290);
        ensure!(span_us == 0.0 || real.any(is_near), "its rows have the mean {mean}, and the engine has {rows:?}");
        Ok(())
    }

    /// If no more events came, a batch that closes by time would do so with those rows, when it is said to.
    fn open_batch(&self, step: &ClauseReport, query: &Query, said: &Said) -> Checked {
        ensure!(self.answer.outcome == Outcome::Waiting, "it is not waiting for its open batch");
        // It may take a day, in which an alert on the clock would change thousands of times.
        let is_far = self.query.from.contains("UNTIL") && self.witness.run.rules.text().contains("ALERT");
        if !self.query.from.starts_with("r ") || self.query.from.contains(" ROWS") || is_far {
            return Ok(());
        }
        let now = self.witness.question.time_us;
        let seconds = if self.query.from.contains("UNTIL") { 86_400 } else { 10 };
        let later = Witness { ahead_us: Some(now + seconds * SECOND), ..*self.witness };
        let rows =
            Claim { witness: &later, ..*self }.rows(&Query { alert: String::new(), ..query.clone() }, &exprs(said))?;
        let closes = |row: &Seen| {
            row.time_us > now && bears_out(row, said) && tells_time(&step.summary, "closes at ", row.time_us)
        };
        ensure!(rows.iter().any(closes), "it says {said:?} of the open batch, and the batches are {rows:?}");
        Ok(())
    }

    /// That the row passed any `HAVING`.
    fn having(&self) -> Said {
        (!self.query.having.is_empty()).then(|| (self.query.having.clone(), true.into())).into_iter().collect()
    }

    fn distinct(&self, step: &ClauseReport) -> Checked {
        self.has_row(step, &self.query.judged(), &self.having(), true)?;
        // Without its `OUTPUT` the query would not be asked about the same rows, and a cast can make two rows equal.
        if self.query.sees_losses() || self.casts {
            return Ok(());
        }
        let is_new = self.rows(&self.query.unpaced(), &[])?.iter().any(|row| row.stamp() == (step.time_us, step.event));
        ensure!(is_new == step.summary.contains("unlike any other"), "its row is new: {is_new}");
        Ok(())
    }

    fn pace(&self, step: &ClauseReport) -> Checked {
        let (summary, stamp) = (&step.summary, (step.time_us, step.event));
        let came = if self.query.sees_losses() && self.query.alert.is_empty() {
            let mut judged = self.rows(&self.query.judged(), &exprs(&self.having()))?;
            judged.retain(|row| bears_out(row, &self.having()));
            judged
        } else {
            self.has_row(step, &self.query.unpaced(), &Said::new(), true)?;
            self.rows(&self.query.unpaced(), &[])?
        };
        if self.query.key().is_none() {
            return Ok(());
        }
        let given = self.given()?;
        if !self.query.alert.is_empty() && self.query.output.starts_with("FIRST") {
            return self.alert_cool_down(step, &came, &given);
        }
        let out_at = match step.bounds_us.filter(|_| self.query.output.starts_with("LAST")) {
            Some((start_us, end_us)) => {
                let quiet = self.query.output.split(' ').nth(2).and_then(|seconds| seconds.parse::<i64>().ok());
                let end = quiet.map(|seconds| start_us + seconds * SECOND);
                ensure!((Some(start_us), Some(end_us)) == (step.time_us, end), "the debounce has other bounds");
                (Some(end_us), None)
            }
            None => stamp,
        };
        let count = |rows: &[Seen], stamp| rows.iter().filter(|row| row.stamp() == stamp).count();
        let is_kept_back = ["was dropped", "was swallowed", "holds"].iter().any(|words| summary.contains(words));
        if !is_kept_back {
            ensure!(count(&given, out_at) > 0, "no row went out then: {given:?}");
            ensure!(!summary.contains("as the first") || given[0].stamp() == out_at, "the first is {:?}", given[0]);
            return Ok(());
        }
        ensure!(count(&given, out_at) < count(&came, stamp), "the row went out: {given:?}");
        let last = given.last().map_or(0, |last| last.time_us);
        ensure!(!summary.contains("dropped") || tells_time(summary, "went out at ", last), "the last was at {last}");
        ensure!(
            !summary.contains("swallowed") || tells_time(summary, "cool-down from ", last),
            "the last was at {last}"
        );
        Ok(())
    }

    fn alert_cool_down(&self, step: &ClauseReport, came: &[Seen], given: &[Seen]) -> Checked {
        let (summary, stamp) = (&step.summary, (step.time_us, step.event));
        let is_firing = summary.contains("he `firing` row of");
        let count =
            |rows: &[Seen]| rows.iter().filter(|row| row.stamp() == stamp && row.is_firing == is_firing).count();
        ensure!(count(came) > 0, "the alert's changes are {came:?}");
        if let Some((start_us, end_us)) = step.bounds_us {
            let mut starts = given.iter().filter(|row| row.is_firing).map(|row| row.time_us);
            let is_start = if self.answer.row.is_some() {
                starts.any(|us| us == start_us)
            } else {
                starts.next_back() == Some(start_us)
            };
            ensure!(is_start && end_us == start_us + 3 * SECOND, "the rows given are {given:?}");
        }
        if summary.contains("holds back") {
            // If no more events come it goes out then, unless time alone changes the alert again.
            let later = Witness { ahead_us: step.bounds_us.map(|(_, end_us)| end_us), ..*self.witness };
            let later = Claim { witness: &later, ..*self };
            let changes_again = later.rows(&self.query.unpaced(), &[])?.len() != came.len();
            let goes_out = later.given()?.get(given.len()).map(|row| row.time_us) == later.witness.ahead_us;
            ensure!(self.answer.outcome == Outcome::Waiting && (goes_out || changes_again), "it does not go out then");
        }
        let is_prompt = summary.contains("went out,");
        ensure!(if is_prompt { count(given) > 0 } else { count(given) < count(came) }, "the rows given are {given:?}");
        Ok(())
    }
}
