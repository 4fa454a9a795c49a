//! The description of the machine and the software that goes into a result. It names no host, user or path.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs, thread};

use eddyline_host::WASM;
use eddyline_types::Value;
use indicatif::HumanBytes;

/// Leaves out the facts that the operating system does not report.
pub fn describe() -> BTreeMap<String, String> {
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let now = SystemTime::UNIX_EPOCH.elapsed().ok();
    let facts = [
        ("rustc", Some(eddyline_host::RUSTC.trim_start_matches("rustc ").into())),
        ("wasmtime", Some(eddyline_host::WASMTIME.into())),
        ("build", Some(if cfg!(debug_assertions) { "debug" } else { "release" }.into())),
        ("guest", Some(fingerprint(WASM))),
        ("os", Some(format!("{} {kernel}", env::consts::OS).trim().into())),
        ("arch", Some(env::consts::ARCH.into())),
        ("cpu", field("/proc/cpuinfo", "model name").or_else(|| sysctl("machdep.cpu.brand_string"))),
        ("cores", Some(cores().to_string())),
        ("memory", memory_bytes().map(|bytes| HumanBytes(bytes).to_string())),
        ("load", load().map(|load| load.to_string())),
        ("date", now.map(|now| Value::Time(now.as_secs() as i64 * 1_000_000).to_string())),
    ];
    facts.into_iter().filter_map(|(name, fact)| Some((name.into(), fact?))).collect()
}

/// Eight hex digits, the same for the same value throughout one build.
pub fn fingerprint(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:08x}", hasher.finish() as u32)
}

pub fn warn_if_busy() {
    let cores = cores();
    if let Some(load) = load().filter(|&load| load > cores as f64 - 0.5) {
        log::warn!("the machine is busy (a load of {load} on {cores} cores), so times may be noisy");
    }
}

fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// The load average over the last minute.
fn load() -> Option<f64> {
    fs::read_to_string("/proc/loadavg").ok()?.split(' ').next()?.parse().ok()
}

fn memory_bytes() -> Option<u64> {
    let kibibytes =
        field("/proc/meminfo", "MemTotal").and_then(|total| total.trim_end_matches(" kB").parse::<u64>().ok());
    kibibytes.map(|kibibytes| kibibytes << 10).or_else(|| sysctl("hw.memsize")?.parse().ok())
}

fn field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim().to_owned()))
}

fn sysctl(name: &str) -> Option<String> {
    let output =
        cfg!(target_os = "macos").then(|| Command::new("/usr/sbin/sysctl").args(["-n", name]).output())?.ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
