//! The page of `eddyline run --console`: what a running service has firing, and why.
//!
//! `service.rs` asks the API again and again for what the view on show needs. An explanation is a replay of one key's
//! history in the playground's worker, drawn by the playground's timeline.

mod action_form;
mod alerts;
mod api;
mod app;
mod health;
mod pages;
mod route;
mod rows;
mod service;
mod silences;
mod why;

fn main() {
    eddyline_web::mount(app::App);
}
