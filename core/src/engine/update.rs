//! Changing the rules of a running engine. The new graph is built beside the old one, so a bad change touches nothing.

use super::Engine;
use super::graph::Graph;
use super::saved::restore_all;
use crate::data::Rows;
use crate::operator::Stateful;
use crate::plan::Query;
use crate::value::Value;
use crate::{Error, Rules, names};

impl Engine {
    /// Puts other rules in place of the running ones, which is how a query is added, replaced or removed.
    ///
    /// A query that writes the same stream and means the same as before keeps its state, wherever it stands in the text.
    /// A new or changed one starts with what the tables and named windows hold. On an error the old rules go on.
    ///
    /// ```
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
        let (old, mut new) = (&self.graph, Graph::new(rules, self.graph.strategy));
        let (before, after) = (old.rules.plan(), rules.plan());
        new.overflows = old.overflows;

        let mut unclaimed: Vec<(&Query, _)> = before.queries.iter().zip(&old.nodes).collect();
        let mut is_new = Vec::new();
        for (query, node) in after.queries.iter().zip(&mut new.nodes) {
            let target = &after.streams[query.target].name;
            let is_same = |(other, _): &(&Query, _)| {
                names::same(&before.streams[other.target].name, target) && query.continues(other)
            };
            let earlier = unclaimed.iter().position(is_same).map(|position| unclaimed.remove(position).1);
            is_new.push(earlier.is_none());
            if let Some(earlier) = earlier {
                node.counts = earlier.counts;
                restore_all(node.states_mut(), &earlier.states().map(Stateful::save).collect::<Vec<_>>())?;
            }
        }

        let is_new = |query: usize| is_new[query];
        for (name, batch) in &self.tables {
            new.table(name).map_or(Ok(()), |table| new.load_table(table, batch, &is_new, self.now()))?;
        }
        for (position, (stream, watch)) in after.memories.iter().enumerate() {
            let Some(earlier) = before.memories.iter().position(|(_, other)| other == watch) else { continue };
            let store = &old.memories[earlier].store;
            restore_all([&mut *new.memories[position].store as &mut dyn Stateful].into_iter(), &[store.save()])?;
            let mut rows = Rows::new(after.streams[*stream].fields.len());
            store.copy_to(&mut rows);
            new.supply(*stream, &rows, &is_new, self.now())?;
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
