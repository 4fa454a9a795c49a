//! The builder gives the plan that the text gives, and runs closures and subscribers.

use std::cell::RefCell;
use std::time::Duration;

use eddyline_core::builder::{
    Expr, Selection, Stream, Trigger, Window, apply, avg, call, count, field, max, sum, value,
};
use eddyline_core::{Batch, Options, Rules, Strategy, Value};
use serde_json::json;

const MINUTE: Duration = Duration::from_secs(60);

fn assert_same_plan(stream: Stream, text: &str) {
    let flow = stream.named("o").subscribe(|_| {});
    let built =
        flow.rules(&Options::default()).unwrap_or_else(|error| panic!("{}", error.render(&flow.text(), "built")));
    let plan = |rules: &Rules| {
        let queries = rules.plan().queries.iter().map(|query| (query.name.clone(), query.structure()));
        (queries.collect::<Vec<_>>(), rules.outputs().to_vec())
    };
    assert_eq!(plan(&built), plan(&Rules::compile(text).unwrap()), "{}", flow.text());
}

#[test]
fn operators_on_one_stream_give_the_plan_of_the_text() {
    let (r, x, k) = (Stream::input("r"), || field("x"), || field("k"));
    assert_same_plan(r.clone(), "INSERT INTO o SELECT * FROM r;");
    assert_same_plan(
        r.filter(x().gt(0)).filter(!k().like("a%").or(k().is_null())).map([("y", -(x() + 1) * 2.5 % -3)]),
        "INSERT INTO o SELECT -(x + 1) * 2.5 % -3 AS y FROM r WHERE x > 0 AND NOT (k LIKE 'a%' OR k IS NULL);",
    );
    assert_same_plan(
        r.group_by(k())
            .window(Window::time(10 * MINUTE))
            .map([("k", k()), ("m", avg(x()))])
            .having(field("m").ge(8))
            .on_change(),
        "INSERT INTO o SELECT k, avg(x) AS m FROM r KEEP 10 MINUTES GROUP BY k HAVING m >= 8 OUTPUT ON CHANGE;",
    );
    assert_same_plan(
        r.window(Window::rows(1).per(k())).filter(count().gt(2)).map([("s", sum(x()))]).debounce(MINUTE),
        "INSERT INTO o SELECT sum(x) AS s FROM r KEEP LAST PER k HAVING count(*) > 2 OUTPUT LAST AFTER 1 MINUTE;",
    );
    assert_same_plan(
        r.group_by(k()).expire_after(MINUTE).window(Window::rows(3)).map([("s", sum(x()))]),
        "INSERT INTO o SELECT sum(x) AS s FROM r KEEP 3 ROWS GROUP BY k EXPIRE AFTER 1 MINUTE;",
    );
    assert_same_plan(
        r.group_by(k()).map([("k", k())]).alert_until(Trigger::lasting(x().gt(8), MINUTE), x().lt(6)).throttle(MINUTE),
        "INSERT INTO o SELECT k FROM r GROUP BY k ALERT WHEN x > 8 FOR 1 MINUTE CLEAR WHEN x < 6 OUTPUT FIRST EVERY 1 MINUTE;",
    );
    assert_same_plan(
        r.window(Window::rows(5)).map([("c", Expr::parse("CASE WHEN x > 0 THEN 1 END -- a sign"))]).distinct(),
        "INSERT INTO o SELECT DISTINCT CASE WHEN x > 0 THEN 1 END AS c FROM r KEEP 5 ROWS;",
    );
    for (window, keep) in [
        (Window::every(MINUTE), "EVERY 1 MINUTE"),
        (Window::every_rows(4), "EVERY 4 ROWS"),
        (Window::hopping(5 * MINUTE, MINUTE), "5 MINUTES EVERY 1 MINUTE"),
        (Window::session(MINUTE), "SESSION 1 MINUTE"),
        (Window::all(), "ALL"),
    ] {
        assert_same_plan(
            r.window(window).map([("p", call("percentile", [x(), value(0.5)]))]),
            &format!("INSERT INTO o SELECT percentile(x, 0.5) AS p FROM r KEEP {keep};"),
        );
    }
    assert_same_plan(
        r.map([("y", x() * 2)])
            .named("s")
            .filter(field("y").gt(1))
            .window(Window::rows(2))
            .map([("m", max(field("y")))]),
        "INSERT INTO s SELECT x * 2 AS y FROM r; INSERT INTO o SELECT max(y) AS m FROM s KEEP 2 ROWS WHERE y > 1;",
    );
}

