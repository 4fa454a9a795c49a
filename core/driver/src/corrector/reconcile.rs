//! Compares the rows of a replay with those that they take the place of, and sends the difference.
//!
//! When a lane is rewound, the entries after that point are *in doubt*. Each is settled once the replay has passed its
//! time: it is confirmed by an equal row, replaced by one for the same query, group and time, or else withdrawn.

use std::collections::{BTreeMap, VecDeque};

use eddyline_types::Correction;
use eddyline_types::data::Stamp;

use super::Map;
use super::engines::Computed;
use super::ledger::{Entry, Fate, GroupId, Identity, mix};
use super::mailer::Mailer;
use super::members::Mailers;
use super::outbox::Posted;

/// An alert that a replay has had to do with.
struct Touched {
    identity: Identity,
    stamp: Stamp,
    /// The newest of its rows that was confirmed and so not sent, with the position of its entry.
    confirmed: Option<(Computed, u64)>,
    is_firing: Option<bool>,
    /// The step and the position of the entry that says so, unless that has left the history.
    last: Option<(Stamp, u64)>,
}

/// Whether an engine whose clock stands at a time has been through a step.
fn has_passed(clock_us: i64, stamp: Stamp) -> bool {
    stamp < Stamp::end_of_instant(clock_us)
}

/// The clock at which an engine has been through a step.
pub fn passing_us(stamp: Stamp) -> i64 {
    stamp.time + i64::from(!has_passed(stamp.time, stamp))
}

/// `rows` are all that the engine has given on its way to `clock_us`.
pub fn reconcile(mailers: &mut Mailers<'_, '_>, rows: Vec<Computed>, doubted: &mut VecDeque<Entry>, clock_us: i64) {
    let shapes = mailers.own().shapes;
    let entries: Vec<Entry> = rows.iter().map(|row| shapes[row.output].entry(row)).collect();
    let passed = doubted.iter().take_while(|entry| has_passed(clock_us, entry.stamp)).count();
    if passed == 0 {
        return rows.into_iter().zip(entries).for_each(|(row, entry)| _ = mailers.of(&row).add(row, entry));
    }
    let mut old: Vec<Option<Entry>> = doubted.drain(..passed).map(Some).collect();
    let mut partners: Vec<Option<Entry>> = vec![None; entries.len()];
    pair(&entries, &mut old, &mut partners, |entry| mix(mix(entry.slot(), entry.output.into()), entry.content));
    pair(&entries, &mut old, &mut partners, |entry| mix(entry.slot(), entry.output.into()));

    let mut touched = BTreeMap::new();
    let mut touch = |entry: &Entry, confirmed: Option<(Computed, u64)>| {
        let (identity, stamp) = (entry.identity.clone(), entry.stamp);
        let confirmed = confirmed.or_else(|| touched.remove(&entry.group_id()).and_then(|it: Touched| it.confirmed));
        touched.insert(entry.group_id(), Touched { identity, stamp, confirmed, is_firing: None, last: None });
    };
    let withdrawn: Vec<Entry> = old.into_iter().flatten().collect();
    withdrawn.iter().filter(|entry| entry.is_firing.is_some()).for_each(|entry| touch(entry, None));
    for ((row, entry), partner) in rows.into_iter().zip(entries).zip(partners) {
        let mut mailer = mailers.of(&row);
        let is_confirmed = partner.as_ref().is_some_and(|partner| partner.content == entry.content);
        let stays_muted = is_confirmed && !mailer.holds_silenced(entry.group_id());
        let fate = partner.as_ref().map(|partner| partner.fate).filter(|&fate| stays_muted || fate != Fate::Muted);
        if let Some(is_firing) = entry.is_firing {
            touch(&entry, is_confirmed.then(|| (row.clone(), mailer.ledger.end())));
            if let Some(partner) = partner.filter(|_| fate.is_some() && mailer.defers(&row, &entry, !is_confirmed)) {
                // With the content that receivers have, another replay finds the same difference.
                let (alert, entry) =
                    (entry.group_id(), Entry { fate: partner.fate, content: partner.content, ..entry });
                let position = mailer.ledger.push(entry);
                mailer.defer(row, position, alert, is_firing);
                continue;
            }
            fate.iter().for_each(|_| mailer.release_alert(entry.group_id()));
        }
        match fate {
            Some(Fate::Sent(number)) if !is_confirmed => {
                let position = mailer.ledger.push(entry);
                mailer.send(row, position, Some(Correction::Replaces(number)));
            }
            Some(fate) => _ = mailer.ledger.push(Entry { fate, ..entry }),
            None => _ = mailer.add(row, entry),
        }
    }

    let mailer = &mut mailers.own();
    find_states(mailer, &mut touched);
    for entry in withdrawn {
        let Fate::Sent(number) = entry.fate else { continue };
        let is_firing = entry.is_firing.and_then(|_| touched.get(&entry.group_id())?.is_firing);
        let is_firing = is_firing.map(|is_firing| is_firing && !is_withheld(mailer, entry.group_id(), &entry.identity));
        send_bare(mailer, entry.group_id(), &entry.identity, (entry.stamp, is_firing), Correction::Withdraws(number));
    }
    doubted.iter().for_each(|entry| _ = touched.remove(&entry.group_id()));
    touched.into_iter().for_each(|(group, alert)| restate(mailers, group, alert));
}

