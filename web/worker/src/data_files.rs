//! The files that an experiment's data came from, and the worker's copies of them.
//!
//! The *parts* of an experiment are its inputs and then its tables. Each may have an origin, which the `view` table
//! holds, so that data too large for a link can be left out of it and put back later.

use std::mem;

use eddyline_lab::experiment::{Experiment, Inline, Setting, Settings};
use eddyline_messages::{DataFile, FileTag};
use xxhash_rust::xxh3::xxh3_64;

use crate::decode::decode;
use crate::{ReadFile, Refusal};

/// The first part has these keys as they are. The others have `.1`, `.2` and so on after them.
const KEYS: [&str; 4] = ["file", "fingerprint", "encoding", "part"];

#[derive(Clone, PartialEq)]
pub struct Origin {
    pub name: String,
    pub fingerprint: Option<String>,
    /// As the user chose it.
    pub encoding: Option<String>,
    /// If the file is an experiment, which of its parts this is.
    pub part: Option<usize>,
}

pub fn is_experiment(file_name: &str) -> bool {
    file_name.to_lowercase().ends_with(".toml")
}

pub fn parts(experiment: &mut Experiment) -> impl Iterator<Item = &mut Inline> {
    experiment.inputs.iter_mut().chain(&mut experiment.tables)
}

pub fn fingerprint(bytes: &[u8]) -> String {
    format!("{:016x}", xxh3_64(bytes))
}

/// An experiment file is known by its data alone, so that a copy with other rules can still give a link its data.
fn of_its_data(name: &str, bytes: &[u8]) -> Option<String> {
    let (text, _) = is_experiment(name).then(|| decode(bytes, None))?.ok()?;
    let each: String =
        parts(&mut Experiment::from_toml(&text).ok()?).map(|it| fingerprint(it.text.as_bytes())).collect();
    Some(fingerprint(each.as_bytes()))
}

fn keys(part: usize) -> [String; 4] {
    KEYS.map(|key| if part == 0 { key.into() } else { format!("{key}.{part}") })
}

/// Takes the origin of each part out of the `view` table.
pub fn take_origins(experiment: &mut Experiment) -> Vec<Option<Origin>> {
    let count = parts(experiment).count();
    let mut take = |part: usize| {
        let [name, fingerprint, encoding, part] = keys(part).map(|key| Some(experiment.view.remove(&key)?.to_string()));
        Some(Origin { name: name?, fingerprint, encoding, part: part.and_then(|part| part.parse().ok()) })
    };
    let origins: Vec<_> = (0..count).map(&mut take).collect();
    match origins.first() {
        Some(Some(first)) if is_experiment(&first.name) && first.part.is_none() => whole_experiment(first, count),
        _ => origins,
    }
}

/// The origins of `count` parts that are those of one experiment file, in their order.
pub fn whole_experiment(file: &Origin, count: usize) -> Vec<Option<Origin>> {
    (0..count).map(|part| Some(Origin { part: Some(part), ..file.clone() })).collect()
}

pub fn store_origins(origins: &[Option<Origin>], view: &mut Settings) {
    // An experiment file is named once, since it may have more parts than the table has room for.
    let whole =
        origins.first().and_then(Option::as_ref).filter(|first| whole_experiment(first, origins.len()) == origins);
    for (index, origin) in origins.iter().enumerate().take(if whole.is_some() { 1 } else { usize::MAX }) {
        let Some(Origin { name, fingerprint, encoding, part }) = origin.clone() else { continue };
        let values = [Some(name), fingerprint, encoding, part.filter(|_| whole.is_none()).map(|part| part.to_string())];
        let given = keys(index).into_iter().zip(values);
        view.extend(given.filter_map(|(key, value)| Some((key, Setting::from(value?.as_str())))));
    }
}

/// A file that has been read.
pub struct Decoded {
    serial: u32,
    encoding: Option<String>,
    /// The encoding that it turned out to have.
    pub detected: String,
    pub text: String,
}

/// The files that came with the last request. Each is read and decoded once, however often it comes.
#[derive(Default)]
pub struct Posted {
    tags: Vec<FileTag>,
    decoded: Vec<Decoded>,
}

impl Posted {
    pub fn receive(&mut self, mut tags: Vec<FileTag>) {
        for tag in tags.iter_mut().filter(|tag| tag.fingerprint.is_none()) {
            tag.fingerprint = self.tag(tag.serial).ok().and_then(|known| known.fingerprint);
        }
        self.decoded.retain(|file| tags.iter().any(|tag| tag.serial == file.serial));
        self.tags = tags;
    }

    fn position(&self, serial: u32) -> Result<usize, Refusal> {
        self.tags.iter().position(|tag| tag.serial == serial).ok_or_else(|| "choose the file again first".into())
    }

    pub fn tag(&self, serial: u32) -> Result<FileTag, Refusal> {
        Ok(self.tags[self.position(serial)?].clone())
    }

    pub fn bytes(&mut self, serial: u32, read: ReadFile<'_>) -> Result<Vec<u8>, Refusal> {
        let position = self.position(serial)?;
        let bytes = read(position)?;
        let FileTag { name, fingerprint: known, .. } = &mut self.tags[position];
        known.get_or_insert_with(|| of_its_data(name, &bytes).unwrap_or_else(|| fingerprint(&bytes)));
        Ok(bytes)
    }

    pub fn origin(&mut self, serial: u32, read: ReadFile<'_>) -> Result<Origin, Refusal> {
        if self.tag(serial)?.fingerprint.is_none() {
            self.bytes(serial, read)?;
        }
        let FileTag { name, fingerprint, .. } = self.tag(serial)?;
        Ok(Origin { name, fingerprint, encoding: None, part: None })
    }

    /// The posted file that has an origin's fingerprint.
    pub fn find(&self, origin: &Origin) -> Option<u32> {
        let is_it = |tag: &&FileTag| tag.fingerprint.is_some() && tag.fingerprint == origin.fingerprint;
        Some(self.tags.iter().rfind(is_it)?.serial)
    }

    pub fn describe(&self, origin: &Origin) -> DataFile {
        DataFile { name: origin.name.clone(), fingerprint: origin.fingerprint.clone(), serial: self.find(origin) }
    }

    pub fn decoded(&self, serial: u32) -> Option<&Decoded> {
        self.decoded.iter().find(|file| file.serial == serial)
    }

    pub fn text(&mut self, serial: u32, encoding: &Option<String>, read: ReadFile<'_>) -> Result<&str, Refusal> {
        if self.decoded(serial).is_none_or(|file| file.encoding != *encoding) {
            let (text, detected) = decode(&self.bytes(serial, read)?, encoding.as_deref())?;
            self.decoded.retain(|file| file.serial != serial);
            self.decoded.push(Decoded { serial, encoding: encoding.clone(), detected, text });
        }
        Ok(self.decoded(serial).map_or("", |file| &file.text))
    }

    /// The text of the part that has this origin.
    pub fn part(&mut self, origin: &Origin, read: ReadFile<'_>) -> Result<String, Refusal> {
        let text = self.text(self.find(origin).ok_or("choose the file again first")?, &origin.encoding, read)?;
        let Some(part) = origin.part else { return Ok(text.to_owned()) };
        let mut whole = Experiment::from_toml(text).map_err(|error| error.to_string())?;
        Ok(parts(&mut whole).nth(part).map(|inline| mem::take(&mut inline.text)).unwrap_or_default())
    }
}
