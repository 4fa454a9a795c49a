use super::*;

/// The values of a column, given and shown with `|` between them.
#[track_caller]
fn column(cells: &str, flags: &str) -> String {
    let file: String = cells.split('|').map(|cell| format!("1;{cell}\n")).collect();
    let values = events(format!("_time;x\n{file}"), flags);
    values.iter().map(|event| event.strip_prefix("1 x=").unwrap_or("null")).collect::<Vec<_>>().join("|")
}

#[test]
fn numbers_are_read_as_people_write_them() {
    for (cells, want) in [
        ("4,5|-0,25|1.234|1.234,5|1,234|04,5|1.234.567|1,5E3", "4.5|-0.25|1234|1234.5|1.234|4.5|1234567|1500"),
        ("4.5|1,234|1,234.5|1.234|12,34,567|1'234.5", "4.5|1234|1234.5|1.234|1234567|1234.5"),
        ("1\u{a0}234,5|1 234|−2|(3,5)|4-|１２", "1234.5|1234|-2|-3.5|-4|12"),
        ("9,007,199,254,740,993|9007199254740993|0.5", "9007199254740993|9007199254740993|0.5"),
        ("4.5 °C|5°C|-1 °C|unavailable||NaN", "4.5|5|-1|\"unavailable\"|null|null"),
        ("$1,234.50|-$2|$-3|$ 4", "1234.5|-2|-3|4"),
        ("230V|231V", "230|231"),
        ("3 widgets|14 widgets", "3|14"),
        ("900 W|1.1 kW|2 mW", "900|1100|0.002"),
        ("30 s|1.5 min|500 ms", "30|90|0.5"),
        ("2 GiB|512 MiB", "2|0.5"),
        ("900|1.2 K|1.5 Mil", "900|1200|1500000"),
        ("=\"007\"|\"=\"\"010\"\"\"|=\"12\"|=1+1", "\"007\"|\"010\"|12|\"=1+1\""),
        ("273 K|274 K", "273|274"),
    ] {
        assert_eq!(column(cells, ""), want);
    }
}

#[test]
fn what_only_looks_like_a_number_stays_text() {
    for cells in [
        "007|00.5|0123",
        "2A|2B|12A",
        "12 Main Street|14 Main Street|5 m tall",
        "192.168.100.200|1.2.3|10.0.0.1",
        "+49 123 456|+49 123 457",
        "1,2,3|4,5,6|7,8",
        "1st|2nd|0x1F|12-34|1/2",
        "89440000000000000001",
    ] {
        assert_eq!(column(cells, ""), format!("\"{}\"", cells.replace('|', "\"|\"")));
    }
}

#[test]
fn a_comma_that_could_be_either_mark_is_not_guessed() {
    assert_eq!(refusal("_time;x\n1;1,234\n", ""), "decimal");
    assert_eq!(column("1,234|1.234", "decimal=comma"), "1.234|1234");
    assert_eq!(column("1,234|1.234|4,5", "decimal=point"), "1234|1.234|\"4,5\"");
    assert_eq!(events("_time;x;y\n1;1,234;0,5\n", ""), ["1 x=1.234 y=0.5"]);
    assert!(try_read("_time;x\n1;1.234\n", "").unwrap().report.warnings[0].contains("--decimal comma"));
}

#[test]
fn a_decimal_mark_past_the_sample_settles_the_rows_before_it() {
    let file = format!("_time;x\n{}2;0,5\n", "1;1.234\n".repeat(20_000));
    assert_eq!(events(file, "")[0], "1 x=1234");
}

#[test]
fn units_can_be_kept_and_a_mixture_is_warned_of() {
    assert_eq!(column("4.5 °C|7", "keep-units=true"), "\"4.5 °C\"|7");
    assert!(try_read("_time,x\n1,4 °C\n2,40 °F\n", "").unwrap().report.warnings[0].contains("mixes `°C` and `°F`"));
}

#[test]
fn a_garbled_number_is_warned_of() {
    assert!(
        try_read("_time,x\n1,4\n2,5\n3,about 6\n", "").unwrap().report.warnings[0].starts_with("line 4: `about 6`")
    );
}

#[test]
fn json_keeps_its_own_types() {
    let file = r#"{"t":1,"a":"7","b":"4,5 °C","c":9007199254740993,"d":[1,{"e":null}],"f":"","g":true}"#;
    assert_eq!(events(file, ""), [r#"1 a="7" b=4.5 c=9007199254740993 d=[1,{"e":null}] f="" g=true"#]);
}

#[test]
fn csv_cells_are_neither_formulas_nor_controls() {
    for (text, want) in [
        ("=1+1", "'=1+1"),
        (" @x", "\"' @x\""),
        ("-2+3", "'-2+3"),
        ("-2.5", "-2.5"),
        ("a;=b", "\"a;=b\""),
        ("say \"hi\"\nthen", "\"say \"\"hi\"\"\nthen\""),
        ("\x1b[31m\r\u{9b}\u{202e}", "\\u001b[31m\\r\\u009b\\u202e"),
    ] {
        let mut out = String::new();
        write_csv_text(&mut out, text);
        assert_eq!(out, want);
    }
}
