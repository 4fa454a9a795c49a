//! What the page knows. Data flows one way: a control edits the session, the worker answers, and the views draw.

mod address;
pub mod kept;
mod live;
mod outbox;
mod playback;
mod preferences;
mod session;
mod worker;

pub use address::Address;
use leptos::prelude::*;
pub use live::Connection;
pub use playback::{Asked, Playback, View};
pub use preferences::{Theme, reduced_motion};
pub use session::Session;
pub use worker::{Build, Unanswered, Worker};

/// The page's state, which every component can reach.
#[derive(Clone, Copy)]
pub struct State {
    pub session: Session,
    pub playback: Playback,
    pub theme: Theme,
    /// Whether the user has touched the page. Until then, nothing more is fetched.
    pub attended: Memo<bool>,
}

impl State {
    pub fn provide() -> State {
        let session = Session::new();
        let playback = Playback::new(session);
        let state = State { session, playback, theme: Theme::new(), attended: attended() };
        provide_context(state);
        state
    }

    pub fn get() -> State {
        expect_context()
    }
}

fn attended() -> Memo<bool> {
    let attended = RwSignal::new(false);
    for name in ["pointermove", "pointerdown", "keydown", "wheel", "change"] {
        window_event_listener_untyped(name, move |_| attended.set(true));
    }
    Memo::new(move |_| attended.get())
}
