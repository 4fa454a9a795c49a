//! Bytes to characters. The encodings that can be detected are decoded here; any other takes `encoding_rs`, which the
//! page leaves out because its tables would be a fifth of the download.

use eddyline_types::wording::quoted;

use super::{ReadError, Report};

/// Bytes that tell a file's encoding.
const SIGNATURE: usize = 16;

enum Encoding {
    /// UTF-8, with any byte that does not fit taken as Windows-1252.
    Western,
    Utf8,
    Windows1252,
    Utf16 {
        big_endian: bool,
    },
    #[cfg(not(target_os = "unknown"))]
    Other(Box<encoding_rs::Decoder>),
}

pub(super) struct Charset {
    encoding: Encoding,
    /// Whether there has been sound UTF-8 beyond ASCII.
    utf8: bool,
    /// Whether there have been bytes that do not fit.
    misfits: bool,
}

fn windows_1252(byte: u8) -> char {
    const FROM_0X80: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";
    let special = (0x80..0xa0).contains(&byte).then(|| FROM_0X80.chars().nth(usize::from(byte - 0x80)));
    special.flatten().unwrap_or(char::from(byte))
}

/// Whether the text starts with a short line that has no zero byte, and so is not UTF-16.
fn starts_narrow(bytes: &[u8]) -> bool {
    let line = bytes.iter().take(SIGNATURE).position(|&byte| byte == b'\n').map(|end| end + 1);
    line.and_then(|length| bytes.get(..length.max(4))).is_some_and(|line| !line.contains(&0))
}

impl Charset {
    /// Whether more bytes could not change what these first ones say. A short first line must not keep a pipe waiting.
    pub fn can_begin(bytes: &[u8]) -> bool {
        bytes.len() >= SIGNATURE || starts_narrow(bytes)
    }

    pub fn new(label: Option<&str>) -> Result<Charset, ReadError> {
        let encoding = match label.map(|label| label.to_ascii_lowercase().replace(['-', '_'], "")).as_deref() {
            None => Encoding::Western,
            Some("utf8") => Encoding::Utf8,
            Some("windows1252" | "cp1252" | "latin1" | "iso88591" | "ansi") => Encoding::Windows1252,
            Some("utf16" | "utf16le") => Encoding::Utf16 { big_endian: false },
            Some("utf16be") => Encoding::Utf16 { big_endian: true },
            Some(_) => Charset::other(label.unwrap_or_default())?,
        };
        Ok(Charset { encoding, utf8: false, misfits: false })
    }

