//! The engine as a library: its clock, changing rules, saved state, and the bounds on what it keeps.

use eddyline_core::{Batch, Engine, Error, Limits, Options, Rules, Strategy, Value};
use eddyline_engine::Split;
use serde_json::json;

use crate::harness::SECOND;

fn engines(rules: &str) -> [Engine; 2] {
    Strategy::ALL.map(|strategy| Engine::new(&Rules::compile(rules).unwrap(), strategy))
}

/// Pushes an event to `r`, and gives the field `v` of each row.
fn push(engine: &mut Engine, second: i64, k: &str, x: f64) -> Vec<String> {
    let output = engine.push_event("r", second * SECOND, &json!({ "k": k, "x": x })).unwrap();
    output.rows().map(|row| row.get("v").to_string()).collect()
}

fn limited(rules: &str, name: &str, value: u64) -> Result<Rules, eddyline_core::Diagnostic> {
    let mut options = Options::default();
    options.limits.set(name, value)?;
    Rules::compile_with(rules, &options)
}

#[test]
fn a_late_batch_is_refused_whole_and_the_engine_goes_on() {
    for mut engine in engines("SELECT count(*) AS v FROM r;") {
        let mut batch = Batch::new();
        batch.event(5).event(3);
        assert!(matches!(engine.push(&batch), Err(Error::Late { time_us: 3, clock_us: 5, .. })));
        assert!(matches!(engine.push(Batch::new().event(i64::MAX)), Err(Error::Input(_))));
        assert!(matches!(engine.push_event("r", 0, &[1, 2]), Err(Error::Input(_))));
        assert_eq!(push(&mut engine, 1, "a", 0.0), ["1"]);
        engine.finish().unwrap();
        assert!(matches!(engine.advance(9 * SECOND), Err(Error::Input(_))));
    }
}

#[test]
fn the_next_deadline_is_when_advancing_gives_the_row() {
    for mut engine in engines("SELECT k FROM r KEEP 10 SECONDS GROUP BY k ALERT WHEN count(*) = 0;") {
        push(&mut engine, 0, "a", 0.0);
        let due = engine.next_deadline().unwrap();
        assert!(engine.advance(due - 1).unwrap().is_empty());
        assert_eq!(engine.advance(due).unwrap().rows().map(|row| row.time()).collect::<Vec<_>>(), [10 * SECOND]);
        assert_eq!(engine.next_deadline(), None);
    }
}

#[test]
fn without_a_header_an_alias_yields_to_the_field_that_it_is_made_from() {
    for mut engine in engines("SELECT sum(x) AS x, count(*) AS v FROM r WHERE x > 1 HAVING v > 1;") {
        let rows = [5.0, 0.0, 5.0].map(|x| push(&mut engine, 0, "a", x));
        assert_eq!(rows.concat(), ["2"]);
    }
}

#[test]
fn queries_are_added_replaced_and_removed_and_the_rest_keep_their_state() {
    let (kept, old) = ("INSERT INTO kept SELECT count(*) AS v FROM r;", "INSERT INTO other SELECT sum(x) AS v FROM r;");
    for mut engine in engines(&format!("{kept} {old}")) {
        assert_eq!(push(&mut engine, 1, "a", 10.0), ["1", "10"]);
        let new = "INSERT INTO other SELECT sum(x) AS v FROM r GROUP BY k; INSERT INTO added SELECT k AS v FROM r;";
        engine.update(&Rules::compile(&format!("{new}\n-- moved\n{}", kept.to_lowercase())).unwrap()).unwrap();
        assert_eq!(push(&mut engine, 2, "a", 5.0), ["5", "a", "2"]);
        engine.update(&Rules::compile(kept).unwrap()).unwrap();
        assert_eq!(push(&mut engine, 3, "a", 5.0), ["3"]);
    }
}

#[test]
fn a_threshold_changes_under_a_full_window_and_a_bad_value_changes_nothing() {
    let rules = "CREATE PARAMETER top = 100; CREATE PARAMETER n = 9;
        SELECT sum(x) AS v FROM r KEEP $n ROWS ALERT WHEN sum(x) > $top - 1;";
    for mut engine in engines(rules) {
        assert!(push(&mut engine, 1, "a", 10.0).is_empty());
        for (name, value) in [("top", Value::from("high")), ("tpo", 1.into()), ("n", 0.into())] {
            assert!(matches!(engine.set_parameter(name, value), Err(Error::Rules(_))));
        }
        engine.set_parameter("top", 12.5).unwrap();
        assert_eq!(push(&mut engine, 2, "a", 5.0), ["15"]);
        // A window of another size starts again.
        engine.set_parameter("n", 5).unwrap();
        assert_eq!(push(&mut engine, 3, "a", 20.0), ["20"]);
    }
}

