//! What an engine holds and does, as its statistics count it, and the exact point at which each limit stops it.

use eddyline_core::{Batch, Engine, Error, Options, Rules, Stats, Strategy};

use crate::harness::SECOND;

const WORD: u64 = 8;
const VALUE: u64 = 24;

/// A key of one value, and its id.
const KEY: u64 = VALUE + WORD;

/// A window's own record of a group, with its key.
const GROUP: u64 = KEY + 4 * WORD;

fn engine(rules: &str, strategy: Strategy) -> Engine {
    Engine::new(&Rules::compile(rules).expect(rules), strategy)
}

/// One event a second in `r`, with the keys k in turn, and an x that rises.
fn readings(keys: i64, each: i64) -> Batch {
    let mut events = Batch::new();
    for n in 0..keys * each {
        events.event_in("r", n * SECOND).set("k", format!("key {}", n % keys)).set("x", n as f64 + 0.5);
    }
    events
}

/// One event a second with the same k, from the streams that the letters name.
fn letters(letters: &str) -> Batch {
    let mut events = Batch::new();
    for (second, letter) in (0..).zip(letters.chars()) {
        events.event_in(&letter.to_string(), second * SECOND).set("k", "key").set("x", second);
    }
    events
}

fn after(rules: &str, strategy: Strategy, events: &Batch) -> Stats {
    let mut engine = engine(rules, strategy);
    engine.push(events).unwrap();
    engine.stats()
}

/// The bytes that each further key costs beside its rows, and those of each further row.
fn costs(rules: &str, strategy: Strategy) -> (u64, u64) {
    let bytes = |keys, each| after(rules, strategy, &readings(keys, each)).bytes_held;
    let row = (bytes(2, 6) - bytes(2, 3)) / 6;
    ((bytes(5, 3) - bytes(2, 3)) / 3 - 3 * row, row)
}

#[test]
fn each_aggregate_counts_the_bytes_of_what_it_keeps() {
    // Where a row is remembered by its ordinal, that takes a word.
    for (call, state, row) in [
        ("count(*)", WORD, 0),
        ("count(x)", 3 * WORD, 2 * WORD),
        ("count(DISTINCT x)", 0, KEY + 3 * WORD),
        ("variance(x)", 8 * WORD, WORD),
        ("sum(CAST(x AS INTEGER))", 8 * WORD, 4 * WORD),
        ("corr(x, x)", 24 * WORD, 5 * WORD),
        // Of rising values, each may yet be the least, and only the newest the greatest.
        ("min(x)", 0, WORD + VALUE),
        ("max(x)", WORD + VALUE, 0),
        ("first(x)", 0, WORD + VALUE),
        ("collect(x)", 0, WORD + 2 * VALUE),
        ("percentile(x, 1)", 0, 4 * WORD),
        ("percentile(x, 0)", 0, 4 * WORD),
        ("zscore(x)", 8 * WORD, 3 * WORD),
        ("increase(x)", 5 * WORD, 3 * WORD),
        ("ewma(x, 1 SECOND)", 3 * WORD, 3 * WORD),
        ("anomaly(x)", WORD, 3 * WORD),
        ("forecast(x, 1 SECOND)", WORD, 3 * WORD),
        ("shape_distance(x, [1, 2])", 0, 2 * WORD),
        ("time_avg(x)", 11 * WORD, 4 * WORD),
    ] {
        let rules = format!("SELECT {call} FROM r KEEP 9 ROWS GROUP BY k");
        assert_eq!(costs(&rules, Strategy::Reactive), (GROUP + state, row), "{call}");
    }
}

