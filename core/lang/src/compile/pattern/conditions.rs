//! Gives each `AND`-part of `WHERE` its place in each path: as a filter on one event, or with a loop, a guard or a check.

use eddyline_types::sets::{each_in, set_of};

use super::key::KeyPart;
use super::partial_path::PartialPath;
use super::shape::Shape;
use crate::Diagnostic;
use crate::compile::Compiled;
use crate::compile::bind::{Binder, Var};
use crate::diagnostic::Span;
use crate::expr::Expr;
use crate::plan::Condition;
use crate::plan::pattern::{Check, Negation, Path, Role, Scope};

const MOST_ROLES: usize = 64;

pub(super) struct Placer<'p, 'c, 'a> {
    pub binder: &'p mut Binder<'c, 'a>,
    pub shape: &'p Shape,
    pub key: &'p [KeyPart],
    /// Whether the search chooses steps from the last to the first.
    pub backward: bool,
    pub span: Span,
    pub roles: Vec<Role>,
}

impl Placer<'_, '_, '_> {
    /// Refuses a part that has no meaning in any path.
    pub fn check(&self, part: &Condition) -> Compiled<()> {
        let named = self.binder.sources_in(&part.test);
        let label = |set: u64| self.binder.sources[set.trailing_zeros() as usize].0.text();
        let (absent, negated) = (named & !(self.shape.taken | self.shape.negated), named & self.shape.negated);
        let (message, help) = match () {
            () if absent != 0 => (format!("`{}` is not in the pattern", label(absent)), "add it, or leave this out"),
            () if negated.count_ones() > 1 => (
                format!(
                    "this names both `{}` and `{}`, which are negated",
                    label(negated),
                    label(negated & (negated - 1))
                ),
                "say which events of each block in a condition of its own, and join them with `AND`",
            ),
            () => return Ok(()),
        };
        Err(Diagnostic::error(part.span, message).with_help(help))
    }

    pub fn path(&mut self, strand: &PartialPath, parts: &[Condition]) -> Compiled<Path> {
        let mut path = strand.path.clone();
        let mut filters = vec![Vec::new(); self.binder.sources.len()];
        for part in parts {
            self.binder.spend(1, part.span)?;
            let named = self.binder.sources_in(&part.test);
            let is_skipped = |&(taken, other): &(u64, u64)| {
                named & other & !strand.bound() != 0 && named & taken & !other & strand.bound() == 0
            };
            if !strand.choices.iter().any(is_skipped) {
                self.place(part, strand.bound(), &mut path, &mut filters)?;
            }
        }
        self.schedule(&mut path);
        let loops = path.loops.iter_mut().map(|open| &mut open.role);
        for role in path.steps.iter_mut().chain(loops).chain(path.negations.iter_mut().map(|guard| &mut guard.role)) {
            *role = self.role(*role, &filters[*role])?;
        }
        self.find_rivals(&strand.path, &mut path);
        Ok(path)
    }

    fn place(&mut self, part: &Condition, bound: u64, path: &mut Path, filters: &mut [Vec<Condition>]) -> Compiled<()> {
        let named = self.binder.sources_in(&part.test);
        let (negated, is_total) = (named & self.shape.negated, self.is_total(&part.test));
        let repeated = self.shape.written.iter().rfind(|&&source| named & self.shape.repeated & 1 << source != 0);
        // The sources whose events the part is asked of, one at a time.
        let subjects = match repeated {
            _ if negated != 0 => negated,
            _ if is_total => 0,
            Some(&source) => {
                let alternatives = self.shape.alternatives.iter().filter(|&set| set & 1 << source != 0);
                named & alternatives.fold(1 << source, |all, set| all | set)
            }
            None if named & bound == 0 => bound,
            None if (named & bound).count_ones() == 1 => named & bound,
            None => 0,
        };
        if subjects == 0 {
            let keyed = each_in(named & set_of(path.steps.iter().copied())).next().unwrap_or(path.steps[0]);
            let condition = self.specialise(part, keyed, !bound, 1)?;
            path.checks.push(Check { condition, subject: None, ready: None });
        }
        for subject in each_in(subjects) {
            let unbound = (!bound | subjects) & !(1 << subject);
            let is_alone = !is_total && named & !unbound & !(1 << subject) == 0;
            let copies = if is_alone { 1 } else { path.steps.len() + path.loops.len() + path.negations.len() };
            let condition = self.specialise(part, subject, unbound, copies)?;
            if is_alone {
                filters[subject].push(condition);
                continue;
            }
            let negations = path.negations.iter_mut().map(|guard| (guard.role, &mut guard.conditions));
            let lists = negations.chain(path.loops.iter_mut().map(|open| (open.role, &mut open.conditions)));
            lists.filter(|(source, _)| *source == subject).for_each(|(_, list)| list.push(condition.clone()));
            for step in (0..path.steps.len()).filter(|&step| path.steps[step] == subject) {
                path.checks.push(Check { condition: condition.clone(), subject: Some(step), ready: None });
            }
        }
        Ok(())
    }

    /// Whether an expression reads what only a finished candidate has.
    fn is_total(&self, expr: &Expr) -> bool {
        self.binder.uses(expr, |var| matches!(var, Var::Reading(_) | Var::Made(_))).is_some()
    }

    /// The part with null for the fields of the `unbound` sources, and the key as the source `keyed` has it.
    fn specialise(&mut self, part: &Condition, keyed: usize, unbound: u64, copies: usize) -> Compiled<Condition> {
        let (mut condition, mut nodes) = (part.clone(), 0);
        condition.test.substitute(&|var| match self.binder.vars[var].0 {
            Var::Key(part) => Some(self.key[part].exprs[keyed].expr.clone()),
            Var::Source(..) | Var::Prev(..) if self.binder.sources_in(&Expr::Column(var)) & unbound != 0 => {
                Some(Expr::NULL)
            }
            _ => None,
        });
        condition.test.walk(&mut |_| nodes += 1);
        self.binder.spend(nodes * copies, part.span).map(|()| condition)
    }

    fn role(&mut self, source: usize, filter: &[Condition]) -> Compiled<usize> {
        let has_same_tests = |role: &Role| role.filter.iter().map(|it| &it.test).eq(filter.iter().map(|it| &it.test));
        if let Some(known) = self.roles.iter().position(|role| role.source == source && has_same_tests(role)) {
            return Ok(known);
        }
        if self.roles.len() == MOST_ROLES {
            let message =
                format!("with their conditions, this pattern tells more than {MOST_ROLES} kinds of event apart");
            return Err(Diagnostic::error(self.span, message).with_help("filter some in queries of their own"));
        }
        let rank = self.shape.written.iter().position(|&written| written == source).unwrap_or_default();
        self.roles.push(Role { source, rank, filter: filter.to_vec() });
        Ok(self.roles.len() - 1)
    }

    /// The steps that conditions on an event of `subject` read beside it, or `None` if steps alone do not decide them.
    fn reads(&self, path: &Path, conditions: &[Condition], subject: Option<usize>) -> Option<Vec<usize>> {
        let named = conditions.iter().fold(0, |set, condition| set | self.binder.sources_in(&condition.test));
        let named = named & !set_of(subject);
        let is_late = conditions.iter().any(|condition| self.is_total(&condition.test))
            || path.loops.iter().any(|open| named & 1 << open.role != 0);
        let last_step = |source: usize| path.steps.iter().rposition(|&step| step == source);
        (!is_late).then(|| each_in(named).filter_map(last_step).collect())
    }

    /// How many steps the search chooses before this one.
    fn depth(&self, path: &Path, step: usize) -> usize {
        if self.backward { path.steps.len() - 1 - step } else { step }
    }

    /// Of these steps, the one that the search chooses last. None if all are known from the start.
    fn last_chosen(&self, path: &Path, steps: Vec<usize>) -> Option<usize> {
        let chosen = steps.into_iter().filter(|&step| !path.waits.is_empty() || step + 1 < path.steps.len());
        chosen.max_by_key(|&step| self.depth(path, step))
    }

    /// Says of each check and guard how early it can be tested. The path still names sources.
    fn schedule(&self, path: &mut Path) {
        let ready = |path: &Path, steps: Vec<usize>| self.last_chosen(path, steps).unwrap_or(self.depth(path, 0));
        for position in 0..path.checks.len() {
            let Check { condition, subject, .. } = &path.checks[position];
            let reads = self.reads(path, std::slice::from_ref(condition), subject.map(|step| path.steps[step]));
            path.checks[position].ready = reads.map(|reads| ready(path, reads.into_iter().chain(*subject).collect()));
        }
        for position in 0..path.negations.len() {
            let guard = &path.negations[position];
            let from = guard.after.unwrap_or(0);
            let to = guard.before.unwrap_or(path.steps.len() - 1);
            // It reads the steps in between too, since they do not block.
            let bounds = [from, to].into_iter().chain((to > from).then(|| to - 1));
            let bounds = bounds.chain(guard.since.map(|it| it.last)).chain(guard.until.map(|it| it.first));
            let reads = self.reads(path, &guard.conditions, Some(guard.role)).filter(|_| guard.behind.is_empty());
            path.negations[position].ready = reads.map(|reads| ready(path, reads.into_iter().chain(bounds).collect()));
        }
    }

    /// A worse event at a step can win only if a loop then takes the better one, or takes other events than before.
    fn find_rivals(&self, by_source: &Path, path: &mut Path) {
        path.pruning = vec![Some(0); path.steps.len()];
        // The first candidate found then has the latest deadlines too, so they cut no other's loops less short.
        let is_latest_first = self.backward && has_latest_candidate(path);
        for (open, source) in path.loops.iter().zip(by_source.loops.iter().map(|open| open.role)) {
            let clips = if open.within == path.closing_scopes() || is_latest_first { &[] } else { &open.within[..] };
            let reads = self.reads(by_source, &open.conditions, Some(source)).map(|reads| {
                self.last_chosen(path, reads.into_iter().chain(clips.iter().map(|it: &Scope| it.first)).collect())
            });
            for step in 0..path.steps.len() {
                let gap = step + usize::from(self.backward);
                let has_begun =
                    if self.backward { open.before.is_none_or(|end| step < end) } else { open.after < step };
                let is_decided =
                    |last: Option<usize>| last.is_none_or(|it| self.depth(path, it) < self.depth(path, step));
                path.pruning[step] = match path.pruning[step] {
                    _ if has_begun && !reads.is_some_and(is_decided) => None,
                    Some(roles) if open.leads_to(gap) => Some(roles | 1 << open.role),
                    unchanged => unchanged,
                };
            }
        }
    }
}

/// Whether the later event of two candidates at each step always makes a candidate too.
fn has_latest_candidate(path: &Path) -> bool {
    let is_plain = |guard: &Negation| {
        let spans_a_step = guard.after.map_or(0, |step| step + 1) < guard.before.unwrap_or(path.steps.len());
        guard.conditions.is_empty() && guard.behind.is_empty() && !spans_a_step
    };
    (path.waits.is_empty() || path.closing_scopes().len() == 1)
        && path.checks.is_empty()
        && path.negations.iter().all(is_plain)
        && path.loops.iter().all(|open| open.conditions.is_empty())
}
