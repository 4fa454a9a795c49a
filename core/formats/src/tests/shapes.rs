use super::*;

const TWO: [&str; 2] = ["60 id=\"a\" x=1.5", "120 id=\"b\" x=-2"];

/// `T1` and `T2` stand for the times of the two events.
fn timed(file: &str) -> String {
    file.replace("T1", "1970-01-01 00:01:00").replace("T2", "1970-01-01 00:02:00")
}

#[test]
fn a_table_is_found_among_whatever_surrounds_it() {
    for file in [
        "time,id,x\nT1,a,1.5\nT2,b,-2",
        "time;id;x\rT1;a;1,5\rT2;b;-2\r",
        "time|id|x\r\nT1|a|1.5\r\n\r\n   \r\nT2|b|-2\r\n\x1a",
        "time \t id\tx\nT1\t a \t1.5\nT2\tb\t-2\n",
        "\"time\", \"id\", \"x\"\n\"T1\", \"a\", \"1.5\"\n\"T2\", \"b\", \"-2\"\n",
        "time id x\n\"T1\"   a  1.5\n  \"T2\" b -2 \n",
        "time,id,x,\nT1,a,1.5,\nT2,b,-2,\n,,,\n",
        "time,id,x\nT1,a,1.5,\nT2,b,-2,\n",
        "time,id,x,\nT1,a,1.5\nT2,b,-2\n",
        "Cold room, north; January\n\ntime;id;x\nT1;a;1,5\nT2;b;-2\n",
        "Report,,\nExported,2026-01-01,\nSerial,12345,\n,,\ntime,id,x\nT1,a,1.5\nT2,b,-2\n",
        "[Header]\nDate,2026-01-01\nRate,60\nModel,X\nSerial,7\n[Data]\ntime,id,x\nT1,a,1.5\nT2,b,-2\n",
        ",Sensor,\ntime,id,x\nT1,a,1.5\nT2,b,-2\n",
        "time,id,x\n,,°C\nT1,a,1.5\nT2,b,-2\n",
        "\"TOA5\",\"shed\",\"CR\"\n\"time\",\"id\",\"x\"\n\"TS\",\"RN\",\"Deg C\"\n\"\",\"\",\"Avg\"\n\"T1\",a,1.5\n\"T2\",b,-2\n",
        "Site,North,Logger,7,Firmware,2.1,Table,4\ntime,id,x\nTS,,m\nT1,a,1.5\nT2,b,-2\n",
        r#"{"a":{"b":[{"c":[{"time":"T1","id":"a","x":1.5}]},{"c":[]},{"c":[{"time":"T2","id":"b","x":-2}]}]}}"#,
        "Site,North,Sent,2026-03-02 10:00,Firmware,2.1,Table,4\nlogged,id,x\nT1,a,1.5\nT2,b,-2\n",
        "# made by, \"hand\ntime,id,x\nT1,a,1.5\n# a pause\n#T1,c,3\nT2,b,-2\n",
        "# time,id,x\nT1,a,1.5\nT2,b,-2\n",
        "```csv\ntime,id,x\nT1,a,1.5\nT2,b,-2\n```\n",
        "time,id,x\nT1,a,1.5\n\u{feff}time,id,x\nT2,b,-2\n",
        "time,id,x\nT1,a,1.5\nx,time,id\n-2,T2,b\n",
        "\"sep=;\"\ntime;id;x\nT1;a;1.5\nT2;b;-2\n",
        r#"{"time":"T1","id":"a","x":1.5} {"x":-2,"id":"b","time":"T2"}"#,
        "// export\n[\n {\n  \"time\": \"T1\",\n  \"id\": \"a\",\n  \"x\": 15e-1\n },\n {\"time\":\"T2\",\"id\":\"b\",\"x\":-2,\"y\":NaN},\n]\n",
        r#"[[{"time":"T1","id":"a","x":1.5}],[],[{"time":"T2","id":"b","x":-2}]]"#,
        "=\"time\",id,x\n=\"T1\",=\"a\",=\"1.5\"\nT2,\"=\"\"b\"\"\",-2\n",
        r#"[["time","id","x"],["T1","a",1.5],["time","id","x"],["T2","b",-2]]"#,
        "[\n  [\n    \"time\", \"id\", \"x\", \"note\"\n  ],\n  [\"T1\", \"a\", 1.5],\n  [\"T2\", \"b\", -2, null]\n]",
        "[\"time\",\"id\",\"x\"]\n[\"T1\",\"a\",1.5]\n[\"T2\",\"b\",-2]\n",
        r#"{"columns":["time","id","x"],"index":[0,1],"data":[["T1","a",1.5],["T2","b",-2]]}"#,
        r#"{"fields":[{"name":"time"},{"type":"s","name":"id"},{"name":"x"}],"rows":[["T1","a",1.5],["T2","b",-2]]}"#,
    ] {
        let read = try_read(timed(file), "").map(|data| (listing(&data.batch), data.report.rejects));
        assert_eq!(read, Ok((TWO.map(String::from).to_vec(), Vec::new())), "{file}");
    }
}

