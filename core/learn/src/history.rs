//! Events with their labels, checked against each other.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use eddyline_types::names::near_miss;
use eddyline_types::wording::{counted, listed, quoted};
use eddyline_types::{Batch, Value};

use crate::fields::{Field, key_text};
use crate::labels::field_with_keys;
use crate::{Error, Label, Labels};

/// Events, and the incidents among them. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct History {
    pub(crate) events: Arc<Batch>,
    pub(crate) fields: Arc<[Field]>,
    /// The field that has the labels, if one does.
    pub(crate) column: Option<Field>,
    pub(crate) keys: Arc<Keys>,
    /// In order of their starts. Those of one key do not overlap.
    pub(crate) incidents: Arc<[Label]>,
    /// Whether each event is part of an incident. `None` counts neither way.
    pub(crate) marks: Arc<[Option<bool>]>,
    warnings: Arc<[String]>,
}

/// The values of one field, numbered in the order in which they first come. Without a field, all events have key 0.
#[derive(Debug)]
pub(crate) struct Keys {
    pub field: Option<Field>,
    pub names: Vec<String>,
    pub ids: BTreeMap<String, usize>,
    pub of_event: Vec<u32>,
}

impl Keys {
    pub fn new(events: &Batch, field: Option<Field>) -> Keys {
        let Some(field) = field else {
            return Keys { field, names: vec![String::new()], ids: BTreeMap::new(), of_event: vec![0; events.len()] };
        };
        let (mut names, mut seen) = (Vec::new(), BTreeMap::new());
        let number = |value: Value| {
            *seen.entry(value).or_insert_with_key(|value| {
                names.push(key_text(value));
                names.len() as u32 - 1
            })
        };
        let of_event = field.values(events).map(number).collect();
        let ids = names.iter().cloned().zip(0..).collect();
        Keys { field: Some(field), names, ids, of_event }
    }

    /// The number of a label's or an alarm's key, or `None` if it concerns all keys.
    pub fn id(&self, key: Option<&str>) -> Option<usize> {
        key.and_then(|key| self.ids.get(key).copied())
    }
}

impl History {
    /// Sorts the events, and checks the labels against them.
    ///
    /// Labels that overlap are merged. Those that lie outside the events' times or name an unknown key are left out.
    /// Each of these gets one of the [`History::warnings`], and it is an error if no incident remains.
    pub fn new(mut events: Batch, labels: &Labels) -> Result<History, Error> {
        if events.is_empty() {
            return Err(Error::Labels("there are no events".into()));
        }
        events.sort();
        let fields = Field::all(&events);
        let named = |name: &Option<String>| name.as_ref().map(|name| Field::named(&fields, name)).transpose();
        let column = named(&labels.column).map_err(Error::Labels)?;
        let key = match named(&labels.key_field).map_err(Error::Labels)? {
            None => find_key(&fields, &events, &labels.incidents)?,
            key => key,
        };
        if key.is_some() && key == column {
            return Err(Error::Labels("one field cannot be both the labels and the key".into()));
        }
        let (keys, mut warnings) = (Keys::new(&events, key), Vec::new());
        let (incidents, marks) = match &column {
            Some(column) => {
                let marks = read_marks(column, &events)?;
                (runs_of(&marks, &events, &keys), marks)
            }
            None => {
                let incidents = checked(&labels.incidents, &events, &keys, &mut warnings)?;
                let marks = marks_of(&incidents, &events, &keys);
                (incidents, marks)
            }
        };
        let (events, keys, fields) = (Arc::new(events), Arc::new(keys), fields.into());
        let (incidents, marks, warnings) = (incidents.into(), marks.into(), warnings.into());
        Ok(History { events, fields, column, keys, incidents, marks, warnings })
    }

    /// The events, in time order.
    pub fn events(&self) -> &Batch {
        &self.events
    }

    /// The incidents that count, in order of their starts.
    pub fn incidents(&self) -> &[Label] {
        &self.incidents
    }

    /// The field that has the keys, if the labels have any.
    pub fn key(&self) -> Option<String> {
        self.keys.field.as_ref().map(Field::name)
    }

