//! A checkpoint: a magic word, the format's version, the state in postcard's encoding, and an XXH3 checksum of all that.
//!
//! It holds the rules as text, which restoring compiles again, which queries share a window, and each operator's state in
//! the order of the plan. Postcard names nothing, so the order of the fields and variants of every type that is saved,
//! here and in the operators, is part of the format.

use eddyline_lang::plan::Plan;
use eddyline_lang::{Options, Rules};
use eddyline_types::data::Column;
use eddyline_types::version::CHECKPOINT;
use eddyline_types::{Batch, Text};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::graph::Graph;
use super::node::Counts;
use super::sharing::SharedWindowSlot;
use super::{Engine, Progress, migration};
use crate::operator::Stateful;
use crate::state::encode;
use crate::{Error, Strategy};

const MAGIC: &[u8; 8] = b"EDDYLINE";

#[derive(Serialize, Deserialize)]
pub(super) struct Saved {
    text: String,
    options: Options,
    pub strategy: Strategy,
    /// Of each query, and then of each named window.
    pub outlines: Vec<u64>,
    pub progress: Progress,
    failure: Option<Failure>,
    overflows: u64,
    tables: Vec<Table>,
    pub slots: Vec<Option<SharedWindowSlot>>,
    pub shared: Vec<Vec<u8>>,
    pub queries: Vec<(Counts, Vec<Vec<u8>>)>,
    pub named_windows: Vec<Vec<u8>>,
}

/// What stopped the engine. It and [`Table`] stand in for public types, which are thus free to grow.
#[derive(Serialize, Deserialize)]
enum Failure {
    Limit { query: String, limit: String, value: u64, advice: String },
    Other(String),
}

#[derive(Serialize, Deserialize)]
struct Table {
    name: String,
    times: Vec<i64>,
    runs: Vec<(u32, u32)>,
    streams: Vec<Text>,
    names: Vec<Text>,
    columns: Vec<Column>,
}

impl Engine {
    /// The rules and all their state, for [`Engine::restore`] on any runtime, in this release or a later one.
    pub fn save(&self) -> Vec<u8> {
        let graph = &self.graph;
        let saved = Saved {
            text: graph.rules.text().into(),
            options: graph.rules.options().clone(),
            strategy: graph.strategy,
            outlines: outlines(graph.rules.plan()).map(|(_, outline)| outline).collect(),
            progress: self.progress.clone(),
            failure: self.progress.failure.clone().map(Failure::of),
            overflows: graph.router.overflows,
            tables: self.tables.iter().map(|(name, rows)| Table::of(name, rows)).collect(),
            slots: graph.slots.clone(),
            shared: graph.shared.iter().map(|shared| shared.window.save()).collect(),
            queries: graph
                .nodes
                .iter()
                .map(|node| (node.counts, node.states().map(Stateful::save).collect()))
                .collect(),
            named_windows: graph.named_windows.iter().map(|memory| memory.store.save()).collect(),
        };
        seal(&saved)
    }

    /// An engine that goes on exactly as the saved one would have.
    ///
    /// A checkpoint that is damaged, or from a newer release, is refused. The checksum guards against accidents only, so
    /// restore only what you saved.
    ///
    /// ```
    /// # mod eddyline_core { pub use {eddyline_engine::*, eddyline_lang::*, eddyline_types::*}; }
    /// use eddyline_core::{Engine, Rules, Strategy};
    /// use serde_json::json;
    ///
    /// let mut engine = Engine::new(&Rules::compile("SELECT sum(x) AS total FROM r;")?, Strategy::Reactive);
    /// engine.push_event("r", 1, &json!({ "x": 2 }))?;
    ///
    /// let mut restored = Engine::restore(&engine.save())?;
    /// let output = restored.push_event("r", 2, &json!({ "x": 3 }))?;
    /// assert_eq!(output.rows().next().map(|row| row.get("total")), Some(5.0.into()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn restore(saved: &[u8]) -> Result<Engine, Error> {
        let (version, state) = unseal(saved)?;
        let Ok((mut saved, [])) = postcard::take_from_bytes::<Saved>(state) else { return Err(damaged()) };
        let rules = Rules::compile_with(&saved.text, &saved.options)?;
        if version == 1 {
            migration::from_version_1(&mut saved, rules.plan())?;
        }
        check_outlines(rules.plan(), &saved.outlines)?;
        let mut graph = Graph::with_slots(&rules, saved.strategy, saved.slots).ok_or_else(damaged)?;
        if saved.queries.len() != graph.nodes.len() {
            return Err(damaged());
        }
        for (node, (counts, states)) in graph.nodes.iter_mut().zip(&saved.queries) {
            node.counts = *counts;
            restore_all(node.states_mut(), states)?;
        }
        restore_all(graph.shared.iter_mut().map(|shared| &mut *shared.window as &mut dyn Stateful), &saved.shared)?;
        restore_all(
            graph.named_windows.iter_mut().map(|memory| &mut *memory.store as &mut dyn Stateful),
            &saved.named_windows,
        )?;
        graph.router.overflows = saved.overflows;
        let progress = Progress { failure: saved.failure.map(Failure::error), ..saved.progress };
        Ok(Engine { progress, tables: saved.tables.into_iter().map(Table::batch).collect(), ..Engine::with(graph) })
    }
}

