//! A file's bytes as text.

use eddyline_formats::{Report, Settings};
use wasm_bindgen::prelude::*;

use crate::Refusal;

#[wasm_bindgen]
extern "C" {
    type TextDecoder;
    #[wasm_bindgen(constructor, catch)]
    fn new(label: &str) -> Result<TextDecoder, JsValue>;
    #[wasm_bindgen(method)]
    fn decode(this: &TextDecoder, bytes: &[u8]) -> String;
}

/// A file's text, and the encoding that it had.
pub fn decode(bytes: &[u8], encoding: Option<&str>) -> Result<(String, String), Refusal> {
    const GZIP: [u8; 2] = [0x1f, 0x8b];
    if let Some(label) = encoding.filter(|_| !bytes.starts_with(&GZIP)) {
        // The browser has the tables of every encoding, which the engine leaves out to stay small.
        let decoder = TextDecoder::new(label)
            .map_err(|_| format!("there is no encoding `{label}`; try utf-8 or windows-1251"))?;
        return Ok((decoder.decode(bytes), String::new()));
    }
    let settings = Settings { encoding: encoding.map(String::from), ..Settings::default() };
    let (text, report) = eddyline_formats::decode(bytes, &settings).map_err(|error| error.to_string())?;
    Ok((text, detected(&report, "encoding")))
}

/// What the reader found for a flag, or nothing.
pub fn detected(report: &Report, flag: &str) -> String {
    report.findings.iter().find(|finding| finding.flag == flag).map(|finding| finding.value.clone()).unwrap_or_default()
}
