//! What became of each recent attempt of `MATCH_RECOGNIZE`: which variable each event took, and where an attempt failed.
//!
//! The operator says which attempts matched. Those that failed or still wait are run again by the backtracking
//! definition, which tells how far each way through the pattern got.

use eddyline_lang::diagnostic::Span;
use eddyline_lang::expr::{Env, Expr};
use eddyline_lang::plan::Condition;
use eddyline_lang::plan::recognize::{Instruction, Label};
use eddyline_recognize::backtrack::{Backtracker, Stop, Verdict};
use eddyline_recognize::{Candidate, Context, View};
use eddyline_types::sets::{distinct, intern};

use crate::answer::{Attempt, Check, Entry, Fate, Field};
use crate::builder::{AnswerBuilder, Finding, because_not};
use crate::context::QueryContext;
use crate::row::TracedRow;
use crate::trace::{Decided, PartitionLog, RecognizeLog};
use crate::words;

/// An ambiguous pattern has exponentially many ways. After so many, the furthest so far is reported.
const MOST_WAYS: u64 = 20_000;

struct Narrator<'a> {
    query: QueryContext<'a>,
    stage: usize,
    log: &'a PartitionLog,
    view: View<'a>,
}

/// The way through the pattern that decides an attempt: the one that waits, or else the one that took the most rows.
#[derive(Default)]
struct Way {
    labels: Vec<Label>,
    /// What could not follow those rows, and why.
    stops: Vec<(Instruction, Stop)>,
}

impl<'a> AnswerBuilder<'a> {
    fn origin(&self, stage: usize, log: &'a PartitionLog) -> Option<(&'a Decided, u64)> {
        let identity = |tap: usize| self.query.identities(tap)[0];
        log.origin(self.at_tap(stage + 1)?, [identity(stage)?, identity(stage + 1)?])
    }

    /// The events of the match that its row comes from, or the one event of an unmatched row.
    pub fn recognized_events(&self, stage: usize, log: &'a RecognizeLog) -> Option<Vec<&'a TracedRow>> {
        let log = log.partition(self.id)?;
        let (decided, start) = self.origin(stage, log)?;
        let len = decided.found.as_ref().map_or(1, |(labels, _)| labels.len().max(1));
        Some((start..start + len as u64).map(|position| log.event(position)).collect())
    }

    pub fn recognize(&self, stage: usize, whole: &'a RecognizeLog) -> Option<Finding> {
        let (log, now) = (whole.partition(self.id)?, self.query.question.time_us);
        let (env, rows) = (Env::new(&self.query.rules.plan().zone), log.rows(&whole.pattern.plan));
        let ended = whole.has_ended || log.expired_us.is_some();
        let cx = Context {
            now: log.expired_us.unwrap_or(now),
            ended,
            env: &env,
            most_partial_matches: MOST_WAYS,
            most_rows: 0,
        };
        let view = View { pattern: &whole.pattern, rows: &rows, number: log.matches + 1, cx: &cx };
        let narrator = Narrator { query: self.query, stage, log, view };

        if self.row_number.is_some() {
            let (decided, start) = self.origin(stage, log)?;
            let attempt = narrator.decided(decided, start);
            let mut finding = Finding::new("PATTERN", Some(decided.stamp), "");
            finding.report.summary = attempt.summary.clone();
            (finding.report.bounds_us, finding.report.attempts) = (Some(attempt.bounds_us), vec![attempt]);
            return Some(finding);
        }

        let most = self.query.question.most_rows.max(1);
        let past = log.decided.iter().flat_map(|decided| decided.starts.clone().map(move |start| (decided, start)));
        let mut attempts: Vec<Attempt> = past.rev().take(most).map(|(it, start)| narrator.decided(it, start)).collect();
        attempts.reverse();
        let other_attempts = log.attempts - attempts.len() as u64;
        let just_decided =
            attempts.last().cloned().filter(|_| log.decided.back().is_some_and(|it| it.stamp.time == now));
        // Under `WITHIN` the operator may not have noticed yet that its oldest attempts have failed.
        for start in (log.undecided..log.end()).take(most) {
            attempts.push(narrator.replayed(start, view.number));
            if attempts[attempts.len() - 1].fate == Fate::Waiting {
                break;
            }
        }
        let newest = attempts.last()?;
        let is_waiting = log.undecided < log.end();
        let summary = match just_decided.filter(|_| is_waiting) {
            Some(decided) => format!("{} {}", decided.summary, newest.summary),
            None => newest.summary.clone(),
        };
        let mut finding = Finding::new("PATTERN", None, "");
        finding.waiting = is_waiting.then(|| summary.clone());
        (finding.report.summary, finding.report.bounds_us) = (summary, Some(newest.bounds_us));
        (finding.report.attempts, finding.report.other_attempts) = (attempts, other_attempts);
        Some(finding)
    }
}

impl Narrator<'_> {
    fn decided(&self, decided: &Decided, start: u64) -> Attempt {
        let Some((labels, _)) = &decided.found else { return self.replayed(start, decided.number) };
        let what = if labels.is_empty() { "is empty".into() } else { format!("took {}", self.spelt(labels)) };
        let summary = format!("Match {}, from {}, {what}", decided.number, self.event(start));
        self.attempt(start, labels, Fate::Matched, &summary)
    }

