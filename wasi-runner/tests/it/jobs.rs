//! `eddyline run --jobs` prints the bytes of one thread, and fails as it does.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::shell::Shell;

const SPLITTING: &str = "CREATE TABLE site;
    SELECT k, avg(x) AS mean FROM r KEEP 9 ROWS GROUP BY k;
    SELECT k, max(x) AS top FROM r KEEP EVERY 1 MINUTE GROUP BY k;
    SELECT k FROM r KEEP 5 SECONDS GROUP BY k ALERT WHEN count(*) = 0 FOR 3 SECONDS;
    SELECT site.name FROM r JOIN site ON r.k = site.k WHERE x > 95;";

/// Enough events for many batches.
fn shell() -> Shell {
    let mut log = "time,k,x\n".to_owned();
    for n in 0..60_000u64 {
        writeln!(log, "{},s{},{}", 1_767_225_600 + n / 10, n * n / 7 % 37, n * 31 % 101).unwrap();
    }
    let shell = Shell::new();
    shell.write("log.csv", log).write("site.csv", "k,name\ns0,attic\ns1,cellar\n").write("rules.ccl", SPLITTING);
    shell
}

#[test]
fn rows_and_summary_are_the_same_in_every_format() {
    let shell = shell();
    for format in ["jsonl", "csv", "table"] {
        let run = |jobs| {
            let ran = shell.run(&format!("run rules.ccl log.csv site=site.csv --format {format} --jobs {jobs}"));
            let ran = ran.exits(0, "60000 events");
            (ran.stdout, ran.stderr)
        };
        let alone = run(1);
        assert!(alone.0.lines().count() > 63_000 && alone.0.contains("cellar") && alone.0.contains("firing"));
        assert!(run(2) == alone && run(5) == alone, "{format}");
    }
}

#[test]
fn rules_that_do_not_split_run_whole_and_say_so() {
    let shell = shell();
    shell.write("whole.ccl", "SELECT avg(x) AS mean FROM r KEEP 9 ROWS;");
    let spread = shell.run("run whole.ccl log.csv --jobs 2").exits(0, "do not split by one field");
    assert!(spread.stdout == shell.run("run whole.ccl log.csv").ok());
}

#[test]
fn a_failure_keeps_the_rows_before_it() {
    let shell = shell();
    shell.write("bad.csv", shell.read("log.csv") + "never,s1,1\n");
    let run =
        |jobs| shell.pipe(shell.read("bad.csv"), &format!("run rules.ccl - site=site.csv --strict --jobs {jobs}"));
    let (alone, spread) = (run(1).exits(1, "60002").stdout, run(3).exits(1, "60002").stdout);
    assert!(
        alone.len() > 100_000 && spread.len() > 100_000 && (alone.starts_with(&spread) || spread.starts_with(&alone))
    );
    shell.run("run rules.ccl log.csv site=site.csv --limit keys=3 --jobs 2").exits(1, "keys");
    shell.run("run rules.ccl log.csv --jobs 2 --runtime wasi").exits(2, "`--jobs` is for a native run");
}

#[test]
fn rows_come_out_while_a_pipe_pauses() {
    let shell = Shell::new();
    shell.write("rules.ccl", "SELECT k, sum(x) AS total FROM r GROUP BY k;");
    let mut child = shell.command("run rules.ccl --jobs 2").stdin(Stdio::piped()).spawn().unwrap();
    let (mut stdin, mut rows) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for total in 1..4 {
        writeln!(stdin, r#"{{"time":"2026-01-01T00:00:0{total}Z","k":"a","x":1}}"#).unwrap();
        assert!(rows.next().unwrap().unwrap().ends_with(&format!(r#""total":{total}}}"#)));
    }
    drop(stdin);
    assert!(child.wait().unwrap().success());
}

#[test]
fn work_done_ahead_of_the_first_pass_gives_way_to_what_that_pass_finds() {
    let shell = shell();
    let log = shell.read("log.csv");
    let (head, tail) = log.split_at(log.find("1767228600,").unwrap());
    let cases = [
        ("a step back", format!("{log}1767225601,s1,99\n"), "60001 events"),
        ("a bad row", format!("{head}never,s1,1\n{tail}"), "1 rejected"),
        ("a decimal comma", log.replace(',', ";") + "1767231600;s1;99,5\n", "60001 events"),
    ];
    for (case, log, summary) in cases {
        shell.write("log.csv", log);
        let run = |jobs| {
            let ran = shell.run(&format!("run rules.ccl log.csv site=site.csv --until 2026-01-01 --jobs {jobs}"));
            let ran = ran.exits(0, summary);
            (ran.stdout, ran.stderr)
        };
        let alone = run(1);
        assert!(alone.0.contains("cellar") && alone.1.contains("`--until` has no effect"), "{case}");
        assert!(run(2) == alone, "{case}");
    }
    shell.write("log.csv", format!("{log}never,s1,1\n"));
    assert_eq!(shell.run("run rules.ccl log.csv site=site.csv --strict --jobs 2").exits(1, "60002").stdout, "");
}
