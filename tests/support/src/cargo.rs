//! Building the product. `cargo test` builds neither shared libraries nor other packages' programs.

use std::path::Path;
use std::process::Command;
use std::{env, io};

use install::{DROP_IN_LIBRARIES, EMULATOR};

/// Packages that are always built together. Cargo picks features by the packages named, so naming
/// a shared library in two different groups would rebuild it at every turn.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    /// The emulator.
    Emulator,
    /// The `carmine` command and the drop-in libraries.
    Translator,
    /// Any other package.
    Package(&'static str),
}

/// Cargo, in the checkout.
pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(install::checkout());
    command
}

impl Part {
    /// Builds it into `output`, which is a profile's folder such as `target/release`.
    /// Cargo's lock on that folder makes concurrent callers take turns.
    pub fn build(self, output: &Path) -> io::Result<()> {
        let packages = match self {
            Part::Emulator => vec![EMULATOR.package],
            Part::Translator => {
                DROP_IN_LIBRARIES.iter().map(|library| library.package).chain(["carmine"]).collect()
            }
            Part::Package(name) => vec![name],
        };
        let mut command = cargo();
        command.args(["build", "--quiet", "--target-dir"]).arg(output.parent().unwrap_or(output));
        if let Some(profile) = output.file_name().filter(|&name| name != "debug") {
            command.arg("--profile").arg(profile);
        }
        command.args(packages.iter().flat_map(|package| ["--package", package]));
        match command.status()?.success() {
            true => Ok(()),
            false => Err(io::Error::other(format!("cannot build {}", packages.join(", ")))),
        }
    }
}
