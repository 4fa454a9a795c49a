//! Tables from SQLite, and rows into it.

use eddyline_lab::experiment::Experiment;

use super::running::{cells, execute, json_lines, query};
use crate::shell::{Ran, Shell};

fn recipe(name: &str) -> Shell {
    let path = format!("{}/../examples/designs/{name}.toml", env!("CARGO_MANIFEST_DIR"));
    let (shell, recipe) = (Shell::new(), Experiment::parse(&std::fs::read_to_string(path).unwrap()).unwrap());
    shell.write("rules.ccl", &recipe.rules).write("log.csv", &recipe.inputs[0].text);
    shell
}

#[test]
fn the_lookup_recipe_reads_a_table_or_a_view() {
    let shell = recipe("lookup");
    execute(
        &shell,
        "plant.db",
        "CREATE TABLE unit (sensor TEXT, holds TEXT, limit_c REAL, photo BLOB);
        INSERT INTO unit VALUES ('s1', 'milk', 7, x'00'), ('s2', 'ice cream', -18, NULL);
        CREATE VIEW \"the \"\"cold\"\"\" AS SELECT * FROM unit WHERE limit_c < 0;",
    );
    let holds =
        |table: &str| cells(&json_lines(&shell.run(&format!("run rules.ccl log.csv unit={table}")).ok()), "holds temp");
    assert_eq!(holds("sqlite:plant.db"), ["ice cream -12", "milk 9.5"]);
    assert_eq!(holds("plant.db --runtime wasi --metrics 0"), ["ice cream -12", "milk 9.5"]);
    assert_eq!(holds("sqlite:plant.db?table=the%20\"cold\""), ["ice cream -12"]);
    shell.run("check rules.ccl log.csv unit=sqlite:plant.db").exits(0, "the rules are sound");
    shell.run("run rules.ccl log.csv unit=sqlite:plant.db?table=units").exits(1, "did you mean `?table=unit`?");
    shell.run("run rules.ccl log.csv unit=sqlite:plants.db").exits(1, "cannot read sqlite:plants.db");
    shell.run("run rules.ccl log.csv unit=sqlite:log.csv").exits(1, "not a database");
    shell.run("run rules.ccl log.csv unit=sqlite:plant.db --record plant.db").exits(2, "is an input");
    assert_eq!(shell.files(), ["log.csv", "plant.db", "rules.ccl"]);
}

#[test]
fn the_write_recipe_fills_a_table_once_however_often_it_runs() {
    let shell = recipe("write");
    assert_eq!(shell.run("run rules.ccl log.csv --to hourly=sqlite:plant.db").exits(0, "3 rows, 3 sent").stdout, "");
    shell.run("run rules.ccl log.csv --to sqlite:plant.db --runtime wasi").exits(0, "3 rows, 3 there already");
    let rows =
        ["attic|2026-03-02T09:00:00Z|1|30.0", "cellar|2026-03-02T09:00:00Z|2|4.5", "cellar|2026-03-02T10:00:00Z|1|7.0"];
    let rows = rows.map(|row| row.replace('Z', ".000000Z"));
    assert_eq!(query(&shell, "plant.db", "SELECT sensor, hour, readings, mean FROM hourly ORDER BY rowid"), rows);
    let columns = query(&shell, "plant.db", "SELECT name || ' ' || type FROM pragma_table_info('hourly')").join(", ");
    assert_eq!(columns, "_id TEXT, _time TEXT, sensor TEXT, hour TEXT, readings INTEGER, mean REAL");
    shell.run("run rules.ccl log.csv --to sqlite:no/plant.db").exits(1, "cannot write sqlite:no/plant.db");
}

