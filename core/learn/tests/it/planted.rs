//! A rule of each kind is planted in a made-up log, and 5% of the labels are made wrong. What is learnt from that must
//! reach an F1 of 0.95 against the planted rule on a fresh log. `--nocapture` shows the rules and their scores.

use eddyline_lang::Rules;
use eddyline_learn::{History, Label, Labels, LearnOptions, Score, Verdict, learn};
use eddyline_types::Batch;

use crate::logs::{Random, actions, firings, heartbeats, history, readings, score, with_column};

const EVENTS: usize = 16_000;
const WRONG: f64 = 0.05;

type Log = fn(u64, usize) -> Batch;

/// `EDDYLINE_SEED` gives other logs.
fn seed() -> u64 {
    std::env::var("EDDYLINE_SEED").map_or(1, |seed| seed.parse().unwrap())
}

fn on_a_fresh_log(training: &History, log: Log, planted: &str) -> Score {
    let learned = learn(training, &LearnOptions::default()).run().unwrap();
    let fresh = log(seed() + 1000, EVENTS);
    let score = score(&Rules::compile(&learned.rules).unwrap(), &history(&fresh, &firings(planted, &fresh)));
    println!("{planted}\n{}On a fresh log: {score}\n", learned.rules);
    assert_eq!(learned.verdict, Verdict::Holds);
    score
}

/// One incident in twenty is left out, and as many are made up. The score is by incident.
fn from_a_list(log: Log, planted: &str) {
    let (events, mut random) = (log(seed(), EVENTS), Random::new(seed()));
    let mut incidents = firings(planted, &events);
    for label in incidents.iter_mut().skip(7).step_by((1.0 / WRONG) as usize) {
        let start_us = random.pick(events.times());
        *label = Label::new(start_us, start_us + label.end_us - label.start_us, label.key.clone());
    }
    assert!(on_a_fresh_log(&history(&events, &incidents), log, planted).f1() >= 0.95);
}

/// One event in twenty has the wrong label, and the key is not named. The score is by event.
fn from_a_column(log: Log, planted: &str) {
    let events = log(seed(), EVENTS);
    let training =
        History::new(with_column(&events, &firings(planted, &events), WRONG), &Labels::column("bad")).unwrap();
    assert!(on_a_fresh_log(&training, log, planted).events.f1() >= 0.95);
}

macro_rules! planted {
    ($($name:ident: $log:ident, $rules:expr;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn is_learnt_from_a_list() {
                from_a_list($log, &$rules);
            }

            #[test]
            fn is_learnt_from_a_column() {
                from_a_column($log, &$rules);
            }
        }
    )*};
}

fn alert(keep: &str, condition: &str) -> String {
    format!("SELECT sensor FROM reading {keep} GROUP BY sensor ALERT WHEN {condition}")
}

/// An alert that is on for three minutes after each match.
fn pattern(pattern: &str, condition: &str) -> String {
    let aliases: Vec<char> = "ABC".chars().filter(|&alias| condition.contains(alias)).collect();
    let sources: Vec<String> = aliases.iter().map(|alias| format!("reading {alias}")).collect();
    format!(
        "WITH m AS (SELECT user FROM {} MATCHING [{pattern}] WHERE {condition} GROUP BY user)
         SELECT user FROM m KEEP 3 MINUTES GROUP BY user ALERT WHEN count(*) > 0",
        sources.join(", ")
    )
}

planted! {
    a_threshold: readings, alert("", "temp > 26.3");
    a_band: readings, alert("", "load < 32 OR load > 67");
    two_thresholds: readings, alert("", "temp > 26.5 CLEAR WHEN temp < 22");
    a_mean: readings, alert("KEEP 70 MINUTES", "avg(flow) > 112");
    a_spread: readings, alert("KEEP 2 HOURS", "stddev(load) > 8");
    a_rate: readings, alert("", "temp - prev(temp) > 2");
    a_rise: readings, alert("KEEP 45 MINUTES", "load - first(load) > 12");
    a_hold: readings, alert("", "temp > 23 FOR 32 MINUTES");
    a_state_that_lasts: readings, alert("", "door = 'open' FOR 22 MINUTES");
    the_night: readings, alert("", "door = 'open' AND (hour(_time) >= 22 OR hour(_time) < 6)");
    working_hours: readings, alert("", "load < 45 AND hour(_time) BETWEEN 9 AND 16 AND weekday(_time) <= 5");
    a_combination: readings, alert("", "temp > 23 AND load < 45");
    either_of_two: readings, alert("KEEP 1 HOUR", "(temp > 24 AND door = 'open') OR avg(flow) < 84");
    a_count: actions, "SELECT user FROM reading KEEP 7 MINUTES GROUP BY user ALERT WHEN count(*) FILTER (WHERE kind = 'reset') >= 3";
    a_sequence: actions, pattern("2 MINUTES: A, B", "A.kind = 'reset' AND B.kind = 'export'");
    a_longer_sequence: actions, pattern("10 MINUTES: A, B, C", "A.kind = 'login' AND B.kind = 'reset' AND C.kind = 'pay'");
    an_absence: actions, pattern("4 MINUTES: A, !B", "A.kind = 'pay' AND B.kind = 'view'");
}

/// A silence has no events, so no column can mark it.
#[test]
fn a_silence_is_learnt_from_a_list() {
    from_a_list(heartbeats, &alert("KEEP 12 MINUTES", "count(*) = 0"));
}

/// The shape has the same values as a harmless one, in another order.
#[test]
fn a_shape_is_learnt_from_a_list() {
    const SHAPES: [[f64; 12]; 3] = [
        [0.0, 4.0, 8.0, 0.0, -8.0, -4.0, 4.0, 8.0, -4.0, -8.0, 0.0, 0.0],
        [0.0, 4.0, 8.0, -4.0, -8.0, 0.0, 8.0, 4.0, -8.0, -4.0, 0.0, 0.0],
        [0.0, -4.0, -8.0, 4.0, 8.0, 0.0, -8.0, -4.0, 4.0, 8.0, 0.0, 0.0],
    ];
    let log: Log = |seed, count| {
        let (mut random, mut events, mut to_come) = (Random::new(seed), Batch::new(), Vec::new());
        for second in 0..count as i64 {
            if to_come.is_empty() && random.uniform() < 0.04 {
                to_come.extend(random.pick(&SHAPES).iter().rev());
            }
            events
                .event(second * 1_000_000)
                .set("sensor", "a")
                .set("volts", 230.0 + to_come.pop().unwrap_or(0.0) + 0.7 * random.normal());
        }
        events
    };
    from_a_list(log, &alert("", &format!("shape_distance(volts, {:?}) < 1.5", SHAPES[0])));
}
