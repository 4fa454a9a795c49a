//! Generated windows, alerts, joins and state machines give the same rows in every mode.

use std::collections::BTreeMap;

use eddyline_core::{Alert, Output, Strategy};

use crate::harness::{Case, Dice, SECOND, check_each, check_generated};
use crate::saved_state::{self, matches, started, windows};

/// Every stream here has the fields k and j, which have few values, and x and y, which are mostly numbers.
pub fn case(dice: &mut Dice, rules: String, streams: &[&'static str]) -> Case {
    let flavour = dice.below(4);
    let mut second = dice.pick(&[0, 0, -7, 86_390, 1_767_225_590]);
    let mut events = Vec::new();
    for _ in 0..1 + dice.below(40) {
        second += dice.pick(&[0, 0, 1, 1, 1, 2, 3, 7]);
        events.push((second, dice.pick(streams), cells(dice, flavour)));
    }
    let table = (0..dice.below(5)).map(|_| cells(dice, flavour)).collect();
    let (members, until) = (dice.one_in(6), dice.one_in(3).then(|| second + dice.below(12) as i64));
    let rules = format!("CREATE PARAMETER p = {}; CREATE TABLE t;\n{rules}", 1 + dice.below(4));
    Case { rules, fields: vec!["k", "j", "x", "y"], events, table, members, until, equivalent: None }
}

fn cells(dice: &mut Dice, flavour: usize) -> Vec<String> {
    const ODD: [&str; 14] = [
        "",
        "",
        "on",
        "007",
        "010",
        "09.5",
        "true",
        "1e300",
        "-1e300",
        "1e-300",
        "5e-324",
        "9007199254740993",
        "-9223372036854775807",
        "0.1",
    ];
    let number = |dice: &mut Dice| match flavour {
        0 => dice.below(6).to_string(),
        1 => format!("{}", (dice.below(1_000) as f64 - 300.0) / 100.0),
        _ if dice.one_in(if flavour == 2 { 12 } else { 3 }) => dice.pick(&ODD).to_owned(),
        _ => format!("{}", dice.below(12) as f64 / 2.0),
    };
    let keys: &[&str] = if flavour == 3 { &["a", "b", "", "1", "01", "1.0", "true"] } else { &["a", "b", "c"] };
    vec![dice.pick(keys).into(), dice.pick(&["1", "2"]).into(), number(dice), number(dice)]
}

fn value(dice: &mut Dice) -> &'static str {
    match dice.one_in(3) {
        true => dice.pick(&[
            "x + y",
            "x * 0.1",
            "-x",
            "x / y",
            "CAST(x AS INTEGER)",
            "_time",
            "concat(x * 4)",
            "CAST(x * 4 AS STRING)",
            "coalesce(x, 1)",
            "CASE WHEN y > 2 THEN x ELSE 3 END",
        ]),
        false => dice.pick(&["x", "x", "y"]),
    }
}

fn test(dice: &mut Dice, operand: fn(&mut Dice) -> String) -> String {
    let compare = dice.pick(&[">", ">=", "<", "<=", "=", "<>"]);
    match dice.below(10) {
        0 => format!("({} {} {})", test(dice, operand), dice.pick(&["AND", "OR"]), test(dice, operand)),
        1 => format!("NOT {}", test(dice, operand)),
        2 => format!("{} {compare} {}", operand(dice), operand(dice)),
        3 => format!("abs(x - {}) {compare} {} {} 2", operand(dice), operand(dice), dice.pick(&["*", "/", "+"])),
        _ => format!("{} {compare} {}", operand(dice), dice.pick(&["0", "1", "2", "2.5", "3", "$p"])),
    }
}

fn row_test(dice: &mut Dice) -> String {
    match dice.below(12) {
        0 => dice.pick(&["k = 'a'", "x <> 'on'", "k IN ('a', 1)", "x IS NOT NULL"]).into(),
        1 => dice.pick(&["x IN (SELECT y FROM t)", "k NOT IN (SELECT k FROM r KEEP 3 SECONDS WHERE x > 3)"]).into(),
        _ => test(dice, |dice| value(dice).into()),
    }
}

