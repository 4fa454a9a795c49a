//! Whether a plan can be partitioned by key: whether several engines, each of which takes some of the values of one
//! field, together give the rows of one engine that takes them all.
//!
//! Two things must hold. Every stage that has state must keep it by that field. And the engines' rows must merge back
//! into one order. The rows caused by an event all come from one engine, so they merge by stamp. The rows caused by the
//! clock come from all engines at once, so they must be sorted by the field and still have it as a column.
//!
//! The analysis tries each input field in turn, and follows it through every query's stages. For example, `SELECT
//! sensor, avg(temp) FROM reading KEEP 1 HOUR GROUP BY sensor` splits by `sensor`. Without its `GROUP BY`, it does not
//! split.

use eddyline_types::names::Name;

use super::pattern::Pattern;
use super::{ColumnFill, Keep, Operation, Origin, OutputRule, Plan, Producer, Query, StreamKind, hidden};
use crate::expr::Expr;

pub struct Splitting {
    /// The field to split by, or `None` if no query has state.
    pub name: Option<Name>,
    /// For each stream, the field's position. The events of a stream without it can go to any engine.
    pub fields: Vec<Option<usize>>,
    /// For each query that writes an output, the column by which its clock-driven rows merge, if it gives any.
    pub orders: Vec<Option<usize>>,
    /// For each stage of each query, which part of its key is the field, if it has a key.
    pub key_parts: Vec<Vec<Option<usize>>>,
}

/// What is known of the rows between two stages.
#[derive(Clone, Default)]
struct KeyFlow {
    /// For each column, whether it holds the value of the field.
    is_key: Vec<bool>,
    /// Whether rows can come at a deadline, and whether they can come after an instant's events. Both kinds are
    /// sorted by the key.
    at_deadlines: bool,
    at_instant_ends: bool,
}

impl Plan {
    pub fn splitting(&self) -> Option<Splitting> {
        let inputs = self.streams.iter().filter(|stream| stream.kind == StreamKind::Input);
        let names = inputs.flat_map(|stream| &stream.fields).map(|field| &field.name);
        let names = names.filter(|name| !hidden::ALL.contains(&name.text.as_str())).map(Some);
        // A named window remembers its rows in one order across all keys, for queries that are added later.
        let may_split = !self.lockstep && self.named_windows.is_empty() && self.ticks.is_empty();
        [None].into_iter().chain(names).filter(|_| may_split).find_map(|name| self.split_by(name))
    }

    fn split_by(&self, name: Option<&Name>) -> Option<Splitting> {
        let position = |fields: &[super::Field]| fields.iter().position(|it| name.is_some_and(|name| it.name == *name));
        let fields: Vec<_> =
            self.streams.iter().map(|it| position(&it.fields).filter(|_| it.kind == StreamKind::Input)).collect();
        let (mut flows, mut orders, mut key_parts) = (Vec::new(), Vec::new(), Vec::new());
        for query in &self.queries {
            let start = self.input(query, &fields, &flows)?;
            let mut parts = Vec::new();
            let flow = query.stages.iter().try_fold(start, |flow, stage| {
                parts.push(flow.key_part(&stage.operation));
                let mut flow = self.stage(query, &stage.operation, flow)?;
                flow.is_key.resize(stage.width, false);
                Some(flow)
            })?;
            if query.layout.is_some() {
                orders.push(if flow.is_clock_driven() {
                    Some(flow.is_key.iter().position(|&is_key| is_key)?)
                } else {
                    None
                });
            }
            flows.push(flow);
            key_parts.push(parts);
        }
        Some(Splitting { name: name.cloned(), fields, orders, key_parts })
    }

    fn input(&self, query: &Query, fields: &[Option<usize>], flows: &[KeyFlow]) -> Option<KeyFlow> {
        let (input, feeds) = (&query.input, &query.input.feeds.triggering);
        let mut flow = KeyFlow { is_key: vec![true; input.columns.len()], ..KeyFlow::default() };
        for feed in feeds {
            let (stream, upstream) = match feed.producer {
                Producer::Stream(stream) => (stream, None),
                Producer::Query(upstream) => (self.queries[upstream].target, Some(flows.get(upstream)?)),
            };
            if let Some(upstream) = upstream.filter(|upstream| upstream.is_clock_driven()) {
                // Clock-driven rows of several producers are sorted by producer first, not by key. And a row's
                // identity includes its position among the rows of its stamp, which differs between engines.
                if feeds.len() > 1 || input.columns.iter().any(|(_, origin)| *origin == Origin::Stamp) {
                    return None;
                }
                (flow.at_deadlines, flow.at_instant_ends) = (upstream.at_deadlines, upstream.at_instant_ends);
            }
            let has_key = |column: usize| upstream.map_or(fields[stream] == Some(column), |it| it.is_key[column]);
            for ((is_key, take), (source, _)) in flow.is_key.iter_mut().zip(&feed.columns).zip(&input.columns) {
                let is_this_stream = input.sources[*source] == self.streams[stream].name;
                *is_key &= !is_this_stream || matches!(*take, ColumnFill::Column(column) if has_key(column));
            }
        }
        for (is_key, (source, _)) in flow.is_key.iter_mut().zip(&input.columns) {
            *is_key &= !self.is_table(query, *source);
        }
        Some(flow)
    }

    fn is_table(&self, query: &Query, source: usize) -> bool {
        self.stream(&query.input.sources[source], StreamKind::Table).is_some()
    }

