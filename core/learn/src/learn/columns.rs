//! Which fields a rule may read, and which of those could be its key.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use eddyline_types::Value;
use eddyline_types::wording::quoted;

use super::LearnOptions;
use crate::fields::Field;
use crate::history::Keys;
use crate::numbers::ratio;
use crate::{Error, History};

/// Words in the names of fields that usually tell senders apart.
const KEY_WORDS: [&str; 24] = [
    "id", "key", "sensor", "device", "host", "machine", "unit", "user", "account", "card", "ip", "room", "site",
    "station", "node", "server", "service", "order", "session", "topic", "name", "customer", "vehicle", "src",
];
/// A copy of the labels is still one if it is this many events early or late.
const MOST_SHIFT: isize = 3;

/// The fields that a rule may read, and those that may be its key. `notes` hears of those that are left out because they give the labels away.
pub(super) fn usable(
    history: &History,
    options: &LearnOptions,
    notes: &mut Vec<String>,
) -> Result<[Vec<Field>; 2], Error> {
    let named =
        |names: &[String]| names.iter().map(|name| Field::named(&history.fields, name)).collect::<Result<Vec<_>, _>>();
    let (chosen, ignored) =
        (named(&options.only).map_err(Error::Invalid)?, named(&options.ignore).map_err(Error::Invalid)?);
    if let Some(column) = history.column.as_ref().filter(|column| chosen.contains(column)) {
        return Err(Error::Invalid(format!("{} has the labels, so a rule cannot read it", quoted(&column.name()))));
    }
    let mut usable = Vec::new();
    for field in
        history.fields.iter().filter(|field| !ignored.contains(field) && Some(*field) != history.column.as_ref())
    {
        let is_time =
            field.values(&history.events).find(|value| !value.is_null()).is_none_or(|it| matches!(it, Value::Time(_)));
        if is_time {
            continue;
        }
        match leak(field, history).filter(|_| !chosen.contains(field) && Some(field) != history.keys.field.as_ref()) {
            Some(_) if !chosen.is_empty() => {}
            Some(why) => notes
                .push(format!("{} is left out, since {why}; to use it, name it with `--only`", quoted(&field.name()))),
            None => usable.push(field.clone()),
        }
    }
    Ok([usable.iter().filter(|field| chosen.is_empty() || chosen.contains(field)).cloned().collect(), usable])
}

fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, c) in " ".chars().chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && c.is_uppercase()).then_some(' '));
        spaced.extend(c.to_lowercase());
    }
    spaced.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(String::from).collect()
}

/// Why a field seems to be derived from the labels, if it does.
fn leak(field: &Field, history: &History) -> Option<String> {
    if let Some(column) = &history.column {
        let (own, label) = (words(&field.name()), words(&column.name()));
        if !label.is_empty() && own.len() > label.len() && own.windows(label.len()).any(|part| part == label) {
            return Some(format!("it is named after {}", quoted(&column.name())));
        }
    }
    let values: Vec<Value> = field.values(&history.events).collect();
    let restates = |shift: isize| {
        // The first value on each side of the labels, and whether that side has any other.
        let mut sides: [Option<(&Value, bool)>; 2] = [None; 2];
        let pairs = || {
            let shifted = history.marks.iter().enumerate().map(|(row, mark)| (mark, row.checked_add_signed(shift)));
            shifted.filter_map(|(mark, row)| Some((usize::from((*mark)?), values.get(row?)?)))
        };
        for (side, value) in pairs() {
            let (first, varies) = sides[side].get_or_insert((value, false));
            *varies |= *first != value;
        }
        // One value all through the normal times and never else is an id, a severity or a copy. The reverse may be a
        // cause, such as one status code of many, so it counts only if there is no third value.
        matches!(sides, [Some((normal, false)), Some(_)] if pairs().all(|(side, value)| side == 0 || value != normal))
    };
    (-MOST_SHIFT..=MOST_SHIFT)
        .any(restates)
        .then(|| "it has one value outside the incidents and others inside, as a copy of the labels has".into())
}

/// The keys that are worth a search, each with whether there is a sign beforehand that it is right.
pub(super) fn key_candidates(history: &History, fields: &[Field]) -> Vec<(Arc<Keys>, bool)> {
    if history.keys.field.is_some() {
        return vec![(history.keys.clone(), true)];
    }
    let events =
        history.events.times().partition_point(|&time_us| time_us < history.held_out_from().unwrap_or(i64::MAX));
    let numbers =
        |field: &Field| field.values(&history.events).take(events).map(|it| it.as_f64().unwrap_or(f64::NAN)).collect();
    let marks = history.marks[..events].iter().map(|mark| mark.map_or(f64::NAN, f64::from)).collect();
    let series: Vec<(Option<&Field>, Vec<f64>)> =
        fields.iter().take(16).map(|it| (Some(it), numbers(it))).chain([(None, marks)]).collect();

    let mut ranked = Vec::new();
    for field in fields {
        let is_name = |value: &Value| {
            matches!(value, Value::Text(_) | Value::Int(_)) || value.as_f64().is_some_and(|x| x.fract() == 0.0)
        };
        let sample: Vec<Value> = field.values(&history.events).take(events.min(2000)).collect();
        if 10 * sample.iter().filter(|value| is_name(value)).count() < 9 * sample.len() {
            continue;
        }
        let keys = Keys::new(&history.events, Some(field.clone()));
        let of_event = &keys.of_event[..events];
        let count = of_event.iter().collect::<BTreeSet<_>>().len();
        let alternates = 10 * of_event.windows(2).filter(|pair| pair[0] != pair[1]).count() > events;
        if count < 2 || 5 * count > 4 * events {
            continue;
        }
        let is_named = words(&field.name()).iter().any(|word| KEY_WORDS.contains(&word.as_str()));
        let others = series.iter().filter(|(other, _)| *other != Some(field));
        let smoothing = others.map(|(_, values)| smoothing(values, of_event)).fold(1.0, f64::min);
        let is_text = sample.iter().any(|value| value.as_f64().is_none());
        let is_likely = is_named || (alternates && is_text && smoothing < 0.7);
        if is_likely || (alternates && (smoothing < 0.7 || (is_text && count > 2))) {
            // An event's kind has few values, and a key often has many.
            let rank = smoothing - f64::from(is_named) - 0.01 * libm::log(count as f64);
            ranked.push((rank, Arc::new(keys), is_likely));
        }
    }
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked
        .into_iter()
        .take(2)
        .map(|(_, keys, is_likely)| (keys, is_likely))
        .chain([(history.keys.clone(), false)])
        .collect()
}

/// The mean step from a value to the next of its key, over that to the next of any key. Below 1, the keys are separate series.
fn smoothing(values: &[f64], keys: &[u32]) -> f64 {
    let (mut newest, mut previous, mut steps) = (BTreeMap::new(), None, [[0.0; 2]; 2]);
    for (&x, key) in values.iter().zip(keys).filter(|(x, _)| !x.is_nan()) {
        for (before, [sum, count]) in [newest.insert(key, x), previous.replace(x)].into_iter().zip(&mut steps) {
            before.into_iter().for_each(|before: f64| (*sum, *count) = (*sum + (x - before).abs(), *count + 1.0));
        }
    }
    let [own, any] = steps.map(|[sum, count]| ratio(sum, count));
    if any > 0.0 && steps[0][1] > 0.0 { own / any } else { 1.0 }
}