fn aggregate(dice: &mut Dice) -> String {
    const UNARY: [&str; 16] = [
        "count", "sum", "avg", "avg", "min", "max", "first", "last", "median", "var_pop", "var_samp", "stddev",
        "zscore", "increase", "time_avg", "expected",
    ];
    const BINARY: [&str; 6] = ["covar_pop", "covar_samp", "corr", "regr_slope", "regr_intercept", "regr_r2"];
    match dice.below(14) {
        0 | 1 => "count(*)".into(),
        2 => format!("count(DISTINCT {})", value(dice)),
        3 => format!("{}({}, {})", dice.pick(&BINARY), value(dice), value(dice)),
        4 => format!("percentile({}, {})", value(dice), dice.pick(&["0", "0.3", "0.9", "1"])),
        5 => format!("expected({}, 4)", row_test(dice)),
        6 if dice.one_in(2) => dice
            .pick(&["anomaly(@)", "forecast(@, 2 SECONDS)", "shape_distance(@, [1, 0, 2])"])
            .replace('@', value(dice)),
        _ => format!("{}({})", dice.pick(&UNARY), value(dice)),
    }
}

pub fn sliding(dice: &mut Dice) -> String {
    let n = 1 + dice.below(5);
    match dice.below(9) {
        0..=2 => format!("KEEP {n} SECONDS"),
        3 | 4 => format!("KEEP {n} ROWS"),
        5 => "KEEP ($p + 1) ROWS".into(),
        6 => format!("KEEP {} ROWS PER {}", 1 + dice.below(2), dice.pick(&["j", "k", "(k, j)", "x > 2"])),
        7 => "KEEP LAST".into(),
        _ => format!(
            "{} {}",
            dice.pick(&["KEEP 3 SECONDS", "KEEP 3 ROWS", "KEEP LAST PER j"]),
            dice.pick(&["KEEP 4 ROWS", "KEEP 2 ROWS PER k", "KEEP 5 SECONDS"])
        ),
    }
}

fn batch(dice: &mut Dice) -> String {
    let n = 1 + dice.below(5);
    match dice.below(9) {
        0 | 1 => format!("KEEP EVERY {n} ROWS{}", dice.pick(&["", "", " PER j"])),
        2..=4 => format!("KEEP EVERY {n} SECONDS"),
        // Hops that overlap this much make the engine cut its passes short.
        6 if n == 5 => "KEEP 5 SECONDS EVERY 125 MILLISECONDS".into(),
        5 | 6 => format!("KEEP {n} SECONDS EVERY {} SECONDS", 1 + dice.below(4)),
        7 => format!("KEEP SESSION {n} SECONDS{}", dice.pick(&["", "", " PER j"])),
        _ => "KEEP UNTIL ('00:00:05', 'FRI 00:00:20')".into(),
    }
}

fn hold(dice: &mut Dice) -> String {
    if dice.one_in(2) { format!(" FOR {} SECONDS", dice.below(5)) } else { String::new() }
}

/// Conditions that the clock alone changes.
const CLOCK_TESTS: [&str; 5] = [
    "second(_time) % 6 < 3",
    "second(_time) >= 4 * $p",
    "epoch(_time) % 5 > 1.5",
    "hour(_time) = 0",
    "_time - date_trunc('minute', _time) BETWEEN 3 SECONDS AND 12 SECONDS",
];