    /// Follows the key through one stage, or returns `None` if the stage cannot be split. Columns that the stage
    /// appends are left out of `is_key`.
    fn stage(&self, query: &Query, operation: &Operation, flow: KeyFlow) -> Option<KeyFlow> {
        let has_key = |key: &[usize]| key.iter().any(|&column| flow.is_key[column]);
        let starts_with_key = |key: &[usize]| key.first().is_some_and(|&column| flow.is_key[column]);
        let (at_deadlines, at_instant_ends) = (flow.at_deadlines, flow.at_instant_ends);
        match operation {
            Operation::Select(select) => {
                let is_copy = |expr: &Expr| matches!(expr, Expr::Column(column) if flow.is_key[*column]);
                // A pattern's key is compiled to a `coalesce` of each source's key.
                let is_key = |expr: &Expr| match expr {
                    Expr::Call(function, args) if function.name == "coalesce" => args.iter().all(is_copy),
                    other => is_copy(other),
                };
                Some(KeyFlow { is_key: select.columns.iter().map(is_key).collect(), ..flow })
            }
            Operation::Unnest(_) => Some(flow),
            // It compares the rows of different keys.
            Operation::Order(_) => None,
            Operation::Prev(prev) => has_key(&prev.group).then_some(flow),
            Operation::Window(window) => {
                let is_key = window.carried.iter().map(|&column| flow.is_key[column]).collect();
                let sorts_by_key = starts_with_key(&window.group);
                match &window.keep {
                    Keep::Sliding(retention) => {
                        let column = window.group[flow.key_part(operation)?];
                        let splits = retention.caps.iter().all(|cap| cap.key.contains(&column));
                        let is_ordered = !window.reports_losses || (sorts_by_key && !at_instant_ends);
                        let at_instant_ends = at_instant_ends || window.reports_losses;
                        (splits && is_ordered).then_some(KeyFlow { is_key, at_deadlines, at_instant_ends })
                    }
                    // Partial batches go out once all before them have closed, and that moment differs between engines.
                    Keep::Rows(_) => (sorts_by_key && !flow.is_clock_driven()).then_some(KeyFlow {
                        is_key,
                        at_deadlines,
                        at_instant_ends: true,
                    }),
                    _ => sorts_by_key.then_some(KeyFlow { is_key, at_deadlines: true, at_instant_ends: false }),
                }
            }
            // Every engine has the whole of each table.
            Operation::Join(join) => {
                let mut streams = join.sides.iter().enumerate().filter(|(source, _)| !self.is_table(query, *source));
                matches!((streams.next(), streams.next()), (Some((_, side)), None) if side.retention.is_none())
                    .then_some(flow)
            }
            Operation::Pattern(pattern) => flow.key_part(operation).and_then(|part| flow.through(pattern, part)),
            Operation::Alert(alert) => {
                let holds = alert.has_deadlines();
                let splits =
                    if holds || alert.clock.is_some() { starts_with_key(&alert.group) } else { has_key(&alert.group) };
                let is_ordered = !holds || !at_deadlines || alert.follows_batches;
                let (at_deadlines, at_instant_ends) = (at_deadlines || holds, at_instant_ends || alert.clock.is_some());
                let mut is_key = flow.is_key;
                is_key.truncate(alert.clock.as_ref().map_or(usize::MAX, |clock| clock.width));
                (splits && is_ordered).then_some(KeyFlow { is_key, at_deadlines, at_instant_ends })
            }
            Operation::Output(output) => match output.rule {
                OutputRule::Debounce(_) => starts_with_key(&output.group).then_some(KeyFlow {
                    at_deadlines: true,
                    at_instant_ends: false,
                    ..flow
                }),
                OutputRule::AlertCoolDown(_) => {
                    starts_with_key(&output.group).then_some(KeyFlow { at_deadlines: true, ..flow })
                }
                _ => has_key(&output.group).then_some(flow),
            },
        }
    }
}

impl KeyFlow {
    fn is_clock_driven(&self) -> bool {
        self.at_deadlines || self.at_instant_ends
    }

    /// The first part of an operation's key that holds the value of the field.
    fn key_part(&self, operation: &Operation) -> Option<usize> {
        let group = match operation {
            Operation::Select(_) | Operation::Join(_) | Operation::Unnest(_) | Operation::Order(_) => return None,
            Operation::Pattern(pattern) => {
                let streams = &pattern.keyed_streams;
                let is_key = |&part: &usize| streams.iter().all(|stream| self.is_key[stream.key[part]]);
                return (0..streams.first()?.key.len()).find(is_key);
            }
            Operation::Prev(prev) => &prev.group,
            Operation::Window(window) => &window.group,
            Operation::Alert(alert) => &alert.group,
            Operation::Output(output) => &output.group,
        };
        group.iter().position(|&column| self.is_key[column])
    }

    /// `part` is the part of the pattern's key that holds the field.
    fn through(self, pattern: &Pattern, part: usize) -> Option<KeyFlow> {
        let waits = pattern.paths.iter().any(|path| !path.waits.is_empty());
        let is_key = |&(source, slot): &(usize, usize)| {
            let has_source = |steps: &[usize]| steps.iter().any(|&role| pattern.roles[role].source == source);
            self.is_key[pattern.kept[slot]] && pattern.paths.iter().all(|path| has_source(&path.steps))
        };
        let is_key = pattern.fields.iter().map(is_key).collect();
        (!waits || (part == 0 && !self.at_deadlines)).then_some(KeyFlow {
            is_key,
            at_deadlines: self.at_deadlines || waits,
            at_instant_ends: self.at_instant_ends,
        })
    }
}
