//! The options in a URL, such as those after `?` in a broker's.

use std::ops::RangeInclusive;

use percent_encoding::percent_decode_str;

use crate::Error;

/// Undoes the percent-encoding of one part of a URL.
pub fn decode(text: &str) -> Result<String, Error> {
    let decoded =
        percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains('\0') && text.len() < 1 << 16);
    decoded
        .map(Into::into)
        .ok_or_else(|| Error::invalid("each part must be UTF-8 text of less than 64 KiB, without %00"))
}

/// Each option is removed by the code that understands it. One that is left at the end is an error.
#[derive(Default)]
pub struct Query {
    pub pairs: Vec<(String, String)>,
    known: Vec<&'static str>,
}

impl Query {
    pub fn parse(text: &str) -> Result<Query, Error> {
        let pair = |pair: &str| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            Ok((name.replace('_', "-"), decode(value)?))
        };
        let pairs = text.split('&').filter(|pair| !pair.is_empty()).map(pair).collect::<Result<_, Error>>()?;
        Ok(Query { pairs, known: Vec::new() })
    }

    pub fn text(&mut self, name: &'static str) -> Result<Option<String>, Error> {
        self.known.push(name);
        let mut given: Vec<_> = self.pairs.extract_if(.., |(given, _)| given == name).collect();
        match given.pop() {
            Some(_) if !given.is_empty() => Err(Error::invalid(format!("`{name}` is given twice"))),
            Some((_, value)) if value.is_empty() => Err(Error::invalid(format!("`{name}` needs a value after `=`"))),
            last => Ok(last.map(|(_, value)| value)),
        }
    }

    /// An option that may be repeated.
    pub fn all(&mut self, name: &'static str) -> Vec<String> {
        self.known.push(name);
        self.pairs.extract_if(.., |(given, _)| given == name).map(|(_, value)| value).collect()
    }

    pub fn number(&mut self, name: &'static str, range: RangeInclusive<u16>) -> Result<Option<u16>, Error> {
        let wrong = || Error::invalid(format!("`{name}` is a whole number from {} to {}", range.start(), range.end()));
        let number = |text: String| text.parse().ok().filter(|number| range.contains(number)).ok_or_else(wrong);
        self.text(name)?.map(number).transpose()
    }

    pub fn choice<T: Copy>(&mut self, name: &'static str, choices: &[(&str, T)]) -> Result<Option<T>, Error> {
        let Some(text) = self.text(name)? else { return Ok(None) };
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&text));
        let words = || choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(" or ");
        chosen.map(|&(_, value)| Some(value)).ok_or_else(|| Error::invalid(format!("`{name}` is {}", words())))
    }

    /// For a URL in which what is no option may be a piece of a secret, and so is not quoted.
    pub fn finish_unquoted(self) -> Result<(), Error> {
        match self.pairs.is_empty() {
            true => Ok(()),
            false => Err(Error::invalid(format!("an option is unknown; there are {}", self.known.join(", ")))),
        }
    }

    pub fn finish(self) -> Result<(), Error> {
        let Some((name, _)) = self.pairs.first() else { return Ok(()) };
        let hint = if ["ca", "cert", "key"].contains(&name.as_str()) { " without TLS" } else { "" };
        Err(Error::invalid(format!("there is no option `{name}`{hint}; there are {}", self.known.join(", "))))
    }
}
