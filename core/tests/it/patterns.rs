//! Generated patterns give the same rows in every mode, each policy picks what its definition picks from all the
//! candidates, and reactive's work does not grow with the scope.

use std::cmp::Reverse;

use eddyline_core::{Batch, Engine, Error, Options, Rules, Strategy, Value};
use eddyline_explain::{Explainer, Fate, Question};

use crate::harness::{Case, Dice, SECOND, check_generated};

pub const POLICIES: [&str; 11] = [
    "CHRONOLOGICAL",
    "CHRONOLOGICAL CONSUME",
    "CHRONOLOGICAL REUSE",
    "RECENT",
    "RECENT CONSUME",
    "RECENT REUSE",
    "STRICT",
    "STRICT CONSUME",
    "STRICT REUSE",
    "NEXT",
    "UNRESTRICTED",
];

/// Writes a pattern, and notes the sources that it has used.
struct Writer<'d> {
    dice: &'d mut Dice,
    taken: Vec<&'static str>,
    negated: Vec<&'static str>,
    /// How many more events may be written, so that the candidates stay few.
    room: i32,
}

impl Writer<'_> {
    fn event(&mut self) -> &'static str {
        const NAMES: [&str; 4] = ["A", "B", "C", "D"];
        self.room -= 1;
        if self.taken.len() == NAMES.len() || (!self.taken.is_empty() && self.dice.one_in(10)) {
            return self.dice.pick(&self.taken);
        }
        self.taken.push(NAMES[self.taken.len()]);
        self.taken[self.taken.len() - 1]
    }

    fn negation(&mut self) -> String {
        let name = self.dice.pick(&["T", "T", "U"]);
        self.negated.extend(Some(name).filter(|name| !self.negated.contains(name)));
        format!("!{name}")
    }

    /// It has an event, and no absence that is longer than `seconds`.
    fn sequence(&mut self, seconds: usize) -> String {
        let mut parts = vec![self.part(seconds)];
        while self.room > 0 && !self.dice.one_in(3) {
            parts.push(if self.dice.one_in(6) { format!("{}*", self.event()) } else { self.part(seconds) });
        }
        while self.dice.one_in(3) {
            let place = self.dice.below(parts.len() + 1);
            parts.insert(place, self.negation());
        }
        if self.dice.one_in(16) {
            parts.insert(0, format!("{}*", self.event()));
        }
        parts.join(", ")
    }

    fn part(&mut self, seconds: usize) -> String {
        let kind = if self.room > 0 { self.dice.below(18) } else { 17 };
        self.room -= i32::from(kind < 8 && self.dice.one_in(2));
        match kind {
            0 => format!("({} | {})", self.part(seconds), self.part(seconds)),
            1 => format!("({} & {})", self.part(seconds), self.part(seconds)),
            2 => format!("({} & {})", self.part(seconds), self.negation()),
            3 => format!("({})", self.sequence(seconds)),
            4 | 5 => {
                let inner = 1 + self.dice.below(seconds);
                format!("[{inner} SECONDS: {}]", self.sequence(inner))
            }
            6 => format!("({} | {}){}", self.event(), self.event(), self.dice.pick(&["+", "{2}"])),
            7..=9 => format!("{}{}", self.event(), self.dice.pick(&["+", "+", "{2}", "{2,}"])),
            _ => self.event().into(),
        }
    }

    fn condition(&mut self) -> String {
        let (a, b) = (self.dice.pick(&self.taken), self.dice.pick(&self.taken));
        let any = self.dice.pick(&[&self.taken[..], &self.negated].concat());
        let (test, limit) = (self.dice.pick(&["<", ">", "<=", ">=", "<>", "<>"]), 1 + self.dice.below(3));
        match self.dice.below(14) {
            0..=2 if any != a => format!("{any}.x {test} {a}.x"),
            3 => format!("({any}.x > {limit} OR {a}.x < {limit})"),
            4 => format!("count({a}.*) {test} {limit}"),
            5 => format!("sum({a}.x - {b}.j) {test} {any}.x"),
            6 => format!("{any}.x {test} prev({any}.x)"),
            7 => format!("_time - _start {test} {limit} SECONDS"),
            _ => format!("{any}.x {test} {limit}"),
        }
    }
}

