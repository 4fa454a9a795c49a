//! An index over the sets of one path's steps, for the conditions that compare steps, such as `C.x > B.x + 200`.
//!
//! It is a segment tree over positions. Each node has the least and the greatest value of each
//! [term](crate::reactive::comparisons) among the events below it. The search uses it in three ways:
//!
//! - An event that no earlier events can precede under the conditions is left out when it is added.
//! - Before a search, the bounds of each step are cut down to the values that the other steps allow. If none are left,
//!   there is no candidate.
//! - A step moves to its next event that the conditions admit, past every block that they rule out.
//!
//! Adding or removing an event is O(log n). So is a move, if a single ordering comparison decides it. Otherwise a block
//! can be admitted though none of its events is, and a move can visit them all.
//!
//! A key gets an index only once a search without one has proved long. It is not saved, and is dropped when it is full.

use eddyline_lang::expr::{Bounds, Comparison, Expr};
use eddyline_lang::plan::pattern::{Check, Path, Pattern};
use smallvec::SmallVec;

use super::PathView;
use super::solver::{Goal, Solver};
use crate::operator::pattern::Binding;
use crate::reactive::comparisons::{ANY, Comparisons, tighten};
use crate::state::bytes;

/// The bounds of a block that has no event at the term's step.
const EMPTY: Bounds = (f64::INFINITY, f64::NEG_INFINITY);

/// By term.
pub(super) type TermBounds = SmallVec<[Bounds; 8]>;

/// The step whose event gives a column its value in a check. `None` if the check needs the whole candidate.
pub(super) fn step_of(plan: &Pattern, path: &Path, check: &Check, column: usize) -> Option<usize> {
    let &(source, _) = plan.fields.get(column).filter(|_| check.ready.is_some())?;
    let is_of_source = |&step: &usize| plan.roles[path.steps[step]].source == source;
    check.subject.filter(is_of_source).or_else(|| (0..path.steps.len()).rfind(is_of_source))
}

/// A path's checks, with its steps as the parties.
pub(super) fn comparisons(plan: &Pattern, path: &Path) -> Comparisons {
    let mut comparisons = Comparisons::default();
    for check in &path.checks {
        let (test, step) = (&check.condition.test, |column| step_of(plan, path, check, column));
        // Bounds seldom rule out an equality, and never one between texts.
        if test.columns().into_iter().all(|it| step(it).is_some()) && !is_plain_equality(test) {
            comparisons.add(test, &|column| step(column).unwrap_or_default());
        }
    }
    comparisons
}

fn is_plain_equality(test: &Expr) -> bool {
    let is_column = |operand: &Expr| matches!(operand, Expr::Column(_));
    matches!(test, Expr::Compare(Comparison::Equal, left, right) if is_column(left) && is_column(right))
}

#[derive(Clone)]
pub(super) struct StepIndex {
    /// The position of the first leaf, and the number of leaves, which is a power of two.
    start: u64,
    leaves: usize,
    /// The position of the first event that has not been added.
    end: u64,
    /// For each step that has terms: its first term, and the position before which its events have been removed.
    steps: Vec<(usize, usize, u64)>,
    /// By term, a tree. Node 1 is the root, and the children of node n are 2n and 2n + 1.
    trees: Vec<Vec<Bounds>>,
    /// By term, whether each of its values has been a point. Only then can its bounds be cut without losing a margin.
    is_exact: Vec<bool>,
}

impl StepIndex {
    /// An index without events, with room for those in the sets and at least half as many again.
    pub fn new(view: &PathView<'_>) -> StepIndex {
        let (comparisons, steps, end) = (&view.path_sets.comparisons, 0..view.path.steps.len(), view.buffer.end());
        let start = steps.clone().filter_map(|step| view.step(step).first()).min().unwrap_or(end);
        let leaves = ((end - start) as usize * 3 / 2 + 1).next_power_of_two();
        StepIndex {
            start,
            leaves,
            end: start,
            steps: steps.filter_map(|step| Some((step, comparisons.terms_of(step).next()?, start))).collect(),
            trees: vec![vec![EMPTY; 2 * leaves]; comparisons.terms.len()],
            is_exact: vec![true; comparisons.terms.len()],
        }
    }

    pub fn has_room_before(&self, end: u64) -> bool {
        end - self.start <= self.leaves as u64
    }

    pub fn bytes(&self) -> u64 {
        (self.trees.len() * 4 * self.leaves) as u64 * bytes::WORD
    }

    fn leaf(&self, position: u64) -> usize {
        self.leaves + (position - self.start) as usize
    }

    fn set(&mut self, term: usize, position: u64, mut bounds: Bounds) {
        let (mut node, tree) = (self.leaf(position), &mut self.trees[term]);
        while node > 0 && tree[node] != bounds {
            tree[node] = bounds;
            bounds = (bounds.0.min(tree[node ^ 1].0), bounds.1.max(tree[node ^ 1].1));
            node /= 2;
        }
    }

