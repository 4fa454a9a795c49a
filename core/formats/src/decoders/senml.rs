//! SenML in JSON (RFC 8428): `[{"bn":"hall:","bt":1767225600,"n":"temp","v":20.5},{"n":"temp","t":60,"v":21}]`.
//!
//! Each record is an event, *resolved* as the RFC says: the base fields that hold for it are applied, and left out. The
//! crates for SenML take a pack whole and read the machine's clock, while this streams and is told the time.

use std::borrow::Cow;

use eddyline_types::time::{Count, RANGE, SECOND};
use eddyline_types::value::Value;
use eddyline_types::wording::quoted;

use crate::json::{self, is_comment};
use crate::part::{Members, Part};
use crate::record::{Buffer, Piece, Scanned, line_end};
use crate::report::Report;
use crate::settings::{InputFormat, ReadLimits, Settings};
use crate::syntax::{Objects, Registration, RowDecoder, Source, TOO_MUCH_ASSEMBLED, first_lines};

pub(super) const FORMAT: Registration = Registration {
    is_named: |settings| settings.input_format == Some(InputFormat::Senml),
    is_detected: |text, setup| setup.settings.records.is_none() && is_senml(text),
    open: |setup| Ok(Box::new(Senml::new(setup.source, setup.settings))),
};

const BASE_LABELS: [&str; 6] = ["bn", "bt", "bu", "bv", "bs", "bver"];
const VALUE_LABELS: [&str; 5] = ["v", "vs", "vb", "vd", "s"];
const OTHER_LABELS: [&str; 5] = ["n", "u", "t", "ut", ENTRIES];
const BASE_KEYS: [&str; 6] = ["\"bn\"", "\"bt\"", "\"bu\"", "\"bv\"", "\"bs\"", "\"bver\""];

/// Before the RFC, and still in LwM2M 1.0, a pack was an object of base fields with its records under this key.
const ENTRIES: &str = "e";

/// A time below this counts from now, and not from 1970.
const RELATIVE_US: i64 = (1 << 28) * SECOND;

/// Every record repeats the base name and unit, so they have a bound.
const LONGEST_BASE: usize = 4096;

#[derive(Clone)]
struct Senml {
    source: Source,
    depth: u64,
    base: Base,
    in_pack: bool,
}

#[derive(Clone, Default)]
struct Base {
    name: String,
    time_us: Option<i64>,
    unit: Option<String>,
    value: Option<f64>,
    sum: Option<f64>,
    /// Whether a bad record may have had base fields, without which the later ones would be wrong.
    is_lost: bool,
}

/// Whether a text starts with a pack that plain JSON would misread: one with base fields, or with times before now.
fn is_senml(text: &str) -> bool {
    let Some(first) = first_lines(text).next().filter(|first| first.starts_with(['[', '{'])) else { return false };
    let at = if text.starts_with(first) { Some(0) } else { text.find(first) };
    let (buffer, mut at) = (Buffer { text, last: true }, at.unwrap_or_default());
    // Most messages are one object, and need not be taken apart to see that they have no base field.
    if first.starts_with('{') && !may_have_base(&text[at..text.floor_char_boundary(at + 200)]) {
        return false;
    }
    let (mut has_base, mut has_value) = (false, false);
    for _ in 0..20 {
        at = text.len() - text[at..].trim_start_matches(|c: char| c.is_whitespace() || "[],".contains(c)).len();
        let (record, end) = match json::value_at(buffer, at, 4, true) {
            Ok(sound) => sound,
            Err(Some((_, end))) if end > at => {
                (has_base, at) = (has_base || may_have_base(&text[at..end]), end);
                continue;
            }
            Err(_) => break,
        };
        let members = record.members();
        let get = |label: &str| members.iter().find(|(key, _)| key == label).map(|&(_, part)| part);
        let is_label =
            |key: &str| BASE_LABELS.iter().chain(&VALUE_LABELS).chain(&OTHER_LABELS).any(|label| *label == key);
        let labels = members.iter().filter(|(key, _)| is_label(key)).count();
        if labels * 2 < members.len().max(1) && labels < 4 {
            break;
        }
        let is_past =
            get("n").is_some_and(Part::is_string) && get("t").is_some_and(|time| time.json().starts_with('-'));
        has_base |= is_past || BASE_LABELS.into_iter().any(|label| get(label).is_some());
        has_value |=
            VALUE_LABELS.into_iter().any(|label| get(label).is_some()) || get(ENTRIES).is_some_and(Part::is_nested);
        at = end;
    }
    has_base && has_value
}

