//! What a console asks of a corrector and does to it, in virtual time.

use std::borrow::Cow;

use eddyline_engine::Strategy;
use eddyline_lang::Rules;
use eddyline_types::time::SECOND;
use eddyline_types::typed_key::TypedKey;
use eddyline_types::{Batch, Correction, Output, Value};

mod silences;

use crate::recording::{Program, Reader, Recording};
use crate::*;

const WARM: &str = "INSERT INTO warm SELECT unit, temp FROM r GROUP BY unit ALERT WHEN temp > 8 FOR 5 SECONDS;";

/// A run on a broker, with a wall clock in seconds. It keeps its rows and its recording.
struct Run {
    driver: Driver<Runner>,
    now_s: i64,
    rows: Vec<String>,
}

fn described(output: &Output) -> impl Iterator<Item = String> {
    output.rows().map(|row| {
        let alert = row.alert().map_or("", |alert| alert.as_str());
        let alert = match row.correction() {
            Some(Correction::Withdraws(_)) => format!("{alert} withdrawn"),
            Some(Correction::Replaces(_)) => format!("{alert} replaces"),
            _ => alert.into(),
        };
        format!("{} {} {} {alert}", row.time() / SECOND, row.stream(), row.get("unit").printed()).trim().into()
    })
}

fn selector(key: &str) -> Selector {
    Selector { stream: None, key: Some(TypedKey::new(key)) }
}

fn fresh(rules: &Rules) -> Driver<Runner> {
    Driver::new(Runner::start(Start::Fresh(rules, Strategy::Reactive)).unwrap(), rules)
}

impl Run {
    fn new(rules: &str) -> Run {
        Run::keeping(rules, Retention::default())
    }

    fn keeping(rules: &str, retention: Retention) -> Run {
        let rules = Rules::compile(rules).unwrap();
        let mut run = Run { driver: fresh(&rules), now_s: 0, rows: Vec::new() };
        run.driver.record().start_live(&Program::of(&rules));
        run.execute(&run.driver.correct(retention));
        run
    }

    fn execute(&mut self, command: &Command<'_>) {
        self.driver.execute(command, &mut |emitted, _| self.rows.extend(described(emitted.output))).unwrap();
    }

    fn arrive(&mut self, now_s: i64, events: Batch, messages: Vec<Message>) {
        let (elapsed_us, wall_us) = ((now_s - std::mem::replace(&mut self.now_s, now_s)) * SECOND, now_s * SECOND);
        let tick =
            Tick { real: Some(RealTime { elapsed_us, wall_us, runs_on: true, outages: Vec::new() }), has_more: false };
        self.execute(&Command::Arrive(Arrivals { events: Cow::Owned(events), messages: messages.into(), tick }));
    }

    /// Gives the rows since the last call.
    fn wait(&mut self, until_s: i64) -> Vec<String> {
        (self.now_s + 1..=until_s).for_each(|now_s| self.arrive(now_s, Batch::new(), Vec::new()));
        std::mem::take(&mut self.rows)
    }

    fn send(&mut self, now_s: i64, unit: &str, temp: i64) {
        self.send_of(now_s, now_s, unit, temp);
    }