#[test]
fn windows_stores_and_patterns_count_the_bytes_of_their_keys_and_rows() {
    // A list has a key and three words, and each row in it has four.
    let (list, link) = (KEY + 3 * WORD, 4 * WORD);
    // A group that reports without an event of its own carries the key of its newest, and so does each of iterative's.
    let carrying = GROUP + VALUE;
    // The query, and the costs of a key and of a row for reactive and then for iterative.
    for (query, reactive, iterative) in [
        ("count(*) FROM r KEEP 1 HOUR GROUP BY k", (GROUP + WORD, 2 * WORD), (carrying, WORD)),
        ("count(*) FROM r KEEP 2 HOURS EVERY 1 HOUR GROUP BY k", (carrying + WORD, 2 * WORD), (carrying, WORD)),
        (
            "x, sum(x) FROM r KEEP EVERY 1 HOUR GROUP BY k",
            (carrying + VALUE + 8 * WORD, 0),
            (carrying + VALUE, 2 * WORD),
        ),
        ("max(x) FROM r KEEP 9 ROWS PER k", (list, 2 * WORD + link + 2 * (WORD + VALUE)), (0, 3 * WORD + VALUE)),
        // A joined row holds k, x and whether it passed its own conditions.
        ("a.x FROM r a KEEP 9 ROWS PER k, s b", (list, 2 * WORD + 3 * VALUE + 2 * link), (0, 3 * WORD + VALUE + 1)),
        (
            "A.x FROM r A, s B MATCHING [1 HOUR: A, !B] GROUP BY k",
            (KEY + 15 * WORD + 2 * 4 * WORD + 2 * WORD, 4 * WORD + 2 * VALUE),
            (KEY + 5 * WORD, 14 * WORD + 2 * VALUE),
        ),
    ] {
        let rules = format!("SELECT {query}");
        assert_eq!(Strategy::ALL.map(|strategy| costs(&rules, strategy)), [reactive, iterative], "{query}");
    }
}

#[test]
fn without_keep_reactive_keeps_nothing_of_a_row() {
    for call in ["count(x)", "variance(x)", "corr(x, x)", "min(x)", "max(x)", "first(x)", "increase(x)", "time_avg(x)"]
    {
        assert_eq!(costs(&format!("SELECT {call} FROM r GROUP BY k"), Strategy::Reactive).1, 0, "{call}");
    }
}

#[test]
fn joins_and_subqueries_count_the_rows_that_they_hold() {
    for (query, rows) in [
        ("a.x FROM r a KEEP 3 ROWS PER k, s b", 6),
        ("a.x FROM r a KEEP 3 ROWS, r b KEEP 4 SECONDS", 7),
        ("x FROM s WHERE x IN (SELECT x FROM r KEEP 5 ROWS)", 5),
    ] {
        let held = |strategy| after(&format!("SELECT {query}"), strategy, &readings(2, 10)).rows_held;
        assert_eq!(Strategy::ALL.map(held), [rows; 2], "{query}");
    }
}

#[test]
fn totals_of_very_different_sizes_count_their_long_integers() {
    // From 10⁻³⁰⁰ to 10³⁰⁰ a sum spans 250 bytes and a sum of products 500, in buffers of up to twice that.
    for (call, least) in
        [("sum(x)", 250), ("variance(x)", 750), ("zscore(x)", 750), ("corr(x, x)", 2_000), ("time_avg(x)", 250)]
    {
        let bytes = |xs: [f64; 3]| {
            let mut events = Batch::new();
            (0..).zip(xs).for_each(|(second, x)| _ = events.event(second * SECOND).set("x", x));
            after(&format!("SELECT {call} FROM r KEEP 9 ROWS"), Strategy::Reactive, &events).bytes_held
        };
        let more = bytes([1e-300, 1e300, 3.0]) - bytes([1.0, 2.0, 3.0]);
        assert!((least..2 * least + 500).contains(&more), "{call} takes {more} bytes more");
    }
}