/// `GROUP BY` and all that follows it. `condition` gives what to judge.
fn ending(dice: &mut Dice, key: &str, alerts: bool, condition: fn(&mut Dice) -> String) -> String {
    let group = if dice.one_in(3) { String::new() } else { format!(" GROUP BY {key}") };
    let timed = |dice: &mut Dice| match dice.below(3) {
        0 => dice.pick(&CLOCK_TESTS).to_owned(),
        _ => format!("({} {} {})", condition(dice), dice.pick(&["AND", "OR"]), dice.pick(&CLOCK_TESTS)),
    };
    let judge = match dice.below(if alerts { 8 } else { 4 }) {
        6 => format!(" ALERT WHEN {}{}", timed(dice), hold(dice)),
        7 => format!(" ALERT WHEN {}{} CLEAR WHEN {}{}", timed(dice), hold(dice), timed(dice), hold(dice)),
        0 => format!(" HAVING {}", condition(dice)),
        4 => format!(" ALERT WHEN {}{}", condition(dice), hold(dice)),
        5 => format!(" ALERT WHEN {}{} CLEAR WHEN {}{}", condition(dice), hold(dice), condition(dice), hold(dice)),
        _ => String::new(),
    };
    let pace = dice.pick(&[" OUTPUT ON CHANGE", " OUTPUT FIRST EVERY 3 SECONDS", " OUTPUT LAST AFTER 2 SECONDS"]);
    format!("{group}{judge}{}", if dice.one_in(3) { pace } else { "" })
}

/// A query over one stream that gives the same four fields. A named window brings its own `KEEP`.
pub fn query(dice: &mut Dice, from: &str, is_window: bool) -> String {
    let (keep, facts): (String, &[&str]) = match dice.below(7) {
        _ if is_window => (String::new(), &["is_full()"]),
        0 => (String::new(), &["x"]),
        1..=3 => (sliding(dice), &["is_full()"]),
        _ => match batch(dice) {
            keep if keep.contains("UNTIL") => (keep, &["window_start()", "window_end()"]),
            keep => (keep, &["is_full()", "window_start()", "window_end()"]),
        },
    };
    let (distinct, aggregates) = (dice.one_in(8), !dice.one_in(4));
    let x = if aggregates { aggregate(dice) } else { value(dice).into() };
    let y = match dice.below(if aggregates { 8 } else { 3 }) {
        0 => dice.pick(&["prev(x)", "x - prev(y, 2)"]).into(),
        1 | 2 => "y".into(),
        3 => format!("CAST({} AS STRING)", dice.pick(facts)),
        4 => format!("CAST(collect(x{}) AS STRING)", dice.pick(&["", " ORDER BY y", " ORDER BY j DESC"])),
        _ => aggregate(dice),
    };
    let filter = if dice.one_in(3) { format!(" WHERE {}", row_test(dice)) } else { String::new() };
    let key = dice.pick(&["k", "k", "k, j", "j"]);
    let ending = ending(dice, key, !distinct, if aggregates { |dice| test(dice, aggregate) } else { row_test });
    format!(
        "SELECT {}k, j, {x} AS x, {y} AS y FROM {from} {keep}{filter}{ending};\n",
        if distinct { "DISTINCT " } else { "" }
    )
}

/// A join of some of `streams` that gives the same four fields.
pub fn join(dice: &mut Dice, streams: &[&str]) -> String {
    let source = |dice: &mut Dice, stream: &str, label: &str| match dice.below(8) {
        _ if ["t", "w"].contains(&stream) => format!("{stream} {label}"),
        0 | 1 => format!("{stream} {label}"),
        2 => format!("{stream} {label} KEEP EVERY 4 SECONDS"),
        _ => format!("{stream} {label} {}", sliding(dice)),
    };
    let link = |dice: &mut Dice, a: &str, b: &str| {
        let forms = [
            "@.k = #.k",
            "@.k = #.k",
            "@.k = #.k AND @.j = #.j",
            "@.x = #.y + 1",
            "@.x < #.x",
            "@.j = #.j AND #.x > 1",
            "@.k = #.k OR @.x = 1",
        ];
        dice.pick(&forms).replace('@', a).replace('#', b)
    };
    let labels = &["a", "b", "c"][..2 + dice.below(2)];
    let mut from = source(dice, streams[0], "a");
    let mut filter = Vec::new();
    for (position, label) in labels.iter().enumerate().skip(1) {
        let (stream, earlier) = (dice.pick(streams), dice.pick(&labels[..position]));
        let (source, link) = (source(dice, stream, label), link(dice, earlier, label));
        match dice.below(5) {
            0 | 1 => from += &format!(" LEFT JOIN {source} ON {link}"),
            2 => from += &format!(" JOIN {source} ON {link}"),
            choice => {
                from += &format!(", {source}");
                filter.extend((choice == 3 || position == 2).then(|| format!("({link})")));
            }
        }
    }
    filter.extend(dice.one_in(5).then(|| dice.pick(&["b.k IS NULL", "a.x > 1", "coalesce(b.j, 1) = a.j"]).to_owned()));
    let filter = if filter.is_empty() { String::new() } else { format!(" WHERE {}", filter.join(" AND ")) };
    let ending = ending(dice, "a.k", true, |dice| dice.pick(&["a.x > 2", "a.x < b.y"]).into());
    format!("SELECT a.k AS k, b.j AS j, a.x AS x, {}.y AS y FROM {from}{filter}{ending};\n", labels[labels.len() - 1])
}

