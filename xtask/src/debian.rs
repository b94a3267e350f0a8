//! Unpacks packages of Debian's newer suites, from the machine's own mirror, and installs nothing.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{process, toolchain};

/// Packages with all that they depend on, down to the C library.
pub struct Debian {
    /// The folder in `.toolchain`.
    pub name: &'static str,
    /// `sid` or `experimental`.
    pub suite: &'static str,
    /// Each as apt takes it, such as `libamdhip64-7=7.2.*`.
    pub packages: &'static [&'static str],
}

impl Debian {
    /// Unpacks them if need be, lets `finish` see the new tree, and gives its root.
    pub fn ensure(&self, finish: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        toolchain::ensure(self.name, &self.packages.join(" "), |tree| {
            fs::create_dir(tree)?;
            let state = tempfile::tempdir_in(tree)?;
            let settings = private_state(state.path())?;
            let apt = || {
                let mut apt = Command::new("apt-get");
                apt.arg("--config-file").arg(&settings).arg("-qq");
                apt
            };
            process::run(apt().arg("update"))?;
            let download = ["install", "--download-only", "--no-install-recommends", "-t"];
            process::run(apt().args(download).arg(self.suite).args(self.packages))
                .with_context(|| format!("Debian's {} may have moved on", self.suite))?;
            for entry in fs::read_dir(state.path().join("archives"))? {
                let package = entry?.path();
                if package.extension().is_some_and(|extension| extension == "deb") {
                    process::run(Command::new("dpkg-deb").arg("-x").arg(package).arg(tree))?;
                }
            }
            finish(tree)
        })
    }
}

/// Makes `folder` the state of an apt on which nothing is installed, and gives its settings. The
/// machine's other settings, such as proxies and keys, still hold.
fn private_state(folder: &Path) -> Result<PathBuf> {
    for part in ["lists/partial", "archives/partial", "sources"] {
        fs::create_dir_all(folder.join(part))?;
    }
    fs::write(folder.join("status"), "")?;
    let mirror = mirror()?;
    let sources = ["sid", "experimental"].map(|suite| format!("deb {mirror} {suite} main\n"));
    fs::write(folder.join("sources/debian.list"), sources.concat())?;
    let (settings, folder) = (folder.join("apt.conf"), folder.display());
    fs::write(
        &settings,
        format!(
            r#"Dir::State "{folder}"; Dir::State::status "{folder}/status"; Dir::Cache "{folder}";
Dir::Etc::sourcelist "/dev/null"; Dir::Etc::sourceparts "{folder}/sources";
#clear APT::Update;
"#
        ),
    )?;
    Ok(settings)
}

fn mirror() -> Result<String> {
    let advice = "this needs a machine whose apt has a Debian mirror, and has run `apt-get update`";
    let mut apt = Command::new("apt-get");
    apt.args(["indextargets", "--format", "$(REPO_URI)", "Label: Debian"]);
    Ok(process::output(&mut apt).context(advice)?.lines().next().context(advice)?.into())
}
