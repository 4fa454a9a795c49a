//! What became of each recent attempt at a pattern: matched, waiting, blocked, expired, or passed over by the policy.

use std::cmp::Reverse;

use eddyline_lang::expr::Env;
use eddyline_lang::plan::pattern::{Consumption, Pattern};
use eddyline_lang::plan::{Condition, Operation};
use eddyline_types::data::Stamp;
use eddyline_types::sets::{distinct, each_in, set_of};
use eddyline_types::value::Value;

use super::answer::{Attempt, Check, Entry, Fate};
use super::case::{Case, Finding, because_not};
use super::history::{History, Seen};
use super::sight::{Members, Sight};
use super::words;
use crate::iterative::attempt::{self, Fault, Misfit, Offer, Progress, Stop};
use crate::operator::Context;

/// One key's events at a pattern's step.
struct Scene<'a> {
    case: &'a Case<'a>,
    step: usize,
    plan: &'a Pattern,
    events: Vec<&'a Seen>,
}

/// An attempt, with the time of the last thing that happened to it.
type Told = (Attempt, i64);

impl Case<'_> {
    pub fn pattern(&self, step: usize, plan: &Pattern, history: &History) -> Option<Finding> {
        let Some((_, key)) = self.group.pattern_key else {
            let stamp = self.stamp(step)?;
            let summary = format!("{} has a null key, which matches nothing", self.of.row_at(stamp));
            return Some(Finding::new("MATCHING", Some(stamp), &summary));
        };
        let is_alone = self.row.is_some() && !(self.tells_of_rivals && self.is_detailed);
        let scene = Scene { case: self, step, plan, events: if is_alone { Vec::new() } else { history.of(key) } };
        let own = self.row.and(self.sight(step + 1));
        let oldest_us = history.keys[key].anchor_us.map_or(i64::MAX, |anchor| anchor - 2 * plan.scope_us);
        let now = self.of.question.time_us;
        // A match that has given a row has an answer of its own.
        let has_answer =
            |seen: &Seen| own.zip(seen.led.as_ref()).is_some_and(|(own, (at, _))| at.time >= own.stamp.time);
        let can_lead = |&first: &usize| {
            let seen = scene.events[first];
            seen.roles & history.leading != 0 && seen.stamp.time >= oldest_us && !has_answer(seen)
        };
        let mut firsts: Vec<usize> = (0..scene.events.len()).filter(can_lead).collect();
        // Of too many, those that have just matched come first, and then the newest.
        firsts.sort_by_key(|&first| {
            (scene.events[first].led.as_ref().is_none_or(|(at, _)| at.time < now), Reverse(first))
        });
        let left_out = firsts.len().saturating_sub(self.of.question.most_rows.max(1));
        firsts.truncate(firsts.len() - left_out);
        firsts.sort_unstable();
        let told: Vec<Told> = firsts.into_iter().filter_map(|first| scene.tell(first)).collect();

        let mut finding = match own {
            Some(found) => {
                let attempt = scene.matched(found.stamp, &found.members)?;
                let mut finding = Finding::new("MATCHING", Some(found.stamp), "");
                (finding.step.summary, finding.step.bounds_us) = (attempt.summary.clone(), Some(attempt.bounds_us));
                finding.step.attempts.push(attempt);
                finding
            }
            None => scene.foremost(&told, history.leading),
        };
        finding.step.attempts.extend(told.into_iter().map(|(attempt, _)| attempt));
        finding.step.other_attempts = left_out as u64;
        Some(finding)
    }
}

