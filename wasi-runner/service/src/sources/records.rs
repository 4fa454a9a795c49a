//! The sources that a state has had. Each source of a new run takes up the one that it is most like, with its session at
//! the broker, so that a changed URL or stream loses no backlog.

use eddyline_connectors::brokers::Session;
use serde::{Deserialize, Serialize};

use super::topic::Topic;

/// It is never removed, since the spool names a source by its place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceRecord {
    /// Seeds the fingerprints of its messages.
    pub key: u64,
    pub stream: Option<String>,
    /// Its URL, without secrets.
    pub name: String,
    /// False if the command names it no more.
    pub active: bool,
    pub session: Session,
}

/// Gives the place of each topic's record, and warnings. `state` is the state's own number.
pub fn adopt(records: &mut Vec<SourceRecord>, topics: &[Topic], state: Option<u64>) -> (Vec<usize>, Vec<String>) {
    let lower = |stream: &Option<String>| stream.as_deref().unwrap_or_default().to_lowercase();
    let session = |topic: &Topic, salt: usize| {
        let seed = state.map(|id| format!("{id:016x}{}{}", lower(&topic.stream), "\0".repeat(salt)));
        Session::new(&topic.address, seed.as_deref())
    };
    let mut pairs = Vec::new();
    for (index, topic) in topics.iter().enumerate() {
        for (place, record) in records.iter().enumerate() {
            let similarity = session(topic, 0).similarity(&record.session);
            let rest = (lower(&topic.stream) == lower(&record.stream), record.active);
            pairs.extend(similarity.map(|similarity| (std::cmp::Reverse((similarity, rest)), index, place)));
        }
    }
    pairs.sort_unstable();
    let mut places = vec![None; topics.len()];
    for (_, index, place) in pairs {
        if places[index].is_none() && !places.contains(&Some(place)) {
            places[index] = Some(place);
        }
    }

    let mut warnings = Vec::new();
    for (place, record) in records.iter_mut().enumerate() {
        let was_active = std::mem::replace(&mut record.active, places.contains(&Some(place)));
        if let Some(remains) = record.session.leftover().filter(|_| was_active && !record.active) {
            warnings.push(format!(
                "{} is no longer a source, and {remains}, goes on filling at the broker; name it again, or remove it there",
                record.name
            ));
        }
    }
    let adopt = |(topic, place): (&Topic, Option<usize>)| {
        let (stream, name) = (topic.stream.clone(), topic.address.to_string());
        let Some(place) = place else {
            // A made-up name follows from the URL, which another source may have had first.
            let is_free = |session: &Session| !records.iter().any(|record| record.session.is_same(session));
            let free = (0..=records.len()).map(|salt| session(topic, salt)).find(is_free);
            let session = free.unwrap_or_else(|| session(topic, 0));
            records.push(SourceRecord { key: topic.key(), stream, name, active: true, session });
            return records.len() - 1;
        };
        let record = &mut records[place];
        if session(topic, 0).clears(&record.session) {
            warnings.push(format!("{name}: QoS 0 ends the session of that `client-id`, and what it had kept is lost"));
        }
        (record.stream, record.name, record.session) = (stream, name, session(topic, 0).resume(&record.session));
        place
    };
    let places = topics.iter().zip(places).map(adopt).collect();
    (places, warnings)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(records: &mut Vec<SourceRecord>, arguments: &str) -> (Vec<usize>, usize) {
        let topics: Vec<_> = arguments.split(' ').map(|argument| Topic::parse(argument).unwrap()).collect();
        let (places, warnings) = adopt(records, &topics, Some(7));
        records.iter_mut().for_each(|record| record.session.is_established = true);
        (places, warnings.len())
    }

    #[test]
    fn a_changed_source_takes_up_the_record_that_it_is_most_like() {
        let records = &mut Vec::new();
        assert_eq!(run(records, "mqtt://h/a door=mqtt://h/b amqp://h/q"), (vec![0, 1, 2], 0));
        assert_eq!(run(records, "amqp://h/q door=mqtt://h/c r=mqtt://alias/a"), (vec![2, 1, 0], 0));
        assert_eq!(run(records, "amqp://h/other r=mqtt://alias/a"), (vec![3, 0], 1));
        // The name that follows from the last URL is taken, by the source that began with that URL.
        assert_eq!(run(records, "r=mqtt://h/a door=mqtt://h/c door=mqtt://h/b"), (vec![0, 1, 4], 0));
        assert!(!records[4].session.is_same(&records[1].session));
    }
}