/// Draws a case, and makes the keys of some of its queries expire.
pub fn expiring(dice: &mut Dice, draw: fn(&mut Dice) -> Case) -> Case {
    let with_expiry = |dice: &mut Dice, query: &str| {
        let Some(group) = query.find(" GROUP BY ").filter(|_| !dice.one_in(4)) else { return query.to_owned() };
        let ends = [" HAVING ", " ALERT ", " ORDER ", " OUTPUT ", ")", ";"].map(|clause| query[group..].find(clause));
        let (head, tail) = query.split_at(group + ends.into_iter().flatten().min().unwrap());
        format!("{head} EXPIRE AFTER {} SECONDS{tail}", 1 + dice.below(8))
    };
    loop {
        let mut case = draw(dice);
        case.rules = case.rules.split_inclusive(';').map(|query| with_expiry(dice, query)).collect();
        if case.rules.contains("EXPIRE") && case.run().is_ok() {
            return case;
        }
    }
}

#[test]
fn keys_that_expire() {
    check_generated(200, |dice| {
        let draw = dice.pick(&[windows, windows, windows, matches, saved_state::joins, state_machines]);
        expiring(dice, draw)
    });
}

#[test]
fn keys_that_expire_amid_reminders_fills_and_ticks() {
    check_generated(200, |dice| {
        let draw = dice.pick(&[everyday, everyday, everyday, ticking]);
        expiring(dice, draw)
    });
}

#[test]
fn nothing_is_left_of_keys_that_have_expired() {
    let check = |case: &Case, _| {
        let run = case.run()?;
        let (_, group) = case.rules.split_once(" GROUP BY ").unwrap();
        let (group, _) = group.split_once(" EXPIRE ").unwrap();
        let leaves_nothing = |strategy| {
            let (mut engine, mut last_alerts) = (started(&run, strategy), BTreeMap::new());
            let mut note = |output: &Output| {
                for row in output.rows() {
                    last_alerts.insert(Vec::from_iter(group.split(", ").map(|part| row.get(part))), row.alert());
                }
            };
            note(engine.push(&run.events).unwrap());
            note(engine.advance(engine.clock().unwrap_or(0) + 60 * SECOND).unwrap());
            last_alerts.values().all(|&alert| alert != Some(Alert::Firing)) && engine.stats().bytes_held == 0
        };
        if Strategy::ALL.into_iter().all(leaves_nothing) {
            Ok(true)
        } else {
            Err("state or a firing alert is left".into())
        }
    };
    check_each(200, check, |dice| {
        expiring(dice, |dice| {
            let mut queries = std::iter::repeat_with(|| query(dice, "r", false));
            let rules = queries.find(|query| !query.contains("(SELECT")).unwrap();
            case(dice, rules, &["r"])
        })
    });
}

#[test]
fn windows_and_alerts() {
    check_generated(600, |dice| {
        let rules = query(dice, "r", false);
        case(dice, rules, &["r", "r", "r", "r", "other"])
    });
}

