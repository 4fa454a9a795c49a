//! The view on show, which the address holds after its `#`, so that Back, a reload and a link all work.

use leptos::ev;
use leptos::prelude::*;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum View {
    #[default]
    Alerts,
    Rows,
    Why,
    Silences,
    Health,
    /// Passes a key's history on to the playground.
    Tune,
}

impl View {
    pub const TABS: [View; 5] = [View::Alerts, View::Rows, View::Why, View::Silences, View::Health];

    pub fn label(self) -> &'static str {
        ["Alerts", "Rows", "Why", "Silences", "Health", "Tune"][self as usize]
    }
}

/// The parameters of `/api/replay`. An empty one is not given.
#[derive(Clone, Default, PartialEq)]
pub struct Question {
    pub stream: String,
    pub key: String,
    pub row: String,
    pub at: String,
}

impl Question {
    /// About the present.
    pub fn new(stream: &str, key: &str) -> Question {
        Question { stream: stream.into(), key: key.into(), ..Question::default() }
    }

    pub fn parameters(&self) -> [(&str, &str); 4] {
        [("stream", &self.stream), ("key", &self.key), ("row", &self.row), ("at", &self.at)]
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Route {
    pub view: View,
    pub question: Question,
}

impl Route {
    /// It follows the address.
    pub fn current() -> Memo<Route> {
        let changed = Trigger::new();
        window_event_listener(ev::hashchange, move |_| changed.notify());
        Memo::new(move |_| {
            changed.track();
            Route::parse(window().location().hash().unwrap_or_default().trim_start_matches('#'))
        })
    }

    fn parse(fragment: &str) -> Route {
        let (name, query) = fragment.split_once('?').unwrap_or((fragment, ""));
        let view = View::TABS.into_iter().chain([View::Tune]).find(|view| view.label().eq_ignore_ascii_case(name));
        let value = |name: &str| {
            let text = query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default();
            js_sys::decode_uri_component(text).map_or_else(|_| text.into(), String::from)
        };
        let question = Question { stream: value("stream"), key: value("key"), row: value("row"), at: value("at") };
        Route { view: view.unwrap_or_default(), question }
    }

    pub fn fragment(&self) -> String {
        let mut fragment = format!("#{}", self.view.label().to_ascii_lowercase());
        let given = self.question.parameters().into_iter().filter(|(_, value)| !value.is_empty());
        for (place, (name, value)) in given.enumerate() {
            let value = String::from(js_sys::encode_uri_component(value));
            fragment.extend([if place == 0 { "?" } else { "&" }, name, "=", &value]);
        }
        fragment
    }

    pub fn go(&self) {
        _ = window().location().set_hash(&self.fragment());
    }
}
