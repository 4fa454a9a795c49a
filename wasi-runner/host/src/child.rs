//! The native core in a child process: this same program, as its hidden `worker` command.

use std::io::{self, Read};
use std::process::{self, Child, Command, Stdio};
use std::time::Instant;
use std::{env, thread};

use eddyline_lab::protocol::Server;
use eddyline_lab::protocol::frames::Frames;

use super::remote::{Ending, Peer, Remote};
use super::runtime::Allowance;
use crate::Error;

pub fn start(allowance: Allowance) -> Result<Remote, Error> {
    let spawn = || -> io::Result<_> {
        let ((its_stdin, requests), (replies, its_stdout)) = (io::pipe()?, io::pipe()?);
        let mut command = Command::new(env::current_exe()?);
        command.args(["worker", &allowance.memory_bytes.to_string()]);
        // Ctrl-C is for the parent alone, or it would pass for a failure of the work in hand.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = command.stdin(its_stdin).stdout(its_stdout).stderr(Stdio::piped()).spawn()?;
        Ok((Frames::new(replies, requests), child))
    };
    let (frames, child) = spawn().map_err(|error| Error::failed(format!("cannot start a worker process: {error}")))?;
    Remote::connect(frames, child, allowance)
}

impl Peer for Child {
    fn stop(&mut self) {
        // It fails only if the child has ended already.
        let _ = self.kill();
    }

    fn ending(mut self: Box<Child>) -> Ending {
        let mut said = String::new();
        let _ = self.stderr.take().map(|mut stderr| stderr.read_to_string(&mut said));
        let status = self.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        if said.contains("memory allocation of") {
            return Ending::OutOfMemory;
        }
        Ending::Fault(format!("the worker process ended ({status})\n{}", said.trim()).trim().to_owned())
    }
}

/// The child's side: answers requests from stdin until the parent goes.
pub fn serve_parent(memory_bytes: u64) -> io::Result<()> {
    // A thread of its own reads stdin, so that the child ends with its parent even in the middle of a request.
    let (requests, mut relay) = io::pipe()?;
    thread::Builder::new().spawn(move || process::exit(io::copy(&mut io::stdin(), &mut relay).is_err().into()))?;
    cap_memory(memory_bytes)?;
    Frames::new(requests, io::stdout().lock()).serve(native_server())
}

/// The core in this process, timed by the monotonic clock.
pub fn native_server() -> Server {
    let start = Instant::now();
    Server::new(Box::new(move || start.elapsed().as_nanos() as u64))
}

#[cfg(target_os = "linux")]
fn cap_memory(bytes: u64) -> io::Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let inherited = getrlimit(Resource::Data);
    let current = Some(inherited.current.map_or(bytes, |inherited| inherited.min(bytes)));
    // Running out aborts the process, and a core dump of that much memory helps nobody.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    Ok(setrlimit(Resource::Data, Rlimit { current, ..inherited })?)
}

/// Other systems do not count mapped memory against the limit on data.
#[cfg(not(target_os = "linux"))]
fn cap_memory(_: u64) -> io::Result<()> {
    Ok(())
}