#[test]
fn a_table_of_the_user_s_own_keeps_its_shape_and_its_constraints() {
    let shell = recipe("write");
    execute(&shell, "plant.db", "CREATE TABLE hourly (sensor, hour, readings, mean CHECK (mean <> 4.5))");
    shell
        .run("run rules.ccl log.csv --to sqlite:plant.db")
        .exits(1, "CHECK constraint failed")
        .exits(1, r#""mean":4.5}"#);
    assert_eq!(
        query(&shell, "plant.db", "SELECT * FROM hourly"),
        ["attic|2026-03-02T09:00:00.000000Z|1|30", "cellar|2026-03-02T10:00:00.000000Z|1|7"]
    );
}

#[test]
fn an_id_in_the_data_is_not_taken_for_the_row_s() {
    let shell = Shell::new();
    shell.write("r.ccl", "SELECT * FROM r;");
    shell.write("in.jsonl", r#"[{"_time":1,"_id":"a","x":1},{"_time":2,"_id":"a","__id":"b","x":2}]"#);
    shell.run("run r.ccl in.jsonl --to sqlite:o.db").exits(0, "2 rows, 2 sent");
    let rows = query(&shell, "o.db", "SELECT substr(_id, 17), __id, ___id, x FROM result ORDER BY rowid");
    assert_eq!(rows, ["-1|a|NULL|1", "-2|b|a|2"]);
}

#[test]
fn a_closed_pipe_is_no_success_while_a_sink_lacks_rows() {
    let shell = Shell::new();
    shell.write("r.ccl", "INSERT INTO kept SELECT x FROM r; SELECT x FROM r;");
    shell.write("in.csv", format!("_time,x\n{}", "1,a\n".repeat(50_000)));
    let mut child = shell.command("run r.ccl in.csv --to kept=sqlite:o.db").spawn().unwrap();
    drop(child.stdout.take());
    Ran::from(child.wait_with_output().unwrap()).exits(1, "nothing reads the printed rows");
}

#[test]
fn names_and_values_are_never_taken_for_sql() {
    let shell = Shell::new();
    shell.write("r.ccl", r#"INSERT INTO "a; b" SELECT * FROM r; INSERT INTO printed SELECT 1 AS one FROM r;"#);
    let event = r#"{"_time":1,"x\"); DROP TABLE t; --":"'); DROP TABLE t; --","big":9007199254740993,"on":true,"list":[1,{"a":2}]}"#;
    execute(&shell, "o.db", "CREATE TABLE t (x)");
    let mut command = shell.write("in.jsonl", event).command("run r.ccl in.jsonl --to");
    let ran = Ran::from(command.arg("a; b=sqlite:o.db").output().unwrap());
    assert_eq!(cells(&json_lines(&ran.ok()), "_stream"), ["printed"]);
    let row = query(
        &shell,
        "o.db",
        r#"SELECT "x""); DROP TABLE t; --", big, "on", list, (SELECT count(*) FROM t) FROM "a; b""#,
    );
    assert_eq!(row, [r#"'); DROP TABLE t; --|9007199254740993|1|[1,{"a":2}]|0"#]);
}

#[test]
fn fields_that_differ_only_in_case_each_get_a_column() {
    let shell = Shell::new();
    shell.write("r.ccl", "SELECT * FROM r;").write("in.jsonl", r#"{"_time":1,"temp":1,"Temp":2,"TEMP":3,"_ID":4}"#);
    shell.run("run r.ccl in.jsonl --to sqlite:o.db").ok();
    assert_eq!(query(&shell, "o.db", "SELECT temp, _temp, __temp, __id FROM result"), ["1|2|3|4"]);
}

#[test]
fn only_the_tables_of_sqlite_and_of_eddyline_are_left_out_of_the_choices() {
    let shell = recipe("lookup");
    execute(&shell, "plant.db", "CREATE TABLE sqlitelog (n INTEGER PRIMARY KEY AUTOINCREMENT)");
    shell.write("r.ccl", "SELECT temp FROM r;").run("run r.ccl log.csv --to sqlite:plant.db").ok();
    shell.run("run rules.ccl log.csv unit=sqlite:plant.db").exits(1, "chooses among sqlitelog, result\n");
}

#[test]
fn a_field_may_have_a_name_of_sqlite_s_row_number() {
    let shell = Shell::new();
    shell.write("in.jsonl", r#"{"_time":1,"oid":"1.3.6","rowid":"b","_rowid_":"c"}"#);
    shell.write("r.ccl", "INSERT INTO named SELECT oid, rowid, _rowid_ FROM r; INSERT INTO found SELECT * FROM r;");
    shell.run("run r.ccl in.jsonl --to sqlite:o.db --give-up-after 1s").exits(0, "2 rows, 2 sent");
    assert_eq!(query(&shell, "o.db", "SELECT oid, rowid, _rowid_ FROM named"), ["1.3.6|b|c"]);
    // SQLite adds no column of such a name to a table that exists.
    assert_eq!(query(&shell, "o.db", "SELECT _oid, _rowid, __rowid_ FROM found"), ["1.3.6|b|c"]);
}

#[test]
fn a_row_that_fails_at_the_commit_or_in_a_trigger_blocks_no_other() {
    let shell = Shell::new();
    execute(
        &shell,
        "o.db",
        "CREATE TABLE unit (k PRIMARY KEY); INSERT INTO unit VALUES ('a'), ('{');
        CREATE TABLE result (n, k REFERENCES unit DEFERRABLE INITIALLY DEFERRED);
        CREATE TRIGGER parse AFTER INSERT ON result WHEN new.k = '{' BEGIN SELECT json(new.k); END",
    );
    let keys = (0..100).map(|n| {
        format!(
            "1,{n},{}\n",
            if n % 40 == 0 {
                "x"
            } else if n == 77 {
                "{"
            } else {
                "a"
            }
        )
    });
    shell.write("r.ccl", "SELECT n, k FROM r;").write("in.csv", format!("time,n,k\n{}", keys.collect::<String>()));
    let ran = shell.run("run r.ccl in.csv --to sqlite:o.db --state state --give-up-after 1s");
    ran.exits(1, "96 sent, 4 refused").exits(1, "FOREIGN KEY constraint failed").exits(1, "malformed JSON");
    let want = (0..100).filter(|n| n % 40 != 0 && *n != 77).map(|n| n.to_string());
    assert_eq!(query(&shell, "o.db", "SELECT n FROM result ORDER BY rowid"), want.collect::<Vec<_>>());
}

const TIMES: &str = "at,n,note\n2026-01-13T10:00:00Z,1,x\n2026-01-13T10:00:00.25Z,2,x\n2026-01-13T10:00:00.251Z,3,x\n";

#[test]
fn times_sort_and_compare_as_text_and_text_stays_as_it_is() {
    let shell = Shell::new();
    shell.write("r.ccl", "SELECT n, at, '2026-01-13T10:00:00Z' AS text FROM r; INSERT INTO every SELECT * FROM r;");
    shell.write("in.csv", TIMES).run("run r.ccl in.csv --to sqlite:o.db").ok();
    for (table, column) in [("result", "_time"), ("result", "at"), ("every", "at")] {
        let sql = format!("SELECT n FROM {table} WHERE {column} < '2026-01-13T10:00:00.3' ORDER BY {column}");
        assert_eq!(query(&shell, "o.db", &sql), ["1", "2", "3"], "{sql}");
    }
    assert_eq!(query(&shell, "o.db", "SELECT DISTINCT text FROM result"), ["2026-01-13T10:00:00Z"]);
}

#[test]
fn the_times_of_version_1_are_padded_and_nothing_else_is_touched() {
    let (shell, time) = (Shell::new(), "2026-01-13T09:00:00.5Z");
    execute(
        &shell,
        "o.db",
        &format!(
            "CREATE TABLE _eddyline_format (version INTEGER NOT NULL); INSERT INTO _eddyline_format VALUES (1);
            CREATE TABLE \"old\" (_id TEXT UNIQUE, _time TEXT); INSERT INTO old VALUES ('a-1', '{time}');
            CREATE TABLE own (_time, at, n, note); INSERT INTO own VALUES ('{time}', '{time}', 0, '{time}');
            CREATE TRIGGER fixed BEFORE UPDATE ON own BEGIN SELECT raise(ABORT, 'rows never change'); END;
            CREATE TABLE other (_time); INSERT INTO other VALUES ('{time}');"
        ),
    );
    shell.write("r.ccl", "INSERT INTO own SELECT * FROM r;").write("in.csv", TIMES);
    shell.run("run r.ccl in.csv --to sqlite:o.db").ok();
    let all = "SELECT old._time, own._time, at, note, other._time FROM old, own, other WHERE n = 0";
    let padded = "2026-01-13T09:00:00.500000Z";
    assert_eq!(query(&shell, "o.db", all), [[padded, padded, padded, time, time].join("|")]);
}

#[test]
fn a_strict_table_gets_a_column_for_a_field_of_any_type() {
    let shell = Shell::new();
    execute(&shell, "o.db", "CREATE TABLE result (n INTEGER) STRICT");
    shell.write("r.ccl", "SELECT n, note FROM r;").write("in.csv", TIMES).run("run r.ccl in.csv --to sqlite:o.db").ok();
    assert_eq!(query(&shell, "o.db", "SELECT n, note FROM result"), ["1|x", "2|x", "3|x"]);
}
