//! Conditions that compare the steps of a pattern or the sides of a join: their indexes change no row, their cost does
//! not grow with the rows held, and in a live run a search that no index can serve is cut short.

use eddyline_core::{Batch, Engine, Error, Options, Rules, Strategy};
use eddyline_engine::section::Section;

use crate::harness::{Case, Dice, SECOND, check_generated};
use crate::patterns::POLICIES;

/// A condition between two sources. Most are seldom true, so that searches are long.
fn comparison(dice: &mut Dice, a: &str, b: &str) -> String {
    const FORMS: [&str; 22] = [
        "@.x > #.x",
        "@.x <= #.y",
        "@.x > #.x + 12",
        "@.x >= #.x + $p",
        "@.x + 15 < #.y",
        "@.x - #.x >= 14",
        "2 * @.x - 3 > #.x * 3 + 20",
        "@.x * #.y < -40",
        "@.x / #.x > 4",
        "@.x - @.y > #.x + 5",
        "abs(@.x - #.x) < 1",
        "abs(@.x - #.y) > 15",
        "@.x BETWEEN #.x + 3 AND #.y",
        "NOT @.x < #.x + 13",
        "(@.x > #.x + 16 OR @.y < #.y - 16)",
        "(@.x > #.x + 14 OR @.x % 7 = #.y)",
        "@.x + #.x = 21",
        "coalesce(@.x, 30) > floor(#.x) + 15",
        "CAST(@.x AS INTEGER) - CAST(#.x AS INTEGER) > 13",
        "@._time - #._time >= 20 SECONDS",
        "@._time > #._time + #.x * 2 SECONDS",
        "(@.x + #.y) % 9 = 0",
    ];
    let (a, b) = if dice.one_in(2) { (a, b) } else { (b, a) };
    let forms = if dice.one_in(4) { &FORMS[..2] } else { &FORMS };
    dice.pick(forms).replace('@', a).replace('#', b)
}

/// So many events with the key k, whose x and y are level, rise or fall, and may be null, text or very large.
fn case(dice: &mut Dice, rules: String, count: usize) -> Case {
    const ODD: [&str; 8] = ["", "", "", "on", "010", "1e300", "9007199254740993", "9007199254740992"];
    let (slope, odd, unit) = (dice.pick(&[0.0, 0.0, 0.3, -0.3]), dice.pick(&[0, 3, 8]), dice.pick(&[1.0, 1.0, 0.7]));
    let cells = |dice: &mut Dice, n: usize| {
        let mut number = || match odd > 0 && dice.one_in(10) {
            true => dice.pick(&ODD[..odd]).to_owned(),
            false => ((dice.below(20) as f64 - 3.0 + (slope * n as f64).round()) * unit).to_string(),
        };
        let (x, y) = (number(), number());
        vec![n.to_string(), dice.pick(&["1", "1", "1", "1", "1", "2"]).into(), x, y]
    };
    let mut second = dice.pick(&[-20, 1_767_225_590]);
    let event = |n: usize| {
        second += dice.pick(&[0, 1, 1, 2]);
        (second, "r", cells(dice, n))
    };
    let events = (0..count).map(event).collect();
    let table = (0..if rules.contains(" t ") { 70 } else { 0 }).map(|n| cells(dice, n)).collect();
    let rules = format!("CREATE PARAMETER p = 11; CREATE TABLE t; {rules}");
    Case { rules, fields: vec!["n", "k", "x", "y"], events, table, until: Some(second + 9), ..Case::default() }
}

