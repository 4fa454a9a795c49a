//! What makes a choice of events for a path's steps a candidate, and which of two candidates a policy prefers.

use std::cmp::Ordering;
use std::slice;

use eddyline_lang::plan::pattern::{Check, Negation, Path, Pattern, Scope, Selection, Spacing};

use super::event::Event;
use crate::operator::Context;
use crate::operator::pattern::Binding;

/// Tests candidates against one key's events, just after the newest has come or at a deadline.
pub(super) struct Matcher<'a> {
    pub plan: &'a Pattern,
    pub events: &'a [Event],
    pub now: i64,
    pub at_deadline: bool,
    pub cx: &'a Context<'a>,
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    /// Its position among the key's events.
    pub event: usize,
    pub role: usize,
    /// The loop that took it, unless it is at a step.
    pub taken_by: Option<usize>,
}

pub(super) struct Candidate {
    /// In arrival order.
    pub members: Vec<Member>,
}

/// Why a choice of events is not a candidate. Events are given by position.
pub(super) enum Objection<'p> {
    /// Under `STRICT`, this event lies between two members.
    Gap(usize),
    Failed(&'p Check),
    Blocked(&'p Negation, usize),
}

impl<'a> Matcher<'a> {
    pub fn time(&self, event: usize) -> i64 {
        self.events[event].stamp.time
    }

    pub fn deadline(&self, scope: &Scope, steps: &[usize]) -> i64 {
        self.time(steps[scope.first]) + scope.us
    }

    /// When the last scope that the path waits for ends.
    pub fn due(&self, path: &Path, steps: &[usize]) -> Option<i64> {
        path.waits.iter().filter_map(|wait| wait.iter().map(|scope| self.deadline(scope, steps)).min()).max()
    }

    /// A row in which each source stands for the last of its events among these members.
    pub fn binding(&self, members: impl IntoIterator<Item = Member>) -> Binding<'a> {
        let mut binding = Binding::new(self.plan);
        members.into_iter().for_each(|member| _ = binding.bind(member.role, &self.events[member.event].values));
        binding
    }

    /// A candidate's whole row, with its aggregates.
    pub fn row(&self, members: &[Member]) -> Binding<'a> {
        let (mut row, events) = (self.binding(members.iter().copied()), self.events);
        let values = || members.iter().map(|member| (member.role, &events[member.event].values[..]));
        row.total(self.time(members[0].event), self.now, values, &self.cx.env);
        row
    }

    pub fn passes(&self, check: &Check, path: &Path, steps: &[usize], row: &mut Binding<'a>) -> bool {
        let (condition, env) = (slice::from_ref(&check.condition), &self.cx.env);
        match check.subject {
            Some(step) => row.meets_with(path.steps[step], &self.events[steps[step]].values, condition, env),
            None => row.meets(condition, env),
        }
    }

    /// The first event that a negation forbids. `members` are needed only if the negation follows a loop.
    pub fn blocker(
        &self,
        negation: &Negation,
        steps: &[usize],
        members: &[Member],
        row: &mut Binding<'a>,
    ) -> Option<usize> {
        let looped = members.iter().rfind(|member| member.taken_by.is_some_and(|open| negation.behind.contains(&open)));
        let or_looped = |step: usize| steps[step].max(looped.map_or(0, |member| member.event));
        let first_after = |time: i64| self.events.partition_point(|event| event.stamp.time <= time);
        let from = match negation.since {
            Some(scope) => first_after(self.time(or_looped(scope.last)) - scope.us),
            None => negation.after.map_or(0, |step| or_looped(step) + 1),
        };
        let to = negation.before.map_or(self.events.len(), |step| steps[step]);
        let to = negation.until.map_or(to, |scope| to.min(first_after(self.deadline(&scope, steps) - 1)));
        let between = &steps[negation.after.unwrap_or(0)..negation.before.unwrap_or(steps.len())];
        (from..to).find(|position| {
            let event = &self.events[*position];
            self.cx.env.touch(1);
            event.fits(negation.role)
                && !between.contains(position)
                && row.meets_with(negation.role, &event.values, &negation.conditions, &self.cx.env)
        })
    }

    /// The events at the steps, and every further one that the loops take.
    pub fn members(&self, path: &Path, steps: &[usize]) -> Vec<Member> {
        if self.plan.selection != Selection::Strict {
            return self.members_before(self.events.len(), path, steps);
        }
        let (last, looped) = (steps[steps.len() - 1], path.looped(steps.len()));
        let misfit = (last + 1..self.events.len()).find(|&event| self.events[event].roles & looped == 0);
        let mut limit = misfit.unwrap_or(self.events.len());
        // A loop's conditions can read the last event of another, so a shorter run has to be taken afresh.
        loop {
            let members = self.members_before(limit, path, steps);
            match first_gap(&members).filter(|&gap| gap > last) {
                Some(gap) => limit = gap,
                None => return members,
            }
        }
    }

    fn members_before(&self, limit: usize, path: &Path, steps: &[usize]) -> Vec<Member> {
        let mut members: Vec<Member> = at_steps(path, steps).collect();
        for (position, open) in path.loops.iter().enumerate() {
            let mut row = self.binding(members.iter().copied());
            let between = steps[open.after] + 1..open.before.map_or(limit, |step| steps[step]);
            let end = open.within.iter().map(|scope| self.deadline(scope, steps)).min().unwrap_or(i64::MAX);
            self.cx.env.touch(between.len());
            let fitting = between.take_while(|&event| self.time(event) < end).filter(|&event| {
                self.events[event].can_be(open.role)
                    && members.binary_search_by_key(&event, |member| member.event).is_err()
                    && row.meets_with(open.role, &self.events[event].values, &open.conditions, &self.cx.env)
            });
            let taken: Vec<Member> =
                fitting.map(|event| Member { event, role: open.role, taken_by: Some(position) }).collect();
            members.extend(taken);
            members.sort_by_key(|member| member.event);
        }
        members
    }

    /// The candidate with these steps, if it completes now and meets all that could not be tested on the way.
    pub fn finish(&self, path: &Path, steps: &[usize]) -> Option<Candidate> {
        let (due, last) = (self.due(path, steps), self.time(steps[steps.len() - 1]));
        if if self.at_deadline { due != Some(self.now) || last >= self.now } else { due > Some(self.now) } {
            return None;
        }
        let members = self.members(path, steps);
        let checks = path.checks.iter().filter(|check| check.ready.is_none());
        let negations = path.negations.iter().filter(|negation| negation.ready.is_none());
        self.judge((path, steps), &members, checks, negations, |_| None)?;
        Some(Candidate { members })
    }

    /// Tests a complete choice of events, and tells `report` each objection. Stops, and gives `None`, when `report` does.
    #[inline]
    pub fn judge<'p>(
        &self,
        (path, steps): (&Path, &[usize]),
        members: &[Member],
        checks: impl Iterator<Item = &'p Check>,
        negations: impl Iterator<Item = &'p Negation>,
        mut report: impl FnMut(Objection<'p>) -> Option<()>,
    ) -> Option<()> {
        if self.plan.selection == Selection::Strict
            && let Some(gap) = first_gap(members)
        {
            report(Objection::Gap(gap))?;
        }
        let (mut checks, mut negations) = (checks.peekable(), negations.peekable());
        if checks.peek().is_none() && negations.peek().is_none() {
            return Some(());
        }
        let mut row = self.row(members);
        checks
            .filter(|check| !self.passes(check, path, steps, &mut row))
            .map(Objection::Failed)
            .try_for_each(&mut report)?;
        let blocked = |negation| Some(Objection::Blocked(negation, self.blocker(negation, steps, members, &mut row)?));
        negations.filter_map(blocked).try_for_each(report)
    }

    /// Whether the two steps of a spacing are too close in time.
    pub fn is_too_close(&self, spacing: &Spacing, steps: &[usize]) -> bool {
        self.time(steps[spacing.to]) < self.time(steps[spacing.from]) + spacing.least_us
    }

    /// `Less` if the policy prefers `a`, and `Equal` only if they are the same assignment.
    pub fn compare(&self, a: &Candidate, b: &Candidate) -> Ordering {
        let (a, b) = (&a.members, &b.members);
        let differ = |(a, b): (&Member, &Member)| Some(a.event.cmp(&b.event)).filter(|order| order.is_ne());
        let by_events = match self.plan.selection {
            Selection::Recent => b.iter().rev().zip(a.iter().rev()).find_map(differ),
            _ => a.iter().zip(b).find_map(differ),
        };
        let rank = |member: &Member| self.plan.roles[member.role].rank;
        by_events.unwrap_or(b.len().cmp(&a.len())).then_with(|| a.iter().map(rank).cmp(b.iter().map(rank)))
    }
}

/// The first event that lies between two members and is not a member itself.
fn first_gap(members: &[Member]) -> Option<usize> {
    members.windows(2).find(|two| two[0].event + 1 < two[1].event).map(|two| two[0].event + 1)
}

pub(super) fn at_steps<'s>(path: &'s Path, steps: &'s [usize]) -> impl Iterator<Item = Member> + 's {
    steps.iter().zip(&path.steps).map(|(&event, &role)| Member { event, role, taken_by: None })
}
