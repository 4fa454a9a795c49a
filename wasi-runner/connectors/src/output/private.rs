//! Files and folders that hold users' events, and that other users of the machine may not read.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::path::Path;

/// Opens a file, which only its owner can use if it is new. One that exists is [hidden](hide).
pub fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    options.open(path).inspect(|_| hide(path))
}

/// Closes a file to others. It keeps what its group may do, since that is its owner's choice.
pub fn hide(path: &Path) {
    if path.is_file() && !path.starts_with("/dev/fd") && path.parent() != Some(Path::new("/dev")) {
        take_away(path, 0o007);
    }
}

/// Makes a folder that only its owner can enter. Its parents are made as any folder is.
pub fn create_folder(path: &Path) -> io::Result<()> {
    path.parent().iter().try_for_each(fs::create_dir_all)?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Leaves a file or a folder to its owner alone.
pub fn close_off(path: &Path) {
    take_away(path, 0o077);
}

/// Only the owner can do it, and some file systems have no modes, so a failure is no error.
#[cfg(unix)]
fn take_away(path: &Path, bits: u32) {
    use std::os::unix::fs::PermissionsExt;
    if let Some(mode) = fs::metadata(path).ok().map(|found| found.permissions().mode()).filter(|mode| mode & bits != 0)
    {
        let _ = fs::set_permissions(path, PermissionsExt::from_mode(mode & !bits));
    }
}

#[cfg(not(unix))]
fn take_away(_: &Path, _: u32) {}
