//! Times the index and the full parse over the PTX files of a folder.
#![allow(clippy::print_stdout, reason = "a command-line program")]

use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use ptx_parser::{Program, Source};

fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a timespec.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The best of three tries, each of which says when it started.
fn time<T>(mut attempt: impl FnMut() -> Result<(Duration, T)>) -> Result<(Duration, T)> {
    let mut timed = || attempt().map(|(start, value)| (cpu_time() - start, value));
    let tries = [timed()?, timed()?, timed()?];
    tries.into_iter().min_by_key(|(elapsed, _)| *elapsed).context("no tries")
}

fn main() -> Result<()> {
    let folder = env::args_os().nth(1).context("usage: parser_speed FOLDER")?;
    let (mut bytes, mut indexing, mut parsing) = (0, Duration::ZERO, Duration::ZERO);
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "ptx") {
            let text = fs::read(&path)?;
            let (elapsed, program) = time(|| {
                let (name, copy) = (path.to_string_lossy(), text.clone());
                Ok((cpu_time(), Program::new(vec![Source::new(name, copy)])?))
            })?;
            indexing += elapsed;
            parsing += time(|| Ok((cpu_time(), program.validate()?)))?.0;
            bytes += text.len();
        }
    }
    let megabytes = bytes as f64 / 1e6;
    println!("\n{megabytes:.0} MB of PTX, per second of CPU time");
    println!("  index: {:.0} MB/s", megabytes / indexing.as_secs_f64());
    println!("  parse and check: {:.0} MB/s", megabytes / parsing.as_secs_f64());
    Ok(())
}
