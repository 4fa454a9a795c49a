//! Which rows of an alert never go out, and which corrections wait, under a [silence](super::actions) or in a blind spot.
//!
//! Receivers that take an alert for resolved get no row of it that says `firing` while it is silenced. If they never
//! had the episode, it is *muted* when it resolves. If they have had some of its rows, the corrections of those wait
//! for the end of the silence, so that their tables come right.

use eddyline_types::Value;
use eddyline_types::data::Stamp;

use super::engines::Computed;
use super::ledger::{Entry, Fate, GroupId, Identity};
use super::mailer::{Held, Mailer, SILENCED_US};

impl Mailer<'_> {
    /// Whether a new row of an alert is left out. A `resolved` takes with it the `firing` rows that still wait.
    pub fn mutes(&mut self, row: &Held) -> bool {
        let (Some(alert), Some(is_firing)) = (row.alert, row.is_firing) else { return false };
        let told_since_us = self.alerts.told.get(&alert).map(|told| told.since_us);
        if is_firing {
            let is_reminder = || match self.last_held(alert) {
                Some(place) => self.delivery.held[place].due_us == SILENCED_US,
                None => told_since_us.is_some() && !row.is_late,
            };
            return row.due_us == SILENCED_US && is_reminder();
        }
        let mut muted_us = None;
        while let Some(place) = self.last_held(alert).filter(|&place| self.is_cut_short(place, row.row.stamp.time)) {
            let firing = self.delivery.held.remove(place);
            if !firing.is_bare {
                self.set_fate(firing.position, Fate::Muted);
                muted_us = Some(firing.row.stamp.time);
            }
        }
        match (self.last_held(alert), muted_us) {
            (Some(place), _) => muted_us.is_some() && self.delivery.held[place].is_firing == Some(false),
            // If only reminders were muted, receivers are owed the end.
            (None, Some(muted_us)) => told_since_us.is_none_or(|since_us| since_us >= muted_us),
            (None, None) => self.withholds(alert, &row.row.values) && self.was_muted(alert, row.position),
        }
    }

    fn last_held(&self, alert: GroupId) -> Option<usize> {
        self.delivery.held.iter().rposition(|held| held.alert == Some(alert))
    }

    fn fate(&self, position: u64) -> Option<Fate> {
        self.ledger.entries.get(position.checked_sub(self.ledger.start)? as usize).map(|entry| entry.fate)
    }

    /// Whether a held `firing` that receivers never had was still waiting at the time of its `resolved`.
    fn is_cut_short(&self, place: usize, resolved_us: i64) -> bool {
        let held = &self.delivery.held[place];
        let is_waiting = held.due_us > held.row.stamp.time && resolved_us <= held.due_us;
        is_waiting && (held.is_bare || !matches!(self.fate(held.position), Some(Fate::Sent(_))))
    }

    /// Whether the alert's row before a position was.
    fn was_muted(&self, alert: GroupId, position: u64) -> bool {
        let before = self.ledger.entries.iter().take((position - self.ledger.start) as usize);
        before.rev().find(|entry| entry.group_id() == alert).is_some_and(|entry| entry.fate == Fate::Muted)
    }

    /// Whether an alert is silenced, and receivers take it for resolved. `values` are those of any of its rows.
    pub fn withholds(&self, alert: GroupId, values: &[Value]) -> bool {
        self.actions.silence(&self.shapes[alert.0 as usize], self.key, values).is_some()
            && !self.alerts.told.contains_key(&alert)
    }

    pub fn holds_silenced(&self, alert: GroupId) -> bool {
        self.delivery.held.iter().any(|held| held.alert == Some(alert) && held.due_us == SILENCED_US)
    }

    /// Whether a replay's row, of which receivers have had some form, is to wait for the end of a silence: because it
    /// would say `firing`, or because it must follow one that does.
    pub fn defers(&self, row: &Computed, entry: &Entry, is_changed: bool) -> bool {
        let alert = entry.group_id();
        entry.is_firing.is_some()
            && self.withholds(alert, &row.values)
            && ((is_changed && entry.is_firing == Some(true)) || self.holds_silenced(alert))
    }

    /// Holds such a row. Its entry keeps its fate, which tells what the row replaces when it goes.
    pub fn defer(&mut self, row: Computed, position: u64, alert: GroupId, is_firing: bool) {
        let due_us = if is_firing { SILENCED_US } else { i64::MIN };
        let (alert, is_firing) = (Some(alert), Some(is_firing));
        self.delivery.held.push(Held { row, position, due_us, is_late: true, alert, is_firing, is_bare: false });
    }

    /// The same for the word that an alert is firing, where its row lies before the replay and only its key is known.
    pub fn defer_bare(&mut self, alert: GroupId, identity: &Identity, (stamp, position): (Stamp, u64)) {
        let (output, key) = (alert.0 as usize, self.key.clone());
        let values = self.shapes[output].bare_row(identity, Some(true));
        self.defer(Computed { output, stamp, key, values }, position, alert, true);
        self.delivery.held.last_mut().into_iter().for_each(|held| held.is_bare = true);
    }
}