#[test]
fn joins_merges_and_patterns_give_the_plan_of_the_text() {
    let (r, s, of) = (Stream::input("r"), Stream::input("s"), |source, name| field(source).get(name));
    assert_same_plan(
        r.join(&s.window(Window::time(MINUTE)).alias("b"), of("r", "k").eq(of("b", "k")))
            .left_join(&Stream::table("t"), of("t", "k").eq(of("r", "k")))
            .map([("x", of("b", "x")), ("name", of("t", "name"))]),
        "CREATE TABLE t; INSERT INTO o SELECT b.x, t.name FROM r JOIN s b KEEP 1 MINUTE ON r.k = b.k LEFT JOIN t ON t.k = r.k;",
    );
    assert_same_plan(
        r.map([("x", field("x"))]).merge(&s.map([("x", field("y"))])),
        r#"INSERT INTO "stream 1" SELECT x FROM r; INSERT INTO "stream 1" SELECT y AS x FROM s; INSERT INTO o SELECT * FROM "stream 1";"#,
    );
    let (failed, passed) = (r.filter(!field("ok")).alias("F"), r.filter(field("ok")).alias("S"));
    assert_same_plan(
        failed.at_least(3).followed_by(&passed).on("ip").within(MINUTE).map([("ip", field("ip"))]),
        "INSERT INTO o SELECT ip FROM r F, r S MATCHING [1 MINUTE: F{3,}, S] ON F.ip = S.ip WHERE NOT F.ok AND S.ok;",
    );
    assert_same_plan(
        (r.not_followed_by(&s).on("a").on("b").policy(Selection::Next).within(MINUTE))
            .filter(of("s", "x").gt(of("r", "x")))
            .map([("x", of("r", "x"))]),
        "INSERT INTO o SELECT r.x FROM r, s MATCHING [1 MINUTE: r, !s] ON r.a = s.a AND r.b = s.b POLICY NEXT WHERE s.x > r.x;",
    );
}

/// The field `v` of a stream's rows, over events with the fields x and y.
fn values(stream: &Stream, events: &[(i64, i64)]) -> Vec<Value> {
    let (mut values, mut batch) = (Vec::new(), Batch::new());
    events.iter().for_each(|&(x, y)| _ = batch.event_in("r", 0).set("x", x).set("y", y));
    let mut running = stream.subscribe(|row| values.push(row.get("v"))).start(Strategy::Reactive).unwrap();
    running.push(&batch).and_then(|()| running.finish()).unwrap();
    values
}

#[test]
fn each_operator_reads_the_rows_of_the_one_before() {
    let (r, x, y, v) = (Stream::input("r"), || field("x"), || field("y"), || field("v"));
    let events = [(1, 20), (5, 30), (2, 40)];
    assert_eq!(values(&r.filter(x().gt(1)).map([("x", y()), ("v", x())]), &events), [5, 2].map(Value::from));
    assert_eq!(values(&r.map([("x", y()), ("v", x())]).filter(x().lt(35)), &events), [1, 5].map(Value::from));
    assert_eq!(values(&r.map([("v", x() + 1)]).map([("v", v() * 2)]), &events), [4, 12, 6].map(Value::from));
    // The join's window holds the last row that passed the filter, and not the last row.
    let small = r.filter(x().lt(3)).window(Window::rows(1)).alias("s");
    let joined = r.filter(x().eq(5)).join(&small, value(true)).map([("v", field("s").get("y"))]);
    assert_eq!(values(&joined, &events), [20.into()]);
}

#[test]
fn names_and_values_stay_data() {
    let odd = "a\" FROM r; --'";
    let constants = [
        odd.into(),
        "two\nlines".into(),
        i64::MIN.into(),
        (-1e300).into(),
        Value::Null,
        Value::Time(1),
        Value::Interval(-5),
    ];
    for constant in constants.into_iter().chain([Value::List([1.into()].into())]) {
        let stream = Stream::input("r").map([(odd, value(constant.clone()))]).named(odd).map([("v", field(odd))]);
        assert_eq!(values(&stream, &[(0, 0)]), [constant]);
    }
}

#[test]
fn closures_compute_and_each_subscriber_gets_its_own_stream() {
    let (limit, seen) = (30.0, RefCell::new(Vec::new()));
    let celsius = apply([field("f")], |[f]| f.as_f64().map(|f| (f - 32.0) / 1.8));
    let all = Stream::input("r").map([("c", celsius)]);
    let hot = all.filter(apply([field("c")], move |[c]| c.as_f64() > Some(limit)));
    let flow = all.subscribe(|row| seen.borrow_mut().push(("all", row.get("c"))));
    let flow = flow.subscribe(&hot, |row| seen.borrow_mut().push(("hot", row.get("c"))));
    let mut running = flow.start(Strategy::Iterative).unwrap();
    assert_eq!(running.engine().rules().queries().len(), 2);
    running.push_event("r", 0, &json!({ "f": 50 })).unwrap();
    running.push_event("r", 1, &json!({ "f": 212 })).unwrap();
    assert_eq!(*seen.borrow(), [("all", 10.0.into()), ("all", 100.0.into()), ("hot", 100.0.into())]);
}
