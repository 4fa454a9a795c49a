//! The labels that threads have given to their rows, as a tree in which threads share what they have in common.
//!
//! A node is a run of rows with one label, so a thread that stays in `B+` adds nothing. Only a match reads the tree.

use eddyline_lang::plan::recognize::Label;

/// A node's index. A thread that has taken no row has [`Run::NONE`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Run(u32);

impl Run {
    pub const NONE: Run = Run(u32::MAX);
}

#[derive(Clone, Copy)]
struct Node {
    /// The position of the run's first row. It lasts until its child's begins.
    first: u64,
    parent: Run,
    label: Label,
}

#[derive(Default)]
pub(super) struct History {
    /// Each comes after its parent.
    nodes: Vec<Node>,
    /// How many nodes were in use at the last collection.
    live: usize,
}

impl History {
    #[inline]
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Forgets the nodes that were added after there were so many.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.nodes.truncate(len);
        self.live = self.live.min(len);
    }

    /// The run of a thread once it has taken the row at `position`.
    #[inline(always)]
    pub fn extend(&mut self, run: Run, label: Label, position: u64) -> Run {
        if self.nodes.get(run.0 as usize).is_some_and(|node| node.label == label) {
            return run;
        }
        self.nodes.push(Node { first: position, parent: run, label });
        Run(self.nodes.len() as u32 - 1)
    }

    /// Writes out the label of each row of a match.
    #[inline]
    pub fn labels(&self, mut run: Run, start: u64, end: u64, labels: &mut Vec<Label>) {
        labels.clear();
        while let Some(node) = self.nodes.get(run.0 as usize) {
            labels.resize((end - node.first) as usize, node.label);
            run = node.parent;
        }
        debug_assert_eq!(labels.len() as u64, end - start);
        labels.reverse();
    }

    /// Whether it has doubled since the last collection, so that another costs constant time for each node.
    #[inline]
    pub fn wants_collection(&self) -> bool {
        const SMALL: usize = 64;
        self.nodes.len() > 2 * self.live + SMALL
    }

    /// Drops the nodes that none of the `roots` leads back to, and renumbers the roots.
    pub fn collect(&mut self, mut roots: Vec<&mut Run>) {
        let mut is_used = vec![false; self.nodes.len()];
        for root in &roots {
            let mut run = **root;
            while let Some(is_used @ false) = is_used.get_mut(run.0 as usize) {
                (*is_used, run) = (true, self.nodes[run.0 as usize].parent);
            }
        }
        let (mut moved, mut kept) = (Vec::new(), Vec::new());
        let new = |moved: &[Run], old: Run| moved.get(old.0 as usize).copied().unwrap_or(Run::NONE);
        for (node, is_used) in self.nodes.iter().zip(is_used) {
            moved.push(Run(kept.len() as u32));
            kept.extend(is_used.then(|| Node { parent: new(&moved, node.parent), ..*node }));
        }
        roots.iter_mut().for_each(|root| **root = new(&moved, **root));
        (self.live, self.nodes) = (kept.len(), kept);
    }
}
