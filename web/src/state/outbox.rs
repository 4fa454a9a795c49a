//! What is still to be sent to the worker. Nothing leaves until the worker has answered, so ending it loses no edit.

use eddyline_messages::{DataFile, Edit, FileTag, Opened};
use web_sys::File;

#[derive(Default)]
pub struct Outbox {
    pub text: String,
    /// Whether `text` is another experiment than the one on show.
    pub arriving: bool,
    pub edits: Vec<Edit>,
    /// Whether the worker's run is out of date.
    pub stale: bool,
    pub asking: bool,
    /// Counts what has been opened, so that a late answer about an earlier experiment is dropped.
    pub generation: u32,
    /// The files that the experiment's data came from, and those that are being loaded.
    pub files: Vec<(FileTag, File)>,
    serials: u32,
    /// The fingerprints that have been looked for in the browser's storage.
    pub sought: Vec<String>,
}

impl Outbox {
    /// Adds a file in place of any with its fingerprint, and gives its serial number.
    pub fn hold(&mut self, file: File, fingerprint: Option<String>) -> u32 {
        self.serials += 1;
        self.files.retain(|(tag, _)| fingerprint.is_none() || tag.fingerprint != fingerprint);
        self.files.push((FileTag { name: file.name(), serial: self.serials, fingerprint }, file));
        self.serials
    }

    /// Takes in the worker's answer to the first `edits_made` edits, and lets go of the files that nothing needs.
    pub fn acknowledge(&mut self, opened: &Opened, edits_made: usize) {
        self.text.clone_from(&opened.document);
        self.edits.drain(..edits_made);
        let offered = opened.notice.iter().filter_map(|notice| Some(&notice.offer.as_ref()?.1));
        let loads = || self.edits.iter().chain(offered.clone());
        self.files.retain_mut(|(tag, _)| {
            let is_it = |file: &&DataFile| {
                file.serial == Some(tag.serial) || (tag.fingerprint.is_some() && file.fingerprint == tag.fingerprint)
            };
            let used = opened.files.iter().find(is_it).map(|file| tag.fingerprint.clone_from(&file.fingerprint));
            used.is_some()
                || loads().any(|edit| matches!(edit, Edit::Load { files, .. } if files.contains(&tag.serial)))
        });
    }

    /// The fingerprints of missing files that have not been looked for yet. They then count as looked for.
    pub fn start_seeking(&mut self, opened: &Opened) -> Vec<String> {
        let (known, absent) =
            (self.sought.len(), opened.files.iter().filter(|file| opened.missing.contains(&file.name)));
        for fingerprint in absent.filter_map(|file| file.fingerprint.as_ref()) {
            if !self.sought.contains(fingerprint) {
                self.sought.push(fingerprint.clone());
            }
        }
        self.sought[known..].to_vec()
    }
}
