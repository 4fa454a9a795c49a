//! Which of a row's fields name its alert. They are its **key**: equal in a `firing` row and in the `resolved` one that
//! ends it, and different for any other alert of the stream.
//!
//! A field is in the key if it has one value for each group: a part of `GROUP BY`, an expression of those, or a literal.
//! A parameter is left out, since a reload can change it while the alert fires. A query that only passes alerts on
//! has the keys of those that it reads, as far as it selects their fields under the same names.

use eddyline_types::names::same;
use eddyline_types::{Text, Value};

use crate::Rules;
use crate::expr::Expr;
use crate::plan::{ColumnFill, Operation, Origin, Plan, Producer, hidden};

/// Queries can be chained so that the paths through them are exponentially many. No more steps than this are taken
/// back from one output.
const MAX_STEPS: usize = 4096;

/// The keys of all the alerts that some rules give.
#[derive(Default)]
pub struct AlertKeys(Vec<Key>);

/// The key of one `ALERT`, as it reaches one output.
pub(crate) struct Key {
    stream: Text,
    /// The position of the query that has the `ALERT`.
    query: usize,
    pub fields: Vec<Text>,
    /// Those of the fields that are literals. They tell which query a row is from.
    pub literals: Vec<(Text, Value)>,
    /// Whether the fields show every part of its `GROUP BY`.
    is_complete: bool,
}

/// An output's fields, each with the column that it has in the rows of some query.
type Columns = Vec<(Text, usize)>;

impl AlertKeys {
    pub fn of(rules: &Rules) -> AlertKeys {
        let (plan, mut keys) = (rules.plan(), Vec::new());
        for (position, query) in plan.queries.iter().enumerate() {
            let Some(layout) = query.layout.as_ref().filter(|layout| layout.alert.is_some()) else { continue };
            let columns = layout.fields.iter().filter_map(|(name, column)| Some((name.clone(), (*column)?)));
            let mut paths = vec![(position, columns.collect::<Columns>())];
            for _ in 0..MAX_STEPS {
                let Some((position, columns)) = paths.pop() else { break };
                if plan.queries[position].stages.iter().any(|stage| matches!(stage.operation, Operation::Alert(_))) {
                    keys.push(Key::of(plan, position, &layout.stream, columns));
                } else {
                    paths.extend(upstream(plan, position, &columns));
                }
            }
        }
        AlertKeys(keys)
    }

    /// The names of the key of an alert's row, whose fields `get` gives.
    pub fn fields(&self, stream: &str, get: impl Fn(&str) -> Value) -> &[Text] {
        Key::fields_of_row(&self.0, stream, get)
    }

    /// Why two alerts of a stream could have the same key, if they could.
    pub fn ambiguity(&self, stream: &str) -> Option<&'static str> {
        let keys: Vec<_> = self.0.iter().filter(|key| same(&key.stream, stream)).collect();
        let has_twin = |key: &&Key| {
            keys.iter().any(|it| it.query != key.query && it.fields == key.fields && it.literals == key.literals)
        };
        if keys.is_empty() {
            Some("its `_alert` comes from no ALERT of these rules")
        } else if keys.iter().any(|key| !key.is_complete) {
            Some("it lacks a field for a part of the GROUP BY, so select that by name")
        } else if keys.iter().any(has_twin) {
            Some("two queries give it the same fields, so let each select a text of its own, such as 'silent' AS kind")
        } else {
            None
        }
    }
}

