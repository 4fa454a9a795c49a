//! Which queries share a window: those that read one stream and differ, up to and with the window, only in the literal
//! of one equality. Each different literal has a *tag*, a number that keeps its rows apart in the shared window.
//!
//! Sharing is no part of saved state. It is arranged afresh whenever an engine is built, restored or given new rules.

use std::collections::BTreeMap;

use eddyline_lang::expr::Expr;
use eddyline_lang::plan::{self, Condition, Operation, Plan, Query, QueryInput};
use eddyline_types::sets::intern;

use super::equality::{Equality, Literals};

/// Fewer queries gain little, and are better served by counts of their own.
const LEAST_QUERIES: usize = 4;

/// How many of the latest shapes a query is compared with, so that arranging is linear in the number of queries.
const SHAPES_COMPARED: usize = 256;

/// A query's place in a shared window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SharedWindowSlot {
    pub window: usize,
    /// It is 0 for all the queries of a window that has no equality.
    pub tag: u32,
}

/// A query that shares a window.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub query: usize,
    pub equality: Option<Equality<'a>>,
    pub tag: u32,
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

/// The query's window, if at most a `Select` comes before it, and how many stages there are up to and with it.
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

/// The members of each window that is worth sharing, in the order that they run.
///
/// Queries with one tag hold the same rows, so they must also start with the same. `origin` says where a query's window
/// gets its state from, or `None` if it starts empty.
pub(super) fn arrange(plan: &Plan, origin: impl Fn(usize) -> Option<usize>) -> Vec<Vec<Member<'_>>> {
    let is_read = plan.read_queries();
    let mut shapes: Vec<(Shape, Vec<_>)> = Vec::new();
    for (position, (query, equality)) in plan.queries.iter().zip(Equality::choose(&plan.queries)).enumerate() {
        let equality = equality.filter(|it| it.is_fixed);
        let Some(shape) = Shape::of(query, equality) else { continue };
        // At the end of the input, a reader waits for the open batches of its own source, and not for those of others.
        let holds_readers_up = is_read[position] && shape.window.keep.closes_by_time();
        if holds_readers_up || !query.input.feeds.initial.is_empty() {
            continue;
        }
        match shapes.iter_mut().rev().take(SHAPES_COMPARED).find(|(known, _)| *known == shape) {
            Some((_, queries)) => queries.push((position, equality)),
            None => shapes.push((shape, vec![(position, equality)])),
        }
    }
    let windows = shapes.iter().flat_map(|(_, queries)| windows_of_one_shape(queries, &origin));
    windows.filter(|members| members.len() >= LEAST_QUERIES).collect()
}

/// Of the queries with one literal, those with the first origin go to the first window, and so on.
fn windows_of_one_shape<'a>(
    queries: &[(usize, Option<Equality<'a>>)],
    origin: &impl Fn(usize) -> Option<usize>,
) -> Vec<Vec<Member<'a>>> {
    let mut windows: Vec<(Literals, Vec<Member<'a>>)> = Vec::new();
    let mut origins = BTreeMap::<_, Vec<Option<usize>>>::new();
    for &(query, equality) in queries {
        let window = intern(origins.entry(equality.map(|it| it.value)).or_default(), origin(query));
        if window == windows.len() {
            windows.push((Literals::new(false), Vec::new()));
        }
        let (literals, members) = &mut windows[window];
        let tag = equality.map_or(0, |it| literals.add(it.value, literals.len() as u32));
        members.push(Member { query, equality, tag });
    }
    windows.into_iter().map(|(_, members)| members).collect()
}
