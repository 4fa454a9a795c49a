//! Times that a file gives in an odd way, or only seems to give.

use super::times::instants;
use super::*;

#[test]
fn a_format_reads_what_nothing_else_does() {
    for (file, flags) in [
        ("time;x\n13.01.26 15h04;1", "time-format=%d.%m.%y␣%Hh%M"),
        ("x,a,b\n1,2026-013,1504", "time-format=%Y-%j␣%H%M"),
        ("yr,doy,hm\n2026,13,1504", "time=yr,doy,hm time-format=%Y␣%j␣%H%M"),
        ("Date,Time\n2026-01-13,03:04:00 pm Uhr.", "time-format=%F␣%I:%M:%S␣%p␣Uhr."),
        ("at\n2026-W03-2 16:04 CET", "time-format=%G-W%V-%u␣%R␣%Z"),
        ("at\n01132026 1604", "time-format=%m%d%Y␣%H%M zone=Europe/Berlin"),
        ("at\n13|01 1704+0200", "time-format=%d|%m␣%H%M%z year=2026 delimiter=,"),
        ("at\n2026-01-13 16:04 Europe/Berlin", "time-format=%F␣%R␣%Q"),
        (r#"{"at":"/Date(1768316640)/"}"#, "time-format=/Date(%s)/"),
        (r#"{"a":{"b":"2026.013.15.04.00.000"}}"#, "time-format=%Y.%j.%H.%M.%S.%f"),
    ] {
        assert_eq!(instants(file, flags), ["2026-01-13T15:04:00Z"], "{file}");
    }
    assert_eq!(instants("time\n2026-03-02 10:00:00", "time-format=%Y-%d-%m␣%T"), ["2026-02-03T10:00:00Z"]);
    assert_eq!(
        events("Date,Time\n1970-01-01,5\n1970-01-01,130\n", "time-format=%F␣%H%M")[1],
        "5400 Date=\"1970-01-01\" Time=130"
    );
    let data = try_read("time\n2026/01\n2026/02\n2026-03-01 10:00:00\n", "time-format=%Y/%m").unwrap();
    assert_eq!((data.report.events, data.report.rejects[0].line), (2, 4));
    for format in ["%H:%M", "%F␣%I:%M", "%F␣%!", "%Y", "%d.%m.%Y"] {
        assert_eq!(refusal("time\n2026-01-13\n", &format!("time-format={format}")), "time-format", "{format}");
    }
}

#[test]
fn a_measurement_is_never_the_clock() {
    for (file, flag) in [
        ("Date Time,T,RH\n4/18/26 11:00 vorm.,21.5,40\n4/18/26 11:10 vorm.,21.75,41\n", "time-format"),
        ("stamp,t\n18|IV|26 11:00,21\n18|IV|26 11:10,22\n", "time-format"),
        ("Zeit;Zaehler\nKW 3 10:00;1500000000\nKW 3 11:00;1500000900\n", "time-format"),
        ("time,installed\n13 I 26 1000,2020-01-01 10:00\n", "time-format"),
        ("Time,t\n10:00:00,21\n10:00:05,22\n", "time"),
        ("T,RH\n21.5,40\n21.75,41\n", "time"),
        ("n,t\n1,21.5\n2,21.5\n3,21.4\n4,21.2\n", "time"),
        ("t [°C],RH\n21.5,40\n21.75,41\n", "time"),
        ("{\"t\":21.5}\n{\"t\":21.25}\n{\"t\":21.75}\n", "time"),
        ("host,rx_bytes\na,1500000000\na,1500000900\n", "time"),
    ] {
        assert_eq!(refusal(file, ""), flag, "{file}");
    }
    assert_eq!(events("T,RH\n21.5,40\n", "time=T"), ["21.5 RH=40"]);
    assert_eq!(events("t [s],data\n1,0a:1b\n2,0a:1c\n", "").len(), 2);
}

#[test]
fn a_time_of_day_is_never_dropped() {
    for file in [
        "Date,Time\n2026-06-20,11:45:00 xy.\n",
        "date,hour\n2026-01-13,5\n",
        "date,time\n20260113,1145\n",
        "2026-06-20;11h45;5\n2026-06-20;11h50;6\n",
        "Date,Time\n2026-06-20 00:00:00,11.45\n",
        "year,month,day,time\n2026,6,20,1145\n",
    ] {
        assert_eq!(refusal(file, ""), "time-format", "{file}");
    }
    assert_eq!(instants("Date,Time\n2026-06-20,11:45:00 xy.\n", "time=Date"), ["2026-06-20T00:00:00Z"]);
    assert_eq!(refusal("Date,Time\n2026|06|20,11:45\n", "time-format=%Y|%m|%d"), "time-format");
    assert_eq!(instants("Date,T,mac\n2026-06-20,21.5,10:22:33:44:55:66\n", ""), ["2026-06-20T00:00:00Z"]);
    assert_eq!(instants("year,month,day,time\n2026,6,20,11:45\n", ""), ["2026-06-20T11:45:00Z"]);
}

#[test]
fn short_halves_periods_and_compact_dates_are_read() {
    for (file, flags) in [
        ("time\n1/13/26 3:00p\n1/13/26 4:00 P", ""),
        ("Date\tTime\n1/13/26\t3:00p\n1/13/26\t4:00p", ""),
        ("period\n2026-01-13 15:00\u{a0}to\u{a0}2026-01-13 16:00\n2026-01-13 16:00 to 2026-01-13 17:00", ""),
        ("MTU\n13.01.2026 16:00 - 13.01.2026 17:00 (CET/CEST)\n13.01.2026 17:00 - 13.01.2026 18:00", "zone=+01:00"),
        ("time\n2026-01-13T15:00Z/2026-01-13T16:00Z\n2026-01-13T17:00+01:00/PT1H", ""),
        ("time\n2026-01-13 15:00-16:00\n2026-01-13 16:00-17:00", ""),
        ("time\n2026-01-13 15:00:00-16:00:00\n2026-01-13 16:00 – 17:00", ""),
        ("Date,Time\n2026-01-13,15:00-16:00\n2026-01-13,16:00-17:00", ""),
        ("Date,Time\n2026-01-13,3:00 - 4:00 PM\n2026-01-13,4:00 PM - 5:00 PM", ""),
        ("time\n2026-01-13 10:00-05:00\n2026-01-13 11:00-05:00", ""),
        ("20260113,15:00,1400\n20260113,16:00,900", ""),
        ("a,\"b, GMT+02:00\"\n2026-01-13,17:00\n2026-01-13,18:00", "time=a,b,␣GMT+02:00"),
    ] {
        assert_eq!(instants(file, flags), ["2026-01-13T15:00:00Z", "2026-01-13T16:00:00Z"], "{file}");
    }
    for flags in ["", "time=column1"] {
        assert_eq!(instants("20260130,1400\n20260201,900\n", flags), ["2026-01-30T00:00:00Z", "2026-02-01T00:00:00Z"]);
    }
}

#[test]
fn a_period_of_any_length_is_not_a_time_and_an_offset() {
    let starts = |cells: &str| {
        let file: String = cells.split(';').map(|cell| format!("2026-01-13,{cell}\n")).collect();
        instants(&format!("date,time\n{file}"), "").iter().map(|instant| &instant[11..16]).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(starts("08:00-12:00;13:00-17:30;18:15-19:00"), "08:00 13:00 18:15");
    assert_eq!(starts("9:00-10:00 AM;2:00-3:00 PM"), "09:00 14:00");
    assert_eq!(starts("08:00-03:30;09:10-03:30;9:20 AM -03:30"), "11:30 12:40 12:50");
}

#[test]
fn a_duration_beside_a_date_is_not_its_time_of_day() {
    for (name, cell) in
        [("duration", "00:45:10"), ("sleep_duration", "7:32"), ("Sunrise", "08:05"), ("runtime", "1h30")]
    {
        assert_eq!(instants(&format!("date,{name}\n2026-01-13,{cell}\n"), ""), ["2026-01-13T00:00:00Z"], "{name}");
    }
    let warnings = |name: &str| try_read(format!("date,{name}\n2026-01-13,7:32\n"), "").unwrap().report.warnings;
    assert!(warnings("time").is_empty() && warnings("rest")[0].contains("is read as the time of day"));
}

#[test]
fn the_first_word_of_a_log_s_message_is_not_part_of_its_time() {
    let log = "2026-07-13 10:00:00 up\n2026-07-13 10:00:05 WEST door\n2026-07-13 10:00:09 PM pump\n1783936810: new\n";
    let want = ["00", "05", "09", "10"].map(|second| format!("2026-07-13T10:00:{second}Z"));
    assert_eq!(instants(log, "lines=true"), want);
    let log = "2026-07-13 11:00:00 AM up\n2026-07-13 01:00:00 PM down\n";
    assert_eq!(instants(log, "lines=true"), ["2026-07-13T11:00:00Z", "2026-07-13T13:00:00Z"]);
}

#[test]
fn a_clock_that_was_not_yet_set_costs_its_own_rows() {
    for (times, rejected) in [
        ("2026-01-01T10:00:00 1970-01-01T00:00:04 2026-01-01T10:10:00", [3].as_slice()),
        ("1970-01-01T01:00:04 1970-01-01T01:05:04 2026-01-01T10:10:00", &[2, 3]),
        ("1767261600 4 1767261900", &[3]),
        ("2026-01-01T10:00:00 2000-01-01T00:00:09 1980-01-06T00:00:00 2026-01-01T10:10:00", &[3, 4]),
        ("1970-01-01 1980-01-01 1990-01-01 2000-01-01 2010-01-01", &[]),
        ("1969-06-01 1970-06-01 2026-06-01", &[]),
        ("0 60 1767261600", &[]),
    ] {
        let file = format!("time\n{}\n", times.replace(' ', "\n"));
        let rejects = try_read(&file, "").unwrap().report.rejects;
        assert_eq!(rejects.iter().map(|reject| reject.line).collect::<Vec<_>>(), rejected, "{times}");
        assert_eq!(events(&file, "not-before=1900-01-01").len(), times.split(' ').count());
    }
}

#[test]
fn a_year_that_is_left_out_is_named_and_then_moves_on() {
    let file = "time,n\nDec 31 23:59:00,1\nJan  1 00:01:00,2\nDec 31 23:59:30,3\nMar  1 00:00:00,4\n";
    assert_eq!(refusal(file, ""), "year");
    let years: Vec<_> = instants(file, "year=2025").iter().map(|instant| instant[..4].to_owned()).collect();
    assert_eq!(years, ["2025", "2026", "2025", "2026"]);
    let mut reader = Reader::new(&Settings::default(), Content::Events).unwrap();
    reader.written_at(parse_instant("2026-03-02", &Settings::default()).unwrap());
    reader.feed(file.as_bytes());
    reader.close();
    while reader.read() != Ok(Progress::Done) {}
    assert!(reader.warnings()[0].contains("start in 2025"));
}