#[test]
fn reactive_touches_a_row_as_it_comes_and_goes_and_iterative_on_every_report() {
    // Each of two keys gets five events, two seconds apart.
    for (query, reactive, iterative) in [
        ("sum(x) FROM r GROUP BY k", 5, 1 + 2 + 3 + 4 + 5),
        ("sum(x) FROM r KEEP 3 ROWS GROUP BY k", 5 + 2, 1 + 2 + 3 + 3 + 3),
        ("sum(x), is_full() FROM r KEEP 3 ROWS GROUP BY k", 5 + 2, 1 + 2 + 3 + 3 + 3),
        ("count(*) FROM r KEEP 3 ROWS GROUP BY k", 5 + 2, 5),
        ("sum(x) FROM r KEEP 6 SECONDS GROUP BY k", 5 + 2, 1 + 2 + 3 + 3 + 3),
        ("sum(x) FROM r KEEP EVERY 2 ROWS GROUP BY k", 5, 2 + 2),
        // Iterative also looks for the rows that a new one pushes out, in its own group alone.
        ("sum(x) FROM r KEEP LAST PER x GROUP BY k", 5, (1 + 2 + 3 + 4 + 5) + (1 + 2 + 3 + 4)),
    ] {
        let work = |strategy| after(&format!("SELECT {query}"), strategy, &readings(2, 5)).rows_touched;
        assert_eq!(Strategy::ALL.map(work), [2 * reactive, 2 * iterative], "{query}");
    }
}

#[test]
fn a_pattern_holds_the_events_that_can_still_matter() {
    // The events, the second to which the clock then runs, and the rows and keys that reactive and iterative hold.
    for (pattern, events, until, reactive, iterative) in [
        ("A, B, C", "AAAAAAAAAAAAAAAAAAAAAAAAA", 24, (10, 1), (10, 1)),
        ("A, B, C", "AAAAAA", 10, (5, 1), (5, 1)),
        ("A, B, C", "AAAAAA", 15, (0, 0), (0, 0)),
        // Reactive drops an event that extends no partial match.
        ("A, B, C", "BCB", 2, (0, 0), (3, 1)),
        ("A, B, C", "ACCC", 3, (1, 1), (4, 1)),
        ("A, !C, B, A", "ACBBB", 4, (2, 1), (5, 1)),
        ("A, !C, B, !C", "ACBBB", 4, (2, 1), (5, 1)),
        ("[2 SECONDS: A, B], C", "ACBBB", 4, (1, 1), (5, 1)),
    ] {
        let rules = format!("SELECT A.x FROM A, B, C MATCHING [10 SECONDS: {pattern}] GROUP BY k");
        let held = |strategy| {
            let mut engine = engine(&rules, strategy);
            engine.push(&letters(events)).unwrap();
            engine.advance(until * SECOND).unwrap();
            (engine.stats().rows_held, engine.stats().queries[0].keys)
        };
        assert_eq!(Strategy::ALL.map(held), [reactive, iterative], "{pattern} over {events}");
    }
}

/// Saved state shows what the statistics leave out, such as slots that are never used again.
#[test]
fn the_state_of_a_busy_key_does_not_grow() {
    for query in [
        "A.x FROM A, B MATCHING [9 SECONDS: A, B]",
        "A.x FROM A, B MATCHING [9 SECONDS: A+, B] POLICY RECENT REUSE",
        "A.x FROM A, B MATCHING [9 SECONDS: A, !B] POLICY CHRONOLOGICAL CONSUME",
        "median(x), max(x), count(DISTINCT x) FROM A KEEP LAST PER x KEEP 4 ROWS",
        "min(x), time_avg(x) FROM A KEEP 6 SECONDS EVERY 3 SECONDS",
        "A.x FROM A KEEP 4 ROWS, B KEEP 9 SECONDS WHERE A.x = B.x",
        "x FROM A WHERE x IN (SELECT x FROM B KEEP 4 ROWS)",
    ] {
        for strategy in Strategy::ALL {
            let [early, late] = [100, 400].map(|rounds| {
                let mut engine = engine(&format!("SELECT {query}"), strategy);
                engine.push(&letters(&"AAB".repeat(rounds))).unwrap();
                engine.save().len()
            });
            // Iterative cuts off the rows that have left sixteen at a time.
            assert!(late < early + 500, "{query}, {strategy:?}: {early} bytes grew to {late}");
        }
    }
}