/// What a window does in silence is too rare among the others: a value that outlasts its row, and a report without one.
#[test]
fn windows_in_silence() {
    check_generated(200, |dice| {
        let keep = match dice.below(3) {
            0 => batch(dice),
            1 => sliding(dice),
            _ => format!("KEEP {} SECONDS {}", 2 + dice.below(4), sliding(dice)),
        };
        let ending = dice.pick(&[
            "",
            "OUTPUT ON CHANGE",
            "ALERT WHEN count(*) = 0",
            "ALERT WHEN time_avg(x) > 2 FOR 2 SECONDS OUTPUT FIRST EVERY 6 SECONDS",
            "ALERT WHEN count(x) < $p CLEAR WHEN time_avg(y) > 1 OUTPUT FIRST EVERY 4 SECONDS",
            "ALERT WHEN count(*) < 2 AND second(_time) % 4 > 0",
        ]);
        // The caps of a named window reach across its readers' groups.
        let (head, from) = match dice.one_in(3) {
            true => {
                let window = format!("CREATE WINDOW w SCHEMA (k ANY, j ANY, x ANY, y ANY) {keep};");
                (format!("{window} INSERT INTO w SELECT k, j, x, y FROM r;\n"), "w".into())
            }
            false => (String::new(), format!("r {keep}")),
        };
        let query =
            format!("SELECT k, j, time_avg({}) AS x, count(y) AS y FROM {from} GROUP BY k {ending};", value(dice));
        let reader =
            if dice.one_in(3) { "SELECT k, time_avg(x) FROM result KEEP EVERY 4 SECONDS GROUP BY k;" } else { "" };
        case(dice, format!("{head}{query}\n{reader}"), &["r", "r", "r", "other"])
    });
}

#[test]
fn lists_under_having() {
    check_generated(100, |dice| {
        let keep = if dice.one_in(2) { sliding(dice) } else { batch(dice) };
        let on_list = dice.pick(&["", "", " AND collect(y)[1] > 1", " OR collect(x)[-1] > 2"]);
        let query = |dice: &mut Dice| {
            let having = if dice.one_in(4) { row_test(dice) } else { test(dice, aggregate) };
            format!("SELECT k, collect(x) AS l, sum(y) AS s FROM r {keep} GROUP BY k HAVING {having}{on_list};\n")
        };
        let first = query(dice);
        // Several queries that differ only in a constant of `HAVING` share their window.
        let others = ["> 1", "> 3", "= 2"].map(|it| first.replace(" HAVING ", &format!(" HAVING 2 {it} OR ")));
        let rules = if dice.one_in(3) { first + &others.concat() } else { first };
        case(dice, rules, &["r"])
    });
}

#[test]
fn chains_and_unions() {
    check_generated(200, |dice| {
        let mut rules = format!("INSERT INTO m {}", query(dice, "r", false));
        for _ in 0..dice.below(3) {
            let (into, from) = dice.pick(&[("m", "s"), ("m", "r"), ("n", "m")]);
            rules += &format!("INSERT INTO {into} {}", query(dice, from, false));
        }
        let last = if rules.contains("INTO n") && dice.one_in(2) { "n" } else { "m" };
        rules += &query(dice, last, false);
        case(dice, rules, &["r", "r", "s"])
    });
}

#[test]
fn rules_that_split_by_key() {
    check_generated(200, |dice| {
        let mut by_key = |from: &str| loop {
            let rules = query(dice, from, false);
            if rules.contains("GROUP BY k") && !rules.contains("IN (SELECT k") {
                break rules;
            }
        };
        let rules = format!("INSERT INTO m {}{}{}", by_key("r"), by_key("m"), by_key("s"));
        case(dice, rules, &["r", "r", "s"])
    });
}

