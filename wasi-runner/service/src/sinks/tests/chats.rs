//! Messages for Slack, Discord and ntfy, and templates for any webhook.

use std::fs;

use serde_json::json;

use super::hosted::{self, Check, Mock, Request};
use super::{ALARM, Run};

const HOSTILE: &str = "<!channel> @everyone *é* &\r\nX-Evil: 1";

const CHATS: [(&str, Check); 3] = [("slack", hosted::slack), ("discord", hosted::discord), ("ntfy", hosted::ntfy)];

fn start(form: &str, check: Check, options: &str) -> (Run, Mock) {
    let mock = Mock::start(check);
    (Run::start(ALARM, &format!("alarm={form}:{}#{options}", mock.url())), mock)
}

/// All that a reader sees.
fn text(request: &Request) -> String {
    match request.headers.get("title") {
        Some(title) => format!("{title}\n{}", request.body),
        None => ["text", "content"].iter().find_map(|name| request.json()[name].as_str().map(String::from)).unwrap(),
    }
}

#[test]
fn a_plain_row_is_refused_and_a_ready_form_is_taken_with_its_values_as_text() {
    for check in [hosted::slack, hosted::discord] {
        assert_eq!(start("webhook", check, "").0.read([(0, "a", 9.0)]).settle(), 1);
    }
    let rest = ", too warm | temp = 9.33333 | 2026-03-02 09:00:00 UTC";
    let ntfy = "FIRING alarm: <!channel> @everyone *é* &  X-Evil: 1";
    let want = [
        format!("FIRING alarm: &lt;!channel&gt; @everyone *é* &amp;  X-Evil: 1{rest}"),
        format!("FIRING alarm: \\<!channel\\> @\u{200b}everyone \\*é\\* &  X-Evil: 1{rest}"),
        format!("{ntfy}, too warm\n{ntfy}{rest}"),
    ];
    for ((form, check), want) in CHATS.into_iter().zip(want) {
        let (mut run, mock) = start(form, check, "group=off");
        run.read([(0, HOSTILE, 28.0 / 3.0)]).settle();
        let request = mock.only();
        assert_eq!(text(&request), want);
        match form {
            "slack" => assert_eq!(request.json()["mrkdwn"], false),
            "discord" => assert_eq!(request.json()["allowed_mentions"], json!({"parse": []})),
            _ => assert_eq!([&request.headers["priority"], &request.headers["tags"]], ["high", "warning"]),
        }
    }
}

#[test]
fn a_storm_is_one_message_that_names_every_alert() {
    for (form, check) in CHATS {
        let (mut run, mock) = start(form, check, "group=1h");
        run.storm().read([(1, "fridge-007", 4.0)]).sinks.hurry();
        assert_eq!(run.settle(), 0);
        let text = text(&mock.only());
        assert!(
            text.starts_with("alarm: 119 firing, 1 resolved\nFIRING alarm, too warm: fridge-000; fridge-001"),
            "{text}"
        );
        assert!((0..120).all(|unit| text.matches(&format!("fridge-{unit:03}")).count() == 1), "{text}");
        assert!(text.ends_with("\nRESOLVED alarm, too warm: fridge-007"), "{text}");
    }
}

#[test]
fn no_storm_and_no_value_is_too_large() {
    for (form, check) in CHATS {
        let (mut run, mock) = start(form, check, "");
        run.read((0..3000).map(|unit| (0, format!("😀&_{unit}"), 9.0))).settle();
        let text = text(&mock.only());
        let rest: usize = text.rsplit_once("… and ").unwrap().1.trim_end_matches(" more").parse().unwrap();
        assert_eq!(text.matches('😀').count() + rest, 3000);
        run.sinks.hurry();
        run.read([(1, "😀&_".repeat(9000), 9.0)]).settle();
        assert!(self::text(&mock.only()).ends_with('…'));
    }
}

#[test]
fn corrections_say_what_they_are() {
    let mock = Mock::start(hosted::slack);
    let rules = "INSERT INTO alarm SELECT unit, avg(temp) AS mean FROM reading KEEP 1 HOUR GROUP BY unit
        ALERT WHEN avg(temp) > 8;";
    let mut run = Run::start(rules, &format!("slack:{}#group=off&body={{{{ unit }}}} at {{{{ mean }}}}", mock.url()));
    for reading in [(10, "a", 12.0), (5, "a", 8.0), (6, "a", -50.0), (20, "b", 8.0), (1, "b", 9.5)] {
        run.read([reading]).settle();
    }
    let want = [
        "a at 12",
        "Corrected: a at 10",
        "Withdrawn, and now RESOLVED alarm: a | the row of 2026-03-02 09:00:10 UTC was wrong",
        "Late: b at 9.5",
    ];
    assert_eq!(mock.take().iter().map(text).collect::<Vec<_>>(), want);
}

