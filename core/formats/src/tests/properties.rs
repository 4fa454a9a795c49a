use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

pub(super) type Outcome = (Vec<String>, Vec<Reject>, Option<ReadError>);

/// All that a reader gives when it is fed `size` bytes at a time.
pub(super) fn read_in_chunks(file: &[u8], size: usize, max_delay_us: Option<i64>) -> Outcome {
    let mut reader = Reader::new(&Settings::default(), Content::Events).unwrap();
    let (mut chunks, mut batch, mut rejects, mut begun) = (file.chunks(size), Batch::new(), Vec::new(), false);
    loop {
        let progress = reader.detect().map(|header| header.is_some()).and_then(|detected| {
            if detected && !std::mem::replace(&mut begun, true) {
                max_delay_us.inspect(|&delay| reader.allow_delay(delay, None));
            }
            reader.read()
        });
        match progress {
            Ok(Progress::Rows) => {
                batch.append(reader.batch(), 0..reader.batch().len());
                rejects.extend_from_slice(reader.rejects());
            }
            Ok(Progress::Hungry) => match chunks.next() {
                Some(chunk) => reader.feed(chunk),
                None => reader.close(),
            },
            Ok(Progress::Done) | Err(_) => return (listing(&batch), rejects, progress.err()),
        }
    }
}

#[test]
fn late_events_and_one_from_decades_ahead_are_rejected() {
    let (events, rejects, _) =
        read_in_chunks(b"_time\n1\n12\n7\n4000000000\n20\n3\n99000000\n99000001\n", 5, Some(5_000_000));
    assert_eq!(events, ["1", "12", "7", "20", "99000000", "99000001"]);
    assert_eq!(rejects.iter().map(|reject| (reject.line, reject.late)).collect::<Vec<_>>(), [(5, false), (7, true)]);
    assert_eq!(rejects[1].reason, "it is late, 17 s behind 1970-01-01T00:00:20Z on line 6");
}

#[test]
fn a_paused_pipe_gives_its_rows_but_not_a_banner() {
    let mut reader = Reader::new(&Settings::default(), Content::Events).unwrap();
    let mut pause_after = |bytes: &[u8]| {
        reader.feed(bytes);
        reader.hurry();
        reader.read().map(|_| listing(reader.batch()))
    };
    assert_eq!(pause_after(b"Logger started,2026-01-13 10:00\r\n"), Ok(Vec::new()));
    assert_eq!(pause_after(b"time,x\r\n"), Ok(Vec::new()));
    assert_eq!(pause_after(b"1,5\r\n2,"), Ok(vec!["1 x=5".into()]));
    assert_eq!(pause_after(b"6\r"), Ok(vec!["2 x=6".into()]));
}

#[test]
fn the_encoding_does_not_depend_on_how_the_first_bytes_arrive() {
    for file in [&b"\0ts,x\n2026-01-\0,y\xe6_'\xb0"[..], b"t,x\n1,\0 \0\n2,3\n4,5\n"] {
        assert_eq!(read_in_chunks(file, 3, None), read_in_chunks(file, file.len(), None));
    }
    assert_eq!(events(b"t,x\n1,\0 \0\n2,3\n", ""), ["1", "2 x=3"]);
}

