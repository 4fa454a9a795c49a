//! An experiment as the fragment of a URL: `#v1.`, then its JSON, deflated, in base64url.
//!
//! Deflate alone would let one changed character through as another experiment, so a check follows its last block.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use eddyline_types::version::LINK;
use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_with_limit};
use xxhash_rust::xxh3::xxh3_64;

use super::{Error, Experiment};

/// A link fits in one command-line argument, which Linux limits to 128 KiB.
const LONGEST_LINK: usize = 120_000;

/// A link may come from anyone, and deflate can shrink text a thousandfold.
const LARGEST_JSON: usize = 2 << 20;

/// Whether text is meant as a link: `#v1.…`, with or without the `#`, or a URL.
pub fn is_link(text: &str) -> bool {
    let text = unwrapped(text);
    let word = text.split_whitespace().next().unwrap_or_default();
    let url = ["http://", "https://", "file://"].iter().any(|scheme| word.starts_with(scheme));
    let fragment = word.rsplit_once('#').map_or(word, |(_, fragment)| fragment);
    // `v1.toml` is a file, and a file may open with the comment `#v1.2`.
    let versioned = split_version(fragment).is_some_and(|(_, payload)| word.contains('#') || payload.len() > 16);
    url || (versioned && !text.trim_end_matches('=').contains(" =") && !word.ends_with(".toml"))
}

impl Experiment {
    /// Reads a link, or a URL that ends in one.
    pub fn from_link(link: &str) -> Result<Experiment, Error> {
        let link = unwrapped(link);
        let fragment = link.rsplit_once('#').map_or(link, |(_, fragment)| fragment);
        let (version, payload) = split_version(fragment)
            .ok_or_else(|| Error::invalid("this address holds no experiment: a link has `#v1.` and then its data"))?;
        LINK.check(version).map_err(Error::invalid)?;
        if payload.len() > 2 * LONGEST_LINK {
            return Err(too_large());
        }
        // Mail wraps long lines, and other encoders pad.
        // A browser writes the white space as escapes.
        let payload =
            ["%0A", "%0D", "%20", "%09"].iter().fold(payload.to_owned(), |text, escape| text.replace(escape, ""));
        let payload: String = unwrapped(&payload).split_whitespace().collect();
        let deflated = URL_SAFE_NO_PAD.decode(payload.trim_end_matches('=')).map_err(|_| damaged())?;
        let json = String::from_utf8(inflated(&deflated)?).map_err(|_| damaged())?;
        serde_json::from_str::<serde::de::IgnoredAny>(&json).map_err(|_| damaged())?;
        Experiment::from_json(&json).map_err(|error| Error::invalid(format!("this link cannot be used: {error}")))
    }

    /// The link, from its `#` on. It fails if the experiment is too large for one.
    pub fn to_link(&self) -> Result<String, Error> {
        const BEST_COMPRESSION: u8 = 9;
        self.validate()?;
        let json = serde_json::to_vec(&self.clone().versioned()).expect("JSON can spell every experiment");
        if json.len() > LARGEST_JSON {
            return Err(too_large());
        }
        let mut deflated = compress_to_vec(&json, BEST_COMPRESSION);
        deflated.extend(check(&json));
        let link = format!("#v{}.{}", LINK.version, URL_SAFE_NO_PAD.encode(deflated));
        if link.len() > LONGEST_LINK { Err(too_large()) } else { Ok(link) }
    }

    /// The address that opens the experiment in the playground at `base_url`.
    #[doc(hidden)]
    pub fn to_url(&self, base_url: &str) -> Result<String, Error> {
        let page = base_url.split_once('#').map_or(base_url, |(page, _)| page);
        Ok(format!("{page}{}", self.to_link()?))
    }
}

fn check(json: &[u8]) -> [u8; 4] {
    (xxh3_64(json) as u32).to_le_bytes()
}

/// The check may be missing, so that any deflate library can make a link, but it may not be wrong.
fn inflated(deflated: &[u8]) -> Result<Vec<u8>, Error> {
    let inflate = |bytes| decompress_to_vec_with_limit(bytes, LARGEST_JSON);
    let json = inflate(deflated)
        .map_err(|error| if error.status == TINFLStatus::HasMoreOutput { too_large() } else { damaged() })?;
    let has_check = || deflated.split_last().is_some_and(|(_, shorter)| inflate(shorter).is_ok());
    if deflated.ends_with(&check(&json)) || !has_check() { Ok(json) } else { Err(damaged()) }
}

/// Drops what prose puts around a link.
fn unwrapped(text: &str) -> &str {
    text.trim()
        .trim_start_matches(['<', '(', '[', '"', '\''])
        .trim_end_matches(['>', ')', '"', '\'', ',', '.', ';', '!', '?', ']'])
}

