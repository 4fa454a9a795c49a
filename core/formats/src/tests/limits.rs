use super::*;

fn refused(file: &[u8], limit: &str, value: u64) -> String {
    let mut settings = Settings::default();
    settings.limits.set(limit, value).unwrap();
    let message = read_events(file, &settings, None, None).unwrap_err().to_string();
    assert!(message.contains(&format!("--read-limit {limit}=N")), "{message}");
    message
}

#[test]
fn each_limit_is_named_when_it_is_passed() {
    let long = "x".repeat(2_000);
    assert!(refused(format!("_time,x\n1,a\n2,{long}\n").as_bytes(), "line-bytes", 1_000).starts_with("line 3: "));
    assert!(
        refused(format!("{{\"t\":1}}\n{{\"t\":2,\"x\":\"{long}").as_bytes(), "line-bytes", 1_000)
            .starts_with("line 2: ")
    );
    refused(b"_time,a,b,c\n1,2,3,4\n", "columns", 3);
    refused(b"{\"t\":1,\"a\":1}\n{\"t\":2,\"b\":1}\n{\"t\":3,\"c\":1}\n", "columns", 3);
    refused(&gzip(format!("_time,x\n1,{long}\n").as_bytes()), "inflated-bytes", 1_000);
    refused(format!("{{\"t\":1,\"x\":{}", "[".repeat(100_000)).as_bytes(), "nesting", u64::MAX);
}

#[test]
fn a_line_that_never_ends_is_refused_before_it_fills_memory() {
    let mut settings = Settings::default();
    settings.limits.set("line-bytes", 100_000).unwrap();
    for start in ["", "_time,x\n1,", "[{\"t\":1,\"x\":\""] {
        let mut reader = Reader::new(&settings, Content::Events).unwrap();
        reader.feed(start.as_bytes());
        let fed = (0..100).position(|_| {
            reader.feed(&[b'a'; 50_000]);
            reader.read().is_err()
        });
        assert!(fed.is_some_and(|chunks| chunks < 10), "{start}: {fed:?}");
    }
}

#[test]
fn a_gzip_bomb_is_refused_before_its_rows_are_read() {
    for filler in ["\n", "x\n", "1,2\n"] {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        std::io::Write::write_all(&mut encoder, filler.repeat((1 << 20) / filler.len()).as_bytes()).unwrap();
        let mut reader = Reader::new(&Settings::default(), Content::Events).unwrap();
        reader.feed(&[gzip(b"_time,x\n1,2\n"), encoder.finish().unwrap().repeat(40)].concat());
        reader.close();
        let error = std::iter::repeat_with(|| reader.read()).take(100).find_map(Result::err).unwrap();
        assert!(error.message.contains("--read-limit inflation=N"), "{error}");
    }
}

#[test]
fn gzip_data_that_only_starts_like_a_bomb_is_read() {
    let file = gzip(format!("_time,x\n1,2\n{}3,4\n", "\n".repeat(1 << 20)).as_bytes());
    let mut settings = Settings::default();
    settings.limits.inflation = 2;
    assert_eq!(listing(&read_events(&file, &settings, None, None).unwrap().batch), ["1 x=2", "3 x=4"]);
}

#[test]
fn the_header_is_looked_for_past_many_comments_but_not_for_ever() {
    let data = try_read(format!("{}# _time,x\n1,2\n", "# note\n\n".repeat(3_000)), "").unwrap();
    assert_eq!((listing(&data.batch), data.report.skipped), (vec!["1 x=2".into()], 3_000));
    let error = try_read("\n".repeat(5 << 20), "").unwrap_err();
    assert_eq!(error.message, "there is no header or row in its first 4 MiB");
}

#[test]
fn a_limit_is_spelt_right() {
    assert!(ReadLimits::default().set("colums", 1).unwrap_err().contains("did you mean `columns`?"));
}
