//! Saves a large state in a copy of this process, so that the run does not stand still meanwhile.
//!
//! `fork` gives the copy this moment's memory, and the system copies only the pages that either of the two then changes.
//! The run waits for the page tables alone. `docs/performance.md` has the gain.

use std::io::{self, PipeReader, Read};

/// A copy of this process that is working out some bytes.
pub struct Fork {
    bytes: PipeReader,
    #[cfg(target_os = "linux")]
    child: rustix::process::Pid,
}

#[cfg(target_os = "linux")]
impl Fork {
    /// `None` if the system has no room for a copy. Only the calling thread is copied, so `work` must take no lock that
    /// another thread might hold. The allocator's are safe, since the C library takes them around a `fork`.
    #[expect(unsafe_code, reason = "no library makes `fork` safe, since that depends on what the child does")]
    pub fn start(work: impl FnOnce() -> Option<Vec<u8>>) -> Option<Fork> {
        use std::io::Write;
        use std::os::fd::AsRawFd;
        use std::panic::{AssertUnwindSafe, catch_unwind};

        let (bytes, mut pipe) = io::pipe().ok()?;
        // SAFETY: the child never returns from here. It only computes, writes to its pipe and exits.
        let child = unsafe { libc::fork() };
        if child != 0 {
            return Some(Fork { bytes, child: rustix::process::Pid::from_raw(child.max(0))? });
        }
        // If the run is killed, its lock on the state and its connections must go with it.
        let own = pipe.as_raw_fd().cast_unsigned();
        for (first, last) in [(0, own.saturating_sub(1)), (own + 1, u32::MAX)] {
            // SAFETY: the owners of those descriptors are never used or dropped in the child.
            unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) };
        }
        let written = catch_unwind(AssertUnwindSafe(|| pipe.write_all(&work()?).ok()));
        // SAFETY: it has no conditions. Unlike `exit`, it runs no handlers and flushes none of the parent's buffers.
        unsafe { libc::_exit(if matches!(written, Ok(Some(()))) { 0 } else { 1 }) }
    }

    fn has_succeeded(&self) -> io::Result<bool> {
        use rustix::process::{WaitOptions, waitpid};
        let ended = rustix::io::retry_on_intr(|| waitpid(Some(self.child), WaitOptions::empty()))?;
        Ok(ended.is_some_and(|(_, status)| status.exit_status() == Some(0)))
    }
}

#[cfg(not(target_os = "linux"))]
impl Fork {
    pub fn start(_: impl FnOnce() -> Option<Vec<u8>>) -> Option<Fork> {
        None
    }

    fn has_succeeded(&self) -> io::Result<bool> {
        Ok(false)
    }
}

impl Fork {
    /// Waits for the bytes.
    pub fn finish(mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.bytes.read_to_end(&mut bytes)?;
        match self.has_succeeded()? {
            true => Ok(bytes),
            false => Err(io::Error::other("the process that was saving it has failed, perhaps for lack of memory")),
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn it_gives_the_memory_as_it_was_and_tells_of_a_failure() {
        let mut state = vec![1; 1 << 20];
        let fork = Fork::start(|| Some(state.clone())).unwrap();
        state.fill(2);
        assert!(fork.finish().unwrap() == vec![1; 1 << 20]);
        assert!(Fork::start(|| None).unwrap().finish().is_err());
    }

    #[test]
    fn it_keeps_none_of_the_run_s_files_open() {
        // The child cannot end before its bytes are read, so it is alive when the other pipe comes to its end.
        let (mut other, writer) = io::pipe().unwrap();
        let fork = Fork::start(|| Some(vec![0; 4 << 20])).unwrap();
        drop(writer);
        assert_eq!(other.read(&mut [0]).unwrap(), 0);
        assert_eq!(fork.finish().unwrap().len(), 4 << 20);
    }
}
