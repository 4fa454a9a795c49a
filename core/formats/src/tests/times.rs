use super::*;

/// The instants of a file's events, in the order of its column `n` if it has one.
#[track_caller]
pub(super) fn instants(file: &str, flags: &str) -> Vec<String> {
    let Data { batch, report, .. } = try_read(file, flags).unwrap_or_else(|error| panic!("{file}: {error}"));
    assert_eq!(report.rejects, [], "{file}");
    let mut rows: Vec<usize> = (0..batch.len()).collect();
    rows.sort_by_key(|&row| batch.fields(row).find(|(name, _)| *name == "n").map(|(_, n)| n));
    rows.into_iter().map(|row| Value::Time(batch.times()[row]).to_string()).collect()
}

#[test]
fn one_instant_has_many_spellings() {
    let spellings = "2026-01-13T15:04:00Z|2026-01-13t15:04z|2026-01-13 15:04|2026-01-13 15:04:00,000|2026-01-13T16:04:00+01:00|\
        2026-01-13 20:34:00 +0530|2026-01-13T10:04:00-05|2026-01-13 10:04-0500|2026-01-13 16:04:00+01:00[Europe/Berlin]|\
        2026-01-13 15:04:00 UTC|2026-01-13 16:04:00 CET|2026-01-13 15:04:00 +0000 UTC|20260113T150400Z|20260113150400|\
        2026/1/13 15:04|2026.01.13 15.04.00|2026:01:13 15:04:00|2026-01-13_15-04-00|2026年1月13日 15:04|\
        13/01/2026 15:04|13.1.26 15:04:00|13-01-2026 15:04|1/13/2026 3:04:00 PM|01/13/26, 3:04\u{202f}p.m.|15:04 13-01-2026|\
        13 Jan 2026 15:04|13-JAN-26 03.04.00 PM|January 13th, 2026 at 3:04pm|Jan 13 2026 15:04|2026-Jan-13 15:04|\
        13. Januar 2026 15:04 Uhr|13 janv. 2026 15:04|13 de enero de 2026 15:04|Tue, 13 Jan 2026 15:04:00 GMT|\
        Tue Jan 13 07:04:00 PST 2026|Tue Jan 13 10:04:00 -0500 2026|[13/Jan/2026:16:04:00 +0100]|\
        Tue Jan 13 2026 16:04:00 GMT+0100 (Central European Standard Time)|\
        1768316640|1768316640.0|1768316640000|1768316640000000|1768316640000000999|1.76831664e9|1768316640,000";
    for spelling in spellings.split('|') {
        assert_eq!(instants(&format!("time\tx\n{spelling}\t1\n"), ""), ["2026-01-13T15:04:00Z"], "{spelling}");
    }
}

#[test]
fn eight_digits_are_a_date_unless_something_says_that_they_count() {
    for (file, flags, first) in [
        ("date,x\n20260113,1\n20260114,2\n", "", "2026-01-13T00:00:00Z"),
        ("time,x\n20260131,1\n20260201,2\n", "", "2026-01-31T00:00:00Z"),
        ("time,x\n20260131,1\n20260132,2\n", "", "1970-08-23T11:48:51Z"),
        ("time (ms),x\n20260131,1\n20260201,2\n", "", "1970-01-01T05:37:40.131Z"),
        ("time,x\n20260131,1\n20260201,2\n", "time-unit=s", "1970-08-23T11:48:51Z"),
    ] {
        assert_eq!(instants(file, flags)[0], first, "{file}");
    }
}

