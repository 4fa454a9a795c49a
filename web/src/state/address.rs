//! Keeps the experiment in the address, and follows the address when the user goes back or forward.

use eddyline_messages::{GetLink, Link};
use gloo_timers::callback::Timeout;
use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::JsValue;

use super::kept::{self, Kept};
use super::{Playback, Session, View};

/// Browsers refuse more than a few changes of address a second.
const SETTLE_MS: u32 = 300;
/// An experiment that is too large for a link has this in its address, and then its id in the browser's storage.
pub const KEPT: &str = "#kept-";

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
    /// `None` from an edit until its link has been made.
    pub link: RwSignal<Option<Link>>,
    /// `None` while the page catches up with the address.
    entry: StoredValue<Option<Entry>>,
    /// The experiment as it arrived.
    unedited: StoredValue<String>,
    /// Whether the address holds a link that could not be opened.
    refused: StoredValue<bool>,
    pub kept: Kept,
    /// The arrival and the link of the version that was saved last.
    saved: StoredValue<(u32, Link)>,
}

impl Address {
    pub fn get() -> Address {
        expect_context()
    }

    /// Opens what the address holds.
    pub fn provide(session: Session, playback: Playback) {
        let (entry, unedited) = (StoredValue::new(None), StoredValue::new(String::new()));
        let address = Address {
            session,
            playback,
            link: RwSignal::default(),
            entry,
            unedited,
            refused: StoredValue::new(false),
            kept: Kept::new(),
            saved: StoredValue::default(),
        };
        address.follow();
        window_event_listener(ev::popstate, move |_| address.follow());
        Effect::new(move || {
            session.arrivals.track();
            unedited.set_value(session.opened.read_untracked().document.clone());
        });
        Effect::watch(move || session.opened.track(), move |_, _, _| address.link.set(None), false);
        Effect::new(move |_| {
            session.opened.track();
            playback.place();
            Timeout::new(SETTLE_MS, move || address.refresh())
        });
        provide_context(address);
    }

    fn follow(self) {
        self.entry.set_value(None);
        let fragment = window().location().hash().unwrap_or_default();
        // Prose puts a full stop after a link, and the browser escapes a line break.
        let fragment = js_sys::decode_uri_component(&fragment).map_or(fragment, String::from);
        let fragment = fragment.trim_end_matches(|c: char| c.is_whitespace() || ".,;!?)]>".contains(c));
        match fragment.strip_prefix(KEPT) {
            Some(id) => self.open_kept(id),
            // A link keeps its `#`; an example's name, as in `#burst`, does not.
            None => self.session.open(if fragment.contains('.') { fragment } else { fragment.trim_start_matches('#') }),
        }
    }

    pub fn open_kept(self, id: &str) {
        let session = self.session;
        kept::text(id, move |text| {
            let shown = session.opened.read_untracked().document.clone();
            session.open(text.as_ref().unwrap_or(&shown));
            if text.is_none() {
                let why = "That experiment was too large for a link, and this browser does not have it. Open its file.";
                session.tell(Some(why.into()));
            }
        });
    }

    /// Writes the experiment, the view and the moment to the address.
    pub fn refresh(self) {
        let Address { session, playback, .. } = self;
        let arrival = session.arrivals.get_untracked();
        let opened = session.opened.get_untracked();
        session.ask(GetLink { place: untrack(|| playback.place()) }, move |link| {
            // If something else has been opened meanwhile, this link belongs to that, and a later refresh writes it.
            let current = std::sync::Arc::ptr_eq(&opened, &session.opened.get_untracked());
            let Some(link) = link.filter(|_| current && arrival > 0 && !session.is_behind()) else { return };
            let edited = *self.unedited.read_value() != opened.document;
            let added = self.write(Entry { arrival, view: playback.view.get_untracked(), edited }, &link);
            let (saved_arrival, saved) = self.saved.get_value();
            let changed = saved.id != link.id || (link.fragment.is_none() && saved.text != link.text);
            if changed && opened.example.is_none() && opened.missing.is_empty() {
                // The earlier version stays if an entry of the history has no other way to it.
                let replaces = saved_arrival == arrival && (saved.fragment.is_some() || !added);
                self.kept.save(session, &opened, &link, replaces.then_some(saved.id));
                self.saved.set_value((arrival, link.clone()));
            }
            self.link.set(Some(link));
        });
    }

    /// Returns whether it added an entry to the browser's history.
    fn write(self, entry: Entry, link: &Link) -> bool {
        let previous = self.entry.get_value();
        self.entry.set_value(Some(entry));
        let has_notice = self.session.notice.read_untracked().is_some();
        // An edit can come before the page has caught up with the address, and must not take that entry's place.
        let add = previous.map_or(entry.edited && !has_notice, |previous| previous != entry);
        // A link that was refused stays in the address until the user does something, so that it can be mended or passed
        // on. Adding an entry for what is on show instead would keep Back from ever getting past it.
        let refused = match previous {
            None => has_notice,
            Some(_) => self.refused.get_value() && !add,
        };
        self.refused.set_value(refused);
        let fragment = link.fragment.clone().unwrap_or_else(|| format!("{KEPT}{}", link.id));
        if let (Ok(history), false) = (window().history(), refused) {
            _ = match add {
                true => history.push_state_with_url(&JsValue::NULL, "", Some(&fragment)),
                false => history.replace_state_with_url(&JsValue::NULL, "", Some(&fragment)),
            };
        }
        add
    }

    /// The whole link.
    pub fn url(self) -> Option<String> {
        let here = window().location().href().unwrap_or_default();
        Some(format!("{}{}", here.split('#').next()?, self.link.read().as_ref()?.fragment.as_ref()?))
    }
}
