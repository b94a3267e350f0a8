//! `carmine selftest-runner`: the process in which checks run. `carmine selftest` starts it, not a user.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use ::selftest::Check;
use anyhow::{Context, Result, anyhow, bail};
use install::Install;
use quirks::Backend;

use super::driver::Driver;
use crate::hip::Hip;
use crate::{doctor, gpu};

/// Facts for the head of the report, each with its name.
pub type Machine = Vec<(String, String)>;

/// Describes the machine, and then answers each request with what is wrong.
pub fn serve() -> Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr().context("this is started by `carmine selftest`")?;
    let install = Install::locate()?;
    let driver = Driver::open(&install)?;
    socket.write_all(&rmp_serde::to_vec(&describe(&install, &driver)?)?)?;
    while let Ok((file, repeats)) = rmp_serde::from_read::<_, (OsString, usize)>(&socket) {
        let outcome = run(&driver, &Check::load(Path::new(&file))?, repeats);
        socket.write_all(&rmp_serde::to_vec(&outcome.map_err(|fault| format!("{fault:#}")))?)?;
    }
    Ok(())
}

fn describe(install: &Install, driver: &Driver) -> Result<Machine> {
    let hip = Hip::open()?.context("no AMD GPU was found")?;
    let (target, (major, minor)) = (hip.target()?, hip.version()?);
    let library = if gpu::emulated().is_some() { install.emulator_hip() } else { install.hip() }?;
    let generator = Backend::from_settings(target)?.generator;
    let llvm = generator.version().map_or(String::new(), |version| format!(", LLVM {version}"));
    let facts = [
        ("GPU", format!("{}, {target}", driver.device_name()?)),
        ("HIP", format!("{major}.{minor} at {}", library.display())),
        ("generator", format!("{}{llvm}", generator.name())),
    ];
    let warnings = doctor::warnings().into_iter().map(|(_, text)| ("warning", text));
    Ok(facts.into_iter().chain(warnings).map(|(name, value)| (name.into(), value)).collect())
}

fn run(driver: &Driver, check: &Check, repeats: usize) -> Result<()> {
    let mut module = driver.load(&check.ptx)?;
    for turn in 1..=repeats {
        // A module's variables must start afresh.
        if turn > 1 && check.has_variables() {
            module = driver.load(&check.ptx)?;
        }
        let outputs = check.launches.iter().map(|launch| module.run(launch));
        let (outputs, printed) = (outputs.collect::<Result<Vec<_>>>(), take_printed()?);
        match (outputs, &check.error) {
            (Ok(outputs), None) => check.judge(&outputs, &printed).map_err(|fault| anyhow!(fault)),
            (Ok(_), Some(wanted)) => bail!("the launch succeeded; expected {wanted}"),
            (Err(error), Some(wanted)) if format!("{error:#}").contains(wanted) => return Ok(()),
            (Err(error), _) => Err(error),
        }
        .map_err(|fault| if turn > 1 { fault.context(format!("in run {turn}")) } else { fault })?;
    }
    Ok(())
}

/// Empties standard output, which is a file. HIP prints there through the C library.
fn take_printed() -> Result<String> {
    // SAFETY: a null stream means all streams.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    let (mut file, mut bytes) =
        (File::from(io::stdout().as_fd().try_clone_to_owned()?), Vec::new());
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    file.set_len(0)?;
    file.rewind()?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