    fn send_of(&mut self, now_s: i64, time_s: i64, unit: &str, temp: i64) {
        let fields = format!(r#"{{"unit":"{unit}","temp":{temp},"spare":1}}"#);
        let event = Event { stream: "r".into(), time_us: time_s * SECOND, stamped: false, fields };
        self.arrive(now_s, Batch::new(), vec![Message::new(event, 0, unit)]);
    }

    fn act(&mut self, now_s: i64, kind: ActionKind, key: &str, lasts_s: Option<i64>) {
        let (time_us, lasts_us, mut events) = (now_s * SECOND, lasts_s.map(|s| s * SECOND), Batch::new());
        Action { kind, selector: selector(key), time_us, lasts_us, author: None, note: Some("7".into()) }
            .add_for(&self.list(selector(key), 100).firing, &mut events);
        self.arrive(now_s, events, Vec::new());
    }

    fn restart(&mut self) {
        let saved = self.driver.executor().save().unwrap();
        *self.driver.executor() = Runner::start(Start::Saved(&saved)).unwrap();
    }

    fn list(&mut self, selector: Selector, most: usize) -> AlertList {
        self.driver.executor().alerts(&AlertQuestion { selector, most }).unwrap().unwrap()
    }

    fn states(&mut self) -> Vec<String> {
        let list = self.list(Selector::default(), 100);
        let firing = list.firing.iter().map(|it| {
            let marks =
                [(!it.is_sent, " held"), (it.silence.is_some(), " silenced"), (it.acknowledgement.is_some(), " acked")];
            format!(
                "{} since {}{}",
                it.key,
                it.since_us / SECOND,
                marks.map(|(is, mark)| if is { mark } else { "" }).concat()
            )
        });
        let pending =
            list.pending.iter().map(|it| format!("{} {} to {}", it.key, it.since_us / SECOND, it.due_us / SECOND));
        firing.chain(pending).collect()
    }

    fn excerpts(&mut self, key: &str, at_s: Option<i64>) -> Vec<Excerpt> {
        self.driver
            .executor()
            .excerpts(&HistoryQuestion { selector: selector(key), at_us: at_s.map(|s| s * SECOND), row: None })
            .unwrap()
    }

    /// The rows that its recording gives.
    fn replayed(&mut self) -> Vec<String> {
        let (rules, text) = (self.driver.rules().clone(), self.driver.record().lines.clone());
        let (mut reader, mut commands) = (Reader::new(&rules), Vec::new());
        text.split_inclusive('\n').for_each(|line| reader.read(line, &mut commands).unwrap());
        let mut replay = Run { driver: fresh(&rules), now_s: 0, rows: Vec::new() };
        commands.iter().for_each(|command| replay.execute(command));
        replay.rows
    }
}

#[test]
fn firing_and_pending_alerts_are_listed_whatever_lane_their_key_has() {
    let mut run = Run::new(WARM);
    run.send(10, "a", 9);
    run.send(12, "b", 12);
    run.send(13, "cold", 1);
    run.send_of(13, 3, "slow", 9);
    assert_eq!(run.states(), ["slow 3 to 8", "a 10 to 15", "b 12 to 17"]);
    run.restart();
    assert_eq!(run.states(), ["slow 3 to 8", "a 10 to 15", "b 12 to 17"]);
    run.wait(16);
    assert_eq!(run.states(), ["a since 15", "slow 3 to 8", "b 12 to 17"]);
    run.wait(20);
    assert_eq!(run.states(), ["slow since 8", "a since 15", "b since 17"]);

    let first = run.list(Selector::default(), 1);
    assert_eq!((first.firing.len(), first.counts[0].firing), (1, 3));
    let values = run.list(selector("b"), 9).firing.into_iter().map(|alert| alert.values).collect::<Vec<_>>();
    assert_eq!(values, [[("unit".into(), "b".into()), ("temp".into(), Value::Int(12))]]);
}

#[test]
fn a_hold_whose_length_comes_from_the_row_is_pending_too() {
    let mut run = Run::new(&WARM.replace("FOR 5", "FOR temp"));
    run.send(10, "a", 30);
    run.send_of(11, 1, "slow", 20);
    assert_eq!(run.states(), ["slow 1 to 21", "a 10 to 40"]);
    run.restart();
    assert_eq!(run.states(), ["slow 1 to 21", "a 10 to 40"]);
}

#[test]
fn a_lane_that_had_nothing_pending_is_looked_into_again_after_any_event() {
    let mut run = Run::new(
        "INSERT INTO warm SELECT unit FROM r KEEP 1 HOUR GROUP BY unit ALERT WHEN sum(temp) > 8 FOR 1 MINUTE;",
    );
    run.send(10, "other", 1);
    run.send_of(11, 3, "a", 1);
    run.send_of(11, 4, "b", 1);
    assert_eq!(run.states(), [""; 0]);
    run.send_of(12, 5, "a", 9);
    assert_eq!(run.states(), ["a 5 to 65"]);
    run.send_of(13, 2, "b", 9);
    run.wait(16);
    assert_eq!(run.states(), ["b 2 to 62", "a 5 to 65"]);
}

#[test]
fn asking_changes_no_saved_state() {
    let mut run = Run::new(&format!("{WARM} INSERT INTO all_units SELECT count(*) AS n FROM r KEEP 9 ROWS;"));
    (1..9).for_each(|second| run.send(second, ["a", "b", "c"][second as usize % 3], 9));
    let before = run.driver.executor().save().unwrap();
    assert_eq!((run.states().len(), run.excerpts("a", None).len()), (3, 2));
    assert!(before == run.driver.executor().save().unwrap());
}

#[test]
fn a_silence_holds_back_what_begins_in_it_across_a_restart_and_in_a_replay() {
    let mut run = Run::new(WARM);
    run.send(1, "early", 9);
    let mut all = run.wait(9);
    ["early", "brief", "lasting"].into_iter().for_each(|key| run.act(10, ActionKind::Silence, key, Some(30)));
    ["brief", "lasting", "other"].into_iter().for_each(|unit| run.send(11, unit, 9));
    all.extend(run.wait(20));
    let mut states = run.states();
    states.sort();
    assert_eq!(
        states,
        ["brief since 16 held silenced", "early since 6 silenced", "lasting since 16 held silenced", "other since 16"]
    );
    run.restart();
    ["brief", "early"].into_iter().for_each(|unit| run.send(21, unit, 1));
    all.extend(run.wait(39));
    assert_eq!(all, ["6 warm early firing", "16 warm other firing", "21 warm early resolved"]);
    assert!(run.driver.pending().wait_us.is_some_and(|wait_us| wait_us <= SECOND));
    all.extend(run.wait(40));
    assert_eq!(all[3..], ["16 warm lasting firing"]);
    assert!(run.list(Selector::default(), 0).silences.is_empty());
    assert_eq!(run.replayed(), all);
    assert_eq!(run.driver.executor().stats().unwrap().unrouted, 0);
}

#[test]
fn a_silence_lasts_as_long_for_a_slow_clock_and_outlives_a_late_event_and_a_reload() {
    let mut run = Run::new(WARM);
    run.send(1000, "other", 1);
    run.act(1000, ActionKind::Silence, "slow", Some(30));
    run.send_of(1001, 101, "slow", 9);
    run.send_of(1010, 110, "slow", 9);
    run.send_of(1011, 100, "slow", 10);
    run.wait(1015);
    assert_eq!(run.states(), ["slow since 105 held silenced"]);
    run.execute(&Command::reload(&Rules::compile(&WARM.replace("> 8", "> 7")).unwrap()));
    assert_eq!(run.wait(1029), [""; 0]);
    assert_eq!(run.wait(1030), ["105 warm slow firing"]);
}

#[test]
fn cancelling_lets_an_alert_go_at_once_in_rules_that_do_not_split_too() {
    let whole = "INSERT INTO warm SELECT A.unit FROM r A KEEP 1 ROW JOIN r B KEEP 1 ROW ON A.temp = B.temp
        GROUP BY A.unit ALERT WHEN A.temp > 8 FOR 5 SECONDS;";
    for rules in [WARM, whole] {
        let mut run = Run::new(rules);
        run.act(1, ActionKind::Silence, "a", Some(1000));
        run.send(2, "a", 9);
        run.act(3, ActionKind::Cancel, "b", None);
        assert_eq!((run.wait(10), run.states()), (vec![], vec!["a since 7 held silenced".into()]), "{rules}");
        run.act(11, ActionKind::Cancel, "a", None);
        assert_eq!(run.wait(11), ["7 warm a firing"], "{rules}");
    }
}

#[test]
fn an_acknowledgement_marks_one_episode_and_stops_a_rule_that_escalates() {
    let mut run = Run::new(&format!(
        "CREATE OUTPUT STREAM warm; CREATE OUTPUT STREAM escalate; {WARM}
         INSERT INTO escalate SELECT W.unit FROM warm W, _action A MATCHING [20 SECONDS: W, !A] ON W.unit = A.key
         WHERE W._alert = 'firing' AND A.kind = 'acknowledge' AND A.note = '7';"
    ));
    ["a", "b", "c"].into_iter().for_each(|unit| run.send(1, unit, 9));
    let mut all = run.wait(9);
    run.act(10, ActionKind::Acknowledge, "a", None);
    run.act(10, ActionKind::Acknowledge, "c", Some(5));
    run.restart();
    assert_eq!(run.states(), ["a since 6 acked", "b since 6", "c since 6 acked"]);
    all.extend(run.wait(30));
    assert_eq!(all[3..], ["26 escalate b"]);
    assert_eq!(run.replayed(), all);
    assert_eq!(run.states(), ["a since 6 acked", "b since 6", "c since 6"]);

    // The pattern's section does not split by key, so its excerpt has the events of every key.
    let escalation = run.excerpts("a", None).into_iter().find(|it| it.queries.contains(&"escalate".into()));
    let (rules, excerpt) = (run.driver.rules().clone(), escalation.unwrap());
    let events = Recording::read(&excerpt.recording(&rules), &rules).unwrap().events;
    assert_eq!(
        Vec::from_iter((0..events.len()).map(|event| events.stream(event))),
        ["r", "r", "r", "_action", "_action"]
    );

    run.send(31, "a", 1);
    run.send(32, "a", 9);
    run.wait(40);
    assert_eq!(run.states()[2], "a since 37");
}

#[test]
fn an_escalation_runs_on_its_own_key_s_clock_and_so_does_the_acknowledgement() {
    let mut run = Run::new(&format!(
        "CREATE OUTPUT STREAM warm; CREATE OUTPUT STREAM escalate; {WARM}
         INSERT INTO escalate SELECT W.unit FROM warm W, _action A MATCHING [20 SECONDS: W, !A] ON W.unit = A.unit
         WHERE W._alert = 'firing' AND A.kind = 'acknowledge';"
    ));
    for now_s in 1000..1040 {
        run.send(now_s, "right", 9);
        ["slow", "slow and acked"].into_iter().for_each(|unit| run.send_of(now_s, now_s - 600, unit, 9));
        if now_s == 1020 {
            run.act(now_s, ActionKind::Acknowledge, "slow and acked", None);
        }
        if now_s == 1026 {
            assert_eq!(run.rows[3..], ["1025 escalate right", "425 escalate slow"]);
        }
    }
    let all = run.wait(1100);
    assert_eq!((all.len(), run.replayed()), (5, all));
    assert_eq!(run.excerpts("slow", None).len(), 1);
}

#[test]
fn a_message_cannot_act() {
    let mut run = Run::new(&format!("{WARM} INSERT INTO seen SELECT key AS unit FROM _action;"));
    let fields = r#"{"kind":"silence","key":"a","ends":"2100-01-01T00:00:00Z"}"#.into();
    run.arrive(
        1,
        Batch::new(),
        vec![Message::new(Event { stream: "_action".into(), time_us: SECOND, stamped: false, fields }, 0, "t")],
    );
    run.send(2, "a", 9);
    assert_eq!(run.wait(10), ["7 warm a firing"]);
    assert_eq!(run.replayed(), ["7 warm a firing"]);
}

#[test]
fn an_excerpt_has_one_key_s_events_in_order_with_the_tables_that_they_met() {
    let mut run = Run::new(
        "CREATE TABLE limits (unit STRING, most FLOAT);
         INSERT INTO warm SELECT R.unit FROM r R JOIN limits L ON L.unit = R.unit GROUP BY R.unit ALERT WHEN R.temp > L.most;",
    );
    let table =
        |most: f64| Command::table(("limits".into(), Batch::new().event(0).set("unit", "a").set("most", most).clone()));
    run.execute(&table(8.0));
    run.send(1, "a", 1);
    run.send(2, "b", 2);
    run.send(5, "a", 5);
    run.execute(&table(3.0));
    run.send(6, "a", 6);
    run.send_of(6, 3, "a", 3);
    run.wait(9);
    let rules = run.driver.rules().clone();
    let mut lines = |key: &str, at_s| {
        let [excerpt] = &run.excerpts(key, at_s)[..] else { panic!("there is one section") };
        assert!(excerpt.is_whole);
        excerpt.recording(&rules).lines().skip(1).map(|line| line.replace("1970-01-01T00:00:", "")).collect::<Vec<_>>()
    };
    let limits = |most| format!(r#"{{"_table":"limits","rows":[{{"unit":"a","most":{most}}}]}}"#);
    let event = |unit, s| format!(r#"{{"_stream":"r","_time":"0{s}Z","unit":"{unit}","temp":{s},"spare":1}}"#);
    let clock = |s| format!(r#"{{"_clock":"0{s}Z"}}"#);
    assert_eq!(
        lines("a", None),
        [limits(8), event("a", 1), event("a", 3), event("a", 5), limits(3), event("a", 6), clock(9)]
    );
    assert_eq!(lines("a", Some(4)), [limits(8), event("a", 1), event("a", 3), clock(4)]);
    assert_eq!(lines("b", None), [limits(8), event("b", 2), clock(9)]);
    assert!(run.excerpts("c", None).is_empty());
}

#[test]
fn an_excerpt_says_when_the_history_has_lost_its_start() {
    let mut run = Run::keeping(WARM, Retention { age_us: 100 * SECOND, bytes: 64 << 10 });
    (1..400).for_each(|second| run.send(second, "a", 9));
    let excerpt = run.excerpts("a", None).remove(0);
    assert!(!excerpt.is_whole && excerpt.first_us() > Some(200 * SECOND));
}

#[test]
fn a_row_leads_to_its_key_s_events_even_if_it_does_not_print_the_key() {
    let mut run = Run::new(
        "INSERT INTO warm SELECT temp FROM r GROUP BY unit ALERT WHEN temp > 8;
         INSERT INTO hot SELECT unit FROM r WHERE temp > 90;",
    );
    run.send(10, "a", 9);
    run.send(12, "b", 10);
    run.send_of(13, 3, "slow", 11);
    run.send(15, "a", 99);
    assert_eq!(run.wait(20).len(), 4);
    let mut ask = |stream: &str, row: u64, at_s: i64| {
        let selector = Selector { stream: Some(stream.into()), key: None };
        let question = HistoryQuestion { selector, at_us: Some(at_s * SECOND), row: Some(row) };
        let excerpts = run.driver.executor().excerpts(&question).unwrap();
        excerpts.iter().map(|it| format!("{:?} {:?}", it.key, it.first_us().map(|us| us / SECOND))).collect::<String>()
    };
    assert_eq!(
        [1, 2, 3, 5].map(|row| ask("warm", row, 20)),
        [r#"Some("a") Some(10)"#, r#"Some("b") Some(12)"#, r#"Some("slow") Some(3)"#, ""]
    );
    assert_eq!(ask("hot", 4, 15), "None Some(15)");
}
