//! Topics from fields, and Home Assistant's discovery, as stock clients of real brokers see them.

use std::collections::BTreeMap;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::{io, thread};

use serde_json::Value;

use super::servers::{Mosquitto, Rabbit, python};
use super::{ALARM, Run, until};

/// What a new subscriber gets, by topic.
fn retained(broker: &Mosquitto, filter: &str) -> BTreeMap<String, String> {
    let mut client = Command::new("mosquitto_sub");
    client.args(["-h", "127.0.0.1", "-p", &broker.port().to_string(), "-t", filter]);
    let output = client.args(["--retained-only", "-W", "1", "-F", "%t\\t%p"]).output().unwrap();
    let lines = String::from_utf8(output.stdout).unwrap();
    lines.lines().filter_map(|line| line.split_once('\t')).map(|(topic, text)| (topic.into(), text.into())).collect()
}

#[track_caller]
fn expect_retained(broker: &Mosquitto, filter: &str, want: &[(&str, &str)]) {
    let is_wanted = |seen: &BTreeMap<String, String>| seen.iter().map(|(a, b)| (&**a, &**b)).eq(want.iter().copied());
    until(|| retained(broker, filter), is_wanted);
}

#[test]
fn each_value_has_one_level_of_its_own_where_its_last_row_is_retained() {
    for version in ["5", "3.1.1"] {
        let broker = Mosquitto::start();
        let options = format!("retain=true&version={version}&type=text&body={{{{ _alert }}}}");
        let mut run = Run::start(ALARM, &format!("mqtt://127.0.0.1:{}/alarms/{{unit}}?{options}", broker.port()));
        run.read(["a/#", "+", "", "b\0", "cellar"].map(|unit| (0, unit, 9.0)));
        assert_eq!(run.read([(1, "cellar", 4.0), (1, &"x".repeat(70_000), 9.0)]).settle(), 1);
        let mut want = ["alarms/%2B", "alarms/_", "alarms/a%2F%23", "alarms/b%00"].map(|it| (it, "firing")).to_vec();
        want.push(("alarms/cellar", "resolved"));
        expect_retained(&broker, "alarms/+", &want);
    }
}

#[test]
fn the_correction_of_an_old_row_is_not_retained() {
    let broker = Mosquitto::start();
    let rules = "SELECT unit, sum(temp) AS total FROM reading KEEP EVERY 10 SECONDS GROUP BY unit;";
    let mut run =
        Run::start(rules, &format!("mqtt://127.0.0.1:{}/{{unit}}?retain=true&body={{{{total}}}}", broker.port()));
    run.read([(1, "a", 1.5), (11, "a", 2.5), (21, "a", 0.0)]).read([(2, "a", 10.0)]).settle();
    expect_retained(&broker, "#", &[("a", "2.5")]);
    run.read([(12, "a", 20.0)]).settle();
    expect_retained(&broker, "#", &[("a", "22.5")]);
}

#[test]
fn a_topic_that_is_forbidden_holds_up_no_other() {
    let list = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&list, "topic readwrite alarms/open\n").unwrap();
    let broker = Mosquitto::with(&format!("allow_anonymous true\nacl_file {}", list.path().display()));
    let mut run = Run::start(ALARM, &format!("mqtt://127.0.0.1:{}/alarms/{{unit}}?retain=true", broker.port()));
    run.read([(0, "shut", 9.0)]).failure();
    assert_eq!(run.read([(0, "open", 9.0)]).settle(), 1);
    assert!(run.rejects().contains("NotAuthorized"));
    until(|| retained(&broker, "#"), |seen| seen.contains_key("alarms/open"));
}

#[test]
fn a_value_is_one_word_of_a_routing_key() {
    let broker = Rabbit::start();
    let mut run =
        Run::start(ALARM, &format!("amqp://127.0.0.1:{}/alarms.{{unit}}?exchange=plant&queue=all", broker.port()));
    assert_eq!(run.read(["a.#", &"x".repeat(300), "cellar"].map(|unit| (0, unit, 9.0))).settle(), 1);
    let script = "import pika, sys
channel = pika.BlockingConnection(pika.ConnectionParameters('127.0.0.1', int(sys.argv[1]))).channel()
while (got := channel.basic_get('all', auto_ack=True)[0]): print(got.routing_key)";
    let output = python().args(["-c", script, &broker.port().to_string()]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "alarms.a%2E%23\nalarms.cellar\n", "{output:?}");
}

