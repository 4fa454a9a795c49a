//! The formats other than CSV and JSON.

use proptest::prelude::*;

use super::messages::heard;
use super::properties::read_in_chunks;
use super::times::instants;
use super::*;

const ALL: &str = "SELECT * FROM r;";

const SENML: &str = r#"[{"bn":"hall:","bt":1.7672256e9,"bu":"Cel","bv":20,"bver":10},
    {"n":"temp","v":0.5}, {"n":"hum","u":"%RH","t":0.25,"v":20},
    {"bn":"door","t":60,"vb":true}, {"bt":1767225700,"bs":5,"n":":opened","s":2,"ut":30,"note":"x"}]"#;

const POINTS: &str = r#"# DML
climate,room=Back\ Porch,a\=b=c\,d temp=3.25,n=7i,big=18446744073709551615u,ok=t 1767225600000000000
my\ log,text=tag text="say \"hi\", a=b",measurement=-1.5e3 1767225660
"#;

const CAPTURE: &str = "tele/dryer/SENSOR {\"Time\":\"2026-01-01T00:00:00\",\"w\":\"7,5 W\"}\n\
    zigbee/Back porch [{\"Time\":1767225601,\"w\":1},{\"Time\":1767225602,\"topic\":\"own\"}]\n\
    pretty {\n  \"Time\": 1767225603\n}\n";