#[test]
fn a_new_query_starts_with_what_tables_and_named_windows_hold() {
    let base =
        "CREATE TABLE t; CREATE WINDOW w SCHEMA (k STRING, x FLOAT) KEEP LAST PER k; INSERT INTO w SELECT k, x FROM r;";
    for mut engine in engines(base) {
        engine.load_table("t", Batch::new().event(0).set("k", "c").set("name", "cellar")).unwrap();
        [("a", 1.0), ("b", 2.0), ("a", 4.0)].into_iter().for_each(|(k, x)| _ = push(&mut engine, 1, k, x));
        let mut engine = Engine::restore(&engine.save()).unwrap();
        let more = "SELECT sum(x) AS v FROM w; SELECT t.name AS v FROM r, t WHERE r.k = t.k; SELECT 'a' IN (SELECT k FROM w) AS v FROM r;";
        engine.update(&Rules::compile(&format!("{base} {more}")).unwrap()).unwrap();
        assert_eq!(push(&mut engine, 2, "c", 8.0), ["14", "cellar", "true"]);
    }
}

#[test]
fn queries_keep_their_part_of_a_shared_window_through_changes_and_a_restore() {
    let rules = |keys: &str| -> String {
        let rule = |key| format!("INSERT INTO of_{key} SELECT sum(x) AS v FROM r KEEP 9 ROWS WHERE k = '{key}';");
        keys.chars().map(rule).collect()
    };
    for mut engine in engines(&rules("abcd")) {
        ["a", "b", "c", "d", "e"].into_iter().zip(1..).for_each(|(k, x)| _ = push(&mut engine, 1, k, x.into()));
        assert_eq!(engine.stats().queries.iter().map(|query| query.rows_held).collect::<Vec<_>>(), [4, 0, 0, 0]);
        engine.update(&Rules::compile(&rules("efcgbh")).unwrap()).unwrap();
        let mut engine = Engine::restore(&engine.save()).unwrap();
        assert_eq!(["a", "b", "c", "d", "e"].map(|k| push(&mut engine, 2, k, 10.0)).concat(), ["12", "13", "10"]);
        // A query that comes back starts afresh.
        engine.update(&Rules::compile(&rules("abe")).unwrap()).unwrap();
        assert_eq!(["a", "b", "c", "e"].map(|k| push(&mut engine, 3, k, 10.0)).concat(), ["10", "22", "20"]);
    }
}

#[test]
fn a_table_is_replaced_and_all_other_state_stays() {
    let rules = "CREATE TABLE t; SELECT t.name AS v FROM r, t WHERE r.k = t.k;
        SELECT count(*) AS v FROM r WHERE k IN (SELECT k FROM t);";
    for mut engine in engines(rules) {
        engine
            .load_table("t", Batch::new().event(0).set("k", "a").set("name", "attic").event(0).set("k", "b"))
            .unwrap();
        assert_eq!(push(&mut engine, 1, "a", 0.0), ["attic", "1"]);
        engine.replace_table("T", Batch::new().event(0).set("k", "a").set("name", "annex")).unwrap();
        assert_eq!(["a", "b"].map(|k| push(&mut engine, 2, k, 0.0)).concat(), ["annex", "2"]);
        engine.update(&Rules::compile("CREATE TABLE t; SELECT t.k AS v FROM r, t;").unwrap()).unwrap();
        assert_eq!(push(&mut engine, 3, "c", 0.0), ["a"]);
    }
}

