//! The full build of the worker, optimised for speed.

fn main() {
    eddyline_worker::listen(eddyline_worker::serve);
}
