//! What `learn` promises, whatever the rule: honest scores, no leaks, and plain word when nothing holds up.

use eddyline_lang::Rules;
use eddyline_learn::{History, Label, Labels, LearnOptions, Learned, Verdict, learn};
use eddyline_types::time::{HOUR, MINUTE};
use eddyline_types::{Batch, Value};

use crate::logs::{Random, START_US, firings, history, readings, score, with_column};

const WARM: &str = "SELECT sensor FROM reading GROUP BY sensor ALERT WHEN temp > 25";

fn learned(history: &History) -> Learned {
    learn(history, &LearnOptions::default()).run().unwrap()
}

/// The events, with fields that `change` adds or sets first.
fn changed(events: &Batch, mut change: impl FnMut(usize, &dyn Fn(&str) -> Value, &mut Batch)) -> Batch {
    let mut changed = Batch::new();
    for (row, &time_us) in events.times().iter().enumerate() {
        change(row, &|name| events.column(name).unwrap().get(row), changed.event(time_us));
        events.fields(row).for_each(|(name, value)| _ = changed.set(name, value));
    }
    changed
}

#[test]
fn a_plain_cause_gives_a_plain_rule_whose_scores_are_those_of_a_run() {
    let events = readings(1, 4000);
    let history = history(
        &events,
        &(1..).zip(firings(WARM, &events)).filter(|it| ![5, 20, 35].contains(&it.0)).map(|it| it.1).collect::<Vec<_>>(),
    );
    let learned = learned(&history);
    assert!(
        learned.rules.ends_with("SELECT sensor, temp\nFROM reading\nGROUP BY sensor\nALERT WHEN temp > $temp_above;\n"),
        "{}",
        learned.rules
    );
    assert!(learned.rules.contains("CREATE PARAMETER temp_above = 25 RANGE"), "{}", learned.rules);
    let (run, later) = (score(&Rules::compile(&learned.rules).unwrap(), &history), learned.held_out.unwrap());
    assert_eq!(run.delays_us, [learned.training.delays_us, later.delays_us.clone()].concat());
    assert_eq!((run.false_alarms.len(), &run.false_alarms), (3, &learned.training.false_alarms));
    assert_eq!(run.events.true_positives, learned.training.events.true_positives + later.events.true_positives);
    assert!(learned.rules.contains(&later.to_string()));
}

#[test]
fn the_held_out_events_have_no_part_in_the_rule_and_can_fail_it() {
    let events = readings(1, 4000);
    let incidents = firings(WARM, &events);
    let first = learned(&history(&events, &incidents));
    let is_later = |row: usize| Some(events.times()[row]) >= first.held_out_from_us;
    let drifted = changed(&events, |row, get, new| {
        _ = new.set("temp", get("temp").as_f64().unwrap() + if is_later(row) { 9.0 } else { 0.0 })
    });
    let second = learned(&history(&drifted, &incidents));
    assert_eq!(first.rules.split_once("\n\n").unwrap().1, second.rules.split_once("\n\n").unwrap().1);
    assert_eq!((first.verdict, second.verdict), (Verdict::Holds, Verdict::Fails));
}

#[test]
fn labels_with_no_cause_give_no_rule() {
    for (seed, count, length_us) in [(1, 8, HOUR), (2, 30, 2 * HOUR), (3, 100, 0), (4, 15, 10 * HOUR)] {
        let (events, mut random) = (readings(seed, 4000), Random::new(seed));
        let starts = (0..count).map(|_| random.pick(events.times()));
        let incidents: Vec<Label> =
            starts.map(|start_us| Label::new(start_us, start_us + length_us, Some("north".into()))).collect();
        let learned = learned(&history(&events, &incidents));
        assert!(
            learned.verdict == Verdict::Fails && learned.rules.starts_with("-- No rule holds up."),
            "{}",
            learned.rules
        );
    }
}

#[test]
fn one_incident_gives_an_untested_rule() {
    let events = changed(&readings(1, 600), |row, _, new| {
        _ = (300..320).contains(&row).then(|| new.set("load", 150.0 + row as f64 % 7.0))
    });
    let learned = learned(&history(&events, &[Label::new(events.times()[300], events.times()[320], None)]));
    assert_eq!((learned.verdict, learned.training.f1(), &learned.held_out), (Verdict::Untested, 1.0, &None));
    assert!(learned.rules.contains("load > $load_above"), "{}", learned.rules);
}

