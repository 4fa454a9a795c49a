//! The whole worker, built for speed.

fn main() {
    eddyline_worker::listen(eddyline_worker::serve);
}