#[test]
fn queries_that_share_a_window() {
    check_generated(200, |dice| {
        let (field, literals) = dice.pick(&[("k", ["'a'", "'b'", "'1'", "'true'"]), ("y", ["1", "2.0", "0", "2.5"])]);
        let model = query(dice, "r", false);
        let (head, rest) = match model.find(" WHERE ") {
            Some(at) => (&model[..at], format!(" AND {}", &model[at + 7..])),
            None => {
                let clauses = [" GROUP ", " HAVING ", " ALERT ", " OUTPUT ", ";"];
                let at = clauses.iter().filter_map(|clause| model.find(clause)).min().unwrap();
                (&model[..at], model[at..].to_owned())
            }
        };
        let (has_lanes, is_read) = (!dice.one_in(4), dice.one_in(3));
        let (mut shared, mut apart) = (String::new(), String::new());
        for number in 0..4 + dice.below(3) {
            let test = if has_lanes { format!("r.{field} = {}", dice.pick(&literals)) } else { "r.j > 0".into() };
            let (into, rest) = (dice.pick(&["m", "m", "n"]), rest.replace("> 2", &format!("> {}", dice.below(3))));
            shared += &format!("INSERT INTO {into} {head} WHERE {test}{rest}");
            apart += &format!("INSERT INTO {into} {head} WHERE ({test} OR r.j = -{number}.5){rest}");
        }
        let reader = if is_read { query(dice, "m", false) } else { String::new() };
        let case = case(dice, shared.clone() + &reader, &["r", "r", "r", "other"]);
        Case { equivalent: Some(case.rules.replace(&shared, &apart)), ..case }
    });
}

#[test]
fn joins() {
    check_generated(200, |dice| {
        let rules = match dice.one_in(2) {
            true => join(dice, &["r", "s", "s", "t"]),
            false => format!(
                "INSERT INTO m {}INSERT INTO n {}{}",
                query(dice, "r", false),
                query(dice, "r", false),
                join(dice, &["m", "n", "n", "s"])
            ),
        };
        case(dice, rules, &["r", "s"])
    });
}

#[test]
fn named_windows_and_state_machines() {
    check_generated(200, state_machines);
}

pub fn state_machines(dice: &mut Dice) -> Case {
    // The cap keeps a machine that doubles its rows small.
    let keep = format!("{} KEEP 6 ROWS", sliding(dice));
    let mut rules = format!("CREATE WINDOW w SCHEMA (k ANY, j INTEGER, x ANY, y FLOAT) {keep};\n");
    for _ in 0..1 + dice.below(2) {
        rules += "INSERT INTO w ";
        rules += &match dice.below(4) {
            0 => query(dice, "r", false),
            1 => "SELECT * FROM s WHERE k NOT IN (SELECT k FROM w);\n".into(),
            2 => "SELECT r.k, r.j, coalesce(w.x, 0) + 1 AS x, r.y FROM r LEFT JOIN w ON w.k = r.k AND w.j = r.j;\n"
                .into(),
            _ => join(dice, &["r", "w", "w"]),
        };
    }
    rules += &if dice.one_in(3) { join(dice, &["s", "w"]) } else { query(dice, "w", true) };
    case(dice, rules, &["r", "r", "s"])
}

/// Loops in which events of different keys run together, and near misses in which they must not.
#[test]
fn state_machines_with_a_key() {
    check_generated(300, |dice| {
        let kind = dice.pick(&["ANY", "STRING", "INTEGER", "FLOAT", "BOOLEAN"]);
        let keep = dice.pick(&["KEEP LAST PER k", "KEEP LAST PER k KEEP 3 SECONDS", "KEEP LAST PER j", "KEEP LAST"]);
        let mut rules = format!("CREATE WINDOW w SCHEMA (k {kind}, j ANY, x ANY, y ANY) {keep};\n");
        if dice.one_in(3) {
            rules += "INSERT INTO w SELECT k, j, 0 AS x, y FROM s;\n";
        }
        let read = dice.pick(&["r.k", "r.k", "r.j", "r.x", "r.y"]);
        let written = if dice.one_in(5) { "r.j" } else { read };
        let on = dice.pick(&["", " AND w.x < 4", " WHERE r.y NOT IN (SELECT y FROM s KEEP 2 SECONDS WHERE y > 1)"]);
        let next = "CASE WHEN r.x > 3 THEN 0 WHEN w.x IS NULL THEN 1 ELSE w.x + 1 END";
        rules += &format!("INSERT INTO w SELECT {written} AS k, r.j, {next} AS x, w.y ");
        rules += &format!("FROM r LEFT JOIN w ON w.k = {read}{on};\nSELECT * FROM w;");
        case(dice, rules, &["r", "r", "r", "r", "s"])
    });
}

