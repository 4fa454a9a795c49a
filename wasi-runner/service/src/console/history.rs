//! One key's history, as explanations, as a recording and as an experiment. An explanation is that of the recording, so the
//! console, `eddyline explain` and the playground agree.

use eddyline_connectors::http::{self, Response};
use eddyline_driver::{AlertQuestion, Excerpt, FiringAlert, HistoryQuestion, Selector};
use eddyline_explain::{Answer, Explanation, Focus, Question};
use eddyline_lab::experiment::{self, Experiment};
use eddyline_lab::sim::{self, Setup};
use eddyline_lang::Rules;
use eddyline_types::names::same;
use eddyline_types::typed_key::TypedKey;
use eddyline_types::{Text, Value};
use serde::Serialize;

use super::api::{JSON, Refusal, TEXT};
use super::requests::{Request, RunHandle};

/// Where `eddyline serve` has the playground.
const PLAYGROUND: &str = "http://localhost:8080/";

/// The firing alerts that a note names, at most.
const ALERTS_NAMED: usize = 10;

/// The names of the hidden streams must fit an experiment's `view`, and the notes its `look_for`.
const MOST_TEXT: usize = 3000;

pub struct KeyHistory {
    selector: Selector,
    rules: Rules,
    excerpts: Vec<Excerpt>,
    /// What the run itself has firing for the key, if a replay may not show it.
    firing: Vec<FiringAlert>,
    /// Whether that is all that was firing at the time asked about.
    is_all_firing: bool,
}

#[derive(Serialize)]
struct Explained {
    is_whole: bool,
    #[serde(flatten)]
    explanation: Explanation,
}

impl KeyHistory {
    pub async fn fetch(question: HistoryQuestion, run: &RunHandle) -> Result<KeyHistory, Refusal> {
        let (mut selector, is_now) = (question.selector.clone(), question.at_us.is_none());
        let is_of_row = question.row.is_some();
        let (rules, excerpts) = run.ask(|reply| Request::History(question, reply)).await?;
        if !rules.outputs().iter().any(|output| selector.has_stream(&output.name)) {
            return Err(Refusal::new(404, "the rules have no such output"));
        }
        if excerpts.is_empty() {
            return Err(match &selector.key {
                _ if is_of_row => Refusal::new(404, "that row has been corrected, or is not in the history"),
                Some(key) => Refusal::new(404, format!("the history has no event with the key `{}`", key.text())),
                None => Refusal::new(400, "give a `key`: a value of GROUP BY, or several with commas"),
            });
        }
        if is_of_row {
            selector.key = excerpts.iter().find_map(|excerpt| excerpt.key.as_deref()).map(TypedKey::new);
        }
        let firing = match excerpts.iter().any(|excerpt| !excerpt.is_whole) {
            true => run.alerts(AlertQuestion { selector: selector.clone(), most: ALERTS_NAMED }).await?.firing,
            false => Vec::new(),
        };
        let is_all_firing = is_now && !is_of_row && firing.len() < ALERTS_NAMED;
        Ok(KeyHistory { selector, rules, excerpts, firing, is_all_firing })
    }

    pub fn explain(self, most_rows: usize, is_text: bool) -> Result<Response, Refusal> {
        let (mut explained, mut answered) = (Vec::new(), Vec::<&Text>::new());
        for excerpt in &self.excerpts {
            let mut explanation = self.explanation(excerpt, most_rows).map_err(unusable)?;
            // The replay runs all the rules, but only the excerpt's queries have had all their events.
            let queries: Vec<&Text> = excerpt.queries.iter().filter(|query| !answered.contains(query)).collect();
            explanation.answers.retain(|answer| queries.iter().any(|query| **query == answer.query));
            explanation.notes = self.notes(excerpt);
            explanation.answers.iter_mut().filter(|_| !excerpt.is_whole).for_each(|it| self.check(it, excerpt));
            answered.extend(queries);
            explained.push(Explained { is_whole: excerpt.is_whole, explanation });
        }
        if is_text {
            let texts: Vec<String> = explained.iter().map(|it| it.explanation.to_string()).collect();
            return Ok(http::reply(200, TEXT, texts.join("\n")));
        }
        Ok(http::reply(200, JSON, format!("{}\n", serde_json::json!({ "explanations": explained }))))
    }

    fn explanation(&self, excerpt: &Excerpt, most_rows: usize) -> Result<Explanation, experiment::Error> {
        let setup = Setup::limited(&experiment_of(excerpt, &self.rules), self.rules.options().limits)?;
        let key = self.selector.key.clone().map(String::from);
        sim::explain(&setup, Question { time_us: excerpt.clock_us, key, focus: Focus::Instant, most_rows })
    }

    /// The run's alerts that an excerpt's queries had firing at its time, and still have.
    fn firing_in<'a>(&'a self, excerpt: &'a Excerpt) -> impl Iterator<Item = &'a FiringAlert> {
        self.firing.iter().filter(|it| excerpt.queries.contains(&it.query) && it.since_us <= excerpt.clock_us)
    }