/// Gives each new entry that has no partner the first old one that is alike.
fn pair(new: &[Entry], old: &mut [Option<Entry>], partners: &mut [Option<Entry>], likeness: impl Fn(&Entry) -> u64) {
    let (mut first, mut next) = (Map::default(), vec![None; old.len()]);
    for (place, entry) in old.iter().enumerate().rev() {
        next[place] = entry.as_ref().and_then(|entry| first.insert(likeness(entry), Some(place))).flatten();
    }
    for (entry, partner) in new.iter().zip(partners).filter(|(_, partner)| partner.is_none()) {
        if let Some(first) = first.get_mut(&likeness(entry))
            && let Some(place) = *first
        {
            (*partner, *first) = (old[place].take(), next[place]);
        }
    }
}

/// Looks up the state that holds for each alert, leaving out the rows that are not yet due.
fn find_states(mailer: &Mailer<'_>, touched: &mut BTreeMap<GroupId, Touched>) {
    let mut unknown = touched.len();
    let entries = (mailer.ledger.start..mailer.ledger.end()).rev().zip(mailer.ledger.entries.iter().rev());
    for (position, entry) in entries.filter(|(_, entry)| entry.is_firing.is_some() && entry.fate != Fate::Held) {
        if unknown == 0 {
            return;
        }
        if let Some(alert) = touched.get_mut(&entry.group_id()).filter(|alert| alert.is_firing.is_none()) {
            (alert.is_firing, alert.last, unknown) = (entry.is_firing, Some((entry.stamp, position)), unknown - 1);
            alert.confirmed.take_if(|(_, confirmed)| *confirmed != position);
        }
    }
    for (group, alert) in touched {
        alert.is_firing.get_or_insert(mailer.alerts.at_start.contains_key(group));
    }
}

/// Makes the last word on an alert true. A missed episode that comes before a row which stands would leave it false.
fn restate(mailers: &mut Mailers<'_, '_>, group: GroupId, alert: Touched) {
    let mailer = &mut mailers.own();
    if alert.is_firing == Some(mailer.alerts.told.contains_key(&group)) {
        return;
    }
    if is_withheld(mailer, group, &alert.identity) {
        return restate_later(mailers, group, alert);
    }
    let mailer = &mut mailers.own();
    let Some((row, position)) = alert.confirmed else {
        return send_bare(mailer, group, &alert.identity, (alert.stamp, alert.is_firing), Correction::Late);
    };
    let correction = match mailer.ledger.get_mut(position).map(|entry| entry.fate) {
        Some(Fate::Sent(number)) => Correction::Replaces(number),
        _ => Correction::Late,
    };
    mailer.send(row, position, Some(correction));
}

fn is_withheld(mailer: &Mailer<'_>, group: GroupId, identity: &Identity) -> bool {
    !mailer.actions.silences.is_empty()
        && mailer.withholds(group, &mailer.shapes[group.0 as usize].bare_row(identity, None))
}

/// For an alert that turns out to be firing while it is silenced. The row waits with the key whose later rows may end it.
fn restate_later(mailers: &mut Mailers<'_, '_>, group: GroupId, alert: Touched) {
    let mut mailer = match &alert.confirmed {
        Some((row, _)) => mailers.of(row),
        None => mailers.of_identity(&alert.identity),
    };
    match alert.confirmed {
        _ if mailer.holds_silenced(group) => {}
        Some((row, position)) => mailer.defer(row, position, group, true),
        None => mailer.defer_bare(group, &alert.identity, alert.last.unwrap_or((alert.stamp, 0))),
    }
}

fn send_bare(
    mailer: &mut Mailer<'_>,
    group: GroupId,
    identity: &Identity,
    (stamp, is_firing): (Stamp, Option<bool>),
    correction: Correction,
) {
    let shape = &mailer.shapes[group.0 as usize];
    let (values, correction) = (shape.bare_row(identity, is_firing), Some(correction));
    let row = Posted { table: shape.table, stamp, values, correction, address: None };
    mailer.post(row, is_firing.map(|is_firing| (group, is_firing)));
}
