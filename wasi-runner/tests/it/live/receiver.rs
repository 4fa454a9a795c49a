//! What a receiver makes of a live run's rows, and how that compares with the rows of the sorted file.

use std::collections::BTreeMap;

use eddyline_formats::{Settings, parse_instant};
use regex_lite::Regex;
use serde_json::Value;

use super::running::{Running, cells, json_lines};
use crate::shell::Shell;

const MARKS: [&str; 3] = ["_late", "_replaces", "_withdrawn"];

pub fn time_ms(row: &Value) -> i64 {
    parse_instant(row["_time"].as_str().unwrap(), &Settings::default()).unwrap() / 1000
}

pub fn is_correction(row: &Value) -> bool {
    MARKS.iter().any(|mark| row.get(mark).is_some())
}

/// The rows of one stream.
pub fn of(stream: &str, rows: &[Value]) -> Vec<Value> {
    rows.iter().filter(|row| row["_stream"] == stream).cloned().collect()
}

/// Checks that a recording gives the printed rows again, corrections and all. Only the first part of their ids differs.
#[track_caller]
pub fn assert_replays(shell: &Shell, arguments: &str, printed: &str) {
    let run_id = Regex::new(r#""(_id|_replaces)":"[0-9a-f]{16}-"#).unwrap();
    let replayed = shell.run(&format!("run {arguments}")).ok();
    assert_eq!(run_id.replace_all(&replayed, r#""$1":""#), run_id.replace_all(printed, r#""$1":""#), "{arguments}");
}

/// The whole lines that the run has printed so far.
pub fn printed(shell: &Shell) -> Vec<Value> {
    let text = shell.read("stdout");
    json_lines(&text[..text.rfind('\n').unwrap_or(0)])
}

/// The rows that stand once the corrections are applied, without their marks, by stream and then by time. `rows` are all
/// of a run's, so that the number at the end of an id is a place among them.
pub fn corrected(rows: &[Value]) -> Vec<Value> {
    let number = |id: &Value| id.as_str().unwrap().rsplit('-').next().unwrap().parse::<usize>().unwrap();
    let mut standing = BTreeMap::new();
    for (place, row) in (1..).zip(rows) {
        assert_eq!(
            row.get("_id").map_or(place, number),
            place,
            "{}",
            cells(rows, "_id _stream _time _late _replaces").join("\n")
        );
        if let Some(id) = row.get("_replaces") {
            assert!(standing.remove(&number(id)).is_some(), "{row} names no row that stands");
        }
        if row.get("_withdrawn").is_none() {
            let mut row = row.clone();
            row.as_object_mut().unwrap().retain(|name, _| name != "_id" && !MARKS.contains(&name.as_str()));
            standing.insert(place, row);
        }
    }
    let mut rows: Vec<Value> = standing.into_values().collect();
    rows.sort_by_cached_key(|row| (row["_stream"].to_string(), time_ms(row), row.to_string()));
    rows
}

/// What `r.ccl` gives for a file, in the order of [`corrected`].
pub fn rows_of_file(shell: &Shell, file: &str) -> Vec<Value> {
    corrected(&json_lines(&shell.write("sorted.jsonl", file).run("run r.ccl sorted.jsonl").ok()))
}

/// Waits until the printed rows, once corrected, are those of the file, and stops the run. Gives the rows as they were
/// printed, and as they stand. Only those before `end_ms` count: at its end a file closes its windows, whereas a live
/// run's clocks go on.
#[track_caller]
pub fn agrees(mut run: Running<'_>, shell: &Shell, file: &str, end_ms: i64) -> (Vec<Value>, Vec<Value>) {
    let before_end = |rows: Vec<Value>| rows.into_iter().filter(|row| time_ms(row) < end_ms).collect::<Vec<_>>();
    let want = before_end(rows_of_file(shell, file));
    let lines: String = want.iter().map(|row| format!("{row}\n")).collect();
    run.until(&format!("the file's rows,\n{lines}but got"), |_| before_end(corrected(&printed(shell))) == want);
    let rows = json_lines(&run.stop().ok());
    assert_eq!(before_end(corrected(&rows)), want);
    (before_end(rows), want)
}
