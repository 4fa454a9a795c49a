//! The alerts that a receiver has been told of, for a sink that must tell it again.
//!
//! It holds those that are firing, and those that have resolved in the last five minutes, since a receiver that has
//! restarted may have missed that. With a state they are in a SQLite file too, which is written before their rows leave
//! the queue. So no crash can lose a row from both.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

use eddyline_lang::plan::hidden;
use eddyline_types::time::MINUTE;
use eddyline_types::wording::quoted;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::AlertKeys;
use crate::Error;
use crate::message::Fields;
use crate::output::private;
use crate::sink::{Opening, Row, SendError};

const RESOLVED_KEPT_US: i64 = 5 * MINUTE;

/// It is part of the format of a state folder.
#[derive(Clone, Serialize, Deserialize)]
pub struct Alert {
    /// The newest row that says it is firing, or else its first row.
    pub fired: Row,
    pub last: Row,
    /// When the receiver was given the last row, by this machine's clock.
    pub told_us: i64,
    pub is_firing: bool,
}

/// Alerts by [`Fields::alert_id`].
pub type Alerts = BTreeMap<String, Alert>;

pub struct Told {
    alerts: Alerts,
    /// From the option `key-fields`.
    key: Option<Vec<String>>,
    file: Option<Connection>,
}

impl Told {
    pub const NO_ALERT: &str = "it has no `_alert`, and this sink takes only alerts";

    /// Refuses streams whose rows do not say which alert they are of.
    pub fn open(opening: &Opening<'_>, key: Option<Vec<String>>) -> Result<Told, Error> {
        let keys = AlertKeys::of(opening.rules);
        for stream in &opening.streams {
            let name = quoted(&stream.name);
            if stream.fields.iter().all(|field| field.name != hidden::ALERT) {
                return Err(Error::invalid(format!("it takes only alerts, and {name} has no ALERT; write STREAM=URL")));
            }
            if let (None, Some(reason)) = (&key, keys.ambiguity(&stream.name)) {
                return Err(Error::invalid(format!(
                    "the alerts of {name} cannot be told apart: {reason}. Or add `key-fields=FIELD,…` to name the fields that do"
                )));
            }
        }
        key.iter().flatten().try_for_each(|name| opening.check_field(name, "`key-fields`"))?;
        let mut told = Told { alerts: Alerts::new(), key, file: None };
        if let Some(path) = opening.id.as_ref().map(|id| &id.alerts_file) {
            told.load(path).map_err(|error| Error::failed(format!("cannot use {}: {error}", path.display())))?;
        }
        Ok(told)
    }

    fn load(&mut self, path: &Path) -> Result<(), Box<dyn std::error::Error>> {
        private::open(path, File::options().append(true).create(true))?;
        let file = Connection::open(path)?;
        file.execute_batch(
            "PRAGMA synchronous = EXTRA; CREATE TABLE IF NOT EXISTS alerts (id TEXT PRIMARY KEY, alert BLOB NOT NULL)",
        )?;
        for stored in file.prepare("SELECT id, alert FROM alerts")?.query_map([], |row| row.try_into())? {
            let (id, bytes): (String, Vec<u8>) = stored?;
            self.alerts.insert(id, postcard::from_bytes(&bytes)?);
        }
        self.file = Some(file);
        Ok(())
    }

    pub fn fields<'a>(&self, row: &'a Row) -> Fields<'a> {
        Fields::of(row, self.key.as_deref())
    }

    pub fn get(&self, id: &str) -> Option<&Alert> {
        self.alerts.get(id)
    }

    pub fn all(&self) -> impl Iterator<Item = &Alert> {
        self.alerts.values()
    }

    /// What becomes of the alerts that `rows` are of. `None` if a row is of no alert.
    pub fn changes(&self, rows: &[Row]) -> Option<Alerts> {
        let (mut changes, told_us) = (Alerts::new(), now_us());
        for row in rows {
            let fields = self.fields(row);
            let (mut id, is_firing) = (fields.alert_id(), fields.is_firing()?);
            // A withdrawal may lack the fields that a user has named, and is then known only by the row that it names.
            if row.is_withdrawn() && self.key.as_ref().is_some_and(|key| fields.key().count() < key.len()) {
                let is_named =
                    |alert: &Alert| [&alert.fired, &alert.last].iter().any(|it| Some(it.id()) == row.replaces());
                let Some((named, _)) = changes.iter().chain(&self.alerts).find(|(_, alert)| is_named(alert)) else {
                    continue;
                };
                id = named.clone();
            }
            // A withdrawal has no values, so the alert keeps those that it fired with.
            let known = changes.get(&id).or(self.alerts.get(&id)).filter(|_| !is_firing || row.is_withdrawn());
            let fired = known.map_or(row, |known| &known.fired).clone();
            changes.insert(id, Alert { fired, last: row.clone(), told_us, is_firing });
        }
        Some(changes)
    }

    /// Records changes that the receiver has taken.
    pub fn commit(&mut self, changes: Alerts) -> Result<(), SendError> {
        self.write(&changes, &[])?;
        self.alerts.extend(changes);
        Ok(())
    }

    /// Drops the alerts that resolved long enough ago.
    pub fn forget_resolved(&mut self) -> Result<(), SendError> {
        let oldest_us = now_us() - RESOLVED_KEPT_US;
        let old = self.alerts.iter().filter(|(_, alert)| !alert.is_firing && alert.told_us < oldest_us);
        let old: Vec<String> = old.map(|(id, _)| id.clone()).collect();
        self.write(&Alerts::new(), &old)?;
        old.iter().for_each(|id| _ = self.alerts.remove(id));
        Ok(())
    }

    fn write(&mut self, changed: &Alerts, removed: &[String]) -> Result<(), SendError> {
        let Some(file) = self.file.as_mut().filter(|_| changed.len() + removed.len() > 0) else { return Ok(()) };
        let mut write = || -> Result<(), Box<dyn std::error::Error>> {
            let transaction = file.transaction()?;
            for (id, alert) in changed {
                let mut insert = transaction.prepare_cached("INSERT OR REPLACE INTO alerts VALUES (?1, ?2)")?;
                insert.execute((id, postcard::to_stdvec(alert)?))?;
            }
            for id in removed {
                transaction.prepare_cached("DELETE FROM alerts WHERE id = ?1")?.execute([id])?;
            }
            Ok(transaction.commit()?)
        };
        write().map_err(|error| SendError::down(format!("cannot keep its alerts in the state: {error}")))
    }
}

/// This machine's clock, in microseconds since 1970.
pub fn now_us() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as i64)
}
