//! Where the static files of the playground and the console are installed.

use std::path::{Path, PathBuf};
use std::{env, fs};

use eddyline_connectors::http::site::{INDEX, Site};

use crate::failure::Failure;

const FOLDER_VARIABLE: &str = "EDDYLINE_SITE";
const HOW_TO_BUILD: &str = "run `scripts/site` in a clone of Eddyline's repository, which builds it into `dist`";

pub fn open(folder: &Path) -> Result<Site, Failure> {
    let name = folder.display();
    let site = Site::new(folder).map_err(|error| Failure::io(format!("cannot serve {name}"), error))?;
    if !folder.is_dir() {
        return Err(Failure::usage(format!("{name} is a file; name the folder that holds the playground")));
    }
    let index = fs::read(folder.join(INDEX));
    let index = index.map_err(|error| Failure::io(format!("cannot read the {INDEX} of {name}"), error))?;
    if String::from_utf8_lossy(&index).contains("<link data-trunk") {
        return Err(Failure::data(format!("{name} holds the playground's source; {HOW_TO_BUILD}")));
    }
    Ok(site)
}

/// The site that the variable names. Otherwise the one beside the program, as in the archive, or under `share` beside
/// its `bin`.
pub fn installed() -> Result<Site, Failure> {
    if let Some(folder) = env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()) {
        return open(folder.as_ref()).map_err(|failure| failure.context(FOLDER_VARIABLE));
    }
    let [beside, shared] = places("site")?;
    match [&beside, &shared].into_iter().find(|folder| folder.join(INDEX).exists()) {
        Some(folder) => open(folder),
        None => Err(Failure::data(format!(
            "the playground is not installed; `cargo install` installs only the command.\n\
             Take the `site` folder of a release archive, or {HOW_TO_BUILD}.\n\
             Then name that folder, as in `eddyline serve dist`, or copy it to either of\n  {}\n  {}",
            shared.display(),
            beside.display(),
        ))),
    }
}

/// Where something that comes with the program may be: beside it, or under `share` beside its `bin`.
pub fn places(name: &str) -> Result<[PathBuf; 2], Failure> {
    let program = env::current_exe().and_then(fs::canonicalize);
    let program = program.map_err(|error| Failure::io("cannot tell where eddyline is installed", error))?;
    let bin = program.parent().unwrap_or(&program);
    Ok([bin.join(name), bin.parent().unwrap_or(bin).join("share/eddyline").join(name)])
}
