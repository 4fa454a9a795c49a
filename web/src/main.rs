//! The playground's page. It holds no engine: it asks a worker, and draws the answers.

mod app;
mod files;
mod format;
mod glue;
mod parts;
mod rules;
mod state;
mod views;

use leptos::prelude::*;

fn main() {
    console_error_panic_hook::set_once();
    if let Some(loading) = document().get_element_by_id("loading") {
        loading.remove();
    }
    mount_to_body(app::App);
}