/// Scraps of both syntaxes, in any order.
fn scraps() -> impl Strategy<Value = String> {
    let scraps = [
        ",",
        ",",
        ";",
        "\t",
        "\n",
        "\n",
        "\r\n",
        "\r",
        "\"",
        "\"\"",
        " ",
        "#",
        "1",
        "23",
        "4.5",
        "1,234",
        "-",
        "é",
        "😀",
        "°C",
        "time",
        "_time",
        "x",
        "13/02/2026",
        "2026-01-13",
        "10:00",
        "PM",
        "{",
        "}",
        "[",
        "]",
        ":",
        "\"t\":",
        "{\"t\":7",
        "\\",
        "\\u00",
        "null",
        "//",
        "\u{feff}",
    ];
    prop::collection::vec(prop::sample::select(scraps.to_vec()), 0..60).prop_map(|scraps| scraps.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_read_or_refused(text in scraps()) {
        let (report, error) = inspect(text.as_bytes(), &Settings::default());
        let data = try_read(&text, "");
        prop_assert_eq!(data.is_err(), error.is_some() || (report.events == 0 && report.rejected > 0));
    }

    #[test]
    fn a_table_reads_the_same_however_it_is_saved(
        rows in prop::collection::vec((0..1_000_000i64, "[a-zé][a-z ,;|\"\n]{0,6}[k-q]", -999_999..999_999i32), 1..12),
        delimiter in prop::sample::select(vec![",", ";", "\t", "|"]),
        line_end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        title in prop::sample::select(vec!["", "Shed, north; week 3\n\n", "# made by hand\n"]),
        comma: bool,
        packing in 0..4,
    ) {
        let (mut text, mut want) = (format!("{title}{}\n", ["time", "note", "x"].join(delimiter)), Batch::new());
        for (seconds, note, hundredths) in &rows {
            let (time, x) = (seconds * 1_000_000, f64::from(*hundredths) / 100.0);
            let number = if comma { format!("\"{x:.2}\"").replace('.', ",") } else { x.to_string() };
            text += &[Value::Time(time).to_string(), format!("\"{}\"", note.replace('"', "\"\"")), number + "\n"].join(delimiter);
            want.event(time).set("note", Value::infer(&note.replace('\n', line_end))).set("x", x);
        }
        let text = text.replace('\n', line_end);
        let bytes = match packing {
            0 => text.into_bytes(),
            1 => gzip(text.as_bytes()),
            2 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(),
        };
        prop_assert_eq!(read_in_chunks(&bytes, 3, None), (listing(&want), Vec::new(), None));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 30, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn where_the_bytes_are_cut_makes_no_difference(json: bool, tail in scraps(), size in 1..9usize) {
        // Rows enough to fill the sample come first, so that the scraps are read as they arrive.
        let (header, row) = if json { ("", "{\"t\":1}") } else { ("_time,x\n", "1,2") };
        let file = format!("{header}{}{tail}", format!("{row}{}\n", " ".repeat(3_000)).repeat(22));
        prop_assert_eq!(read_in_chunks(file.as_bytes(), size, Some(0)), read_in_chunks(file.as_bytes(), file.len(), Some(0)));
    }
}

/// A row with a quote is never read in a block, so the same file is read with a column that is quoted and that is not.
#[test]
fn blocks_of_rows_give_what_single_rows_do() {
    let odd =
        ["", " ", " 7 ", "007", "1e3", "NaN", "true", "9,5", "2 kW", "é", "unavailable", "-", "12345678901234567", "#"];
    let line = (0..5_usize, 0..60_usize, proptest::sample::select(odd.to_vec()), -9999..9999, 0..400_i64);
    let config = ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() };
    proptest!(config, |(lines in proptest::collection::vec(line, 200), has_commas: bool, is_pipe: bool, has_streams: bool, unit in "(|| °C|A| kW|K| k)")| {
        let read = |quote: &str| {
            let mut file = format!("name;time;x;{};last\n", if has_streams { "_stream" } else { "code" });
            for (minute, &(place, oddness, odd, number, back)) in lines.iter().enumerate() {
                // The clocks go back at 03:00.
                let minute = (if minute < 130 { minute + 50 } else { minute - 10 }) - usize::from(back == 0) * 30;
                let mut cells = [
                    format!("a long name of a sensor {}", number % 7),
                    format!("2026-10-25 {:02}:{:02}:00", minute / 60, minute % 60),
                    (f64::from(number) / 100.0).to_string().replace('.', if has_commas { "," } else { "." }) + &unit,
                    format!("10.0.0.{}", if has_streams { minute as i32 / 70 } else { number % 9 }),
                    format!("{quote}q{quote}"),
                ];
                match oddness {
                    0..3 if place < 4 => cells[place] = odd.into(),
                    3 if place < 4 => cells[place].push(if number < 0 { ';' } else { '\n' }),
                    _ => {}
                }
                file += &(cells.join(";") + "\n");
            }
            let mut reader = Reader::new(&settings("zone=Europe/Berlin"), Content::Events).unwrap();
            reader.feed(file.as_bytes());
            reader.close();
            reader.detect().unwrap();
            if is_pipe {
                reader.allow_delay(600_000_000, None);
            }
            let mut rows = Vec::new();
            let end = loop {
                match reader.read() {
                    Ok(Progress::Rows) => rows.extend(listing(reader.batch())),
                    end => break end,
                }
            };
            format!("{rows:?} {end:?} {:?}", reader.report()).replace("\\\"q\\\"", "q")
        };
        prop_assert_eq!(read(""), read("\""));
    });
}
