//! Rows inside other JSON.

use super::messages::heard;
use super::properties::read_in_chunks;
use super::*;

#[test]
fn rows_keep_the_fields_around_them_in_a_file_and_in_a_message() {
    for (json, path, want) in [
        (
            r#"{"channel":{"id":7},"feeds":[{"time":1,"x":1},{"time":2,"x":2}],"n":2}"#,
            "feeds",
            [r#"1 x=1 n=2 channel={"id":7}"#, r#"2 x=2 n=2 channel={"id":7}"#],
        ),
        (
            r#"{"timestamp":1767229999,"name":"press","rows":[{"ts":1767225600,"name":"a"},{"ts":1767225660,"name":"b"}]}"#,
            "rows",
            [
                r#"1767225600 name="a" envelope_name="press" timestamp=1767229999"#,
                r#"1767225660 name="b" envelope_name="press" timestamp=1767229999"#,
            ],
        ),
        (
            r#"{"results":[{"series":[{"id":"a","columns":["time","x"],"values":[[1,5]]},{"values":[[2,6]],"columns":["time","x"]}]}]}"#,
            "results.series.values",
            [r#"1 x=5 id="a""#, "2 x=6"],
        ),
        (
            r#"{"_time":1767229999,"rows":[{"time":1767225600,"x":1},{"time":1767225660,"x":2}]}"#,
            "rows",
            ["1767225600 x=1", "1767225660 x=2"],
        ),
        (r#"[{"id":"a","a.b":[{"time":1}]},{"id":"b","a.b":[{"time":2}]}]"#, "a.b", [r#"1 id="a""#, r#"2 id="b""#]),
    ] {
        assert_eq!(events(json, ""), want);
        assert_eq!(events(json, &format!("json-rows={path}")), want);
        assert_eq!(heard(&[json], &format!("json-rows={path}"), "SELECT * FROM r;").unwrap().0, want);
    }
}

#[test]
fn rows_without_a_time_take_their_envelope_s_only_when_they_are_named() {
    let json = r#"{"time":1,"rows":[{"x":1},{"x":2}]}"#;
    assert_eq!(events(json, "json-rows=rows"), ["1 x=1", "1 x=2"]);
    assert_eq!(events(json, ""), [r#"1 rows=[{"x":1},{"x":2}]"#]);
    assert!(try_read(json, "json-rows=rose").unwrap_err().message.ends_with("try `rows`"));
}

#[test]
fn the_gateways_that_heard_one_uplink_are_not_its_rows() {
    let uplink = |last: u32| format!(r#"{{"time":100,"up":{{"rx":[{{"time":100}},{{"time":{last}}}]}}}}"#);
    assert_eq!([events(uplink(101), "").len(), events(uplink(400), "").len()], [1, 2]);
}

#[test]
fn a_list_that_is_not_read_is_warned_of() {
    let report = try_read(r#"{"temp":[{"ts":1,"v":2},{"ts":2,"v":3}],"hum":[{"ts":1,"v":40}]}"#, "").unwrap().report;
    assert!(report.warnings[0].contains("not those under `hum`"), "{report:?}");
}

#[test]
fn a_broken_envelope_lends_nothing_to_the_next() {
    let file = "{\"id\":\"a\",\"rows\":[{\"t\":1},\n{\"id\":\"b\",\"rows\":[{\"t\":2}]}\n{\"id\":\"c\",\"t\":3}\n";
    let data = try_read(file, "json-rows=rows").unwrap();
    assert_eq!((listing(&data.batch), data.report.rejected), (vec!["2 id=\"b\"".into(), "3 id=\"c\"".into()], 1));
}

#[test]
fn a_large_envelope_streams_and_says_what_came_too_late() {
    let rows = format!("{{\"t\":1,\"pad\":\"{}\"}},\n", "x".repeat(1000)).repeat(1100);
    let file = format!("{{\"before\":1,\"rows\":[\n{rows}],\"after\":2}}");
    let medium = format!("{{\"rows\":[\n{}],\"after\":2}}", &rows[..rows.len() / 2]);
    let rules = eddyline_lang::Rules::compile("SELECT after FROM r;").unwrap();
    let data = read_events(medium.as_bytes(), &Settings::default(), Some(&rules), None).unwrap();
    assert_eq!(listing(&data.batch), ["1 after=2"; 550]);
    let barren = format!("{{\"other\":[\n{rows}]}}\n{{\"rows\":[{{\"t\":1}}]}}");
    assert!(try_read(barren, "json-rows=rows").unwrap().report.rejects[0].reason.contains("has no rows under `rows`"));
    let data = try_read(&file, "").unwrap();
    assert!(data.batch.len() == 1100 && listing(&data.batch)[1099].ends_with(" before=1"));
    assert!(data.report.warnings[0].contains("beside `after` do not get that field"));
    assert_eq!(read_in_chunks(file.as_bytes(), 70_001, None).0, listing(&data.batch));
}

#[test]
fn a_short_history_names_each_entity_once() {
    let row = |entity: &str, time: u32| format!(r#"{{{entity}"state":"on","last_changed":{}}}"#, 1_767_225_600 + time);
    let (hall, loft) = (r#""entity_id":"hall","#, r#""entity_id":"loft","#);
    let file = format!(
        "[[{},\n{},\n{}\n],[{},{}],[{}]]",
        row(hall, 0),
        row("", 1),
        row("", 2),
        row(loft, 3),
        row("", 4),
        row("", 5)
    );
    let entities: Vec<_> = events(file, "").iter().map(|event| event.split('"').nth(1).unwrap().to_owned()).collect();
    assert_eq!(entities, ["hall", "hall", "hall", "loft", "loft", "on"]);
}

#[test]
fn one_wrapped_uplink_is_not_split_into_its_gateways_and_a_colour_is_no_number() {
    let uplink = r#"{"result":{"received_at":"2026-01-13T10:00:00Z","message":{"light":{"HSBColor":"30,100,100","Color":"255,128"},
        "rx":[{"time":"2026-01-13T09:59:59.9Z"},{"time":"2026-01-13T09:59:59.8Z"}]}}}"#;
    let events = events(uplink, "");
    assert!(events.len() == 1 && events[0].contains(r#""HSBColor":"30,100,100","Color":"255,128""#), "{events:?}");
}
