//! The answer for one row or group: what each clause made of it, and the one sentence that says most.

use eddyline_lang::expr::Expr;
use eddyline_lang::plan::Operation;
use eddyline_types::sets::distinct;
use eddyline_types::value::Value;

use super::answer::{Answer, Field, Listing, Outcome};
use super::case::{Case, Finding, Subject, entry};
use super::sight::Sight;
use super::trail::{Holder, Trail};
use super::words;

impl Subject<'_> {
    /// What the parts of the query's key are called.
    pub fn key_names(&self) -> Vec<String> {
        // A pattern's key is written nowhere as one expression, so it goes by its first field.
        let name = |part: &Expr| self.label(part).or_else(|| self.label(&Expr::Column(*part.columns().first()?)));
        self.debug_info.group.iter().map(|part| name(part).unwrap_or_else(|| "key".into())).collect()
    }

    fn blank(&self) -> Answer {
        Answer {
            query: self.query.name.to_string(),
            span: self.query.span.start..self.query.span.end,
            is_output: self.query.layout.is_some(),
            key: Vec::new(),
            other_groups: 0,
            other_rows: 0,
            is_firing: false,
            outcome: Outcome::Quiet,
            verdict: String::new(),
            row: None,
            rows: Listing { title: "given".into(), ..Listing::default() },
            steps: Vec::new(),
        }
    }

    /// The answer of a query that has none of the groups that were asked about.
    pub fn unreached(&self, trail: &Trail, groups: &[u32]) -> Answer {
        Answer { verdict: self.why_unreached(trail, groups), ..self.blank() }
    }

    fn why_unreached(&self, trail: &Trail, groups: &[u32]) -> String {
        const LISTED: usize = 5;
        let key = words::shortened(self.question.key.as_deref().unwrap_or_default());
        if groups.is_empty() {
            let sources = distinct(self.query.input.sources.iter().map(|name| format!("`{name}`")));
            return format!("No row. Nothing has come from {}.", sources.join(" or "));
        }
        if self.debug_info.group.is_empty() {
            return format!("No row. No event with `{key}` has reached it.");
        }
        let mut ids = groups.to_vec();
        trail.groups.sort(&mut ids);
        let spelt = |&id: &u32| trail.groups.key(id).iter().map(Value::to_string).collect::<Vec<_>>().join(",");
        let known: Vec<String> =
            ids.iter().take(LISTED).map(|id| format!("`{}`", words::shortened(&spelt(id)))).collect();
        let more = if ids.len() > LISTED { format!(" and {} more", ids.len() - LISTED) } else { String::new() };
        let names = self.key_names().join(",");
        format!("No row. Nothing with the key `{key}` has reached it: `{names}` has been {}{more}.", known.join(", "))
    }
}

impl<'a> Case<'a> {
    pub fn answer(&self) -> Answer {
        let findings: Vec<(usize, Finding)> = (0..self.of.query.stages.len())
            .flat_map(|step| self.findings(step).into_iter().map(move |finding| (step, finding)))
            .collect();
        let (outcome, verdict) = self.verdict(&findings);
        let key = self.of.key_names().into_iter().zip(self.trail.groups.key(self.id).iter());
        Answer {
            key: key.map(|(name, part)| Field::new(name, part.clone())).collect(),
            is_firing: self.group.alert.is_firing,
            outcome,
            verdict,
            row: self.row.map(|(number, _)| number),
            rows: self.given(),
            steps: findings.into_iter().filter(|_| self.is_detailed).map(|(_, finding)| finding.step).collect(),
            ..self.of.blank()
        }
    }

    /// The stream and the identity of each source row that went into its row.
    pub fn causes(&self) -> Vec<(&'a str, Value)> {
        let (post, rows): (usize, Vec<&Sight>) = match &self.trail.holder {
            None => (0, self.sight(0).into_iter().collect()),
            Some((step, holder)) => match (holder, self.sight(step + 1)) {
                (_, None) => return Vec::new(),
                (Holder::Window(contents), Some(report)) => (*step, contents.reported(self.id, report)),
                (Holder::Join(_), Some(joined)) => (step + 1, vec![joined]),
                (Holder::Pattern { .. }, Some(found)) => (*step, found.members.iter().map(|(_, row)| &**row).collect()),
            },
        };
        let sources = self.of.query.input.sources.iter().zip(self.of.identities(post));
        let sources = sources.filter_map(|(stream, column)| Some((stream.as_str(), column?)));
        sources.flat_map(|(stream, column)| rows.iter().map(move |row| (stream, row.row[column].clone()))).collect()
    }

