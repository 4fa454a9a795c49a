//! Whether a plan splits by key: whether engines that each take some of one field's values give, together, the rows of
//! one engine that takes them all.
//!
//! They do if every step that has state keeps it by that field, and if their rows can be put back in order. The rows of
//! one event all come from one engine. Those of the clock come from all, so they must be in the order of the field.

use eddyline_types::names::Name;

use super::pattern::Pattern;
use super::{ColumnFill, Keep, Operation, Origin, OutputRule, Plan, Producer, Query, StreamKind, hidden};
use crate::expr::Expr;

pub struct Splitting {
    /// The field, unless no query has state.
    pub name: Option<Name>,
    /// By stream, the field's position. The events of a stream without it can go anywhere.
    pub fields: Vec<Option<usize>>,
    /// For each query that writes an output, the column that orders the rows of the clock, if it gives any.
    pub orders: Vec<Option<usize>>,
}

/// What is known of the rows between two steps.
#[derive(Clone, Default)]
struct Flow {
    /// By column, whether it has the field's value.
    is_key: Vec<bool>,
    /// Whether there can be rows at a deadline, and rows at the end of an instant. Either are in the order of the key.
    at_deadlines: bool,
    at_ends: bool,
}

impl Plan {
    pub fn splitting(&self) -> Option<Splitting> {
        let inputs = self.streams.iter().filter(|stream| stream.kind == StreamKind::Input);
        let names = inputs.flat_map(|stream| &stream.fields).map(|field| &field.name);
        let names = names.filter(|name| !hidden::ALL.contains(&name.text.as_str())).map(Some);
        [None].into_iter().chain(names).filter(|_| !self.lockstep).find_map(|name| self.split_by(name))
    }

    fn split_by(&self, name: Option<&Name>) -> Option<Splitting> {
        let position = |fields: &[super::Field]| fields.iter().position(|it| name.is_some_and(|name| it.name == *name));
        let fields: Vec<_> =
            self.streams.iter().map(|it| position(&it.fields).filter(|_| it.kind == StreamKind::Input)).collect();
        let (mut flows, mut orders) = (Vec::new(), Vec::new());
        for query in &self.queries {
            let start = self.input(query, &fields, &flows)?;
            let flow = query.stages.iter().try_fold(start, |flow, stage| {
                let mut flow = self.step(query, &stage.operation, flow)?;
                flow.is_key.resize(stage.width, false);
                Some(flow)
            })?;
            if query.layout.is_some() {
                orders.push(if flow.is_timed() { Some(flow.is_key.iter().position(|&is_key| is_key)?) } else { None });
            }
            flows.push(flow);
        }
        Some(Splitting { name: name.cloned(), fields, orders })
    }

