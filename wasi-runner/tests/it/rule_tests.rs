//! `eddyline test`.

use eddyline_lab::experiment::Experiment;
use eddyline_lab::rule_test::TestFile;

use crate::shell::Shell;

const TESTS: &str = r#"rules_file = "../hot.ccl"  # shared
events = """
_time,temp
1,9
2,3
3,7
"""

[[tests]]
name = "a <b>"
expect = """
_time,temp
1,9
"""

# Not written yet.
[[tests]]
name = "lower"
[tests.parameters]
most = 2
"#;

fn shell(most: u32) -> Shell {
    let shell = Shell::new();
    std::fs::create_dir(shell.path("tests")).unwrap();
    shell.write(
        "hot.ccl",
        format!("CREATE PARAMETER most = {most}; SELECT temp, 'x' AS tag FROM r WHERE temp > $most;"),
    );
    shell.write("tests/hot.test.toml", TESTS);
    shell
}

#[test]
fn a_difference_is_shown_and_reported_as_junit() {
    let shell = shell(5);
    let ran = shell.run("test --filter <b> --junit out.xml").exits(1, "1 of 1 test failed");
    let difference =
        "0 expected rows did not come (-), and 1 other row came (+)\n  _time  temp\n  1      9\n+ 3      7";
    assert_eq!(
        ran.stdout,
        format!("FAILED   tests/hot.test.toml: a <b>\n    {}\n", difference.replace('\n', "\n    "))
    );
    let xml = shell.read("out.xml");
    assert!(
        xml.contains("<testcase name=\"a &lt;b&gt;\"") && xml.contains("tests=\"1\" failures=\"1\" errors=\"0\""),
        "{xml}"
    );
    assert!(xml.contains(&format!(">{difference}</failure>")), "{xml}");
}

#[test]
fn accepting_changes_only_the_expected_rows() {
    let shell = shell(5);
    shell.run("test tests --accept").exits(0, "2 of them with new rows");
    let added = "_time,temp,tag\n1970-01-01T00:00:01Z,9,x\n1970-01-01T00:00:02Z,3,x\n1970-01-01T00:00:03Z,7,x\n";
    let want = TESTS
        .replace("1,9\n\"", "1,9\n3,7\n\"")
        .replace("\"lower\"", &format!("\"lower\"\nexpect = \"\"\"\n{added}\"\"\""));
    assert_eq!(shell.read("tests/hot.test.toml"), want);
    shell.run("test").exits(0, "2 tests passed");
}

#[test]
fn any_rows_pass_once_they_are_accepted() {
    let shell = Shell::new();
    for selected in [
        "NULL AS a",
        "'7.0' AS a, ' b ' AS b",
        "'=1' AS a",
        "'#' AS a",
        "'\"\"\" \\ ''''''' AS a",
        "[1, 2] AS a, 0.1 + 0.2 AS b",
        "_time - prev(_time) AS gap, _time AS at",
        "'a' AS a",
        "'' AS a, 9007199254740993 AS b",
        "x > 1 AS \"a,b\", '5 kW' AS c",
        "*",
    ] {
        for expect in ["", "expect = 'a'\n", "expect = '{\"a\": 1}'\n"] {
            let rules = toml::Value::from(format!("SELECT {selected} FROM r"));
            shell.write("a.test.toml", format!("rules = {rules}\nevents = \"_time,x\\n1,1\\n2.5,2\"\n{expect}"));
            shell.run("test --accept").ok();
            let ran = shell.run("test");
            assert_eq!(ran.status, Some(0), "{}{ran:?}", shell.read("a.test.toml"));
        }
    }
}

#[test]
fn a_tolerance_tables_and_files_of_events_serve() {
    let shell = Shell::new();
    shell.write("log.csv", "_time,id,x\n1,a,1\n").write("unit.csv", "id,parts\na,3\n");
    let test = "rules = 'CREATE TABLE unit; SELECT x / parts AS each FROM r JOIN unit ON r.id = unit.id'
        events_file = 'log.csv'\ntables = [{ name = 'unit', file = 'unit.csv' }]\nexpect = \"each\\n0.333\"\n";
    shell.write("a.test.toml", test).run("test").exits(1, "failed");
    shell.write("a.test.toml", format!("{test}tolerance = 0.001")).run("test").exits(0, "1 test passed");
}

#[test]
fn a_mistake_in_one_file_is_named_and_the_others_run() {
    let shell = shell(8);
    for (text, want) in [
        ("rules = 'SELECT avgg(x) FROM r'\nevents = ''", "did you mean `avg`?"),
        ("rules = 'hot.ccl'\nevents = ''", "write `rules_file = \"hot.ccl\"`"),
        ("rules_file = 'gone.ccl'\nevents = ''", "cannot read gone.ccl"),
        ("rules = ''\nexpected = ''", "did you mean `expect`?"),
        ("rules_file = 'hot.ccl'", "a test needs `events`"),
        ("rules_file = 'hot.ccl'\nevents = \"_time,temp\\n1,9\"\nexpect = \"tmep\\n9\"", "did you mean `temp`?"),
        ("version = 2", "this test file has version 2"),
        ("\nrules = ", "line 2"),
    ] {
        let ran = shell.write("a.test.toml", text).run("test").exits(1, "2 of 3 tests");
        assert!(ran.stdout.contains(want) && ran.stdout.contains("ok       tests/hot.test.toml: a <b>"), "{ran:?}");
    }
    Shell::new().run("test").exits(2, "no tests were found");
}

#[test]
fn an_experiment_that_is_saved_as_a_test_passes() {
    let shell = Shell::new();
    for experiment in ["base", include_str!("../../../examples/operators/filter.toml")] {
        let text = TestFile::of_experiment(&Experiment::parse(experiment).unwrap()).unwrap();
        assert!(text.contains("expect = \"\"\"\n_"), "{text}");
        shell.write("a.test.toml", text).run("test").exits(0, "1 test passed");
    }
}
