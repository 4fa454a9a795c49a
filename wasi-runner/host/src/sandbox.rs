//! All that the guest can reach: three pipes, its arguments, a monotonic clock and a capped memory.
//!
//! It has no files, environment or network because none is given to it. The wall clock and entropy, which WASI
//! gives by default, are taken away here.

use std::fs::File;
use std::io::{PipeReader, PipeWriter};
#[cfg(unix)]
use std::os::fd::OwnedFd as Owned;
#[cfg(windows)]
use std::os::windows::io::OwnedHandle as Owned;
use std::time::Instant;

use wasmtime::{Caller, Engine, Extern, Linker, ResourceLimiter, Result, format_err};
use wasmtime_wasi::WasiCtx;
use wasmtime_wasi::cli::{InputFile, OutputFile};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;

/// What a metered guest starts with: more than it can ever burn.
pub const INITIAL_FUEL: u64 = i64::MAX as u64;

const WASI: &str = "wasi_snapshot_preview1";
const MONOTONIC: u32 = 1;
const SUCCESS: i32 = 0;
const NOT_SUPPORTED: i32 = 58;
const STDERR_BYTES: usize = 16 << 10;

/// The host's side of one instance of the guest.
pub struct Sandbox {
    wasi: WasiP1Ctx,
    stderr: MemoryOutputPipe,
    started: Instant,
    memory_bytes: u64,
    out_of_memory: bool,
}

impl Sandbox {
    pub fn new(stdin: PipeReader, stdout: PipeWriter, memory_bytes: u64) -> Sandbox {
        let stderr = MemoryOutputPipe::new(STDERR_BYTES);
        let wasi = WasiCtx::builder()
            .args(&["eddyline-guest", "worker"])
            .stdin(InputFile::new(File::from(Owned::from(stdin))))
            .stdout(OutputFile::new(File::from(Owned::from(stdout))))
            .stderr(stderr.clone())
            .allow_blocking_current_thread(true)
            .build_p1();
        Sandbox { wasi, stderr, started: Instant::now(), memory_bytes, out_of_memory: false }
    }

    /// What the guest wrote to stderr, such as the message of a panic.
    pub fn stderr_text(&self) -> String {
        String::from_utf8_lossy(&self.stderr.contents()).trim().to_owned()
    }

    /// Whether it was refused memory: by the cap, or by its own allocator at the end of its 32-bit address space.
    pub fn is_out_of_memory(&self) -> bool {
        self.out_of_memory
            || ["memory allocation of", "capacity overflow"].iter().any(|s| self.stderr_text().contains(s))
    }
}

impl ResourceLimiter for Sandbox {
    fn memory_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.out_of_memory = desired as u64 > self.memory_bytes;
        Ok(!self.out_of_memory)
    }

    fn table_growing(&mut self, _current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        Ok(maximum.is_some_and(|maximum| desired <= maximum))
    }
}

/// The guest's imports. If it is `metered`, its clock counts fuel in place of nanoseconds: the code that times a
/// replay then gives that replay's fuel, and leaves out just what the timing does.
pub fn linker(engine: &Engine, metered: bool) -> Result<Linker<Sandbox>> {
    let mut linker = Linker::new(engine);
    p1::add_to_linker_sync(&mut linker, |sandbox: &mut Sandbox| &mut sandbox.wasi)?;
    linker.allow_shadowing(true);
    linker.func_wrap(WASI, "clock_time_get", move |mut caller: Caller<'_, Sandbox>, clock: u32, _: u64, at: u32| {
        if clock != MONOTONIC {
            return Ok(NOT_SUPPORTED);
        }
        let now =
            if metered { INITIAL_FUEL - caller.get_fuel()? } else { caller.data().started.elapsed().as_nanos() as u64 };
        guest_bytes(&mut caller, at, 8)?.copy_from_slice(&now.to_le_bytes());
        Ok(SUCCESS)
    })?;
    // The standard library asks for hash seeds, and fuel repeats only if they do.
    linker.func_wrap(WASI, "random_get", |mut caller: Caller<'_, Sandbox>, at: u32, length: u32| {
        guest_bytes(&mut caller, at, length).map(|bytes| bytes.fill(0)).map(|()| SUCCESS)
    })?;
    Ok(linker)
}

fn guest_bytes<'a>(caller: &'a mut Caller<'_, Sandbox>, at: u32, length: u32) -> Result<&'a mut [u8]> {
    let memory = caller.get_export("memory").and_then(Extern::into_memory);
    let bytes = memory.and_then(|memory| memory.data_mut(caller).get_mut(at as usize..)?.get_mut(..length as usize));
    bytes.ok_or_else(|| format_err!("the guest gave an address outside its memory"))
}
