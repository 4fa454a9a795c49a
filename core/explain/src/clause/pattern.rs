//! What became of each recent attempt at a pattern: matched, waiting, blocked, expired, or passed over by the policy.

use std::cmp::Reverse;

use eddyline_lang::expr::Env;
use eddyline_lang::plan::pattern::{Consumption, Pattern};
use eddyline_lang::plan::{Condition, Operation};
use eddyline_types::data::Stamp;
use eddyline_types::sets::{distinct, each_in, set_of};
use eddyline_types::value::Value;

use crate::answer::{Attempt, Check, Entry, Fate};
use crate::builder::{AnswerBuilder, Finding, because_not};
use crate::context::QueryContext;
use crate::row::{Members, TracedRow};
use crate::trace::{LoggedEvent, PatternLog};
use crate::words;
use eddyline_engine::internals::Context;
use eddyline_engine::internals::Event;
use eddyline_engine::internals::attempt::{self, Fault, NearMiss, Progress, Stop};

/// One key's recent events. An event is given by its position among them.
struct KeyHistory<'a> {
    query: QueryContext<'a>,
    stage: usize,
    plan: &'a Pattern,
    events: Vec<&'a LoggedEvent>,
}

/// An attempt, with the time of the last thing that happened to it.
type DatedAttempt = (Attempt, i64);

impl AnswerBuilder<'_> {
    pub fn pattern(&self, stage: usize, plan: &Pattern, log: &PatternLog) -> Option<Finding> {
        let Some((_, key)) = self.group.pattern_key else {
            let stamp = self.stamp(stage)?;
            let summary = format!("{} has a null key, which matches nothing", self.query.row_at(stamp));
            return Some(Finding::new("MATCHING", Some(stamp), &summary));
        };
        let is_alone = self.row_number.is_some() && !(self.shows_other_attempts && self.is_detailed);
        let history =
            KeyHistory { query: self.query, stage, plan, events: if is_alone { Vec::new() } else { log.of_key(key) } };
        let own = self.row_number.and(self.at_tap(stage + 1));
        let oldest_us = log.keys[key].anchor_us.map_or(i64::MAX, |anchor| anchor - 2 * plan.scope_us);
        let now = self.query.question.time_us;
        // A match that has given a row has an answer of its own.
        let has_answer =
            |logged: &LoggedEvent| own.zip(logged.led.as_ref()).is_some_and(|(own, (at, _))| at.time >= own.stamp.time);
        let can_lead = |&first: &usize| {
            let logged = history.events[first];
            logged.roles & log.leading != 0 && logged.stamp.time >= oldest_us && !has_answer(logged)
        };
        let mut firsts: Vec<usize> = (0..history.events.len()).filter(can_lead).collect();
        // Of too many, those that have just matched come first, and then the newest.
        firsts.sort_by_key(|&first| {
            (history.events[first].led.as_ref().is_none_or(|(at, _)| at.time < now), Reverse(first))
        });
        let left_out = firsts.len().saturating_sub(self.query.question.most_rows.max(1));
        firsts.truncate(firsts.len() - left_out);
        firsts.sort_unstable();
        let attempts: Vec<DatedAttempt> = firsts.into_iter().filter_map(|first| history.describe(first)).collect();

        let mut finding = match own {
            Some(found) => {
                let attempt = history.matched(found.stamp, &found.members)?;
                let mut finding = Finding::new("MATCHING", Some(found.stamp), "");
                (finding.report.summary, finding.report.bounds_us) = (attempt.summary.clone(), Some(attempt.bounds_us));
                finding.report.attempts.push(attempt);
                finding
            }
            None => {
                history.sum_up(&attempts, log.leading, self.stamp(stage + 1).is_some_and(|stamp| stamp.time == now))
            }
        };
        finding.report.attempts.extend(attempts.into_iter().map(|(attempt, _)| attempt));
        finding.report.other_attempts = left_out as u64;
        Some(finding)
    }
}

