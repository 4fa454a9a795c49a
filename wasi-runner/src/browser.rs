//! Opens a page in the user's browser.

use std::thread;

pub fn open(url: String) {
    note!("Opening it in your browser.");
    // A text browser returns only when it is closed, and needs the server meanwhile.
    thread::spawn(move || {
        if webbrowser::open(&url).is_err() {
            note!("warning: no browser could be started; open {url} yourself");
        }
    });
}
