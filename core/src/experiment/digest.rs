//! A fingerprint of output rows, to show that two runs gave the same ones.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use crate::Output;

/// The 64-bit XXH3 hash of rows printed as JSON Lines. It displays as 16 hexadecimal digits.
///
/// Floats print in their shortest exact form, so every bit of a result counts, and nothing of how it was computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(u64);

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:016x}", self.0))
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> String {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(digits: String) -> Result<Digest, Self::Error> {
        u64::from_str_radix(&digits, 16).map(Digest).map_err(|_| "a digest is 16 hexadecimal digits")
    }
}

/// Computes a [`Digest`] as rows come.
#[derive(Clone, Default)]
pub struct Digester {
    hash: Box<Xxh3Default>,
    line: String,
}

impl Digester {
    /// Takes in the next rows.
    pub fn add(&mut self, output: &Output) {
        for row in output.rows() {
            self.line.clear();
            writeln!(self.line, "{row}").expect("a string takes any text");
            self.hash.update(self.line.as_bytes());
        }
    }

    /// The digest of the rows so far.
    pub fn digest(&self) -> Digest {
        Digest(self.hash.digest())
    }
}

impl fmt::Debug for Digester {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Digester").field(&self.digest()).finish()
    }
}
