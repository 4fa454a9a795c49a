//! `eddyline simulate` and `eddyline link`.

use eddyline_lab::experiment::Experiment;
use eddyline_lab::sim::Trace;

use crate::shell::Shell;

#[test]
fn every_spelling_strategy_and_runtime_prints_the_same_rows() {
    let shell = Shell::new();
    let (link, file) = (shell.run("link burst").ok(), shell.run("link burst --toml").ok());
    shell.write("mine.toml", file.replace('\n', "\r\n"));
    let digest = Trace::record(&Experiment::preset("burst").unwrap()).unwrap().digest().to_string();
    let rows = shell.run("simulate burst").exits(0, &digest).stdout;
    assert!(
        rows.starts_with(r#"{"_stream":"temperature_update","_time":"1970-01-01T00:00:01Z","sensor":0,"#),
        "{rows}"
    );
    for arguments in ["mine.toml --strategy iterative", &format!("{link} --runtime wasi")] {
        assert_eq!(shell.run(&format!("simulate {arguments}")).exits(0, &digest).stdout, rows);
    }
    assert_eq!(shell.pipe(link, "simulate -").ok(), rows);
}

#[test]
fn a_link_carries_the_flags() {
    let shell = Shell::new();
    let link = shell.run("link base --set sensors=2 --seed 9 --sweep qos=1,2 --base-url https://example.org/a/").ok();
    assert!(link.starts_with("https://example.org/a/#v1."));
    assert_eq!(Experiment::parse(&link).unwrap().points().unwrap().len(), 2);
    let rows = shell.run(&format!("simulate {link}")).ok();
    assert_eq!(rows, shell.run("simulate base --set sensors=2 --seed 9").ok());
    assert_ne!(rows, shell.run("simulate base --set sensors=2").ok());
}

#[test]
fn run_gives_the_same_rows_from_the_recorded_events() {
    let shell = Shell::new();
    shell.write("network.ccl", Experiment::preset("base").unwrap().rules);
    for file in ["events.jsonl", "events.csv"] {
        let rows = shell.run(&format!("simulate base --charted --events {file}")).ok();
        assert_eq!(shell.run(&format!("run network.ccl {file}")).ok(), rows, "{file}");
    }
    assert_eq!(shell.run("simulate base --events -").ok(), shell.read("events.jsonl"));
}

#[test]
fn there_is_a_ticket_for_each_input_and_each_printed_row() {
    let shell = Shell::new();
    let rows = shell.run("simulate base --events e.jsonl --tickets t.csv").ok();
    assert!(!rows.contains("expectation"));
    assert!(shell.run("simulate base --format csv").ok().starts_with("_stream,_time,sensor,mean,variance\n"));
    let tickets = shell.read("t.csv");
    assert_eq!(tickets.lines().count(), 1 + shell.read("e.jsonl").lines().count() + rows.lines().count());
    assert!(tickets.starts_with("type,sensor,value,time,event\nTRE,0,"), "{tickets}");
    assert!(shell.run("simulate base --tickets -").ok().starts_with(r#"{"type":"TRE","sensor":0,"value":"#));
}

#[test]
fn a_failed_run_leaves_an_earlier_file_alone() {
    let shell = Shell::new();
    shell.write("t.csv", "earlier");
    shell.run("simulate mean --limit rows=5 --tickets t.csv").exits(1, "--limit rows=N");
    assert_eq!((shell.files(), shell.read("t.csv")), (vec!["t.csv".into()], "earlier".into()));
}

#[test]
fn mistakes_are_usage_errors_that_say_what_to_do() {
    let shell = Shell::new();
    shell.write("bad.toml", "rules = 'SELECT avg(tmep) FROM reading'");
    let link = shell.run("link base").ok();
    for (arguments, message) in [
        ("simulate bse", "did you mean `base`?"),
        ("simulate base --set sensor=3", "did you mean `sensors`?"),
        ("simulate base --set sensors=0", "from 1 to"),
        ("simulate base --seed 1e18", "the seed must be"),
        ("simulate bad.toml", "^^^^"),
        ("link bad.toml", "did you mean `temp`?"),
        ("link base --sweep sensor=1,2", "did you mean `sensors`?"),
        ("link base --base-url javascript:alert(1)", "starts with http://"),
        (&format!("simulate {}", &link[..200]), "this link is damaged"),
        (&format!("simulate {}", link.replace("#v1.", "#v7.")), "version 7"),
    ] {
        assert_eq!(shell.run(arguments).exits(2, message).stdout, "");
    }
}
