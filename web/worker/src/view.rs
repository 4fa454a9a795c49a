//! What the page keeps in an experiment's `view` table: the place and the broker. `data_files.rs` has the rest.
//!
//! Links and files hold these keys, so none may be renamed or change its meaning. Others are kept, and ignored.

use eddyline_core::Value;
use eddyline_lab::experiment::{Experiment, Setting, Settings};
use eddyline_messages::{Broker, Place};
use eddyline_types::names;

const PLACE_KEYS: [&str; 6] = ["view", "moment", "playing", "from", "to", "column"];

/// The identities of events that have been rearranged. Only the page's own document has it.
pub const EVENT_KEYS: &str = "event-keys";
/// Set where data that came from files is not in the experiment.
pub const LEFT_OUT: &str = "left-out";

/// The streams that the lanes and the lists of rows leave out, one to a line.
const HIDDEN: &str = "hidden";

const URL: &str = "broker";
/// The prefix of the key for a stream's topic filter. The stream's name follows it.
const TOPIC: &str = "topic.";
const RETAINED: &str = "retained";
const STAMP_ALL: &str = "stamp-all";

/// Times are stored as seconds, which an example's author can write by hand.
pub fn take_place(view: &mut Settings) -> Place {
    let [name, moment, playing, from, to, column] = PLACE_KEYS.map(|key| view.remove(key).map(|setting| setting.0));
    let micros = |value: Option<Value>| Some((value?.as_f64()? * 1e6).round()).filter(|us| us.abs() < 1e18);
    Place {
        view: name.map(|name| name.to_string()),
        moment_us: micros(moment),
        playing: playing.is_some_and(|playing| playing.as_bool() == Some(true)),
        zoom_us: micros(from).zip(micros(to)).filter(|(from, to)| from < to),
        column: column.map(|column| column.to_string()),
    }
}

pub fn at(mut experiment: Experiment, place: &Place) -> Experiment {
    let (from, to) = place.zoom_us.unzip();
    let seconds = |us: Option<f64>| us.map(|us| Setting::from(us / 1e6));
    let text = |text: &Option<String>| text.as_deref().filter(|text| text.len() < 1000).map(Setting::from);
    let values = [
        text(&place.view),
        seconds(place.moment_us),
        place.playing.then(|| true.into()),
        seconds(from),
        seconds(to),
        text(&place.column),
    ];
    experiment.view.extend(PLACE_KEYS.into_iter().zip(values).filter_map(|(key, value)| Some((key.into(), value?))));
    experiment
}

pub fn hides(view: &Settings, stream: &str) -> bool {
    view.get(HIDDEN).and_then(|it| it.0.as_str()).is_some_and(|all| all.lines().any(|it| names::same(it, stream)))
}

pub fn store_broker(broker: &Broker, view: &mut Settings) {
    view.insert(URL.into(), broker.url.as_str().into());
    view.extend(broker.topics.iter().map(|(stream, filter)| (format!("{TOPIC}{stream}"), filter.as_str().into())));
    let flags = [(RETAINED, broker.retained), (STAMP_ALL, broker.stamp_all)];
    view.extend(flags.into_iter().filter(|(_, set)| *set).map(|(key, _)| (key.into(), true.into())));
}

pub fn broker(view: &Settings) -> Option<Broker> {
    let topics = view.iter().filter_map(|(key, filter)| Some((key.strip_prefix(TOPIC)?.into(), filter.to_string())));
    Some(Broker {
        url: view.get(URL)?.to_string(),
        topics: topics.collect(),
        retained: view.contains_key(RETAINED),
        stamp_all: view.contains_key(STAMP_ALL),
    })
}