    fn other(label: &str) -> Result<Encoding, ReadError> {
        #[cfg(not(target_os = "unknown"))]
        if let Some(encoding) = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()) {
            return Ok(Encoding::Other(Box::new(encoding.new_decoder_without_bom_handling())));
        }
        let message = format!("`--encoding` takes a name such as utf-8, utf-16 or windows-1252, not {}", quoted(label));
        Err(ReadError::settled_by("encoding", message))
    }

    /// Learns from the first bytes, and gives the length of their byte order mark. A mark overrules a setting.
    pub fn begin(&mut self, bytes: &[u8]) -> usize {
        let zeros =
            |parity: usize| bytes.iter().take(SIGNATURE).skip(parity).step_by(2).filter(|&&byte| byte == 0).count();
        let may_be_wide = matches!(self.encoding, Encoding::Western | Encoding::Utf16 { .. }) && !starts_narrow(bytes);
        let (encoding, mark) = match bytes {
            [0xef, 0xbb, 0xbf, ..] => (Encoding::Western, 3),
            [0xff, 0xfe, ..] => (Encoding::Utf16 { big_endian: false }, 2),
            [0xfe, 0xff, ..] => (Encoding::Utf16 { big_endian: true }, 2),
            _ if may_be_wide && zeros(0).abs_diff(zeros(1)) > 1 => {
                (Encoding::Utf16 { big_endian: zeros(0) > zeros(1) }, 0)
            }
            _ => return 0,
        };
        self.encoding = encoding;
        mark
    }

    /// Appends characters, and gives the number of bytes taken. Unless they are the `last`, half a character is left.
    pub fn decode(&mut self, bytes: &[u8], last: bool, text: &mut String) -> usize {
        match &mut self.encoding {
            Encoding::Western | Encoding::Utf8 => self.decode_utf8(bytes, last, text),
            Encoding::Windows1252 => {
                text.extend(bytes.iter().copied().map(windows_1252));
                bytes.len()
            }
            &mut Encoding::Utf16 { big_endian } => {
                let unit =
                    |pair: &[u8; 2]| if big_endian { u16::from_be_bytes(*pair) } else { u16::from_le_bytes(*pair) };
                let (mut pairs, odd) = bytes.as_chunks::<2>();
                if !last && pairs.last().is_some_and(|pair| (0xd800..0xdc00).contains(&unit(pair))) {
                    pairs = &pairs[..pairs.len() - 1];
                }
                for c in char::decode_utf16(pairs.iter().map(unit)) {
                    self.misfits |= c.is_err();
                    text.push(c.unwrap_or(char::REPLACEMENT_CHARACTER));
                }
                self.misfits |= last && !odd.is_empty();
                pairs.len() * 2
            }
            #[cfg(not(target_os = "unknown"))]
            Encoding::Other(decoder) => {
                text.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
                let (_, taken, replaced) = decoder.decode_to_string(bytes, text, last);
                self.misfits |= replaced;
                taken
            }
        }
    }

    fn decode_utf8(&mut self, bytes: &[u8], last: bool, text: &mut String) -> usize {
        let mut rest = bytes;
        loop {
            let (valid, fault) = match str::from_utf8(rest) {
                Ok(valid) => (valid, None),
                Err(fault) => (str::from_utf8(&rest[..fault.valid_up_to()]).unwrap_or_default(), Some(fault)),
            };
            self.utf8 = self.utf8 || !valid.is_ascii();
            text.push_str(valid);
            rest = &rest[valid.len()..];
            if fault.is_none_or(|fault| fault.error_len().is_none() && !last) {
                return bytes.len() - rest.len();
            }
            self.misfits = true;
            text.push(if matches!(self.encoding, Encoding::Utf8) {
                char::REPLACEMENT_CHARACTER
            } else {
                windows_1252(rest[0])
            });
            rest = &rest[1..];
        }
    }

    /// Says what the encoding has turned out to be so far.
    pub fn describe(&self, gzip: bool, report: &mut Report) {
        let mut warning = self.misfits.then_some("some bytes do not fit the encoding, and were read as �");
        let name = match &self.encoding {
            Encoding::Western if self.misfits => {
                warning = self.utf8.then_some("some bytes are not UTF-8, and were read as Windows-1252");
                if self.utf8 { "UTF-8" } else { "Windows-1252" }
            }
            Encoding::Western | Encoding::Utf8 => "UTF-8",
            Encoding::Windows1252 => "Windows-1252",
            Encoding::Utf16 { big_endian: false } => "UTF-16LE",
            Encoding::Utf16 { big_endian: true } => "UTF-16BE",
            #[cfg(not(target_os = "unknown"))]
            Encoding::Other(decoder) => decoder.encoding().name(),
        };
        let text = format!("{name} text{}", if gzip { ", in gzip" } else { "" });
        report.find("encoding", name.to_lowercase(), text, name == "UTF-8");
        if let Some(warning) = warning {
            report.warn(format!("{warning}; `--encoding` names another"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_1252_is_the_standard_one() {
        let bytes: Vec<u8> = (0..=255).collect();
        let ours: String = bytes.iter().copied().map(windows_1252).collect();
        assert_eq!(ours, encoding_rs::WINDOWS_1252.decode_without_bom_handling(&bytes).0);
    }
}
