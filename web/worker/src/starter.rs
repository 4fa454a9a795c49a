//! First rules for a file that comes without any: an alert on its likeliest reading, with limits to tune.

use eddyline_core::{Text, Value};
use eddyline_lang::catalogue::spelt;

use crate::events::{Events, number};

/// Nothing is known of a broker's messages but that each has a topic.
pub const FOR_A_BROKER: &str = "-- Tells when a topic falls silent. Edit it, or
-- write a rule from the form below.
CREATE PARAMETER quiet_seconds = 30 RANGE 1 TO 600;

INSERT INTO silent
SELECT topic
FROM reading KEEP $quiet_seconds SECONDS
GROUP BY topic
ALERT WHEN count(*) = 0;
";

fn distinct(values: &[Value]) -> usize {
    values.iter().collect::<std::collections::BTreeSet<_>>().len()
}

/// Whether a field's name says that it identifies something, as `sensor`, `device_id` and `sensorId` do.
fn is_identifier(name: &str) -> bool {
    const WORDS: [&str; 8] = ["id", "sensor", "device", "node", "station", "channel", "machine", "mote"];
    let lower = name.to_lowercase();
    name.ends_with("Id") || lower.rsplit(['_', ' ', '.', '-']).next().is_some_and(|word| WORDS.contains(&word))
}

/// Such as `09:30:00` or `9:30 PM`. It comes round each day, as a source's name would.
fn is_time_of_day(text: &str) -> bool {
    let digits = text.trim_end_matches(['A', 'P', 'M', 'a', 'p', 'm', ' ']);
    (1..=2).contains(&digits.matches(':').count()) && digits.chars().all(|c| c.is_ascii_digit() || ":.,".contains(c))
}

/// The field that tells the sources of events apart, and how many they are: text or an identifier, with few values.
pub fn key(sampled: &[(Text, Vec<Value>)]) -> Option<(&Text, usize)> {
    let candidates = sampled.iter().filter_map(|(name, values)| {
        let (kinds, named) = (distinct(values), is_identifier(name));
        let is_label = |value: &Value| {
            value.as_str().is_some_and(|text| !is_time_of_day(text))
                || (named && number(value).is_some_and(|x| x.fract() == 0.0))
        };
        // Sources take turns. A date has few values too, but never comes back to one.
        let takes_turns = values.chunk_by(|a, b| a == b).count() > kinds;
        let few = (2..=values.len() / if named { 2 } else { 3 }).contains(&kinds);
        (few && (named || takes_turns) && values.iter().all(is_label)).then_some((name, kinds))
    });
    candidates.min_by_key(|(name, _)| !is_identifier(name))
}

/// The field that is most like a measurement: mostly numbers, and neither a counter nor one of a few codes.
pub fn measurement(sampled: &[(Text, Vec<Value>)]) -> Option<(&Text, Vec<f64>)> {
    let numeric = sampled.iter().filter_map(|(name, values)| {
        let numbers: Vec<f64> = values.iter().filter_map(number).collect();
        let counts_up = numbers.is_sorted_by(|a, b| a < b) && numbers.iter().all(|x| x.fract() == 0.0);
        let label = is_identifier(name);
        (numbers.len() * 2 > values.len()).then(|| (label, counts_up, distinct(values) <= 2, name, numbers))
    });
    numeric
        .min_by_key(|(label, counts_up, coded, ..)| (*label, *counts_up, *coded))
        .map(|(.., name, numbers)| (name, numbers))
}

pub fn rules(events: &Events) -> String {
    let busiest = events.streams.iter().max_by_key(|(_, positions)| positions.len());
    let stream = busiest.map(|(name, _)| name).filter(|name| !name.is_empty()).map_or("log".into(), |name| spelt(name));
    let sampled = busiest.map(|(_, positions)| events.sample_fields(positions)).unwrap_or_default();
    let Some((field, mut values)) = measurement(&sampled) else {
        return format!("-- Every event. Add a WHERE, or write a rule from the form below.\nSELECT * FROM {stream};\n");
    };
    values.sort_by(f64::total_cmp);
    let at = |share: f64| values[((values.len() - 1) as f64 * share).round() as usize];
    // Two or three digits of the spread are as many as a limit needs.
    let spread = Some(at(1.0) - at(0.0)).filter(|spread| spread.is_normal()).unwrap_or(1.0);
    let digits = (1.5 - spread.log10()).ceil().clamp(0.0, 15.0) as usize;
    let [least, low, high, most] =
        [at(0.0) - spread / 4.0, at(0.02), at(0.998), at(1.0) + spread / 4.0].map(|x| format!("{x:.digits$}"));
    let (field, key) = (spelt(field), key(&sampled).filter(|(name, _)| *name != field).map(|(name, _)| spelt(name)));
    let (selected, grouped) = key.map(|key| (format!("{key}, "), format!("GROUP BY {key}\n"))).unwrap_or_default();
    format!(
        "-- A first guess. Move the sliders, or edit it.\n\
         CREATE PARAMETER low = {low} RANGE {least} TO {most};\n\
         CREATE PARAMETER high = {high} RANGE {least} TO {most};\n\
         CREATE PARAMETER hold_minutes = 0 RANGE 0 TO 240;\n\n\
         INSERT INTO unusual\n\
         SELECT {selected}{field}\n\
         FROM {stream}\n\
         {grouped}ALERT WHEN {field} < $low OR {field} > $high\n  FOR $hold_minutes MINUTES;\n"
    )
}
