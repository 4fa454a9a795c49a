//! The same JSON, as a file and as messages.

use eddyline_lang::Rules;

use super::*;

const ALL: &str = "SELECT * FROM r;";

/// The events of some messages as the engine gets them, without their topic, and the warnings.
pub(super) fn heard(
    payloads: &[impl AsRef<[u8]>],
    flags: &str,
    rules: &str,
) -> Result<(Vec<String>, Vec<String>), String> {
    let rules = Rules::compile(rules).unwrap();
    let (mut messages, mut gatherer) =
        (Messages::new(&settings(flags), Timing::Events).unwrap(), Gatherer::new(&rules));
    for payload in payloads {
        messages.select(&rules);
        messages.read(None, "a", payload.as_ref(), 0)?.iter().for_each(|event| gatherer.add(event));
    }
    let events = listing(gatherer.batch()).iter().map(|event| event.replace(" topic=\"a\"", "")).collect();
    Ok((events, messages.new_warnings()))
}

/// The values of `x` in some objects, with `|` between them, which a file and a broker have agreed on.
#[track_caller]
fn values(written: &str, flags: &str, rules: &str) -> String {
    let objects: Vec<String> = written.split('|').map(|x| format!(r#"{{"_time":1,"x":{x}}}"#)).collect();
    let compiled = Rules::compile(rules).unwrap();
    let file = read_events(objects.join("\n").as_bytes(), &settings(flags), Some(&compiled), None).unwrap();
    assert_eq!(heard(&objects, flags, rules).unwrap().0, listing(&file.batch), "{written}");
    listing(&file.batch).join("|").replace("1 x=", "")
}

#[test]
fn values_are_the_same_either_way_and_at_any_depth() {
    for (written, flags, want) in [
        (r#""9.5 °C""#, "", "9.5"),
        (r#""9,5"|"1.234"|"1.234,5"|"7""#, "", r#"9.5|1234|1234.5|"7""#),
        (r#""unavailable"|"40%"|"−2""#, "", r#""unavailable"|40|-2"#),
        (r#""900 W"|"1.2 kW""#, "", "900|1200"),
        (r#""9.5 °C"|"9,5""#, "keep-units=true", r#""9.5 °C"|9.5"#),
        (r#""1,234""#, "decimal=comma", "1.234"),
        (r#""1,234"|"9,5""#, "decimal=point", r#"1234|"9,5""#),
        (r#""007"|"10.0.0.1"|"2A""#, "", r#""007"|"10.0.0.1"|"2A""#),
    ] {
        for (open, close) in
            [("", ""), ("{\"a\":{\"b\":{\"c\":{\"d\":", "}}}}"), ("[", "]"), ("{\"a\":[{\"b\":", "}]}")]
        {
            let nest =
                |values: &str| values.split('|').map(|x| [open, x, close].concat()).collect::<Vec<_>>().join("|");
            assert_eq!(values(&nest(written), flags, ALL), nest(want));
        }
    }
}

#[test]
fn a_declared_type_holds_either_way() {
    let declaring = |fields: &str| format!("CREATE INPUT STREAM r ({fields}); {ALL}");
    assert_eq!(values(r#""9,5 °C"|1.50"#, "", &declaring("x STRING")), r#""9,5 °C"|"1.50""#);
    assert_eq!(
        values(r#"[{"id":1.50,"v":"7","w":"2 kW"}]"#, "", &declaring(r#"x ANY, "x.id" STRING, "x.v" FLOAT"#)),
        r#"[{"id":"1.50","v":7,"w":2}]"#
    );
    let stamp = values(r#""13.01.2026 10:00""#, "zone=+01:00", &declaring("x TIMESTAMP"));
    assert_eq!(stamp, "\"2026-01-13T09:00:00Z\"");
}

#[test]
fn a_doubtful_comma_matters_only_where_the_rules_read_it() {
    let object = r#"{"_time":1,"x":{"a":"1,234","b":2}}"#;
    assert!(heard(&[object], "", "SELECT x.a FROM r;").unwrap_err().contains("`--decimal comma`"));
    assert_eq!(refusal(object, ""), "decimal");
    assert_eq!(values(r#"{"a":"1,234","b":2}"#, "", "SELECT x.b FROM r;"), r#"{"a":"1,234","b":2}"#);
}

#[test]
fn a_bare_payload_is_typed_as_a_cell() {
    let (events, warnings) = heard(&["9,5", "900 W", "1.2 kW"], "", ALL).unwrap();
    assert_eq!(events, ["0 value=9.5", "0 value=900", "0 value=1200"]);
    assert!(matches!(&warnings[..], [only] if only.contains("converted to `W`")), "{warnings:?}");
    let mut messages = Messages::new(&Settings::default(), Timing::Running).unwrap();
    messages.read(None, "rain", b"5 mm", 0).unwrap();
    assert!(messages.read(None, "well", b"1.2 m", 0).unwrap()[0].fields.ends_with(":1.2}"));
}

#[test]
fn json_comes_in_any_encoding_that_a_file_may_have() {
    let text = r#"{"x":"9 °C"}"#;
    let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let payloads = [encoding_rs::WINDOWS_1252.encode(text).0.into_owned(), wide, gzip(text.as_bytes())];
    assert_eq!(heard(&payloads, "", ALL).unwrap().0, ["0 x=9"; 3]);
    assert_eq!(heard(&[b"\xe4\xe0"], "encoding=windows-1251", ALL).unwrap().0, ["0 value=\"да\""]);
    assert!(heard(&[gzip(&vec![b' '; 5 << 20])], "", ALL).unwrap_err().contains("inflates to more than"));
}

#[test]
fn rows_may_be_under_a_key() {
    let payloads = [r#"{"rows":[{"time":1,"x":"1,5"},{"time":2,"x":2}]}"#, r#"{"rows":[]}"#, r#"{"time":3,"x":3}"#];
    assert_eq!(heard(&payloads, "json-rows=rows", ALL).unwrap().0, ["1 x=1.5", "2 x=2", "3 x=3"]);
}

#[test]
fn keys_that_never_come_again_are_still_typed() {
    let object = |n: usize| format!(r#"{{"_time":1,"x":{{"id{n}":"9,5 °C"}}}}"#);
    let objects: Vec<String> = (0..4100).map(object).collect();
    let file = try_read(objects.join("\n"), "").unwrap();
    assert_eq!((&*listing(&file.batch)[4099], file.report.nested_fields.len()), (r#"1 x={"id4099":9.5}"#, 4000));
}

#[test]
fn an_event_from_outside_does_not_reach_the_stream_of_trouble() {
    let rules = Rules::compile("SELECT x FROM r; SELECT * FROM _trouble;").unwrap();
    let file = read_events(br#"{"_time":1,"_stream":"_Trouble"}"#, &settings(""), Some(&rules), None).unwrap();
    let mut gatherer = Gatherer::new(&rules);
    gatherer.add_members("_trouble", 1, &[]);
    assert_eq!([file.batch.stream(0), gatherer.batch().stream(0)], ["_trouble (from outside)"; 2]);
}
