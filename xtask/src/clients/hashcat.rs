//! Debian's hashcat, which makes its kernels with NVRTC and tests them before it starts.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Bench;
use crate::{process, toolchain};

const PACKAGES: [&str; 4] = ["hashcat", "hashcat-data", "libminizip1", "libxxhash0"];
const PASSWORD: &str = "red42";
const MASK: &str = "r?l?l?d?d";

/// Unpacks Debian's packages, and gives the folder that holds the program beside its data.
fn unpack() -> Result<PathBuf> {
    toolchain::ensure("hashcat", &PACKAGES.join(" "), |folder| {
        let downloads = tempfile::tempdir()?;
        process::run(
            Command::new("apt-get").arg("download").args(PACKAGES).current_dir(&downloads),
        )?;
        for package in fs::read_dir(&downloads)? {
            process::run(
                Command::new("dpkg-deb").arg("--extract").arg(package?.path()).arg(folder),
            )?;
        }
        // Outside /usr/bin it looks for its modules and kernels next to itself.
        Ok(fs::copy(folder.join("usr/bin/hashcat"), folder.join("usr/share/hashcat/hashcat"))
            .map(drop)?)
    })
}

/// Runs it, and gives the folder where it keeps the modules that it linked, which hold their PTX.
pub fn linked_modules() -> Result<PathBuf> {
    run(&Bench::new("gfx1100".into(), None)?)?;
    Ok(unpack()?.join("usr/share/hashcat/kernels"))
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    let root = unpack()?;
    let password = bench.folder.join("password");
    fs::write(&password, PASSWORD)?;
    for (mode, tool) in [("0", "md5sum"), ("1700", "sha512sum")] {
        let sum = process::output(Command::new(tool).arg(&password))?;
        let hash = sum.split(' ').next().unwrap_or_default();
        let mut hashcat = bench.command(root.join("usr/share/hashcat/hashcat"))?;
        let libraries = [super::nvrtc_folder()?, root.join("usr/lib/x86_64-linux-gnu")];
        hashcat.env("LD_LIBRARY_PATH", std::env::join_paths(libraries)?);
        hashcat.args([
            "--quiet",
            "--potfile-disable",
            "--hwmon-disable",
            "--backend-ignore-hip",
            "--backend-ignore-opencl",
        ]);
        // Left to tune itself, it would size its launches for a real GPU.
        hashcat.args([
            "--force", "-n", "1", "-u", "8", "-T", "64", "-O", "-a", "3", "-m", mode, hash, MASK,
        ]);
        let found = process::output(&mut hashcat)?;
        print!("{found}");
        ensure!(
            found.trim() == format!("{hash}:{PASSWORD}"),
            "hashcat did not give just the password"
        );
    }
    Ok(())
}