#[test]
fn a_template_may_format_and_mention_and_one_that_fails_costs_no_alert() {
    let (mut run, mock) =
        start("discord", hosted::discord, "group=off&title=@here&body=**{{ unit }}** {{ 9 // (temp - 9) }}");
    run.read([(0, "*a*", 10.0), (0, "b", 9.0)]).settle();
    let requests = mock.take();
    assert_eq!(text(&requests[0]), "@here\n**\\*a\\*** 9");
    assert_eq!(requests[0].json()["allowed_mentions"]["parse"][0], "everyone");
    assert!(text(&requests[1]).starts_with("@here\nFIRING alarm: b, too warm | temp = 9 |"), "{requests:?}");
}

#[test]
fn a_message_is_tried_again_under_its_id() {
    let (mut run, mock) = start("slack", hosted::slack, "group=0s");
    [500, 429].into_iter().for_each(|status| mock.fail_with(status));
    run.read([(0, "a", 9.0), (0, "b", 9.0)]).failure();
    assert_eq!(run.read([(1, "c", 9.0)]).settle(), 0);
    let seen: Vec<_> =
        mock.take().iter().map(|it| format!("{} {}", it.status, &it.headers["idempotency-key"][17..])).collect();
    assert_eq!(seen, ["500 1+1", "429 1+1", "200 1+1", "200 3"]);
}

#[test]
fn a_body_and_headers_are_escaped_for_their_places() {
    let body =
        r#"body={"text": "{{ unit }} is {{ _alert }}", "unit": {{ unit }}, "temp": {{ temp }}, "key": {{ _key }}}"#;
    let (mut run, mock) = start("webhook", hosted::anything, &format!("{body}&header=X-Unit: {{{{ unit }}}}"));
    let unit = format!("\"\\{HOSTILE}");
    run.read([(0, &unit, 9.5)]).settle();
    let request = mock.only();
    let key = json!({"unit": unit, "trouble": "too warm"});
    assert_eq!(request.json(), json!({"text": format!("{unit} is firing"), "unit": unit, "temp": 9.5, "key": key}));
    assert_eq!(request.headers["x-unit"], unit.replace("\r\n", "  "));
    assert!(!request.headers.contains_key("x-evil"));

    let (mut run, mock) = start("webhook", hosted::anything, "type=form&body=to=1%26text={{ unit }}");
    run.read([(0, "a&to=2", 9.5)]).settle();
    let request = mock.only();
    assert_eq!(
        [&request.headers["content-type"], &request.body],
        ["application/x-www-form-urlencoded", "to=1&text=a%26to%3D2"]
    );
}

#[test]
fn a_plain_webhook_groups_rows_on_request_and_loses_only_the_one_at_fault() {
    let picky: Check = |request| if request.body.contains("fridge-050") { Err("not that one") } else { Ok(()) };
    let (mut run, mock) = start("webhook", picky, "group=0s");
    assert_eq!(run.storm().settle(), 1);
    let taken =
        mock.take().into_iter().filter(|it| it.status == 200).flat_map(|it| it.json().as_array().unwrap().clone());
    let want = (0..120).filter(|unit| *unit != 50).map(|unit| json!(format!("fridge-{unit:03}")));
    assert_eq!(taken.map(|row| row["unit"].clone()).collect::<Vec<_>>(), want.collect::<Vec<_>>());
    assert!(run.rejects().contains("fridge-050"));
}

#[test]
fn a_url_or_a_header_from_a_file_is_shown_and_stored_nowhere() {
    let (mock, secrets) = (Mock::start(|_| Err("no")), tempfile::tempdir().unwrap());
    let [url, key] = ["url", "key"].map(|name| secrets.path().join(name));
    fs::write(&url, mock.url() + "\n").and_then(|()| fs::write(&key, "s3cret-key\n")).unwrap();
    let options = format!("url-file={}&header-file=X-Key:{}&group=off", url.display(), key.display());
    let mut run = Run::start(ALARM, &format!("slack:#{options}"));
    assert_eq!(run.read([(0, "a", 9.0)]).settle(), 1);
    let request = mock.take().remove(0);
    assert_eq!([&request.path, &request.headers["x-key"]], ["/s3cret-path", "s3cret-key"]);
    let told = format!("{} {:?}", run.rejects(), run.sinks.records().unwrap());
    assert!(told.contains("it answered 400") && !told.contains("s3cret"), "{told}");
}

#[test]
fn slips_are_explained_at_the_start() {
    for (url, want) in [
        ("slack:", "url-env=NAME"),
        ("slack:localhost/s3cret", "lacks http"),
        ("ntfy:http://localhost:1", "topic"),
        ("slack:http://localhost:1/s3cret#s3cret", "an option is unknown; there are url-env"),
        ("slack:http://localhost:1/s3cret#body={{ tmep }}", "did you mean `temp`?"),
        ("slack:http://localhost:1/s3cret#body={{ temp", "a template is wrong"),
        ("slack:http://localhost:1/s3cret#group=soon", "`group` is a duration"),
        ("http://localhost:1/s3cret#body=Too warm", "`type=text`"),
        ("http://localhost:1/s3cret#body-file=missing.j2", "cannot read missing.j2"),
        ("http://localhost:1/s3cret#header=host:a", "cannot set Host"),
        ("http://localhost:1/s3cret#header=s3cret", "a header's name"),
    ] {
        let error = Run::refusal(ALARM, url);
        assert!(error.contains(want) && !error.contains("s3cret"), "{url}: {error}");
    }
}
