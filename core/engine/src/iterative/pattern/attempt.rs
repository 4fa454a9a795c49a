//! How far a pattern gets from one first event, and what stops it. This serves explanations, and no run.
//!
//! It tries each path first step to last, and keeps the prefix that came furthest. It knows nothing of selection, but
//! for `STRICT`. The search is bounded, and follows the earliest fitting events first.

use eddyline_lang::plan::Condition;
use eddyline_lang::plan::pattern::{Loop, Negation, Path, Pattern, Selection};
use eddyline_types::data::{Rows, Stamp};
use eddyline_types::value::Value;

use super::Event;
use super::candidate::{Member, Moment, at_steps, first_gap};
use crate::operator::Context;

/// One of a key's events. Elsewhere in this file an event is a position among these.
pub(crate) struct Offer {
    pub stamp: Stamp,
    /// The roles of its stream, and those of them whose filters it passes.
    pub of_stream: u64,
    pub roles: u64,
    pub consumed: bool,
    /// The pattern's kept columns.
    pub values: Box<[Value]>,
}

pub(crate) struct Progress {
    /// The role and the event of each member, in arrival order.
    pub members: Vec<(usize, usize)>,
    pub stop: Stop,
    /// The roles that could come next.
    pub wanted: Vec<usize>,
    /// The newest event that might have come next and could not.
    pub misfit: Option<Misfit>,
    pub deadline_us: i64,
    /// Whether some prefix, this or a shorter one, could still become a match.
    pub is_alive: bool,
    pub is_cut_short: bool,
}

pub(crate) enum Stop {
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
pub(crate) struct Misfit {
    pub role: usize,
    pub event: usize,
    pub fault: Fault,
}

#[derive(Clone)]
pub(crate) enum Fault {
    /// It fails one of these.
    Conditions(Vec<Condition>),
    Consumed,
    Early,
    Late,
}

/// The attempt from an event, as things stand at `cx.until`. `None` if the event cannot begin one.
pub(crate) fn progress(plan: &Pattern, offers: &[Offer], first: usize, cx: &Context<'_>) -> Option<Progress> {
    const MOST_LOOKS: usize = 200_000;
    let event = |offer: &Offer| Event {
        stamp: offer.stamp,
        roles: offer.roles,
        consumed: offer.consumed,
        has_led: false,
        values: offer.values.clone(),
    };
    let events: Vec<Event> = offers.iter().map(event).collect();
    let moment = Moment { plan, events: &events, now: cx.until.time, at_deadline: false, cx };
    let mut probe = Probe { moment: &moment, offers, best: None, is_alive: false, looks_left: MOST_LOOKS };
    for path in plan.paths.iter().filter(|path| events[first].fits(path.steps[0])) {
        if probe.failed_check(path, &[first]).is_none() {
            probe.extend(path, &mut vec![first]);
        }
    }
    let (_, best) = probe.best?;
    Some(Progress { is_alive: probe.is_alive, is_cut_short: probe.looks_left == 0, ..best })
}

struct Probe<'a> {
    moment: &'a Moment<'a>,
    offers: &'a [Offer],
    /// With how near it is to a match.
    best: Option<((bool, bool, usize, u8), Progress)>,
    is_alive: bool,
    looks_left: usize,
}

