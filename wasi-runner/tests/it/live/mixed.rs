//! Files of events and brokers in one run.

use std::fmt::Write as _;

use super::running::{Running, cells, json_lines, mqtt, publish};
use crate::brokers::Mosquitto;
use crate::shell::Shell;

#[test]
fn a_file_fills_the_windows_once_and_messages_go_on_from_there() {
    let (broker, shell) = (Mosquitto::start(), Shell::new());
    let mut log = String::from("time,x\n");
    (0..100_000).for_each(|n| writeln!(log, "{},1", n / 100).unwrap());
    shell.write("log.csv", &log).write("r.ccl", "SELECT sum(x) AS total FROM r WHERE x > 0 HAVING sum(x) >= 100000;");
    let command = format!("run r.ccl log.csv {} --state state --clock events --metrics 0", mqtt(&broker, "t"));
    let mut run = Running::subscribed(&shell, &command);
    run.prints(1);
    publish(&broker, "t", &[r#"{"time":2000,"x":10}"#]);
    assert_eq!(cells(&run.prints(2), "total"), ["100000", "100010"]);
    run.stop().exits(0, "100001 events, 2 rows\n");

    // The log has grown meanwhile: by an event that the clock has passed, a bad row, and one that is still to come.
    shell.write("log.csv", log + "1500,100\nnever,1\n2500,1000\n");
    publish(&broker, "t", &[r#"{"time":2200,"x":20}"#, r#"{"time":3000,"x":40}"#]);
    let mut run = Running::subscribed(&shell, &command);
    let rows = run.prints(5);
    assert_eq!(cells(&rows, "total _late"), ["100100 true", "100110", "100130", "101130", "101170"]);
    assert!(rows[1]["_replaces"].as_str().unwrap().ends_with("-2"));
    run.stop().exits(0, "4 events, 5 rows, 1 rejected, 1 late, 2 corrected\n");
    assert_eq!(cells(&json_lines(&shell.read("state/rejects.jsonl")), "file text"), ["log.csv never,1"]);
}

#[test]
fn a_file_and_a_broker_s_backlog_are_merged_by_time() {
    let (broker, shell) = (Mosquitto::start(), Shell::new());
    shell.write("door.csv", "time,open\n15,true\n5,false\n25,false\n90,true\n");
    shell.write("r.ccl", "SELECT R.x, D.open FROM r R JOIN door D KEEP LAST ON true;");
    let command = format!("run r.ccl r={} --state state --clock events --record rec", mqtt(&broker, "t"));
    Running::subscribed(&shell, &command).stop().exits(0, "no data is given for `door`");

    publish(&broker, "t", &[r#"{"time":10,"x":1}"#, r#"{"time":20,"x":2}"#, r#"{"time":30,"x":3}"#]);
    let mut run = Running::subscribed(&shell, &format!("{command} door=door.csv"));
    assert_eq!(cells(&run.prints(3), "x open"), ["1 false", "2 true", "3 false"]);
    let ran = run.stop().exits(0, "6 events, 3 rows\n");
    assert!(!ran.stderr.contains("no data is given"));
    assert_eq!(shell.run("run rec").ok(), ran.stdout);
}

#[test]
fn until_there_is_a_message_each_start_reads_the_files_up_to_the_present() {
    let (broker, shell) = (Mosquitto::start(), Shell::new());
    shell.write("r.ccl", "SELECT x FROM r;");
    let command = format!("run r.ccl log.csv {} --state state", mqtt(&broker, "t"));
    let first = "time,x\n2020-01-01T00:00:00Z,1\nnever,9\n2020-01-02T00:00:00Z,2\n";
    let mut run = Running::subscribed(shell.write("log.csv", first), &command);
    run.prints(2);
    run.stop().exits(0, "2 events, 2 rows, 1 rejected\n");

    let grown = format!("{first}2021-01-01T00:00:00Z,3\n2999-01-01T00:00:00Z,4\n");
    let mut run = Running::subscribed(shell.write("log.csv", grown), &command);
    assert_eq!(cells(&run.prints(1), "x"), ["3"]);
    run.stop().exits(0, "1 event, 1 row\n");
}
