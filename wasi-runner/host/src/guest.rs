//! The embedded WASI guest: compiled once by wasmtime, and run on a thread for each session.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use eddyline_lab::protocol::frames::Frames;
use wasmtime::{Config, Engine, InstancePre, Module, Store, Trap, UpdateDeadline};

use super::cache;
use super::remote::{Ending, Peer, Remote};
use super::runtime::Allowance;
use super::sandbox::{self, INITIAL_FUEL, Sandbox};
use crate::Error;

/// The guest, as `build.rs` built it.
pub const WASM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/guest.wasm"));

const WASM_STACK_BYTES: usize = 4 << 20;
const THREAD_STACK_BYTES: usize = 2 * WASM_STACK_BYTES;

/// Checks that wasmtime can compile into the guest. Each slows it, so each is there only when it is needed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Instruments {
    /// Count fuel, and show it to the guest as its clock.
    pub fuel: bool,
    /// Let the host stop the guest in the middle of a request, as [`Allowance::time`] needs.
    pub interruptible: bool,
}

/// The guest as machine code.
pub struct Guest {
    ready: InstancePre<Sandbox>,
    instruments: Instruments,
    /// How long it took to compile, or to load from the cache.
    pub compile_time: Duration,
    pub cached: bool,
}

impl Guest {
    pub fn compile(instruments: Instruments) -> Result<Guest, Error> {
        Guest::from_wasm(WASM, instruments)
            .map_err(|error| Error::failed(format!("cannot start wasmtime: {error:#}; try `--runtime native`")))
    }

    fn from_wasm(wasm: &[u8], instruments: Instruments) -> wasmtime::Result<Guest> {
        let (start, cache) = (Instant::now(), cache::open());
        let mut config = Config::new();
        config.consume_fuel(instruments.fuel).epoch_interruption(instruments.interruptible).cache(cache.clone());
        config.max_wasm_stack(WASM_STACK_BYTES).async_stack_size(THREAD_STACK_BYTES);
        // The guest has no symbols for a backtrace to show, and without these tables the cached code loads sooner.
        config.wasm_backtrace_max_frames(None).generate_address_map(false);
        let engine = Engine::new(&config)?;
        let module = explaining_a_wait(cache.is_some(), || Module::from_binary(&engine, wasm))?;
        let ready = sandbox::linker(&engine, instruments.fuel)?.instantiate_pre(&module)?;
        let cached = cache.is_some_and(|cache| cache.cache_hits() > 0);
        Ok(Guest { ready, instruments, compile_time: start.elapsed(), cached })
    }

    pub(crate) fn start(&self, allowance: Allowance) -> Result<Remote, Error> {
        let spawn = || -> io::Result<_> {
            let ((its_stdin, requests), (replies, its_stdout)) = (io::pipe()?, io::pipe()?);
            let engine = self.ready.module().engine().clone();
            let store = Store::new(&engine, Sandbox::new(its_stdin, its_stdout, allowance.memory_bytes));
            let (ready, metered, stopped) = (self.ready.clone(), self.instruments.fuel, Arc::<AtomicBool>::default());
            let its_stopped = Arc::clone(&stopped);
            let thread = thread::Builder::new().name("guest".into()).stack_size(THREAD_STACK_BYTES);
            let thread = thread.spawn(move || run(&ready, store, metered, its_stopped))?;
            Ok((Frames::new(replies, requests), Instance { thread, engine, stopped }))
        };
        let (frames, instance) = spawn().map_err(|error| Error::failed(format!("cannot start the guest: {error}")))?;
        Remote::connect(frames, instance, allowance)
    }
}

/// Runs `compile`, and tells a waiting user what is going on if it is not over in a moment.
fn explaining_a_wait<T>(will_be_cached: bool, compile: impl FnOnce() -> T) -> T {
    let (finished, waiting) = mpsc::channel::<()>();
    if io::stderr().is_terminal() {
        thread::spawn(move || {
            if waiting.recv_timeout(Duration::from_millis(500)) == Err(mpsc::RecvTimeoutError::Timeout) {
                let hint = if will_be_cached { "later runs reuse it" } else { "set EDDYLINE_CACHE_DIR to keep it" };
                log::info!("Compiling the WebAssembly guest; {hint}.");
            }
        });
    }
    let compiled = compile();
    drop(finished);
    compiled
}

/// Runs the guest's `main` to its end. Dropping the store closes the guest's ends of the pipes.
fn run(ready: &InstancePre<Sandbox>, mut store: Store<Sandbox>, metered: bool, stopped: Arc<AtomicBool>) -> Ending {
    store.limiter(|sandbox| sandbox);
    // Instances share their engine's epoch, so each looks at its own flag when that moves.
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(move |_| {
        Ok(if stopped.load(Ordering::SeqCst) { UpdateDeadline::Interrupt } else { UpdateDeadline::Continue(1) })
    });
    let mut main = || {
        if metered {
            store.set_fuel(INITIAL_FUEL)?;
        }
        ready.instantiate(&mut store)?.get_typed_func::<(), ()>(&mut store, "_start")?.call(&mut store, ())
    };
    let cause = match main() {
        _ if store.data().is_out_of_memory() => return Ending::OutOfMemory,
        Ok(()) => "it returned".to_owned(),
        Err(error) => error.downcast_ref::<Trap>().map_or_else(|| format!("{error:#}"), Trap::to_string),
    };
    Ending::Fault(format!("the WebAssembly guest stopped: {cause}\n{}", store.data().stderr_text()).trim().to_owned())
}

struct Instance {
    thread: JoinHandle<Ending>,
    engine: Engine,
    stopped: Arc<AtomicBool>,
}

impl Peer for Instance {
    fn stop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        self.engine.increment_epoch();
    }

    fn ending(self: Box<Instance>) -> Ending {
        self.thread.join().unwrap_or_else(|_| Ending::Fault("the guest's thread has panicked".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts a command whose `_start` is these instructions, and gives its failure.
    fn failure_of(instructions: &[u8], time: Option<Duration>) -> String {
        let length = instructions.len() as u8;
        let head = b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x07\x0a\x01\x06_start\0\0";
        let wasm = [head, &[0x0a, length + 4, 1, length + 2, 0][..], instructions, &[0x0b]].concat();
        let guest = Guest::from_wasm(&wasm, Instruments { fuel: false, interruptible: time.is_some() }).unwrap();
        guest.start(Allowance { memory_bytes: 1 << 20, time }).err().unwrap().to_string()
    }

    #[test]
    fn a_trap_is_named() {
        let (unreachable, call_itself) = ([0x00], [0x10, 0x00]);
        assert!(
            failure_of(&unreachable, None).starts_with("the WebAssembly guest stopped: wasm trap: wasm `unreachable`")
        );
        assert_eq!(failure_of(&call_itself, None), "the WebAssembly guest stopped: wasm trap: call stack exhausted");
    }

    #[test]
    fn an_endless_loop_runs_out_of_time() {
        let endless_loop = [0x03, 0x40, 0x0c, 0x00, 0x0b];
        let failure = failure_of(&endless_loop, Some(Duration::from_millis(50)));
        assert_eq!(failure, "ran out of time after 0.05 s; allow more with `--timeout`");
    }
}