impl Scene<'_> {
    /// Tells of the attempt that says most: one with news at the time, or else one that is waiting, or else the newest.
    fn foremost(&self, told: &[Told], leading: u64) -> Finding {
        let now = self.case.of.question.time_us;
        let matched = self.case.stamp(self.step + 1).is_some_and(|stamp| stamp.time == now);
        let rank = |(attempt, last_us): &&Told| {
            (*last_us, (attempt.fate == Fate::Matched) == matched, attempt.fate != Fate::Passed, attempt.members.len())
        };
        let waiting = told.iter().rev().filter(|(attempt, _)| attempt.fate == Fate::Waiting).max_by_key(rank);
        let newest = told.iter().rev().max_by_key(rank);
        let (summary, checks) = match newest.filter(|(_, last_us)| *last_us == now).or(waiting).or(newest) {
            Some((attempt, _)) => (attempt.summary.clone(), Vec::new()),
            None => self.unbegun(leading),
        };
        let mut finding = Finding::new("MATCHING", None, "");
        finding.waiting = waiting.map(|_| summary.clone());
        finding.step.bounds_us =
            told.iter().find(|(attempt, _)| attempt.summary == summary).map(|(it, _)| it.bounds_us);
        (finding.step.summary, finding.step.checks) = (summary, checks);
        finding
    }

    fn time(&self, event: usize) -> i64 {
        self.events[event].stamp.time
    }

    fn at(&self, us: i64) -> String {
        self.case.of.at(us)
    }

    fn source(&self, role: usize) -> usize {
        self.plan.roles[role].source
    }

    /// Such as "`A` or `B`".
    fn labels(&self, roles: impl Iterator<Item = usize>) -> String {
        distinct(roles.map(|role| format!("`{}`", self.plan.labels[self.source(role)]))).join(" or ")
    }

    /// An event under its source, or without one if it only came in between.
    fn entry(&self, source: Option<usize>, event: &Sight) -> (String, Entry) {
        let (intake, identities) = (&self.case.of.query.input, self.case.of.identities(self.step));
        let is_own = |column: &Option<usize>| column.is_some_and(|column| !event.row[column].is_null());
        let stream = source.or_else(|| identities.iter().position(is_own)).map(|source| &intake.sources[source]);
        let is_shown =
            |column: usize| intake.columns.get(column).is_some_and(|(of, _)| Some(&intake.sources[*of]) == stream);
        let mut entry = self.case.of.entry(self.step, event.stamp, &event.row, is_shown);
        entry.fields = distinct(entry.fields);
        (source.map_or("between".into(), |source| self.plan.labels[source].to_string()), entry)
    }

    /// Conditions as they stand with each source as the last of these members that it has.
    fn checks(&self, conditions: &[Condition], members: &[(usize, usize)]) -> Vec<Check> {
        let Some(&(_, newest)) = members.last() else { return Vec::new() };
        let mut sight = Sight::clone(&self.events[newest].sight);
        for (column, source) in self.column_sources().into_iter().enumerate() {
            let Some(source) = source else { continue };
            let member = members.iter().rfind(|&&(role, _)| self.source(role) == source);
            sight.row[column] = member.map_or(Value::Null, |&(_, event)| self.events[event].sight.row[column].clone());
        }
        self.case.of.checks(conditions.iter().map(|condition| condition.span), &sight)
    }

    /// Whose each column of an event is. Beside the sources' fields there are computed keys, and each `prev` with its argument.
    fn column_sources(&self) -> Vec<Option<usize>> {
        let query = self.case.of.query;
        let mut sources: Vec<Option<usize>> = query.input.columns.iter().map(|(source, _)| Some(*source)).collect();
        for stage in &query.stages[..self.step] {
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

    fn unbegun(&self, leading: u64) -> (String, Vec<Check>) {
        let lead = format!("No {} has come to begin a match", self.labels(each_in(leading)));
        let Some(event) = self.events.iter().rposition(|seen| seen.of_stream & leading != 0) else {
            return (lead + ".", Vec::new());
        };
        let role = (self.events[event].of_stream & leading).trailing_zeros() as usize;
        let checks = self.checks(&self.plan.roles[role].filter, &[(role, event)]);
        let row = self.case.of.row_at(self.events[event].stamp);
        (format!("{lead}. {}", words::sentence(&format!("{row} did not fit{}", because_not(&checks)))), checks)
    }

    /// `summary` is the words that follow its name.
    fn attempt(&self, fate: Fate, summary: &str, end_us: i64, members: &Members) -> Option<Attempt> {
        let first = members.first()?.1.stamp;
        Some(Attempt {
            summary: words::sentence(&format!("the attempt from {} {summary}", self.case.of.row_at(first))),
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

    fn tell(&self, first: usize) -> Option<Told> {
        let (seen, scope_end) = (self.events[first], self.time(first) + self.plan.scope_us);
        if let Some((at, members)) = &seen.led {
            return Some((self.matched(*at, members)?, at.time));
        }
        let taken = match self.plan.consumption {
            Consumption::Reset => self.events[first..].iter().filter_map(|seen| seen.used).min(),
            _ => seen.used,
        };
        let now = taken.unwrap_or(Stamp::judging(self.case.of.question.time_us));
        let progress = self.progress(first, now)?;
        let (fate, summary, last_us) = self.fate(&progress, taken);
        let member = |&(role, event): &(usize, usize)| (self.source(role), self.events[event].sight.clone());
        let members: Members = progress.members.iter().map(member).collect();
        let (mut checks, mut culprit, mut more) = (Vec::new(), None, String::new());
        let mut last_us = last_us;
        if let Some(misfit) = progress.misfit.as_ref().filter(|_| fate != Fate::Passed) {
            (more, checks) = self.misfit(misfit, &progress);
            (culprit, last_us) = (
                Some(self.entry(Some(self.source(misfit.role)), &self.events[misfit.event].sight)),
                last_us.max(self.time(misfit.event)),
            );
        }
        match &progress.stop {
            Stop::Blocked(role, event) if fate == Fate::Blocked => {
                culprit = Some(self.entry(role.map(|role| self.source(role)), &self.events[*event].sight));
                // An event that would have been next is when the block is noticed.
                let wanted = set_of(progress.wanted.iter().copied());
                let later = self.events[*event..].iter().rfind(|seen| seen.roles & wanted != 0);
                last_us = last_us.max(later.map_or(last_us, |seen| seen.stamp.time.min(progress.deadline_us)));
            }
            Stop::Refused(condition, row) if fate == Fate::Blocked => {
                let (mut row, read) = (row.clone(), self.sources_read(std::slice::from_ref(condition)));
                let unread = row.iter_mut().zip(&self.plan.fields).filter(|(_, (source, _))| read & 1 << source == 0);
                unread.for_each(|(value, _)| *value = Value::Null);
                checks = self.case.of.checks([condition.span], &Sight::of(self.step + 1, now, row));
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
        let hidden = members.len().saturating_sub(self.case.of.question.most_rows.max(self.plan.labels.len()));
        let shown = members.iter().take(1).chain(members.iter().skip(1 + hidden));
        shown.map(|(source, event)| self.entry(Some(*source), event)).collect()
    }

    /// How far the attempt got. An event before its first one stops blocking it once another match has reset the key.
    fn progress(&self, first: usize, now: Stamp) -> Option<Progress> {
        let mut progress = self.search(first, now, 0)?;
        let resets = self.events[..first].iter().enumerate().filter(|_| self.plan.consumption == Consumption::Reset);
        for (last_member, reset) in resets.filter_map(|(event, seen)| Some((event, seen.used?))) {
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
        let now = self.case.of.question.time_us;
        let waits =
            self.plan.consumption == Consumption::Reset && self.plan.paths.iter().any(|path| !path.waits.is_empty());
        waits && blocker < first && self.time(first - 1) + self.plan.scope_us > now
    }

    /// The same without the `forgotten` oldest events.
    fn search(&self, first: usize, now: Stamp, forgotten: usize) -> Option<Progress> {
        let consumes = self.plan.consumption == Consumption::Consume;
        let offer = |(event, seen): (usize, &&Seen)| Offer {
            stamp: seen.stamp,
            of_stream: seen.of_stream,
            roles: if event < forgotten { 0 } else { seen.roles },
            consumed: consumes && seen.used.is_some_and(|step| step < now),
            values: self.plan.kept.iter().map(|&column| seen.sight.row[column].clone()).collect(),
        };
        let offers: Vec<Offer> =
            self.events.iter().take_while(|seen| seen.stamp <= now).enumerate().map(offer).collect();
        let (plan, limits) = (self.case.of.rules.plan(), &self.case.of.rules.options().limits);
        attempt::progress(
            self.plan,
            &offers,
            first,
            &Context { until: now, ended: false, flush: false, limits, env: Env::new(&plan.zone) },
        )
    }

    /// With the words that follow the attempt's name, and when it came to that.
    fn fate(&self, progress: &Progress, taken: Option<Stamp>) -> (Fate, String, i64) {
        let (deadline, wanted) = (self.at(progress.deadline_us), self.labels(progress.wanted.iter().copied()));
        let newest_us = progress.members.last().map_or(i64::MIN, |&(_, event)| self.time(event));
        let now = taken.map_or(self.case.of.question.time_us, |step| step.time);
        match (&progress.stop, taken) {
            (Stop::Blocked(role, event), _) => {
                let by = self.case.of.row_at(self.events[*event].stamp);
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
                let or = if self.case.of.query.subqueries.is_empty() { "" } else { ", or a subquery ruled it out" };
                (Fate::Passed, format!("had all its events at {}, but the policy chose others{or}", self.at(*at)), *at)
            }
            (Stop::Due, _) => (Fate::Waiting, format!("has all its events, and is decided at {deadline}"), newest_us),
            (Stop::Lacking, _) => (Fate::Waiting, format!("is waiting for {wanted} until {deadline}"), newest_us),
        }
    }

    fn misfit(&self, misfit: &Misfit, progress: &Progress) -> (String, Vec<Check>) {
        let (fault, checks) = match &misfit.fault {
            Fault::Conditions(conditions) => {
                let is_filter = *conditions == self.plan.roles[misfit.role].filter;
                let read = if is_filter { 0 } else { self.sources_read(conditions) };
                let is_read =
                    |&(role, event): &(usize, usize)| event < misfit.event && read & 1 << self.source(role) != 0;
                let earlier = progress.members.iter().copied().filter(is_read);
                let members: Vec<_> = earlier.chain([(misfit.role, misfit.event)]).collect();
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
        let row = self.case.of.row_at(self.events[misfit.event].stamp);
        (format!(". As {}, {row} {fault}", self.labels([misfit.role].into_iter())), checks)
    }
}
