//! Starts the playground.

fn main() {
    eddyline_web::mount(eddyline_web::App);
}