    /// An attempt that has failed or waits.
    fn replayed(&self, start: u64, number: u64) -> Attempt {
        let (view, mut way, mut labels) = (View { number, ..self.view }, Way::default(), Vec::new());
        let verdict = Backtracker::default().attempt(&view, start, &mut labels, |taken, instruction, stop| {
            if stop == Stop::Waiting || way.stops.is_empty() || taken.len() > way.labels.len() {
                way = Way { labels: taken.to_vec(), stops: Vec::new() };
            }
            if taken == way.labels {
                intern(&mut way.stops, (instruction, stop));
            }
        });
        let lead = |labels: &[Label]| match labels {
            [] => format!("The attempt from {}", self.event(start)),
            _ => format!("The attempt from {} took {}, and", self.event(start), self.spelt(labels)),
        };
        let (Some(&(first, stop)), false) = (way.stops.first(), verdict == Ok(Verdict::Matched)) else {
            let summary = format!("{} waits for an event that its measures read with `NEXT`", lead(&labels));
            return self.attempt(start, &labels, Fate::Waiting, &summary);
        };

        let position = start + way.labels.len() as u64;
        let wanted = distinct(way.stops.iter().map(|&(instruction, _)| self.name(instruction)));
        let names = wanted.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" or ");
        let tested = if let (Instruction::Row(label), Stop::Rejected) = (first, stop) { Some(label) } else { None };
        let checks =
            tested.map_or(Vec::new(), |label| self.checks(&view, start, &[&way.labels[..], &[label]].concat()));
        let has_come = position < self.log.end();
        let (fate, why) = match stop {
            _ if verdict.is_err() && start >= self.log.undecided => {
                (Fate::Waiting, "is not decided; it has too many ways through the pattern to follow them all".into())
            }
            Stop::Waiting if has_come => (
                Fate::Waiting,
                format!("waits for the event that `NEXT` reads, to test {} as {names}", self.event(position)),
            ),
            Stop::Waiting if first == Instruction::End => (Fate::Waiting, "waits to see whether the input ends".into()),
            Stop::Waiting => (Fate::Waiting, format!("waits to see whether the next event is {names}")),
            Stop::Expired => {
                (Fate::Expired, format!("ran out of time at {}, before {names}", self.query.at(self.deadline(start))))
            }
            Stop::Ended if let Some(expired_us) = self.log.expired_us => (
                Fate::Failed,
                format!("failed, since the key expired at {}, before {names}", self.query.at(expired_us)),
            ),
            Stop::Ended => (Fate::Failed, format!("failed, since the input ended before {names}")),
            Stop::Rejected if first == Instruction::Start => {
                (Fate::Failed, "failed, since `^` stands only before a key's first event".into())
            }
            Stop::Rejected => {
                (Fate::Failed, format!("failed, since {} is not {names}{}", self.event(position), because_not(&checks)))
            }
        };
        let culprit = (has_come && fate != Fate::Waiting).then(|| (self.name(first), self.entry(position)));
        Attempt {
            wanted,
            culprit,
            checks,
            ..self.attempt(start, &way.labels, fate, &format!("{} {why}", lead(&way.labels)))
        }
    }

    fn attempt(&self, start: u64, labels: &[Label], fate: Fate, summary: &str) -> Attempt {
        let skipped = labels.len().saturating_sub(self.query.question.most_rows.max(1));
        let member = |(position, &label): (u64, &Label)| (self.name(Instruction::Row(label)), self.entry(position));
        let last_us = match fate {
            Fate::Expired => self.deadline(start),
            _ => self.view.rows.time(start + labels.len().saturating_sub(1) as u64),
        };
        Attempt {
            summary: words::sentence(summary),
            fate,
            bounds_us: (self.view.rows.time(start), last_us),
            members: (start..).zip(labels).skip(skipped).map(member).collect(),
            wanted: Vec::new(),
            culprit: None,
            checks: Vec::new(),
        }
    }

    fn deadline(&self, start: u64) -> i64 {
        self.view.rows.time(start) + self.view.pattern.plan.within_us.unwrap_or(0)
    }

    fn event(&self, position: u64) -> String {
        self.query.row_at(self.log.event(position).stamp)
    }

    fn entry(&self, position: u64) -> Entry {
        let event = self.log.event(position);
        self.query.entry(self.stage, event.stamp, &event.values, |_| true)
    }

    fn name(&self, instruction: Instruction) -> String {
        match instruction {
            Instruction::Row(label) => self.view.pattern.plan.variables[label.variable as usize].name.to_string(),
            Instruction::Start => "^".into(),
            _ => "$".into(),
        }
    }

    /// Such as "`A B{3} C`".
    fn spelt(&self, labels: &[Label]) -> String {
        const MOST_RUNS: usize = 12;
        let run = |run: &[Label]| match (self.name(Instruction::Row(run[0])), run.len()) {
            (name, 1) => name,
            (name, len) => format!("{name}{{{len}}}"),
        };
        let mut runs: Vec<String> =
            labels.chunk_by(|a, b| a.variable == b.variable).take(MOST_RUNS + 1).map(run).collect();
        runs.iter_mut().skip(MOST_RUNS).for_each(|further| *further = "…".into());
        format!("`{}`", runs.join(" "))
    }

    /// The conditions of the last label's variable, as they were for its row.
    fn checks(&self, view: &View<'_>, start: u64, labels: &[Label]) -> Vec<Check> {
        let candidate = Candidate { view, start, labels };
        let variable = &view.pattern.plan.variables[labels[labels.len() - 1].variable as usize];
        let check = |condition: &Condition| Check {
            text: self.query.text(condition.span),
            span: condition.span.start..condition.span.end,
            value: condition.test.eval(&candidate, view.cx.env).as_bool(),
            operands: self.operands(condition, &candidate),
        };
        variable.conditions.iter().map(check).collect()
    }

    fn operands(&self, condition: &Condition, candidate: &Candidate<'_>) -> Vec<Field> {
        let Some(written) = self.query.debug_info.term(condition.span) else { return Vec::new() };
        // The plan's condition is the written one with terms in place of variables, so their columns pair up.
        let terms: Vec<(usize, usize)> =
            columns_in_order(written).into_iter().zip(columns_in_order(&condition.test)).collect();
        let term_of = |var: usize| terms.iter().find(|(of, _)| *of == var).map(|(_, term)| *term);
        let is_inside =
            |inner: Span, outer: Span| outer.start <= inner.start && inner.end <= outer.end && inner != outer;
        let parts: Vec<&(Span, Expr)> =
            self.query.debug_info.terms.iter().filter(|(at, _)| is_inside(*at, condition.span)).collect();
        // The argument of `PREV(x)` is bound to the same expression as the call, but it does not have that value.
        let is_argument =
            |(at, expr): &(Span, Expr)| parts.iter().any(|(call, it)| is_inside(*at, *call) && it == expr);
        let arguments: Vec<Span> = parts.iter().filter(|part| is_argument(part)).map(|(at, _)| *at).collect();
        let is_operand = |(at, expr): &&&(Span, Expr)| {
            !matches!(expr, Expr::Literal(_) | Expr::And(_) | Expr::Or(_) | Expr::Not(_))
                && !arguments.iter().any(|argument| argument == at || is_inside(*at, *argument))
                && (!expr.has_lookup() && expr.columns().into_iter().all(|var| term_of(var).is_some()))
        };
        let operand = |(at, expr): &&(Span, Expr)| {
            let mut local = expr.clone();
            local.renumber(&|var| term_of(var).unwrap_or_default());
            Field::new(self.query.text(*at), local.eval(candidate, candidate.view.cx.env))
        };
        distinct(parts.iter().filter(is_operand).map(operand))
    }
}

fn columns_in_order(expr: &Expr) -> Vec<usize> {
    let mut columns = Vec::new();
    expr.walk(&mut |part| columns.extend(if let Expr::Column(column) = part { Some(*column) } else { None }));
    columns
}
