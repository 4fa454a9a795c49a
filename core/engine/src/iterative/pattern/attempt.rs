//! How far a pattern gets from one first event, and what stops it. This serves explanations, and no run.
//!
//! A run looks only for whole candidates, so it never learns where an incomplete one fell short. This puts the tests of
//! [`Matcher`] to each *prefix* of a path, first step to last, and reports the prefix that came furthest. It ignores the
//! selection policy, but for `STRICT`. The search is bounded, and follows the earliest fitting events first.
//!
//! An event is given by its position among the key's events.

use eddyline_lang::expr::Scope;
use eddyline_lang::plan::Condition;
use eddyline_lang::plan::pattern::{Loop, Negation, Path, Pattern, Selection};
use eddyline_types::value::Value;

use super::candidate::{Matcher, Member, Objection, at_steps};
use super::event::Event;
use crate::operator::Context;

pub struct Progress {
    /// The role and the event of each member, in arrival order.
    pub members: Vec<(usize, usize)>,
    pub stop: Stop,
    /// The roles that could come next.
    pub wanted: Vec<usize>,
    /// The newest event that might have come next and could not.
    pub near_miss: Option<NearMiss>,
    pub deadline_us: i64,
    /// Whether some prefix, this or a shorter one, could still become a match.
    pub is_alive: bool,
    pub is_cut_short: bool,
}

pub enum Stop {
    /// It lacks an event, and has until the deadline.
    Lacking,
    /// By an event in a negated role, or without one, by any event under `STRICT`.
    Blocked(Option<usize>, usize),
    /// It has its events, and its row fails this condition.
    Refused(Condition, Vec<Value>),
    /// It has its events, and completes at the deadline.
    Due,
    /// It was a candidate at this time.
    Complete(i64),
}

#[derive(Clone)]
pub struct NearMiss {
    pub role: usize,
    pub event: usize,
    pub fault: Fault,
}

#[derive(Clone)]
pub enum Fault {
    /// It fails one of these.
    Conditions(Vec<Condition>),
    Consumed,
    Early,
    Late,
}

/// The attempt from an event, as things stand at `cx.until`. `None` if the event cannot begin one.
///
/// `stream_roles` has, for each event, the roles that read its stream, whether or not it passes their filters.
pub fn progress(
    plan: &Pattern,
    events: &[Event],
    stream_roles: &[u64],
    first: usize,
    cx: &Context<'_>,
) -> Option<Progress> {
    const MOST_LOOKS: usize = 200_000;
    let matcher = &Matcher { plan, events, now: cx.until.time, at_deadline: false, cx };
    let mut search = PrefixSearch { matcher, stream_roles, best: None, is_alive: false, looks_left: MOST_LOOKS };
    for path in plan.paths.iter().filter(|path| events[first].fits(path.steps[0])) {
        if search.failed_check(path, &[first]).is_none() {
            search.extend(path, &mut vec![first]);
        }
    }
    let (_, best) = search.best?;
    Some(Progress { is_alive: search.is_alive, is_cut_short: search.looks_left == 0, ..best })
}

struct PrefixSearch<'a> {
    matcher: &'a Matcher<'a>,
    stream_roles: &'a [u64],
    /// The best prefix so far, with its rank: is it complete, is it due, how long is it, and what are its prospects?
    best: Option<((bool, bool, usize, u8), Progress)>,
    is_alive: bool,
    looks_left: usize,
}

