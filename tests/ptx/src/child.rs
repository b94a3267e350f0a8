//! A launcher process, started on first use and again after it dies.

use std::fs::File;
use std::io::{BufReader, Read, Seek, Write};
use std::process::{self, ChildStdout, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use launcher::{Reply, Request};
use serde::de::DeserializeOwned;

pub struct Child {
    command: Box<dyn Fn() -> Command + Send + Sync>,
    running: Mutex<Option<Running>>,
}

struct Running {
    process: process::Child,
    replies: BufReader<ChildStdout>,
    errors: File,
}

impl Child {
    pub fn new(command: impl Fn() -> Command + Send + Sync + 'static) -> Child {
        Child { command: Box::new(command), running: Mutex::new(None) }
    }

    /// The reply, or how the launcher ended and what it said.
    pub fn run(&self, request: &Request) -> Result<Reply, String> {
        let mut slot = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        let mut running = slot.take().map_or_else(|| Running::start((self.command)()), Ok)?;
        // If it has died, reading the reply says how.
        let _ =
            running.process.stdin.as_ref().unwrap().write_all(&rmp_serde::to_vec(request).unwrap());
        let reply = running.receive()?;
        *slot = Some(running);
        Ok(reply)
    }
}

impl Running {
    fn start(mut command: Command) -> Result<Running, String> {
        let errors = tempfile::tempfile().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone().unwrap());
        let mut process = command.spawn().map_err(|error| format!("{command:?}: {error}"))?;
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut running = Running { process, replies, errors };
        let _device_name: String = running.receive()?;
        Ok(running)
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T, String> {
        rmp_serde::from_read(&mut self.replies).map_err(|_| {
            let status = self.process.wait().unwrap();
            let mut said = Vec::new();
            self.errors.rewind().and_then(|()| self.errors.read_to_end(&mut said)).unwrap();
            format!(
                "the launcher ended with {status}\n{}",
                String::from_utf8_lossy(&said).trim_end()
            )
        })
    }
}
