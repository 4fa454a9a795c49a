//! What a real Alertmanager takes to be firing.

use serde_json::{Value, json};

use super::servers::Alertmanager;
use super::{ALARM, Run, until};

fn url(server: &Alertmanager, options: &str) -> String {
    format!("alarm=alertmanager:http://127.0.0.1:{}#{options}", server.port())
}

/// In the order of their labels.
fn firing(server: &Alertmanager) -> Vec<Value> {
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let response = agent.get(format!("http://127.0.0.1:{}/api/v2/alerts", server.port())).call();
    let mut alerts: Vec<Value> = serde_json::from_str(&response.unwrap().body_mut().read_to_string().unwrap()).unwrap();
    alerts.sort_by_key(|alert| alert["labels"].to_string());
    alerts
}

fn labels(server: &Alertmanager, name: &str) -> Vec<String> {
    firing(server).iter().map(|alert| alert["labels"][name].as_str().unwrap().into()).collect()
}

#[test]
fn alerts_fire_and_resolve_by_their_keys_whatever_their_values() {
    let server = Alertmanager::start();
    let rules = r#"INSERT INTO alarm SELECT unit AS "1st unit", 'too warm' AS trouble, temp,
                CASE WHEN temp > 20 THEN 'page' ELSE 'mail' END AS severity
            FROM reading GROUP BY unit ALERT WHEN temp > 8;
        INSERT INTO alarm SELECT unit AS "1st unit", 'too cold' AS trouble, temp, 'mail' AS severity
            FROM reading GROUP BY unit ALERT WHEN temp < 0;"#;
    let mut run = Run::start(rules, &url(&server, "labels=severity&body=It is at {{ temp }}"));
    assert_eq!(run.read([(0, "a\"é", 25.5)]).settle(), 0);
    let alert = firing(&server).remove(0);
    let want = json!({"alertname": "alarm", "_1st_unit": "a\"é", "trouble": "too warm", "severity": "page"});
    assert_eq!((&alert["labels"], &alert["startsAt"]), (&want, &json!("2026-03-02T09:00:00.000Z")));
    let notes = ["temp", "summary", "description"].map(|name| alert["annotations"][name].as_str().unwrap());
    assert_eq!(notes, ["25.5", "alarm: a\"é, too warm", "It is at 25.5"]);

    run.read([(1, "a\"é", -5.0)]).settle();
    assert_eq!(labels(&server, "trouble"), ["too cold"]);
    run.read([(2, "a\"é", 9.0)]).settle();
    assert_eq!([labels(&server, "trouble"), labels(&server, "severity")], [["too warm"], ["mail"]]);
    assert_eq!(run.read((0..1000).map(|unit| (3, unit.to_string(), 9.0))).settle(), 0);
    assert_eq!(firing(&server).len(), 1001);
}

#[test]
fn corrections_leave_what_holds() {
    let server = Alertmanager::start();
    let rules = "INSERT INTO alarm SELECT unit, round(avg(temp)) AS mean FROM reading KEEP 1 HOUR GROUP BY unit
        ALERT WHEN avg(temp) > 8;";
    let mut run = Run::start(rules, &url(&server, "labels=mean"));
    for (reading, want) in [
        ((10, "a", 12.0), &["12"][..]),
        // The row is replaced, under another label.
        ((5, "a", 8.0), &["10"]),
        ((20, "a", 0.0), &[]),
        // The `resolved` is withdrawn.
        ((15, "a", 40.0), &["10"]),
        // And so is the `firing`.
        ((1, "a", -90.0), &[]),
    ] {
        assert_eq!(run.read([reading]).settle(), 0);
        assert_eq!(labels(&server, "mean"), want, "after {reading:?}");
    }
}

#[test]
fn what_is_firing_is_sent_again_after_either_side_has_restarted() {
    let mut server = Alertmanager::start();
    let mut run = Run::start(ALARM, &url(&server, "resend=1s"));
    run.read([(0, "a", 9.0), (0, "b", 9.0), (1, "b", 4.0)]).settle();
    server.restart();
    let first = until(|| firing(&server), |alerts| alerts.len() == 1).remove(0);
    until(|| firing(&server), |alerts| alerts.len() == 1 && alerts[0]["endsAt"] != first["endsAt"]);

    run.sinks.close().unwrap();
    server.restart();
    run.restart(&url(&server, "resend=1h"));
    let again = until(|| firing(&server), |alerts| !alerts.is_empty());
    assert_eq!((again.len(), &again[0]["labels"], &again[0]["startsAt"]), (1, &first["labels"], &first["startsAt"]));
    run.read([(2, "a", 4.0)]).settle();
    assert_eq!(firing(&server).len(), 0);
}

#[test]
fn an_alert_that_resolved_while_its_rows_went_elsewhere_does_not_come_back() {
    let mut server = Alertmanager::start();
    let mut run = Run::start(ALARM, &url(&server, ""));
    run.read([(0, "a", 9.0)]).settle();
    run.restart(&format!("alarm=sqlite:{}", run.folder.path().join("a.db").display()));
    run.read([(1, "a", 4.0)]).settle();
    server.restart();
    run.restart(&url(&server, "resend=1s"));
    run.read([(2, "b", 9.0)]).settle();
    let first = until(|| firing(&server), |alerts| !alerts.is_empty());
    until(|| firing(&server), |alerts| !alerts.is_empty() && *alerts != first);
    assert_eq!(labels(&server, "unit"), ["b"]);
}

#[test]
fn rows_that_do_not_name_their_alerts_are_refused_at_the_start() {
    let (url, unnamed) = ("alertmanager:http://localhost:1", "SELECT name FROM r GROUP BY unit ALERT WHEN temp > 8;");
    assert!(Run::refusal("SELECT unit FROM r;", url).contains("has no ALERT"));
    assert!(Run::refusal(unnamed, url).contains("cannot be told apart"));
    assert!(Run::refusal(unnamed, &format!("{url}#key-fields=nmae")).contains("did you mean `name`?"));
    Run::start(unnamed, &format!("{url}#key-fields=name"));
}

#[test]
fn a_key_that_the_user_names_serves_for_withdrawals_too() {
    let server = Alertmanager::start();
    let rules = "INSERT INTO alarm SELECT * FROM reading GROUP BY unit ALERT WHEN temp > 8;";
    assert!(Run::refusal(rules, &url(&server, "")).contains("`key-fields=FIELD,…`"));
    let mut run = Run::start(rules, &url(&server, "key-fields=unit"));
    run.read([(0, "a", 9.0), (0, "b", 9.0)]).read([(1, "a", 4.0)]).settle();
    assert_eq!(labels(&server, "unit"), ["b"]);

    let rules = "INSERT INTO alarm SELECT last(unit) AS name FROM reading KEEP 1 HOUR GROUP BY unit
        ALERT WHEN avg(temp) > 8;";
    let server = Alertmanager::start();
    let mut run = Run::start(rules, &url(&server, "key-fields=name"));
    run.read([(10, "a", 9.0), (10, "b", 9.0)]).settle();
    run.read([(5, "a", -50.0)]).settle();
    assert_eq!(labels(&server, "name"), ["b"]);
}
