//! Arrivals and corrections in words, and as marks on the timeline.

use eddyline_core::Correction;
use eddyline_messages::{
    CHANGED, Cell, Deliveries, LATE, Mark, NOT_SENT, RowNote, WITHDRAWN, correction_detail, in_words,
};
use eddyline_types::names;

use super::delayed::{delay_us, has_delays};
use super::sent::{Sent, content};
use crate::listing::cell;
use crate::run::Run;
use crate::timeline::{event_mark, row_mark};

/// A lane shows only the latest corrections in its range.
const MOST_CORRECTIONS: usize = 100;

fn word(correction: Correction) -> &'static str {
    match correction {
        Correction::Replaces(_) => CHANGED,
        Correction::Withdraws(_) => WITHDRAWN,
        _ => LATE,
    }
}

/// A row's fields without its stream and time.
fn values(run: &Run, sent: &Sent, position: u32) -> Vec<Cell> {
    let fields = sent.rows.printed(position as usize).into_iter().skip(2);
    fields.map(|(name, value)| (name.to_string(), (!value.is_null()).then(|| cell(run, &value)))).collect()
}

fn detail(run: &Run, sent: &Sent, position: u32) -> String {
    let new = if sent.is_withdrawal(position) { Vec::new() } else { values(run, sent, position) };
    correction_detail(sent.corrected(position).map(|earlier| values(run, sent, earlier)), &new)
}

/// What the list says of a sent row at a moment.
pub fn row_note(run: &Run, sent: &Sent, position: u32, moment_us: i64) -> RowNote {
    let delivery = &sent.deliveries[position as usize];
    let by = delivery.corrected_by.map(|by| &sent.deliveries[by as usize]).filter(|by| by.sent_us <= moment_us);
    let own = delivery.correction.map(|correction| (word(correction), detail(run, sent, position)));
    RowNote::new(own, by.and_then(|by| by.correction).map(word))
}

/// How a row of the sorted events reached receivers, unless that was on time.
pub fn tag(run: &Run, stream: &str, position: u32) -> Option<&'static str> {
    let live = run.live.as_ref().filter(|live| live.is_done() && !run.is_intermediate(stream))?;
    match live.sent().find(&run.rows, position) {
        Some(found) => live.sent().deliveries[found as usize].correction.map(word),
        None => Some(NOT_SENT),
    }
}

/// The mark of the row of the sorted events that says what a sent row does.
pub fn sorted_mark(run: &Run, sent: &Sent, position: u32) -> Option<(String, Mark)> {
    let row = Some(&sent.rows.all[position as usize]).filter(|_| !sent.is_withdrawal(position))?;
    let stream = run.rows.stream(&sent.rows.streams[row.stream].name)?;
    let time_us = |other: u32| run.rows.all[other as usize].time_us;
    let first = stream.positions.partition_point(|&other| time_us(other) < row.time_us);
    let mut at_its_time = stream.positions[first..].iter().take_while(|&&other| time_us(other) == row.time_us);
    let wanted = content(&sent.rows, position as usize);
    let found = at_its_time.find(|&&other| content(&run.rows, other as usize) == wanted)?;
    Some((stream.name.to_string(), row_mark(run, &stream.name, *found)))
}

/// When each of an example's events arrived, in the order of their own times.
pub fn arrivals(run: &Run, positions: &[u32]) -> Option<Deliveries> {
    let mark = |&position: &u32| {
        let (event, delay_us) = (event_mark(run, position), delay_us(&run.events.owned_fields(position)));
        Mark { start_us: Some(event.time_us), time_us: event.time_us + delay_us as f64, ..event }
    };
    (run.live.is_some() && has_delays(run))
        .then(|| Deliveries { count: positions.len() as f64, marks: positions.iter().map(mark).collect() })
}

/// The corrections of a stream that went out in a range, or whose rows are in it.
pub fn corrections(run: &Run, stream: &str, (from_us, to_us): (f64, f64)) -> Option<Deliveries> {
    let sent = run.sent().filter(|_| !run.is_intermediate(stream))?;
    let index = sent.rows.streams.iter().position(|known| names::same(&known.name, stream));
    let of_stream = || sent.corrections.iter().filter(|&&it| Some(sent.rows.all[it as usize].stream) == index);
    // An example keeps its lanes while arrivals are dragged, so that nothing moves under the pointer.
    if of_stream().next().is_none() && !has_delays(run) {
        return None;
    }
    let times = |it: u32| (sent.rows.all[it as usize].time_us as f64, sent.deliveries[it as usize].sent_us as f64);
    let within = || of_stream().filter(|&&it| times(it).0 <= to_us && times(it).1.max(times(it).0) >= from_us);
    let mark = |&position: &u32| {
        let ((row_us, sent_us), detail) = (times(position), detail(run, sent, position));
        let fields = match sent.is_withdrawal(position) {
            true => detail,
            false => format!("{detail}; is {}", in_words(&values(run, sent, position))),
        };
        let label = sent.deliveries[position as usize].correction.map(word).unwrap_or_default().into();
        Mark { id: position, time_us: sent_us.max(row_us), start_us: Some(row_us), label, fields, ..Mark::default() }
    };
    let mut marks: Vec<Mark> = within().rev().take(MOST_CORRECTIONS).map(mark).collect();
    marks.sort_by_key(|mark| (mark.start_us.map(|us| us as i64), mark.id));
    Some(Deliveries { count: within().count() as f64, marks })
}