#[test]
fn rules_split_by_the_field_that_all_their_state_is_kept_by() {
    let pattern = "SELECT k FROM r A, s B, s C MATCHING [5 SECONDS: A, B, !C] ON A.k = B.k = C.k;";
    let chain = "INSERT INTO m SELECT k, sum(x) AS x FROM r KEEP EVERY 1 HOUR GROUP BY k; SELECT k FROM m WHERE x > 1;";
    for (rules, field) in [
        ("SELECT x FROM r WHERE x > 1;", Some(None)),
        ("CREATE TABLE t; SELECT t.name FROM r JOIN t ON r.k = t.k;", Some(None)),
        ("SELECT avg(x) FROM r KEEP 9 ROWS GROUP BY j, k; SELECT prev(x) FROM r GROUP BY k;", Some(Some("k"))),
        ("SELECT k FROM r KEEP 1 HOUR GROUP BY k ALERT WHEN avg(x) > 1 FOR 5 MINUTES;", Some(Some("k"))),
        (pattern, Some(Some("k"))),
        (chain, Some(Some("k"))),
        ("SELECT avg(x) FROM r KEEP 9 ROWS;", None),
        ("CREATE WINDOW w SCHEMA (k STRING) KEEP 1 HOUR; INSERT INTO w SELECT k FROM r;", None),
        ("SELECT avg(x) FROM r GROUP BY k; SELECT avg(x) FROM r GROUP BY j;", None),
        ("SELECT sum(x) FROM r KEEP EVERY 1 HOUR GROUP BY lower(k);", None),
        ("SELECT r.x FROM r KEEP 1 HOUR, s WHERE r.k = s.k;", None),
    ] {
        let split = Split::of(&Rules::compile(rules).unwrap());
        assert_eq!(split.as_ref().map(Split::field), field, "{rules}");
    }
}

#[test]
fn damaged_foreign_and_newer_state_is_refused() {
    let [mut engine, _] = engines("SELECT sum(x) AS v FROM r KEEP 3 ROWS GROUP BY k;");
    push(&mut engine, 1, "a", 1.0);
    let saved = engine.save();
    for at in 0..saved.len() {
        let mut damaged = saved.clone();
        damaged[at] ^= 4;
        assert!(matches!(Engine::restore(&damaged), Err(Error::State(_))));
        assert!(matches!(Engine::restore(&saved[..at]), Err(Error::State(_))));
    }
    let newer = [&saved[..8], &[saved[8] + 1], &saved[9..]].concat();
    assert!(Engine::restore(&newer).unwrap_err().to_string().contains("open it with a newer one"));
}

#[test]
fn expiry_frees_every_key() {
    let rules =
        "SELECT k, median(x) FROM r KEEP 3 SECONDS GROUP BY k ALERT WHEN count(*) > 0 OUTPUT FIRST EVERY 2 SECONDS;
        SELECT DISTINCT x FROM r KEEP 3 SECONDS KEEP LAST PER k;
        SELECT sum(x) FROM r KEEP 4 SECONDS EVERY 2 SECONDS GROUP BY k;
        SELECT k FROM r KEEP SESSION 2 SECONDS GROUP BY k OUTPUT LAST AFTER 1 SECOND;
        SELECT k FROM r KEEP EVERY 2 SECONDS GROUP BY k;
        SELECT k FROM r KEEP EVERY 2 SECONDS GROUP BY k ALERT WHEN count(*) > 0;
        SELECT k FROM r GROUP BY k ALERT WHEN _time - r._time < 3 SECONDS;
        SELECT a.k FROM r a KEEP 2 SECONDS, r b KEEP 3 SECONDS WHERE a.k = b.k;";
    for mut engine in engines(rules) {
        let mut sizes = Vec::new();
        for second in 100..400 {
            push(&mut engine, second, &format!("sensor {second}"), second as f64);
            sizes.push(engine.save().len());
        }
        let (early, late) = (sizes[..100].iter().max().unwrap(), sizes[200..].iter().max().unwrap());
        assert!(*late < early * 11 / 10, "{early} bytes grew to {late}");
        engine.advance(1_000 * SECOND).unwrap();
        let stats = engine.stats();
        assert_eq!((stats.rows_held, stats.bytes_held, stats.pending), (0, 0, 0));
    }
}

#[test]
fn reactive_work_is_flat_where_iterative_grows() {
    for query in ["SELECT variance(x) FROM r KEEP $n ROWS", "SELECT a.x FROM r a, r b KEEP $n ROWS WHERE a.x = b.x"] {
        let work = |n: i64| {
            engines(&format!("CREATE PARAMETER n = {n}; {query}")).map(|mut engine| {
                (0..n).for_each(|x| _ = push(&mut engine, 0, "a", x as f64));
                let before = engine.rows_touched();
                push(&mut engine, 0, "a", -1.0);
                engine.rows_touched() - before
            })
        };
        let ([reactive, iterative], [reactive_later, iterative_later]) = (work(10), work(100));
        assert_eq!(reactive, reactive_later, "{query}");
        assert!(iterative_later >= iterative + 90, "{query}");
    }
}

