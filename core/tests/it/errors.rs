//! What a user sees for rules that are wrong, or allowed and probably not meant.

use eddyline_core::{Header, Options, Rules};

fn compile(rules: &str) -> Result<Rules, eddyline_core::Diagnostic> {
    let (mut options, mut header) = (Options::default(), Header::default());
    (header.fields, header.complete) = (["sensor", "temperature", "state"].map(String::from).into(), true);
    options.headers.push(header);
    Rules::compile_with(rules, &options)
}

#[test]
fn errors_show_the_line_a_caret_and_the_way_out() {
    let wrong = [
        "",
        "SELCT sensor FROM r",
        "SELECT sensor FORM r",
        "SELECT sensor FROM r KEPP 10 ROWS",
        "SELECT sensor FROM r KEEP 10 MINUTS",
        "SELECT sensor FROM r KEEP 10",
        "SELECT sensor FROM r KEEP 5m",
        "SELECT sensor FROM r WHERE state = 'on' KEEP 10 ROWS",
        "SELECT sensor FROM r ORDER BY sensor",
        "SELECT sensor, FROM r",
        "SELECT sensor FROM r\nSELECT state FROM r",
        "SELECT (1 + 2 FROM r",
        "SELECT sensor FROM r WHERE state = 'on",
        "SELECT sensor FROM r WHERE state = ‘on’",
        "SELECT sensor FROM r WHERE state = \"on\"",
        "SELECT sensor FROM r WHERE 1 < temperature < 2",
        "SELECT avg(temprature) FROM r",
        "SELECT pressure FROM r",
        "SELECT mean(temperature) FROM r",
        "SELECT max(temperature, 0) FROM r",
        "SELECT percentile(temperature, 95) FROM r",
        "SELECT forecast(temperature, 5) FROM r",
        "SELECT shape_distance(temperature, [1, 'high']) FROM r",
        "SELECT sum(temperature > 5) FROM r",
        "SELECT avg(max(temperature)) FROM r",
        "SELECT sensor FROM r WHERE avg(temperature) > 5",
        "SELECT sensor FROM r HAVING count(*)",
        "SELECT sensor AS a, state AS a FROM r",
        "SELECT is_full() FROM r",
        "SELECT sensor FROM r KEEP 0 ROWS",
        "SELECT sensor FROM r KEEP EVERY 1 HOUR KEEP 5 ROWS",
        "SELECT sensor FROM r KEEP UNTIL ('5pm')",
        "CREATE PARAMETER top = 5;\nSELECT sensor FROM r WHERE temperature > $tpo",
        "CREATE PARAMETER top = 5;\nSELECT sensor FROM r WHERE temperature > top",
        "CREATE PARAMETER n = 5;\nSELECT sensor FROM r KEEP $n",
        "CREATE STREAM s (x FLAOT);\nSELECT x FROM s",
        "CREATE STREAM s (a FLOAT, b FLOAT);\nINSERT INTO s SELECT sensor FROM r",
        "CREATE TABLE t;\nSELECT x FROM t",
        "SELECT sensor FROM a KEEP LAST, b",
        "SELECT a.sensor FROM a KEEP LAST, b WHERE avg(a.temperature) > 5",
        "SELECT sensor FROM r WHERE sensor IN (SELECT sensor FROM other)",
        "INSERT INTO a SELECT x FROM b;\nINSERT INTO b SELECT x FROM a",
    ];
    let shown = wrong.map(|rules| compile(rules).expect_err(rules).render(rules, "rules.ccl"));
    insta::assert_snapshot!(shown.join("\n\n"));
}

#[test]
fn warnings_name_endless_state_and_likely_slips() {
    let doubtful = [
        "SELECT median(temperature) FROM r",
        "SELECT DISTINCT sensor FROM r",
        "SELECT sensor FROM r KEEP 5 MINUTES ALERT WHEN temperature > 8",
        "SELECT sensor FROM r KEEP 5 MINUTES GROUP BY sensor HAVING count(*) = 0",
        "SELECT a.sensor FROM a KEEP ALL, b",
        "SELECT a.sensor FROM a, b",
        "SELECT avg(b.temperature) FROM a, b KEEP 1 HOUR",
        "SELECT sensor FROM r WHERE state = NULL",
        "INSERT INTO celsius SELECT sensor FROM r;\nSELECT sensor FROM celcius",
    ];
    let show = |rules| match compile(rules).unwrap().warnings() {
        [only] => only.render(rules, "rules.ccl"),
        other => panic!("{rules}: {other:?}"),
    };
    insta::assert_snapshot!(doubtful.map(show).join("\n\n"));
    assert_eq!(compile("SELECT sensor, variance(temperature) FROM r GROUP BY sensor").unwrap().warnings(), []);
}

