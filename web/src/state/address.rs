//! Keeps the experiment in the address, and follows the address when the user goes back or forward.

use eddyline_messages::{GetLink, Link};
use gloo_timers::callback::Timeout;
use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::JsValue;

use super::{Playback, Session, View};

/// Browsers refuse more than a few changes of address a second.
const SETTLE_MS: u32 = 300;

/// What makes one entry of the browser's history. Changes within an entry replace it.
#[derive(Clone, Copy, PartialEq)]
struct Entry {
    arrival: u32,
    view: View,
    edited: bool,
}

#[derive(Clone, Copy)]
pub struct Address {
    session: Session,
    playback: Playback,
    pub link: RwSignal<Link>,
    /// `None` while the page catches up with the address.
    entry: StoredValue<Option<Entry>>,
    /// The experiment as it arrived.
    unedited: StoredValue<String>,
}

impl Address {
    pub fn new(session: Session, playback: Playback) -> Address {
        let (entry, unedited) = (StoredValue::new(None), StoredValue::new(String::new()));
        let address = Address { session, playback, link: RwSignal::default(), entry, unedited };
        address.follow();
        window_event_listener(ev::popstate, move |_| address.follow());
        Effect::new(move || {
            session.arrivals.track();
            unedited.set_value(session.opened.read_untracked().document.clone());
        });
        Effect::new(move |_| {
            session.opened.track();
            playback.place();
            Timeout::new(SETTLE_MS, move || address.refresh())
        });
        address
    }

    fn follow(self) {
        self.entry.set_value(None);
        let fragment = window().location().hash().unwrap_or_default();
        // A link keeps its `#`; an example's name, as in `#burst`, does not.
        self.session.open(if fragment.contains('.') { &fragment } else { fragment.trim_start_matches('#') });
    }

    /// Writes the experiment, the view and the moment to the address.
    pub fn refresh(self) {
        let Address { session, playback, .. } = self;
        let arrival = session.arrivals.get_untracked();
        let opened = session.opened.get_untracked();
        session.ask(GetLink { place: untrack(|| playback.place()) }, move |link| {
            // If something else has been opened meanwhile, this link belongs to that, and a later refresh writes it.
            let current = std::sync::Arc::ptr_eq(&opened, &session.opened.get_untracked());
            let Some(link) = link.filter(|_| current && arrival > 0) else { return };
            let edited = *self.unedited.read_value() != opened.document;
            let entry = Entry { arrival, view: playback.view.get_untracked(), edited };
            let previous = self.entry.get_value();
            // A link that was refused stays in the browser's history, so that the user can fix it or pass it on.
            let refused = previous.is_none() && session.notice.read_untracked().is_some();
            if let (Ok(history), Some(fragment)) = (window().history(), link.fragment.as_deref()) {
                self.entry.set_value(Some(entry));
                _ = match refused || previous.is_some_and(|previous| previous != entry) {
                    true => history.push_state_with_url(&JsValue::NULL, "", Some(fragment)),
                    false => history.replace_state_with_url(&JsValue::NULL, "", Some(fragment)),
                };
            }
            self.link.set(link);
        });
    }

    /// The whole link.
    pub fn url(self) -> Option<String> {
        let here = window().location().href().unwrap_or_default();
        Some(format!("{}{}", here.split('#').next()?, self.link.read().fragment.as_ref()?))
    }
}