#[test]
fn slips_are_explained_at_the_start() {
    for (url, want) in [
        ("mqtt://localhost:1/{uint}", "did you mean `unit`?"),
        ("mqtt://localhost:1/{unit", "%7B"),
        ("mqtt://localhost:1/+/{unit}", "without `+` or `#`"),
        ("mqtt://localhost:1/a?retain=yes", "`retain` is true or false"),
        ("amqp://localhost:1/{unit}", "needs `exchange=NAME`"),
        ("amqp://localhost:1/a?retain=true", "no option `retain`"),
        ("homeassistant:amqp://localhost:1/a", "homeassistant:mqtt://HOST/TOPIC"),
        ("homeassistant:mqtt://localhost:1", "homeassistant:mqtt://HOST/TOPIC"),
    ] {
        let error = Run::refusal(ALARM, url);
        assert!(error.contains(want), "{url}: {error}");
    }
}

/// Each binary sensor's name and state, by the rules of Home Assistant's discovery.
fn sensors(broker: &Mosquitto) -> Vec<String> {
    let (all, mut sensors, mut unique_ids) = (retained(broker, "#"), Vec::new(), Vec::new());
    for (topic, config) in all.iter().filter(|(topic, _)| topic.starts_with("homeassistant/")) {
        let ["homeassistant", "binary_sensor", node, object, "config"] = topic.split('/').collect::<Vec<_>>()[..]
        else {
            panic!("{topic} is no topic of discovery");
        };
        assert!(format!("{node}{object}").chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "{topic}");
        let config: Value = serde_json::from_str(config).unwrap();
        assert!(
            config["device"]["identifiers"][0].is_string() && !unique_ids.contains(&config["unique_id"]),
            "{config}"
        );
        unique_ids.push(config["unique_id"].clone());
        let at = |name: &str| config[name].as_str().map(|topic| all.get(topic).map_or("", String::as_str));
        let state = match (at("state_topic").unwrap(), config["value_template"].as_str()) {
            (row, Some("{{ value_json['_alert'] }}")) => {
                serde_json::from_str::<Value>(row).unwrap_or_default()["_alert"].take()
            }
            (text, _) => text.into(),
        };
        let state = match at("availability_topic") {
            Some(status) if status != "online" => "unavailable",
            _ if state == config["payload_on"] => "on",
            _ if state == config["payload_off"] => "off",
            _ => "unknown",
        };
        sensors.push(format!("{} is {state}", config["name"].as_str().unwrap()));
    }
    sensors.sort();
    sensors
}

#[test]
fn home_assistant_finds_each_alert_again_after_either_side_has_restarted() {
    let mut broker = Mosquitto::stock();
    let url = format!("homeassistant:mqtt://127.0.0.1:{}/eddyline/fridges", broker.port());
    let mut run = Run::start(ALARM, &url);
    until(|| sensors(&broker), |seen| seen == &["Service is on"]);
    run.read([(0, "a/#", 9.0), (0, "a+#", 9.0), (1, "a+#", 4.0)]).settle();
    let want = ["Service is on", "alarm: a+#, too warm is off", "alarm: a/#, too warm is on"];
    until(|| sensors(&broker), |seen| seen == &want);
    broker.restart();
    until(|| sensors(&broker), |seen| seen == &want);

    run.sinks.close().unwrap();
    let stopped = ["Service is off", "alarm: a+#, too warm is unavailable", "alarm: a/#, too warm is unavailable"];
    until(|| sensors(&broker), |seen| seen == &stopped);
    broker.restart();
    run.restart(&url);
    until(|| sensors(&broker), |seen| seen == &want);
}

#[test]
fn the_will_says_that_the_service_has_gone() {
    for version in ["5", "3.1.1"] {
        let (broker, proxy) = (Mosquitto::start(), TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("homeassistant:mqtt://{}/fridges?version={version}", proxy.local_addr().unwrap());
        let _run = Run::start(ALARM, &url);
        let ends = [proxy.accept().unwrap().0, TcpStream::connect(("127.0.0.1", broker.port())).unwrap()];
        for [from, to] in [[0, 1], [1, 0]] {
            let [mut from, mut to] = [from, to].map(|end| ends[end].try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from, &mut to));
        }
        expect_retained(&broker, "fridges/status", &[("fridges/status", "online")]);
        drop(proxy);
        ends.iter().for_each(|end| _ = end.shutdown(Shutdown::Both));
        expect_retained(&broker, "fridges/status", &[("fridges/status", "offline")]);
    }
}