#[test]
fn neither_the_label_column_nor_what_is_derived_from_it_is_read() {
    let (events, mut before) = (readings(1, 4000), Value::Bool(false));
    let leaky = changed(&with_column(&events, &firings(WARM, &events), 0.05), |row, get, new| {
        let is_bad = get("bad") == Value::Bool(true);
        new.set("fine", !is_bad)
            .set("ticket", is_bad.then_some(row as i64))
            .set("severity", if is_bad { 1 + row as i64 % 3 } else { 0 });
        new.set("badScore", f64::from(is_bad) + row as f64 % 7.0 / 100.0)
            .set("earlier", std::mem::replace(&mut before, is_bad.into()));
    });
    let history = History::new(leaky, &Labels::column("bad")).unwrap();
    let learned = learned(&history);
    assert!(learned.rules.ends_with("ALERT WHEN temp > $temp_above;\n"), "{}", learned.rules);
    let left_out: Vec<&str> = learned.notes.iter().map(|note| note.split('`').nth(1).unwrap()).collect();
    assert_eq!(left_out, ["fine", "ticket", "severity", "badScore", "earlier"]);

    let mut options = LearnOptions::default();
    options.only = vec!["fine".into()];
    assert!(learn(&history, &options).run().unwrap().rules.contains("ALERT WHEN NOT fine;"));
    options.only = vec!["bad".into()];
    assert!(learn(&history, &options).run().unwrap_err().to_string().contains("has the labels"));
}

#[test]
fn awkward_names_nested_fields_and_several_streams_are_written_so_that_they_run() {
    let (events, mut split) = (readings(1, 3000), Batch::new());
    for (row, &time_us) in events.times().iter().enumerate() {
        let get = |name| events.column(name).unwrap().get(row);
        let unit = Value::Record([("id".into(), get("sensor"))].into());
        split.event_in("air", time_us).set("unit", unit.clone()).set("Temp, °C", get("temp"));
        split
            .event_in("from", time_us)
            .set("unit", unit)
            .set("when", if get("door") == "open".into() { "it's open" } else { "shut" });
    }
    let history = history(&split, &firings(&format!("{WARM} - 3 AND door = 'open'"), &events));
    let learned = learned(&history);
    assert!(learned.held_out.unwrap().events.f1() > 0.95, "{}", learned.rules);
}

#[test]
fn a_search_can_be_stepped_and_ended_early() {
    let events = readings(1, 4000);
    let history = history(&events, &firings(WARM, &events));
    let (mut search, mut progress) = (learn(&history, &LearnOptions::default()), vec![0.0]);
    while search.step() {
        progress.push(search.progress());
    }
    assert!(progress.len() > 10 && progress.is_sorted() && search.progress() == 1.0);
    assert_eq!(search.finish().unwrap(), learned(&history));

    let early = learn(&history, &LearnOptions::default()).finish().unwrap();
    assert!(early.verdict == Verdict::Holds && early.rules.contains("stopped early"), "{}", early.rules);
}

#[test]
fn tiny_and_odd_histories_give_a_rule_that_compiles_or_a_refusal() {
    let mut random = Random::new(5);
    for _ in 0..300 {
        let (mut events, mut time_us) = (Batch::new(), START_US);
        let gaps = random.pick(&[&[0][..], &[1], &[MINUTE], &[0, 1, HOUR], &[20_000 * HOUR]]);
        let values = [
            Value::Null,
            1e308.into(),
            (-1e308).into(),
            1e-300.into(),
            0.0.into(),
            2.5.into(),
            "x".into(),
            true.into(),
            i64::MAX.into(),
        ];
        let kinds = random.pick(&[2, 5, values.len()]);
        for _ in 0..random.pick(&[1, 2, 3, 10, 70]) {
            time_us += random.pick(gaps);
            let mut value = || values[values.len() - 1 - (random.uniform() * kinds as f64) as usize].clone();
            events.event(time_us).set("x", value()).set("y", value()).set("id", random.pick(&["a", "b"]));
        }
        let starts: Vec<i64> = (0..random.pick(&[1, 2, 5])).map(|_| random.pick(events.times())).collect();
        let incidents: Vec<Label> =
            starts.iter().map(|&start_us| Label::new(start_us, start_us + 2 * random.pick(gaps), None)).collect();
        match learn(&history(&events, &incidents), &LearnOptions::default()).run() {
            Ok(learned) => _ = Rules::compile(&learned.rules).unwrap(),
            Err(error) => assert!(error.to_string().starts_with("no rule holds up"), "{error}"),
        }
    }
}