#[test]
fn rules_that_do_nothing_or_something_else_are_warned_of() {
    let recognize = |clause: &str| format!("SELECT * FROM r MATCH_RECOGNIZE ({clause})");
    for (rules, warning) in [
        ("SELECT sensor FROM r KEEP EVERY 1 MINUTE ORDER BY temperature LIMIT 2".into(), Some("nothing to order")),
        ("SELECT sensor FROM r KEEP SESSION 1 MINUTE PER sensor ORDER BY temperature LIMIT 2".into(), None),
        ("SELECT sensor FROM r WHERE temperature - 1".into(), Some("never true")),
        ("SELECT _time + 1 MONTH FROM r".into(), Some("not a unit")),
        ("SELECT month(_time) + 1 AS month FROM r".into(), None),
        (recognize("MEASURES count(*) AS n PATTERN (A) DEFINE A AS temperature + 1"), Some("never true")),
        (recognize("MEASURES count(*) AS state ALL ROWS PER MATCH PATTERN (A)"), Some("hides the event's own `state`")),
        (recognize("MEASURES A.state AS state PATTERN (A)"), None),
    ] {
        let warned: Vec<String> = compile(&rules).unwrap().warnings().iter().map(|it| it.message().into()).collect();
        assert_eq!(warned.len(), usize::from(warning.is_some()), "{rules}: {warned:?}");
        assert!(warning.is_none_or(|warning| warned[0].contains(warning)), "{rules}: {warned:?}");
    }
}

#[test]
fn state_that_is_never_freed_for_a_key_is_warned_of_apart() {
    let warned = |rules: &str| {
        let rules = Rules::compile(rules).unwrap();
        rules.key_warnings().iter().map(|warning| warning.help().unwrap().to_owned()).collect::<Vec<_>>().concat()
    };
    for (head, tail) in [
        ("SELECT sum(x) FROM r", ""),
        ("SELECT sum(x) FROM r KEEP ALL", ""),
        ("SELECT sum(x) FROM r KEEP LAST", ""),
        ("SELECT sum(x) FROM r KEEP 5 ROWS", ""),
        ("SELECT sum(x) FROM r KEEP EVERY 5 ROWS", ""),
        ("SELECT time_avg(x) FROM r KEEP 1 HOUR", ""),
        ("SELECT prev(x) FROM r", ""),
        ("SELECT x FROM r", "OUTPUT ON CHANGE"),
        ("SELECT k FROM r KEEP EVERY 1 HOUR", "ALERT WHEN sum(x) > 2 CLEAR WHEN sum(x) < 1"),
        ("SELECT k FROM r", "ALERT WHEN hour(_time) = x"),
    ] {
        assert!(warned(&format!("{head} GROUP BY k {tail}")).contains("EXPIRE AFTER"), "{head} {tail}");
        assert_eq!(warned(&format!("{head} GROUP BY k EXPIRE AFTER 1 DAY {tail}")), "");
        assert_eq!(warned(&format!("{head} {tail}")), "");
    }
    for rules in ["SELECT sum(x) FROM r KEEP LAST PER k", "SELECT r.x FROM s, r KEEP LAST PER k"] {
        assert!(warned(rules).contains("KEEP 1 DAY") && warned(&format!("{rules} KEEP 1 DAY")).is_empty(), "{rules}");
    }
    assert_eq!(warned("SELECT k FROM r KEEP 5 ROWS KEEP 1 HOUR GROUP BY k ALERT WHEN sum(x) > 2"), "");
}

#[test]
fn rules_can_read_the_stream_of_trouble_and_do_nothing_else_with_it() {
    let rules = Rules::compile("SELECT x FROM r; SELECT * FROM _trouble WHERE limit = 'keys';").unwrap();
    assert!(rules.inputs().len() == 1 && rules.warnings().is_empty());
    let mut events = eddyline_core::Batch::new();
    events.event(1).set("x", 1);
    events.event_in(eddyline_lang::plan::TROUBLE, 2).set("query", "q").set("key", 7).set("limit", "keys");
    let mut engine = eddyline_core::Engine::new(&rules, eddyline_core::Strategy::Reactive);
    let rows: Vec<String> = engine.push(&events).unwrap().rows().map(|row| row.to_string()).collect();
    assert!(
        rows.len() == 2 && rows[1].ends_with(r#""query":"q","key":"7","limit":"keys","message":null}"#),
        "{rows:?}"
    );
    for wrong in ["INSERT INTO _trouble SELECT x FROM r;", "CREATE STREAM _Trouble; SELECT x FROM r;"] {
        assert!(Rules::compile(wrong).unwrap_err().message().contains("the engine's own stream"));
    }
    assert!(Rules::compile("SELECT other FROM _trouble;").is_err());
}