/// A query that selects the events of each source, up to its policy, and the rest of it.
pub fn query(dice: &mut Dice, streams: &[&'static str]) -> (String, String) {
    let seconds = 2 + dice.below(10);
    let mut writer = Writer { dice, taken: Vec::new(), negated: Vec::new(), room: 3 };
    let pattern = writer.sequence(seconds);
    let conditions: Vec<String> = (0..writer.dice.pick(&[0, 0, 1, 1, 2, 3])).map(|_| writer.condition()).collect();
    let Writer { dice, taken, negated, .. } = writer;
    let names = [&taken[..], &negated].concat();
    let items: Vec<String> = taken.iter().map(|it| format!("collect({it}.n) AS all_{it}, {it}.x AS x_{it}")).collect();
    let sources: Vec<String> = names.iter().map(|name| format!("{} {name}", dice.pick(streams))).collect();
    let keys: Vec<String> = names.iter().map(|name| format!("{name}.{}", dice.pick(&["k", "k", "j"]))).collect();
    let (on, group) = match dice.below(6) {
        0 => (format!("ON {}", keys.join(" = ")), ""),
        1 => (String::new(), "GROUP BY k"),
        _ => (String::new(), ""),
    };
    let filter = if conditions.is_empty() { String::new() } else { format!("WHERE {}", conditions.join(" AND ")) };
    let (items, sources) = (items.join(", "), sources.join(", "));
    (format!("SELECT {items} FROM {sources} MATCHING [{seconds} SECONDS: {pattern}] {on}"), format!("{filter} {group}"))
}

/// Events numbered by n, with the keys k and j and a small x.
pub fn case(dice: &mut Dice, rules: String, streams: &[&'static str]) -> Case {
    let mut second = dice.pick(&[0, -7, 1_767_225_590]);
    let event = |n: usize| {
        second += dice.pick(&[0, 0, 1, 1, 1, 1, 2, 4]);
        let (k, j) = (dice.pick(&["1", "1", "1", "1", "2", "2", ""]), dice.pick(&["1", "2"]));
        let x = dice.pick(&["0", "1", "2", "3", "4", "0", "2", "4", ""]);
        (second, dice.pick(streams), vec![n.to_string(), k.into(), j.into(), x.into()])
    };
    let events = (1..=22).map(event).collect();
    let (members, until) = (dice.one_in(8), dice.one_in(2).then(|| second + dice.below(12) as i64));
    Case { rules, fields: vec!["n", "k", "j", "x"], events, members, until, ..Case::default() }
}

pub fn streams(dice: &mut Dice) -> &'static [&'static str] {
    &["r", "s", "u", "v"][..1 + dice.below(4)]
}

#[test]
fn the_reference_s_examples_give_their_rows() {
    crate::manual::check_examples(include_str!("../../../docs/patterns.md"));
}

#[test]
fn generated_patterns() {
    check_generated(250, |dice| {
        let streams = streams(dice);
        let ((head, tail), policy) = (query(dice, streams), dice.pick(&POLICIES));
        case(dice, format!("{head} POLICY {policy} {tail};"), streams)
    });
}

#[test]
fn generated_strict_patterns_that_end_in_a_repetition() {
    check_generated(120, |dice| {
        let pattern = dice.pick(&[
            "A, B+",
            "A+, B+",
            "A+ & B+",
            "A, B*",
            "(A | B)+",
            "A, B+, !T",
            "A, [3 SECONDS: B+]",
            "A+, B{2,} & !T",
        ]);
        let tests = ["B.x > 0", "B.x >= A.x", "A.x < 4", "B.x <> prev(B.x)", "count(B.*) < 3", "B.j = A.j"];
        let (negated, blocks) = if pattern.contains("!T") { (", r T", " AND T.x = 0") } else { ("", "") };
        let rules = format!(
            "SELECT collect(A.n) AS a, collect(B.n) AS b FROM r A, r B{negated} MATCHING [7 SECONDS: {pattern}] \
             POLICY {} WHERE {} AND {}{blocks} {};",
            dice.pick(&POLICIES[6..9]),
            dice.pick(&tests),
            dice.pick(&tests),
            dice.pick(&["", "GROUP BY k"])
        );
        case(dice, rules, &["r"])
    });
}

#[test]
fn generated_patterns_among_other_queries() {
    check_generated(60, |dice| {
        let upstream = dice.pick(&[
            "SELECT n, k, j, x FROM s KEEP EVERY 2 SECONDS GROUP BY k",
            "SELECT n, k, j, x FROM s KEEP 6 SECONDS EVERY 3 SECONDS",
            "SELECT n, k, j, x FROM r WHERE x > 1",
            "SELECT O.n, k, O.j, O.x FROM s O, r P MATCHING [2 SECONDS: O, !P] GROUP BY k",
        ]);
        let ((head, tail), policy) = (query(dice, &["r", "m"]), dice.pick(&POLICIES));
        let output = dice.pick(&["", "", "OUTPUT FIRST EVERY 3 SECONDS", "ALERT WHEN A.x > 1 FOR 2 SECONDS"]);
        case(dice, format!("INSERT INTO m {upstream};\n{head} POLICY {policy} {tail} {output};"), &["r", "s"])
    });
}

/// The time and the event at which a match completed, and its members' numbers.
type Match = ((i64, Option<u64>), Vec<i64>);

fn events(case: &Case) -> Batch {
    let mut events = Batch::new();
    for (second, stream, cells) in &case.events {
        events.event_in(stream, second * SECOND);
        case.fields.iter().zip(cells).for_each(|(field, cell)| _ = events.set(field, Value::infer(cell)));
    }
    events
}

fn matches(rules: &str, case: &Case) -> Vec<Match> {
    let mut engine = Engine::new(&Rules::compile(rules).unwrap(), Strategy::Iterative);
    let rows = engine.push(&events(case)).unwrap().rows().map(|row| {
        let lists = row.fields().filter_map(|(_, value)| if let Value::List(list) = value { Some(list) } else { None });
        let mut members: Vec<i64> = lists.flat_map(|list| list.to_vec()).map(|n| n.as_f64().unwrap() as i64).collect();
        members.sort_unstable();
        ((row.time(), row.cause()), members)
    });
    rows.collect()
}

/// Both strategies cut their search short by the same analysis, so this holds it against the uncut search.
#[test]
fn a_policy_picks_from_all_the_candidates() {
    let cases = std::env::var("EDDYLINE_CASES").map_or(200, |text| text.parse().unwrap());
    for seed in 0..cases {
        let mut dice = Dice::new(seed);
        let streams = streams(&mut dice);
        let (head, tail) = query(&mut dice, streams);
        if !head.ends_with("] ") || tail.ends_with("BY k") {
            continue;
        }
        let case = case(&mut dice, String::new(), streams);
        let under = |policy: &str| matches(&format!("{head} POLICY {policy} {tail}"), &case);
        let all = under("UNRESTRICTED");
        let moments = || all.chunk_by(|a, b| a.0 == b.0);
        let earliest = |members: &[i64]| [members, &[i64::MAX]].concat();
        assert!(moments().all(|moment| moment.is_sorted_by_key(|it| earliest(&it.1))), "{head} {tail}");

        let first: Vec<_> = moments().map(|moment| moment[0].clone()).collect();
        assert_eq!(under("CHRONOLOGICAL REUSE"), first, "{head} {tail}");
        let latest = |members: &[i64]| Reverse(members.iter().rev().copied().collect::<Vec<_>>());
        let recent: Vec<_> = moments().filter_map(|it| it.iter().min_by_key(|it| latest(&it.1))).cloned().collect();
        assert_eq!(under("RECENT REUSE"), recent, "{head} {tail}");
        let mut led = std::collections::BTreeSet::new();
        let next: Vec<_> = all.iter().filter(|it| led.insert(it.1[0])).cloned().collect();
        assert_eq!(under("NEXT"), next, "{head} {tail}");

        let is_read = |n: &i64| head.contains(&format!(" {} ", case.events[*n as usize - 1].1));
        let is_unbroken =
            |members: &[i64]| (members[0]..=members[members.len() - 1]).filter(is_read).eq(members.to_vec());
        let strict: Vec<_> = moments().filter_map(|it| it.iter().find(|it| is_unbroken(&it.1))).cloned().collect();
        // A repetition that is open at a deadline ends earlier under `STRICT`, which makes candidates of its own.
        let may_be_cut = |it: &Match| it.0.1.is_none() && ["+", "*", ",}"].iter().any(|open| head.contains(open));
        let (cut, whole): (Vec<_>, Vec<_>) = under("STRICT REUSE").into_iter().partition(may_be_cut);
        let (uncut, wanted): (Vec<_>, Vec<_>) = strict.into_iter().partition(may_be_cut);
        assert_eq!(whole, wanted, "{head} {tail}");
        assert!(cut.iter().all(|it| is_unbroken(&it.1)), "{head} {tail}");
        let is_no_worse = |it: &Match, other: &Match| it.0 == other.0 && earliest(&it.1) <= earliest(&other.1);
        assert!(uncut.iter().all(|other| cut.iter().any(|it| is_no_worse(it, other))), "{head} {tail}");
    }
}

/// The candidates that only `STRICT` has, against a plain walk along the events.
#[test]
fn a_strict_repetition_is_the_run_that_follows_its_first_event() {
    let mut cut = 0;
    for seed in 0..100 {
        let mut dice = Dice::new(seed);
        let mut case = case(&mut dice, String::new(), &["r"]);
        (0..).zip(&mut case.events).for_each(|(second, event)| event.0 = second);
        let xs: Vec<Option<i64>> = case.events.iter().map(|(.., cells)| cells[3].parse().ok()).collect();
        let (test, across) = dice.pick(&[("B.x > 1", false), ("B.x >= A.x", true)]);
        let mut wanted = Vec::new();
        for first in 0..xs.len() - 6 {
            let least = if across { xs[first] } else { Some(2) };
            let fits = |event: &usize| least.is_some() && xs[*event] >= least;
            let run = (first + 1..first + 6).take_while(fits).count();
            cut += usize::from(run > 0 && (first + 1..first + 6).filter(fits).count() > run);
            let members = (first..=first + run).map(|event| event as i64 + 1).collect();
            wanted.extend((run > 0).then_some((((first as i64 + 6) * SECOND, None), members)));
        }
        let head = "SELECT collect(A.n) AS a, collect(B.n) AS b FROM r A, r B MATCHING [6 SECONDS: A, B+]";
        assert_eq!(matches(&format!("{head} POLICY STRICT REUSE WHERE {test}"), &case), wanted, "seed {seed}");
    }
    assert!(cut > 100, "only {cut} runs had a later event that fits");
}

/// Explanations have a search of their own, so this holds it against the candidates too.
#[test]
fn an_attempt_is_complete_if_and_only_if_its_event_has_led_a_candidate() {
    let cases = std::env::var("EDDYLINE_CASES").map_or(200, |text| text.parse().unwrap());
    let mut complete = 0;
    for seed in 0..cases {
        let mut dice = Dice::new(seed);
        let streams = streams(&mut dice);
        let (head, tail) = query(&mut dice, streams);
        if !head.ends_with("] ") || tail.ends_with("BY k") {
            continue;
        }
        let case = case(&mut dice, String::new(), streams);
        let all = matches(&format!("{head} POLICY UNRESTRICTED {tail}"), &case);
        let now = case.events[8 + dice.below(10)].0 * SECOND;
        let rules = Rules::compile(&format!("{head} POLICY RECENT REUSE {tail}")).unwrap();
        let mut explainer = Explainer::new(&rules, Question::at(now)).unwrap();
        explainer.push(&events(&case)).unwrap();
        let explanation = explainer.finish().unwrap();
        for attempt in explanation.answers.iter().flat_map(|answer| &answer.steps).flat_map(|step| &step.attempts) {
            let first = attempt.members[0].1.event.unwrap() as i64;
            let led = all.iter().find(|(_, members)| members[0] == first).map(|((time, _), _)| *time);
            let is_complete = matches!(attempt.fate, Fate::Matched | Fate::Passed);
            let may_yet = attempt.fate == Fate::Waiting || attempt.summary.contains("could still");
            let is_right =
                is_complete == led.is_some_and(|time| time <= now) && (is_complete || may_yet || led.is_none());
            assert!(is_right, "seed {seed}: event {first} leads at {led:?}\n{}\n{explanation}", rules.text());
            complete += u64::from(is_complete);
        }
    }
    assert!(complete * 4 > cases, "only {complete} attempts were complete");
}

/// Reactive's bounds act on each other only in patterns with several scopes and negations. A search that is cut short
/// later than it could be gives the same rows, so the work has a budget: lower it when the work falls.
#[test]
fn crowded_patterns_give_the_same_rows_in_both_strategies_within_a_budget_of_work() {
    const BUDGETS: [u64; 2] = [111_000, 672_000];
    let mut work = [0; 2];
    for seed in 0..300 {
        let mut dice = Dice::new(seed);
        let mut writer = Writer { dice: &mut dice, taken: Vec::new(), negated: Vec::new(), room: 3 };
        let parts = [format!("[3 SECONDS: {}]", writer.sequence(3)), writer.sequence(4)];
        let (first, link) = (writer.dice.below(2), writer.dice.pick(&[", ", ", ", ", !T, "]));
        let pattern = format!("[9 SECONDS: {}{link}{}]", parts[first], parts[1 - first]);
        let items: Vec<String> = writer.taken.iter().map(|it| format!("collect({it}.n) AS all_{it}")).collect();
        let names =
            ["A", "B", "C", "D", "T", "U"].into_iter().filter(|name| pattern.replace("SECONDS", "").contains(name));
        let streams = &["r", "s", "u", "v"][..2 + dice.below(3)];
        let sources: Vec<String> = names.map(|name| format!("{} {name}", dice.pick(streams))).collect();
        let (items, sources, policy) = (items.join(", "), sources.join(", "), dice.pick(&POLICIES[..10]));
        let rules =
            Rules::compile(&format!("SELECT {items} FROM {sources} MATCHING {pattern} POLICY {policy}")).unwrap();
        let (mut events, mut second) = (Batch::new(), 0);
        for n in 0..90 {
            second += dice.pick(&[0, 1, 1, 1, 2]);
            events.event_in(dice.pick(streams), second * SECOND).set("n", n);
        }
        let [reactive, iterative] = [0, 1].map(|at| {
            let mut engine = Engine::new(&rules, Strategy::ALL[at]);
            let rows: Vec<String> = engine.push(&events).unwrap().rows().map(|row| row.to_string()).collect();
            work[at] += engine.rows_touched();
            rows
        });
        assert_eq!(reactive, iterative, "seed {seed}: {}", rules.text());
    }
    assert!(work[0] <= BUDGETS[0] && work[1] <= BUDGETS[1], "{work:?} rows were touched");
}

/// Rules in which a source reads the stream of its own name, over a scope of `$n` seconds.
fn engine(pattern: &str, policy: &str, n: i64, strategy: Strategy) -> Engine {
    let sources: Vec<&str> = ["A", "B", "C", "T"].into_iter().filter(|name| pattern.contains(name)).collect();
    let (sources, pattern) = (sources.join(", "), pattern.replace('~', &format!("{} minutes:", n as f64 / 120.0)));
    let rules = format!("SELECT A.n FROM {sources} MATCHING [{n} SECONDS: {pattern}] POLICY {policy}");
    Engine::new(&Rules::compile(&rules).unwrap(), strategy)
}

/// One event a second, from the streams that the letters name, round and round.
fn cycle(letters: &str, seconds: std::ops::Range<i64>) -> Batch {
    let mut events = Batch::new();
    for second in seconds {
        events.event_in(&letters[second as usize % letters.len()..][..1], second * SECOND).set("n", second);
    }
    events
}

#[test]
fn reactive_work_does_not_grow_with_the_scope() {
    let shapes = [
        ("A, B, C", "AABABC"),
        ("A, B, C", "AC"),
        ("A, !T, B, C", "ABTATBC"),
        ("A, B, !T, C", "ABTC"),
        ("A & B, !T", "AABT"),
        ("A, !T", "A"),
        ("!T, A, B", "TAAB"),
        ("(A, B) & !T", "AABT"),
        ("A{3,}, !T, C", "AAATC"),
        ("A+, !T", "AT"),
        ("[~ A, !T], (B | C)", "AABC"),
        ("[~ A, B], C", "AABC"),
    ];
    for ((pattern, letters), policy) in shapes.into_iter().flat_map(|shape| POLICIES.map(|policy| (shape, policy))) {
        // Where it matches at all, its rows grow with the scope.
        if policy == "UNRESTRICTED" && !["AC", "ABTC", "AABT", "TAAB", "AAATC", "A"].contains(&letters) {
            continue;
        }
        let work = |n: i64| {
            let mut engine = engine(pattern, policy, n, Strategy::Reactive);
            let rows = engine.push(&cycle(letters, 0..3 * n)).unwrap().len();
            engine.rows_touched() as f64 / (3 * n + rows as i64) as f64
        };
        let (small, large) = (work(60), work(600));
        assert!(large < 1.3 * small, "{pattern} under {policy} over {letters}: {small} then {large}");
    }
}

/// About one generated pattern in a hundred has a shape that the reference lists as not flat. These seeds give none.
#[test]
fn reactive_work_is_flat_for_generated_patterns() {
    for seed in 0..30 {
        let mut dice = Dice::new(seed);
        let mut writer = Writer { dice: &mut dice, taken: Vec::new(), negated: Vec::new(), room: 3 };
        let pattern = format!("[8 SECONDS: {}]", writer.sequence(8));
        let names = [writer.taken, writer.negated].concat();
        let letters: String = (0..2 + dice.below(8)).map(|_| dice.pick(&names)).collect();
        // What `UNRESTRICTED` gives grows too fast to run.
        let policy = dice.pick(&POLICIES[..10]);
        let work = |scale: i64, unit: &str| {
            let (sources, pattern) = (names.join(", "), pattern.replace(" SECONDS", unit));
            let rules = format!("SELECT count(*) AS n FROM {sources} MATCHING {pattern} POLICY {policy}");
            let mut engine = Engine::new(&Rules::compile(&rules).unwrap(), Strategy::Reactive);
            let rows = engine.push(&cycle(&letters, 0..16 * scale)).unwrap();
            let members: f64 = rows.rows().filter_map(|row| row.get("n").as_f64()).sum();
            engine.rows_touched() as f64 / (16.0 * scale as f64 + members)
        };
        let (small, large) = (work(10, "0 SECONDS"), work(60, " MINUTES"));
        assert!(large < 2.0 * small + 5.0, "{pattern} under {policy} over {letters}: {small} then {large}");
    }
}

#[test]
fn a_long_repetition_is_one_match() {
    for (strategy, policy) in
        [(Strategy::Reactive, "RECENT"), (Strategy::Reactive, "STRICT"), (Strategy::Iterative, "CHRONOLOGICAL")]
    {
        let rules = format!("SELECT count(A.*) AS n FROM A, B MATCHING [1 DAY: A{{3,}}, B] POLICY {policy}");
        let mut engine = Engine::new(&Rules::compile(&rules).unwrap(), strategy);
        assert!(engine.push(&cycle("A", 0..30_000)).unwrap().is_empty());
        let counts: Vec<_> = engine.push(&cycle("B", 30_000..30_001)).unwrap().rows().map(|row| row.get("n")).collect();
        assert_eq!(counts, [Value::Int(30_000)]);
        assert!(engine.rows_touched() < 60 * 30_000, "{policy}: {}", engine.rows_touched());
    }
}

#[test]
fn expiry_frees_every_key() {
    let rules = Rules::compile("SELECT n FROM A, B, T MATCHING [10 SECONDS: !T, A+, B] GROUP BY n").unwrap();
    for strategy in Strategy::ALL {
        let mut engine = Engine::new(&rules, strategy);
        engine.push(&cycle("AT", 0..1_000)).unwrap();
        assert_eq!(engine.stats().queries[0].keys, 20);
        engine.advance(1_020 * SECOND).unwrap();
        let stats = engine.stats();
        assert_eq!((stats.queries[0].keys, stats.rows_held, stats.bytes_held), (0, 0, 0));
    }
}

#[test]
fn too_many_partial_matches_are_an_error() {
    let mut options = Options::default();
    options.limits.partial_matches = 1_000;
    let cases = [("A, B]", 2_000), ("A{5}, B] POLICY UNRESTRICTED", 40), ("A{5}, B] WHERE sum(A.n) < 0", 40)];
    for ((rest, count), strategy) in cases.into_iter().flat_map(|case| Strategy::ALL.map(|it| (case, it))) {
        let rules = Rules::compile_with(&format!("SELECT B.n FROM A, B MATCHING [1 DAY: {rest}"), &options).unwrap();
        let mut engine = Engine::new(&rules, strategy);
        let pushed = engine.push(&cycle("A", 0..count)).map(drop);
        let error = pushed.and_then(|()| engine.push(&cycle("B", count..count + 1)).map(drop)).unwrap_err();
        assert!(matches!(&error, Error::Limit { limit, .. } if limit == "partial-matches"), "{error}");
    }
}