fn split_version(fragment: &str) -> Option<(&str, &str)> {
    // A link that is cut short after its full stop has lost that too, as if it ended a sentence.
    let rest = fragment.strip_prefix('v')?;
    let (version, payload) = rest.split_once('.').unwrap_or((rest, ""));
    (!version.is_empty() && version.bytes().all(|byte| byte.is_ascii_digit())).then_some((version, payload))
}

fn damaged() -> Error {
    Error::invalid("this link is damaged, perhaps cut short when it was copied; copy the whole of it again")
}

fn too_large() -> Error {
    Error::invalid(format!(
        "this experiment is too large for a link, which has at most {LONGEST_LINK} characters and inflates to at most \
         {} MiB; share it as an experiment file",
        LARGEST_JSON >> 20
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link_to(json: &str) -> String {
        format!("#v1.{}", URL_SAFE_NO_PAD.encode(compress_to_vec(json.as_bytes(), 1)))
    }

    fn base() -> (Experiment, String) {
        let base = Experiment::preset("base").unwrap();
        let link = base.to_link().unwrap();
        (base, link)
    }

    #[test]
    fn a_link_is_read_however_it_was_pasted() {
        let (base, link) = base();
        let url = base.to_url("https://example.org/play/?a=b#old").unwrap();
        assert_eq!(url, format!("https://example.org/play/?a=b{link}"));
        let wrapped = format!("{}\r\n  {}", &url[..70], &url[70..]);
        let escaped = format!("{}%0D%0A%20{}.%0A", &url[..70], &url[70..]);
        for text in [
            &link[1..],
            &url,
            &wrapped,
            &escaped,
            &format!("({url})."),
            &format!(" <{url}>\n"),
            &format!("localhost:8080/{link}=="),
        ] {
            assert_eq!(Experiment::parse(text).unwrap(), base, "{text}");
        }
    }

    #[test]
    fn a_path_or_a_file_is_not_a_link() {
        for text in ["v1.toml", "v2.the-one-with-more-sensors.toml", "a#b.toml", "#v1.2 of mine\nrules = ''", "base"] {
            assert!(!is_link(text), "{text}");
        }
    }

    #[test]
    fn a_link_that_is_cut_or_changed_anywhere_never_gives_another_experiment() {
        let (base, link) = base();
        for at in "#v1.".len()..link.len() {
            let changed =
                format!("{}{}{}", &link[..at], if &link[at..=at] == "A" { 'g' } else { 'A' }, &link[at + 1..]);
            for text in [&link[..at], &changed] {
                let read = Experiment::parse(text);
                assert!(
                    read == Err(damaged()) || (read.as_ref() == Ok(&base) && at + 8 > link.len()),
                    "{at}: {read:?}"
                );
            }
        }
    }

    #[test]
    fn a_link_from_another_deflate_library_opens() {
        let link = "#v1.DcxBC4JAEIbhvzLMKcFLhwi8hU2XTMONoONQH13UldldCcT_3t5eeOFZOfhkb3DFX0wwjd645AB8uDqW\
                    bGlAyNNJI_WDRv3tFh0SCjo5in6mS9_dyOgqcid5Sv-iPTmpu_acmVlNR0RYJlbGginmOmzbHw";
        let experiment = Experiment::parse(link).unwrap();
        assert_eq!((experiment.seed, experiment.parameters["events"].to_string()), (7, "5".into()));
    }

    #[test]
    fn each_refusal_says_why() {
        let bomb = link_to(&format!("{{\"rules\":\"{}\"}}", " ".repeat(LARGEST_JSON)));
        for (link, want) in [
            ("#v2.anything", "this link has version 2, and this Eddyline reads up to version 1"),
            ("#v99999999999999999999.x", "this link has version 99999999999999999999"),
            ("https://example.org/", "this address holds no experiment"),
            (&bomb, "this experiment is too large for a link"),
            (&link_to("{\"sed\":1}"), "this link cannot be used: there is no key `sed`; did you mean `seed`?"),
            (&link_to(&"[".repeat(100_000)), "this link is damaged"),
        ] {
            let refusal = Experiment::parse(link).unwrap_err().to_string();
            assert!(refusal.starts_with(want), "{refusal}");
        }
    }

    #[test]
    fn no_link_is_written_that_could_not_be_read() {
        let noise = (0..20_000_u64).map(|n| format!("{:x}", xxh3_64(&n.to_le_bytes()))).collect();
        for rules in [" ".repeat(LARGEST_JSON), noise] {
            assert_eq!(Experiment { rules, ..Experiment::default() }.to_link(), Err(too_large()));
        }
    }
}
