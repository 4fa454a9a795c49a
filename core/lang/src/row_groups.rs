//! Which of a row's fields show its **group**: its `GROUP BY`, or the key of its pattern. A join of streams does not
//! split, so it has a group only by its own `GROUP BY`.
//!
//! They are the fields of an alert's key, as `alert_keys.rs` finds them, less the literals. To those come the fields that are
//! functions of the key that the rules split by.

use std::collections::BTreeMap;

use eddyline_types::{Text, Value};

use crate::Rules;
use crate::alert_keys::Key;
use crate::plan::section::SectionPlan;

/// By stream, the group of each query that writes it.
pub struct Groups(BTreeMap<Text, Vec<Key>>);

impl Groups {
    pub fn of(rules: &Rules) -> Groups {
        let (plan, mut streams) = (rules.plan(), BTreeMap::<_, Vec<_>>::new());
        let queries = plan.queries.iter().enumerate();
        let writers: Vec<_> =
            queries.filter_map(|(position, query)| Some((position, query.layout.as_ref()?))).collect();
        for output in SectionPlan::all(rules).into_iter().flat_map(|section| section.outputs) {
            let (position, layout) = writers[output.table];
            let columns = || layout.fields.iter().filter_map(|(name, column)| Some((name.clone(), (*column)?)));
            let mut key = Key::of(plan, position, &layout.stream, columns().collect());
            let is_constant =
                |column: &usize| plan.queries[position].grouping.constant.iter().any(|it| it.0 == *column);
            let shows_group = |(name, column): &(Text, usize)| match is_constant(column) {
                true => key.fields.contains(name) && key.literals.iter().all(|(literal, _)| literal != name),
                false => output.identity.contains(column),
            };
            key.fields = columns().filter(shows_group).map(|(name, _)| name).collect();
            streams.entry(layout.stream.clone()).or_default().push(key);
        }
        Groups(streams)
    }

    /// The names of the group of a row, whose fields `get` gives.
    pub fn fields(&self, stream: &str, get: impl Fn(&str) -> Value) -> &[Text] {
        match self.0.get(stream).map_or(&[][..], Vec::as_slice) {
            [only] => &only.fields,
            several => Key::fields_of_row(several, stream, get),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_found_in_windows_patterns_and_the_queries_that_read_them() {
        let group = |rules: &str| {
            let groups = Groups::of(&Rules::compile(rules).unwrap());
            groups.fields("out", |name| name.into()).iter().map(Text::as_str).collect::<Vec<_>>().join(" ")
        };
        let totals = "SELECT shop, unit, 'kind' AS kind, sum(t) AS total FROM r KEEP EVERY 1 HOUR GROUP BY shop, unit;";
        assert_eq!(group(&format!("INSERT INTO a {totals} INSERT INTO out SELECT unit, total FROM a;")), "unit");
        let other = "INSERT INTO out SELECT 'other' AS kind, room, sum(t) AS total FROM r KEEP 1 DAY GROUP BY room;";
        assert_eq!(group(&format!("INSERT INTO out {totals} {other}")), "shop unit");
        for (query, want) in [
            (totals, "shop unit"),
            ("SELECT B.id, B.t FROM r A, r B MATCHING [1 SECOND: A, B] ON A.id = B.id;", "id"),
            ("SELECT a.id, b.t FROM a KEEP 1 MINUTE, b KEEP 1 MINUTE WHERE a.id = b.id;", ""),
            ("SELECT unit, 'kind' AS kind, t FROM r WHERE t > 8;", ""),
        ] {
            assert_eq!(group(&format!("INSERT INTO out {query}")), want, "{query}");
        }
    }
}