#[test]
fn edges_of_the_day_and_of_the_second() {
    for (spelling, want) in [
        ("2026-01-13 12:05 AM", "2026-01-13T00:05:00Z"),
        ("2026-01-13 12:05 PM", "2026-01-13T12:05:00Z"),
        ("2026-01-13 24:00:00", "2026-01-14T00:00:00Z"),
        ("2016-12-31 23:59:60", "2016-12-31T23:59:59Z"),
        ("2026-01-13", "2026-01-13T00:00:00Z"),
        ("2026-01-13T00:00:00.123456789Z", "2026-01-13T00:00:00.123456Z"),
        ("1768262400.123456", "2026-01-13T00:00:00.123456Z"),
        ("0.29999999999999999", "1970-01-01T00:00:00.3Z"),
        ("-1.5", "1969-12-31T23:59:58.5Z"),
        ("99999999999", "5138-11-16T09:46:39Z"),
        ("100000000000", "1973-03-03T09:46:40Z"),
    ] {
        assert_eq!(instants(&format!("_time,x\n{spelling},1\n"), ""), [want]);
    }
}

#[test]
fn what_is_no_time_rejects_its_row() {
    for cell in [
        "2026-02-30 10:00",
        "2026-01-13 25:00",
        "2026-01-13 13:00 AM",
        "2026-01-13 10:00 XYZ",
        "10:00",
        "1e99",
        "0000-01-01",
    ] {
        let data = try_read(format!("_time,x\n2026-01-13 10:00,1\n{cell},2\n"), "").unwrap();
        assert_eq!((data.report.events, data.report.rejected), (1, 1), "{cell}");
    }
}

#[test]
fn the_time_is_found_by_name_and_content() {
    for file in [
        "id,response_time,at\n1768262400,12,1970-01-01T00:01:00Z\n",
        "_start,_time\n1970-01-01T00:00:00Z,1970-01-01T00:01:00Z\n",
        "uptime,ts\n5,60\n",
        "born,timestamp\n1960-05-05,1970-01-01 00:01\n",
        "time,logged\n5,1970-01-01 00:01\n",
        "Date,Time,x\n01/01/1970,12:01:00 AM,1\n",
        "Time;x;Date\n00:01;1;1970-01-01 00:00:00\n",
        "Date,Time,Half\n1970-01-01,12:01,AM\n",
        "year,month,day,hour,minute\n1970,1,1,0,1\n",
        "Time (ms),x\n60000,1\n",
        "\"Date Time, GMT-01:30\",x\n1969-12-31 22:31,1\n",
        "{\"id\":1,\"meta\":{\"ts\":60}}",
    ] {
        assert_eq!(instants(file, ""), ["1970-01-01T00:01:00Z"], "{file}");
    }
    assert_eq!(refusal("id,x\n1,2\n", ""), "time");
    assert_eq!(refusal("time,x\n10:00:00,2\n", ""), "time");
    assert!(try_read("when,x\n1,2\n", "time=wen").unwrap_err().message.contains("did you mean `when`?"));
    assert_eq!(instants("a,b\n5,60000\n", "time=B time-unit=ms"), ["1970-01-01T00:01:00Z"]);
    assert_eq!(instants("date,x\n46035.5,1\n", "time-unit=excel zone=+02:00"), ["2026-01-13T10:00:00Z"]);
    assert!(try_read("date,x\n46035.5,1\n", "").unwrap().report.warnings[0].contains("--time-unit excel"));
}

#[test]
fn a_time_that_may_be_misread_is_warned_of() {
    for file in [
        "ts,x\n1.76723E+12,1\n",
        "Time (min),x\n5,1\n",
        "Time (CET),x\n2026-01-13 10:00,1\n",
        "Date,Time [America/New_York]\n2026-01-13,10:00\n",
        "time,host\n12.5,a\n11.25,a\n13,a\n",
        "start,seen\n2026-01-13 10:00,2026-01-13 11:00\n",
    ] {
        assert_eq!(try_read(file, "").unwrap().report.warnings.len(), 1, "{file}");
    }
}

#[test]
fn a_zone_in_the_heading_is_no_doubt_once_something_settles_it() {
    for (file, flags) in [
        ("Time (CET),x\n2026-01-13 10:00,1\n", "zone=Europe/Berlin"),
        ("Time (CET),x\n2026-01-13 10:00+01:00,1\n", ""),
        ("Date/Time,x\n2026-01-13 10:00,1\n", ""),
    ] {
        assert_eq!(try_read(file, flags).unwrap().report.warnings, [""; 0], "{file}");
    }
}

