//! Explanations: the verdicts in `tests/explain.toml`, and what must hold of every one.

use eddyline_core::{Batch, Rules, Strategy, Value};
use eddyline_explain::{Explainer, Explanation, Fate, Field, Focus, Outcome, Question};
use eddyline_lab::experiment::Experiment;
use eddyline_lab::sim::{Player, Setup};
use serde::Deserialize;

use crate::harness::{Dice, Run, SECOND};
use crate::{corpus, recipes};

pub fn ask(run: &Run, question: &Question, batch: usize) -> Explanation {
    let mut explainer = Explainer::new(&run.rules, question.clone()).unwrap();
    run.tables.iter().for_each(|(name, rows)| explainer.load_table(name, rows).unwrap());
    run.until.into_iter().for_each(|until| explainer.run_until(until));
    for start in (0..run.events.len()).step_by(batch) {
        explainer.push(&run.events.slice(start..run.events.len().min(start.saturating_add(batch)))).unwrap();
    }
    explainer.finish().unwrap()
}

/// Whether explanations tell of the rows that a run gave, whatever the batch size. Generated cases are put to this.
pub fn agrees(run: &Run, rows: &[String]) -> Result<(), String> {
    let times = run.events.times();
    for &time_us in times.get(times.len() / 2).into_iter().chain(times.last()) {
        let question = Question::at(time_us);
        let explanation = ask(run, &question, usize::MAX);
        let stamp = format!("\"_time\":\"{}\"", Value::Time(time_us));
        let given =
            rows.iter().filter(|row| row.split(',').nth(1).is_some_and(|time| time.starts_with(&stamp))).count() as u64;
        let outputs = || explanation.answers.iter().filter(|answer| answer.is_output);
        let queries = explanation.answers.chunk_by(|a, b| a.query == b.query).filter(|answers| answers[0].is_output);
        let told: u64 = outputs().map(|answer| answer.rows.count).chain(queries.map(|it| it[0].other_rows)).sum();
        let attempts = explanation.answers.iter().flat_map(|answer| &answer.steps).flat_map(|step| &step.attempts);
        let text = run.rules.text();
        // These policies pick a candidate for every first event, so one that was passed over is no candidate.
        let picks_all = (text.contains("NEXT") || text.contains("UNRESTRICTED")) && !text.contains("(SELECT");
        let fault = match () {
            () if told != given => "it tells of other rows than the run gave",
            () if explanation.answers.iter().any(|answer| answer.verdict == "No row.") => "it gives no reason",
            () if picks_all && attempts.into_iter().any(|attempt| attempt.fate == Fate::Passed) => {
                "it finds a match that the run did not"
            }
            () if ask(run, &question, 1) != explanation => "it depends on the batch size",
            () => continue,
        };
        return Err(format!("{fault}:\n{explanation}"));
    }
    Ok(())
}

#[derive(Deserialize)]
struct Cases {
    case: Vec<Case>,
}

/// Each question is a time in seconds and perhaps a key, with the verdicts that it gets, one a line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    rules: String,
    input: String,
    ask: toml::Table,
}

