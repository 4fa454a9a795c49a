//! The state of a section's engine as bytes. It is much smaller than a checkpoint, since it has no rules, no tables and
//! no names of columns, and so only the same section can read it.

use eddyline_lang::plan::{Operation, Plan, Query, Side};
use eddyline_types::data::Stamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Error;
use crate::engine::Progress;
use crate::engine::checkpoint::{restore_position, save_position};
use crate::engine::graph_state::{QueryStates, holder};
use crate::snapshot::{self, Column, HeldRows, Layout, State, Step};

/// What an engine of a section knew of some or all of its keys at one time. The default has no state, and a clock that
/// has not started.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SavedState {
    position: Option<(i64, Step)>,
    ticks_from_us: Option<i64>,
    events: u64,
    /// A hash of the section's layouts, and then [`QueryStates`]. Empty if no operator knows anything.
    bytes: Vec<u8>,
}

impl SavedState {
    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        const FIELDS: usize = 64;
        FIELDS + self.bytes.len()
    }

    /// The engine's [clock](crate::Engine::clock) at the time.
    pub fn clock(&self) -> Option<i64> {
        self.position.map(|(time, _)| time)
    }

    /// Whether no operator knows anything.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The state of an engine that has had no event, and has been advanced to a time.
    pub fn empty_at(clock: Option<i64>) -> SavedState {
        SavedState { position: clock.map(|time| save_position(Stamp::deadline(time))), ..SavedState::default() }
    }

    /// The state of an engine whose ticks start at a time, or at its first event if that is older. Its clock has not
    /// started, so it still takes events of any time.
    pub fn ticking_from(time_us: i64) -> SavedState {
        SavedState { ticks_from_us: Some(time_us), ..SavedState::default() }
    }

    /// The time that [`SavedState::ticking_from`] was given, until the clock starts.
    pub fn ticks_from_us(&self) -> Option<i64> {
        self.ticks_from_us
    }

    pub(super) fn progress(&self) -> Progress {
        let position = self.position.map(|position| restore_position(position, self.events));
        Progress { position, ticks_from_us: self.ticks_from_us, events: self.events, ..Progress::default() }
    }
}

impl std::fmt::Debug for SavedState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SavedState").field("clock", &self.clock()).field("bytes", &self.bytes()).finish()
    }
}

/// Writes and reads the states of one section.
///
/// A query that knows nothing has an empty list of states, and a join or a subquery that holds no event has no sides.
pub(super) struct StateFormat {
    /// By query and operator.
    operators: Vec<Vec<OperatorFormat>>,
    hash: [u8; 8],
    /// Whether a join or a subquery holds events, which belong to no key.
    pub holds_rows: bool,
}

struct OperatorFormat {
    layout: Layout,
    /// For a join or a subquery, whether each side holds events, and not the rows of a table.
    sides: Vec<bool>,
    /// Whether it comes before a pattern over several streams. The rows of the other streams then form a group
    /// whose first part is null. No result depends on it, and every engine has it, so it is not saved.
    has_idle_group: bool,
}

impl OperatorFormat {
    fn of_query(plan: &Plan, query: &Query) -> Vec<OperatorFormat> {
        let operations = query.stages.iter().map(|stage| &stage.operation);
        let operations = operations.filter(|it| it.has_state());
        let is_over_streams =
            |it: &Operation| matches!(it, Operation::Pattern(it) if it.keyed_streams[0].present.is_some());
        let pattern = operations.clone().position(is_over_streams).unwrap_or(0);
        let subqueries = query.subqueries.iter().map(|store| (vec![!plan.is_table(&store.input, 0)], false));
        let stages = operations.enumerate().map(|(position, operation)| {
            let sides = if let Operation::Join(join) = operation { &join.sides[..] } else { &[] };
            let holds_events =
                |(source, side): (usize, &Side)| side.retention.is_some() && !plan.is_table(&query.input, source);
            (sides.iter().enumerate().map(holds_events).collect(), position < pattern)
        });
        let layouts = Layout::of_query(query).into_iter().zip(subqueries.chain(stages));
        layouts.map(|(layout, (sides, has_idle_group))| OperatorFormat { layout, sides, has_idle_group }).collect()
    }

