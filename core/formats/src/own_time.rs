//! The time that a message carries. Senders are many and their messages differ, so each is judged alone.

use std::collections::{BTreeMap, BTreeSet};

use eddyline_types::names::{Name, same};
use eddyline_types::value::Text;
use eddyline_types::wording::quoted;

use crate::error::ReadError;
use crate::event::MOST_FIELDS;
use crate::part::{Member, Members, Part};
use crate::settings::Settings;
use crate::times::{NameRank, RECENT_US, TIME_DEPTH, TimeParser, is_clock, is_date, spells_date, split_names};

/// Names of times, under which a number may as well be a temperature, an interval or any reading.
const AMBIGUOUS: [&str; 3] = ["t", "dt", "data"];

/// A message's own time.
#[derive(Clone, Copy)]
pub(super) struct OwnTime {
    pub time_us: i64,
    /// The place of the member that holds all of it.
    pub holder: Option<usize>,
    /// Whether it is written without an offset.
    pub is_zoneless: bool,
}

pub(super) struct OwnTimes {
    /// What `--time` says.
    names: Option<String>,
    pub clock: TimeParser,
    /// Ranking a name costs more than reading its value.
    ranks: BTreeMap<Text, NameRank>,
    /// The names of the last row, with their ranks. The next row most likely has the same.
    last_ranks: Vec<(Text, NameRank)>,
    /// The [ambiguous](AMBIGUOUS) names that have held a true time.
    proven: BTreeSet<&'static str>,
    /// What the last row had under a name such as `ts`, if that was meant as a time and cannot be true.
    pub passed_over: Option<OwnTime>,
}

impl OwnTimes {
    pub fn new(settings: &Settings) -> Result<OwnTimes, ReadError> {
        let (ranks, last_ranks, proven, passed_over) = Default::default();
        Ok(OwnTimes {
            names: settings.time.clone(),
            clock: TimeParser::new(settings)?,
            ranks,
            last_ranks,
            proven,
            passed_over,
        })
    }

    /// The time of a row whose message has come at `now_us`. Its first fields are its `own`, and go before its envelope's.
    pub fn find(&mut self, members: &Members<'_>, own: usize, now_us: i64) -> Result<Option<OwnTime>, String> {
        self.clock.set_now(Some(now_us));
        self.passed_over = None;
        if let Some(names) = &self.names {
            return self.named_time(names, members);
        }
        if own < members.len()
            && let Some(time) = self.detected_time(&members[..own])?
        {
            return Ok(Some(time));
        }
        Ok(self.detected_time(members)?.or_else(|| Some(OwnTime { holder: None, ..self.nested_time(members, 1)? })))
    }

    fn named_time(&self, names: &str, members: &Members<'_>) -> Result<Option<OwnTime>, String> {
        let Ok(parts) = split_names(names, |name| find(members, name.trim())) else { return Ok(None) };
        let holder = members.iter().position(|(name, _)| same(name, names));
        let texts: Option<Vec<_>> = parts.into_iter().map(Part::filled).collect();
        texts.map(|texts| self.instant(&texts.join(" "), holder)).transpose()
    }

    /// The rank of a row's name at this index. Those before it have been ranked.
    fn rank(&mut self, index: usize, name: &str) -> NameRank {
        if let Some(&(_, rank)) = self.last_ranks.get(index).filter(|(known, _)| known.as_str() == name) {
            return rank;
        }
        if self.ranks.len() > MOST_FIELDS {
            self.ranks.clear();
        }
        let rank = *self.ranks.entry(name.into()).or_insert_with(|| NameRank::of(name));
        self.last_ranks.truncate(index);
        self.last_ranks.push((name.into(), rank));
        rank
    }

    fn detected_time(&mut self, members: &Members<'_>) -> Result<Option<OwnTime>, String> {
        let mut candidates = Vec::new();
        let named = members.iter().enumerate().filter(|(_, (name, _))| name.len() < 64);
        for (index, (place, (name, part))) in named.enumerate() {
            let rank = self.rank(index, name);
            let is_candidate = rank >= NameRank::Likely || (self.clock.has_format() && !part.is_literal());
            candidates.extend(is_candidate.then(|| Some((rank, place, part.filled()?))).flatten());
        }
        candidates.sort_by_key(|&(rank, place, _)| (std::cmp::Reverse(rank), place));
        if let Some((_, place, text)) = candidates.iter().find(|(.., text)| self.clock.fits_format(text)) {
            return self.instant(text, Some(*place)).map(Some);
        }
        candidates.retain(|&(rank, ..)| rank >= NameRank::Likely);
        for (rank, place, text) in &candidates {
            let is_its_date = |date: &str| {
                self.clock.fits_format(&format!("{date} {text}"))
                    || (!self.clock.has_format() && (is_date(date) || spells_date(date)))
            };
            if (self.clock.has_format() || is_clock(text))
                && let Some((_, _, date)) = candidates.iter().find(|(_, _, other)| is_its_date(other))
            {
                return self.instant(&format!("{date} {text}"), None).map(Some);
            }
            let is_day = || (is_date(text) && !text.contains(':')) || (text.len() == 8 && spells_date(text));
            let ambiguous = || AMBIGUOUS.into_iter().find(|name| name.eq_ignore_ascii_case(&members[*place].0));
            match self.instant(text, Some(*place)) {
                Ok(own) if *rank > NameRank::Likely || (RECENT_US.contains(&own.time_us) && !is_day()) => {
                    self.proven.extend(ambiguous());
                    return Ok(Some(own));
                }
                Ok(own)
                    if !is_day() && (text.contains(':') || ambiguous().is_none_or(|it| self.proven.contains(it))) =>
                {
                    self.passed_over = self.passed_over.or(Some(own));
                }
                Err(why) if *rank > NameRank::Likely => {
                    return Err(format!("in {}, {why}", quoted(&members[*place].0)));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// A time further in, where a file's would be found. There such a name may mean anything, so what is no time of
    /// this century is passed over.
    fn nested_time(&mut self, members: &Members<'_>, depth: usize) -> Option<OwnTime> {
        let objects = members.iter().filter(|(_, part)| part.is_object() && depth <= TIME_DEPTH);
        let objects: Vec<_> = objects.map(|(_, part)| part.members()).collect();
        let mut own = objects.iter().filter_map(|inner| self.detected_time(inner).ok()?);
        let found = own.find(|own| RECENT_US.contains(&own.time_us));
        found.or_else(|| objects.iter().find_map(|inner| self.nested_time(inner, depth + 1)))
    }

    fn instant(&self, text: &str, holder: Option<usize>) -> Result<OwnTime, String> {
        let (time_us, is_zoneless) =
            self.clock.read_alone_with_zone(text).map_err(|fault| fault.explain(text).message)?;
        Ok(OwnTime { time_us, holder, is_zoneless })
    }
}

/// The field with this name, or at this path.
fn find<'a>(members: &Members<'a>, path: &str) -> Option<Part<'a>> {
    let (whole, path) = (members.iter().find(|(name, _)| same(name, path)), Name::plain(path));
    let inside = |(name, part): &Member<'a>| path.inside(name).and_then(|rest| find(&part.members(), &rest.text));
    whole.map(|&(_, part)| part).or_else(|| members.iter().find_map(inside))
}
