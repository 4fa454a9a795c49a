//! The expressions of a pattern, which both strategies share: an event's key and roles on the way in, and a candidate's
//! row on the way out. Nothing here matches.

use eddyline_lang::Limits;
use eddyline_lang::expr::{Env, Scope, Vector};
use eddyline_lang::plan::Condition;
use eddyline_lang::plan::pattern::Pattern;
use eddyline_types::data::{Column, Frame, Rows, Stamp};
use eddyline_types::value::Value;
use smallvec::{SmallVec, smallvec};

use super::{Context, LimitExceeded};
use crate::aggregate::Args;
use crate::state::Keyed;

/// Tests a frame's rows for every role, a column at a time.
pub struct RoleFilter {
    filters: Vec<Option<Vector>>,
    /// For each row, the roles whose filters it passes, whichever stream it is of.
    pub passes: Vec<u64>,
    rows: Vec<u32>,
}

pub(crate) type EventKey = SmallVec<[Value; 2]>;

/// An event under one key, and the roles that it fits there.
pub(crate) type Arrival = (EventKey, u64);

impl RoleFilter {
    pub fn new(plan: &Pattern) -> RoleFilter {
        let filters = plan.roles.iter().map(|role| Condition::all(&role.filter).as_ref().map(Vector::new)).collect();
        RoleFilter { filters, passes: Vec::new(), rows: Vec::new() }
    }

    pub fn read(&mut self, input: &Frame<'_>, env: &Env<'_>) {
        self.passes.clear();
        self.passes.resize(input.len(), 0);
        for (role, filter) in self.filters.iter_mut().enumerate().filter(|_| !input.is_empty()) {
            match filter {
                None => self.passes.iter_mut().for_each(|roles| *roles |= 1 << role),
                Some(filter) => {
                    filter.select(input, env, &mut self.rows);
                    self.rows.iter().for_each(|&row| self.passes[row as usize] |= 1 << role);
                }
            }
        }
    }

    /// A row's keys, ascending. It has several if sources read its stream by different keys, and none if its key is null.
    #[inline]
    pub fn arrivals(&self, plan: &Pattern, input: &Frame<'_>, row: usize, arrivals: &mut Vec<Arrival>) {
        arrivals.clear();
        for stream in &plan.keyed_streams {
            if stream.present.is_some_and(|present| input.columns[present].truth(row).is_none()) {
                continue;
            }
            let mut key = SmallVec::new();
            stream.key.iter().for_each(|&column| key.push(input.columns[column].get(row)));
            match arrivals.binary_search_by(|(other, _)| other.cmp(&key)) {
                _ if key.iter().any(Value::is_null) => {}
                Ok(known) => arrivals[known].1 |= self.passes[row] & stream.roles,
                Err(place) => arrivals.insert(place, (key, self.passes[row] & stream.roles)),
            }
        }
    }
}

/// A candidate's row, or as much of it as is known.
pub(crate) struct Binding<'a> {
    plan: &'a Pattern,
    /// The kept values of the event that each source stands for. Empty where it has none.
    events: SmallVec<[&'a [Value]; 6]>,
    /// `_start`, `_time` and the summaries.
    totals: SmallVec<[Value; 4]>,
}

impl Scope for Binding<'_> {
    #[inline]
    fn get(&self, column: usize) -> Value {
        let value = match self.plan.fields.get(column) {
            Some(&(source, slot)) => self.events[source].get(slot),
            None => self.totals.get(column - self.plan.fields.len()),
        };
        value.cloned().unwrap_or_default()
    }
}

