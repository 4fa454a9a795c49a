//! Decides where in each path each conjunct of `WHERE` is tested. The aim is to test it as early as possible.
//!
//! | The conjunct | Becomes |
//! |---|---|
//! | reads one event | part of the filter of that source's role, tested once when the event arrives |
//! | names a negated source and others | a condition of that negation |
//! | names a repeated source and others | a condition of that source's loops, and a check at each of its steps |
//! | reads an aggregate, `_start` or `_time` | a check on the whole candidate |
//! | anything else | a check, tested as soon as the steps that it reads are filled |
//!
//! This file also works out when the search for the best candidate may stop early ([`Path::pruning`]).

use eddyline_types::sets::{each_in, set_of};

use super::expand::Expansion;
use super::key::KeyPart;
use super::partial_path::PartialPath;
use crate::Diagnostic;
use crate::compile::Compiled;
use crate::compile::bind::{Binder, Var};
use crate::diagnostic::Span;
use crate::expr::Expr;
use crate::plan::Condition;
use crate::plan::pattern::{Check, Negation, Path, Role, Scope};

const MOST_ROLES: usize = 64;

pub(super) struct ConditionPlacer<'p, 'c, 'a> {
    pub binder: &'p mut Binder<'c, 'a>,
    pub expansion: &'p Expansion,
    pub key: &'p [KeyPart],
    /// Whether the search fills steps from the last to the first, as it does under `RECENT`.
    pub backward: bool,
    pub span: Span,
    pub roles: Vec<Role>,
}