impl Failure {
    fn of(error: Error) -> Failure {
        match error {
            Error::Limit { query, limit, value, advice } => Failure::Limit { query, limit, value, advice },
            other => Failure::Other(other.to_string()),
        }
    }

    fn error(self) -> Error {
        match self {
            Failure::Limit { query, limit, value, advice } => Error::Limit { query, limit, value, advice },
            Failure::Other(message) => Error::Input(message),
        }
    }
}

impl Table {
    fn of(name: &str, rows: &Batch) -> Table {
        let Batch { times, runs, streams, names, columns } = rows.clone();
        Table { name: name.into(), times, runs, streams, names, columns }
    }

    fn batch(self) -> (String, Batch) {
        let Table { name, times, runs, streams, names, columns } = self;
        (name, Batch { times, runs, streams, names, columns })
    }
}

fn outlines(plan: &Plan) -> impl Iterator<Item = (&Text, u64)> {
    let windows = plan.named_windows.iter().map(|(stream, watch)| (&plan.streams[*stream].name, watch.layout_hash()));
    plan.queries.iter().map(|query| (&query.name, query.layout_hash())).chain(windows)
}

/// The last defence against a release that lays the same rules out in another way, and has kept the format's version.
pub(super) fn check_outlines(plan: &Plan, saved: &[u64]) -> Result<(), Error> {
    let mut saved = saved.iter();
    match outlines(plan).find(|(_, outline)| saved.next() != Some(outline)) {
        Some((name, _)) => Err(Error::State(format!(
            "this Eddyline lays out the state of `{name}` in another way than the one that saved it; open it with that one"
        ))),
        None if saved.next().is_some() => Err(damaged()),
        None => Ok(()),
    }
}

pub(super) fn damaged() -> Error {
    Error::State("it is damaged".into())
}

fn seal(saved: &Saved) -> Vec<u8> {
    let mut bytes = [&MAGIC[..], &CHECKPOINT.version.to_le_bytes(), &encode(saved)].concat();
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

/// Gives the version and the state.
fn unseal(bytes: &[u8]) -> Result<(u32, &[u8]), Error> {
    let rest = bytes.strip_prefix(MAGIC).ok_or_else(|| Error::State("it was not saved by Eddyline".into()))?;
    let (version, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
    let version = u32::from_le_bytes(*version);
    CHECKPOINT.check(version).map_err(Error::State)?;
    let (state, checksum) = rest.split_last_chunk().ok_or_else(damaged)?;
    let is_whole = xxh3_64(&bytes[..bytes.len() - checksum.len()]) == u64::from_le_bytes(*checksum);
    if is_whole { Ok((version, state)) } else { Err(damaged()) }
}

pub(super) fn restore_all<'s>(
    states: impl Iterator<Item = &'s mut dyn Stateful>,
    saved: &[Vec<u8>],
) -> Result<(), Error> {
    let states: Vec<_> = states.collect();
    if states.len() != saved.len() {
        return Err(damaged());
    }
    states.into_iter().zip(saved).try_for_each(|(state, saved)| state.restore(saved).map_err(|_| damaged()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A checkpoint of one text with another in its place stands for a compiler that has changed.
    fn restored_as(saved_text: &str, text: &str) -> Result<Engine, Error> {
        let bytes = Engine::new(&Rules::compile(saved_text).unwrap(), Strategy::Reactive).save();
        let saved: Saved = postcard::from_bytes(unseal(&bytes).unwrap().1).unwrap();
        Engine::restore(&seal(&Saved { text: text.into(), ..saved }))
    }

    #[test]
    fn state_is_never_read_into_a_plan_that_is_laid_out_otherwise() {
        for (before, after) in [
            ("SELECT min(x), max(x) FROM r", "SELECT max(x), min(x) FROM r"),
            ("SELECT sum(x), sum(y) FROM r", "SELECT sum(y), sum(x) FROM r"),
            ("SELECT sum(x) FROM r GROUP BY a, b", "SELECT sum(x) FROM r GROUP BY b, a"),
            ("SELECT prev(x), prev(y) FROM r", "SELECT prev(y), prev(x) FROM r"),
            ("SELECT a.x FROM a KEEP LAST, b KEEP LAST", "SELECT a.x FROM b KEEP LAST, a KEEP LAST"),
            ("SELECT a.x FROM a, b MATCHING [1 DAY: a, b]", "SELECT a.x FROM a, b MATCHING [1 DAY: b, a]"),
        ] {
            assert!(restored_as(before, before).is_ok());
            let refusal = restored_as(before, after).unwrap_err().to_string();
            assert!(refusal.contains("lays out the state of `result` in another way"), "{after}: {refusal}");
        }
    }

    #[test]
    fn an_expression_may_be_compiled_otherwise() {
        assert!(restored_as("SELECT sum(x * 2) FROM r WHERE x > 1", "SELECT sum(x + x) FROM r WHERE 1 < x").is_ok());
    }
}