#[test]
fn gzip_members_are_read_one_after_another() {
    let file = [gzip(timed("time,id,x\nT1,a,1").as_bytes()), gzip(timed(".5\nT2,b,-2\n").as_bytes())].concat();
    assert_eq!(events(&file, ""), TWO);
    assert!(try_read(&file[..file.len() - 9], "").unwrap_err().message.contains("cut short"));
}

#[test]
fn every_column_gets_a_name_of_its_own() {
    assert_eq!(events(timed("\"time\",\"x\"\n\"7\",\"T1\",5\n"), ""), ["60 column1=7 x=5"]);
    assert_eq!(events(timed(",x,x,x_2\nT1,1,2,3\n"), ""), ["60 x=1 x_2=2 x_2_2=3"]);
    assert_eq!(events(timed("T1,5\nT2,6\n"), ""), ["60 column2=5", "120 column2=6"]);
    assert_eq!(events("1,5\n2,6\n", "time=column1"), ["1 column2=5", "2 column2=6"]);
    assert_eq!(events("t,x\na,b\n1,5\n", "header-line=2 time=a"), ["1 b=5"]);
}

#[test]
fn a_named_header_line_is_used_or_refused_but_never_ignored() {
    let file = format!("{}t,x\n1,5\n", "Calibrated,2020-01-01 10:00,7\n".repeat(3_000));
    let data = try_read(&file, "header-line=3001").unwrap();
    assert_eq!((listing(&data.batch), data.report.skipped), (vec!["1 x=5".into()], 3_000));
    assert_eq!(refusal(timed("time,x\nT1,5\n"), "header-line=3"), "header-line");
    assert_eq!(events("\n", "header-line=3"), [""; 0]);
}

#[test]
fn an_unquoted_decimal_comma_is_not_taken_for_row_names() {
    for file in ["_time,x\n1,4,5\n2,6,5\n".into(), timed("time,x\nT1,4,5\nT2,6,5\n")] {
        assert!(try_read(file, "").unwrap_err().message.contains("3 cells, and the header has 2"));
    }
}

#[test]
fn bad_rows_are_named_and_the_rest_is_read() {
    for (file, lines) in [
        ("_time,x\n1,\"a\nb\"\n2\n3,4,5\nTotal,9\n,7\n4,\"open\n5,z\n", [4, 5, 6, 7, 8].as_slice()),
        (
            "{\"t\":1,\"x\":\"a\\nb\"}\n{\"t\":2,\n{\"t\":3,\"x\":\n7\n{\"x\":1}\n{'t':4}\n{\"t\":5,\"x\":\"z\"}\n{\"t\"",
            &[2, 3, 4, 5, 6, 8],
        ),
        (
            "[{\"t\":1,\"x\":\"a\\nb\"},{\"t\":2,\"x\":oops},7,\n{\n\"t\":3 \"x\":[1]\n},\n{\"t\":5,\"x\":\"z\"}]",
            &[1, 1, 2],
        ),
        ("[[\"t\",\"x\"],\n[1,\"a\\nb\"],\n[2,3,4],\n[3,oops],\n7,\n[5,\"z\"]]", &[3, 4, 5]),
        (
            "{\"t\":1,\"x\":\"a\\nb\"}\n{\"t\":2,\"x\":1.}\n{\"t\":3,\"x\":\"a}\n{\"t\":4,\"x\":}\n{\"t\":5,\"x\":\"z\"}\n",
            &[2, 3, 4],
        ),
    ] {
        let data = try_read(file, "").unwrap();
        assert_eq!(listing(&data.batch), ["1 x=\"a\\nb\"", "5 x=\"z\""], "{file}");
        assert_eq!(data.report.rejects.iter().map(|reject| reject.line).collect::<Vec<_>>(), lines, "{file}");
        assert_eq!(try_read(file, "strict=true").unwrap_err().line, Some(lines[0]));
    }
}

#[test]
fn rows_that_all_start_with_a_hash_are_no_comments() {
    let data = try_read(timed("ticket,logged,x\n#1,T1,4\n#2,soon,5\n# a pause\n#3,T2,6\n"), "").unwrap();
    assert_eq!(listing(&data.batch), ["60 ticket=\"#1\" x=4", "120 ticket=\"#3\" x=6"]);
    assert_eq!((data.report.rejected, data.report.rejects[0].line, data.report.warnings.len()), (1, 3, 0));
    assert_eq!(events(timed("time,x\n#T1,4\n"), ""), [""; 0]);
}