#[test]
fn a_year_in_its_own_column_is_not_reported_as_seconds() {
    let report = try_read("year,month,day,x\n2026,1,13,5\n", "").unwrap().report;
    assert!(report.findings.iter().all(|finding| finding.flag != "time-unit"), "{:?}", report.findings);
}

#[test]
fn day_and_month_are_never_guessed() {
    for file in ["date,x\n03/02/2026,1\n", "date,x\n13/02/2026,1\n02/14/2026,2\n", "date,x\n26-01-13,1\n26-01-14,2\n"] {
        assert_eq!(refusal(file, ""), "date-order");
    }
    assert_eq!(instants("date,x\n03/02/2026,1\n", "date-order=mdy"), ["2026-03-02T00:00:00Z"]);
    assert_eq!(instants("date,x\n26-01-13,1\n", "date-order=ymd"), ["2026-01-13T00:00:00Z"]);
    assert_eq!(instants("Date (dd/mm/yyyy),x\n03/02/2026,1\n", ""), ["2026-02-03T00:00:00Z"]);
    assert_eq!(refusal("date,x\n26-01-13 10:00,1\n", ""), "date-order");
}

#[test]
fn a_date_past_the_sample_settles_the_rows_before_it() {
    let row = format!("03/02/2026,{}\n", "a".repeat(4_000));
    let file = |rows: usize| format!("date,x\n{}13/02/2026,b\n", row.repeat(rows));
    // A pipe looks a few megabytes ahead, and a file is read to its end.
    let mut pipe = Reader::new(&Settings::default(), Content::Events).unwrap();
    pipe.feed(file(30).as_bytes());
    pipe.close();
    assert_eq!(pipe.read(), Ok(Progress::Rows));
    assert_eq!(instants(&file(1_100), "")[0], "2026-02-03T00:00:00Z");
}

#[test]
fn an_abbreviation_that_zones_share_needs_the_zone() {
    assert_eq!(refusal("time,x\n2026-01-13 10:00 CST,1\n", ""), "zone");
    assert_eq!(instants("time,x\n2026-01-13 10:00 CST,1\n", "zone=America/Chicago"), ["2026-01-13T16:00:00Z"]);
}

#[test]
fn a_column_beside_the_time_gives_its_offset() {
    for (name, winter, summer) in [
        ("offset", "+01:00", "+02:00"),
        ("time_offset", "UTC+0100", "GMT+2"),
        ("zone", "Europe/Berlin", "Europe/Berlin"),
        ("tz", "CET", "Africa/Johannesburg"),
        ("UTC offset", "1", "+2.0"),
        ("utc_offset_minutes", "60", "120"),
        ("utcOffsetSeconds", "3600", "+7200"),
    ] {
        for file in [
            format!("time,{name}\n2026-01-13T11:00:00,{winter}\n2026-07-13T12:00:00,{summer}\n"),
            format!("{name};Date;Time\n{winter};13.01.2026;11:00\n{summer};13.07.2026;12:00\n"),
            format!(
                r#"[{{"t":"2026-01-13 11:00","{name}":"{winter}"}},{{"t":"2026-07-13 12:00","{name}":"{summer}"}}]"#
            ),
        ] {
            assert_eq!(instants(&file, "zone=Asia/Tokyo"), ["2026-01-13T10:00:00Z", "2026-07-13T10:00:00Z"], "{file}");
        }
    }
    let file = "time,offset,x\n2026-01-13 10:00,-0330,+01:00\n";
    assert_eq!(instants(file, ""), ["2026-01-13T13:30:00Z"]);
    assert_eq!(instants(file, "time=time,x"), ["2026-01-13T09:00:00Z"]);
    assert_eq!(instants(file, "time=time"), ["2026-01-13T10:00:00Z"]);
}

