//! The files of the console's page, and of the playground that it leads to. They are the same for every run, so anyone
//! may have them. All that the page shows comes through the API.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use bytes::Bytes;
use eddyline_connectors::http::site::{Site, content_type};
use eddyline_connectors::http::{self, HeaderMap, Method, Response};
use xxhash_rust::xxh3::xxh3_64;

use super::api::{Refusal, TEXT};

const CONSOLE: &str = "/console.html";

pub const HOW_TO_GET: &str = "the console's page is not installed: set EDDYLINE_SITE to the `site` folder of a \
                              release archive, or to `dist` after `scripts/site` in a clone";

/// The console runs only its own scripts, and talks only to this server. Leptos places marks with `style` attributes.
const CONSOLE_POLICY: &str = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; \
                              style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'; \
                              frame-ancestors 'none'";
/// The playground starts from an inline script, and subscribes to brokers.
const PLAYGROUND_POLICY: &str = "frame-ancestors 'none'";

/// Whether a request is for a file. At `/` a browser gets the page, and other clients get the list of the API's routes.
pub fn is_for_page(method: &Method, path: &str, headers: &HeaderMap) -> bool {
    let takes_html = headers.get("accept").and_then(|it| it.to_str().ok()).is_some_and(|it| it.contains("text/html"));
    method == Method::GET && !path.starts_with("/api") && (path != "/" || takes_html)
}

pub struct Page {
    site: Option<Site>,
    /// All clients share one copy of a file, however many ask for it and however slowly they read.
    loaded: Mutex<HashMap<PathBuf, Loaded>>,
}

#[derive(Clone)]
struct Loaded {
    modified: SystemTime,
    tag: String,
    content: Bytes,
}

impl Page {
    pub fn new(site: Option<Site>) -> Page {
        Page { site: site.filter(|site| site.file(CONSOLE).is_some()), loaded: Mutex::default() }
    }

    pub fn is_installed(&self) -> bool {
        self.site.is_some()
    }

    /// It reads from the disk, so it blocks.
    pub fn answer(&self, request: &http::Request) -> Result<Response, Refusal> {
        let path = Some(request.uri().path()).filter(|path| *path != "/").unwrap_or(CONSOLE);
        if !self.is_installed() && path == CONSOLE {
            return Ok(http::reply(200, TEXT, format!("Eddyline is running, but {HOW_TO_GET}.\n")));
        }
        let file = self.site.as_ref().and_then(|site| site.file(path));
        let file = file.ok_or_else(|| Refusal::new(404, "there is no such path; / lists them"))?;
        let Loaded { tag, content, .. } =
            self.load(&file).map_err(|error| Refusal::new(500, format!("cannot read it: {error}")))?;
        let mut response = match request.headers().get("if-none-match").is_some_and(|known| *known == tag) {
            true => http::reply(304, content_type(&file), ""),
            false => http::reply(200, content_type(&file), content),
        };
        let policy = if path == CONSOLE { CONSOLE_POLICY } else { PLAYGROUND_POLICY };
        // A browser asks each time whether its copy is current, so that two releases' files are never mixed.
        for (name, value) in [("cache-control", "no-cache"), ("etag", &tag), ("content-security-policy", policy)] {
            response.headers_mut().insert(name, value.parse().expect("the value is ASCII"));
        }
        Ok(response)
    }

    fn load(&self, file: &Path) -> io::Result<Loaded> {
        let modified = fs::metadata(file)?.modified()?;
        let mut all = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(loaded) = all.get(file).filter(|loaded| loaded.modified == modified) {
            return Ok(loaded.clone());
        }
        let content = Bytes::from(fs::read(file)?);
        let loaded = Loaded { modified, tag: format!("\"{:016x}\"", xxh3_64(&content)), content };
        all.insert(file.into(), loaded.clone());
        Ok(loaded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_of_the_api_counts_as_a_file() {
        let html = HeaderMap::from_iter([("accept".parse().unwrap(), "text/html,*/*".parse().unwrap())]);
        assert!(is_for_page(&Method::GET, "/", &html) && is_for_page(&Method::GET, "/a.js", &HeaderMap::new()));
        assert!(!is_for_page(&Method::GET, "/", &HeaderMap::new()));
        assert!(!is_for_page(&Method::GET, "/api/alerts", &html) && !is_for_page(&Method::POST, "/a.js", &html));
    }
}