    /// What was amiss with the labels.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The history as rules with these keys are judged on it. A column marks single events, so its runs are each key's.
    pub(crate) fn seen_by(&self, keys: &Arc<Keys>) -> History {
        match self.column {
            Some(_) => History {
                incidents: runs_of(&self.marks, &self.events, keys).into(),
                keys: keys.clone(),
                ..self.clone()
            },
            None => self.clone(),
        }
    }

    /// From the first event to just after the last.
    pub(crate) fn span(&self) -> Range<i64> {
        let times = self.events.times();
        times[0]..times[times.len() - 1] + 1
    }

    /// Where the stretch starts that a search does not see. It has about the last quarter of the events, unless that
    /// would leave either side short of incidents. `None` if all incidents start at once.
    pub(crate) fn held_out_from(&self) -> Option<i64> {
        let (times, count) = (self.events.times(), self.incidents.len());
        let by_events = times[times.len() * 3 / 4];
        // A cut can go in the middle of any pause before an incident, or failing that at an incident's start.
        let (mut cuts, mut busy_until) = (Vec::new(), i64::MIN);
        for (before, pair) in (1..).zip(self.incidents.windows(2)) {
            busy_until = busy_until.max(pair[0].end_us);
            let next_us = pair[1].start_us;
            let is_balanced = (count * 6 / 10..=count * 85 / 100).contains(&before);
            if busy_until < by_events && by_events < next_us && is_balanced {
                return Some(by_events);
            } else if pair[0].start_us < next_us {
                let is_pause = busy_until < next_us;
                let cut_us = if is_pause { (busy_until + 1).midpoint(next_us) } else { next_us };
                let imbalance = if is_balanced { 0 } else { before.abs_diff(count * 3 / 4) + 1 };
                cuts.push((imbalance, !is_pause, cut_us.abs_diff(by_events), cut_us));
            }
        }
        cuts.into_iter().min().map(|(.., cut_us)| cut_us).filter(|&cut_us| cut_us > times[0])
    }
}

fn find_key(fields: &[Field], events: &Batch, incidents: &[Label]) -> Result<Option<Field>, Error> {
    let keys: BTreeSet<String> = incidents.iter().filter_map(|label| label.key.clone()).collect();
    if keys.is_empty() {
        return Ok(None);
    }
    field_with_keys(fields, events, &keys).map(Some).ok_or_else(|| {
        Error::Labels(format!(
            "the labels name {}, which no field of the data has",
            listed(keys.iter().map(String::as_str))
        ))
    })
}

/// The labels that fit the events, with those that overlap merged.
fn checked(labels: &[Label], events: &Batch, keys: &Keys, warnings: &mut Vec<String>) -> Result<Vec<Label>, Error> {
    if let Some((number, label)) = (1..).zip(labels).find(|(_, label)| label.end_us < label.start_us) {
        return Err(Error::Labels(format!("label {number} ends before it starts: it runs {label}")));
    }
    let (first_us, last_us) = (events.times()[0], events.times()[events.len() - 1]);
    let (mut unknown, mut outside, mut kept) = (Vec::new(), Vec::new(), Vec::new());
    for (number, label) in (1..).zip(labels) {
        match &label.key {
            Some(key) if !keys.ids.contains_key(key) => unknown.push((number, key)),
            _ if label.end_us < first_us || label.start_us > last_us => outside.push((number, label)),
            _ => kept.push((
                number,
                Label::new(label.start_us.max(first_us), label.end_us.min(last_us + 1), label.key.clone()),
            )),
        }
    }
    let likewise = |count: usize| {
        if count > 1 { format!(", as with {}", counted(count as u64 - 1, "other")) } else { String::new() }
    };
    if let (Some((number, key)), Some(field)) = (unknown.first(), &keys.field) {
        let known = || keys.names.iter().map(String::as_str);
        let help = near_miss(key, known())
            .map_or(format!("it has {}", listed(known())), |it| format!("did you mean {}?", quoted(it)));
        let (key, field, others) = (quoted(key), quoted(&field.name()), likewise(unknown.len()));
        warnings.push(format!(
            "label {number} is left out{others}: it names the key {key}, which the field {field} never has; {help}"
        ));
    }
    if let Some((number, label)) = outside.first() {
        let (data, others) = (Label::new(first_us, last_us, None), likewise(outside.len()));
        warnings
            .push(format!("label {number} is left out{others}: it is {label}, outside the data, which runs {data}"));
    }
    if kept.is_empty() {
        let why = if labels.is_empty() { "the labels list none".into() } else { warnings.join("; ") };
        return Err(Error::Labels(format!("there is no incident to go by: {why}")));
    }

    kept.sort_by(|(_, a), (_, b)| (&a.key, a.start_us).cmp(&(&b.key, b.start_us)));
    let mut overlaps = Vec::new();
    kept.dedup_by(|(number, next), (earlier, merged)| {
        let overlapping = next.key == merged.key && next.start_us <= merged.end_us;
        if overlapping {
            overlaps.push((*earlier.min(number), *earlier.max(number), next.start_us));
            merged.end_us = merged.end_us.max(next.end_us);
        }
        overlapping
    });
    if let Some((a, b, at_us)) = overlaps.iter().min() {
        let (at, others) = (Value::Time(*at_us), likewise(overlaps.len()));
        warnings.push(format!("labels {a} and {b} overlap at {at}, and count as one incident{others}"));
    }
    kept.sort_by_key(|(_, label)| label.start_us);
    Ok(kept.into_iter().map(|(_, label)| label).collect())
}

