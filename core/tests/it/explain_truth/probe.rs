//! Asks the engine itself: a query is taken apart, put together with other columns or clauses, and run beside the rules.

use std::fmt;

use eddyline_core::{Alert, Engine, Output, Rules, Strategy, Value};
use eddyline_explain::{Field, Focus, Question};

use crate::harness::Run;

/// The text after each keyword. A clause that is missing is empty.
#[derive(Clone, Default)]
pub struct Query {
    pub select: String,
    /// With any `KEEP`, `JOIN` or `MATCHING`.
    pub from: String,
    pub filter: String,
    pub group: String,
    pub having: String,
    pub alert: String,
    pub output: String,
}

const KEYWORDS: [&str; 7] = ["SELECT ", " FROM ", " WHERE ", " GROUP BY ", " HAVING ", " ALERT WHEN ", " OUTPUT "];

/// The pieces of a text between those of the separators that are in no brackets, each with the separator before it.
pub fn split<'t>(text: &'t str, separators: &[&'static str]) -> Vec<(&'static str, &'t str)> {
    let (mut pieces, mut depth, mut start, mut before) = (Vec::new(), 0, 0, "");
    for (at, letter) in text.char_indices() {
        depth += i32::from("([".contains(letter)) - i32::from(")]".contains(letter));
        if let Some(separator) = separators.iter().find(|it| depth == 0 && at >= start && text[at..].starts_with(**it))
        {
            pieces.push((before, text[start..at].trim()));
            (start, before) = (at + separator.len(), separator);
        }
    }
    pieces.push((before, text[start..].trim()));
    pieces
}

/// An expression of an alert with a time written in place of the clock. Within an aggregate, `_time` is each row's own.
pub fn at_clock(expr: &str, time_us: i64) -> String {
    const SCALARS: [&str; 8] = ["second", "epoch", "hour", "date_trunc", "abs", "coalesce", "concat", ""];
    let (mut calls, mut written) = (Vec::new(), String::new());
    for piece in expr.split_inclusive(['(', ')']) {
        let is_clock = calls.iter().all(|call: &&str| SCALARS.contains(call) || *call == "CAST");
        let literal = format!("TIMESTAMP '{}'", Value::Time(time_us));
        written += &if is_clock { piece.replace("_time", &literal) } else { piece.into() };
        match piece.strip_suffix('(') {
            Some(before) => calls.extend(before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next()),
            None => _ = calls.pop(),
        }
    }
    written
}

impl Query {
    pub fn parse(text: &str) -> Query {
        let pieces = split(text.trim_end().trim_end_matches(';'), &KEYWORDS);
        let clause = |keyword| pieces.iter().find(|piece| piece.0 == keyword).map_or("", |piece| piece.1).to_owned();
        let [select, from, filter, group, having, alert, output] = KEYWORDS.map(clause);
        Query { select, from, filter, group, having, alert, output }
    }

    pub fn is_pattern(&self) -> bool {
        self.from.contains(" MATCHING ")
    }

    /// The parts of its key, unless a pattern's `ON` has them.
    pub fn key(&self) -> Option<Vec<&str>> {
        let is_hidden = self.is_pattern() && self.from.contains(" ON ");
        (!is_hidden).then(|| self.group.split(", ").filter(|part| !part.is_empty()).collect())
    }

    /// The conditions that raise its alert and that clear it.
    pub fn conditions(&self) -> [String; 2] {
        let mut conditions =
            self.alert.split(" CLEAR WHEN ").map(|hold| hold.split(" FOR ").next().unwrap_or_default());
        let raise = conditions.next().unwrap_or_default();
        [raise.into(), conditions.next().map_or_else(|| format!("NOT ({raise})"), String::from)]
    }

    /// Whether its `OUTPUT` makes a sliding window report when rows leave, as an alert does.
    pub fn sees_losses(&self) -> bool {
        self.output == "ON CHANGE" && !["EVERY", "UNTIL", "SESSION"].iter().any(|word| self.from.contains(word))
    }

    /// It, without its `OUTPUT`.
    pub fn unpaced(&self) -> Query {
        Query { output: String::new(), ..self.clone() }
    }

    /// A query that gives a row for each that `HAVING`, `DISTINCT` or the alert is asked about.
    pub fn judged(&self) -> Query {
        // The conditions are selected, since their aggregates may be all that makes the window report.
        let mut select = self.select.trim_start_matches("DISTINCT ").to_owned();
        let conditions = if self.alert.is_empty() { vec![self.having.clone()] } else { self.conditions().into() };
        for (place, condition) in conditions.iter().filter(|it| !it.is_empty()).enumerate() {
            select += &format!(", {} AS condition{place}", at_clock(condition, 0));
        }
        // An alert that every row changes gives one for each time that it is judged.
        let alert = if self.alert.is_empty() && !self.sees_losses() { "" } else { "TRUE CLEAR WHEN TRUE" };
        Query { select, having: String::new(), alert: alert.into(), ..self.unpaced() }
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Query { select, from, filter, group, having, alert, output } = self;
        let mut clauses = KEYWORDS.iter().zip([select, from, filter, group, having, alert, output]);
        clauses.try_for_each(|(keyword, text)| if text.is_empty() { Ok(()) } else { write!(f, "{keyword}{text}") })
    }
}

