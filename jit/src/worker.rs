//! One worker process, as its pool sees it.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use crate::protocol::{receive, send};
use crate::{Error, Job, Output};

/// How much of what a crashed worker wrote during its last job goes into the error.
const LAST_WORDS: u64 = 2000;

pub struct Worker {
    process: Child,
    socket: UnixStream,
    /// Its standard output and error: a file, since a full pipe would stall it.
    log: File,
    timeout: Duration,
}

impl Worker {
    pub fn start(program: &Path, timeout: Duration) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(timeout))?;
        socket.set_write_timeout(Some(timeout))?;
        // SAFETY: the name is a C string, and a descriptor that is not -1 is new and ours.
        let log = unsafe {
            match libc::memfd_create(c"carmine-worker".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        let process = Command::new(program)
            .arg("worker")
            // What was preloaded for the user's program is not for the compiler.
            .env_remove("LD_PRELOAD")
            .env_remove("LD_AUDIT")
            // Ctrl-C is for the program, which may well handle it and go on.
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .spawn()?;
        tracing::debug!("started compile worker {}", process.id());
        Ok(Self { process, socket, log, timeout })
    }

    /// The outer error means that the worker is lost.
    pub fn run(&mut self, job: &Job) -> Result<Result<Output, Error>, Error> {
        let reply = send(&self.socket, job).and_then(|()| receive(&self.socket));
        if reply.is_ok() {
            // What it said of this job must not crowd out why a later one crashed.
            let _ = self.log.set_len(0).and_then(|()| self.log.rewind());
        }
        reply.map_err(|error| match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => Error::TimedOut(self.timeout),
            _ => Error::Crashed(self.cause_of_death()),
        })
    }

    fn cause_of_death(&mut self) -> String {
        let status = self.stop().map_or_else(|error| error.to_string(), |end| end.to_string());
        let mut words = Vec::new();
        // The status alone will do if the log cannot be read.
        let _ =
            self.log.rewind().and_then(|()| (&self.log).take(LAST_WORDS).read_to_end(&mut words));
        match String::from_utf8_lossy(&words).trim() {
            "" => status,
            words => format!("{status}\n{words}"),
        }
    }

    fn stop(&mut self) -> io::Result<std::process::ExitStatus> {
        // An error here means that the host program reaped it, and the id may be another's by now.
        if self.process.try_wait()?.is_none() {
            self.process.kill()?;
        }
        self.process.wait()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