#[test]
fn a_null_stream_is_none() {
    let batch = try_read("{\"t\":1,\"_stream\":\"door\"}\n{\"t\":2,\"_stream\":null}", "").unwrap().batch;
    assert_eq!([batch.stream(0), batch.stream(1)], ["door", ""]);
}

#[test]
fn data_above_the_header_is_warned_of() {
    let data = try_read(timed("T1,a,1.5\ntime,id,x\nT2,b,-2\n"), "").unwrap();
    assert!(data.report.warnings[0].starts_with("line 1 looks like data"));
}

#[test]
fn a_json_array_that_is_cut_short_is_warned_of() {
    assert!(try_read("[{\"t\":1},{\"t\":2},", "").unwrap().report.warnings[0].contains("cut short"));
}

#[test]
fn a_file_without_rows_has_no_events() {
    for file in ["", "\n\n", "[]", "time,x\n", "created,b\n", "\u{feff}"] {
        assert_eq!(events(file, ""), [""; 0], "{file:?}");
    }
}

#[test]
fn what_is_no_table_is_refused() {
    for file in ["not found\n", "a,b\n", "[[5,1],[3,2]]", "<html>\n<p>gone</p>\n"] {
        assert!(try_read(file, "").is_err(), "{file}");
    }
}

#[test]
fn json_arrays_without_a_header_have_numbered_columns() {
    assert_eq!(
        events("[[1767225600,1],[1767225660,2,3]]", ""),
        ["1767225600 column2=1", "1767225660 column2=2 column3=3"]
    );
    assert_eq!(events("[[1,2],[3,4]]", "header-line=1 time=1"), ["3 2=4"]);
    let table = read_table(br#"[["a","attic"]]"#, &settings("header-line=0"), None, "site").unwrap();
    assert_eq!(listing(&table.batch), ["0 column1=\"a\" column2=\"attic\""]);
}

#[test]
fn a_later_header_may_add_columns() {
    assert_eq!(events("_time,a\n1,5\n\n_time,a,b\n2,6,7\n3,8,9\n", ""), ["1 a=5", "2 a=6 b=7", "3 a=8 b=9"]);
}

#[test]
fn a_table_needs_no_time() {
    for file in ["id,room\na,cellar\nid,room\nb,\"attic; north\"\n", "Sites\n\nid;room\na;cellar\nb;\"attic; north\"\n"]
    {
        let data = read_table(file.as_bytes(), &Settings::default(), None, "site").unwrap();
        assert_eq!(listing(&data.batch), ["0 id=\"a\" room=\"cellar\"", "0 id=\"b\" room=\"attic; north\""]);
    }
    let data = read_table(b"name\nAda Lovelace\nAlan Turing\n", &Settings::default(), None, "who").unwrap();
    assert_eq!(listing(&data.batch), ["0 name=\"Ada Lovelace\"", "0 name=\"Alan Turing\""]);
}

#[test]
fn a_file_whose_time_is_in_doubt_still_shows_its_columns() {
    let (report, error) = inspect(b"Shed\nday;x\n03/02/2026;4,5\n", &Settings::default());
    assert_eq!(error.unwrap().flag.as_deref(), Some("date-order"));
    assert_eq!(report.columns[1].example.as_deref(), Some("4.5"));
    assert_eq!(report.preview[0].line, 3);
}

#[test]
fn each_finding_is_a_setting_that_reads_the_same() {
    let file = b"Shed\r\nDia;Hora;x\r\n13/02/2026;10:00;4,5 \xb0C\r\n";
    let found = try_read(file, "").unwrap();
    let mut settings = Settings::default();
    found.report.findings.iter().for_each(|finding| settings.set(&finding.flag, &finding.value).unwrap());
    assert_eq!(found.report.findings.len(), 8);
    assert_eq!(listing(&read_events(file, &settings, None, None).unwrap().batch), listing(&found.batch));
}

#[test]
fn last_columns_may_be_filled_in_the_first_row_only() {
    let file = "_time,x,serial,kind\n1,4,007,usb\n2,5\n3,6\n4,7\n5,8\n6\n";
    let data = try_read(file, "").unwrap();
    assert_eq!(listing(&data.batch)[..2], ["1 x=4 serial=\"007\" kind=\"usb\"", "2 x=5"]);
    assert_eq!((data.report.events, data.report.rejected), (5, 1));
    assert_eq!(try_read("_time,note,x\n1,new,4\n2,5\n3,6\n4,7\n", "").unwrap().report.rejected, 3);
}

#[test]
fn a_cell_keeps_its_own_line_ends() {
    let file = "_time,x\r\n1,\"a\r\nb\nc\rd\"\r\n2,\"e\"\"\nf\"";
    assert_eq!(events(file, ""), [r#"1 x="a\u000d\nb\nc\u000dd""#, r#"2 x="e\"\nf""#]);
}