#[derive(Clone, Debug)]
pub struct Seen {
    pub time_us: i64,
    pub event: Option<u64>,
    pub is_firing: bool,
    pub fields: Vec<(String, Value)>,
    /// The parts of the query's key, and the further expressions that were asked for.
    pub key: Vec<Value>,
    pub values: Vec<Value>,
}

impl Seen {
    pub fn get(&self, name: &str) -> &Value {
        self.fields.iter().find(|(field, _)| field == name).map_or(&Value::Null, |(_, value)| value)
    }

    pub fn stamp(&self) -> (Option<i64>, Option<u64>) {
        (Some(self.time_us), self.event)
    }
}

/// Whether a value in an explanation stands for this one. Some kinds are told as text, and long text is cut.
pub fn is_same(told: &Value, real: &Value) -> bool {
    let (text, whole) = (told.to_string(), real.to_string());
    let is_text = text == whole || text.strip_suffix('…').is_some_and(|start| whole.starts_with(start));
    told == real || (is_text && told.is_null() == real.is_null())
}

pub fn has_fields(row: &Seen, fields: &[Field]) -> bool {
    fields
        .iter()
        .filter(|field| !field.name.starts_with('_'))
        .all(|field| is_same(&field.value.0, row.get(&field.name)))
}

/// Runs the rules as far as a question is about.
pub struct Witness<'a> {
    pub run: &'a Run,
    pub question: &'a Question,
    /// If set, no event after the question's comes, and the clock goes on to this time.
    pub ahead_us: Option<i64>,
}

impl<'a> Witness<'a> {
    pub fn new(run: &'a Run, question: &'a Question) -> Witness<'a> {
        Witness { run, question, ahead_us: None }
    }

    /// Where the run's clock stops.
    pub fn end_us(&self) -> i64 {
        self.run.until.into_iter().chain(self.run.events.times().last().copied()).max().unwrap_or_default()
    }

    pub fn stream(&self, name: &str) -> Result<Vec<Seen>, String> {
        self.rows(&Query { select: "*".into(), from: name.into(), ..Query::default() }, &[])
    }

    /// The rows of a further query, with the values of further expressions. Those must not make it aggregate.
    pub fn rows(&self, query: &Query, exprs: &[String]) -> Result<Vec<Seen>, String> {
        let key = query.key().unwrap_or_default();
        let added = key.iter().copied().chain(exprs.iter().map(String::as_str)).enumerate();
        let added: String = added.map(|(place, expr)| format!(", {expr} AS added{place}")).collect();
        let query = Query { select: query.select.clone() + &added, ..query.clone() };
        let text = format!("{}\nINSERT INTO probe {query};", self.run.rules.text());
        let rules = Rules::compile(&text).map_err(|error| error.render(&text, "the probe"))?;

        let mut rows = Vec::new();
        let last_us = self.ahead_us.unwrap_or(self.question.time_us);
        self.play(&rules, |output| {
            for row in output.rows().filter(|row| row.stream() == "probe" && row.time() <= last_us) {
                let added = |place: usize| row.get(&format!("added{place}"));
                rows.push(Seen {
                    time_us: row.time(),
                    event: row.cause(),
                    is_firing: row.alert() == Some(Alert::Firing),
                    fields: row.fields().map(|(name, value)| (name.to_string(), value)).collect(),
                    key: (0..key.len()).map(added).collect(),
                    values: (key.len()..key.len() + exprs.len()).map(added).collect(),
                });
            }
        })
        .map_err(|error| error.to_string())?;
        Ok(rows)
    }

    fn play(&self, rules: &Rules, mut note: impl FnMut(&Output)) -> Result<(), eddyline_core::Error> {
        let (Witness { run, question, ahead_us }, mut engine) = (self, Engine::new(rules, Strategy::Iterative));
        run.tables.iter().try_for_each(|(name, table)| engine.load_table(name, table))?;
        let times = run.events.times();
        let events = match question.focus {
            Focus::Event(number) => number as usize,
            _ if ahead_us.is_some() => times.partition_point(|&time| time <= question.time_us),
            _ => times.len(),
        };
        note(engine.push(&run.events.slice(0..events))?);
        let end_us = self.end_us();
        // An instant is over only once the clock has left it.
        match (&question.focus, ahead_us) {
            (_, Some(ahead_us)) => note(engine.advance(ahead_us + 1)?),
            (Focus::Event(_), _) => {}
            (Focus::Instant, _) if question.time_us > end_us => note(engine.advance(question.time_us + 1)?),
            _ => {
                note(engine.advance(end_us)?);
                note(engine.finish()?);
            }
        }
        Ok(())
    }
}