impl PrefixSearch<'_> {
    fn spend(&mut self, looks: usize) {
        self.looks_left = self.looks_left.saturating_sub(looks);
    }

    /// The last step that conditions on an event of `subject` read, or `None` if they need the finished candidate.
    fn reads(&self, path: &Path, conditions: &[Condition], subject: Option<usize>) -> Option<usize> {
        let plan = self.matcher.plan;
        let source_of = |role: usize| plan.roles[role].source;
        conditions.iter().flat_map(|condition| condition.test.columns()).try_fold(0, |last, column| {
            match plan.fields.get(column)?.0 {
                source if subject.map(source_of) == Some(source) => Some(last),
                source if path.loops.iter().any(|open| source_of(open.role) == source) => None,
                source => Some(last.max(path.steps.iter().rposition(|&role| source_of(role) == source).unwrap_or(0))),
            }
        })
    }

    /// The first check that fails, of those that the newest step is the last to be needed for. A check with a subquery is
    /// skipped, since what the subquery held at the time is not known.
    fn failed_check<'p>(&self, path: &'p Path, steps: &[usize]) -> Option<&'p Condition> {
        let mut row = self.matcher.binding(at_steps(path, steps));
        let mut decided = path.checks.iter().filter(|check| {
            let subject = check.subject.map(|step| path.steps[step]);
            let reads = self.reads(path, std::slice::from_ref(&check.condition), subject);
            reads.map(|last| last.max(check.subject.unwrap_or(0))) == Some(steps.len() - 1)
        });
        let fails = decided
            .find(|check| !check.condition.test.has_lookup() && !self.matcher.passes(check, path, steps, &mut row));
        fails.map(|check| &check.condition)
    }

    /// The first event that a negation forbids, of those negations that these steps are enough to apply.
    fn blocker(&mut self, path: &Path, steps: &[usize]) -> Option<(Option<usize>, usize)> {
        let is_bound = |step: Option<usize>| step.is_none_or(|step| step < steps.len());
        let mut row = self.matcher.binding(at_steps(path, steps));
        let applies = |negation: &&Negation| {
            negation.behind.is_empty()
                && negation.before.is_some_and(|before| before <= steps.len())
                && is_bound(negation.after.max(negation.since.map(|scope| scope.last)))
                && self.reads(path, &negation.conditions, Some(negation.role)).is_some_and(|last| last < steps.len())
        };
        let blockers = path.negations.iter().filter(applies).filter_map(|negation| {
            let so_far =
                Negation { before: negation.before.filter(|&before| before < steps.len()), ..negation.clone() };
            Some((Some(negation.role), self.matcher.blocker(&so_far, steps, &[], &mut row)?))
        });
        let negated = blockers.min_by_key(|&(_, event)| event);
        self.spend(self.matcher.cx.env.touched.take() as usize);

        let looped = path.looped(steps.len());
        let is_strict = self.matcher.plan.selection == Selection::Strict && steps.len() < path.steps.len();
        let mut later = (steps[steps.len() - 1] + 1..self.matcher.events.len()).take_while(|_| is_strict);
        let intruder = later.find(|&event| self.matcher.events[event].roles & looped == 0).map(|event| (None, event));
        negated.into_iter().chain(intruder).min_by_key(|&(_, event)| event)
    }

    /// Tries each event for the step after these, and notes how far each prefix gets.
    fn extend(&mut self, path: &Path, steps: &mut Vec<usize>) {
        let (matcher, step, last) = (self.matcher, steps.len(), steps[steps.len() - 1]);
        let limits = path.spacings.iter().filter(|spacing| spacing.to < step && step <= spacing.from);
        let limits = limits.map(|spacing| matcher.time(steps[spacing.to]) - spacing.least_us + 1);
        let deadline_us = limits.fold(matcher.time(steps[0]) + matcher.plan.scope_us, i64::min);
        let blocker = self.blocker(path, steps).filter(|&(_, event)| event < last || matcher.time(event) < deadline_us);
        if let Some((role, event)) = blocker.filter(|&(_, event)| event < last) {
            return self.note(path, steps, Stop::Blocked(role, event), None, deadline_us);
        }
        let Some(&role) = path.steps.get(step) else { return self.finish(path, steps, deadline_us) };

        let mut near_miss = None;
        for event in last + 1..blocker.map_or(matcher.events.len(), |(_, event)| event + 1) {
            let next = &matcher.events[event];
            if self.looks_left == 0 || matches!(self.best, Some((_, Progress { stop: Stop::Complete(_), .. }))) {
                break;
            }
            self.spend(1);
            let (fits, is_late) = (next.fits(role), next.stamp.time >= deadline_us);
            if self.stream_roles[event] & 1 << role == 0 || (is_late && !fits) {
                continue;
            }
            steps.push(event);
            let mut spacings = path.spacings.iter().filter(|spacing| spacing.to == step && spacing.from < step);
            let fault = match self.failed_check(path, steps) {
                _ if !fits => Some(Fault::Conditions(matcher.plan.roles[role].filter.clone())),
                Some(condition) => Some(Fault::Conditions(vec![condition.clone()])),
                None if is_late => Some(Fault::Late),
                None if next.consumed => Some(Fault::Consumed),
                None => spacings.any(|it| matcher.is_too_close(it, steps)).then_some(Fault::Early),
            };
            match fault {
                Some(Fault::Conditions(_)) if is_late => {}
                Some(fault) => near_miss = Some(NearMiss { role, event, fault }),
                None => self.extend(path, steps),
            }
            steps.pop();
        }
        let stop = blocker.map_or(Stop::Lacking, |(role, event)| Stop::Blocked(role, event));
        self.note(path, steps, stop, near_miss, deadline_us);
    }

    /// Judges a prefix that has all its steps, as of the moment at which it would complete.
    fn finish(&mut self, path: &Path, steps: &[usize], deadline_us: i64) {
        let (last, due) = (self.matcher.time(steps[steps.len() - 1]), self.matcher.due(path, steps));
        let end = due.map_or(last, |due| due.max(last));
        // A candidate has only the events up to its completion.
        let known = if end > last {
            self.matcher.events.partition_point(|event| event.stamp.time < end)
        } else {
            steps[steps.len() - 1] + 1
        };
        let then = Matcher { now: end, events: &self.matcher.events[..known], ..*self.matcher };
        let members = then.members(path, steps);
        let (mut gap, mut failed, mut blocks) = (None, None, Vec::new());
        let checks = path.checks.iter().filter(|check| !check.condition.test.has_lookup());
        then.judge((path, steps), &members, checks, path.negations.iter(), |objection| {
            match objection {
                Objection::Gap(event) => gap = Some(event),
                Objection::Failed(check) => failed = failed.or(Some(check)),
                Objection::Blocked(negation, event) => blocks.push((negation, event)),
            }
            Some(())
        });
        // A repetition's next event moves the span of a negation beside it, and changes what its conditions read.
        let may_lift =
            |it: &Negation| !it.behind.is_empty() || self.reads(path, &it.conditions, Some(it.role)).is_none();
        let has_ended = then.plan.selection == Selection::Strict && members[members.len() - 1].event + 1 < known;
        let is_open = end > self.matcher.now && !has_ended && path.loops.iter().any(|open| open.before.is_none());
        self.is_alive |= is_open && gap.is_none() && blocks.iter().all(|(negation, _)| may_lift(negation));
        let stop = match (blocks.iter().min_by_key(|(_, event)| *event), gap, failed) {
            (Some((negation, event)), ..) => Stop::Blocked(Some(negation.role), *event),
            (_, Some(event), _) => Stop::Blocked(None, event),
            _ if end > self.matcher.now => Stop::Due,
            (.., None) => Stop::Complete(end),
            (.., Some(check)) => {
                let mut row = then.row(&members);
                // A condition on a repetition is asked of each of its events, and this is the one that failed it.
                check.subject.inspect(|&step| _ = row.bind(path.steps[step], &then.events[steps[step]].values));
                let width = then.plan.fields.len() + 2 + then.plan.summaries.len();
                Stop::Refused(check.condition.clone(), (0..width).map(|column| row.get(column)).collect())
            }
        };
        self.spend(1 + self.matcher.cx.env.touched.take() as usize);
        self.note(path, steps, stop, None, due.filter(|&due| due > last).unwrap_or(deadline_us));
    }

    /// Keeps a prefix if it has come further than the best so far.
    fn note(&mut self, path: &Path, steps: &[usize], stop: Stop, near_miss: Option<NearMiss>, deadline_us: i64) {
        let is_alive = matches!(stop, Stop::Lacking | Stop::Due) && deadline_us > self.matcher.now;
        self.is_alive |= is_alive;
        let prospects = match stop {
            Stop::Lacking if !is_alive => 0,
            Stop::Blocked(..) | Stop::Refused(..) => 1,
            Stop::Lacking | Stop::Due | Stop::Complete(_) => 2,
        };
        let rank = (matches!(stop, Stop::Complete(_)), matches!(stop, Stop::Due), steps.len(), prospects);
        let wanted = path.steps.get(steps.len()).copied();
        match &mut self.best {
            Some((best, _)) if *best > rank => {}
            // Another path has come as far, and its next step would do as well.
            Some((best, known)) if *best == rank => {
                if at_steps(path, steps).all(|member| known.members.contains(&(member.role, member.event))) {
                    known.wanted.extend(wanted.filter(|role| !known.wanted.contains(role)));
                    known.near_miss =
                        known.near_miss.take().into_iter().chain(near_miss).max_by_key(|near_miss| near_miss.event);
                }
            }
            _ => {
                let members = self.members(path, steps, deadline_us).iter().map(|it| (it.role, it.event)).collect();
                let wanted = wanted.into_iter().collect();
                let progress =
                    Progress { members, stop, wanted, near_miss, deadline_us, is_alive, is_cut_short: false };
                self.best = Some((rank, progress));
            }
        }
    }

    /// The events at the steps so far, and those that the repetitions among them have taken.
    fn members(&self, path: &Path, steps: &[usize], deadline_us: i64) -> Vec<Member> {
        let begun = path.loops.iter().filter(|open| open.after < steps.len());
        let so_far = |open: &Loop| Loop { before: open.before.filter(|&before| before < steps.len()), ..open.clone() };
        let mut members = self.matcher.members(&Path { loops: begun.map(so_far).collect(), ..path.clone() }, steps);
        members.retain(|member| member.taken_by.is_none() || self.matcher.time(member.event) < deadline_us);
        members
    }
}
