//! Changing the rules of a running engine. The new graph is built beside the old one, so a bad change touches nothing.

use eddyline_lang::Rules;
use eddyline_lang::plan::{LookupStore, Plan, Query, StreamKind};
use eddyline_types::data::Rows;
use eddyline_types::names;
use eddyline_types::value::Value;

use super::Engine;
use super::graph::Graph;
use super::input::Produced;
use super::saved::{damaged, restore_all};
use super::sharing;
use crate::Error;
use crate::operator::Stateful;

impl Engine {
    /// Puts other rules in place of the running ones, which is how a query is added, replaced or removed.
    ///
    /// A query that writes the same stream and means the same as before keeps its state, wherever it stands in the text.
    /// A new or changed one starts with what the tables and named windows hold. On an error the old rules go on.
    ///
    /// ```
    /// # mod eddyline_core { pub use {eddyline_engine::*, eddyline_lang::*, eddyline_types::*}; }
    /// use eddyline_core::{Engine, Rules, Strategy};
    /// use serde_json::json;
    ///
    /// let total = "INSERT INTO total SELECT sum(x) AS s FROM r;";
    /// let mut engine = Engine::new(&Rules::compile(total)?, Strategy::Reactive);
    /// engine.push_event("r", 1, &json!({ "x": 2 }))?;
    ///
    /// engine.update(&Rules::compile(&format!("{total} INSERT INTO doubled SELECT sum(2 * x) AS s FROM r;"))?)?;
    /// let sums: Vec<_> = engine.push_event("r", 2, &json!({ "x": 3 }))?.rows().map(|row| row.get("s")).collect();
    /// assert_eq!(sums, [5.0.into(), 6.0.into()]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn update(&mut self, rules: &Rules) -> Result<(), Error> {
        self.check_running()?;
        let (old, before, after) = (&self.graph, self.graph.rules.plan(), rules.plan());
        let earlier = continued(before, after);
        let is_new = |query: usize| earlier[query].is_none();
        let kept_slot = |query: usize| old.slots[earlier[query]?];
        let new_slots = sharing::arrange(after, is_new, old.shared.len() as u32).into_iter().enumerate();
        let slots = new_slots.map(|(query, slot)| slot.or(kept_slot(query))).collect();
        let mut new = Graph::with_slots(rules, old.strategy, slots).ok_or_else(damaged)?;
        new.router.overflows = old.router.overflows;
        for (node, earlier) in new.nodes.iter_mut().zip(&earlier) {
            if let Some(earlier) = earlier.map(|query| &old.nodes[query]) {
                node.counts = earlier.counts;
                restore_all(node.states_mut(), &earlier.states().map(Stateful::save).collect::<Vec<_>>())?;
                node.chain.iter_mut().for_each(|(operator, _)| operator.resume(self.now().time));
            }
        }
        for shared in &mut new.shared {
            if let Some(slot) = kept_slot(shared.leader) {
                shared.window.restore(&old.shared[slot.window as usize].window.save()).map_err(|_| damaged())?;
            }
        }

        for (name, batch) in &self.tables {
            let table = after.stream(name, StreamKind::Table);
            table.map_or(Ok(()), |table| new.load_table(table, batch, &is_new, self.now()))?;
        }
        for (position, (stream, watch)) in after.named_windows.iter().enumerate() {
            let structure = watch.structure();
            let is_same = |(_, other): &(usize, LookupStore)| {
                other.input.sources == structure.input.sources && other.structure() == structure
            };
            let Some(earlier) = before.named_windows.iter().position(is_same) else { continue };
            let store = &old.named_windows[earlier].store;
            restore_all([&mut *new.named_windows[position].store as &mut dyn Stateful].into_iter(), &[store.save()])?;
            let mut rows = Rows::new(after.streams[*stream].fields.len());
            store.copy_to(&mut rows);
            new.supply(*stream, Produced::Rows(&rows), &is_new, self.now())?;
        }
        self.graph = new;
        Ok(())
    }

    /// Gives a parameter another value from now on. Every query keeps its state, except one whose window or scope the
    /// parameter sizes. A hold that is already waiting keeps its deadline.
    pub fn set_parameter(&mut self, name: &str, value: impl Into<Value>) -> Result<(), Error> {
        let mut options = self.rules().options().clone();
        options.parameters.retain(|(other, _)| !names::same(other, name));
        options.parameters.push((name.into(), value.into()));
        self.update(&Rules::compile_with(self.rules().text(), &options)?)
    }
}

/// For each query of a new plan, the one of the old that it continues.
fn continued(before: &Plan, after: &Plan) -> Vec<Option<usize>> {
    let mut unclaimed: Vec<usize> = (0..before.queries.len()).collect();
    let structures: Vec<_> = before.queries.iter().map(Query::structure).collect();
    let claim = |query: &Query| {
        let structure = query.structure();
        let is_same = |&other: &usize| {
            let target = before.queries[other].target;
            names::same(&before.streams[target].name, &after.streams[query.target].name)
                && structures[other] == structure
        };
        unclaimed.iter().position(is_same).map(|position| unclaimed.remove(position))
    };
    after.queries.iter().map(claim).collect()
}
