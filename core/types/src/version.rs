//! The version of each format that the core stores, and the refusal of a newer one.
//!
//! `docs/compatibility.md` says how to change a format.

use std::fmt::Display;

/// A stored format.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// What a message calls one of them.
    pub name: &'static str,
    /// The version that this release writes. It reads every one from 1 to this.
    pub version: u32,
}

/// An experiment is written in the first version that has all its keys, so that older releases open what they can.
pub const EXPERIMENT: Format = Format { name: "experiment", version: 2 };
/// The wrapping alone. The experiment inside has its own version.
pub const LINK: Format = Format { name: "link", version: 1 };
pub const TEST: Format = Format { name: "test file", version: 1 };
pub const RESULT: Format = Format { name: "result file", version: 1 };
/// A recording of files is written in version 1, and one of a live run in version 2.
pub const RECORDING: Format = Format { name: "recording", version: 2 };
/// The state of a run that takes events in any order, with the events that it keeps.
pub const HISTORY: Format = Format { name: "history", version: 1 };
/// What a job on a cluster puts into that cluster's checkpoints.
pub const CLUSTER_STATE: Format = Format { name: "savepoint", version: 1 };
pub const CHECKPOINT: Format = Format { name: "checkpoint", version: 2 };

impl Format {
    /// Refuses a version that this release does not read. It comes before all else is read, which a newer release may
    /// have changed.
    pub fn check(self, found: impl Display) -> Result<(), String> {
        let (Format { name, version }, found) = (self, found.to_string());
        let is_counted = found.bytes().all(|byte| byte.is_ascii_digit()) && found.bytes().any(|digit| digit != b'0');
        match found.parse::<u32>() {
            _ if !is_counted => Err(format!("this {name} is damaged: its version is not a whole number from 1")),
            Ok(found) if found <= version => Ok(()),
            _ => Err(format!(
                "this {name} has version {found}, and this Eddyline reads up to version {version}; open it with a newer one"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn older_versions_pass_and_no_other_does() {
        let check = |found: &str| Format { name: "file", version: 2 }.check(found);
        assert_eq!((check("1"), check("2")), (Ok(()), Ok(())));
        for newer in ["3", "99999999999999999999"] {
            assert!(check(newer).unwrap_err().starts_with(&format!("this file has version {newer}, and")));
        }
        for wrong in ["0", "-1", "1.5", "", "one"] {
            assert!(check(wrong).unwrap_err().starts_with("this file is damaged"), "{wrong}");
        }
    }
}
