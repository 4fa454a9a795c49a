//! The worker that plays the first race until the user acts. It is built for size, and the linker leaves out all that
//! it never calls: files, links, explanations and timing.

fn main() {
    eddyline_worker::listen(eddyline_worker::serve_opening);
}
