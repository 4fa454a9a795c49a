//! `check` and `inspect`: what they say about rules and files.

use crate::shell::Shell;

#[test]
fn check_says_what_it_could_not_check() {
    let shell = Shell::new();
    shell.write("r.ccl", "CREATE PARAMETER top = 8; SELECT temp FROM reading WHERE temp > $top;");
    let outline = shell.run("check r.ccl").exits(0, "the fields of `reading` are not checked").stdout;
    assert_eq!(outline, "parameter  top = 8\ninput      reading (temp)\noutput     result (temp)\n");
    let ran =
        shell.write("in.csv", "time,temp\n1,2\n3\n").run("check r.ccl in.csv").exits(0, "1 event read; 1 rejected");
    assert!(!ran.stderr.contains("not checked"));
    shell.write("in.csv", "time,tmp\n1,2\n").run("check r.ccl in.csv").exits(2, "did you mean `tmp`?");
    shell.write("in.jsonl", "{\"time\":1,\"tmp\":2}").run("check r.ccl in.jsonl").exits(0, "`temp` never appears");
    shell.write("r.ccl", "SELECT avgg(x) FROM r;").run("check r.ccl").exits(2, "^^^^");
}

#[test]
fn check_takes_a_recording_as_run_does() {
    let shell = Shell::new();
    let rules = "CREATE PARAMETER top = 8; CREATE TABLE unit;
        SELECT R.temp, U.holds FROM reading R JOIN unit U ON U.id = R.id WHERE R.temp > $top;";
    shell
        .write("r.ccl", rules)
        .write("typo.ccl", "SELECT humidity FROM reading;")
        .write("unit.csv", "id,holds\na,milk\n");
    shell.write("in.jsonl", r#"[{"time":1,"id":"a","temp":9},{"time":2,"id":"a","temp":3}]"#);
    shell.run("run r.ccl in.jsonl unit=unit.csv --set top=5 --record rec").ok();
    for arguments in ["rec", "r.ccl rec", "r.ccl reading=rec unit=unit.csv"] {
        let ran = shell.run(&format!("check {arguments}"));
        assert_eq!(ran.stderr, "the rules are sound, with 0 warnings; 2 events read\n", "{arguments}");
        assert!(ran.ok().starts_with("parameter  top = 5\n"));
    }
    shell.run("check typo.ccl rec").exits(0, "`humidity` never appears");
    shell.write("rec", shell.read("rec").replace("{\"_end\"", "{\"_ned\""));
    shell.run("check rec").exits(1, "rec: line 5: it is no line of a recording");
}

#[test]
fn check_takes_an_experiment() {
    let shell = Shell::new();
    assert!(shell.run("check base --set max_temperature=31").ok().contains("parameter  max_temperature = 31\n"));
    shell
        .write("bad.toml", "rules = 'SELECT tmep FROM reading'")
        .run("check bad.toml")
        .exits(2, "did you mean `temp`?");
    shell.run("check base log.csv").exits(2, "an experiment has its own events");
    assert!(shell.write("base", "SELECT x FROM mine;").run("check base").ok().starts_with("input      mine (x)"));
}

#[test]
fn inspect_gives_the_flag_for_each_detection() {
    let shell = Shell::new();
    shell.write("in.csv", b"Shed\r\nData;Temp\r\n13/02/2026 10:00;4,5 \xb0C\r\n13/02/2026 09:00;\r\nTotal;4,5\r\n");
    let text = shell.run("inspect in.csv").ok();
    for said in [
        "2 rows read, 1 rejected",
        "stepping back 1 time, by up to 3600 s",
        "--delimiter ';'",
        "--header-line 2",
        "--decimal comma",
        "--time Data",
        "--date-order dmy",
        "--encoding windows-1252",
        "1 number, 1 null (°C)",
        "line 5  `Total` is not a time",
    ] {
        assert!(text.contains(said), "{said} is not in\n{text}");
    }
    let report: serde_json::Value = serde_json::from_str(&shell.run("inspect in.csv --format json").ok()).unwrap();
    assert_eq!(report["rejects"][0]["line"], 5);
}

#[test]
fn inspect_shows_the_columns_of_a_file_whose_time_is_in_doubt() {
    let shell = Shell::new();
    let ran = shell.write("in.csv", "date,temp\n03/02/2026,4.5\n").run("inspect in.csv").exits(1, "--date-order");
    assert!(ran.stdout.contains("temp=4.5"), "{}", ran.stdout);
}

#[test]
fn check_warns_of_keys_that_never_expire_unless_it_has_data() {
    let shell = Shell::new();
    shell.write("r.ccl", "SELECT sum(x) FROM r KEEP 5 ROWS GROUP BY card;").write("in.csv", "time,card,x\n1,a,2\n");
    assert!(shell.run("check r.ccl").exits(0, "EXPIRE AFTER").stderr.contains("with 1 warning"));
    shell.run("check r.ccl in.csv").exits(0, "with 0 warnings");
}