impl KeyHistory<'_> {
    /// Sums the attempts up by one that changed at the time, or else one that is waiting, or else the newest. `matched` is
    /// whether the group had a match at the time.
    fn sum_up(&self, attempts: &[DatedAttempt], leading: u64, matched: bool) -> Finding {
        let now = self.query.question.time_us;
        let rank = |(attempt, last_us): &&DatedAttempt| {
            (*last_us, (attempt.fate == Fate::Matched) == matched, attempt.fate != Fate::Passed, attempt.members.len())
        };
        let waiting = attempts.iter().rev().filter(|(attempt, _)| attempt.fate == Fate::Waiting).max_by_key(rank);
        let newest = attempts.iter().rev().max_by_key(rank);
        let (summary, checks) = match newest.filter(|(_, last_us)| *last_us == now).or(waiting).or(newest) {
            Some((attempt, _)) => (attempt.summary.clone(), Vec::new()),
            None => self.no_attempt(leading),
        };
        let mut finding = Finding::new("MATCHING", None, "");
        finding.waiting = waiting.map(|_| summary.clone());
        finding.report.bounds_us =
            attempts.iter().find(|(attempt, _)| attempt.summary == summary).map(|(it, _)| it.bounds_us);
        (finding.report.summary, finding.report.checks) = (summary, checks);
        finding
    }

    fn time(&self, event: usize) -> i64 {
        self.events[event].stamp.time
    }

    fn at(&self, us: i64) -> String {
        self.query.at(us)
    }

    fn source(&self, role: usize) -> usize {
        self.plan.roles[role].source
    }

    /// Such as "`A` or `B`".
    fn labels(&self, roles: impl Iterator<Item = usize>) -> String {
        distinct(roles.map(|role| format!("`{}`", self.plan.labels[self.source(role)]))).join(" or ")
    }

    /// An event under its source, or without one if it only came in between.
    fn entry(&self, source: Option<usize>, event: &TracedRow) -> (String, Entry) {
        let (input, identities) = (&self.query.plan.input, self.query.identities(self.stage));
        let is_own = |column: &Option<usize>| column.is_some_and(|column| !event.values[column].is_null());
        let stream = source.or_else(|| identities.iter().position(is_own)).map(|source| &input.sources[source]);
        let is_shown =
            |column: usize| input.columns.get(column).is_some_and(|(of, _)| Some(&input.sources[*of]) == stream);
        let mut entry = self.query.entry(self.stage, event.stamp, &event.values, is_shown);
        entry.fields = distinct(entry.fields);
        (source.map_or("between".into(), |source| self.plan.labels[source].to_string()), entry)
    }

    /// The values of conditions when each source stands for the last of its events among these members.
    fn checks(&self, conditions: &[Condition], members: &[(usize, usize)]) -> Vec<Check> {
        let Some(&(_, newest)) = members.last() else { return Vec::new() };
        let mut row = TracedRow::clone(&self.events[newest].row);
        for (column, source) in self.column_sources().into_iter().enumerate() {
            let Some(source) = source else { continue };
            let member = members.iter().rfind(|&&(role, _)| self.source(role) == source);
            row.values[column] =
                member.map_or(Value::Null, |&(_, event)| self.events[event].row.values[column].clone());
        }
        self.query.checks(conditions.iter().map(|condition| condition.span), &row)
    }

    /// The source that each column of an event belongs to. That includes computed keys, and each `prev` with its argument.
    fn column_sources(&self) -> Vec<Option<usize>> {
        let query = self.query.plan;
        let mut sources: Vec<Option<usize>> = query.input.columns.iter().map(|(source, _)| Some(*source)).collect();
        for stage in &query.stages[..self.stage] {
            sources = match &stage.operation {
                Operation::Select(select) => {
                    select.columns.iter().map(|expr| sources[*expr.columns().first()?]).collect()
                }
                Operation::Prev(prev) => {
                    sources.iter().copied().chain(prev.lags.iter().map(|lag| sources[lag.0])).collect()
                }
                _ => sources,
            };
        }
        sources
    }

    /// The sources that conditions on a candidate read. The engine has put null for any other that their text names, such
    /// as the other side of a repeated choice.
    fn sources_read(&self, conditions: &[Condition]) -> u64 {
        let columns = conditions.iter().flat_map(|condition| condition.test.columns());
        set_of(columns.filter_map(|column| Some(self.plan.fields.get(column)?.0)))
    }

    /// Why the key has no attempt.
    fn no_attempt(&self, leading: u64) -> (String, Vec<Check>) {
        let lead = format!("No {} has come to begin a match", self.labels(each_in(leading)));
        let Some(event) = self.events.iter().rposition(|logged| logged.stream_roles & leading != 0) else {
            return (lead + ".", Vec::new());
        };
        let role = (self.events[event].stream_roles & leading).trailing_zeros() as usize;
        let checks = self.checks(&self.plan.roles[role].filter, &[(role, event)]);
        let row = self.query.row_at(self.events[event].stamp);
        (format!("{lead}. {}", words::sentence(&format!("{row} did not fit{}", because_not(&checks)))), checks)
    }

    /// `summary` continues the sentence "The attempt from event 3 …".
    fn attempt(&self, fate: Fate, summary: &str, end_us: i64, members: &Members) -> Option<Attempt> {
        let first = members.first()?.1.stamp;
        Some(Attempt {
            summary: words::sentence(&format!("the attempt from {} {summary}", self.query.row_at(first))),
            fate,
            bounds_us: (first.time, end_us),
            members: self.shown(members),
            wanted: Vec::new(),
            culprit: None,
            checks: Vec::new(),
        })
    }

    fn matched(&self, at: Stamp, members: &Members) -> Option<Attempt> {
        let summary = format!("matched at {} with {}", self.at(at.time), words::count(members.len() as u64, "event"));
        self.attempt(Fate::Matched, &summary, members.first()?.1.stamp.time + self.plan.scope_us, members)
    }

    fn describe(&self, first: usize) -> Option<DatedAttempt> {
        let (logged, scope_end) = (self.events[first], self.time(first) + self.plan.scope_us);
        if let Some((at, members)) = &logged.led {
            return Some((self.matched(*at, members)?, at.time));
        }
        let taken = match self.plan.consumption {
            Consumption::Reset => self.events[first..].iter().filter_map(|logged| logged.used).min(),
            _ => logged.used,
        };
        let now = taken.unwrap_or(Stamp::end_of_instant(self.query.question.time_us));
        let progress = self.progress(first, now)?;
        let (fate, summary, mut last_us) = self.fate(&progress, taken);
        let member = |&(role, event): &(usize, usize)| (self.source(role), self.events[event].row.clone());
        let members: Members = progress.members.iter().map(member).collect();
        let (mut checks, mut culprit, mut more) = (Vec::new(), None, String::new());
        if let Some(near_miss) = progress.near_miss.as_ref().filter(|_| fate != Fate::Passed) {
            (more, checks) = self.near_miss(near_miss, &progress);
            culprit = Some(self.entry(Some(self.source(near_miss.role)), &self.events[near_miss.event].row));
            last_us = last_us.max(self.time(near_miss.event));
        }
        match &progress.stop {
            Stop::Blocked(role, event) if fate == Fate::Blocked => {
                culprit = Some(self.entry(role.map(|role| self.source(role)), &self.events[*event].row));
                // An event that would have been next is when the block is noticed.
                let wanted = set_of(progress.wanted.iter().copied());
                let later = self.events[*event..].iter().rfind(|logged| logged.roles & wanted != 0);
                last_us = last_us.max(later.map_or(last_us, |logged| logged.stamp.time.min(progress.deadline_us)));
            }
            Stop::Refused(condition, row) if fate == Fate::Blocked => {
                let (mut row, read) = (row.clone(), self.sources_read(std::slice::from_ref(condition)));
                let unread = row.iter_mut().zip(&self.plan.fields).filter(|(_, (source, _))| read & 1 << source == 0);
                unread.for_each(|(value, _)| *value = Value::Null);
                checks = self.query.checks([condition.span], &TracedRow::new(self.stage + 1, now, row));
                more = because_not(&checks);
            }
            _ => {}
        }
        if matches!(fate, Fate::Blocked | Fate::Expired) && progress.is_alive && taken.is_none() {
            more += &format!(". Other events could still make a match of it before {}", self.at(scope_end));
        } else if matches!(progress.stop, Stop::Blocked(_, by) if taken.is_none() && self.may_forget(by, first)) {
            more += ". A match of earlier events could still reset the key, and so lift the block";
        }
        if progress.is_cut_short {
            more += ". There were too many combinations to try them all";
        }
        let wanted = distinct(progress.wanted.iter().map(|&role| self.plan.labels[self.source(role)].to_string()));
        let attempt = self.attempt(fate, &(summary + &more), progress.deadline_us, &members)?;
        Some((Attempt { wanted, culprit, checks, ..attempt }, last_us))
    }

    /// The first member and the newest ones, each under its source.
    fn shown(&self, members: &Members) -> Vec<(String, Entry)> {
        let hidden = members.len().saturating_sub(self.query.question.most_rows.max(self.plan.labels.len()));
        let shown = members.iter().take(1).chain(members.iter().skip(1 + hidden));
        shown.map(|(source, event)| self.entry(Some(*source), event)).collect()
    }

    /// How far the attempt got. An event before its first one stops blocking it once another match has reset the key.
    fn progress(&self, first: usize, now: Stamp) -> Option<Progress> {
        let mut progress = self.search(first, now, 0)?;
        let resets = self.events[..first].iter().enumerate().filter(|_| self.plan.consumption == Consumption::Reset);
        for (last_member, reset) in resets.filter_map(|(event, logged)| Some((event, logged.used?))) {
            let is_forgotten = matches!(progress.stop, Stop::Blocked(_, blocker) if blocker <= last_member);
            if is_forgotten && reset <= now && reset.time <= progress.deadline_us {
                let freed = self.search(first, now, last_member + 1)?;
                // A candidate that would have been complete before the reset was blocked while it mattered.
                if !matches!(freed.stop, Stop::Complete(at) if at < reset.time) {
                    progress = freed;
                }
            }
        }
        Some(progress)
    }

    /// Whether a match that is still waiting for its deadline may reset the key between a blocker and this attempt.
    fn may_forget(&self, blocker: usize, first: usize) -> bool {
        let now = self.query.question.time_us;
        let waits =
            self.plan.consumption == Consumption::Reset && self.plan.paths.iter().any(|path| !path.waits.is_empty());
        waits && blocker < first && self.time(first - 1) + self.plan.scope_us > now
    }

    /// Asks the reference matcher how far an attempt gets, as if the `forgotten` oldest events fitted no role.
    fn search(&self, first: usize, now: Stamp, forgotten: usize) -> Option<Progress> {
        let consumes = self.plan.consumption == Consumption::Consume;
        let event_of = |(event, logged): (usize, &&LoggedEvent)| Event {
            stamp: logged.stamp,
            has_led: false,
            roles: if event < forgotten { 0 } else { logged.roles },
            consumed: consumes && logged.used.is_some_and(|step| step < now),
            values: self.plan.kept.iter().map(|&column| logged.row.values[column].clone()).collect(),
        };
        let events: Vec<Event> =
            self.events.iter().take_while(|logged| logged.stamp <= now).enumerate().map(event_of).collect();
        let stream_roles: Vec<u64> = self.events.iter().map(|logged| logged.stream_roles).collect();
        let (limits, env) = (&self.query.rules.options().limits, Env::new(&self.query.rules.plan().zone));
        let cx = Context { until: now, ended: false, last_us: 0, flush: false, limits, is_live: false, env };
        attempt::progress(self.plan, &events, &stream_roles, first, &cx)
    }

    /// An attempt's fate, its summary, and when it came to that. `taken` is when another match used up its first event.
    fn fate(&self, progress: &Progress, taken: Option<Stamp>) -> (Fate, String, i64) {
        let (deadline, wanted) = (self.at(progress.deadline_us), self.labels(progress.wanted.iter().copied()));
        let newest_us = progress.members.last().map_or(i64::MIN, |&(_, event)| self.time(event));
        let now = taken.map_or(self.query.question.time_us, |step| step.time);
        match (&progress.stop, taken) {
            (Stop::Blocked(role, event), _) => {
                let by = self.query.row_at(self.events[*event].stamp);
                let how = role.map_or("which came in between under STRICT".into(), |role| {
                    format!("as {}", self.labels([role].into_iter()))
                });
                (Fate::Blocked, format!("was blocked by {by}, {how}"), self.time(*event).max(newest_us))
            }
            (Stop::Refused(..), _) => (Fate::Blocked, "had all its events, and failed".into(), newest_us),
            (Stop::Lacking, _) if progress.deadline_us <= now => {
                (Fate::Expired, format!("expired at {deadline}, waiting for {wanted}"), progress.deadline_us)
            }
            (_, Some(step)) => {
                let how = if self.plan.consumption == Consumption::Reset { "reset the key" } else { "took that event" };
                (Fate::Passed, format!("ended at {}, when another match {how}", self.at(step.time)), step.time)
            }
            (Stop::Complete(at), _) => {
                let or = if self.query.plan.subqueries.is_empty() { "" } else { ", or a subquery ruled it out" };
                (Fate::Passed, format!("had all its events at {}, but the policy chose others{or}", self.at(*at)), *at)
            }
            (Stop::Due, _) => (Fate::Waiting, format!("has all its events, and is decided at {deadline}"), newest_us),
            (Stop::Lacking, _) => (Fate::Waiting, format!("is waiting for {wanted} until {deadline}"), newest_us),
        }
    }

    fn near_miss(&self, near_miss: &NearMiss, progress: &Progress) -> (String, Vec<Check>) {
        let (fault, checks) = match &near_miss.fault {
            Fault::Conditions(conditions) => {
                let is_filter = *conditions == self.plan.roles[near_miss.role].filter;
                let read = if is_filter { 0 } else { self.sources_read(conditions) };
                let is_read =
                    |&(role, event): &(usize, usize)| event < near_miss.event && read & 1 << self.source(role) != 0;
                let earlier = progress.members.iter().copied().filter(is_read);
                let members: Vec<_> = earlier.chain([(near_miss.role, near_miss.event)]).collect();
                // A condition on a repetition is asked of each of its events, so the one that fails it may not be the last.
                let with = |subject: &(usize, usize)| self.checks(conditions, &[&members[..], &[*subject]].concat());
                let checks =
                    members.iter().rev().map(with).find(|checks| !because_not(checks).is_empty()).unwrap_or_default();
                (format!("did not fit{}", because_not(&checks)), checks)
            }
            Fault::Consumed => ("was taken by another match".into(), Vec::new()),
            Fault::Early => ("came too early".into(), Vec::new()),
            Fault::Late => ("came too late".into(), Vec::new()),
        };
        let row = self.query.row_at(self.events[near_miss.event].stamp);
        (format!(". As {}, {row} {fault}", self.labels([near_miss.role].into_iter())), checks)
    }
}
