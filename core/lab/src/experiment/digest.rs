//! A fingerprint of output rows, to show that two runs gave the same ones.

use std::fmt::{self, Write};

use eddyline_types::Output;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use xxhash_rust::xxh3::Xxh3Default;

/// The 64-bit XXH3 hash of rows printed as JSON Lines. It displays, and serialises, as 16 hexadecimal digits.
///
/// Floats print in their shortest exact form, so every bit of a result counts, and nothing of how it was computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digest(u64);

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:016x}", self.0))
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&self.to_string())
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Digest, D::Error> {
        let hash = u64::from_str_radix(&String::deserialize(from)?, 16);
        hash.map(Digest).map_err(|_| de::Error::custom("a digest is 16 hexadecimal digits"))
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
