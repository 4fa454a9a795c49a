use eddyline_engine::{Engine, Strategy};
use eddyline_lang::{Options, Rules};
use eddyline_types::Output;

use super::*;

fn run(rules: &str, members: bool) -> (Rules, Output) {
    let file =
        r#"{"t":1,"id":"=a\n","x":2} {"t":61.25,"id":"b","x":9007199254740993,"more":[true]} {"t":86400.000001}"#;
    let mut options = Options::default();
    options.members = members;
    let rules = Rules::compile_with(rules, &options).unwrap();
    let output = Engine::new(&rules, Strategy::Reactive).push(&try_read(file, "").unwrap().batch).unwrap().clone();
    (rules, output)
}

#[test]
fn json_lines_are_what_the_rows_display() {
    let rules = "SELECT id, x, x > 5 AS large, _time - prev(_time) AS gap, collect(id) AS ids FROM r;
        SELECT * FROM r;
        SELECT max(x) AS most FROM r ALERT WHEN max(x) > 5;
        SELECT A.id, B._time AS later FROM r A, r B MATCHING [1 HOUR: A, B];";
    for members in [false, true] {
        let ((rules, output), mut text) = (run(rules, members), String::new());
        Printer::new(Format::Jsonl, &rules).write(&output, &mut text);
        assert!(["_start", "_alert", "more"].iter().all(|key| text.contains(key)), "{text}");
        assert_eq!(text, output.rows().map(|row| format!("{row}\n")).collect::<String>());
        for row in output.rows() {
            assert_eq!(row.to_string(), Value::Record(row.columns().collect()).to_string());
        }
    }
}

#[test]
fn a_fork_prints_rows_under_the_one_header() {
    let ((rules, output), mut text) = (run("SELECT id FROM r; SELECT x FROM r WHERE x < 5;", false), String::new());
    let mut printer = Printer::new(Format::Csv, &rules);
    printer.fork(&mut text).unwrap().write(&output, &mut text);
    printer.flush(&mut text);
    let want = "_stream,_time,id,x
result,1970-01-01T00:00:01Z,\"'=a\n\",
result2,1970-01-01T00:00:01Z,,2
result,1970-01-01T00:01:01.25Z,b,
result,1970-01-02T00:00:00.000001Z,,
";
    assert_eq!(text, want);
}

#[test]
fn a_list_is_one_cell_of_a_record() {
    let (list, mut line) = (Value::List([1.into(), "a".into()].into()), String::new());
    write_csv_record(&mut line, [Value::Null, list, Value::Time(0), (-1.5).into(), "=x".into()]);
    assert_eq!(line, ",\"[1,\"\"a\"\"]\",1970-01-01T00:00:00Z,-1.5,'=x\n");
}
