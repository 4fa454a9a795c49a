//! A file's bytes as text.

use eddyline_formats::{Report, Settings};

use crate::Refusal;

/// A file's text, and the encoding that it had.
pub fn decode(bytes: &[u8], encoding: Option<&str>) -> Result<(String, String), Refusal> {
    let settings = Settings { encoding: encoding.map(String::from), ..Settings::default() };
    let (text, report) = eddyline_formats::decode(bytes, &settings).map_err(|error| error.to_string())?;
    Ok((text, detected(&report, "encoding")))
}

/// The value that the reader detected for a flag, or an empty string.
pub fn detected(report: &Report, flag: &str) -> String {
    report.findings.iter().find(|finding| finding.flag == flag).map(|finding| finding.value.clone()).unwrap_or_default()
}
