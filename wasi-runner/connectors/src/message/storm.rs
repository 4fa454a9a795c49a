//! Fits any number of rows into one message of limited size.
//!
//! Each row gets its line if all fit. Otherwise an alert keeps only its last row, so that no cut can hide the `resolved`
//! of a `firing` that is shown, and those that are firing go first. If the lines are still too long, alerts are listed
//! by name alone. What is left over is counted.

use std::collections::HashSet;

use super::draft::{Draft, Limit, Place};
use super::fields::Fields;
use super::wording::{self, Wording};

/// Room for the line that counts what is left over.
const REST_SIZE: usize = 32;

impl Wording {
    pub fn text(&self, rows: &[Fields<'_>], place: Place, limit: Limit) -> String {
        if let [row] = rows {
            return self.line(row).within(place, limit);
        }
        let line = |row: &Fields<'_>| Draft::default().words("\n").then(&self.line(row));
        if let (text, 0) = fit(rows.iter().map(line), place, limit) {
            return text;
        }
        let mut standing = last_of_each_alert(rows);
        standing.sort_by_key(|&row| (row.is_firing() != Some(true), row.is_firing().is_none(), row.stream()));
        if let (text, 0) = fit(standing.iter().map(|row| line(row)), place, limit) {
            return text;
        }
        // What all their keys have, such as the kind of trouble, is said once.
        let keyed = || standing.iter().filter(|row| row.key().count() > 0);
        let mut shared: Vec<_> = keyed().take(1).flat_map(|row| row.key()).collect();
        shared.retain(|part| keyed().all(|row| row.key().any(|own| own == *part)));
        let words = |row: &Fields<'_>, are_shared: bool| {
            let parts = row.key().filter(|part| shared.contains(part) == are_shared);
            Draft::default().text(&parts.map(|(_, value)| Fields::text(value)).collect::<Vec<_>>().join(", "))
        };
        let heading = |row: &Fields<'_>| {
            wording::state(row).words(if shared.is_empty() { "" } else { ", " }).then(&words(row, true))
        };
        let brief = standing.iter().enumerate().map(|(index, &row)| {
            let (name, before) = (words(row, false), index.checked_sub(1).map(|index| standing[index]));
            let continues = |before: &Fields<'_>| {
                (before.is_firing(), before.stream()) == (row.is_firing(), row.stream())
                    && !words(before, false).is_blank()
            };
            match before {
                _ if row.is_firing().is_none() || name.is_blank() => line(row),
                Some(before) if continues(before) => Draft::default().words("; ").then(&name),
                _ => Draft::default().words("\n").then(&heading(row)).words(": ").then(&name),
            }
        });
        match fit(brief, place, limit.less(REST_SIZE)) {
            (text, 0) => text,
            (text, rest) => format!("{text}\n… and {rest} more").trim_start().into(),
        }
    }
}

/// Joins as many pieces as fit, and says how many are left. Each piece starts with its separator.
fn fit(pieces: impl ExactSizeIterator<Item = Draft>, place: Place, limit: Limit) -> (String, usize) {
    let (mut text, mut size, mut left) = (String::new(), 0, pieces.len());
    for piece in pieces {
        // One huge value must not crowd out the rows after it.
        let piece = piece.within(place, limit.less(limit.most() / 2));
        size += limit.size(&piece);
        if size > limit.most() {
            break;
        }
        text.push_str(&piece);
        left -= 1;
    }
    (text.trim_start().into(), left)
}

/// The rows, less those of an alert that has a later one.
pub fn last_of_each_alert<'a, 'row>(rows: &'a [Fields<'row>]) -> Vec<&'a Fields<'row>> {
    let mut seen = HashSet::new();
    // Rows without a key may be of different alerts.
    let mut stands =
        |row: &Fields<'_>| row.is_firing().is_none() || row.key().count() == 0 || seen.insert(row.alert_id());
    let mut standing: Vec<_> = rows.iter().rev().filter(|row| stands(row)).collect();
    standing.reverse();
    standing
}
