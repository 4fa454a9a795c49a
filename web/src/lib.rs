//! The playground's page. It holds no engine: it asks a worker, and draws the answers.
//!
//! What is public is what the console, in `web/console`, is made of.

mod app;
mod files;
pub mod format;
mod glue;
mod parts;
mod rules;
mod state;
mod views;

pub use app::App;
use leptos::prelude::*;
pub use parts::{Icon, ThemeButton, prose, table, table_asking};
pub use state::kept::hand_over;
pub use state::{Asked, Build, State, Worker};
pub use views::TimelineView;

/// Puts a page in place of the note that it is loading.
pub fn mount<V: IntoView + 'static>(page: fn() -> V) {
    console_error_panic_hook::set_once();
    if let Some(loading) = document().get_element_by_id("loading") {
        loading.remove();
    }
    mount_to_body(page);
}
