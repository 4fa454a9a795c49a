//! The small build of the worker, which plays the first race until the user interacts with the page. It is optimised
//! for size, and the linker drops what it never calls: the readers of files and links, the zone database, explanations
//! and sweeps. The feature `opener` also leaves out the operators and aggregates that the first race does not use.

fn main() {
    eddyline_worker::listen(eddyline_worker::serve_opening);
}