#[test]
fn passing_a_limit_names_the_query_and_stops_the_engine() {
    for (query, limit) in [
        ("SELECT sum(x) FROM r GROUP BY k", "keys"),
        ("SELECT prev(x) FROM r GROUP BY k", "keys"),
        ("SELECT sum(x) FROM r KEEP 1 DAY", "rows"),
        ("SELECT median(x) FROM r", "rows"),
        ("SELECT a.x FROM r a KEEP ALL, other b", "rows"),
        ("SELECT sum(x) FROM r KEEP 1 SECOND EVERY 1 MILLISECOND", "rows"),
    ] {
        for strategy in Strategy::ALL {
            let mut engine = Engine::new(&limited(&format!("INSERT INTO big {query}"), limit, 10).unwrap(), strategy);
            let mut push = |n: i64| engine.push_event("r", n * SECOND, &json!({ "k": n, "x": n })).map(drop);
            let error = (0..12).try_for_each(&mut push).expect_err(query);
            assert!(
                error.to_string().contains("`big`") && error.to_string().contains(&format!("--limit {limit}=N")),
                "{error}"
            );
            assert_eq!(push(99), Err(error));
        }
    }
}

#[test]
fn deep_and_huge_rules_are_refused_and_the_deepest_allowed_run() {
    let forms: [fn(usize) -> String; 7] = [
        |n| format!("{}x{}", "(".repeat(n), ")".repeat(n)),
        |n| format!("{}x{}", "abs(".repeat(n), ")".repeat(n)),
        |n| format!("x{}", " + x".repeat(n)),
        |n| format!("{}x", "- ".repeat(n)),
        |n| format!("{}x", "NOT ".repeat(n)),
        |n| format!("{}x{}", "CASE WHEN x > 0 THEN ".repeat(n), " END".repeat(n)),
        |n| format!("x{}", ".y".repeat(n)),
    ];
    for form in forms {
        let compile = |n| limited(&format!("SELECT {} AS v FROM r", form(n)), "nesting", u64::MAX);
        assert!(compile(30_000).unwrap_err().message().contains("nested more than"));
        let mut engine = Engine::new(&compile(Limits::DEEPEST as usize - 2).unwrap(), Strategy::Reactive);
        assert_eq!(push(&mut engine, 0, "a", 1.0).len(), 1);
    }
    let doubling: String = (1..60).map(|n| format!(", a{0} + a{0} AS a{n}", n - 1)).collect();
    assert!(
        limited(&format!("SELECT x AS a0 {doubling} FROM r"), "rule-bytes", 9_999)
            .unwrap_err()
            .message()
            .contains("too large")
    );
    assert!(limited("SELECT x FROM r", "rule-bytes", 5).unwrap_err().to_string().contains("--limit rule-bytes=N"));
}

#[test]
fn a_struct_gives_the_rows_that_its_json_would() {
    #[derive(serde::Serialize)]
    struct Reading {
        temp: f32,
        id: u64,
        missing: Option<f64>,
        place: std::collections::BTreeMap<&'static str, [u8; 2]>,
    }
    let [mut engine, _] = engines("SELECT *, place.at AS at FROM r;");
    let reading = Reading { temp: 20.1, id: u64::MAX, missing: None, place: [("at", [1, 2])].into() };
    let rows: Vec<String> = engine.push_event("", 0, &reading).unwrap().rows().map(|row| row.to_string()).collect();
    let fields = r#""temp":20.1,"id":"18446744073709551615","place":{"at":[1,2]},"at":[1,2]"#;
    assert_eq!(rows, [format!(r#"{{"_stream":"result","_time":"1970-01-01T00:00:00Z",{fields}}}"#)]);
}

#[test]
fn a_nested_field_can_be_declared_and_is_missed_if_it_never_comes() {
    let record = |key: &str, value: Value| Value::Record([(key.into(), value)].into());
    let run = |rules: &str| {
        let (mut engine, mut batch) = (Engine::new(&Rules::compile(rules).unwrap(), Strategy::Reactive), Batch::new());
        batch.event(1).set("a", record("early", 1.0.into()));
        batch.event(2).set("a", record("b", record("c", "7".into())));
        let rows = engine.push(&batch).unwrap().rows().map(|row| row.fields().next().unwrap().1.clone()).collect();
        (rows, engine.stats().unseen_fields)
    };
    let declared = r#"CREATE INPUT STREAM r ("a.b.c" FLOAT, "a.b.d" FLOAT); SELECT a.b.c, a.b.d FROM r;"#;
    assert_eq!(run(declared), (vec![Value::Null, 7.0.into()], vec!["a.b.d".to_owned()]));
    assert_eq!(run("SELECT A.B.c, a.b.d, a.early, z.y FROM r;").1, ["a.b.d", "z"]);
}
