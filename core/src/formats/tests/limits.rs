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
fn a_limit_is_spelt_right() {
    assert!(ReadLimits::default().set("colums", 1).unwrap_err().contains("did you mean `columns`?"));
}