/// A query over one stream with the syntax that [`query`] leaves out. It gives the same four fields.
fn everyday_query(dice: &mut Dice, from: &str) -> String {
    const SCALARS: [&str; 12] = [
        "IF(x > 2, y, x)",
        "twice(x)",
        "[x, y, 3][j]",
        "[x, [y]][-1][1]",
        "bit_xor(shift_left(x, j), 0x3)",
        "regexp_extract(x, '[1-4]+')",
        "regexp_replace(x, y, '1$0')",
        "format('%.1f', x)",
        "lpad(x, 3, '1')",
        "format_time(_time, '%S')",
        "distance(x, y, 0, 0) / 1e5",
        "IF(in_polygon(x, y, [[0, 0], [0, 4], [4, j]]), 3, 1)",
    ];
    let (items, x) = match dice.below(6) {
        0 => (", UNNEST([x, y]) AS m", "m"),
        1 => (", UNNEST(IF(x > 1, [[x], [], [y, 1]])) AS l, UNNEST(l) AS m", "m"),
        _ => ("", dice.pick(&SCALARS)),
    };
    let keep = match dice.below(6) {
        0 => String::new(),
        1 => sliding(dice),
        2 => batch(dice),
        3 => dice.pick(&["KEEP EVERY 1 MONTH", "KEEP EVERY 1 YEAR", "KEEP 4 SECONDS EVERY 3 SECONDS FILL"]).into(),
        _ => format!("KEEP EVERY {} SECONDS FILL", 1 + dice.below(5)),
    };
    let x = match dice.below(4) {
        0 => format!("ewma({x}, 2 SECONDS)"),
        1 => format!("{} FILTER (WHERE {x} > 1)", aggregate(dice)),
        2 => format!("spread({x})"),
        _ => format!("time_avg({x})"),
    };
    let is_timed_batch = (keep.contains("EVERY") && !keep.contains("ROWS")) || keep.contains("SESSION");
    let ending = match dice.below(4) {
        0 if is_timed_batch => {
            let keys = dice.pick(&["x", "x DESC", "y DESC NULLS FIRST, 3", "count(*)"]);
            format!(" GROUP BY k ORDER BY {keys}{}", dice.pick(&["", " LIMIT 1", " LIMIT $p OUTPUT ON CHANGE"]))
        }
        1 | 2 => {
            let clock = |dice: &mut Dice| {
                if dice.one_in(3) { format!(" OR {}", dice.pick(&CLOCK_TESTS)) } else { String::new() }
            };
            let wait =
                |dice: &mut Dice| dice.pick(&["", " FOR 2 SECONDS", " FOR j SECONDS", " FOR min(y) % 4 - 1 SECONDS"]);
            let raise = format!(" GROUP BY k ALERT WHEN {}{}{}", test(dice, aggregate), clock(dice), wait(dice));
            let clear = if dice.one_in(2) {
                format!(" CLEAR WHEN {}{}", test(dice, aggregate), wait(dice))
            } else {
                String::new()
            };
            format!("{raise}{clear}{}", dice.pick(&["", " REPEAT EVERY 1 SECOND", " REPEAT EVERY $p SECONDS"]))
        }
        _ => ending(dice, "k", true, |dice| test(dice, aggregate)),
    };
    format!("SELECT k, j, {x} AS x, {} AS y FROM {from}{items} {keep}{ending};\n", aggregate(dice))
}

const FUNCTIONS: &str = "CREATE FUNCTION twice(v) AS v * 2; CREATE FUNCTION spread(v) AS max(twice(v)) - min(v);\n";