/// People write a label's end as its last bad reading or as the first good one, so an event just then is left open.
fn marks_of(incidents: &[Label], events: &Batch, keys: &Keys) -> Vec<Option<bool>> {
    // The newest incident of each key, and in the last place that of all keys.
    let mut newest: Vec<Option<&Label>> = vec![None; keys.names.len() + 1];
    let mut to_come = incidents.iter().peekable();
    let mark = |(&time_us, &key): (&i64, &u32)| {
        while let Some(label) = to_come.next_if(|label| label.start_us <= time_us) {
            newest[keys.id(label.key.as_deref()).unwrap_or(keys.names.len())] = Some(label);
        }
        let labels = || [newest[key as usize], newest[keys.names.len()]].into_iter().flatten();
        let is_inside = labels().any(|label| time_us < label.end_us || time_us == label.start_us);
        (is_inside || labels().all(|label| time_us != label.end_us)).then_some(is_inside)
    };
    events.times().iter().zip(&keys.of_event).map(mark).collect()
}

fn read_marks(column: &Field, events: &Batch) -> Result<Vec<Option<bool>>, Error> {
    const NORMAL: [&str; 9] = ["no", "n", "false", "f", "off", "ok", "normal", "none", "good"];
    let mark = |value: Value| match (&value, value.as_f64()) {
        (Value::Null, _) => None,
        (Value::Bool(is_set), _) => Some(*is_set),
        (_, Some(number)) => Some(number != 0.0),
        _ => Some(!NORMAL.contains(&value.to_string().trim().to_lowercase().as_str())),
    };
    let mut marks: Vec<Option<bool>> = column.values(events).map(mark).collect();
    // A column that says "normal" somewhere says nothing where it is empty. One that never does means just that.
    if !marks.contains(&Some(false)) {
        marks.iter_mut().for_each(|mark| *mark = mark.or(Some(false)));
    }
    let name = quoted(&column.name());
    match (marks.contains(&Some(true)), marks.contains(&Some(false))) {
        (true, true) => Ok(marks),
        (false, _) => Err(Error::Labels(format!("there is no incident to go by: {name} is never true or 1"))),
        (true, false) => Err(Error::Labels(format!(
            "{name} marks every event as an incident; a normal one has 0, an empty cell or one of {}",
            listed(NORMAL)
        ))),
    }
}

/// Each run of marked events of one key, from its first to its last.
fn runs_of(marks: &[Option<bool>], events: &Batch, keys: &Keys) -> Vec<Label> {
    let (mut runs, mut open) = (Vec::<Label>::new(), vec![None; keys.names.len()]);
    for ((mark, &time_us), &key) in marks.iter().zip(events.times()).zip(&keys.of_event) {
        let open: &mut Option<usize> = &mut open[key as usize];
        match (mark, *open) {
            (Some(true), Some(run)) => runs[run].end_us = time_us,
            (Some(true), None) => {
                *open = Some(runs.len());
                runs.push(Label::new(time_us, time_us, keys.field.as_ref().map(|_| keys.names[key as usize].clone())));
            }
            (Some(false), _) => *open = None,
            (None, _) => {}
        }
    }
    runs
}
