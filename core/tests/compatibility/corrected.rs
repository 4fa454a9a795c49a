//! Stored state under rules whose meaning has been corrected since.
//!
//! The files are in `corrected/`. `v1-SET.txt` lists the values of a set that have changed. `v1.STRATEGY.checkpoint` was
//! saved by version 1 of the format, and holds the state that its migration must rewrite.

use std::fs;
use std::path::{Path, PathBuf};

use eddyline_core::{Batch, Engine, Output, Strategy, Value};
use eddyline_types::time::Zone;

use crate::set::Set;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compatibility/corrected").join(name)
}

pub struct Corrections(String);

impl Corrections {
    pub fn of(set: &Set, name: &str) -> Corrections {
        let file = path(&format!("{}-{name}.txt", set.0.file_name().unwrap().display()));
        Corrections(if file.exists() { fs::read_to_string(file).unwrap() } else { String::new() })
    }

    /// Checks each listed value in the rows of a restored run and of an unbroken one, and puts the old one back.
    pub fn undo(&self, mut runs: [Vec<String>; 2]) -> [Vec<String>; 2] {
        for line in self.0.lines().filter(|line| !line.starts_with('#')) {
            let [number, stream, field, old, restored, unbroken] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            for (rows, new) in runs.iter_mut().zip([restored, unbroken]) {
                let (row, label) = (&mut rows[number.parse::<usize>().unwrap() - 1], format!("\"{field}\":"));
                let start = row.find(&label).unwrap() + label.len();
                let value = start..start + row[start..].find([',', '}']).unwrap();
                assert!(row.starts_with(&format!("{{\"_stream\":\"{stream}\"")), "{line}: {row}");
                assert_eq!(&row[value.clone()], new, "{line}");
                row.replace_range(value, old);
            }
        }
        runs
    }
}

/// The checkpoints have the zone `UTC+1` and these rules:
///
/// ```sql
/// INSERT INTO weekly SELECT sum(x) FROM r KEEP EVERY 1 WEEK;
/// INSERT INTO hopping SELECT sum(x) FROM r KEEP 1 WEEK EVERY 1 WEEK;
/// INSERT INTO daily SELECT time_avg(x) FROM r KEEP EVERY 1 DAY;
/// INSERT INTO paired SELECT r.x FROM r KEEP EVERY 1 WEEK, q WHERE r.k = 'a';
/// INSERT INTO listed SELECT k FROM q WHERE k IN (SELECT k FROM r KEEP EVERY 1 WEEK);
/// INSERT INTO least SELECT min(code) FROM r KEEP 3 ROWS;
/// INSERT INTO broken SELECT k FROM r GROUP BY k ALERT WHEN x > 0 AND minute(_time) < 30 FOR 25 MINUTES;
/// -- These share a window, as do four more with `count(x)`, `KEEP EVERY 1 HOUR` and an alert on the last.
/// INSERT INTO unused SELECT k, count(*) FROM r KEEP 1 HOUR WHERE k = 'b' GROUP BY k; -- and 'c', and 'd'
/// INSERT INTO falling SELECT k, count(*) FROM r KEEP 1 HOUR WHERE k = 'a' GROUP BY k OUTPUT ON CHANGE;
/// ```
///
/// They have had two events of `r` on Friday 9 January 2026: `a, 6, '10'` at 12:00 UTC and `b, 12, '9'` at 12:10.
#[test]
fn version_1_goes_on_with_the_corrected_meanings() {
    let at = |time: &str| Zone::default().parse(&format!("2026-01-{time}")).unwrap();
    for strategy in Strategy::ALL {
        let mut engine = Engine::restore(&fs::read(path(&format!("v1.{strategy}.checkpoint"))).unwrap()).unwrap();
        let (mut events, mut rows) = (Batch::new(), Vec::new());
        events.event_in("r", at("10 11:00")).set("k", "z").set("x", 0).set("code", "11");
        events.event_in("q", at("11 22:59")).set("k", "a").event_in("q", at("11 23:00")).set("k", "a");
        let mut note = |output: &Output| {
            for row in output.rows().filter(|row| row.stream() != "unused") {
                let values: Vec<String> = row.fields().map(|(_, value)| value.to_string()).collect();
                let (time, alert) = (Value::Time(row.time()).to_string(), row.alert().map_or("", |it| it.as_str()));
                rows.push(format!("{} {} {} {alert}", &time[8..16], row.stream(), values.join(" ")).trim().to_owned());
            }
        };
        note(engine.push(&events).unwrap());
        note(engine.finish().unwrap());
        let wanted = [
            // The hold of `b` would complete at 12:35.
            "09T12:25 broken a firing",
            "09T12:30 broken a resolved",
            "09T13:00 falling a 0",
            "09T14:00 silent a firing",
            // Ten minutes of 6 and 650 of 12, and then half a day of 12.
            "09T23:00 daily 11.909090909090908",
            "10T11:00 least 9",
            "10T23:00 daily 6",
            "11T22:59 paired 6",
            "11T22:59 listed a",
            "11T23:00 weekly 18",
            "11T23:00 hopping 18",
        ];
        assert_eq!(rows, wanted, "{strategy}");
    }
}