    fn is_of_tables(&self) -> bool {
        !self.sides.is_empty() && !self.sides.contains(&true)
    }

    /// Drops what is not saved.
    fn trim(&self, state: &mut State) {
        match state {
            State::Rows(sides) => {
                for (side, _) in sides.iter_mut().zip(&self.sides).filter(|(_, holds_events)| !**holds_events) {
                    let (columns, newer) =
                        (vec![Column::default(); side.columns.len()], vec![Vec::new(); side.newer.len()]);
                    *side = HeldRows { times: Vec::new(), columns, newer };
                }
                if sides.iter().all(|side| side.times.is_empty()) {
                    sides.clear();
                }
            }
            State::Prev(groups) if self.has_idle_group => groups.retain(|(key, _)| !key[0].is_null()),
            State::Output(groups) if self.has_idle_group => groups.retain(|(key, _)| !key[0].is_null()),
            _ => {}
        }
    }

    fn fits(&self, state: &mut State, now: i64) -> bool {
        match state {
            State::Rows(sides) if sides.is_empty() => !self.sides.is_empty(),
            _ => !self.is_of_tables() && state.is_well_formed(&self.layout, now),
        }
    }
}

impl StateFormat {
    pub fn of(plan: &Plan) -> StateFormat {
        let operators: Vec<_> = plan.queries.iter().map(|query| OperatorFormat::of_query(plan, query)).collect();
        let layouts = |query: &Vec<OperatorFormat>| {
            Vec::from_iter(query.iter().map(|it| (!it.is_of_tables()).then(|| it.layout.clone())))
        };
        let layouts: Vec<_> = operators.iter().map(layouts).collect();
        StateFormat {
            hash: xxh3_64(&encoded(&layouts, Vec::new())).to_le_bytes(),
            holds_rows: operators.iter().flatten().any(|operator| operator.sides.contains(&true)),
            operators,
        }
    }

    pub fn write(&self, mut states: QueryStates, progress: &Progress) -> SavedState {
        for (states, formats) in states.iter_mut().zip(&self.operators) {
            states.iter_mut().zip(formats).for_each(|(state, format)| format.trim(state));
        }
        let mut bytes = Vec::new();
        if !states.iter().flatten().all(State::is_empty) {
            bytes = encoded(&states, self.hash.to_vec());
            bytes.shrink_to_fit();
        }
        let Progress { position, ticks_from_us, events, .. } = *progress;
        SavedState { position: position.map(save_position), ticks_from_us, events, bytes }
    }

    pub fn read(&self, saved: &SavedState) -> Result<QueryStates, Error> {
        saved
            .clock()
            .into_iter()
            .chain(saved.ticks_from_us)
            .try_for_each(Error::check_time)
            .map_err(|_| Error::damaged())?;
        if saved.events > u64::MAX / 2 {
            return Err(Error::damaged());
        }
        if saved.is_empty() {
            return Ok(vec![Vec::new(); self.operators.len()]);
        }
        let body = saved.bytes.strip_prefix(&self.hash);
        let body = body.ok_or_else(|| Error::State("it is of other queries, or is laid out in another way".into()))?;
        let mut states: QueryStates = snapshot::decode(body).ok_or_else(Error::damaged)?;
        let now = saved.progress().now().time;
        let fit = |(states, formats): (&mut Vec<State>, &Vec<OperatorFormat>)| {
            (states.is_empty() || states.len() == formats.len())
                && states.iter_mut().zip(formats).all(|(state, format)| format.fits(state, now))
        };
        let is_whole = states.len() == self.operators.len() && states.iter_mut().zip(&self.operators).all(fit);
        let has_window = |query: usize| {
            let (holder, layout) =
                (holder(&states, query), |it: usize| self.operators[it].first().map(|it| &it.layout));
            holder == query
                || (matches!(states.get(holder).and_then(|it| it.first()), Some(State::Window(_)))
                    && layout(holder) == layout(query))
        };
        if is_whole && (0..states.len()).all(has_window) { Ok(states) } else { Err(Error::damaged()) }
    }
}

fn encoded(data: &impl Serialize, head: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(data, head).expect("state is plain data of known length")
}
