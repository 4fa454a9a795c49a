//! Where wasmtime keeps the compiled guest between runs.
//!
//! wasmtime keys each entry by the guest, its own version, its settings and the processor, writes it atomically and
//! evicts old ones. What is added here is the choice of a folder that only this user can write, since it holds code.

use std::path::{self, Path, PathBuf};
use std::{env, fs, io};

use wasmtime::{Cache, CacheConfig};

/// The cache, or `None` if there is no safe place for one. The guest is then compiled on every start.
pub fn open() -> Option<Cache> {
    let folder = path::absolute(root()?.join("guest")).ok()?;
    if !create_private(&folder).ok()? {
        log::warn!("others can write to {}, so the compiled guest is not cached there", folder.display());
        return None;
    }
    let mut config = CacheConfig::new();
    // Compressing a popular entry again would take seconds of a core from whichever benchmark is running.
    config.with_directory(folder).with_optimized_compression_usage_counter_threshold(u64::MAX);
    config.with_files_total_size_soft_limit(128 << 20);
    Cache::new(config).ok()
}

fn root() -> Option<PathBuf> {
    let chosen = env::var_os("EDDYLINE_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(directories_next::BaseDirs::new()?.cache_dir().join("eddyline")))
}

/// Creates the folder if it is missing, and tells whether it is this user's alone.
#[cfg(unix)]
fn create_private(folder: &Path) -> io::Result<bool> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let metadata = fs::metadata(folder)?;
    Ok(metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0)
}

#[cfg(not(unix))]
fn create_private(folder: &Path) -> io::Result<bool> {
    fs::create_dir_all(folder).map(|()| true)
}
