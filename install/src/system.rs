//! What the machine has: an AMD GPU, and a ROCm of its own.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The oldest HIP that the runtime works with.
const OLDEST_HIP: (u32, u32) = (6, 3);

/// Whether the kernel offers an AMD GPU for compute, natively or through WSL with ROCm installed.
pub fn has_amd_gpu() -> bool {
    let is_gpu = |node: PathBuf| {
        let properties = fs::read_to_string(node.join("properties")).unwrap_or_default();
        properties.lines().any(|line| line.strip_prefix("simd_count ").is_some_and(|n| n != "0"))
    };
    let native = Path::new("/dev/kfd").exists()
        && entries(Path::new("/sys/class/kfd/kfd/topology/nodes")).any(is_gpu);
    native || (Path::new("/dev/dxg").exists() && system_hip().is_some())
}

/// The HIP library that the user has named in `CARMINE_HIP`.
pub fn chosen_hip() -> Option<PathBuf> {
    env::var_os("CARMINE_HIP").filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// The system's HIP library, if it is 6.3 or newer: in `ROCM_PATH`, `HIP_PATH` or the usual places.
pub fn system_hip() -> Option<PathBuf> {
    let named = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let usual = ["/opt/rocm", "/usr/local", "/usr"].map(PathBuf::from);
    let versioned = entries(Path::new("/opt"))
        .filter(|prefix| prefix.to_string_lossy().starts_with("/opt/rocm-"));
    let preferred = named.chain(usual).find_map(|prefix| hip_in(&prefix));
    preferred.or_else(|| versioned.filter_map(|prefix| hip_in(&prefix)).max()).map(|(_, path)| path)
}

/// The newest usable HIP under a prefix, with its version.
fn hip_in(prefix: &Path) -> Option<((u32, u32), PathBuf)> {
    let versioned = |path: PathBuf| {
        let name = path.file_name()?.to_str()?;
        let mut numbers = name.strip_prefix("libamdhip64.so.")?.split('.');
        let version = (numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?);
        (version >= OLDEST_HIP).then_some((version, path))
    };
    ["lib", "lib64", "lib/x86_64-linux-gnu"]
        .iter()
        .flat_map(|folder| entries(&prefix.join(folder)))
        .filter_map(versioned)
        .max()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_hip_from_6_3_on_is_taken() {
        let prefix = tempfile::tempdir().unwrap();
        let lib = prefix.path().join("lib");
        fs::create_dir(&lib).unwrap();
        let add = |version: &str| {
            let path = lib.join(format!("libamdhip64.so.{version}"));
            fs::write(&path, "").unwrap();
            path
        };
        add("6");
        add("6.2.60204");
        assert_eq!(hip_in(prefix.path()), None);
        add("6.4.60401");
        let newest = add("7.0.70000");
        assert_eq!(hip_in(prefix.path()), Some(((7, 0), newest)));
    }
}