fn string<'a>(label: &str, part: Part<'a>) -> Result<Cow<'a, str>, String> {
    let text = Some(part.text()).filter(|text| part.is_string() && text.len() <= LONGEST_BASE);
    text.ok_or_else(|| format!("its `{label}` is not a string of up to {LONGEST_BASE} bytes"))
}

fn number(label: &str, part: Part<'_>) -> Result<f64, String> {
    part.value().as_f64().ok_or_else(|| format!("its `{label}` is not a number"))
}

fn micros(label: &str, part: Part<'_>) -> Result<i64, String> {
    let micros = Count::parse(&part.text()).and_then(|count| count.times(SECOND)?.try_into().ok());
    micros.filter(|micros| RANGE.contains(micros)).ok_or_else(|| format!("its `{label}` is not a time in seconds"))
}

impl Senml {
    fn new(source: Source, settings: &Settings) -> Senml {
        Senml { source, depth: settings.limits.nesting.min(ReadLimits::DEEPEST), base: Base::default(), in_pack: false }
    }

    fn take_base(&mut self, record: &Members<'_>) -> Result<(), String> {
        let base = &mut self.base;
        for (label, part) in record.iter().map(|(label, part)| (&**label, *part)) {
            match label {
                "bn" => base.name = string(label, part)?.into(),
                "bu" => base.unit = Some(string(label, part)?.into()),
                "bt" => base.time_us = Some(micros(label, part)?),
                "bv" => base.value = Some(number(label, part)?),
                "bs" => base.sum = Some(number(label, part)?),
                // 26 only allows more units (RFC 9100).
                "bver" if number(label, part).is_ok_and(|version| version <= 10.0 || version == 26.0) => {}
                "bver" => {
                    return Err(format!("it is SenML of version {}, which is not known here", quoted(&part.text())));
                }
                _ if label.ends_with('_') => {
                    return Err(format!("its {} must be understood, and is not", quoted(label)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn resolve(&self, record: &Members<'_>, rows: &mut Objects) -> Result<(), String> {
        let (base, get) =
            (&self.base, |label: &str| record.iter().find(|(key, _)| key == label).map(|&(_, part)| part));
        if record.iter().all(|(label, _)| BASE_LABELS.contains(&&**label)) {
            return Ok(());
        }
        let name = get("n").map(|name| string("n", name)).transpose()?.unwrap_or_default();
        rows.string("n", &[&*base.name, &name].concat());
        if let Some(time_us) = self.time(get("t").map(|time| micros("t", time)).transpose()?)? {
            rows.value("t", &Value::Time(time_us));
        }
        if let Some(unit) = base.unit.as_ref().filter(|_| get("u").is_none()) {
            rows.string("u", unit);
        }
        let has_other_value = ["vs", "vb", "vd", "s"].into_iter().any(|label| get(label).is_some());
        for (label, base, is_due) in [("v", base.value, !has_other_value), ("s", base.sum, true)] {
            match (get(label), base) {
                (Some(own), None) => rows.json(label, own.json()),
                (Some(own), Some(base)) => rows.value(label, &Value::from(base + number(label, own)?)),
                (None, Some(base)) if is_due => rows.value(label, &Value::from(base)),
                (None, _) => {}
            }
        }
        let is_resolved = |label: &str| BASE_LABELS.contains(&label) || ["n", "t", "v", "s"].contains(&label);
        record.iter().filter(|(label, _)| !is_resolved(label)).for_each(|(label, part)| rows.json(label, part.json()));
        rows.end_object();
        Ok(())
    }

    /// A record's time. `None` stands for now.
    fn time(&self, own_us: Option<i64>) -> Result<Option<i64>, String> {
        let time_us = match (self.base.time_us.unwrap_or(0) + own_us.unwrap_or(0), self.source) {
            (absolute_us @ RELATIVE_US.., _) => absolute_us,
            (0, Source::Message(_)) => return Ok(None),
            (relative_us, Source::Message(Some(now_us))) => now_us + relative_us,
            _ => {
                return Err("its time counts from when it was sent, which a file does not tell; `--input-format json` reads `t` as it stands".into());
            }
        };
        if RANGE.contains(&time_us) { Ok(Some(time_us)) } else { Err("its time is outside the years 1 to 8999".into()) }
    }

    fn early_pack(&mut self, pack: &Members<'_>, entries: Part<'_>, rows: &mut Objects) -> Result<(), String> {
        self.base = Base::default();
        self.take_base(pack)?;
        entries.items().into_iter().try_for_each(|entry| {
            let mut record = entry.members();
            for (label, _) in &mut record {
                let renamed = [("sv", "vs"), ("bv", "vb")].into_iter().find(|(early, _)| label == early);
                renamed.into_iter().for_each(|(_, now)| *label = now.into());
            }
            if rows.is_overfull() { Err(TOO_MUCH_ASSEMBLED.into()) } else { self.resolve(&record, rows) }
        })
    }

    fn record(&mut self, record: Part<'_>, rows: &mut Objects) -> Result<(), String> {
        if !record.is_object() {
            return Err("a record of SenML is an object".into());
        }
        let members = record.members();
        if let Some((_, entries)) = members.iter().find(|(label, part)| label == ENTRIES && part.is_nested()) {
            return self.early_pack(&members, *entries, rows);
        }
        if self.base.is_lost {
            return Err("it may depend on the base fields of a bad record before it".into());
        }
        self.take_base(&members).inspect_err(|_| self.base.is_lost = may_have_base(record.json()))?;
        self.resolve(&members, rows)
    }
}

fn may_have_base(record: &str) -> bool {
    let mut starts = memchr::memchr_iter(b'b', record.as_bytes()).filter_map(|at| record.get(at.checked_sub(1)?..));
    starts.any(|rest| BASE_KEYS.iter().any(|key| rest.starts_with(key)))
}

impl RowDecoder for Senml {
    fn decode(&mut self, buffer: Buffer<'_>, at: usize, rows: &mut Objects) -> Scanned {
        let rest = &buffer.text[at..];
        match (json::gap(rest), rest.as_bytes()[0]) {
            (0, b'[') => (self.base, self.in_pack) = (Base::default(), true),
            (0, b']') => self.in_pack = false,
            (0, _) if is_comment(rest) => return Some((Piece::Comment, line_end(buffer, at)?)),
            (0, _) => {
                return match json::value_at(buffer, at, self.depth, self.in_pack) {
                    Ok((record, end)) => {
                        Some((self.record(record, rows).map_or_else(Piece::Bad, |()| Piece::Row), end))
                    }
                    Err(bad) => bad.inspect(|&(_, end)| self.base.is_lost |= may_have_base(&buffer.text[at..end])),
                };
            }
            (blank, _) => return Some((Piece::Filler, at + blank)),
        }
        Some((Piece::Filler, at + 1))
    }

    fn describe(&self) -> [&'static str; 3] {
        ["input-format", "senml", "SenML"]
    }

    fn conclude(&self, _: &mut Report) -> bool {
        self.in_pack
    }

    fn fork(&self) -> Box<dyn RowDecoder> {
        Box::new(self.clone())
    }
}