#[test]
fn every_question_gets_its_verdicts() {
    let cases: Cases = toml::from_str(include_str!("../explain.toml")).unwrap();
    let mut failures = String::new();
    for Case { rules, input, ask: questions } in cases.case {
        let run = corpus::Case { rules: rules.clone(), input, ..corpus::Case::default() }.run().unwrap();
        for (asked, want) in questions {
            let (seconds, key) = asked.split_once(' ').map_or((&*asked, None), |(at, key)| (at, Some(key.into())));
            let explanation = ask(&run, &Question { key, ..Question::at(seconds.parse::<i64>().unwrap() * SECOND) }, 2);
            let verdicts: Vec<&str> = explanation.answers.iter().map(|answer| answer.verdict.as_str()).collect();
            if verdicts.join("\n") != want.as_str().unwrap().trim() {
                failures += &format!("\n{rules}\n\"{asked}\" = \"{}\"\n", verdicts.join("\n"));
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

/// Long enough for old rows to be pruned many times, with one key that falls silent early.
fn long_log(rules: &str) -> Run {
    let (mut dice, mut events, mut time_us) = (Dice::new(1), Batch::new(), 0);
    for n in 1..=3000 {
        time_us += dice.pick(&[0, 0, 1, 1, 1, 2, 9]) * SECOND;
        let key = if n < 500 && dice.one_in(3) { "early" } else { dice.pick(&["a", "b"]) };
        events.event_in("r", time_us).set("k", key).set("j", dice.below(3) as f64).set("n", f64::from(n));
    }
    Run { rules: Rules::compile(rules).unwrap(), tables: Vec::new(), events, until: None }
}

fn number(fields: &[Field], name: &str) -> f64 {
    fields.iter().find(|field| field.name == name).unwrap().value.0.as_f64().unwrap_or(0.0)
}

#[test]
fn the_rows_listed_are_the_ones_that_were_aggregated() {
    let sliding =
        ["", "KEEP 20 SECONDS", "KEEP 7 ROWS", "KEEP LAST PER j", "KEEP 2 ROWS PER j KEEP 4 ROWS KEEP 30 SECONDS"];
    let batches =
        ["EVERY 5 ROWS", "EVERY 3 ROWS PER j", "EVERY 1 MINUTE", "1 MINUTE EVERY 25 SECONDS", "SESSION 6 SECONDS"];
    let keeps = sliding.map(String::from).into_iter().chain(batches.map(|policy| format!("KEEP {policy}")));
    for (keep, judge) in keeps.zip(["HAVING", "ALERT WHEN"].into_iter().cycle()) {
        let run = long_log(&format!("SELECT k FROM r {keep} GROUP BY k {judge} count(*) + sum(n) < 0"));
        for (event, batch) in [(1700, 100), (2990, 37)] {
            let question = Question { most_rows: 3000, ..Question::at(run.events.times()[event]) };
            let answers = ask(&run, &question, batch).answers;
            assert_eq!(answers.len(), 3, "{keep}");
            for answer in answers {
                let (listing, operands) = (&answer.steps[0].listings[0], &answer.steps[1].checks[0].operands);
                let sum: f64 = listing.rows.iter().map(|row| row.event.unwrap() as f64).sum();
                assert_eq!(
                    (listing.count as f64, sum),
                    (number(operands, "count(*)"), number(operands, "sum(n)")),
                    "{keep}"
                );
                assert!(listing.rows.iter().all(|row| row.event == Some(number(&row.fields, "n") as u64)), "{keep}");
            }
        }
    }
}

#[test]
fn the_value_in_force_is_listed_however_long_ago_its_row_left() {
    for keep in ["20 SECONDS", "EVERY 1 MINUTE", "1 MINUTE EVERY 25 SECONDS"] {
        let run = long_log(&format!("SELECT k, time_avg(CASE WHEN n < 200 THEN n END) FROM r KEEP {keep} GROUP BY k"));
        let answers = ask(&run, &Question::at(run.events.times()[2990]), 37).answers;
        assert_eq!(answers.len(), 3, "{keep}");
        for answer in answers {
            let has_key = |&event: &usize| run.events.fields(event - 1).any(|(_, it)| it == answer.key[0].value.0);
            let in_force = answer.steps[0].listings.last().filter(|listing| listing.title == "in force").unwrap();
            let events: Vec<_> = in_force.rows.iter().map(|row| row.event).collect();
            assert_eq!(events, [(1..200).rfind(has_key).map(|event| event as u64)], "{keep}");
        }
    }
}

#[test]
fn the_row_of_an_empty_batch_names_no_event() {
    for keep in ["EVERY 2 SECONDS", "2 SECONDS EVERY 4 SECONDS"] {
        let rules = format!("SELECT count(*) FROM r KEEP {keep} WHERE x > 0 ALERT WHEN count(*) = 0");
        let seconds = if keep.starts_with("EVERY") { 6 } else { 8 };
        let steps = ask(&run_of(&rules, "_time,x\n3,1\n20,1"), &row(seconds, "result", 1), 1).answers.remove(0).steps;
        assert_eq!(steps.iter().map(|step| step.clause.as_str()).collect::<Vec<_>>(), ["KEEP", "ALERT"], "{keep}");
    }
}

#[test]
fn a_listing_is_capped_and_still_counts_every_row() {
    let run = long_log("SELECT sum(n) FROM r");
    let answers = ask(&run, &Question { most_rows: 2, ..Question::at(run.events.times()[2999] + 1) }, 500).answers;
    let listing = &answers[0].steps[0].listings[0];
    assert_eq!(
        (listing.count, listing.rows.iter().map(|row| row.event).collect()),
        (3000, vec![Some(2999), Some(3000)])
    );
}

#[test]
fn what_happened_to_a_key_long_ago_is_told_as_it_was_then() {
    for rules in [
        "SELECT A.k FROM r A JOIN r B KEEP 20 SECONDS ON A.k = B.k AND A.n = B.n + 5000 GROUP BY A.k",
        "SELECT A.k FROM r A, r B MATCHING [20 SECONDS: A, B] ON A.k = B.k WHERE A.j = 0 AND B.j = 1 AND B.n > A.n + 5",
    ] {
        let run = long_log(rules);
        let steps = |event: usize| {
            let question = Question { key: Some("early".into()), ..Question::at(run.events.times()[event]) };
            ask(&run, &question, 64).answers.remove(0).steps
        };
        let then = steps(600);
        assert!(!then[0].listings.is_empty() || !then[0].attempts.is_empty(), "{rules}");
        assert_eq!(steps(2999), then, "{rules}");
    }
}

#[test]
fn every_row_of_every_recipe_and_of_the_network_is_explained() {
    let mut network = Experiment::preset("base").unwrap();
    network.set("iterations", 5.0).unwrap();
    for (name, experiment) in recipes::recipes().into_iter().chain([("base".into(), network)]) {
        let setup = Setup::new(&experiment).unwrap();
        let outputs = Player::start(&setup, Strategy::Reactive).unwrap().step(usize::MAX).unwrap().outputs;
        for row in outputs.iter().flat_map(|output| output.rows()) {
            let explanation = eddyline_lab::sim::explain(&setup, Question::at(row.time())).unwrap();
            let mut gave = explanation.answers.iter().filter(|answer| answer.outcome == Outcome::Gave);
            assert!(gave.any(|answer| answer.query.starts_with(row.stream())), "{name}: {row}\n{explanation}");
            let json = serde_json::to_string(&explanation).unwrap();
            assert_eq!(serde_json::from_str::<Explanation>(&json).unwrap(), explanation, "{name}");
        }
    }
}

fn run_of(rules: &str, input: &str) -> Run {
    corpus::Case { rules: rules.into(), input: input.into(), ..corpus::Case::default() }.run().unwrap()
}

fn row(seconds: i64, stream: &str, number: u64) -> Question {
    Question { focus: Focus::Row { stream: stream.into(), number }, ..Question::at(seconds * SECOND) }
}

#[test]
fn a_row_is_told_of_with_the_rows_that_led_to_it_and_no_others() {
    let rules = "INSERT INTO sums SELECT k, sum(x) AS x FROM r KEEP EVERY 10 SECONDS GROUP BY k;
        INSERT INTO high SELECT x FROM sums WHERE x > 1";
    let answers = ask(&run_of(rules, "_time,k,x\n1,a,5\n2,b,0\n3,c,7"), &row(10, "high", 2), 2).answers;
    let told: Vec<_> =
        answers.iter().map(|it| (it.query.as_str(), it.row, number(&it.rows.rows[0].fields, "x"))).collect();
    assert_eq!(told, [("sums", Some(3), 7.0), ("high", Some(2), 7.0)]);
}

#[test]
fn a_row_that_comes_late_is_told_of_as_things_were_when_it_was_made() {
    // By the time that the debounce lets a row out, the window has moved on and been pruned many times.
    let mut run = long_log("SELECT sum(n) AS total FROM r KEEP 7 ROWS HAVING max(n) = 100 OUTPUT LAST AFTER 1 HOUR");
    let seconds = run.events.times()[99] / SECOND + 3600;
    run.until = Some(seconds * SECOND);
    let steps = ask(&run, &row(seconds, "result", 1), 50).answers.remove(0).steps;
    let held: Vec<u64> = steps[0].listings[0].rows.iter().filter_map(|row| row.event).collect();
    assert_eq!((held, steps[1].event), ((94..=100).collect(), Some(100)));
}

#[test]
fn groups_that_fire_come_first_and_are_never_left_out() {
    let hot: String = (0..30).map(|unit| format!("1,hot{unit},9\n")).collect();
    let input = format!("_time,unit,x\n{hot}2,a,0\n3,b,0\n4,c,0\n5,d,0");
    for judge in ["ALERT WHEN x > 5", "HAVING x > 5"] {
        let rules = format!(
            "INSERT INTO mean SELECT unit, avg(x) AS x FROM r GROUP BY unit; SELECT unit FROM mean GROUP BY unit {judge}"
        );
        let answers = ask(&run_of(&rules, &input), &Question::at(6 * SECOND), 7).answers;
        assert_eq!(answers.len(), 2 * 30, "{judge}");
        assert!(answers.iter().all(|it| it.key[0].value.to_string().starts_with("hot") && it.other_groups == 4));
        assert_eq!(answers.iter().filter(|answer| !answer.steps.is_empty()).count(), 2 * 10, "{judge}");
    }
}

#[test]
fn a_condition_of_any_length_has_its_value() {
    let list = (1..=500).map(|n| n.to_string()).collect::<Vec<_>>().join(", ");
    for clause in ["WHERE", "ALERT WHEN x > 0 AND"] {
        let run = run_of(&format!("SELECT x FROM r {clause} x NOT IN ({list})"), "_time,x\n1,400");
        let verdict = ask(&run, &Question::at(SECOND), 1).answers.remove(0).verdict;
        assert!(verdict.starts_with("No row") && verdict.contains("…` is false (x = 400"), "{verdict}");
    }
}

#[test]
fn rows_that_share_a_step_each_have_their_own_attempt() {
    let rules = "INSERT INTO m SELECT k FROM r KEEP EVERY 2 SECONDS GROUP BY k;
        SELECT A.k FROM m A, r B MATCHING [6 SECONDS: A, B] POLICY NEXT";
    let input = "_time,k\n0,a\n1,b\n3,c".into();
    let run = corpus::Case { rules: rules.into(), input, ..corpus::Case::default() }.run().unwrap();
    let answers = ask(&run, &Question::at(3 * SECOND), 2).answers;
    let attempts = answers.iter().flat_map(|answer| &answer.steps).flat_map(|step| &step.attempts);
    assert_eq!(attempts.map(|attempt| attempt.fate).collect::<Vec<_>>(), [Fate::Matched; 2]);
}

#[test]
fn an_attempt_says_so_if_not_every_combination_was_tried() {
    let rules = "SELECT B.x FROM a A, b B, c C MATCHING [1 HOUR: A, B{5}, C]";
    for (events, is_cut_short) in [(10, false), (60, true)] {
        let input = format!("_time,_stream,x\n0,a,0\n{}", "1,b,0\n".repeat(events));
        let run = corpus::Case { rules: rules.into(), input, ..corpus::Case::default() }.run().unwrap();
        let verdict = ask(&run, &Question::at(2 * SECOND), 100).answers.remove(0).verdict;
        assert!(verdict.contains("is waiting for `C`"), "{verdict}");
        assert_eq!(verdict.contains("too many combinations"), is_cut_short, "{verdict}");
    }
}