#[test]
fn lists_functions_ranks_fills_and_reminders() {
    check_generated(400, everyday);
}

pub fn everyday(dice: &mut Dice) -> Case {
    let rules = match dice.below(4) {
        0 => format!("WITH a AS ({}) {}", query(dice, "r", false).replace(';', ""), everyday_query(dice, "a")),
        1 => format!("INSERT INTO a {}{}", everyday_query(dice, "r"), query(dice, "a", false)),
        2 if dice.one_in(3) => {
            let from = dice
                .pick(&["a, UNNEST([a.x, 1]) AS m", "a, UNNEST([[a.x], [2]]) AS l, UNNEST(l) AS m JOIN t ON t.j = 1"]);
            format!("INSERT INTO a {} SELECT m FROM {from};", everyday_query(dice, "r"))
        }
        _ => everyday_query(dice, "r"),
    };
    case(dice, format!("{FUNCTIONS}{rules}"), &["r", "r", "r", "other"])
}

#[test]
fn ticks() {
    check_generated(150, ticking);
}

pub fn ticking(dice: &mut Dice) -> Case {
    let tick = format!("TICK({} SECONDS)", 1 + dice.below(4));
    let ticked = match dice.below(4) {
        0 => format!("SELECT 'a' AS k, 1 AS j, second(_time) AS x, 2 AS y FROM {tick}"),
        1 => format!("SELECT k, j, x, y FROM {tick}, t WHERE k NOT IN (SELECT k FROM r KEEP 2 SECONDS)"),
        2 => format!("SELECT A.k, A.j, A.x, A.y FROM r A, {tick} B MATCHING [2 SECONDS: A, B]"),
        _ => format!("SELECT k, j, x, y FROM {tick}, r {}", sliding(dice)),
    };
    let rules = format!("WITH a AS ({ticked}) {}", query(dice, "a", false));
    case(dice, rules, &["r", "r", "other"])
}

/// They must equal the same aggregates over a stream of the joined rows.
#[test]
fn aggregates_over_joins() {
    check_generated(200, aggregated_joins);
}

pub fn aggregated_joins(dice: &mut Dice) -> Case {
    let (keep, other) = match dice.below(4) {
        0 => (batch(dice), "t b".into()),
        1 => (sliding(dice), "t b".into()),
        _ => (dice.pick(&["", "KEEP 3 SECONDS", "KEEP EVERY 4 SECONDS"]).into(), format!("s b {}", sliding(dice))),
    };
    let held = if other == "t b" { "" } else { &keep };
    let (items, y) = dice.pick(&[("", "b.y"), ("", "b.y"), (", UNNEST([a.y, 2]) AS m", "m")]);
    let join = format!("{items} {}JOIN {other} ON a.j = b.j", dice.pick(&["", "LEFT "]));
    let select = dice.pick(&["avg(@x), count(*)", "time_avg(@x), max(@y)", "ewma(@y, 3 SECONDS), sum(@x - prev(@y))"]);
    let ending = dice.pick(&["", " HAVING count(*) > 1", " ALERT WHEN count(*) < 2 FOR 1 SECOND", " OUTPUT ON CHANGE"]);
    let query = |from: String, [k, x, y]: [&str; 3]| {
        let select = select.replace("@x", x).replace("@y", y).replace("), ", ") AS x, ");
        format!("SELECT {k} AS k, {select} AS y FROM {from} GROUP BY {k}{ending};")
    };
    let direct = query(format!("r a {keep}{join}"), ["a.k", "a.x", y]);
    let joined = format!("WITH c AS (SELECT a.k AS k, a.j AS j, a.x AS x, {y} AS y FROM r a {held}{join})");
    let apart = format!("{joined} {}", query(format!("c {keep}"), ["c.k", "c.x", "c.y"]));
    let case = case(dice, direct.clone(), &["r", "r", "s"]);
    Case { equivalent: Some(case.rules.replace(&direct, &apart)), ..case }
}