#[test]
fn what_may_be_no_offset_of_the_time_is_left_alone() {
    for (header, row) in [
        ("time,offset", "10:00,2"),
        ("time,tz", "10:00,2"),
        ("time,zone", "10:00,west"),
        ("time_utc,offset", "10:00,+02:00"),
        ("time,offset", "10:00Z,+02:00"),
        ("time,timezone_offset", "10:00,-120"),
    ] {
        let file = format!("{header}\n2026-01-13 {row}\n");
        assert_eq!(instants(&file, ""), ["2026-01-13T10:00:00Z"], "{file}");
        assert_eq!(try_read(&file, "").unwrap().report.warnings.len(), usize::from(row.ends_with("-120")), "{file}");
    }
}

#[test]
fn a_row_without_its_offset_needs_the_zone() {
    let file = "time,offset\n2026-01-13 10:00,+01:00\n2026-01-13 11:00,\n";
    assert!(try_read(file, "").unwrap().report.rejects[0].reason.contains("no offset"));
    assert_eq!(instants(file, "zone=+01:00"), ["2026-01-13T09:00:00Z", "2026-01-13T10:00:00Z"]);
    assert_eq!(refusal("time,tz\n2026-01-13 10:00,CST\n", ""), "zone");
}

#[test]
fn clocks_may_change_in_the_middle_of_an_hour() {
    let file = "time,x\n2025-10-05 02:00,1\n2025-10-05 02:10,1\n2025-10-05 02:20,1\n2025-10-05 02:55,1\n";
    assert_eq!(instants(file, "zone=Australia/Lord_Howe")[3], "2025-10-04T15:55:00Z");
}

#[test]
fn the_order_of_the_rows_tells_a_repeated_hour_apart() {
    for (local, utc) in [
        ("01:45 02:15 02:45 02:15 02:45 03:15", "23:45 00:15 00:45 01:15 01:45 02:15"),
        ("03:15 02:45 02:15 02:45 02:15 01:45", "02:15 01:45 01:15 00:45 00:15 23:45"),
        ("01:00 02:00 02:00 03:00", "23:00 00:00 01:00 02:00"),
        ("01:00 01:00 02:00 02:00 02:00 02:00 03:00", "23:00 23:00 00:00 00:00 01:00 01:00 02:00"),
        ("01:30 02:00 02:00 02:30 02:30 03:00", "23:30 00:00 01:00 00:30 01:30 02:00"),
        ("03:00 02:30 02:30 02:00 02:00 01:30", "02:00 01:30 00:30 01:00 00:00 23:30"),
        (
            "01:30 01:30 02:00 02:00 02:00 02:00 02:30 02:30 02:30 02:30",
            "23:30 23:30 00:00 00:00 01:00 01:00 00:30 00:30 01:30 01:30",
        ),
        ("01:30 01:30 02:00 02:00 02:30 02:30 02:00 02:00", "23:30 23:30 00:00 00:00 00:30 00:30 01:00 01:00"),
        ("01:12 01:50 02:07 02:07 02:31", "23:12 23:50 00:07 00:07 00:31"),
        ("01:59 02:31 02:30 02:59 02:00", "23:59 00:31 00:30 00:59 01:00"),
        ("01:45 02:45 02:15 03:15 02:15 02:45 02:15", "23:45 00:45 01:15 02:15 00:15 00:45 01:15"),
    ] {
        let rows: String = local.split(' ').enumerate().map(|(n, clock)| format!("2025-10-26 {clock},{n}\n")).collect();
        let read = instants(&format!("time,n\n{rows}"), "zone=Europe/Berlin");
        assert_eq!(read.iter().map(|instant| &instant[11..16]).collect::<Vec<_>>().join(" "), utc);
    }
}

#[test]
fn a_time_that_the_clocks_skipped_is_warned_of() {
    let data = try_read("time,x\n2025-03-30 02:30,1\n", "zone=Europe/Berlin").unwrap();
    assert!(data.report.warnings[0].contains("skipped"));
}