#[test]
fn senml_records_are_resolved() {
    let want = [
        r#"1767225600 n="hall:temp" u="Cel" v=20.5"#,
        r#"1767225600.25 n="hall:hum" u="%RH" v=40"#,
        r#"1767225660 n="door" u="Cel" vb=true"#,
        r#"1767225700 n="door:opened" u="Cel" s=7 ut=30 note="x""#,
    ];
    assert_eq!(events(SENML, ""), want);
    assert_eq!(heard(&[SENML], "", ALL).unwrap().0, want);
    assert_eq!(events(format!("// sent at noon\n{SENML}"), ""), want);
    let early = r#"{"bn":"a/","bt":1767225600,"e":[{"n":"on","bv":true},{"n":"note","t":60,"sv":"x"}]}"#;
    assert_eq!(events(early, ""), [r#"1767225600 n="a/on" vb=true"#, r#"1767225660 n="a/note" vs="x""#]);
    assert!(try_read(r#"[{"bt":17672256OO,"v":1},{"t":60,"v":2}]"#, "").is_err());
    let packs = "[{\"bn\":\"a\",\"bt\":1767225600,\"v\":1}]\n[{\"n\":\"b\",\"t\":1767225601,\"v\":2}]";
    assert_eq!(events(packs, ""), [r#"1767225600 n="a" v=1"#, r#"1767225601 n="b" v=2"#]);
}

#[test]
fn a_relative_time_counts_from_a_message_s_arrival_and_is_refused_in_a_file() {
    let pack = r#"[{"n":"a","v":2},{"n":"a","t":-5,"v":1}]"#;
    let now_us = 1_767_225_600_000_000;
    let read = Messages::new(&Settings::default(), Timing::Running).unwrap().read(None, "t", pack.as_bytes(), now_us);
    let times: Vec<_> = read.unwrap().iter().map(|event| (event.time_us - now_us, event.stamped)).collect();
    assert_eq!(times, [(-5_000_000, false), (0, true)]);
    assert!(try_read(pack, "").unwrap_err().message.contains("`--input-format json`"));
    assert_eq!(try_read(pack, "input-format=json").unwrap().report.events, 1);
}

#[test]
fn a_bad_record_takes_along_those_that_may_depend_on_it() {
    for (record, rejected) in [
        (r#"{"n":"x","v":oops}"#, 1),
        (r#"{"n":"x","v":1,"must_":1}"#, 1),
        (r#"{"bn":"b","v":oops}"#, 2),
        (r#"{"bver":11,"v":1}"#, 2),
        (r#"{"bt":"soon","v":1}"#, 2),
    ] {
        let file = format!(
            "[{{\"bn\":\"a\",\"bt\":1767225600,\"v\":1}},{record},{{\"v\":3}}]\n[{{\"bt\":1767225601,\"v\":4}}]"
        );
        let report = try_read(file, "").unwrap().report;
        assert_eq!((report.events, report.rejected), (4 - rejected, rejected), "{record}");
    }
}

#[test]
fn points_have_their_measurement_tags_and_fields() {
    let want = [
        r#"1767225600 measurement="climate" room="Back Porch" a=b="c,d" temp=3.25 n=7 big="18446744073709551615" ok=true"#,
        r#"1767225660 measurement=-1500 _measurement="my log" text_tag="tag" text="say \"hi\", a=b""#,
    ];
    assert_eq!(events(POINTS, ""), want);
    assert_eq!(heard(&[POINTS], "", ALL).unwrap().0, want);
    assert_eq!(heard(&["door open=t"], "", ALL).unwrap().0, [r#"0 measurement="door" open=true"#]);
    assert_eq!(heard(&["door open=t"], "input-format=json", ALL).unwrap().0, [r#"0 value="door open=t""#]);
    assert_eq!(events("m x=1 60000\n", "time-unit=ms"), [r#"60 measurement="m" x=1"#]);
    let report = try_read("CREATE DATABASE d\nm x=1 1\nm x= 2\nm x=3\nm x=4 4\n", "").unwrap().report;
    assert_eq!(report.rejects.iter().map(|reject| reject.line).collect::<Vec<_>>(), [3, 4]);
}

#[test]
fn a_capture_gives_what_the_broker_would() {
    let want = [
        r#"1767225600 topic="tele/dryer/SENSOR" w=7.5"#,
        r#"1767225601 topic="zigbee/Back porch" w=1"#,
        r#"1767225602 topic="own" _topic="zigbee/Back porch""#,
        r#"1767225603 topic="pretty""#,
    ];
    assert_eq!(events(CAPTURE, ""), want);
    assert_eq!(try_read(format!("tele/dryer/LWT Online\n{CAPTURE}"), "").unwrap().report.rejects[0].line, 1);
    assert_eq!(events("1767225600 a/b 1\n1767225600 a/c ON\n", "")[1], r#"1767225600 topic="a/c" value="ON""#);
    assert!(try_read("a/b 1\na/c 2\n", "").unwrap_err().message.contains("-F '%I %t %p'"));
    for time in ["2026-01-01T01:00:00+0100", "1767225600.000000000", "2026-01-01 00:00:00"] {
        let file = format!("{time} a/b 21.5\n{time} a/c (null)\n{time} a/d {{\"x\":1}}\n");
        let want = ["topic=\"a/b\" value=21.5", "topic=\"a/c\"", "topic=\"a/d\" x=1"];
        assert_eq!(events(file, ""), want.map(|fields| format!("1767225600 {fields}")));
    }
}

#[test]
fn other_text_is_not_taken_for_these_formats() {
    for file in [
        "time,payload\n1,{\"a\":1}\n",
        "time\tpayload\n2026-01-01T10:00:00\t{\"a\":1}\n",
        "time,note\n1,set x=1\n2,set x=2\n",
        "time\tnote\n2026-01-01T10:00:00\tx=1\n2026-01-01T10:01:00\tx=2\n",
        "time path code\n2026-01-01T10:00:00 /api/x 200\n",
        "[{\"n\":\"a\",\"t\":1,\"v\":2}]",
        "[{\"time\":1,\"bt\":5,\"v\":2,\"id\":3,\"x\":4}]",
        "cut off {\"a\":1}}\n{\"t\":1}\n{\"t\":2}\n",
    ] {
        assert!(try_read(file, "").unwrap().report.findings.iter().all(|found| found.flag != "input-format"), "{file}");
    }
}

#[test]
fn each_line_of_a_log_has_its_time() {
    for line in [
        "Jan 13 15:04:00 west sshd[71]: Failed password from 10.10.10.10:22",
        "<34>1 2026-01-13T15:04:00.000Z host su - - failed",
        "<34>Jan 13 15:04:00 host su: failed",
        "2026-01-13T16:04:00.000000+01:00 host cron[5]: ran",
        "10.10.10.10 - - [13/Jan/2026:16:04:00 +0100] \"GET / HTTP/1.1\" 200 5",
        "[Tue Jan 13 15:04:00.000 2026] [core:error] no",
        "2026-01-13 15:04:00,000 -5 degrees",
        "2026/01/13 15:04:00 2048 bytes",
        "level=info ts=\"2026-01-13 16:04:00 CET\" msg=up",
        "INFO|1/13/2026 3:04:00 PM|up",
        "\x1b[32m2026-01-13\u{a0}15:04:00\x1b[0m up",
        "1768316640.000 12 TCP_MISS/200",
    ] {
        let file = format!("{line}\n");
        assert_eq!(instants(&file, "lines=true year=2026"), ["2026-01-13T15:04:00Z"], "{line}");
        assert_eq!(events(&file, "lines=true year=2026"), [format!("1768316640 line={}", Json(&line.into()))]);
    }
    assert_eq!(
        instants("I0113 15:04:00.000 up\n", "lines=true year=2026 time-format=I%m%d␣%T%.f"),
        ["2026-01-13T15:04:00Z"]
    );
    assert!(try_read("no time here\n", "lines=true").unwrap_err().message.contains("`--time-format`"));
    assert!(try_read("Jan 13 10:00:00 pi up\n", "").unwrap_err().message.contains("`--lines`"));
}

#[test]
fn a_line_without_a_time_goes_on_from_the_one_before() {
    let data = try_read("1970-01-01 00:01 failed\n  since 1970-01-01 00:00\n9,5\n", "lines=true").unwrap();
    assert_eq!(listing(&data.batch)[1..], [r#"60 line="  since 1970-01-01 00:00""#, r#"60 line="9,5""#]);
    assert!(data.report.warnings[0].starts_with("2 lines had no time"));
    assert_eq!(heard(&["9,5\nup"], "lines=true", ALL).unwrap().0, [r#"0 line="9,5""#, r#"0 line="up""#]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: proptest::test_runner::RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_sample_reads_the_same_in_any_chunks(
        sample in prop::sample::select(vec![SENML, POINTS, CAPTURE, r#"{"a":1,"b":{"c":[{"t":1},[{"t":2}]],"d":"é"}}"#]),
        damage in prop::collection::vec((0..300usize, "[\\[\\]{}\",:= é\n\\\\9-]{0,2}"), 0..4),
    ) {
        let mut text = sample.repeat(2);
        for (at, scrap) in damage {
            let at = text.floor_char_boundary(at);
            text.replace_range(at..text.ceil_char_boundary(at + 1), &scrap);
        }
        prop_assert_eq!(read_in_chunks(text.as_bytes(), 3, Some(0)), read_in_chunks(text.as_bytes(), text.len(), Some(0)));
        for flags in ["", "lines=true", "json-rows=b.c"] {
            let (report, error) = inspect(text.as_bytes(), &settings(flags));
            prop_assert!(error.is_some() || report.events + report.rejected > 0 || !report.warnings.is_empty());
            prop_assert!(heard(&[&text], flags, ALL).err().is_none_or(|reason| !reason.is_empty()));
        }
    }
}

#[test]
fn a_capture_may_have_a_payload_with_a_space() {
    let capture =
        "2026-01-13T10:00:00Z a/temp 21.5\n2026-01-13T10:00:01Z a/temp 22\n2026-01-13T10:00:02Z a/status not home\n";
    assert!(events(capture, "")[2].ends_with(r#"topic="a/status" value="not home""#));
}
