use eddyline_engine::{Engine, Strategy};
use eddyline_lang::{Header, Options, Rules};
use eddyline_types::{Batch, Output, Value};

use super::*;
use crate::{Command, Event};

const FIRST: &str = "CREATE PARAMETER slack = 0; CREATE TABLE unit (sensor STRING, limit_c FLOAT);
    SELECT R.temp FROM r R JOIN unit U ON U.sensor = R.sensor WHERE R.temp > U.limit_c + $slack;
    SELECT count(*) AS n FROM r KEEP EVERY 10 SECONDS;";

/// Two tables, a clock step and a reload, around four events. The last batch is left open.
fn recorded() -> String {
    let first = Program::of(&Rules::compile(FIRST).unwrap());
    let table = |out: &mut Writer, limit_c: f64| {
        let mut rows = Batch::new();
        rows.event(0).set("sensor", "1.50").set("limit_c", limit_c);
        out.command(&Command::table(("unit".into(), rows)));
    };
    let event = |out: &mut Writer, second: i64, temp: u32| {
        let fields = format!(r#"{{"sensor":"1.50","temp":{temp}}}"#);
        out.message(&Event { stream: "r".into(), time_us: second * 1_000_000, stamped: true, fields });
    };
    let mut out = Writer::default();
    out.start(&first);
    table(&mut out, 5.0);
    event(&mut out, 1, 6);
    table(&mut out, 7.0);
    event(&mut out, 1, 7);
    event(&mut out, 2, 8);
    out.command(&Command::Clock(10_000_000));
    out.command(&Command::reload(&Rules::compile(&FIRST.replace("R.temp FROM", "-R.temp AS temp FROM")).unwrap()));
    event(&mut out, 11, 9);
    out.lines
}

fn replay(text: &str, rules: &Rules) -> Vec<String> {
    let recording = Recording::read(text, rules).unwrap();
    let (mut engine, mut rows, mut sent) = (Engine::new(rules, Strategy::Reactive), Vec::new(), 0);
    let mut keep = |output: &Output| {
        rows.extend(output.rows().flat_map(|row| row.fields()).map(|(name, value)| format!("{name}={value}")));
    };
    recording.tables.iter().for_each(|(name, rows)| engine.load_table(name, rows).unwrap());
    for change in &recording.changes {
        keep(engine.push(&recording.events.slice(sent..change.after_events)).unwrap());
        keep(engine.advance(change.time_us.unwrap()).unwrap());
        change.apply(&mut engine).unwrap();
        sent = change.after_events;
    }
    keep(engine.push(&recording.events.slice(sent..recording.events.len())).unwrap());
    if recording.finished {
        keep(engine.finish().unwrap());
    }
    rows
}

#[test]
fn the_rules_that_it_began_with_follow_its_tables_and_reloads() {
    let (mut text, rules) = (recorded(), Rules::compile(FIRST).unwrap());
    assert_eq!(replay(&text, &rules), ["temp=6", "temp=8", "n=3", "temp=-9"]);
    let mut end = Writer::default();
    end.command(&Command::End);
    text += &end.lines;
    assert_eq!(replay(&text, &rules), ["temp=6", "temp=8", "n=3", "temp=-9", "n=1"]);
}

#[test]
fn tuned_rules_run_throughout() {
    let mut options = Options::default();
    options.parameters.push(("slack".into(), 1.0.into()));
    assert_eq!(replay(&recorded(), &Rules::compile_with(FIRST, &options).unwrap()), ["n=3", "temp=9"]);
}

#[test]
fn a_program_comes_back_as_it_was_written() {
    let mut header = Header::default();
    (header.stream, header.fields, header.complete) = (Some("r".into()), vec!["a".into()], true);
    let program = Program {
        rules: "SELECT \"°C\"\nFROM r;".into(),
        parameters: vec![("n".into(), 8.0.into()), ("id".into(), "8".into())],
        zone: Some("Europe/Berlin".into()),
        members: true,
        headers: vec![header],
    };
    let mut out = Writer::default();
    out.start(&program);
    assert_eq!(Program::of_recording(&out.lines), Ok(program));
}

#[test]
fn a_file_s_values_keep_their_types() {
    let (rules, mut events, mut out) = (Rules::compile("SELECT * FROM r;").unwrap(), Batch::new(), Writer::default());
    events.event(5).set("at", Value::Time(5)).set("big", 9007199254740994.0).set("id", i64::MAX).set("code", "7");
    out.start(&Program::of(&rules));
    out.command(&Command::events(events.clone()));
    let typed = |batch: &Batch| format!("{:?}", batch.fields(0).collect::<Vec<_>>());
    assert_eq!(typed(&Recording::read(&out.lines, &rules).unwrap().events), typed(&events));
}

#[test]
fn only_the_last_line_may_be_cut_short() {
    let (text, rules) = (recorded(), Rules::compile(FIRST).unwrap());
    let torn = Recording::read(&text[..text.len() - 9], &rules).unwrap();
    assert_eq!((torn.events.len(), torn.warnings.len()), (3, 1));
    let error = |text: String| Recording::read(&text, &rules).unwrap_err();
    assert!(error(text.replace("\"temp\":7}", "")).starts_with("line 5: "));
    assert_eq!(error(text.replace("00:00:11Z", "00:00:09Z")), "line 9: its time is before that of an earlier line");
    assert!(error(text.replace("_recording\":1", "_recording\":3")).starts_with("this recording has version 3"));
}