impl ConditionPlacer<'_, '_, '_> {
    /// Rejects a conjunct that names a source outside the pattern, or two negated sources.
    pub fn check(&self, conjunct: &Condition) -> Compiled<()> {
        let named = self.binder.sources_in(&conjunct.test);
        let label = |set: u64| self.binder.sources[set.trailing_zeros() as usize].0.text();
        let (absent, negated) =
            (named & !(self.expansion.matched | self.expansion.negated), named & self.expansion.negated);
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
        Err(Diagnostic::error(conjunct.span, message).with_help(help))
    }

    /// Completes one path: places the conjuncts, and replaces its source numbers by roles.
    pub fn path(&mut self, partial: &PartialPath, conjuncts: &[Condition]) -> Compiled<Path> {
        let mut path = partial.path.clone();
        let mut filters = vec![Vec::new(); self.binder.sources.len()];
        for conjunct in conjuncts {
            self.binder.charge_nodes(1, conjunct.span)?;
            let named = self.binder.sources_in(&conjunct.test);
            // A conjunct is skipped if it names a branch of `|` that this path did not choose, and not the one it
            // chose.
            let is_skipped = |&(taken, other): &(u64, u64)| {
                named & other & !partial.matched_sources() != 0
                    && named & taken & !other & partial.matched_sources() == 0
            };
            if !partial.choices.iter().any(is_skipped) {
                self.place(conjunct, partial.matched_sources(), &mut path, &mut filters)?;
            }
        }
        self.mark_ready_steps(&mut path);
        let loops = path.loops.iter_mut().map(|open| &mut open.role);
        for role in
            path.steps.iter_mut().chain(loops).chain(path.negations.iter_mut().map(|negation| &mut negation.role))
        {
            *role = self.role(*role, &filters[*role])?;
        }
        self.plan_pruning(&partial.path, &mut path);
        Ok(path)
    }

    /// `in_path` is the set of sources that have a step or a loop in the path. `filters` has a list for each source.
    fn place(
        &mut self,
        conjunct: &Condition,
        in_path: u64,
        path: &mut Path,
        filters: &mut [Vec<Condition>],
    ) -> Compiled<()> {
        let named = self.binder.sources_in(&conjunct.test);
        let (negated, needs_whole_match) = (named & self.expansion.negated, self.needs_whole_match(&conjunct.test));
        let repeated =
            self.expansion.written.iter().rfind(|&&source| named & self.expansion.repeated & 1 << source != 0);
        // The subjects are the sources whose events the conjunct tests one at a time. With none, it is tested once for
        // each candidate.
        let subjects = match repeated {
            _ if negated != 0 => negated,
            _ if needs_whole_match => 0,
            Some(&source) => {
                let alternatives = self.expansion.alternatives.iter().filter(|&set| set & 1 << source != 0);
                named & alternatives.fold(1 << source, |all, set| all | set)
            }
            None if named & in_path == 0 => in_path,
            None if (named & in_path).count_ones() == 1 => named & in_path,
            None => 0,
        };
        if subjects == 0 {
            let keyed = each_in(named & set_of(path.steps.iter().copied())).next().unwrap_or(path.steps[0]);
            let condition = self.specialise(conjunct, keyed, !in_path, 1)?;
            path.checks.push(Check { condition, subject: None, ready: None });
        }
        for subject in each_in(subjects) {
            let absent = (!in_path | subjects) & !(1 << subject);
            let reads_one_event = !needs_whole_match && named & !absent & !(1 << subject) == 0;
            let copies = if reads_one_event { 1 } else { path.steps.len() + path.loops.len() + path.negations.len() };
            let condition = self.specialise(conjunct, subject, absent, copies)?;
            if reads_one_event {
                filters[subject].push(condition);
                continue;
            }
            let negations = path.negations.iter_mut().map(|negation| (negation.role, &mut negation.conditions));
            let lists = negations.chain(path.loops.iter_mut().map(|open| (open.role, &mut open.conditions)));
            lists.filter(|(source, _)| *source == subject).for_each(|(_, list)| list.push(condition.clone()));
            for step in (0..path.steps.len()).filter(|&step| path.steps[step] == subject) {
                path.checks.push(Check { condition: condition.clone(), subject: Some(step), ready: None });
            }
        }
        Ok(())
    }

    /// Whether an expression reads an aggregate, `_start` or `_time`, which only a complete candidate has.
    fn needs_whole_match(&self, expr: &Expr) -> bool {
        self.binder.uses(expr, |var| matches!(var, Var::Aggregate(_) | Var::Generated(_))).is_some()
    }

    /// Copies a conjunct, with null for the fields of the `absent` sources and with the key read from the source
    /// `keyed`. The caller will make `copies` of the result, which count against the size of the rules.
    fn specialise(&mut self, conjunct: &Condition, keyed: usize, absent: u64, copies: usize) -> Compiled<Condition> {
        let (mut condition, mut nodes) = (conjunct.clone(), 0);
        condition.test.substitute(&|var| match self.binder.vars[var].0 {
            Var::Key(part) => Some(self.key[part].exprs[keyed].expr.clone()),
            Var::Source(..) | Var::Prev(..) if self.binder.sources_in(&Expr::Column(var)) & absent != 0 => {
                Some(Expr::NULL)
            }
            _ => None,
        });
        condition.test.walk(&mut |_| nodes += 1);
        self.binder.charge_nodes(nodes * copies, conjunct.span).map(|()| condition)
    }

    /// The role of a source with this filter. Paths share a role where they can, so that its filter is tested once.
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
        let rank = self.expansion.written.iter().position(|&written| written == source).unwrap_or_default();
        self.roles.push(Role { source, rank, filter: filter.to_vec() });
        Ok(self.roles.len() - 1)
    }

    /// The steps of sources other than `subject` that these conditions read. Returns `None` if they also depend on a
    /// loop's events or on the whole candidate.
    fn reads(&self, path: &Path, conditions: &[Condition], subject: Option<usize>) -> Option<Vec<usize>> {
        let named = conditions.iter().fold(0, |set, condition| set | self.binder.sources_in(&condition.test));
        let named = named & !set_of(subject);
        let needs_members = conditions.iter().any(|condition| self.needs_whole_match(&condition.test))
            || path.loops.iter().any(|open| named & 1 << open.role != 0);
        let last_step = |source: usize| path.steps.iter().rposition(|&step| step == source);
        (!needs_members).then(|| each_in(named).filter_map(last_step).collect())
    }

    /// How many steps the search fills before this one.
    fn depth(&self, path: &Path, step: usize) -> usize {
        if self.backward { path.steps.len() - 1 - step } else { step }
    }

    /// Of these steps, the one that the search fills last. In a path that waits for no deadline, the final step is the
    /// event that has just arrived, so it is known from the start and does not count.
    fn last_chosen(&self, path: &Path, steps: Vec<usize>) -> Option<usize> {
        let chosen = steps.into_iter().filter(|&step| !path.waits.is_empty() || step + 1 < path.steps.len());
        chosen.max_by_key(|&step| self.depth(path, step))
    }

    /// Sets `ready` in each check and negation. It must run while the path still holds source numbers.
    fn mark_ready_steps(&self, path: &mut Path) {
        let ready = |path: &Path, steps: Vec<usize>| self.last_chosen(path, steps).unwrap_or(self.depth(path, 0));
        for position in 0..path.checks.len() {
            let Check { condition, subject, .. } = &path.checks[position];
            let reads = self.reads(path, std::slice::from_ref(condition), subject.map(|step| path.steps[step]));
            path.checks[position].ready = reads.map(|reads| ready(path, reads.into_iter().chain(*subject).collect()));
        }
        for position in 0..path.negations.len() {
            let negation = &path.negations[position];
            let from = negation.after.unwrap_or(0);
            let to = negation.before.unwrap_or(path.steps.len() - 1);
            // The steps between its bounds must be known too, because an event at a step does not block.
            let bounds = [from, to].into_iter().chain((to > from).then(|| to - 1));
            let bounds = bounds.chain(negation.since.map(|it| it.last)).chain(negation.until.map(|it| it.first));
            let reads =
                self.reads(path, &negation.conditions, Some(negation.role)).filter(|_| negation.behind.is_empty());
            path.negations[position].ready = reads.map(|reads| ready(path, reads.into_iter().chain(bounds).collect()));
        }
    }

    /// Fills in [`Path::pruning`]. Without loops, the first candidate that the search finds is the best. But a loop's
    /// events count in the comparison too. So a worse event at a step can still win if a loop then takes the better
    /// event, or takes different events than before. `by_source` is the same path with source numbers.
    fn plan_pruning(&self, by_source: &Path, path: &mut Path) {
        path.pruning = vec![Some(0); path.steps.len()];
        // In this case the first candidate found also has the latest deadlines, so no other candidate's loops can run
        // for longer.
        let is_latest_first = self.backward && has_latest_candidate(path);
        for (open, source) in path.loops.iter().zip(by_source.loops.iter().map(|open| open.role)) {
            let limiting_scopes =
                if open.within == path.closing_scopes() || is_latest_first { &[] } else { &open.within[..] };
            let reads = self.reads(by_source, &open.conditions, Some(source)).map(|reads| {
                self.last_chosen(
                    path,
                    reads.into_iter().chain(limiting_scopes.iter().map(|it: &Scope| it.first)).collect(),
                )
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

/// Whether any two candidates can be combined into a third by taking the later event at each step. If so, one candidate
/// is the latest at every step at once.
fn has_latest_candidate(path: &Path) -> bool {
    let is_plain = |negation: &Negation| {
        let spans_a_step = negation.after.map_or(0, |step| step + 1) < negation.before.unwrap_or(path.steps.len());
        negation.conditions.is_empty() && negation.behind.is_empty() && !spans_a_step
    };
    (path.waits.is_empty() || path.closing_scopes().len() == 1)
        && path.checks.is_empty()
        && path.negations.iter().all(is_plain)
        && path.loops.iter().all(|open| open.conditions.is_empty())
}