impl<'a> Binding<'a> {
    #[inline]
    pub fn new(plan: &'a Pattern) -> Binding<'a> {
        Binding { plan, events: smallvec![&[][..]; plan.labels.len()], totals: SmallVec::new() }
    }

    /// Makes a role's source stand for an event, and gives the one that it stood for.
    #[inline]
    pub fn bind(&mut self, role: usize, event: &'a [Value]) -> &'a [Value] {
        std::mem::replace(&mut self.events[self.plan.roles[role].source], event)
    }

    pub fn meets(&self, conditions: &[Condition], env: &Env<'_>) -> bool {
        conditions.iter().all(|condition| condition.test.holds(self, env))
    }

    /// Whether the conditions hold with another event in a role.
    pub fn meets_with(&mut self, role: usize, event: &'a [Value], conditions: &[Condition], env: &Env<'_>) -> bool {
        let before = self.bind(role, event);
        let meets = self.meets(conditions, env);
        self.bind(role, before);
        meets
    }

    /// Completes the row. `members` gives the role and the values of each, in arrival order.
    pub fn total<M>(&mut self, start: i64, now: i64, members: impl Fn() -> M, env: &Env<'_>)
    where
        M: Iterator<Item = (usize, &'a [Value])>,
    {
        self.totals.push(Value::Time(start));
        self.totals.push(Value::Time(now));
        for summary in &self.plan.summaries {
            let is_summed = |source: usize| summary.sources & 1 << source != 0;
            let others =
                self.events.iter().zip(0..).map(|(&event, source)| if is_summed(source) { &[] } else { event });
            let mut one = Binding { events: others.collect(), ..Binding::new(self.plan) };
            let (mut columns, mut len) = (vec![Column::default(); summary.args.len()], 0);
            for (role, event) in members().filter(|(role, _)| is_summed(self.plan.roles[*role].source)) {
                one.bind(role, event);
                columns.iter_mut().zip(&summary.args).for_each(|(column, arg)| column.push(arg.eval(&one, env)));
                one.bind(role, &[]);
                len += 1;
            }
            env.touch(len);
            let args = Args::new(&summary.accumulation, |arg| columns[arg].cells());
            crate::aggregate::scan(&args, 0..len, now, env, &mut |value| self.totals.push(value));
        }
    }

    #[inline]
    pub fn emit(&self, stamp: Stamp, out: &mut Rows) {
        out.push(stamp, (0..self.plan.fields.len() + self.totals.len()).map(|column| self.get(column)));
    }
}

/// The deadlines that an event with these roles starts: the ends of the scopes that a match may wait for.
pub(crate) fn deadlines(plan: &Pattern, time: i64, roles: u64) -> impl Iterator<Item = i64> {
    plan.paths.iter().flat_map(move |path| {
        // No candidate outlasts the outermost scope.
        let scopes = path.waits.iter().flatten().filter(|scope| scope.us <= plan.scope_us);
        scopes.filter(move |scope| roles & 1 << path.steps[scope.first] != 0).map(move |scope| time + scope.us)
    })
}

/// How many rows would come if the clock ran on without an event. `complete` is given a copy of a key's state at each of
/// the `deadlines` that the key waits for, in turn, as the end of a run.
pub(crate) fn count_pending<T: Clone>(
    plan: &Pattern,
    keys: &Keyed<T>,
    mut deadlines: Vec<(u32, Stamp)>,
    complete: impl Fn(&mut T, &Context<'_>, &mut Rows) -> Result<(), LimitExceeded>,
) -> u64 {
    let (limits, mut out, mut pending) = (Limits::default(), Rows::new(0), 0);
    deadlines.sort_unstable();
    deadlines.dedup();
    for of_key in deadlines.chunk_by(|a, b| a.0 == b.0) {
        let mut state = keys[of_key[0].0].clone();
        for &(_, until) in of_key {
            let env = Env::new(&plan.zone);
            let cx = Context { until, ended: false, last_us: 0, flush: false, limits: &limits, is_live: false, env };
            let outcome = complete(&mut state, &cx, &mut out);
            pending += out.len() as u64;
            out.clear();
            if outcome.is_err() {
                return pending;
            }
        }
    }
    pending
}
