//! Which queries share a window: those that read one stream and differ, up to and with the window, only in the literal
//! of one equality. Each different literal is a tag of the shared window.
//!
//! A slot is part of a query's state. It is saved, and a query keeps it when the rules around it change.

use eddyline_lang::expr::Expr;
use eddyline_lang::plan::{self, Condition, Operation, Plan, Query, QueryInput};
use serde::{Deserialize, Serialize};

use super::equality::{Equality, Wanted};

/// Fewer queries gain little, and are better served by counts of their own.
const LEAST_QUERIES: usize = 4;

/// How many of the latest shapes a query is compared with, so that sharing is linear in the number of queries.
const SHAPES_COMPARED: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct SharedWindowSlot {
    pub window: u32,
    /// The place of the equality among the query's conditions, and the tag of its literal.
    pub tag: Option<(u16, u16)>,
}

/// All that the queries of one window have in common.
#[derive(PartialEq)]
pub(super) struct Shape {
    pub input: QueryInput,
    /// The column of the equality, and whether it is compared as a number.
    pub subject: Option<(usize, bool)>,
    /// Without the equality.
    pub select: plan::Select,
    /// Without its screen.
    pub window: plan::Window,
}

/// The query's window, if at most a `Select` comes before it, and how many steps there are up to and with it.
pub(super) fn front_window(query: &Query) -> Option<(&plan::Window, usize)> {
    let position = usize::from(matches!(query.stages[0].operation, Operation::Select(_)));
    let Operation::Window(window) = &query.stages.get(position)?.operation else { return None };
    Some((window, position + 1))
}

impl Shape {
    pub fn of(query: &Query, equality: Option<Equality<'_>>) -> Option<Shape> {
        let (window, _) = front_window(query).filter(|_| query.subqueries.is_empty() && query.debug_info.is_none())?;
        let select = match &query.stages[0].operation {
            Operation::Select(select) => {
                let is_kept = |(at, _): &(usize, &Condition)| equality.is_none_or(|it| it.condition != *at);
                // Equal conditions stand at different places in the text, so their spans are left out.
                let without_span =
                    |(_, it): (usize, &Condition)| Condition { test: it.test.clone(), span: Default::default() };
                let filter = select.filter.iter().enumerate().filter(is_kept).map(without_span).collect();
                plan::Select { filter, columns: select.columns.clone() }
            }
            _ => {
                plan::Select { filter: Vec::new(), columns: (0..query.input.columns.len()).map(Expr::Column).collect() }
            }
        };
        let (subject, window) =
            (equality.map(|it| (it.column, it.numeric)), plan::Window { screen: None, ..window.clone() });
        Some(Shape { input: query.input.structure(), subject, select, window })
    }
}

/// Seats those of the queries that `is_free` picks, at windows numbered from `first`.
pub(super) fn arrange(plan: &Plan, is_free: impl Fn(usize) -> bool, first: u32) -> Vec<Option<SharedWindowSlot>> {
    let is_read = plan.read_queries();
    let mut shapes: Vec<(Shape, Vec<_>)> = Vec::new();
    for (position, (query, equality)) in plan.queries.iter().zip(Equality::choose(&plan.queries)).enumerate() {
        let equality = equality.filter(|it| it.is_fixed && u16::try_from(it.condition).is_ok());
        let Some(shape) = Shape::of(query, equality) else { continue };
        // At the end of the input, each reader would search the window for its source's open batches at every step.
        let holds_readers_up = is_read[position] && shape.window.keep.closes_by_time();
        if !is_free(position) || holds_readers_up || !query.input.feeds.initial.is_empty() {
            continue;
        }
        match shapes.iter_mut().rev().take(SHAPES_COMPARED).find(|(known, _)| *known == shape) {
            Some((_, members)) => members.push((position, equality)),
            None => shapes.push((shape, vec![(position, equality)])),
        }
    }
    let mut slots = vec![None; plan.queries.len()];
    for (window, (_, members)) in (first..).zip(shapes.iter().filter(|(_, members)| members.len() >= LEAST_QUERIES)) {
        let (mut wanted, mut tags) = (Wanted::new(false), 0);
        for &(position, equality) in members {
            let tag = equality.map(|it| (it.condition as u16, wanted.add(it.value, tags) as u16));
            tags = tags.max(tag.map_or(0, |(_, tag)| u32::from(tag) + 1));
            slots[position] = Some(SharedWindowSlot { window, tag });
        }
    }
    slots
}