    fn input(&self, query: &Query, fields: &[Option<usize>], flows: &[Flow]) -> Option<Flow> {
        let (input, feeds) = (&query.input, &query.input.feeds.triggering);
        let mut flow = Flow { is_key: vec![true; input.columns.len()], ..Flow::default() };
        for feed in feeds {
            let (stream, upstream) = match feed.producer {
                Producer::Stream(stream) => (stream, None),
                Producer::Query(upstream) => (self.queries[upstream].target, Some(flows.get(upstream)?)),
            };
            if let Some(upstream) = upstream.filter(|upstream| upstream.is_timed()) {
                // Rows of several producers go by producer, and an identity counts all the rows of a step.
                if feeds.len() > 1 || input.columns.iter().any(|(_, origin)| *origin == Origin::Stamp) {
                    return None;
                }
                (flow.at_deadlines, flow.at_ends) = (upstream.at_deadlines, upstream.at_ends);
            }
            let has_key = |column: usize| upstream.map_or(fields[stream] == Some(column), |it| it.is_key[column]);
            for ((is_key, take), (source, _)) in flow.is_key.iter_mut().zip(&feed.columns).zip(&input.columns) {
                let is_its = input.sources[*source] == self.streams[stream].name;
                *is_key &= !is_its || matches!(*take, ColumnFill::Column(column) if has_key(column));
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

    /// Columns that a step adds at the end are left out of `is_key`.
    fn step(&self, query: &Query, step: &Operation, flow: Flow) -> Option<Flow> {
        let has_key = |key: &[usize]| key.iter().any(|&column| flow.is_key[column]);
        let led_by_key = |key: &[usize]| key.first().is_some_and(|&column| flow.is_key[column]);
        let (at_deadlines, at_ends) = (flow.at_deadlines, flow.at_ends);
        match step {
            Operation::Select(select) => {
                let is_copy = |expr: &Expr| matches!(expr, Expr::Column(column) if flow.is_key[*column]);
                // A pattern gives its key as the first that its sources have.
                let is_key = |expr: &Expr| match expr {
                    Expr::Call(function, args) if function.name == "coalesce" => args.iter().all(is_copy),
                    other => is_copy(other),
                };
                Some(Flow { is_key: select.columns.iter().map(is_key).collect(), ..flow })
            }
            Operation::Prev(prev) => has_key(&prev.group).then_some(flow),
            Operation::Window(window) => {
                let is_key = window.carried.iter().map(|&column| flow.is_key[column]).collect();
                let is_led = led_by_key(&window.group);
                match &window.keep {
                    Keep::Sliding(retention) => {
                        let splits = has_key(&window.group) && retention.caps.iter().all(|cap| has_key(&cap.key));
                        let is_ordered = !window.reports_losses || (is_led && !at_ends);
                        let at_ends = at_ends || window.reports_losses;
                        (splits && is_ordered).then_some(Flow { is_key, at_deadlines, at_ends })
                    }
                    // Partial batches go out once all before them have closed, and that moment differs between engines.
                    Keep::Rows(_) => {
                        (is_led && !flow.is_timed()).then_some(Flow { is_key, at_deadlines, at_ends: true })
                    }
                    _ => is_led.then_some(Flow { is_key, at_deadlines: true, at_ends: false }),
                }
            }
            // Every engine has the whole of each table.
            Operation::Join(join) => {
                let mut streams = join.sides.iter().enumerate().filter(|(source, _)| !self.is_table(query, *source));
                matches!((streams.next(), streams.next()), (Some((_, side)), None) if side.retention.is_none())
                    .then_some(flow)
            }
            Operation::Pattern(pattern) => flow.through(pattern),
            Operation::Alert(alert) => {
                let holds = alert.raise.duration_us != 0 || alert.clear.duration_us != 0;
                let splits =
                    if holds || alert.clock.is_some() { led_by_key(&alert.group) } else { has_key(&alert.group) };
                let is_ordered = !holds || !at_deadlines || alert.follows_batches;
                let (at_deadlines, at_ends) = (at_deadlines || holds, at_ends || alert.clock.is_some());
                let mut is_key = flow.is_key;
                is_key.truncate(alert.clock.as_ref().map_or(usize::MAX, |clock| clock.width));
                (splits && is_ordered).then_some(Flow { is_key, at_deadlines, at_ends })
            }
            Operation::Output(output) => match output.rule {
                OutputRule::Debounce(_) => {
                    led_by_key(&output.group).then_some(Flow { at_deadlines: true, at_ends: false, ..flow })
                }
                OutputRule::AlertCoolDown(_) => {
                    led_by_key(&output.group).then_some(Flow { at_deadlines: true, ..flow })
                }
                _ => has_key(&output.group).then_some(flow),
            },
        }
    }
}

impl Flow {
    fn is_timed(&self) -> bool {
        self.at_deadlines || self.at_ends
    }

    fn through(self, pattern: &Pattern) -> Option<Flow> {
        let parts = pattern.keyed_streams.first()?.key.len();
        let part = (0..parts).find(|&part| pattern.keyed_streams.iter().all(|lane| self.is_key[lane.key[part]]))?;
        let waits = pattern.paths.iter().any(|path| !path.waits.is_empty());
        let is_key = |&(source, slot): &(usize, usize)| {
            let has_source = |steps: &[usize]| steps.iter().any(|&role| pattern.roles[role].source == source);
            self.is_key[pattern.kept[slot]] && pattern.paths.iter().all(|path| has_source(&path.steps))
        };
        let is_key = pattern.fields.iter().map(is_key).collect();
        (!waits || (part == 0 && !self.at_deadlines)).then_some(Flow {
            is_key,
            at_deadlines: self.at_deadlines || waits,
            at_ends: self.at_ends,
        })
    }
}
