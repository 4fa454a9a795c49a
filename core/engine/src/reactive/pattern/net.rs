//! Which sets of positions a key needs for a pattern: one for each step of each path, and one for each class of events
//! that a loop takes or that gets in the way.

use eddyline_lang::plan::pattern::{Consumption, Negation, Path, Pattern, Selection};
use eddyline_types::sets::{distinct, intern, set_of};

pub(super) struct Net {
    pub plan: Pattern,
    /// By path.
    pub tracks: Vec<Track>,
    /// The steps' sets come first, and then one for each of these.
    pub classes: Vec<Class>,
    pub step_sets: usize,
    /// The roles that matter to a key that holds nothing.
    pub openers: u64,
    /// The lengths of the scopes that are waited for.
    pub waits_us: Vec<i64>,
    /// Whether an event that blocks from before a scope does so for good. A `RESET` at a deadline can forget it.
    pub lookbacks_last: bool,
}

/// The events that fit one of the roles `any`, if that is given, and none of `none`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Class {
    any: Option<u64>,
    none: u64,
    /// Whether `CONSUME` takes events out of it.
    pub is_consumed: bool,
}

impl Class {
    #[inline]
    pub fn has(&self, roles: u64) -> bool {
        self.any.is_none_or(|any| roles & any != 0) && roles & self.none == 0
    }
}

/// A path's sets.
pub(super) struct Track {
    /// The set of the first step. Those of the others follow it.
    pub steps: usize,
    pub loops: Vec<usize>,
    pub negations: Vec<Blockers>,
    /// Under `STRICT`, for the gap before each step and after the last: the events that its loops, if any, cannot take.
    pub intruders: Vec<Option<usize>>,
    /// By step: whether a spacing or a negation ends there, so that an event may have nothing to follow.
    pub is_fenced: Vec<bool>,
    /// By step: the waits that start there.
    pub starts: Vec<Vec<usize>>,
    pub always_waits: bool,
}

pub(super) struct Blockers {
    pub all: usize,
    /// Those that block whatever the members are.
    pub sure: Option<usize>,
}

impl Net {
    pub fn new(plan: &Pattern) -> Net {
        let paths = || plan.paths.iter();
        let lookbacks = paths().flat_map(|path| &path.negations).filter(|negation| negation.since.is_some());
        // No candidate outlasts the outermost scope.
        let waits_us = paths().flat_map(|path| path.waits.iter().flatten()).map(|scope| scope.us);
        let waits_us = distinct(waits_us.filter(|&us| us <= plan.scope_us));
        let mut net = Net {
            plan: plan.clone(),
            tracks: Vec::new(),
            classes: Vec::new(),
            step_sets: paths().map(|path| path.steps.len()).sum(),
            openers: set_of(paths().map(|path| path.steps[0]).chain(lookbacks.map(|negation| negation.role))),
            lookbacks_last: waits_us.is_empty() || plan.consumption != Consumption::Reset,
            waits_us,
        };
        let mut steps = 0;
        for path in paths() {
            let track = net.track(path, steps);
            net.tracks.push(track);
            steps += path.steps.len();
        }
        net
    }

    pub fn sets(&self) -> usize {
        self.step_sets + self.classes.len()
    }

    pub fn is_strict(&self) -> bool {
        self.plan.selection == Selection::Strict
    }

    fn set(&mut self, any: Option<u64>, none: u64, is_consumed: bool) -> usize {
        self.step_sets + intern(&mut self.classes, Class { any, none, is_consumed })
    }

    fn blockers(&mut self, path: &Path, negation: &Negation) -> Blockers {
        let inside =
            &path.steps[negation.after.map_or(0, |step| step + 1)..negation.before.unwrap_or(path.steps.len())];
        let (role, members) = (Some(1 << negation.role), set_of(inside.iter().copied()));
        let sure = negation.conditions.is_empty().then(|| self.set(role, members, false));
        Blockers { all: self.set(role, 0, false), sure }
    }

    fn track(&mut self, path: &Path, steps: usize) -> Track {
        let len = path.steps.len();
        let (mut is_fenced, mut starts) = (vec![false; len], vec![Vec::new(); len]);
        let negations =
            path.negations.iter().filter_map(|negation| negation.before.max(negation.since.map(|scope| scope.last)));
        path.spacings.iter().map(|it| it.from.max(it.to)).chain(negations).for_each(|step| is_fenced[step] = true);
        for scope in path.waits.iter().flatten() {
            starts[scope.first].extend(self.waits_us.iter().position(|&us| us == scope.us));
        }
        let gaps = if self.is_strict() { 0..len + 1 } else { 0..0 };
        Track {
            steps,
            loops: path.loops.iter().map(|open| self.set(Some(1 << open.role), 0, true)).collect(),
            negations: path.negations.iter().map(|negation| self.blockers(path, negation)).collect(),
            intruders: gaps
                .map(|gap| path.looped(gap))
                .map(|roles| (roles != 0).then(|| self.set(None, roles, false)))
                .collect(),
            is_fenced,
            starts,
            always_waits: path.always_waits(),
        }
    }
}
