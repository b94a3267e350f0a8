//! Runs requests on a driver.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::ptr;

use anyhow::{Context, Result, ensure};

use crate::{Driver, Launch, Reply, Request};

/// A kernel that hangs ends the launcher after this long.
const SECONDS_PER_LAUNCH: u32 = 120;
/// Follows each output buffer, to show a write past its end.
const GUARD: [u8; 64] = [0xa5; 64];

/// Standard output, redirected to a file: kernels print there.
pub struct Printed(File);

impl Printed {
    /// Redirects standard output, and also gives what it was before.
    pub fn capture() -> Result<(Printed, File)> {
        let original = io::stdout().as_fd().try_clone_to_owned()?;
        let file = tempfile::tempfile()?;
        // SAFETY: both descriptors are open.
        ensure!(unsafe { libc::dup2(file.as_raw_fd(), libc::STDOUT_FILENO) } >= 0);
        Ok((Printed(file), original.into()))
    }

    /// Runs a request, and collects what it prints.
    pub fn run(&mut self, driver: &impl Driver, request: &Request) -> Result<Reply> {
        self.0.set_len(0)?;
        self.0.rewind()?;
        let image = [&request.image[..], &[0]].concat();
        let module = driver.load(&image)?;
        let run = |launch: &Launch| {
            run_launch(driver, &module, launch).map(Into::into).context(launch.kernel.clone())
        };
        let outputs = request.launches.iter().map(run).collect::<Result<_>>()?;
        driver.unload(module)?;
        // SAFETY: a null stream means all streams.
        unsafe { libc::fflush(ptr::null_mut()) };
        let mut printed = String::new();
        self.0.rewind()?;
        self.0.read_to_string(&mut printed)?;
        Ok(Reply { outputs, printed })
    }
}

fn run_launch<D: Driver>(driver: &D, module: &D::Module, launch: &Launch) -> Result<Vec<u8>> {
    let mut bytes = [&vec![0; launch.output_size][..], &GUARD].concat();
    let on_host = launch.is_on_host();
    let input = driver.upload(&[&launch.input[..], &GUARD].concat(), on_host)?;
    let output = driver.upload(&bytes, on_host)?;
    // SAFETY: `alarm` has no preconditions.
    let set_alarm = |seconds| unsafe { libc::alarm(seconds) };
    set_alarm(SECONDS_PER_LAUNCH);
    driver.launch(module, launch, [input, output])?;
    set_alarm(0);
    driver.download(output, &mut bytes)?;
    driver.free(input, on_host)?;
    driver.free(output, on_host)?;
    ensure!(bytes.split_off(launch.output_size) == GUARD, "the kernel wrote past its output");
    Ok(bytes)
}

/// Sends the device's name, then answers each request on standard input with a [`Reply`].
/// The first error ends the process, since a failed kernel spoils its context.
pub fn serve(driver: &impl Driver) -> Result<()> {
    let (mut printed, mut replies) = Printed::capture()?;
    replies.write_all(&rmp_serde::to_vec(&driver.device_name()?)?)?;
    let mut requests = io::stdin().lock();
    while !requests.fill_buf()?.is_empty() {
        let reply = printed.run(driver, &rmp_serde::from_read(&mut requests)?)?;
        replies.write_all(&rmp_serde::to_vec(&reply)?)?;
    }
    Ok(())
}
