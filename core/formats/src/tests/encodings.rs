//! Files that are not plain UTF-8.

use encoding_rs::{Encoding, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

use super::*;

/// The one text in a file, and the warnings that name `--encoding`.
fn read_back(text: &str, encoding: &'static Encoding) -> (String, Vec<String>) {
    let data = try_read(encoding.encode(&format!("_time;x\n1;{text}\n")).0, "keep-units=true").unwrap();
    let warnings = data.report.warnings.into_iter().filter(|warning| warning.contains("--encoding"));
    (data.batch.fields(0).map(|(_, value)| value.to_string()).collect(), warnings.collect())
}

#[test]
fn a_named_encoding_is_used() {
    assert_eq!(events(b"_time,x\n1,\xe4\xe0\n", "encoding=windows-1251"), ["1 x=\"да\""]);
    for label in ["latin-1", "ANSI", "cp1252", "windows_1252", "ISO-8859-1"] {
        assert_eq!(events(b"_time,x\n1,\xc3\xa9\n", &format!("encoding={label}")), ["1 x=\"Ã©\""]);
    }
    assert_eq!(refusal("_time\n1\n", "encoding=klingon"), "encoding");
}

#[test]
fn the_units_and_names_of_western_loggers_need_no_flag() {
    let units =
        ["°C", "45°", "ºC ºC ºC", "µS/cm µS/cm", "PM2.5 (µg/m³)", "m³/h", "W/m²", "£5", "5 €", "±0.5", "½", "Ø 12"];
    for text in units.into_iter().chain(["Câmara", "Küche", "Tromsø", "Île", "Škoda", "it’s", "é", "©2020 Acme®"])
    {
        assert_eq!(read_back(text, WINDOWS_1252), (text.into(), Vec::new()));
    }
}

#[test]
fn any_other_guess_is_warned_of() {
    for (text, encoding) in [("Температура на кухне", WINDOWS_1251), ("冷蔵庫の温度と湿度", SHIFT_JIS)]
    {
        let (read, warnings) = read_back(text, encoding);
        assert_eq!(read, text);
        assert!(warnings[0].contains("only a guess; `--encoding`"), "{warnings:?}");
    }
}

#[test]
fn mixed_encodings_are_warned_of() {
    for (file, second) in [(b"_time,x\n1,\xc3\xa9\n2,\xe9\n", "�"), (b"_time,x\n1,\xe9\n2,\xc3\xa9\n", "Ã©")] {
        let data = try_read(file, "").unwrap();
        assert_eq!(listing(&data.batch), ["1 x=\"é\"".into(), format!("2 x=\"{second}\"")]);
        assert!(data.report.warnings[0].contains("--encoding"));
    }
}

#[test]
fn utf_16_needs_its_byte_order_mark_or_the_flag() {
    let units = || "_time,x\n1,é\n".encode_utf16();
    let (little, big): (Vec<u8>, Vec<u8>) =
        (units().flat_map(u16::to_le_bytes).collect(), units().flat_map(u16::to_be_bytes).collect());
    for (file, mark, label) in [(&little, b"\xff\xfe", "utf-16le"), (&big, b"\xfe\xff", "utf-16be")] {
        assert!(try_read(file, "").unwrap_err().message.contains(&format!("`--encoding {label}`")));
        assert_eq!(events(file, &format!("encoding={label}")), ["1 x=\"é\""]);
        assert_eq!(events([mark, &file[..]].concat(), "encoding=latin1"), ["1 x=\"é\""]);
    }
    assert_eq!(refusal(&big, "encoding=utf-16"), "encoding");
}
