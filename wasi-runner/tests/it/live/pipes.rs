//! A pipe takes its lines in any order.

use std::io::Write;
use std::process::Stdio;

use super::fleet::{PERIOD_MS, now_ms, reading, sleep_ms};
use super::receiver::{assert_replays, corrected, is_correction, of, rows_of_file};
use super::running::{Running, cells, json_lines};
use crate::shell::Shell;

const RULES: &str = "
    INSERT INTO total SELECT sum(temp) AS total FROM r KEEP EVERY 1 HOUR;
    INSERT INTO windows SELECT sensor, sum(temp) AS total FROM r KEEP EVERY 5 SECONDS GROUP BY sensor;
    INSERT INTO warm SELECT sensor FROM r KEEP 2 SECONDS GROUP BY sensor ALERT WHEN avg(temp) > 50 FOR 1 SECOND;";

const START_MS: i64 = 1_767_225_600_000;

fn line(start_ms: i64, number: i64) -> String {
    reading(["a", "b", "c"][number as usize % 3], start_ms + 100 * number, number * 37 % 100) + "\n"
}

/// Ten lines a second, in order and with each up to two seconds late.
fn logs(start_ms: i64, lines: i64) -> (String, Vec<String>) {
    let mut numbers: Vec<i64> = (0..lines).collect();
    let sorted = numbers.iter().map(|&number| line(start_ms, number)).collect();
    numbers.sort_by_key(|number| number + number * number * 7919 % 21);
    (sorted, numbers.iter().map(|&number| line(start_ms, number)).collect())
}

#[test]
fn lines_that_are_out_of_order_give_the_file_s_rows() {
    let (shell, (sorted, shuffled)) = (Shell::new(), logs(START_MS, 20_000));
    let want = rows_of_file(shell.write("r.ccl", RULES), &sorted);
    assert_eq!(cells(&of("total", &want), "total"), ["990000"]);
    for flags in ["", "--runtime wasi", "--jobs 2"] {
        let ran = shell.pipe(shuffled.concat(), &format!("run r.ccl {flags}")).exits(0, "20000 events");
        assert!(corrected(&json_lines(&ran.stdout)) == want, "{flags}");
    }
}

#[test]
fn lines_that_are_in_order_give_the_file_s_bytes() {
    let (shell, (sorted, _)) = (Shell::new(), logs(START_MS, 20_000));
    let want = shell.write("r.ccl", RULES).write("log.jsonl", &sorted).run("run r.ccl log.jsonl").ok();
    for flags in ["", "--jobs 2"] {
        assert!(shell.pipe(&sorted, &format!("run r.ccl {flags}")).ok() == want, "{flags}");
    }
}

#[test]
fn a_line_that_comes_after_its_window_was_printed_corrects_it() {
    let shell = Shell::new();
    shell.write("r.ccl", "SELECT sum(temp) AS total FROM r KEEP EVERY 5 SECONDS;");
    let mut run = Running::of(&shell, shell.command("run r.ccl --record rec").stdin(Stdio::piped()));
    let mut stdin = run.child.stdin.take().unwrap();
    for (rows, (second, temp)) in [(0, (1, 1)), (1, (6, 2)), (2, (2, 4))] {
        writeln!(stdin, "{}", reading("a", START_MS + 1000 * second, temp)).unwrap();
        run.prints(rows);
    }
    drop(stdin);
    let ran = run.end().exits(0, "3 events, 3 rows, 1 late, 1 corrected");
    let rows = json_lines(&ran.stdout);
    assert_eq!(cells(&rows, "total"), ["1", "5", "2"]);
    assert_eq!(rows.iter().map(is_correction).collect::<Vec<_>>(), [false, true, false]);
    assert_eq!(cells(&corrected(&rows), "total"), ["5", "2"]);
    assert_replays(&shell, "rec", &ran.stdout);
}

#[test]
fn a_feed_of_the_present_that_is_out_of_order_gives_the_file_s_rows() {
    let (shell, (sorted, shuffled)) = (Shell::new(), logs(now_ms() - 2000, 60));
    let want = rows_of_file(shell.write("r.ccl", RULES), &sorted);
    let mut run = Running::of(&shell, shell.command("run r.ccl").stdin(Stdio::piped()));
    let mut stdin = run.child.stdin.take().unwrap();
    for lines in shuffled.chunks(3) {
        stdin.write_all(lines.concat().as_bytes()).unwrap();
        sleep_ms(PERIOD_MS);
    }
    drop(stdin);
    assert_eq!(corrected(&json_lines(&run.end().ok())), want);
}