    fn findings(&self, step: usize) -> Vec<Finding> {
        let holder = self.trail.holder.as_ref().filter(|(at, _)| *at == step).map(|(_, holder)| holder);
        let finding = match (&self.of.query.stages[step].operation, holder) {
            (Operation::Select(select), _) => return self.filters(step, select),
            (_, Some(Holder::Window(contents))) => {
                return self.restriction(step).into_iter().chain(self.window(step, contents)).collect();
            }
            (Operation::Join(join), Some(Holder::Join(sides))) => self.join(step, join, sides),
            (Operation::Pattern(plan), Some(Holder::Pattern { history, .. })) => self.pattern(step, plan, history),
            (Operation::Alert(alert), _) => self.alert(step, alert),
            (Operation::Output(pace), _) => self.pace(step, pace),
            _ => None,
        };
        finding.into_iter().collect()
    }

    fn given(&self) -> Listing {
        let fields = &self.of.rules.plan().streams[self.of.query.target].fields;
        let row = |given: &Sight| {
            let named =
                |&(field, column): &(usize, usize)| (fields[field].name.text.to_string(), given.row[column].clone());
            entry(given.stamp, self.of.debug_info.fills.iter().map(named))
        };
        let rows: Vec<_> = self.row.and(self.sight(self.of.query.stages.len())).map(row).into_iter().collect();
        Listing { title: "given".into(), count: rows.len() as u64, rows }
    }

    fn verdict(&self, findings: &[(usize, Finding)]) -> (Outcome, String) {
        let (steps, now) = (&self.of.query.stages, self.of.question.time_us);
        let summary = |step: usize| findings.iter().rfind(|(at, _)| *at == step).map(|(_, found)| &found.step.summary);
        let alert = steps.iter().position(|stage| matches!(stage.operation, Operation::Alert(_)));
        let said =
            |parts: &[Option<&String>]| parts.iter().flatten().map(|part| part.as_str()).collect::<Vec<_>>().join(" ");
        if let Some((number, count)) = self.row {
            let lead = if count == 1 { "Gave 1 row.".into() } else { format!("Gave row {number} of {count}.") };
            let last = findings.last().map(|(_, finding)| &finding.step.summary);
            // An alert's change says most, but not why its row came later.
            let is_late = alert.is_some_and(|step| self.stamp(step + 1) < self.stamp(steps.len()));
            return (Outcome::Gave, said(&[Some(&lead), alert.and_then(summary).or(last), last.filter(|_| is_late)]));
        }

        // The furthest that the newest news got.
        let newest = self.group.last_stamp();
        let stop = (0..=steps.len()).rfind(|&post| self.stamp(post) == newest).unwrap_or_default();
        let waiting = findings.iter().rev().find_map(|(_, finding)| finding.waiting.as_ref());
        let stopped_now = summary(stop).filter(|_| newest.is_some_and(|stamp| stamp.time == now));
        let is_own_wait = findings.iter().any(|(at, finding)| *at == stop && finding.waiting.is_some());
        let last = self.stamp(steps.len()).map(|stamp| format!("Its last row was at {}.", self.of.at(stamp.time)));
        let why = match (stopped_now.filter(|_| !is_own_wait), waiting) {
            (None, None) if stop == steps.len() => alert.and_then(summary).or(last.as_ref()),
            (stopped, waiting) => stopped.or(waiting).or(summary(stop)),
        };
        let lead = match alert.map(|step| self.stamp(step + 1)) {
            Some(Some(since)) if self.group.alert.is_firing => {
                format!("No row; firing since {}.", self.of.at(since.time))
            }
            Some(_) => "No row; not firing.".into(),
            None => "No row.".into(),
        };
        (if waiting.is_some() { Outcome::Waiting } else { Outcome::Quiet }, said(&[Some(&lead), why]))
    }
}
