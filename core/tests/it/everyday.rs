//! Functions written in Rust, and the limits on lists, functions, regular expressions and ticks.

use eddyline_core::{Engine, Error, Options, Rules, Strategy, Value};
use serde_json::json;

use crate::harness::SECOND;

fn refusal(rules: &str) -> String {
    Rules::compile(rules).unwrap_err().message().into()
}

#[test]
fn a_function_in_rust_outlasts_a_restore_and_a_new_parameter() {
    let mut options = Options::default();
    options.functions.register("Half", 1, |args| args[0].as_f64().map(|x| x / 2.0).into());
    let text = "CREATE PARAMETER p = 1; SELECT sum(HALF(x)) * $p AS total FROM r;";
    for strategy in Strategy::ALL {
        let mut engine = Engine::new(&Rules::compile_with(text, &options).unwrap(), strategy);
        engine.push_event("r", 1, &json!({ "x": 3 })).unwrap();
        assert!(Engine::restore(&engine.save()).unwrap_err().to_string().contains("no function `HALF`"));
        let mut engine = Engine::restore_with(&engine.save(), &options.functions).unwrap();
        engine.set_parameter("p", 10).unwrap();
        let output = engine.push_event("r", 2, &json!({ "x": 5 })).unwrap();
        assert_eq!(output.rows().map(|row| row.get("total")).collect::<Vec<_>>(), [Value::Float(40.0)]);
    }
    assert!(Rules::compile_with("SELECT half(x, 1) FROM r", &options).unwrap_err().message().contains("2 arguments"));
}

#[test]
fn functions_that_double_or_deepen_without_end_are_refused() {
    let chain = |body: &str, length: usize| {
        let link = |n: usize| format!("CREATE FUNCTION f{}(x) AS {};", n + 1, body.replace('@', &format!("f{n}")));
        format!("CREATE FUNCTION f0(x) AS x; {} SELECT f{length}(x) FROM r;", (0..length).map(link).collect::<String>())
    };
    let mut options = Options::default();
    options.limits.rule_bytes = 1 << 16;
    assert!(Rules::compile_with(&chain("@(x) + @(x)", 25), &options).unwrap_err().message().contains("too large"));
    let long_text = chain("@(x) + @(x)", 12).replace("AS x;", "AS length(lpad('', 1e6));");
    assert!(Rules::compile_with(&long_text, &options).unwrap_err().message().contains("too large"));
    assert!(refusal(&chain("@(x)", 500)).contains("nested more than"));
}

#[test]
fn huge_regular_expressions_are_refused() {
    let rules = |pattern: &str| format!("SELECT x FROM r WHERE regexp_like(x, '{pattern}');");
    assert!(refusal(&rules(&"a".repeat(10_001))).contains("at most 10000 bytes"));
    assert!(refusal(&rules("((a{1000}){1000}){1000}")).contains("more than 32 MiB"));
}

#[test]
fn a_replacement_that_would_take_quadratic_time_overflows() {
    let rules = Rules::compile("SELECT regexp_replace(x, 'A', 'b') AS y FROM r;").unwrap();
    let mut engine = Engine::new(&rules, Strategy::Reactive);
    for (length, want) in [(1_000, Value::from("b".repeat(1_000))), (100_000, Value::Null)] {
        let output = engine.push_event("r", 1, &json!({ "x": "A".repeat(length) })).unwrap();
        assert_eq!(output.rows().next().unwrap().get("y"), want);
    }
}

#[test]
fn a_list_that_keeps_growing_overflows() {
    for list in ["[w.l]", "[w.l, w.l, w.l]"] {
        let text = format!(
            "CREATE WINDOW w SCHEMA (l ANY) KEEP LAST; INSERT INTO w SELECT {list} AS l FROM r LEFT JOIN w ON TRUE;
             SELECT 1 AS overflowed FROM w WHERE l IS NULL;"
        );
        let mut engine = Engine::new(&Rules::compile(&text).unwrap(), Strategy::Reactive);
        assert!((0..40).any(|time| !engine.push_event("r", time, &json!({})).unwrap().is_empty()), "{list}");
    }
}

#[test]
fn the_product_of_long_lists_meets_the_limit_on_rows() {
    let rules = Rules::compile("SELECT a, b FROM r, UNNEST(l) AS a, UNNEST(l) AS b;").unwrap();
    let event = json!({ "l": vec![1; 10_000] });
    assert!(matches!(Engine::new(&rules, Strategy::Reactive).push_event("r", 1, &event), Err(Error::Limit { .. })));
}

