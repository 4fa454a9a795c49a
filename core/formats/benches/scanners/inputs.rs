//! Files of several shapes. Of each format, the later ones miss our fast paths.

use eddyline_types::Value;
use serde_json::json;

pub const ROWS: usize = 20_000;

const WORDS: [&str; 8] = ["cellar", "hall", "compressor", "door", "Küche", "north", "defrost", "is"];

/// A number that looks random and is the same in every run, so that the widths of cells cannot be predicted.
fn noise(row: usize, field: usize) -> usize {
    let mixed = ((row * 64 + field + 1) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ (mixed >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize
}

fn time(row: usize) -> String {
    Value::Time((1_767_225_600 + row as i64) * 1_000_000).to_string()
}

fn number(row: usize, field: usize) -> f64 {
    (noise(row, field) % 20_000) as f64 / 100.0
}

fn words(row: usize, count: usize) -> String {
    (0..count).map(|word| WORDS[noise(row, word) % WORDS.len()]).collect::<Vec<_>>().join(" ")
}

fn file(header: &str, row: impl Fn(usize) -> String) -> String {
    (0..ROWS).fold(header.to_owned(), |file, n| file + &row(n) + "\n")
}

pub fn csv() -> Vec<(&'static str, String)> {
    let wide = |cell: &dyn Fn(usize, usize) -> String| {
        let header = (0..40).fold("time".to_owned(), |header, field| format!("{header},c{field}")) + "\n";
        file(&header, |n| (0..40).fold(time(n), |row, field| row + "," + &cell(n, field)))
    };
    let four = |row: &dyn Fn(usize) -> String| file("time,text,x,y\n", row);
    let (x, y) = (|n| number(n, 1), |n| number(n, 2));
    vec![
        ("4 columns", four(&|n| format!("{},{},{},{}", time(n), words(n, 1), x(n), y(n)))),
        ("40 numbers", wide(&|n, field| number(n, field).to_string())),
        ("40 flags or blanks", wide(&|n, field| ["", "", "0", "1"][noise(n, field) % 4].into())),
        ("all quoted", four(&|n| format!(r#""{}","{}","{}","{}""#, time(n), words(n, 1), x(n), y(n)))),
        ("long text", four(&|n| format!(r#"{},"{}, ok",{},{}"#, time(n), words(n, 25), x(n), y(n)))),
        ("doubled quotes", four(&|n| format!(r#"{},"say ""{}""",{},{}"#, time(n), words(n, 3), x(n), y(n)))),
        ("line ends in cells", four(&|n| format!("{},\"{}\nok\",{},{}", time(n), words(n, 3), x(n), y(n)))),
    ]
}

pub fn json() -> Vec<(&'static str, String)> {
    let rows = |row: &dyn Fn(usize) -> serde_json::Value| file("", |n| row(n).to_string());
    let flat = |n| json!({ "time": time(n), "room": words(n, 1), "temp": number(n, 1), "open": noise(n, 2).is_multiple_of(2) });
    let some_of_40 = |n, one_in: usize| {
        let mut row = json!({ "time": time(n) });
        for field in (0..40).filter(|&field| noise(n, field).is_multiple_of(one_in)) {
            row[format!("channel{field}")] = number(n, field).into();
        }
        row
    };
    let nested = |n| json!({ "time": time(n), "device": { "id": words(n, 1), "rssi": [-70, -81] }, "data": flat(n) });
    vec![
        ("4 fields", rows(&flat)),
        ("40 numbers", rows(&|n| some_of_40(n, 1))),
        ("long text", rows(&|n| json!({ "time": time(n), "message": words(n, 25) }))),
        ("escapes", rows(&|n| json!({ "time": time(n), "message": format!("say \"{}\"\n\tat C:\\a", words(n, 3)) }))),
        ("changing keys", rows(&|n| some_of_40(n, 8))),
        ("nested", rows(&nested)),
        ("indented", file("", |n| format!("{:#}", flat(n)))),
    ]
}
