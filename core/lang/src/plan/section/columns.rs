//! Adds columns to the rows of a section's outputs, for the group and the key that each row is of.
//!
//! They are added only after a query's last stage that holds anything of events, and after the columns that are there.
//! So no operator's state changes its layout, and no column changes its position.

use std::collections::{BTreeMap, BTreeSet};

use eddyline_types::names::Name;
use eddyline_types::sets::intern;

use crate::expr::Expr;
use crate::plan::key_flow::KeyAnalysis;
use crate::plan::{ColumnFill, Operation, Origin, Producer, Query, Select, Stage};

/// Gives the output column of each part of a query's own group.
pub(super) fn add_group(query: &mut Query) -> Vec<usize> {
    let ends_in_select = matches!(query.stages.last(), Some(Stage { operation: Operation::Select(_), .. }));
    let stage = query.stages.len() - usize::from(ends_in_select);
    query.grouping.parts.clone().into_iter().map(|part| carry(query, stage, part)).collect()
}

/// Gives the output column that has the key, for each query that writes an output or passes the key on to one.
pub(super) fn add_key(queries: &mut BTreeMap<usize, Query>, analysis: &KeyAnalysis<'_>) -> BTreeMap<usize, usize> {
    // The last stage whose input has the key, with the key as an expression of that input.
    let last_known = |position: usize| {
        let mut flows = analysis.flows[&position].iter().enumerate().rev();
        flows.find_map(|(stage, flow)| Some((stage, analysis.key_in(flow)?)))
    };
    let mut wanted: BTreeSet<usize> = queries.iter().filter(|(_, it)| it.layout.is_some()).map(|it| *it.0).collect();
    for (&position, query) in queries.iter().rev() {
        if wanted.contains(&position) && last_known(position).is_none() {
            for feed in &query.input.feeds.triggering {
                if let Producer::Query(upstream) = feed.producer {
                    wanted.insert(upstream);
                }
            }
        }
    }
    let mut columns = BTreeMap::new();
    for (&position, query) in queries.iter_mut().filter(|(position, _)| wanted.contains(position)) {
        let (stage, key) = last_known(position).unwrap_or_else(|| (0, read_key(query, analysis, &columns)));
        columns.insert(position, carry(query, stage, key));
    }
    columns
}

/// Makes a query without state take the key from its one stream. Gives the key as an expression of its input.
fn read_key(query: &mut Query, analysis: &KeyAnalysis<'_>, upstream: &BTreeMap<usize, usize>) -> Expr {
    let Some(Producer::Stream(stream)) = query.input.feeds.triggering.first().map(|feed| feed.producer) else {
        let fill = |producer| if let Producer::Query(query) = producer { upstream[&query] } else { 0 };
        return add_input(query, analysis, fill);
    };
    let mut key = analysis.key.clone().unwrap_or(Expr::NULL);
    let mut fields = BTreeMap::new();
    for variable in key.columns() {
        let field = analysis.variables.field(stream, variable);
        fields.insert(variable, field.map_or(Expr::NULL, |field| add_input(query, analysis, |_| field)));
    }
    key.substitute(&|variable| fields.get(&variable).cloned());
    key
}

/// Adds a column to a query's input. `from` gives the column of each producer that fills it.
fn add_input(query: &mut Query, analysis: &KeyAnalysis<'_>, from: impl Fn(Producer) -> usize) -> Expr {
    let source = (0..query.input.sources.len()).find(|&source| !analysis.plan.is_table(&query.input, source));
    let input = &mut query.input;
    input.columns.push((source.unwrap_or(0), Origin::Field(Name::plain("(key)"))));
    input.feeds.triggering.iter_mut().for_each(|feed| feed.columns.push(ColumnFill::Column(from(feed.producer))));
    input.feeds.initial.iter_mut().for_each(|feed| feed.columns.push(ColumnFill::Null));
    Expr::Column(input.columns.len() - 1)
}

/// Takes an expression of one stage's input to the query's output, and gives its column there. From that stage on, the
/// query may only select, open lists, and join with tables.
fn carry(query: &mut Query, stage: usize, mut expr: Expr) -> usize {
    let feed = query.input.feeds.triggering.first();
    let stream_source = feed.and_then(|feed| feed.columns.iter().position(|&fill| fill == ColumnFill::True));
    let stream_source = stream_source.map(|column| query.input.columns[column].0);
    for Stage { operation, width } in &mut query.stages[stage..] {
        match (operation, stream_source) {
            (Operation::Select(select), _) => {
                expr = Expr::Column(intern(&mut select.columns, expr));
                *width = select.columns.len();
            }
            (Operation::Unnest(unnest), _) => {
                expr.renumber(&|column| column + usize::from(column >= unnest.item));
                *width = expr.columns().last().map_or(0, |last| last + 1).max(*width);
            }
            (Operation::Join(join), Some(source)) => {
                for column in expr.columns() {
                    intern(&mut join.sides[source].columns, column);
                    join.width = join.width.max(column + 1);
                    *width = (*width).max(column + 1);
                }
            }
            _ => unreachable!("a stage with a key passes it on"),
        }
    }
    if let Expr::Column(column) = expr {
        return column;
    }
    let width = query.stages.last().map_or(0, |stage| stage.width);
    let select = Select { filter: Vec::new(), columns: (0..width).map(Expr::Column).chain([expr]).collect() };
    query.stages.push(Stage { operation: Operation::Select(select), width: width + 1 });
    width
}