impl Key {
    /// Several queries may write one stream. A row is taken to be of the one whose literals and fields it has most of.
    pub fn fields_of_row<'a>(keys: &'a [Key], stream: &str, get: impl Fn(&str) -> Value) -> &'a [Text] {
        let fits =
            |key: &&Key| key.stream.as_str() == stream && key.literals.iter().all(|(name, value)| get(name) == *value);
        let filled = |key: &Key| key.fields.iter().filter(|name| !get(name).is_null()).count();
        let best = keys.iter().filter(fits).max_by_key(|key| (key.literals.len(), filled(key)));
        best.map_or(&[], |key| &key.fields)
    }

    pub fn of(plan: &Plan, query: usize, stream: &Text, columns: Columns) -> Key {
        let grouping = &plan.queries[query].grouping;
        let (mut fields, mut literals, mut shown) = (Vec::new(), Vec::new(), Vec::new());
        for (name, column) in columns {
            let Some((_, expr)) = grouping.constant.iter().find(|(constant, _)| *constant == column) else { continue };
            if !has_parameter(expr) {
                literals.extend(expr.constant().map(|value| (name.clone(), value.clone())));
                shown.extend(expr.columns());
                fields.push(name);
            }
        }
        let is_complete = (0..grouping.parts.len()).all(|part| shown.contains(&part));
        Key { stream: stream.clone(), query, fields, literals, is_complete }
    }
}

fn has_parameter(expr: &Expr) -> bool {
    let mut cleared = expr.clone();
    cleared.clear_parameter_values();
    cleared != *expr
}

/// The queries whose `_alert` a query reads, each with its own columns for the fields.
fn upstream(plan: &Plan, query: usize, columns: &Columns) -> Vec<(usize, Columns)> {
    let input = &plan.queries[query].input;
    let mut found = Vec::new();
    for feed in &input.feeds.triggering {
        let column_of = |wanted: &str| {
            input.columns.iter().zip(&feed.columns).find_map(|((_, origin), fill)| match (origin, fill) {
                (Origin::Field(name), ColumnFill::Column(column)) if name.matches(wanted) => Some(*column),
                _ => None,
            })
        };
        if let (Producer::Query(producer), Some(_)) = (feed.producer, column_of(hidden::ALERT)) {
            let columns = columns.iter().filter_map(|(name, _)| Some((name.clone(), column_of(name)?)));
            found.push((producer, columns.collect()));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The keys of the stream `out`, or why they will not do.
    fn keys(rules: &str) -> Result<Vec<String>, &'static str> {
        let keys = AlertKeys::of(&Rules::compile(rules).unwrap());
        let names = |key: &Key| key.fields.iter().map(Text::as_str).collect::<Vec<_>>().join(" ");
        keys.ambiguity("out").map_or_else(|| Ok(keys.0.iter().map(names).collect()), Err)
    }

    #[test]
    fn a_key_has_the_group_and_the_literals_and_no_reading_or_parameter() {
        let rules = "CREATE PARAMETER most = 8;
            INSERT INTO out SELECT upper(unit) AS unit, 'warm' AS kind, $most AS most, state, avg(t) AS mean
            FROM r KEEP 1 MINUTE GROUP BY unit ALERT WHEN avg(t) > $most;";
        assert_eq!(keys(rules).unwrap(), ["unit kind"]);
    }

    #[test]
    fn a_query_that_passes_alerts_on_has_their_keys() {
        let alerts = "INSERT INTO a SELECT unit, 'warm' AS kind, t FROM r GROUP BY unit ALERT WHEN t > 8;
            INSERT INTO a SELECT unit, 'cold' AS kind, t FROM r GROUP BY unit ALERT WHEN t < 0;";
        let passed =
            |fields: &str| keys(&format!("{alerts} INSERT INTO out SELECT {fields} FROM a WHERE unit <> 'x';"));
        assert_eq!(passed("*").unwrap(), ["unit kind", "unit kind"]);
        assert!(passed("_alert, unit").unwrap_err().contains("two queries"));
        assert!(passed("_alert, kind").unwrap_err().contains("GROUP BY"));
    }

    #[test]
    fn a_group_that_is_not_selected_is_no_key() {
        let reason = keys("INSERT INTO out SELECT name FROM r GROUP BY unit ALERT WHEN t > 8;").unwrap_err();
        assert!(reason.contains("GROUP BY"), "{reason}");
    }
}