impl Probe<'_> {
    fn spend(&mut self, looks: usize) {
        self.looks_left = self.looks_left.saturating_sub(looks);
    }

    /// The last step that conditions on an event of `subject` read, or `None` if they need the finished candidate.
    fn reads(&self, path: &Path, conditions: &[Condition], subject: Option<usize>) -> Option<usize> {
        let plan = self.moment.plan;
        let source_of = |role: usize| plan.roles[role].source;
        conditions.iter().flat_map(|condition| condition.test.columns()).try_fold(0, |last, column| {
            match plan.fields.get(column)?.0 {
                source if subject.map(source_of) == Some(source) => Some(last),
                source if path.loops.iter().any(|open| source_of(open.role) == source) => None,
                source => Some(last.max(path.steps.iter().rposition(|&role| source_of(role) == source).unwrap_or(0))),
            }
        })
    }

    /// The first check that the newest step decides, and fails. What a subquery held then is not known here.
    fn failed_check<'p>(&self, path: &'p Path, steps: &[usize]) -> Option<&'p Condition> {
        let mut row = self.moment.binding(at_steps(path, steps));
        let mut decided = path.checks.iter().filter(|check| {
            let subject = check.subject.map(|step| path.steps[step]);
            let reads = self.reads(path, std::slice::from_ref(&check.condition), subject);
            reads.map(|last| last.max(check.subject.unwrap_or(0))) == Some(steps.len() - 1)
        });
        let fails = decided
            .find(|check| !check.condition.test.has_lookup() && !self.moment.passes(check, path, steps, &mut row));
        fails.map(|check| &check.condition)
    }

    /// The first event that a negation forbids, of those negations that these steps are enough to apply.
    fn blocker(&mut self, path: &Path, steps: &[usize]) -> Option<(Option<usize>, usize)> {
        let is_bound = |step: Option<usize>| step.is_none_or(|step| step < steps.len());
        let mut row = self.moment.binding(at_steps(path, steps));
        let applies = |guard: &&Negation| {
            guard.behind.is_empty()
                && guard.before.is_some_and(|before| before <= steps.len())
                && is_bound(guard.after.max(guard.since.map(|scope| scope.last)))
                && self.reads(path, &guard.conditions, Some(guard.role)).is_some_and(|last| last < steps.len())
        };
        let blockers = path.negations.iter().filter(applies).filter_map(|guard| {
            let so_far = Negation { before: guard.before.filter(|&before| before < steps.len()), ..guard.clone() };
            Some((Some(guard.role), self.moment.blocker(&so_far, steps, &[], &mut row)?))
        });
        let negated = blockers.min_by_key(|&(_, event)| event);
        self.spend(self.moment.cx.env.touched.take() as usize);

        let looped = path.looped(steps.len());
        let is_strict = self.moment.plan.selection == Selection::Strict && steps.len() < path.steps.len();
        let mut later = (steps[steps.len() - 1] + 1..self.offers.len()).take_while(|_| is_strict);
        let intruder = later.find(|&event| self.offers[event].roles & looped == 0).map(|event| (None, event));
        negated.into_iter().chain(intruder).min_by_key(|&(_, event)| event)
    }

    fn extend(&mut self, path: &Path, steps: &mut Vec<usize>) {
        let (moment, step, last) = (self.moment, steps.len(), steps[steps.len() - 1]);
        let limits = path.spacings.iter().filter(|spacing| spacing.to < step && step <= spacing.from);
        let limits = limits.map(|spacing| moment.time(steps[spacing.to]) - spacing.least_us + 1);
        let deadline_us = limits.fold(moment.time(steps[0]) + moment.plan.scope_us, i64::min);
        let blocker = self.blocker(path, steps).filter(|&(_, event)| event < last || moment.time(event) < deadline_us);
        if let Some((role, event)) = blocker.filter(|&(_, event)| event < last) {
            return self.note(path, steps, Stop::Blocked(role, event), None, deadline_us);
        }
        let Some(&role) = path.steps.get(step) else { return self.finish(path, steps, deadline_us) };

        let mut misfit = None;
        for event in last + 1..blocker.map_or(self.offers.len(), |(_, event)| event + 1) {
            let offer = &self.offers[event];
            if self.looks_left == 0 || matches!(self.best, Some((_, Progress { stop: Stop::Complete(_), .. }))) {
                break;
            }
            self.spend(1);
            let (fits, is_late) = (moment.events[event].fits(role), offer.stamp.time >= deadline_us);
            if offer.of_stream & 1 << role == 0 || (is_late && !fits) {
                continue;
            }
            steps.push(event);
            let mut spacings = path.spacings.iter().filter(|spacing| spacing.to == step && spacing.from < step);
            let fault = match self.failed_check(path, steps) {
                _ if !fits => Some(Fault::Conditions(moment.plan.roles[role].filter.clone())),
                Some(condition) => Some(Fault::Conditions(vec![condition.clone()])),
                None if is_late => Some(Fault::Late),
                None if offer.consumed => Some(Fault::Consumed),
                None => (spacings.any(|it| offer.stamp.time < moment.time(steps[it.from]) + it.least_us))
                    .then_some(Fault::Early),
            };
            match fault {
                Some(Fault::Conditions(_)) if is_late => {}
                Some(fault) => misfit = Some(Misfit { role, event, fault }),
                None => self.extend(path, steps),
            }
            steps.pop();
        }
        let stop = blocker.map_or(Stop::Lacking, |(role, event)| Stop::Blocked(role, event));
        self.note(path, steps, stop, misfit, deadline_us);
    }

    fn finish(&mut self, path: &Path, steps: &[usize], deadline_us: i64) {
        let (last, due) = (self.moment.time(steps[steps.len() - 1]), self.moment.due(path, steps));
        let end = due.map_or(last, |due| due.max(last));
        // A candidate has only the events up to its completion.
        let known = if end > last {
            self.offers.partition_point(|offer| offer.stamp.time < end)
        } else {
            steps[steps.len() - 1] + 1
        };
        let then = Moment { now: end, events: &self.moment.events[..known], ..*self.moment };
        let members = then.members(path, steps);
        let mut row = then.row(&members);
        let blocks =
            path.negations.iter().filter_map(|guard| Some((guard, then.blocker(guard, steps, &members, &mut row)?)));
        let blocks: Vec<(&Negation, usize)> = blocks.collect();
        let blocked = blocks.iter().map(|&(guard, event)| (guard.role, event)).min_by_key(|&(_, event)| event);
        let is_strict = then.plan.selection == Selection::Strict;
        let gap = first_gap(&members).filter(|_| is_strict);
        // A repetition's next event moves the span of a negation beside it, and changes what its conditions read.
        let may_lift = |guard: &Negation| {
            !guard.behind.is_empty() || self.reads(path, &guard.conditions, Some(guard.role)).is_none()
        };
        let has_ended = is_strict && members[members.len() - 1].event + 1 < known;
        let is_open = end > self.moment.now && !has_ended && path.loops.iter().any(|open| open.before.is_none());
        self.is_alive |= is_open && gap.is_none() && blocks.iter().all(|(guard, _)| may_lift(guard));
        let mut checks = path.checks.iter().filter(|check| !check.condition.test.has_lookup());
        let stop = match (blocked, gap) {
            (Some((role, event)), _) => Stop::Blocked(Some(role), event),
            (_, Some(event)) => Stop::Blocked(None, event),
            _ if end > self.moment.now => Stop::Due,
            _ => checks.find(|check| !then.passes(check, path, steps, &mut row)).map_or(Stop::Complete(end), |check| {
                let mut out = Rows::new(then.plan.fields.len() + 2 + then.plan.summaries.len());
                // A condition on a repetition is asked of each of its events, and this is the one that failed it.
                check
                    .subject
                    .into_iter()
                    .for_each(|step| _ = row.bind(path.steps[step], &then.events[steps[step]].values));
                row.emit(Stamp::deadline(end), &mut out);
                Stop::Refused(check.condition.clone(), out.frame().row(0).collect())
            }),
        };
        self.spend(1 + self.moment.cx.env.touched.take() as usize);
        self.note(path, steps, stop, None, due.filter(|&due| due > last).unwrap_or(deadline_us));
    }

    fn note(&mut self, path: &Path, steps: &[usize], stop: Stop, misfit: Option<Misfit>, deadline_us: i64) {
        let is_alive = matches!(stop, Stop::Lacking | Stop::Due) && deadline_us > self.moment.now;
        self.is_alive |= is_alive;
        let promise = match stop {
            Stop::Lacking if !is_alive => 0,
            Stop::Blocked(..) | Stop::Refused(..) => 1,
            Stop::Lacking | Stop::Due | Stop::Complete(_) => 2,
        };
        let nearness = (matches!(stop, Stop::Complete(_)), matches!(stop, Stop::Due), steps.len(), promise);
        let wanted = path.steps.get(steps.len()).copied();
        match &mut self.best {
            Some((best, _)) if *best > nearness => {}
            // Another path has come as far, and its next step would do as well.
            Some((best, known)) if *best == nearness => {
                if at_steps(path, steps).all(|member| known.members.contains(&(member.role, member.event))) {
                    known.wanted.extend(wanted.filter(|role| !known.wanted.contains(role)));
                    known.misfit = known.misfit.take().into_iter().chain(misfit).max_by_key(|misfit| misfit.event);
                }
            }
            _ => {
                let members = self.members(path, steps, deadline_us).iter().map(|it| (it.role, it.event)).collect();
                let wanted = wanted.into_iter().collect();
                let progress = Progress { members, stop, wanted, misfit, deadline_us, is_alive, is_cut_short: false };
                self.best = Some((nearness, progress));
            }
        }
    }

    /// The events at the steps so far, and those that the repetitions among them have taken.
    fn members(&self, path: &Path, steps: &[usize], deadline_us: i64) -> Vec<Member> {
        let begun = path.loops.iter().filter(|open| open.after < steps.len());
        let so_far = |open: &Loop| Loop { before: open.before.filter(|&before| before < steps.len()), ..open.clone() };
        let mut members = self.moment.members(&Path { loops: begun.map(so_far).collect(), ..path.clone() }, steps);
        members.retain(|member| member.taken_by.is_none() || self.moment.time(member.event) < deadline_us);
        members
    }
}