#[test]
fn generated_patterns_that_compare_steps() {
    check_generated(100, |dice| {
        let pattern = dice.pick(&[
            "A, B",
            "A, B, C",
            "A, B, C",
            "A, B, C, D",
            "A & B, C",
            "A, (B | C)",
            "A, B{2}, C",
            "A, B+, C",
            "A, B, !T",
            "A, !T, B, C",
            "[9 SECONDS: A, B, !T], C",
        ]);
        let has = |name: &&str| pattern.replace("SECONDS", "").contains(name);
        let steps: Vec<&str> = ["A", "B", "C", "D"].into_iter().filter(has).collect();
        let mut conditions = Vec::from_iter(has(&"T").then(|| "T.y = 7".to_owned()));
        for _ in 0..steps.len() - usize::from(!dice.one_in(4)) {
            let first = dice.below(steps.len() - 1);
            let second = first + 1 + dice.below(steps.len() - 1 - first);
            conditions.push(comparison(dice, steps[first], steps[second]));
        }
        let items: Vec<String> = steps.iter().map(|it| format!("{it}.n AS n_{it}")).collect();
        let sources: Vec<String> =
            steps.iter().copied().chain(Some("T").filter(has)).map(|it| format!("r {it}")).collect();
        let rules = format!(
            "SELECT {} FROM {} MATCHING [{} SECONDS: {pattern}] POLICY {} WHERE {} {};",
            items.join(", "),
            sources.join(", "),
            if steps.len() > 3 { 14 } else { dice.pick(&[12, 20]) },
            dice.pick(&[&POLICIES[..7], &POLICIES[9..], &["NEXT"]].concat()),
            conditions.join(" AND "),
            dice.pick(&["", "", "GROUP BY k"])
        );
        case(dice, rules, 44)
    });
}

#[test]
fn generated_joins_that_compare_sides() {
    check_generated(80, |dice| {
        let keeps = ["KEEP 60 ROWS", "KEEP 50 SECONDS", "KEEP 50 ROWS PER k", "KEEP EVERY 70 SECONDS"];
        let own = dice.pick(&["", "", "KEEP 49 ROWS"]);
        let other = if dice.one_in(4) { "t b".into() } else { format!("r b {}", dice.pick(&keeps)) };
        let mut on = Vec::from_iter((0..1 + dice.below(2)).map(|_| comparison(dice, "a", "b")));
        on.extend(dice.one_in(3).then(|| dice.pick(&["a.k = b.k", "a.k = b.k", "b.y > 9"]).into()));
        let rest = match dice.below(5) {
            0 => format!("JOIN r c KEEP LAST ON {}", comparison(dice, "b", "c")),
            1 => format!("WHERE b.n IS NULL OR {}", comparison(dice, "a", "b")),
            _ => String::new(),
        };
        let (kind, mut on) = (dice.pick(&["", "LEFT"]), on.join(" AND "));
        if other == "t b" {
            on = on.replace("b._time", "CAST(b.x AS TIMESTAMP)");
        }
        let rest = rest.replace("b._time", "a._time");
        case(dice, format!("SELECT a.n, b.n AS m FROM r a {own} {kind} JOIN {other} ON {on} {rest};"), 90)
    });
}

/// One event a second. `v` is drawn from 0 to 100, `step` from 0 and 100, and `down` falls.
fn readings(seconds: std::ops::Range<i64>) -> Batch {
    let mut events = Batch::new();
    for second in seconds {
        let mut dice = Dice::new(second as u64);
        let (v, step) = (dice.below(100_001) as f64 / 1_000.0, dice.pick(&[0.0, 100.0]));
        events.event(second * SECOND).set("v", v).set("step", step).set("down", -second as f64).set("k", "card");
    }
    events
}

/// Asserts that the work for each event and row grows no faster than its logarithm with the events held.
fn assert_flat(rules: &str) {
    let work = |n: i64| {
        let rules = Rules::compile(&rules.replace("$n", &n.to_string())).unwrap();
        let mut engine = Engine::new(&rules, Strategy::Reactive);
        let rows = engine.push(&readings(0..2 * n)).unwrap().len();
        engine.rows_touched() as f64 / (2 * n + rows as i64) as f64
    };
    let (small, large) = (work(100), work(1_000));
    assert!(large < 2.0 * small, "{rules}: {small} then {large}");
}

