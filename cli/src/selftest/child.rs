//! A process that runs checks, as the command sees it. They talk over a socket on its standard input.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::runner::Machine;

/// How much of a child's messages goes into the report.
const MOST_SAID: u64 = 4000;

pub struct Setup {
    pub program: PathBuf,
    pub emulated: Option<OsString>,
    pub timeout: Duration,
}

/// Why a child gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum Lost {
    #[error("no answer after {} s", .0.as_secs())]
    Hung(Duration),
    #[error("the process ended with {0}")]
    Ended(String),
    #[error("cannot run a process: {0}")]
    Io(#[from] io::Error),
}

pub struct Child {
    pub machine: Machine,
    process: process::Child,
    socket: UnixStream,
    messages: File,
}

impl Child {
    pub fn start(setup: &Setup) -> Result<Child, Lost> {
        let ((socket, theirs), messages) = (UnixStream::pair()?, tempfile::tempfile()?);
        socket.set_read_timeout(Some(setup.timeout))?;
        let mut command = Command::new(&setup.program);
        // The compiler is under test too, and the user's cache has no use for these kernels.
        command.arg("selftest-runner").env("CARMINE_CACHE_SIZE", "0");
        if let Some(target) = &setup.emulated {
            command.env("CARMINE_EMULATE", target).env("CARMINE_EMULATOR_CACHES", "1");
        }
        command.stdin(OwnedFd::from(theirs)).stdout(tempfile::tempfile()?);
        let process = command.stderr(messages.try_clone()?).spawn()?;
        // It holds the child's end of the socket, which must close when the child ends.
        drop(command);
        let mut child = Child { machine: Machine::new(), process, socket, messages };
        child.machine = child.receive()?;
        Ok(child)
    }

    /// Runs the check in `file` so many times, and gives what is wrong.
    pub fn run(&mut self, file: &Path, repeats: usize) -> Result<Result<(), String>, Lost> {
        self.messages.set_len(0)?;
        self.messages.rewind()?;
        let request = rmp_serde::to_vec(&(file.as_os_str(), repeats)).map_err(io::Error::other)?;
        // If it has ended, waiting for the answer says how.
        _ = self.socket.write_all(&request);
        let outcome: Result<(), String> = self.receive()?;
        Ok(outcome.map_err(|fault| fault + &self.said()))
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Lost> {
        use rmp_serde::decode::Error::InvalidMarkerRead;
        match rmp_serde::from_read(&self.socket) {
            Ok(answer) => Ok(answer),
            Err(InvalidMarkerRead(error)) if error.kind() == ErrorKind::WouldBlock => {
                Err(Lost::Hung(self.socket.read_timeout()?.unwrap_or_default()))
            }
            Err(_) => Err(Lost::Ended(format!("{}{}", self.process.wait()?, self.said()))),
        }
    }

    /// What it has written on standard error, each line after a line break.
    fn said(&self) -> String {
        let (mut file, mut bytes) = (&self.messages, Vec::new());
        _ = file.rewind().and_then(|()| file.take(MOST_SAID).read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).lines().flat_map(|line| ["\n", line]).collect()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // A process that is stuck in the GPU's driver may never end, so it is not waited for.
        _ = self.process.kill();
        _ = self.process.try_wait();
    }
}
