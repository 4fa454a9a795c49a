//! Comparing plans by their structure, to tell whether the state of one query is valid for another.
//!
//! A running query keeps its state when the rules are edited around it, or when a threshold is tuned. So `structure`
//! gives a copy of a plan without the parts that its state does not depend on, and two such copies are compared with
//! `==`. Those parts are:
//!
//! - positions in the text of the rules,
//! - the values of parameters, though not their names,
//! - the durations of `ALERT … FOR`, `REPEAT` and `OUTPUT`, and the count of `LIMIT`,
//! - the feeds, which number other queries and streams,
//! - the time zone of a pattern.
//!
//! The length of a window or of a pattern's scope does count, even if a parameter gives it.

use eddyline_types::time::Zone;

use super::pattern::{Path, Pattern};
use super::{Alert, Condition, Feeds, LookupStore, Operation, OutputRule, Query, QueryInput, Select, Stage};
use crate::diagnostic::Span;
use crate::expr::Expr;

/// All that a query's state depends on. Queries with equal structures can take over each other's state.
#[derive(Debug, PartialEq)]
pub struct QueryStructure {
    input: QueryInput,
    subqueries: Vec<LookupStore>,
    stages: Vec<Stage>,
}

impl Query {
    pub fn structure(&self) -> QueryStructure {
        let mut stages = self.stages.clone();
        stages.iter_mut().for_each(|stage| clear_operation(&mut stage.operation));
        let subqueries = self.subqueries.iter().map(LookupStore::structure).collect();
        QueryStructure { input: self.input.structure(), subqueries, stages }
    }
}

impl LookupStore {
    /// A copy that is only for comparing. Stores with equal structures can take over each other's rows.
    pub fn structure(&self) -> LookupStore {
        let mut select = self.select.clone();
        clear_select(&mut select);
        LookupStore { input: self.input.structure(), select, retention: self.retention.clone() }
    }
}

impl QueryInput {
    /// A copy with the same streams and columns, and no feeds.
    pub fn structure(&self) -> QueryInput {
        QueryInput { sources: self.sources.clone(), columns: self.columns.clone(), feeds: Feeds::default() }
    }
}

fn clear_operation(operation: &mut Operation) {
    match operation {
        Operation::Select(select) => clear_select(select),
        Operation::Prev(_) | Operation::Unnest(_) => {}
        Operation::Order(order) => order.limit = 0,
        Operation::Window(window) => {
            let settings = window.accumulations.iter_mut().flat_map(|accumulation| &mut accumulation.setting);
            settings.chain(&mut window.screen).for_each(Expr::clear_parameter_values);
        }
        Operation::Join(join) => {
            let left_joins = join.sides.iter_mut().flat_map(|side| &mut side.optional).flatten();
            left_joins.chain(&mut join.conditions).for_each(clear_condition);
        }
        Operation::Pattern(pattern) => clear_pattern(pattern),
        Operation::Alert(alert) => clear_alert(alert),
        Operation::Output(output) => match &mut output.rule {
            OutputRule::OnChange(_) => {}
            OutputRule::CoolDown(us) | OutputRule::AlertCoolDown(us) | OutputRule::Debounce(us) => *us = 0,
        },
    }
}

fn clear_select(select: &mut Select) {
    select.filter.iter_mut().for_each(clear_condition);
    select.columns.iter_mut().for_each(Expr::clear_parameter_values);
}

fn clear_condition(condition: &mut Condition) {
    condition.span = Span::default();
    condition.test.clear_parameter_values();
}

fn clear_alert(alert: &mut Alert) {
    for hold in [&mut alert.raise, &mut alert.clear] {
        (hold.span, hold.duration_us) = (Span::default(), 0);
    }
    alert.repeat_us = alert.repeat_us.map(|_| 0);
    let derived = alert.clock.iter_mut().flat_map(|clock| &mut clock.derived);
    derived.for_each(|(_, expr)| expr.clear_parameter_values());
}

fn clear_pattern(pattern: &mut Pattern) {
    pattern.zone = Zone::default();
    let filters = pattern.roles.iter_mut().flat_map(|role| &mut role.filter);
    filters.chain(pattern.paths.iter_mut().flat_map(Path::conditions_mut)).for_each(clear_condition);
    let negations = pattern.paths.iter_mut().flat_map(|path| &mut path.negations);
    negations.for_each(|negation| negation.span = Span::default());
    for summary in &mut pattern.summaries {
        summary.args.iter_mut().chain(&mut summary.accumulation.setting).for_each(Expr::clear_parameter_values);
    }
}

#[cfg(test)]
mod tests {
    use crate::Rules;

    fn have_one_structure(first: &str, second: &str) -> bool {
        let structure = |text| Rules::compile(text).unwrap().plan().queries.last().unwrap().structure();
        structure(first) == structure(second)
    }

    #[test]
    fn positions_parameter_values_and_other_queries_do_not_count() {
        for query in [
            "SELECT x + $p * 2 AS y FROM r WHERE x > $p AND x IN (SELECT y * $p FROM s KEEP 3 ROWS WHERE y > $p)",
            "SELECT percentile(x, $p) AS y FROM r KEEP 5 ROWS HAVING avg(x) > $p OUTPUT FIRST EVERY $d",
            "SELECT x FROM r OUTPUT LAST AFTER $d",
            "SELECT x FROM r ALERT WHEN _time - at > $d FOR $d CLEAR WHEN x < $p FOR $d OUTPUT FIRST EVERY $d",
            "SELECT r.x FROM r LEFT JOIN s KEEP LAST ON s.y > $p WHERE r.x > $p",
            "SELECT percentile(B.x * $p, $p) AS y FROM r A, r B, r C, r D MATCHING [1 HOUR: A, B+, !C, D]
             WHERE A.x > $p AND B.x > A.x + $p AND C.x > A.x + $p AND D.x > A.x + $p",
        ] {
            let declare = |p: f64, d: u32| format!("CREATE PARAMETER p = {p}; CREATE PARAMETER d = {d} MINUTES;");
            let before = format!("{} {query};", declare(0.25, 1));
            let after = format!("{} INSERT INTO u SELECT z FROM t; {query};", declare(0.5, 2));
            assert!(have_one_structure(&before, &after), "{query}");
        }
    }

    #[test]
    fn literals_parameter_names_and_window_lengths_count() {
        assert!(!have_one_structure("SELECT x FROM r WHERE x > 1;", "SELECT x FROM r WHERE x > 2;"));
        assert!(!have_one_structure(
            "CREATE PARAMETER p = 1; SELECT $p AS y FROM r;",
            "CREATE PARAMETER q = 1; SELECT $q AS y FROM r;"
        ));
        let window = |rows: u32| format!("CREATE PARAMETER n = {rows}; SELECT avg(x) AS y FROM r KEEP $n ROWS;");
        assert!(!have_one_structure(&window(2), &window(3)));
    }
}