#[test]
fn ticks_start_with_the_clock_and_a_jump_over_too_many_is_refused() {
    let rules = Rules::compile("SELECT 1 AS one FROM TICK(10 SECONDS);").unwrap();
    let mut engine = Engine::new(&rules, Strategy::Reactive);
    assert_eq!(engine.next_deadline(), None);
    assert!(engine.advance(5 * SECOND).unwrap().is_empty());
    let mut engine = Engine::restore(&engine.save()).unwrap();
    assert_eq!(engine.next_deadline(), Some(10 * SECOND + 1));
    assert_eq!(
        engine.advance(25 * SECOND).unwrap().rows().map(|row| row.time() / SECOND).collect::<Vec<_>>(),
        [10, 20]
    );
    assert!(matches!(engine.advance(1_000_000_000 * SECOND), Err(Error::Limit { .. })));
}

#[test]
fn a_jump_over_too_many_filled_batches_or_reminders_is_refused_unless_they_stop() {
    for (query, is_refused) in [
        ("KEEP EVERY 1 SECOND FILL HAVING count(*) > 0", true),
        ("KEEP 2 SECONDS EVERY 1 SECOND FILL HAVING count(*) > 0", true),
        ("ALERT WHEN x > 0 FOR 1 HOUR REPEAT EVERY 1 SECOND", true),
        ("KEEP 1 MINUTE ALERT WHEN count(*) = 0 REPEAT EVERY 1 SECOND", true),
        ("KEEP EVERY 1 SECOND FILL WHERE x < 0", false),
        ("KEEP EVERY 1 SECOND FILL GROUP BY x EXPIRE AFTER 1 MINUTE", false),
        ("ALERT WHEN x < 0 REPEAT EVERY 1 SECOND", false),
        ("ALERT WHEN x > 0 FOR 30000 DAYS REPEAT EVERY 1 SECOND", false),
        ("KEEP 1 MINUTE ALERT WHEN count(*) > 0 REPEAT EVERY 1 SECOND", false),
        ("ALERT WHEN minute(_time) = 0 AND _time < TIMESTAMP '1970-01-01 00:30' REPEAT EVERY 1 SECOND", false),
        ("GROUP BY x EXPIRE AFTER 1 MINUTE ALERT WHEN x > 0 REPEAT EVERY 1 SECOND", false),
    ] {
        for strategy in Strategy::ALL {
            let mut engine = Engine::new(&Rules::compile(&format!("SELECT x FROM r {query}")).unwrap(), strategy);
            engine.push_event("r", 0, &json!({ "x": 1 })).unwrap();
            let jumped = engine.push_event("r", 1_000_000_000 * SECOND, &json!({ "x": 1 })).map(drop);
            assert_eq!(matches!(jumped, Err(Error::Limit { .. })), is_refused, "{query}: {jumped:?}");
            assert!(engine.stats().queries[0].rows_out < 10_000, "{query}");
        }
    }
}

#[test]
fn only_an_undeclared_stream_that_is_joined_without_a_window_may_be_a_table() {
    let advised = |text: &str| {
        let rules = Rules::compile(text).unwrap();
        rules.inputs().iter().filter_map(|input| input.table_advice()).collect::<Vec<_>>()
    };
    let advice = "if `units` is reference data, declare it with `CREATE TABLE units;`";
    assert_eq!(advised("SELECT r.x FROM r JOIN units u ON r.id = u.id"), [advice]);
    assert_eq!(advised("CREATE INPUT STREAM s; SELECT r.x FROM r, s, q KEEP LAST"), [""; 0]);
}

#[test]
fn a_joined_row_takes_its_time_from_no_table() {
    use eddyline_lang::plan::Origin;
    for call in ["ewma(t.y, 3 SECONDS)", "time_avg(t.y)"] {
        let rules = Rules::compile(&format!("CREATE TABLE t; SELECT {call} FROM r JOIN t ON r.j = t.j;")).unwrap();
        let columns = &rules.plan().queries[0].input.columns;
        assert_eq!([0, 1].map(|source| columns.contains(&(source, Origin::Time))), [true, false], "{call}");
    }
}
