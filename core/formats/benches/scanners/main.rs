//! Measures our CSV and JSON scanners against `csv-core` and `serde_json`:
//! `cargo bench -p eddyline-formats --bench scanners`.
//!
//! Both sides do the reader's job. They find every row and cell, match JSON's keys to columns, and give the text of each
//! cell with its quotes and escapes undone. Their checksums must agree. The figures are processor time, the least of
//! several rounds in which the sides take turns. The last column is how much longer a whole [`Reader`] would take if
//! the library's time replaced ours.

mod cells;
mod inputs;
mod library;
mod ours;

// The scanners are private to the crate, so their files are compiled here too.
#[allow(unused)]
#[path = "../../src/record.rs"]
mod record;
#[allow(unused)]
#[path = "../../src/csv/split.rs"]
mod split;
#[path = "../../src/json/template.rs"]
mod template;

use std::hint::black_box;

use cpu_time::ThreadTime;
use eddyline_formats::{Content, Progress, Reader, Settings};

const ROUNDS: usize = 15;

/// A scanner, which gives a checksum of its cells.
type Scan = fn(&str) -> u64;

/// Reads and types every column, and gives the number of events.
fn read_whole(text: &str) -> u64 {
    let (mut reader, mut chunks) =
        (Reader::new(&Settings::default(), Content::Events).unwrap(), text.as_bytes().chunks(1 << 17));
    loop {
        match reader.read().unwrap() {
            Progress::Rows => assert_eq!(reader.rejects(), []),
            Progress::Hungry => match chunks.next() {
                Some(chunk) => reader.feed(chunk),
                None => reader.close(),
            },
            Progress::Done => return reader.report().events,
        }
    }
}

fn compare(name: &str, text: &str, ours: Scan, library: Scan) {
    assert_eq!(ours(text), library(text), "{name}: the two sides found different cells");
    assert_eq!(read_whole(text), inputs::ROWS as u64, "{name}");
    let mut least_s = [f64::INFINITY; 3];
    for _ in 0..ROUNDS {
        for (least_s, scan) in least_s.iter_mut().zip([ours, library, read_whole]) {
            let start = ThreadTime::now();
            black_box(scan(black_box(text)));
            *least_s = least_s.min(start.elapsed().as_secs_f64());
        }
    }
    let [ours, library, whole] = least_s;
    let (ours_rate, library_rate) = (text.len() as f64 / ours / 1e6, text.len() as f64 / library / 1e6);
    let (ratio, slower) = (library / ours, 100.0 * (library - ours) / whole);
    println!("{name:<26}{ours_rate:>10.0}{library_rate:>14.0}{ratio:>15.2}{slower:>+13.0}%");
}

fn main() {
    println!("{:<26}{:>10}{:>14}{:>15}{:>14}", "input", "ours MB/s", "library MB/s", "library / ours", "whole reader");
    for (name, text) in inputs::csv() {
        compare(&format!("CSV, {name}"), &text, ours::csv, library::csv);
    }
    for (name, text) in inputs::json() {
        compare(&format!("JSON, {name}"), &text, ours::json, library::json);
    }
}
