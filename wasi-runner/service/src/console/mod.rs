//! `--console`: an HTTP API on the running service, and the page that uses it.
//!
//! ```text
//! client ─ the console's thread ─ one request at a time ─ the run's loop, between two rounds
//!                └─ recent rows ◄──────────────────────────────┘
//! ```
//!
//! The loop never waits for the console. It copies out what is asked for, and all else, from JSON to the replay behind
//! an explanation, is done on other threads. `api.rs` has the routes, and `docs/console.md` their meaning.

mod actions;
mod api;
mod history;
mod page;
mod recent;
mod requests;
mod views;

use std::fmt::Display;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread;

use eddyline_connectors::http::{self, Guard};
use eddyline_connectors::sink::Row;
use eddyline_driver::Action;
use eddyline_formats::RunIds;
use eddyline_types::Output;
use tokio::runtime::Builder;
use tokio::sync::mpsc;

use self::api::Api;
use self::page::Page;
use self::recent::{MOST_ROWS, Named, Recent};
use self::requests::RunHandle;
pub use self::requests::{Reply, Request};
use crate::config::Config;
use crate::error::Error;
use crate::rejects::Rejects;
use crate::sources::Wake;

pub const TOKEN_VARIABLE: &str = "EDDYLINE_CONSOLE_TOKEN";

/// The loop's end of the console.
pub struct Console {
    pub address: SocketAddr,
    has_page: bool,
    requests: mpsc::Receiver<Request>,
    recent: Arc<Recent>,
    /// The rows and the actions that are shown once their round is committed.
    rows: Vec<Named>,
    actions: Vec<(Action, Reply<Option<Action>>)>,
}

impl Console {
    pub fn listen(address: SocketAddr, config: &Config, rejects: Rejects, wake: Wake) -> Result<Console, Error> {
        let failed = |error: &dyn Display| Error::failed(format!("cannot serve the console on {address}: {error}"));
        let guard = Guard::new(address, TOKEN_VARIABLE)?.with_public(page::is_for_page);
        let runtime = Builder::new_current_thread().enable_all().build().map_err(|error| failed(&error))?;
        let bind = || {
            let (listener, _context) = (TcpListener::bind(address)?, runtime.enter());
            listener.set_nonblocking(true)?;
            Ok((listener.local_addr()?, tokio::net::TcpListener::from_std(listener)?))
        };
        let (address, listener) = bind().map_err(|error: std::io::Error| failed(&error))?;
        let ((sender, requests), recent) = (mpsc::channel(1), Arc::new(Recent::default()));
        let (run, page) = (RunHandle::new(sender.clone(), wake), Page::new(config.site.clone()));
        let has_page = page.is_installed();
        let api = Arc::new(Api::new(run, Arc::clone(&recent), rejects, page, config.data.read.clone()));
        let server = http::serve(listener, guard, move |request| Arc::clone(&api).answer(request));
        runtime.spawn(server);
        let thread = thread::Builder::new().name("console".into()).spawn(move || runtime.block_on(sender.closed()));
        thread.map_err(|error| failed(&error))?;
        Ok(Console { address, has_page, requests, recent, rows: Vec::new(), actions: Vec::new() })
    }

    pub fn announce(&self) {
        log::info!("console at http://{}/", self.address);
        if !self.has_page {
            log::info!("{}", page::HOW_TO_GET);
        }
    }

    pub fn request(&mut self) -> Option<Request> {
        self.requests.try_recv().ok()
    }

    /// Takes rows, the first of which is numbered `before + 1`.
    pub fn write(&mut self, output: &Output, before: u64, ids: &RunIds) {
        let kept = (before + 1..).zip(output.rows()).skip(output.len().saturating_sub(MOST_ROWS));
        self.rows.extend(kept.map(|(number, row)| Arc::new((row.stream().into(), Row::new(ids, number, row)))));
    }

    pub fn publish_rows(&mut self) {
        self.recent.add(&mut self.rows);
    }

    /// Takes an action that the source will put in its next round.
    pub fn await_commit(&mut self, action: Action, reply: Reply<Option<Action>>) {
        self.actions.push((action, reply));
    }

    pub fn confirm_actions(&mut self) {
        self.actions.drain(..).for_each(|(action, reply)| reply.send(Some(action)));
    }
}
