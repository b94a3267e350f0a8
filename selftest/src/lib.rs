//! The checks of `carmine selftest`. The test suites write them out with their expected results, and
//! a release carries them, so that the same tests can run where there is no checkout.

mod expected;

use std::path::{Path, PathBuf};
use std::{env, fs, io};

pub use expected::{Allowed, Expected, Leeway};
use serde::{Deserialize, Serialize};

/// Names the folder in which the test suites leave their checks, in place of running them.
pub const EXPORT_VARIABLE: &str = "CARMINE_SELFTEST_EXPORT";

/// A module of PTX, launches of its kernels, and what must come of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Check {
    /// The line of the report that counts it.
    pub group: String,
    /// Its own name.
    pub name: String,
    /// The module.
    pub ptx: String,
    /// They run in order.
    pub launches: Vec<Launch>,
    /// The lines that they print, in any order.
    pub printed: Vec<String>,
    /// The CUDA error that they end with, by its name.
    pub error: Option<String>,
    /// Whether a fault may show only sometimes, so that it is worth repeating on a real GPU.
    pub is_racy: bool,
}

/// One run of a kernel `name(input, output)`, with a zeroed output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads of a block in each dimension.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared_bytes: u32,
    /// Whether the two buffers are pinned memory of the host.
    pub is_on_host: bool,
    /// What the first parameter points to.
    #[serde(with = "serde_bytes")]
    pub input: Vec<u8>,
    /// What the second must point to afterwards.
    pub output: Expected,
}

/// The folder that [`EXPORT_VARIABLE`] names.
pub fn export_folder() -> Option<PathBuf> {
    env::var_os(EXPORT_VARIABLE).map(PathBuf::from)
}

impl Check {
    /// Writes it to a file of its own in `folder`.
    pub fn save(&self, folder: &Path) -> io::Result<()> {
        let file = folder.join(format!("{}.{}.msgpack", self.group, self.name).replace(' ', "-"));
        fs::write(file, rmp_serde::to_vec(self).map_err(io::Error::other)?)
    }

    /// Reads such a file.
    pub fn load(file: &Path) -> io::Result<Check> {
        rmp_serde::from_slice(&fs::read(file)?).map_err(io::Error::other)
    }

    /// Whether the module may keep something from one run to the next.
    pub fn has_variables(&self) -> bool {
        self.ptx.split_whitespace().any(|word| word == ".global")
    }

    /// How the output of each launch, and what they printed, differ from what they must be.
    pub fn judge(&self, outputs: &[impl AsRef<[u8]>], printed: &str) -> Result<(), String> {
        let judge = |(launch, output): (&Launch, &[u8])| {
            let differences = launch.output.judge(output).err()?;
            Some(format!("kernel {}: {differences}", launch.kernel))
        };
        let outputs = outputs.iter().map(AsRef::as_ref).chain(std::iter::repeat(&[][..]));
        let mut faults: Vec<_> = self.launches.iter().zip(outputs).filter_map(judge).collect();
        let (mut printed, mut lines) = (Vec::from_iter(printed.lines()), self.printed.clone());
        printed.sort_unstable();
        lines.sort_unstable();
        if printed != lines {
            faults.push(format!("printed {printed:?}, not {lines:?}"));
        }
        if faults.is_empty() { Ok(()) } else { Err(faults.join("\n")) }
    }
}