    /// A replay that lacks the first events may come to another verdict than the run, whose own is then given.
    fn check(&self, answer: &mut Answer, excerpt: &Excerpt) {
        let key: Vec<Value> = answer.key.iter().map(|field| field.value.0.clone()).collect();
        let is_its =
            |it: &&FiringAlert| *it.query == answer.query && (key.is_empty() || TypedKey::new(&it.key).names(&key));
        let alert = self.firing_in(excerpt).find(is_its);
        let state = match alert {
            Some(alert) if !answer.is_firing || excerpt.first_us().is_none_or(|first_us| alert.since_us < first_us) => {
                format!("Firing since {}", Value::Time(alert.since_us))
            }
            None if answer.is_firing && answer.is_output && self.is_all_firing => "Not firing".into(),
            _ => return,
        };
        answer.is_firing = alert.is_some();
        answer.verdict = format!(
            "{state}. The reason cannot be given, since it lies in events from before this replay. The steps show only \
             what the later events would have done alone."
        );
    }

    fn notes(&self, excerpt: &Excerpt) -> Vec<String> {
        let start = match excerpt.first_us() {
            None => "The history has no event for this up to that time.".into(),
            Some(_) if excerpt.is_whole => return Vec::new(),
            Some(first_us) => format!(
                "This is a replay of the events since {}. The run may have had earlier ones, and so other values.",
                Value::Time(first_us)
            ),
        };
        let firing = self.firing_in(excerpt).map(|alert| {
            format!(
                "In the run, {} has been firing for `{}` since {}.",
                alert.query,
                alert.key,
                Value::Time(alert.since_us)
            )
        });
        [start].into_iter().chain(firing).collect()
    }

    pub fn recording(self) -> Result<Response, Refusal> {
        let recording = Excerpt::union(self.excerpts).unwrap_or_default().recording(&self.rules);
        Ok(http::reply(200, "application/jsonl", recording))
    }

    /// The history as the playground opens it, and the time that was asked about.
    fn experiment(self) -> (Experiment, i64) {
        let mut notes: Vec<String> = self.excerpts.iter().flat_map(|excerpt| self.notes(excerpt)).collect();
        let mut all = Excerpt::union(self.excerpts).unwrap_or_default();
        let time_us = all.clock_us;
        // The alerts of an instant are evaluated only once the clock has passed it.
        all.clock_us = time_us.saturating_add(1);
        let mut experiment = experiment_of(&all, &self.rules);
        let title = match &self.selector.key {
            Some(key) => format!("The history of {}", key.text()),
            None => "The history of the run".into(),
        };
        experiment.title = title.chars().take(200).collect();
        let hidden = hidden_streams(&self.rules, &all.queries);
        if !hidden.is_empty() {
            notes.push("Streams that may need other events than these are left out.".into());
            experiment.view.insert("hidden".into(), hidden.as_str().into());
        }
        experiment.look_for = notes.join(" ").chars().take(MOST_TEXT).collect();
        (experiment, time_us)
    }

    pub fn replay(self) -> Result<Response, Refusal> {
        let key = self.selector.key.clone().map(String::from);
        let is_whole = self.excerpts.iter().all(|excerpt| excerpt.is_whole);
        let (experiment, time_us) = self.experiment();
        // As text, since a client's parser may not keep 8.0 apart from 8.
        let experiment = serde_json::to_string(&experiment).map_err(|error| Refusal::new(500, error))?;
        let replay =
            serde_json::json!({ "key": key, "time_us": time_us, "is_whole": is_whole, "experiment": experiment });
        Ok(http::reply(200, JSON, format!("{replay}\n")))
    }

    pub fn link(self) -> Result<Response, Refusal> {
        let link = self.experiment().0.to_url(PLAYGROUND);
        let link = link.map_err(|_| Refusal::new(422, "this history is too large for a link; take its recording"))?;
        Ok(http::reply(200, JSON, format!("{}\n", serde_json::json!({ "link": link }))))
    }
}

fn experiment_of(excerpt: &Excerpt, rules: &Rules) -> Experiment {
    Experiment::of_recording(excerpt.recording(rules), rules.text().into(), rules.options().clone())
}

/// The streams that none of these queries reads or writes, one to a line. A replay would give them wrong rows.
fn hidden_streams(rules: &Rules, queries: &[Text]) -> String {
    let streams = |is_replayed: bool| {
        let chosen =
            rules.queries().iter().filter(move |it| queries.iter().any(|name| *name == it.name) == is_replayed);
        chosen.flat_map(|query| query.sources.iter().chain([&query.target]))
    };
    let mut hidden = String::new();
    for stream in streams(false).filter(|stream| !streams(true).any(|shown| same(shown, stream))) {
        if hidden.len() + stream.len() < MOST_TEXT && !hidden.lines().any(|known| known == stream) {
            hidden.extend([stream, "\n"]);
        }
    }
    hidden
}

fn unusable(error: experiment::Error) -> Refusal {
    Refusal::new(422, format!("this history cannot be replayed: {error}"))
}