    /// Follows the removal of an event from a step's set.
    pub fn remove(&mut self, comparisons: &Comparisons, step: usize, position: u64) {
        if (self.start..self.end).contains(&position) {
            comparisons.terms_of(step).for_each(|term| self.set(term, position, EMPTY));
        }
    }

    /// Removes the events that have left the start of each set, and adds those that have come.
    pub fn update(&mut self, view: &PathView<'_>) {
        let (comparisons, env, end) = (&view.path_sets.comparisons, &view.cx.env, view.buffer.end());
        for place in 0..self.steps.len() {
            let (step, _, removed) = self.steps[place];
            self.steps[place].2 = view.step(step).first().unwrap_or(end).min(self.end);
            (removed..self.steps[place].2).for_each(|position| self.remove(comparisons, step, position));
        }
        let mut row = Binding::new(&view.layout.plan);
        for position in std::mem::replace(&mut self.end, end)..end {
            // Last step first, so that the event does not follow itself.
            for place in (0..self.steps.len()).rev() {
                let step = self.steps[place].0;
                if view.step(step).first_from(position) != Some(position) {
                    continue;
                }
                env.touch(1);
                row.bind(view.path.steps[step], view.buffer.values(position));
                let of_term = |(term, &(other, _)): (usize, &(usize, Expr))| match other.cmp(&step) {
                    std::cmp::Ordering::Less => self.trees[term][1],
                    std::cmp::Ordering::Equal => comparisons.bounds(term, &row, env),
                    std::cmp::Ordering::Greater => ANY,
                };
                let bounds: TermBounds = comparisons.terms.iter().enumerate().map(of_term).collect();
                if !bounds.contains(&EMPTY) && comparisons.admit(step, &|term| bounds[term]) {
                    for term in comparisons.terms_of(step) {
                        self.is_exact[term] &= bounds[term].0 >= bounds[term].1;
                        self.set(term, position, bounds[term]);
                    }
                }
            }
        }
    }

    /// The bounds within which each term lies in every candidate, or `None` if there can be no candidate.
    pub fn bounds(&self, view: &PathView<'_>, goal: Goal) -> Option<TermBounds> {
        let comparisons = &view.path_sets.comparisons;
        let is_newest = |step: usize| matches!(goal, Goal::Event) && step + 1 == view.path.steps.len();
        let node = |step: usize| if is_newest(step) { self.leaf(self.end - 1) } else { 1 };
        let mut all: TermBounds =
            comparisons.terms.iter().zip(&self.trees).map(|(it, tree)| tree[node(it.0)]).collect();
        if all.contains(&EMPTY) {
            return None;
        }
        // What the earlier steps require of the later ones was tested as each event was added. This is the converse.
        for &(step, ..) in self.steps.iter().rev() {
            for term in comparisons.terms_of(step) {
                let admits = |piece| comparisons.admit(step, &|other| if other == term { piece } else { all[other] });
                all[term] = match self.is_exact[term] && all[term].0 < all[term].1 {
                    true => tighten(all[term], admits, &view.cx.env)?,
                    false => Some(all[term]).filter(|&whole| admits(whole))?,
                };
            }
        }
        Some(all)
    }

    /// Moves a solution on to the nearest one whose events the conditions admit. Gives whether there is one.
    pub fn skip(&self, solver: &mut Solver<'_, '_>, all: &TermBounds) -> bool {
        let (comparisons, mut bounds) = (&solver.view.path_sets.comparisons, all.clone());
        for (term, (step, _)) in comparisons.terms.iter().enumerate().filter(|(_, it)| solver.fixed.contains(&it.0)) {
            bounds[term] = self.trees[term][self.leaf(solver.at[*step])];
        }
        loop {
            let mut moved = false;
            for &(step, term, _) in &self.steps {
                if solver.fixed.contains(&step) {
                    continue;
                }
                let admits = |node: usize| {
                    solver.view.cx.env.touch(1);
                    let of =
                        |it: usize| if comparisons.terms[it].0 == step { self.trees[it][node] } else { bounds[it] };
                    self.trees[term][node] != EMPTY && comparisons.admit(step, &of)
                };
                let to = self.find(solver.at[step], solver.forward, admits).and_then(|position| match solver.forward {
                    true => solver.not_before(step, position),
                    false => solver.before(step, position + 1),
                });
                let Some(has_moved) = to else { return false };
                moved |= has_moved;
            }
            if !moved || !solver.solve() {
                return !moved;
            }
        }
    }

    /// The nearest position, from this one on in either direction, whose leaf is admitted.
    fn find(&self, from: u64, forward: bool, admits: impl Fn(usize) -> bool) -> Option<u64> {
        let mut node = self.leaf(from);
        loop {
            if !admits(node) {
                // Climb while this is the child that comes last, and then go to the sibling.
                node >>= if forward { node.trailing_ones() } else { node.trailing_zeros() };
                node = Some(node).filter(|&node| node > 1)? ^ 1;
            } else if node < self.leaves {
                node = 2 * node + usize::from(!forward);
            } else {
                return Some(self.start + (node - self.leaves) as u64);
            }
        }
    }
}
