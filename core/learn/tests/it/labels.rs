//! Reading labels, checking them against events, and scoring rules by them.

use eddyline_lang::Rules;
use eddyline_learn::{History, Label, Labels, Score};
use eddyline_types::time::{HOUR, SECOND};
use eddyline_types::{Batch, Value};

use crate::logs::score;

/// Each second from 0, a reading of `attic` and one of `cellar`, which is always 0.
fn events(attic: &[i64]) -> Batch {
    let mut events = Batch::new();
    for (second, &x) in (0..).zip(attic) {
        events.event(second * SECOND).set("room", "attic").set("x", x);
        events.event(second * SECOND).set("room", "cellar").set("x", 0);
    }
    events
}

fn history(attic: &[i64], table: &str) -> Result<History, String> {
    let events = events(attic);
    Labels::parse(table.as_bytes(), None, &events)
        .and_then(|labels| History::new(events, &labels))
        .map_err(|it| it.to_string())
}

fn label(start: i64, end: i64, key: &str) -> Label {
    Label::new(start * SECOND, end * SECOND, Some(key.to_owned()).filter(|key| !key.is_empty()))
}

fn scored(rules: &str, table: &str) -> Score {
    score(&Rules::compile(rules).unwrap(), &history(&[0, 0, 9, 9, 0, 0, 9, 0, 0, 0], table).unwrap())
}

#[test]
fn a_table_may_be_csv_or_json_and_name_its_key_in_any_way() {
    for table in [
        "start,end,key\n1,2,attic\n",
        "note;Room;From;To\ndoor left open;attic;1;2\n",
        "start,end,place,why\n1970-01-01 00:00:01,1970-01-01T00:00:02Z,attic,fan\n",
        r#"[{"start": 1, "end": 2, "room": "attic"}]"#,
    ] {
        let history = history(&[0; 5], table).unwrap();
        assert_eq!((history.incidents(), history.key()), (&[label(1, 2, "attic")][..], Some("room".into())), "{table}");
    }
    assert_eq!(history(&[0; 5], "time,why\n3,fan\n").unwrap().incidents(), [label(3, 3, "")]);
    let local = Labels::parse(b"start\n1970-01-01 03:00\n", Some("+02:00"), &Batch::new()).unwrap();
    assert_eq!(local.incidents()[0].start_us, HOUR);
}

#[test]
fn written_labels_read_back() {
    let labels = Labels::new(["a,\"b\"", "-1", "007", "=x", ""].iter().map(|key| label(1, 2, key)).collect());
    assert_eq!(Labels::parse(labels.to_csv().as_bytes(), None, &Batch::new()).unwrap(), labels);
}

#[test]
fn labels_that_overlap_lie_outside_or_name_an_unknown_key_are_told_of() {
    let history =
        history(&[0; 9], "start,end,room\n4,6,attic\n1,2,atic\n2,5,attic\n50,60,attic\n70,80,attic\n3,4,cellar\n")
            .unwrap();
    assert_eq!(history.incidents(), [label(2, 6, "attic"), label(3, 4, "cellar")]);
    assert_eq!(
        history.warnings(),
        [
            "label 2 is left out: it names the key `atic`, which the field `room` never has; did you mean `attic`?",
            "label 4 is left out, as with 1 other: it is `attic` from 1970-01-01T00:00:50Z to 1970-01-01T00:01:00Z, outside the data, which runs from 1970-01-01T00:00:00Z to 1970-01-01T00:00:08Z",
            "labels 1 and 3 overlap at 1970-01-01T00:00:04Z, and count as one incident",
        ]
    );
}

#[test]
fn labels_that_cannot_serve_are_refused() {
    for (table, want) in [
        ("start,end\n", "the labels list none"),
        ("a,b\n1,2\n", "need a header with `start` and `end`, and these have `a`, `b`"),
        ("start,end\n1,2\n3,noon\n", "label 2: `noon` is not a time"),
        ("start,end\n3,1\n", "label 1 ends before it starts"),
        ("start,end\n30,31\n", "there is no incident to go by: label 1 is left out"),
        ("start,end,key\n1,2,garage\n", "the labels name `garage`, which no field of the data has"),
    ] {
        let error = history(&[0; 5], table).unwrap_err();
        assert!(error.contains(want), "{error}");
    }
}

#[test]
fn a_column_marks_runs_of_events() {
    let marked = |values: [Value; 5]| {
        let mut events = Batch::new();
        (0..).zip(values).for_each(|(second, value)| _ = events.event(second * SECOND).set("bad", value));
        History::new(events, &Labels::column("BAD")).map(|history| history.incidents().to_vec())
    };
    let want = Ok(vec![label(1, 2, ""), label(4, 4, "")]);
    assert_eq!(marked([0, 1, 2, 0, 1].map(Value::Int)), want);
    assert_eq!(marked(["ok", "fan", "door", "Normal", "fan"].map(Value::from)), want);
    assert_eq!(marked([None, Some("x"), Some("x"), None, Some("x")].map(Value::from)), want);
    assert!(marked([0; 5].map(Value::Int)).unwrap_err().to_string().contains("never true"));
    assert!(marked(["a", "b", "a", "b", "a"].map(Value::from)).unwrap_err().to_string().contains("every event"));
}

#[test]
fn an_alert_is_scored_by_incident_and_by_event() {
    for rules in [
        "SELECT room FROM r GROUP BY room ALERT WHEN x > 5",
        "SELECT room AS place FROM r GROUP BY room ALERT WHEN x > 5 REPEAT EVERY 1 SECOND",
        "SELECT room FROM r GROUP BY room ALERT WHEN x > 5; SELECT x FROM r",
    ] {
        let score = scored(rules, "start,end,room\n1,4,attic\n6,8,cellar\n");
        assert_eq!(
            (&score.delays_us[..], &score.false_alarms[..]),
            (&[Some(SECOND), None][..], &[label(6, 7, "attic")][..])
        );
        let events = score.events;
        assert_eq!(
            [events.true_positives, events.false_positives, events.false_negatives, events.true_negatives],
            [2, 1, 3, 12]
        );
        assert_eq!(
            score.to_string(),
            "caught 1 of 2 incidents with 1 false alarm (F1 0.50), median delay 1 s; right on 77.8% of events (F1 0.50)"
        );
    }
}

#[test]
fn a_label_without_a_key_is_caught_by_any_and_a_plain_row_is_an_alarm_of_one_instant() {
    let score = scored("SELECT room FROM r WHERE x > 5", "start,end\n3,5\n7,7\n");
    assert_eq!(score.delays_us, [Some(0), None]);
    assert_eq!(score.false_alarms.iter().map(|alarm| alarm.start_us / SECOND).collect::<Vec<_>>(), [2, 6]);
}
