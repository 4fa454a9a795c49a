//! Which of a row's fields name its alert. They are its **key**: equal in a `firing` row and in the `resolved` one that
//! ends it, and different for any other alert of the stream.
//!
//! A field is in the key if it has one value for each group: a part of `GROUP BY`, an expression of those, or a literal.
//! A parameter is left out, since a reload can change it while the alert fires. A query that only passes alerts on
//! has the keys of those that it reads, as far as it selects their fields under the same names.
//!
//! Any row's **group** is found in the same way, from the nearest query that has one. It leaves the literals out.

use eddyline_lang::Rules;
use eddyline_lang::expr::Expr;
use eddyline_lang::plan::{ColumnFill, Operation, Origin, Plan, Producer, Query, hidden};
use eddyline_types::names::same;
use eddyline_types::{Text, Value};

/// Queries can be chained so that the paths through them are exponentially many. No more steps than this are taken
/// back from one output.
const MAX_STEPS: usize = 4096;

/// The keys of all the alerts that some rules give, and the groups of all their rows.
#[derive(Default)]
pub struct AlertKeys {
    alerts: Vec<Key>,
    groups: Vec<Key>,
}

/// The key of one `ALERT`, or the group of one query, as it reaches one output.
struct Key {
    stream: Text,
    /// The position of the query that has the `ALERT` or the group.
    query: usize,
    fields: Vec<Text>,
    /// Those of the fields that are literals. They tell which query a row is from.
    literals: Vec<(Text, Value)>,
    /// Whether the fields show every part of its `GROUP BY`.
    is_complete: bool,
}

/// An output's fields, each with the column that it has in the rows of some query.
type Columns = Vec<(Text, usize)>;

impl AlertKeys {
    pub fn of(rules: &Rules) -> AlertKeys {
        let alerts = |query: &Query| query.stages.iter().any(|stage| matches!(stage.operation, Operation::Alert(_)));
        let mut groups = trace(rules.plan(), false, |query| !query.grouping.parts.is_empty());
        for Key { fields, literals, .. } in &mut groups {
            fields.retain(|field| literals.iter().all(|(literal, _)| literal != field));
        }
        AlertKeys { alerts: trace(rules.plan(), true, alerts), groups }
    }

    /// The names of the key of an alert's row, whose fields `get` gives.
    pub fn fields(&self, stream: &str, get: impl Fn(&str) -> Value) -> &[Text] {
        best_fields(&self.alerts, stream, get)
    }

    /// The names of the group of any row.
    pub fn group(&self, stream: &str, get: impl Fn(&str) -> Value) -> &[Text] {
        best_fields(&self.groups, stream, get)
    }

    /// Why two alerts of a stream could have the same key, if they could.
    pub(crate) fn ambiguity(&self, stream: &str) -> Option<&'static str> {
        let keys: Vec<_> = self.alerts.iter().filter(|key| same(&key.stream, stream)).collect();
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

/// Goes back from each output to the queries that `has_key`. With `of_alerts`, only rows with an `_alert` are followed.
fn trace(plan: &Plan, of_alerts: bool, has_key: impl Fn(&Query) -> bool) -> Vec<Key> {
    let mut keys = Vec::new();
    for (position, query) in plan.queries.iter().enumerate() {
        let Some(layout) = query.layout.as_ref().filter(|layout| !of_alerts || layout.alert.is_some()) else {
            continue;
        };
        let columns = layout.fields.iter().filter_map(|(name, column)| Some((name.clone(), (*column)?)));
        let mut paths = vec![(position, columns.collect::<Columns>())];
        for _ in 0..MAX_STEPS {
            let Some((position, columns)) = paths.pop() else { break };
            if has_key(&plan.queries[position]) {
                keys.push(Key::of(plan, position, &layout.stream, columns));
            } else {
                paths.extend(upstream(plan, position, &columns, of_alerts));
            }
        }
    }
    keys
}

/// Several queries may write one stream. A row is taken to be of the one whose literals and fields it has most of.
fn best_fields<'a>(keys: &'a [Key], stream: &str, get: impl Fn(&str) -> Value) -> &'a [Text] {
    let fits =
        |key: &&Key| key.stream.as_str() == stream && key.literals.iter().all(|(name, value)| get(name) == *value);
    let filled = |key: &Key| key.fields.iter().filter(|name| !get(name).is_null()).count();
    let best = keys.iter().filter(fits).max_by_key(|key| (key.literals.len(), filled(key)));
    best.map_or(&[], |key| &key.fields)
}

impl Key {
    fn of(plan: &Plan, query: usize, stream: &Text, columns: Columns) -> Key {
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

/// The queries whose rows a query reads, or else whose `_alert`, each with its own columns for the fields.
fn upstream(plan: &Plan, query: usize, columns: &Columns, of_alerts: bool) -> Vec<(usize, Columns)> {
    let input = &plan.queries[query].input;
    let mut found = Vec::new();
    for feed in &input.feeds.triggering {
        let column_of = |wanted: &str| {
            input.columns.iter().zip(&feed.columns).find_map(|((_, origin), fill)| match (origin, fill) {
                (Origin::Field(name), ColumnFill::Column(column)) if name.matches(wanted) => Some(*column),
                _ => None,
            })
        };
        if let Producer::Query(producer) = feed.producer
            && (!of_alerts || column_of(hidden::ALERT).is_some())
        {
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
        keys.ambiguity("out").map_or_else(|| Ok(keys.alerts.iter().map(names).collect()), Err)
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
    fn any_row_has_the_group_of_the_nearest_query_that_has_one() {
        let group = |rules: &str| {
            let keys = AlertKeys::of(&Rules::compile(rules).unwrap());
            keys.group("out", |name| name.into()).iter().map(Text::as_str).collect::<Vec<_>>().join(" ")
        };
        let totals = "SELECT shop, unit, 'kind' AS kind, sum(t) AS total FROM r KEEP EVERY 1 HOUR GROUP BY shop, unit;";
        assert_eq!(group(&format!("INSERT INTO out {totals}")), "shop unit");
        assert_eq!(group(&format!("INSERT INTO a {totals} INSERT INTO out SELECT unit, total FROM a;")), "unit");
        assert_eq!(group("INSERT INTO out SELECT A.id FROM r A, r B MATCHING [1 SECOND: A, B] ON A.id = B.id;"), "id");
        assert_eq!(group("INSERT INTO out SELECT unit, t FROM r WHERE t > 8;"), "");
    }

    #[test]
    fn a_group_that_is_not_selected_is_no_key() {
        let reason = keys("INSERT INTO out SELECT name FROM r GROUP BY unit ALERT WHEN t > 8;").unwrap_err();
        assert!(reason.contains("GROUP BY"), "{reason}");
    }
}
