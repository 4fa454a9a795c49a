//! Works out which sets of positions a pattern needs, and where each is in a buffer's list of sets.
//!
//! There is one set for each step of each path. There is also one for each *class* of events that the search must find
//! without a scan: those that a loop can take, those that a negation forbids, and those that interrupt a `STRICT`
//! match. Paths share the set of a class that they have in common.
//!
//! The layout is computed once, and is the same for every key. Each set costs a key a few words even while it is empty.

use eddyline_lang::plan::pattern::{Check, Consumption, Negation, Path, Pattern, Selection};
use eddyline_types::sets::{distinct, intern, set_of};

use super::step_index;
use crate::reactive::comparisons::Comparisons;

/// The terms that all the paths' indexes may have together. Each costs about 64 bytes for every event that is held.
const MOST_TERMS: usize = 256;

pub(super) struct SetLayout {
    pub plan: Pattern,
    /// By path.
    pub paths: Vec<PathSets>,
    /// A buffer has the steps' sets first, and then one set for each of these.
    pub classes: Vec<Class>,
    /// How many steps the paths have together.
    pub step_sets: usize,
    /// The roles that matter to a key that holds nothing: those of first steps, and of negations that look back before
    /// them.
    pub opening_roles: u64,
    /// The different lengths of the waits. Each has a queue of deadlines.
    pub waits_us: Vec<i64>,
    /// Whether a candidate that a leading negation blocks will stay blocked. It may not if a match at a deadline can
    /// `RESET` the key, which removes the blocking event.
    pub lookbacks_are_final: bool,
    /// Whether a search may go through many solutions, because conditions can reject them or the policy wants them all.
    pub may_backtrack: bool,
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

/// Where one path's sets are in [`EventBuffer::sets`](super::EventBuffer::sets), and what its steps start and end.
pub(super) struct PathSets {
    /// The set of the first step. Those of the others follow it.
    pub first_step: usize,
    /// By loop, the set of the events that fit its role.
    pub loops: Vec<usize>,
    pub negations: Vec<Blockers>,
    /// Under `STRICT`, for the gap before each step and after the last: the set of the events that its loops cannot
    /// take. `None` if the gap has no loop, so that any event interrupts it. Empty under other policies.
    pub interruptions: Vec<Option<usize>>,
    /// By step: whether a spacing or a negation ends there. If none does, an event can follow any event of the step
    /// before.
    pub is_constrained: Vec<bool>,
    /// By step: the waits that start there, as indexes into [`SetLayout::waits_us`].
    pub starts_waits: Vec<Vec<usize>>,
    pub always_waits: bool,
    /// The checks that an index can serve. It has no terms if there are none.
    pub comparisons: Comparisons,
    /// Each check that reads one step beside the last, with that step.
    pub checks_with_last: Vec<(usize, usize)>,
}

/// The sets of the events that can block a candidate through one negation.
pub(super) struct Blockers {
    /// Those that fit the negation's role.
    pub all: usize,
    /// Those that block whichever events the candidate has. `None` if the negation has conditions that read those
    /// events.
    pub unconditional: Option<usize>,
}

impl SetLayout {
    pub fn new(plan: &Pattern) -> SetLayout {
        let paths = || plan.paths.iter();
        let lookbacks = paths().flat_map(|path| &path.negations).filter(|negation| negation.since.is_some());
        // No candidate outlasts the outermost scope.
        let waits_us = paths().flat_map(|path| path.waits.iter().flatten()).map(|scope| scope.us);
        let waits_us = distinct(waits_us.filter(|&us| us <= plan.scope_us));
        let has_conditions = |path: &Path| {
            let loops = path.loops.iter().map(|open| &open.conditions);
            !path.checks.is_empty()
                || loops.chain(path.negations.iter().map(|it| &it.conditions)).any(|it| !it.is_empty())
        };
        let mut layout = SetLayout {
            may_backtrack: plan.selection == Selection::Unrestricted || paths().any(has_conditions),
            plan: plan.clone(),
            paths: Vec::new(),
            classes: Vec::new(),
            step_sets: paths().map(|path| path.steps.len()).sum(),
            opening_roles: set_of(paths().map(|path| path.steps[0]).chain(lookbacks.map(|negation| negation.role))),
            lookbacks_are_final: waits_us.is_empty() || plan.consumption != Consumption::Reset,
            waits_us,
        };
        let (mut steps, mut terms) = (0, 0);
        for path in paths() {
            let mut path_sets = layout.add_path(path, steps);
            terms += path_sets.comparisons.terms.len();
            if terms > MOST_TERMS {
                path_sets.comparisons = Comparisons::default();
            }
            layout.paths.push(path_sets);
            steps += path.steps.len();
        }
        layout
    }

    pub fn sets(&self) -> usize {
        self.step_sets + self.classes.len()
    }

    pub fn is_strict(&self) -> bool {
        self.plan.selection == Selection::Strict
    }

    /// The set of a class, which is added if it is new.
    fn class_set(&mut self, any: Option<u64>, none: u64, is_consumed: bool) -> usize {
        self.step_sets + intern(&mut self.classes, Class { any, none, is_consumed })
    }

    fn blockers(&mut self, path: &Path, negation: &Negation) -> Blockers {
        let inside =
            &path.steps[negation.after.map_or(0, |step| step + 1)..negation.before.unwrap_or(path.steps.len())];
        let (role, members) = (Some(1 << negation.role), set_of(inside.iter().copied()));
        // An event at one of a candidate's own steps never blocks it. So an event that also fits a step within the
        // negation's bounds blocks only some candidates.
        let unconditional = negation.conditions.is_empty().then(|| self.class_set(role, members, false));
        Blockers { all: self.class_set(role, 0, false), unconditional }
    }

    fn add_path(&mut self, path: &Path, first_step: usize) -> PathSets {
        let len = path.steps.len();
        let (mut is_constrained, mut starts_waits) = (vec![false; len], vec![Vec::new(); len]);
        let negations =
            path.negations.iter().filter_map(|negation| negation.before.max(negation.since.map(|scope| scope.last)));
        path.spacings.iter().map(|it| it.from.max(it.to)).chain(negations).for_each(|step| is_constrained[step] = true);
        for scope in path.waits.iter().flatten() {
            starts_waits[scope.first].extend(self.waits_us.iter().position(|&us| us == scope.us));
        }
        let gaps = if self.is_strict() { 0..len + 1 } else { 0..0 };
        let only_step = |check: &Check| {
            let columns = check.condition.test.columns().into_iter();
            let steps = columns.map(|column| step_index::step_of(&self.plan, path, check, column));
            if let [step] = distinct(steps.filter(|&step| step != Some(len - 1)))[..] { step } else { None }
        };
        PathSets {
            first_step,
            comparisons: step_index::comparisons(&self.plan, path),
            checks_with_last: (0..).zip(&path.checks).filter_map(|(it, check)| Some((it, only_step(check)?))).collect(),
            loops: path.loops.iter().map(|open| self.class_set(Some(1 << open.role), 0, true)).collect(),
            negations: path.negations.iter().map(|negation| self.blockers(path, negation)).collect(),
            interruptions: gaps
                .map(|gap| path.looped(gap))
                .map(|roles| (roles != 0).then(|| self.class_set(None, roles, false)))
                .collect(),
            is_constrained,
            starts_waits,
            always_waits: path.always_waits(),
        }
    }
}
