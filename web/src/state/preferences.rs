//! How the user likes the page: its theme, which is all that it keeps in local storage, and whether it may move.

use leptos::prelude::*;
use wasm_bindgen::prelude::*;

/// Holds `light` or `dark`. Any other value counts as no choice, so that a later release can add one.
const THEME_KEY: &str = "eddyline-theme";
const DARK: &str = "(prefers-color-scheme: dark)";

#[derive(Clone, Copy)]
pub struct Theme {
    pub dark: RwSignal<bool>,
}

impl Theme {
    /// The user's choice, or else the system's, which it then follows.
    pub(super) fn new() -> Theme {
        let is_dark = || chosen().map_or_else(|| prefers(DARK), |name| name == "dark");
        chosen().inspect(|name| apply(name));
        let dark = RwSignal::new(is_dark());
        if let Ok(Some(query)) = window().match_media(DARK) {
            let changed = Closure::<dyn Fn()>::new(move || dark.set(is_dark()));
            query.set_onchange(Some(changed.into_js_value().unchecked_ref()));
        }
        Theme { dark }
    }

    /// Switches between light and dark, and remembers the choice.
    pub fn switch(self) {
        self.dark.update(|dark| *dark = !*dark);
        let name = if self.dark.get_untracked() { "dark" } else { "light" };
        apply(name);
        if let Ok(Some(storage)) = window().local_storage() {
            _ = storage.set_item(THEME_KEY, name);
        }
    }
}

fn chosen() -> Option<String> {
    window().local_storage().ok()??.get_item(THEME_KEY).ok()?.filter(|name| name == "light" || name == "dark")
}

fn apply(name: &str) {
    if let Some(root) = document().document_element() {
        _ = root.set_attribute("data-theme", name);
    }
}

fn prefers(query: &str) -> bool {
    window().match_media(query).ok().flatten().is_some_and(|query| query.matches())
}

pub fn reduced_motion() -> bool {
    prefers("(prefers-reduced-motion: reduce)")
}
