//! A corrector as bytes, history and all. It is part of the format of a state folder, and so is every type in this
//! folder that can be serialised. Engines are stored as saved states, and indexes are rebuilt.

use eddyline_engine::section::SavedState;
use eddyline_engine::{Error, Strategy};
use eddyline_lang::{Options, Rules};
use eddyline_types::version::HISTORY;
use xxhash_rust::xxh3::xxh3_64;

use super::keys::Keys;
use super::outbox::Alerts;
use super::partition::{LaneTotals, Partition};
use super::shared::{History, Shared};
use super::stateless::Stateless;
use super::{Common, Corrector, sections};

const MAGIC: &[u8] = b"Eddyline history\n";

type StoredPartition = (String, Keys, Alerts, LaneTotals, Option<(SavedState, SavedState, History)>);

fn damaged() -> Error {
    Error::State("it is damaged".into())
}

impl Corrector {
    /// Whether these bytes are from [`Corrector::save`], and not from an engine.
    pub fn is_saved(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC)
    }

    /// It must not come between a reload and the call after it.
    pub fn save(&mut self) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::with_capacity(self.history_bytes() as usize);
        bytes.extend([MAGIC, &HISTORY.version.to_le_bytes()].concat());
        let head = (self.rules.text(), self.rules.options(), self.strategy, self.outbox.rows, &self.common);
        bytes = postcard::to_extend(&head, bytes).map_err(|_| damaged())?;
        for Partition { engines, keys, alerts, lanes, shared, .. } in &mut self.partitions {
            keys.iter_mut().filter_map(|key| key.lane.as_mut()).try_for_each(|lane| lane.keep_copy(engines))?;
            let shared = match shared {
                Some(Shared { running, base, history }) if !self.common.is_finished => {
                    Some((engines.save(running)?, engines.save(base)?, &*history))
                }
                _ => None,
            };
            let stored = postcard::to_extend(&(engines.section.key_name(), &*keys, &*alerts, &*lanes, shared), bytes);
            keys.iter_mut().filter_map(|key| key.lane.as_mut()).for_each(|lane| lane.drop_copy());
            bytes = stored.map_err(|_| damaged())?;
        }
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        Ok(bytes)
    }

    pub fn restore(bytes: &[u8]) -> Result<Corrector, Error> {
        let (version, _) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
        HISTORY.check(u32::from_le_bytes(*version)).map_err(Error::State)?;
        let checked = bytes.split_last_chunk().filter(|(body, sum)| xxh3_64(body) == u64::from_le_bytes(**sum));
        let body = checked.and_then(|(body, _)| body.get(MAGIC.len() + version.len()..)).ok_or_else(damaged)?;
        let (head, mut rest) = postcard::take_from_bytes(body).map_err(|_| damaged())?;
        let (text, options, strategy, rows, common): (String, Options, Strategy, u64, Common) = head;
        let rules = Rules::compile_with(&text, &options)?;
        let ((sections, stateless), mut partitions) = (sections(&rules), Vec::new());
        for (place, section) in sections.iter().enumerate() {
            let stored: StoredPartition;
            (stored, rest) = postcard::take_from_bytes(rest).map_err(|_| damaged())?;
            let ((key_name, keys, alerts, lanes, shared), bare) = (stored, Partition::bare(place, section, strategy));
            if key_name != section.key_name() {
                return Err(Error::State(
                    "this Eddyline splits its rules by other keys than the one that saved it".into(),
                ));
            }
            let mut partition = Partition { keys, alerts, lanes, ..bare };
            let shared =
                shared.map(|(state, base, history)| Shared::new(&state, &base, history, &mut partition.engines));
            partition.shared = shared.transpose()?;
            partition.keys.index();
            partitions.push(partition);
        }
        let corrector =
            Corrector::of(&rules, strategy, partitions, Stateless::new(&stateless, strategy)?, common, rows);
        if rest.is_empty() { Ok(corrector) } else { Err(damaged()) }
    }
}
