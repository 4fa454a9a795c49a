//! A folder of static files: which of them a request's path names, and its type.

use std::io;
use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;

pub const INDEX: &str = "index.html";

#[derive(Clone, Debug)]
pub struct Site {
    /// Has no links in it, so that it is a prefix of every file inside.
    root: PathBuf,
}

impl Site {
    pub fn new(folder: &Path) -> io::Result<Site> {
        Ok(Site { root: folder.canonicalize()? })
    }

    /// The file for a path such as `/a%20b.js?v=2`. Nothing hidden is given, nor anything outside, even through a link.
    pub fn file(&self, target: &str) -> Option<PathBuf> {
        let path = target.split(['?', '#']).next()?.strip_prefix('/')?;
        let path = percent_decode_str(path).decode_utf8().ok()?;
        let is_plain = |part| matches!(part, Component::Normal(name) if !name.as_encoded_bytes().starts_with(b"."));
        if !Path::new(&*path).components().all(is_plain) {
            return None;
        }
        let mut file = self.root.join(&*path);
        if path.is_empty() || path.ends_with('/') {
            file.push(INDEX);
        }
        file.canonicalize().is_ok_and(|real| real.starts_with(&self.root) && real.is_file()).then_some(file)
    }
}

/// Browsers refuse modules, style sheets and streamed WebAssembly of any other type than their own.
pub fn content_type(file: &Path) -> &'static str {
    match file.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("html") => "text/html; charset=utf-8",
        Some("js" | "mjs") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("txt" | "md" | "toml" | "csv") => "text/plain; charset=utf-8",
        Some("wasm") => "application/wasm",
        Some("json" | "map") => "application/json",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        _ => "application/octet-stream",
    }
}
