//! What the tests do with a command of the manual. Each `eddyline` command of an `sh` or `console` block is run, unless
//! [`FLAGS_ONLY`] says why not. None reaches an address but the test's own broker, or a file outside the test's folder.

use regex_lite::Regex;

/// A command that holds one of these is not run. Its flags are still checked.
pub const FLAGS_ONLY: &[(&str, &str)] = &[
    ("mqtts://gateway@broker.example", "it names an outside host"),
    ("kafka://localhost", "it needs Kafka"),
    ("--cluster localhost:8081", "it needs a Flink cluster"),
    ("--console 8090", "it needs a fixed port"),
    ("http://localhost:8081", "it needs a fixed port"),
];

/// No other program is run: not `cargo`, `sudo`, `curl` or the scripts. The test's broker stands in for `mosquitto`.
const PROGRAMS: [&str; 8] = ["eddyline", "mosquitto_pub", "mosquitto_sub", "cat", "cp", "echo", "head", "mkdir"];

#[derive(Debug, PartialEq)]
pub enum Treatment {
    Skip,
    /// Run this to its end.
    Finish(String),
    /// Start this, which listens to the broker until it is stopped.
    Listen(String),
}

/// The commands of a pipeline, a list or a substitution, each as its words.
pub fn stages(line: &str) -> Vec<Vec<&str>> {
    let between = Regex::new(r"\|\|?|&&|&\s|;\s|[$<]\(|`").unwrap();
    let stages = between.split(line).map(|stage| stage.split_whitespace().collect::<Vec<_>>());
    stages.filter(|words| !words.is_empty()).collect()
}

/// `text`, with the test's broker in place of one on this machine.
pub fn redirected(text: &str, port: u16) -> String {
    let local = Regex::new(r#"mqtt://localhost(?::\d+)?([/:'"\s]|$)"#).unwrap();
    local.replace_all(text, format!("mqtt://127.0.0.1:{port}$1")).into()
}

pub fn treatment(command: &str, is_shown: bool, port: u16) -> Result<Treatment, String> {
    let stages = stages(command);
    let is_ours = Regex::new(r"(^|[\s/(])eddyline [a-z]+\b").unwrap().is_match(command);
    if FLAGS_ONLY.iter().any(|(part, _)| command.contains(part)) {
        return Ok(Treatment::Skip);
    }
    if let Some(other) = stages.iter().map(|words| words[0]).find(|program| !PROGRAMS.contains(program)) {
        return if is_ours { Err(format!("the tests do not run `{other}`")) } else { Ok(Treatment::Skip) };
    }

    let client = Regex::new(r"\b(mosquitto_[ps]ub)( -p \d+)?").unwrap();
    let mut line = redirected(command, port);
    stays_inside(&client.replace_all(&line, "$1"), port)?;
    line = client.replace_all(&line, format!("$1 -h 127.0.0.1 -p {port}")).into();

    let has = |word: &str| stages.iter().flatten().any(|it| *it == word);
    let is = |name: &str| stages.len() == 1 && stages[0].starts_with(&["eddyline", name]);
    if has("mosquitto_sub") || (is("run") && Regex::new(r"--to \S+").unwrap().replace_all(&line, "").contains("://")) {
        return Ok(Treatment::Listen(line.trim_end_matches(['&', ' ']).into()));
    }
    // A benchmark gets one short trial.
    if is("bench") && !has("--runs") {
        line += " --runs 1";
    }
    if is("bench") && has("--transport") && !has("--duration") {
        line += " --duration 100ms";
    }
    // A page shows what a terminal does, and the test is none.
    if is_shown && (is("run") || is("simulate")) && !["--format", "-o", ">"].into_iter().any(has) {
        line += " --format table";
    }
    Ok(Treatment::Finish(line))
}

/// A net for slips in a page, which are otherwise run as they stand.
fn stays_inside(line: &str, port: u16) -> Result<(), String> {
    // Nothing connects to the address in a link.
    let harmless = format!(r#"mqtt://127\.0\.0\.1:{port}([/'"\s]|$)|--base-url \S+|https?://[^\s#]*#v1\."#);
    let rest = Regex::new(&harmless).unwrap().replace_all(line, "_").into_owned();
    let outside = r#"://|--metrics|eddyline serve|mosquitto_\w+.* (-[hLp]|--host|--url|--port)|[\s=:>'"]/|\.\./"#;
    match Regex::new(outside).unwrap().find(&rest) {
        Some(found) => Err(format!("`{}` leads outside the test", found.as_str().trim())),
        None => Ok(()),
    }
}

#[test]
fn a_command_reaches_the_test_s_broker_or_is_not_run() {
    let treated = |command| treatment(command, false, 12345);
    assert_eq!(
        treated("eddyline run a.ccl mqtt://localhost:1884/in --to mqtt://localhost/out &"),
        Ok(Treatment::Listen("eddyline run a.ccl mqtt://127.0.0.1:12345/in --to mqtt://127.0.0.1:12345/out".into()))
    );
    assert_eq!(
        treated("mosquitto_pub -p 1884 -t a -m 1"),
        Ok(Treatment::Finish("mosquitto_pub -h 127.0.0.1 -p 12345 -t a -m 1".into()))
    );
    assert_eq!(treated("curl localhost:9464/metrics"), Ok(Treatment::Skip));
    for command in [
        "eddyline run a.ccl amqp://localhost/in",
        "eddyline run a.ccl mqtt://localhost.example/in",
        "eddyline run a.ccl mqtt://127.0.0.1:123456/in",
        "eddyline run a.ccl log.csv --to https://hooks.example/alarm",
        "eddyline run a.ccl log.csv --metrics 9464",
        "eddyline run a.ccl log.csv --to sqlite:/srv/rows.db",
        "eddyline link base | curl --data @- paste.example",
        "sudo eddyline guest",
        "mosquitto_pub -h broker.example -t a -m 1",
    ] {
        assert!(treated(command).is_err(), "{command}");
    }
}