/// With this many groups, a window reads their memory ahead.
#[test]
fn each_of_many_keys_keeps_its_own_rows() {
    const KEYS: i64 = 17_000;
    let mut engine =
        engine("SELECT max(x) - min(x) AS v, avg(x) - x AS m FROM r KEEP 2 ROWS GROUP BY k", Strategy::Reactive);
    let output = engine.push(&readings(KEYS, 2)).unwrap();
    assert_eq!(output.len() as i64, 2 * KEYS);
    for (n, row) in (0..).zip(output.rows()) {
        let apart = if n < KEYS { 0.0 } else { KEYS as f64 };
        assert_eq!([row.get("v"), row.get("m")], [apart.into(), (-apart / 2.0).into()], "event {n}");
    }
}

#[test]
fn a_deadline_is_named_only_if_it_can_give_a_row() {
    for (query, due_us) in [
        ("sum(x) FROM r KEEP 5 SECONDS", None),
        // An alert is judged once the instant at which its window lost a row is over.
        ("sum(x) FROM r KEEP 5 SECONDS ALERT WHEN count(*) = 0", Some(5 * SECOND + 1)),
        ("sum(x) FROM r KEEP EVERY 9 ROWS", None),
        ("sum(x) FROM r KEEP EVERY 7 SECONDS", Some(7 * SECOND)),
        ("sum(x) FROM r KEEP 9 SECONDS EVERY 4 SECONDS", Some(4 * SECOND)),
        ("A.x FROM r A, s B MATCHING [6 SECONDS: A, B]", None),
        ("A.x FROM r A, s B MATCHING [6 SECONDS: A, !B]", Some(6 * SECOND)),
    ] {
        for strategy in Strategy::ALL {
            let mut engine = engine(&format!("SELECT {query}"), strategy);
            engine.push(&readings(1, 3)).unwrap();
            assert_eq!(engine.next_deadline(), due_us, "{query}, {strategy:?}");
        }
    }
}

#[test]
fn a_limit_allows_just_as_much_as_it_says() {
    // What each query needs for twelve events with four keys.
    for (query, limit, needed) in [
        ("sum(x) FROM r GROUP BY k", "keys", 4),
        ("A.x FROM r A, s B MATCHING [1 HOUR: A, B] GROUP BY k", "keys", 4),
        ("sum(x) FROM r KEEP 2 ROWS GROUP BY k", "rows", 8),
        ("sum(x) FROM r KEEP 2 HOURS EVERY 1 HOUR", "rows", 12),
        ("x FROM s WHERE x IN (SELECT x FROM r KEEP 1 HOUR)", "rows", 12),
        ("A.x FROM r A, s B MATCHING [1 HOUR: A, B] GROUP BY k", "partial-matches", 12),
    ] {
        for strategy in Strategy::ALL {
            let run = |most| {
                let mut options = Options::default();
                options.limits.set(limit, most).unwrap();
                let rules = Rules::compile_with(&format!("SELECT {query}"), &options).unwrap();
                Engine::new(&rules, strategy).push(&readings(4, 3)).map(drop)
            };
            assert_eq!(run(needed), Ok(()), "{query}, {strategy:?}");
            let refusal = run(needed - 1);
            assert!(matches!(&refusal, Err(Error::Limit { limit: name, .. }) if name == limit), "{query}: {refusal:?}");
        }
    }
}

#[test]
fn matches_that_come_at_once_count_as_rows() {
    let mut options = Options::default();
    options.limits.rows = 9;
    let rules = Rules::compile_with("SELECT A.x FROM A, B MATCHING [1 HOUR: A, B] POLICY NEXT", &options).unwrap();
    for strategy in Strategy::ALL {
        let error = Engine::new(&rules, strategy).push(&letters("AAAAAAAAAAB")).map(drop).unwrap_err();
        assert!(matches!(&error, Error::Limit { limit, .. } if limit == "rows"), "{error}");
        assert_eq!(Engine::new(&rules, strategy).push(&letters("AAAAB")).unwrap().len(), 4);
    }
}