#[test]
fn comparisons_between_steps_cost_no_more_in_a_longer_scope() {
    let shapes = [
        ("A, B, C", "B.v > A.v AND C.v > B.v + 200"),
        ("A, B, C", "B.v > A.v + 200 AND C.v > B.v"),
        ("A, B, C", "B.v > A.v AND C.v < B.v AND C.v - A.v > 200"),
        ("A, B, C", "B.v > A.v + 60 AND C.v > B.v + 60"),
        ("A, B, C", "2 * B.v + 1 < A.v / 2 AND abs(C.v - B.v) > sqrt(B.v) + 100"),
        ("A, B, C", "B.step > A.step AND C.step >= B.step + 100"),
        ("A, B, C", "B.down > A.down AND C.v > B.v"),
        ("A, B, C", "B.v > A.v AND C._time - B._time > 1 DAY"),
        ("A, B, C, D", "B.v < A.v - 40 AND C.v < B.v - 40 AND D.v < C.v - 40"),
        ("A, B, C, D", "B.v > A.v AND C.v > B.v + 200 AND D.v > C.v"),
        ("A & B, C", "B.v > A.v AND C.v > B.v + 200"),
        ("A, B+, C", "B.v > A.v + 200"),
        ("A, B, !T", "B.v > A.v + 200 AND T.v < 0"),
    ];
    for (pattern, condition) in shapes {
        let sources =
            ["A", "B", "C", "D", "T"].into_iter().filter(|it| pattern.contains(it)).map(|it| format!("r {it}"));
        let head = format!("SELECT A.v FROM {} MATCHING [$n SECONDS: {pattern}]", Vec::from_iter(sources).join(", "));
        for policy in ["CHRONOLOGICAL", "RECENT CONSUME", "STRICT", "NEXT", "UNRESTRICTED"] {
            assert_flat(&format!("{head} POLICY {policy} WHERE {condition}"));
        }
    }
}

#[test]
fn comparisons_between_steps_cost_no_more_for_each_match_in_a_longer_scope() {
    for policy in &POLICIES[..10] {
        let head = "SELECT A.v FROM r A, r B, r C MATCHING [$n SECONDS: A, B, C]";
        assert_flat(&format!("{head} POLICY {policy} WHERE B.v > A.v AND C.v > B.v + 50"));
    }
}

#[test]
fn comparisons_between_sides_cost_no_more_in_a_longer_window() {
    for condition in [
        "a.v > b.v + 200",
        "a.k = b.k AND a.v - b.v > 99",
        "abs(a.v - b.v) < 0.001",
        "a.v > b.v AND a.step > b.step + 100",
        "a._time > b._time + 1 DAY",
    ] {
        assert_flat(&format!("SELECT a.v FROM r a KEEP $n SECONDS JOIN r b KEEP $n SECONDS ON {condition}"));
    }
}

#[test]
fn a_condition_on_the_last_step_is_tested_once_for_each_event_held() {
    let rules = "SELECT A.v FROM r A, r B, r C MATCHING [1 HOUR: A, B, C] WHERE B.v <> A.v AND (B.v + C.v) % 7 > 8";
    let mut engine = Engine::new(&Rules::compile(rules).unwrap(), Strategy::Reactive);
    assert!(engine.push(&readings(0..300)).unwrap().is_empty());
    assert!(engine.rows_touched() < 300 * 300, "{}", engine.rows_touched());
}

#[test]
fn a_live_search_passes_its_limit_at_the_same_event_after_any_restores() {
    let queries = [
        "r A, r B, r C MATCHING [1 HOUR: A, B, C] WHERE (A.v + B.v) % 7 > 8",
        "r A, r B, r C MATCHING [200 SECONDS: A, B, C] WHERE B.v > A.v + 30 AND A.v + B.v + C.v = 150.0005",
        "r A, r B, r C MATCHING [1 HOUR: A, B, C] POLICY UNRESTRICTED WHERE A.v > 50 AND C.v > B.v",
        "r A KEEP 1 HOUR, r B KEEP 1 HOUR, r C WHERE B.v > C.v AND (A.v + B.v) % 7 > 8",
    ];
    let mut options = Options::default();
    options.limits.partial_matches = 1_500;
    for (query, strategy) in queries.into_iter().flat_map(|query| Strategy::ALL.map(|it| (query, it))) {
        let section = &Section::all(&Rules::compile_with(&format!("SELECT A.v FROM {query}"), &options).unwrap())[0];
        let fails_at = |restores_every: i64| {
            let mut engine = section.engine(strategy);
            (0..400).find_map(|second| {
                if second % restores_every == 0 {
                    let saved = section.save(&mut engine, None).unwrap();
                    section.load(&mut engine, &saved).unwrap();
                }
                Some((second, engine.push(&readings(second..second + 1)).err()?))
            })
        };
        let (second, error) = fails_at(i64::MAX).expect(query);
        assert!(matches!(&error, Error::Limit { limit, .. } if limit == "partial-matches"), "{error}");
        assert_eq!([1, 7].map(|every| fails_at(every).unwrap().0), [second; 2], "{query} under {strategy}");
        let passes = |end: i64| section.engine(strategy).push(&readings(0..end)).is_ok();
        assert!(passes(second) && !passes(second + 1), "{query} under {strategy}");
    }
}
