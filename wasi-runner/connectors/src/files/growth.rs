//! What has been added to files since a run last read them.
//!
//! A run that reads files beside a broker takes their events in time order, and remembers the time that it has reached.
//! That does not cover a row which is appended with an earlier time, nor a bad row, which has no time. So it also
//! remembers how many events each file had. A file is known by the times of those events and not by its name, since
//! logs are renamed as they rotate.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use eddyline_formats::Settings;
use eddyline_lang::Rules;
use eddyline_types::Batch;
use eddyline_types::wording::counted;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::events::{Events, Next};
use super::read_log::ReadLog;
use super::source::Source;
use crate::Error;

/// The early events are held in memory and taken in one round, so those past this many are counted as late.
const MOST_EARLY: usize = 1_000_000;

/// The files that a run has read. It is part of the format of a state folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KnownFiles {
    files: Vec<KnownFile>,
    /// Covers the times of the files that have since gone or been rewritten. Their rows may turn up in another file.
    gone_us: Option<RangeInclusive<i64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct KnownFile {
    name: String,
    events: u64,
    /// Of the events' times, in the order that they are written.
    hash: u64,
    times_us: RangeInclusive<i64>,
    rejects: u64,
}

/// How files differ from those that were known.
pub struct Growth {
    pub known: KnownFiles,
    /// The new events that are no later than the time which the run had reached, in time order.
    pub early: Batch,
}

/// A file as it is now.
struct Found {
    now: KnownFile,
    /// The places of the known files that it starts with.
    continues: Vec<usize>,
}

/// Compares files with those that are `known`, and gives their new bad rows to `log`. Each has the settings that its
/// survey has settled.
pub(super) fn compare(
    mut sources: Vec<(&mut Source, &Settings)>,
    rules: &Rules,
    (known, reached_us): (&KnownFiles, Option<i64>),
    log: &mut ReadLog,
) -> Result<Growth, Error> {
    let found = sources.iter_mut().map(|(source, settings)| scan(source, settings, rules, &known.files));
    let found = found.collect::<Result<Vec<_>, _>>()?;
    let (earlier, gone) = pair(&found, &known.files);
    let gone_us = gone.iter().map(|file| file.times_us.clone()).chain(known.gone_us.clone()).reduce(hull);

    let mut early = Batch::new();
    for (((source, settings), Found { now, .. }), earlier) in sources.into_iter().zip(&found).zip(earlier) {
        let (mut old_events, mut old_rejects) = earlier.map_or((0, 0), |file| (file.events, file.rejects));
        let may_have_early = now.events > old_events && Some(*now.times_us.start()) <= reached_us;
        if !may_have_early && now.rejects <= old_rejects {
            continue;
        }
        let doubtful_us = gone_us.as_ref().filter(|_| earlier.is_none());
        let (mut pass, mut doubtful, mut excess) = (source.pass(settings, rules)?, 0, 0);
        while pass.step()? != Next::End {
            let (batch, rejects) = (pass.batch(), pass.reader.rejects());
            log.reject(&now.name, &rejects[skip(&mut old_rejects, rejects.len())..])?;
            for (event, time_us) in batch.times().iter().enumerate().skip(skip(&mut old_events, batch.len())) {
                match Some(*time_us) <= reached_us {
                    true if doubtful_us.is_some_and(|times_us| times_us.contains(time_us)) => doubtful += 1,
                    true if early.len() == MOST_EARLY => excess += 1,
                    true => early.append(batch, event..event + 1),
                    false => {}
                }
            }
        }
        let why_doubtful = "a file that has since gone or been rewritten had their times, so they may have been read";
        let why_excess = format!("at most {MOST_EARLY} are taken from before the time that the files had been read to");
        for (events, why) in [(doubtful, why_doubtful), (excess, &why_excess)].into_iter().filter(|(n, _)| *n > 0) {
            log.tally.late += events;
            log::warn!("{}: skipped {}, counted as late: {why}", now.name, counted(events, "event"));
        }
    }
    log.flush()?;
    early.sort();
    let files = found.into_iter().map(|found| found.now).filter(|file| file.events > 0).collect();
    Ok(Growth { known: KnownFiles { files, gone_us }, early })
}

/// How many of the next `length` items are among the `old` ones, which it counts down.
fn skip(old: &mut u64, length: usize) -> usize {
    let skipped = (*old).min(length as u64);
    *old -= skipped;
    skipped as usize
}

fn hull(one: RangeInclusive<i64>, other: RangeInclusive<i64>) -> RangeInclusive<i64> {
    *one.start().min(other.start())..=*one.end().max(other.end())
}

fn scan(source: &mut Source, settings: &Settings, rules: &Rules, known: &[KnownFile]) -> Result<Found, Error> {
    let lengths: BTreeSet<u64> = known.iter().map(|file| file.events).collect();
    let (mut pass, mut hash, mut continues) = (source.pass(settings, rules)?, Xxh3::new(), Vec::new());
    let (mut events, mut rejects, mut first_us, mut last_us) = (0, 0, i64::MAX, i64::MIN);
    while pass.step()? != Next::End {
        rejects += pass.reader.rejects().len() as u64;
        for &time_us in pass.batch().times() {
            hash.update(&time_us.to_le_bytes());
            (events, first_us, last_us) = (events + 1, first_us.min(time_us), last_us.max(time_us));
            if lengths.contains(&events) {
                let start = (events, hash.digest());
                continues.extend((0..known.len()).filter(|&place| (known[place].events, known[place].hash) == start));
            }
        }
    }
    let name = source.origin.name.clone();
    Ok(Found { now: KnownFile { name, events, hash: hash.digest(), times_us: first_us..=last_us, rejects }, continues })
}

/// What each file was before, and the known files that are left over. Loggers that sample at the same instants cannot
/// be told apart by their times, so there the name decides, and then the length.
fn pair<'k>(found: &[Found], known: &'k [KnownFile]) -> (Vec<Option<&'k KnownFile>>, Vec<&'k KnownFile>) {
    let mut pairs = Vec::new();
    for (index, Found { now, continues }) in found.iter().enumerate() {
        let rank = |place: usize| (known[place].name != now.name, now.events - known[place].events);
        pairs.extend(continues.iter().map(|&place| (rank(place), index, place)));
    }
    pairs.sort_unstable();
    let (mut earlier, mut left): (_, Vec<_>) = (vec![None; found.len()], known.iter().map(Some).collect());
    for (_, index, place) in pairs {
        earlier[index] = earlier[index].or_else(|| left[place].take());
    }
    (earlier, left.into_iter().flatten().collect())
}
